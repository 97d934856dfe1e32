/* double_buffer.h: a part of a region in which one writer posts a table that has to outlast
 * SIGKILL.
 *
 * There are two copies, each with a checksum. The writer replaces the older one, so the other is
 * whole at every instant. The checksum also rejects a copy that was read while it was written, so
 * no order between the words is needed. Context: async-signal-safe; one writer. */
#ifndef FLR_REGION_DOUBLE_BUFFER_H
#define FLR_REGION_DOUBLE_BUFFER_H

#include "runtime/tracks/track.h"

#define FLR_POSTED_PARTS 4

struct flr_posted_copy {
    flr_word turn; /* 0: never written */
    flr_word checksum;
    flr_word sizes[FLR_POSTED_PARTS];
    flr_word words[];
};

/* Where the copies lie in a region. */
struct flr_double_buffer {
    struct flr_posted_copy *copies[2]; /* NULL if the region has none */
    size_t room_bytes;                 /* for the words of each */
};

struct flr_double_buffer flr_double_buffer_over(void *memory, size_t copy_bytes);

/* Whole words, in private memory. Those that are posted fit the buffer's room together. */
struct flr_posted_part {
    void *words;
    size_t size;
};

/* All zero at first. It goes on from what an earlier writer left. */
struct flr_double_writer {
    uint64_t turn;
    size_t reserved_bytes[2];
};

/* False, and the buffer stays as it was, if there is no memory for the copy. */
bool flr_double_buffer_post(const struct flr_double_buffer *buffer,
                            struct flr_double_writer *writer,
                            const struct flr_posted_part parts[FLR_POSTED_PARTS]);

/* Reads the newest whole copy. Each `size` gives the room, and becomes what was read. The buffer is
 * untrusted. If there is no whole copy, it returns false and the parts hold garbage. */
bool flr_double_buffer_read(const struct flr_double_buffer *buffer,
                            struct flr_posted_part parts[FLR_POSTED_PARTS]);

#endif
