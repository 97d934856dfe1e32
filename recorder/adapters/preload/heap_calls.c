#include "recorder/adapters/preload/heap_calls.h"

#include "flightrec.h"

#include <stdatomic.h>

static _Atomic bool is_recording;

static _Thread_local struct {
    bool is_inside;
    bool is_in_new;
    /* The latest allocation inside an operator new, which may turn out to hold that one's block. */
    void *deferred;
    size_t deferred_size;
} this_thread __attribute__((tls_model("initial-exec")));

void flr_heap_start_recording(void)
{
    atomic_store(&is_recording, true);
}

struct flr_heap_call flr_heap_enter(void)
{
    struct flr_heap_call call = {this_thread.is_inside};
    this_thread.is_inside = true;
    atomic_signal_fence(memory_order_seq_cst);
    return call;
}

void flr_heap_leave(const struct flr_heap_call *call)
{
    atomic_signal_fence(memory_order_seq_cst);
    this_thread.is_inside = call->is_inner;
}

static void record_deferred(void)
{
    if (this_thread.deferred) {
        flr_note_alloc(this_thread.deferred, this_thread.deferred_size);
        this_thread.deferred = NULL;
    }
}

void *flr_heap_note_alloc(struct flr_heap_call call, void *block, size_t size)
{
    if (call.is_inner || !block || !atomic_load_explicit(&is_recording, memory_order_relaxed)) {
        return block;
    }
    if (this_thread.is_in_new) {
        record_deferred();
        this_thread.deferred = block;
        this_thread.deferred_size = size;
    } else {
        flr_note_alloc(block, size);
    }
    return block;
}

void flr_heap_note_free(struct flr_heap_call call, void *block)
{
    if (call.is_inner || !block) {
        return;
    }
    if (block == this_thread.deferred) {
        record_deferred();
    }
    flr_note_free(block);
}

void *flr_heap_note_resized(struct flr_heap_call call, void *old, void *block, size_t size,
                            flr_usable_size *usable_size)
{
    if (old && !block && size != 0) {
        flr_heap_note_alloc(call, old, usable_size(old));
    }
    return flr_heap_note_alloc(call, block, size);
}

struct flr_new_call flr_heap_enter_new(size_t size)
{
    struct flr_new_call call = {this_thread.is_in_new, size, NULL};
    this_thread.is_in_new = true;
    return call;
}

void flr_heap_leave_new(const struct flr_new_call *new_call)
{
    FLR_HEAP_CALL(call);
    this_thread.is_in_new = new_call->is_in_new;
    if (call.is_inner) {
        return;
    }
    /* An operator may put a header of its own before the block. */
    uintptr_t offset = (uintptr_t)new_call->block - (uintptr_t)this_thread.deferred;
    if (offset == 0 || offset < this_thread.deferred_size) {
        this_thread.deferred = NULL;
    }
    record_deferred();
    flr_heap_note_alloc(call, new_call->block, new_call->size);
}
