#include "recorder/format/fields.h"

#include "recorder/format/field_store.h"
#include "recorder/text/store.h"
#include "runtime/base/hash.h"
#include "runtime/base/system.h"
#include "runtime/base/text.h"

enum {
    ON_PREFIX = 2 * FLR_TEXT_SLOTS,
    LEAST_PREFIX_BYTES = 8
};

static uint8_t slot_of(uint64_t hash)
{
    return (uint8_t)(hash / (UINT64_MAX / FLR_TEXT_SLOTS + 1));
}

static void remember_prefix(struct flr_field_context *context, enum flr_field field,
                            struct flr_text text)
{
    if (field == FLR_FIELD_TEXT && text.length <= FLR_PREFIX_BYTES) {
        memmove(context->prefix, text.bytes, text.length);
        context->prefix_length = text.length;
    }
}

static uint32_t shared_prefix(const struct flr_field_context *context, enum flr_field field,
                              struct flr_text text)
{
    uint32_t most = field == FLR_FIELD_TEXT && text.length <= FLR_PREFIX_BYTES
                        ? (uint32_t)flr_min(text.length, context->prefix_length)
                        : 0;
    uint32_t length = 0;
    for (; length + sizeof(uint64_t) <= most; length += sizeof(uint64_t)) {
        uint64_t difference =
            flr_load_word(text.bytes + length) ^ flr_load_word(context->prefix + length);
        if (difference != 0) {
            return length + (uint32_t)__builtin_ctzll(difference) / 8;
        }
    }
    while (length < most && text.bytes[length] == context->prefix[length]) {
        length++;
    }
    return length;
}

__attribute__((noinline)) static uint8_t *store_new_text(uint8_t *out,
                                                         struct flr_field_context *context,
                                                         enum flr_field field, struct flr_text text,
                                                         uint64_t hash)
{
    uint8_t slot = slot_of(hash);
    /* The unpacker remembers a short text too, but it can be no use as a prefix. */
    uint32_t prefix = 0;
    if (text.length >= LEAST_PREFIX_BYTES) {
        prefix = shared_prefix(context, field, text);
        remember_prefix(context, field, text);
    } else if (field == FLR_FIELD_TEXT) {
        context->prefix_length = 0;
    }
    if (prefix >= LEAST_PREFIX_BYTES &&
        !(context->known_hashes & FLR_BIT(slot) && context->hashes[slot] == hash >> 32)) {
        context->known_hashes |= FLR_BIT(slot);
        context->hashes[slot] = (uint32_t)(hash >> 32);
        *out++ = ON_PREFIX;
        *out++ = (uint8_t)prefix;
        text = (struct flr_text){text.bytes + prefix, text.length - prefix};
        out = flr_store_varint(out, text.length);
    } else {
        *out++ = FLR_TEXT_SLOTS + slot;
        out = flr_store_varint(out, text.length);
        context->known_texts |= FLR_BIT(slot);
        context->texts[slot] = (struct flr_text){(const char *)out, text.length};
    }
    return text.length != 0 ? (uint8_t *)memcpy(out, text.bytes, text.length) + text.length : out;
}

/* It only picks a slot, which the unpacker is told. Most texts are short, and their ends are all of
 * them. */
static uint64_t hash_for_slot(struct flr_text text)
{
    if (text.length > 2 * sizeof(uint64_t)) {
        return flr_hash(text.bytes, text.length, 0);
    }
    uint64_t ends[2] = {0};
    if (text.length >= sizeof(uint64_t)) {
        ends[0] = flr_load_word(text.bytes);
        ends[1] = flr_load_word(text.bytes + text.length - sizeof(uint64_t));
    } else if (text.length >= sizeof(uint32_t)) {
        uint32_t halves[2];
        memcpy(&halves[0], text.bytes, sizeof *halves);
        memcpy(&halves[1], text.bytes + text.length - sizeof *halves, sizeof *halves);
        ends[0] = halves[0];
        ends[1] = halves[1];
    } else if (text.length != 0) {
        ends[0] = (uint8_t)text.bytes[0] | (uint64_t)(uint8_t)text.bytes[text.length / 2] << 8;
        ends[1] = (uint8_t)text.bytes[text.length - 1];
    }
    return flr_scatter(flr_scatter(ends[0]) ^ ends[1]);
}

/* A byte below FLR_TEXT_SLOTS names the slot of earlier text. One above gives the slot of new text,
 * which follows. Paths and the like seldom recur, but begin as the last did: ON_PREFIX gives the
 * length of that part, and then the rest. Such a text has no slot, so one that does recur is then
 * put in full. */
uint8_t *flr_store_text(uint8_t *out, struct flr_field_context *context, enum flr_field field,
                        struct flr_text text)
{
    uint64_t hash = hash_for_slot(text);
    uint8_t slot = slot_of(hash);
    if (context->known_texts & FLR_BIT(slot) && flr_text_equal(context->texts[slot], text)) {
        *out = slot;
        return out + 1;
    }
    return store_new_text(out, context, field, text, hash);
}

static struct flr_text get_text_on_prefix(struct flr_cursor *cursor,
                                          struct flr_field_context *context)
{
    uint32_t prefix = flr_get_byte(cursor);
    struct flr_text rest = flr_get_sized(cursor);
    if (prefix < LEAST_PREFIX_BYTES || prefix > context->prefix_length ||
        rest.length > FLR_PREFIX_BYTES - prefix) {
        flr_cursor_fail(cursor);
        return (struct flr_text){"", 0};
    }
    memcpy(context->prefix + prefix, rest.bytes, rest.length);
    context->prefix_length = prefix + rest.length;
    return (struct flr_text){context->prefix, context->prefix_length};
}

