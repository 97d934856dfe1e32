/* history_area.h: where the history is stored. It is part of BUFFER, after the flight buffer.
 *
 * It has two copies of the journal, and notes that say which is current, how long it is and what
 * its checksum is. A journal that has only grown is added to; any other replaces the older copy.
 * The notes are posted last, in a double buffer, so what they describe is whole at every
 * instant. A reader that is overtaken fails the checksum and tries again, so no order between the
 * words is needed. Context: async-signal-safe; one writer at a time. */
#ifndef FLR_REGION_HISTORY_AREA_H
#define FLR_REGION_HISTORY_AREA_H

#include "recorder/region/region.h"

/* The last two are whole words. The journal has room to be read or written as such. */
struct flr_history_parts {
    struct flr_posted_part journal;
    struct flr_posted_part facts;
    struct flr_posted_part openings;
};

/* All zero at first. */
struct flr_history_writer {
    struct flr_double_writer notes;
    uint64_t posted_copy; /* which the notes name */
    bool is_current;      /* that copy is a start of the writer's journal */
    size_t stored_bytes;
    size_t hashed_bytes;
    uint64_t hash;
    size_t reserved_bytes[2];
};

/* The room for facts and openings together. */
size_t flr_history_notes_bytes(const struct flr_region *region);

/* The area stays as it was if there is no memory. */
void flr_history_area_post(const struct flr_region *region, struct flr_history_writer *writer,
                           const struct flr_history_parts *parts, bool was_rewritten);

/* Each `size` gives the room, and becomes what was read. `make_room` is asked before so much of the
 * journal's is touched. The area is untrusted. If it has no whole history, this returns false and
 * the parts hold garbage. The writer is set to go on from here. */
bool flr_history_area_read(const struct flr_region *region, struct flr_history_writer *writer,
                           struct flr_history_parts *parts,
                           bool (*make_room)(void *user, size_t size), void *user);

#endif
