/* run.c: the usual analyses pair the rows, and a tap collects the values that they find. */
#include "analyzer/analyses/compare/run.h"

#include "analyzer/analyses/engine/engine.h"
#include "analyzer/analyses/engine/figures.h"
#include "analyzer/analyses/sample_kinds.h"
#include "analyzer/input/notices.h"
#include "analyzer/support/failure.h"

#define MEASURED_KINDS                                                                            \
    (KIND(ZONE_END) | KIND(FRAME) | OBTAIN_KINDS | RELEASE_KINDS | KIND(GPU_TIME) | KIND(ALLOC) | \
     KIND(PLOT))

#define MICROSECOND_NS 1000

/* One name's values. Locks that share a name are gathered here, since ids differ between runs. */
struct named {
    struct series values;
    struct periods periods;   /* of the history's totals, which then stand in for the values */
    struct series levels;     /* of a pool, whose `values` are sizes */
    struct series self_times; /* of a zone; empty while they all equal its `values` */
    uint32_t unit;            /* in the study's `units` */
};

struct collector {
    struct tap tap; /* first, so that it leads back here */
    struct run *run;
    struct study *study;
    struct engine engine;
    struct profile profile;
    uint64_t first_sample_ns;
    struct series *tapped; /* by number, from 1 */
    size_t tapped_capacity;
    uint32_t tapped_count;
    struct catalog named[SUBJECT_KIND_COUNT];
    uint64_t window_begin_ns;
    bool has_fine_zones; /* some duration is no whole number of microseconds */
    double second;       /* of the row being read */
};

/* The series that are compared, by the table and the prefix that their figures have there. */
static const struct origin {
    const char *table; /* empty: a summary gives frames no kind */
    const char *prefix;
    const char *name_key;
    const char *unit; /* unless the row has one */
    enum subject_kind kind;
    bool is_level;
} origins[] = {
    {"", "", "name", "nanoseconds", SUBJECT_FRAME, false},
    {"lock", "wait_", "name", "nanoseconds", SUBJECT_LOCK_WAIT, false},
    {"lock", "hold_", "name", "nanoseconds", SUBJECT_LOCK_HOLD, false},
    {"gpu", "gpu_", "label", "nanoseconds", SUBJECT_GPU, false},
    {"memory", "allocated_", "name", "bytes", SUBJECT_MEMORY, false},
    {"memory", "live_", "name", "bytes", SUBJECT_MEMORY, true},
    {"plot", "", "name", "number", SUBJECT_PLOT, false},
};

static void collect_value(struct tap *tap, uint32_t *series, double value)
{
    struct collector *collector = (struct collector *)tap;
    if (*series == 0) {
        collector->tapped = arena_reserve(
            collector->engine.context.arena, collector->tapped, &collector->tapped_capacity,
            (size_t)collector->tapped_count + 2, sizeof *collector->tapped);
        *series = ++collector->tapped_count;
    }
    series_add(collector->engine.context.arena, &collector->tapped[*series], collector->second,
               value);
}

static void name_series(struct tap *tap, uint32_t series, json_object *row, const char *prefix)
{
    struct collector *collector = (struct collector *)tap;
    const char *table = record_get_string(row, "kind");
    const char *unit = record_get_string(row, "unit");
    for (const struct origin *origin = origins; origin < origins + COUNT_OF(origins); origin++) {
        if (strcmp(origin->table, table != NULL ? table : "") == 0 &&
            strcmp(origin->prefix, prefix) == 0) {
            struct named *named =
                catalog_put(&collector->named[origin->kind],
                            value_as_text(record_get(row, origin->name_key, json_type_string)));
            named->unit = name_table_intern(&collector->study->units,
                                            flr_text_of(unit != NULL ? unit : origin->unit));
            series_take(collector->engine.context.arena,
                        origin->is_level ? &named->levels : &named->values,
                        &collector->tapped[series]);
        }
    }
}

