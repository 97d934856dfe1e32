/* figures.h: the statistics and remarks that analyses share. All zero is empty. */
#ifndef FLR_ANALYZER_ANALYSES_ENGINE_FIGURES_H
#define FLR_ANALYZER_ANALYSES_ENGINE_FIGURES_H

#include "analyzer/analyses/engine/analysis.h"
#include "analyzer/support/containers/samples.h"

/* Totals over a set of intervals. */
struct durations {
    uint64_t count;
    uint64_t samples; /* the intervals that did not end before they began; the rest is of these */
    uint64_t total_ns;
    uint64_t min_ns;
    uint64_t max_ns;
};

static inline void durations_merge(struct durations *into, const struct durations *from)
{
    if (from->samples > 0 && (into->samples == 0 || from->min_ns < into->min_ns)) {
        into->min_ns = from->min_ns;
    }
    into->max_ns = flr_max(into->max_ns, from->max_ns);
    into->total_ns = saturating_add(into->total_ns, from->total_ns);
    into->samples += from->samples;
    into->count += from->count;
}

/* The same for one interval. */
static inline void durations_add(struct durations *into, uint64_t begin_ns, uint64_t end_ns)
{
    uint64_t length = end_ns - begin_ns;
    into->count++;
    if (end_ns >= begin_ns) {
        into->min_ns = into->samples++ == 0 ? length : flr_min(into->min_ns, length);
        into->max_ns = flr_max(into->max_ns, length);
        into->total_ns = saturating_add(into->total_ns, length);
    }
}

static inline uint64_t durations_mean(const struct durations *durations)
{
    return durations->samples > 0 ? durations->total_ns / durations->samples : 0;
}

static inline uint64_t durations_backwards(const struct durations *durations)
{
    return durations->count - durations->samples;
}

/* Is given the values behind the tables, in the order read, without pairing any rows itself.
 * An analysis keeps a number for each series, which is 0 until the tap gives it one. A name may be
 * known only at the end, so it comes with the table's row, where the series' keys have `prefix`. */
struct tap {
    void (*add)(struct tap *tap, uint32_t *series, double value);
    void (*name)(struct tap *tap, uint32_t series, json_object *row, const char *prefix);
};

/* Returns whether there is a tap to take it. */
static inline bool tap_value(struct tap *tap, uint32_t *series, double value)
{
    if (tap != NULL) {
        tap->add(tap, series, value);
    }
    return tap != NULL;
}

/* `row` already has its name. */
void tap_name(struct tap *tap, uint32_t series, json_object *row, const char *prefix);

/* Totals with every length kept, for exact percentiles. */
struct distribution {
    struct durations totals;
    struct samples lengths;
    uint32_t series; /* if the lengths went to a tap instead */
};

static inline void distribution_add(struct distribution *distribution,
                                    const struct analysis_context *context, uint64_t begin_ns,
                                    uint64_t end_ns)
{
    durations_add(&distribution->totals, begin_ns, end_ns);
    if (end_ns >= begin_ns && context->options.depth != DEPTH_VERDICT &&
        !tap_value(context->tap, &distribution->series, (double)(end_ns - begin_ns))) {
        samples_add(context->arena, &distribution->lengths, end_ns - begin_ns);
    }
}

/* The index of a percentile among `count` values, for everything but zones. `count` is not 0. */
uint64_t nearest_rank(uint64_t count, uint64_t percent);

/* Adds PREFIXmean_ns, and likewise min, p50, p90, p99 and max. `tap` is the context's. */
void distribution_put(const struct distribution *distribution, struct tap *tap, json_object *row,
                      const char *prefix);

/* A series of measured values. */
struct readings {
    uint64_t count;
    double min;
    double max;
    double sum;
    double last;
};

double plotted_value(const struct flr_event *event); /* NaN if the row has none */
void readings_add(struct readings *readings, double value);
double readings_mean(const struct readings *readings);

void source_put(struct source source, const struct name_table *names, json_object *row);

/* Goes by thread and time, and leaves the name to the caller. */
static inline bool selects_zone(const struct selection *selection, const struct zone *zone,
                                uint64_t end_ns)
{
    return selects_interval(selection, zone->begin_ns, end_ns) &&
           selects_thread(selection, zone->thread);
}

static inline bool selects_past(const struct selection *selection, const struct history *history,
                                const struct past_span *span)
{
    return selects_interval(selection, span->begin_ns, span->end_ns) &&
           selects_thread(selection, span->actor) &&
           selects_name(selection, past_name(history, span));
}

/* Whether the event is a selected end of a zone that was not open. */
static inline bool is_unmatched_end(const struct analysis_context *context,
                                    const struct flr_event *event)
{
    return event->kind == FLR_KIND_ZONE_END && replay_ended_zone(context->replay) == NULL &&
           selects_nameless_row(&context->selection, event);
}

/* Adds the key unless `number` is NO_NAME. */
void put_name(json_object *row, const char *key, const struct name_table *names, uint32_t number);

/* Adds `label`: the noun and the id, then the name if there is one that is not empty. */
void put_label(json_object *row, const char *noun, uint64_t id, const struct flr_text *name);

/* Adds an evidence key to the summary. `unbalanced` is 0 for a key that goes by the base status. */
void put_evidence(const struct analysis_context *context, json_object *head, const char *key,
                  uint64_t unbalanced, uint64_t anomalies);

/* Unless `count` is 0, notes "COUNT NOUNs REST." */
void note_count(struct table *table, uint64_t count, const char *noun, const char *rest);

/* Likewise for rows whose opening row, called `opener`, is not in the capture. */
void note_unmatched(struct table *table, uint64_t count, const char *noun, const char *opener);

#endif
