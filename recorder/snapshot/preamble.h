/* preamble.h: all of an image that comes before its first checkpoint: the file's header, the facts
 * of the window, the start row and the sites. Context: async-signal-safe; the region is untrusted.
 */
#ifndef FLR_SNAPSHOT_PREAMBLE_H
#define FLR_SNAPSHOT_PREAMBLE_H

#include "recorder/format/snapshot_parts.h"
#include "recorder/region/region.h"

/* A packed site is smaller than its entry in the table, and the frames add little. */
#define FLR_PREAMBLE_BYTES (FLR_SITE_TEXT_BYTES + 256 * FLR_KIB)

/* Why a dump is made. */
struct flr_dump_cause {
    const char *name; /* the start row's `cause` */
    uint64_t time_ns; /* this and the rest: 0 or NULL where it does not apply */
    uint64_t thread;  /* or a fiber */
    int signal;
    const char *signal_name;
    const char *reason;
    const char *slow;     /* a JSON object */
    uint64_t repeats;     /* requests that were passed over since the last such dump */
    int stop_signal;      /* that ended a process which has died, and is no crash */
    bool may_have_exited; /* the process of a recovered dump may have ended in order, unseen */
    bool
        end_unwatched; /* or it could not have noted a routine stop, which then looks like a kill */
    bool has_exit_status;
    int exit_status;
    bool is_oom_kill;
    bool has_died;        /* the dump is made after the process's end */
    bool is_ranked;       /* KEEP will go by the start row, so the snapshot looks for a stall */
    enum flr_stall stall; /* what it found */
};

void flr_put_start_row(struct flr_bytes *preamble, const struct flr_region *region,
                       const struct flr_dump_cause *cause);

/* Call it after the events have been copied, so that every
 * site they use is there. `may_be_damaged` is for a dead or dying host, whose table of sites a
 * stray write may have hit. */
void flr_put_preamble(struct flr_bytes *preamble, const struct flr_region *region,
                      const struct flr_facts *facts, const struct flr_dump_cause *cause,
                      bool may_be_damaged);

#endif
