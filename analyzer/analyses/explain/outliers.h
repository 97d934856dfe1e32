/* outliers.h: the instances of zones and frames that outliers.c chooses, following.c measures, and
 * comparison.c sets side by side. */
#ifndef FLR_ANALYZER_ANALYSES_EXPLAIN_OUTLIERS_H
#define FLR_ANALYZER_ANALYSES_EXPLAIN_OUTLIERS_H

#include "analyzer/analyses/explain/split.h"
#include "recorder/text/bytes.h"

/* A set of frames goes by its name after this, as in the option SLOW. */
#define FRAME_PREFIX "frame:"

/* What only a frame has. */
struct frame_facts {
    uint64_t index;  /* as in `show frames`; 0 in the history */
    uint64_t within; /* the id of the innermost zone that spans all of it, or 0 */
};

enum wholeness {
    INSTANCE_WHOLE,
    INSTANCE_OPEN,
    INSTANCE_HOLE,
    INSTANCE_BEFORE_WINDOW,
    INSTANCE_HISTORY
};

struct instance {
    uint64_t begin_row;
    uint64_t duration_ns; /* so far, if it is open */
    bool open;
    bool is_frame;
    struct frame_facts frame;
    uint32_t group; /* its number */

    /* From the last pass. */
    bool measured;
    enum wholeness wholeness;
    uint64_t begin_ns;
    struct split split;
    bool has_text;
    struct buffer text;
    bool has_value;
    uint64_t value;
    uint64_t flow; /* the one that it was in for longest without a break, or 0 */
    uint64_t flow_ns;
    uint64_t latest_flow;
    uint64_t latest_flow_since_ns;

    struct table_layout parts_layout; /* of its own, for the sake of the title */
    char title[128];
};

/* The zones of one name, or the frames of one set. */
struct group {
    bool judged;
    bool selected;
    struct distribution ended;
    uint64_t open;
    uint64_t longest_open_ns;
    uint64_t in_history;
    uint64_t history_max_ns;
    uint64_t unsure; /* open, but perhaps ended among lost events */

    uint64_t marks; /* of frames: those accepted so far, and the latest */
    struct {
        uint64_t time_ns;
        uint64_t row;
        uint64_t thread;
    } mark;
    uint64_t holed_frames; /* each may be several, whose marks were lost */

    struct flr_bytes log; /* each one's duration and row, in a few bytes */
    uint64_t last_logged_row;

    uint64_t median_ns;
    struct instance *instances; /* the slowest first, and then the median if there is one */
    size_t slow_count;
    bool has_median;
};

static inline uint64_t longest_of(const struct group *group)
{
    return flr_max(flr_max(group->ended.totals.max_ns, group->longest_open_ns),
                   group->history_max_ns);
}

static inline enum wholeness judge_instance(const struct replay *replay, const struct zone *zone,
                                            uint64_t end_ns, bool open)
{
    if (zone->uncertain ||
        replay_first_loss(replay, zone->thread, zone->begin_ns, end_ns) != NO_HOLE) {
        return INSTANCE_HOLE;
    }
    if (zone->begin_ns < replay->capture->losses.window_start_ns) {
        return INSTANCE_BEFORE_WINDOW;
    }
    return open ? INSTANCE_OPEN : INSTANCE_WHOLE;
}

static inline bool is_past_instance(const struct past_span *span)
{
    return (span->kind == PAST_ZONE || span->kind == PAST_FRAME) && !span->is_carried;
}

void measure_past_instance(const struct history *history, const struct past_span *zone,
                           struct name_table *words, struct instance *instance);

/* Adds a note with the command that explains the slowest instances of a name. */
void suggest_outliers(struct table *table, const char *prefix, struct flr_text name);

void tabulate_comparison(struct group *group, struct flr_text name, const struct name_table *words,
                         const struct replay *replay, struct results *results);

#endif
