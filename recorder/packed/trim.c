#include "recorder/packed/trim.h"

#include "recorder/format/spell_out.h"
#include "recorder/packed/chunk_edit.h"
#include "recorder/packed/window.h"
#include "runtime/base/clock.h"

enum {
    EVENTS_PER_CLOCK_READ = 4096,
    CHUNKS_PER_CLOCK_READ = 64
};

struct flr_trim {
    const uint8_t *image;
    size_t image_bytes;
    uint64_t until_ns;
    struct flr_window *window;
    struct flr_window_start start;
    struct flr_totals totals;
    size_t front_end;                /* the offset of the first checkpoint or chunk */
    size_t notes_offset;             /* of the first closing row, or of the END frame */
    bool suits_a_run[FLR_MAX_SITES]; /* none does */
    bool is_named[FLR_MAX_SITES];

    struct flr_chunk_scratch scratch;
    struct flr_tally tallies[FLR_MAX_TRACKS]; /* for the new checkpoint */
    uint32_t first_copied[FLR_MAX_TRACKS];    /* a chunk's number */
    uint8_t room[FLR_MOST_CHECKPOINT_BYTES];
    alignas(64) uint8_t window_memory[];
};

_Static_assert(sizeof(struct flr_trim) <= sizeof(struct flr_speller),
               "a decoder's workspace has a speller and then a window, so this fits too");

static bool is_late(const struct flr_trim *trim)
{
    return trim->until_ns != FLR_FOREVER && flr_monotonic_ns() > trim->until_ns;
}

/* The frames must be whole and in a snapshot's order: the front, the events, the notes, the end. */
static bool index_frames(struct flr_trim *trim)
{
    struct flr_frame_walk walk =
        flr_frame_walk_from(trim->image, trim->image_bytes, FLR_FILE_HEADER_BYTES);
    struct flr_frame frame = {0};
    bool sound = true;
    while (sound && frame.type != FLR_FRAME_END && flr_frame_walk_next(&walk, &frame)) {
        if (frame.type == FLR_FRAME_START || frame.type == FLR_FRAME_SITES) {
            sound = trim->front_end == 0;
        } else if (frame.type == FLR_FRAME_FACTS) {
            sound = trim->front_end == 0 && flr_window_add(trim->window, &frame);
        } else if (frame.type == FLR_FRAME_CHECKPOINT || frame.type == FLR_FRAME_CHUNK) {
            trim->front_end = trim->front_end != 0 ? trim->front_end : frame.offset;
            sound = trim->notes_offset == 0 && flr_window_add(trim->window, &frame);
        } else {
            trim->notes_offset = trim->notes_offset != 0 ? trim->notes_offset : frame.offset;
            sound = frame.type == FLR_FRAME_NOTES || frame.type == FLR_FRAME_END;
        }
        sound &= walk.skipped == 0;
    }
    return sound && trim->front_end != 0 && frame.type == FLR_FRAME_END &&
           walk.offset == trim->image_bytes;
}

/* The ledger has a row for each thread that is not known to have ended, and the new checkpoint has
 * a place only for a track's present one. */
static bool earlier_threads_ended(const struct flr_chunk_index *index, uint32_t track,
                                  uint32_t until_chunk)
{
    struct flr_tally tally = index->base[track];
    for (uint32_t number = index->first[track]; number != until_chunk;
         number = index->links[number].next) {
        struct flr_chunk chunk;
        flr_chunk_index_read(index, number, &chunk);
        if (chunk.tally.tenure != tally.tenure && !(tally.flags & FLR_TALLY_ENDED) &&
            tally.recorded + tally.refused != 0) {
            return false;
        }
        tally = chunk.tally;
    }
    return true;
}

/* Returns how many of its events are in the window, or 0 on a failure. */
static uint64_t put_first_chunk(struct flr_trim *trim, struct flr_bytes *bytes, uint32_t number)
{
    struct flr_chunk chunk;
    struct flr_cursor events = flr_chunk_index_read(trim->start.index, number, &chunk);
    return flr_put_chunk_since(bytes, chunk, events, trim->start.facts->window_start_ns,
                               &trim->scratch);
}

