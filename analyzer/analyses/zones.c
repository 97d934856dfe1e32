/* zones.c: zones by name, by prefix and by thread, and the zones still open at the end.
 * Zones pair by id alone. A zone belongs to the thread of its begin and the name at its end. */
#include "analyzer/analyses/analysis.h"
#include "analyzer/analyses/durations.h"
#include "analyzer/analyses/grade.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/samples.h"

#include <stdlib.h>

struct source {
    uint32_t file; /* in `files`, or NO_NAME */
    uint32_t line;
};

struct open_zone {
    uint64_t id;
    uint64_t thread;
    uint64_t begin_ns;
    uint64_t begin_row;
    struct source source;
    uint32_t name;
    bool uncertain;
};

/* All the ended zones of one name or prefix. */
struct named_zones {
    struct flr_text name;
    struct durations durations;
    struct samples samples;
    struct source source; /* of the first to end */
};

struct thread_zones {
    uint64_t thread;
    struct durations durations;
};

struct name_index {
    struct name_table table;
    struct named_zones *entries; /* by number in `table` */
    size_t capacity;
};

struct zones {
    struct id_map open;
    struct id_map threads;
    struct name_index names;
    struct name_table files;
    struct durations all;
    uint64_t unmatched_ends;

    /* The row after the latest hole, in which a zone begun before it may have ended. */
    struct id_map hole_row_by_thread;
    uint64_t hole_row_of_unknown_thread;
};

static uint32_t name_index_intern(struct name_index *index, struct flr_text name)
{
    uint32_t known = index->table.count;
    uint32_t number = name_table_intern(&index->table, name);
    if (number == known) {
        index->entries = array_reserve(index->entries, &index->capacity, (size_t)number + 1,
                                       sizeof *index->entries);
        index->entries[number].name = index->table.names[number];
    }
    return number;
}

static void name_index_release(struct name_index *index)
{
    for (uint32_t number = 0; number < index->table.count; number++) {
        samples_release(&index->entries[number].samples);
    }
    free(index->entries);
    name_table_release(&index->table);
}

static void zones_init(void *state)
{
    struct zones *zones = state;
    zones->open = ID_MAP_OF(struct open_zone);
    zones->threads = ID_MAP_OF(struct thread_zones);
    zones->hole_row_by_thread = ID_MAP_OF(uint64_t);
}

static struct thread_zones *thread_entry(struct zones *zones, uint64_t thread)
{
    struct thread_zones *entry = id_map_put(&zones->threads, thread);
    entry->thread = thread;
    return entry;
}

static void begin_zone(struct zones *zones, const struct flr_event *event, uint64_t row)
{
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    if (id == 0) {
        return;
    }
    struct flr_text name = flr_event_has(event, FLR_FIELD_NAME)
                               ? flr_event_text(event, FLR_FIELD_NAME)
                               : text_of("<zone>");
    struct source source = {NO_NAME, (uint32_t)flr_event_u64(event, FLR_FIELD_LINE)};
    if (flr_event_has(event, FLR_FIELD_FILE)) {
        source.file = name_table_intern(&zones->files, flr_event_text(event, FLR_FIELD_FILE));
    }
    struct open_zone *zone = id_map_put(&zones->open, id);
    *zone = (struct open_zone){.id = id,
                               .thread = event->thread,
                               .begin_ns = event->time_ns,
                               .begin_row = row,
                               .source = source,
                               .name = name_index_intern(&zones->names, name),
                               .uncertain = event->uncertain};
}

static void end_zone(struct zones *zones, const struct flr_event *event, bool keep_sample)
{
    struct open_zone zone;
    if (!id_map_take(&zones->open, flr_event_u64(event, FLR_FIELD_ID), &zone)) {
        zones->unmatched_ends++;
        return;
    }
    struct durations interval = durations_of_interval(zone.begin_ns, event->time_ns);
    struct named_zones *named = &zones->names.entries[zone.name];
    if (named->durations.count == 0) {
        named->source = zone.source;
    }
    if (keep_sample && interval.samples > 0) {
        samples_add(&named->samples, interval.total_ns);
    }
    durations_merge(&named->durations, &interval);
    durations_merge(&thread_entry(zones, zone.thread)->durations, &interval);
    durations_merge(&zones->all, &interval);
}

