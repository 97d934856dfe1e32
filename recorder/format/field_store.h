/* field_store.h: the writing half of fields.h, for a caller that has made sure of the room. It is
 * in a header so that the packer can compile it again for each entry of usual_fields.h. Context:
 * async-signal-safe. */
#ifndef FLR_FORMAT_FIELD_STORE_H
#define FLR_FORMAT_FIELD_STORE_H

#include "recorder/format/fields.h"
#include "recorder/format/usual_fields.h"

/* An event's first byte. */
enum flr_fields_lead {
    FLR_LEAD_KIND_MASK = 0x3F,
    FLR_LEAD_SAME_FIELDS = 0x40,
    FLR_LEAD_IMPLIED_ID = 0x80
};

uint8_t *flr_store_text(uint8_t *out, struct flr_field_context *context, enum flr_field field,
                        struct flr_text text);

FLR_SPECIALIZED uint8_t *flr_store_field(uint8_t *out, struct flr_field_context *context,
                                         const union flr_value *values, enum flr_field field)
{
    enum flr_field_type type = flr_field_types[field];
    if (type == FLR_TYPE_TEXT) {
        return flr_store_text(out, context, field, flr_text_in(&values[field]));
    }
    if (type == FLR_TYPE_BOOL) {
        return out;
    }
    uint64_t value = values[field].u64;
    if (type == FLR_TYPE_F64) {
        memcpy(out, &value, sizeof value);
        return out + sizeof value;
    }
    uint64_t before = context->values[field];
    context->values[field] = value;
    return flr_store_delta(out, value, before);
}

/* Needs flr_fields_max_bytes of room. */
FLR_SPECIALIZED uint8_t *flr_store_fields(uint8_t *out, struct flr_field_context *context,
                                          const union flr_value *values, enum flr_kind kind,
                                          uint64_t present, uint64_t implied_id)
{
    bool implied =
        present & FLR_FIELD(ID) && implied_id != 0 && values[FLR_FIELD_ID].u64 == implied_id;
    uint64_t mask = present & ~(implied ? FLR_FIELD(ID) : 0);
    uint8_t lead = (uint8_t)(kind | (implied ? FLR_LEAD_IMPLIED_ID : 0));
    if (__builtin_expect(context->masks[kind] == ~mask, 1)) {
        *out++ = lead | FLR_LEAD_SAME_FIELDS;
    } else {
        context->masks[kind] = ~mask;
        *out = lead;
        out = flr_store_varint(out + 1, mask);
    }
    FLR_WITH_EACH_FIELD(present, out = field == FLR_FIELD_ID && implied
                                           ? out
                                           : flr_store_field(out, context, values, field));
    return out;
}

#endif
