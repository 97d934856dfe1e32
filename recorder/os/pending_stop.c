#include "recorder/os/pending_stop.h"

#include "recorder/os/per_process.h"
#include "recorder/os/signals.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <unistd.h>

#define LOOK_PERIOD_NS (2 * FLR_NS_PER_MS)
#define MOST_LOOKS 25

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

static bool has_handler(int signal)
{
    return handled & 1U << signal;
}

/* The kernel puts the default back as it hands a signal to a thread, which may then lose its CPU. A
 * bare system call can do the same, and for a moment so does a thread that sets the action. So this
 * is only a reason to wait a little, and to look again. */
static bool is_one_being_delivered(void)
{
    bool is_default = false;
    for (int index = 0; !is_default && index < FLR_STOP_SIGNAL_COUNT; index++) {
        int signal = flr_stop_signals[index];
        struct sigaction action;
        is_default = has_handler(signal) && flr_sigaction(signal, NULL, &action) == 0 &&
                     action.sa_handler == SIG_DFL;
    }
    return is_default;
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
    for (int index = 0; index < FLR_STOP_SIGNAL_COUNT; index++) {
        int signal = flr_stop_signals[index];
        if (has_handler(signal) && sigismember(mask_or_null ? mask_or_null : &mask, signal) != 1) {
            flr_unblock_signal(signal); /* if it is still queued, this thread takes it */
        }
    }
    for (int looks = 0; looks < MOST_LOOKS && is_one_being_delivered(); looks++) {
        flr_sleep(LOOK_PERIOD_NS);
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = saved_errno;
}
