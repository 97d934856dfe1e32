#include "recorder/format/totals.h"

#include "recorder/text/decimal.h"
#include "recorder/text/print.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <stddef.h>

enum {
    OTHERS = 0x80,
    BRIEF = 0x40,
    /* A period begins with the seconds since the last one ended, above these bits. */
    IS_LONG = 1,
    IS_PARTIAL = 2,
    FLAG_BITS = 2,
    /* A brief one begins with its count, above these. With no lead it is the next second, whole. */
    HAS_LEAD = 1,
    LACKS_HISTOGRAM = 2
};

#define MOST_SECONDS (INT64_MAX / FLR_NS_PER_S)

const char *const flr_total_kind_names[FLR_TOTAL_KINDS] = {"zone", "frame", "wait", "hold", "plot"};

void flr_period_reset(struct flr_period *period, uint64_t second, uint64_t seconds)
{
    memset(period, 0, offsetof(struct flr_period, buckets));
    period->second = second;
    period->seconds = seconds;
}

static unsigned first_of(uint64_t buckets)
{
    return (unsigned)__builtin_ctzll(buckets);
}

static uint64_t bucket_count(const struct flr_period *period, unsigned bucket)
{
    return period->used_buckets & FLR_BIT(bucket) ? period->buckets[bucket] : 0;
}

void flr_period_add(struct flr_period *sum, const struct flr_period *period)
{
    sum->count += period->count;
    sum->is_partial |= period->is_partial;
    sum->lacks_histogram |= period->lacks_histogram;
    sum->total_ns += period->total_ns;
    sum->max_ns = flr_max(sum->max_ns, period->max_ns);
    flr_widen_range(&sum->range, period->range);
    for (uint64_t rest = period->used_buckets; rest != 0; rest &= rest - 1) {
        unsigned bucket = first_of(rest);
        sum->buckets[bucket] = bucket_count(sum, bucket) + period->buckets[bucket];
    }
    sum->used_buckets |= period->used_buckets;
}

static bool is_of_lock(const struct flr_series *series)
{
    return series->kind == FLR_TOTAL_WAIT || series->kind == FLR_TOTAL_HOLD;
}

void flr_put_series(struct flr_bytes *bytes, struct flr_series *series)
{
    series->end_second = 0;
    flr_put_byte(bytes, (uint8_t)(series->kind | (series->is_others ? OTHERS : 0) |
                                  (series->is_brief ? BRIEF : 0)));
    if (!series->is_others && is_of_lock(series)) {
        flr_put_varint(bytes, series->lock);
    } else if (!series->is_others) {
        flr_put_sized(bytes, series->name);
    }
}

void flr_get_series(struct flr_cursor *cursor, struct flr_series *series)
{
    uint8_t lead = flr_get_byte(cursor);
    *series = (struct flr_series){
        .is_others = lead & OTHERS, .is_brief = lead & BRIEF, .name = FLR_TEXT("")};
    if (lead % BRIEF >= FLR_TOTAL_KINDS) {
        flr_cursor_fail(cursor);
        return;
    }
    series->kind = (enum flr_total_kind)(lead % BRIEF);
    if (!series->is_others && is_of_lock(series)) {
        series->lock = flr_get_varint(cursor);
    } else if (!series->is_others) {
        series->name = flr_get_text(cursor, flr_get_below(cursor, FLR_TOTAL_NAME_BYTES + 1));
    }
}

/* With its bytes reversed, a round number is a small one. */
static void put_real(struct flr_bytes *bytes, double value)
{
    flr_put_varint(bytes, __builtin_bswap64((union flr_value){.f64 = value}.u64));
}

static double get_real(struct flr_cursor *cursor)
{
    double value = (union flr_value){.u64 = __builtin_bswap64(flr_get_varint(cursor))}.f64;
    return __builtin_isfinite(value) ? value : 0;
}

