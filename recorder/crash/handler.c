#include "recorder/crash/handler.h"

#include "recorder/crash/guard.h"
#include "recorder/crash/handover.h"
#include "recorder/crash/policy.h"
#include "recorder/options/preload_mode.h"
#include "recorder/os/context.h"
#include "recorder/os/pending_stop.h"
#include "recorder/os/signal_table.h"
#include "recorder/os/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef SYS_close_range
#include <linux/close_range.h>
#endif

static void on_crash_signal(int signal, siginfo_t *info, void *context);

/* Under `flightrec run`, an ignored signal stays so, since exec passes that on; and the program's
 * handler runs on the stack that it chose, as virtual machines need. */
static bool wants_crash_signal(int signal, const struct sigaction *hosts, struct sigaction *ours)
{
    if (flr_is_trap_signal(signal) ? hosts->sa_handler != SIG_DFL
                                   : flr_is_preloaded() && hosts->sa_handler == SIG_IGN) {
        return false;
    }
    int theirs = flr_is_handler(hosts) ? SA_RESTART | (flr_is_preloaded() ? SA_ONSTACK : 0) : 0;
    ours->sa_flags = ((SA_RESTART | SA_ONSTACK) & ~theirs) | (hosts->sa_flags & theirs);
    sigfillset(&ours->sa_mask);
    return true;
}

static const struct flr_signal_user user = {FLR_USE_CRASH, on_crash_signal, wants_crash_signal,
                                            .retakes = true};

/* The signal is queued again with its own details, and strikes as the handler returns: at the
 * faulting instruction, which is where the core file should show it. */
static void raise_again(const struct flr_fault *fault, siginfo_t *info)
{
    if (!info ||
        syscall(SYS_rt_tgsigqueueinfo, getpid(), fault->thread, fault->signal, info) != 0) {
        raise(fault->signal);
    }
}

/* Leaking descriptors is a common way to crash. This thread will not return to the host, so it can
 * do without them; the other threads keep theirs. */
static void find_room_for_descriptors(void)
{
#ifdef SYS_close_range
    int probe = open("/", O_PATH | O_CLOEXEC);
    if (probe >= 0) {
        close(probe);
    } else if (errno == EMFILE) {
        syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE);
    }
#endif
}

/* The kernel discards a signal that is sent to the first process of a namespace, if its action is
 * the default. Only an instruction that raises one can end that process. */
static bool is_discarded(const struct flr_fault *fault)
{
    return flr_was_sent(fault->info) && getpid() == 1;
}

static void die_of(struct flr_fault *fault, siginfo_t *info)
{
    static const struct sigaction by_default = {.sa_handler = SIG_DFL};
    flr_yield_to_pending_stop(fault->context ? &fault->context->uc_sigmask : NULL);
    fault->is_fatal = true;
    find_room_for_descriptors();
    flr_crash_policy_attend(fault, FLR_FAULT_ARRIVED);
    sigaction(fault->signal, &by_default, NULL);
    raise_again(fault, info);
    /* The kernel discards that signal for pid 1, and a trap would not repeat itself as a fault
     * does. */
    if (getpid() == 1 && fault->info && fault->context) {
        FLR_PROGRAM_COUNTER(fault->context) =
            flr_faulting_instruction(fault->signal, fault->info, fault->context);
    }
}

/* Takes the signal off the queue, if the earlier handler raised it. */
static bool take_pending(int signal, siginfo_t *info)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    return syscall(SYS_rt_sigtimedwait, &only, info, &(struct timespec){0}, _NSIG / 8) > 0;
}

/* A handler gives up by restoring the default, and then raising the signal or faulting again. We
 * stay in front of that default, since a dump may still be owed. */
__attribute__((noinline)) static void after_hosts_handler(struct flr_fault *fault)
{
    struct sigaction left;
    siginfo_t raised;
    sigaction(fault->signal, NULL, &left);
    if (left.sa_handler == SIG_DFL) {
        flr_signal_take(&user, fault->signal);
    }
    bool defaults = flr_signal_displaced(FLR_USE_CRASH, fault->signal)->sa_handler == SIG_DFL;
    bool was_raised = take_pending(fault->signal, &raised);
    if (was_raised && defaults && !is_discarded(fault)) {
        die_of(fault, &raised);
        return;
    }
    bool survived =
        !was_raised && !defaults && fault->signal != SIGABRT && left.sa_sigaction == fault->front;
    flr_crash_policy_attend(fault, survived ? FLR_FAULT_SURVIVED : FLR_FAULT_LEFT_OPEN);
    if (was_raised && !defaults) {
        raise_again(fault, &raised);
    }
}

/* Our threads leave the fault signals open, so one that is sent to the process can land on them
 * while the host blocks it and waits for it. This thread then blocks it for good, and queues it
 * again. The kernel keeps the sender's name only if the process is named by the caller's own id. */
static bool hand_back_to_host(int signal, siginfo_t *info, ucontext_t *context)
{
    if (!flr_is_own_thread() || !info || !context ||
        (info->si_code != SI_USER && info->si_code != SI_QUEUE)) {
        return false;
    }
    sigaddset(&context->uc_sigmask, signal);
    if (syscall(SYS_rt_sigqueueinfo, flr_thread_id(), signal, info) != 0) {
        kill(getpid(), signal);
    }
    return true;
}

/* A handler that wants a fault's details, and is for one fault only or for abort as well, does not
 * expect the program to go on. It stops the threads that it knows of, and may then go through all
 * of memory. */
static bool is_crash_reporter(const struct sigaction *handler)
{
    return flr_is_handler(handler) && handler->sa_flags & SA_SIGINFO &&
           ((unsigned)handler->sa_flags & SA_RESETHAND ||
            handler->sa_sigaction == flr_signal_displaced(FLR_USE_CRASH, SIGABRT)->sa_sigaction);
}

static void on_crash_signal(int signal, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    struct sigaction action;
    sigaction(signal, NULL, &action);
    struct flr_fault fault = {
        signal, info, context, flr_thread_id(), flr_monotonic_ns(), .front = action.sa_sigaction};
    sigaltstack(NULL, &fault.altstack);
    struct sigaction *earlier = flr_signal_displaced(FLR_USE_CRASH, signal);
    action = *earlier;
    fault.handler_blocks_it = !(action.sa_flags & SA_NODEFER);
    fault.handler_reports = is_crash_reporter(&action);
    /* The kernel does not let a fault be ignored. Nor does abort, which looks like any raise. */
    bool ignored = action.sa_handler == SIG_IGN
                       ? flr_was_sent(info)
                       : action.sa_handler == SIG_DFL && is_discarded(&fault);
    bool may_be_abort = signal == SIGABRT && info && info->si_code == SI_TKILL;
    if (hand_back_to_host(signal, info, context) || flr_guard_intercept(signal, info) ||
        (ignored && !may_be_abort)) {
        errno = saved_errno;
        return;
    }
    if (!flr_is_handler(&action) && !ignored) {
        die_of(&fault, info);
        errno = saved_errno;
        return;
    }
    flr_crash_policy_attend(&fault, FLR_FAULT_ARRIVED);
    if (!ignored) {
        if ((unsigned)action.sa_flags & SA_RESETHAND) {
            earlier->sa_handler = SIG_DFL;
        }
        errno = saved_errno;
        flr_hand_over(&fault, &action);
        saved_errno = errno;
    }
    after_hosts_handler(&fault);
    errno = saved_errno;
}

void flr_crash_handler_install(void)
{
    for (int index = 0; index < FLR_CRASH_SIGNAL_COUNT; index++) {
        flr_signal_take(&user, flr_crash_signals[index]);
    }
}
