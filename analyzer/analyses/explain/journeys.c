/* journeys.c: the time that each flow took, as working, queued and unknown.
 * A flow is working while any actor works on it, however many do. */
#include "analyzer/analyses/explain/flow.h"

#include "analyzer/support/containers/hash.h"

#include <inttypes.h>
#include <stdlib.h>

#define USUAL_FLOWS 20

static const struct column columns[] = {
    {"flow", "flow", UNIT_ID},
    {"total_ns", "total", UNIT_NANOSECONDS},
    {"working_ns", "working", UNIT_NANOSECONDS},
    {"queued_ns", "queued", UNIT_NANOSECONDS},
    {"unknown_ns", "unknown", UNIT_NANOSECONDS},
    {"threads", "threads", UNIT_COUNT},
    {"processes", "processes", UNIT_COUNT},
    {"begin_ns", "began at", UNIT_TIME},
    {"caveat", "but", UNIT_TEXT},
    {0},
};
const struct table_layout flows_layout = {.kind = "flow",
                                          .title = "Flows",
                                          .columns = columns,
                                          .order = "-total_ns +flow",
                                          .usual_top = USUAL_FLOWS};
static const struct table_layout one_flow_layout = {
    .kind = "flow", .title = "Flow", .columns = columns};

/* A walk through the spans of one flow, by their begins. */
struct sweep {
    struct flows *flows;
    bool makes_steps;
    struct id_map *seen; /* by a hash of an actor or a process, the latest flow that it was in */
    struct journey journey;
    uint64_t worked_until_ns;
    uint64_t covered_until_ns; /* by work, or by what may have been */
    const struct span *out;    /* of the fibers switched out, the one that returns last */
};

static int by_flow_then_begin(const void *first, const void *second)
{
    const struct span *a = first;
    const struct span *b = second;
    return a->flow != b->flow           ? compare_u64(a->flow, b->flow)
           : a->begin_ns != b->begin_ns ? compare_u64(a->begin_ns, b->begin_ns)
           : a->end_ns != b->end_ns     ? compare_u64(a->end_ns, b->end_ns)
                                        : compare_u64(a->actor, b->actor);
}

static bool is_first_sight(struct sweep *sweep, uint64_t process, uint64_t actor, bool of_actor)
{
    const uint64_t key[] = {process, actor, of_actor};
    uint64_t *latest = id_map_put(sweep->seen, hash_bytes(key, sizeof key));
    bool is_first = *latest != sweep->journey.flow;
    *latest = sweep->journey.flow;
    return is_first;
}

/* Any thread may have taken the flow up among its lost events. */
static bool any_hole(const struct flows *flows, uint64_t begin_ns, uint64_t end_ns)
{
    bool found = false;
    for (const struct dump *dump = flows->dumps.items;
         dump < flows->dumps.items + flows->dumps.count; dump++) {
        found |= first_hole(
                     &capture_numbered(flows->context, (size_t)(dump - flows->dumps.items))->holes,
                     ANY_THREAD, shifted(begin_ns, -dump->place.shift_ns),
                     shifted(end_ns, -dump->place.shift_ns)) != NO_HOLE;
    }
    return found;
}

static void queue_until(struct sweep *sweep, uint64_t end_ns)
{
    uint64_t begin_ns = sweep->covered_until_ns;
    if (end_ns <= begin_ns) {
        return;
    }
    bool hole = any_hole(sweep->flows, begin_ns, end_ns);
    sweep->journey.queued_ns += end_ns - begin_ns;
    sweep->journey.hole |= hole;
    if (sweep->makes_steps) {
        bool is_out = sweep->out != NULL && sweep->out->end_ns == end_ns;
        struct step *step = add_step(sweep->flows, is_out ? STEP_SWITCHED_OUT : STEP_QUEUE,
                                     is_out ? sweep->out->dump : 0);
        step->begin_ns = begin_ns;
        step->end_ns = end_ns;
        step->actor = is_out ? sweep->out->actor : 0;
        step->open = is_out && sweep->out->open;
        step->hole = hole;
    }
}

static void take_span(struct sweep *sweep, const struct span *span)
{
    struct journey *journey = &sweep->journey;
    uint32_t process = sweep->flows->dumps.items[span->dump].place.process;
    journey->end_ns = flr_max(journey->end_ns, span->end_ns);
    journey->open |= span->open;
    journey->hole |= span->hole;
    journey->actors += is_first_sight(sweep, process, span->actor, true);
    journey->processes += is_first_sight(sweep, process, 0, false);
    if (span->kind == STEP_SWITCHED_OUT) {
        if (sweep->out == NULL || span->end_ns > sweep->out->end_ns) {
            sweep->out = span;
        }
        return;
    }
    queue_until(sweep, span->begin_ns);
    sweep->covered_until_ns = flr_max(sweep->covered_until_ns, span->end_ns);
    if (span->kind == STEP_WORK) {
        journey->working_ns +=
            flr_excess(span->end_ns, flr_max(span->begin_ns, sweep->worked_until_ns));
        sweep->worked_until_ns = flr_max(sweep->worked_until_ns, span->end_ns);
    }
}

