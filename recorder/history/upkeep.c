#include "recorder/history/upkeep.h"

#include "recorder/history/late_notes.h"
#include "recorder/history/merge.h"
#include "recorder/history/thin.h"

enum {
    BUFFER_BYTES_PER_SOURCE = 1024,
    MOST_SOURCES = UINT16_MAX,
    NAME_BYTES_PER_SOURCE = 32,
    ALLOWANCES_PER_SOURCE = 4,
    PATTERN_ENTRIES_PER_SOURCE = 4
};

struct layout {
    uint32_t source_limit;
    size_t journal_limit;
    size_t sources;
    size_t openings;
    size_t allowances;
    size_t patterns;
    size_t names;
    size_t journal;
    size_t end;
};

static struct layout layout_of(const struct flr_identity *identity)
{
    uint32_t limit =
        (uint32_t)flr_min(identity->buffer_bytes / BUFFER_BYTES_PER_SOURCE, MOST_SOURCES);
    struct layout layout = {.source_limit = limit,
                            .journal_limit = flr_history_journal_bytes(identity),
                            .sources = flr_round_up(sizeof(struct flr_history), 64)};
    layout.openings = layout.sources + flr_table_bytes(sizeof(struct flr_source), limit);
    layout.allowances = layout.openings + flr_table_bytes(sizeof(struct flr_openings), limit);
    layout.patterns = layout.allowances +
                      flr_table_bytes(sizeof(struct flr_allowance), ALLOWANCES_PER_SOURCE * limit);
    layout.names = layout.patterns + flr_table_bytes(sizeof(struct flr_pattern_entry),
                                                     PATTERN_ENTRIES_PER_SOURCE * limit);
    layout.journal = layout.names + flr_round_up((size_t)limit * NAME_BYTES_PER_SOURCE, 64);
    layout.end = layout.journal + flr_journal_bytes(layout.journal_limit);
    return layout;
}

size_t flr_history_bytes(const struct flr_identity *identity)
{
    return flr_history_area_bytes(identity) != 0 ? layout_of(identity).end : 0;
}

struct flr_history *flr_history_init(void *memory, const struct flr_region *region, bool zeroed,
                                     bool is_budgeted)
{
    const struct flr_identity *identity = &region->identity;
    struct layout layout = layout_of(identity);
    struct flr_history *history = memory;
    uint8_t *base = memory;
    memset(history->source_by_site, 0,
           (zeroed ? history->sites_end : FLR_MAX_SITES) * sizeof *history->source_by_site);
    memset(history, 0, offsetof(struct flr_history, draft));
    flr_table_init(&history->sources, base + layout.sources, sizeof(struct flr_source),
                   layout.source_limit, is_budgeted);
    flr_table_init(&history->openings, base + layout.openings, sizeof(struct flr_openings),
                   layout.source_limit, is_budgeted);
    flr_table_init(&history->allowances, base + layout.allowances, sizeof(struct flr_allowance),
                   ALLOWANCES_PER_SOURCE * layout.source_limit, is_budgeted);
    flr_table_init(&history->patterns.table, base + layout.patterns,
                   sizeof(struct flr_pattern_entry),
                   PATTERN_ENTRIES_PER_SOURCE * layout.source_limit, is_budgeted);
    flr_journal_init(&history->journal, base + layout.journal, layout.journal_limit, is_budgeted);
    history->names = (char *)base + layout.names;
    history->names_limit = layout.source_limit * NAME_BYTES_PER_SOURCE;
    history->owed_bucket = &history->no_bucket;
    history->marks.items = history->mark_order;
    history->sites = region->memory.sites;
    history->window_ns = flr_dumped_span_ns(identity);
    history->wanted_until_ns = UINT64_MAX;
    history->facts.newest_ns = history->facts.totals_since_ns = history->facts.items_since_ns =
        identity->origin.ns;
    flr_widen_shares(history);
    return history;
}

/* A quarter of the journal's room is left free. */
static size_t budget_within(size_t room)
{
    return room - room / 4;
}

static size_t most_for_totals(size_t budget)
{
    return budget - budget / 6;
}

/* The sources' shares are those of has_room in sources.c. */
static bool meets(struct layout layout, struct flr_demand demand)
{
    return demand.journal_bytes <= most_for_totals(budget_within(layout.journal_limit)) &&
           demand.names <= layout.source_limit * UINT64_C(2) / 3 &&
           demand.name_bytes <= layout.source_limit * (uint64_t)NAME_BYTES_PER_SOURCE * 3 / 4;
}

uint64_t flr_buffer_for_totals(struct flr_identity identity, struct flr_demand demand)
{
    for (size_t journal_bytes = 0; flr_history_journal_bytes(&identity) > journal_bytes;) {
        journal_bytes = flr_history_journal_bytes(&identity);
        identity.buffer_bytes =
            flr_round_up(identity.buffer_bytes + identity.buffer_bytes / 16, FLR_MIB);
        if (flr_history_journal_bytes(&identity) > journal_bytes &&
            meets(layout_of(&identity), demand)) {
            return identity.buffer_bytes;
        }
    }
    return 0;
}

static void fit_into(struct flr_history *history, size_t room)
{
    size_t budget = budget_within(room);
    size_t totals_bytes = flr_merge_totals(history, budget - budget / 3, most_for_totals(budget));
    if (flr_journal_load(&history->journal) > budget) {
        flr_thin_items(history, flr_excess(budget, totals_bytes));
    }
    /* Only a forged journal stays full. Each later entry would then cost a merge. */
    if (flr_journal_load(&history->journal) > room - room / 8) {
        struct flr_history_facts *facts = &history->facts;
        flr_journal_keep_chosen(&history->journal);
        flr_history_note_loss(history, 0, facts->newest_ns);
        facts->totals_since_ns = facts->items_since_ns = facts->newest_ns;
    }
}

/* It grows only for what is still wanted, so a quiet program's journal stays small. */
static void make_room(struct flr_history *history)
{
    struct flr_journal *journal = &history->journal;
    flr_join_late_notes(history);
    fit_into(history, journal->limit);
    if (flr_journal_load(journal) > journal->capacity / 2 && !flr_journal_grow(journal) &&
        journal->capacity < journal->limit) {
        fit_into(history, journal->capacity);
    }
}

void flr_history_append(struct flr_history *history)
{
    if (flr_journal_append(&history->journal, history->entry)) {
        return;
    }
    make_room(history);
    if (!flr_journal_append(&history->journal, history->entry) &&
        flr_head_at(history->entry).flags & FLR_IS_SERIES) {
        flr_history_note_loss(history, flr_excess(history->facts.newest_ns, history->window_ns),
                              history->facts.newest_ns);
    }
}
