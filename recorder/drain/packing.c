#include "recorder/drain/packing.h"

#include "recorder/drain/records.h"
#include "recorder/format/field_store.h"
#include "recorder/history/observe.h"
#include "recorder/text/log_text.h"

/* Names and settings are carried into every dump, so they do not count as activity of the program.
 */
#define DESCRIPTIONS                                                                   \
    (KIND(THREAD_NAME) | KIND(THREAD_CONTEXT) | KIND(THREAD_PID) | KIND(PLOT_CONFIG) | \
     KIND(APP_INFO))

#define LIKELY(condition) __builtin_expect((condition) != 0, 1)

/* What every event changes. It is apart from the packer so that it stays in registers: a store of
 * bytes could change any of the packer's members. */
struct cursor {
    uint8_t *out;
    uint64_t last_ns;
    uint64_t seq; /* of the event at hand */
};

/* Time never runs backwards within a track. */
FLR_SPECIALIZED uint64_t time_of(const struct flr_packer *packer, uint64_t ticks, uint64_t last_ns)
{
    uint64_t elapsed = ticks - packer->clock.previous.ticks;
    return flr_max(LIKELY(elapsed < packer->near_ticks)
                       ? flr_timebase_ns_soon_after(&packer->clock, elapsed)
                       : flr_timebase_ns(packer->timebase, ticks),
                   last_ns);
}

FLR_SPECIALIZED void store_step(struct cursor *cursor, uint64_t ns, enum flr_op op)
{
    cursor->out = flr_store_varint(cursor->out, (ns - cursor->last_ns) << FLR_OP_BITS | op);
    cursor->last_ns = ns;
}

/* A track that has become the collectors' is none of the program's. */
static void note_actor(struct flr_packer *packer)
{
    const struct flr_tally *tally = &packer->chunk.tally;
    packer->thread = flr_tally_thread(tally);
    packer->actor = tally->fiber != 0 ? tally->fiber : packer->thread;
    packer->observer = tally->flags & FLR_TALLY_COLLECTS ? NULL : packer->history;
}

FLR_SPECIALIZED void open_zone(struct flr_packer *packer, struct flr_packed_record record,
                               uint32_t source)
{
    uint32_t depth = ++packer->context.depth;
    packer->context.open_zones[depth] = flr_zone_id(packer->chunk.track, record.seq);
    packer->zones[depth].source = source;
    packer->zones[depth].entry =
        flr_unmatched_append(&packer->unmatched, FLR_UNMATCHED_ZONES, record);
}

/* A zone that encloses nothing and is not kept needs no place among the open ones. If `next` is the
 * end of such a one, this packs it. */
FLR_SPECIALIZED bool end_at_once(struct flr_packer *packer, struct cursor *cursor,
                                 const uint64_t *next, uint32_t source_offset)
{
    uint64_t elapsed = next[1] - packer->clock.previous.ticks;
    if (!(next[0] & FLR_TAG_END) ||
        next[0] >> FLR_TAG_BITS != flr_zone_id(packer->chunk.track, cursor->seq) ||
        elapsed >= packer->near_ticks) {
        return false;
    }
    uint64_t ns = flr_max(flr_timebase_ns_soon_after(&packer->clock, elapsed), cursor->last_ns);
    uint64_t length_ns = ns - cursor->last_ns;
    struct flr_source *source =
        packer->observer ? flr_source_at(packer->observer, source_offset) : NULL;
    if (length_ns > packer->slow_zone_ns ||
        (source && !flr_is_ordinary(source, packer->actor, ns, length_ns))) {
        return false;
    }
    if (source) {
        flr_add_span(packer->observer, source, length_ns);
    }
    store_step(cursor, ns, FLR_OP_END_INNERMOST);
    cursor->seq++;
    return true;
}

/* `may_go_on` says that another short record follows, within the horizon. Returns the words taken.
 */
FLR_SPECIALIZED size_t begin_at_site(struct flr_packer *packer, struct cursor *cursor,
                                     const uint64_t *record, bool may_go_on)
{
    uint64_t ns = time_of(packer, record[1], cursor->last_ns);
    uint32_t site = (uint32_t)(record[0] >> FLR_TAG_BITS);
    uint32_t source =
        packer->observer ? flr_site_source(packer->observer, FLR_CLASS_ZONE, site) : 0;
    uint16_t *guess = flr_site_guess(&packer->context);
    packer->context.last_site = site;
    if (LIKELY(*guess == site)) {
        store_step(cursor, ns, FLR_OP_BEGIN_GUESSED);
    } else {
        *guess = (uint16_t)site;
        store_step(cursor, ns, FLR_OP_BEGIN);
        cursor->out = flr_store_varint(cursor->out, site);
    }
    if (may_go_on && end_at_once(packer, cursor, record + FLR_SHORT_RECORD_WORDS, source)) {
        return 2 * (size_t)FLR_SHORT_RECORD_WORDS;
    }
    open_zone(
        packer,
        (struct flr_packed_record){record, FLR_SHORT_RECORD_WORDS, cursor->seq, packer->actor, ns},
        source);
    return FLR_SHORT_RECORD_WORDS;
}

