#include "recorder/os/cpu_timer.h"

#include "recorder/os/per_process.h"
#include "recorder/os/signal_table.h"
#include "recorder/os/tasks.h"
#include "recorder/os/valgrind.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CHANGING (-1) /* a thread is taking the signal, or giving it back */
#define NAP_NS 100000

enum {
    CLAIM_TRIES = 1000
};

static flr_timer_handler *_Atomic handlers[FLR_TIMER_USERS];
static FLR_PER_PROCESS _Atomic int claims;

void *flr_timer_value_of(enum flr_timer_user user)
{
    return (void *)&handlers[user];
}

/* A host that got this handler from signal() may call it, or put it back, as one of one argument.
 * The other two are then any numbers. */
static void on_sampling_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    int saved_errno = errno;
    if (flr_timer_signal_is_ours() && info && context && info->si_code == SI_TIMER) {
        for (enum flr_timer_user user = 0; user < FLR_TIMER_USERS; user++) {
            if (info->si_value.sival_ptr == flr_timer_value_of(user)) {
                atomic_load (&handlers[user])(info, context);
            }
        }
    }
    errno = saved_errno;
}

bool flr_timer_signal_is_ours(void)
{
    struct sigaction action;
    return sigaction(FLR_TIMER_SIGNAL, NULL, &action) == 0 &&
           action.sa_sigaction == on_sampling_signal && (action.sa_flags & SA_SIGINFO) != 0;
}

static bool wants_signal(int signal, const struct sigaction *hosts, struct sigaction *ours)
{
    (void)signal;
    ours->sa_flags = SA_RESTART | flr_onstack_unless_valgrind();
    /* With all blocked, no other handler can jump out of this one and strand its slot. sigfillset
     * would leave out FLR_SET_ID_SIGNAL. */
    memset(&ours->sa_mask, UINT8_MAX, sizeof ours->sa_mask);
    return hosts->sa_handler == SIG_DFL;
}

static bool take_signal(void)
{
    static const struct flr_signal_user user = {FLR_USE_SAMPLES, on_sampling_signal, wants_signal,
                                                .retakes = false};
    /* The host may have put back a handler that it saved during an earlier claim. */
    flr_signals_give_back(FLR_USE_SAMPLES);
    return flr_signal_take(&user, FLR_TIMER_SIGNAL);
}

bool flr_timer_signal_claim(enum flr_timer_user user, flr_timer_handler *handler)
{
    atomic_store(&handlers[user], handler);
    for (int tries = 0; tries < CLAIM_TRIES; tries++) {
        int seen = atomic_load(&claims);
        if (seen == CHANGING) {
            flr_sleep(NAP_NS);
        } else if (seen != 0 && !flr_timer_signal_is_ours()) {
            return false;
        } else if (atomic_compare_exchange_strong(&claims, &seen,
                                                  seen != 0 ? seen + 1 : CHANGING)) {
            bool is_ours = seen != 0 || take_signal();
            if (seen == 0) {
                atomic_store(&claims, is_ours);
            }
            return is_ours;
        }
    }
    return false;
}

void flr_timer_signal_release(void)
{
    int seen = atomic_load(&claims);
    while (seen > 0 &&
           !atomic_compare_exchange_weak(&claims, &seen, seen != 1 ? seen - 1 : CHANGING)) {
    }
    if (seen == 1) {
        flr_signals_give_back(FLR_USE_SAMPLES);
        atomic_store(&claims, 0);
    }
}

static struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / FLR_NS_PER_S), (long)(ns % FLR_NS_PER_S)};
}

/* Raw calls: older C libraries allocate in timer_create. */
int flr_cpu_timer_start(enum flr_timer_user user, uint32_t thread, uint64_t first_ns,
                        uint64_t period_ns)
{
    struct sigevent event = {.sigev_value.sival_ptr = flr_timer_value_of(user),
                             .sigev_signo = FLR_TIMER_SIGNAL,
                             .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = (pid_t)thread;
    struct itimerspec times = {timespec_of(period_ns), timespec_of(first_ns)};
    int timer = FLR_NO_TIMER;
    if (syscall(SYS_timer_create, (long)flr_cpu_clock_of(thread), &event, &timer) != 0) {
        return FLR_NO_TIMER;
    }
    if (syscall(SYS_timer_settime, (long)timer, 0L, &times, NULL) != 0) {
        int error = errno;
        flr_cpu_timer_delete(timer);
        errno = error;
        return FLR_NO_TIMER;
    }
    return timer;
}

uint64_t flr_cpu_timer_set(int timer, uint64_t first_ns, uint64_t period_ns)
{
    struct itimerspec times = {timespec_of(period_ns), timespec_of(first_ns)};
    struct itimerspec before = {0};
    syscall(SYS_timer_settime, (long)timer, 0L, &times, &before);
    return flr_timespec_ns(before.it_value);
}

void flr_cpu_timer_delete(int timer)
{
    if (timer != FLR_NO_TIMER) {
        syscall(SYS_timer_delete, (long)timer);
    }
}
