/* format.h: what the reader of one file format provides to reader.c. */
#ifndef FLR_ANALYZER_INPUT_READERS_FORMAT_H
#define FLR_ANALYZER_INPUT_READERS_FORMAT_H

#include "analyzer/input/readers/batch.h"
#include "analyzer/input/readers/reader.h"

#include <sys/types.h>

#define HEAD_BYTES (STREAM_BYTES / 2)

#define NOT_A_CAPTURE                           \
    "not a capture: expected " FLR_EVENT_SCHEMA \
    " JSONL, a .flight file, a region file or a Chrome trace"

struct raw_input {
    struct stream *stream; /* decompressed, and UTF-8 if it was UTF-16 */
    uint64_t line;         /* of the latest item, in a format that has lines */
    char *problem;
    int descriptor;
    unsigned omissions; /* of enum flr_omission */
    struct lasting_bytes lasting;
    const void *snapshot; /* of a live region, as the bytes of a .flight file; or NULL */
    size_t snapshot_bytes;
    off_t start; /* where the capture begins, if the descriptor is of a regular file; else -1 */
};

struct input_format {
    bool (*recognizes)(struct flr_text head); /* given HEAD_BYTES or more, or all there is */
    void *(*open)(struct raw_input *input);
    struct flr_item (*next)(void *state); /* not called again after END or REFUSED */
    bool (*look_ahead)(void *state, const char *key, extra_taker *take, void *taker_state);
    void (*close)(void *state);

    /* Or NULL. It checks each item but an event with no `extra`, and may give another for it. */
    struct flr_item (*vetted)(void *state, struct flr_item item);
};

extern const struct input_format chrome_format;
extern const struct input_format flight_format;
extern const struct input_format jsonl_format;

/* A DAMAGE or REFUSED item that names the current line, if any. */
struct flr_item input_problem(struct raw_input *input, enum flr_item_type type, const char *format,
                              ...) PRINTF_LIKE(3);

#endif
