/* timeline.h: a slice of one or more captures as things with a place and a time, for the page and
 * for the exporters that draw or tabulate. It is in memory, which grows with the slice alone.
 * Times are on one clock: see `process.shift_ns`. Texts are numbers in `words`, or NO_NAME.
 * What touches the slice keeps its true times, even where those lie outside it. */
#ifndef FLR_ANALYZER_TIMELINE_TIMELINE_H
#define FLR_ANALYZER_TIMELINE_TIMELINE_H

#include "analyzer/replay/grade.h"
#include "analyzer/support/containers/array.h"
#include "analyzer/support/containers/name_table.h"
#include "analyzer/support/record.h"
#include "analyzer/timeline/intervals.h"

/* A capture's; or one of the several that an imported trace may have. */
struct process {
    uint32_t capture; /* which of the inputs */
    uint32_t path;
    uint32_t name;
    uint32_t host;
    uint32_t tags; /* as in "key=value,..." */
    uint64_t pid;  /* 0 if it is not known */
    enum grade grade;
    bool lacks_holds; /* as its capture says; they are no loss, and do not lower the grade */
    bool lacks_allocations;
    struct start start;
    int64_t shift_ns; /* added to the capture's own times */
    bool has_wall_time;
    int64_t wall_offset_ns;    /* added to a time of the timeline, it gives Unix time */
    uint64_t window_start_ns;  /* before this only carried things are known; 0 if nothing is gone */
    uint64_t history_start_ns; /* from here to the window, some events are kept; or 0 */
    uint64_t end_ns;           /* of its last activity, or of its crash */
    uint64_t cause_ns;         /* of the crash or trigger, or 0 */
    uint32_t cause_lane;       /* or NO_INDEX */
};

/* One of the inputs. Several may be dumps of one process. */
struct capture_facts {
    uint32_t input;
    uint32_t process; /* the first, if it has several */
    uint32_t path;
    enum grade grade;
    struct start start;
    uint32_t damage;   /* sentences */
    uint64_t begin_ns; /* of its window */
    uint64_t end_ns;
    uint64_t cause_ns; /* or 0 */
    uint64_t events;
    uint64_t import_shift_ns; /* by which an imported trace was moved up, to start after 0 */
    uint64_t lost_before_window;
    uint64_t lost_in_window;
    uint64_t unreadable; /* lines or frames */
};

enum lane_kind {
    LANE_THREAD,
    LANE_FIBER,
    LANE_ASYNC, /* of an imported trace's async events */
    LANE_GPU,
    LANE_FRAMES /* one set of frames */
};

/* Sorted by process, kind and id. Only those that have something in the slice are here. */
struct lane {
    uint32_t process;
    enum lane_kind kind;
    uint64_t id; /* of the thread, fiber or GPU context */
    uint32_t name;
};

struct site {
    uint32_t name;
    uint32_t function;
    uint32_t file;
    uint32_t line;  /* or 0 */
    uint32_t color; /* 0xRRGGBB, or 0 */
};

enum span_flag {
    SPAN_OPEN = 1,      /* it has not ended, and `end_ns` is its process's */
    SPAN_UNCERTAIN = 2, /* with OPEN: its end may be lost; `end_ns` is then where the loss begins */
    SPAN_SHARED = 4,    /* of a lock */
    SPAN_GAVE_UP = 8,   /* a wait that did not get its lock */
    SPAN_UNSELECTED = 64, /* by --name or --thread */
    SPAN_HISTORY = 128    /* it was kept for being rare or slow, so it must enter no statistic */
};

/* A zone, a GPU zone or a frame. They are sorted by lane, then begin, then the longer first, and
 * then as recorded. */
struct span {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint32_t lane;
    uint32_t site;
    uint64_t value;
    uint32_t text; /* several are joined by line ends */
    uint8_t flags;
    bool has_value;
    uint8_t unused[2];
};

/* A wait for a lock, or a hold of one. Sorted as spans are. */
struct lock_span {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint32_t lane;
    uint32_t name;
    uint64_t lock;
    uint32_t site; /* WITH_LOCK_SITES, where the lock was asked for; else NO_INDEX */
    uint8_t flags;
    uint8_t unused[7];

    /* Of a wait: who held the lock for most of it, and in which zone for most of that. */
    uint32_t holder; /* a lane, or NO_INDEX */
    uint32_t holder_zone;
    uint32_t hold; /* that holder's longest there; NO_INDEX also if it lies outside the slice */
    uint64_t held_ns;
};

/* The rest are sorted by time. */

struct message {
    uint64_t time_ns;
    uint32_t lane;
    uint32_t text;
    uint32_t color;
    bool history;
};

struct plot_point {
    uint64_t time_ns;
    uint32_t lane; /* or NO_INDEX */
    bool is_integer;
    bool history;
    union {
        double real;
        int64_t integer;
    };
};

/* It starts with the last point before the slice, if any. The machine's load is one too. */
struct plot {
    uint32_t process;
    uint32_t name;
    uint32_t unit;
    uint32_t color;
    bool step;
    ARRAY_OF(struct plot_point) points;
};