/* A process that had a hand in the flow may have had another, in time that no dump of it covers. */
static void check_window(struct journey *journey, const struct dump *dump)
{
    if (dump->place.from_ns > dump->place.owns_from_ns &&
        journey->begin_ns < shifted(dump->place.from_ns, dump->place.shift_ns) &&
        journey->end_ns >= shifted(dump->place.owns_from_ns, dump->place.shift_ns)) {
        *(dump->place.owns_from_ns == 0 ? &journey->before_window : &journey->hole) = true;
    }
}

static void sum_up(struct sweep *sweep, const struct span *first, const struct span *end)
{
    struct journey *journey = &sweep->journey;
    journey->flow = first->flow;
    journey->begin_ns = sweep->covered_until_ns = first->begin_ns;
    for (const struct span *span = first; span < end; span++) {
        take_span(sweep, span);
    }
    queue_until(sweep, journey->end_ns);
    for (const struct span *span = first; span < end; span++) {
        check_window(journey, &sweep->flows->dumps.items[span->dump]);
    }
    journey->unknown_ns =
        journey->end_ns - journey->begin_ns - journey->working_ns - journey->queued_ns;
}

static void put_caveats(const struct journey *journey, json_object *row)
{
    record_put_bool(row, "before_window", journey->before_window);
    record_put_bool(row, "hole", journey->hole);
    record_put_bool(row, "open", journey->open);
    char *caveat = format_string(
        "%s%s%s", journey->before_window ? ", began before the window" : "",
        journey->hole ? ", crosses a hole" : "", journey->open ? ", has not ended" : "");
    if (caveat[0] != '\0') {
        record_put_string(row, "caveat", caveat + strlen(", "));
    }
    free(caveat);
}

static void put_journey(const struct journey *journey, bool of_several, json_object *row)
{
    record_put_u64(row, "flow", journey->flow);
    record_put_u64(row, "begin_ns", journey->begin_ns);
    record_put_u64(row, "end_ns", journey->end_ns);
    record_put_u64(row, "total_ns", journey->end_ns - journey->begin_ns);
    record_put_u64(row, "working_ns", journey->working_ns);
    record_put_u64(row, "queued_ns", journey->queued_ns);
    record_put_nonzero(row, "unknown_ns", journey->unknown_ns);
    record_put_u64(row, "threads", journey->actors);
    record_put_u64_if(row, "processes", of_several, journey->processes);
    put_caveats(journey, row);
}

static void advise(const struct flows *flows, uint64_t followed, const struct journey *slowest,
                   json_object *notes)
{
    if (flows->spans.count == 0 && followed != 0) {
        list_add_string(notes, "No flow has the id %" PRIu64 ". Leave out --id for a list of them.",
                        followed);
    } else if (flows->spans.count == 0) {
        list_add_string(notes,
                        "The capture has no flows. Call flr_flow(id) where a request is taken up.");
    } else if (followed == 0 && slowest->flow != 0) {
        list_add_string(notes, "To follow the slowest: flightrec show flow FILE%s --id %" PRIu64,
                        flows->dumps.count > 1 ? "..." : "", slowest->flow);
    }
}

void tabulate_journeys(struct flows *flows, const struct analysis_context *context,
                       struct results *results)
{
    uint64_t followed = context->options.flow;
    struct table *table =
        results_add_table(results, followed != 0 ? &one_flow_layout : &flows_layout);
    ARRAY_SORT(flows->spans, by_flow_then_begin);
    struct id_map seen = ID_MAP_IN(flows->arena, uint64_t);
    struct journey slowest = {0};
    for (size_t first = 0, end = 0; first < flows->spans.count; first = end) {
        while (end < flows->spans.count &&
               flows->spans.items[end].flow == flows->spans.items[first].flow) {
            end++;
        }
        struct sweep sweep = {.flows = flows, .makes_steps = followed != 0, .seen = &seen};
        sum_up(&sweep, flows->spans.items + first, flows->spans.items + end);
        const struct journey *journey = &sweep.journey;
        if (!selects_interval(&context->selection, journey->begin_ns, journey->end_ns)) {
            continue;
        }
        if (table_admits_number(table, "total_ns", journey->end_ns - journey->begin_ns)) {
            put_journey(journey, flows->dumps.count > 1, table_add_row(table));
        }
        if (slowest.flow == 0 ||
            journey->end_ns - journey->begin_ns > slowest.end_ns - slowest.begin_ns) {
            slowest = *journey;
        }
    }
    record_put_u64(results->head, "flows", table_total_rows(table));
    advise(flows, followed, &slowest, table->notes);
    if (followed != 0 && slowest.flow != 0) {
        tabulate_timeline(flows, &slowest, context, results);
    }
}
