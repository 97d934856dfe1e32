/* heap_every.c: heap_calls.h for `run --malloc`, which records every block. */
#include "flightrec.h"
#include "recorder/adapters/preload/heap_calls.h"

/* The latest allocation inside an operator new, which may turn out to hold that one's block. The
 * others may be the program's, from a new_handler, or be for the exception that it throws. */
static _Thread_local struct {
    void *block;
    size_t size;
} deferred __attribute__((tls_model("initial-exec")));

static void record_deferred(void)
{
    if (deferred.block) {
        flr_note_alloc(deferred.block, deferred.size);
        deferred.block = NULL;
    }
}

void *flr_heap_note_alloc(struct flr_heap_call call, void *block, size_t size)
{
    if (call.is_inner || !block || !flr_heap_is_recording()) {
        return block;
    }
    if (flr_heap_thread.is_in_new) {
        record_deferred();
        deferred.block = block;
        deferred.size = size;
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
    if (block == deferred.block) {
        record_deferred();
    }
    flr_note_free(block);
}

struct flr_resize flr_heap_begin_resize(struct flr_heap_call call, void *old, size_t size,
                                        flr_usable_size *usable_size)
{
    flr_heap_note_free(call, old);
    return (struct flr_resize){call, old, size, usable_size, NULL, NULL};
}

void flr_heap_end_resize(const struct flr_resize *resize)
{
    flr_heap_note_resized(resize);
}

void flr_heap_note_new(struct flr_heap_call call, void *block, size_t size)
{
    if (call.is_inner) {
        return;
    }
    /* An operator may put a header of its own before the block. */
    uintptr_t offset = (uintptr_t)block - (uintptr_t)deferred.block;
    if (offset == 0 || offset < deferred.size) {
        deferred.block = NULL;
    }
    record_deferred();
    flr_heap_note_alloc(call, block, size);
}
