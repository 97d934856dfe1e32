/* pending_stop.h: a signal's default action ends a process as the signal is sent, but a handler
 * that stands in for it runs later. Meanwhile another thread could end the process in another way,
 * or change the action. So a thread that is about to do either first lets such a signal have its
 * way. Context: async-signal-safe; keeps errno. */
#ifndef FLR_OS_PENDING_STOP_H
#define FLR_OS_PENDING_STOP_H

#include <signal.h>
#include <stdbool.h>

/* Whether a stop signal's action is such a handler, which must have SA_RESETHAND. */
void flr_set_stop_handled(int signal, bool is_handled);

/* Returns only if there is no such signal. In a handler, pass the mask that it interrupted. Makes
 * no system call if no stop signal is handled. */
void flr_yield_to_pending_stop(const sigset_t *mask_or_null);

#endif
