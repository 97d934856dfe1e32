/* child_ends.h: how a process's latest children ended, as its waits told it. They are left for the
 * watcher, to which a kernel before Linux 6.15 says nothing of a process that has been reaped. */
#ifndef FLR_REGION_CHILD_ENDS_H
#define FLR_REGION_CHILD_ENDS_H

#include "recorder/region/watch_area.h"

#define FLR_CHILD_ENDS 128

struct flr_child_ends {
    _Atomic uint32_t count; /* of all that were ever written, which gives the next one's place */
    _Atomic uint32_t has_unposted_totals; /* the watcher clears it before it reads */
    struct flr_child_end {
        flr_word time_ns;        /* when the wait returned */
        flr_word pid_and_status; /* the pid is the upper half; 0 if there is nothing to take */
    } ends[FLR_CHILD_ENDS];
};

/* They follow the watch area in the region. */
static inline struct flr_child_ends *flr_child_ends_after(struct flr_watch_area *area)
{
    return (struct flr_child_ends *)(area + 1);
}

#endif
