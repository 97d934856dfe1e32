#include "recorder/history/observe.h"

#include "recorder/history/late_notes.h"
#include "recorder/history/merge.h"
#include "recorder/history/upkeep.h"

/* After a frame this long, the next mark may be the set's last for a long time. */
#define UNHURRIED_FRAME_NS (100 * FLR_NS_PER_MS)

static void add_annotations(struct flr_history *history, struct flr_open_state *open_state,
                            uint64_t id)
{
    const struct flr_open_state_entry *zone =
        flr_open_state_find(open_state, (struct flr_open_state_key){FLR_KIND_ZONE_BEGIN, id});
    struct flr_annotation_walk walk = {0};
    for (const struct flr_open_state_entry *entry;
         zone && (entry = flr_open_state_next_annotation(open_state, zone, &walk)) != NULL;) {
        if (entry->time_ns <= history->draft.head.end_ns) {
            flr_open_state_unpack(open_state, entry, &history->event);
            flr_add_item_row(history, &history->event);
        }
    }
}

void flr_count_zone(struct flr_history *history, struct flr_open_state *open_state,
                    const struct flr_event *begin, uint64_t end_ns, uint64_t end_thread)
{
    uint64_t id = flr_event_u64(begin, FLR_FIELD_ID);
    end_ns = flr_max(end_ns, begin->time_ns);
    if (flr_count_span(history, flr_source_at(history, flr_zone_source(history, begin)),
                       begin->thread, end_ns, end_ns - begin->time_ns)) {
        flr_add_item_row(history, begin);
        add_annotations(history, open_state, id);
        flr_end_zone_item(history, id, end_thread);
    }
}

void flr_end_zone_item(struct flr_history *history, uint64_t id, uint64_t thread)
{
    struct flr_event *end = &history->event;
    flr_event_reset(end, FLR_KIND_ZONE_END);
    flr_event_set_u64(end, FLR_FIELD_ID, id);
    end->time_ns = history->draft.head.end_ns;
    end->thread = thread;
    flr_add_item_row(history, end);
    flr_end_item(history);
}

static void end_open_zone(struct flr_history *history, struct flr_open_state *open_state,
                          const struct flr_open_state_entry *zone, uint64_t end_ns,
                          uint64_t end_thread)
{
    flr_open_state_unpack(open_state, zone, &history->event);
    flr_count_zone(history, open_state, &history->event, end_ns, end_thread);
}

static void observe_note(struct flr_history *history, const struct flr_open_state *open_state,
                         const struct flr_event *note)
{
    const struct flr_open_state_entry *zone = flr_open_state_find(
        open_state,
        (struct flr_open_state_key){FLR_KIND_ZONE_BEGIN, flr_event_u64(note, FLR_FIELD_ID)});
    if ((zone && !(zone->flags & FLR_ENTRY_CLOSED)) || note->time_ns >= history->wanted_until_ns) {
        return;
    }
    flr_item_begin(&history->draft, history->entry, flr_head_of_late_note(note), note->thread);
    flr_add_item_row(history, note);
    if (flr_item_finish(&history->draft)) {
        flr_history_append(history);
        history->may_have_late_notes = true;
    }
}

/* An end from another track may have come first, and is then what the open state holds. */
void flr_observe_zone(struct flr_history *history, struct flr_open_state *open_state,
                      uint32_t track, const struct flr_event *event)
{
    if (event->kind != FLR_KIND_ZONE_BEGIN && event->kind != FLR_KIND_ZONE_END) {
        if (FLR_BIT(event->kind) & ZONE_ANNOTATION_KINDS) {
            observe_note(history, open_state, event);
        }
        return;
    }
    if (history->early_end_count == FLR_EARLY_ENDS) {
        flr_apply_early_ends(history, open_state);
    }
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    struct flr_open_state_entry *other =
        flr_open_state_find(open_state, (struct flr_open_state_key){FLR_KIND_ZONE_BEGIN, id});
    if (event->kind == FLR_KIND_ZONE_BEGIN) {
        if (flr_is_early_end(other) && flr_open_state_is_roomy(open_state)) {
            /* It stays open for the annotations that follow its begin. */
            history->early_ends[history->early_end_count++] =
                (struct flr_early_end){id, other->time_ns, other->thread};
            other->flags |= FLR_ENTRY_EXPECTED;
        } else if (flr_is_early_end(other)) {
            flr_count_zone(history, open_state, event, other->time_ns, other->thread);
        }
    } else if (other && !(other->flags & FLR_ENTRY_CLOSED)) {
        end_open_zone(history, open_state, other, event->time_ns, event->thread);
    } else if (flr_zone_track(id) == track || open_state->left_out != 0) {
        flr_history_note_loss(history, event->time_ns, event->time_ns);
    }
}

void flr_apply_early_ends(struct flr_history *history, struct flr_open_state *open_state)
{
    for (uint32_t index = 0; index < history->early_end_count; index++) {
        struct flr_early_end end = history->early_ends[index];
        struct flr_open_state_entry *zone = flr_open_state_find(
            open_state, (struct flr_open_state_key){FLR_KIND_ZONE_BEGIN, end.id});
        if (zone && !(zone->flags & FLR_ENTRY_CLOSED)) {
            end_open_zone(history, open_state, zone, end.time_ns, end.thread);
            flr_open_state_drop(open_state, zone);
        } else {
            flr_history_note_loss(history, end.time_ns, end.time_ns);
        }
    }
    history->early_end_count = 0;
}

