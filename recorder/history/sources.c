#include "recorder/history/sources.h"

#include "recorder/history/cut.h"
#include "recorder/history/merge.h"
#include "recorder/history/thin.h"
#include "recorder/history/upkeep.h"

#define IDLE_NS (8 * FLR_NS_PER_S)

enum {
    /* A hold counts as this much longer, so that a wait that stays has the hold that it was for. */
    HOLD_WEIGHT = 4,
    OUTLIER_FACTOR = 16
};

static struct flr_source *add(struct flr_history *history, enum flr_class class, uint64_t key)
{
    struct flr_source *source = flr_table_add(&history->sources, key);
    if (source) {
        source->class = (uint8_t) class;
        history->source_counts[class]++;
    }
    return source;
}

/* These come first in the table, so that there is always room for them. */
static struct flr_source *others_of(struct flr_history *history, enum flr_class class)
{
    for (size_t each = history->sources.count; each < FLR_CLASSES; each++) {
        add(history, (enum flr_class)each, flr_key_of_others((enum flr_class)each))->is_others =
            true;
    }
    return flr_table_at(&history->sources, class);
}

/* A class may take two thirds of what is free, so no flood of one leaves none for another. Names at
 * run time leave a quarter of the room for names to the sites. A source that is known to be no part
 * of a flood may take more of both. */
static bool has_room(const struct flr_history *history, enum flr_class class, struct flr_text name,
                     bool is_unusual)
{
    const struct flr_table *sources = &history->sources;
    uint32_t spared_bytes =
        class == FLR_CLASS_ZONE ? 0 : history->names_limit / (is_unusual ? 8 : 4);
    return history->source_counts[class] <
               (is_unusual ? 8 : 2) * (sources->limit - sources->count) &&
           (name.length == 0 ||
            history->names_used + name.length <= history->names_limit - spared_bytes);
}

struct flr_source *flr_add_source(struct flr_history *history, enum flr_class class, uint64_t key,
                                  uint64_t lock, struct flr_text name, enum flr_text_origin origin)
{
    struct flr_source *others = others_of(history, class);
    struct flr_source *source = has_room(history, class, name, origin == FLR_OF_UNUSUAL_TEXT)
                                    ? add(history, class, key)
                                    : NULL;
    enum flr_total_kind kind = flr_total_kind_of(class);
    if (!source) {
        if (kind != FLR_TOTAL_KINDS) {
            flr_meter_source(&history->meter, key, history->facts.newest_ns / FLR_NS_PER_S);
        }
        return others;
    }
    source->is_of_crowd = origin == FLR_OF_CROWD;
    source->lock = lock;
    source->name_offset = history->names_used;
    source->name_length = name.length;
    source->folded_ns = kind != FLR_TOTAL_KINDS ? history->facts.folded_ns[kind] : 0;
    memcpy(history->names + history->names_used, name.bytes, name.length);
    history->names_used += name.length;
    return source;
}

/* Names that differ only by a number are each a source, so being unusual is not enough here. */
struct flr_source *flr_add_named_source(struct flr_history *history, enum flr_class class,
                                        uint64_t key, struct flr_text name)
{
    enum flr_text_origin origin = FLR_OF_NO_TEXT;
    if (class != FLR_CLASS_ZONE) {
        origin = flr_pattern_of(&history->patterns, name, history->facts.newest_ns).is_apart
                     ? FLR_OF_UNUSUAL_TEXT
                     : FLR_OF_CROWD;
    }
    return flr_add_source(history, class, key, 0, flr_total_name(name), origin);
}

struct flr_source *flr_plain_message_source(struct flr_history *history, struct flr_text text,
                                            uint64_t time_ns)
{
    struct flr_pattern pattern = flr_pattern_of(&history->patterns, text, time_ns);
    struct flr_source *source = flr_table_find(&history->sources, pattern.key);
    return source ? source
                  : flr_add_source(history, FLR_CLASS_MESSAGE, pattern.key, 0,
                                   (struct flr_text)FLR_TEXT(""),
                                   pattern.is_unusual ? FLR_OF_UNUSUAL_TEXT : FLR_OF_CROWD);
}

uint32_t flr_find_site_source(struct flr_history *history, enum flr_class class, uint32_t site)
{
    struct flr_site_content content;
    struct flr_source *source = class != FLR_CLASS_ZONE ? flr_numbered_source(history, class, site)
                                : flr_sites_read(history->sites, site, &content)
                                    ? flr_named_source(history, class, content.name)
                                    : others_of(history, class);
    history->sites_end = (uint32_t)flr_max(history->sites_end, site + 1);
    history->source_by_site[site] =
        (uint16_t)(1 + (source - (struct flr_source *)flr_table_at(&history->sources, 0)));
    return flr_offset_of(history, source);
}

