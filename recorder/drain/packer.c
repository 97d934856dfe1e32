#include "recorder/drain/packer.h"

#include "recorder/drain/packing.h"
#include "recorder/drain/records.h"
#include "recorder/history/observe.h"

size_t flr_packed_max_bytes(size_t record_bytes)
{
    /* A word packs to at most ten bytes. Frames add little, but for the few that end a run. */
    return record_bytes + record_bytes / 2 +
           4 * (FLR_FRAME_HEADER_BYTES + FLR_MAX_CHUNK_HEADER_BYTES) + sizeof(struct flr_name_copy);
}

static void open_chunk(struct flr_packer *packer)
{
    struct flr_chunk *chunk = &packer->chunk;
    chunk->events = chunk->gap_since_ns = chunk->gap_until_ns = 0;
    chunk->base_ns = chunk->tally.last_ns;
    chunk->first_fiber = chunk->tally.fiber;
    packer->used_bytes = 0;
    flr_unmatched_reset(&packer->unmatched);
    flr_chunk_context_reset(&packer->context);
}

static void emit_chunk(struct flr_packer *packer)
{
    struct flr_bytes frame = FLR_BYTES_OVER(packer->frame);
    flr_frame_open(&frame);
    flr_put_chunk_header(&frame, &packer->chunk);
    flr_put(&frame, packer->events, packer->used_bytes);
    flr_frame_close(&frame, 0, FLR_FRAME_CHUNK);
    flr_unmatched_list_pending(&packer->unmatched);
    packer->emit(packer->user, frame.data, frame.used);
    open_chunk(packer);
}

void flr_packer_flush(struct flr_packer *packer)
{
    if (packer->chunk.events != 0 || packer->chunk.gap_until_ns != 0) {
        emit_chunk(packer);
    }
}

void flr_packer_begin(struct flr_packer *packer, uint32_t track, const struct flr_tally *tally,
                      const struct flr_track_state *state, uint64_t refused_since_ns)
{
    packer->chunk.track = track;
    packer->chunk.tally = flr_tally_for(tally, state->owner_generation);
    packer->chunk.tally.flags |= state->closes_foreign ? FLR_TALLY_CLOSES_FOREIGN : 0;
    packer->state = *state;
    /* The collectors' events are dated back, so their refusals may be older than the last pass. */
    packer->refused_since_ns =
        packer->chunk.tally.flags & FLR_TALLY_COLLECTS ? tally->last_ns : refused_since_ns;
    packer->seq = tally->last_seq + 1;
    packer->joined_seq = packer->chunk.tally.recorded != 0 ? packer->seq : 0;
    packer->name.seq = 0;
    open_chunk(packer);
}

static bool chunk_is_full(const struct flr_packer *packer)
{
    return packer->used_bytes >= FLR_CHUNK_TARGET_BYTES ||
           flr_unmatched_is_full(&packer->unmatched) || packer->context.depth == FLR_CHUNK_DEPTH;
}

/* For a record that is not in its place in a ring. The chunk has room for it. */
static void pack_alone(struct flr_packer *packer, const uint64_t *record, size_t size)
{
    uint64_t seq = packer->seq;
    flr_pack_events(packer, record, size, UINT64_MAX);
    packer->seq = seq;
}

static void note_gap(struct flr_packer *packer)
{
    if (packer->history && !(packer->chunk.tally.flags & FLR_TALLY_COLLECTS) &&
        flr_chunk_has_loss(&packer->chunk)) {
        flr_observe_gap(packer->history, &packer->chunk);
    }
}

/* Counts the events up to `last_lost_seq` as overrun. */
static void skip_to(struct flr_packer *packer, uint64_t last_lost_seq, uint64_t until_ticks)
{
    struct flr_chunk *chunk = &packer->chunk;
    uint64_t lost = last_lost_seq - chunk->tally.last_seq;
    if (lost == 0) {
        return;
    }
    flr_packer_flush(packer);
    chunk->gap_since_ns = flr_timebase_past_ns(packer->timebase, packer->state.claimed_ticks);
    if (chunk->tally.recorded != chunk->tally.overrun) {
        chunk->gap_since_ns = chunk->tally.last_ns;
    }
    chunk->gap_until_ns =
        flr_max(flr_timebase_ns(packer->timebase, until_ticks), chunk->gap_since_ns);
    chunk->tally.last_seq += lost;
    chunk->tally.recorded += lost;
    chunk->tally.overrun += lost;
    note_gap(packer);
}

/* A block opens with its first event's sequence number. If that skips some, the track was lapped.
 */
static void take_block(struct flr_packer *packer, const uint64_t *record)
{
    packer->seq = record[0] >> FLR_TAG_BITS;
    if (packer->seq <= packer->chunk.tally.last_seq) {
        return;
    }
    const struct flr_name_copy *name = &packer->name;
    if (name->seq > packer->chunk.tally.last_seq && name->seq < packer->seq) {
        size_t size = flr_record_words(name->record, FLR_NAME_RECORD_WORDS);
        skip_to(packer, name->seq - 1, name->record[1]);
        if (size != 0) {
            pack_alone(packer, name->record, size);
        }
    }
    skip_to(packer, packer->seq - 1, record[FLR_SHORT_RECORD_WORDS + 1]);
    /* They differ only if entering or leaving a fiber was lost. */
    if (packer->chunk.tally.fiber != record[1]) {
        if (packer->chunk.events != 0) {
            emit_chunk(packer);
        }
        packer->chunk.first_fiber = packer->chunk.tally.fiber = record[1];
    }
}

