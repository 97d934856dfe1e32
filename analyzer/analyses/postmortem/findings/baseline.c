/* baseline.c: what is unusual against the history, which goes back far longer than the window.
 * As in trends.c, whatever has been seen before is not news. */
#include "analyzer/analyses/postmortem/findings/findings.h"

#define FACTOR 4
#define ELEVATED 2
#define FEWEST_USUAL_PERIODS 4
#define FEWEST_USUAL_RUNS 16
#define FEWEST_SLOW_PERIODS 3
#define FEWEST_SLOW_RUNS 8
#define LEAST_LOST_NS (20.0 * FLR_NS_PER_MS)
#define LEAST_LOST_SHARE 0.001 /* of the time since the onset */
#define TIMES_THAT_MAKE_A_HABIT 2

#define LEAST_STALL_NS (100 * FLR_NS_PER_MS)
#define STALL_FACTOR 20
#define MOST_STALLED_PERIODS 3 /* beyond that, such a length is the zone's usual tail */
#define MOST_STALLS 20

static uint64_t length_of(const struct period_totals *period)
{
    return period->until_ns - period->since_ns;
}

static double mean_of(const struct period_totals *period)
{
    return (double)period->total_ns / (double)period->count;
}

static struct period_totals sum_of(const struct period_totals *first,
                                   const struct period_totals *stop)
{
    struct period_totals sum = {0};
    for (; first < stop; first++) {
        period_merge(&sum, first);
    }
    return sum;
}

/* The mean that half of the periods' time is at or below. One stall does not move it. */
static double usual_mean(const struct period_totals *first, const struct period_totals *stop)
{
    double low = 0;
    double high = 0;
    double half_ns = 0;
    for (const struct period_totals *each = first; each < stop; each++) {
        high = mean_of(each) > high ? mean_of(each) : high;
        half_ns += (double)length_of(each) / 2;
    }
    for (int step = 0; step < 64 && high - low > 0.25; step++) {
        double middle = (low + high) / 2;
        double below_ns = 0;
        for (const struct period_totals *each = first; each < stop; each++) {
            below_ns += mean_of(each) <= middle ? (double)length_of(each) : 0;
        }
        *(below_ns >= half_ns ? &high : &low) = middle;
    }
    return high > 1 ? high : 1;
}

/* How many runs surely took that long. With no histogram it is how many may have, so that a lack of
 * room in the history does not make a habit look new. */
static double runs_from(const struct period_totals *period, double least_ns)
{
    if (period->bucket_count == 0) {
        return (double)period->max_ns >= least_ns ? (double)period->total_ns / least_ns : 0;
    }
    double count = 0;
    for (unsigned i = 0; i < period->bucket_count; i++) {
        if ((double)(UINT64_C(1) << 2 * (period->first_bucket + i)) >= least_ns) {
            count += (double)period->buckets[i];
        }
    }
    return count;
}

/* A slowdown from `usual_ns` to `level_ns`, which has lasted for `age_ns` and `count` runs. */
struct slowdown {
    double usual_ns;
    double level_ns;
    uint64_t age_ns;
    uint64_t count;
};

/* Whether earlier periods had as much of it. The mean of a long period hides a short slowdown, so
 * there the histogram is asked. The first is left out, since caches were cold. */
static bool was_seen_before(const struct period_totals *first, const struct period_totals *stop,
                            struct slowdown slowdown)
{
    double slow_ns = slowdown.level_ns / FACTOR > ELEVATED * slowdown.usual_ns
                         ? slowdown.level_ns / FACTOR
                         : ELEVATED * slowdown.usual_ns;
    double times = 0;
    for (const struct period_totals *each = first + 1; each < stop; each++) {
        if (mean_of(each) >= slowdown.level_ns / ELEVATED) {
            double share = 2 * (double)length_of(each) / (double)flr_max(slowdown.age_ns, 1);
            times += share < TIMES_THAT_MAKE_A_HABIT ? share : TIMES_THAT_MAKE_A_HABIT;
        } else if (length_of(each) > slowdown.age_ns) {
            times += runs_from(each, slow_ns) >= (double)slowdown.count / 2;
        }
    }
    return times >= TIMES_THAT_MAKE_A_HABIT;
}

