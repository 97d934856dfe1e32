/* own_timers.h: samples stacks where perf events are forbidden and the recorder has no thread, as
 * under `flightrec run`. Each thread starts a timer on its own CPU time, and records its samples on
 * its own track. Context: async-signal-safe, and does nothing in a child of vfork; keeps errno. */
#ifndef FLR_COLLECTORS_OWN_TIMERS_H
#define FLR_COLLECTORS_OWN_TIMERS_H

#include "flightrec.h"

#include <stdbool.h>

/* Once the recording takes events. */
void flr_own_timers_begin(uint32_t sample_hz);

/* Harmless if there are none. */
void flr_own_timers_end(void);

/* Before the program sets the signal's action, so that its handler gets no signal of a timer's. */
FLR_API void flr_own_timers_yield_(void);

/* As a thread begins, the first one too, with the signal mask that the host gave it. */
FLR_API void flr_own_timer_start_(void);

/* Before the thread blocks the timers' signal, and after it has unblocked that. One that came
 * meanwhile would turn up in sigwait, or cut a ppoll short. A jump is taken to leave any handler
 * that the thread is in. */
FLR_API void flr_own_timer_pause_(bool is_jump);
FLR_API void flr_own_timer_resume_(void);

#endif
