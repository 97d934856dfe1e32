/* memory.h: allocation that does not fail. Out of memory, it gives up: see failure.h.
 * What is allocated in an arena is freed with it, so state that lasts as long as an arena needs no
 * code to release it, even after a failure. With a NULL arena, these functions use the heap. */
#ifndef FLR_ANALYZER_SUPPORT_MEMORY_H
#define FLR_ANALYZER_SUPPORT_MEMORY_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

_Noreturn void out_of_memory(void);

/* Passes on the result of anyone's allocator. */
static inline void *allocated(void *pointer)
{
    if (pointer == NULL) {
        out_of_memory();
    }
    return pointer;
}

struct arena *arena_new(void);
void arena_release(struct arena *arena_or_null);

void *arena_allocate(struct arena *arena, size_t count, size_t item_bytes); /* zeroed */
void *arena_resize(struct arena *arena, void *items, size_t count, size_t item_bytes);
void arena_free(struct arena *arena, void *items_or_null);

void *arena_enlarge(struct arena *arena, void *items, size_t *capacity, size_t needed,
                    size_t item_bytes);

/* Returns `items`, moved if need be, with room for `needed` of them. New room is zero. */
static inline void *arena_reserve(struct arena *arena, void *items, size_t *capacity, size_t needed,
                                  size_t item_bytes)
{
    return needed <= *capacity ? items : arena_enlarge(arena, items, capacity, needed, item_bytes);
}

/* Has the arena, which is not NULL, release something from another allocator. Returns `thing`. */
void *arena_adopt(struct arena *arena, void *thing, void (*release)(void *thing));

/* Two of those for the heap. */
void *allocate_zeroed(size_t count, size_t item_bytes);
void *array_reserve(void *items, size_t *capacity, size_t needed, size_t item_bytes);

#endif
