/* timer_probe.c: where perf events are forbidden, a timer on a thread's CPU time has the thread
 * walk its own stack. It cannot copy the stack, since it does not know where that ends. */
#include "recorder/os/cpu_timer.h"
#include "recorder/os/own_stack.h"
#include "recorder/os/per_process.h"
#include "recorder/os/small_file.h"
#include "recorder/os/thread_state.h"
#include "recorder/stacks/probe.h"
#include "recorder/stacks/rule_cache.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <sys/utsname.h>

/* A timer that is due as it is set would fire at once, wherever the thread is. */
#define FIRST_NS 100000
/* Some tens of microseconds: a few frames that were never seen before, or hundreds that were. */
#define HANDLER_WORK 4096

/* Before this version, the signal is raised in the clock's interrupt. That can come just before the
 * thread blocks, and so make its call fail. */
#ifdef __x86_64__
#define FIRST_SAFE_LINUX 5010
#else
#define FIRST_SAFE_LINUX 5017
#endif

enum {
    SLOTS = 16,
    MOST_TRIES = 2,
    USUAL_STACK_BYTES = 12 * 1024
};

/* A slot's state is 0 while it is free, and otherwise its thread's id with these. The slots are
 * static, since a handler may still be at work when the sweep that asked for it is gone. */
#define WALKING FLR_BIT(32)
#define DONE FLR_BIT(33)
#define ABANDONED FLR_BIT(34)
#define WARMING FLR_BIT(35)

static FLR_PER_PROCESS _Atomic uint64_t states[SLOTS];
static struct flr_inner_frames results[SLOTS];

/* The thread's own stack may be a coroutine's, with little room and no guard page. */
static alignas(16) uint8_t stacks[SLOTS][32 * FLR_KIB];

struct errand {
    const ucontext_t *context;
    struct flr_inner_frames *result;
};

static void walk_from_context(void *argument)
{
    const struct errand *errand = argument;
    struct flr_registers registers;
    flr_registers_from_context(&registers, &errand->context->uc_mcontext);
    flr_walk_inner_frames(&(struct flr_unwind_source){.work = HANDLER_WORK}, &registers,
                          errand->result);
}

static void walk_own_stack(const siginfo_t *info, const ucontext_t *context)
{
    (void)info;
    uint64_t thread = flr_thread_id();
    for (int slot = 0; slot < SLOTS; slot++) {
        uint64_t state = thread;
        if (atomic_compare_exchange_strong(&states[slot], &state, thread | WALKING)) {
            flr_call_on_stack(&(struct errand){context, &results[slot]}, walk_from_context,
                              stacks[slot] + sizeof stacks[slot]);
            state = thread | WALKING;
            if (!atomic_compare_exchange_strong(&states[slot], &state, thread | DONE)) {
                atomic_store(&states[slot], 0);
            }
            return;
        }
    }
}

static bool is_kernel_safe(void)
{
    struct utsname system;
    const char *at = uname(&system) == 0 ? system.release : "0.0";
    uint64_t major = flr_take_number(&at);
    at += *at == '.';
    return major * 1000 + flr_take_number(&at) >= FIRST_SAFE_LINUX;
}

static void free_slot(uint32_t slot)
{
    uint64_t state = atomic_load(&states[slot]);
    while (!atomic_compare_exchange_weak(&states[slot], &state,
                                         state & WALKING ? state | ABANDONED : 0)) {
    }
}

/* A page fault can cost the thread more than its whole walk. No handler uses a slot that is
 * WARMING. */
static void prefault(uint32_t slot)
{
    memset(stacks[slot] + sizeof stacks[slot] - USUAL_STACK_BYTES, 0, USUAL_STACK_BYTES);
    memset(&results[slot], 0, sizeof results[slot]);
    flr_cache_prefault();
}

static bool take_slot(struct flr_probe *probe)
{
    for (probe->slot = 0; probe->slot < SLOTS; probe->slot++) {
        uint64_t state = 0;
        if (atomic_compare_exchange_strong(&states[probe->slot], &state, WARMING)) {
            prefault(probe->slot);
            atomic_store(&states[probe->slot], probe->task);
            return true;
        }
    }
    return false;
}

static void end_timer(struct flr_probe *probe)
{
    flr_cpu_timer_delete(probe->handle);
    flr_timer_signal_release();
    free_slot(probe->slot);
}

static bool takes_signal(uint32_t thread)
{
    struct flr_task task = flr_own_task(thread);
    return flr_is_unblocked_in(&task, FLR_TIMER_SIGNAL);
}

static bool arm(struct flr_probe *probe)
{
    probe->handle = takes_signal(probe->task)
                        ? flr_cpu_timer_start(FLR_TIMER_FOR_SWEEP, probe->task, FIRST_NS, 0)
                        : FLR_NO_TIMER;
    return probe->handle != FLR_NO_TIMER;
}

static bool begin_timer(struct flr_probe *probe)
{
    errno = EBUSY;
    probe->tries = 1;
    if (!is_kernel_safe() || !takes_signal(probe->task) || !take_slot(probe)) {
        return false;
    }
    if (!flr_timer_signal_claim(FLR_TIMER_FOR_SWEEP, walk_own_stack)) {
        free_slot(probe->slot);
        return false;
    }
    if (!arm(probe)) {
        end_timer(probe);
        return false;
    }
    return true;
}

/* Where the thread had no time to read the tables, this does it for the thread, and asks again. */
static bool poll_timer(struct flr_probe *probe, const struct flr_unwind_source *source)
{
    if (!(atomic_load(&states[probe->slot]) & DONE)) {
        /* A signal that is left pending would be found by sigwait, or would interrupt ppoll. */
        if (probe->handle != FLR_NO_TIMER &&
            !(flr_timer_signal_is_ours() && takes_signal(probe->task))) {
            flr_cpu_timer_delete(probe->handle);
            probe->handle = FLR_NO_TIMER;
        }
        return false;
    }
    probe->inner = results[probe->slot];
    if (!probe->inner.ran_out_of_work || probe->tries++ == MOST_TRIES) {
        return true;
    }
    struct flr_call_stack scratch;
    struct flr_stack_row unused;
    flr_probe_stack(probe, source, &scratch, &unused);
    flr_cpu_timer_delete(probe->handle);
    atomic_store(&states[probe->slot], probe->task);
    return !arm(probe);
}

const struct flr_probe_method flr_probe_by_timer = {begin_timer, poll_timer, end_timer, false};