static void take_period(struct flr_source *source, struct flr_period *period)
{
    flr_period_reset(period, source->second_ns / FLR_NS_PER_S, 1);
    for (unsigned bucket = 0; bucket < FLR_TOTAL_BUCKETS; bucket++) {
        period->buckets[bucket] = source->buckets[bucket];
        period->count += source->buckets[bucket];
        period->used_buckets |= (uint64_t)(source->buckets[bucket] != 0) << bucket;
    }
    period->is_partial = source->is_partial || source->second_ns < source->folded_ns;
    period->total_ns = source->total_ns;
    period->max_ns = source->max_ns;
    period->range = source->range;
    source->usual_ns = period->count != 0 ? period->total_ns / period->count : source->usual_ns;
    source->total_ns = source->range.last_ns = 0;
    source->is_partial = false;
    memset(source->buckets, 0, sizeof source->buckets);
}

static void post_totals(struct flr_history *history, struct flr_source *source)
{
    struct flr_series series = {.kind = flr_total_kind_of(source->class),
                                .is_others = source->is_others,
                                .lock = source->lock,
                                .name = flr_source_name(history, source)};
    if (!source->has_unposted_totals || series.kind == FLR_TOTAL_KINDS) {
        return;
    }
    source->has_unposted_totals = false;
    source->judge_from_ns = 0; /* so that its next event is judged, which marks it as unposted */
    ++*history->owed_bucket;
    history->owed_bucket = &history->no_bucket;
    struct flr_period period;
    take_period(source, &period);
    if (!source->is_others) {
        flr_meter_source(&history->meter, source->key, period.second);
        flr_meter_sample(&history->meter, &series, &period);
    }
    struct flr_bytes bytes = FLR_BYTES_OVER(history->entry);
    bytes.used = sizeof(struct flr_journal_head);
    flr_put_series(&bytes, &series);
    flr_put_period(&bytes, &series, &period);
    flr_set_head(history->entry,
                 (struct flr_journal_head){
                     .size = (uint16_t)bytes.used,
                     .flags = FLR_IS_SERIES | (source->is_of_crowd ? FLR_IS_CROWD_SERIES : 0) |
                              source->class,
                     .end_ns = source->is_others ? flr_key_of_others((enum flr_class)series.kind)
                                                 : source->key});
    flr_history_append(history);
}

static void move_to(struct flr_history *history, struct flr_source *source, uint64_t time_ns)
{
    history->facts.newest_ns = flr_max(history->facts.newest_ns, time_ns);
    if (time_ns - source->second_ns >= FLR_NS_PER_S) {
        post_totals(history, source);
        source->second_ns = time_ns - time_ns % FLR_NS_PER_S;
        source->judge_from_ns = source->max_ns = 0;
    }
    source->has_unposted_totals = true;
    if (source->is_others) {
        flr_history_note_spill(history, source->class, time_ns);
    }
}

void flr_mark_partial(struct flr_history *history, struct flr_source *source, uint64_t time_ns)
{
    move_to(history, source, time_ns);
    source->is_partial = true;
}

static bool has_spent_half(void *allowance, void *history)
{
    const struct flr_history *its = history;
    return ((struct flr_allowance *)allowance)->spent_until_ns >
           flr_excess(its->facts.newest_ns, its->window_ns / 2);
}

static uint64_t weight_of(const struct flr_source *source)
{
    return source->class == FLR_CLASS_HOLD ? HOLD_WEIGHT : 1;
}

void flr_begin_item(struct flr_history *history, struct flr_source *source, uint64_t thread,
                    uint64_t end_ns, uint64_t length_ns)
{
    history->draft_source = source;
    history->draft_payer = NULL;
    flr_item_begin(&history->draft, history->entry,
                   (struct flr_journal_head){.flags = (source->is_of_crowd ? FLR_IS_OF_CROWD : 0) |
                                                      source->class,
                                             .score = flr_score_of(length_ns * weight_of(source)),
                                             .source = (uint32_t)(source->key >> 32),
                                             .end_ns = end_ns},
                   thread);
}

