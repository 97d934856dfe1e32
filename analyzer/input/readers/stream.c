#include "analyzer/input/readers/stream.h"

#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"
#include "analyzer/support/scratch.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

struct codec {
    /* Takes some input, adds some bytes after `end`, or ends the stream. */
    void (*step)(struct stream *stream);
    void (*release)(void *state);
};

static size_t room_in(const struct stream *stream)
{
    return STREAM_BYTES - stream->end;
}

static void fail(struct stream *stream, const char *what, const char *why)
{
    stream->ended = true;
    stream->fault = format_string("%s: %s", what, why);
}

static struct stream *stream_new(const struct codec *codec, void *state, struct stream *source)
{
    struct stream *stream = allocate_zeroed(1, sizeof *stream);
    stream->codec = codec;
    stream->codec_state = state;
    stream->source = source;
    stream->may_be_endless = source != NULL && source->may_be_endless;
    return stream;
}

static void read_step(struct stream *stream)
{
    ssize_t size = read(stream->descriptor, stream->buffer + stream->end, room_in(stream));
    if (size >= 0) {
        stream->ended = size == 0;
        if (stream->copy != NO_COPY &&
            !write_all(stream->copy, stream->buffer + stream->end, (size_t)size)) {
            fail(stream, CANNOT_KEEP_COPY, strerror(errno));
            stream->refused = true;
        }
        stream->end += (size_t)size;
    } else if (errno != EINTR) {
        fail(stream, "cannot read", strerror(errno));
    }
}

struct stream *stream_open(int descriptor, int copy)
{
    static const struct codec plain = {read_step, free};
    struct stream *stream = stream_new(&plain, NULL, NULL);
    stream->descriptor = descriptor;
    stream->copy = copy;
    struct stat status;
    stream->may_be_endless = fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode);
    return stream;
}

/* After a gzip member or a zstd frame. Tapes, `dd conv=sync` and the like pad with zeros, and
 * neither format starts with one. Returns whether more follows. */
static bool skip_padding(struct stream *source)
{
    for (struct flr_text ahead; (ahead = stream_peek(source, 1)).length > 0;) {
        uint32_t zeros = 0;
        while (zeros < ahead.length && ahead.bytes[zeros] == '\0') {
            zeros++;
        }
        stream_skip(source, zeros);
        if (zeros < ahead.length) {
            return true;
        }
    }
    return false;
}

static void gzip_step(struct stream *stream)
{
    z_stream *zlib = stream->codec_state;
    struct flr_text input = stream_peek(stream->source, 1);
    zlib->next_in = (const Bytef *)input.bytes;
    zlib->avail_in = input.length;
    zlib->next_out = (Bytef *)stream->buffer + stream->end;
    zlib->avail_out = (uInt)room_in(stream);
    int result = inflate(zlib, Z_NO_FLUSH);
    stream_skip(stream->source, input.length - zlib->avail_in);
    stream->end = STREAM_BYTES - zlib->avail_out;
    if (result == Z_STREAM_END) {
        stream->ended = !skip_padding(stream->source);
        inflateReset(zlib); /* another member may follow */
    } else if (result != Z_OK) {
        fail(stream, "bad gzip data", zlib->msg != NULL ? zlib->msg : "it is cut short");
    }
}

static void gzip_release(void *state)
{
    inflateEnd(state);
    free(state);
}

static void zstd_step(struct stream *stream)
{
    struct flr_text bytes = stream_peek(stream->source, 1);
    ZSTD_inBuffer input = {bytes.bytes, bytes.length, 0};
    ZSTD_outBuffer output = {stream->buffer + stream->end, room_in(stream), 0};
    size_t result = ZSTD_decompressStream(stream->codec_state, &output, &input);
    stream_skip(stream->source, input.pos);
    stream->end += output.pos;
    ZSTD_ErrorCode error = ZSTD_getErrorCode(result);
    if (error == ZSTD_error_memory_allocation) {
        fail(stream, "cannot decompress",
             "there is no memory for zstd's window; pipe it in decompressed, or compress it with a "
             "smaller --long");
        stream->refused = true;
    } else if (error == ZSTD_error_dictionary_wrong && stream->total_bytes == 0) {
        fail(stream, "cannot decompress",
             "it needs a dictionary; pipe it in from zstd -dc -D FILE");
        stream->refused = true;
    } else if (ZSTD_isError(result)) {
        fail(stream, "bad zstd data", ZSTD_getErrorName(result));
    } else if (result == 0) {
        stream->ended = !skip_padding(stream->source); /* or another frame follows */
    } else if (input.size == 0 && output.pos == 0) {
        fail(stream, "bad zstd data", "it is cut short");
    }
}