/* The zone's entries are the last of their list. It keeps those that the open state would. */
__attribute__((noinline)) static void keep_zone(struct flr_packer *packer, const uint64_t *first)
{
    const uint64_t *end = packer->unmatched.lists[FLR_UNMATCHED_ZONES].end;
    uint32_t track = packer->chunk.track;
    uint16_t counts[FLR_KIND_COUNT] = {0};
    uint16_t passed[FLR_KIND_COUNT] = {0};
    struct flr_event row;
    for (const uint64_t *entry = first; entry < end; counts[row.kind]++) {
        entry = flr_unmatched_read(entry, track, &row);
    }
    for (const uint64_t *entry = first; entry < end;) {
        entry = flr_unmatched_read(entry, track, &row);
        if (++passed[row.kind] < flr_most_annotations(row.kind) ||
            passed[row.kind] == counts[row.kind]) {
            flr_add_item_row(packer->observer, &row);
        }
    }
    flr_end_zone_item(packer->observer, flr_zone_id(track, first[FLR_UNMATCHED_SEQ]),
                      packer->actor);
}

/* A zone whose entries stay is counted later, when the open state pairs its ends. */
FLR_SPECIALIZED void end_innermost(struct flr_packer *packer, struct cursor *cursor,
                                   const uint64_t *record)
{
    uint64_t ns = time_of(packer, record[1], cursor->last_ns);
    const struct flr_open_zone *zone = &packer->zones[packer->context.depth--];
    uint64_t *entry = zone->entry;
    uint64_t length_ns = ns - entry[FLR_UNMATCHED_NS];
    if (LIKELY(entry >= packer->unmatched.floor && length_ns <= packer->slow_zone_ns)) {
        struct flr_history *history = packer->observer;
        if (history && flr_count_span(history, flr_source_at(history, zone->source),
                                      entry[FLR_UNMATCHED_THREAD], ns, length_ns)) {
            keep_zone(packer, entry);
        }
        packer->unmatched.lists[FLR_UNMATCHED_ZONES].end = entry;
    } else {
        flr_unmatched_pin(&packer->unmatched,
                          (struct flr_packed_record){record, FLR_SHORT_RECORD_WORDS, cursor->seq,
                                                     packer->actor, ns});
    }
    store_step(cursor, ns, FLR_OP_END_INNERMOST);
}

/* A sample's frames take the sample's time, since their stamp would convert differently in a later
 * pass. The exception is a frame after a loss: its row reports the loss, and so must not be
 * earlier. */
FLR_SPECIALIZED uint64_t time_of_event(const struct flr_packer *packer, const struct cursor *cursor,
                                       enum flr_kind kind, uint64_t ticks, uint64_t observed_ns)
{
    if (kind == FLR_KIND_SAMPLE_FRAME && packer->joined_seq == cursor->seq &&
        packer->state.refused_ticks <= ticks) {
        return cursor->last_ns;
    }
    uint64_t ns = time_of(packer, ticks, cursor->last_ns);
    return observed_ns == 0 ? ns
                            : flr_max(flr_min(observed_ns, ns),
                                      flr_max(cursor->last_ns, packer->clock.floor_ns));
}

FLR_SPECIALIZED void keep_unmatched(struct flr_packer *packer, struct flr_packed_record record,
                                    const struct flr_event *event, enum flr_kind kind)
{
    struct flr_unmatched *unmatched = &packer->unmatched;
    const struct flr_chunk_context *context = &packer->context;
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    if (kind == FLR_KIND_ZONE_BEGIN) {
        open_zone(packer, record, packer->observer ? flr_zone_source(packer->observer, event) : 0);
    } else if (FLR_BIT(kind) & ZONE_ANNOTATION_KINDS && context->depth > 0 &&
               id == context->open_zones[context->depth]) {
        flr_unmatched_append(unmatched, FLR_UNMATCHED_ZONES, record);
    } else if (FLR_BIT(kind) & FLR_ZONE_ROW_KINDS) {
        flr_unmatched_pin(unmatched, record);
    } else if (FLR_BIT(kind) & (WAIT_KINDS | OBTAIN_KINDS | RELEASE_KINDS)) {
        flr_unmatched_keep_lock_step(unmatched, record, kind, id);
    } else if (FLR_BIT(kind) & LOCK_KINDS) {
        /* A mark with a place changes nothing, and would keep its hold from being removed. */
        if (kind != FLR_KIND_LOCK_MARK || event->present == FLR_FIELD(ID)) {
            flr_unmatched_pin_lock_event(unmatched, record);
        }
    } else if (kind == FLR_KIND_FRAME ? packer->keeps_frames
                                      : !(FLR_BIT(kind) & FLR_STATELESS_KINDS)) {
        flr_unmatched_keep_other(unmatched, record,
                                 kind == FLR_KIND_APP_INFO && flr_event_has(event, FLR_FIELD_FLOW));
    }
}

