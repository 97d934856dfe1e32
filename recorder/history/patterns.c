#include "recorder/history/patterns.h"

#include "recorder/history/rate.h"
#include "recorder/text/bytes.h"

#define COMMON ((struct flr_frequency){.per_second = 4, .at_once = 8})
#define UNUSUAL ((struct flr_frequency){.per_second = 2, .at_once = 32})
#define SWEEP_PERIOD_NS (FLR_NS_PER_S / 2)
#define UNUSUAL_TEXT_MEMORY_NS (60 * FLR_NS_PER_S)
#define TEMPLATE_LIFE_NS (2 * FLR_NS_PER_MS) /* so that what is common is still counted as that */

enum {
    TEMPLATE_USES = 31,
    MOST_WASTED_NUMBERS = 3, /* read for templates that then do not match */
    MATCHES = FLR_MOST_PATTERN_WORDS + 1,
    IS_UNUSUAL_TEXT = 1, /* a bit of an entry's key */
    MOST_READ_BYTES = 512,
    COUNTED_NUMBERS = 4,
    LEAST_STEM_LETTERS = 3,
    CROWDING_STEPS = 8,
    NUMBER_ODDS_BITS = 4
};

/* What stands for a word in a pattern, where its hash does not. */
enum blank {
    RARE_WORD,
    NUMBER,
    END /* plus the count of rare numbers */
};

enum byte_class {
    SEPARATOR = 0,
    DIGIT = 1,
    HEX_LETTER = 2,
    OTHER_LETTER = 4,
    BEYOND_ASCII = 8,
    LETTER_OR_DIGIT = DIGIT | HEX_LETTER | OTHER_LETTER
};

__extension__ static const uint8_t byte_classes[256] = {
    ['0' ... '9'] = DIGIT,      ['A' ... 'F'] = HEX_LETTER,   ['G' ... 'Z'] = OTHER_LETTER,
    ['a' ... 'f'] = HEX_LETTER, ['g' ... 'z'] = OTHER_LETTER, [0x80 ... 0xFF] = BEYOND_ASCII};

struct word {
    uint64_t hash;
    bool is_number; /* it has a digit, as an id in any base has */
};

/* From a byte that is no separator. "item12" is two words, and "fab12" is one number. */
static struct word take_word(const uint8_t **cursor, const uint8_t *end)
{
    const uint8_t *at = *cursor;
    uint64_t hash = 0;
    unsigned seen = 0;
    unsigned wanted = byte_classes[*at] == BEYOND_ASCII ? BEYOND_ASCII : HEX_LETTER | OTHER_LETTER;
    for (; at < end && byte_classes[*at] & wanted; at++) {
        seen |= byte_classes[*at];
        hash = (hash << 7 | hash >> 57) + *at;
    }
    bool is_number = at < end && byte_classes[*at] == DIGIT && wanted != BEYOND_ASCII &&
                     (at - *cursor < LEAST_STEM_LETTERS || !(seen & OTHER_LETTER));
    for (; is_number && at < end && byte_classes[*at] & LETTER_OR_DIGIT; at++) {
        hash = (hash << 7 | hash >> 57) + *at;
    }
    *cursor = at;
    return (struct word){hash ^ hash >> 32, is_number};
}

static bool is_remembered(void *entry, void *time_ns)
{
    const struct flr_pattern_entry *its = entry;
    return its->due_ns + (its->key & IS_UNUSUAL_TEXT ? UNUSUAL_TEXT_MEMORY_NS : 0) >
           *(const uint64_t *)time_ns;
}

static bool by_chance(struct flr_patterns *patterns, unsigned odds_bits)
{
    patterns->random = flr_scatter(patterns->random + 1);
    return (patterns->random >> 32) % FLR_BIT(odds_bits) == 0;
}

/* The fuller the table, the more tries a key needs to get in. So ids that never recur cannot fill
 * it, and what floods is in it at once. */
static bool may_add(struct flr_patterns *patterns)
{
    return by_chance(patterns, CROWDING_STEPS * patterns->table.count / patterns->table.limit);
}

static bool count_entry(struct flr_pattern_entry *entry, uint64_t time_ns)
{
    return entry && flr_count_against(COMMON, &entry->due_ns, time_ns);
}

/* Returns whether it is common. */
static inline bool count(struct flr_patterns *patterns, uint64_t key, uint64_t time_ns)
{
    key &= ~(uint64_t)IS_UNUSUAL_TEXT;
    struct flr_pattern_entry *entry = flr_table_find(&patterns->table, key);
    return count_entry(entry || !may_add(patterns) ? entry : flr_table_add(&patterns->table, key),
                       time_ns);
}

/* Most numbers never recur, and looking for one takes longest. So at a place that has had no common
 * one of late, only some are counted. */
static bool count_number(struct flr_patterns *patterns, uint64_t key, uint64_t place_key,
                         uint64_t time_ns)
{
    bool is_common = (flr_table_find(&patterns->table, place_key & ~(uint64_t)IS_UNUSUAL_TEXT) ||
                      by_chance(patterns, NUMBER_ODDS_BITS)) &&
                     count(patterns, key, time_ns);
    if (is_common) {
        count(patterns, place_key, time_ns);
    }
    return is_common;
}

struct reading {
    uint64_t pattern_key;
    uint64_t words_key; /* of all its words but the numbers */
    unsigned common_words;
    bool has_rare_word;
    unsigned blank_count;
    struct flr_text blanks[FLR_MOST_PATTERN_WORDS]; /* its numbers, but for the common ones */
};

