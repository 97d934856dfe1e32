/* tails.h: the events that are still only in the tracks. Context: as for a snapshot. */
#ifndef FLR_SNAPSHOT_TAILS_H
#define FLR_SNAPSHOT_TAILS_H

#include "recorder/drain/packer.h"
#include "recorder/packed/snapshot_parts.h"

struct flr_tail {
    uint32_t track;
    struct flr_track_state state;
    struct flr_name_copy name;
    uint64_t start; /* a block; the tail runs from here to the state's head */
    const uint64_t *words;
};

struct flr_tails {
    uint32_t count;
    uint32_t missed; /* tracks that were lapped at every try */
    struct flr_tail tails[FLR_MAX_TRACKS];
    struct flr_packer packer;
    uint64_t words[];
};

size_t flr_tails_bytes(const struct flr_region *region);

/* The most that flr_tails_pack can add. */
size_t flr_tails_packed_max_bytes(const struct flr_region *region);

void flr_tails_copy(struct flr_tails *tails, const struct flr_region *region);

/* Adds chunks for whatever `tallies` do not cover yet. */
void flr_tails_pack(struct flr_tails *tails, const struct flr_tally *tallies,
                    const struct flr_timebase *timebase, struct flr_bytes *image);

#endif
