#include "recorder/history/thin.h"

#include "recorder/history/cut.h"

#define LEAST_SLOW_NS 100000
/* So that one busy source does not fill a large journal. */
#define MOST_SHARE_BYTES (384 * FLR_KIB)

/* An item's sort key is its class, then bits of its source's key, then bits of its allowance's. */
enum group_shift {
    BY_THREAD = FLR_JOURNAL_OFFSET_BITS,
    BY_SOURCE = BY_THREAD + 15,
    BY_CLASS = 61
};

enum {
    SLOW_PARTS = 3, /* each of these gets at most one such part */
    OUTLIER_PARTS = 8,
    QUIET_PARTS = 2,
    ONE_SOURCE_PARTS = 4,
    ONE_QUIET_SOURCE_PARTS = 8,
    MOST_LEVEL_ROUNDS = 12
};

_Static_assert(FLR_CLASSES == FLR_BIT(64 - BY_CLASS) && FLR_CLASS_MESSAGE == FLR_CLASSES - 1,
               "a class fits its bits, and messages sort last");

struct range {
    size_t first;
    size_t end;
};

struct thinning {
    struct flr_history *history;
    const uint64_t *keys;
    uint64_t *sums; /* by index in `keys`: the bytes that all before it are asking for */
    size_t count;
    bool of_outliers;
    uint64_t unspent; /* of the shares so far, which were too small for one more item */
    size_t chosen_bytes;
};

static uint32_t as_share(const struct flr_history *history, uint64_t level)
{
    uint64_t most_bytes = flr_min(history->journal.limit / ONE_SOURCE_PARTS, MOST_SHARE_BYTES);
    return (uint32_t)flr_max(flr_min(level, most_bytes), 1);
}

void flr_widen_shares(struct flr_history *history)
{
    history->slow_ns = LEAST_SLOW_NS;
    history->thinned_ns = 0;
    for (size_t class = 0; class < FLR_CLASSES; class ++) {
        history->share_bytes[class] = as_share(history, UINT64_MAX);
    }
}

static uint8_t *item_at(const struct thinning *thinning, size_t index)
{
    return flr_entry_of(&thinning->history->journal, thinning->keys[index]);
}

/* NULL if it has been forgotten. */
static struct flr_source *source_at(const struct thinning *thinning, size_t index)
{
    uint64_t key = (uint64_t)flr_head_at(item_at(thinning, index)).source << 32;
    return flr_table_match(&thinning->history->sources, key, ~(uint64_t)UINT32_MAX);
}

static uint32_t demand_of(const struct thinning *thinning, struct range range)
{
    return (uint32_t)(thinning->sums[range.end] - thinning->sums[range.first]);
}

static uint32_t demand_at(const struct thinning *thinning, size_t index)
{
    return demand_of(thinning, (struct range){index, index + 1});
}

static void choose(struct thinning *thinning, uint8_t *item)
{
    struct flr_journal_head head = flr_head_at(item);
    thinning->chosen_bytes += flr_entry_load(head);
    head.flags |= FLR_IS_CHOSEN;
    flr_set_head(item, head);
}

/* Moves on to the next group within `all`. Begin with one that is empty, at the start. */
static bool next_group(const struct thinning *thinning, struct range all, enum group_shift shift,
                       struct range *group)
{
    group->first = group->end;
    while (group->end < all.end &&
           thinning->keys[group->end] >> shift == thinning->keys[group->first] >> shift) {
        group->end++;
    }
    return group->first < all.end;
}

#define FOR_EACH_GROUP(group, thinning, all, shift)       \
    for (struct range group = {(all).first, (all).first}; \
         next_group(thinning, all, shift, &(group));)

/* The most that each group may have, for all of them to fit. If they do, it is what the largest
 * could grow to. */
static uint64_t water_level(const struct thinning *thinning, struct range all,
                            enum group_shift shift, uint64_t budget)
{
    uint64_t level = 0;
    for (int round = 0; round < MOST_LEVEL_ROUNDS; round++) {
        uint64_t met_bytes = 0;
        uint64_t unmet = 0;
        FOR_EACH_GROUP (group, thinning, all, shift) {
            uint32_t demand = demand_of(thinning, group);
            met_bytes += demand <= level ? demand : 0;
            unmet += demand > level;
        }
        uint64_t higher = unmet != 0 ? (budget - met_bytes) / unmet : level;
        if (higher <= level) {
            return round == 0 && unmet == 0 ? budget : level;
        }
        level = higher;
    }
    return level;
}

/* An item in a burst adds less than one that stands alone. */
static uint8_t score_at(const struct thinning *thinning, struct range group, size_t index)
{
    struct flr_journal_head head = flr_head_at(item_at(thinning, index));
    if (thinning->of_outliers) {
        return head.score;
    }
    uint64_t before_ns = index > group.first ? flr_head_at(item_at(thinning, index - 1)).end_ns
                                             : flr_history_items_since_ns(thinning->history);
    return flr_score_of(flr_excess(head.end_ns, before_ns));
}

