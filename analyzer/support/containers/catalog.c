#include "analyzer/support/containers/catalog.h"

#include "analyzer/support/memory.h"

uint32_t catalog_number_slowly(struct catalog *catalog, struct flr_text key)
{
    /* Room comes first, so that no key is ever without its item. */
    if (catalog->keys.count == catalog->capacity) {
        catalog->items = arena_reserve(catalog->keys.arena, catalog->items, &catalog->capacity,
                                       catalog->capacity + 1, catalog->item_bytes);
    }
    return name_table_intern(&catalog->keys, key);
}

void *catalog_find(const struct catalog *catalog, struct flr_text key)
{
    uint32_t number = name_table_find(&catalog->keys, key);
    return number != NO_NAME ? catalog_at(catalog, number) : NULL;
}

void catalog_release(struct catalog *catalog)
{
    name_table_release(&catalog->keys);
    arena_free(catalog->keys.arena, catalog->items);
}
