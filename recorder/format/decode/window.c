#include "recorder/format/decode/window.h"

#include "recorder/format/decode/history_reader.h"
#include "recorder/format/decode/ledger.h"

#define MOST_TIES 256 /* carried rows of one time that a row of the history is compared with */

/* One track's place in the merge. */
struct lane {
    struct flr_tally tally; /* after `chunk` */
    struct flr_chunk_link *chunk;
    uint32_t next_chunk;
    bool has_event; /* if not, and the lane is queued, it has only gaps to report */
    struct flr_gap gaps[FLR_LOSS_COUNT]; /* waiting for a row */
    uint64_t gap_until_ns;
    uint32_t waiting_gaps; /* a bit for each cause in `gaps` */
    struct flr_chunk_reader reader;
    struct flr_event event;
};

enum stage {
    GATHERING,
    FOLDING,
    GIVING_ROWS
};

struct flr_window {
    enum stage stage;
    struct flr_facts facts;
    const char *fault;
    bool has_base; /* `open_state` has been set up */
    bool is_stream;
    bool is_overtaken;       /* a stream has missed frames, and its next one is a checkpoint */
    bool advance_first;      /* the first lane's event has been given out */
    struct lane *first_lane; /* these two are set with `advance_first` */
    uint64_t second_ns;      /* the earliest place of any other lane */
    uint64_t lost[FLR_LOSS_COUNT];
    uint64_t older_events; /* by sequence numbers: all before the window that is not carried */
    uint64_t unreported_gap;
    uint64_t unfolded_kinds; /* a bit for each */
    struct flr_heap merge;
    struct flr_heap carried;
    uint32_t carried_count; /* at first; those that have been given lie after the queue's items */
    struct flr_history_reader history;
    bool has_past_row; /* the history's next, which is read ahead */
    bool reads_past_row;
    struct flr_event past_row;
    struct flr_ledger ledger;
    struct flr_totals checkpoint_totals;
    uint32_t missed_tracks; /* of `checkpoint_tallies`, those that a stream has to catch up with */

    struct flr_chunk_index index;
    struct flr_heap_item merge_items[FLR_MAX_TRACKS];
    struct flr_heap_item carried_items[FLR_MAX_OPEN_STATE_ENTRIES];
    struct flr_tally checkpoint_tallies[FLR_MAX_TRACKS];
    struct flr_open_state open_state;
    struct lane lanes[FLR_MAX_TRACKS];
    struct flr_chunk_link links[];
};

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

