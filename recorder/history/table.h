/* table.h: entries by a 64-bit hash, which is each one's first member. Memory is touched only as
 * the table fills. Context: async-signal-safe; the keys may be chosen by a hostile region. */
#ifndef FLR_HISTORY_TABLE_H
#define FLR_HISTORY_TABLE_H

#include "runtime/base/hash.h"
#include "runtime/base/system.h"

/* A key that would lie further from its place than this is not added. */
#define FLR_TABLE_PROBES 96

/* So that no entry's offset from `base` is 0. */
#define FLR_TABLE_FIRST_OFFSET 8U

struct flr_table {
    uint8_t *base;
    uint32_t *offsets;
    unsigned shift; /* what is left of a key after it is the key's place among those */
    uint32_t entry_bytes;
    uint32_t count;
    uint32_t reserved;
    uint32_t limit;
    bool is_budgeted;
};

static inline uint64_t flr_key_of_pair(uint64_t first, uint64_t second)
{
    return flr_scatter(first + flr_scatter(second + 1));
}

/* A multiple of 64. */
size_t flr_table_bytes(size_t entry_bytes, uint32_t limit);

/* `memory` need not be zero. */
void flr_table_init(struct flr_table *table, void *memory, size_t entry_bytes, uint32_t limit,
                    bool is_budgeted);

/* The entry whose key is this one in the bits of `mask`, which has the upper half; or NULL. */
static inline void *flr_table_match(const struct flr_table *table, uint64_t key, uint64_t mask)
{
    const uint32_t *offset = &table->offsets[key >> table->shift];
    for (const uint32_t *last = offset + FLR_TABLE_PROBES - 1; __builtin_expect(*offset != 0, 1);
         offset++) {
        uint64_t *entry = (void *)(table->base + *offset);
        if (__builtin_expect(((*entry ^ key) & mask) == 0, 1)) {
            return entry;
        }
        if (offset == last) {
            break;
        }
    }
    return NULL;
}

static inline void *flr_table_find(const struct flr_table *table, uint64_t key)
{
    return flr_table_match(table, key, UINT64_MAX);
}

/* For a key that it lacks. The rest of the entry is zero. NULL if there is no room. */
void *flr_table_add(struct flr_table *table, uint64_t key);

/* They are in the order that they were added. */
static inline void *flr_table_at(const struct flr_table *table, uint32_t number)
{
    return table->base + FLR_TABLE_FIRST_OFFSET + (size_t)number * table->entry_bytes;
}

typedef bool flr_entry_test(void *entry, void *user);

/* Removes the entries that are not wanted, and so moves the others. With no test, none is. */
void flr_table_keep(struct flr_table *table, flr_entry_test *is_wanted, void *user);

/* As flr_table_add, but a full table keeps only what is wanted. If that frees little, it keeps
 * nothing, and `*was_emptied` is set. */
void *flr_table_add_evicting(struct flr_table *table, uint64_t key, flr_entry_test *is_wanted,
                             void *user, bool *was_emptied);

#endif
