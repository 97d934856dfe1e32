/* thin.h: chooses which items stay in a full journal.
 *
 * First come the longest, by one bar for all, so that what enclosed one of them stays too. Then
 * come each source's outliers, and then quiet sources, whole and the quietest first. The rest of
 * the room is shared max-min fairly: among classes, among the sources of a class, and among the
 * threads of a source. So a source that needs less than its share loses nothing, and one that needs
 * more keeps items that are evenly spaced. Context: async-signal-safe. */
#ifndef FLR_HISTORY_THIN_H
#define FLR_HISTORY_THIN_H

#include "recorder/history/history.h"

/* Leaves items of at most `budget` bytes, and sets the bar and the shares to what fitted. */
void flr_thin_items(struct flr_history *history, size_t budget);

/* Sets the bar and the classes' shares to their widest. */
void flr_widen_shares(struct flr_history *history);

#endif
