#include "recorder/os/pending_stop.h"

#include "recorder/os/per_process.h"
#include "recorder/os/signals.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <unistd.h>

#define HANDLER_PATIENCE_NS (50 * FLR_NS_PER_MS)

static FLR_PER_PROCESS _Atomic uint32_t handled; /* a bit for each signal */
static FLR_PER_PROCESS _Atomic pid_t owner;      /* a child of vfork shares this memory */

void flr_set_stop_handled(int signal, bool is_handled)
{
    if (is_handled) {
        owner = getpid();
        handled |= 1U << signal;
    } else {
        handled &= ~(1U << signal);
    }
}

/* The kernel puts the default back as it hands a signal to a thread, which may then lose its CPU. A
 * bare system call can do the same, so this is only a reason to wait a little. */
static bool is_being_delivered(int signal)
{
    struct sigaction action;
    return flr_sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

void flr_yield_to_pending_stop(const sigset_t *mask_or_null)
{
    if (handled == 0 || getpid() != owner) {
        return;
    }
    int saved_errno = errno;
    sigset_t closed;
    sigset_t mask;
    flr_fill_blockable_signals(&closed);
    pthread_sigmask(SIG_BLOCK, &closed, &mask);
    bool must_wait = false;
    for (int index = 0; index < FLR_STOP_SIGNAL_COUNT; index++) {
        int signal = flr_stop_signals[index];
        bool is_handled = handled & 1U << signal;
        if (is_handled && sigismember(mask_or_null ? mask_or_null : &mask, signal) != 1) {
            flr_unblock_signal(signal); /* if it is still queued, this thread takes it */
        }
        must_wait |= is_handled && is_being_delivered(signal);
    }
    if (must_wait) {
        flr_sleep(HANDLER_PATIENCE_NS);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = saved_errno;
}
