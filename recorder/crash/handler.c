/* The dump has to be written before an earlier handler runs, since that handler may end the
 * process. But it may also recover, by returning or by a long jump. So a dump stays "unsettled"
 * until the outcome is known. When in doubt, the dump is kept. Context: async-signal-safe. */
#include "recorder/crash/handler.h"

#include "recorder/crash/crash_dump.h"
#include "recorder/crash/guard.h"
#include "recorder/host/say.h"
#include "recorder/host/signals.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SIGNALS 32
#define TURN_TIMEOUT_NS (FLR_CRASH_DEADLINE_NS + FLR_NS_PER_S)

static struct sigaction earlier[SIGNALS];
static bool installed[SIGNALS];

/* A host that faults on purpose does so often. Once it has recovered from a signal, its handler
 * runs first, and the dump is written only if that handler gives up. */
static _Atomic bool recovers[SIGNALS];

/* The thread whose turn it is to use `unsettled` and to write a dump. A thread that is about to die
 * keeps its turn, so that a second crash cannot change the exit status. */
static _Atomic uint32_t turn;

static struct {
    _Atomic bool exists;
    bool whole;
    bool fatal;
    bool returned; /* the earlier handler has returned */
    bool on_altstack;
    int signal;
    uint32_t thread;
    uintptr_t frame; /* an address in the handler's stack frame */
    uint64_t finished_ns;
    char path[PATH_MAX];
} unsettled;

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

static bool is_on_altstack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK;
}

enum whereabouts {
    OUTSIDE_HANDLER,
    MAYBE_INSIDE_HANDLER,
    INSIDE_HANDLER
};

/* Whether the calling thread, with this mask, is still in the earlier handler of the unsettled
 * fault. */
static enum whereabouts whereabouts(const sigset_t *mask, uintptr_t frame)
{
    bool deeper = frame < unsettled.frame;
    if ((mask && sigismember(mask, unsettled.signal)) ||
        (unsettled.on_altstack && deeper && is_on_altstack())) {
        return INSIDE_HANDLER;
    }
    return !unsettled.on_altstack && deeper ? MAYBE_INSIDE_HANDLER : OUTSIDE_HANDLER;
}

static void settle_as_recovered(void)
{
    if (unsettled.whole && unlink(unsettled.path) == 0) {
        char name[FLR_SIGNAL_NAME_BYTES];
        flr_say("the program recovered from %s, so %s is removed",
                flr_signal_name(unsettled.signal, name), unsettled.path);
    }
    /* abort goes on to kill the process even if the handler returns, and without calling ours. */
    FLR_POKE(&recovers[unsettled.signal], unsettled.signal != SIGABRT);
    unsettled.exists = false;
}

/* These three need the turn. */

static void settle_if_recovered(uint32_t thread, const sigset_t *mask, uintptr_t frame)
{
    if (unsettled.exists && !unsettled.fatal &&
        (unsettled.thread == thread ? whereabouts(mask, frame) == OUTSIDE_HANDLER
                                    : unsettled.returned)) {
        settle_as_recovered();
    }
}

static const sigset_t *interrupted_mask(const struct flr_fault *fault)
{
    return fault->context ? &((const ucontext_t *)fault->context)->uc_sigmask : NULL;
}

/* One death gives one dump, however many signals it takes. */
static bool is_dumped_already(const struct flr_fault *fault)
{
    return unsettled.exists &&
           (unsettled.fatal || unsettled.finished_ns >= fault->time_ns ||
            (unsettled.thread == fault->thread &&
             whereabouts(interrupted_mask(fault), (uintptr_t)fault) == INSIDE_HANDLER));
}

static void dump_once(const struct flr_recording *recording, const struct flr_fault *fault)
{
    if (!is_dumped_already(fault)) {
        unsettled.whole = flr_crash_dump_write(recording, fault, unsettled.path);
        unsettled.returned = unsettled.fatal = false;
        unsettled.on_altstack = is_on_altstack();
        unsettled.signal = fault->signal;
        unsettled.thread = fault->thread;
        unsettled.frame = (uintptr_t)fault;
        unsettled.finished_ns = flr_monotonic_ns();
        unsettled.exists = true;
        if (unsettled.whole) {
            flr_backing_remove_file(&recording->backing);
        }
    }
    unsettled.fatal = unsettled.fatal || fault->is_fatal;
}

enum moment {
    BEFORE_HANDING_ON,
    AFTER_RETURN
};

static void keep_books(const struct flr_recording *recording, const struct flr_fault *fault,
                       enum moment moment)
{
    if (moment == BEFORE_HANDING_ON && unsettled.finished_ns < fault->time_ns) {
        settle_if_recovered(fault->thread, interrupted_mask(fault), (uintptr_t)fault);
    }
    if (fault->is_fatal || (moment == BEFORE_HANDING_ON && !FLR_PEEK(&recovers[fault->signal]))) {
        dump_once(recording, fault);
    } else if (moment == AFTER_RETURN && unsettled.exists && !unsettled.fatal &&
               unsettled.frame == (uintptr_t)fault) {
        unsettled.returned = true;
        if (fault->signal != SIGABRT) {
            settle_as_recovered();
        }
    }
}

