#include "recorder/adapters/nvtx/payloads.h"

#include "recorder/adapters/nvtx/names.h"
#include "recorder/adapters/nvtx/schemas.h"
#include "recorder/text/decimal.h"
#include "recorder/text/print.h"
#include "runtime/log_format.h"

#define UNKNOWN SIZE_MAX

struct reading {
    nvtxDomainHandle_t domain;
    nvtxEventAttributes_t attributes;
    struct flr_bytes *message;
    struct flr_bytes *entries;
};

/* One entry of one payload. Its bytes may be unaligned. */
struct value {
    const struct flr_nvtx_entry *entry;
    struct flr_nvtx_type type;
    const uint8_t *bytes;
    size_t count; /* of its elements; at most, for one that ends with a zero */
};

void flr_nvtx_put_real(struct flr_bytes *text, double value)
{
    if (__builtin_isfinite(value)) {
        flr_put_f64(text, value);
    } else {
        flr_print(text, "%s", __builtin_isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
    }
}

/* Both supported processors are little-endian. */
static uint64_t load(const uint8_t *bytes, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, flr_min(size, sizeof word));
    return word;
}

static void put_string(struct flr_bytes *text, struct value value)
{
    size_t width = value.type.size;
    for (size_t index = 0; index < flr_min(value.count, FLR_NVTX_TEXT_BYTES); index++) {
        uint32_t code = (uint32_t)load(value.bytes + index * width, width);
        if (code == 0) {
            break;
        }
        uint32_t low = width == 2 && (code & 0xFC00) == 0xD800 && index + 1 < value.count
                           ? (uint32_t)load(value.bytes + (index + 1) * width, width)
                           : 0;
        if ((low & 0xFC00) == 0xDC00) { /* a surrogate pair */
            code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
            index++;
        }
        char bytes[4] = {(char)code};
        flr_put(text, bytes, width == 1 ? 1 : flr_utf8_encode(bytes, code));
    }
}

static void put_number(struct flr_bytes *text, struct flr_nvtx_type type, uint64_t word)
{
    union {
        uint64_t word;
        double wide;
        float narrow;
    } real = {word};
    size_t unused_bits = 64 - 8 * type.size;
    if (type.meaning == FLR_NVTX_REAL) {
        flr_nvtx_put_real(text, type.size == sizeof(float) ? real.narrow : real.wide);
    } else if (type.meaning == FLR_NVTX_SIGNED) {
        flr_put_i64(text, (int64_t)(word << unused_bits) >> unused_bits);
    } else {
        flr_print(text, type.meaning == FLR_NVTX_ADDRESS ? "0x%lx" : "%lu", word);
    }
}

static struct flr_bytes *begin_entry(struct reading *reading, struct value value)
{
    flr_print(reading->entries, ", %s = ", value.entry->name ? value.entry->name : "payload");
    return reading->entries;
}

static void read_value(struct reading *reading, struct value value)
{
    nvtxEventAttributes_t *attributes = &reading->attributes;
    enum flr_nvtx_meaning meaning = value.type.meaning;
    bool is_message = value.entry->flags & FLR_NVTX_MESSAGE;
    bool is_shown = !(value.entry->flags & FLR_NVTX_HIDDEN);
    if (meaning == FLR_NVTX_STRING) {
        if (is_message) {
            *reading->message = (struct flr_bytes){.data = reading->message->data,
                                                   .capacity = reading->message->capacity};
            put_string(reading->message, value);
            attributes->messageType = NVTX_MESSAGE_TYPE_ASCII;
            attributes->message.ascii = flr_bytes_string(reading->message);
        } else if (is_shown) {
            put_string(begin_entry(reading, value), value);
        }
        return;
    }
    if (meaning == FLR_NVTX_OPAQUE || meaning == FLR_NVTX_STRUCT ||
        (value.entry->flags & FLR_NVTX_ARRAY_KINDS)) {
        return;
    }
    uint64_t word = load(value.bytes, value.type.size);
    if (meaning == FLR_NVTX_COLOR) {
        attributes->colorType = NVTX_COLOR_ARGB;
        attributes->color = (uint32_t)word;
    } else if (meaning == FLR_NVTX_CATEGORY) {
        attributes->category = (uint32_t)word;
    } else if (meaning != FLR_NVTX_REGISTERED_STRING && is_shown) {
        put_number(begin_entry(reading, value), value.type, word);
    } else if (meaning == FLR_NVTX_REGISTERED_STRING && word != 0 && is_message) {
        attributes->messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        attributes->message.registered = (nvtxStringHandle_t)word;
    } else if (meaning == FLR_NVTX_REGISTERED_STRING && word != 0 && is_shown) {
        flr_print(begin_entry(reading, value), "%s",
                  flr_nvtx_registered_text(reading->domain, (nvtxStringHandle_t)word));
    }
}

/* How many elements the entry has, or UNKNOWN if that is only found by looking for a zero.
 * `lengths` has the earlier entries as numbers. */