FLR_SPECIALIZED void pack_log_arguments(struct flr_packer *packer, struct flr_event *event)
{
    const uint8_t *end =
        flr_store_log_arguments(packer->log_arguments, flr_event_text(event, FLR_FIELD_TEXT));
    flr_event_set_text(event, FLR_FIELD_TEXT,
                       (struct flr_text){(const char *)packer->log_arguments,
                                         (uint32_t)(end - packer->log_arguments)});
}

/* The record is read again, so that the caller's event need not be in memory. */
__attribute__((noinline)) static void end_item_with(struct flr_packer *packer,
                                                    const uint64_t *words, size_t size)
{
    struct flr_history *history = packer->observer;
    struct flr_event row;
    flr_record_read(words, size, &row);
    if (flr_is_log(&row)) {
        pack_log_arguments(packer, &row);
    }
    row.time_ns = history->draft.head.end_ns;
    row.thread = history->draft.thread;
    flr_add_item_row(history, &row);
    flr_end_item(history);
}

/* Packs the event that has been read from `words`. Where its kind and fields are constants, all
 * that does not concern them folds away. False if there is no room for it in this chunk. */
FLR_SPECIALIZED bool pack_event(struct flr_packer *packer, struct cursor *cursor,
                                const uint64_t *words, size_t size, struct flr_event *event,
                                enum flr_kind kind, uint64_t present, uint64_t observed_ns)
{
    if (kind == FLR_KIND_ZONE_BEGIN && packer->context.depth == FLR_CHUNK_DEPTH) {
        return false;
    }
    if (flr_is_log(event)) {
        pack_log_arguments(packer, event);
    }
    uint64_t ns = time_of_event(packer, cursor, kind, words[1], observed_ns);
    if (observed_ns != 0 && !(FLR_BIT(kind) & OBTAIN_KINDS)) {
        packer->chunk.tally.flags |= FLR_TALLY_COLLECTS;
        note_actor(packer);
    } else if (!(FLR_BIT(kind) & DESCRIPTIONS)) {
        packer->chunk.tally.flags |= FLR_TALLY_ACTED;
    }
    uint64_t innermost =
        FLR_BIT(kind) & FLR_ZONE_ROW_KINDS ? packer->context.open_zones[packer->context.depth] : 0;
    event->time_ns = ns;
    event->thread = flr_kind_actors[kind] == FLR_ACTOR_FIBER ? packer->actor : packer->thread;
    if (FLR_BIT(kind) & (KIND(FIBER_ENTER) | KIND(FIBER_LEAVE))) {
        flr_attribute_event(event, packer->thread, &packer->chunk.tally.fiber);
        note_actor(packer);
    }
    keep_unmatched(packer, (struct flr_packed_record){words, size, cursor->seq, event->thread, ns},
                   event, kind);
    if (FLR_BIT(kind) & MEMORY_KINDS) {
        packer->has_allocations = true;
        if (packer->allocations) {
            struct flr_allocation *room = flr_queue_add(packer->allocations);
            flr_read_allocation(&packer->allocations->table, event, room);
        }
    }
    if (!(FLR_BIT(kind) & FLR_ZONE_ROW_KINDS) && packer->observer &&
        flr_observe_event(packer->observer, packer->chunk.track, event, kind)) {
        end_item_with(packer, words, size);
    }
    packer->joined_seq = cursor->seq + 1;
    store_step(cursor, ns, FLR_OP_FIELDS);
    cursor->out = flr_store_fields(cursor->out, &packer->context.fields, event->values, kind,
                                   present, innermost);
    return true;
}

/* The cursor goes by value, so that the caller's stays in registers. Its `out` is NULL if the
 * record cannot be packed. */
__attribute__((noinline)) static struct cursor
pack_any(struct flr_packer *packer, struct cursor cursor, const uint64_t *record, size_t size)
{
    struct flr_event event;
    bool is_packed =
        flr_record_read(record, size, &event) &&
        pack_event(packer, &cursor, record, size, &event, event.kind, event.present, event.time_ns);
    return is_packed ? cursor : (struct cursor){0};
}

/* Where little folds away, a copy for each usual entry would take minutes to compile, and much
 * stack. */
