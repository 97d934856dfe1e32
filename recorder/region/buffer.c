#include "recorder/region/buffer.h"

#include "recorder/packed/frame.h"

#include <sys/mman.h>

enum {
    FUSSY_TRIES = 4,
    COPY_TRIES = 100
};

void flr_buffer_writer_init(struct flr_buffer_writer *writer, const struct flr_region *region)
{
    *writer = (struct flr_buffer_writer){.region = region, .reserved = FLR_MIN_BUFFER_BYTES};
}

static size_t word_index(const struct flr_region *region, uint64_t position)
{
    return position % region->identity.buffer_bytes / FLR_WORD_BYTES;
}

/* How many of `words` from `index` lie before the ring's end. */
static size_t words_before_wrap(const struct flr_region *region, size_t index, size_t words)
{
    return flr_min(words, region->identity.buffer_bytes / FLR_WORD_BYTES - index);
}

/* If the file system is full, the rest of the buffer becomes private memory. Dumps lose nothing by
 * that; only the file is no longer whole. */
static void reserve_up_to(struct flr_buffer_writer *writer, uint64_t position)
{
    const struct flr_region *region = writer->region;
    uint64_t capacity = region->identity.buffer_bytes;
    while (writer->reserved < flr_min(position, capacity)) {
        uint8_t *piece = (uint8_t *)region->buffer + writer->reserved;
        uint64_t rest = capacity - writer->reserved;
        if (flr_reserve(piece, flr_min(rest, FLR_MIN_BUFFER_BYTES))) {
            writer->reserved += FLR_MIN_BUFFER_BYTES;
            continue;
        }
        if (region->identity.in_file) {
            FLR_POKE(&region->header->partly_private, 1);
            if (mmap(piece, rest, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1,
                     0) == MAP_FAILED) {
                return;
            }
        }
        writer->reserved = capacity;
    }
}

static uint64_t next_segment(const struct flr_buffer_writer *writer, uint64_t position)
{
    uint64_t first_word = FLR_PEEK(&writer->region->buffer[word_index(writer->region, position)]);
    do {
        size_t size = flr_frame_size(first_word);
        if (size == 0 || position + size >= writer->segment_start) {
            return writer->segment_start;
        }
        position += size;
        first_word = FLR_PEEK(&writer->region->buffer[word_index(writer->region, position)]);
    } while (flr_frame_type(first_word) != FLR_FRAME_CHECKPOINT);
    return position;
}

void flr_buffer_append(struct flr_buffer_writer *writer, const void *frame, size_t size)
{
    const struct flr_region *region = writer->region;
    uint64_t end = writer->head + size;
    reserve_up_to(writer, end);
    if (writer->reserved < flr_min(end, region->identity.buffer_bytes)) {
        return; /* the sequence numbers will show the hole */
    }
    while (end - writer->tail > region->identity.buffer_bytes &&
           writer->tail < writer->segment_start) {
        writer->tail = next_segment(writer, writer->tail);
    }
    FLR_POKE(&region->header->buffer_tail, writer->tail);
    /* ORDER(buffer-retire) release: a reader that sees a reused word sees the tail past it. */
    atomic_thread_fence(memory_order_release);

    uint64_t word = 0;
    const uint8_t *from = frame;
    size_t index = word_index(region, writer->head);
    for (size_t left = size / FLR_WORD_BYTES; left > 0; index = 0) {
        size_t run = words_before_wrap(region, index, left);
        flr_word *to = &region->buffer[index];
        for (size_t done = 0; done < run; done++, from += sizeof word) {
            memcpy(&word, from, sizeof word);
            FLR_POKE(&to[done], word);
        }
        left -= run;
    }
    memcpy(&word, frame, sizeof word);
    if (flr_frame_type(word) == FLR_FRAME_CHECKPOINT) {
        writer->segment_start = writer->head;
    }
    writer->head = end;
    /* ORDER(buffer-commit) release: the frame is whole before head covers it. */
    atomic_store_explicit(&region->header->buffer_head, end, memory_order_release);
}

uint8_t *flr_buffer_copy(const struct flr_region *region, uint64_t *to, size_t *size)
{
    uint8_t *frames = NULL;
    for (int attempt = 1; attempt <= COPY_TRIES; attempt++) {
        /* ORDER(buffer-commit) acquire: all below this head is whole, and the tail is as new. */
        uint64_t head = atomic_load_explicit(&region->header->buffer_head, memory_order_acquire);
        *size = 0;
        frames = flr_buffer_copy_between(region, 0, head - head % FLR_WORD_BYTES, to, size);
        /* Whatever the drainer added meanwhile has cost this copy as much of its oldest part. */
        uint64_t added = FLR_PEEK(&region->header->buffer_head) - head;
        if (*size != 0 && (added <= region->identity.buffer_bytes / 16 || attempt >= FUSSY_TRIES)) {
            break;
        }
    }
    return frames;
}

uint8_t *flr_buffer_copy_between(const struct flr_region *region, uint64_t from, uint64_t head,
                                 uint64_t *to, size_t *size)
{
    uint64_t start = flr_max(flr_max(from, FLR_PEEK(&region->header->buffer_tail)),
                             flr_excess(head, region->identity.buffer_bytes));
    start -= start % FLR_WORD_BYTES;

    uint64_t *at = to;
    size_t index = word_index(region, start);
    for (size_t left = flr_excess(head, start) / FLR_WORD_BYTES; left > 0; index = 0) {
        size_t run = words_before_wrap(region, index, left);
        const flr_word *words = &region->buffer[index];
        for (size_t done = 0; done < run; done++) {
            *at++ = FLR_PEEK(&words[done]);
        }
        left -= run;
    }
    /* ORDER(buffer-retire) acquire: whatever was reused during the copy is below this tail. */
    atomic_thread_fence(memory_order_acquire);
    uint64_t tail = flr_max(FLR_PEEK(&region->header->buffer_tail), start);
    if (tail >= head) {
        return NULL;
    }
    *size = head - tail;
    return (uint8_t *)to + (tail - start);
}
