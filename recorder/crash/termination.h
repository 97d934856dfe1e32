/* termination.h: tells a routine stop from a kill. Both leave a region behind, so the signal that
 * asked for the stop is noted there before it ends the process. */
#ifndef FLR_CRASH_TERMINATION_H
#define FLR_CRASH_TERMINATION_H

#include "recorder/recording.h"

/* For a linked program: takes SIGTERM if it has its default action, and gives it back. A guest has
 * handlers of its own. */
void flr_termination_watch(const struct flr_recording *recording);
void flr_termination_unwatch(void);

/* Async-signal-safe. */
void flr_termination_note(const struct flr_recording *recording, int signal);

#endif