static void choose_within(struct thinning *thinning, struct range group, uint64_t share)
{
    bool all_fit = demand_of(thinning, group) <= share;
    size_t chosen_before = thinning->chosen_bytes;
    struct flr_cut cut;
    if (!all_fit) {
        memset(cut.bytes, 0, sizeof cut.bytes);
        for (size_t index = group.first; index < group.end; index++) {
            cut.bytes[score_at(thinning, group, index)] += demand_at(thinning, index);
        }
        thinning->unspent += share;
        flr_cut_place(&cut, thinning->unspent);
    }
    for (size_t index = group.first; index < group.end; index++) {
        uint32_t demand = demand_at(thinning, index);
        if (demand != 0 &&
            (all_fit || flr_cut_admits(&cut, score_at(thinning, group, index), demand))) {
            choose(thinning, item_at(thinning, index));
        }
    }
    thinning->unspent -= all_fit ? 0 : thinning->chosen_bytes - chosen_before;
}

static void share_in_class(struct thinning *thinning, struct range class, uint64_t budget)
{
    struct flr_history *history = thinning->history;
    uint64_t source_level = water_level(thinning, class, BY_SOURCE, budget);
    FOR_EACH_GROUP (source, thinning, class, BY_SOURCE) {
        uint64_t level = water_level(thinning, source, BY_THREAD, source_level);
        FOR_EACH_GROUP (thread, thinning, source, BY_THREAD) {
            choose_within(thinning, thread, level);
        }
        struct flr_source *counter = source_at(thinning, source.end - 1);
        if (counter && !thinning->of_outliers) {
            counter->share_bytes = as_share(history, level);
        }
    }
    if (!thinning->of_outliers) {
        history->share_bytes[thinning->keys[class.first] >> BY_CLASS] =
            as_share(history, source_level);
    }
}

static void share_among_classes(struct thinning *thinning, struct range all, uint64_t budget)
{
    uint64_t level = water_level(thinning, all, BY_CLASS, budget);
    FOR_EACH_GROUP (class, thinning, all, BY_CLASS) {
        share_in_class(thinning, class, level);
    }
}

static void sum_demands(struct thinning *thinning, bool of_outliers)
{
    thinning->of_outliers = of_outliers;
    thinning->unspent = thinning->sums[0] = 0;
    for (size_t index = 0; index < thinning->count; index++) {
        struct flr_journal_head head = flr_head_at(item_at(thinning, index));
        bool asks = !(head.flags & FLR_IS_CHOSEN) && (!of_outliers || head.flags & FLR_IS_OUTLIER);
        thinning->sums[index + 1] = thinning->sums[index] + (asks ? flr_entry_load(head) : 0);
    }
}

/* All of one score stay or go together, so that none stays without a longer one around it. */
static void choose_slow(struct thinning *thinning, uint64_t budget)
{
    struct flr_history *history = thinning->history;
    struct flr_cut cut = {0};
    for (size_t index = 0; index < thinning->count; index++) {
        struct flr_journal_head head = flr_head_at(item_at(thinning, index));
        cut.bytes[head.score] += (uint32_t)flr_entry_load(head);
    }
    flr_cut_place(&cut, budget);
    /* Below the present bar it has seen only some, so the bar comes down gradually. */
    unsigned least_score = (unsigned)flr_max(
        cut.least_score,
        flr_score_of(flr_max(history->slow_ns - history->slow_ns / 4, LEAST_SLOW_NS)));
    history->slow_ns = flr_least_with_score(least_score);
    for (size_t index = 0; index < thinning->count; index++) {
        if (flr_head_at(item_at(thinning, index)).score >= least_score) {
            choose(thinning, item_at(thinning, index));
        }
    }
}

static void clear_quiet(struct thinning *thinning, struct range range)
{
    for (size_t index = range.first; index < range.end; index++) {
        struct flr_journal_head head = flr_head_at(item_at(thinning, index));
        head.flags &= (uint8_t)~FLR_IS_QUIET;
        flr_set_head(item_at(thinning, index), head);
    }
}

/* Whether a source has been quiet on a thread all along. If not, its items up to the busy time lose
 * their mark, or those that stay would later pass for all that it had. */
static bool check_quiet(struct thinning *thinning, struct range thread)
{
    struct range busy = thread;
    while (busy.end > busy.first &&
           flr_head_at(item_at(thinning, busy.end - 1)).flags & FLR_IS_QUIET) {
        busy.end--;
    }
    clear_quiet(thinning, busy);
    return busy.end == busy.first;
}

