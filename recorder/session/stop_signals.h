/* stop_signals.h: tells a linked program's routine stop from a kill. Both leave the region behind,
 * so SIGTERM, SIGINT and SIGHUP are noted there before they take their default action.
 * Context: async-signal-safe, but for flr_stop_signals_take; may change errno. */
#ifndef FLR_SESSION_STOP_SIGNALS_H
#define FLR_SESSION_STOP_SIGNALS_H

#include <stdbool.h>
#include <stdint.h>

/* Takes those that are at their default, and each that is later set to it. There must be a region
 * file to note them in, and a sweep, whose thread calls flr_stop_signals_rescue. Without those, or
 * `is_allowed`, the region says that a stop would go unnoted. */
void flr_stop_signals_take(bool is_allowed);

void flr_stop_signals_give_back(void);

/* False in any child, also one of vfork, which runs in its parent's memory. */
bool flr_stop_signals_are_taken(void);

/* Sets the `end` of the region's header, and returns what it was. */
uint16_t flr_note_end(uint16_t end);

/* For a thread of the recorder's, now and then. A signal's default action ends a process whose
 * thread sleeps in the kernel, as on a dead NFS server, but its handler would have to wait. */
void flr_stop_signals_rescue(void);

#endif
