/* batch.h: a run of items, copied so that they outlast their reader's next call.
 * An event has room for every field, and one thread hands millions to another, so only the fields
 * that it has are kept. Most rows then fill about one cache line. */
#ifndef FLR_ANALYZER_INPUT_READERS_BATCH_H
#define FLR_ANALYZER_INPUT_READERS_BATCH_H

#include "recorder/format/decode/decoder.h"

#define BATCH_BYTES 65536

/* Bytes that stay as they are for as long as the reader is open. Short texts in them are not
 * copied. */
struct lasting_bytes {
    uintptr_t start;
    size_t size;
};

/* All zero is empty. */
struct batch {
    size_t row_bytes;       /* from the start of `bytes` */
    size_t text_bytes;      /* from its end */
    struct arena *overflow; /* for texts that found no room; or NULL */
    alignas(uint64_t) char bytes[BATCH_BYTES];
};

typedef struct flr_item item_source(void *state);

/* Replaces what the batch has. Returns false if it ends with the source's END. If the source gives
 * up, the batch has the items before that. */
bool batch_fill(struct batch *batch, item_source *next, void *state, struct lasting_bytes lasting);

void batch_release(struct batch *batch);

struct batch_cursor {
    const char *at;
    const char *end;
    struct flr_event plain; /* never carried, and with no gap and no `extra` */
    struct flr_event other;
};

static inline void batch_cursor_init(struct batch_cursor *cursor)
{
    cursor->at = cursor->end = NULL;
    flr_event_reset(&cursor->plain, FLR_KIND_START);
}

static inline void batch_cursor_enter(struct batch_cursor *cursor, const struct batch *batch)
{
    cursor->at = batch->bytes;
    cursor->end = batch->bytes + batch->row_bytes;
}

/* While `at` is not `end`. The item lasts until the next call, and no longer than its batch. */
struct flr_item batch_cursor_next(struct batch_cursor *cursor);

#endif