static void put_range(struct flr_bytes *bytes, const struct flr_period *period)
{
    const struct flr_plot_range *range = &period->range;
    flr_put_varint(bytes,
                   range->last_ns != 0 ? range->last_ns - period->second * FLR_NS_PER_S + 1 : 0);
    if (range->last_ns != 0) {
        put_real(bytes, range->last);
    }
    if (range->last_ns != 0 && period->count > 1) {
        put_real(bytes, range->least);
        put_real(bytes, range->most);
    }
}

static void get_range(struct flr_cursor *cursor, struct flr_period *period)
{
    struct flr_plot_range *range = &period->range;
    uint64_t offset = flr_get_varint(cursor);
    if (offset != 0) {
        range->last_ns = period->second * FLR_NS_PER_S + offset - 1;
        range->last = get_real(cursor);
        range->least = period->count > 1 ? get_real(cursor) : range->last;
        range->most = period->count > 1 ? get_real(cursor) : range->last;
    }
}

/* What the longest is stored as an excess over. */
static uint64_t base_of_max(const struct flr_series *series, const struct flr_period *period)
{
    return series->is_brief ? period->total_ns / period->count : 0;
}

/* The count of the last bucket is what the others leave. */
static void put_lengths(struct flr_bytes *bytes, const struct flr_series *series,
                        const struct flr_period *period)
{
    flr_put_varint(bytes, period->total_ns);
    if (period->count > 1) {
        flr_put_varint(bytes, period->max_ns - base_of_max(series, period));
    }
    if (period->count > 1 && !period->lacks_histogram) {
        flr_put_varint(bytes, period->used_buckets);
        for (uint64_t rest = period->used_buckets; (rest & (rest - 1)) != 0; rest &= rest - 1) {
            flr_put_varint(bytes, period->buckets[first_of(rest)]);
        }
    }
}

static void get_lengths(struct flr_cursor *cursor, const struct flr_series *series,
                        struct flr_period *period)
{
    period->max_ns = period->total_ns = flr_get_varint(cursor);
    period->used_buckets = FLR_BIT(flr_total_bucket(period->total_ns));
    if (period->count > 1) {
        period->max_ns = flr_get_varint(cursor) + base_of_max(series, period);
        period->used_buckets =
            period->lacks_histogram ? 0 : flr_get_below(cursor, FLR_BIT(FLR_TOTAL_BUCKETS));
    }
    uint64_t left = period->count;
    for (uint64_t rest = period->used_buckets; rest != 0; rest &= rest - 1) {
        period->buckets[first_of(rest)] = (rest & (rest - 1)) != 0 ? flr_get_varint(cursor) : left;
        left -= period->buckets[first_of(rest)];
    }
}

void flr_put_period(struct flr_bytes *bytes, struct flr_series *series,
                    const struct flr_period *period)
{
    uint64_t lead = (period->second - series->end_second) << FLAG_BITS |
                    (period->seconds != 1 ? IS_LONG : 0) | (period->is_partial ? IS_PARTIAL : 0);
    if (series->is_brief) {
        flr_put_varint(bytes,
                       period->count << FLAG_BITS | (lead != 0 ? HAS_LEAD : 0) |
                           (period->count > 1 && period->lacks_histogram ? LACKS_HISTOGRAM : 0));
    }
    if (!series->is_brief || lead != 0) {
        flr_put_varint(bytes, lead);
    }
    if (period->seconds != 1) {
        flr_put_varint(bytes, period->seconds);
    }
    series->end_second = period->second + period->seconds;
    if (!series->is_brief) {
        flr_put_varint(bytes, period->count);
    }
    if (period->count != 0 && series->kind == FLR_TOTAL_PLOT) {
        put_range(bytes, period);
    } else if (period->count != 0) {
        put_lengths(bytes, series, period);
    }
}

