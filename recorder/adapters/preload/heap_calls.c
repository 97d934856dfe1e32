#include "recorder/adapters/preload/heap_calls.h"

_Atomic bool flr_heap_has_started;
_Thread_local struct flr_heap_thread flr_heap_thread __attribute__((tls_model("initial-exec")));

void flr_heap_note_resized(const struct flr_resize *resize)
{
    if (flr_resize_failed(resize)) {
        flr_heap_note_alloc(resize->call, resize->old, resize->usable_size(resize->old));
    }
    flr_heap_note_alloc(resize->call, resize->block, resize->size);
}

struct flr_new_call flr_heap_enter_new(size_t size, uintptr_t caller)
{
    struct flr_new_call call = {flr_heap_thread.is_in_new, size, caller, NULL};
    flr_heap_thread.is_in_new = true;
    return call;
}

void flr_heap_leave_new(const struct flr_new_call *new_call)
{
    FLR_HEAP_CALL_FROM(call, new_call->caller);
    flr_heap_thread.is_in_new = new_call->is_in_new;
    flr_heap_note_new(call, new_call->block, new_call->size);
}
