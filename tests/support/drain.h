/* drain.h: lets a host that is linked statically keep in step with the drainer, so that no test
 * depends on how fast the machine is. */
#ifndef FLR_TESTS_DRAIN_H
#define FLR_TESTS_DRAIN_H

#include "runtime/runtime.h"

#include <sched.h>

/* Returns once all that has been recorded so far is in the flight buffer. */
static inline void wait_until_drained(void)
{
    struct flr_runtime *runtime = flr_attached.runtime;
    for (uint32_t index = 0; index < *runtime->memory.track_count; index++) {
        const struct flr_track *track = &runtime->memory.tracks[index];
        for (uint64_t head = track->head; track->drained < head; sched_yield()) {
            flr_doorbell_ring(&runtime->drainer_doorbell);
        }
    }
}

#endif
