/* zones.c: zones by name, by prefix and by thread. */
#include "analyzer/analyses/zones/open.h"
#include "analyzer/analyses/zones/zone_times.h"
#include "analyzer/support/containers/array.h"
#include "analyzer/support/containers/catalog.h"

#define MOST_JOINING_STEPS 64 /* it keeps the time for a zone bounded */

struct covered_run {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t covered_ns;
};

/* The time in which at least one of some zones of a thread was open, so that zones which nest or
 * overlap count no instant twice. Ended zones are merged into one run unless a zone that is still
 * open began between them, so memory grows only with the depth.
 * Invariant: an open zone begins either outside each run, or in a last part of it with no gap. */
struct coverage ARRAY_MEMBERS(struct covered_run);

/* The zones that touch the selected range, ended or surely open. Only `show` has it. */
struct in_range {
    uint64_t count;
    uint64_t covered_ns;
};

struct thread_zones {
    struct in_range in_range;
    struct coverage coverage;
    uint64_t thread;
    struct durations totals;
};

struct zones {
    uint64_t unmatched_ends;
    struct zone_times *by_name; /* by the tracker's number for it */
    size_t name_capacity;
    struct id_map in_range;   /* by that number too */
    struct catalog coverages; /* by it and the thread */
    struct id_map by_thread;
    struct catalog by_prefix;
};

#define RANGE_COLUMNS                                 \
    {"range_count", "in range", UNIT_COUNT},          \
    {                                                 \
        "range_ns", "time in range", UNIT_NANOSECONDS \
    }

static const struct column name_columns[] = {{"name", "name", UNIT_TEXT},
                                             RANGE_COLUMNS,
                                             ZONE_TIME_COLUMNS,
                                             {"file", "source", UNIT_SOURCE},
                                             {0}};
static const struct column thread_columns[] = {{"thread", "thread", UNIT_ID},
                                               {"name", "name", UNIT_TEXT},
                                               {"fiber_name", "fiber", UNIT_TEXT},
                                               RANGE_COLUMNS,
                                               ZONE_TIME_COLUMNS,
                                               {0}};

static const struct table_layout name_layout = {
    .kind = "zone", .title = "Zones", .columns = name_columns, .order = "-total_ns -count +name"};
static const struct table_layout prefix_layout = {.kind = "zone_prefix",
                                                  .title = "Zones by prefix",
                                                  .columns = name_columns,
                                                  .order = "-total_ns -count +name"};
static const struct table_layout thread_layout = {.kind = "zone_thread",
                                                  .title = "Zones by thread",
                                                  .columns = thread_columns,
                                                  .order = "-total_ns -count +thread",
                                                  .idle_key = "count"};

/* Zones come in the order that they end. `outer_ns` is the begin of the last zone before this one
 * that the thread still has open, or 0. Returns the time that the zone adds. */
static uint64_t coverage_add(struct arena *arena, struct coverage *coverage, uint64_t begin_ns,
                             uint64_t end_ns, uint64_t outer_ns)
{
    struct covered_run run = {begin_ns, flr_max(begin_ns, end_ns), 0};
    uint64_t replaced_ns = 0;
    while (coverage->count > 0 && coverage->items[coverage->count - 1].begin_ns >= begin_ns) {
        const struct covered_run *inner = &coverage->items[--coverage->count];
        run.end_ns = flr_max(run.end_ns, inner->end_ns);
        replaced_ns += inner->covered_ns;
    }
    struct covered_run *last = coverage->count > 0 ? &coverage->items[coverage->count - 1] : NULL;
    run.covered_ns = flr_excess(run.end_ns, flr_max(begin_ns, last != NULL ? last->end_ns : 0));
    if (last != NULL && (last->begin_ns >= outer_ns || last->end_ns >= begin_ns)) {
        last->end_ns = flr_max(last->end_ns, run.end_ns);
        last->covered_ns += run.covered_ns;
    } else {
        *ARRAY_ADD_IN(arena, *coverage) = run;
    }
    return flr_excess(run.covered_ns, replaced_ns);
}

/* Two runs are kept apart only for an open zone that began between them. That has mostly ended by
 * the time that the next run comes, so a name needs a few runs, however many zones it has.
 * `outer` is the last zone before the newest run that the thread still has open, or NULL. */
static void join_earlier_runs(struct coverage *coverage, const struct zone_tracker *tracker,
                              const struct zone *outer)
{
    for (int steps = 0; coverage->count >= 3 && steps < MOST_JOINING_STEPS; steps++) {
        struct covered_run *runs = &coverage->items[coverage->count - 3];
        if (outer == NULL || outer->begin_ns <= runs[0].begin_ns) {
            runs[0].end_ns = flr_max(runs[0].end_ns, runs[1].end_ns);
            runs[0].covered_ns += runs[1].covered_ns;
            runs[1] = runs[2];
            coverage->count--;
        } else if (outer->begin_ns > runs[1].begin_ns) {
            outer = zone_around(tracker, outer);
        } else {
            break;
        }
    }
}