/* Returns how many of the template's numbers it came to, or MATCHES. */
static unsigned compare(const struct flr_template *model, struct flr_text text)
{
    const uint8_t *at = (const uint8_t *)text.bytes;
    const uint8_t *end = at + text.length;
    const uint8_t *run = model->bytes;
    for (unsigned numbers = 0;; numbers++) {
        size_t length = *run++;
        if (length > (size_t)(end - at) || memcmp(at, run, length) != 0) {
            return numbers;
        }
        at += length;
        run += length;
        if (run == model->bytes + model->length) {
            return at == end ? MATCHES : numbers;
        }
        if (at == end || byte_classes[*at] == SEPARATOR || !take_word(&at, end).is_number) {
            return numbers + 1;
        }
    }
}

static void put_run(struct flr_bytes *bytes, const char *begin, const char *end)
{
    flr_put_byte(bytes, (uint8_t)(end - begin));
    flr_put(bytes, begin, (size_t)(end - begin));
}

static void make_template(struct flr_template *model, struct flr_text text,
                          const struct reading *reading, uint64_t time_ns)
{
    struct flr_bytes bytes = FLR_BYTES_OVER(model->bytes);
    const char *at = text.bytes;
    for (const struct flr_text *blank = reading->blanks;
         blank < reading->blanks + reading->blank_count; blank++) {
        put_run(&bytes, at, blank->bytes);
        at = blank->bytes + blank->length;
    }
    put_run(&bytes, at, text.bytes + text.length);
    model->key = reading->pattern_key;
    model->until_ns = time_ns + TEMPLATE_LIFE_NS;
    model->uses_left = bytes.full ? 0 : TEMPLATE_USES;
    model->length = (uint8_t)bytes.used;
}

static void read_words(struct flr_patterns *patterns, struct flr_text text, uint64_t time_ns,
                       struct reading *reading)
{
    memset(reading, 0, offsetof(struct reading, blanks));
    unsigned numbers = 0;
    unsigned rare_numbers = 0;
    const uint8_t *at = (const uint8_t *)text.bytes;
    const uint8_t *end = at + flr_min(text.length, MOST_READ_BYTES);
    for (unsigned words = 0; words < FLR_MOST_PATTERN_WORDS; words++) {
        while (at < end && byte_classes[*at] == SEPARATOR) {
            at++;
        }
        if (at == end) {
            break;
        }
        const uint8_t *start = at;
        struct word word = take_word(&at, end);
        uint64_t key = flr_key_of_pair(word.hash, reading->pattern_key);
        reading->words_key =
            flr_key_of_pair(word.is_number ? NUMBER : word.hash, reading->words_key);
        if (word.is_number) {
            /* Times and counters are common for a moment, so none gets a pattern of its own. */
            reading->pattern_key = flr_key_of_pair(NUMBER, reading->pattern_key);
            bool is_counted = numbers++ < COUNTED_NUMBERS;
            if (!is_counted || !count_number(patterns, key, reading->pattern_key, time_ns)) {
                rare_numbers += is_counted;
                reading->blanks[reading->blank_count++] =
                    (struct flr_text){(const char *)start, (uint32_t)(at - start)};
            }
        } else if (count(patterns, key, time_ns)) {
            reading->pattern_key = key;
            reading->common_words++;
        } else {
            reading->pattern_key = flr_key_of_pair(RARE_WORD, reading->pattern_key);
            reading->has_rare_word = true;
        }
    }
    reading->pattern_key = flr_key_of_pair(END + rare_numbers, reading->pattern_key);
    reading->words_key = flr_key_of_pair(END + rare_numbers, reading->words_key) | IS_UNUSUAL_TEXT;
}

struct flr_pattern flr_pattern_of(struct flr_patterns *patterns, struct flr_text text,
                                  uint64_t time_ns)
{
    unsigned wasted = 0;
    for (unsigned age = 0; age < FLR_TEMPLATES && wasted <= MOST_WASTED_NUMBERS; age++) {
        struct flr_template *each =
            &patterns->templates[(patterns->newest_template - age) % FLR_TEMPLATES];
        unsigned result =
            each->uses_left != 0 && time_ns < each->until_ns ? compare(each, text) : 0;
        if (result == MATCHES) {
            each->uses_left--;
            return (struct flr_pattern){.key = each->key};
        }
        wasted += result;
    }
    if (time_ns > patterns->swept_ns + SWEEP_PERIOD_NS) {
        patterns->swept_ns = time_ns;
        flr_table_keep(&patterns->table, is_remembered, &time_ns);
    }
    struct reading reading;
    read_words(patterns, text, time_ns, &reading);
    bool is_common = count(patterns, reading.pattern_key, time_ns);
    /* A flood of texts that have no word in common has the pattern of any rare text of their
     * length. So one that has come before is known by its words. */
    struct flr_pattern_entry *known = flr_table_find(&patterns->table, reading.words_key);
    bool is_rare = known ? !count_entry(known, time_ns) : !is_common;
    bool is_apart =
        is_rare &&
        !flr_count_against(UNUSUAL, &patterns->rare_due_ns[known != NULL][reading.common_words],
                           time_ns);
    if (is_apart && !known) {
        count_entry(flr_table_add(&patterns->table, reading.words_key), time_ns);
    }
    if (is_apart || (known && is_rare)) {
        return (struct flr_pattern){reading.words_key, true, is_apart};
    }
    if (is_common && !reading.has_rare_word) {
        make_template(&patterns->templates[++patterns->newest_template % FLR_TEMPLATES], text,
                      &reading, time_ns);
    }
    /* Several words that vary give rise to many rare patterns, which must not each have a share. */
    return (struct flr_pattern){.key = is_common ? reading.pattern_key
                                                 : flr_scatter(reading.common_words + 1)};
}
