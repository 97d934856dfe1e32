/* stall.h: whether a snapshot ends with threads that are stuck on locks. This only decides how long
 * its dump is kept; the post-mortem has the full rules. Context: async-signal-safe; maps memory. */
#ifndef FLR_DUMP_STALL_H
#define FLR_DUMP_STALL_H

#include "recorder/snapshot/front.h"

/* Decodes the whole of a closed image, in its workspace. */
enum flr_stall flr_find_stall(const struct flr_region_image *image);

#endif