/* The onset is where the periods at the end stop being at least half as slow as the latest are. */
static bool has_slowed(const struct target *target, struct periods periods,
                       struct slowed_zone *found)
{
    if (periods.count < FEWEST_USUAL_PERIODS + FEWEST_SLOW_PERIODS) {
        return false;
    }
    const struct period_totals *first = periods.items;
    const struct period_totals *stop = first + periods.count;
    double latest_ns = usual_mean(stop - FEWEST_SLOW_PERIODS, stop);
    const struct period_totals *onset = stop;
    while (onset > first &&
           (mean_of(onset - 1) >= latest_ns / ELEVATED ||
            (onset < stop && onset - first > 2 && mean_of(onset - 2) >= latest_ns / ELEVATED &&
             mean_of(onset - 3) >= latest_ns / ELEVATED))) {
        onset--;
    }
    struct period_totals before = sum_of(first, onset);
    struct period_totals since = sum_of(onset, stop);
    bool has_baseline =
        onset - first >= FEWEST_USUAL_PERIODS || length_of(&before) >= 60 * FLR_NS_PER_S;
    if (!has_baseline || stop - onset < FEWEST_SLOW_PERIODS || before.count < FEWEST_USUAL_RUNS ||
        since.count < FEWEST_SLOW_RUNS) {
        return false;
    }
    struct slowdown slowdown = {usual_mean(first, onset), usual_mean(onset, stop),
                                target_age(target, since.since_ns), since.count};
    double lost_ns = (slowdown.level_ns - slowdown.usual_ns) * (double)since.count;
    *found = (struct slowed_zone){
        .age_ns = slowdown.age_ns,
        .count = since.count,
        .usual_ns = whole(slowdown.usual_ns),
        .recent_ns = whole(slowdown.level_ns),
        .baseline_ns = length_of(&before),
        .factor = (double)whole(10 * slowdown.level_ns / slowdown.usual_ns + 0.5) / 10,
        .partial = since.partial};
    return slowdown.level_ns >= FACTOR * slowdown.usual_ns && lost_ns >= LEAST_LOST_NS &&
           lost_ns >= LEAST_LOST_SHARE * (double)slowdown.age_ns &&
           flr_excess(target->active_until_ns, since.until_ns) <= length_of(&since) / 4 &&
           !was_seen_before(first, onset, slowdown);
}

/* Those that ended before the onset of something that the window shows. */
static struct periods periods_before(const struct target *target, enum flr_total_kind of,
                                     struct flr_text name, uint64_t age_ns)
{
    const struct total_source *source = total_source_named(&target->capture->totals, of, name);
    uint64_t onset_ns = flr_excess(target->replay->end_ns, age_ns);
    struct periods periods =
        source != NULL ? periods_within(target->arena, source, 0, onset_ns) : (struct periods){0};
    while (periods.count > 0 &&
           periods.items[periods.count - 1].until_ns > flr_min(onset_ns, target->first_ns)) {
        periods.count--;
    }
    return periods;
}

static void drop_habitual_zones(const struct target *target, struct diagnosis *diagnosis)
{
    size_t kept = 0;
    for (size_t at = 0; at < diagnosis->zones.count; at++) {
        const struct slowed_zone *zone = &diagnosis->zones.items[at];
        struct periods earlier = periods_before(target, FLR_TOTAL_ZONE, zone->name, zone->age_ns);
        struct slowdown slowdown = {(double)zone->usual_ns, (double)zone->recent_ns, zone->age_ns,
                                    zone->count};
        if (earlier.count == 0 ||
            !was_seen_before(earlier.items, earlier.items + earlier.count, slowdown)) {
            diagnosis->zones.items[kept++] = *zone;
        }
    }
    diagnosis->zones.count = kept;
}

static void drop_habitual_plots(const struct target *target, struct diagnosis *diagnosis)
{
    size_t kept = 0;
    for (size_t at = 0; at < diagnosis->plots.count; at++) {
        const struct jumped_plot *plot = &diagnosis->plots.items[at];
        struct periods earlier = periods_before(target, FLR_TOTAL_PLOT, plot->name, plot->age_ns);
        double nearly = plot->last - (plot->last - plot->usual) / FACTOR;
        int times = 0;
        for (size_t i = 1; i < earlier.count;
             i++) { /* a level that it passed through once is no habit */
            const struct period_totals *period = &earlier.items[i];
            times += plot->last > plot->usual ? period->most >= nearly && period[-1].least < nearly
                                              : period->least <= nearly && period[-1].most > nearly;
        }
        if (times < TIMES_THAT_MAKE_A_HABIT) {
            diagnosis->plots.items[kept++] = *plot;
        }
    }
    diagnosis->plots.count = kept;
}

/* The window times an onset exactly, so its finding stands unless the totals show an earlier one.
 */
static void add_slowed(const struct target *target, struct slowed_zone found, size_t from_window,
                       struct diagnosis *diagnosis)
{
    for (size_t at = 0; at < from_window && !found.is_frame; at++) {
        struct slowed_zone *known = &diagnosis->zones.items[at];
        if (flr_text_equal(known->name, found.name)) {
            *known = found.age_ns > target_age(target, target->first_ns) ? found : *known;
            return;
        }
    }
    *ARRAY_ADD_IN(target->arena, diagnosis->zones) = found;
}

