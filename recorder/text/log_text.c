#include "recorder/text/log_text.h"

#include "recorder/text/decimal.h"
#include "recorder/text/print.h"
#include "recorder/text/store.h"
#include "runtime/log_format.h"

enum {
    MAX_PRECISION = 4200, /* more only adds zeros, where a message has been cut already */
    MAX_FIELD_BYTES = MAX_PRECISION + 320 /* with the whole part of the largest double */
};

/* A converted value, before it is padded: zeros go between the prefix and the body. */
struct field {
    char prefix[4];
    size_t prefix_length;
    bool may_pad_with_zeros;
    struct flr_bytes body;
};

static void add_prefix(struct field *field, const char *text)
{
    for (; *text != '\0'; text++) {
        field->prefix[field->prefix_length++] = *text;
    }
}

static void add_sign(struct field *field, const struct flr_conversion *conversion, bool negative)
{
    add_prefix(field, (const char[]){(char)(negative ? '-' : conversion->sign), '\0'});
}

static void put_repeated(struct flr_bytes *bytes, char character, int64_t count)
{
    for (; count > 0 && !bytes->full; count--) {
        flr_put_byte(bytes, (uint8_t)character);
    }
}

static inline uint64_t magnitude_of(uint64_t value, int bits, bool is_signed, bool *negative)
{
    uint64_t top_bit = FLR_BIT(bits - 1);
    value &= top_bit * 2 - 1;
    *negative = is_signed && value >= top_bit;
    return *negative ? top_bit * 2 - value : value;
}

static void convert_integer(struct field *field, const struct flr_conversion *conversion,
                            uint64_t value)
{
    char letter = (char)(conversion->letter | 0x20);
    bool is_signed = letter == 'd' || letter == 'i';
    bool negative = false;
    value = magnitude_of(value, conversion->bits, is_signed, &negative);
    if (is_signed) {
        add_sign(field, conversion, negative);
    }
    unsigned base = letter == 'x' ? 16 : (letter == 'o' ? 8 : (letter == 'b' ? 2 : 10));
    if (conversion->alternate && value != 0 && (base == 16 || base == 2)) {
        add_prefix(field, base == 16 ? "0x" : "0b");
    }
    char digits[64];
    int count = 0;
    while (value != 0) {
        /* A division by a variable would take most of the time. */
        uint64_t rest = base == 10 ? value / 10 : value >> __builtin_ctz(base);
        digits[sizeof digits - (size_t)++count] = "0123456789abcdef"[value - rest * base];
        value = rest;
    }
    int zeros = (conversion->precision < 0 ? 1 : conversion->precision) - count;
    put_repeated(&field->body, '0', conversion->alternate && base == 8 && zeros < 1 ? 1 : zeros);
    flr_put(&field->body, digits + sizeof digits - count, (size_t)count);
    field->may_pad_with_zeros = conversion->precision < 0;
}

static void convert_real(struct field *field, const struct flr_conversion *conversion,
                         uint64_t bits)
{
    double value = (union flr_value){.u64 = bits}.f64;
    char style = (char)(conversion->letter | 0x20);
    add_sign(field, conversion, __builtin_signbit(value));
    if (!__builtin_isfinite(value)) {
        flr_put(&field->body, __builtin_isnan(value) ? "nan" : "inf", 3);
        return;
    }
    add_prefix(field, style == 'a' ? "0x" : "");
    flr_put_magnitude(&field->body, value, style, conversion->precision, conversion->alternate);
    field->may_pad_with_zeros = true;
}

static void convert_string(struct field *field, const struct flr_conversion *conversion,
                           struct flr_cursor *arguments, uint64_t length)
{
    if (length == FLR_NULL_STRING) {
        flr_put(&field->body, "(null)",
                conversion->precision < 0 || conversion->precision >= 6 ? 6 : 0);
        return;
    }
    for (uint64_t done = 0; done < length && !arguments->bad; done += sizeof(uint64_t)) {
        uint64_t word = flr_get_delta(arguments, 0);
        flr_put(&field->body, &word, length - done < sizeof word ? length - done : sizeof word);
    }
}

