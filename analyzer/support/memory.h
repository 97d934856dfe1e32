/* memory.h: allocation that does not fail. Out of memory, it gives up: see failure.h. */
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

void *allocate_zeroed(size_t count, size_t item_bytes);

/* Returns `items`, moved if need be, with room for `needed` of them. New room is zero. */
void *array_reserve(void *items, size_t *capacity, size_t needed, size_t item_bytes);

#endif
