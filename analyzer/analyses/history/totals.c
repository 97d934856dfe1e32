/* totals.c: the history's totals over the whole window, or over the time that the user chose.
 * They get tables of their own, since they cover a longer time than the events do, and only when
 * they do. */
#include "analyzer/analyses/engine/analysis.h"
#include "analyzer/analyses/history/others.h"

#include <stdio.h>

struct totals_table {
    struct table_layout layout; /* of its own, for the sake of the title */
    char title[128];
};

struct subject {
    const char *noun;
    const char *kind;
    const char *key; /* in a summary's head */
    enum flr_total_kind first;
    enum flr_total_kind last;
};

static const struct column length_columns[] = {
    {"name", "name", UNIT_TEXT},
    {"id", "id", UNIT_ID},
    {"of", "what", UNIT_TEXT},
    {"count", "count", UNIT_COUNT},
    {"total_ns", "total", UNIT_NANOSECONDS},
    {"mean_ns", "mean", UNIT_NANOSECONDS},
    {"max_ns", "max", UNIT_NANOSECONDS},

    {"partial", "lacks some", UNIT_FLAG},
    {0},
};
static const struct column plot_columns[] = {
    {"name", "name", UNIT_TEXT},
    {"count", "points", UNIT_COUNT},
    {"min", "min", UNIT_MEASURE},
    {"max", "max", UNIT_MEASURE},
    {"last", "last", UNIT_MEASURE},
    {"partial", "lacks some", UNIT_FLAG},
    {0},
};

/* False if the window's events tell all that the totals would. */
static bool find_range(const struct analysis_context *context, struct selection *range)
{
    const struct capture *capture = &context->capture;
    *range = context->selection;
    bool is_chosen = context->options.period.has_since || context->options.period.last_ns != 0 ||
                     range->since_ns != 0 || range->until_ns != UINT64_MAX;
    if (!is_chosen) {
        range->since_ns = capture_whole_window_start_ns(capture);
    }
    return capture_history_start_ns(capture) != 0 &&
           range->since_ns < capture_window_start_ns(capture) &&
           (is_chosen || capture->history.buffer_needed_bytes > 0);
}

/* Returns the sum. */
static struct period_totals put_periods(const struct total_source *source, struct periods periods,
                                        json_object *row)
{
    struct period_totals sum = {0};
    const struct period_totals *slowest = periods.items;
    for (size_t at = 0; at < periods.count; at++) {
        slowest = periods.items[at].max_ns > slowest->max_ns ? &periods.items[at] : slowest;
        period_merge(&sum, &periods.items[at]);
    }
    if (source->of == FLR_TOTAL_WAIT || source->of == FLR_TOTAL_HOLD) {
        record_put_nonzero(row, "id", source->id);
        record_put_string(row, "of", flr_total_kind_names[source->of]);
    }
    record_put_u64(row, "count", sum.count);
    if (source->of == FLR_TOTAL_PLOT) {
        record_put_f64(row, "min", sum.least);
        record_put_f64(row, "max", sum.most);
        record_put_f64(row, "last", sum.last);
    } else {
        record_put_u64(row, "total_ns", sum.total_ns);
        record_put_u64(row, "mean_ns", period_mean_ns(&sum));
        record_put_u64(row, "max_ns", sum.max_ns);
        record_put_u64(row, "max_since_ns", slowest->since_ns);
        record_put_u64(row, "max_until_ns", slowest->until_ns);
    }
    record_put_u64(row, "since_ns", sum.since_ns);
    record_put_u64(row, "until_ns", sum.until_ns);
    record_put_flag(row, "others", source->is_others);
    record_put_flag(row, "partial", sum.partial);
    return sum;
}

static void put_title(struct totals_table *state, const struct capture *capture, const char *noun,
                      uint64_t since_ns, uint64_t until_ns)
{
    since_ns = flr_max(since_ns, capture->first_ns);
    if (until_ns >= capture->latest_activity_ns) {
        snprintf(state->title, sizeof state->title, "%s in the last %s, from the history's totals",
                 noun, spell_duration(flr_excess(capture->latest_activity_ns, since_ns)).text);
    } else {
        snprintf(state->title, sizeof state->title,
                 "%s from %s to %s after the start, from the history's totals", noun,
                 spell_duration(since_ns - capture->first_ns).text,
                 spell_duration(flr_excess(until_ns, capture->first_ns)).text);
    }
}

