/* array.h: a typed array that grows. All zero is empty.
 * Its owner frees `items`, unless they are all added in an arena. */
#ifndef FLR_ANALYZER_SUPPORT_CONTAINERS_ARRAY_H
#define FLR_ANALYZER_SUPPORT_CONTAINERS_ARRAY_H

#include "analyzer/support/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot have them. */
#define ARRAY_MEMBERS(type) \
    {                       \
        type *items;        \
        size_t count;       \
        size_t capacity;    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define ARRAY_OF(type) struct ARRAY_MEMBERS(type)

/* Unlike arena_reserve it leaves the spare room untouched, which then costs no memory. */
static inline void *array_make_room(struct arena *arena, void *items, size_t *capacity,
                                    size_t count, size_t item_bytes)
{
    if (count == *capacity) {
        size_t larger = count > 0 ? 2 * count : 2;
        if (larger > UINT32_MAX) { /* items refer to each other by 32-bit numbers */
            out_of_memory();
        }
        items = arena_resize(arena, items, larger, item_bytes);
        *capacity = larger;
    }
    return items;
}

/* The same, and the next item is zero. */
static inline void *array_extend(struct arena *arena, void *items, size_t *capacity, size_t count,
                                 size_t item_bytes)
{
    items = array_make_room(arena, items, capacity, count, item_bytes);
    memset((char *)items + count * item_bytes, 0, item_bytes);
    return items;
}

/* NOLINTBEGIN(bugprone-sizeof-expression): the items may be pointers. */
#define ARRAY_ADD_BY(extend, arena, array)                                                  \
    ((array).items = extend(arena, (void *)(array).items, &(array).capacity, (array).count, \
                            sizeof *(array).items),                                         \
     &(array).items[(array).count++])
/* NOLINTEND(bugprone-sizeof-expression) */

/* Gives a pointer to a new last item, which is zero and lasts until the next is added. */
#define ARRAY_ADD_IN(arena, array) ARRAY_ADD_BY(array_extend, arena, array)

/* The same for a large item, of which the caller sets every member. */
#define ARRAY_ADD_UNSET_IN(arena, array) ARRAY_ADD_BY(array_make_room, arena, array)

#define ARRAY_ADD(array) ARRAY_ADD_IN(NULL, array)

#define ARRAY_SORT(array, compare)                                                           \
    ((array).count > 0 ? qsort((array).items, (array).count, sizeof *(array).items, compare) \
                       : (void)0)

/* For items that each start with a uint64_t, and are in its order: how many have it below `key`. */
static inline size_t count_below(const void *items, size_t count, size_t item_bytes, uint64_t key)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_bytes) < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

#define ARRAY_COUNT_BELOW(array, key) \
    count_below((array).items, (array).count, sizeof *(array).items, key)

#endif