bool flr_get_period(struct flr_cursor *cursor, struct flr_series *series, struct flr_period *period)
{
    if (!flr_cursor_has_more(cursor)) {
        return false;
    }
    uint64_t brief = series->is_brief ? flr_get_varint(cursor) : HAS_LEAD;
    uint64_t lead = brief & HAS_LEAD ? flr_get_varint(cursor) : 0;
    flr_period_reset(period, series->end_second + (lead >> FLAG_BITS),
                     lead & IS_LONG ? flr_get_below(cursor, MOST_SECONDS) : 1);
    period->is_partial = lead & IS_PARTIAL;
    period->lacks_histogram = brief & LACKS_HISTOGRAM;
    series->end_second = period->second + period->seconds;
    period->count = series->is_brief ? brief >> FLAG_BITS : flr_get_varint(cursor);
    if (period->count != 0 && series->kind == FLR_TOTAL_PLOT) {
        get_range(cursor, period);
    } else if (period->count != 0) {
        get_lengths(cursor, series, period);
    }
    if (series->end_second > MOST_SECONDS) {
        flr_cursor_fail(cursor);
    }
    return !cursor->bad;
}

void flr_put_totals_head(struct flr_bytes *bytes, struct flr_totals_head head)
{
    flr_put_varint(bytes, head.since_ns);
    flr_put_varint(bytes, head.until_ns);
    flr_put_varint(bytes, head.thread);
}

struct flr_totals_head flr_get_totals_head(struct flr_cursor *cursor)
{
    struct flr_totals_head head = {.since_ns = flr_get_below(cursor, INT64_MAX)};
    head.until_ns = flr_get_below(cursor, INT64_MAX);
    head.thread = flr_get_varint(cursor);
    return head;
}

static void put_real_member(struct flr_bytes *extra, const char *key, double value)
{
    flr_print(extra, ",\"%s\":", key);
    flr_put_f64(extra, value);
}

static void put_histogram(struct flr_bytes *extra, const struct flr_period *period)
{
    unsigned first = first_of(period->used_buckets);
    flr_put_json_number(extra, "first_bucket", first);
    FLR_PUT_LITERAL(extra, ",\"histogram\":");
    for (unsigned bucket = first; period->used_buckets >> bucket != 0; bucket++) {
        flr_put_byte(extra, bucket == first ? '[' : ',');
        flr_put_u64(extra, flr_min(bucket_count(period, bucket), INT64_MAX));
    }
    flr_put_byte(extra, ']');
}

void flr_put_totals_row(struct flr_bytes *extra, struct flr_totals_head head,
                        const struct flr_series *series, const struct flr_period *period)
{
    flr_print(extra, "\"totals\":{\"of\":\"%s\"", flr_total_kind_names[series->kind]);
    if (series->is_others) {
        FLR_PUT_LITERAL(extra, ",\"others\":true");
    } else if (is_of_lock(series)) {
        flr_put_json_number(extra, "id", series->lock);
    } else if (series->name.length != 0) {
        FLR_PUT_LITERAL(extra, ",\"name\":");
        flr_put_json_text(extra, series->name, 6 * (size_t)FLR_TOTAL_NAME_BYTES);
    }
    uint64_t since_ns = flr_max(period->second * FLR_NS_PER_S, head.since_ns);
    uint64_t until_ns = (period->second + period->seconds) * FLR_NS_PER_S;
    flr_put_json_number(extra, "since_ns", since_ns);
    flr_put_json_number(extra, "until_ns", flr_max(flr_min(until_ns, head.until_ns + 1), since_ns));
    flr_put_json_number(extra, "count", period->count);
    if (period->range.last_ns != 0) {
        put_real_member(extra, "least", period->range.least);
        put_real_member(extra, "most", period->range.most);
        put_real_member(extra, "last", period->range.last);
    }
    if (period->count != 0 && series->kind != FLR_TOTAL_PLOT) {
        flr_put_json_number(extra, "total_ns", period->total_ns);
        flr_put_json_number(extra, "max_ns", period->max_ns);
    }
    if (period->used_buckets != 0) {
        put_histogram(extra, period);
    }
    flr_print(extra, "%s}", period->is_partial ? ",\"partial\":true" : "");
}
