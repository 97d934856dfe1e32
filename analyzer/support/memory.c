#include "analyzer/support/memory.h"

#include "analyzer/support/failure.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void out_of_memory(void)
{
    give_up(ENOMEM, "out of memory");
}

void *allocate_zeroed(size_t count, size_t item_bytes)
{
    return allocated(calloc(count > 0 ? count : 1, item_bytes > 0 ? item_bytes : 1));
}

void *array_reserve(void *items, size_t *capacity, size_t needed, size_t item_bytes)
{
    if (needed <= *capacity) {
        return items;
    }
    size_t larger = needed + needed / 2;
    char *moved = allocated(reallocarray(items, larger, item_bytes));
    memset(moved + *capacity * item_bytes, 0, (larger - *capacity) * item_bytes);
    *capacity = larger;
    return moved;
}
