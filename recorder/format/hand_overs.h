/* hand_overs.h: finds the locks that one thread obtains and another releases, as a semaphore.
 *
 * The sign is a release by a thread that has no hold, later than some obtain of that lock. So a
 * hold from before the recording is none, and it does not matter in what order the tracks come. One
 * such release stays in the open state, and is carried into dumps. The lock's holds are then
 * uncertain: a thread's obtain and its next release look like a pair, but that release may end
 * another's hold.
 *
 * A `key` is that of the lock's exclusive hold. Context: as open_state.h. */
#ifndef FLR_FORMAT_HAND_OVERS_H
#define FLR_FORMAT_HAND_OVERS_H

#include "recorder/format/open_table.h"

/* After the open state has it. */
void flr_sight_obtain(struct flr_open_state *open_state, uint64_t key,
                      const struct flr_event *obtain);

/* Before the open state has it. It is a thread's, and no fiber's. */
void flr_sight_stray_release(struct flr_open_state *open_state, uint64_t key, uint32_t track,
                             const struct flr_event *release);

/* From this time on, the key is another lock's. */
void flr_forget_hand_over(struct flr_open_state *open_state, uint64_t key, uint64_t time_ns);

#endif
