#include "recorder/region/buffer.h"

#include "recorder/format/frame.h"
#include "recorder/format/snapshot_parts.h"
#include "runtime/base/budget.h"

/* No frame holds this many zeros in a row. */
#define SCAN_STEP_BYTES (64 * FLR_KIB)
#define COPY_STEP_WORDS (256 * FLR_KIB / FLR_WORD_BYTES)

enum {
    TRIES_FOR_A_FULL_COPY = 4,
    COPY_TRIES = 100
};

/* The header's buffer_capacity holds a whole shape, so that one store changes it: the capacity in
 * its low bits, and above them the origin in units of FLR_MIN_BUFFER_BYTES. */
#define CAPACITY_BITS 33
#define MAX_ORIGIN ((UINT64_MAX >> CAPACITY_BITS) * FLR_MIN_BUFFER_BYTES)

_Static_assert(FLR_MAX_BUFFER_BYTES >> CAPACITY_BITS == 0, "the capacity fits below the origin");

/* A position lies at (position - origin) % capacity. */
struct shape {
    uint64_t origin;
    uint64_t capacity;
};

static void set_shape(struct flr_buffer_writer *writer, uint64_t origin, uint64_t capacity)
{
    writer->origin = origin;
    writer->capacity = capacity;
    /* ORDER(buffer-shape) release: a reader that sees this origin sees the tail at it, or past. */
    atomic_store_explicit(&writer->region->header->buffer_capacity,
                          origin / FLR_MIN_BUFFER_BYTES << CAPACITY_BITS | capacity,
                          memory_order_release);
}

/* What a stray write has made impossible is taken to be as at the start. */
static struct shape read_shape(const struct flr_region *region)
{
    /* ORDER(buffer-shape) acquire */
    uint64_t word = atomic_load_explicit(&region->header->buffer_capacity, memory_order_acquire);
    uint64_t origin = (word >> CAPACITY_BITS) * FLR_MIN_BUFFER_BYTES;
    uint64_t capacity = word % (UINT64_C(1) << CAPACITY_BITS);
    bool is_short = capacity >= FLR_MIN_BUFFER_BYTES && capacity % FLR_MIN_BUFFER_BYTES == 0 &&
                    capacity < flr_flight_buffer_bytes(&region->identity);
    return (struct shape){origin <= FLR_PEEK(&region->header->buffer_tail) ? origin : 0,
                          is_short ? capacity : flr_flight_buffer_bytes(&region->identity)};
}

void flr_buffer_writer_init(struct flr_buffer_writer *writer, const struct flr_region *region)
{
    *writer = (struct flr_buffer_writer){.region = region, .reserved = FLR_MIN_BUFFER_BYTES};
    set_shape(writer, 0, flr_flight_buffer_bytes(&region->identity));
}

uint64_t flr_buffer_capacity(const struct flr_region *region)
{
    return read_shape(region).capacity;
}

uint64_t flr_buffer_usable_bytes(const struct flr_region *region)
{
    uint64_t capacity = flr_buffer_capacity(region);
    return capacity < flr_flight_buffer_bytes(&region->identity) ? capacity
                                                                 : region->identity.buffer_bytes;
}

uint64_t flr_buffer_extent(const struct flr_region *region, uint64_t head)
{
    struct shape shape = read_shape(region);
    /* A head that was read a lap ago is below the origin. */
    uint64_t since_origin = flr_max(flr_excess(head, shape.origin), FLR_MIN_BUFFER_BYTES);
    return flr_min(flr_min(since_origin, head), shape.capacity);
}

static size_t word_index(struct shape shape, uint64_t position)
{
    return (position - shape.origin) % shape.capacity / FLR_WORD_BYTES;
}

static size_t writer_index(const struct flr_buffer_writer *writer, uint64_t position)
{
    return word_index((struct shape){writer->origin, writer->capacity}, position);
}

/* How many of `words` from `index` lie before the ring's end. */
static size_t words_before_wrap(uint64_t capacity, size_t index, size_t words)
{
    return flr_min(words, capacity / FLR_WORD_BYTES - index);
}

