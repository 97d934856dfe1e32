#include "recorder/session/stop_signals.h"

#include "recorder/options/preload_mode.h"
#include "recorder/os/hidden_handlers.h"
#include "recorder/os/signal_table.h"
#include "recorder/os/thread_state.h"
#include "recorder/region/recording.h"
#include "recorder/session/session.h"

#include <errno.h>
#include <unistd.h>

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};
#define STOP_SIGNALS (sizeof stop_signals / sizeof *stop_signals)

static _Atomic bool are_wanted;

static void stop_by(int signal)
{
    /* A child of vfork runs in its parent's memory. */
    const struct flr_recording *recording =
        flr_session_is_ours() ? flr_recording_enter_if_begun() : NULL;
    if (recording) {
        FLR_POKE(&recording->backing.region.header->stop_signal, (uint16_t)signal);
        flr_recording_leave();
    }
    flr_take_default_action(signal);
    if (getpid() != 1) {
        _exit(128 + signal); /* a seccomp filter has refused to send the signal */
    }
}

/* The kernel has put the default back. If it has not, the caller is a later handler that found this
 * one by a bare system call. That would not have called the default, so the process is to live. */
static void on_stop_signal(int signal, siginfo_t *info, void *context)
{
    (void)info;
    (void)context;
    int saved_errno = errno;
    struct sigaction action = {.sa_handler = SIG_DFL};
    flr_sigaction(signal, NULL, &action);
    if (action.sa_handler == SIG_DFL || action.sa_sigaction == on_stop_signal) {
        stop_by(signal);
    }
    errno = saved_errno;
}

static bool wants_stop_signal(int signal, const struct sigaction *hosts, struct sigaction *ours)
{
    (void)signal;
    ours->sa_flags = (int)(SA_RESETHAND | SA_RESTART | SA_ONSTACK);
    flr_fill_blockable_signals(&ours->sa_mask);
    return hosts->sa_handler == SIG_DFL && are_wanted && flr_session_is_ours();
}

void flr_stop_signals_take(void)
{
    static const struct flr_signal_user user = {FLR_USE_STOP, on_stop_signal, wants_stop_signal,
                                                .retakes = true};
    /* The kernel spares the first process of a namespace the signals that it does not handle. */
    are_wanted = flr_can_hide_handlers() && !flr_is_preloaded() && getpid() != 1;
    for (size_t index = 0; are_wanted && index < STOP_SIGNALS; index++) {
        flr_signal_take(&user, stop_signals[index]);
    }
}

void flr_stop_signals_give_back(void)
{
    if (atomic_exchange(&are_wanted, false)) {
        flr_signals_give_back(FLR_USE_STOP);
    }
}

static bool is_pending(int signal)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, signal) == 1;
}

/* The kernel gives a signal to the first thread unless that blocks it. The mask of a thread in
 * sigwait looks open, but such a sleep does not show as D. */
static bool waits_for_first_thread(int signal)
{
    struct flr_task first = flr_own_task((uint32_t)getpid());
    char name[FLR_KERNEL_NAME_BYTES];
    struct sigaction action;
    return flr_sigaction(signal, NULL, &action) == 0 && action.sa_sigaction == on_stop_signal &&
           flr_read_name_and_state(&first, name, sizeof name) == 'D' &&
           flr_is_unblocked_in(&first, signal) && is_pending(signal);
}

void flr_stop_signals_tend(void)
{
    sigset_t pending;
    if (!are_wanted || sigpending(&pending) != 0) {
        return;
    }
    for (size_t index = 0; index < STOP_SIGNALS; index++) {
        if (sigismember(&pending, stop_signals[index]) == 1 &&
            waits_for_first_thread(stop_signals[index])) {
            stop_by(stop_signals[index]);
        }
    }
}
