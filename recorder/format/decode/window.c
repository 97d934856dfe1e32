#include "recorder/format/decode/window.h"

#include "recorder/format/decode/window_state.h"

size_t flr_window_bytes(size_t image_bytes)
{
    return sizeof(struct flr_window) +
           flr_chunk_index_most_links(image_bytes) * sizeof(struct flr_chunk_link);
}

struct flr_window *flr_window_init(void *memory, const uint8_t *image)
{
    struct flr_window *window = memory;
    memset(window, 0, offsetof(struct flr_window, index));
    flr_chunk_index_init(&window->index, image, window->links);
    window->merge.items = window->merge_items;
    window->carried.items = window->carried_items;
    return window;
}

void flr_window_watch(struct flr_window *window, void (*touched)(void *state, size_t bytes),
                      void *state)
{
    window->index.touched = touched;
    window->index.watcher = state;
}

void flr_window_continue(struct flr_window *window, const uint8_t *image, bool is_overtaken)
{
    struct flr_chunk_index *index = &window->index;
    for (uint32_t track = 0; track < index->tracks; track++) {
        index->base[track] = window->lanes[track].tally;
        index->first[track] = FLR_NO_CHUNK;
    }
    index->image = image;
    index->chunks = 0;
    window->stage = GATHERING;
    window->is_stream = true;
    window->is_overtaken = is_overtaken;
    window->missed_tracks = 0;
}

/* Returns how many tracks it has. */
static uint32_t read_checkpoint(struct flr_window *window, struct flr_cursor *cursor)
{
    flr_get_totals(cursor, &window->checkpoint_totals);
    uint32_t tracks = flr_get_tallies(cursor, window->checkpoint_tallies);
    flr_chunk_index_cover(&window->index, tracks);
    reset_open_state(window);
    flr_get_open_state(cursor, &window->open_state);
    return tracks;
}

/* All that a snapshot's first checkpoint counts is from before the window. */
static void read_base(struct flr_window *window, struct flr_cursor *cursor)
{
    uint32_t tracks = read_checkpoint(window, cursor);
    const struct flr_totals *totals = &window->checkpoint_totals;
    window->lost[FLR_LOSS_EVICTED] = flr_min(window->facts.evicted_events, totals->packed);
    window->lost[FLR_LOSS_EXPIRED] = totals->packed - window->lost[FLR_LOSS_EVICTED];
    window->lost[FLR_LOSS_OVERRUN] = totals->overrun;
    window->lost[FLR_LOSS_REFUSED] = totals->refused;
    window->older_events = totals->refused;
    for (uint32_t track = 0; track < tracks; track++) {
        window->index.base[track] = window->checkpoint_tallies[track];
        window->older_events += window->index.base[track].last_seq;
    }
}

bool flr_window_add(struct flr_window *window, const struct flr_frame *frame)
{
    struct flr_cursor cursor = frame->payload;
    if (frame->type == FLR_FRAME_FACTS) {
        flr_get_facts(&cursor, &window->facts);
        if (window->facts.missed_tracks != 0) {
            window->fault = "a track was overwritten faster than it could be copied";
        }
        if (window->facts.scribbled_bytes != 0) {
            window->fault = "part of the recording had been overwritten by a stray write";
        }
        return !cursor.bad;
    }
    if (frame->type == FLR_FRAME_HISTORY) {
        flr_history_reader_add(&window->history, window->index.image, frame);
        return true;
    }
    if (frame->type == FLR_FRAME_CHUNK) {
        if (!flr_chunk_index_add(&window->index, frame)) {
            return false;
        }
    } else if (window->is_overtaken) {
        window->missed_tracks = read_checkpoint(window, &cursor);
    } else if (!window->has_base && window->index.chunks == 0) {
        read_base(window, &cursor);
    }
    window->is_overtaken = false;
    return !cursor.bad;
}

static void begin_rows(struct flr_window *window)
{
    if (window->is_stream) {
        flr_begin_merge(window, GIVING_ROWS);
        return;
    }
    flr_queue_carried_rows(window);
    window->stage = GIVING_ROWS;
}

/* Entering a fiber records only its id. */
static struct flr_event *with_fiber_name(struct flr_window *window, struct flr_event *event)
{
    if (event->kind == FLR_KIND_FIBER_ENTER) {
        flr_open_state_name_fiber(&window->open_state, event);
    }
    return event;
}