bool flr_buffer_writer_resume(struct flr_buffer_writer *writer, const struct flr_region *region)
{
    /* ORDER(buffer-commit) acquire */
    uint64_t head = atomic_load_explicit(&region->header->buffer_head, memory_order_acquire);
    struct shape shape = read_shape(region);
    uint64_t tail = FLR_PEEK(&region->header->buffer_tail);
    if ((head | tail) % FLR_WORD_BYTES != 0 || tail < shape.origin || tail >= head ||
        head - tail > shape.capacity || head >= FLR_MAX_POSITION) {
        return false;
    }
    *writer = (struct flr_buffer_writer){
        .region = region,
        .tail = tail,
        .head = head,
        .segment_start = tail,
        .reserved =
            flr_min(flr_round_up(head - shape.origin, FLR_MIN_BUFFER_BYTES), shape.capacity),
        .capacity = shape.capacity,
        .origin = shape.origin};
    if (shape.capacity < flr_flight_buffer_bytes(&region->identity)) {
        writer->reserved = shape.capacity;
    }
    uint64_t position = tail;
    for (size_t size = 1; position < head && size != 0; position += size) {
        uint64_t first_word = FLR_PEEK(&region->buffer[writer_index(writer, position)]);
        size = flr_frame_size(first_word);
        if (size != 0 && flr_frame_type(first_word) == FLR_FRAME_CHECKPOINT) {
            writer->segment_start = position;
        }
    }
    return position == head;
}

static uint64_t next_segment(const struct flr_buffer_writer *writer, uint64_t position)
{
    uint64_t first_word = FLR_PEEK(&writer->region->buffer[writer_index(writer, position)]);
    do {
        size_t size = flr_frame_size(first_word);
        if (size == 0 || position + size >= writer->segment_start) {
            return writer->segment_start;
        }
        position += size;
        first_word = FLR_PEEK(&writer->region->buffer[writer_index(writer, position)]);
    } while (flr_frame_type(first_word) != FLR_FRAME_CHECKPOINT);
    return position;
}

static void retire_below(struct flr_buffer_writer *writer, uint64_t position)
{
    while (writer->tail < position && writer->tail < writer->segment_start) {
        writer->tail = next_segment(writer, writer->tail);
    }
    FLR_POKE(&writer->region->header->buffer_tail, writer->tail);
    /* ORDER(buffer-retire) release: a reader that sees a reused word sees the tail past it. */
    atomic_thread_fence(memory_order_release);
}

static bool reserve_next_piece(struct flr_buffer_writer *writer)
{
    const struct flr_region *region = writer->region;
    size_t bytes = flr_min(flr_flight_buffer_bytes(&region->identity) - writer->reserved,
                           FLR_MIN_BUFFER_BYTES);
    int error = flr_reserve_if_allowed((uint8_t *)region->buffer + writer->reserved, bytes);
    if (error != 0) {
        flr_note_shortfall(region->memory.shortfalls, FLR_FACILITY_BUFFER_MEMORY, error);
        return false;
    }
    writer->reserved += bytes;
    return true;
}

/* When a frame is about to pass the end of a short ring, the lap that ends there lies in order from
 * the ring's start, as a first lap does. So the ring can go on from there with that lap's start as
 * its origin. What is left of the lap before is retired: the frame would overwrite it anyway. */
static void regrow_at_end_of_lap(struct flr_buffer_writer *writer, size_t size)
{
    uint64_t lap = writer->head - 1 - (writer->head - 1 - writer->origin) % writer->capacity;
    if (writer->head + size > lap + writer->capacity && lap <= writer->segment_start &&
        lap <= MAX_ORIGIN && reserve_next_piece(writer)) {
        retire_below(writer, lap);
        set_shape(writer, lap, flr_flight_buffer_bytes(&writer->region->identity));
    }
}

/* Without more memory, the ring ends where it has got to. It has not wrapped since its origin, so
 * every position stays where it is. */
void flr_buffer_reserve(struct flr_buffer_writer *writer, size_t size)
{
    if (writer->capacity < flr_flight_buffer_bytes(&writer->region->identity)) {
        regrow_at_end_of_lap(writer, size);
    }
    while (writer->reserved < flr_min(writer->head + size - writer->origin, writer->capacity)) {
        if (!reserve_next_piece(writer)) {
            set_shape(writer, writer->origin, writer->reserved);
        }
    }
}