static void attend(const struct flr_fault *fault, enum moment moment)
{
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
    const struct flr_recording *recording = flr_recording_enter();
    if (recording && take_turn(fault->thread)) {
        keep_books(recording, fault, moment);
        if (!fault->is_fatal) {
            end_turn();
        }
    }
    if (recording) {
        flr_recording_leave();
    }
    pthread_setcancelstate(cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

/* The signal is queued again with its own details, and strikes as the handler returns: at the
 * faulting instruction, which is where the core file should show it. */
static void raise_again(const struct flr_fault *fault, siginfo_t *info)
{
    if (!info ||
        syscall(SYS_rt_tgsigqueueinfo, getpid(), fault->thread, fault->signal, info) != 0) {
        raise(fault->signal);
    }
}

static void on_crash_signal(int signal, siginfo_t *info, void *context);

static struct sigaction our_action(const struct sigaction *displaced)
{
    int restart = flr_is_handler(displaced) ? displaced->sa_flags & SA_RESTART : SA_RESTART;
    struct sigaction ours = {.sa_sigaction = on_crash_signal,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | restart};
    sigfillset(&ours.sa_mask);
    return ours;
}

/* The earlier handler has given up if it has arranged for the signal to kill. A dump may then still
 * be owed, and the guard needs the signal for that: so it is taken back, and then left as it was.
 */
static void attend_after_return(struct flr_fault *fault)
{
    struct sigaction left;
    sigset_t only;
    siginfo_t raised;
    sigemptyset(&only);
    sigaddset(&only, fault->signal);
    sigaction(fault->signal, NULL, &left);
    bool was_raised =
        syscall(SYS_rt_sigtimedwait, &only, &raised, &(struct timespec){0}, _NSIG / 8) > 0;
    fault->is_fatal = was_raised || left.sa_handler == SIG_DFL;
    if (!fault->is_fatal) {
        attend(fault, AFTER_RETURN);
        return;
    }
    struct sigaction ours = our_action(&left);
    sigaction(fault->signal, &ours, NULL);
    attend(fault, AFTER_RETURN);
    sigaction(fault->signal, &left, NULL);
    if (was_raised) {
        raise_again(fault, &raised);
    }
}

static void on_crash_signal(int signal, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    struct sigaction action = earlier[signal];
    /* The kernel does not let a fault be ignored, and neither does abort. */
    bool ignored = action.sa_handler == SIG_IGN && info && info->si_code <= 0 &&
                   !(signal == SIGABRT && info->si_code == SI_TKILL);
    if (flr_guard_intercept(info) || ignored) {
        errno = saved_errno;
        return;
    }
    struct flr_fault fault = {signal,
                              info,
                              context,
                              flr_thread_id(),
                              flr_monotonic_ns(),
                              .is_fatal = !flr_is_handler(&action)};
    attend(&fault, BEFORE_HANDING_ON);
    if (fault.is_fatal) {
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise_again(&fault, info);
        errno = saved_errno;
        return;
    }
    if ((unsigned)action.sa_flags & SA_RESETHAND) {
        earlier[signal].sa_handler = SIG_DFL;
    }
    errno = saved_errno;
    flr_call_handler(&action, signal, info, context);
    saved_errno = errno;
    attend_after_return(&fault);
    errno = saved_errno;
}

void flr_handler_install(void)
{

    for (int index = 0; index < FLR_CRASH_SIGNAL_COUNT; index++) {
        int signal = flr_crash_signals[index];
        struct sigaction current;
        /* Still installed: the host put its handler over ours, and may be passing the signal on.
         * Going on top of that one would make a loop. */
        if (sigaction(signal, NULL, &current) != 0 ||
            (installed[signal] && flr_is_handler(&current))) {
            continue;
        }
        earlier[signal] = current;
        installed[signal] = true;
        struct sigaction ours = our_action(&current);
        sigaction(signal, &ours, NULL);
    }
}

void flr_handler_remove(void)
{
    for (int index = 0; index < FLR_CRASH_SIGNAL_COUNT; index++) {
        int signal = flr_crash_signals[index];
        struct sigaction current;
        if (sigaction(signal, NULL, &current) == 0 && current.sa_sigaction == on_crash_signal) {
            sigaction(signal, &earlier[signal], NULL);
            installed[signal] = false;
        }
    }
}

bool flr_handler_settle(void)
{
    uint32_t thread = flr_thread_id();
    /* If another thread is dying, this waits for it, so that an exit cannot hide the crash. */
    if (!take_turn(thread)) {
        return !unsettled.whole;
    }
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    unsettled.returned =
        unsettled.returned || (unsettled.exists && flr_thread_is_gone(unsettled.thread));
    settle_if_recovered(thread, &mask, (uintptr_t)&mask);
    bool region_must_stay = unsettled.exists && !unsettled.whole;
    unsettled.exists = false;
    end_turn();
    return region_must_stay;
}

void flr_handler_forget(void)
{
    unsettled.exists = false;
    end_turn();
}