static void zones_init(void *state, const struct analysis_context *context)
{
    struct zones *zones = state;
    zones->by_thread = ID_MAP_IN(context->arena, struct thread_zones);
    zones->in_range = ID_MAP_IN(context->arena, struct in_range);
    zones->coverages = CATALOG_IN(context->arena, struct coverage, "pairs of zone name and thread");
    zones->by_prefix = CATALOG_IN(context->arena, struct durations, "prefixes of zone names");
    zones->by_prefix.keys.borrows = true;
}

static inline struct thread_zones *zones_of_thread(struct zones *zones, uint64_t thread)
{
    struct thread_zones *entry = id_map_put(&zones->by_thread, thread);
    entry->thread = thread;
    return entry;
}

static inline struct zone_times *times_of_name(struct zones *zones, const struct zone *zone)
{
    if (zone->name >= zones->name_capacity) {
        zones->by_name =
            arena_reserve(zones->by_thread.arena, zones->by_name, &zones->name_capacity,
                          (size_t)zone->name + 1, sizeof *zones->by_name);
    }
    return &zones->by_name[zone->name];
}

static inline void count_zone(struct zones *zones, const struct analysis_context *context,
                              const struct zone *zone, uint64_t end_ns)
{
    durations_add(&zones_of_thread(zones, zone->thread)->totals, zone->begin_ns, end_ns);
    zone_times_add(times_of_name(zones, zone), context, zone, end_ns);
}

static inline bool is_selected(const struct analysis_context *context, const struct zone *zone,
                               uint64_t end_ns)
{
    return selects_zone(&context->selection, zone, end_ns) &&
           selects_name(&context->selection, zone_name(&context->replay->zones, zone));
}

__attribute__((noinline)) static void count_in_range(struct zones *zones,
                                                     const struct analysis_context *context,
                                                     const struct zone *zone, uint64_t end_ns)
{
    const struct selection *selection = &context->selection;
    const struct zone *outer = zone_around(&context->replay->zones, zone);
    uint64_t outer_ns = outer != NULL ? outer->begin_ns : 0;
    uint64_t begin_ns = flr_max(zone->begin_ns, selection->since_ns);
    end_ns = flr_min(end_ns, selection->until_ns);
    struct in_range *of_name = id_map_put(&zones->in_range, zone->name);
    struct thread_zones *thread = zones_of_thread(zones, zone->thread);
    struct coverage *coverage = catalog_put(&zones->coverages, PAIR_KEY(zone->name, zone->thread));
    of_name->count++;
    of_name->covered_ns = saturating_add(
        of_name->covered_ns, coverage_add(context->arena, coverage, begin_ns, end_ns, outer_ns));
    join_earlier_runs(coverage, &context->replay->zones, outer);
    thread->in_range.count++;
    thread->in_range.covered_ns +=
        coverage_add(context->arena, &thread->coverage, begin_ns, end_ns, outer_ns);
    join_earlier_runs(&thread->coverage, &context->replay->zones, outer);
}

static void count_open_in_range(struct zones *zones, const struct analysis_context *context)
{
    size_t cursor = 0;
    for (const struct zone *zone;
         (zone = next_open_zone(&context->replay->zones, &cursor)) != NULL;) {
        struct ending ending = open_zone_ending(context->replay, zone);
        if (!ending.is_uncertain && is_selected(context, zone, ending.end_ns)) {
            zone_times_locate(times_of_name(zones, zone), zone);
            count_in_range(zones, context, zone, ending.end_ns);
        }
    }
}

/* Returns whether these figures differ from the totals, so that people need to be told why. */
static bool put_in_range(const struct in_range *in_range, const struct durations *totals,
                         json_object *row)
{
    record_put_u64(row, "range_count", in_range->count);
    record_put_u64(row, "range_ns", in_range->covered_ns);
    return in_range->count != totals->count || in_range->covered_ns != totals->total_ns;
}

static void explain_totals(struct table *table)
{
    list_add_string(
        table->notes,
        "The count and total are of whole zones that ended, and count nested time again.");
}

static void zones_add(void *state, const struct analysis_context *context,
                      const struct flr_event *event)
{
    struct zones *zones = state;
    const struct zone *zone = replay_ended_zone(context->replay);
    zones->unmatched_ends += is_unmatched_end(context, event);
    if (event->kind == FLR_KIND_THREAD_NAME) {
        if (flr_event_has(event, FLR_FIELD_NAME) && context->options.depth == DEPTH_SUMMARY) {
            zones_of_thread(zones, event->thread);
        }
    } else if (zone != NULL && is_selected(context, zone, event->time_ns)) {
        count_zone(zones, context, zone, event->time_ns);
        if (context->options.depth == DEPTH_FULL) {
            count_in_range(zones, context, zone, event->time_ns);
        }
    }
}

static uint64_t zones_unbalanced(const void *state, const struct replay *replay)
{
    const struct zones *zones = state;
    return replay->zones.handles.count + zones->unmatched_ends;
}

