/* handover.h: hands a fault to the host's own handler, and tells later whether the thread is still
 * inside that handler. One that aborts or exits there is dying of the fault that it was handed. One
 * that left by a long jump has recovered, and nothing told us. Context: async-signal-safe. */
#ifndef FLR_CRASH_HANDOVER_H
#define FLR_CRASH_HANDOVER_H

#include "recorder/crash/fault.h"

void flr_hand_over(const struct flr_fault *fault, const struct sigaction *handler);

/* The signal of the calling thread's latest handover that has not returned, or 0. */
int flr_handover_signal(void);

/* The fault whose handler the calling thread is in, or NULL. Of nested ones, the outermost.
 * `stack_pointer` is that of the host's code. It runs under the guard, with `guard_signal`. */
const struct flr_fault *flr_handover_find(uintptr_t stack_pointer, int guard_signal);

/* In a forked child, for which no fault has happened. */
void flr_handover_forget(void);

#endif
