#include "recorder/collectors/own_timers.h"

#include "recorder/collectors/observations.h"
#include "recorder/os/cpu_timer.h"
#include "recorder/os/per_process.h"
#include "recorder/stacks/unwind.h"
#include "runtime/base/hash.h"

#include <errno.h>
#include <unistd.h>

enum {
    DEEPEST_HANDLER = 64 /* frames */
};

/* A timer outlives its thread, so the next thread to come deletes it. */
static struct slot {
    _Atomic uint32_t thread; /* 0: free */
    _Atomic int timer;       /* plus 1; 0 for none */
} slots[FLR_MAX_TRACKS];

static FLR_PER_PROCESS struct {
    _Atomic uint64_t period_ns; /* 0 while there are no timers */
    _Atomic pid_t pid;
} timers;

static _Atomic uint32_t used_slots;

static _Thread_local struct {
    struct slot *slot;
    uint64_t paused_ns; /* what was left of the period; 0 while it runs */
    uint64_t weight;    /* of samples that came in the middle of an event */
    uint64_t paid_until_ns;
} own __attribute__((tls_model("initial-exec")));

static void take_sample(const siginfo_t *info, const ucontext_t *context)
{
    own.weight += 1 + (uint64_t)info->si_overrun;
    if (flr_this_writer.key == FLR_KEY_BUSY || timers.period_ns == 0) {
        return;
    }
    struct flr_registers registers;
    struct flr_stack_sample sample = {.thread = flr_thread_id(), .weight = own.weight};
    flr_registers_from_context(&registers, &context->uc_mcontext);
    flr_unwind_sparingly(&registers, &own.paid_until_ns, &sample.stack);
    flr_observe_stack(&sample, timers.period_ns);
    own.weight = 0;
}

static void delete_timer(struct slot *slot)
{
    flr_cpu_timer_delete(atomic_exchange(&slot->timer, 0) - 1);
}

static struct slot *claim_slot(uint32_t thread)
{
    for (uint32_t index = 0; index < FLR_MAX_TRACKS; index++) {
        uint32_t holder = slots[index].thread;
        if ((holder == 0 || holder == thread || flr_thread_is_gone(holder)) &&
            atomic_compare_exchange_strong(&slots[index].thread, &holder, thread)) {
            delete_timer(&slots[index]);
            for (uint32_t used = used_slots;
                 used <= index && !atomic_compare_exchange_weak(&used_slots, &used, index + 1);) {
            }
            return &slots[index];
        }
    }
    errno = EAGAIN;
    return NULL;
}

static bool are_on(void)
{
    return timers.period_ns != 0 && timers.pid == getpid();
}

static int own_timer(void)
{
    return own.slot && own.slot->thread == flr_thread_id() ? own.slot->timer - 1 : FLR_NO_TIMER;
}

/* The first period differs from thread to thread, so that short ones get their share. */
static void start_own_timer(uint64_t period_ns)
{
    uint32_t thread = flr_thread_id();
    own.slot = claim_slot(thread);
    own.paused_ns = 0;
    int timer = own.slot
                    ? flr_cpu_timer_start(FLR_TIMER_FOR_OWN_SAMPLES, thread,
                                          1 + (flr_scatter(thread) >> 32) % period_ns, period_ns)
                    : FLR_NO_TIMER;
    if (timer == FLR_NO_TIMER) {
        flr_observe_shortfall(FLR_FACILITY_SAMPLES, errno);
        return;
    }
    own.slot->timer = timer + 1;
    if (timers.period_ns == 0) { /* the end may have passed this slot */
        delete_timer(own.slot);
    }
}

void flr_own_timer_resume_(void)
{
    uint64_t period_ns = timers.period_ns;
    if (period_ns == 0 || !are_on()) {
        return;
    }
    int saved_errno = errno;
    int timer = own_timer();
    if (timer == FLR_NO_TIMER) {
        start_own_timer(period_ns);
    } else if (own.paused_ns != 0) {
        flr_cpu_timer_set(timer, own.paused_ns, period_ns);
        own.paused_ns = 0;
    }
    errno = saved_errno;
}

/* Past the first frame, only a signal's return and what it interrupted are exact. */
static bool is_in_handler(void)
{
    struct flr_registers registers;
    struct flr_walk walk;
    bool is_found = false;
    flr_registers_here(&registers);
    flr_walk_begin(&walk, &(struct flr_unwind_source){0}, &registers);
    while (!is_found && walk.depth < DEEPEST_HANDLER && flr_walk_next(&walk) &&
           !(walk.frame.flags & FLR_FRAME_GUESSED)) {
        is_found = (walk.frame.flags & FLR_FRAME_EXACT) != 0;
    }
    flr_walk_end(&walk);
    return is_found;
}

void flr_own_timer_pause_(bool is_jump)
{
    int saved_errno = errno;
    int timer = are_on() && own.paused_ns == 0 ? own_timer() : FLR_NO_TIMER;
    /* A handler's return restores the mask unseen, so nothing would end the pause. */
    if (timer != FLR_NO_TIMER && (is_jump || !is_in_handler())) {
        own.paused_ns = flr_max(flr_cpu_timer_set(timer, 0, 0), 1);
    }
    errno = saved_errno;
}

void flr_own_timer_start_(void)
{
    sigset_t blocked;
    if (are_on() && pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 &&
        !sigismember(&blocked, FLR_TIMER_SIGNAL)) {
        flr_own_timer_resume_();
    }
}

void flr_own_timers_begin(uint32_t sample_hz)
{
    int saved_errno = errno;
    /* A forked child has its parent's slots, and none of the timers. */
    for (uint32_t index = atomic_exchange(&used_slots, 0); index-- > 0;) {
        slots[index].thread = 0;
        slots[index].timer = 0;
    }
    flr_observe_shortfall(FLR_FACILITY_PERF_SAMPLES, EPERM);
    if (flr_timer_signal_claim(FLR_TIMER_FOR_OWN_SAMPLES, take_sample)) {
        timers.pid = getpid();
        timers.period_ns = FLR_NS_PER_S / sample_hz;
    } else {
        flr_observe_shortfall(FLR_FACILITY_SAMPLES, EBUSY);
    }
    errno = saved_errno;
}

void flr_own_timers_end(void)
{
    int saved_errno = errno;
    if (are_on() && atomic_exchange(&timers.period_ns, 0) != 0) {
        for (uint32_t index = 0; index < used_slots; index++) {
            delete_timer(&slots[index]);
        }
        flr_timer_signal_release();
    }
    errno = saved_errno;
}

void flr_own_timers_yield_(void)
{
    int saved_errno = errno;
    if (are_on()) {
        flr_own_timers_end();
        flr_observe_shortfall(FLR_FACILITY_SAMPLES, EBUSY);
    }
    errno = saved_errno;
}
