/* stream.h: buffered bytes from a descriptor, or from another stream through a decoder. */
#ifndef FLR_ANALYZER_INPUT_READERS_STREAM_H
#define FLR_ANALYZER_INPUT_READERS_STREAM_H

#include "analyzer/support/text.h"

#define STREAM_BYTES (512 * 1024)

/* Captures shrink 10 to 50 times. Data that outgrows this was made to exhaust its reader. */
#define FREELY_DECOMPRESSED_BYTES (UINT64_C(128) << 20)
#define MOST_EXPANSION 500

/* What is not a regular file may never end. It is refused once this much has given nothing. */
#define MOST_USELESS_BYTES (UINT64_C(16) << 20)

struct stream {
    size_t start; /* the unread bytes are [start, end) */
    size_t end;
    bool ended;                   /* nothing follows what is buffered */
    bool refused;                 /* it ended at a limit of ours, so what came before is void */
    _Atomic uint64_t total_bytes; /* ever put in the buffer; another thread may ask */
    bool may_be_endless;
    bool was_of_use;        /* since bytes were last added */
    uint64_t useless_bytes; /* added since it last was */
    char *fault;            /* why it ended early, or NULL */
    int descriptor;         /* borrowed; only without a source */
    int copy;               /* likewise; or NO_COPY */
    struct stream *source;  /* owned */
    const struct codec *codec;
    void *codec_state;
    char buffer[STREAM_BYTES];
};

#define NO_COPY (-1)
#define CANNOT_KEEP_COPY "cannot keep a copy in TMPDIR, to read it twice"

/* Whatever is read is also written to `copy`. */
struct stream *stream_open(int descriptor, int copy);
void stream_close(struct stream *stream);

/* Each returns a stream that owns and decodes `source` if its first bytes call for that, or else
 * `source` itself. */
struct stream *stream_decompressed(struct stream *source);
struct stream *stream_as_utf8(struct stream *source);

/* Reads the rest of `source` into a nameless file, so that it can be read twice. Returns a stream
 * that owns `source` and gives the same bytes. `*file` is lent, or is -1 if TMPDIR could not take
 * them all. */
struct stream *stream_set_aside(struct stream *source, int *file);

void stream_refill(struct stream *stream, size_t wanted);

/* The unread bytes: at least `wanted` of them, up to STREAM_BYTES / 2, unless the stream ends. */
static inline struct flr_text stream_peek(struct stream *stream, size_t wanted)
{
    if (stream->end - stream->start < wanted) {
        stream_refill(stream, wanted);
    }
    return text_between(stream->buffer + stream->start, stream->buffer + stream->end);
}

static inline void stream_skip(struct stream *stream, size_t size)
{
    stream->start += size;
}

/* Says that the bytes so far gave something, such as a row. See MOST_USELESS_BYTES. */
static inline void stream_was_of_use(struct stream *stream)
{
    stream->was_of_use = true;
}

/* Why an ended stream, or one beneath it, ended early; or NULL. */
const char *stream_fault(const struct stream *stream);

bool stream_was_refused(const struct stream *stream);

#endif
