/* window_state.h: what a window knows, for its three parts. window.c takes the frames and gives the
 * rows, lanes.c reads each track's chunks and finds its gaps, and before_window.c has all that
 * precedes the window. Context: as window.h. */
#ifndef FLR_FORMAT_DECODE_WINDOW_STATE_H
#define FLR_FORMAT_DECODE_WINDOW_STATE_H

#include "recorder/format/decode/history_reader.h"
#include "recorder/format/decode/ledger.h"
#include "recorder/format/decode/window.h"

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

static inline void reset_open_state(struct flr_window *window)
{
    uint64_t buffer_bytes = window->facts.buffer_bytes;
    flr_open_state_init(&window->open_state, buffer_bytes != 0 ? buffer_bytes : UINT64_MAX, false);
    window->has_base = true;
}

/* Queues each lane at its first event. */
void flr_begin_merge(struct flr_window *window, enum stage stage);

/* Moves a lane to its next event, or to gaps that no event of the same thread follows. */
bool flr_advance_past_chunk(struct flr_window *window, uint32_t track);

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
    if (window->lanes[track].has_event || flr_advance_past_chunk(window, track)) {
        flr_heap_replace_first(&window->merge, place_of(window, track));
    } else {
        flr_heap_drop_first(&window->merge);
    }
}

/* Folds what is left before the window. Call it once, before the next. */
void flr_queue_carried_rows(struct flr_window *window);

/* The carried rows and the history's, by time. NULL once there are no more. */
struct flr_event *flr_next_before_window(struct flr_window *window);

#endif
