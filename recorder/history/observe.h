/* observe.h: takes the program's events into the history, and pairs those that begin and end
 * something. One track's events come in order; those of different tracks may not.
 * Context: async-signal-safe; the events are untrusted. */
#ifndef FLR_HISTORY_OBSERVE_H
#define FLR_HISTORY_OBSERVE_H

#include "recorder/format/open_state.h"
#include "recorder/history/sources.h"

#define FLR_ZONE_ROW_KINDS (KIND(ZONE_BEGIN) | KIND(ZONE_END) | ZONE_ANNOTATION_KINDS)

/* The offset of a zone's source, for one who pairs its ends and then calls flr_count_span. */
FLR_SPECIALIZED uint32_t flr_zone_source(struct flr_history *history, const struct flr_event *begin)
{
    if (flr_event_has(begin, FLR_FIELD_SITE)) {
        return flr_site_source(history, FLR_CLASS_ZONE,
                               (uint32_t)(begin->values[FLR_FIELD_SITE].u64 % FLR_MAX_SITES));
    }
    return flr_offset_of(history, flr_named_source(history, FLR_CLASS_NAMED_ZONE,
                                                   flr_event_text(begin, FLR_FIELD_NAME)));
}

/* Gives a zone's item its last row, and ends it. */
void flr_end_zone_item(struct flr_history *history, uint64_t id, uint64_t thread);

/* Counts a zone, whose annotations are in the open state if it has any. */
void flr_count_zone(struct flr_history *history, struct flr_open_state *open_state,
                    const struct flr_event *begin, uint64_t end_ns, uint64_t end_thread);

/* Pairs the ends of any other zone, and sees to its late notes. Call it with each such event just
 * before the open state gets it. */
void flr_observe_zone(struct flr_history *history, struct flr_open_state *open_state,
                      uint32_t track, const struct flr_event *event);

/* Call it after a chunk's events. It ends the zones whose ends had come before them. */
void flr_apply_early_ends(struct flr_history *history, struct flr_open_state *open_state);

/* For a chunk that has a loss, ahead of its events. */
void flr_observe_gap(struct flr_history *history, const struct flr_chunk *chunk);

/* Counts the frames whose marks have come. Call it when no earlier mark is still to come. */
void flr_count_frames(struct flr_history *history);

/* The rest serves flr_observe_event. None of it takes an event, which can then stay in registers.
 */
struct flr_openings *flr_add_openings(struct flr_history *history, uint64_t key, uint64_t thread,
                                      uint64_t time_ns);
void flr_add_opening_row(struct flr_history *history, const struct flr_opening *opening,
                         enum flr_lock_step step, uint64_t lock);
void flr_miss_hold(struct flr_history *history, uint64_t lock, uint64_t time_ns);
void flr_observe_frame(struct flr_history *history, uint32_t track, uint64_t thread,
                       uint64_t time_ns, struct flr_text name);

/* `step` is the one that opened it. */
FLR_SPECIALIZED bool flr_end_lock_span(struct flr_history *history, struct flr_opening *opening,
                                       enum flr_lock_step step, const struct flr_event *end)
{
    if (__builtin_expect(opening->source == 0, 0)) {
        opening->source = flr_offset_of(
            history,
            flr_numbered_source(history, step == FLR_STEP_WAIT ? FLR_CLASS_WAIT : FLR_CLASS_HOLD,
                                flr_event_u64(end, FLR_FIELD_ID)));
    }
    bool is_kept = flr_count_span(history, flr_source_at(history, opening->source), end->thread,
                                  end->time_ns, flr_excess(end->time_ns, opening->time_ns));
    if (is_kept) {
        flr_add_opening_row(history, opening, step, flr_event_u64(end, FLR_FIELD_ID));
    }
    opening->time_ns = 0;
    return is_kept;
}

