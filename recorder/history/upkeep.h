/* upkeep.h: sets a history up, and keeps its journal within its room.
 * Context: async-signal-safe. */
#ifndef FLR_HISTORY_UPKEEP_H
#define FLR_HISTORY_UPKEEP_H

#include "recorder/history/history.h"
#include "recorder/region/region.h"

/* A multiple of 64, of which little is touched at first. 0 if such a region has no history. */
size_t flr_history_bytes(const struct flr_identity *identity);

/* With `zeroed`, the caller vouches that the memory is all zero, or has only ever held a history.
 * One that `is_budgeted` draws on the memory budget as it grows. */
struct flr_history *flr_history_init(void *memory, const struct flr_region *region, bool zeroed,
                                     bool is_budgeted);

/* A BUFFER, larger than this one, whose history would meet the demand. 0 if none would. */
uint64_t flr_buffer_for_totals(struct flr_identity identity, struct flr_demand demand);

/* Adds the entry that is in the history's `entry`, for which it may thin the others. */
void flr_history_append(struct flr_history *history);

#endif
