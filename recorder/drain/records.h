/* records.h: reads the records of a track, as laid out in track.h. They are untrusted. */
#ifndef FLR_DRAIN_RECORDS_H
#define FLR_DRAIN_RECORDS_H

#include "recorder/format/event.h"
#include "recorder/format/usual_fields.h"
#include "runtime/tracks/site_table.h"
#include "runtime/tracks/track.h"

#include <stddef.h>

#define FLR_SHORT_RECORD_BYTES (FLR_SHORT_RECORD_WORDS * FLR_WORD_BYTES)

/* These three give the words of a record that has at most `count`, or 0 if no writer would have
 * stored it. */
FLR_SPECIALIZED size_t flr_event_record_words(uint64_t first_word, size_t count)
{
    size_t size = first_word >> (FLR_TAG_BITS + FLR_KIND_BITS);
    return size >= FLR_EVENT_HEADER_WORDS && size <= count ? size : 0;
}

FLR_SPECIALIZED size_t flr_log_record_words(uint64_t first_word, size_t count)
{
    size_t size = first_word >> FLR_LOG_SIZE_SHIFT;
    return size >= FLR_SHORT_RECORD_WORDS && size <= count ? size : 0;
}

static inline size_t flr_record_words(const uint64_t *words, size_t count)
{
    size_t size = count >= FLR_SHORT_RECORD_WORDS ? FLR_SHORT_RECORD_WORDS : 0;
    switch (flr_record_tag(words[0])) {
    case FLR_TAG_BLOCK:
        return count >= 2 * FLR_SHORT_RECORD_WORDS ? size : 0; /* an event follows it */
    case FLR_TAG_END:
        return size;
    case FLR_TAG_BEGIN:
        return words[0] >> FLR_TAG_BITS < FLR_MAX_SITES ? size : 0;
    case FLR_TAG_LOG:
        return flr_log_record_words(words[0], count);
    case FLR_TAG_EVENT:
        return flr_event_record_words(words[0], count);
    default:
        return 0;
    }
}

/* Of an EVENT record. It may be no kind at all. */
static inline uint64_t flr_record_kind(uint64_t first_word)
{
    return first_word >> FLR_TAG_BITS & (FLR_BIT(FLR_KIND_BITS) - 1);
}

/* Returns where the next field is, which is past `size` if this one does not fit. */
FLR_SPECIALIZED size_t flr_read_field(const uint64_t *record, size_t size, size_t at,
                                      struct flr_event *event, enum flr_field field)
{
    if (flr_field_types[field] == FLR_TYPE_BOOL) {
        return at;
    }
    uint64_t value = at < size ? record[at] : 0;
    if (flr_field_types[field] != FLR_TYPE_TEXT) {
        event->values[field].u64 = value;
        return at + 1;
    }
    event->values[field].text =
        (struct flr_text){(const char *)&record[flr_min(at + 1, size)], (uint32_t)value};
    return at + 1 + (flr_min(value, FLR_BLOCK_BYTES) + FLR_WORD_BYTES - 1) / FLR_WORD_BYTES;
}

/* Sets only the kind and the fields. False if they do not fill `size`. */
FLR_SPECIALIZED bool flr_read_fields(const uint64_t *record, size_t size, struct flr_event *event,
                                     enum flr_kind kind, uint64_t present)
{
    size_t at = FLR_EVENT_HEADER_WORDS;
    FLR_WITH_EACH_FIELD(present, at = flr_read_field(record, size, at, event, field));
    event->kind = kind;
    event->present = present;
    return at == size;
}

/* Likewise, of a LOG record. */
FLR_SPECIALIZED void flr_read_log(const uint64_t *record, size_t size, struct flr_event *event)
{
    event->kind = FLR_KIND_MESSAGE;
    event->present = FLR_LOG_FIELDS;
    event->values[FLR_FIELD_SITE].u64 = (uint32_t)record[0] >> FLR_TAG_BITS;
    event->values[FLR_FIELD_TEXT].text =
        (struct flr_text){(const char *)&record[FLR_SHORT_RECORD_WORDS],
                          (uint32_t)((size - FLR_SHORT_RECORD_WORDS) * FLR_WORD_BYTES)};
}

/* Sets an event's kind and fields, and its time if it is a collector's. `size` is from
 * flr_record_words. False if it holds no event. */
bool flr_record_read(const uint64_t *record, size_t size, struct flr_event *event);

/* What the first `count` words of a block hold. */
struct flr_block {
    uint64_t seq;    /* of its first event; 0 if it does not open as a block does */
    uint64_t events; /* up to the first word that starts no record */
    size_t words;    /* up to there */
    bool whole;      /* that word is the last, or pads a block that is full */
    uint64_t first_ticks;
    uint64_t newest_ticks;
};

/* `position` is the block's, or a later one. */
struct flr_block flr_block_survey(const uint64_t *words, size_t count, uint64_t position);

/* Whether a block can open so. Each event before it has taken up some of the positions. */
static inline bool flr_can_open_block(uint64_t first_word, uint64_t position)
{
    return flr_record_tag(first_word) == FLR_TAG_BLOCK && first_word >> FLR_TAG_BITS != 0 &&
           first_word >> FLR_TAG_BITS <= position / FLR_SHORT_RECORD_BYTES + 1;
}

#endif
