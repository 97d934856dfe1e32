/* decoder.h: the one decoder. Turns the bytes of a .flight file into the rows of a capture.
 * The bytes are untrusted. Context: async-signal-safe; all memory comes from the caller. */
#ifndef FLR_FORMAT_DECODE_DECODER_H
#define FLR_FORMAT_DECODE_DECODER_H

#include "recorder/format/event.h"
#include "recorder/format/frame.h"
#include "runtime/tracks/site_table.h"

#include <stddef.h>

enum flr_item_type {
    FLR_ITEM_END,
    FLR_ITEM_EVENT,
    FLR_ITEM_REPORT,
    FLR_ITEM_DAMAGE, /* part of the input was unusable; decoding goes on */
    FLR_ITEM_REFUSED /* not a .flight file, or of a newer format; the end follows */
};

/* It is two words, so that it is returned in registers. */
struct flr_item {
    enum flr_item_type type;
    union {
        const struct flr_event *event;   /* EVENT: its text is valid UTF-8, and it has no SITE */
        const struct flr_report *report; /* REPORT */
        const char *problem;             /* DAMAGE and REFUSED: where and what, for people */
    };
};

struct flr_decoder;

/* Most of the workspace is never touched, so map it rather than allocate and clear it. */
size_t flr_decoder_workspace_bytes(size_t image_bytes);

/* `workspace` is page-aligned, and need not be zero. It and `image` outlive the decoder. */
struct flr_decoder *flr_decoder_open(const void *image, size_t image_bytes, void *workspace);

/* For a stream: a decoder with no file, which looks sites up in a recording's own table. */
struct flr_decoder *flr_decoder_open_stream(const struct flr_site_table *sites, void *workspace);

/* Gives such a decoder the frames that come next, before its first item or after FLR_ITEM_END.
 * Their rows follow, and then a report of the whole stream so far. `is_overtaken` says that some
 * frames were missed, and that these start at a later checkpoint. */
void flr_decoder_feed(struct flr_decoder *decoder, const void *frames, size_t size,
                      bool is_overtaken);

/* Where in the workspace a decoder has its window. Other users put theirs there too, so that the
 * pages of only one are ever touched. */
void *flr_decoder_window_memory(void *workspace);

/* What a reader has no use for, and saves the time of. */
enum flr_omission {
    FLR_OMIT_LOG_TEXT = 1, /* a message of FLR_LOG gets an empty text */
    /* Of a snapshot, only the start and the closing rows come, with no totals and no true `seq`. */
    FLR_OMIT_WINDOW = 2,
    /* In the window, such a message keeps a SITE, and has its format as NAME and its packed
     * arguments as TEXT, for flr_put_log_text. Neither need be UTF-8. */
    FLR_OMIT_LOG_FORMATTING = 4
};

void flr_decoder_omit(struct flr_decoder *decoder, unsigned omissions);

/* What an item points to lasts until the next call. */
struct flr_item flr_decoder_next(struct flr_decoder *decoder);

/* From now on `touched` is told of each frame that is read. One item may take a pass over the whole
 * image, and this lets the caller drop its pages meanwhile. */
void flr_decoder_watch(struct flr_decoder *decoder, void (*touched)(void *state, size_t bytes),
                       void *state);

#endif