#if defined(__OPTIMIZE__) && !defined(FLR_IS_SANITIZED)
#define COPIED_FOR_EACH_ENTRY FLR_SPECIALIZED
#else
#define COPIED_FOR_EACH_ENTRY __attribute__((noinline)) static
#endif

COPIED_FOR_EACH_ENTRY bool pack_usual(struct flr_packer *packer, struct cursor *cursor,
                                      const uint64_t *record, size_t size, enum flr_kind kind,
                                      uint64_t fields)
{
    struct flr_event event = {0}; /* which costs nothing, as it stays in registers */
    return flr_read_fields(record, size, &event, kind, fields) &&
           pack_event(packer, cursor, record, size, &event, kind, fields, 0);
}

#define PACK_USUAL(kind, fields)                       \
    case FLR_KIND_AND_FIELDS(FLR_KIND_##kind, fields): \
        return pack_usual(packer, cursor, record, size, FLR_KIND_##kind, fields) ? size : 0;

/* `count` words are left. Returns those that it took: 0 if the record cannot be packed. */
FLR_SPECIALIZED size_t pack_with_fields(struct flr_packer *packer, struct cursor *cursor,
                                        const uint64_t *record, size_t count)
{
    uint64_t tag = record[0] & FLR_TAG_MASK;
    if (LIKELY(tag == FLR_TAG_EVENT)) {
        size_t size = flr_event_record_words(record[0], count);
        if (LIKELY(size != 0 && record[2] < FLR_BIT(FLR_FIELD_COUNT))) {
            switch (FLR_KIND_AND_FIELDS(flr_record_kind(record[0]), record[2])) {
                FLR_USUAL_FIELDS(PACK_USUAL)
            default:
                break;
            }
        }
    } else if (tag == FLR_TAG_LOG) {
        size_t size = flr_log_record_words(record[0], count);
        struct flr_event log;
        flr_read_log(record, size, &log);
        return size != 0 && pack_event(packer, cursor, record, size, &log, FLR_KIND_MESSAGE,
                                       FLR_LOG_FIELDS, 0)
                   ? size
                   : 0;
    }
    size_t size = flr_record_words(record, count);
    struct cursor after = size != 0 ? pack_any(packer, *cursor, record, size) : (struct cursor){0};
    *cursor = after.out ? after : *cursor;
    return after.out ? size : 0;
}

static inline bool begins_at_site(uint64_t first_word)
{
    return (first_word & ~((FLR_MAX_SITES - UINT64_C(1)) << FLR_TAG_BITS)) == FLR_TAG_BEGIN;
}

static inline bool ends_innermost(const struct flr_chunk_context *context, uint64_t first_word)
{
    return first_word & FLR_TAG_END && context->depth > 0 &&
           first_word >> FLR_TAG_BITS == context->open_zones[context->depth];
}

/* It has so many branches that gcc would take each for a rare one, and make it small and slow. */
__attribute__((flatten, hot)) size_t flr_pack_events(struct flr_packer *packer,
                                                     const uint64_t *words, size_t count,
                                                     uint64_t horizon_ticks)
{
    struct flr_tally *tally = &packer->chunk.tally;
    struct cursor cursor = {packer->events + packer->used_bytes, tally->last_ns,
                            tally->last_seq + 1};
    const uint64_t *record = words;
    const uint64_t *last_word = words + count - 1;
    packer->clock = *packer->timebase;
    packer->near_ticks = flr_min(packer->clock.span_ticks, FLR_NEAR_TICKS);
    note_actor(packer);
    for (; record < last_word && record[1] <= horizon_ticks; cursor.seq++) {
        /* The next block is in another core's cache, so it is fetched while this one is packed. */
        __builtin_prefetch((const void *)((uintptr_t)record + packer->to_upcoming));
        size_t size = FLR_SHORT_RECORD_WORDS;
        if (begins_at_site(record[0]) && packer->context.depth < FLR_CHUNK_DEPTH) {
            tally->flags |= FLR_TALLY_ACTED;
            size = begin_at_site(packer, &cursor, record,
                                 last_word - record > FLR_SHORT_RECORD_WORDS &&
                                     record[FLR_SHORT_RECORD_WORDS + 1] <= horizon_ticks);
        } else if (ends_innermost(&packer->context, record[0])) {
            end_innermost(packer, &cursor, record);
        } else if ((size = pack_with_fields(packer, &cursor, record,
                                            (size_t)(last_word - record) + 1)) == 0) {
            break;
        }
        record += size;
    }
    uint64_t events = cursor.seq - tally->last_seq - 1;
    packer->used_bytes = (size_t)(cursor.out - packer->events);
    packer->chunk.events += events;
    tally->recorded += events;
    tally->last_seq += events;
    tally->last_ns = cursor.last_ns;
    packer->seq = cursor.seq;
    return (size_t)(record - words);
}
