/* trends.c: zones that slowed, plots that jumped and memory that grew.
 * The end is measured against the worst that came before, not against the average, so whatever the
 * window has seen already, such as a burst or a long tail, is not news. */
#include "analyzer/analyses/postmortem/evidence/history.h"
#include "analyzer/analyses/postmortem/findings/climb.h"
#include "analyzer/analyses/postmortem/findings/inquiry.h"

#include <math.h>
#include <stdlib.h>

#define MOST_NAMES_FOLLOWED 4096 /* of each sort */
#define FACTOR 4

#define ZONE_GROUP 8
#define FEWEST_ZONE_STRETCHES 3
#define ENOUGH_ZONE_STRETCHES 24
#define ELEVATED 1.5
#define LEAST_LOST_NS (20.0 * FLR_NS_PER_MS)

#define FEWEST_POINTS 16
#define POINTS_THAT_AGREE 3
#define LONE_FACTOR 100
#define LEAST_RANGE_SHARE 0.125 /* of its level, for a plot that has been flat */
#define LEAST_PERCENT_RANGE 5
#define LEAST_COLLECTED_RANGE_BYTES 0x1p22
#define LEAST_COLLECTED_RANGE_NS (10.0 * FLR_NS_PER_MS)

#define LEAST_GROWTH_BYTES 0x1p26
#define LEAST_GROWTH_SHARE 0.125 /* of the level that it began at */

struct plot {
    struct history history;
    struct point first;
    bool is_observed;
    bool has_fractions;
    bool has_unit;
    uint32_t unit; /* in `places` */
};

struct change {
    double usual;
    double level;
    uint64_t onset_ns;
    uint64_t count; /* of values since */
};

void trends_init(struct trends *trends)
{
    trends->zones = ID_MAP_OF(void *);
    trends->plots = CATALOG_OF(struct plot, "plots");
}

void trends_release(struct trends *trends)
{
    size_t cursor = 0;
    for (void **history; (history = id_map_next(&trends->zones, &cursor)) != NULL;) {
        free(*history);
    }
    id_map_release(&trends->zones);
    catalog_release(&trends->plots);
}

void trends_add_zone(struct trends *trends, const struct situation *situation,
                     const struct zone *zone, uint64_t end_ns)
{
    if (end_ns < zone->begin_ns || !zone_is_certain(situation->replay, zone)) {
        return;
    }
    void **history = id_map_find(&trends->zones, zone->name);
    if (history == NULL && trends->zones.count == MOST_NAMES_FOLLOWED) {
        trends->overflowed = true;
        return;
    }
    if (history == NULL) {
        history = id_map_put(&trends->zones, zone->name);
        *history = allocate_zeroed(1, sizeof(struct history));
    }
    history_add(*history, (struct point){end_ns, (double)(end_ns - zone->begin_ns)}, ZONE_GROUP);
}

