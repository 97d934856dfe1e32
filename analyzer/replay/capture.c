#include "analyzer/replay/capture.h"

#include "analyzer/input/naming/named.h"
#include "analyzer/support/numbers.h"
#include "analyzer/support/strict_json.h"

#include <stdlib.h>
#include <string.h>

#define MOST_POOLS 2048       /* more than the recorder follows */
#define MOST_POOL_STACKS 4096 /* more than it lists */

void capture_init(struct capture *capture)
{
    *capture = (struct capture){0}; /* it may be released, should the next line give up */
    struct arena *arena = arena_new();
    *capture = (struct capture){.arena = arena,
                                .thread_names = ID_MAP_IN(arena, uint32_t),
                                .fiber_names = ID_MAP_IN(arena, uint32_t),
                                .names = NAME_TABLE_IN(arena, "thread and fiber names")};
    holes_init(&capture->holes, arena);
    totals_init(&capture->totals, arena);
    thread_states_init(&capture->thread_states, arena);
}

/* Returns how many events are missing just before this one. */
static uint64_t follow_sequence(struct sequence *sequence, uint64_t seq)
{
    if (seq == 0) {
        return 0;
    }
    if (sequence->sequenced++ == 0) {
        sequence->first = seq;
    }
    if (seq <= sequence->last && sequence->regressions++ == 0) {
        sequence->first_regression = seq;
    }
    uint64_t jump = flr_excess(seq - 1, sequence->last);
    sequence->gaps += jump > 0;
    sequence->missing = saturating_add(sequence->missing, jump);
    sequence->last = seq;
    return jump;
}

static void place_losses(struct capture *capture, const struct flr_event *event, uint64_t jump)
{
    struct losses *losses = &capture->losses;
    const struct flr_gap *gap = &event->gap;
    uint64_t now_ns = event->time_ns != 0 ? event->time_ns : capture->last_ns;
    losses->time_before_row_ns = capture->last_ns;
    losses->unreadable_at_this_row = capture->unreadable - losses->unreadable_placed;
    losses->unreadable_placed = capture->unreadable;
    if (gap->count > 0) {
        losses->marked[gap->cause] = saturating_add(losses->marked[gap->cause], gap->count);
        holes_add(&capture->holes, gap->thread, capture->events, gap->since_ns, now_ns);
        if (gap->count > jump) {
            losses->overstated_seq = event->seq;
        }
    }
    uint64_t unmarked = flr_excess(jump, gap->count);
    if (!losses->window_began && capture->events > 1 && !event->carried) {
        losses->window_began = true;
        losses->before_window = unmarked;
        losses->window_start_ns = unmarked > 0 ? now_ns : 0;
        unmarked = 0;
    }
    if (unmarked > 0 && losses->unmarked == 0) {
        losses->first_unmarked_seq = event->seq;
    }
    if (unmarked > 0 || losses->unreadable_at_this_row > 0) {
        holes_add(&capture->holes, ANY_THREAD, capture->events, capture->last_ns, now_ns);
    }
    losses->unmarked = saturating_add(losses->unmarked, unmarked);
    losses->unmarked_at_this_row = unmarked;
}

static void inherit_damage(struct capture *capture, struct flr_text damage)
{
    if (damage.length > 0 && capture->inherited_damage == NULL) {
        capture->inherited_damage = format_string("%.*s", (int)damage.length, damage.bytes);
    }
}

static void add_start(struct capture *capture, const struct flr_event *event)
{
    if (capture->sequence.starts++ == 0) {
        capture->sequence.start_seq = event->seq;
        capture->opens_with_start = capture->events == 1;
    }
    if (!is_flightrecs(capture) && event->extra.length > 0) {
        capture->start = start_of(parse_extra(event->extra));
    }
}

