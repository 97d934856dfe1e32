#include "recorder/crash/verdict.h"

#include "recorder/crash/own_stack.h"
#include "recorder/guest/standing.h"
#include "recorder/host/rest.h"
#include "recorder/host/say.h"
#include "recorder/host/signals.h"
#include "recorder/text/print.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#define TURN_TIMEOUT_NS (FLR_CRASH_DEADLINE_NS + FLR_NS_PER_S)
#define DYING_NS (500 * FLR_NS_PER_MS) /* a fault that was left open kills well within this */
#define REPORTING_NS (60 * FLR_NS_PER_S)

enum {
    MAX_DOUBTFUL_DUMPS = 4
};

/* A host that faults on purpose does so often. Once it has recovered from a signal, its handler
 * runs first, and a dump is written only if that handler gives up. */
static _Atomic bool recovers[FLR_CRASH_SIGNAL_END];

/* The thread that may use all below, and write a dump. A thread that is about to die keeps its
 * turn, so that a second crash cannot change the exit status. */
static _Atomic uint32_t turn;

static uint32_t doubtful_dumps; /* were still unsettled when the next fault came */

static struct {
    _Atomic bool exists;
    bool whole;
    bool is_untold;         /* the user has not heard of it */
    struct flr_fault fault; /* its pointers are stale */
    uintptr_t frame;        /* an address in the handler's stack frame */
    uint64_t written_ns;
    uint64_t returned_ns; /* 0 until the earlier handler has returned */
    char path[PATH_MAX];
} unsettled;

/* The signal that this thread has handed to an earlier handler that has not returned. */
static _Thread_local int handed_on __attribute__((tls_model("initial-exec")));

static bool take_turn(uint32_t thread)
{
    uint64_t deadline_ns = flr_monotonic_ns() + TURN_TIMEOUT_NS;
    for (uint32_t holder = 0; !atomic_compare_exchange_strong(&turn, &holder, thread); holder = 0) {
        if (holder == thread || flr_monotonic_ns() > deadline_ns) {
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = FLR_NS_PER_MS}, NULL);
    }
    return true;
}

static void end_turn(void)
{
    atomic_store(&turn, 0);
}

/* Where a thread is, for telling whether it has left the earlier handler. */
struct standpoint {
    uint32_t thread;
    const sigset_t *mask; /* or NULL */
    uintptr_t frame;
    bool on_altstack;
};

static struct standpoint standpoint_of(const struct flr_fault *fault)
{
    const ucontext_t *context = fault->context;
    return (struct standpoint){fault->thread, context ? &context->uc_sigmask : NULL,
                               (uintptr_t)fault, fault->on_altstack};
}

static bool is_surely_inside_handler(struct standpoint here)
{
    return here.thread == unsettled.fault.thread && unsettled.returned_ns == 0 &&
           ((here.mask && sigismember(here.mask, unsettled.fault.signal)) ||
            (unsettled.fault.on_altstack && here.on_altstack && here.frame < unsettled.frame));
}