static inline struct lane *enter_first_lane(struct flr_window *window)
{
    const struct flr_heap *merge = &window->merge;
    window->second_ns = flr_min(merge->count > 1 ? merge->items[1].time_ns : UINT64_MAX,
                                merge->count > 2 ? merge->items[2].time_ns : UINT64_MAX);
    return window->first_lane = &window->lanes[merge->items[0].index];
}

/* A gap is attached to its thread's next event. If there is none, it gets a row of its own. */
static struct flr_event *next_merged(struct flr_window *window)
{
    struct lane *lane = enter_first_lane(window);
    struct flr_gap gap = {0};
    if (lane->waiting_gaps != 0) {
        gap = lane->gaps[__builtin_ctz(lane->waiting_gaps)];
        lane->waiting_gaps &= lane->waiting_gaps - 1;
    }
    window->advance_first = lane->waiting_gaps == 0;
    struct flr_event *event = &lane->event;
    if (lane->has_event && window->advance_first) {
        lane->chunk->rows++;
        if (flr_names_a_fiber(event)) {
            flr_open_state_apply(&window->open_state, lane->reader.track, event);
        }
        with_fiber_name(window, event);
    } else {
        event = flr_ledger_gap_row(&window->ledger, gap, window->merge.items[0].time_ns);
    }
    event->gap = gap;
    event->seq = gap.count;
    return event;
}

__attribute__((noinline)) static struct flr_event *next_row(struct flr_window *window)
{
    window->advance_first = false;
    if (window->stage != GIVING_ROWS) {
        begin_rows(window);
    }
    struct flr_event *event = flr_next_before_window(window);
    if (event) {
        return with_fiber_name(window, event);
    }
    if (window->merge.count > 0) {
        event = next_merged(window);
    } else if (!window->is_stream) {
        event =
            flr_ledger_next_thread(&window->ledger, &window->index, window->facts.window_end_ns);
    }
    if (event) {
        event->seq += window->unreported_gap;
        window->unreported_gap = 0;
    }
    return event;
}

static inline bool concerns_a_fibers_name(const struct flr_event *event)
{
    return flr_names_a_fiber(event) || event->kind == FLR_KIND_FIBER_ENTER;
}

__attribute__((noinline)) static struct flr_event *next_of_any_lane(struct flr_window *window)
{
    requeue_first(window);
    if (window->merge.count == 0) {
        return next_row(window);
    }
    struct lane *lane = enter_first_lane(window);
    if (lane->waiting_gaps != 0 || concerns_a_fibers_name(&lane->event)) {
        return next_row(window);
    }
    lane->chunk->rows++;
    return &lane->event;
}

/* Most rows follow one of the same chunk, and have no gap or fiber to see to. The lane's place in
 * the queue is left as it was while that goes on. */
struct flr_event *flr_window_next(struct flr_window *window)
{
    if (!window->advance_first) {
        return next_row(window);
    }
    struct lane *lane = window->first_lane;
    if (!read_event(lane) || lane->event.time_ns >= window->second_ns ||
        concerns_a_fibers_name(&lane->event)) {
        return next_of_any_lane(window);
    }
    lane->chunk->rows++;
    return &lane->event;
}

uint64_t flr_window_unreported_gap(const struct flr_window *window)
{
    return window->unreported_gap;
}

const char *flr_window_fault(const struct flr_window *window)
{
    return window->history.is_senseless
               ? "a part of the history passes its checksum but makes no sense"
               : window->fault;
}

void flr_window_report(const struct flr_window *window, struct flr_report *report)
{
    const struct flr_facts *facts = &window->facts;
    report->has_ledger = true;
    for (int cause = 0; cause < FLR_LOSS_COUNT; cause++) {
        report->lost[cause] = window->lost[cause];
        report->overwritten_events += window->lost[cause];
    }
    report->lost_before_window = window->older_events;
    report->window_start_ns = facts->window_start_ns;
    report->window_end_ns = facts->window_end_ns;
    report->buffer_bytes = facts->buffer_bytes;
    report->capacity_bytes = flr_max(facts->buffer_bytes, 1);
    report->retained_bytes = flr_min(facts->retained_bytes, report->capacity_bytes);
}
