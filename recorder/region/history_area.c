#include "recorder/region/history_area.h"

#include "runtime/base/budget.h"
#include "runtime/base/hash.h"

/* The checksum goes piece by piece, so that a journal which grows is hashed once. */
#define PIECE_BYTES (4 * FLR_KIB)

enum {
    READ_TRIES = 4
};

struct description {
    uint64_t copy;
    uint64_t bytes;
    uint64_t checksum;
};

static flr_word *journal_copy(const struct flr_region *region, uint64_t copy)
{
    return region->buffer + (flr_flight_buffer_bytes(&region->identity) +
                             copy * flr_history_journal_bytes(&region->identity)) /
                                FLR_WORD_BYTES;
}

static struct flr_double_buffer notes_area(const struct flr_region *region)
{
    return flr_double_buffer_over(journal_copy(region, 2),
                                  flr_history_area_bytes(&region->identity) / 2 -
                                      flr_history_journal_bytes(&region->identity));
}

size_t flr_history_notes_bytes(const struct flr_region *region)
{
    return notes_area(region).room_bytes - sizeof(struct description);
}

static uint64_t checksum_of(struct flr_history_writer *writer, const uint8_t *journal, size_t size)
{
    for (; size - writer->hashed_bytes >= PIECE_BYTES; writer->hashed_bytes += PIECE_BYTES) {
        writer->hash = flr_hash(journal + writer->hashed_bytes, PIECE_BYTES, writer->hash);
    }
    return flr_hash(journal + writer->hashed_bytes, size - writer->hashed_bytes, writer->hash);
}

static bool reserve(flr_word *copy, size_t *reserved, size_t size)
{
    size_t more = flr_excess(flr_round_up(size, PIECE_BYTES), *reserved);
    if (more != 0 && flr_reserve_if_allowed((uint8_t *)copy + *reserved, more) != 0) {
        return false;
    }
    *reserved += more;
    return true;
}

void flr_history_area_post(const struct flr_region *region, struct flr_history_writer *writer,
                           const struct flr_history_parts *parts, bool was_rewritten)
{
    writer->is_current &= !was_rewritten;
    if (!writer->is_current) {
        writer->stored_bytes = writer->hashed_bytes = writer->hash = 0;
    }
    struct description description = {.copy = writer->posted_copy ^ !writer->is_current,
                                      .bytes = parts->journal.size};
    flr_word *copy = journal_copy(region, description.copy);
    if (!reserve(copy, &writer->reserved_bytes[description.copy], description.bytes)) {
        return;
    }
    const uint8_t *journal = parts->journal.words;
    for (size_t at = writer->stored_bytes - writer->stored_bytes % FLR_WORD_BYTES;
         at < description.bytes; at += FLR_WORD_BYTES) {
        uint64_t word = 0;
        /* What lies past the journal's end may be text that has been dropped. */
        memcpy(&word, journal + at, sizeof word);
        size_t excess = flr_excess(at + FLR_WORD_BYTES, description.bytes);
        FLR_POKE(&copy[at / FLR_WORD_BYTES], word & UINT64_MAX >> 8 * excess);
    }
    writer->stored_bytes = description.bytes;
    description.checksum = checksum_of(writer, journal, description.bytes);
    struct flr_double_buffer notes = notes_area(region);
    struct flr_posted_part posted[FLR_POSTED_PARTS] = {
        {&description, sizeof description}, parts->facts, parts->openings, {&description, 0}};
    FLR_POKE(&region->header->history_bytes, (uint32_t)description.bytes + 1);
    if (flr_double_buffer_post(&notes, &writer->notes, posted)) {
        writer->posted_copy = description.copy;
        writer->is_current = true;
    }
}

bool flr_history_area_read(const struct flr_region *region, struct flr_history_writer *writer,
                           struct flr_history_parts *parts,
                           bool (*make_room)(void *user, size_t size), void *user)
{
    struct flr_double_buffer notes = notes_area(region);
    for (int attempt = 0; attempt < READ_TRIES; attempt++) {
        *writer = (struct flr_history_writer){
            .reserved_bytes = {writer->reserved_bytes[0], writer->reserved_bytes[1]}};
        struct description description = {0};
        struct flr_posted_part posted[FLR_POSTED_PARTS] = {
            {&description, sizeof description}, parts->facts, parts->openings, {&description, 0}};
        /* Reading the notes of a region that has none would give them memory. */
        if (FLR_PEEK(&region->header->history_bytes) == 0 ||
            !flr_double_buffer_read(&notes, posted) || description.copy > 1 ||
            description.bytes > parts->journal.size) {
            return false;
        }
        writer->posted_copy = description.copy;
        const flr_word *copy = journal_copy(region, description.copy);
        size_t words = flr_round_up(description.bytes, FLR_WORD_BYTES) / FLR_WORD_BYTES;
        if (!make_room(user, description.bytes) ||
            (words != 0 && !flr_region_can_read((const void *)copy, description.bytes))) {
            return false;
        }
        flr_peek_words(parts->journal.words, copy, words);
        if (checksum_of(writer, parts->journal.words, description.bytes) == description.checksum) {
            writer->is_current = true;
            parts->journal.size = writer->stored_bytes = description.bytes;
            parts->facts = posted[1];
            parts->openings = posted[2];
            return true;
        }
    }
    return false;
}
