/* heap_sampled.c: heap_calls.h for `run --heap`, which records a sample of blocks with stacks. */
#include "recorder/adapters/preload/heap_calls.h"
#include "recorder/adapters/preload/heap_points.h"
#include "recorder/format/stack_text.h"
#include "recorder/stacks/own_sample.h"
#include "runtime/calls/adapted.h"

#include <errno.h>

static void record(struct flr_heap_call call, const void *block, size_t size, uint64_t weight)
{
    /* An inner call's points are passed over like any others, which leaves the chance of the
     * outer call's block as it was. */
    if (weight == 0 || call.is_inner || flr_heap_thread.is_in_new || !flr_heap_is_recording() ||
        !flr_is_recording()) {
        return;
    }
    /* Without an address it counts as allocated, and never as live. */
    struct flr_block sampled = {FLR_SAMPLED_POOL,
                                flr_remember_sampled(block, size, weight == size) ? block : NULL,
                                size, weight};
    /* The program did not ask for stacks, so a walk that could fault is not made. */
    flr_note_alloc_and_stack_(&sampled, flr_may_call_kernel_() ? FLR_MOST_ALLOCATION_FRAMES : 1,
                              call.caller);
}

__attribute__((noinline)) static void sample(struct flr_heap_call call, const void *block,
                                             size_t size)
{
    int saved_errno = errno;
    record(call, block, size, flr_heap_weight(size));
    errno = saved_errno;
}

void *flr_heap_note_alloc(struct flr_heap_call call, void *block, size_t size)
{
    if (block && !flr_heap_passes(size)) {
        sample(call, block, size);
    }
    return block;
}

/* Only the first call to be given a sampled block finds it, so inner ones need no care. */
void flr_heap_note_free(struct flr_heap_call call, void *block)
{
    (void)call;
    if (block && flr_may_be_sampled(block) && flr_forget_sampled(block)) {
        flr_note_pool_free(FLR_SAMPLED_POOL, block, 0);
    }
}

/* A buffer that grows by a few bytes at a time would be a sample at nearly every step. So a sampled
 * block that hardly changes is made to stand for just itself, which is right however it was chosen,
 * and from then on keeps that sample for as long as it stays in its place. */
struct flr_resize flr_heap_begin_resize(struct flr_heap_call call, void *old, size_t size,
                                        flr_usable_size *usable_size)
{
    struct flr_sampled *held = call.is_inner ? NULL : flr_hold_sampled(old, size);
    if (!held) {
        flr_heap_note_free(call, old);
    }
    return (struct flr_resize){call, old, size, usable_size, held, NULL};
}

void flr_heap_end_resize(const struct flr_resize *resize)
{
    if (!resize->held) {
        flr_heap_note_resized(resize);
    } else if (flr_resize_failed(resize) ||
               (resize->block == resize->old && flr_sampled_is_exact(resize->held))) {
        flr_keep_held(resize->held, resize->old);
    } else {
        int saved_errno = errno;
        flr_note_pool_free(FLR_SAMPLED_POOL, resize->old, 0);
        flr_forget_held(resize->held, resize->old);
        record(resize->call, resize->block, resize->size, resize->size);
        errno = saved_errno;
    }
}

void flr_heap_note_new(struct flr_heap_call call, void *block, size_t size)
{
    flr_heap_note_alloc(call, block, size);
}
