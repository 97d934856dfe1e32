#include "recorder/packed/chunk.h"

#define PUT_MEMBER(name) flr_put_varint(bytes, tally->name);
#define GET_MEMBER(name) tally->name = flr_get_varint(cursor);

void flr_put_tally(struct flr_bytes *bytes, const struct flr_tally *tally)
{
    FLR_TALLY_MEMBERS(PUT_MEMBER)
}

void flr_get_tally(struct flr_cursor *cursor, struct flr_tally *tally)
{
    FLR_TALLY_MEMBERS(GET_MEMBER)
}

void flr_put_chunk_header(struct flr_bytes *bytes, const struct flr_chunk *chunk)
{
    flr_put_varint(bytes, chunk->track);
    flr_put_tally(bytes, &chunk->tally);
    flr_put_varint(bytes, chunk->events);
    flr_put_varint(bytes, chunk->first_fiber);
    flr_put_varint(bytes, chunk->tally.last_ns - chunk->base_ns);
    flr_put_varint(bytes, chunk->gap_until_ns);
    if (chunk->gap_until_ns != 0) {
        flr_put_varint(bytes, chunk->gap_since_ns);
    }
}

bool flr_get_chunk_header(struct flr_cursor *cursor, struct flr_chunk *chunk)
{
    chunk->track = (uint32_t)flr_get_below(cursor, FLR_MAX_TRACKS);
    flr_get_tally(cursor, &chunk->tally);
    chunk->events = flr_get_varint(cursor);
    chunk->first_fiber = flr_get_varint(cursor);
    chunk->base_ns = chunk->tally.last_ns - flr_get_varint(cursor);
    chunk->gap_until_ns = flr_get_varint(cursor);
    chunk->gap_since_ns = chunk->gap_until_ns != 0 ? flr_get_varint(cursor) : 0;
    return !cursor->bad && chunk->events <= chunk->tally.last_seq &&
           chunk->events <= (uint64_t)(cursor->end - cursor->at);
}

uint64_t flr_chunk_newest_ns(const struct flr_chunk *chunk)
{
    return flr_max(chunk->tally.last_ns, chunk->gap_until_ns);
}

void flr_attribute_event(struct flr_event *event, uint32_t thread, uint64_t *fiber)
{
    event->thread =
        *fiber != 0 && flr_kind_actors[event->kind] == FLR_ACTOR_FIBER ? *fiber : thread;
    if (event->kind == FLR_KIND_FIBER_ENTER) {
        *fiber = flr_event_u64(event, FLR_FIELD_ID);
    } else if (event->kind == FLR_KIND_FIBER_LEAVE &&
               *fiber == flr_event_u64(event, FLR_FIELD_ID)) {
        *fiber = 0;
    }
}

void flr_chunk_history_reset(struct flr_chunk_history *history)
{
    history->depth = 0;
    history->last_site = 0;
    history->open_zones[0] = 0;
    memset(history->site_after, 0, sizeof history->site_after);
    flr_field_history_reset(&history->fields);
}

void flr_chunk_reader_open(struct flr_chunk_reader *reader, const struct flr_chunk *chunk,
                           struct flr_cursor events)
{
    reader->cursor = events;
    reader->track = chunk->track;
    reader->thread = flr_tally_thread(&chunk->tally);
    reader->collects = (chunk->tally.flags & FLR_TALLY_COLLECTS) != 0;
    reader->fiber = chunk->first_fiber;
    reader->events_left = chunk->events;
    reader->seq = chunk->tally.last_seq - chunk->events;
    reader->time_ns = chunk->base_ns;
    flr_chunk_history_reset(&reader->history);
}

/* It stops before any other event, or one that makes no sense. What it changes is in variables
 * meanwhile, since a store to a row could otherwise change any of it. */