static void zones_add(void *state, const struct analysis_context *context,
                      const struct flr_event *event)
{
    struct zones *zones = state;
    uint64_t row = context->capture.events;
    if (event->gap.count > 0) {
        *(uint64_t *)id_map_put(&zones->hole_row_by_thread, event->gap.thread) = row;
    }
    if (context->capture.losses.unmarked_at_this_row > 0) {
        zones->hole_row_of_unknown_thread = row;
    }
    bool named = flr_event_has(event, FLR_FIELD_NAME);
    if (event->kind == FLR_KIND_ZONE_BEGIN) {
        begin_zone(zones, event, row);
    } else if (event->kind == FLR_KIND_ZONE_END) {
        end_zone(zones, event, !context->options.verdict_only);
    } else if (event->kind == FLR_KIND_ZONE_NAME && named) {
        struct open_zone *zone = id_map_find(&zones->open, flr_event_u64(event, FLR_FIELD_ID));
        if (zone != NULL) {
            zone->name = name_index_intern(&zones->names, flr_event_text(event, FLR_FIELD_NAME));
        }
    } else if (event->kind == FLR_KIND_THREAD_NAME && named) {
        thread_entry(zones, event->thread);
    }
}

static uint64_t zones_unbalanced(const void *state)
{
    const struct zones *zones = state;
    return zones->open.count + zones->unmatched_ends;
}

static void put_source(const struct zones *zones, json_object *row, struct source source)
{
    if (source.file != NO_NAME) {
        record_put_text(row, "file", zones->files.names[source.file]);
        record_put_u64(row, "line", source.line);
    }
}

/* The format takes a zone's percentiles at a lower index than those of its other analyses. */
static uint64_t percentile(const struct samples *samples, uint64_t count, uint64_t percent)
{
    return count > 0 ? samples_at_rank(samples, (count - 1) * percent / 100) : 0;
}

static void put_durations(json_object *row, const struct durations *durations,
                          const struct samples *samples_or_null)
{
    record_put_u64(row, "count", durations->count);
    record_put_u64(row, "duration_samples", durations->samples);
    record_put_u64(row, "total_ns", durations->total_ns);
    record_put_u64(row, "mean_ns", durations_mean(durations));
    record_put_u64(row, "min_ns", durations->min_ns);
    if (samples_or_null != NULL) {
        record_put_u64(row, "p50_ns", percentile(samples_or_null, durations->samples, 50));
        record_put_u64(row, "p90_ns", percentile(samples_or_null, durations->samples, 90));
        record_put_u64(row, "p99_ns", percentile(samples_or_null, durations->samples, 99));
    }
    record_put_u64(row, "max_ns", durations->max_ns);
}

/* People are shown whichever of these a table's rows have. */
static const struct column duration_columns[] = {
    {"thread", "thread", UNIT_ID},
    {"name", "name", UNIT_TEXT},
    {"count", "count", UNIT_COUNT},
    {"total_ns", "total", UNIT_NANOSECONDS},
    {"mean_ns", "mean", UNIT_NANOSECONDS},
    {"p50_ns", "p50", UNIT_NANOSECONDS},
    {"p90_ns", "p90", UNIT_NANOSECONDS},
    {"p99_ns", "p99", UNIT_NANOSECONDS},
    {"max_ns", "max", UNIT_NANOSECONDS},
    {"file", "source", UNIT_SOURCE},
    {0},
};

static int by_time_then_name(const void *first, const void *second)
{
    const struct named_zones *a = first;
    const struct named_zones *b = second;
    int order = durations_rank(&a->durations, &b->durations);
    return order != 0 ? order : text_compare(a->name, b->name);
}

