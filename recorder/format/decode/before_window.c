/* before_window.c: folds the events that precede a window into what is carried, and gives that as
 * rows, with the history's. */
#include "recorder/format/decode/window_state.h"

#define MOST_TIES 256 /* carried rows of one time that a row of the history is compared with */

static enum flr_loss cause_of_age(const struct flr_window *window, uint64_t time_ns)
{
    return time_ns <= window->facts.evicted_until_ns ? FLR_LOSS_EVICTED : FLR_LOSS_EXPIRED;
}

bool flr_window_fold(struct flr_window *window, uint64_t most_events)
{
    if (window->stage == GATHERING) {
        flr_begin_merge(window, FOLDING);
    }
    while (window->merge.count > 0 &&
           window->merge.items[0].time_ns < window->facts.window_start_ns) {
        if (most_events-- == 0) {
            return false;
        }
        uint32_t track = (uint32_t)window->merge.items[0].index;
        const struct flr_event *event = &window->lanes[track].event;
        if (!(FLR_BIT(event->kind) & window->unfolded_kinds)) {
            flr_open_state_apply(&window->open_state, track, event);
        }
        window->lost[cause_of_age(window, event->time_ns)]++;
        window->older_events++;
        read_event(&window->lanes[track]);
        requeue_first(window);
    }
    flr_open_state_forget_early_annotations(&window->open_state);
    return true;
}

struct flr_open_state *flr_window_fold_to_end(struct flr_window *window, uint64_t kinds)
{
    window->facts.window_start_ns = UINT64_MAX;
    window->unfolded_kinds = ~kinds;
    flr_window_fold(window, UINT64_MAX);
    return &window->open_state;
}

struct flr_window_start flr_window_start(struct flr_window *window)
{
    return (struct flr_window_start){&window->facts, window->lost, &window->open_state,
                                     &window->index};
}

struct flr_track_start flr_window_track_start(const struct flr_window *window, uint32_t track)
{
    const struct lane *lane = &window->lanes[track];
    struct flr_track_start start = {
        .tally = lane->tally,
        .chunk = lane->has_event ? (uint32_t)(lane->chunk - window->links) : FLR_NO_CHUNK,
        .next_chunk = lane->next_chunk,
        .gap_until_ns = lane->gap_until_ns};
    for (int cause = 0; cause < FLR_LOSS_COUNT; cause++) {
        if (lane->waiting_gaps & 1U << cause) {
            start.gaps[cause] = lane->gaps[cause];
        }
    }
    return start;
}

void flr_queue_carried_rows(struct flr_window *window)
{
    flr_window_fold(window, UINT64_MAX);
    flr_open_state_queue(&window->open_state, &window->carried);
    window->carried_count = (uint32_t)window->carried.count;
    window->older_events = flr_excess(window->older_events, window->carried.count);
    window->unreported_gap = window->older_events;
    window->reads_past_row = true;
}

/* A row from before the window is kept, so it comes off the count of what was lost. */
static struct flr_event *regained(struct flr_window *window, struct flr_event *event)
{
    enum flr_loss cause = cause_of_age(window, event->time_ns);
    if (window->lost[cause] == 0) {
        cause = cause == FLR_LOSS_EVICTED ? FLR_LOSS_EXPIRED : FLR_LOSS_EVICTED;
    }
    window->lost[cause] -= window->lost[cause] != 0;
    return event;
}

/* Whether the history's row is one that has just been given as carried. Each of those stands for
 * one row at most. */
static bool was_carried(struct flr_window *window, const struct flr_event *row)
{
    struct flr_heap_item *given = &window->carried_items[window->carried.count];
    struct flr_heap_item *end =
        given + flr_min(window->carried_count - window->carried.count, MOST_TIES);
    for (; given < end && given->time_ns == row->time_ns; given++) {
        const struct flr_event *event =
            given->index != SIZE_MAX ? flr_open_state_event(&window->open_state, *given) : NULL;
        if (event && event->kind == row->kind && event->thread == row->thread &&
            flr_event_u64(event, FLR_FIELD_ID) == flr_event_u64(row, FLR_FIELD_ID)) {
            given->index = SIZE_MAX;
            return true;
        }
    }
    return false;
}

struct flr_event *flr_next_before_window(struct flr_window *window)
{
    for (struct flr_event *row = &window->past_row;;) {
        if (window->reads_past_row) {
            window->has_past_row = flr_history_reader_next(&window->history, row);
            window->reads_past_row = false;
        }
        if (window->carried.count > 0 &&
            (!window->has_past_row || window->carried_items[0].time_ns <= row->time_ns)) {
            struct flr_heap_item first = window->carried_items[0];
            flr_heap_drop_first(&window->carried);
            window->carried_items[window->carried.count] = first;
            return regained(window, flr_open_state_event(&window->open_state, first));
        }
        if (!window->has_past_row) {
            return NULL;
        }
        window->reads_past_row = true;
        if (window->older_events != 0 && row->time_ns < window->facts.window_start_ns &&
            window->lost[FLR_LOSS_EVICTED] + window->lost[FLR_LOSS_EXPIRED] != 0 &&
            !was_carried(window, row)) {
            window->unreported_gap = --window->older_events;
            return regained(window, row);
        }
    }
}
