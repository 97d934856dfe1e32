#include "recorder/packed/fields.h"

#include "runtime/base/hash.h"
#include "runtime/base/text.h"

enum {
    KIND_MASK = 0x3F,
    SAME_FIELDS = 0x40,
    IMPLIED_ID = 0x80
};

static uint64_t *last_value(struct flr_field_history *history, enum flr_field field)
{
    if (!(history->known_fields & FLR_BIT(field))) {
        history->known_fields |= FLR_BIT(field);
        history->values[field] = 0;
    }
    return &history->values[field];
}

/* A byte below FLR_TEXT_SLOTS names the slot of earlier text. One above gives the slot of new text,
 * which follows. */
static void put_text(struct flr_bytes *bytes, struct flr_field_history *history,
                     struct flr_text text)
{
    uint8_t slot = (uint8_t)(flr_hash(text.bytes, text.length, 0) % FLR_TEXT_SLOTS);
    if (history->known_texts & FLR_BIT(slot) && flr_text_equal(history->texts[slot], text)) {
        flr_put_byte(bytes, slot);
        return;
    }
    flr_put_byte(bytes, FLR_TEXT_SLOTS + slot);
    flr_put_sized(bytes, text);
    if (!bytes->full) {
        history->known_texts |= FLR_BIT(slot);
        history->texts[slot] =
            (struct flr_text){(const char *)bytes->data + bytes->used - text.length, text.length};
    }
}

static struct flr_text get_text(struct flr_cursor *cursor, struct flr_field_history *history)
{
    uint64_t code = flr_get_below(cursor, 2 * FLR_TEXT_SLOTS);
    uint64_t slot = code % FLR_TEXT_SLOTS;
    if (code >= FLR_TEXT_SLOTS) {
        history->known_texts |= FLR_BIT(slot);
        history->texts[slot] = flr_get_sized(cursor);
    } else if (!(history->known_texts & FLR_BIT(slot))) {
        flr_cursor_fail(cursor);
        return (struct flr_text){"", 0};
    }
    return history->texts[slot];
}

void flr_put_fields(struct flr_bytes *bytes, struct flr_field_history *history,
                    const struct flr_event *event, uint64_t implied_id)
{
    bool implied = implied_id != 0 && flr_event_u64(event, FLR_FIELD_ID) == implied_id;
    uint64_t mask = event->present & ~(implied ? FLR_BIT(FLR_FIELD_ID) : 0);
    bool same = history->known_kinds & FLR_BIT(event->kind) && history->masks[event->kind] == mask;
    flr_put_byte(bytes,
                 (uint8_t)(event->kind | (same ? SAME_FIELDS : 0) | (implied ? IMPLIED_ID : 0)));
    if (!same) {
        history->known_kinds |= FLR_BIT(event->kind);
        history->masks[event->kind] = mask;
        flr_put_varint(bytes, mask);
    }
    while (mask != 0) {
        enum flr_field field = flr_take_field(&mask);
        const union flr_value *value = &event->values[field];
        enum flr_field_type type = flr_fields[field].type;
        if (type == FLR_TYPE_TEXT) {
            put_text(bytes, history, value->text);
        } else if (type == FLR_TYPE_F64) {
            flr_put(bytes, &value->f64, sizeof value->f64);
        } else if (type != FLR_TYPE_BOOL) {
            uint64_t *last = last_value(history, field);
            flr_put_delta(bytes, value->u64, *last);
            *last = value->u64;
        }
    }
}

void flr_get_fields(struct flr_cursor *cursor, struct flr_field_history *history,
                    struct flr_event *event, uint64_t implied_id)
{
    uint8_t lead = flr_get_byte(cursor);
    enum flr_kind kind = (enum flr_kind)(lead & KIND_MASK);
    if (kind >= FLR_KIND_COUNT || (lead & SAME_FIELDS && !(history->known_kinds & FLR_BIT(kind)))) {
        flr_cursor_fail(cursor);
        flr_event_reset(event, FLR_KIND_APP_INFO);
        return;
    }
    flr_event_reset(event, kind);
    if (!(lead & SAME_FIELDS)) {
        history->known_kinds |= FLR_BIT(kind);
        history->masks[kind] = flr_get_below(cursor, FLR_BIT(FLR_FIELD_COUNT));
    }
    event->present = history->masks[kind];
    for (uint64_t mask = event->present; mask != 0;) {
        enum flr_field field = flr_take_field(&mask);
        union flr_value *value = &event->values[field];
        enum flr_field_type type = flr_fields[field].type;
        if (type == FLR_TYPE_TEXT) {
            value->text = get_text(cursor, history);
        } else if (type == FLR_TYPE_F64) {
            struct flr_text raw = flr_get_text(cursor, sizeof value->f64);
            value->u64 = 0;
            memcpy(&value->f64, raw.bytes, raw.length);
        } else if (type == FLR_TYPE_BOOL) {
            value->u64 = 1;
        } else {
            uint64_t *last = last_value(history, field);
            *last = flr_get_delta(cursor, *last);
            value->u64 = type == FLR_TYPE_U32 ? (uint32_t)*last : *last;
        }
    }
    if (lead & IMPLIED_ID) {
        flr_event_set_u64(event, FLR_FIELD_ID, implied_id);
    }
}