static size_t pack_records(struct flr_packer *packer, const uint64_t *words, size_t count,
                           uint64_t horizon_ticks)
{
    for (size_t at = 0; at < count && words[at] != FLR_TAG_PAD;) {
        if (chunk_is_full(packer)) {
            emit_chunk(packer);
        }
        size_t size = flr_record_words(words + at, count - at);
        bool opens_block = size != 0 && flr_record_tag(words[at]) == FLR_TAG_BLOCK;
        if (opens_block && at != 0) {
            opens_block = false; /* no record crosses a block, so this is a stray write */
            size = 0;
        }
        /* The next feed goes on after the tally, so it must not stop among records that are
         * covered. */
        bool is_covered = !opens_block && packer->seq <= packer->chunk.tally.last_seq;
        if (size != 0 && !is_covered && words[at + (opens_block ? size : 0) + 1] > horizon_ticks) {
            return at;
        }
        if (opens_block) {
            take_block(packer, words + at);
        } else if (is_covered) {
            packer->seq += size != 0;
        } else {
            size = flr_pack_events(packer, words + at, count - at, horizon_ticks);
        }
        if (size == 0) {
            /* The next block will tell how many events this cost. */
            packer->chunk.tally.flags |= FLR_TALLY_SCRIBBLED;
            emit_chunk(packer);
            break;
        }
        at += size;
    }
    return count;
}

static bool has_new_refusals(const struct flr_packer *packer)
{
    return packer->state.refused > packer->chunk.tally.refused;
}

/* Only the latest refusal has a time, so the gap stands there, and says how far back it reaches. */
static void emit_refusals(struct flr_packer *packer)
{
    struct flr_chunk *chunk = &packer->chunk;
    flr_packer_flush(packer);
    chunk->tally.refused = packer->state.refused;
    chunk->gap_since_ns =
        flr_max(flr_timebase_past_ns(packer->timebase, packer->state.claimed_ticks),
                packer->refused_since_ns);
    chunk->gap_until_ns = flr_max(
        flr_timebase_past_ns(packer->timebase, packer->state.refused_ticks), chunk->gap_since_ns);
    if (chunk->tally.flags & FLR_TALLY_COLLECTS) {
        chunk->gap_since_ns = flr_min(chunk->gap_since_ns, chunk->tally.last_ns);
        chunk->gap_until_ns = chunk->tally.last_ns;
    }
    note_gap(packer);
    emit_chunk(packer);
}

size_t flr_packer_feed(struct flr_packer *packer, const uint64_t *words, size_t count,
                       uint64_t horizon_ticks, const void *upcoming_or_null)
{
    size_t taken = 0;
    packer->to_upcoming = upcoming_or_null ? (uintptr_t)upcoming_or_null - (uintptr_t)words : 0;
    if (has_new_refusals(packer) && packer->state.refused_ticks <= horizon_ticks) {
        taken = pack_records(packer, words, count, packer->state.refused_ticks);
        if (taken < count) {
            emit_refusals(packer);
        }
    }
    return taken + pack_records(packer, words + taken, count - taken, horizon_ticks);
}

void flr_packer_name_thread(struct flr_packer *packer, struct flr_text name, uint64_t earliest_ns)
{
    uint64_t record[FLR_NAME_RECORD_WORDS] = {0};
    size_t size = FLR_EVENT_HEADER_WORDS + 1 + (name.length + FLR_WORD_BYTES - 1) / FLR_WORD_BYTES;
    record[0] = flr_event_word(FLR_KIND_THREAD_NAME, size);
    record[2] = FLR_BIT(FLR_FIELD_NAME);
    record[FLR_EVENT_HEADER_WORDS] = name.length;
    memcpy(&record[FLR_EVENT_HEADER_WORDS + 1], name.bytes, name.length);
    /* This event is in no ring. A snapshot's checks allow for it only in the chunk that ends the
     * thread, so no other chunk may be emitted after it. */
    if (has_new_refusals(packer)) {
        emit_refusals(packer);
    }
    if (chunk_is_full(packer)) {
        emit_chunk(packer);
    }
    /* It has no stamp, so it is packed by a clock that stands at its time. */
    const struct flr_timebase *timebase = packer->timebase;
    packer->timebase = &(struct flr_timebase){.previous.ns = earliest_ns, .span_ticks = 1};
    pack_alone(packer, record, size);
    packer->timebase = timebase;
}

void flr_packer_finish(struct flr_packer *packer, bool ended)
{
    if (has_new_refusals(packer)) {
        emit_refusals(packer);
    }
    if (ended) {
        packer->chunk.tally.flags |= FLR_TALLY_ENDED;
        emit_chunk(packer);
    }
    flr_packer_flush(packer);
}