static void mark_sites_in(struct flr_trim *trim, struct flr_frame chunk_frame)
{
    struct flr_chunk chunk;
    flr_get_chunk_header(&chunk_frame.payload, &chunk);
    flr_mark_sites(chunk_frame.payload, trim->is_named, &trim->scratch);
}

/* Finds the track's tally before its events in the window, and before the gaps that reach into it.
 */
static bool cut_track(struct flr_trim *trim, uint32_t track)
{
    struct flr_track_start start = flr_window_track_start(trim->window, track);
    uint64_t events = 0;
    if (start.chunk != FLR_NO_CHUNK) {
        struct flr_bytes frame = FLR_BYTES_OVER(trim->room);
        events = put_first_chunk(trim, &frame, start.chunk);
        if (events == 0) {
            return false;
        }
        mark_sites_in(trim, flr_frame_at(frame.data, 0));
    }
    uint64_t overrun = start.gaps[FLR_LOSS_OVERRUN].count;
    uint64_t refused = start.gaps[FLR_LOSS_REFUSED].count;
    struct flr_tally *tally = &trim->tallies[track];
    *tally = start.tally;
    tally->last_seq -= events + overrun;
    tally->recorded -= events + overrun;
    tally->overrun -= overrun;
    tally->refused -= refused;
    if (events + overrun + refused != 0) {
        tally->flags &= ~(uint64_t)FLR_TALLY_ENDED;
    }
    trim->totals.overrun -= overrun;
    trim->totals.refused -= refused;
    trim->first_copied[track] = start.next_chunk;
    return earlier_threads_ended(trim->start.index, track, start.next_chunk);
}

static bool cut_tracks(struct flr_trim *trim)
{
    const uint64_t *lost = trim->start.lost;
    trim->totals = (struct flr_totals){.packed = lost[FLR_LOSS_EVICTED] + lost[FLR_LOSS_EXPIRED],
                                       .overrun = lost[FLR_LOSS_OVERRUN],
                                       .refused = lost[FLR_LOSS_REFUSED],
                                       .newest_ns = trim->start.facts->window_start_ns - 1};
    uint64_t numbered = 0;
    for (uint32_t track = 0; track < trim->start.index->tracks; track++) {
        if (!cut_track(trim, track) || is_late(trim)) {
            return false;
        }
        numbered += trim->tallies[track].last_seq;
    }
    return lost[FLR_LOSS_CORRUPT] == 0 &&
           numbered + trim->totals.refused == trim->start.older_events;
}

/* Sets `frame` if the chunk is one that is copied. */
static bool is_copied(const struct flr_trim *trim, uint32_t number, struct flr_frame *frame)
{
    struct flr_chunk chunk;
    flr_chunk_index_read(trim->start.index, number, &chunk);
    *frame = flr_frame_at(trim->image, trim->start.index->links[number].offset);
    return number >= trim->first_copied[chunk.track];
}

static bool mark_other_sites(struct flr_trim *trim)
{
    struct flr_live *live = trim->start.live;
    const struct flr_live_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, live) {
        if (!(entry->flags & FLR_ENTRY_CLOSED)) {
            flr_live_unpack(live, entry, &trim->scratch.event);
            flr_mark_site_of(&trim->scratch.event, trim->is_named);
        }
    }
    for (uint32_t number = 0; number < trim->start.index->chunks; number++) {
        struct flr_frame frame;
        if (is_copied(trim, number, &frame)) {
            mark_sites_in(trim, frame);
        }
        if (number % CHUNKS_PER_CLOCK_READ == 0 && is_late(trim)) {
            return false;
        }
    }
    return true;
}

struct flr_trim *flr_trim_prepare(const void *image, size_t image_bytes, void *workspace,
                                  uint64_t until_ns)
{
    struct flr_trim *trim = workspace;
    memset(trim, 0, offsetof(struct flr_trim, scratch));
    trim->image = image;
    trim->image_bytes = image_bytes;
    trim->until_ns = until_ns;
    trim->window = flr_window_init(trim->window_memory, image, trim->suits_a_run);
    if (!index_frames(trim) || flr_window_fault(trim->window)) {
        return NULL;
    }
    while (!flr_window_fold(trim->window, EVENTS_PER_CLOCK_READ)) {
        if (is_late(trim)) {
            return NULL;
        }
    }
    trim->start = flr_window_start(trim->window);
    return !flr_window_fault(trim->window) && cut_tracks(trim) && mark_other_sites(trim) ? trim
                                                                                         : NULL;
}

