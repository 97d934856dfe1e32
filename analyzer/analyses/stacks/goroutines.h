/* goroutines.h: the goroutines that waited at the last look, in groups with one stack each. */
#ifndef FLR_ANALYZER_ANALYSES_STACKS_GOROUTINES_H
#define FLR_ANALYZER_ANALYSES_STACKS_GOROUTINES_H

#include "analyzer/analyses/stacks/named_stack.h"
#include "analyzer/replay/capture.h"

struct goroutine_group {
    const struct named_stack *stack;
    uint64_t count;
    uint64_t taken_ns;
    enum goroutine_wait { /* in the order in which they are worth a look */
        GOROUTINE_LOCKS,
        GOROUTINE_AWAITS_OTHERS, /* to take what it sends, or to finish */
        GOROUTINE_RECEIVES,
        GOROUTINE_IDLES /* in a select, a sleep or a condition, or for the network */
    } wait;
};

struct goroutine_groups ARRAY_MEMBERS(struct goroutine_group);

/* The most notable first, without the runtime's own. They are in the arena of `stacks`. */
struct goroutine_groups find_goroutines(struct named_stacks *stacks, const struct capture *capture);

#endif
