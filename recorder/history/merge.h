/* merge.h: makes one series of each source's totals, with seconds for the window and coarser
 * periods for the hour before. Context: async-signal-safe. */
#ifndef FLR_HISTORY_MERGE_H
#define FLR_HISTORY_MERGE_H

#include "recorder/history/history.h"

/* The key of a kind's "others". */
static inline uint64_t flr_key_of_others(enum flr_class class)
{
    return flr_key_of_pair(class, FLR_CLASSES);
}

/* Where the totals come to more than `budget`, the coarse periods get longer and most series lose
 * their histograms. Past `most_bytes` the sources that matter least go to "others". Items that are
 * too old go too. Returns what the totals take. */
size_t flr_merge_totals(struct flr_history *history, size_t budget, size_t most_bytes);

/* Whether "others" has events in a period that ends after this time. */
bool flr_has_others_since(const struct flr_history *history, uint64_t since_ns);

/* Brings the facts' demand up to the totals that have been posted. */
void flr_measure_demand(struct flr_history *history);

/* The start of the oldest period that a merge keeps. */
uint64_t flr_history_totals_since_ns(const struct flr_history *history);

/* An event has gone to "others" for lack of a source. Any series of its class may be missing it. */
void flr_history_note_spill(struct flr_history *history, enum flr_class class, uint64_t time_ns);

/* Events are missing between these times, so the totals of that time are partial. */
void flr_history_note_loss(struct flr_history *history, uint64_t since_ns, uint64_t until_ns);

/* Some waits, holds or frames have been forgotten while open. They may end at any later time. */
void flr_history_note_lost_openings(struct flr_history *history, uint64_t time_ns);

#endif
