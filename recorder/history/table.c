#include "recorder/history/table.h"

#include "runtime/base/budget.h"

#include <string.h>

enum {
    FIRST_BITS = 6,
    PLACES_PER_ENTRY = 2,
    ENTRIES_PER_STEP = 128 /* the first step is taken even when the budget is spent */
};

static size_t entries_bytes(size_t entry_bytes, uint32_t limit)
{
    return flr_round_up(
        FLR_TABLE_FIRST_OFFSET + entry_bytes * flr_round_up(limit, ENTRIES_PER_STEP), 64);
}

static size_t offsets_bytes(size_t places)
{
    return (places + FLR_TABLE_PROBES + 1) * sizeof(uint32_t);
}

size_t flr_table_bytes(size_t entry_bytes, uint32_t limit)
{
    size_t most_places = 1U << FIRST_BITS;
    while (most_places < (size_t)PLACES_PER_ENTRY * limit) {
        most_places *= 2;
    }
    return entries_bytes(entry_bytes, limit) + flr_round_up(offsets_bytes(most_places), 64);
}

static size_t places(const struct flr_table *table)
{
    return (size_t)1 << (64 - table->shift);
}

static bool place(struct flr_table *table, const uint64_t *entry)
{
    uint32_t *offset = &table->offsets[*entry >> table->shift];
    for (unsigned probes = 0; probes < FLR_TABLE_PROBES; probes++) {
        if (offset[probes] == 0) {
            offset[probes] = (uint32_t)((const uint8_t *)entry - table->base);
            return true;
        }
    }
    return false;
}

static void place_all(struct flr_table *table)
{
    memset(table->offsets, 0, offsets_bytes(places(table)));
    for (uint32_t number = 0; number < table->count; number++) {
        place(table, flr_table_at(table, number));
    }
}

void flr_table_init(struct flr_table *table, void *memory, size_t entry_bytes, uint32_t limit,
                    bool is_budgeted)
{
    /* Until the first entry, every key's place is one of these. */
    static uint32_t no_offsets[2];
    *table = (struct flr_table){.base = memory,
                                .offsets = no_offsets,
                                .shift = 63,
                                .entry_bytes = (uint32_t)entry_bytes,
                                .limit = limit,
                                .is_budgeted = is_budgeted};
}

static bool grow(struct flr_table *table)
{
    if (table->reserved == 0) {
        table->offsets = (void *)(table->base + entries_bytes(table->entry_bytes, table->limit));
        table->shift = 64 - FIRST_BITS;
        place_all(table);
    } else if (table->is_budgeted &&
               !flr_may_touch(flr_table_at(table, table->reserved),
                              (size_t)ENTRIES_PER_STEP * table->entry_bytes)) {
        return false;
    }
    table->reserved += ENTRIES_PER_STEP;
    return true;
}

void *flr_table_add(struct flr_table *table, uint64_t key)
{
    if (table->count == table->limit || (table->count == table->reserved && !grow(table))) {
        return NULL;
    }
    if ((size_t)PLACES_PER_ENTRY * table->count >= places(table)) {
        table->shift--;
        place_all(table);
    }
    uint64_t *entry = memset(flr_table_at(table, table->count), 0, table->entry_bytes);
    *entry = key;
    if (!place(table, entry)) {
        return NULL;
    }
    table->count++;
    return entry;
}

void flr_table_keep(struct flr_table *table, flr_entry_test *is_wanted, void *user)
{
    uint32_t kept = 0;
    for (uint32_t number = 0; is_wanted && number < table->count; number++) {
        void *entry = flr_table_at(table, number);
        if (is_wanted(entry, user)) {
            memmove(flr_table_at(table, kept++), entry, table->entry_bytes);
        }
    }
    if (kept != table->count) {
        table->count = kept;
        place_all(table);
    }
}

void *flr_table_add_evicting(struct flr_table *table, uint64_t key, flr_entry_test *is_wanted,
                             void *user, bool *was_emptied)
{
    void *entry = flr_table_add(table, key);
    if (entry || table->count < flr_min(table->reserved, table->limit)) {
        return entry;
    }
    flr_table_keep(table, is_wanted, user);
    if (table->count > table->reserved - table->reserved / 4) {
        flr_table_keep(table, NULL, NULL);
        *was_emptied = true;
    }
    return flr_table_add(table, key);
}
