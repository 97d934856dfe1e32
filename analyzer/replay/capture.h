/* capture.h: the facts about a capture that several analyses need, gathered once.
 * While an analysis is given a row, they already include that row. */
#ifndef FLR_ANALYZER_REPLAY_CAPTURE_H
#define FLR_ANALYZER_REPLAY_CAPTURE_H

#include "analyzer/input/metadata/metadata.h"
#include "analyzer/replay/holes.h"
#include "analyzer/replay/thread_states.h"
#include "analyzer/replay/totals.h"
#include "analyzer/support/containers/array.h"
#include "analyzer/support/containers/id_map.h"
#include "analyzer/support/containers/name_table.h"
#include "recorder/format/decode/decoder.h"

/* What `seq` shows. "Previous" is the last non-zero one read, not the highest. */
struct sequence {
    uint64_t sequenced;
    uint64_t first;
    uint64_t last;
    uint64_t gaps;
    uint64_t missing;
    uint64_t regressions;
    uint64_t first_regression; /* its seq */
    uint64_t starts;
    uint64_t stops;
    uint64_t start_seq; /* of the first start */
    uint64_t stop_seq;  /* of the last stop */
};

/* Where the missing events of `struct sequence` were. */
struct losses {
    uint64_t before_window;          /* right after the first row and the carried ones */
    uint64_t marked[FLR_LOSS_COUNT]; /* in holes that a `flightrec.gap` describes */
    uint64_t unmarked;               /* in any other hole */
    uint64_t first_unmarked_seq;     /* of the row after the first such hole */
    uint64_t overstated_seq;         /* of a row whose gap exceeds its jump in seq, or 0 */
    uint64_t unmarked_at_this_row;
    uint64_t unreadable_at_this_row; /* parts of the input, just before it */
    uint64_t unreadable_placed;
    uint64_t time_before_row_ns; /* the last that was known */
    uint64_t window_start_ns;    /* 0 unless older events are gone */
    bool window_began;
};

#define MOST_TROUBLES 64
#define MOST_STDERR_LINES 8192

struct last_words {
    struct abort_reason abort;
    ARRAY_OF(struct failed_call) calls;
    ARRAY_OF(struct failed_child) children;
    ARRAY_OF(struct stderr_line) lines; /* in the order of writing */
    ARRAY_OF(const char *) later_lines; /* from after a crash's dump, so they cannot be its cause */
};

struct capture {
    struct arena *arena;
    uint64_t events;
    struct sequence sequence;
    struct losses losses;

    /* Times of 0 are skipped, so 0 means unknown. */
    uint64_t first_ns; /* people are shown times, and give them, as counted from this */
    uint64_t begin_ns; /* of the last start, else the first time read */
    uint64_t last_ns;
    uint64_t row_ns; /* these two may be 0: the latest row's, and that of the one before */
    uint64_t previous_row_ns;
    uint64_t latest_ns;
    uint64_t latest_activity_ns; /* not counting the rows that the recorder adds to a dump */

    bool is_steady; /* the latest item was an event of the window, and left nothing to undo */
    bool opens_with_start;
    struct start start;  /* of the first start row that has a `flightrec` object */
    struct metadata row; /* of the latest row */

    /* Each is the first of its kind. Its `record` is NULL if there has been none. */
    struct crash crash;
    struct handed_fault handed_fault;
    struct last_words last_words;
    struct recorder_state recorder;
    struct import import;
    struct history_span history;
    struct slice slice;
    bool is_cut_short; /* it is an exported slice, and later events or its cause were left out */

    struct shortfall shortfalls[MOST_TROUBLES];
    size_t shortfall_count;
    struct clock_jump clock_jumps[MOST_TROUBLES];
    size_t clock_jump_count;

    /* Events of the program's own that the recorder says it passed over. They have no `seq`. */
    bool lacks_allocations;
    bool lacks_holds;

    uint64_t reports;
    struct flr_report report; /* the last, without its texts */
    bool rows_follow_report;

    uint64_t unreadable;
    char *first_unreadable;
    char *inherited_damage; /* what a writer said was wrong with its source, or NULL */

    struct id_map thread_names; /* to a number in `names` */
    struct id_map fiber_names;
    struct name_table names;

    ARRAY_OF(struct whole_pool) pools; /* see capture_pool_count */
    ARRAY_OF(struct pool_stack) pool_stacks;

    struct holes holes;
    struct thread_states thread_states;
    struct totals totals;
    uint64_t history_events;

    uint64_t unbalanced; /* the sum over all analyses; set once the rows end */
};

void capture_init(struct capture *capture);
void capture_add_in_full(struct capture *capture, const struct flr_item *item);
void capture_release(struct capture *capture);

#define DESCRIBING_KINDS                                                                      \
    (KIND(START) | KIND(STOP) | KIND(THREAD_NAME) | KIND(THREAD_CONTEXT) | KIND(FIBER_NAME) | \
     KIND(FIBER_ENTER))

