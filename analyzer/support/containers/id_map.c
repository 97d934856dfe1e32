#include "analyzer/support/containers/id_map.h"

#include "analyzer/support/memory.h"

#include <stdlib.h>
#include <string.h>

static void copy_slot(struct id_map *to, size_t to_at, const struct id_map *from, size_t from_at)
{
    to->slots[to_at] = from->slots[from_at];
    memcpy(id_map_value_at(to, to_at), id_map_value_at(from, from_at), to->value_bytes);
}

void id_map_grow(struct id_map *map)
{
    struct id_map old = *map;
    map->slot_count = old.slot_count > 0 ? old.slot_count * 2 : 64;
    map->slots = arena_allocate(map->arena, map->slot_count, sizeof *map->slots);
    map->values = arena_allocate(map->arena, map->slot_count, map->value_bytes);
    for (size_t at = 0; at < old.slot_count; at++) {
        if (old.slots[at].taken) {
            copy_slot(map, id_map_slot_for(map, old.slots[at].id), &old, at);
        }
    }
    id_map_release(&old);
}

void *id_map_add(struct id_map *map, uint64_t id)
{
    return id_map_put_sized(map, id, map->value_bytes);
}

void id_map_close_hole(struct id_map *map, size_t hole)
{
    size_t mask = map->slot_count - 1;
    for (size_t at = (hole + 1) & mask; map->slots[at].taken; at = (at + 1) & mask) {
        if (((at - id_map_home_of(map, map->slots[at].id)) & mask) >= ((at - hole) & mask)) {
            copy_slot(map, hole, map, at);
            hole = at;
        }
    }
    map->slots[hole].taken = false;
}

bool id_map_take(struct id_map *map, uint64_t id, void *value)
{
    return id_map_take_sized(map, id, value, map->value_bytes);
}

void *id_map_next(const struct id_map *map, size_t *cursor)
{
    while (*cursor < map->slot_count) {
        size_t at = (*cursor)++;
        if (map->slots[at].taken) {
            return id_map_value_at(map, at);
        }
    }
    return NULL;
}

uint64_t id_map_id_before(const struct id_map *map, size_t cursor)
{
    return map->slots[cursor - 1].id;
}

void *id_map_sorted(const struct id_map *map, int (*compare)(const void *, const void *))
{
    char *values = allocate_zeroed(map->count, map->value_bytes);
    char *next = values;
    size_t cursor = 0;
    for (const void *value; (value = id_map_next(map, &cursor)) != NULL;) {
        next = mempcpy(next, value, map->value_bytes);
    }
    qsort(values, map->count, map->value_bytes, compare);
    return values;
}

void id_map_clear(struct id_map *map)
{
    for (size_t at = 0; at < map->slot_count; at++) {
        map->slots[at].taken = false;
    }
    map->count = 0;
}

void id_map_release(struct id_map *map)
{
    arena_free(map->arena, map->slots);
    arena_free(map->arena, map->values);
}