static inline void follow_time(struct capture *capture, const struct flr_event *event)
{
    if (capture->first_ns == 0) {
        capture->first_ns = event->time_ns;
    }
    if (capture->begin_ns == 0 || event->kind == FLR_KIND_START) {
        capture->begin_ns = event->time_ns;
    }
    capture->last_ns = event->time_ns;
    capture->latest_ns = flr_max(capture->latest_ns, event->time_ns);
    /* The recorder adds a thread's name when it dumps, or notices that the thread has ended. */
    bool may_be_added = event->kind == FLR_KIND_APP_INFO
                            ? event->extra.length > 0
                            : event->kind == FLR_KIND_THREAD_NAME && is_flightrecs(capture);
    if (!may_be_added) {
        capture->latest_activity_ns = flr_max(capture->latest_activity_ns, event->time_ns);
    }
}

static void take_name(struct capture *capture, struct id_map *names, uint64_t id,
                      const struct flr_event *event)
{
    if (flr_event_has(event, FLR_FIELD_NAME)) {
        uint32_t name = name_table_intern(&capture->names, flr_event_text(event, FLR_FIELD_NAME));
        *(uint32_t *)id_map_put(names, id) = name;
    }
}

/* A slice can have every event and still end before the crash, and then its cause was replaced. */
static bool stops_short(const struct capture *capture, const struct slice *slice)
{
    return slice->left_out_after > 0 ||
           (slice->source_cause != NULL && capture->start.cause != NULL &&
            !has_cause(&capture->start, slice->source_cause));
}

/* Whether a part of the latest row is there and is wanted. Its record then outlasts the row. */
static bool keeps(struct capture *capture, json_object *record, bool is_wanted)
{
    if (record != NULL && is_wanted) {
        value_keep(capture->arena, json_object_get(record));
        record_sort_keys(record); /* so that a file saved with another key order reads the same */
    }
    return record != NULL && is_wanted;
}

static void add_last_words(struct capture *capture, const struct metadata *row)
{
    struct last_words *words = &capture->last_words;
    if (keeps(capture, row->abort.record, words->abort.record == NULL)) {
        words->abort = row->abort;
    }
    if (keeps(capture, row->failed_call.record, words->calls.count < MOST_TROUBLES)) {
        *ARRAY_ADD_IN(capture->arena, words->calls) = row->failed_call;
    }
    if (keeps(capture, row->failed_child.record, words->children.count < MOST_TROUBLES)) {
        *ARRAY_ADD_IN(capture->arena, words->children) = row->failed_child;
    }
    if (keeps(capture, row->stderr_line.record, words->lines.count < MOST_STDERR_LINES)) {
        *ARRAY_ADD_IN(capture->arena, words->lines) = row->stderr_line;
    }
    for (size_t i = 0; row->later_stderr != NULL && i < json_object_array_length(row->later_stderr);
         i++) {
        struct flr_text line = value_as_text(json_object_array_get_idx(row->later_stderr, i));
        if (line.length > 0 && words->later_lines.count < MOST_STDERR_LINES) {
            *ARRAY_ADD_IN(capture->arena, words->later_lines) =
                text_copy_in(capture->arena, line).bytes;
        }
    }
}

static void add_metadata(struct capture *capture, const struct metadata *row)
{
    inherit_damage(capture, row->damage);
    add_last_words(capture, row);
    thread_states_add(&capture->thread_states, row);
    if (row->unavailable.what != NULL) {
        capture->lacks_allocations |= strcmp(row->unavailable.what, "allocations") == 0;
        if (!capture->lacks_holds && strcmp(row->unavailable.what, "every_hold") == 0) {
            capture->lacks_holds = true;
            totals_mark_partial(&capture->totals, FLR_TOTAL_HOLD); /* which come before this row */
        }
    }
    capture->is_cut_short |= stops_short(capture, &row->slice);
    bool closes_slice =
        row->slice.record != NULL && json_object_object_length(row->slice.record) > 0;
    if (keeps(capture, row->slice.record, closes_slice && capture->slice.record == NULL)) {
        capture->slice = row->slice;
    }
    if (keeps(capture, row->crash.record, capture->crash.record == NULL)) {
        capture->crash = row->crash;
    }
    if (keeps(capture, row->handed_fault.record, capture->handed_fault.record == NULL)) {
        capture->handed_fault = row->handed_fault;
    }
    if (keeps(capture, row->recorder.record, capture->recorder.record == NULL)) {
        capture->recorder = row->recorder;
    }
    if (keeps(capture, row->history_span.record, capture->history.record == NULL)) {
        capture->history = row->history_span;
    }
    if (keeps(capture, row->import.record, capture->import.record == NULL)) {
        capture->import = row->import;
    }
    if (keeps(capture, row->unavailable.record, capture->shortfall_count < MOST_TROUBLES)) {
        capture->shortfalls[capture->shortfall_count++] = row->unavailable;
    }
    if (keeps(capture, row->pool, capture->pools.count < MOST_POOLS)) {
        *ARRAY_ADD_IN(capture->arena, capture->pools) = whole_pool_of(row->pool);
    }
    if (keeps(capture, row->pool_stack, capture->pool_stacks.count < MOST_POOL_STACKS)) {
        *ARRAY_ADD_IN(capture->arena, capture->pool_stacks) = pool_stack_of(row->pool_stack);
    }
    if (keeps(capture, row->clock_jump.record, capture->clock_jump_count < MOST_TROUBLES)) {
        capture->clock_jumps[capture->clock_jump_count++] = row->clock_jump;
    }
}

