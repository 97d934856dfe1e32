/* history.h: what outlasts the flight buffer: totals of every source, and rare or slow events
 * whole.
 *
 * It follows from the chunks alone. A drainer builds it in private memory as it packs them, and
 * stores it in the region with each checkpoint. So a snapshot, or a drainer that takes over, loads
 * that and goes through the chunks since.
 *
 * Events are counted in their source (sources.h), which lets some into the journal as items. When
 * the journal is full, its totals are merged (merge.h) and its items thinned with hindsight
 * (thin.h), which also sets how many are let in from then on.
 * Context: async-signal-safe; one thread; all memory comes from the caller. */
#ifndef FLR_HISTORY_HISTORY_H
#define FLR_HISTORY_HISTORY_H

#include "recorder/format/heap.h"
#include "recorder/history/demand.h"
#include "recorder/history/item.h"
#include "recorder/history/patterns.h"
#include "recorder/history/rate.h"
#include "recorder/history/table.h"
#include "runtime/base/clock.h"
#include "runtime/tracks/site_table.h"

#define FLR_HISTORY_LOSSES 16
#define FLR_WAITING_MARKS 2048
#define FLR_EARLY_ENDS 32
#define FLR_FINE_PERIODS 192
#define FLR_COARSE_PERIODS 64

/* A source on one thread is quiet while it keeps to this. */
#define FLR_QUIET ((struct flr_frequency){.per_second = 32, .at_once = 256})

/* What one source may still add to the journal on one thread. */
struct flr_allowance {
    uint64_t key;
    uint64_t spent_until_ns; /* a token bucket, which holds a window's share */
    uint64_t due_ns;         /* against FLR_QUIET */
};

/* A zone name, a frame set, a lock's waits or holds, a plot, a log's site, a pattern of plain
 * messages, or a kind of event. */
struct flr_source {
    uint64_t key;

    /* An event is only counted if it is this thread's, ends less than `judge_from_ns` into the
     * second that is being counted, and is no longer than the bar. */
    uint64_t thread;
    uint64_t second_ns;
    uint64_t judge_from_ns;
    uint64_t bar_ns;

    uint64_t total_ns; /* with `buckets`, what the journal lacks of that second */
    uint64_t max_ns;   /* of all of that second */
    uint64_t usual_ns; /* the mean of what the journal got last */
    struct flr_plot_range range;
    /* For each thread's first item, with the class's share. Without it, all of a program with a
     * thread or fiber for each request would pass for quiet. */
    struct flr_allowance firsts;
    uint64_t folded_ns; /* up to this time, some of its events may be in "others" */

    uint64_t lock;
    uint32_t name_offset;
    uint32_t name_length;
    uint32_t share_bytes; /* of items, for each thread in a window; 0: that of its class */
    uint8_t class;
    bool is_others;
    bool is_of_crowd; /* it may be one of many that a varying text gave rise to */
    bool is_partial;
    bool has_unposted_totals;
    uint32_t buckets[FLR_TOTAL_BUCKETS]; /* a plot's count is in the first */
};

static inline uint64_t flr_key_of_allowance(const struct flr_source *source, uint64_t thread)
{
    return flr_key_of_pair(thread, source->key);
}

/* A wait, a hold or a frame that has begun. */
struct flr_opening {
    uint64_t time_ns; /* 0: none */
    uint64_t caller;
    uint32_t source; /* an offset in that table; 0 if it has to be looked up */
    uint16_t fields; /* which of CALLER and TRIED its event had */
    uint16_t is_shared;
};

/* What a thread has open of a lock; or in `hold`, a frame set's last mark. */
struct flr_openings {
    uint64_t key;
    uint64_t thread;
    uint32_t track;
    uint32_t is_frame;
    struct flr_opening wait;
    struct flr_opening hold;
};

/* When the later of the two began; 0 if neither is open. */
static inline uint64_t flr_latest_opening_ns(const struct flr_openings *openings)
{
    return flr_max(openings->wait.time_ns, openings->hold.time_ns);
}

