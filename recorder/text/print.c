#include "recorder/text/print.h"

#include "recorder/text/store.h"
#include "runtime/base/text.h"

#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

enum {

    MAX_MEMBER_BYTES = 8192
};

static const char hex_digits[] = "0123456789abcdef";

static inline void put_digits(struct flr_bytes *bytes, uint64_t value, unsigned base, size_t width)
{
    char digits[FLR_MAX_DIGITS];
    size_t start = sizeof digits;
    do {
        digits[--start] = hex_digits[value % base];
        value /= base;
    } while (start > 0 && (value != 0 || sizeof digits - start < width));
    flr_put(bytes, digits + start, sizeof digits - start);
}

void flr_put_u64(struct flr_bytes *bytes, uint64_t value)
{
    uint8_t digits[FLR_MAX_DIGITS + FLR_STORE_SLACK];
    flr_put(bytes, digits, (size_t)(flr_store_decimal(digits, value) - digits));
}

static uint64_t put_sign(struct flr_bytes *bytes, int64_t value)
{
    if (value >= 0) {
        return (uint64_t)value;
    }
    flr_put_byte(bytes, '-');
    return 0 - (uint64_t)value;
}

void flr_put_i64(struct flr_bytes *bytes, int64_t value)
{
    flr_put_u64(bytes, put_sign(bytes, value));
}

void flr_put_most(struct flr_bytes *bytes, const char *text, size_t length)
{
    size_t room = bytes->capacity - bytes->used;
    flr_put(bytes, text, length < room ? length : room);
    bytes->full |= length > room;
}

void flr_print_list(struct flr_bytes *bytes, const char *format, va_list arguments)
{
    for (const char *at = format; *at; at++) {
        if (*at != '%' || *++at == '%') {
            flr_put_byte(bytes, (uint8_t)*at);
            continue;
        }
        size_t width = 0;
        for (; *at >= '0' && *at <= '9'; at++) {
            width = width * 10 + (size_t)(*at - '0');
        }
        size_t limit = SIZE_MAX / 2;
        if (*at == '.') {
            limit = (size_t)va_arg(arguments, int);
            at += 2;
        }
        bool wide = *at == 'l' || *at == 'z';
        at += wide;
        if (*at == 's') {
            const char *text = va_arg(arguments, const char *);
            flr_put_most(bytes, text, strnlen(text, limit));
        } else if (*at == 'd') {
            int64_t value = wide ? va_arg(arguments, long) : (long)va_arg(arguments, int);
            put_digits(bytes, put_sign(bytes, value), 10, width);
        } else {
            uint64_t value = wide ? va_arg(arguments, unsigned long)
                                  : (unsigned long)va_arg(arguments, unsigned);
            put_digits(bytes, value, *at == 'x' ? 16 : 10, width);
        }
    }
}

void flr_print(struct flr_bytes *bytes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flr_print_list(bytes, format, arguments);
    va_end(arguments);
}

const char *flr_bytes_string(struct flr_bytes *bytes)
{
    if (bytes->used == bytes->capacity) {
        bytes->used--;
        bytes->full = true;
    }
    bytes->data[bytes->used] = '\0';
    return (const char *)bytes->data;
}

/* The length of the well-formed sequence at `at` (Unicode, table 3-7), or 0. */
static size_t sequence_length(const uint8_t *at, size_t available)
{
    uint8_t lead = at[0];
    if (lead < 0x80) {
        return 1;
    }
    size_t length = 2 + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);
    if (lead < 0xC2 || lead > 0xF4 || length > available) {
        return 0;
    }
    uint8_t lowest = lead == 0xE0 ? 0xA0 : (lead == 0xF0 ? 0x90 : 0x80);
    uint8_t highest = lead == 0xED ? 0x9F : (lead == 0xF4 ? 0x8F : 0xBF);
    for (size_t index = 1; index < length; index++) {
        if (at[index] < lowest || at[index] > highest) {
            return 0;
        }
        lowest = 0x80;
        highest = 0xBF;
    }
    return length;
}

static size_t utf8_prefix(const uint8_t *at, size_t size)
{
    size_t done = 0;
    while (size - done >= sizeof(uint64_t) && !(flr_load_word(at + done) & FLR_EACH_BYTE(0x80))) {
        done += sizeof(uint64_t);
    }
    for (size_t length = 1; done < size && length != 0; done += length) {
        length = sequence_length(at + done, size - done);
    }
    return done;
}

/* Most texts are short and ASCII, which a few loads that may overlap show. */
static bool is_short_ascii(const uint8_t *at, size_t size)
{
    uint32_t ends[2];
    if (size >= sizeof(uint64_t)) {
        return size <= 3 * sizeof(uint64_t) &&
               !((flr_load_word(at) | flr_load_word(at + (size - sizeof(uint64_t)) / 2) |
                  flr_load_word(at + size - sizeof(uint64_t))) &
                 FLR_EACH_BYTE(0x80));
    }
    if (size < sizeof *ends) {
        return size == 0 || (at[0] | at[size / 2] | at[size - 1]) < 0x80;
    }
    memcpy(&ends[0], at, sizeof *ends);
    memcpy(&ends[1], at + size - sizeof *ends, sizeof *ends);
    return !((ends[0] | ends[1]) & FLR_EACH_BYTE(0x80));
}

bool flr_is_utf8(struct flr_text text)
{
    return is_short_ascii((const uint8_t *)text.bytes, text.length) ||
           utf8_prefix((const uint8_t *)text.bytes, text.length) == text.length;
}

