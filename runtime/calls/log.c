/* log.c: stores the arguments of FLR_LOG. A site notes the types of its arguments on first use, so
 * that most calls do not read the format at all. */
#include "runtime/log_format.h"
#include "runtime/site_use.h"

#include <errno.h>
#include <stdarg.h>
#include <wchar.h>

/* A signature is an enum flr_argument for each argument, lowest first, under a mark that it is
 * known. */
#define ARGUMENT_BITS 3
#define MAX_ARGUMENTS 20
#define KNOWN FLR_BIT(63)
#define NEEDS_FORMAT FLR_BIT(62)

#define LOG_HEADER_WORDS \
    (FLR_EVENT_HEADER_WORDS + 2) /* the site, and the length of the arguments */
#define LOG_FIELDS (FLR_BIT(FLR_FIELD_SITE) | FLR_BIT(FLR_FIELD_TEXT))

static size_t words_for(size_t bytes)
{
    return (bytes + FLR_WORD_BYTES - 1) / FLR_WORD_BYTES;
}

/* Only plain conversions have one. A precision bounds how much of a string may be read. */
static uint64_t signature_of(const flr_site *site)
{
    struct flr_text format = flr_site_content_of(site).name;
    uint64_t signature = KNOWN;
    int count = 0;
    for (struct flr_conversion conversion; flr_next_conversion(&format, &conversion);) {
        bool bounded =
            conversion.argument == FLR_ARGUMENT_STRING && conversion.precision != FLR_NOT_GIVEN;
        if (bounded || conversion.argument > FLR_ARGUMENT_STRING || count == MAX_ARGUMENTS ||
            conversion.width == FLR_FROM_ARGUMENT || conversion.precision == FLR_FROM_ARGUMENT) {
            return KNOWN | NEEDS_FORMAT;
        }
        signature |= (uint64_t)conversion.argument << count * ARGUMENT_BITS;
        count += conversion.argument != FLR_ARGUMENT_NONE;
    }
    return signature;
}

struct packet {
    size_t used;
    size_t capacity;
    bool cut;
    uint64_t words[FLR_MAX_RECORD_WORDS];
};

static void put_word(struct packet *packet, uint64_t word)
{
    packet->cut |= packet->used == packet->capacity;
    if (packet->used < packet->capacity) {
        packet->words[packet->used++] = word;
    }
}

static size_t copy_wide(char *to, size_t limit, const wchar_t *string, bool *cut)
{
    size_t length = 0;
    for (char bytes[4]; length < limit && *string; string++) {
        uint32_t size = flr_utf8_encode(bytes, (uint32_t)*string);
        if (length + size > limit) {
            *cut = true;
            return length;
        }
        memcpy(to + length, bytes, size);
        length += size;
    }
    *cut = length == limit;
    return length;
}

static void put_string(struct packet *packet, const void *string, bool wide, int precision)
{
    put_word(packet, FLR_NULL_STRING);
    if (!string || packet->cut) {
        return;
    }
    size_t room = (packet->capacity - packet->used) * FLR_WORD_BYTES;
    bool by_precision = precision >= 0 && (size_t)precision <= room;
    size_t limit = by_precision ? (size_t)precision : room;
    char *to = (char *)&packet->words[packet->used];
    bool cut = false;
    size_t length = 0;
    if (wide) {
        length = copy_wide(to, limit, string, &cut);
    } else {
        length = by_precision ? strnlen(string, limit)
                              : flr_text_take(string, (uint32_t)limit, &cut).length;
        memcpy(to, string, length);
    }
    memset(to + length, 0, words_for(length) * FLR_WORD_BYTES - length);
    packet->words[packet->used - 1] = length;
    packet->used += words_for(length);
    packet->cut = cut && !by_precision;
}

static void put_argument(struct packet *packet, const struct flr_conversion *conversion,
                         va_list *arguments)
{
    int precision = conversion->precision;
    if (conversion->width == FLR_FROM_ARGUMENT) {
        put_word(packet, va_arg(*arguments, unsigned));
    }
    if (precision == FLR_FROM_ARGUMENT) {
        precision = va_arg(*arguments, int);
        put_word(packet, (unsigned)precision);
    }
    union flr_value value = {0};
    switch (conversion->argument) {
    case FLR_ARGUMENT_NONE:
        return;
    case FLR_ARGUMENT_STRING:
    case FLR_ARGUMENT_WIDE_STRING:
        put_string(packet, va_arg(*arguments, const void *),
                   conversion->argument == FLR_ARGUMENT_WIDE_STRING, precision);
        return;
    case FLR_ARGUMENT_INT:
        value.u64 = (uint32_t)va_arg(*arguments, int);
        break;
    case FLR_ARGUMENT_LONG:
        value.u64 = va_arg(*arguments, uint64_t);
        break;
    case FLR_ARGUMENT_DOUBLE:
        value.f64 = va_arg(*arguments, double);
        break;
    case FLR_ARGUMENT_LONG_DOUBLE:
        value.f64 = (double)va_arg(*arguments, long double);
        break;
    case FLR_ARGUMENT_ERRNO:
        value.u64 = (uint32_t)errno;
        break;
    }
    put_word(packet, value.u64);
}

