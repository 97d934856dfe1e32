/* warnings.h: tells the user when a running recording keeps less than it should: its flight buffer
 * is short of memory, or its file was removed.
 * Context: after a pass of the drainer, which an idle process makes too. Async-signal-safe. */
#ifndef FLR_REGION_WARNINGS_H
#define FLR_REGION_WARNINGS_H

#include "recorder/region/backing.h"

/* Zeroed for each recording. */
struct flr_warnings {
    uint64_t file_due_ns;
    uint64_t seen_head;
    uint64_t short_ns; /* when the buffer was last seen short; 0 if no dump would show that */
};

void flr_warn_after_pass(struct flr_warnings *warnings, const struct flr_backing *backing,
                         uint64_t now_ns);

#endif