static void put_named_sites(const struct flr_trim *trim, struct flr_bytes *bytes,
                            struct flr_cursor sites)
{
    size_t start = flr_frame_open(bytes);
    while (flr_cursor_has_more(&sites)) {
        struct flr_site_content site;
        uint32_t id = flr_get_site(&sites, &site);
        if (trim->is_named[id]) {
            flr_put_site(bytes, id, &site);
        }
    }
    flr_frame_close(bytes, start, FLR_FRAME_SITES);
}

static void write_front(struct flr_trim *trim, struct flr_output *output)
{
    flr_output_write(output, trim->image, FLR_FILE_HEADER_BYTES);
    for (size_t offset = FLR_FILE_HEADER_BYTES; offset < trim->front_end;) {
        struct flr_frame frame = flr_frame_at(trim->image, offset);
        struct flr_bytes bytes = FLR_BYTES_OVER(trim->room);
        if (frame.type == FLR_FRAME_FACTS) {
            struct flr_facts facts = *trim->start.facts;
            facts.evicted_events = trim->start.lost[FLR_LOSS_EVICTED];
            flr_put_facts(&bytes, &facts);
        } else if (frame.type == FLR_FRAME_SITES) {
            put_named_sites(trim, &bytes, frame.payload);
        } else {
            flr_put(&bytes, trim->image + offset, frame.size);
        }
        flr_output_put(output, &bytes);
        offset += frame.size;
    }
}

/* A chunk with no events for each gap, and then the one with the track's first events. */
static void write_track_start(struct flr_trim *trim, struct flr_output *output, uint32_t track)
{
    struct flr_track_start start = flr_window_track_start(trim->window, track);
    struct flr_bytes bytes = FLR_BYTES_OVER(trim->room);
    struct flr_chunk chunk = {.track = track,
                              .tally = trim->tallies[track],
                              .base_ns = start.tally.last_ns,
                              .gap_until_ns = start.gap_until_ns};
    chunk.tally.flags = start.tally.flags;
    for (const struct flr_gap *gap = start.gaps; gap < start.gaps + FLR_LOSS_COUNT; gap++) {
        if (gap->count == 0) {
            continue;
        }
        uint64_t overrun = gap->cause == FLR_LOSS_OVERRUN ? gap->count : 0;
        chunk.tally.last_seq += overrun;
        chunk.tally.recorded += overrun;
        chunk.tally.overrun += overrun;
        chunk.tally.refused += gap->count - overrun;
        chunk.gap_since_ns = gap->since_ns;
        size_t frame_start = flr_frame_open(&bytes);
        flr_put_chunk_header(&bytes, &chunk);
        flr_frame_close(&bytes, frame_start, FLR_FRAME_CHUNK);
    }
    if (start.chunk != FLR_NO_CHUNK) {
        put_first_chunk(trim, &bytes, start.chunk);
    }
    flr_output_put(output, &bytes);
}

/* Neighbours go out in one write. */
static void write_copied_chunks(const struct flr_trim *trim, struct flr_output *output)
{
    size_t from = 0;
    size_t to = 0;
    for (uint32_t number = 0; number < trim->start.index->chunks; number++) {
        struct flr_frame frame;
        if (!is_copied(trim, number, &frame)) {
            continue;
        }
        if (frame.offset != to) {
            flr_output_write(output, trim->image + from, to - from);
            from = frame.offset;
        }
        to = frame.offset + frame.size;
    }
    flr_output_write(output, trim->image + from, to - from);
}

void flr_trim_write(struct flr_trim *trim, struct flr_output *output)
{
    uint32_t tracks = trim->start.index->tracks;
    write_front(trim, output);
    struct flr_bytes checkpoint = FLR_BYTES_OVER(trim->room);
    flr_put_checkpoint(&checkpoint, &trim->totals, trim->tallies, tracks, trim->start.live);
    flr_output_put(output, &checkpoint);
    for (uint32_t track = 0; track < tracks; track++) {
        write_track_start(trim, output, track);
    }
    write_copied_chunks(trim, output);
    flr_output_write(output, trim->image + trim->notes_offset,
                     trim->image_bytes - trim->notes_offset);
}
