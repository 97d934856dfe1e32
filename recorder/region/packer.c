#include "recorder/region/packer.h"

/* In the residue a zone's begin has a third word: its id. */
#define RESIDUE_BEGIN_WORDS (FLR_SHORT_RECORD_WORDS + 1)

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
    packer->used_bytes = packer->residue_words = packer->residue_floor = 0;
    flr_chunk_history_reset(&packer->history);
}

static void emit_chunk(struct flr_packer *packer)
{
    struct flr_bytes frame = FLR_BYTES_OVER(packer->frame);
    flr_frame_open(&frame);
    flr_put_chunk_header(&frame, &packer->chunk);
    flr_put(&frame, packer->events, packer->used_bytes);
    flr_frame_close(&frame, 0, FLR_FRAME_CHUNK);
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
    packer->chunk.tally = flr_tally_for(tally, state->tenure);
    packer->chunk.tally.flags |= state->ends_strays ? FLR_TALLY_ENDS_STRAYS : 0;
    packer->state = *state;
    packer->refused_since_ns = refused_since_ns;
    packer->seq = tally->last_seq + 1;
    packer->name.seq = 0;
    open_chunk(packer);
}

/* Returns the words of the record at `words`, or 0 if no writer would have stored it. */
static size_t record_words(const uint64_t *words, size_t count)
{
    uint64_t payload = words[0] >> FLR_TAG_BITS;
    size_t size = FLR_SHORT_RECORD_WORDS;
    switch (flr_record_tag(words[0])) {
    case FLR_TAG_BLOCK:
        size = count >= 2 * FLR_SHORT_RECORD_WORDS ? size : 0; /* an event follows it */
        break;
    case FLR_TAG_END:
        break;
    case FLR_TAG_BEGIN:
        size = payload < FLR_MAX_SITES ? size : 0;
        break;
    case FLR_TAG_EVENT:
        size = payload >> FLR_KIND_BITS >= FLR_EVENT_HEADER_WORDS ? payload >> FLR_KIND_BITS : 0;
        break;
    default:
        size = 0;
    }
    return size <= count ? size : 0;
}

static bool read_fields(const uint64_t *record, size_t size, struct flr_event *event)
{
    uint64_t kind = record[0] >> FLR_TAG_BITS & (FLR_BIT(FLR_KIND_BITS) - 1);
    if (kind >= FLR_KIND_COUNT || record[2] >= FLR_BIT(FLR_FIELD_COUNT)) {
        return false;
    }
    flr_event_reset(event, (enum flr_kind)kind);
    event->present = record[2];
    size_t at = FLR_EVENT_HEADER_WORDS;
    for (uint64_t rest = event->present; rest != 0;) {
        enum flr_field field = flr_take_field(&rest);
        if (flr_fields[field].type == FLR_TYPE_BOOL) {
            continue;
        }
        if (at == size) {
            return false;
        }
        uint64_t value = record[at++];
        event->values[field].u64 = value;
        if (flr_fields[field].type == FLR_TYPE_TEXT) {
            if (value > (size - at) * FLR_WORD_BYTES) {
                return false;
            }
            event->values[field].text =
                (struct flr_text){(const char *)&record[at], (uint32_t)value};
            at += (value + FLR_WORD_BYTES - 1) / FLR_WORD_BYTES;
        }
    }
    return at == size;
}

/* `record` has passed record_words. */
static bool read_record(const uint64_t *record, size_t size, struct flr_event *event)
{
    uint64_t tag = flr_record_tag(record[0]);
    if (tag == FLR_TAG_EVENT) {
        return read_fields(record, size, event);
    }
    flr_event_reset(event, tag == FLR_TAG_BEGIN ? FLR_KIND_ZONE_BEGIN : FLR_KIND_ZONE_END);
    flr_event_set_u64(event, tag == FLR_TAG_BEGIN ? FLR_FIELD_SITE : FLR_FIELD_ID,
                      record[0] >> FLR_TAG_BITS);
    return tag != FLR_TAG_BLOCK;
}

/* Time never runs backwards within a track. */
static inline uint64_t time_of(const struct flr_timebase *timebase, uint64_t ticks,
                               uint64_t last_ns)
{
    return flr_max(flr_timebase_ns(timebase, ticks), last_ns);
}

static void count_events(struct flr_packer *packer, uint64_t events, uint64_t last_ns)
{
    packer->chunk.events += events;
    packer->chunk.tally.recorded += events;
    packer->chunk.tally.last_seq += events;
    packer->chunk.tally.last_ns = last_ns;
}

static bool chunk_is_full(const struct flr_packer *packer)
{
    return packer->used_bytes >= FLR_CHUNK_TARGET_BYTES ||
           packer->residue_words >= FLR_RESIDUE_WORDS || packer->history.depth == FLR_CHUNK_DEPTH;
}

static inline bool ends_zone(uint64_t first_word, uint64_t id)
{
    return first_word >> FLR_TAG_BITS == id && first_word & FLR_TAG_END;
}

