/* rate.h: tells whether something comes more often than a limit, from one number: the time by which
 * it would all have come, had it kept to the limit. Context: async-signal-safe. */
#ifndef FLR_HISTORY_RATE_H
#define FLR_HISTORY_RATE_H

#include "runtime/base/clock.h"
#include "runtime/base/system.h"

struct flr_frequency {
    uint64_t per_second;
    uint64_t at_once;
};

/* However far something is over the limit, it is under again after this much silence. */
#define FLR_RATE_MEMORY_NS (2 * FLR_NS_PER_S)

static inline uint64_t flr_highest_due_ns(struct flr_frequency limit, uint64_t time_ns)
{
    return time_ns + limit.at_once * (FLR_NS_PER_S / limit.per_second) + FLR_RATE_MEMORY_NS;
}

/* Counts one more, and returns whether that is over the limit. */
static inline bool flr_count_against(struct flr_frequency limit, uint64_t *due_ns, uint64_t time_ns)
{
    uint64_t highest_ns = flr_highest_due_ns(limit, time_ns);
    *due_ns = flr_min(flr_max(*due_ns, time_ns) + FLR_NS_PER_S / limit.per_second, highest_ns);
    return *due_ns > highest_ns - FLR_RATE_MEMORY_NS;
}

#endif