/* A plot's values are spelled in its unit, which only the plot's own row knows. */
static void share_units(const struct results *results, struct arena *arena, struct table *totals)
{
    struct catalog units = CATALOG_IN(arena, json_object *, "plots");
    for (const struct table *table = results->tables; table != NULL; table = table->next) {
        bool has_plots = table->layout->kind != NULL && strcmp(table->layout->kind, "plot") == 0;
        for (size_t at = 0;
             (has_plots || table == totals) && at < json_object_array_length(table->rows); at++) {
            json_object *row = json_object_array_get_idx(table->rows, at);
            json_object **unit = (json_object **)catalog_put(
                &units, value_as_text(record_get(row, "name", json_type_string)));
            if (has_plots) {
                *unit = record_get(row, "unit", json_type_string);
            } else {
                record_put_shared(row, "unit", *unit);
            }
        }
    }
}

static void tabulate_totals(struct totals_table *state, const struct analysis_context *context,
                            struct results *results, struct subject subject)
{
    const struct totals *totals = &context->capture.totals;
    struct selection range;
    if (!find_range(context, &range) || range.threads.count > 0) { /* they are of all threads */
        return;
    }
    bool of_plots = subject.first == FLR_TOTAL_PLOT;
    state->layout =
        (struct table_layout){.kind = subject.kind,
                              .beyond_summary = true,
                              .title = state->title,
                              .columns = of_plots ? plot_columns : length_columns,
                              .order = of_plots ? "-count +name" : "-of -total_ns +name +id"};
    struct table *table = results_add_table(results, &state->layout);
    uint64_t since_ns = UINT64_MAX;
    uint64_t until_ns = 0;
    bool has_others = false;
    for (uint32_t number = 0; number < total_source_count(totals); number++) {
        const struct total_source *source = total_source_at(totals, number);
        if (source->of < subject.first || source->of > subject.last) {
            continue;
        }
        struct periods periods =
            periods_within(context->arena, source, range.since_ns, range.until_ns);
        struct flr_text name = total_source_name(context->replay, source);
        has_others |= source->is_others && periods.count > 0;
        if (periods.count > 0 && selects_name(&range, name)) {
            json_object *row = table_add_row(table);
            record_put_text(row, "name", name);
            struct period_totals sum = put_periods(source, periods, row);
            since_ns = flr_min(since_ns, sum.since_ns);
            until_ns = flr_max(until_ns, sum.until_ns);
        }
        arena_free(context->arena, periods.items);
    }
    uint64_t known_ns = capture_history_start_ns(&context->capture);
    put_title(state, &context->capture, subject.noun,
              flr_min(since_ns, flr_max(range.since_ns, known_ns)),
              flr_max(until_ns, range.until_ns));
    if (of_plots) {
        share_units(results, context->arena, table);
    }
    if (has_others) {
        add_note_on_others(&context->capture, table->notes);
    }
    if (!results->one_topic) {
        json_object *all = record_get(results->head, "totals", json_type_object);
        all = all != NULL ? all : record_put(results->head, "totals", record_new());
        record_put(all, subject.key, json_object_get(table->rows));
    }
}

#define TOTALS_ANALYSIS(name, noun, first, last, parts)                                         \
    static void tabulate_##name(void *state, const struct analysis_context *context,            \
                                struct results *results)                                        \
    {                                                                                           \
        tabulate_totals(state, context, results,                                                \
                        (struct subject){noun, #name "_totals", #name "s", first, last});       \
    }                                                                                           \
    const struct analysis name##_totals_analysis = {.replays = (parts),                         \
                                                    .state_bytes = sizeof(struct totals_table), \
                                                    .tabulate = tabulate_##name}

TOTALS_ANALYSIS(zone, "Zones", FLR_TOTAL_ZONE, FLR_TOTAL_ZONE, 0);
TOTALS_ANALYSIS(frame, "Frames", FLR_TOTAL_FRAME, FLR_TOTAL_FRAME, 0);
TOTALS_ANALYSIS(lock, "Locks", FLR_TOTAL_WAIT, FLR_TOTAL_HOLD, REPLAY_LOCKS | REPLAY_HISTORY);
TOTALS_ANALYSIS(plot, "Plots", FLR_TOTAL_PLOT, FLR_TOTAL_PLOT, 0);
