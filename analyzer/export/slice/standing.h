/* standing.h: the rows that are still true as a slice begins.
 * The recorder's own live state answers the same question, but by track and within a fixed budget.
 * A capture has no tracks, another writer uses ids again, and a slice may lose no name. So this
 * keeps each row until the replay says that it no longer holds, and grows with what is true. */
#ifndef FLR_ANALYZER_EXPORT_SLICE_STANDING_H
#define FLR_ANALYZER_EXPORT_SLICE_STANDING_H

#include "analyzer/replay/replay.h"

struct standing {
    struct capture past; /* only the rows and holes before the slice */
    struct replay replay;
    uint64_t kept;       /* rows */
    struct id_map piles; /* by a hash of their subject */
};

void standing_init(struct standing *standing);
void standing_release(struct standing *standing);

void standing_add(struct standing *standing, const struct capture *source,
                  const struct flr_event *event);

/* Events were lost after the rows so far, and may have ended what they began. */
void standing_add_hole(struct standing *standing, uint64_t thread_or_any);

/* Gives each row that is kept, as a carried one, in the order that they came. */
void standing_visit(const struct standing *standing,
                    void (*visit)(void *state, struct flr_event *event), void *state);

#endif
