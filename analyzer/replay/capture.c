#include "analyzer/replay/capture.h"

#include "analyzer/support/numbers.h"
#include "analyzer/support/strict_json.h"

#include <stdlib.h>
#include <string.h>

void capture_init(struct capture *capture)
{
    *capture = (struct capture){.thread_names = ID_MAP_OF(uint32_t),
                                .fiber_names = ID_MAP_OF(uint32_t),
                                .names.noun = "thread and fiber names"};
    holes_init(&capture->holes);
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
    if (capture->origin == NULL && event->extra.length > 0) {
        capture->origin = parse_extra(event->extra);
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
                            : event->kind == FLR_KIND_THREAD_NAME && capture->origin != NULL;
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
static bool stops_short(const struct capture *capture, json_object *slice)
{
    uint64_t left_out = 0;
    record_get_u64(slice, "left_out_after", &left_out);
    const char *source_cause = record_get_string(slice, "source_cause");
    const char *cause = record_get_string(capture->origin, "cause");
    return left_out > 0 ||
           (source_cause != NULL && cause != NULL && strcmp(source_cause, cause) != 0);
}

static void note_unavailable(struct capture *capture, json_object *facility)
{
    const char *what = record_get_string(facility, "what");
    capture->lacks_allocations |= what != NULL && strcmp(what, "allocations") == 0;
    capture->lacks_holds |= what != NULL && strcmp(what, "every_hold") == 0;
}

static void add_event(struct capture *capture, const struct flr_event *event)
{
    capture->events++;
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
    } else if (event->kind == FLR_KIND_APP_INFO && event->extra.length > 0) {
        json_object *members = parse_extra(event->extra);
        inherit_damage(capture, value_as_text(record_get(members, "damage", json_type_string)));
        note_unavailable(capture, record_get(members, "unavailable", json_type_object));
        json_object *slice = record_get(members, "slice", json_type_object);
        capture->is_cut_short |= stops_short(capture, slice);
        if (capture->slice == NULL && slice != NULL && json_object_object_length(slice) > 0) {
            capture->slice = json_object_get(slice);
        }
        json_object *import = record_get(members, "import", json_type_object);
        if (capture->import == NULL && import != NULL) {
            capture->import = json_object_get(import);
            record_sort_keys(import);
        }
        json_object_put(members);
    }
}

void capture_add(struct capture *capture, const struct flr_item *item)
{
    if (item->type == FLR_ITEM_DAMAGE) {
        if (capture->unreadable++ == 0) {
            capture->first_unreadable = format_string("%s", item->problem);
        }
        return;
    }
    capture->rows_follow_report |= capture->reports > 0;
    if (item->type == FLR_ITEM_EVENT) {
        add_event(capture, item->event);
    } else if (item->type == FLR_ITEM_REPORT) {
        capture->reports++;
        inherit_damage(capture, item->report->damage);
        capture->report = *item->report;
        capture->report.damage = capture->report.extra = flr_text_of("");
    }
}

void capture_release(struct capture *capture)
{
    json_object_put(capture->origin);
    json_object_put(capture->slice);
    json_object_put(capture->import);
    free(capture->first_unreadable);
    free(capture->inherited_damage);
    id_map_release(&capture->thread_names);
    id_map_release(&capture->fiber_names);
    holes_release(&capture->holes);
    name_table_release(&capture->names);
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

const struct flr_text *capture_fiber_name(const struct capture *capture, uint64_t fiber)
{
    const uint32_t *name = id_map_find(&capture->fiber_names, fiber);
    return name != NULL ? &capture->names.names[*name] : NULL;
}

void capture_put_thread(const struct capture *capture, json_object *record, uint64_t thread)
{
    record_put_u64(record, "thread", thread);
    const struct flr_text *name = capture_thread_name(capture, thread);
    name = name != NULL ? name : capture_fiber_name(capture, thread);
    if (name != NULL) {
        record_put_text(record, "thread_name", *name);
    }
}

/* A process that hangs does nothing for a long time before its dump is asked for, so that time
 * counts. The time that the dump took does not. */
uint64_t capture_end_ns(const struct capture *capture)
{
    uint64_t end_ns = capture->latest_ns;
    record_get_u64(capture->origin, "cause_time_ns", &end_ns);
    return flr_max(end_ns, capture->latest_activity_ns);
}

uint64_t capture_crash_ns(const struct capture *capture, uint64_t *thread)
{
    const char *cause = record_get_string(capture->origin, "cause");
    uint64_t crash_ns = UINT64_MAX;
    if (cause != NULL && strcmp(cause, "crash") == 0) {
        record_get_u64(capture->origin, "cause_time_ns", &crash_ns);
        record_get_u64(capture->origin, "cause_thread", thread);
    }
    return crash_ns;
}

uint64_t capture_last_moment_ns(const struct capture *capture)
{
    return flr_min(capture_crash_ns(capture, &(uint64_t){0}), capture->latest_activity_ns);
}

uint64_t capture_marked_losses(const struct capture *capture)
{
    uint64_t total = 0;
    for (size_t cause = 0; cause < FLR_LOSS_COUNT; cause++) {
        total = saturating_add(total, capture->losses.marked[cause]);
    }
    return total;
}