static bool is_open(void *openings, void *unused)
{
    (void)unused;
    return flr_latest_opening_ns(openings) != 0;
}

struct flr_openings *flr_add_openings(struct flr_history *history, uint64_t key, uint64_t thread,
                                      uint64_t time_ns)
{
    bool was_emptied = false;
    struct flr_openings *openings =
        flr_table_add_evicting(&history->openings, key, is_open, NULL, &was_emptied);
    if (was_emptied) {
        flr_history_note_lost_openings(history, time_ns);
    }
    if (!openings) {
        flr_history_note_loss(history, time_ns, time_ns);
        return NULL;
    }
    openings->thread = thread;
    return openings;
}

void flr_add_opening_row(struct flr_history *history, const struct flr_opening *opening,
                         enum flr_lock_step step, uint64_t lock)
{
    struct flr_event *begin = &history->event;
    flr_event_reset(begin, (enum flr_kind)(FLR_KIND_LOCK_WAIT + step +
                                           (opening->is_shared ? FLR_LOCK_STEPS : 0)));
    flr_event_set_u64(begin, FLR_FIELD_CALLER, opening->caller);
    begin->present = opening->fields & (FLR_FIELD(CALLER) | FLR_FIELD(TRIED));
    flr_event_set_u64(begin, FLR_FIELD_ID, lock);
    begin->time_ns = flr_min(opening->time_ns, history->draft.head.end_ns);
    begin->thread = history->draft.thread;
    flr_add_item_row(history, begin);
}

void flr_miss_hold(struct flr_history *history, uint64_t lock, uint64_t time_ns)
{
    flr_mark_partial(history, flr_numbered_source(history, FLR_CLASS_HOLD, lock), time_ns);
}

/* Several threads may mark one set, so marks wait to be put in order. */
void flr_observe_frame(struct flr_history *history, uint32_t track, uint64_t thread,
                       uint64_t time_ns, struct flr_text name)
{
    if (history->marks.count == FLR_WAITING_MARKS) {
        flr_count_frames(history);
    }
    const struct flr_source *source = flr_named_source(history, FLR_CLASS_FRAME, name);
    history->waiting_marks[history->marks.count] = (struct flr_frame_mark){
        .key = source->is_others ? flr_key_of_name(FLR_CLASS_FRAME, name) : source->key,
        .thread = thread,
        .source = flr_offset_of(history, source),
        .track = track};
    flr_heap_push(&history->marks, (struct flr_heap_item){time_ns, history->marks.count});
}

/* The next mark that is kept need not be the next that was made, so a mark has its frame's length,
 * if that is known. */
static void keep_mark(struct flr_history *history, const struct flr_source *source, uint64_t thread,
                      uint64_t time_ns, bool has_length)
{
    struct flr_event *mark = &history->event;
    flr_event_reset(mark, FLR_KIND_FRAME);
    mark->time_ns = time_ns;
    mark->thread = thread;
    if (source->name_length != 0) {
        flr_event_set_text(mark, FLR_FIELD_NAME, flr_source_name(history, source));
    }
    if (has_length) {
        flr_event_set_u64(mark, FLR_FIELD_VALUE_U64, history->draft.head.end_ns - time_ns);
    }
    if (!source->is_others) {
        flr_add_item_row(history, mark);
        flr_end_item(history);
    }
}

static void count_frame(struct flr_history *history, struct flr_frame_mark mark, uint64_t time_ns)
{
    struct flr_source *source = flr_source_at(history, mark.source);
    struct flr_openings *set = flr_table_find(&history->openings, mark.key);
    set = set ? set : flr_add_openings(history, mark.key, mark.thread, time_ns);
    if (!set || time_ns < set->hold.time_ns) {
        /* It divides a frame that has been counted. */
        flr_mark_partial(history, source, time_ns);
        flr_mark_partial(history, source, set ? set->hold.time_ns : time_ns);
        return;
    }
    uint64_t length_ns = time_ns - set->hold.time_ns;
    if (set->hold.time_ns != 0 &&
        flr_count_span(history, source, set->thread, time_ns, length_ns)) {
        keep_mark(history, source, set->thread, set->hold.time_ns, true);
    }
    if (length_ns >= UNHURRIED_FRAME_NS && time_ns < history->wanted_until_ns) {
        flr_begin_item(history, source, mark.thread, time_ns, 0);
        keep_mark(history, source, mark.thread, time_ns, false);
    }
    *set = (struct flr_openings){.key = mark.key,
                                 .thread = mark.thread,
                                 .track = mark.track,
                                 .is_frame = true,
                                 .hold.time_ns = time_ns};
}

void flr_count_frames(struct flr_history *history)
{
    while (history->marks.count > 0) {
        struct flr_heap_item first = history->marks.items[0];
        flr_heap_drop_first(&history->marks);
        count_frame(history, history->waiting_marks[first.index], first.time_ns);
    }
}

/* What the track had open may have ended and begun again in the gap. A thread with no track may
 * have marked any frame. */
void flr_observe_gap(struct flr_history *history, const struct flr_chunk *chunk)
{
    flr_count_frames(history);
    flr_history_note_loss(history, chunk->gap_since_ns, chunk->gap_until_ns);
    for (uint32_t number = 0; number < history->openings.count; number++) {
        struct flr_openings *openings = flr_table_at(&history->openings, number);
        if (openings->track == chunk->track || (openings->is_frame && chunk->tally.recorded == 0)) {
            openings->wait.time_ns = openings->hold.time_ns = 0;
        }
    }
}