__attribute__((noinline)) static struct flr_text get_new_text(struct flr_cursor *cursor,
                                                              struct flr_field_context *context,
                                                              enum flr_field field, uint8_t code)
{
    uint8_t slot = code % FLR_TEXT_SLOTS;
    if (code == ON_PREFIX && field == FLR_FIELD_TEXT) {
        return get_text_on_prefix(cursor, context);
    }
    if (code < FLR_TEXT_SLOTS || code >= ON_PREFIX) {
        flr_cursor_fail(cursor);
        return (struct flr_text){"", 0};
    }
    context->known_texts |= FLR_BIT(slot);
    context->texts[slot] = flr_get_sized(cursor);
    remember_prefix(context, field, context->texts[slot]);
    return context->texts[slot];
}

FLR_SPECIALIZED struct flr_text get_text(struct flr_cursor *cursor,
                                         struct flr_field_context *context, enum flr_field field)
{
    uint8_t code = flr_get_byte(cursor);
    return code < FLR_TEXT_SLOTS && context->known_texts & FLR_BIT(code)
               ? context->texts[code]
               : get_new_text(cursor, context, field, code);
}

size_t flr_fields_max_bytes(const struct flr_event *event)
{
    size_t bytes = 1 + FLR_MAX_VARINT_BYTES;
    for (uint64_t rest = event->present; rest != 0;) {
        enum flr_field field = flr_take_field(&rest);
        bytes += FLR_MAX_VARINT_BYTES +
                 (flr_field_types[field] == FLR_TYPE_TEXT ? event->values[field].text.length : 0);
    }
    return bytes;
}

void flr_put_fields(struct flr_bytes *bytes, struct flr_field_context *context,
                    const struct flr_event *event, uint64_t implied_id)
{
    if (flr_bytes_fit(bytes, flr_fields_max_bytes(event))) {
        bytes->used = (size_t)(flr_store_fields(bytes->data + bytes->used, context, event->values,
                                                event->kind, event->present, implied_id) -
                               bytes->data);
    }
}

/* An id that is implied is among the fields, and not stored. */
FLR_SPECIALIZED void get_value(struct flr_cursor *cursor, struct flr_field_context *context,
                               union flr_value *value, enum flr_field field, bool implies_id)
{
    enum flr_field_type type = flr_field_types[field];
    if (type == FLR_TYPE_TEXT) {
        value->text = get_text(cursor, context, field);
    } else if (type == FLR_TYPE_F64) {
        struct flr_text raw = flr_get_text(cursor, sizeof value->f64);
        value->u64 = 0;
        if (raw.length != 0) {
            memcpy(&value->f64, raw.bytes, sizeof value->f64);
        }
    } else if (type == FLR_TYPE_BOOL) {
        value->u64 = 1;
    } else if (field != FLR_FIELD_ID || !implies_id) {
        uint64_t *last = &context->values[field];
        *last = flr_get_delta(cursor, *last);
        value->u64 = type == FLR_TYPE_U32 ? (uint32_t)*last : *last;
    }
}

FLR_SPECIALIZED void get_values(struct flr_cursor *cursor, struct flr_field_context *context,
                                struct flr_event *event, uint64_t present, bool implies_id)
{
    FLR_WITH_EACH_FIELD(present,
                        get_value(cursor, context, &event->values[field], field, implies_id));
}

__attribute__((noinline)) static void get_any_values(struct flr_cursor *cursor,
                                                     struct flr_field_context *context,
                                                     struct flr_event *event, uint64_t stored)
{
    get_values(cursor, context, event, stored, false);
}

#define GET_USUAL_VALUES(kind, fields)                          \
    case FLR_KIND_AND_FIELDS(FLR_KIND_##kind, fields):          \
        get_values(cursor, context, event, fields, implies_id); \
        break;

void flr_get_fields(struct flr_cursor *cursor, struct flr_field_context *context,
                    struct flr_event *event, uint64_t implied_id)
{
    uint8_t lead = flr_get_byte(cursor);
    enum flr_kind kind = (enum flr_kind)(lead & FLR_LEAD_KIND_MASK);
    if (kind >= FLR_KIND_COUNT || (lead & FLR_LEAD_SAME_FIELDS && context->masks[kind] == 0)) {
        flr_cursor_fail(cursor);
        flr_event_reset(event, FLR_KIND_APP_INFO);
        return;
    }
    flr_event_reset(event, kind);
    if (!(lead & FLR_LEAD_SAME_FIELDS)) {
        context->masks[kind] = ~flr_get_below(cursor, FLR_BIT(FLR_FIELD_COUNT));
    }
    uint64_t stored = ~context->masks[kind];
    bool implies_id = lead & FLR_LEAD_IMPLIED_ID;
    event->present = stored | (implies_id ? FLR_FIELD(ID) : 0);
    switch (FLR_KIND_AND_FIELDS(kind, event->present)) {
        FLR_USUAL_FIELDS(GET_USUAL_VALUES) /* NOLINT(bugprone-branch-clone) */
        GET_USUAL_VALUES(MESSAGE, FLR_LOG_FIELDS)
    default:
        get_any_values(cursor, context, event, stored);
    }
    if (implies_id) {
        event->values[FLR_FIELD_ID].u64 = implied_id;
    }
}