/* Any format, by reading it. */
__attribute__((noinline)) static void log_slowly(flr_site *site, va_list *arguments)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_MESSAGE, );
    if (__atomic_load_n(&site->notes_, __ATOMIC_RELAXED) == 0) {
        __atomic_store_n(&site->notes_, signature_of(site), __ATOMIC_RELAXED);
    }
    struct flr_text format = flr_text_take(site->name, FLR_MAX_SITE_NAME_BYTES, &draft.cut);
    if (!flr_draft_site(&draft, site, runtime)) {
        flr_draft_text(&draft, FLR_FIELD_NAME, format);
    }
    struct packet packet;
    packet.used = 0;
    packet.capacity = FLR_MAX_RECORD_WORDS - draft.words - 1;
    packet.cut = false;
    for (struct flr_conversion conversion;
         !packet.cut && flr_next_conversion(&format, &conversion);) {
        put_argument(&packet, &conversion, arguments);
    }
    draft.cut |= packet.cut;
    flr_draft_text(
        &draft, FLR_FIELD_TEXT,
        (struct flr_text){(const char *)packet.words, (uint32_t)(packet.used * FLR_WORD_BYTES)});
    flr_draft_record(&draft, runtime);
}

/* Returns false, having recorded nothing, if this call needs the slow way. */
FLR_ALWAYS_INLINE bool log_quickly(const flr_site *site, va_list *arguments)
{
    struct flr_writer *writer = &flr_this_writer;
    uint32_t generation = flr_generation();
    uint64_t site_word = flr_site_known_word(site, generation - 1);
    uint64_t signature = __atomic_load_n(&site->notes_, __ATOMIC_RELAXED) ^ KNOWN;
    if (site_word == 0 || signature >= NEEDS_FORMAT) {
        return false;
    }
    /* Strings are measured first, so that a bad pointer faults outside the event. */
    union flr_value values[MAX_ARGUMENTS];
    uint32_t strings = 0;
    size_t count = 0;
    size_t words = LOG_HEADER_WORDS;
    for (; signature != 0; signature >>= ARGUMENT_BITS, count++, words++) {
        uint64_t argument = signature % FLR_BIT(ARGUMENT_BITS);
        if (argument == FLR_ARGUMENT_INT) {
            values[count].u64 = (uint32_t)va_arg(*arguments, int);
        } else if (argument == FLR_ARGUMENT_LONG) {
            values[count].u64 = va_arg(*arguments, uint64_t);
        } else if (argument == FLR_ARGUMENT_DOUBLE) {
            values[count].f64 = va_arg(*arguments, double);
        } else {
            const char *string = va_arg(*arguments, const char *);
            if (!string) {
                return false;
            }
            values[count].text =
                (struct flr_text){string, (uint32_t)strnlen(string, FLR_BLOCK_BYTES)};
            words += words_for(values[count].text.length);
            strings |= 1U << count;
        }
    }
    if (!flr_writer_enter(writer, generation, words)) {
        return false;
    }
    flr_word *record = flr_writer_record(writer);
    FLR_POKE(&record[0], flr_event_word(FLR_KIND_MESSAGE, words));
    FLR_POKE(&record[2], LOG_FIELDS);
    FLR_POKE(&record[3], site_word >> FLR_TAG_BITS);
    FLR_POKE(&record[4], (words - LOG_HEADER_WORDS) * FLR_WORD_BYTES);
    flr_word *at = record + LOG_HEADER_WORDS;
    for (size_t index = 0; index < count; index++) {
        if (strings >> index & 1) {
            at = flr_store_text(at, values[index].text);
        } else {
            FLR_POKE(at++, values[index].u64);
        }
    }
    FLR_POKE(&record[1], flr_counter());
    flr_writer_commit(writer, words, generation);
    return true;
}

/* The format is passed only so that the compiler checks it. */
void flr_log_(flr_site *site, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    bool done = log_quickly(site, &arguments);
    va_end(arguments);
    if (!done) {
        va_start(arguments, format);
        log_slowly(site, &arguments);
        va_end(arguments);
    }
}
