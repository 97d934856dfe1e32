/* hand_overs.h: finds the locks that one thread obtains and another releases, as a semaphore.
 *
 * The sign is a stray release: one by a thread that has no hold. It must be later than some obtain
 * of that lock, whichever track comes first, so the end of a hold from before the recording is no
 * sign. Nor is a holder's second release of one hold.
 * One such release stays in the open state, and is carried into dumps. The lock's holds are then
 * uncertain: a thread's obtain and its next release look like a pair, but that release may end
 * another's hold.
 *
 * A `key` is that of the lock's exclusive hold. Context: as open_state.h. */
#ifndef FLR_FORMAT_HAND_OVERS_H
#define FLR_FORMAT_HAND_OVERS_H

#include "recorder/format/open_table.h"

/* Call it once the obtain is in the open state. */
void flr_sight_obtain(struct flr_open_state *open_state, uint64_t key,
                      const struct flr_event *obtain);

/* The holder has released it. */
void flr_sight_own_release(struct flr_open_state *open_state, uint64_t key,
                           const struct flr_event *release);

/* Call it before the release ends a hold in the open state, and not for a fiber's. */
void flr_sight_stray_release(struct flr_open_state *open_state, uint64_t key, uint32_t track,
                             const struct flr_event *release);

/* From this time on, the key is another lock's. */
void flr_forget_hand_over(struct flr_open_state *open_state, uint64_t key, uint64_t time_ns);

#endif