/* Most rows are the program's, inside the window, and follow the last with nothing missing. */
static inline bool is_plain_row(const struct capture *capture, const struct flr_event *event)
{
    return event->seq == capture->sequence.last + 1 && capture->is_steady &&
           event->gap.count == 0 && event->extra.length == 0 && event->time_ns != 0 &&
           !(FLR_BIT(event->kind) & DESCRIBING_KINDS);
}

/* What capture_add_in_full comes to for such a row. */
static inline void add_plain_row(struct capture *capture, uint64_t time_ns)
{
    capture->events++;
    capture->sequence.sequenced++;
    capture->sequence.last++;
    capture->previous_row_ns = capture->row_ns;
    capture->losses.time_before_row_ns = capture->last_ns;
    capture->row_ns = capture->last_ns = time_ns;
    capture->latest_ns = flr_max(capture->latest_ns, time_ns);
    capture->latest_activity_ns = flr_max(capture->latest_activity_ns, time_ns);
}

static inline void capture_add(struct capture *capture, const struct flr_item *item)
{
    if (item->type == FLR_ITEM_EVENT && is_plain_row(capture, item->event)) {
        add_plain_row(capture, item->event->time_ns);
    } else {
        capture_add_in_full(capture, item);
    }
}

static inline bool is_flightrecs(const struct capture *capture)
{
    return capture->start.record != NULL;
}

/* The figures of the pools are those at the recording's end, which a slice may not reach. */
static inline size_t capture_pool_count(const struct capture *capture)
{
    return capture->is_cut_short ? 0 : capture->pools.count;
}

/* NULL if the recorder gave no figures for it. */
const struct whole_pool *capture_pool(const struct capture *capture, struct flr_text name);

/* What places it among other captures: its start, for which an import's record stands in. It lasts
 * as long as the capture. */
struct start capture_placing_start(const struct capture *capture);

/* The format's summary gives another writer's thread.context no such meaning. */
static inline bool capture_row_names_thread(const struct capture *capture,
                                            const struct flr_event *event)
{
    return event->kind == FLR_KIND_THREAD_NAME ||
           (event->kind == FLR_KIND_THREAD_CONTEXT && is_flightrecs(capture) &&
            flr_event_has(event, FLR_FIELD_NAME));
}

/* Until a thread is given a name, it has the one that an earlier pass ended with. */
void capture_adopt_thread_names(struct capture *capture, const struct capture *survey);

/* The last name that a thread was given, or NULL. */
const struct flr_text *capture_thread_name(const struct capture *capture, uint64_t thread);

/* The same, or else the kernel's name as the sweep saw it, which a thread that never recorded has.
 */
const struct flr_text *capture_any_thread_name(const struct capture *capture, uint64_t thread);

const struct flr_text *capture_fiber_name(const struct capture *capture, uint64_t fiber);

const struct flr_text *capture_actor_name(const struct capture *capture, uint64_t thread_or_fiber);

/* Adds `thread` to a record, and `thread_name` if that thread or fiber has one. */
void capture_put_thread(const struct capture *capture, json_object *record, uint64_t thread);

/* An actor is a thread or a fiber. */
static inline bool is_fiber(const struct capture *capture, uint64_t actor)
{
    return actor >= FLR_FIRST_FIBER || capture_fiber_name(capture, actor) != NULL;
}

/* The thread whose holes may hide an actor's events. Any thread may have run a fiber. */
static inline uint64_t thread_under(const struct capture *capture, uint64_t actor)
{
    return is_fiber(capture, actor) ? ANY_THREAD : actor;
}

/* Whether the actor lost events after the row that `events` counted as `row`. */
static inline bool capture_has_hole_after(const struct capture *capture, uint64_t actor,
                                          uint64_t row)
{
    return capture->holes.all.last_row > row &&
           has_hole_after(&capture->holes, thread_under(capture, actor), row);
}

/* Where the capture ends, and with it whatever is still open. */
uint64_t capture_end_ns(const struct capture *capture);

/* The same, or the sweep's last look if that is later, as it is in a dump from outside. */
static inline uint64_t capture_last_look_ns(const struct capture *capture)
{
    return flr_max(capture_end_ns(capture), capture->thread_states.sweep.time_ns);
}

/* When the process crashed, and on which thread; or UINT64_MAX. */
uint64_t capture_crash_ns(const struct capture *capture, uint64_t *thread);

/* What --last counts back from: the program's last event, or its crash if that came first. */
uint64_t capture_last_moment_ns(const struct capture *capture);

/* From when every event is kept, but for holes; 0 if none is older. */
uint64_t capture_window_start_ns(const struct capture *capture);

/* From when the history has anything, if that is before the window; or else 0. */
uint64_t capture_history_start_ns(const struct capture *capture);

/* Where the window would have begun with a buffer that is large enough. */
static inline uint64_t capture_whole_window_start_ns(const struct capture *capture)
{
    uint64_t window_ns = capture->start.window_ns;
    return window_ns != 0 ? flr_excess(capture->latest_activity_ns, window_ns) : 0;
}

uint64_t capture_marked_losses(const struct capture *capture);

#endif