static inline uint8_t *store_begin(uint8_t *out, struct flr_chunk_history *history,
                                   uint64_t elapsed_ns, uint64_t first_word)
{
    uint16_t site = (uint16_t)(first_word >> FLR_TAG_BITS);
    uint16_t *guess = flr_site_guess(history);
    history->last_site = site;
    if (*guess == site) {
        return flr_store_varint(out, elapsed_ns << FLR_OP_BITS | FLR_OP_BEGIN_GUESSED);
    }
    *guess = site;
    return flr_store_varint(flr_store_varint(out, elapsed_ns << FLR_OP_BITS | FLR_OP_BEGIN), site);
}

/* The hot loop: begins at a site, and ends of the innermost zone. Returns the words that it took.
 */
static size_t pack_plain_zones(struct flr_packer *packer, const uint64_t *words, size_t count,
                               uint64_t horizon_ticks)
{
    const struct flr_timebase timebase = *packer->timebase;
    struct flr_chunk_history *history = &packer->history;
    uint8_t *out = packer->events + packer->used_bytes;
    uint64_t last_ns = packer->chunk.tally.last_ns;
    uint64_t id = flr_zone_id(packer->chunk.track, packer->seq);
    const uint64_t *record = words;
    const uint64_t *end = words + (count - count % FLR_SHORT_RECORD_WORDS);
    while (record < end && record[1] <= horizon_ticks) {
        uint64_t ns = time_of(&timebase, record[1], last_ns);
        uint64_t events = 1;
        if ((record[0] & ~((FLR_MAX_SITES - UINT64_C(1)) << FLR_TAG_BITS)) == FLR_TAG_BEGIN &&
            history->depth < FLR_CHUNK_DEPTH) {
            out = store_begin(out, history, ns - last_ns, record[0]);
            const uint64_t *next = record + FLR_SHORT_RECORD_WORDS;
            if (next < end && ends_zone(next[0], id) && next[1] <= horizon_ticks) {
                /* Most zones hold no other, and need no place on the stack. */
                last_ns = ns;
                ns = time_of(&timebase, next[1], last_ns);
                out = flr_store_varint(out, (ns - last_ns) << FLR_OP_BITS | FLR_OP_END_INNERMOST);
                events = 2;
            } else {
                uint64_t *kept = &packer->residue[packer->residue_words];
                kept[0] = record[0];
                kept[1] = ns;
                kept[2] = history->open_zones[++history->depth] = id;
                packer->residue_marks[history->depth] = (uint32_t)packer->residue_words;
                packer->residue_words += RESIDUE_BEGIN_WORDS;
            }
        } else if (history->depth > 0 &&
                   ends_zone(record[0], history->open_zones[history->depth]) &&
                   packer->residue_marks[history->depth] >= packer->residue_floor) {
            packer->residue_words = packer->residue_marks[history->depth--];
            out = flr_store_varint(out, (ns - last_ns) << FLR_OP_BITS | FLR_OP_END_INNERMOST);
        } else {
            break;
        }
        last_ns = ns;
        record += events * FLR_SHORT_RECORD_WORDS;
        id = (id + events * FLR_MAX_TRACKS) & FLR_ID_MASK;
    }
    size_t taken = (size_t)(record - words);
    packer->used_bytes = (size_t)(out - packer->events);
    packer->seq += taken / FLR_SHORT_RECORD_WORDS;
    count_events(packer, taken / FLR_SHORT_RECORD_WORDS, last_ns);
    return taken;
}

static void keep_in_residue(struct flr_packer *packer, const uint64_t *record, size_t size,
                            uint64_t ns)
{
    const struct flr_event *event = &packer->event;
    struct flr_chunk_history *history = &packer->history;
    bool on_innermost = history->depth > 0 &&
                        flr_event_u64(event, FLR_FIELD_ID) == history->open_zones[history->depth];
    size_t start = packer->residue_words;
    memcpy(&packer->residue[start], record, size * FLR_WORD_BYTES);
    packer->residue[start + 1] = ns;
    packer->residue_words += size;
    if (event->kind == FLR_KIND_ZONE_BEGIN) {
        uint64_t id = flr_zone_id(packer->chunk.track, packer->chunk.tally.last_seq + 1);
        packer->residue[packer->residue_words++] = id;
        history->open_zones[++history->depth] = id;
        packer->residue_marks[history->depth] = (uint32_t)start;
    } else if (!on_innermost || !flr_annotates_zone(event->kind)) {
        packer->residue_floor = packer->residue_words;
    }
}

