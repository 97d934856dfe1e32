/* bytes.h: bounded building and reading of byte strings. Context: async-signal-safe.
 * A failure sticks, so a caller checks once, at the end. */
#ifndef FLR_TEXT_BYTES_H
#define FLR_TEXT_BYTES_H

#include "runtime/vocabulary.h"

#include <stdbool.h>
#include <string.h>

#define FLR_MAX_VARINT_BYTES 10

struct flr_bytes {
    uint8_t *data;
    size_t used;
    size_t capacity;
    bool full; /* something did not fit, and neither it nor anything later was added */
};

#define FLR_BYTES_OVER(array) \
    ((struct flr_bytes){.data = (uint8_t *)(array), .capacity = sizeof(array)})

static inline bool flr_bytes_fit(struct flr_bytes *bytes, size_t size)
{
    bytes->full |= size > bytes->capacity - bytes->used;
    return !bytes->full;
}

static inline void flr_put(struct flr_bytes *bytes, const void *data, size_t size)
{
    if (size != 0 && flr_bytes_fit(bytes, size)) {
        memcpy(bytes->data + bytes->used, data, size);
        bytes->used += size;
    }
}

#define FLR_PUT_LITERAL(bytes, literal) flr_put(bytes, literal, sizeof(literal) - 1)

static inline void flr_put_byte(struct flr_bytes *bytes, uint8_t byte)
{
    flr_put(bytes, &byte, 1);
}

/* LEB128. Needs FLR_MAX_VARINT_BYTES of room. */
__attribute__((always_inline)) static inline uint8_t *flr_store_varint(uint8_t *at, uint64_t value)
{
    for (; __builtin_expect(value >= 0x80, 0); value >>= 7) {
        *at++ = (uint8_t)(value | 0x80);
    }
    *at++ = (uint8_t)value;
    return at;
}

static inline void flr_put_varint(struct flr_bytes *bytes, uint64_t value)
{
    if (flr_bytes_fit(bytes, FLR_MAX_VARINT_BYTES)) {
        bytes->used = (size_t)(flr_store_varint(bytes->data + bytes->used, value) - bytes->data);
    }
}

/* A difference that may be negative, in few bytes when it is small. */
static inline uint64_t flr_fold_delta(uint64_t value, uint64_t base)
{
    uint64_t delta = value - base;
    return delta << 1 ^ (0 - (delta >> 63));
}

/* The place of the highest bit of a value from 1 to 2^63 - 1; one more if it rounds up to a power
 * of two as a double. Baseline x86-64 has only a slow count of leading zeros on AMD. */
static inline unsigned flr_rough_log2(uint64_t value)
{
    return (unsigned)(((union flr_value){.f64 = (double)(int64_t)value}.u64 >> 52) - 1023);
}

/* As flr_store_varint, and it may write to all of that room. The length of a difference is hard to
 * predict, so this has few branches. */
__attribute__((always_inline)) static inline uint8_t *flr_store_delta(uint8_t *at, uint64_t value,
                                                                      uint64_t base)
{
    uint64_t folded = flr_fold_delta(value, base);
    if (__builtin_expect(folded < FLR_BIT(14), 1)) {
        uint64_t goes_on = folded >= 0x80;
        at[0] = (uint8_t)(folded | goes_on << 7);
        at[1] = (uint8_t)(folded >> 7);
        return at + 1 + goes_on;
    }
    const uint64_t goes_on_bits = UINT64_C(0x8080808080808080);
    /* Each step halves every lane, to give seven bits in each byte. */
    uint64_t word = (folded & 0xFFFFFFF) | (folded << 4 & UINT64_C(0x0FFFFFFF00000000));
    word += (word & UINT64_C(0x0FFFC0000FFFC000)) * 3;
    word += word & UINT64_C(0x3F803F803F803F80);
    if (folded >= FLR_BIT(56)) {
        word |= goes_on_bits;
        memcpy(at, &word, sizeof word);
        at[8] = (uint8_t)(folded >> 56); /* the value's top bit says too that a tenth follows */
        at[9] = 1;
        return at + 9 + (folded >> 63);
    }
    unsigned last =
        flr_rough_log2(word) / 8; /* each byte's top bit is clear, and takes any rounding */
    word |= goes_on_bits >> (64 - 8 * last);
    memcpy(at, &word, sizeof word);
    return at + last + 1;
}

static inline void flr_put_delta(struct flr_bytes *bytes, uint64_t value, uint64_t base)
{
    flr_put_varint(bytes, flr_fold_delta(value, base));
}

static inline void flr_put_sized(struct flr_bytes *bytes, struct flr_text text)
{
    flr_put_varint(bytes, text.length);
    flr_put(bytes, text.bytes, text.length);
}

static inline struct flr_text flr_bytes_text(const struct flr_bytes *bytes)
{
    return (struct flr_text){(const char *)bytes->data, (uint32_t)bytes->used};
}

struct flr_cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool bad; /* a read passed the end or made no sense; reads now give zeros */
};

static inline struct flr_cursor flr_cursor_over(const void *data, size_t size)
{
    return (struct flr_cursor){.at = data, .end = (const uint8_t *)data + size};
}

static inline void flr_cursor_fail(struct flr_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->bad = true;
}

static inline bool flr_cursor_has_more(const struct flr_cursor *cursor)
{
    return cursor->at < cursor->end;
}

static inline uint8_t flr_get_byte(struct flr_cursor *cursor)
{
    if (flr_cursor_has_more(cursor)) {
        return *cursor->at++;
    }
    flr_cursor_fail(cursor);
    return 0;
}

static inline uint64_t flr_get_long_varint(struct flr_cursor *cursor)
{
    const uint8_t *at = cursor->at;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && at < cursor->end; shift += 7) {
        value |= (uint64_t)(*at & 0x7F) << shift;
        if (*at++ < 0x80) {
            cursor->at = at;
            return value;
        }
    }
    flr_cursor_fail(cursor);
    return 0;
}

__attribute__((always_inline)) static inline uint64_t flr_get_varint(struct flr_cursor *cursor)
{
    /* Most take one byte or two, with nothing to predict which; so those two share a branch. */
    const uint8_t *at = cursor->at;
    if (__builtin_expect(cursor->end - at >= 2 && !(at[0] & at[1] & 0x80), 1)) {
        uint64_t goes_on = at[0] >> 7;
        cursor->at = at + 1 + goes_on;
        return (at[0] & 0x7FU) | ((uint64_t)at[1] << 7 & (0 - goes_on));
    }
    return flr_get_long_varint(cursor);
}

static inline uint64_t flr_get_below(struct flr_cursor *cursor, uint64_t limit)
{
    uint64_t value = flr_get_varint(cursor);
    if (value < limit) {
        return value;
    }
    flr_cursor_fail(cursor);
    return 0;
}

static inline uint64_t flr_get_delta(struct flr_cursor *cursor, uint64_t base)
{
    uint64_t folded = flr_get_varint(cursor);
    return base + (folded >> 1 ^ (0 - (folded & 1)));
}

static inline struct flr_text flr_get_text(struct flr_cursor *cursor, uint64_t length)
{
    if (length > (uint64_t)(cursor->end - cursor->at) || length > UINT32_MAX) {
        flr_cursor_fail(cursor);
        return (struct flr_text){"", 0};
    }
    struct flr_text text = {(const char *)cursor->at, (uint32_t)length};
    cursor->at += length;
    return text;
}

static inline struct flr_text flr_get_sized(struct flr_cursor *cursor)
{
    return flr_get_text(cursor, flr_get_varint(cursor));
}

#endif