/* Sets `total_rows` to the number of names with an ended zone, and adds the first `top`. */
static void tabulate_names(const struct zones *zones, const struct name_index *index, uint64_t top,
                           struct table *table)
{
    bool whole_names = index == &zones->names;
    struct named_zones *ranked = allocate_zeroed(index->table.count, sizeof *ranked);
    for (uint32_t number = 0; number < index->table.count; number++) {
        if (index->entries[number].durations.count > 0) {
            ranked[table->total_rows++] = index->entries[number];
        }
    }
    qsort(ranked, table->total_rows, sizeof *ranked, by_time_then_name);
    for (size_t i = 0; i < table->total_rows && i < top; i++) {
        json_object *row = table_add_row(table);
        record_put_text(row, "name", ranked[i].name);
        put_durations(row, &ranked[i].durations, whole_names ? &ranked[i].samples : NULL);
        if (whole_names) {
            put_source(zones, row, ranked[i].source);
        }
    }
    free(ranked);
}

static void tabulate_zones(const struct zones *zones, const struct analysis_context *context,
                           struct findings *findings)
{
    static const struct table_layout layout = {"zone", "Zones", duration_columns, 0};
    struct table *table = findings_add_table(findings, &layout);
    tabulate_names(zones, &zones->names, context->options.top, table);
    uint64_t backwards = zones->all.count - zones->all.samples;
    if (backwards > 0) {
        list_add_string(table->notes,
                        "Left out of the times: %s zone%s that ended before beginning.",
                        spell_count(backwards).text, plural(backwards));
    }
    if (zones->unmatched_ends > 0) {
        list_add_string(table->notes, "Left out: %s zone end%s with no begin.%s",
                        spell_count(zones->unmatched_ends).text, plural(zones->unmatched_ends),
                        context->capture.sequence.missing > 0
                            ? " That is expected when the begin predates the window."
                            : "");
    }
}

/* Returns how many prefixes there are. */
static uint64_t tabulate_prefixes(const struct zones *zones, uint64_t top,
                                  struct findings *findings)
{
    static const struct table_layout layout = {"zone_prefix", "Zones by prefix", duration_columns,
                                               0};
    struct name_index prefixes = {.table.borrows = true};
    for (uint32_t number = 0; number < zones->names.table.count; number++) {
        const struct named_zones *named = &zones->names.entries[number];
        for (uint32_t length = 1; length < named->name.length; length++) {
            if (named->name.bytes[length] == '.') {
                uint32_t prefix =
                    name_index_intern(&prefixes, (struct flr_text){named->name.bytes, length});
                durations_merge(&prefixes.entries[prefix].durations, &named->durations);
            }
        }
    }
    struct table *table = findings_add_table(findings, &layout);
    tabulate_names(zones, &prefixes, top, table);
    name_index_release(&prefixes);
    return table->total_rows;
}

static int by_time_then_thread(const void *first, const void *second)
{
    const struct thread_zones *a = first;
    const struct thread_zones *b = second;
    int order = durations_rank(&a->durations, &b->durations);
    return order != 0 ? order : compare_u64(a->thread, b->thread);
}

static void tabulate_threads(const struct zones *zones, const struct analysis_context *context,
                             struct findings *findings)
{
    static const struct table_layout layout = {"zone_thread", "Zones by thread", duration_columns,
                                               0};
    struct table *table = findings_add_table(findings, &layout);
    table->total_rows = zones->threads.count;
    struct thread_zones *ranked = id_map_sorted(&zones->threads, by_time_then_thread);
    for (size_t i = 0; i < zones->threads.count && i < context->options.top; i++) {
        json_object *row = table_add_row(table);
        capture_put_thread(&context->capture, row, ranked[i].thread, "name");
        put_durations(row, &ranked[i].durations, NULL);
    }
    free(ranked);
}

static int by_thread_then_outermost(const void *first, const void *second)
{
    const struct open_zone *a = first;
    const struct open_zone *b = second;
    return a->thread != b->thread       ? compare_u64(a->thread, b->thread)
           : a->begin_ns != b->begin_ns ? compare_u64(a->begin_ns, b->begin_ns)
                                        : compare_u64(a->begin_row, b->begin_row);
}

static bool may_have_ended(const struct zones *zones, const struct open_zone *zone)
{
    const uint64_t *hole_row = id_map_find(&zones->hole_row_by_thread, zone->thread);
    return zone->uncertain || (hole_row != NULL && *hole_row > zone->begin_row) ||
           zones->hole_row_of_unknown_thread > zone->begin_row;
}

