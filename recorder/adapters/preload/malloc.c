/* malloc.c: `run --malloc` and `run --heap`. It stands in front of whichever allocator the program
 * has loaded. */
#include "recorder/adapters/preload/allocators.h"
#include "recorder/adapters/preload/heap_calls.h"
#include "recorder/adapters/preload/heap_points.h"
#include "recorder/adapters/preload/interpose.h"
#include "recorder/adapters/preload/sanitizers.h"
#include "runtime/base/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

INTERPOSE(malloc);
INTERPOSE(calloc);
INTERPOSE(realloc);
INTERPOSE(free);
INTERPOSE(posix_memalign);
INTERPOSE(aligned_alloc);
INTERPOSE(memalign);
INTERPOSE(valloc);
INTERPOSE(pvalloc);

#ifdef FLR_SAMPLES_HEAP
/* The C library's functions call nothing that is interposed, so they need no flr_heap_call, and a
 * block that is not sampled takes a few instructions and a jump. Only sizes below this go that way;
 * it is 0 for any other allocator, and until the functions are looked up. */
static _Atomic size_t quick_below;

static bool is_c_librarys(void *function)
{
    struct dl_find_object found;
    return _dl_find_object(function, &found) == 0 &&
           strcmp(basename(found.dlfo_link_map->l_name), "libc.so.6") == 0;
}

static void note_and_free(void *block);
static __typeof__(free) *_Atomic quick_free = note_and_free;

static void open_quick_ways(void)
{
    if (is_c_librarys(next_malloc) && is_c_librarys(next_calloc) && is_c_librarys(next_realloc)) {
        quick_below = FLR_SHORTEST_STRETCH;
    }
    if (NEXT(free)) {
        quick_free = NEXT(free);
    }
}

static inline bool goes_quickly(size_t size)
{
    return __builtin_expect(size < quick_below, 1) && flr_small_block_passes(size);
}

#define QUICK(name) (__extension__(__typeof__(name) *) FLR_PEEK(&next_##name))
#endif

/* This library is set up after the one that starts the recorder. So the memory of the recorder's
 * threads is not taken for the program's. */
__attribute__((constructor)) static void set_up(void)
{
    int saved_errno = errno;
    flr_allocators_redirect();
#ifdef FLR_SAMPLES_HEAP
    open_quick_ways();
#endif
    flr_heap_has_started = true;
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

__attribute__((noinline)) static void *allocate_and_note(size_t size, void *caller)
{
    FLR_HEAP_CALL_FROM(call, (uintptr_t)caller);
    return flr_heap_note_alloc(call, exempt_if_loaders(NEXT(malloc)(size), caller), size);
}

void *in_place_of_malloc(size_t size)
{
#ifdef FLR_SAMPLES_HEAP
    if (goes_quickly(size)) {
        return QUICK(malloc)(size);
    }
#endif
    return allocate_and_note(size, __builtin_return_address(0));
}

__attribute__((noinline)) static void *clear_and_note(size_t count, size_t size, void *caller)
{
    FLR_HEAP_CALL_FROM(call, (uintptr_t)caller);
    return flr_heap_note_alloc(call, exempt_if_loaders(NEXT(calloc)(count, size), caller),
                               count * size);
}

void *in_place_of_calloc(size_t count, size_t size)
{
#ifdef FLR_SAMPLES_HEAP
    if (goes_quickly(count * size)) {
        return QUICK(calloc)(count, size);
    }
#endif
    return clear_and_note(count, size, __builtin_return_address(0));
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

__attribute__((noinline)) static void *resize_and_note(void *old, size_t size, void *caller)
{
    FLR_HEAP_CALL_FROM(call, (uintptr_t)caller);
    FLR_HEAP_RESIZE(old, size, malloc_usable_size,
                    exempt_if_loaders(NEXT(realloc)(old, size), caller));
}

void *in_place_of_realloc(void *old, size_t size)
{
#ifdef FLR_SAMPLES_HEAP
    if (!flr_may_be_sampled(old) && goes_quickly(size)) {
        return QUICK(realloc)(old, size);
    }
#endif
    return resize_and_note(old, size, __builtin_return_address(0));
}

__attribute__((noinline)) static void note_and_free(void *block)
{
    FLR_HEAP_CALL(call);
    flr_heap_note_free(call, block);
    if (NEXT(free)) {
        NEXT(free)(block);
    }
}

void in_place_of_free(void *block)
{
#ifdef FLR_SAMPLES_HEAP
    if (__builtin_expect(!flr_may_be_sampled(block), 1)) {
        FLR_PEEK (&quick_free)(block);
        return;
    }
#endif
    note_and_free(block);
}
