/* malloc.c: `run --malloc`. It stands in front of whichever allocator the program has loaded. */
#include "recorder/adapters/preload/allocators.h"
#include "recorder/adapters/preload/heap_calls.h"
#include "recorder/adapters/preload/interpose.h"
#include "recorder/adapters/preload/sanitizers.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

INTERPOSE(malloc);
INTERPOSE(calloc);
INTERPOSE(realloc);
INTERPOSE(free);
INTERPOSE(posix_memalign);
INTERPOSE(aligned_alloc);
INTERPOSE(memalign);
INTERPOSE(valloc);
INTERPOSE(pvalloc);

/* This library is set up after the one that starts the recorder. So the memory of the recorder's
 * threads is not taken for the program's. */
__attribute__((constructor)) static void set_up(void)
{
    int saved_errno = errno;
    flr_allocators_redirect();
    flr_heap_start_recording();
    errno = saved_errno;
}

/* LeakSanitizer cannot find the pointers to some blocks of the loader's, such as a thread's table
 * of thread-local storage. So it passes over every block whose caller is the loader, and with this
 * library in between it no longer sees that caller. */
static inline void *exempt_if_loaders(void *block, void *caller)
{
    struct dl_find_object found;
    if (__lsan_ignore_object && block && _dl_find_object(caller, &found) == 0 &&
        (uintptr_t)found.dlfo_map_start == _r_debug.r_ldbase) {
        __lsan_ignore_object(block);
    }
    return block;
}

#define ALLOCATE(size, next) \
    FLR_HEAP_CALL(call);     \
    return flr_heap_note_alloc(call, exempt_if_loaders(next, __builtin_return_address(0)), size)

void *in_place_of_malloc(size_t size)
{
    ALLOCATE(size, NEXT(malloc)(size));
}

void *in_place_of_calloc(size_t count, size_t size)
{
    ALLOCATE(count * size, NEXT(calloc)(count, size));
}

void *in_place_of_aligned_alloc(size_t alignment, size_t size)
{
    ALLOCATE(size, NEXT(aligned_alloc)(alignment, size));
}

void *in_place_of_memalign(size_t alignment, size_t size)
{
    ALLOCATE(size, NEXT(memalign)(alignment, size));
}

void *in_place_of_valloc(size_t size)
{
    ALLOCATE(size, NEXT(valloc)(size));
}

void *in_place_of_pvalloc(size_t size)
{
    ALLOCATE(size, NEXT(pvalloc)(size));
}

int in_place_of_posix_memalign(void **block, size_t alignment, size_t size)
{
    FLR_HEAP_CALL(call);
    int error = NEXT(posix_memalign)(block, alignment, size);
    flr_heap_note_alloc(call, error == 0 ? *block : NULL, size);
    return error;
}

void *in_place_of_realloc(void *old, size_t size)
{
    FLR_HEAP_CALL(call);
    flr_heap_note_free(call, old);
    void *block = exempt_if_loaders(NEXT(realloc)(old, size), __builtin_return_address(0));
    return flr_heap_note_resized(call, old, block, size, malloc_usable_size);
}

void in_place_of_free(void *block)
{
    FLR_HEAP_CALL(call);
    flr_heap_note_free(call, block);
    if (NEXT(free)) {
        NEXT(free)(block);
    }
}