void flr_put_utf8(struct flr_bytes *bytes, struct flr_text text)
{
    for (size_t done = 0; done < text.length; done++) {
        size_t valid = utf8_prefix((const uint8_t *)text.bytes + done, text.length - done);
        flr_put(bytes, text.bytes + done, valid);
        done += valid;
        if (done < text.length) {
            FLR_PUT_LITERAL(bytes, REPLACEMENT_CHARACTER);
        }
    }
}

static bool is_plain(uint8_t byte)
{
    return byte >= 0x20 && byte < 0x7F && byte != '"' && byte != '\\';
}

bool flr_steers_terminal(uint32_t code_point)
{
    bool control = code_point < 0x20 || (code_point >= 0x7F && code_point <= 0x9F);
    bool marks_direction = code_point == 0x061C || code_point == 0x200E || code_point == 0x200F;
    bool separates_or_reorders = (code_point >= 0x2028 && code_point <= 0x202E) ||
                                 (code_point >= 0x2066 && code_point <= 0x2069);
    return control || marks_direction || separates_or_reorders;
}

static uint32_t code_point_of(const uint8_t *sequence, size_t length)
{
    uint32_t code_point = sequence[0] & (length == 1 ? 0x7FU : 0x7FU >> length);
    for (size_t index = 1; index < length; index++) {
        code_point = code_point << 6 | (sequence[index] & 0x3FU);
    }
    return code_point;
}

uint32_t flr_utf8_decode(struct flr_text text, uint32_t *code_point)
{
    const uint8_t *at = (const uint8_t *)text.bytes;
    size_t length = sequence_length(at, text.length);
    *code_point = length > 0 ? code_point_of(at, length) : at[0];
    return (uint32_t)length;
}

/* Spells one character that is not plain, and returns how many bytes it took. */
static size_t escape(struct flr_bytes *spelling, const uint8_t *at, size_t available)
{
    size_t length = sequence_length(at, available);
    if (length == 0) {
        FLR_PUT_LITERAL(spelling, REPLACEMENT_CHARACTER);
        return 1;
    }
    uint32_t code_point = code_point_of(at, length);
    if (length > 1 && !flr_steers_terminal(code_point)) {
        flr_put(spelling, at, length);
    } else if (*at == '"' || *at == '\\' || *at == '\n' || *at == '\t') {
        flr_put_byte(spelling, '\\');
        flr_put_byte(spelling, *at == '\n' ? 'n' : (*at == '\t' ? 't' : *at));
    } else {
        FLR_PUT_LITERAL(spelling, "\\u");
        put_digits(spelling, code_point, 16, 4);
    }
    return length;
}

bool flr_put_json_text(struct flr_bytes *bytes, struct flr_text text, size_t limit)
{
    const uint8_t *at = (const uint8_t *)text.bytes;
    size_t done = 0;
    flr_put_byte(bytes, '"');
    while (done < text.length) {
        size_t plain = 0;
        while (done + plain < text.length && plain < limit && is_plain(at[done + plain])) {
            plain++;
        }
        flr_put(bytes, at + done, plain);
        done += plain;
        limit -= plain;
        if (done == text.length || limit == 0) {
            break;
        }
        uint8_t room[6];
        struct flr_bytes spelling = FLR_BYTES_OVER(room);
        size_t taken = escape(&spelling, at + done, text.length - done);
        if (spelling.used > limit) {
            break;
        }
        flr_put(bytes, room, spelling.used);
        done += taken;
        limit -= spelling.used;
    }
    flr_put_byte(bytes, '"');
    return done == text.length;
}

void flr_put_printable_json(struct flr_bytes *bytes, struct flr_text json)
{
    const uint8_t *at = (const uint8_t *)json.bytes;
    for (const uint8_t *end = at + json.length; at < end;) {
        const uint8_t *start = at;
        while (at < end && *at < 0x7F) {
            at++;
        }
        flr_put(bytes, start, (size_t)(at - start));
        at += at < end ? escape(bytes, at, (size_t)(end - at)) : 0;
    }
}

void flr_put_json_member(struct flr_bytes *bytes, const char *key, const char *text)
{
    flr_print(bytes, ",\"%s\":", key);
    flr_put_json_text(bytes, flr_text_of(text), MAX_MEMBER_BYTES);
}

void flr_put_json_number(struct flr_bytes *bytes, const char *key, uint64_t number)
{
    flr_print(bytes, ",\"%s\":%lu", key, number < INT64_MAX ? number : INT64_MAX);
}

void flr_put_json_nonzero(struct flr_bytes *bytes, const char *key, uint64_t number)
{
    if (number != 0) {
        flr_put_json_number(bytes, key, number);
    }
}

uint64_t flr_take_hex(const char **at)
{
    uint64_t value = 0;
    for (; (**at >= '0' && **at <= '9') || (**at >= 'a' && **at <= 'f'); ++*at) {
        value = value << 4 | (uint64_t)(**at <= '9' ? **at - '0' : **at - 'a' + 10);
    }
    return value;
}

/* strerror may load a translation, which allocates. */
const char *flr_error_text(int error)
{
#if __GLIBC_PREREQ(2, 32)
    const char *text = strerrordesc_np(error);
#else
    const char *text = error >= 0 && error < sys_nerr ? sys_errlist[error] : NULL;
#endif
    return text ? text : "Unknown error";
}
