/* flight.c: gets a .flight file or a region file into memory, and hands it to the decoder. */
#include "analyzer/input/readers/format.h"
#include "analyzer/input/readers/row.h"
#include "analyzer/support/failure.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/scratch.h"
#include "recorder/format/frame.h"
#include "recorder/output/dump/region_image.h"
#include "recorder/region/region_file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* For what cannot be mapped from its file, being piped or compressed. */
#define MOST_COPIED_BYTES (UINT64_C(4) << 30)
#define MOST_HELD_BYTES ((size_t)4 << 20)
#define FAULT_AROUND_BYTES 65536 /* the kernel maps this much when one byte is read */

struct mapping {
    char *bytes;
    size_t size;
};

struct flight_reader {
    struct raw_input *input;
    struct mapping file;
    size_t file_bytes;
    int spill; /* while a copy goes to a file; or -1 */
    bool is_file_backed;
    size_t touched_bytes;
    const void *image; /* the file, or the snapshot of a region */
    size_t image_bytes;
    struct mapping workspace;
    struct mapping scout_workspace;
    struct flr_region_image region;
    bool has_region;
    bool started;
    struct flr_decoder *decoder;
};

static struct mapping map_memory(size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED) {
        out_of_memory();
    }
    return (struct mapping){bytes, size};
}

static void unmap(struct mapping mapping)
{
    if (mapping.bytes != NULL) {
        munmap(mapping.bytes, mapping.size);
    }
}

/* Shared, since a live region goes on changing and its reader rechecks what it copied. */
static bool map_descriptor(struct flight_reader *reader, int descriptor, size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (bytes == MAP_FAILED) {
        return false;
    }
    unmap(reader->file);
    reader->file_bytes = size;
    reader->is_file_backed = true;
    reader->file = (struct mapping){bytes, size};
    return true;
}

static bool map_file(struct flight_reader *reader)
{
    const struct stream *stream = reader->input->stream;
    struct stat status;
    if (stream->source != NULL || fstat(stream->descriptor, &status) != 0 ||
        !S_ISREG(status.st_mode) || lseek(stream->descriptor, 0, SEEK_CUR) != (off_t)stream->end) {
        return false; /* the last: standard input that did not start at the file's beginning */
    }
    return map_descriptor(reader, stream->descriptor, (size_t)status.st_size);
}

static void append_in_memory(struct flight_reader *reader, struct flr_text more)
{
    struct mapping *file = &reader->file;
    if (reader->file_bytes + more.length > file->size) {
        void *moved = mremap(file->bytes, file->size, file->size * 2, MREMAP_MAYMOVE);
        if (moved == MAP_FAILED) {
            out_of_memory();
        }
        *file = (struct mapping){moved, file->size * 2};
    }
    memcpy(file->bytes + reader->file_bytes, more.bytes, more.length);
}

/* Brings back what a spill file took before its disk filled, so that reading can go on. */
static void take_back_spill(struct flight_reader *reader)
{
    unmap(reader->file);
    reader->file = (struct mapping){0};
    reader->file = map_memory(reader->file_bytes + STREAM_BYTES);
    for (size_t at = 0; at < reader->file_bytes;) {
        ssize_t got =
            pread(reader->spill, reader->file.bytes + at, reader->file_bytes - at, (off_t)at);
        if (got <= 0) {
            give_up(EIO, CANNOT_KEEP_COPY);
        }
        at += (size_t)got;
    }
}

static void close_spill(struct flight_reader *reader)
{
    if (reader->spill >= 0) {
        close(reader->spill);
        reader->spill = -1;
    }
}

/* A large copy goes to a nameless file, whose pages the kernel can drop, or else to memory. */
static void append(struct flight_reader *reader, struct flr_text more)
{
    size_t held = reader->file_bytes;
    if (held <= MOST_HELD_BYTES && held + more.length > MOST_HELD_BYTES) {
        reader->spill = open_nameless_file(temporary_folder());
        if (reader->spill >= 0 && !write_all(reader->spill, reader->file.bytes, held)) {
            close_spill(reader);
        }
    }
    if (reader->spill >= 0 && !write_all(reader->spill, more.bytes, more.length)) {
        take_back_spill(reader);
        close_spill(reader);
    }
    if (reader->spill < 0) {
        append_in_memory(reader, more);
    }
    reader->file_bytes += more.length;
}

static bool copy_stream(struct flight_reader *reader)
{
    struct stream *stream = reader->input->stream;
    bool is_region = text_starts_with(stream_peek(stream, 1), flr_text_of(FLR_REGION_MAGIC));
    reader->file = map_memory(STREAM_BYTES);
    for (struct flr_text more; (more = stream_peek(stream, 1)).length > 0;) {
        if ((uint64_t)reader->file_bytes + more.length > MOST_COPIED_BYTES) {
            return false;
        }
        /* Most of a region is zeros. */
        if (is_region || text_contains(more, FLR_FRAME_SIGNATURE)) {
            stream_was_of_use(stream);
        }
        append(reader, more);
        stream_skip(stream, more.length);
    }
    if (reader->spill >= 0 && !map_descriptor(reader, reader->spill, reader->file_bytes)) {
        take_back_spill(reader);
    }
    close_spill(reader);
    return true;
}

