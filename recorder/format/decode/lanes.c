/* lanes.c: takes each track of a window from chunk to chunk, and turns what is missing between them
 * into gaps. */
#include "recorder/format/decode/window_state.h"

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

__attribute__((noinline)) bool flr_advance_past_chunk(struct flr_window *window, uint32_t track)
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

void flr_begin_merge(struct flr_window *window, enum stage stage)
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
        if (flr_advance_past_chunk(window, track)) {
            flr_heap_push(&window->merge, place_of(window, track));
        }
    }
}
