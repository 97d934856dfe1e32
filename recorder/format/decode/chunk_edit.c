#include "recorder/format/decode/chunk_edit.h"

#include "recorder/format/frame.h"
#include "recorder/text/store.h"

/* `pops`: in its old chunk, it ended the innermost zone. Only zones begun since are known here. */
static void put_event(struct flr_bytes *bytes, struct flr_chunk_context *context,
                      struct flr_event *event, uint64_t elapsed_ns, bool pops)
{
    uint64_t step = elapsed_ns << FLR_OP_BITS;
    if (pops && context->depth > 0) {
        flr_put_varint(bytes, step | FLR_OP_END_INNERMOST);
        context->depth--;
        return;
    }
    uint64_t innermost = context->open_zones[context->depth];
    uint64_t site = flr_event_u64(event, FLR_FIELD_SITE);
    bool begins = event->kind == FLR_KIND_ZONE_BEGIN;
    bool begins_at_site = begins && site < FLR_MAX_SITES &&
                          event->present == (FLR_BIT(FLR_FIELD_ID) | FLR_BIT(FLR_FIELD_SITE));
    if (begins) {
        context->open_zones[++context->depth] = flr_event_u64(event, FLR_FIELD_ID);
        event->present &= ~FLR_BIT(FLR_FIELD_ID);
    }
    if (!begins_at_site) {
        flr_put_varint(bytes, step | FLR_OP_FIELDS);
        flr_put_fields(bytes, &context->fields, event, innermost);
        return;
    }
    uint16_t *guess = flr_site_guess(context);
    flr_put_varint(bytes, step | (*guess == site ? FLR_OP_BEGIN_GUESSED : FLR_OP_BEGIN));
    if (*guess != site) {
        flr_put_varint(bytes, site);
    }
    context->last_site = *guess = (uint16_t)site;
}

uint64_t flr_put_chunk_since(struct flr_bytes *bytes, struct flr_chunk chunk,
                             struct flr_cursor events, uint64_t since_ns,
                             struct flr_chunk_scratch *scratch)
{
    struct flr_chunk_reader *reader = &scratch->reader;
    struct flr_event *event = &scratch->event;
    flr_chunk_reader_open(reader, &chunk, events);
    reader->collects = false; /* so that the fields stay as they are stored */
    flr_chunk_context_reset(&scratch->context);
    size_t start = flr_frame_open(bytes);
    bool has_header = false;
    while (reader->events_left != 0) {
        uint64_t fiber = reader->fiber;
        uint64_t last_ns = reader->time_ns;
        uint32_t depth = reader->context.depth;
        if (!flr_chunk_reader_next(reader, event)) {
            break;
        }
        if (!has_header && event->time_ns >= since_ns) {
            chunk.events = reader->events_left + 1;
            chunk.first_fiber = fiber;
            chunk.base_ns = last_ns = event->time_ns;
            chunk.gap_since_ns = chunk.gap_until_ns = 0;
            flr_put_chunk_header(bytes, &chunk);
            has_header = true;
        }
        if (has_header) {
            put_event(bytes, &scratch->context, event, event->time_ns - last_ns,
                      reader->context.depth < depth);
        }
    }
    /* In place of events that make no sense, a varint with no end: a reader counts them as corrupt.
     */
    for (uint64_t left = reader->events_left; left != 0; left--) {
        flr_put_byte(bytes, UINT8_MAX);
    }
    flr_frame_close(bytes, start, FLR_FRAME_CHUNK);
    return has_header && !bytes->full ? chunk.events : 0;
}

_Static_assert(FLR_OP_END_INNERMOST < 2 && FLR_OP_BEGIN_GUESSED < 2 && FLR_OP_BITS == 2,
               "bit 1 of an event's first byte says whether more follows its varint");

/* Passes over events that are one varint, up to eight bytes at a time. A guessed site was named
 * earlier in the chunk. */
static void skip_short_events(struct flr_cursor *events)
{
    const uint8_t *at = events->at;
    for (uint64_t begins = 0x80; events->end - at >= (ptrdiff_t)sizeof(uint64_t);
         at += sizeof(uint64_t)) {
        uint64_t word = flr_load_word(at);
        uint64_t last_bytes = ~word & FLR_EACH_BYTE(0x80);
        uint64_t long_events = (last_bytes << 8 | begins) & word << 6;
        if (long_events != 0) {
            events->at = at + __builtin_ctzll(long_events) / 8;
            return;
        }
        begins = last_bytes >> 56;
    }
    while (at > events->at && at[-1] & 0x80) {
        at--;
    }
    events->at = at;
}

void flr_mark_sites(struct flr_cursor events, bool named[FLR_MAX_SITES],
                    struct flr_chunk_scratch *scratch)
{
    flr_field_context_reset(&scratch->context.fields);
    for (skip_short_events(&events); flr_cursor_has_more(&events); skip_short_events(&events)) {
        enum flr_op op = flr_op_of(flr_get_varint(&events));
        if (op == FLR_OP_BEGIN) {
            named[flr_get_below(&events, FLR_MAX_SITES)] = true;
        } else if (op == FLR_OP_FIELDS) {
            flr_get_fields(&events, &scratch->context.fields, &scratch->event, 0);
            flr_mark_site_of(&scratch->event, named);
        }
    }
}
