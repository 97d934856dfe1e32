#include "recorder/collectors/timers.h"

#include "recorder/os/cpu_timer.h"
#include "recorder/os/memory.h"
#include "recorder/os/per_process.h"
#include "recorder/os/small_file.h"
#include "recorder/os/thread_state.h"
#include "recorder/stacks/unwind.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define SCAN_PERIOD_NS (50 * FLR_NS_PER_MS)
#define LOOK_AFTER_NS (2 * FLR_NS_PER_MS) /* of a thread's CPU time; looking costs a hundredth */

enum {
    SLOTS = 1024,
    MAX_THREADS = 4096,
    /* A thread blocks signals for a moment as it starts, and in the handler. */
    BLOCKED_FOR_GOOD = 3,
    OPEN_FOR_SURE = 3
};

struct timed_thread {
    uint32_t id;
    int timer;
    bool is_listed;
    bool is_left_alone;
    uint8_t times_blocked; /* since it was last given a timer */
    uint8_t times_open;    /* in a row, up to OPEN_FOR_SURE */
    uint64_t looked_ns;    /* by its own CPU time */
};

/* Mapped before the handler is installed, and for good: one may be at work on any thread. */
static FLR_PER_PROCESS struct timers {
    _Atomic uint64_t reserved; /* handlers take slots in turn */
    _Atomic uint64_t taken;
    _Atomic uint64_t lost;
    struct slot {
        _Atomic uint64_t filled; /* one more than the turn whose sample is whole */
        struct flr_stack_sample sample;
    } slots[SLOTS];

    uint64_t period_ns; /* 0 while there are no timers */
    uint64_t scan_ns;
    uint32_t thread_count;
    struct timed_thread threads[MAX_THREADS];
} * timers;

static void unwind(const ucontext_t *context, struct flr_call_stack *stack)
{
    static _Thread_local uint64_t paid_until_ns __attribute__((tls_model("initial-exec")));
    struct flr_registers registers;
    flr_registers_from_context(&registers, &context->uc_mcontext);
    flr_unwind_sparingly(&registers, &paid_until_ns, stack);
}

static void take_sample(const siginfo_t *info, const ucontext_t *context)
{
    struct timers *queue = timers;
    if (!queue) {
        return;
    }
    uint64_t turn = atomic_load(&queue->reserved);
    do {
        if (turn >= atomic_load(&queue->taken) + SLOTS) {
            atomic_fetch_add(&queue->lost, 1);
            return;
        }
    } while (!atomic_compare_exchange_weak(&queue->reserved, &turn, turn + 1));
    struct slot *slot = &queue->slots[turn % SLOTS];
    slot->sample.time_ns = flr_monotonic_ns();
    slot->sample.thread = flr_thread_id();
    slot->sample.weight = 1 + (uint64_t)info->si_overrun;
    unwind(context, &slot->sample.stack);
    atomic_store(&slot->filled, turn + 1);
}

struct flr_stack_sample *flr_timers_peek(void)
{
    if (!timers) {
        return NULL;
    }
    uint64_t turn = atomic_load(&timers->taken);
    struct slot *slot = &timers->slots[turn % SLOTS];
    return atomic_load(&slot->filled) == turn + 1 ? &slot->sample : NULL;
}

void flr_timers_take(void)
{
    atomic_fetch_add(&timers->taken, 1);
}

uint64_t flr_timers_new_losses(void)
{
    return timers ? atomic_exchange(&timers->lost, 0) : 0;
}

static void disarm(struct timed_thread *thread)
{
    flr_cpu_timer_delete(thread->timer);
    thread->timer = FLR_NO_TIMER;
}

static void arm(struct timed_thread *thread)
{
    thread->timer = flr_cpu_timer_start(FLR_TIMER_FOR_SAMPLES, thread->id, timers->period_ns,
                                        timers->period_ns);
    int error = errno;
    if (thread->timer == FLR_NO_TIMER && !flr_thread_is_gone(thread->id)) {
        flr_observe_shortfall(FLR_FACILITY_SAMPLES, error);
    }
}

static bool has_run_since_look(const struct timed_thread *thread)
{
    struct timespec used;
    return clock_gettime(flr_cpu_clock_of(thread->id), &used) == 0 &&
           flr_timespec_ns(used) > thread->looked_ns;
}

/* A signal that waits on a thread that blocks it would turn up in sigwait, or cut a ppoll short.
 * Inside those calls the mask looks open, so only that of a running thread is believed. One that
 * waits for a CPU may have just been woken in such a call, and has to look open several times. */