static void collect_zone(void *state, const struct analysis_context *context,
                         const struct flr_event *event)
{
    (void)state;
    struct collector *collector = (struct collector *)context->tap;
    const struct zone *zone = replay_ended_zone(context->replay);
    if (zone != NULL && event->time_ns >= zone->begin_ns &&
        selects_name(&context->selection, zone_name(&context->replay->zones, zone))) {
        struct named *named =
            catalog_put(&collector->named[SUBJECT_ZONE], zone_name(&context->replay->zones, zone));
        if (named->values.count == 0) {
            named->unit = name_table_intern(&collector->study->units, flr_text_of("nanoseconds"));
        }
        if (named->self_times.count > 0 || zone->self_ns != event->time_ns - zone->begin_ns) {
            for (size_t at = named->self_times.count; at < named->values.count; at++) {
                *ARRAY_ADD_IN(context->arena, named->self_times) = named->values.items[at];
            }
            series_add(context->arena, &named->self_times, collector->second,
                       (double)zone->self_ns);
        }
        series_add(context->arena, &named->values, collector->second,
                   (double)(event->time_ns - zone->begin_ns));
        collector->has_fine_zones |= (event->time_ns - zone->begin_ns) % MICROSECOND_NS != 0;
    }
}

static const struct analysis zone_collector = {.kinds = KIND(ZONE_END),
                                               .replays =
                                                   REPLAY_ZONES | REPLAY_NESTING | REPLAY_HISTORY,
                                               .add = collect_zone};

static void collect_sample(void *state, const struct analysis_context *context,
                           const struct flr_event *event)
{
    (void)state;
    struct collector *collector = (struct collector *)context->tap;
    if (!flr_text_equal(flr_event_text(event, FLR_FIELD_SAMPLE_KIND), flr_text_of("cpu"))) {
        return;
    }
    if (collector->profile.all.count == 0) {
        collector->first_sample_ns = event->time_ns;
    }
    profile_add(&collector->profile,
                flr_event_has(event, FLR_FIELD_FUNCTION)
                    ? flr_event_text(event, FLR_FIELD_FUNCTION)
                    : event_text_or(event, FLR_FIELD_NAME, "<sample>"),
                sample_weight(event), sample_period_ns(&context->capture, event));
}

static const struct analysis sample_collector = {.kinds = KIND(SAMPLE), .add = collect_sample};

extern const struct analysis frames_analysis, gpu_analysis, locks_analysis, memory_analysis,
    plots_analysis;

static const struct topic compared = {
    .name = "compare",
    .depth = DEPTH_SUMMARY,
    .analyses = {&frames_analysis, &locks_analysis, &gpu_analysis, &memory_analysis,
                 &plots_analysis, &zone_collector, &sample_collector},
};

static bool collect_item(void *state, const struct flr_item *item)
{
    struct collector *collector = state;
    const struct flr_event *event = item->type == FLR_ITEM_EVENT ? item->event : NULL;
    uint64_t kind = event != NULL ? FLR_BIT(event->kind) : 0;
    /* The start and the carried rows may be days older than the window. */
    if ((kind & MEASURED_KINDS) != 0 && !event->carried && collector->run->is_empty) {
        collector->run->is_empty = false;
        collector->window_begin_ns = event->time_ns;
    }
    if (event != NULL && !collector->run->is_empty) {
        collector->second = (double)flr_excess(event->time_ns, collector->window_begin_ns) / 1e9;
    }
    engine_take(&collector->engine, item);
    return true;
}

/* Only where they cover more than the events do. Locks that share a name follow each other. */
static void collect_totals(struct collector *collector)
{
    static const enum subject_kind kinds[] = {[FLR_TOTAL_ZONE] = SUBJECT_ZONE,
                                              [FLR_TOTAL_FRAME] = SUBJECT_FRAME,
                                              [FLR_TOTAL_WAIT] = SUBJECT_LOCK_WAIT,
                                              [FLR_TOTAL_HOLD] = SUBJECT_LOCK_HOLD};
    const struct analysis_context *context = &collector->engine.context;
    const struct capture *capture = &context->capture;
    if (capture->history.buffer_needed_bytes == 0) {
        return;
    }
    uint64_t since_ns = capture_whole_window_start_ns(capture);
    for (uint32_t number = 0; number < total_source_count(&capture->totals); number++) {
        const struct total_source *source = total_source_at(&capture->totals, number);
        struct flr_text name = total_source_name(context->replay, source);
        if (source->of >= COUNT_OF(kinds) || source->is_others ||
            !selects_name(&context->selection, name)) {
            continue;
        }
        struct periods periods = periods_within(context->arena, source, since_ns, UINT64_MAX);
        for (size_t at = 0; at < periods.count; at++) {
            struct named *named = catalog_put(&collector->named[kinds[source->of]], name);
            named->unit = name_table_intern(&collector->study->units, flr_text_of("nanoseconds"));
            *ARRAY_ADD_IN(context->arena, named->periods) = periods.items[at];
            collector->run->has_holes |= periods.items[at].partial;
        }
    }
}

