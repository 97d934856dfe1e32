/* heap_calls.h: counts each block once, though one function of an allocator may call another.
 * Context: inside the program's own calls to its allocator. Keeps errno. */
#ifndef FLR_PRELOAD_HEAP_CALLS_H
#define FLR_PRELOAD_HEAP_CALLS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Allocations before this is set are not recorded. */
extern _Atomic bool flr_heap_has_started;

static inline bool flr_heap_is_recording(void)
{
    return atomic_load_explicit(&flr_heap_has_started, memory_order_relaxed);
}

struct flr_heap_thread {
    bool is_inside;
    bool is_in_new;
};

extern _Thread_local struct flr_heap_thread flr_heap_thread
    __attribute__((tls_model("initial-exec")));

/* A call whose inner calls are all the allocator's own business, and so are not recorded. */
struct flr_heap_call {
    bool is_inner;
    uintptr_t caller; /* its return address */
};

static inline struct flr_heap_call flr_heap_enter(uintptr_t caller)
{
    struct flr_heap_call call = {flr_heap_thread.is_inside, caller};
    flr_heap_thread.is_inside = true;
    atomic_signal_fence(memory_order_seq_cst);
    return call;
}

static inline void flr_heap_leave(const struct flr_heap_call *call)
{
    atomic_signal_fence(memory_order_seq_cst);
    flr_heap_thread.is_inside = call->is_inner;
}

/* Lasts until the end of the scope, which may be left by an exception. */
#define FLR_HEAP_CALL_FROM(name, caller)                                       \
    __attribute__((cleanup(flr_heap_leave))) const struct flr_heap_call name = \
        flr_heap_enter(caller)
#define FLR_HEAP_CALL(name) FLR_HEAP_CALL_FROM(name, (uintptr_t)__builtin_return_address(0))

/* These three are in heap_every.c or heap_sampled.c, and ignore NULL. The first returns `block`.
 * A free is noted before it is made, since another thread may get the address as soon as it is
 * free. The last is for flr_heap_leave_new. */
void *flr_heap_note_alloc(struct flr_heap_call call, void *block, size_t size);
void flr_heap_note_free(struct flr_heap_call call, void *block);
void flr_heap_note_new(struct flr_heap_call call, void *block, size_t size);

typedef size_t flr_usable_size(void *block);

struct flr_resize {
    struct flr_heap_call call;
    void *old;
    size_t size;
    flr_usable_size *usable_size;
    struct flr_sampled *held; /* for heap_sampled.c */
    void *block; /* for the caller to set; it stays NULL if the allocator fails or throws */
};

/* Around a reallocation. These two are in heap_every.c or heap_sampled.c as well. */
struct flr_resize flr_heap_begin_resize(struct flr_heap_call call, void *old, size_t size,
                                        flr_usable_size *usable_size);
void flr_heap_end_resize(const struct flr_resize *resize);

/* The rest of a function that resizes by `next`, inside the FLR_HEAP_CALL named `call`. */
#define FLR_HEAP_RESIZE(old, size, usable_size, next)                        \
    __attribute__((cleanup(flr_heap_end_resize))) struct flr_resize resize = \
        flr_heap_begin_resize(call, old, size, usable_size);                 \
    resize.block = (next);                                                   \
    return resize.block

static inline bool flr_resize_failed(const struct flr_resize *resize)
{
    return resize->old && !resize->block && resize->size != 0;
}

/* Ends a reallocation before which the old block was noted as freed. If it failed, that block comes
 * back, with the size that the allocator knows. */
void flr_heap_note_resized(const struct flr_resize *resize);

/* An operator new. Its inner calls may be the program's, so it is no flr_heap_call. */
struct flr_new_call {
    bool is_in_new;
    size_t size;
    uintptr_t caller;
    void *block; /* for the caller to set; it stays NULL if the operator throws */
};

struct flr_new_call flr_heap_enter_new(size_t size, uintptr_t caller);
void flr_heap_leave_new(const struct flr_new_call *call);

#pragma GCC visibility pop

#endif