static void look_at_mask(struct timed_thread *thread)
{
    char status[4096] = {0};
    flr_task_read(thread->id, "status", status, sizeof status);
    uint64_t blocked = flr_blocked_signals_in_status(status);
    if (blocked == FLR_NO_NUMBER) {
        return;
    }
    if (blocked & FLR_BIT(FLR_TIMER_SIGNAL - 1)) {
        disarm(thread);
        thread->times_open = 0;
        thread->is_left_alone = ++thread->times_blocked == BLOCKED_FOR_GOOD;
        if (thread->is_left_alone) {
            flr_observe_shortfall(FLR_FACILITY_SAMPLES, EBUSY);
        }
    } else if (strstr(status, "\nState:\tR")) {
        thread->times_open = (uint8_t)flr_min(thread->times_open + 1U, OPEN_FOR_SURE);
        if (thread->timer == FLR_NO_TIMER &&
            (thread->times_open == OPEN_FOR_SURE || has_run_since_look(thread))) {
            thread->times_blocked = 0;
            arm(thread);
        }
    }
}

static void tend_thread(struct timed_thread *thread)
{
    struct timespec used;
    if (thread->is_left_alone || clock_gettime(flr_cpu_clock_of(thread->id), &used) != 0) {
        return;
    }
    uint64_t used_ns = flr_timespec_ns(used);
    if (used_ns < thread->looked_ns) {
        disarm(thread); /* the id is a new thread's */
        thread->looked_ns = thread->times_blocked = thread->times_open = 0;
    }
    if (used_ns - thread->looked_ns >= LOOK_AFTER_NS) {
        thread->looked_ns = used_ns;
        look_at_mask(thread);
    }
}

/* Threads are listed in the order that they started in, so the search goes on from `*place`. */
static struct timed_thread *find_thread(uint32_t id, uint32_t *place)
{
    for (uint32_t tries = 0; tries < timers->thread_count; tries++) {
        struct timed_thread *thread = &timers->threads[(*place)++ % timers->thread_count];
        if (thread->id == id) {
            return thread;
        }
    }
    if (timers->thread_count == MAX_THREADS) {
        flr_observe_shortfall(FLR_FACILITY_SAMPLES, EAGAIN);
        return NULL;
    }
    timers->threads[timers->thread_count] = (struct timed_thread){
        .id = id, .timer = FLR_NO_TIMER, .is_left_alone = flr_task_is_the_recorders(id)};
    return &timers->threads[timers->thread_count++];
}

static void drop_unlisted_threads(void)
{
    uint32_t kept = 0;
    for (uint32_t index = 0; index < timers->thread_count; index++) {
        struct timed_thread *thread = &timers->threads[index];
        if (thread->is_listed) {
            thread->is_listed = false;
            timers->threads[kept++] = *thread;
        } else {
            disarm(thread);
        }
    }
    timers->thread_count = kept;
}

static void scan_threads(void)
{
    struct flr_folder tasks;
    int error = flr_tasks_open(&tasks);
    if (error != 0) {
        flr_observe_shortfall(FLR_FACILITY_SAMPLES, error);
        return;
    }
    uint32_t place = 0;
    for (uint32_t id; (id = flr_tasks_next(&tasks)) != 0;) {
        struct timed_thread *thread = find_thread(id, &place);
        if (thread) {
            thread->is_listed = true;
            tend_thread(thread);
        }
    }
    flr_folder_close(&tasks);
    drop_unlisted_threads();
}

void flr_timers_tend(void)
{
    if (!timers || timers->period_ns == 0) {
        return;
    }
    if (!flr_timer_signal_is_ours()) {
        flr_timers_end();
        flr_observe_shortfall(FLR_FACILITY_SAMPLES, EBUSY);
    } else if (flr_monotonic_ns() >= timers->scan_ns) {
        scan_threads();
        timers->scan_ns = flr_monotonic_ns() + SCAN_PERIOD_NS;
    }
}

int flr_timers_begin(uint64_t period_ns)
{
    if (!timers && (timers = flr_map_untouched(sizeof *timers)) == NULL) {
        return ENOMEM;
    }
    flr_leave_out_of_forks(timers, sizeof *timers);
    /* What came after the last round of an earlier run is no part of this one. */
    while (flr_timers_peek()) {
        flr_timers_take();
    }
    atomic_store(&timers->lost, 0);
    if (!flr_timer_signal_claim(FLR_TIMER_FOR_SAMPLES, take_sample)) {
        return EBUSY;
    }
    timers->period_ns = period_ns;
    timers->scan_ns = 0;
    return 0;
}

void flr_timers_end(void)
{
    if (timers && timers->period_ns != 0) {
        drop_unlisted_threads(); /* between scans, that is all of them */
        flr_timer_signal_release();
        timers->period_ns = 0;
    }
}
