#include "recorder/region/double_buffer.h"

#include "recorder/region/region.h"
#include "runtime/base/hash.h"

#define HEADER_BYTES offsetof(struct flr_posted_copy, words)
/* Enough for a table of some hundred threads. This much is taken even when the memory budget is
 * spent, since that is when a process is killed. */
#define UNBUDGETED_BYTES (64 * FLR_KIB)

enum {
    READ_TRIES = 4
};

struct flr_double_buffer flr_double_buffer_over(void *memory, size_t copy_bytes)
{
    return (struct flr_double_buffer){{memory, (void *)((uint8_t *)memory + copy_bytes)},
                                      copy_bytes - HEADER_BYTES};
}

static uint64_t checksum_of(uint64_t turn, const struct flr_posted_part parts[FLR_POSTED_PARTS])
{
    uint64_t checksum = turn;
    for (int part = 0; part < FLR_POSTED_PARTS; part++) {
        checksum = flr_hash(parts[part].words, parts[part].size, checksum);
    }
    return checksum;
}

static bool reserve(struct flr_posted_copy *copy, size_t *reserved, size_t needed)
{
    needed = flr_round_up(needed, 4 * FLR_KIB);
    if (needed > *reserved) {
        uint8_t *from = (uint8_t *)copy + *reserved;
        size_t more = needed - *reserved;
        if (needed <= UNBUDGETED_BYTES ? !flr_reserve(from, more)
                                       : flr_reserve_if_allowed(from, more) != 0) {
            return false;
        }
        *reserved = needed;
    }
    return true;
}

static uint64_t turn_of(const struct flr_posted_copy *copy)
{
    return copy && flr_region_can_read(copy, HEADER_BYTES) ? FLR_PEEK(&copy->turn) : 0;
}

bool flr_double_buffer_post(const struct flr_double_buffer *buffer,
                            struct flr_double_writer *writer,
                            const struct flr_posted_part parts[FLR_POSTED_PARTS])
{
    if (writer->turn == 0) {
        writer->turn = flr_max(turn_of(buffer->copies[0]), turn_of(buffer->copies[1]));
    }
    uint64_t turn = writer->turn + 1;
    struct flr_posted_copy *copy = buffer->copies[turn % 2];
    size_t bytes = HEADER_BYTES;
    for (int part = 0; part < FLR_POSTED_PARTS; part++) {
        bytes += parts[part].size;
    }
    if (!reserve(copy, &writer->reserved_bytes[turn % 2], bytes)) {
        return false;
    }
    flr_word *to = copy->words;
    for (int part = 0; part < FLR_POSTED_PARTS; part++) {
        FLR_POKE(&copy->sizes[part], parts[part].size);
        for (size_t at = 0; at < parts[part].size; at += FLR_WORD_BYTES) {
            uint64_t word = 0;
            memcpy(&word, (const uint8_t *)parts[part].words + at, sizeof word);
            FLR_POKE(to++, word);
        }
    }
    FLR_POKE(&copy->checksum, checksum_of(turn, parts));
    FLR_POKE(&copy->turn, turn);
    writer->turn = turn;
    return true;
}

static bool read_copy(const struct flr_posted_copy *copy, size_t room_bytes,
                      struct flr_posted_part parts[FLR_POSTED_PARTS])
{
    struct flr_posted_part found[FLR_POSTED_PARTS];
    const flr_word *from = copy->words;
    uint64_t turn = turn_of(copy);
    if (turn == 0) {
        return false;
    }
    for (int part = 0; part < FLR_POSTED_PARTS; part++) {
        size_t size = FLR_PEEK(&copy->sizes[part]);
        if (size > flr_min(parts[part].size, room_bytes) || size % FLR_WORD_BYTES != 0 ||
            (size != 0 && !flr_region_can_read((const void *)from, size))) {
            return false;
        }
        found[part] = (struct flr_posted_part){parts[part].words, size};
        flr_peek_words(found[part].words, from, size / FLR_WORD_BYTES);
        room_bytes -= size;
        from += size / FLR_WORD_BYTES;
    }
    if (FLR_PEEK(&copy->checksum) != checksum_of(turn, found)) {
        return false;
    }
    memcpy(parts, found, sizeof found);
    return true;
}

bool flr_double_buffer_read(const struct flr_double_buffer *buffer,
                            struct flr_posted_part parts[FLR_POSTED_PARTS])
{
    uint64_t turns[2] = {turn_of(buffer->copies[0]), turn_of(buffer->copies[1])};
    int newer = turns[1] > turns[0];
    for (int attempt = 0; attempt < READ_TRIES && (turns[0] | turns[1]) != 0; attempt++) {
        if (read_copy(buffer->copies[(newer + attempt) % 2], buffer->room_bytes, parts)) {
            return true;
        }
    }
    return false;
}
