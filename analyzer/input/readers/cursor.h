/* cursor.h: the steps that the hand-tuned parsers of rows share. */
#ifndef FLR_ANALYZER_INPUT_READERS_CURSOR_H
#define FLR_ANALYZER_INPUT_READERS_CURSOR_H

#include "recorder/format/event.h"
#include "recorder/text/store.h"

struct cursor {
    const char *at;
    const char *end;
    bool is_roomy; /* a constant, which spares the checks: the caller knows that the end is far */
};

/* Left whole, a long comparison would be a call. */
__attribute__((always_inline)) static inline bool take_bytes(struct cursor *cursor,
                                                             const char *bytes, size_t size)
{
    const size_t piece = 16;
    if (!cursor->is_roomy && (size_t)(cursor->end - cursor->at) < size) {
        return false;
    }
    size_t done = 0;
    _Pragma("GCC unroll 4") for (; done + piece < size; done += piece)
    {
        if (memcmp(cursor->at + done, bytes + done, piece) != 0) {
            return false;
        }
    }
    if (memcmp(cursor->at + done, bytes + done, size - done) != 0) {
        return false;
    }
    cursor->at += size;
    return true;
}

#define TAKE(cursor, literal) take_bytes(cursor, literal, sizeof(literal) - 1)

static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline size_t bytes_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

/* The next eight bytes, with zeros past the end. FLR_ROW_OPENING was taken, so the row has eight.
 */
static inline uint64_t peek_word(const struct cursor *cursor)
{
    size_t left = bytes_left(cursor);
    if (cursor->is_roomy || __builtin_expect(left >= sizeof(uint64_t), 1)) {
        return flr_load_word(cursor->at);
    }
    return flr_load_word(cursor->end - sizeof(uint64_t)) >> 8 >> 8 * (sizeof(uint64_t) - 1 - left);
}

/* Takes up to eight digits into `number`, by adding up neighbouring lanes. Returns how many. */
static inline size_t take_digit_word(struct cursor *cursor, uint64_t *number)
{
    static const uint64_t scales[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    uint64_t digits = peek_word(cursor) ^ FLR_EACH_BYTE('0');
    uint64_t others = (digits | (digits + FLR_EACH_BYTE(0x80 - 10))) & FLR_EACH_BYTE(0x80);
    size_t count = others != 0 ? (size_t)__builtin_ctzll(others) / 8 : sizeof digits;
    if (count > 0) {
        digits <<= 8 * (sizeof digits - count);
        digits = (digits * (10 << 8 | 1) >> 8) & UINT64_C(0x00FF00FF00FF00FF);
        digits = (digits * (100 << 16 | 1) >> 16) & UINT64_C(0x0000FFFF0000FFFF);
        *number = *number * scales[count] + (digits * (UINT64_C(10000) << 32 | 1) >> 32);
        cursor->at += count;
    }
    return count;
}

/* Up to 19 digits, which cannot overflow. It looks at 24 bytes at most. */
__attribute__((always_inline)) static inline bool take_u64(struct cursor *cursor, uint64_t *value)
{
    const char *start = cursor->at;
    uint64_t number = 0;
    if (take_digit_word(cursor, &number) == sizeof number && is_digit((char)peek_word(cursor)) &&
        take_digit_word(cursor, &number) == sizeof number) {
        take_digit_word(cursor, &number);
    }
    *value = number;
    size_t length = (size_t)(cursor->at - start);
    return length == 1 || (length > 0 && length <= 19 && *start != '0');
}

#endif
