#include "analyzer/support/memory.h"

#include "analyzer/support/failure.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* It comes before each allocation of an arena, and links them in a ring. */
struct header {
    _Alignas(max_align_t) struct header *next;
    struct header *previous;
};

struct adopted {
    struct adopted *next;
    void *thing;
    void (*release)(void *thing);
};

struct arena {
    struct header ring;
    struct adopted *adopted;
};

void out_of_memory(void)
{
    give_up(ENOMEM, "out of memory");
}

void *allocate_zeroed(size_t count, size_t item_bytes)
{
    return allocated(calloc(count > 0 ? count : 1, item_bytes > 0 ? item_bytes : 1));
}

struct arena *arena_new(void)
{
    struct arena *arena = allocate_zeroed(1, sizeof *arena);
    arena->ring = (struct header){&arena->ring, &arena->ring};
    return arena;
}

void arena_release(struct arena *arena_or_null)
{
    struct arena *arena = arena_or_null;
    if (arena == NULL) {
        return;
    }
    for (const struct adopted *each = arena->adopted; each != NULL; each = each->next) {
        each->release(each->thing);
    }
    for (struct header *each = arena->ring.next, *next; each != &arena->ring; each = next) {
        next = each->next;
        free(each);
    }
    free(arena);
}

static size_t with_header(size_t count, size_t item_bytes)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX) {
        out_of_memory();
    }
    return sizeof(struct header) + bytes;
}

/* Points the header's neighbours at it, and returns the items that follow it. */
static void *link_in(struct header *header)
{
    header->previous->next = header->next->previous = header;
    return header + 1;
}

static void *add_to_ring(struct arena *arena, struct header *header)
{
    *header = (struct header){arena->ring.next, &arena->ring};
    return link_in(header);
}

void *arena_allocate(struct arena *arena, size_t count, size_t item_bytes)
{
    return arena != NULL ? add_to_ring(arena, allocate_zeroed(1, with_header(count, item_bytes)))
                         : allocate_zeroed(count, item_bytes);
}

void *arena_resize(struct arena *arena, void *items, size_t count, size_t item_bytes)
{
    if (arena == NULL) {
        return allocated(reallocarray(items, count, item_bytes));
    }
    size_t bytes = with_header(count, item_bytes);
    return items != NULL ? link_in(allocated(realloc((struct header *)items - 1, bytes)))
                         : add_to_ring(arena, allocated(malloc(bytes)));
}

void arena_free(struct arena *arena, void *items_or_null)
{
    if (arena == NULL || items_or_null == NULL) {
        free(items_or_null);
        return;
    }
    struct header *header = (struct header *)items_or_null - 1;
    header->previous->next = header->next;
    header->next->previous = header->previous;
    free(header);
}

void *arena_enlarge(struct arena *arena, void *items, size_t *capacity, size_t needed,
                    size_t item_bytes)
{
    size_t larger = needed + needed / 2;
    char *moved = arena_resize(arena, items, larger, item_bytes);
    memset(moved + *capacity * item_bytes, 0, (larger - *capacity) * item_bytes);
    *capacity = larger;
    return moved;
}

void *array_reserve(void *items, size_t *capacity, size_t needed, size_t item_bytes)
{
    return arena_reserve(NULL, items, capacity, needed, item_bytes);
}

void *arena_adopt(struct arena *arena, void *thing, void (*release)(void *thing))
{
    struct adopted *adopted = arena_allocate(arena, 1, sizeof *adopted);
    *adopted = (struct adopted){arena->adopted, thing, release};
    arena->adopted = adopted;
    return thing;
}