/* Whether /proc shows the signal as not blocked in a thread. */
static bool is_unblocked_in(uint32_t thread, int signal)
{
    static char status[4096];
    struct flr_bytes path = FLR_BYTES_OVER(status);
    flr_print(&path, "/proc/self/task/%u/status", thread);
    int file = open(flr_bytes_string(&path), O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    ssize_t length = read(file, status, sizeof status - 1);
    close(file);
    status[length > 0 ? length : 0] = '\0';
    const char *mask = strstr(status, "SigBlk:\t");
    if (!mask) {
        return false;
    }
    mask += strlen("SigBlk:\t");
    return !(flr_take_hex(&mask) & FLR_BIT(signal - 1));
}

static bool has_recovered(struct standpoint here)
{
    const struct flr_fault *fault = &unsettled.fault;
    if (here.thread == fault->thread) {
        bool may_be_inside =
            unsettled.returned_ns == 0 && !fault->on_altstack && here.frame < unsettled.frame;
        return !is_surely_inside_handler(here) && !may_be_inside;
    }
    if (unsettled.returned_ns != 0) {
        return flr_monotonic_ns() - unsettled.returned_ns > DYING_NS;
    }
    return flr_thread_is_gone(fault->thread) ||
           (fault->handler_blocks_it && is_unblocked_in(fault->thread, fault->signal));
}

static void settle_as_recovered(const struct flr_recording *recording)
{
    int signal = unsettled.fault.signal;
    if (unsettled.whole && unlink(unsettled.path) == 0 && !unsettled.is_untold) {
        char name[FLR_SIGNAL_NAME_BYTES];
        flr_say("the program recovered from %s, so %s is removed", flr_signal_name(signal, name),
                unsettled.path);
    }
    FLR_POKE(&recording->backing.region.header->dumped_ns, 0);
    flr_crash_dump_retract(recording);
    /* abort goes on to kill the process even if the handler returns, and without calling ours. */
    FLR_POKE(&recovers[signal], signal != SIGABRT);
    flr_stillness_end();
    unsettled.exists = false;
}

/* A handler that does not block its signal shows no sign of running. But when it has made its
 * report it sends the signal again, which any thread may get. */
static bool is_sent_by_handler(const struct flr_fault *fault)
{
    return fault->is_fatal && fault->signal == unsettled.fault.signal && fault->info &&
           (fault->info->si_code == SI_USER || fault->info->si_code == SI_TKILL) &&
           fault->info->si_pid == getpid() && unsettled.returned_ns == 0 &&
           fault->time_ns - unsettled.written_ns < REPORTING_NS;
}

/* One death gives one dump, however many signals it takes. */
static bool is_dumped_already(const struct flr_fault *fault)
{
    bool strikes_again = fault->is_fatal && fault->thread == unsettled.fault.thread &&
                         fault->signal == unsettled.fault.signal && unsettled.returned_ns != 0 &&
                         fault->time_ns - unsettled.returned_ns < DYING_NS;
    return unsettled.exists &&
           (unsettled.written_ns >= fault->time_ns || strikes_again || is_sent_by_handler(fault) ||
            is_surely_inside_handler(standpoint_of(fault)));
}

static void tell_of_dump(void)
{
    if (unsettled.exists && unsettled.whole && unsettled.is_untold) {
        flr_say("wrote %s", unsettled.path);
    }
    unsettled.is_untold = false;
}

/* A guest says nothing of a fault that may be part of the program's ordinary work. */
static void write_dump(const struct flr_recording *recording, const struct flr_fault *fault)
{
    tell_of_dump();
    doubtful_dumps += unsettled.exists;
    unsettled.is_untold = flr_is_guest() && !fault->is_fatal && fault->signal != SIGABRT;
    flr_say_hush(unsettled.is_untold);
    unsettled.whole = flr_crash_dump_write(recording, fault, unsettled.path);
    flr_say_hush(false);
    unsettled.fault = *fault;
    unsettled.frame = (uintptr_t)fault;
    unsettled.written_ns = flr_monotonic_ns();
    unsettled.returned_ns = 0;
    unsettled.exists = true;
    FLR_POKE(&recording->backing.region.header->dumped_ns,
             unsettled.whole ? unsettled.written_ns : 0);
}

/* Redis's handler writes patterns over all anonymous memory, and then ends the process. No other
 * host has its timers put off: one that lived on would have a stretch with no readings, and its
 * region would look as if nothing had followed the dump. */
extern void memtest_preserving_test(void) __attribute__((weak, visibility("default")));

static bool handler_tests_memory(const struct flr_fault *fault)
{
    return memtest_preserving_test && !fault->is_fatal && !flr_is_own_thread();
}

static void on_arrival(const struct flr_recording *recording, const struct flr_fault *fault)
{
    if (!is_dumped_already(fault)) {
        if (unsettled.exists && has_recovered(standpoint_of(fault))) {
            settle_as_recovered(recording);
        }
        if (fault->is_fatal ||
            (!FLR_PEEK(&recovers[fault->signal]) && doubtful_dumps < MAX_DOUBTFUL_DUMPS)) {
            write_dump(recording, fault);
            if (handler_tests_memory(fault)) {
                flr_stillness_begin();
            }
        }
    }
    /* While the host may live on, so must its region: it is the evidence of whatever comes next. */
    if (fault->is_fatal && unsettled.whole) {
        tell_of_dump();
        flr_backing_remove_file(&recording->backing);
    }
}

struct visit {
    const struct flr_recording *recording;
    const struct flr_fault *fault;
    enum flr_fault_stage stage;
};

static void keep_books(void *argument)
{
    const struct visit *visit = argument;
    if (visit->stage == FLR_FAULT_ARRIVED) {
        on_arrival(visit->recording, visit->fault);
    } else if (unsettled.exists && unsettled.frame == (uintptr_t)visit->fault) {
        unsettled.returned_ns = flr_monotonic_ns();
        flr_stillness_end();
        if (visit->stage == FLR_FAULT_SURVIVED) {
            settle_as_recovered(visit->recording);
        }
    }
}

void flr_verdict_attend(const struct flr_fault *fault, enum flr_fault_stage stage)
{
    handed_on = stage == FLR_FAULT_ARRIVED ? fault->signal : 0;
    if (!fault->is_fatal && !unsettled.exists && FLR_PEEK(&recovers[fault->signal])) {
        return;
    }
    sigset_t all;
    sigset_t mask;
    int cancel_state = 0;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    /* A pending cancellation would otherwise act at the first write. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct visit visit = {flr_recording_enter(), fault, stage};
    if (visit.recording && take_turn(fault->thread)) {
        flr_run_on_own_stack(keep_books, &visit);
        if (!fault->is_fatal) {
            end_turn();
        }
    }
    if (visit.recording) {
        flr_recording_leave();
    }
    pthread_setcancelstate(cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static struct standpoint own_standpoint(sigset_t *mask)
{
    pthread_sigmask(SIG_BLOCK, NULL, mask);
    return (struct standpoint){flr_thread_id(), mask, (uintptr_t)__builtin_frame_address(0),
                               flr_is_on_altstack()};
}

bool flr_verdict_has_exit_dump(void)
{
    sigset_t mask;
    return flr_is_guest() && handed_on != 0 && unsettled.exists && unsettled.whole &&
           unsettled.fault.thread == flr_thread_id() && !has_recovered(own_standpoint(&mask));
}

bool flr_verdict_settle(const struct flr_recording *recording)
{
    sigset_t mask;
    struct standpoint here = own_standpoint(&mask);
    /* If another thread is dying, this waits for it, so that an exit cannot hide the crash. */
    if (!take_turn(here.thread)) {
        return !unsettled.whole;
    }
    if (unsettled.exists && has_recovered(here)) {
        settle_as_recovered(recording);
    }
    tell_of_dump();
    /* A handler that ran first, with no dump, may be ending the process through exit. */
    bool exits_from_handler = handed_on != 0 && (here.on_altstack || sigismember(&mask, handed_on));
    bool region_must_stay = unsettled.exists ? !unsettled.whole : exits_from_handler;
    if (region_must_stay && !unsettled.exists && flr_backing_has_file(&recording->backing)) {
        flr_say("the crash's events stay in %s", recording->backing.path);
    }
    flr_verdict_forget();
    return region_must_stay;
}

void flr_verdict_forget(void)
{
    unsettled.exists = false;
    doubtful_dumps = 0;
    flr_stillness_end();
    end_turn();
}