struct flr_frame_mark {
    uint64_t key; /* of its set */
    uint64_t thread;
    uint32_t source;
    uint32_t track;
};

/* The end of a zone, which came from another track ahead of its begin. */
struct flr_early_end {
    uint64_t id;
    uint64_t time_ns;
    uint64_t thread;
};

struct flr_interval {
    uint64_t since_ns;
    uint64_t until_ns;
};

/* What is stored besides the journal and the openings. */
struct flr_history_facts {
    uint64_t packed; /* the events that it has been through, as a checkpoint counts them */
    uint64_t newest_ns;
    uint64_t totals_since_ns; /* these two: it knows nothing of the time before */
    uint64_t items_since_ns;
    uint64_t widenings;                      /* how often the coarse periods have been doubled */
    uint64_t folded_ns[FLR_TOTAL_KINDS];     /* when a series last went to "others"; or 0 */
    struct flr_interval spills[FLR_CLASSES]; /* in which events found no room for their source */
    uint64_t loss_count;
    struct flr_interval losses[FLR_HISTORY_LOSSES]; /* that later totals may still overlap */
    struct flr_demand demand;                       /* a region may have been stored without this */
};

/* Scratch for late_notes.h, which the stack of a host's thread may have no room for. */
struct flr_note_joining {
    struct flr_item_reader zone_reader;
    struct flr_item_reader note_reader;
    struct flr_item_writer writer;
    struct flr_event row;
    struct flr_event note;
    uint64_t fingerprints[FLR_MOST_ITEM_ROWS]; /* of the rows that the zone had */
};

struct flr_history {
    struct flr_table sources;
    struct flr_table openings;
    struct flr_table allowances;
    struct flr_patterns patterns;
    uint32_t *owed_bucket; /* which has yet to count the latest span; or `no_bucket` */
    uint32_t no_bucket;
    uint64_t slow_ns;                  /* what lasts this long is let in */
    uint32_t share_bytes[FLR_CLASSES]; /* for a source that has none of its own */
    uint32_t source_counts[FLR_CLASSES];
    uint64_t thinned_ns;      /* when those were set; 0 if they are at their widest */
    uint64_t wanted_until_ns; /* an item that begins later is of no use */
    uint64_t window_ns;       /* with the eighth that a dump adds */
    const struct flr_site_table *sites;
    char *names;
    uint32_t names_used;
    uint32_t names_limit;
    uint32_t
        source_by_kind[FLR_KIND_COUNT]; /* as offsets, where the kind alone is the source; or 0 */
    uint32_t sites_end;                 /* `source_by_site` is zero from here on */
    uint32_t early_end_count;
    bool may_have_late_notes;
    uint32_t least_full_score; /* a series below this is merged without its histograms */
    struct flr_demand_meter meter;
    struct flr_heap marks;
    struct flr_history_facts facts;
    struct flr_journal journal;

    struct flr_item_writer draft; /* the item that is being put together */
    struct flr_source *draft_source;
    struct flr_allowance *draft_payer; /* NULL unless it is kept as a rare one */
    struct flr_event event;
    uint8_t entry[FLR_MOST_ENTRY_BYTES];
    uint16_t
        source_by_site[FLR_MAX_SITES]; /* of zones and logs: 1 + its number in that table; or 0 */
    struct flr_early_end early_ends[FLR_EARLY_ENDS];
    struct flr_heap_item mark_order[FLR_WAITING_MARKS];
    struct flr_frame_mark waiting_marks[FLR_WAITING_MARKS];
    struct flr_period periods[FLR_COARSE_PERIODS + FLR_FINE_PERIODS]; /* scratch, for a merge */
    struct flr_note_joining joining;
};

/* The items that ended before this are dropped. */
static inline uint64_t flr_history_items_since_ns(const struct flr_history *history)
{
    return flr_max(flr_excess(history->facts.newest_ns, history->window_ns),
                   history->facts.items_since_ns);
}

#endif
