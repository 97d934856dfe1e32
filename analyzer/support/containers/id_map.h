/* id_map.h: a hash table from any 64-bit id to a value of one fixed size.
 * A pointer to a value lasts until the next put or remove. */
#ifndef FLR_ANALYZER_SUPPORT_CONTAINERS_ID_MAP_H
#define FLR_ANALYZER_SUPPORT_CONTAINERS_ID_MAP_H

#include "analyzer/support/memory.h"
#include "runtime/base/hash.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct id_slot {
    uint64_t id;
    bool taken;
};

struct id_map {
    struct arena *arena; /* or NULL, and then its owner releases it */
    size_t value_bytes;
    size_t count;
    size_t slot_count; /* a power of two; at most half are taken */
    struct id_slot *slots;
    char *values;
};

#define ID_MAP_IN(arena_, type) ((struct id_map){.arena = (arena_), .value_bytes = sizeof(type)})
#define ID_MAP_OF(type) ID_MAP_IN(NULL, type)

/* Folding both halves of the product lets every bit of the id reach the low bits. */
static inline size_t id_map_home_of(const struct id_map *map, uint64_t id)
{
    __extension__ unsigned __int128 product = (unsigned __int128)id * FLR_GOLDEN_RATIO;
    return (size_t)(product ^ product >> 64) & (map->slot_count - 1);
}

/* The slot that holds `id`, or the free one where it belongs. */
static inline size_t id_map_slot_for(const struct id_map *map, uint64_t id)
{
    size_t at = id_map_home_of(map, id);
    while (map->slots[at].taken && map->slots[at].id != id) {
        at = (at + 1) & (map->slot_count - 1);
    }
    return at;
}

static inline void *id_map_value_at(const struct id_map *map, size_t at)
{
    return map->values + at * map->value_bytes;
}

/* Or NULL. Each event looks up several ids, so this and id_map_put are inline. */
static inline void *id_map_find(const struct id_map *map, uint64_t id)
{
    if (map->count == 0) {
        return NULL;
    }
    size_t at = id_map_slot_for(map, id);
    return map->slots[at].taken ? id_map_value_at(map, at) : NULL;
}

void *id_map_add(struct id_map *map, uint64_t id); /* one that is not there; its value is zero */

/* Finds it, or else adds it. */
static inline void *id_map_put(struct id_map *map, uint64_t id)
{
    void *value = id_map_find(map, id);
    return value != NULL ? value : id_map_add(map, id);
}

void id_map_grow(struct id_map *map);

/* The same as id_map_put, for an id that is likely to be new. `value_bytes` is the map's, as a
 * constant. */
static inline void *id_map_put_sized(struct id_map *map, uint64_t id, size_t value_bytes)
{
    if (map->count >= map->slot_count / 2 && id_map_find(map, id) == NULL) {
        id_map_grow(map);
    }
    size_t at = id_map_slot_for(map, id);
    void *value = map->values + at * value_bytes;
    if (!map->slots[at].taken) {
        map->slots[at].id = id;
        map->slots[at].taken = true;
        map->count++;
        memset(value, 0, value_bytes);
    }
    return value;
}

/* Moves the value of `id` out to `value`, if there is one. */
bool id_map_take(struct id_map *map, uint64_t id, void *value);

/* Moves up the later entries whose search would otherwise stop at a slot that was freed. */
void id_map_close_hole(struct id_map *map, size_t hole);

/* The same as id_map_take. `value_bytes` is the map's, as a constant. */
static inline bool id_map_take_sized(struct id_map *map, uint64_t id, void *value,
                                     size_t value_bytes)
{
    if (map->count == 0) {
        return false;
    }
    size_t at = id_map_slot_for(map, id);
    if (!map->slots[at].taken) {
        return false;
    }
    memcpy(value, map->values + at * value_bytes, value_bytes);
    map->count--;
    map->slots[at].taken = false;
    if (map->slots[(at + 1) & (map->slot_count - 1)].taken) {
        id_map_close_hole(map, at);
    }
    return true;
}

/* Each value in turn, in no set order, and then NULL. The cursor starts as 0. */
void *id_map_next(const struct id_map *map, size_t *cursor);
uint64_t id_map_id_before(const struct id_map *map, size_t cursor); /* of the value just given */

/* The `count` values as an array for the caller to free, sorted by `compare` as qsort would. */
void *id_map_sorted(const struct id_map *map, int (*compare)(const void *, const void *));

void id_map_clear(struct id_map *map); /* keeps the memory */
void id_map_release(struct id_map *map);

#endif