__attribute__((always_inline)) static inline size_t read_zones(struct flr_chunk_reader *reader,
                                                               const bool *suits_or_null,
                                                               struct flr_zone_row *rows,
                                                               size_t most)
{
    struct flr_chunk_history *history = &reader->history;
    const uint8_t *at = reader->cursor.at;
    const uint8_t *end = reader->cursor.end;
    uint64_t thread = reader->fiber != 0 ? reader->fiber : reader->thread;
    uint64_t time_ns = reader->time_ns;
    uint64_t id = flr_zone_id(reader->track, reader->seq);
    size_t depth = history->depth;
    struct flr_zone_row *row = rows;
    for (const struct flr_zone_row *full = rows + flr_min(most, reader->events_left); row < full;
         row++) {
        struct flr_cursor cursor = {at, end, false};
        uint64_t lead = flr_get_varint(&cursor);
        enum flr_op op = flr_op_of(lead);
        id = (id + FLR_MAX_TRACKS) & FLR_ID_MASK;
        *row = (struct flr_zone_row){time_ns + (lead >> FLR_OP_BITS), id, thread, FLR_ENDS_ZONE};
        if (cursor.bad) {
            break;
        }
        if (op == FLR_OP_END_INNERMOST) {
            row->id = history->open_zones[depth];
            if (depth == 0 || (suits_or_null && !flr_row_suits_a_run(row, suits_or_null))) {
                break;
            }
            depth--;
        } else {
            uint16_t *guess = flr_site_guess(history);
            uint16_t site =
                op == FLR_OP_BEGIN ? (uint16_t)flr_get_below(&cursor, FLR_MAX_SITES) : *guess;
            row->site = site;
            if (op == FLR_OP_FIELDS || cursor.bad || depth == FLR_CHUNK_DEPTH ||
                (suits_or_null && !flr_row_suits_a_run(row, suits_or_null))) {
                break;
            }
            history->last_site = *guess = site;
            history->open_zones[++depth] = id;
        }
        time_ns += lead >> FLR_OP_BITS;
        at = cursor.at;
    }
    size_t count = (size_t)(row - rows);
    reader->cursor.at = at;
    reader->time_ns = time_ns;
    reader->seq += count;
    reader->events_left -= count;
    history->depth = (uint32_t)depth;
    return count;
}

static bool may_be_at_zone(const struct flr_chunk_reader *reader)
{
    return flr_cursor_has_more(&reader->cursor) && flr_op_of(*reader->cursor.at) != FLR_OP_FIELDS;
}

__attribute__((nonnull)) size_t flr_chunk_reader_next_zones(struct flr_chunk_reader *reader,
                                                            const bool suits[FLR_MAX_SITES],
                                                            struct flr_zone_row *rows, size_t most)
{
    return may_be_at_zone(reader) ? read_zones(reader, suits, rows, most) : 0;
}

bool flr_chunk_reader_next(struct flr_chunk_reader *reader, struct flr_event *event)
{
    struct flr_zone_row row;
    if (may_be_at_zone(reader) && read_zones(reader, NULL, &row, 1) == 1) {
        flr_event_of_zone_row(&row, event);
        return true;
    }
    struct flr_chunk_history *history = &reader->history;
    uint64_t lead = reader->events_left != 0 ? flr_get_varint(&reader->cursor) : 0;
    if (flr_op_of(lead) != FLR_OP_FIELDS) {
        return false;
    }
    flr_get_fields(&reader->cursor, &history->fields, event, history->open_zones[history->depth]);
    bool begins = event->kind == FLR_KIND_ZONE_BEGIN;
    if (reader->cursor.bad || (begins && history->depth == FLR_CHUNK_DEPTH)) {
        return false;
    }
    reader->events_left--;
    reader->seq++;
    event->time_ns = reader->time_ns += lead >> FLR_OP_BITS;
    flr_attribute_event(event, reader->thread, &reader->fiber);
    if (reader->collects) {
        event->thread = flr_event_u64(event, FLR_FIELD_TARGET_THREAD);
        event->present &= ~FLR_BIT(FLR_FIELD_TARGET_THREAD);
        event->extra = (struct flr_text)FLR_TEXT(FLR_COLLECTED_MEMBER);
    }
    if (begins) {
        history->open_zones[++history->depth] = flr_zone_id(reader->track, reader->seq);
        flr_event_set_u64(event, FLR_FIELD_ID, history->open_zones[history->depth]);
    }
    return true;
}