static void convert(struct field *field, struct flr_conversion *conversion,
                    struct flr_cursor *arguments)
{
    uint64_t value = flr_get_delta(arguments, 0);
    char character[4] = {(char)value};
    if (conversion->letter == 's') {
        convert_string(field, conversion, arguments, value);
    } else if (conversion->letter == 'c') {
        flr_put(&field->body, character,
                conversion->bits == 64 ? flr_utf8_encode(character, (uint32_t)value) : 1);
    } else if (conversion->letter == 'm') {
        flr_print(&field->body, "%.*s",
                  conversion->precision < 0 ? MAX_FIELD_BYTES : conversion->precision,
                  flr_error_text((int)value));
    } else if (conversion->letter == 'p' && value == 0) {
        FLR_PUT_LITERAL(&field->body, "(nil)");
    } else if (conversion->letter == 'p') {
        conversion->letter = 'x';
        conversion->alternate = true;
        conversion->bits = 64;
        convert_integer(field, conversion, value);
    } else if (conversion->argument == FLR_ARGUMENT_REAL) {
        convert_real(field, conversion, value);
    } else if (conversion->letter != 'n') {
        convert_integer(field, conversion, value);
    }
}

/* Most conversions are a decimal with no flag, width or precision, which needs no field. */
static bool put_bare_decimal(struct flr_bytes *bytes, const struct flr_conversion *conversion,
                             struct flr_cursor *arguments)
{
    bool is_signed = conversion->letter == 'd' || conversion->letter == 'i';
    if ((!is_signed && conversion->letter != 'u') || conversion->width != FLR_NOT_GIVEN ||
        conversion->precision != FLR_NOT_GIVEN || conversion->sign != 0 || bytes->full ||
        bytes->capacity - bytes->used < 1 + FLR_MAX_DIGITS + FLR_STORE_SLACK) {
        return false;
    }
    bool negative = false;
    uint64_t value =
        magnitude_of(flr_get_delta(arguments, 0), conversion->bits, is_signed, &negative);
    if (!arguments->bad) {
        uint8_t *at = bytes->data + bytes->used;
        *at = '-';
        bytes->used = (size_t)(flr_store_decimal(at + negative, value) - bytes->data);
    }
    return true;
}

__attribute__((noinline)) static void put_conversion(struct flr_bytes *bytes,
                                                     struct flr_conversion conversion,
                                                     struct flr_cursor *arguments)
{
    int64_t width = conversion.width;
    if (conversion.width == FLR_FROM_ARGUMENT) {
        width = (int32_t)flr_get_delta(arguments, 0);
        conversion.left |= width < 0;
        width = width < 0 ? -width : width;
    }
    if (conversion.precision == FLR_FROM_ARGUMENT) {
        conversion.precision = (int32_t)flr_get_delta(arguments, 0);
    }
    int further_zeros =
        conversion.precision > MAX_PRECISION ? conversion.precision - MAX_PRECISION : 0;
    conversion.precision -= further_zeros;
    uint8_t room[MAX_FIELD_BYTES];
    struct field field = {.body = FLR_BYTES_OVER(room)};
    if (conversion.letter == '%') {
        flr_put_byte(bytes, '%');
        return;
    }
    convert(&field, &conversion, arguments);
    if (arguments->bad) {
        return;
    }
    size_t start = bytes->used;
    further_zeros = field.body.used >= MAX_PRECISION ? further_zeros : 0;
    int64_t padding = width - (int64_t)(field.prefix_length + field.body.used) - further_zeros;
    bool with_zeros = conversion.zeros && !conversion.left && field.may_pad_with_zeros;
    put_repeated(bytes, ' ', conversion.left || with_zeros ? 0 : padding);
    if (field.prefix_length > 0) {
        flr_put_most(bytes, field.prefix, field.prefix_length);
    }
    put_repeated(bytes, '0', with_zeros ? padding : 0);
    flr_put_most(bytes, (const char *)room, field.body.used);
    put_repeated(bytes, ' ', conversion.left ? padding : 0);
    bytes->full |= field.body.full || further_zeros > 0;
    for (size_t at = start; conversion.letter < 'a' && at < bytes->used; at++) {
        bytes->data[at] =
            (uint8_t)(bytes->data[at] >= 'a' ? bytes->data[at] - 0x20 : bytes->data[at]);
    }
}

bool flr_put_log_text(struct flr_bytes *bytes, struct flr_text format, struct flr_text arguments)
{
    struct flr_cursor cursor = flr_cursor_over(arguments.bytes, arguments.length);
    for (bool more = true; more && !cursor.bad && !bytes->full;) {
        struct flr_conversion conversion;
        more = flr_next_conversion(&format, &conversion);
        flr_put_most(bytes, conversion.before.bytes, conversion.before.length);
        if (more && !put_bare_decimal(bytes, &conversion, &cursor)) {
            put_conversion(bytes, conversion, &cursor);
        }
    }
    return !cursor.bad && !bytes->full;
}