static size_t stated_count(const struct flr_nvtx_entry *entry, struct flr_nvtx_type type,
                           const size_t *lengths, size_t index)
{
    switch (entry->flags & FLR_NVTX_ARRAY_KINDS) {
    case 0:
        return type.meaning != FLR_NVTX_STRING ? 1 : entry->length != 0 ? entry->length : UNKNOWN;
    case FLR_NVTX_FIXED_LENGTH:
        return entry->length;
    case FLR_NVTX_LENGTH_IN_ENTRY:
        return entry->length < index ? lengths[entry->length] : UNKNOWN;
    default:
        return UNKNOWN;
    }
}

static bool ends_with_zero(const struct flr_nvtx_entry *entry)
{
    uint64_t kind = entry->flags & FLR_NVTX_ARRAY_KINDS;
    return entry->length == 0 && (kind == 0 || kind == FLR_NVTX_ZERO_TERMINATED);
}

/* A pointer is followed only to a string, and only if the program has asked for that. */
static void read_through_pointer(struct reading *reading, struct value value)
{
    value.bytes = (const uint8_t *)load(value.bytes, sizeof(void *));
    if (value.bytes && value.type.meaning == FLR_NVTX_STRING &&
        (value.entry->flags & (FLR_NVTX_MESSAGE | FLR_NVTX_DEEP_COPY)) &&
        (value.count != UNKNOWN || ends_with_zero(value.entry))) {
        read_value(reading, value);
    }
}

/* Returns the bytes that the entry takes, or UNKNOWN. `room` is what is left of the payload. */
static size_t read_embedded(struct reading *reading, struct value value, size_t room)
{
    size_t width = value.type.size;
    if (width == 0) {
        return UNKNOWN;
    }
    if (value.count == UNKNOWN && width <= sizeof(uint64_t) && ends_with_zero(value.entry)) {
        for (value.count = 0; value.count < room / width;) {
            if (load(value.bytes + value.count++ * width, width) == 0) {
                break;
            }
        }
    }
    if (value.count == UNKNOWN || value.count > room / width) {
        return UNKNOWN;
    }
    read_value(reading, value);
    return value.count * width;
}

/* After an entry whose size is not known, only those with an offset of their own can be found. */
static void read_struct(struct reading *reading, struct flr_nvtx_type schema,
                        struct flr_nvtx_payload payload)
{
    size_t lengths[FLR_NVTX_MAX_ENTRIES];
    size_t end = 0;
    for (size_t index = 0; index < schema.entry_count; index++) {
        const struct flr_nvtx_entry *entry = &schema.entries[index];
        struct flr_nvtx_type type = flr_nvtx_type_of(reading->domain, entry->type);
        bool is_pointer = flr_nvtx_is_pointer(entry, type);
        size_t alignment = is_pointer ? sizeof(void *) : flr_max(type.alignment, 1);
        alignment = schema.packing != 0 ? flr_min(alignment, schema.packing) : alignment;
        size_t offset = entry->offset != 0 ? entry->offset
                        : end == UNKNOWN   ? UNKNOWN
                                           : (end + alignment - 1) / alignment * alignment;
        lengths[index] = end = UNKNOWN;
        if (offset >= payload.size || (entry->flags & FLR_NVTX_RELATIVE)) {
            continue;
        }
        struct value value = {entry, type, (const uint8_t *)payload.bytes + offset,
                              stated_count(entry, type, lengths, index)};
        if (is_pointer && payload.size - offset >= sizeof(void *)) {
            read_through_pointer(reading, value);
            end = offset + sizeof(void *);
        } else if (!is_pointer) {
            size_t size = read_embedded(reading, value, payload.size - offset);
            bool is_integer = type.meaning == FLR_NVTX_SIGNED || type.meaning == FLR_NVTX_UNSIGNED;
            lengths[index] = is_integer && size == type.size ? load(value.bytes, size) : UNKNOWN;
            end = size == UNKNOWN ? UNKNOWN : offset + size;
        }
    }
}

/* A bare string is the message, unless the event has one. */
static void read_payload(struct reading *reading, struct flr_nvtx_payload payload)
{
    struct flr_nvtx_type type = flr_nvtx_type_of(reading->domain, payload.type);
    if (type.meaning == FLR_NVTX_STRUCT) {
        read_struct(reading, type, payload);
        return;
    }
    bool has_message = reading->attributes.messageType != NVTX_MESSAGE_UNKNOWN;
    struct flr_nvtx_entry entry = {.flags = has_message ? 0 : FLR_NVTX_MESSAGE};
    read_embedded(reading,
                  (struct value){&entry, type, payload.bytes, stated_count(&entry, type, NULL, 0)},
                  payload.size);
}

nvtxEventAttributes_t flr_nvtx_read_payloads(nvtxDomainHandle_t domain,
                                             const nvtxEventAttributes_t *attributes,
                                             struct flr_bytes *message, struct flr_bytes *entries)
{
    struct reading reading = {domain, *attributes, message, entries};
    const struct flr_nvtx_payload *payloads = (const void *)attributes->payload.ullValue;
    for (int32_t index = 0; payloads && index < attributes->reserved0; index++) {
        if (payloads[index].bytes) {
            read_payload(&reading, payloads[index]);
        }
    }
    return reading.attributes;
}