/* Lets go of the pages that were read, so that resident memory does not grow with the file. */
static void shed_pages(void *state, size_t bytes)
{
    struct flight_reader *reader = state;
    reader->touched_bytes += bytes + FAULT_AROUND_BYTES;
    if (reader->touched_bytes >= MOST_HELD_BYTES) {
        madvise(reader->file.bytes, reader->file.size, MADV_DONTNEED);
        reader->touched_bytes = 0;
    }
}

static struct flr_decoder *decoder_in(struct flight_reader *reader, struct mapping *workspace)
{
    *workspace = map_memory(flr_decoder_workspace_bytes(reader->image_bytes));
    struct flr_decoder *decoder =
        flr_decoder_open(reader->image, reader->image_bytes, workspace->bytes);
    if (reader->is_file_backed && reader->file_bytes > MOST_HELD_BYTES) {
        flr_decoder_watch(decoder, shed_pages, reader);
    }
    return decoder;
}

/* Returns NULL, or why there is nothing to decode. */
static const char *open_decoder(struct flight_reader *reader)
{
    bool mapped = map_file(reader);
    if (!mapped && !copy_stream(reader)) {
        return "it is larger than 4 GiB; give it as an uncompressed file";
    }
    if (stream_was_refused(reader->input->stream)) {
        return stream_fault(reader->input->stream);
    }
    const void *image = reader->file.bytes;
    size_t image_bytes = reader->file_bytes;
    if (memcmp(image, FLR_REGION_MAGIC, FLR_MAGIC_BYTES) == 0) {
        bool live = mapped && flr_region_file_is_live(reader->input->stream->descriptor);
        const char *refusal = flr_region_image_take(&reader->region, image, image_bytes, live);
        if (refusal != NULL) {
            return refusal;
        }
        reader->has_region = true;
        image = reader->region.bytes;
        image_bytes = reader->region.size;
        reader->input->snapshot = live ? image : NULL;
        reader->input->snapshot_bytes = image_bytes;
    }
    reader->image = image;
    reader->input->lasting = (struct lasting_bytes){(uintptr_t)image, image_bytes};
    reader->image_bytes = image_bytes;
    reader->decoder = decoder_in(reader, &reader->workspace);
    flr_decoder_omit(reader->decoder, reader->input->omissions);
    return NULL;
}

/* The decoder passes `extra` through unread, and whoever comes after us relies on it being JSON. */
static inline bool extra_is_sound(struct flr_item item)
{
    if (item.type == FLR_ITEM_EVENT) {
        return item.event->extra.length == 0 || row_extra_is_sound(ROW_EVENT, item.event->extra);
    }
    return item.type != FLR_ITEM_REPORT || row_extra_is_sound(ROW_REPORT, item.report->extra);
}

static struct flr_item flight_vetted(void *state, struct flr_item item)
{
    struct flight_reader *reader = state;
    return extra_is_sound(item) ? item
                                : input_problem(reader->input, FLR_ITEM_DAMAGE,
                                                "a row's flightrec object is malformed");
}

__attribute__((noinline)) static struct flr_item first_item(struct flight_reader *reader)
{
    struct raw_input *input = reader->input;
    if (reader->started) {
        return (struct flr_item){.type = FLR_ITEM_END};
    }
    reader->started = true;
    if (stream_peek(input->stream, FLR_MAGIC_BYTES).length < FLR_MAGIC_BYTES) {
        return input_problem(input, FLR_ITEM_DAMAGE, "the file is cut short in its header");
    }
    const char *refusal = open_decoder(reader);
    return refusal != NULL ? input_problem(input, FLR_ITEM_REFUSED, "%s", refusal)
                           : flr_decoder_next(reader->decoder);
}

static struct flr_item flight_next(void *state)
{
    struct flight_reader *reader = state;
    return reader->decoder != NULL ? flr_decoder_next(reader->decoder) : first_item(reader);
}

static bool flight_look_ahead(void *state, const char *key, extra_taker *take, void *taker_state)
{
    struct flight_reader *reader = state;
    struct flr_decoder *scout = decoder_in(reader, &reader->scout_workspace);
    flr_decoder_omit(scout, FLR_OMIT_LOG_TEXT | FLR_OMIT_WINDOW);
    for (struct flr_item item; (item = flr_decoder_next(scout)).type != FLR_ITEM_END;) {
        if (item.type == FLR_ITEM_EVENT && item.event->kind == FLR_KIND_APP_INFO &&
            text_contains(item.event->extra, key) && extra_is_sound(item)) {
            take(taker_state, item.event->extra);
        }
    }
    unmap(reader->scout_workspace);
    reader->scout_workspace = (struct mapping){0};
    return true;
}

static bool flight_recognizes(struct flr_text head)
{
    return text_starts_with(head, flr_text_of(FLR_FLIGHT_MAGIC)) ||
           text_starts_with(head, flr_text_of(FLR_REGION_MAGIC)) ||
           (head.length > 0 && text_starts_with(flr_text_of(FLR_FLIGHT_MAGIC), head));
}

static void *flight_open(struct raw_input *input)
{
    struct flight_reader *reader = allocate_zeroed(1, sizeof *reader);
    reader->input = input;
    reader->spill = -1;
    return reader;
}

static void flight_close(void *state)
{
    struct flight_reader *reader = state;
    close_spill(reader);
    unmap(reader->workspace);
    unmap(reader->scout_workspace);
    if (reader->has_region) {
        flr_region_image_release(&reader->region);
    }
    unmap(reader->file);
    free(reader);
}

const struct input_format flight_format = {flight_recognizes, flight_open,  flight_next,
                                           flight_look_ahead, flight_close, flight_vetted};