bool flr_judge_event(struct flr_history *history, struct flr_source *source, uint64_t thread,
                     uint64_t end_ns, uint64_t length_ns)
{
    move_to(history, source, end_ns);
    uint64_t slow_ns = history->slow_ns / weight_of(source);
    bool is_outlier = length_ns > source->max_ns && source->usual_ns != 0 &&
                      length_ns / OUTLIER_FACTOR > source->usual_ns;
    source->max_ns = flr_max(source->max_ns, length_ns);
    source->bar_ns = flr_min(source->max_ns, slow_ns - 1);
    source->thread = thread;
    source->judge_from_ns = FLR_NS_PER_S;
    if (end_ns - length_ns >= history->wanted_until_ns) {
        /* Of the later ones, only one that is long enough to begin before then is of use. */
        source->bar_ns = flr_min(source->max_ns, end_ns - history->wanted_until_ns);
        return false;
    }
    struct flr_allowance *allowance =
        flr_table_find(&history->allowances, flr_key_of_allowance(source, thread));
    allowance = allowance ? allowance : &source->firsts;
    bool is_quiet = !flr_count_against(FLR_QUIET, &allowance->due_ns, end_ns);
    bool is_rare = is_quiet || allowance->spent_until_ns <= end_ns;
    /* Every event has to be judged until it is sure that the source stays busy for this second. */
    source->judge_from_ns =
        allowance->due_ns < flr_highest_due_ns(FLR_QUIET, end_ns)
            ? 0
            : flr_min(flr_excess(allowance->spent_until_ns, source->second_ns), FLR_NS_PER_S);
    if (!is_rare && !is_outlier && length_ns < slow_ns) {
        return false;
    }
    flr_begin_item(history, source, thread, end_ns, length_ns);
    history->draft_payer = is_rare ? allowance : NULL;
    history->draft.head.flags |= (is_outlier ? FLR_IS_OUTLIER : 0) | (is_quiet ? FLR_IS_QUIET : 0);
    return true;
}

/* However small the share, the bucket may have another item in each window. */
static void spend(const struct flr_history *history, uint64_t *spent_until_ns, uint64_t share_bytes)
{
    struct flr_journal_head head = history->draft.head;
    uint64_t price_ns = history->window_ns / share_bytes * flr_entry_load(head);
    *spent_until_ns =
        flr_min(flr_max(*spent_until_ns, flr_excess(head.end_ns, history->window_ns)) + price_ns,
                head.end_ns + history->window_ns);
}

static void pay_for_draft(struct flr_history *history)
{
    struct flr_source *source = history->draft_source;
    struct flr_allowance *payer = history->draft_payer;
    uint32_t class_bytes = history->share_bytes[source->class];
    if (payer == &source->firsts) {
        spend(history, &payer->spent_until_ns, class_bytes);
        /* One that is forgotten starts afresh with a full share. */
        payer = flr_table_add_evicting(&history->allowances,
                                       flr_key_of_allowance(source, history->draft.thread),
                                       has_spent_half, history, &(bool){false});
    }
    if (payer) {
        spend(history, &payer->spent_until_ns,
              source->share_bytes != 0 ? source->share_bytes : class_bytes);
    }
}

void flr_end_item(struct flr_history *history)
{
    if (!flr_item_finish(&history->draft)) {
        return;
    }
    if (history->draft_payer) {
        pay_for_draft(history);
    }
    flr_history_append(history);
}

/* The names move up with the sources that stay. */
static bool keep_if_in_use(void *entry, void *user)
{
    struct flr_source *source = entry;
    struct flr_history *history = user;
    if (!source->is_others && source->second_ns + IDLE_NS < history->facts.newest_ns) {
        history->source_counts[source->class]--;
        return false;
    }
    memmove(history->names + history->names_used, history->names + source->name_offset,
            source->name_length);
    source->name_offset = history->names_used;
    history->names_used += source->name_length;
    return true;
}

static void forget_idle_sources(struct flr_history *history)
{
    history->names_used = 0;
    flr_table_keep(&history->sources, keep_if_in_use, history);
    memset(history->source_by_kind, 0, sizeof history->source_by_kind);
    memset(history->source_by_site, 0, history->sites_end * sizeof *history->source_by_site);
    for (uint32_t number = 0; number < history->openings.count; number++) {
        struct flr_openings *openings = flr_table_at(&history->openings, number);
        openings->wait.source = openings->hold.source = 0;
    }
}

void flr_settle_sources(struct flr_history *history)
{
    struct flr_table *sources = &history->sources;
    /* The journal has had room for a whole window, so the load has fallen. */
    bool widens = history->thinned_ns != 0 &&
                  history->facts.newest_ns - history->thinned_ns > history->window_ns;
    if (widens) {
        flr_widen_shares(history);
    }
    uint32_t idle = 0;
    for (uint32_t number = 0; number < sources->count; number++) {
        struct flr_source *source = flr_table_at(sources, number);
        post_totals(history, source);
        source->share_bytes = widens ? 0 : source->share_bytes;
        idle += !source->is_others && source->second_ns + IDLE_NS < history->facts.newest_ns;
    }
    if (idle > sources->count / 4) {
        forget_idle_sources(history);
    }
    flr_measure_demand(history);
}