static void find_slowed(const struct target *target, struct diagnosis *diagnosis)
{
    const struct totals *totals = &target->capture->totals;
    size_t from_window = diagnosis->zones.count;
    for (uint32_t number = 0; number < total_source_count(totals); number++) {
        const struct total_source *source = total_source_at(totals, number);
        if (source->of > FLR_TOTAL_FRAME || source->is_others) {
            continue;
        }
        struct periods periods = periods_within(target->arena, source, 0, UINT64_MAX);
        struct slowed_zone found;
        if (has_slowed(target, periods, &found)) {
            found.name = total_source_name(target->replay, source);
            found.is_frame = source->of == FLR_TOTAL_FRAME;
            add_slowed(target, found, from_window, diagnosis);
        }
        arena_free(target->arena, periods.items);
    }
    ARRAY_SORT(diagnosis->zones, compare_slowed_zones);
}

/* False if that length is nothing special for the name. A name with no other run has no `usual_ns`.
 */
static bool stands_out(const struct target *target, struct past_stall *stall)
{
    const struct past_span *span = stall->span;
    const struct total_source *source = total_source_named(
        &target->capture->totals, span->kind == PAST_FRAME ? FLR_TOTAL_FRAME : FLR_TOTAL_ZONE,
        stall->name);
    struct period_totals rest = {0};
    size_t stalled = 0;
    for (size_t at = 0; source != NULL && at < source->periods.count; at++) {
        struct period_totals period = source->periods.items[at];
        if (period.max_ns >= past_length_ns(span) / FACTOR && period.count > 0) {
            stalled++;
            period.count--;
            period.total_ns = flr_excess(period.total_ns, period.max_ns);
        }
        rest.count = saturating_add(rest.count, period.count);
        rest.total_ns = saturating_add(rest.total_ns, period.total_ns);
    }
    stall->others = rest.count;
    stall->usual_ns = period_mean_ns(&rest);
    return source != NULL && stalled <= MOST_STALLED_PERIODS &&
           stall->usual_ns <= past_length_ns(span) / STALL_FACTOR;
}

/* What filled most of it: a wait, or else the innermost zone. */
static const struct past_span *main_part(const struct history *history,
                                         const struct past_span *span)
{
    struct past_walk walk = past_walk_of(history, span->actor, span->begin_ns, span->end_ns);
    for (struct past_piece piece; past_walk_next(&walk, &piece);) {
        if (piece.span != NULL && piece.span != span && piece.span->begin_ns >= span->begin_ns &&
            piece.length_ns > past_length_ns(span) / 2) {
            return piece.span;
        }
    }
    return NULL;
}

/* Those with other runs to stand out from come first. */
static int by_evidence(const void *first, const void *second)
{
    const struct past_stall *a = first;
    const struct past_stall *b = second;
    return (a->others > 0) != (b->others > 0) ? (b->others > 0) - (a->others > 0)
           : past_length_ns(a->span) != past_length_ns(b->span)
               ? compare_u64(past_length_ns(b->span), past_length_ns(a->span))
               : compare_u64(a->span->begin_row, b->span->begin_row);
}

static bool is_told_already(const struct diagnosis *diagnosis, size_t count,
                            const struct past_span *span)
{
    const struct slow_span *slow = diagnosis->slow;
    bool is_told = slow != NULL && slow->actor == span->actor && span->end_ns > slow->begin_ns &&
                   span->begin_ns < saturating_add(slow->begin_ns, slow->duration_ns);
    for (size_t at = 0; at < count; at++) {
        const struct past_span *told = diagnosis->past_stalls.items[at].span;
        is_told |= told->actor == span->actor && told->end_ns > span->begin_ns &&
                   told->begin_ns < span->end_ns;
    }
    return is_told;
}

static void find_past_stalls(const struct target *target, struct diagnosis *diagnosis)
{
    const struct history *history = &target->replay->history;
    for (size_t at = 0; at < history->spans.count; at++) {
        const struct past_span *span = &history->spans.items[at];
        struct past_stall stall = {span, past_name(history, span),
                                   .age_ns = target_age(target, span->end_ns)};
        if ((span->kind == PAST_ZONE || span->kind == PAST_FRAME) && !span->is_carried &&
            past_length_ns(span) >= LEAST_STALL_NS && stands_out(target, &stall)) {
            *ARRAY_ADD_IN(target->arena, diagnosis->past_stalls) = stall;
        }
    }
    ARRAY_SORT(diagnosis->past_stalls, by_evidence);
    size_t kept = 0;
    for (size_t at = 0; at < diagnosis->past_stalls.count && kept < MOST_STALLS; at++) {
        struct past_stall stall = diagnosis->past_stalls.items[at];
        if (!is_told_already(diagnosis, kept, stall.span)) {
            stall.part = main_part(history, stall.span);
            diagnosis->past_stalls.items[kept++] = stall;
        }
    }
    diagnosis->past_stalls.count = kept;
}

void weigh_against_history(const struct target *target, struct diagnosis *diagnosis)
{
    drop_habitual_zones(target, diagnosis);
    drop_habitual_plots(target, diagnosis);
    find_slowed(target, diagnosis);
    find_past_stalls(target, diagnosis);
}
