/* catalog.h: one item for each distinct name, id or pair of ids, numbered in the order first seen.
 * Nothing is removed. A new item is zero, and a pointer to one lasts until the next put. */
#ifndef FLR_ANALYZER_SUPPORT_CONTAINERS_CATALOG_H
#define FLR_ANALYZER_SUPPORT_CONTAINERS_CATALOG_H

#include "analyzer/support/containers/name_table.h"

struct catalog {
    struct name_table keys;
    size_t item_bytes;
    size_t capacity;
    char *items;
};

/* `plural_noun` names the keys to a user whose capture has too many. */
#define CATALOG_IN(arena, type, plural_noun) \
    ((struct catalog){.keys = NAME_TABLE_IN(arena, plural_noun), .item_bytes = sizeof(type)})
#define CATALOG_OF(type, plural_noun) CATALOG_IN(NULL, type, plural_noun)

/* Keys made of ids last as long as the enclosing block. */
#define ID_KEY(id) ((struct flr_text){(const char *)(const uint64_t[]){id}, 8})
#define PAIR_KEY(first, second) \
    ((struct flr_text){(const char *)(const uint64_t[]){first, second}, 16})

uint32_t catalog_number_slowly(struct catalog *catalog, struct flr_text key);
void *catalog_find(const struct catalog *catalog, struct flr_text key); /* or NULL */
void catalog_release(struct catalog *catalog);

/* Puts it if it is new. */
__attribute__((always_inline)) static inline uint32_t catalog_number(struct catalog *catalog,
                                                                     struct flr_text key)
{
    uint32_t number = name_table_recall(&catalog->keys, key);
    return number != NO_NAME ? number : catalog_number_slowly(catalog, key);
}

static inline uint32_t catalog_count(const struct catalog *catalog)
{
    return catalog->keys.count;
}

static inline void *catalog_at(const struct catalog *catalog, uint32_t number)
{
    return catalog->items + number * catalog->item_bytes;
}

__attribute__((always_inline)) static inline void *catalog_put(struct catalog *catalog,
                                                               struct flr_text key)
{
    return catalog_at(catalog, catalog_number(catalog, key));
}

static inline struct flr_text catalog_name(const struct catalog *catalog, uint32_t number)
{
    return catalog->keys.names[number];
}

/* `part` is 0, or 1 for the second id of a pair. */
static inline uint64_t catalog_id(const struct catalog *catalog, uint32_t number, size_t part)
{
    uint64_t id = 0;
    memcpy(&id, catalog->keys.names[number].bytes + part * sizeof id, sizeof id);
    return id;
}

#endif