/* Packs any event as the track's next. False if the record makes no sense. */
static bool pack_record(struct flr_packer *packer, const uint64_t *record, size_t size)
{
    struct flr_event *event = &packer->event;
    struct flr_chunk_history *history = &packer->history;
    if (!read_record(record, size, event)) {
        return false;
    }
    uint64_t last_ns = packer->chunk.tally.last_ns;
    uint64_t ns = time_of(packer->timebase, record[1], last_ns);
    uint64_t innermost = history->open_zones[history->depth];
    bool ends_innermost = event->kind == FLR_KIND_ZONE_END && history->depth > 0 &&
                          flr_event_u64(event, FLR_FIELD_ID) == innermost;

    struct flr_bytes bytes = FLR_BYTES_OVER(packer->events);
    bytes.used = packer->used_bytes;
    flr_put_varint(&bytes, (ns - last_ns) << FLR_OP_BITS |
                               (ends_innermost ? FLR_OP_END_INNERMOST : FLR_OP_FIELDS));
    if (!ends_innermost) {
        flr_put_fields(&bytes, &history->fields, event, innermost);
    }
    packer->used_bytes = bytes.used;
    if (flr_live_cares_about(event->kind)) {
        keep_in_residue(packer, record, size, ns);
    }
    history->depth -= ends_innermost;
    count_events(packer, 1, ns);
    return true;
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
    chunk->gap_since_ns = time_of(packer->timebase, packer->state.claimed_ticks, 0);
    if (chunk->tally.recorded != chunk->tally.overrun) {
        chunk->gap_since_ns = chunk->tally.last_ns;
    }
    chunk->gap_until_ns = time_of(packer->timebase, until_ticks, chunk->gap_since_ns);
    chunk->tally.last_seq += lost;
    chunk->tally.recorded += lost;
    chunk->tally.overrun += lost;
}

/* A block says where the sequence stands. If that is ahead, the track was lapped. */
static void take_block(struct flr_packer *packer, const uint64_t *record)
{
    packer->seq = record[0] >> FLR_TAG_BITS;
    if (packer->seq <= packer->chunk.tally.last_seq + 1) {
        return;
    }
    const struct flr_name_copy *name = &packer->name;
    if (name->seq > packer->chunk.tally.last_seq && name->seq < packer->seq) {
        size_t size = record_words(name->record, FLR_NAME_RECORD_WORDS);
        skip_to(packer, name->seq - 1, name->record[1]);
        if (size != 0) {
            pack_record(packer, name->record, size);
        }
    }
    skip_to(packer, packer->seq - 1, record[FLR_SHORT_RECORD_WORDS + 1]);
}

static size_t pack_records(struct flr_packer *packer, const uint64_t *words, size_t count,
                           uint64_t horizon_ticks)
{
    size_t at = 0;
    while (at < count) {
        if (chunk_is_full(packer)) {
            emit_chunk(packer);
        }
        if (packer->seq == packer->chunk.tally.last_seq + 1) {
            at += pack_plain_zones(packer, words + at, count - at, horizon_ticks);
        }
        if (at == count || words[at] == FLR_TAG_PAD) {
            return count;
        }
        if (chunk_is_full(packer)) {
            continue;
        }
        size_t size = record_words(words + at, count - at);
        bool opens_block = size != 0 && flr_record_tag(words[at]) == FLR_TAG_BLOCK;
        if (size != 0 && words[at + (opens_block ? size : 0) + 1] > horizon_ticks) {
            break;
        }
        if (opens_block) {
            take_block(packer, words + at);
        } else if (size != 0 && (packer->seq <= packer->chunk.tally.last_seq ||
                                 pack_record(packer, words + at, size))) {
            packer->seq++;
        } else {
            /* The next block will tell how many events this cost. */
            packer->chunk.tally.flags |= FLR_TALLY_SCRIBBLED;
            emit_chunk(packer);
            return count;
        }
        at += size;
    }
    return at;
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
        time_of(packer->timebase, packer->state.claimed_ticks, packer->refused_since_ns);
    chunk->gap_until_ns =
        time_of(packer->timebase, packer->state.refused_ticks, chunk->gap_since_ns);
    emit_chunk(packer);
}

size_t flr_packer_feed(struct flr_packer *packer, const uint64_t *words, size_t count,
                       uint64_t horizon_ticks)
{
    size_t taken = 0;
    if (has_new_refusals(packer) && packer->state.refused_ticks <= horizon_ticks) {
        taken = pack_records(packer, words, count, packer->state.refused_ticks);
        if (taken < count) {
            emit_refusals(packer);
        }
    }
    return taken + pack_records(packer, words + taken, count - taken, horizon_ticks);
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

void flr_packer_apply(const struct flr_packer *packer, struct flr_live *live)
{
    struct flr_event event;
    for (size_t at = 0; at < packer->residue_words;) {
        const uint64_t *record = &packer->residue[at];
        size_t size = record_words(record, packer->residue_words - at);
        if (size == 0 || !read_record(record, size, &event)) {
            return;
        }
        at += size;
        event.time_ns = record[1];
        event.thread = flr_tally_thread(&packer->chunk.tally);
        if (event.kind == FLR_KIND_ZONE_BEGIN) {
            flr_event_set_u64(&event, FLR_FIELD_ID, packer->residue[at++]);
        }
        flr_live_apply(live, packer->chunk.track, &event);
    }
}
