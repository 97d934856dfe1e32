/* late_notes.h: a zone's note can be drained after the zone's end, if the two are on different
 * tracks. Such a note waits in the journal, as an entry of its own, until it joins its zone's item.
 * Context: async-signal-safe. */
#ifndef FLR_HISTORY_LATE_NOTES_H
#define FLR_HISTORY_LATE_NOTES_H

#include "recorder/history/history.h"

/* The head for a note of a zone that is not open. */
struct flr_journal_head flr_head_of_late_note(const struct flr_event *note);

/* Leaves none waiting: one whose zone has no item is dropped. Call it before the journal is thinned
 * or its items are read. */
void flr_join_late_notes(struct flr_history *history);

#endif
