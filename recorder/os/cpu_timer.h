/* cpu_timer.h: runs a handler on a thread once that has used some CPU time.
 *
 * The signal is SIGURG. Nothing happens by default, so one that is pending at exec or after the
 * handler has gone is harmless, and SIGPROF stays the host's. It is taken only from a host that has
 * no use for it. Linux raises it on the way back to user code, so it interrupts no system call of a
 * thread that does not block it; give others no timer.
 * Context: any thread; async-signal-safe; may change errno. */
#ifndef FLR_OS_CPU_TIMER_H
#define FLR_OS_CPU_TIMER_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define FLR_TIMER_SIGNAL SIGURG
#define FLR_NO_TIMER (-1)

enum flr_timer_user {
    FLR_TIMER_FOR_SAMPLES,
    FLR_TIMER_FOR_OWN_SAMPLES,
    FLR_TIMER_FOR_SWEEP,
    FLR_TIMER_USERS
};

typedef void flr_timer_handler(const siginfo_t *info, const ucontext_t *context);

/* The signal is the recorder's from the first claim to the last release. False, and no claim, if
 * the host has a use for it. The handler may be called at any later time. */
bool flr_timer_signal_claim(enum flr_timer_user user, flr_timer_handler *handler);
void flr_timer_signal_release(void);

/* False once the host has set an action of its own. */
bool flr_timer_signal_is_ours(void);

/* The signal's value, which tells this user's timers from all others. */
void *flr_timer_value_of(enum flr_timer_user user);

/* With a `period_ns` of 0 it fires once. Returns the timer, or FLR_NO_TIMER with errno set. */
int flr_cpu_timer_start(enum flr_timer_user user, uint32_t thread, uint64_t first_ns,
                        uint64_t period_ns);
void flr_cpu_timer_delete(int timer);

/* With a `first_ns` of 0 it stops. Returns how long it had yet to run. */
uint64_t flr_cpu_timer_set(int timer, uint64_t first_ns, uint64_t period_ns);

#endif
