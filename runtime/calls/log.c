/* log.c: stores the arguments of FLR_LOG. A site notes on first use which of them are strings, so
 * that most calls do not read the format at all. */
#include "runtime/log_format.h"
#include "runtime/sites/site_use.h"

#include <errno.h>
#include <wchar.h>

/* A signature has a bit for each argument that is a string, and these marks. */
#define MAX_ARGUMENTS 20
#define KNOWN FLR_BIT(63)
#define NEEDS_FORMAT FLR_BIT(62)

struct arguments {
    const uint64_t *next;
    size_t left;
};

static uint64_t take(struct arguments *arguments)
{
    if (arguments->left == 0) {
        return 0;
    }
    arguments->left--;
    return *arguments->next++;
}

static size_t words_for(size_t bytes)
{
    return (bytes + FLR_WORD_BYTES - 1) / FLR_WORD_BYTES;
}

static uint64_t signature_of(const flr_site *site, size_t count)
{
    struct flr_text format = flr_site_content_of(site).name;
    uint64_t signature = KNOWN;
    size_t index = 0;
    for (struct flr_conversion conversion; flr_next_conversion(&format, &conversion);) {
        index += (size_t)(conversion.width == FLR_FROM_ARGUMENT) +
                 (size_t)(conversion.precision == FLR_FROM_ARGUMENT);
        bool is_string = conversion.argument == FLR_ARGUMENT_STRING;
        /* A precision bounds how much of a string may be read. */
        if ((is_string && conversion.precision != FLR_NOT_GIVEN) ||
            conversion.argument > FLR_ARGUMENT_STRING || index >= MAX_ARGUMENTS) {
            return KNOWN | NEEDS_FORMAT;
        }
        signature |= (uint64_t)is_string << index;
        index += conversion.argument != FLR_ARGUMENT_NONE;
    }
    return index == count ? signature : KNOWN | NEEDS_FORMAT;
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
                         struct arguments *arguments)
{
    int precision = conversion->precision;
    if (conversion->width == FLR_FROM_ARGUMENT) {
        put_word(packet, take(arguments));
    }
    if (precision == FLR_FROM_ARGUMENT) {
        precision = (int)take(arguments);
        put_word(packet, (uint64_t)precision);
    }
    if (conversion->letter == 's') {
        put_string(packet, (const void *)take(arguments),
                   conversion->argument == FLR_ARGUMENT_WIDE_STRING, precision);
    } else if (conversion->argument != FLR_ARGUMENT_NONE) {
        put_word(packet,
                 conversion->argument == FLR_ARGUMENT_ERRNO ? (uint64_t)errno : take(arguments));
    }
}

/* Any format, by reading it. */
__attribute__((noinline)) static void log_slowly(flr_site *site, struct arguments arguments)
{
    FLR_DRAFT_OR_RETURN(FLR_KIND_MESSAGE, );
    if (__atomic_load_n(&site->notes_, __ATOMIC_RELAXED) == 0) {
        __atomic_store_n(&site->notes_, signature_of(site, arguments.left), __ATOMIC_RELAXED);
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
        put_argument(&packet, &conversion, &arguments);
    }
    draft.cut |= packet.cut;
    flr_draft_text(
        &draft, FLR_FIELD_TEXT,
        (struct flr_text){(const char *)packet.words, (uint32_t)(packet.used * FLR_WORD_BYTES)});
    flr_draft_record(&draft, runtime);
}

FLR_ALWAYS_INLINE void commit_log(struct flr_writer *writer, uint64_t site_word, size_t words,
                                  uint32_t generation)
{
    flr_word *record = flr_writer_record(writer);
    FLR_POKE(&record[0],
             (uint64_t)words << FLR_LOG_SIZE_SHIFT | (site_word + FLR_TAG_LOG - FLR_TAG_BEGIN));
    FLR_POKE(&record[1], flr_counter());
    flr_writer_commit(writer, words, generation);
}

__attribute__((noinline)) static void log_with_strings(flr_site *site, const uint64_t *arguments,
                                                       size_t count)
{
    struct flr_writer *writer = &flr_this_writer;
    uint32_t generation = flr_generation();
    uint64_t site_word = flr_site_known_word(site, generation - 1);
    uint64_t strings = __atomic_load_n(&site->notes_, __ATOMIC_RELAXED) ^ KNOWN;
    bool quick = site_word != 0 && strings < FLR_BIT(MAX_ARGUMENTS) && count <= MAX_ARGUMENTS &&
                 strings >> count == 0;
    /* Strings are measured first, so that a bad pointer faults outside the event. */
    uint32_t lengths[MAX_ARGUMENTS];
    size_t words = FLR_SHORT_RECORD_WORDS + count;
    for (uint64_t rest = quick ? strings : 0; rest != 0; rest &= rest - 1) {
        int index = __builtin_ctzll(rest);
        const char *string = (const char *)arguments[index];
        /* NULL is made too long for any block, and so takes the slow way. */
        lengths[index] = (uint32_t)(string ? strnlen(string, FLR_BLOCK_BYTES) : FLR_BLOCK_BYTES);
        words += words_for(lengths[index]);
    }
    if (!quick || !flr_writer_enter(writer, generation, words)) {
        log_slowly(site, (struct arguments){arguments, count});
        return;
    }
    flr_word *at = flr_writer_record(writer) + FLR_SHORT_RECORD_WORDS;
    size_t done = 0;
    for (uint64_t rest = strings; rest != 0; rest &= rest - 1, done++) {
        size_t index = (size_t)__builtin_ctzll(rest);
        for (; done < index; done++) {
            FLR_POKE(at++, arguments[done]);
        }
        at = flr_store_text(at, (struct flr_text){(const char *)arguments[index], lengths[index]});
    }
    for (; done < count; done++) {
        FLR_POKE(at++, arguments[done]);
    }
    commit_log(writer, site_word, words, generation);
}

void flr_log_(flr_site *site, const uint64_t *arguments, size_t count)
{
    struct flr_writer *writer = &flr_this_writer;
    uint32_t generation = flr_generation();
    /* ORDER(site-state) acquire */
    uint64_t state = __atomic_load_n(&site->state_, __ATOMIC_ACQUIRE);
    size_t words = FLR_SHORT_RECORD_WORDS + count;
    if (!FLR_LIKELY((uint32_t)state == generation - 1 &&
                    __atomic_load_n(&site->notes_, __ATOMIC_RELAXED) == KNOWN &&
                    flr_writer_enter(writer, generation, words))) {
        log_with_strings(site, arguments, count);
        return;
    }
    flr_word *at = flr_writer_record(writer) + FLR_SHORT_RECORD_WORDS;
    for (size_t index = 0; index < count; index++) {
        FLR_POKE(&at[index], arguments[index]);
    }
    commit_log(writer, state >> FLR_SITE_WORD_SHIFT, words, generation);
}