/* A wait, an obtain or a release; or a mark, which gives up a wait. */
FLR_SPECIALIZED bool flr_observe_lock(struct flr_history *history, uint32_t track,
                                      const struct flr_event *event, uint64_t kind_bit)
{
    uint64_t lock = flr_event_u64(event, FLR_FIELD_ID);
    uint64_t key = flr_key_of_pair(lock, event->thread);
    struct flr_openings *open = flr_table_find(&history->openings, key);
    if (!open && !(open = flr_add_openings(history, key, event->thread, event->time_ns))) {
        return false;
    }
    /* Another thread released it, or a fiber's steps have come out of order from two tracks. */
    if (kind_bit & (OBTAIN_KINDS | RELEASE_KINDS) &&
        __builtin_expect(kind_bit & OBTAIN_KINDS ? open->hold.time_ns != 0
                                                 : open->hold.time_ns - 1 >= event->time_ns,
                         0)) {
        open->hold.time_ns = 0;
        flr_miss_hold(history, lock, event->time_ns);
    }
    if (kind_bit & RELEASE_KINDS) {
        return open->hold.time_ns != 0 &&
               flr_end_lock_span(history, &open->hold, FLR_STEP_OBTAIN, event);
    }
    if (kind_bit & (WAIT_KINDS | OBTAIN_KINDS)) {
        struct flr_opening *opening = kind_bit & WAIT_KINDS ? &open->wait : &open->hold;
        opening->time_ns = event->time_ns;
        opening->caller = flr_event_u64(event, FLR_FIELD_CALLER);
        opening->fields = (uint16_t)event->present;
        opening->is_shared = (kind_bit & SHARED_LOCK_KINDS) != 0;
        open->track = track;
    }
    return !(kind_bit & WAIT_KINDS) && open->wait.time_ns != 0 &&
           flr_end_lock_span(history, &open->wait, FLR_STEP_WAIT, event);
}

FLR_SPECIALIZED void flr_count_value(struct flr_source *source, const struct flr_event *plot)
{
    double value = flr_event_has(plot, FLR_FIELD_VALUE_F64)
                       ? plot->values[FLR_FIELD_VALUE_F64].f64
                       : (double)(int64_t)flr_event_u64(plot, FLR_FIELD_VALUE_I64);
    source->buckets[0]++;
    if (__builtin_isfinite(value)) {
        flr_widen_range(&source->range,
                        (struct flr_plot_range){value, value, value, plot->time_ns});
    }
}

FLR_SPECIALIZED struct flr_source *
flr_lone_source(struct flr_history *history, const struct flr_event *event, enum flr_kind kind)
{
    struct flr_text name = flr_event_text(event, FLR_FIELD_NAME);
    if (kind == FLR_KIND_PLOT) {
        return flr_named_source(history, FLR_CLASS_PLOT, name);
    }
    if (kind == FLR_KIND_MESSAGE && flr_event_has(event, FLR_FIELD_SITE)) {
        return flr_source_at(history, flr_site_source(history, FLR_CLASS_MESSAGE,
                                                      (uint32_t)(event->values[FLR_FIELD_SITE].u64 %
                                                                 FLR_MAX_SITES)));
    }
    if (kind ==
        FLR_KIND_MESSAGE) { /* a log that found no room for its site has its format as a name */
        return flr_is_log(event)
                   ? flr_numbered_source(history, FLR_CLASS_MESSAGE,
                                         flr_hash(name.bytes, name.length, 0))
                   : flr_plain_message_source(history, flr_event_text(event, FLR_FIELD_TEXT),
                                              event->time_ns);
    }
    if (FLR_BIT(kind) & MEMORY_KINDS && name.length != 0) {
        return flr_numbered_source(history, FLR_CLASS_OTHER,
                                   flr_hash(name.bytes, name.length, kind));
    }
    if (__builtin_expect(history->source_by_kind[kind] == 0, 0)) {
        history->source_by_kind[kind] =
            flr_offset_of(history, flr_numbered_source(history, FLR_CLASS_OTHER, kind));
    }
    return flr_source_at(history, history->source_by_kind[kind]);
}

/* Any event but a zone's, with its time and thread. `kind` is its own, as a constant if possible.
 * If it returns true, an item has been begun: give it this event as its last row, and end it. */
FLR_SPECIALIZED bool flr_observe_event(struct flr_history *history, uint32_t track,
                                       const struct flr_event *event, enum flr_kind kind)
{
    if (FLR_BIT(kind) & (WAIT_KINDS | OBTAIN_KINDS | RELEASE_KINDS) ||
        (kind == FLR_KIND_LOCK_MARK && event->present == FLR_FIELD(ID))) {
        return flr_observe_lock(history, track, event, FLR_BIT(kind));
    }
    if (kind == FLR_KIND_FRAME) {
        flr_observe_frame(history, track, event->thread, event->time_ns,
                          flr_event_text(event, FLR_FIELD_NAME));
        return false;
    }
    struct flr_source *source = flr_lone_source(history, event, kind);
    bool is_kept = !flr_is_only_counted(source, event->thread, event->time_ns) &&
                   flr_judge_event(history, source, event->thread, event->time_ns, 0);
    if (kind == FLR_KIND_PLOT) {
        flr_count_value(source, event);
    }
    return is_kept;
}

#endif
