#include "analyzer/support/containers/name_table.h"

#include "analyzer/support/containers/array.h"
#include "analyzer/support/containers/hash.h"
#include "analyzer/support/failure.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"

#include <errno.h>
#include <stdlib.h>

#define KEPT_LATELY 16384

struct kept_text {
    uint32_t number;
    uint32_t check; /* more of its hash, which spares a look at a text that differs */
};

/* The slot that holds `name`, or the free one where it belongs. */
static uint32_t *slot_for(const struct name_table *table, struct flr_text name)
{
    size_t mask = table->slot_count - 1;
    size_t at = hash_bytes(name.bytes, name.length) & mask;
    while (table->slots[at] != 0 && !flr_text_equal(table->names[table->slots[at] - 1], name)) {
        at = (at + 1) & mask;
    }
    return &table->slots[at];
}

static void double_slots(struct name_table *table)
{
    uint32_t *old = table->slots;
    size_t old_count = table->slot_count;
    size_t slot_count = old_count > 0 ? old_count * 2 : 256;
    table->slots = arena_allocate(table->arena, slot_count, sizeof *table->slots);
    table->slot_count = slot_count;
    for (size_t at = 0; at < old_count; at++) {
        if (old[at] != 0) {
            *slot_for(table, table->names[old[at] - 1]) = old[at];
        }
    }
    arena_free(table->arena, old);
}

uint32_t name_table_find(const struct name_table *table, struct flr_text name)
{
    uint32_t slot = table->findable > 0 ? *slot_for(table, name) : 0;
    return slot > 0 ? slot - 1 : NO_NAME;
}

static const char *noun_of(const struct name_table *table)
{
    return table->noun != NULL ? table->noun : "names";
}

static uint32_t append(struct name_table *table, struct flr_text name)
{
    table->name_bytes += name.length;
    if (table->name_bytes > MOST_NAME_BYTES) {
        give_up(E2BIG, "the distinct %s take more than %s", noun_of(table),
                spell_bytes(MOST_NAME_BYTES).text);
    }
    table->names = array_extend(table->arena, table->names, &table->name_capacity, table->count,
                                sizeof *table->names);
    table->names[table->count] =
        table->borrows ? name : text_store_copy(table->arena, &table->copies, name);
    return table->count++;
}

__attribute__((noinline)) static uint32_t intern_by_hash(struct name_table *table,
                                                         struct flr_text name)
{
    if (table->findable >= table->slot_count / 2) {
        double_slots(table);
    }
    uint32_t *slot = slot_for(table, name);
    if (*slot == 0) {
        if (table->findable == MOST_NAMES) {
            give_up(E2BIG, "there are more than %s distinct %s", spell_count(MOST_NAMES).text,
                    noun_of(table));
        }
        *slot = append(table, name) + 1;
        table->findable++;
    } else { /* a name that comes only once would push a useful guess out */
        if (table->guesses == NULL) {
            table->guesses = arena_allocate(table->arena, 1 << GUESS_BITS, sizeof *table->guesses);
        }
        struct name_ends ends = name_ends_of(name);
        ends.number_after = *slot;
        *name_table_guess_for(table, ends) = ends;
    }
    return *slot - 1;
}

static inline bool is_number_of(const struct name_table *table, uint32_t number,
                                struct flr_text name)
{
    return number < table->count && flr_text_equal(table->names[number], name);
}

uint32_t name_table_intern(struct name_table *table, struct flr_text name)
{
    uint32_t number = name_table_recall(table, name);
    return number != NO_NAME ? number : intern_by_hash(table, name);
}

uint32_t name_table_keep(struct name_table *table, struct flr_text text)
{
    if (table->kept_lately == NULL) {
        table->kept_lately = arena_allocate(table->arena, KEPT_LATELY, sizeof *table->kept_lately);
    }
    uint64_t hash = hash_bytes(text.bytes, text.length);
    struct kept_text *known = &table->kept_lately[hash % KEPT_LATELY];
    if (known->check != hash >> 32 || !is_number_of(table, known->number, text)) {
        *known = (struct kept_text){append(table, text), (uint32_t)(hash >> 32)};
    }
    return known->number;
}

void name_table_release(struct name_table *table)
{
    text_store_release(table->arena, &table->copies);
    arena_free(table->arena, table->guesses);
    arena_free(table->arena, table->kept_lately);
    arena_free(table->arena, table->names);
    arena_free(table->arena, table->slots);
}