void flr_buffer_append(struct flr_buffer_writer *writer, const void *frame, size_t size)
{
    const struct flr_region *region = writer->region;
    uint64_t end = writer->head + size;
    flr_buffer_reserve(writer, size);
    if (size > writer->capacity) {
        return; /* the sequence numbers will show the hole */
    }
    retire_below(writer, flr_excess(end, writer->capacity));

    uint64_t word = 0;
    const uint8_t *from = frame;
    size_t index = writer_index(writer, writer->head);
    for (size_t left = size / FLR_WORD_BYTES; left > 0; index = 0) {
        size_t run = words_before_wrap(writer->capacity, index, left);
        flr_word *to = &region->buffer[index];
#pragma GCC unroll 8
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

/* How far into the ring the drainer has written, or 0 if it cannot have stored this head and tail.
 * The tail is read after the head, so it can only be too new. */
static uint64_t written_extent(const struct flr_region *region, uint64_t head)
{
    uint64_t capacity = flr_buffer_capacity(region);
    uint64_t tail = FLR_PEEK(&region->header->buffer_tail);
    uint64_t extent = flr_buffer_extent(region, head);
    bool possible = (head | tail) % FLR_WORD_BYTES == 0 && flr_excess(head, tail) <= capacity;
    return possible && flr_region_can_read(region->buffer, extent) ? extent : 0;
}

uint8_t *flr_buffer_copy(const struct flr_region *region, uint64_t *to, size_t *size)
{
    uint8_t *frames = NULL;
    for (int attempt = 1; attempt <= COPY_TRIES; attempt++) {
        /* ORDER(buffer-commit) acquire: all below this head is whole, and the tail is as new. */
        uint64_t head = atomic_load_explicit(&region->header->buffer_head, memory_order_acquire);
        *size = 0;
        if (written_extent(region, head) == 0) {
            return NULL;
        }
        frames = flr_buffer_copy_between(region, 0, head, to, size);
        /* Whatever the drainer added meanwhile has cost this copy as much of its oldest part. */
        uint64_t added = FLR_PEEK(&region->header->buffer_head) - head;
        if (*size != 0 &&
            (added <= flr_buffer_capacity(region) / 16 || attempt >= TRIES_FOR_A_FULL_COPY)) {
            break;
        }
    }
    return frames;
}

uint8_t *flr_buffer_copy_between(const struct flr_region *region, uint64_t from, uint64_t head,
                                 uint64_t *to, size_t *size)
{
    /* The shape is as new as the head, and the tail as new as the shape. */
    struct shape shape = read_shape(region);
    uint64_t capacity = shape.capacity;
    uint64_t start =
        flr_max(flr_max(from, FLR_PEEK(&region->header->buffer_tail)), flr_excess(head, capacity));
    start -= start % FLR_WORD_BYTES;

    uint64_t *at = to;
    size_t index = word_index(shape, start);
    for (size_t left = flr_excess(head, start) / FLR_WORD_BYTES; left > 0;) {
        size_t run = flr_min(words_before_wrap(capacity, index, left), COPY_STEP_WORDS);
        if (run == COPY_STEP_WORDS) {
            flr_reserve(at,
                        run * FLR_WORD_BYTES); /* one call costs less than a fault for each page */
        }
        flr_peek_words(at, &region->buffer[index], run);
        at += run;
        left -= run;
        index = (index + run) % (capacity / FLR_WORD_BYTES);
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

/* Copies the ring as it lies, up to where it has never been written. Returns the bytes. */
static size_t copy_written_part(const struct flr_region *region, uint64_t *to)
{
    uint64_t capacity = flr_buffer_capacity(region);
    uint64_t known_written = flr_max(written_extent(region, FLR_PEEK(&region->header->buffer_head)),
                                     FLR_MIN_BUFFER_BYTES);
    size_t size = 0;
    while (size < capacity) {
        size_t first = size / FLR_WORD_BYTES;
        size_t step = flr_min(capacity - size, SCAN_STEP_BYTES);
        if (!flr_region_can_read(&region->buffer[first], step)) {
            break;
        }
        uint64_t any = 0;
        for (size_t index = first; index < first + step / FLR_WORD_BYTES; index++) {
            to[index] = FLR_PEEK(&region->buffer[index]);
            any |= to[index];
        }
        if (any == 0 && size >= known_written) {
            break;
        }
        size += step;
    }
    return size;
}

/* This never falls from one checkpoint to the next, so it puts them in order. */
static uint64_t events_before(struct flr_cursor *checkpoint)
{
    struct flr_totals totals;
    flr_get_totals(checkpoint, &totals);
    return totals.packed + totals.overrun + totals.refused;
}

struct checkpoint_place {
    size_t offset;
    uint64_t events;
};

/* Sets `tallies` to the checkpoint's. With no checkpoint, all is as at the start. */
static struct checkpoint_place find_newest_checkpoint(const uint64_t *ring, size_t size,
                                                      struct flr_tally *tallies)
{
    struct checkpoint_place newest = {0};
    struct flr_cursor its_tallies = flr_cursor_over(ring, 0);
    struct flr_frame_walk walk = flr_frame_walk_from(ring, size, 0);
    for (struct flr_frame frame; flr_frame_walk_next(&walk, &frame);) {
        if (frame.type == FLR_FRAME_CHECKPOINT && frame.offset % FLR_WORD_BYTES == 0) {
            uint64_t events = events_before(&frame.payload);
            if (events >= newest.events) {
                newest = (struct checkpoint_place){frame.offset, events};
                its_tallies = frame.payload;
            }
        }
    }
    memset(tallies, 0, FLR_MAX_TRACKS * sizeof *tallies);
    flr_get_tallies(&its_tallies, tallies);
    return newest;
}

static void reverse(uint64_t *from, uint64_t *end)
{
    while (end - from > 1) {
        uint64_t word = *from;
        *from++ = *--end;
        *end = word;
    }
}

/* Brings the byte at `offset` to the front. */
static void rotate(uint64_t *ring, size_t size, size_t offset)
{
    reverse(ring, ring + offset / FLR_WORD_BYTES);
    reverse(ring + offset / FLR_WORD_BYTES, ring + size / FLR_WORD_BYTES);
    reverse(ring, ring + size / FLR_WORD_BYTES);
}

static bool is_later(const struct flr_tally *tally, const struct flr_tally *than)
{
    if (tally->last_seq != than->last_seq) {
        return tally->last_seq > than->last_seq;
    }
    if (tally->owner_generation != than->owner_generation) {
        return tally->owner_generation > than->owner_generation;
    }
    return tally->refused > than->refused || (tally->flags & ~than->flags) != 0;
}

/* From the newest checkpoint on, the ring holds the newest segment, what is left of retired ones,
 * and then the older segments in order. */
uint8_t *flr_buffer_salvage(const struct flr_region *region, uint64_t *to, size_t *size,
                            struct flr_tally *scratch)
{
    size_t ring_size = copy_written_part(region, to);
    struct checkpoint_place newest = find_newest_checkpoint(to, ring_size, scratch);
    rotate(to, ring_size, newest.offset);

    size_t head = 0;
    size_t tail = ring_size;
    struct flr_frame_walk walk = flr_frame_walk_from(to, ring_size, 0);
    for (struct flr_frame frame; tail == ring_size && flr_frame_walk_next(&walk, &frame);) {
        if (frame.type == FLR_FRAME_BLOCKS) {
            head += frame.offset == head ? frame.size : 0;
            continue;
        }
        struct flr_chunk chunk;
        bool checkpoint = frame.type == FLR_FRAME_CHECKPOINT;
        /* A still newer checkpoint is one that lay across the ring's end. */
        if (checkpoint ? frame.offset == 0 || events_before(&frame.payload) > newest.events
                       : flr_get_chunk_header(&frame.payload, &chunk) &&
                             is_later(&chunk.tally, &scratch[chunk.track])) {
            head = frame.offset + frame.size;
        } else if (checkpoint && frame.offset % FLR_WORD_BYTES == 0) {
            tail = frame.offset;
        }
    }
    rotate(to, ring_size, tail);
    *size = ring_size - tail + head;
    return (uint8_t *)to;
}