static void zstd_release(void *state)
{
    ZSTD_freeDStream(state);
}

static void refuse_other_compression(struct stream *stream)
{
    static const struct {
        const char *magic;
        const char *command;
    } others[] = {{"\xFD"
                   "7zXZ",
                   "xz -dc"},
                  {"BZh", "bzip2 -dc"},
                  {"\x04\x22\x4D\x18", "lz4 -dc"},
                  {"PK\x03\x04", "unzip -p"}};
    for (size_t i = 0; i < COUNT_OF(others) && stream->fault == NULL; i++) {
        if (text_starts_with(stream_peek(stream, 8), flr_text_of(others[i].magic))) {
            stream->ended = stream->refused = true;
            stream->fault = format_string("only gzip and zstd are decompressed; pipe it in from %s",
                                          others[i].command);
        }
    }
}

struct stream *stream_decompressed(struct stream *source)
{
    static const struct codec gzip = {gzip_step, gzip_release};
    static const struct codec zstd = {zstd_step, zstd_release};
    struct flr_text head = stream_peek(source, 4);
    if (text_starts_with(head, flr_text_of("\x1F\x8B"))) {
        z_stream *zlib = allocate_zeroed(1, sizeof *zlib);
        if (inflateInit2(zlib, 16 + MAX_WBITS) != Z_OK) { /* 16: with a gzip header */
            out_of_memory();
        }
        return stream_new(&gzip, zlib, source);
    }
    /* The second is the skippable frame that pzstd starts with. */
    if (text_starts_with(head, flr_text_of("\x28\xB5\x2F\xFD")) ||
        text_starts_with(head, flr_text_of("\x50\x2A\x4D\x18"))) {
        /* By default it refuses --long=28 and up. Only as much of a window as is filled is touched.
         */
        ZSTD_DStream *decoder = allocated(ZSTD_createDStream());
        ZSTD_DCtx_setParameter(decoder, ZSTD_d_windowLogMax,
                               ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
        return stream_new(&zstd, decoder, source);
    }
    refuse_other_compression(source);
    return source;
}

static void utf16_step(struct stream *stream)
{
    struct flr_text input = stream_peek(stream->source, 4); /* the longest character */
    char *in = (char *)input.bytes;
    size_t in_left = input.length;
    char *out = stream->buffer + stream->end;
    size_t out_left = room_in(stream);
    iconv(stream->codec_state, &in, &in_left, &out, &out_left);
    if (in_left > 0 && in_left == input.length) {
        /* Not a character. A byte that is not UTF-8 in its place costs only the line it is on. */
        *out++ = '\xFF';
        in_left -= in_left < 2 ? in_left : 2;
    }
    stream_skip(stream->source, input.length - in_left);
    stream->end = (size_t)(out - stream->buffer);
    stream->ended = input.length == 0;
}

static void utf16_release(void *state)
{
    if (state != (iconv_t)-1) {
        iconv_close(state);
    }
}

struct stream *stream_as_utf8(struct stream *source)
{
    static const struct codec utf16 = {utf16_step, utf16_release};
    struct flr_text head = stream_peek(source, 2);
    if (!text_starts_with(head, flr_text_of("\xFF\xFE")) &&
        !text_starts_with(head, flr_text_of("\xFE\xFF"))) {
        return source;
    }
    struct stream *stream = stream_new(&utf16, iconv_open("UTF-8", "UTF-16"), source);
    if (stream->codec_state == (iconv_t)-1) {
        fail(stream, "cannot convert from UTF-16", strerror(errno));
    }
    return stream;
}

struct aside {
    int file; /* or -1 */
    uint64_t bytes;
};

/* What the file could not take is still in the source. */
static void aside_step(struct stream *stream)
{
    const struct aside *aside = stream->codec_state;
    char *to = stream->buffer + stream->end;
    if (stream->total_bytes < aside->bytes) {
        ssize_t size =
            pread(aside->file, to, flr_min(room_in(stream), aside->bytes - stream->total_bytes),
                  (off_t)stream->total_bytes);
        if (size > 0) {
            stream->end += (size_t)size;
        } else {
            fail(stream, CANNOT_KEEP_COPY, strerror(size < 0 ? errno : EIO));
        }
        return;
    }
    struct flr_text more = stream_peek(stream->source, 1);
    size_t size = flr_min(room_in(stream), more.length);
    memcpy(to, more.bytes, size);
    stream_skip(stream->source, size);
    stream->end += size;
    stream->ended = size == 0;
}

static void aside_release(void *state)
{
    struct aside *aside = state;
    if (aside->file >= 0) {
        close(aside->file);
    }
    free(aside);
}

struct stream *stream_set_aside(struct stream *source, int *file)
{
    static const struct codec set_aside = {aside_step, aside_release};
    struct aside *aside = allocate_zeroed(1, sizeof *aside);
    aside->file = open_nameless_file(temporary_folder());
    struct flr_text more;
    while ((more = stream_peek(source, 1)).length > 0 && aside->file >= 0 &&
           write_all(aside->file, more.bytes, more.length)) {
        aside->bytes += more.length;
        if (text_contains(more, "tracy.")) { /* as each row's schema begins */
            stream_was_of_use(source);
        }
        stream_skip(source, more.length);
    }
    *file = more.length == 0 ? aside->file : -1;
    return stream_new(&set_aside, aside, source);
}

static void limit_expansion(struct stream *stream)
{
    const struct stream *source = stream->source;
    if (source != NULL && stream->fault == NULL &&
        stream->total_bytes >
            FREELY_DECOMPRESSED_BYTES +
                MOST_EXPANSION * (source->total_bytes - (source->end - source->start))) {
        stream->ended = stream->refused = true;
        stream->fault = format_string("it decompresses to more than %s plus %d times its size; if "
                                      "that is right, pipe it in decompressed",
                                      spell_bytes(FREELY_DECOMPRESSED_BYTES).text, MOST_EXPANSION);
    }
}

static void limit_useless_bytes(struct stream *stream, size_t added)
{
    if (stream->source != NULL && added > 0) {
        stream_was_of_use(stream->source);
    }
    stream->useless_bytes = (stream->was_of_use ? 0 : stream->useless_bytes) + added;
    stream->was_of_use = false;
    if (stream->may_be_endless && stream->useless_bytes > MOST_USELESS_BYTES &&
        stream->fault == NULL) {
        stream->ended = stream->refused = true;
        stream->fault = format_string(
            "it goes on for more than %s with no row; if that is right, give it as a file",
            spell_bytes(MOST_USELESS_BYTES).text);
    }
}

void stream_refill(struct stream *stream, size_t wanted)
{
    if (!stream->ended) {
        memmove(stream->buffer, stream->buffer + stream->start, stream->end - stream->start);
        stream->end -= stream->start;
        stream->start = 0;
        while (stream->end < wanted && !stream->ended) {
            size_t before = stream->end;
            stream->codec->step(stream);
            stream->total_bytes += stream->end - before;
            limit_expansion(stream);
            limit_useless_bytes(stream, stream->end - before);
        }
    }
}

const char *stream_fault(const struct stream *stream)
{
    const char *deepest = NULL; /* the cause of any above it */
    for (; stream != NULL; stream = stream->source) {
        deepest = stream->fault != NULL ? stream->fault : deepest;
    }
    return deepest;
}

bool stream_was_refused(const struct stream *stream)
{
    while (stream != NULL && !stream->refused) {
        stream = stream->source;
    }
    return stream != NULL;
}

void stream_close(struct stream *stream)
{
    while (stream != NULL) {
        struct stream *source = stream->source;
        stream->codec->release(stream->codec_state);
        free(stream->fault);
        free(stream);
        stream = source;
    }
}
