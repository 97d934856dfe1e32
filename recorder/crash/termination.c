#include "recorder/crash/termination.h"

#include "recorder/guest/standing.h"
#include "recorder/host/signals.h"
#include "runtime/runtime.h"

#include <errno.h>
#include <unistd.h>

void flr_termination_note(const struct flr_recording *recording, int signal)
{
    if (flr_is_routine_stop(signal)) {
        FLR_POKE(&recording->backing.region.header->stop_signal, (uint16_t)signal);
    }
}

static bool has_action(void (*handler)(int))
{
    struct sigaction action;
    return sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == handler;
}

/* A later handler of the host's may call this one, as it would any that it displaced. It would not
 * have called the default action, and so means the process to live on. */
static void on_termination_signal(int signal)
{
    int saved_errno = errno;
    if (has_action(on_termination_signal)) {
        const struct flr_recording *recording = flr_attached.runtime ? flr_recording_enter() : NULL;
        if (recording) {
            flr_termination_note(recording, signal);
            flr_recording_leave();
        }
        flr_take_default_action(signal);
    }
    errno = saved_errno;
}

void flr_termination_watch(const struct flr_recording *recording)
{
    /* The kernel spares the first process of a namespace the signals that it does not handle. */
    if (!flr_is_guest() && recording->backing.path[0] != '\0' && getpid() != 1 &&
        has_action(SIG_DFL)) {
        struct sigaction action = {.sa_handler = on_termination_signal,
                                   .sa_flags = SA_RESTART | SA_ONSTACK};
        sigfillset(&action.sa_mask);
        sigaction(SIGTERM, &action, NULL);
    }
}

void flr_termination_unwatch(void)
{
    if (has_action(on_termination_signal)) {
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
}