void trends_add_plot(struct trends *trends, struct situation *situation,
                     const struct flr_event *event)
{
    struct flr_text name = event_text_or(event, FLR_FIELD_NAME, "<plot>");
    if (catalog_count(&trends->plots) == MOST_NAMES_FOLLOWED &&
        !catalog_find(&trends->plots, name)) {
        trends->overflowed = true;
        return;
    }
    struct plot *plot = catalog_put(&trends->plots, name);
    double value = plotted_value(event);
    if (event->kind == FLR_KIND_PLOT && isfinite(value)) {
        plot->has_fractions |= fabs(value) < 0x1p53 && value != (double)(int64_t)value;
        plot->is_observed = situation_is_observed(situation, event);
        struct point point = {event->time_ns, value};
        plot->first = plot->history.count == 0 ? point : plot->first;
        history_add(&plot->history, point, 1);
    } else if (event->kind == FLR_KIND_PLOT_CONFIG && !plot->has_unit) {
        plot->has_unit = true;
        plot->unit = event_intern(event, FLR_FIELD_PLOT_UNIT, &situation->replay->zones.places);
    }
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static bool is_near_the_end(const struct situation *situation, const struct history *history)
{
    uint64_t span_ns = flr_excess(situation->active_until_ns, situation->first_ns);
    return flr_excess(situation->active_until_ns, history_point(history, 0).time_ns) <= span_ns / 4;
}

/* Places the onset at the first stretch of the run, or exactly if the latest points reach back to
 * it. `sign` is -1 for a fall. */
static void place_onset(const struct history *history, size_t first_stretch, double threshold,
                        double sign, struct change *change)
{
    size_t kept = flr_min(history->count, LATEST_POINTS);
    size_t misses = 0;
    for (size_t back = 0; back < kept && misses < ZONE_GROUP; back++) {
        struct point point = history_point(history, back);
        misses++;
        if (sign * point.value > sign * threshold) {
            misses = 0;
            change->onset_ns = point.time_ns;
            change->count = back + 1;
        }
    }
    if (misses < ZONE_GROUP && first_stretch < history->stretch_count) {
        struct stretch run = history_span(history, first_stretch, history->stretch_count);
        if (run.count > change->count) {
            change->onset_ns = run.begin_ns;
            change->count = run.count;
        }
    }
}

/* By the worst group of each stretch, a short slowdown shows. By their means, a long one shows
 * even though single groups were as slow before. */
static bool zone_slowed(const struct history *history, bool by_means, struct change *change)
{
    size_t count = history->stretch_count;
    double levels[MOST_STRETCHES];
    double sorted[MOST_STRETCHES];
    double means[MOST_STRETCHES];
    for (size_t i = 0; i < count; i++) {
        means[i] = history->stretches[i].mean;
        sorted[i] = levels[i] = by_means ? means[i] : history->stretches[i].high;
    }
    double usual = larger(median_of(means, count / 2), 1);
    double elevated = ELEVATED * median_of(sorted, count / 2);
    size_t onset = count;
    while (onset > 0 && levels[onset - 1] > elevated) {
        onset--;
    }
    if (onset < FEWEST_ZONE_STRETCHES || (by_means && count - onset < 3)) {
        return false;
    }
    /* The first stretch is left out, since caches were cold. */
    double worst = usual;
    for (size_t i = 1; i < onset; i++) {
        worst = larger(worst, levels[i]);
    }
    double best = onset < ENOUGH_ZONE_STRETCHES ? history_span(history, 0, onset).low : usual;
    double bar = worst * larger(FACTOR, worst / larger(best, 1));
    double latest = history_ranked(history, ZONE_GROUP, ZONE_GROUP / 2 - 1);
    *change = (struct change){.usual = usual, .level = latest};
    if (by_means) {
        change->level = history_span(history, count - 2, count).mean;
    }
    if (change->level < bar || latest < ELEVATED * worst) {
        return false;
    }
    place_onset(history, onset, ELEVATED * worst, 1, change);
    return (change->level - usual) * (double)change->count >= LEAST_LOST_NS;
}

static bool is_in_unit(const struct situation *situation, const struct plot *plot, const char *unit)
{
    return plot->has_unit && plot->unit != NO_NAME &&
           text_equal(situation->replay->zones.places.names[plot->unit], flr_text_of(unit));
}

/* What is small in a program's own bytes or nanoseconds, only the program knows. */
static double least_range(const struct situation *situation, const struct plot *plot)
{
    if (is_in_unit(situation, plot, "percent")) {
        return LEAST_PERCENT_RANGE;
    }
    if (plot->is_observed && is_in_unit(situation, plot, "bytes")) {
        return LEAST_COLLECTED_RANGE_BYTES;
    }
    if (plot->is_observed && is_in_unit(situation, plot, "nanoseconds")) {
        return LEAST_COLLECTED_RANGE_NS;
    }
    return plot->has_fractions ? 0 : 1;
}

static bool plot_jumped(const struct situation *situation, const struct plot *plot, double sign,
                        struct change *change)
{
    const struct history *history = &plot->history;
    size_t count = history->stretch_count;
    struct stretch half = history_span(history, 0, count / 2);
    size_t onset = count;
    while (onset > count / 2 && (sign > 0 ? history->stretches[onset - 1].high > half.high
                                          : history->stretches[onset - 1].low < half.low)) {
        onset--;
    }
    struct stretch before = history_span(history, 0, onset);
    double range = larger(before.high - before.low, LEAST_RANGE_SHARE * fabs(before.mean));
    range = larger(range, least_range(situation, plot));
    range = range > 0 ? range : 1;
    double edge = sign > 0 ? before.high : before.low;
    double agreed =
        history_ranked(history, POINTS_THAT_AGREE, sign > 0 ? 0 : POINTS_THAT_AGREE - 1);
    *change = (struct change){.usual = before.mean, .level = history_point(history, 0).value};
    if (before.count < FEWEST_POINTS || (sign * (agreed - edge) <= FACTOR * range &&
                                         sign * (change->level - edge) <= LONE_FACTOR * range)) {
        return false;
    }
    place_onset(history, onset, edge + sign * range, sign, change);
    return change->count > 0;
}

static const struct plot *collected_plot(const struct trends *trends, struct flr_text name)
{
    const struct plot *plot = catalog_find(&trends->plots, name);
    return plot != NULL && plot->is_observed ? plot : NULL;
}

/* Reading files raises these two plots, and does no harm. Each has a twin without the cache, but
 * not in a dump of release 0.1. Returns the twin, or NULL. */
static const struct plot *twin_without_cache(const struct trends *trends, struct flr_text name)
{
    if (text_equal(name, flr_text_of("process.resident"))) {
        return collected_plot(trends, flr_text_of("process.resident_no_cache"));
    }
    return text_equal(name, flr_text_of("cgroup.memory"))
               ? collected_plot(trends, flr_text_of("cgroup.memory_no_cache"))
               : NULL;
}

static json_object *add_change(const struct situation *situation, struct table *table,
                               struct flr_text name, const struct change *change)
{
    json_object *row = table_add_row(table);
    record_put_text(row, "name", name);
    record_put_u64(row, "age_ns", situation_age(situation, change->onset_ns));
    record_put_u64(row, "count", change->count);
    return row;
}

static uint64_t whole(double value)
{
    return value < 0x1p63 ? (uint64_t)value : INT64_MAX;
}

void tabulate_trends(const struct situation *situation, const struct trends *trends,
                     struct table *zones, struct table *plots)
{
    struct change change;
    size_t cursor = 0;
    for (void **slot; (slot = id_map_next(&trends->zones, &cursor)) != NULL;) {
        const struct history *history = *slot;
        if (history->stretch_count >= FEWEST_ZONE_STRETCHES &&
            is_near_the_end(situation, history) &&
            (zone_slowed(history, false, &change) || zone_slowed(history, true, &change))) {
            uint64_t name = id_map_id_before(&trends->zones, cursor);
            json_object *row =
                add_change(situation, zones, situation->replay->zones.names.names[name], &change);
            record_put_u64(row, "usual_ns", whole(change.usual));
            record_put_u64(row, "recent_ns", whole(change.level));
            record_put_f64(row, "factor", (double)whole(10 * change.level / change.usual) / 10);
        }
    }
    bool was_wound_down = situation->capture->sequence.stops > 0;
    for (uint32_t i = 0; i < catalog_count(&trends->plots); i++) {
        const struct plot *plot = catalog_at(&trends->plots, i);
        if (plot->history.count > FEWEST_POINTS && is_near_the_end(situation, &plot->history) &&
            twin_without_cache(trends, catalog_name(&trends->plots, i)) == NULL &&
            (plot_jumped(situation, plot, 1, &change) ||
             (!was_wound_down && plot_jumped(situation, plot, -1, &change)))) {
            json_object *row =
                add_change(situation, plots, catalog_name(&trends->plots, i), &change);
            record_put_f64(row, "usual", change.usual);
            record_put_f64(row, "last", change.level);
            put_name(row, "unit", &situation->replay->zones.places,
                     plot->has_unit ? plot->unit : NO_NAME);
        }
    }
}

/* Returns the row, or NULL if it did not grow so, or its readings stopped well before the end. */
static json_object *add_growth(const struct situation *situation, const struct trends *trends,
                               const char *name, double least_level, struct table *table)
{
    const struct plot *twin = twin_without_cache(trends, flr_text_of(name));
    const struct plot *plot = twin != NULL ? twin : collected_plot(trends, flr_text_of(name));
    struct point foot;
    if (plot == NULL || !find_climb(&plot->history, &foot)) {
        return NULL;
    }
    struct point last = history_point(&plot->history, 0);
    if (last.value < least_level ||
        last.value - foot.value < larger(LEAST_GROWTH_BYTES, LEAST_GROWTH_SHARE * foot.value) ||
        situation_age(situation, last.time_ns) > (last.time_ns - foot.time_ns) / 4) {
        return NULL;
    }
    json_object *row = table_add_row(table);
    record_put_string(row, "name", name);
    record_put_u64(row, "age_ns", situation_age(situation, foot.time_ns));
    record_put_u64(row, "growth_bytes", whole(last.value - foot.value));
    record_put_u64(row, "last_bytes", whole(last.value));
    record_put_bool(row, "with_cache", twin == NULL);
    return row;
}

/* A cgroup's usage also rises with its other processes, so it matters only on the way to a limit.
 */
void tabulate_memory(const struct situation *situation, const struct trends *trends,
                     struct table *table)
{
    add_growth(situation, trends, "process.resident", 0, table);
    const struct plot *limit = collected_plot(trends, flr_text_of("cgroup.memory_limit"));
    double limit_bytes = limit != NULL ? history_point(&limit->history, 0).value : 0;
    json_object *row = limit_bytes > 0
                           ? add_growth(situation, trends, "cgroup.memory", limit_bytes / 2, table)
                           : NULL;
    if (row != NULL) {
        record_put_u64(row, "limit_bytes", whole(limit_bytes));
    }
}

json_object *list_readings(const struct situation *situation, const struct trends *trends)
{
    json_object *readings = list_new();
    for (uint32_t i = 0; i < catalog_count(&trends->plots); i++) {
        const struct plot *plot = catalog_at(&trends->plots, i);
        if (plot->is_observed) {
            struct point last = history_point(&plot->history, 0);
            json_object *reading = list_add(readings, record_new());
            record_put_text(reading, "name", catalog_name(&trends->plots, i));
            record_put_f64(reading, "last", last.value);
            record_put_u64(reading, "age_ns", situation_age(situation, last.time_ns));
            record_put_f64(reading, "first", plot->first.value);
            record_put_u64(reading, "span_ns", flr_excess(last.time_ns, plot->first.time_ns));
            put_name(reading, "unit", &situation->replay->zones.places,
                     plot->has_unit ? plot->unit : NO_NAME);
        }
    }
    return readings;
}