static void add_totals(struct capture *capture, const struct flr_event *event)
{
    struct totals_row row;
    if (totals_row_of(capture->row.totals, &row)) {
        totals_add(&capture->totals, &row,
                   event_was_named(event) ? flr_event_text(event, FLR_FIELD_NAME)
                                          : flr_text_of(row.name != NULL ? row.name : ""));
    }
}

static inline void take_metadata(struct capture *capture, const struct flr_event *event)
{
    if (capture->row.record != NULL) {
        json_object_put(capture->row.record);
        capture->row = (struct metadata){0};
    }
    if (event->extra.length > 0 && FLR_BIT(event->kind) & (KIND(APP_INFO) | KIND(THREAD_NAME)) &&
        !flr_is_collected(event)) {
        capture->row = metadata_of(event->extra);
    }
}

static void add_event(struct capture *capture, const struct flr_event *event)
{
    capture->events++;
    capture->history_events += event->history;
    take_metadata(capture, event);
    capture->previous_row_ns = capture->row_ns;
    capture->row_ns = event->time_ns;
    place_losses(capture, event, follow_sequence(&capture->sequence, event->seq));
    if (event->time_ns != 0) {
        follow_time(capture, event);
    }
    if (event->kind == FLR_KIND_START) {
        add_start(capture, event);
    } else if (event->kind == FLR_KIND_STOP) {
        capture->sequence.stops++;
        capture->sequence.stop_seq = event->seq;
    } else if (capture_row_names_thread(capture, event)) {
        take_name(capture, &capture->thread_names, event->thread, event);
    } else if (event->kind == FLR_KIND_FIBER_NAME || event->kind == FLR_KIND_FIBER_ENTER) {
        if (flr_event_has(event, FLR_FIELD_ID)) {
            take_name(capture, &capture->fiber_names, flr_event_u64(event, FLR_FIELD_ID), event);
        }
    } else if (event->kind == FLR_KIND_APP_INFO && capture->row.record != NULL) {
        add_metadata(capture, &capture->row);
        add_totals(capture, event);
    }
}

void capture_add_in_full(struct capture *capture, const struct flr_item *item)
{
    capture->is_steady = false;
    if (item->type == FLR_ITEM_DAMAGE) {
        if (capture->unreadable++ == 0) {
            capture->first_unreadable = format_string("%s", item->problem);
        }
        return;
    }
    capture->rows_follow_report |= capture->reports > 0;
    if (item->type == FLR_ITEM_EVENT) {
        add_event(capture, item->event);
        const struct losses *losses = &capture->losses;
        capture->is_steady = losses->window_began && losses->unmarked_at_this_row == 0 &&
                             losses->unreadable_at_this_row == 0 && capture->row.record == NULL &&
                             capture->begin_ns != 0 && capture->sequence.last - 1 < INT64_MAX;
    } else if (item->type == FLR_ITEM_REPORT) {
        capture->reports++;
        inherit_damage(capture, item->report->damage);
        capture->report = *item->report;
        capture->report.damage = capture->report.extra = flr_text_of("");
    }
}