/* By the mean time between its items, up to now: a flood of many sources that has just begun has
 * few items of each too. Those of a crowd come after all others, and last if they have not
 * recurred, as an id does not. */
static uint8_t score_of_quiet(const struct thinning *thinning, struct range thread)
{
    struct flr_journal_head first = flr_head_at(item_at(thinning, thread.first));
    uint64_t age_ns = flr_excess(thinning->history->facts.newest_ns, first.end_ns);
    size_t count = thread.end - thread.first;
    unsigned rank = first.flags & FLR_IS_OF_CROWD ? count > 1 : 2;
    return (uint8_t)((rank * FLR_SCORES + flr_score_of(age_ns / count)) / 3);
}

/* There is no room to keep it whole, so from now on it gets only its share. */
static void count_as_busy(struct thinning *thinning, struct range thread)
{
    struct flr_history *history = thinning->history;
    clear_quiet(thinning, thread);
    const struct flr_source *source = source_at(thinning, thread.first);
    struct flr_cursor body = flr_body_of(item_at(thinning, thread.first));
    struct flr_allowance *allowance =
        source ? flr_table_find(&history->allowances,
                                flr_key_of_allowance(source, flr_get_varint(&body)))
               : NULL;
    if (allowance) {
        allowance->due_ns = flr_highest_due_ns(FLR_QUIET, history->facts.newest_ns);
    }
}

/* Among thousands of busy sources a fair share is an item or two, so the quiet ones go first. */
static void choose_quiet(struct thinning *thinning, struct range all, uint64_t budget)
{
    struct flr_cut cut = {0};
    FOR_EACH_GROUP (thread, thinning, all, BY_THREAD) {
        if (demand_of(thinning, thread) > budget / ONE_QUIET_SOURCE_PARTS) {
            count_as_busy(thinning, thread);
        } else if (check_quiet(thinning, thread)) {
            cut.bytes[score_of_quiet(thinning, thread)] += demand_of(thinning, thread);
        }
    }
    flr_cut_place(&cut, budget);
    FOR_EACH_GROUP (thread, thinning, all, BY_THREAD) {
        if (demand_of(thinning, thread) == 0 || !check_quiet(thinning, thread)) {
            continue;
        }
        if (flr_cut_admits(&cut, score_of_quiet(thinning, thread), demand_of(thinning, thread))) {
            choose_within(thinning, thread, UINT64_MAX);
        } else {
            count_as_busy(thinning, thread);
        }
    }
}

static void share_rest(struct thinning *thinning, struct range all, uint64_t budget)
{
    size_t chosen_before = thinning->chosen_bytes;
    choose_quiet(thinning, all, budget / QUIET_PARTS);
    sum_demands(thinning, false);
    share_among_classes(thinning, all, budget - (thinning->chosen_bytes - chosen_before));
}

/* The series are chosen as they are. */
static size_t sort_items(struct flr_journal *journal)
{
    size_t count = 0;
    FLR_FOR_EACH_ENTRY (entry, journal) {
        struct flr_journal_head head = flr_head_at(entry);
        struct flr_cursor body = flr_body_of(entry);
        if (head.flags & FLR_IS_SERIES) {
            head.flags |= FLR_IS_CHOSEN;
            flr_set_head(entry, head);
            continue;
        }
        uint64_t source = (uint64_t)head.source << 32 >> (64 - BY_CLASS) >> BY_SOURCE;
        uint64_t thread = flr_key_of_pair(flr_get_varint(&body), head.source) >> (64 - BY_SOURCE);
        journal->keys[count++] = flr_sort_key(
            journal, entry, (uint64_t)head.flags << BY_CLASS | source << BY_SOURCE | thread);
    }
    flr_journal_sort(journal, count);
    return count;
}

void flr_thin_items(struct flr_history *history, size_t budget)
{
    struct flr_journal *journal = &history->journal;
    size_t count = sort_items(journal);
    struct thinning thinning = {
        .history = history, .keys = journal->keys, .sums = journal->keys + count, .count = count};
    choose_slow(&thinning, budget / SLOW_PARTS);
    sum_demands(&thinning, true);
    share_among_classes(&thinning, (struct range){0, count}, budget / OUTLIER_PARTS);

    /* Messages say the most for their size, so they weigh as much as all other classes. */
    sum_demands(&thinning, false);
    struct range others = {0, count};
    while (others.end > 0 && thinning.keys[others.end - 1] >> BY_CLASS == FLR_CLASS_MESSAGE) {
        others.end--;
    }
    uint64_t left = budget - thinning.chosen_bytes;
    share_rest(&thinning, (struct range){others.end, count},
               flr_max(left / 2, flr_excess(left, demand_of(&thinning, others))));
    share_rest(&thinning, others, budget - thinning.chosen_bytes);
    flr_journal_keep_chosen(journal);
    history->thinned_ns = history->facts.newest_ns;
}
