/* own_sweep.h: the sweep as a recording process runs it on itself: a look four times a second,
 * which goes into the region, and a last one for each dump. */
#ifndef FLR_STACKS_OWN_SWEEP_H
#define FLR_STACKS_OWN_SWEEP_H

#include "recorder/stacks/sweep.h"

/* How many seccomp filters the recorder was started under. One that is installed later was not
 * written for the sweep's calls, and may kill for them. */
void flr_own_sweep_trust_filters(uint64_t count);

/* What the calling thread may use to look at others, if it shares the host's descriptors. */
struct flr_sweep_means flr_own_sweep_means(void);

/* The periodic looks, all on one thread. */
struct flr_periodic_sweep {
    const struct flr_region *region;
    struct flr_sweep *sweep;
    struct flr_double_writer writer;
    bool has_own_descriptors;
    int status; /* the thread's file of that name, which shows its filters; or -1 */
    uint64_t due_ns;
};

void flr_periodic_sweep_begin(struct flr_periodic_sweep *periodic, const struct flr_region *region,
                              bool has_own_descriptors);
void flr_periodic_sweep_end(struct flr_periodic_sweep *periodic);

/* Looks if that is due. Returns the time until it next is, or FLR_FOREVER. */
uint64_t flr_periodic_sweep_tend(struct flr_periodic_sweep *periodic);

/* Reads what the periodic looks leave in the region, for a stream. Starts as zeros. */
struct flr_sweep_follower {
    struct flr_sweep *sweep;
    uint64_t due_ns;
    uint64_t told_until_ns;
};

/* If that is due, adds rows for the stalls that were found or have ended since the last time.
 * Returns the time until it next is, or FLR_FOREVER. */
uint64_t flr_follow_sweep(struct flr_sweep_follower *follower, const struct flr_region *region,
                          struct flr_snapshot *news);
void flr_sweep_follower_end(struct flr_sweep_follower *follower);

/* The last look for a dump, in flr_own_sweep_bytes() of memory. NULL if the sweep is off. `caller`
 * is where the calling thread is, or NULL for here. `holder` may be NULL. Async-signal-safe. */
struct flr_sweep *flr_own_sweep_look(void *memory, const struct flr_region *region,
                                     const struct flr_registers *caller,
                                     const struct flr_thread_holder *holder, uint64_t deadline_ns);

/* That, in memory of its own, and then its rows. Async-signal-safe. */
void flr_note_own_threads(struct flr_snapshot *snapshot, const struct flr_region *region);

#endif
