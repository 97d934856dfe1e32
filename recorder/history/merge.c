#include "recorder/history/merge.h"

#include "recorder/history/cut.h"

#define SERIES_BYTES (4 * FLR_KIB) /* a longer one goes on in another entry */

enum {
    SECONDS_PER_MINUTE = 60,
    SECONDS_PER_HOUR = 3600,
    PERIODS = FLR_COARSE_PERIODS + FLR_FINE_PERIODS,
    MOST_WIDENINGS = 4,
    MOST_ROUNDS = MOST_WIDENINGS + 5,
    FULL_PARTS = 8, /* when room is short, series with histograms get one such part of it */
    /* A source's weight is its time in the window, and this much for each event. */
    WEIGHT_PER_EVENT_NS = 10000,
    WEIGHT_PER_VALUE_NS = 10000000,
    INCUMBENT_SCORE = 8,
    OWN_NAME_SCORE = 24 /* for a source that is not of a crowd */
};

/* The periods that a merge makes. The last coarse one is cut short by the first fine one. */
struct grid {
    uint64_t first_second;
    uint64_t coarse_seconds;
    uint64_t first_fine_second;
    uint64_t end_second;
};

/* As many as the window can touch. */
static uint64_t seconds_of_window(const struct flr_history *history)
{
    return history->window_ns / FLR_NS_PER_S + 2;
}

void flr_measure_demand(struct flr_history *history)
{
    history->facts.demand = flr_read_meter(&history->meter, history->facts.newest_ns / FLR_NS_PER_S,
                                           flr_min(seconds_of_window(history), FLR_FINE_PERIODS));
}

static struct grid grid_of(const struct flr_history *history)
{
    uint64_t window_seconds = seconds_of_window(history);
    uint64_t reach = flr_max(window_seconds, SECONDS_PER_HOUR + 1);
    struct grid grid = {.coarse_seconds = (uint64_t)SECONDS_PER_MINUTE
                                          << flr_min(history->facts.widenings, MOST_WIDENINGS),
                        .end_second = history->facts.newest_ns / FLR_NS_PER_S + 1};
    while (reach / grid.coarse_seconds + 2 > FLR_COARSE_PERIODS) {
        grid.coarse_seconds *= 2;
    }
    grid.first_second = flr_excess(grid.end_second, reach);
    grid.first_second -= grid.first_second % grid.coarse_seconds;
    grid.first_fine_second = flr_excess(grid.end_second, flr_min(window_seconds, FLR_FINE_PERIODS));
    return grid;
}

uint64_t flr_history_totals_since_ns(const struct flr_history *history)
{
    return flr_max(grid_of(history).first_second * FLR_NS_PER_S, history->facts.totals_since_ns);
}

void flr_history_note_spill(struct flr_history *history, enum flr_class class, uint64_t time_ns)
{
    struct flr_interval *spill = &history->facts.spills[class];
    if (spill->until_ns < flr_excess(time_ns, SECONDS_PER_HOUR * FLR_NS_PER_S) ||
        spill->until_ns == 0) {
        spill->since_ns = time_ns;
    }
    *spill =
        (struct flr_interval){flr_min(spill->since_ns, time_ns), flr_max(spill->until_ns, time_ns)};
}

void flr_history_note_loss(struct flr_history *history, uint64_t since_ns, uint64_t until_ns)
{
    struct flr_history_facts *facts = &history->facts;
    struct flr_interval *last = &facts->losses[flr_excess(facts->loss_count, 1)];
    if (facts->loss_count == 0 || (facts->loss_count < FLR_HISTORY_LOSSES &&
                                   since_ns / FLR_NS_PER_S > last->until_ns / FLR_NS_PER_S + 1)) {
        facts->losses[facts->loss_count++] = (struct flr_interval){since_ns, until_ns};
    } else {
        *last = (struct flr_interval){flr_min(last->since_ns, since_ns),
                                      flr_max(last->until_ns, until_ns)};
    }
}

void flr_history_note_lost_openings(struct flr_history *history, uint64_t time_ns)
{
    flr_history_note_loss(history, time_ns, time_ns + history->window_ns);
}

struct seconds {
    uint64_t first;
    uint64_t end;
};

static bool overlaps(struct flr_interval interval, struct seconds seconds)
{
    return interval.until_ns != 0 && interval.since_ns / FLR_NS_PER_S < seconds.end &&
           interval.until_ns / FLR_NS_PER_S >= seconds.first;
}