static void measure_kind(struct collector *collector, enum subject_kind kind)
{
    const struct catalog *names = &collector->named[kind];
    for (uint32_t number = 0; number < catalog_count(names); number++) {
        struct named *named = catalog_at(names, number);
        struct measures *measures =
            study_measures(collector->study, collector->run->side, kind,
                           catalog_name(names, number), collector->study->units.names[named->unit]);
        if (kind == SUBJECT_LOCK_WAIT || kind == SUBJECT_LOCK_HOLD) {
            series_sort_by_time(&named->values);
        }
        if (named->periods.count > 0) {
            measure_totals(measures, named->periods);
        } else if (study_takes_totals(collector->study, kind)) {
            measure_mean(measures, &named->values);
        } else if (kind == SUBJECT_MEMORY) {
            measure_pool(measures, &named->values, &named->levels,
                         (double)collector->run->window_ns / 1e9);
        } else if (kind == SUBJECT_PLOT) {
            measure_plot(measures, &named->values);
        } else {
            measure_durations(measures, &named->values);
        }
        if (kind == SUBJECT_ZONE && !collector->study->by_totals) {
            bool has_inner_zones = named->self_times.count > 0;
            study_add_self_time(collector->study, collector->run->side, catalog_name(names, number),
                                has_inner_zones ? &named->self_times : &named->values,
                                has_inner_zones);
        }
    }
}

static void measure_run(void *state)
{
    struct collector *collector = state;
    struct run *run = collector->run;
    const struct capture *capture = &collector->engine.context.capture;
    engine_end_pass(&collector->engine);
    engine_finish(&collector->engine, false);
    run->grade = capture_grade(capture, NULL);
    run->has_holes = run->grade == GRADE_LOSSY || capture->losses.unmarked > 0;
    run->lacks_holds = capture->lacks_holds;
    run->lacks_window = capture->history.buffer_needed_bytes > 0;
    run->events = capture->events;
    if (capture->import.record != NULL && !collector->has_fine_zones && !run->is_empty) {
        collector->study->zone_tick_ns = MICROSECOND_NS;
    }
    collector->profile.is_whole = run->grade == GRADE_COMPLETE;
    if (run->is_empty && collector->profile.all.count > 0) {
        run->is_empty = false;
        collector->window_begin_ns = collector->first_sample_ns;
    }
    if (!run->is_empty) {
        run->window_ns = flr_excess(capture->latest_activity_ns, collector->window_begin_ns);
        collector->study->runs[run->side]++;
    }
    if (collector->study->by_totals) {
        collect_totals(collector);
    }
    for (enum subject_kind kind = 0; kind < SUBJECT_KIND_COUNT && !run->is_empty; kind++) {
        measure_kind(collector, kind);
    }
}

void run_read(struct run *run, const char *name_pattern_or_null, struct symbols *symbols,
              struct study *study, struct profiles *profiles)
{
    run->is_empty = true;
    struct collector collector = {
        .tap = {collect_value, name_series},
        .run = run,
        .study = study,
        .profile = profile_in(study->units.arena, run->side),
        .engine = {.topic = &compared,
                   .context.options.period = WHOLE_PERIOD,
                   .context.options.ranking.has_top = true, /* of 0: the tap has seen each row */
                   .context.selection = {name_pattern_or_null, ID_MAP_OF(char), 0, UINT64_MAX}},
    };
    collector.engine.context.tap = &collector.tap;
    engine_begin(&collector.engine);
    for (size_t kind = 0; kind < SUBJECT_KIND_COUNT; kind++) {
        collector.named[kind] = CATALOG_IN(collector.engine.context.arena, struct named, "names");
    }
    struct input input = input_of_argument(run->path);
    struct naming naming = {
        .symbols = symbols, .kinds = ZONE_KINDS | LOCK_KINDS | KIND(SAMPLE), .without_lines = true};
    read_or_die(
        &input, run->path,
        (struct pass){collect_item, &collector, .naming = naming, .omissions = FLR_OMIT_LOG_TEXT},
        true);
    input_close(&input);
    struct failure failure;
    if (attempt(measure_run, &collector, &failure) != 0) {
        die("%s: %s", name_of_operand(run->path), failure.reason);
    }
    if (collector.profile.all.count > 0) {
        *ARRAY_ADD_IN(study->units.arena, *profiles) = collector.profile;
    }
    engine_release(&collector.engine);
}