static void add_to_prefixes(struct zones *zones, struct flr_text name,
                            const struct durations *totals)
{
    for (uint32_t length = 1; length < name.length; length++) {
        if (name.bytes[length] == '.') {
            durations_merge(catalog_put(&zones->by_prefix, (struct flr_text){name.bytes, length}),
                            totals);
        }
    }
}

static struct durations all_zones(const struct zones *zones)
{
    struct durations all = {0};
    for (size_t number = 0; number < zones->name_capacity; number++) {
        durations_merge(&all, &zones->by_name[number].lengths.totals);
    }
    return all;
}

static void tabulate_names(struct zones *zones, const struct analysis_context *context,
                           struct results *results)
{
    struct durations all = all_zones(zones);
    struct table *table = results_add_table(results, &name_layout);
    const struct zone_tracker *tracker = &context->replay->zones;
    bool differs = false;
    for (size_t number = 0; number < zones->name_capacity; number++) {
        const struct zone_times *times = &zones->by_name[number];
        const struct in_range *in_range = id_map_find(&zones->in_range, number);
        if (times->lengths.totals.count == 0 && in_range == NULL) {
            continue;
        }
        json_object *row = table_add_row(table);
        record_put_text(row, "name", tracker->names.names[number]);
        zone_times_put(times, tracker, context->options.depth, row);
        if (times->lengths.totals.count > 0) {
            add_to_prefixes(zones, tracker->names.names[number], &times->lengths.totals);
        }
        differs |= in_range != NULL && put_in_range(in_range, &times->lengths.totals, row);
    }
    if (differs) {
        explain_totals(table);
    }
    note_count(table, durations_backwards(&all), "zone",
               "ended before beginning, and added no time");
    note_unmatched(table, zones->unmatched_ends, "zone end", "begin");

    table = results_add_table(results, &prefix_layout);
    for (uint32_t number = 0; number < catalog_count(&zones->by_prefix); number++) {
        json_object *row = table_add_row(table);
        record_put_text(row, "name", catalog_name(&zones->by_prefix, number));
        zone_totals_put(catalog_at(&zones->by_prefix, number), row);
    }
}

static void tabulate_threads(const struct zones *zones, const struct capture *capture,
                             struct results *results)
{
    struct table *table = results_add_table(results, &thread_layout);
    bool differs = false;
    size_t cursor = 0;
    for (const struct thread_zones *entry; (entry = id_map_next(&zones->by_thread, &cursor));) {
        const struct flr_text *name = capture_thread_name(capture, entry->thread);
        json_object *row = table_add_row(table);
        record_put_u64(row, "thread", entry->thread);
        record_put_name(row, "name", name);
        zone_totals_put(&entry->totals, row);
        if (name == NULL) {
            record_put_name(row, "fiber_name", capture_fiber_name(capture, entry->thread));
        }
        differs |= entry->in_range.count > 0
                       ? put_in_range(&entry->in_range, &entry->totals, row)
                       : entry->totals.total_ns > flr_excess(capture->latest_ns, capture->first_ns);
    }
    if (differs) {
        explain_totals(table);
    }
}

static void zones_tabulate(void *state, const struct analysis_context *context,
                           struct results *results)
{
    struct zones *zones = state;
    json_object *head = results->head;
    /* In a summary, what was going on at the end is the news. */
    struct table *open = NULL;
    if (!results->one_topic) {
        open = tabulate_open_zones(context, results);
        record_put(head, "open_zones", json_object_get(open->rows));
    }
    if (context->options.depth == DEPTH_FULL) {
        count_open_in_range(zones, context);
    }
    tabulate_names(zones, context, results);
    tabulate_threads(zones, &context->capture, results);
    if (open == NULL) {
        open = tabulate_open_zones(context, results);
    }

    struct durations all = all_zones(zones);
    uint64_t backwards = durations_backwards(&all);
    record_put_u64(head, "zones", all.count);
    record_put_u64(head, "zone_duration_samples", all.samples);
    record_put_u64(head, "zone_timestamp_regressions", backwards);
    put_evidence(context, head, "zone_duration_evidence", context->capture.unbalanced, backwards);
    record_put_u64(head, "zone_prefixes", catalog_count(&zones->by_prefix));
    record_put_u64(head, "zone_threads", zones->by_thread.count);
    record_put_u64(head, "active_zones", table_total_rows(open));
    record_put_u64(head, "unmatched_zone_ends", zones->unmatched_ends);
}

const struct analysis zones_analysis = {
    .kinds = KIND(ZONE_END) | KIND(THREAD_NAME),
    .replays = REPLAY_ZONES,
    .state_bytes = sizeof(struct zones),
    .sortable = {&name_layout, &thread_layout, &open_zones_layout},
    .init = zones_init,
    .add = zones_add,
    .unbalanced = zones_unbalanced,
    .tabulate = zones_tabulate,
};
