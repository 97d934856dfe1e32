#include "recorder/session/stop_signals.h"

#include "recorder/options/preload_mode.h"
#include "recorder/os/pending_stop.h"
#include "recorder/os/signal_table.h"
#include "recorder/os/thread_state.h"
#include "recorder/os/threads.h"
#include "recorder/region/recording.h"
#include "recorder/session/session.h"

#include <errno.h>
#include <unistd.h>

static _Atomic bool are_taken; /* here, or by a parent whose actions were inherited */

bool flr_stop_signals_are_taken(void)
{
    return are_taken && flr_session_is_ours();
}

uint16_t flr_note_end(uint16_t end)
{
    const struct flr_recording *recording =
        flr_session_is_ours() ? flr_recording_enter_if_begun() : NULL;
    uint16_t earlier = 0;
    if (recording) {
        earlier = atomic_exchange(&recording->backing.region.header->end, end);
        flr_recording_leave();
    }
    return earlier;
}

static void stop_by(int signal)
{
    flr_note_end((uint16_t)signal);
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
    if (!flr_stop_signals_are_taken()) {
        return false;
    }
    /* The kernel replaces such a handler with the default, unseen. */
    if (flr_is_handler(hosts) && (unsigned)hosts->sa_flags & SA_RESETHAND) {
        flr_note_end(FLR_END_UNWATCHED);
    }
    ours->sa_flags = (int)(SA_RESETHAND | SA_RESTART | SA_ONSTACK);
    flr_fill_blockable_signals(&ours->sa_mask);
    flr_set_stop_handled(signal, hosts->sa_handler == SIG_DFL);
    return hosts->sa_handler == SIG_DFL;
}

void flr_stop_signals_take(bool is_allowed)
{
    static const struct flr_signal_user user = {FLR_USE_STOP, on_stop_signal, wants_stop_signal,
                                                .retakes = true};
    /* `flightrec run` sees each end in its own way, and the kernel spares the first process of a
     * namespace the signals that it does not handle. */
    const struct flr_recording *recording =
        !flr_is_preloaded() && getpid() != 1 ? flr_recording_enter_if_begun() : NULL;
    if (!recording) {
        return;
    }
    are_taken = is_allowed && recording->backing.path[0] != '\0' &&
                flr_region_is_swept(&recording->backing.region);
    flr_recording_leave();
    if (!are_taken) {
        flr_note_end(FLR_END_UNWATCHED);
    }
    for (int index = 0; are_taken && index < FLR_STOP_SIGNAL_COUNT; index++) {
        flr_signal_take(&user, flr_stop_signals[index]);
    }
}

void flr_stop_signals_give_back(void)
{
    /* Any other child has memory of its own, in which the recording has been wiped. */
    bool is_vfork_child = are_taken && flr_is_recording() && !flr_session_is_ours();
    if (is_vfork_child || !atomic_exchange(&are_taken, false)) {
        return;
    }
    flr_yield_to_pending_stop(NULL);
    flr_note_end(FLR_END_UNWATCHED);
    for (int index = 0; index < FLR_STOP_SIGNAL_COUNT; index++) {
        flr_set_stop_handled(flr_stop_signals[index], false);
        flr_signal_give_back(FLR_USE_STOP, flr_stop_signals[index]);
    }
}

static bool is_pending(int signal)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, signal) == 1;
}

/* The mask of a thread in sigwait looks open too, but such a sleep does not show as D. */
static bool waits_for_sleeping_thread(int signal)
{
    struct sigaction action;
    struct flr_folder tasks;
    if (flr_sigaction(signal, NULL, &action) != 0 || action.sa_sigaction != on_stop_signal ||
        flr_tasks_open(&tasks) != 0) {
        return false;
    }
    bool is_found = false;
    for (uint32_t thread = 0; !is_found && (thread = flr_tasks_next(&tasks)) != 0;) {
        struct flr_task task = flr_own_task(thread);
        char name[FLR_KERNEL_NAME_BYTES];
        is_found = flr_read_name_and_state(&task, name, sizeof name) == 'D' &&
                   flr_is_unblocked_in(&task, signal);
    }
    flr_folder_close(&tasks);
    return is_found && is_pending(signal);
}

void flr_stop_signals_rescue(void)
{
    sigset_t pending;
    if (!are_taken || sigpending(&pending) != 0) {
        return;
    }
    for (int index = 0; index < FLR_STOP_SIGNAL_COUNT; index++) {
        int signal = flr_stop_signals[index];
        if (sigismember(&pending, signal) == 1 && waits_for_sleeping_thread(signal)) {
            stop_by(signal);
        }
    }
}
