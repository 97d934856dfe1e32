/* analysis.h: an analysis reads events in order and yields tables.
 * It pairs no events itself, but asks the replay. The parts of the timeline are analyses too.
 * To add one, define a `struct analysis` in a file of its own and name it in topics.c. */
#ifndef FLR_ANALYZER_ANALYSES_ENGINE_ANALYSIS_H
#define FLR_ANALYZER_ANALYSES_ENGINE_ANALYSIS_H

#include "analyzer/analyses/engine/period.h"
#include "analyzer/analyses/engine/selection.h"
#include "analyzer/input/naming/named.h"
#include "analyzer/replay/grade.h"
#include "analyzer/replay/replay.h"
#include "analyzer/support/tables/results.h"

#define EVERY_KIND UINT64_MAX
#define MOST_TABLES 4

enum depth {
    DEPTH_VERDICT, /* only the grade and what explains it */
    DEPTH_SUMMARY, /* rows have the format's keys */
    DEPTH_FULL     /* and then ours */
};

struct analysis_options {
    enum depth depth;
    struct ranking ranking;
    struct period period; /* as given; the selection has it in the capture's times */
    uint64_t budget_ns;   /* for a frame; or 0 */
    enum grade required;
    char *debug_dirs; /* divided by colons; or NULL */
    uint64_t flow;    /* the one to follow; or 0 */
};

/* A time for which a thread had a CPU, or was ready for one. */
struct cpu_turn {
    uint64_t thread;
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t cpu;
    bool has_cpu;
    bool is_running;
};

struct analysis_context {
    struct arena *arena;         /* for the analyses' states; it lasts as long as the results */
    struct table *running_table; /* or NULL */
    struct analysis_options options;
    struct selection selection;
    struct capture capture;   /* the one being read, and in the end the last */
    struct replay *replay;    /* of that capture, up to and including the latest event */
    void *owner;              /* for analyses that yield something other than tables */
    const char *capture_name; /* its path, or NULL */
    struct capture *earlier;  /* those before it, for a topic that takes several */
    size_t earlier_count;
    struct symbols *symbols; /* the engine's */
    struct tap *tap;         /* or NULL; the values that it takes give the tables no percentiles */

    /* Or NULL. The analysis of scheduling gives it each turn as that ends. */
    void (*take_turn)(const struct analysis_context *context, const struct cpu_turn *turn);
};

static inline const struct capture *capture_numbered(const struct analysis_context *context,
                                                     size_t number)
{
    return number < context->earlier_count ? &context->earlier[number] : &context->capture;
}

typedef void analysis_adder(void *state, const struct analysis_context *context,
                            const struct flr_event *event);

/* Every member is optional. The state starts as `state_bytes` of zeros. */
struct analysis {
    uint64_t kinds;         /* the events that `add` is given */
    uint64_t history_kinds; /* the same for the history's, which are only a selection */
    bool takes_holes;       /* and any that events are missing before */
    bool takes_raw_logs;    /* see FLR_OMIT_LOG_FORMATTING */
    unsigned replays;       /* the replay_parts that it asks about */
    size_t state_bytes;
    const struct table_layout *sortable[MOST_TABLES];
    const struct table_layout *running_table; /* in full depth, it gets rows as events are added */
    bool lists_rows; /* those rows are final, so they go in `listed`, to be written at once */
    void (*init)(void *state, const struct analysis_context *context);
    analysis_adder *add;

    analysis_adder *before; /* like `add`, but before the replay has taken the event */

    /* If `may_reread`, then `reread` is asked after each pass whether it wants the rows again.
     * No other analysis of such a topic may have an `add`. */
    bool (*may_reread)(const struct analysis_context *context);
    bool (*reread)(void *state, const struct analysis_context *context);

    /* Lets the topic take several captures, and follows each. If there are several, only an
     * analysis that has this is asked to tabulate. */
    void (*end_capture)(void *state, const struct analysis_context *context);

    uint64_t (*unbalanced)(const void *state,
                           const struct replay *replay); /* its share of `unbalanced_event_count` */
    void (*tabulate)(void *state, const struct analysis_context *context, struct results *results);
    void (*release)(void *state); /* what is not in the arena */
};

#endif
