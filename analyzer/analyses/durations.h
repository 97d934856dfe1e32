/* durations.h: totals over a set of intervals. All zero is empty. */
#ifndef FLR_ANALYZER_ANALYSES_DURATIONS_H
#define FLR_ANALYZER_ANALYSES_DURATIONS_H

#include "analyzer/support/numbers.h"

struct durations {
    uint64_t count;
    uint64_t samples; /* the intervals that did not end before they began; the rest is of these */
    uint64_t total_ns;
    uint64_t min_ns;
    uint64_t max_ns;
};

static inline struct durations durations_of_interval(uint64_t begin_ns, uint64_t end_ns)
{
    uint64_t length = saturating_subtract(end_ns, begin_ns);
    return (struct durations){1, end_ns >= begin_ns, length, length, length};
}

static inline void durations_merge(struct durations *into, const struct durations *from)
{
    if (from->samples > 0 && (into->samples == 0 || from->min_ns < into->min_ns)) {
        into->min_ns = from->min_ns;
    }
    into->max_ns = from->max_ns > into->max_ns ? from->max_ns : into->max_ns;
    into->total_ns = saturating_add(into->total_ns, from->total_ns);
    into->samples += from->samples;
    into->count += from->count;
}

static inline uint64_t durations_mean(const struct durations *durations)
{
    return durations->samples > 0 ? durations->total_ns / durations->samples : 0;
}

/* The larger total first, then the larger count. */
static inline int durations_rank(const struct durations *a, const struct durations *b)
{
    return a->total_ns != b->total_ns ? compare_u64(b->total_ns, a->total_ns)
                                      : compare_u64(b->count, a->count);
}

#endif