static void put_open_zone(const struct zones *zones, const struct capture *capture,
                          const struct open_zone *zone, json_object *row)
{
    record_put_text(row, "name", zones->names.table.names[zone->name]);
    record_put_u64(row, "id", zone->id);
    capture_put_thread(capture, row, zone->thread, "thread_name");
    record_put_u64(row, "begin_ns", zone->begin_ns);
    record_put_u64(row, "age_ns", saturating_subtract(capture->latest_ns, zone->begin_ns));
    put_source(zones, row, zone->source);
}

static void tabulate_open(const struct zones *zones, const struct analysis_context *context,
                          struct findings *findings)
{
    static const struct column columns[] = {
        {"thread", "thread", UNIT_ID},
        {"thread_name", "name", UNIT_TEXT},
        {"name", "zone", UNIT_TEXT},
        {"age_ns", "open for", UNIT_NANOSECONDS},
        {"uncertain", "uncertain", UNIT_FLAG},
        {"file", "source", UNIT_SOURCE},
        {0},
    };
    static const struct table_layout layout = {.title = "Zones still open at the end",
                                               .columns = columns};
    const struct capture *capture = &context->capture;
    struct table *table = findings_add_table(findings, &layout);
    table->total_rows = zones->open.count;
    record_put(findings->head, "open_zones", json_object_get(table->rows));

    /* These captures may lack their last rows, and no hole would show it. */
    bool end_is_unsure =
        capture_grade(capture, NULL) == GRADE_DAMAGED || capture->report.dropped_events > 0;
    uint64_t cause_thread = 0;
    record_get_u64(capture->origin, "cause_thread", &cause_thread);
    struct open_zone *open = id_map_sorted(&zones->open, by_thread_then_outermost);
    uint64_t room = context->options.top;
    bool any_uncertain = false;
    /* The thread that caused the dump comes first, so that `top` cuts it last. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < zones->open.count && room > 0; i++) {
            if ((open[i].thread == cause_thread) == (pass == 0)) {
                bool uncertain = end_is_unsure || may_have_ended(zones, &open[i]);
                json_object *row = table_add_row(table);
                put_open_zone(zones, capture, &open[i], row);
                record_put_bool(row, "uncertain", uncertain);
                any_uncertain |= uncertain;
                room--;
            }
        }
    }
    free(open);
    if (any_uncertain) {
        list_add_string(table->notes, "An uncertain zone may have ended among the lost events.");
    }
}

static void zones_tabulate(void *state, const struct analysis_context *context,
                           struct findings *findings)
{
    const struct zones *zones = state;
    const struct capture *capture = &context->capture;
    tabulate_open(zones, context, findings);
    tabulate_zones(zones, context, findings);
    uint64_t prefixes = tabulate_prefixes(zones, context->options.top, findings);
    tabulate_threads(zones, context, findings);

    json_object *head = findings->head;
    uint64_t backwards = zones->all.count - zones->all.samples;
    record_put_u64(head, "zones", zones->all.count);
    record_put_u64(head, "zone_duration_samples", zones->all.samples);
    record_put_u64(head, "zone_timestamp_regressions", backwards);
    record_put_string(head, "zone_duration_evidence",
                      evidence(capture_status(capture, capture->unbalanced), backwards));
    record_put_u64(head, "zone_prefixes", prefixes);
    record_put_u64(head, "zone_threads", zones->threads.count);
    record_put_u64(head, "active_zones", zones->open.count);
    record_put_u64(head, "unmatched_zone_ends", zones->unmatched_ends);
}

static void zones_release(void *state)
{
    struct zones *zones = state;
    id_map_release(&zones->open);
    id_map_release(&zones->threads);
    id_map_release(&zones->hole_row_by_thread);
    name_index_release(&zones->names);
    name_table_release(&zones->files);
}

const struct analysis zones_analysis = {
    .kinds = EVERY_KIND, /* any row may follow a hole */
    .state_bytes = sizeof(struct zones),
    .init = zones_init,
    .add = zones_add,
    .unbalanced = zones_unbalanced,
    .tabulate = zones_tabulate,
    .release = zones_release,
};
