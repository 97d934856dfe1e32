/* interrupted_call.h: has a system call that a ptrace stop met begin again, where the kernel would
 * not and that is safe. It is one change of one register, so a tracer may be killed at any moment.
 * Context: the tracer of a stopped thread; async-signal-safe. */
#ifndef FLR_STACKS_INTERRUPTED_CALL_H
#define FLR_STACKS_INTERRUPTED_CALL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

/* On AArch64, the result has replaced the call's first argument by the time of the stop. */
#ifdef __x86_64__
#define FLR_CAN_RESTART_CALLS true
#else
#define FLR_CAN_RESTART_CALLS false
#endif

/* Returns whether it has changed `user`, which the thread must then be given. */
bool flr_restart_call(uint32_t task, struct user_regs_struct *user);

#endif
