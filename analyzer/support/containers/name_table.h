/* name_table.h: numbers distinct texts from 0, in the order first seen. All zero is empty. */
#ifndef FLR_ANALYZER_SUPPORT_CONTAINERS_NAME_TABLE_H
#define FLR_ANALYZER_SUPPORT_CONTAINERS_NAME_TABLE_H

#include "analyzer/support/containers/text_store.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/text.h"
#include "runtime/base/hash.h"

#define NO_NAME UINT32_MAX

#define MOST_NAMES (UINT32_C(1) << 22)
#define MOST_NAME_BYTES (UINT64_C(256) << 20) /* of all the names in one table */
#define GUESS_BITS 7

/* The length and the two ends are the whole of a short name or a key of ids, and tell most longer
 * names apart for less than a hash. */
struct name_ends {
    uint64_t first;
    uint64_t last;
    uint32_t length;
    uint32_t number_after; /* in a guess: the name's number plus 1, or 0 */
};

struct name_table {
    struct arena *arena; /* or NULL, and then its owner releases it */
    const char *noun;    /* what the names are, in the plural, for the refusal past a limit */
    bool borrows;        /* the texts outlive the table, so it does not copy them */
    uint32_t count;
    uint32_t findable; /* how many of them were interned */
    struct flr_text *names;
    size_t name_capacity;
    struct text_store copies;
    uint64_t name_bytes;
    uint32_t *slots; /* a name's number plus 1, or 0; at most half are taken */
    size_t slot_count;
    struct name_ends *guesses;     /* of names that were given lately; or NULL */
    struct kept_text *kept_lately; /* by hash */
};

#define NAME_TABLE_IN(arena_, plural_noun) \
    ((struct name_table){.arena = (arena_), .noun = (plural_noun)})

uint32_t name_table_find(const struct name_table *table, struct flr_text name); /* or NO_NAME */
uint32_t name_table_intern(struct name_table *table, struct flr_text name);

static inline struct name_ends name_ends_of(struct flr_text name)
{
    const uint8_t *bytes = (const uint8_t *)name.bytes;
    struct name_ends ends = {.length = name.length};
    if (name.length >= sizeof ends.first) {
        memcpy(&ends.first, bytes, sizeof ends.first);
        memcpy(&ends.last, bytes + name.length - sizeof ends.last, sizeof ends.last);
    } else if (name.length >= sizeof(uint32_t)) {
        uint32_t halves[2];
        memcpy(&halves[0], bytes, sizeof *halves);
        memcpy(&halves[1], bytes + name.length - sizeof *halves, sizeof *halves);
        ends.first = halves[0];
        ends.last = halves[1];
    } else if (name.length > 0) {
        ends.first = (uint64_t)(bytes[0] | bytes[name.length / 2] << 8);
        ends.last = bytes[name.length - 1];
    }
    return ends;
}

static inline struct name_ends *name_table_guess_for(const struct name_table *table,
                                                     struct name_ends ends)
{
    uint64_t mixed = (ends.first * FLR_GOLDEN_RATIO + ends.last) * FLR_GOLDEN_RATIO;
    return &table->guesses[mixed >> (64 - GUESS_BITS)];
}

/* The number of a name that was interned lately, or else perhaps NO_NAME. For a key of constant
 * length this comes to a dozen instructions. */
__attribute__((always_inline)) static inline uint32_t
name_table_recall(const struct name_table *table, struct flr_text name)
{
    const uint32_t end_bytes = sizeof(uint64_t);
    if (table->guesses == NULL) {
        return NO_NAME;
    }
    struct name_ends ends = name_ends_of(name);
    const struct name_ends *guess = name_table_guess_for(table, ends);
    bool is_same = guess->first == ends.first && guess->last == ends.last &&
                   guess->length == ends.length &&
                   (name.length <= 2 * end_bytes ||
                    memcmp(table->names[guess->number_after - 1].bytes + end_bytes,
                           name.bytes + end_bytes, name.length - 2 * end_bytes) == 0);
    return is_same ? guess->number_after - 1 : NO_NAME;
}

/* For texts that may all differ, such as messages. One that has not come lately gets another
 * number, even if the table has it. They cannot be found, and do not count towards MOST_NAMES. */
uint32_t name_table_keep(struct name_table *table, struct flr_text text);

void name_table_release(struct name_table *table);

#endif
