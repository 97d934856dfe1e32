/* sources.h: counts each event in its source, and says which to keep whole.
 *
 * Most events pass a test of three comparisons, and are only counted. The others are judged: one is
 * kept if it is slow, if it is an outlier of its source, or if its source is quiet or has not spent
 * its share on that thread. Context: async-signal-safe. */
#ifndef FLR_HISTORY_SOURCES_H
#define FLR_HISTORY_SOURCES_H

#include "recorder/format/usual_fields.h"
#include "recorder/history/history.h"
#include "runtime/base/text.h"

/* A source stays where it is until flr_settle_sources. */
static inline struct flr_source *flr_source_at(const struct flr_history *history, uint32_t offset)
{
    return (struct flr_source *)(history->sources.base + offset);
}

static inline uint32_t flr_offset_of(const struct flr_history *history,
                                     const struct flr_source *source)
{
    return (uint32_t)((const uint8_t *)source - history->sources.base);
}

static inline struct flr_text flr_source_name(const struct flr_history *history,
                                              const struct flr_source *source)
{
    return (struct flr_text){history->names + source->name_offset, source->name_length};
}

/* What is known of a source that goes by a text which was made at run time. */
enum flr_text_origin {
    FLR_OF_NO_TEXT,
    FLR_OF_UNUSUAL_TEXT,
    FLR_OF_CROWD
};

/* These two give its class's "others" if there is no room. */
struct flr_source *flr_add_source(struct flr_history *history, enum flr_class class, uint64_t key,
                                  uint64_t lock, struct flr_text name, enum flr_text_origin origin);
struct flr_source *flr_add_named_source(struct flr_history *history, enum flr_class class,
                                        uint64_t key, struct flr_text name);

/* `number` is a lock's id, or whatever else tells the class's sources apart. */
FLR_SPECIALIZED struct flr_source *flr_numbered_source(struct flr_history *history,
                                                       enum flr_class class, uint64_t number)
{
    uint64_t key = flr_key_of_pair(number, class);
    struct flr_source *source = flr_table_find(&history->sources, key);
    return source ? source
                  : flr_add_source(history, class, key, number, (struct flr_text)FLR_TEXT(""),
                                   FLR_OF_NO_TEXT);
}

static inline struct flr_text flr_total_name(struct flr_text name)
{
    if (name.length > FLR_TOTAL_NAME_BYTES) {
        name.length = flr_text_cut(name.bytes, FLR_TOTAL_NAME_BYTES);
    }
    return name;
}

FLR_SPECIALIZED uint64_t flr_key_of_name(enum flr_class class, struct flr_text name)
{
    return flr_key_of_pair(flr_hash(name.bytes, flr_total_name(name).length, 0),
                           flr_total_kind_of(class));
}

FLR_SPECIALIZED struct flr_source *flr_named_source(struct flr_history *history,
                                                    enum flr_class class, struct flr_text name)
{
    uint64_t key = flr_key_of_name(class, name);
    struct flr_source *source = flr_table_find(&history->sources, key);
    return source ? source : flr_add_named_source(history, class, key, name);
}

/* Of a message that has no site. */
struct flr_source *flr_plain_message_source(struct flr_history *history, struct flr_text text,
                                            uint64_t time_ns);

uint32_t flr_find_site_source(struct flr_history *history, enum flr_class class, uint32_t site);

/* The offset of the source of the zones or logs at a site, which is below FLR_MAX_SITES. */
FLR_SPECIALIZED uint32_t flr_site_source(struct flr_history *history, enum flr_class class,
                                         uint32_t site)
{
    uint32_t number = history->source_by_site[site];
    return __builtin_expect(number != 0, 1)
               ? FLR_TABLE_FIRST_OFFSET + (number - 1) * (uint32_t)sizeof(struct flr_source)
               : flr_find_site_source(history, class, site);
}

FLR_SPECIALIZED bool flr_is_only_counted(const struct flr_source *source, uint64_t thread,
                                         uint64_t end_ns)
{
    return __builtin_expect(
        source->thread == thread && end_ns - source->second_ns < source->judge_from_ns, 1);
}

/* Moves the source to the event's second, which it does not count. If it returns true, an item has
 * been begun: give it its rows in order, and end it. */
bool flr_judge_event(struct flr_history *history, struct flr_source *source, uint64_t thread,
                     uint64_t end_ns, uint64_t length_ns);

/* Whether a zone, a frame, a wait or a hold needs only flr_add_span. */
FLR_SPECIALIZED bool flr_is_ordinary(const struct flr_source *source, uint64_t thread,
                                     uint64_t end_ns, uint64_t length_ns)
{
    return flr_is_only_counted(source, thread, end_ns) &&
           __builtin_expect(length_ns <= source->bar_ns, 1);
}

/* A bucket is raised one span late. Its address is the end of a long calculation, which the
 * packer's loop would otherwise wait for. */
FLR_SPECIALIZED void flr_add_span(struct flr_history *history, struct flr_source *source,
                                  uint64_t length_ns)
{
    source->total_ns += length_ns;
    ++*history->owed_bucket;
    history->owed_bucket = &source->buckets[flr_total_bucket(length_ns)];
}

/* Counts any of those. The result is as flr_judge_event's. */
FLR_SPECIALIZED bool flr_count_span(struct flr_history *history, struct flr_source *source,
                                    uint64_t thread, uint64_t end_ns, uint64_t length_ns)
{
    bool is_kept = !flr_is_ordinary(source, thread, end_ns, length_ns) &&
                   flr_judge_event(history, source, thread, end_ns, length_ns);
    flr_add_span(history, source, length_ns);
    return is_kept;
}

/* Begins an item without judging it. */
void flr_begin_item(struct flr_history *history, struct flr_source *source, uint64_t thread,
                    uint64_t end_ns, uint64_t length_ns);

static inline void flr_add_item_row(struct flr_history *history, const struct flr_event *row)
{
    flr_item_put_row(&history->draft, row);
}

void flr_end_item(struct flr_history *history);

/* An event of this source is missing at this time. */
void flr_mark_partial(struct flr_history *history, struct flr_source *source, uint64_t time_ns);

/* Moves all that has been counted into the journal, and may forget sources that are idle. */
void flr_settle_sources(struct flr_history *history);

#endif
