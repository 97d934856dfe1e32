#include "recorder/history/store.h"

#include "recorder/history/merge.h"
#include "recorder/history/observe.h"

#define LEAST_FACTS_BYTES offsetof(struct flr_history_facts, demand)

/* The openings are gathered in the journal's scratch. */
static size_t room_for_openings(const struct flr_history *history, const struct flr_region *region,
                                size_t facts_bytes)
{
    size_t bytes = flr_min(flr_history_notes_bytes(region) - facts_bytes, history->journal.limit);
    return bytes - bytes % sizeof(struct flr_openings);
}

void flr_history_save(struct flr_history *history, struct flr_history_writer *writer,
                      const struct flr_region *region, uint64_t packed)
{
    struct flr_journal *journal = &history->journal;
    flr_count_frames(history);
    flr_settle_sources(history);
    struct flr_bytes open = {.data = journal->scratch,
                             .capacity = room_for_openings(history, region, sizeof history->facts)};
    for (uint32_t number = 0; number < history->openings.count; number++) {
        const struct flr_openings *openings = flr_table_at(&history->openings, number);
        flr_put(&open, openings, flr_latest_opening_ns(openings) != 0 ? sizeof *openings : 0);
    }
    history->facts.packed = packed;
    struct flr_history_parts parts = {{journal->entries, journal->used},
                                      {&history->facts, sizeof history->facts},
                                      {open.data, open.used}};
    flr_history_area_post(region, writer, &parts, journal->was_rewritten);
    journal->was_rewritten = false;
}

static void restore_openings(struct flr_history *history, const struct flr_openings *saved,
                             size_t count)
{
    for (; count > 0; count--, saved++) {
        struct flr_openings *openings = flr_table_add(&history->openings, saved->key);
        if (openings) {
            *openings = *saved;
            openings->wait.source = openings->hold.source = 0;
        }
    }
}

static bool make_room(void *journal, size_t size)
{
    while (((struct flr_journal *)journal)->capacity < size) {
        if (!flr_journal_grow(journal)) {
            return false;
        }
    }
    return true;
}

bool flr_history_load(struct flr_history *history, struct flr_history_writer *writer,
                      const struct flr_region *region)
{
    struct flr_journal *journal = &history->journal;
    struct flr_history_facts facts = {0};
    struct flr_history_parts parts = {
        {journal->entries, journal->limit},
        {&facts, sizeof facts},
        {journal->scratch, room_for_openings(history, region, LEAST_FACTS_BYTES)}};
    if (!flr_history_area_read(region, writer, &parts, make_room, journal) ||
        parts.facts.size < LEAST_FACTS_BYTES || facts.loss_count > FLR_HISTORY_LOSSES ||
        !flr_journal_adopt(journal, parts.journal.size)) {
        return false;
    }
    history->facts = facts;
    history->meter.earlier = facts.demand;
    history->may_have_late_notes = true;
    journal->was_rewritten = false;
    restore_openings(history, parts.openings.words,
                     parts.openings.size / sizeof(struct flr_openings));
    if (parts.openings.size == room_for_openings(history, region, parts.facts.size)) {
        flr_history_note_lost_openings(history, facts.newest_ns);
    }
    return true;
}

void flr_history_pass_checkpoint(struct flr_history *history, const struct flr_totals *totals)
{
    struct flr_history_facts *facts = &history->facts;
    if (totals->packed <= facts->packed) {
        return;
    }
    /* It was never stored, or not of late, or chunks have been destroyed. */
    flr_count_frames(history);
    flr_history_note_loss(history, facts->newest_ns, totals->newest_ns);
    facts->totals_since_ns = facts->packed == 0 ? totals->newest_ns : facts->totals_since_ns;
    facts->items_since_ns = totals->newest_ns;
    facts->packed = totals->packed;
    flr_table_keep(&history->openings, NULL, NULL);
}

struct replay {
    struct flr_history *observer; /* or NULL */
    struct flr_open_state *open_state;
    uint32_t track;
    uint64_t kinds;
};

static void replay_event(const struct replay *replay, const struct flr_event *event)
{
    struct flr_history *history = replay->observer;
    /* These have no totals, and no length by which a later one could reach back. */
    if (history && FLR_BIT(event->kind) & (KIND(MESSAGE) | MEMORY_KINDS) &&
        event->time_ns >= history->wanted_until_ns) {
        history->facts.newest_ns = flr_max(history->facts.newest_ns, event->time_ns);
        return;
    }
    if (history && FLR_BIT(event->kind) & FLR_ZONE_ROW_KINDS) {
        flr_observe_zone(history, replay->open_state, replay->track, event);
    } else if (history && flr_observe_event(history, replay->track, event, event->kind)) {
        flr_add_item_row(history, event);
        flr_end_item(history);
    }
    if (FLR_BIT(event->kind) & replay->kinds) {
        flr_open_state_apply(replay->open_state, replay->track, event);
    }
}

/* A begin waits for the next event, since a zone that ends at once need not reach the open state.
 */
static void replay_events(const struct replay *replay, struct flr_chunk_reader *reader)
{
    struct flr_event events[2];
    struct flr_event *event = &events[0];
    struct flr_event *begin = NULL;
    while (flr_chunk_reader_next(reader, event)) {
        if (begin && event->kind == FLR_KIND_ZONE_END &&
            flr_event_u64(event, FLR_FIELD_ID) == flr_event_u64(begin, FLR_FIELD_ID)) {
            if (replay->observer) {
                flr_count_zone(replay->observer, replay->open_state, begin, event->time_ns,
                               event->thread);
            }
            begin = NULL;
            continue;
        }
        if (begin) {
            replay_event(replay, begin);
        }
        /* A text in the field TEXT lasts only until the next event is read. */
        begin = event->kind == FLR_KIND_ZONE_BEGIN && !flr_event_has(event, FLR_FIELD_TEXT) ? event
                                                                                            : NULL;
        if (begin) {
            event = &events[event == events];
        } else {
            replay_event(replay, event);
        }
    }
    if (begin) {
        replay_event(replay, begin);
    }
}

void flr_replay_chunk(struct flr_history *history, struct flr_open_state *open_state,
                      uint64_t kinds, const struct flr_chunk *chunk, struct flr_cursor events,
                      uint64_t packed)
{
    bool is_new = history && packed >= history->facts.packed;
    bool observes = is_new && !(chunk->tally.flags & FLR_TALLY_COLLECTS);
    if (is_new) {
        history->facts.packed = packed + chunk->events;
    }
    if (observes && flr_chunk_has_loss(chunk)) {
        flr_observe_gap(history, chunk);
    }
    struct flr_chunk_reader reader;
    flr_chunk_reader_open(&reader, chunk, events);
    replay_events(&(struct replay){observes ? history : NULL, open_state, chunk->track, kinds},
                  &reader);
    if (observes) {
        flr_apply_early_ends(history, open_state);
    }
}
