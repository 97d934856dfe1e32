#include "analyzer/analyses/stacks/goroutines.h"

#include "analyzer/input/naming/runtime_frames.h"
#include "analyzer/support/numbers.h"

static enum goroutine_wait wait_of(const struct named_stack *stack)
{
    return has_runtime_frame(stack, "sync.*Mutex*Lock") ? GOROUTINE_LOCKS
           : has_runtime_frame(stack, "runtime.chansend* sync.*WaitGroup*.Wait")
               ? GOROUTINE_AWAITS_OTHERS
           : has_runtime_frame(stack, "runtime.chanrecv*") ? GOROUTINE_RECEIVES
                                                           : GOROUTINE_IDLES;
}

static int by_wait_then_count(const void *first, const void *second)
{
    const struct goroutine_group *a = first;
    const struct goroutine_group *b = second;
    return a->wait != b->wait     ? compare_u64(a->wait, b->wait)
           : a->count != b->count ? compare_u64(b->count, a->count)
                                  : compare_u64(a->stack->number, b->stack->number);
}

struct goroutine_groups find_goroutines(struct named_stacks *stacks, const struct capture *capture)
{
    const struct thread_states *states = &capture->thread_states;
    struct goroutine_groups groups = {0};
    for (size_t i = 0; i < states->goroutines.count && !capture->is_cut_short; i++) {
        struct goroutines_row row = states->goroutines.items[i];
        const struct flr_stack_row *frames = swept_stack(states, row.stack);
        const struct named_stack *stack =
            frames != NULL ? name_stack(stacks, frames, row.taken_ns) : NULL;
        /* Any other has ended, is in a system call, or only awaits its turn to run. */
        if (stack != NULL && matches_any(stack->frames.items[0].function, "runtime.gopark") &&
            first_own_frame(stack) < stack->frames.count) {
            *ARRAY_ADD_IN(stacks->arena, groups) =
                (struct goroutine_group){stack, row.count, row.taken_ns, wait_of(stack)};
        }
    }
    ARRAY_SORT(groups, by_wait_then_count);
    return groups;
}
