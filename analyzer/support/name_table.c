#include "analyzer/support/name_table.h"

#include "analyzer/support/hash.h"
#include "analyzer/support/memory.h"

#include <stdlib.h>

/* The slot that holds `name`, or the free one where it belongs. */
static uint32_t *slot_for(const struct name_table *table, struct flr_text name)
{
    size_t mask = table->slot_count - 1;
    size_t at = hash_bytes(name.bytes, name.length) & mask;
    while (table->slots[at] != 0 && !text_equal(table->names[table->slots[at] - 1], name)) {
        at = (at + 1) & mask;
    }
    return &table->slots[at];
}

static void double_slots(struct name_table *table)
{
    free(table->slots);
    table->slot_count = table->slot_count > 0 ? table->slot_count * 2 : 256;
    table->slots = allocate_zeroed(table->slot_count, sizeof *table->slots);
    for (uint32_t number = 0; number < table->count; number++) {
        *slot_for(table, table->names[number]) = number + 1;
    }
}

uint32_t name_table_find(const struct name_table *table, struct flr_text name)
{
    uint32_t slot = table->count > 0 ? *slot_for(table, name) : 0;
    return slot > 0 ? slot - 1 : NO_NAME;
}

uint32_t name_table_intern(struct name_table *table, struct flr_text name)
{
    if (table->count >= table->slot_count / 2) {
        double_slots(table);
    }
    uint32_t *slot = slot_for(table, name);
    if (*slot == 0) {
        if (table->count == NO_NAME - 1) {
            out_of_memory();
        }
        table->names = array_reserve(table->names, &table->name_capacity, (size_t)table->count + 1,
                                     sizeof *table->names);
        table->names[table->count] = table->borrows ? name : text_copy(name);
        *slot = ++table->count;
    }
    return *slot - 1;
}

void name_table_release(struct name_table *table)
{
    for (uint32_t number = 0; number < table->count && !table->borrows; number++) {
        text_free(table->names[number]);
    }
    free(table->names);
    free(table->slots);
}