static void reset_open_state(struct flr_window *window)
{
    uint64_t buffer_bytes = window->facts.buffer_bytes;
    flr_open_state_init(&window->open_state, buffer_bytes != 0 ? buffer_bytes : UINT64_MAX, false);
    window->has_base = true;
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

static void note_gap(struct flr_window *window, uint32_t track, struct flr_gap gap,
                     uint64_t until_ns)
{
    struct lane *lane = &window->lanes[track];
    if (gap.count == 0) {
        return;
    }
    if (window->stage == FOLDING && until_ns < window->facts.window_start_ns) {
        window->older_events += gap.count;
        flr_open_state_note_loss(&window->open_state, track, gap.cause, &lane->tally, until_ns);
        return;
    }
    if (lane->waiting_gaps & 1U << gap.cause) {
        lane->gaps[gap.cause].count += gap.count;
    } else {
        lane->gaps[gap.cause] = gap;
    }
    lane->waiting_gaps |= 1U << gap.cause;
    lane->gap_until_ns = flr_max(lane->gap_until_ns, until_ns);
}

/* `absence` is the cause of any events that are in neither the earlier chunks nor the counters. */
static void enter_chunk(struct flr_window *window, uint32_t track, const struct flr_chunk *chunk,
                        struct flr_cursor events, enum flr_loss absence)
{
    struct lane *lane = &window->lanes[track];
    struct flr_tally before = flr_tally_for(&lane->tally, chunk->tally.owner_generation);
    uint64_t seq_before_events = chunk->tally.last_seq - chunk->events;
    if (seq_before_events < before.last_seq) {
        window->fault = "a chunk repeats events of an earlier one";
        return;
    }
    if (chunk->tally.flags & FLR_TALLY_SCRIBBLED) {
        window->fault = "part of a track had been overwritten by a stray write";
    }
    lane->tally = chunk->tally;
    flr_chunk_reader_open(&lane->reader, chunk, events);

    /* What the sequence skips beyond the counted overruns was in frames that are not here. */
    uint64_t skipped = seq_before_events - before.last_seq;
    uint64_t overrun = flr_excess(chunk->tally.overrun, before.overrun);
    uint64_t absent = flr_excess(skipped, overrun);
    uint64_t refused = flr_excess(chunk->tally.refused, before.refused);
    window->lost[FLR_LOSS_OVERRUN] += overrun;
    window->lost[absence] += absent;
    window->lost[FLR_LOSS_REFUSED] += refused;

    uint32_t thread = flr_tally_thread(&chunk->tally);
    bool dated = chunk->gap_until_ns != 0;
    uint64_t since_ns = dated ? chunk->gap_since_ns : before.last_ns;
    uint64_t until_ns = dated ? chunk->gap_until_ns : chunk->base_ns;
    note_gap(window, track,
             (struct flr_gap){absent, thread,
                              absence == FLR_LOSS_EVICTED ? since_ns : before.last_ns, absence},
             until_ns);
    note_gap(window, track, (struct flr_gap){skipped - absent, thread, since_ns, FLR_LOSS_OVERRUN},
             until_ns);
    note_gap(window, track, (struct flr_gap){refused, thread, since_ns, FLR_LOSS_REFUSED},
             until_ns);
}

/* Moves a lane to its next event, or to gaps that no event of the same thread follows. */
__attribute__((noinline)) static bool advance_past_chunk(struct flr_window *window, uint32_t track)
{
    struct lane *lane = &window->lanes[track];
    do {
        if (lane->reader.events_left != 0) {
            window->fault = "a chunk passes its checksum but cannot be unpacked";
            window->lost[FLR_LOSS_CORRUPT] += lane->reader.events_left;
            note_gap(window, track,
                     (struct flr_gap){lane->reader.events_left, lane->reader.thread,
                                      lane->reader.time_ns, FLR_LOSS_CORRUPT},
                     lane->tally.last_ns);
            lane->reader.events_left = 0;
        }
        if (window->stage == FOLDING && lane->tally.flags & FLR_TALLY_ENDED &&
            lane->waiting_gaps == 0) {
            flr_open_state_end_thread(&window->open_state, track, flr_tally_thread(&lane->tally));
        }
        if (lane->next_chunk == FLR_NO_CHUNK) {
            return lane->waiting_gaps != 0;
        }
        struct flr_chunk chunk;
        struct flr_cursor events = flr_chunk_index_read(&window->index, lane->next_chunk, &chunk);
        if (lane->waiting_gaps != 0 &&
            chunk.tally.owner_generation != lane->tally.owner_generation) {
            return true;
        }
        lane->chunk = &window->links[lane->next_chunk];
        lane->next_chunk = lane->chunk->next;
        enter_chunk(window, track, &chunk, events, FLR_LOSS_CORRUPT);
    } while (!(lane->has_event = flr_chunk_reader_next(&lane->reader, &lane->event)));
    return true;
}

static inline bool read_event(struct lane *lane)
{
    return lane->has_event = flr_chunk_reader_next(&lane->reader, &lane->event);
}

static inline struct flr_heap_item place_of(const struct flr_window *window, uint32_t track)
{
    const struct lane *lane = &window->lanes[track];
    if (lane->has_event) {
        return (struct flr_heap_item){lane->event.time_ns, track};
    }
    uint64_t gap_ns =
        flr_max(lane->gap_until_ns, flr_max(lane->tally.last_ns, window->facts.window_start_ns));
    return (struct flr_heap_item){gap_ns, track};
}

/* After the first lane's reader has been asked for its next event. */
__attribute__((always_inline)) static inline void requeue_first(struct flr_window *window)
{
    uint32_t track = (uint32_t)window->merge.items[0].index;
    if (window->lanes[track].has_event || advance_past_chunk(window, track)) {
        flr_heap_replace_first(&window->merge, place_of(window, track));
    } else {
        flr_heap_drop_first(&window->merge);
    }
}

static enum flr_loss cause_of_age(const struct flr_window *window, uint64_t time_ns)
{
    return time_ns <= window->facts.evicted_until_ns ? FLR_LOSS_EVICTED : FLR_LOSS_EXPIRED;
}

/* The missed events of a track that has changed hands begin with its earlier owner's, and may have
 * ended what that thread had open. So they get a gap of their own, and the new owner's takes the
 * place of expired events, of which there is never a gap. */
static void split_gap_by_owner(struct lane *lane, const struct flr_tally *earlier)
{
    struct flr_gap *gap = &lane->gaps[FLR_LOSS_EVICTED];
    uint64_t count = flr_excess(lane->tally.last_seq - lane->tally.recorded, earlier->last_seq);
    if (lane->tally.owner_generation == earlier->owner_generation ||
        earlier->owner_generation == 0 || earlier->flags & FLR_TALLY_ENDED || count == 0 ||
        count > gap->count) {
        return;
    }
    if (gap->count > count) {
        lane->gaps[FLR_LOSS_EXPIRED] = *gap;
        lane->gaps[FLR_LOSS_EXPIRED].count -= count;
        lane->waiting_gaps |= 1U << FLR_LOSS_EXPIRED;
    }
    gap->count = count;
    gap->thread = flr_tally_thread(earlier);
}

/* Takes each lane of an overtaken stream up to the checkpoint, as if through a chunk with no
 * events, so that what lay between becomes gaps. */
static void count_missed_events(struct flr_window *window)
{
    const struct flr_totals *totals = &window->checkpoint_totals;
    uint64_t latest_ns = window->facts.window_start_ns;
    for (uint32_t track = 0; track < window->missed_tracks; track++) {
        const struct flr_tally *tally = &window->checkpoint_tallies[track];
        struct flr_tally earlier = window->lanes[track].tally;
        struct flr_tally before = flr_tally_for(&earlier, tally->owner_generation);
        struct flr_chunk chunk = {.tally = *tally,
                                  .gap_since_ns =
                                      flr_max(before.last_ns, window->facts.window_start_ns)};
        /* Only what was packed is known to end with the track's last event. */
        bool all_packed = tally->overrun == before.overrun && tally->refused == before.refused;
        chunk.gap_until_ns =
            flr_max(all_packed ? tally->last_ns : totals->newest_ns, chunk.gap_since_ns);
        enter_chunk(window, track, &chunk, (struct flr_cursor){0}, FLR_LOSS_EVICTED);
        split_gap_by_owner(&window->lanes[track], &earlier);
        latest_ns = flr_max(latest_ns, before.last_ns);
    }
    /* Only the total still has the refusals of threads whose tracks have been reused. */
    uint64_t refused = flr_excess(totals->refused, window->lost[FLR_LOSS_REFUSED]);
    window->lost[FLR_LOSS_REFUSED] += refused;
    note_gap(window, FLR_SHARED_TRACK, (struct flr_gap){refused, 0, latest_ns, FLR_LOSS_REFUSED},
             flr_max(totals->newest_ns, latest_ns));
}

static void begin_merge(struct flr_window *window, enum stage stage)
{
    if (!window->has_base) {
        reset_open_state(window);
    }
    window->stage = stage;
    for (uint32_t track = 0; track < window->index.tracks; track++) {
        struct lane *lane = &window->lanes[track];
        memset(lane, 0, offsetof(struct lane, reader));
        lane->tally = window->index.base[track];
        lane->next_chunk = window->index.first[track];
        lane->reader.cursor = (struct flr_cursor){0};
        lane->reader.events_left = 0;
    }
    if (window->missed_tracks != 0) {
        count_missed_events(window);
    }
    for (uint32_t track = 0; track < window->index.tracks; track++) {
        if (advance_past_chunk(window, track)) {
            flr_heap_push(&window->merge, place_of(window, track));
        }
    }
}

bool flr_window_fold(struct flr_window *window, uint64_t most_events)
{
    if (window->stage == GATHERING) {
        begin_merge(window, FOLDING);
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

static void begin_rows(struct flr_window *window)
{
    if (window->is_stream) {
        begin_merge(window, GIVING_ROWS);
        return;
    }
    flr_window_fold(window, UINT64_MAX);
    flr_open_state_queue(&window->open_state, &window->carried);
    window->carried_count = (uint32_t)window->carried.count;
    window->older_events = flr_excess(window->older_events, window->carried.count);
    window->unreported_gap = window->older_events;
    window->reads_past_row = true;
    window->stage = GIVING_ROWS;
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

/* The carried rows and the history's, by time. NULL once there are no more. */
static struct flr_event *next_before_window(struct flr_window *window)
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
    struct flr_event *event = next_before_window(window);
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