static bool overlaps_loss(const struct flr_history_facts *facts, struct seconds seconds)
{
    bool does = false;
    for (uint64_t index = 0; index < facts->loss_count; index++) {
        does |= overlaps(facts->losses[index], seconds);
    }
    return does;
}

/* A loss matters until its seconds have gone into a coarse period, and the last of those has been
 * completed. */
static void forget_old_losses(struct flr_history *history)
{
    struct flr_history_facts *facts = &history->facts;
    struct grid grid = grid_of(history);
    uint64_t kept = 0;
    for (uint64_t index = 0; index < facts->loss_count; index++) {
        if (facts->losses[index].until_ns >=
            flr_excess(grid.first_fine_second, 2 * grid.coarse_seconds) * FLR_NS_PER_S) {
            facts->losses[kept++] = facts->losses[index];
        }
    }
    facts->loss_count = kept;
}

struct merge {
    struct flr_history *history;
    struct grid grid;
    struct flr_bytes output;
    bool may_drop_histograms; /* more of them, after this round */
    size_t coarse_bytes;
    size_t lasting_bytes; /* of the series that have several periods */

    /* Of the source at hand. */
    struct flr_journal_head head;
    struct flr_series series;
    uint64_t used_periods[PERIODS / 64];
    uint64_t weight_ns;
};

static void add_period(struct merge *merge, const struct flr_period *period)
{
    const struct grid *grid = &merge->grid;
    if (period->second < grid->first_second || period->second >= grid->end_second) {
        return;
    }
    uint64_t second = period->second;
    uint64_t seconds = 1;
    size_t index = FLR_COARSE_PERIODS + (second - grid->first_fine_second);
    if (second < grid->first_fine_second) {
        second -= second % grid->coarse_seconds;
        seconds = flr_min(grid->coarse_seconds, grid->first_fine_second - second);
        index = (second - grid->first_second) / grid->coarse_seconds;
    } else {
        merge->weight_ns += period->total_ns + period->count * (merge->series.kind == FLR_TOTAL_PLOT
                                                                    ? WEIGHT_PER_VALUE_NS
                                                                    : WEIGHT_PER_EVENT_NS);
    }
    struct flr_period *sum = &merge->history->periods[index];
    if (!(merge->used_periods[index / 64] & FLR_BIT(index % 64))) {
        merge->used_periods[index / 64] |= FLR_BIT(index % 64);
        flr_period_reset(sum, second, seconds);
    }
    flr_period_add(sum, period);
}

/* `keys` are those of one source's entries. */
static void gather(struct merge *merge, const uint64_t *keys, size_t count)
{
    const struct flr_journal *journal = &merge->history->journal;
    merge->head = flr_head_at(flr_entry_of(journal, keys[0]));
    merge->weight_ns = 0;
    bool lacks_histograms = false;
    for (size_t index = 0; index < count; index++) {
        const uint8_t *entry = flr_entry_of(journal, keys[index]);
        struct flr_cursor body = flr_body_of(entry);
        struct flr_series series;
        flr_get_series(&body, &series);
        merge->series = index == 0 ? series : merge->series;
        merge->head.flags |= flr_head_at(entry).flags;
        for (struct flr_period period; flr_get_period(&body, &series, &period);) {
            add_period(merge, &period);
            lacks_histograms |= period.lacks_histogram;
        }
    }
    merge->series.is_brief = lacks_histograms;
    merge->series.is_others |= (merge->head.flags & FLR_IS_FOLDED) != 0;
}

static void close_entry(struct merge *merge, size_t start)
{
    if (merge->output.full) {
        merge->output.used = start;
    } else if (merge->output.used > start) {
        merge->head.size = (uint16_t)(merge->output.used - start);
        flr_set_head(merge->output.data + start, merge->head);
    }
}

/* Takes the earliest of the source's periods. NULL if none is left. */
static struct flr_period *take_period(struct merge *merge)
{
    for (size_t word = 0; word < PERIODS / 64; word++) {
        uint64_t used = merge->used_periods[word];
        if (used != 0) {
            merge->used_periods[word] &= used - 1;
            return &merge->history->periods[64 * word + (size_t)__builtin_ctzll(used)];
        }
    }
    return NULL;
}

/* One that has had its totals for longer is preferred. Else sources of like weight would keep
 * displacing each other, and none would have its totals for long. */
