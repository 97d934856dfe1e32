/* heap_calls.h: records each block once, though one function of an allocator may call another.
 * Context: inside the program's own calls to its allocator. Keeps errno. */
#ifndef FLR_PRELOAD_HEAP_CALLS_H
#define FLR_PRELOAD_HEAP_CALLS_H

#include <stdbool.h>
#include <stddef.h>

/* Allocations before this are not recorded. */
void flr_heap_start_recording(void);

/* A call whose inner calls are all the allocator's own business, and so are not recorded. */
struct flr_heap_call {
    bool is_inner;
};

struct flr_heap_call flr_heap_enter(void);
void flr_heap_leave(const struct flr_heap_call *call);

/* Lasts until the end of the scope, which may be left by an exception. */
#define FLR_HEAP_CALL(name) \
    __attribute__((cleanup(flr_heap_leave))) const struct flr_heap_call name = flr_heap_enter()

/* Both ignore NULL. The first returns `block`. A free is noted before it is made, since another
 * thread may get the address as soon as it is free. */
void *flr_heap_note_alloc(struct flr_heap_call call, void *block, size_t size);
void flr_heap_note_free(struct flr_heap_call call, void *block);

typedef size_t flr_usable_size(void *block);

/* After a reallocation, before which `old` was noted as freed. If that failed, the old block comes
 * back, with the size that the allocator knows. Returns `block`. */
void *flr_heap_note_resized(struct flr_heap_call call, void *old, void *block, size_t size,
                            flr_usable_size *usable_size);

/* An operator new. Its inner calls may be the program's, from a new_handler, or be for the
 * exception that it throws. So they are recorded, but for the one that made the block. */
struct flr_new_call {
    bool is_in_new;
    size_t size;
    void *block; /* for the caller to set; it stays NULL if the operator throws */
};

struct flr_new_call flr_heap_enter_new(size_t size);
void flr_heap_leave_new(const struct flr_new_call *call);

#endif