/* A thread or fiber works on one request: from flr_flow to its next. */
struct flow_span {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t flow;
    uint32_t lane;
    uint8_t flags;
};

/* Made or freed inside the slice, or alive throughout. */
struct allocation {
    uint64_t time_ns;
    uint64_t freed_ns; /* or 0 */
    uint64_t address;
    uint64_t size;
    uint32_t lane;
    uint32_t pool;
    bool uncertain; /* it has no free, but that may have been lost or cannot be told apart */
};

struct stack_sample {
    uint64_t time_ns;
    uint64_t weight;
    uint32_t lane;
    uint32_t frame;     /* the innermost */
    uint32_t kind;      /* a word; weights of different kinds do not add up */
    uint32_t period_ns; /* of CPU time, for each unit of weight; 0 if it is not known */
};

/* Stacks share their outer frames. */
struct stack_frame {
    uint32_t caller; /* or NO_INDEX */
    uint32_t site;
};

/* A thread stayed blocked or busy at least this long. They are sorted as spans are. */
struct stall {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint32_t lane;
    uint32_t name;  /* as in "blocked in read on pipe:[7]" */
    uint32_t frame; /* the innermost, or NO_INDEX */
    bool is_blocked;
};

/* A thread had a CPU, or was ready for one. Each lane's are in order. */
struct turn {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint32_t lane;
    uint32_t cpu; /* or NO_INDEX */
    bool is_running;
};

/* What a call stack has allocated from its process's start to its end. */
struct heap_stack {
    uint32_t process;
    uint32_t pool;
    uint32_t function; /* the program's own, which made the call */
    uint32_t frame;    /* the innermost, or NO_INDEX */
    uint64_t allocations;
    uint64_t allocated_bytes;
    uint64_t live_blocks;
    uint64_t live_bytes;
};

/* An interval in which events are missing. */
struct lost_interval {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t count; /* 0 if it is not known */
    uint32_t process;
    uint32_t lane; /* NO_INDEX: any of the process's */
    uint32_t cause;
};

/* One source's totals for one period, from the history. */
struct total {
    struct period_totals period; /* without its histogram */
    uint64_t lock;               /* or 0 */
    uint32_t process;
    uint32_t name;
    enum flr_total_kind of;
    bool is_others;
};

/* What costs memory, and is gathered only for those who use it. */
enum timeline_part {
    WITH_ALLOCATIONS = 1,
    WITH_SAMPLES = 2,
    WITH_STALLS = 4,
    WITH_TURNS = 8,
    WITH_HEAP = 16,
    WITH_LEVELS = 32, /* a plot of each pool's live bytes */
    WITH_LOCK_SITES = 64
};

struct timeline {
    struct arena *arena; /* all the rest is in it */
    uint64_t origin_ns;  /* people count from this, as with --since */
    uint64_t begin_ns;   /* of the slice, within what the captures cover */
    uint64_t end_ns;
    uint64_t since_ns; /* the slice as it was asked for: 0 and UINT64_MAX where it has no bound */
    uint64_t until_ns;
    uint64_t
        history_begin_ns;   /* at or before `begin_ns`: the same, but with the history's events */
    bool is_slice;          /* the captures cover more */
    const char *aligned_by; /* "monotonic", "wall" or "nothing" */
    struct name_table words;
    ARRAY_OF(struct capture_facts) captures;
    ARRAY_OF(struct process) processes;
    ARRAY_OF(struct lane) lanes;
    ARRAY_OF(struct site) sites;
    struct intervals spans;
    struct intervals waits; /* these two are of lock spans */
    struct intervals holds;
    ARRAY_OF(struct message) messages;
    ARRAY_OF(struct plot) plots;
    ARRAY_OF(struct flow_span) flows;
    ARRAY_OF(struct allocation) allocations;
    ARRAY_OF(struct stack_sample) samples;
    ARRAY_OF(struct stack_frame) frames;
    ARRAY_OF(struct stall) stalls;
    ARRAY_OF(struct turn) turns;
    ARRAY_OF(struct heap_stack) heap_stacks;
    ARRAY_OF(struct lost_interval) losses;
    ARRAY_OF(struct total) totals;
};

static inline struct span span_at(const struct timeline *timeline, size_t at)
{
    struct span span;
    intervals_get(&timeline->spans, at, &span, sizeof span);
    return span;
}

static inline struct lock_span lock_span_at(const struct intervals *waits_or_holds, size_t at)
{
    struct lock_span span;
    intervals_get(waits_or_holds, at, &span, sizeof span);
    return span;
}

/* Empty for NO_NAME. */
static inline struct flr_text timeline_word(const struct timeline *timeline, uint32_t word)
{
    return word != NO_NAME ? timeline->words.names[word] : flr_text_of("");
}

/* Leaves it without the zones, which are mostly the bulk of it. */
static inline void timeline_release_spans(struct timeline *timeline)
{
    arena_free(timeline->arena, timeline->spans.items);
    timeline->spans = INTERVALS_IN(timeline->arena, struct span);
}

static inline void timeline_release(struct timeline *timeline)
{
    arena_release(timeline->arena);
    *timeline = (struct timeline){0};
}

#endif