static uint8_t score_of_series(const struct merge *merge, bool is_incumbent,
                               const struct flr_period *first)
{
    unsigned seniority =
        is_incumbent ? INCUMBENT_SCORE + flr_score_of(merge->grid.end_second - first->second) / 2U
                     : 0;
    return merge->series.is_others
               ? FLR_SCORES - 1
               : (uint8_t)flr_min(
                     flr_score_of(merge->weight_ns) + seniority +
                         (merge->head.flags & FLR_IS_CROWD_SERIES ? 0 : OWN_NAME_SCORE),
                     FLR_SCORES - 2);
}

static void put_source(struct merge *merge)
{
    struct flr_history *history = merge->history;
    struct flr_bytes *output = &merge->output;
    bool is_incumbent = merge->head.flags & FLR_IS_MERGED;
    bool is_named = !merge->series.is_others;
    bool lacks_start =
        is_named && !is_incumbent &&
        history->facts.folded_ns[merge->series.kind] > merge->grid.first_second * FLR_NS_PER_S;
    uint8_t class = merge->head.flags % FLR_CLASSES;
    merge->head.flags =
        FLR_IS_SERIES | FLR_IS_MERGED | (merge->head.flags & FLR_IS_CROWD_SERIES) | class;
    struct flr_period *period = take_period(merge);
    merge->head.score = period ? score_of_series(merge, is_incumbent, period) : 0;
    bool drops_histograms = merge->head.score < history->least_full_score;
    merge->series.is_brief |= drops_histograms;
    size_t source_start = output->used;
    size_t start = source_start;
    size_t periods = 0;
    /* A period whose events are all missing has no row to say so. So each row answers for the empty
     * time on both sides of it too. */
    struct seconds around = {.first = merge->grid.first_second};
    for (struct flr_period *next = NULL; period; period = next) {
        next = take_period(merge);
        around.end = next ? next->second : merge->grid.end_second;
        if (output->used - start >= SERIES_BYTES) {
            close_entry(merge, start);
            start = output->used;
        }
        if (output->used == start) {
            flr_put(output, &merge->head, sizeof merge->head);
            flr_put_series(output, &merge->series);
        }
        size_t before = output->used;
        period->is_partial |= lacks_start || overlaps_loss(&history->facts, around) ||
                              (is_named && overlaps(history->facts.spills[class], around));
        lacks_start = false;
        period->lacks_histogram |= drops_histograms;
        periods++;
        around.first = period->second + period->seconds;
        flr_put_period(output, &merge->series, period);
        merge->coarse_bytes +=
            period->second < merge->grid.first_fine_second ? output->used - before : 0;
    }
    close_entry(merge, start);
    merge->lasting_bytes += periods > 1 ? output->used - source_start : 0;
}

/* Lists the series to be sorted, and chooses the items that stay. */
static size_t survey(struct flr_history *history)
{
    struct flr_journal *journal = &history->journal;
    uint64_t items_since_ns = flr_history_items_since_ns(history);
    size_t count = 0;
    FLR_FOR_EACH_ENTRY (entry, journal) {
        struct flr_journal_head head = flr_head_at(entry);
        if (head.flags & FLR_IS_SERIES) {
            journal->keys[count++] = flr_sort_key(journal, entry, head.end_ns);
        } else if (head.end_ns >= items_since_ns) {
            head.flags |= FLR_IS_CHOSEN;
            flr_set_head(entry, head);
        }
    }
    return count;
}

static uint64_t key_at(const struct flr_journal *journal, size_t index)
{
    return flr_head_at(flr_entry_of(journal, journal->keys[index])).end_ns;
}

/* The series end up after the items, and this returns where they begin. */
static size_t merge_once(struct merge *merge)
{
    struct flr_journal *journal = &merge->history->journal;
    size_t count = survey(merge->history);
    flr_journal_sort(journal, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && key_at(journal, end) == key_at(journal, first)) {
            end++;
        }
        gather(merge, journal->keys + first, end - first);
        put_source(merge);
    }
    flr_journal_keep_chosen(journal);
    size_t start = journal->used;
    bool fit = !merge->output.full;
    for (size_t at = 0; at < merge->output.used; at += flr_head_at(journal->scratch + at).size) {
        fit &= flr_journal_append(journal, journal->scratch + at);
    }
    if (!fit) {
        flr_history_note_loss(merge->history, 0, merge->history->facts.newest_ns);
    }
    return start;
}