void capture_release(struct capture *capture)
{
    json_object_put(capture->start.record);
    json_object_put(capture->row.record);
    free(capture->first_unreadable);
    free(capture->inherited_damage);
    arena_release(capture->arena);
}

const struct whole_pool *capture_pool(const struct capture *capture, struct flr_text name)
{
    for (size_t i = 0; i < capture_pool_count(capture); i++) {
        if (flr_text_equal(capture->pools.items[i].name, name)) {
            return &capture->pools.items[i];
        }
    }
    return NULL;
}

struct start capture_placing_start(const struct capture *capture)
{
    return is_flightrecs(capture) ? capture->start : start_of(capture->import.record);
}

void capture_adopt_thread_names(struct capture *capture, const struct capture *survey)
{
    size_t cursor = 0;
    for (const uint32_t *name; (name = id_map_next(&survey->thread_names, &cursor)) != NULL;) {
        uint32_t adopted = name_table_intern(&capture->names, survey->names.names[*name]);
        uint64_t thread = id_map_id_before(&survey->thread_names, cursor);
        *(uint32_t *)id_map_put(&capture->thread_names, thread) = adopted;
    }
}

const struct flr_text *capture_thread_name(const struct capture *capture, uint64_t thread)
{
    const uint32_t *name = id_map_find(&capture->thread_names, thread);
    return name != NULL ? &capture->names.names[*name] : NULL;
}

const struct flr_text *capture_any_thread_name(const struct capture *capture, uint64_t thread)
{
    const struct flr_text *name = capture_thread_name(capture, thread);
    const struct flr_thread_row *row = latest_thread_state(&capture->thread_states, thread);
    return name == NULL && row != NULL && row->name.length > 0 ? &row->name : name;
}

const struct flr_text *capture_fiber_name(const struct capture *capture, uint64_t fiber)
{
    const uint32_t *name = id_map_find(&capture->fiber_names, fiber);
    return name != NULL ? &capture->names.names[*name] : NULL;
}

const struct flr_text *capture_actor_name(const struct capture *capture, uint64_t thread_or_fiber)
{
    const struct flr_text *name = capture_thread_name(capture, thread_or_fiber);
    return name != NULL ? name : capture_fiber_name(capture, thread_or_fiber);
}

void capture_put_thread(const struct capture *capture, json_object *record, uint64_t thread)
{
    record_put_u64(record, "thread", thread);
    record_put_name(record, "thread_name", capture_actor_name(capture, thread));
}

/* A process that hangs does nothing for a long time before its dump is asked for, so that time
 * counts. The time that the dump took does not. */
uint64_t capture_end_ns(const struct capture *capture)
{
    uint64_t cause_ns = capture->start.cause_time_ns;
    return flr_max(cause_ns != 0 ? cause_ns : capture->latest_ns, capture->latest_activity_ns);
}

uint64_t capture_crash_ns(const struct capture *capture, uint64_t *thread)
{
    const struct start *start = &capture->start;
    if (!has_cause(start, "crash")) {
        return UINT64_MAX;
    }
    *thread = start->cause_thread;
    return start->cause_time_ns != 0 ? start->cause_time_ns : UINT64_MAX;
}

uint64_t capture_last_moment_ns(const struct capture *capture)
{
    return flr_min(capture_crash_ns(capture, &(uint64_t){0}), capture->latest_activity_ns);
}

uint64_t capture_window_start_ns(const struct capture *capture)
{
    return capture->losses.before_window > 0 && capture->report.has_ledger
               ? capture->report.window_start_ns
               : capture->losses.window_start_ns;
}

uint64_t capture_history_start_ns(const struct capture *capture)
{
    /* A time of 0 is one that is not given. */
    uint64_t since_ns =
        flr_min(capture->history.events_since_ns - 1, capture->history.totals_since_ns - 1) + 1;
    since_ns = since_ns != 0 ? flr_max(since_ns, capture->first_ns) : 0;
    return since_ns < capture_window_start_ns(capture) ? since_ns : 0;
}

uint64_t capture_marked_losses(const struct capture *capture)
{
    uint64_t total = 0;
    for (size_t cause = 0; cause < FLR_LOSS_COUNT; cause++) {
        total = saturating_add(total, capture->losses.marked[cause]);
    }
    return total;
}
