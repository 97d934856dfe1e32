/* signals.h: kinds and names of signals, and how to run the host's handlers or keep signals from
 * it. Context: async-signal-safe. */
#ifndef FLR_OS_SIGNALS_H
#define FLR_OS_SIGNALS_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

#define FLR_CRASH_SIGNAL_COUNT 7
#define FLR_CRASH_SIGNAL_END (SIGSYS + 1)
extern const int flr_crash_signals[FLR_CRASH_SIGNAL_COUNT];

/* The signal by which glibc has every thread change its ids. It lets no program block it or wait
 * for it, and its handler runs on the alternate stack. */
#define FLR_SET_ID_SIGNAL 33

bool flr_is_crash_signal(int signal);

/* SIGTRAP and SIGSYS. They have ordinary uses, and so are crashes only at their default action. */
bool flr_is_trap_signal(int signal);

/* The signals with which a person or a supervisor asks a program to stop. */
#define FLR_STOP_SIGNAL_COUNT 3
extern const int flr_stop_signals[FLR_STOP_SIGNAL_COUNT];
bool flr_is_routine_stop(int signal);

/* Those, and the SIGPIPE of a reader that has had enough. */
bool flr_is_ordinary_end(int signal);

/* All but SIGSEGV, SIGBUS, SIGILL, SIGFPE and SIGABRT, which must reach the crash handler. */
void flr_fill_blockable_signals(sigset_t *set);

#define FLR_SIGNAL_NAME_BYTES 16

/* Such as "SIGUSR2" or "SIGRTMIN+3". */
const char *flr_signal_name(int signal, char name[FLR_SIGNAL_NAME_BYTES]);

/* The C library's calls that set a handler and return the last, besides sigaction. */
#define FLR_HANDLER_SETTERS(X) \
    X(signal) X(bsd_signal) X(ssignal) X(sysv_signal) X(__sysv_signal) X(sigset)
typedef sighandler_t flr_handler_setter(int signal, sighandler_t handler);

/* As sigaction, but hidden_handlers.h hides nothing from it. That sets the pointer. */
int flr_sigaction(int signal, const struct sigaction *action, struct sigaction *old);
extern void *_Atomic flr_original_sigaction;

void flr_unblock_signal(int signal);

bool flr_is_handler(const struct sigaction *action);

/* Runs a handler as the kernel would have, with its mask, and leaves that mask in place. */
void flr_call_handler(const struct sigaction *action, int signal, siginfo_t *info, void *context);

/* From the handler of a signal whose default action ends the process. Only pid 1 returns. */
void flr_take_default_action(int signal);

/* A write can raise SIGPIPE or SIGXFSZ, which would kill the host. Between these two calls it
 * only fails. */
struct flr_write_signals {
    sigset_t mask;
    sigset_t pending;
};

void flr_write_signals_block(struct flr_write_signals *saved);
void flr_write_signals_restore(const struct flr_write_signals *saved);

#endif