/* The series that a merge has put from `start` on. */
static struct flr_journal series_from(const struct flr_history *history, size_t start)
{
    return (struct flr_journal){.entries = history->journal.entries + start,
                                .used = history->journal.used - start};
}

static void cut_series(struct flr_cut *cut, const struct flr_journal *series, size_t budget)
{
    *cut = (struct flr_cut){0};
    FLR_FOR_EACH_ENTRY (entry, series) {
        cut->bytes[flr_head_at(entry).score] += flr_head_at(entry).size;
    }
    flr_cut_place(cut, budget);
}

/* Returns whether the next merge will leave out more histograms than the last. */
static bool give_up_histograms(struct flr_history *history, size_t start, size_t budget)
{
    struct flr_journal series = series_from(history, start);
    struct flr_cut cut;
    cut_series(&cut, &series, budget / FULL_PARTS);
    bool are_more = cut.least_score > history->least_full_score;
    history->least_full_score = cut.least_score;
    return are_more;
}

static void fold_least(struct flr_history *history, size_t start, size_t budget)
{
    struct flr_journal series = series_from(history, start);
    struct flr_cut cut;
    cut_series(&cut, &series, budget);
    uint64_t last_key = 0;
    bool stays = true;
    FLR_FOR_EACH_ENTRY (entry, &series) {
        struct flr_journal_head head = flr_head_at(entry);
        stays = head.end_ns == last_key ? stays : flr_cut_admits(&cut, head.score, head.size);
        last_key = head.end_ns;
        enum flr_total_kind kind = flr_total_kind_of(head.flags % FLR_CLASSES);
        if (!stays && kind != FLR_TOTAL_KINDS) {
            history->facts.folded_ns[kind] = history->facts.newest_ns + 1;
            struct flr_source *source = flr_table_find(&history->sources, head.end_ns);
            if (source && !source->is_others) {
                source->folded_ns = history->facts.folded_ns[kind];
            }
            head.flags |= FLR_IS_FOLDED;
            head.end_ns = flr_key_of_others((enum flr_class)kind);
            flr_set_head(entry, head);
        }
    }
}

/* Changes something so that the next merge comes to less. False if this one is small enough. */
static bool economize(const struct merge *merge, size_t start, size_t budget, size_t most_bytes)
{
    struct flr_history *history = merge->history;
    size_t bytes = history->journal.used - start;
    if (bytes <= budget) {
        history->least_full_score = bytes < budget / 2 ? 0 : history->least_full_score;
        return false;
    }
    /* Names that do not recur, as those with an id, are worth no more room. */
    size_t room =
        flr_min(flr_max(merge->lasting_bytes + merge->lasting_bytes / 4, budget), most_bytes);
    bool widens = history->facts.widenings < MOST_WIDENINGS &&
                  merge->coarse_bytes > budget / (bytes > room ? 4 : 2);
    if (widens) {
        history->facts.widenings++;
    } else if (!merge->may_drop_histograms || !give_up_histograms(history, start, budget)) {
        if (bytes <= room) {
            return false;
        }
        fold_least(history, start, room - room / 8); /* "others" grows by it */
    }
    return true;
}

size_t flr_merge_totals(struct flr_history *history, size_t budget, size_t most_bytes)
{
    struct flr_journal *journal = &history->journal;
    uint32_t least_full_score = history->least_full_score;
    for (unsigned round = 1;; round++) {
        struct merge merge = {.history = history,
                              .grid = grid_of(history),
                              .output = {.data = journal->scratch,
                                         .capacity = journal->capacity + FLR_MOST_ENTRY_BYTES},
                              .may_drop_histograms = history->least_full_score == least_full_score};
        size_t start = merge_once(&merge);
        if (round == MOST_ROUNDS || !economize(&merge, start, budget, most_bytes)) {
            forget_old_losses(history);
            return journal->used - start;
        }
    }
}

bool flr_has_others_since(const struct flr_history *history, uint64_t since_ns)
{
    FLR_FOR_EACH_ENTRY (entry, &history->journal) {
        struct flr_cursor body = flr_body_of(entry);
        struct flr_series series = {0};
        if (flr_head_at(entry).flags & FLR_IS_SERIES) {
            flr_get_series(&body, &series);
        }
        for (struct flr_period period;
             series.is_others && flr_get_period(&body, &series, &period);) {
            if (period.count != 0 && series.end_second > since_ns / FLR_NS_PER_S) {
                return true;
            }
        }
    }
    return false;
}
