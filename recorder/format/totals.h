/* totals.h: the history's totals. A series is one source's periods, earliest first, each of which
 * sums the events that ended in some whole seconds of CLOCK_MONOTONIC.
 *
 * A series is a byte for its kind, a lock's id or else a name, and then periods up to the end of
 * its bytes. Context: async-signal-safe; what is read is untrusted. */
#ifndef FLR_FORMAT_TOTALS_H
#define FLR_FORMAT_TOTALS_H

#include "recorder/text/bytes.h"

enum flr_total_kind {
    FLR_TOTAL_ZONE,
    FLR_TOTAL_FRAME,
    FLR_TOTAL_WAIT,
    FLR_TOTAL_HOLD,
    FLR_TOTAL_PLOT,
    FLR_TOTAL_KINDS
};

extern const char *const flr_total_kind_names[FLR_TOTAL_KINDS];

#define FLR_TOTAL_BUCKETS 32
#define FLR_TOTAL_NAME_BYTES 500
#define FLR_MOST_SERIES_HEAD_BYTES (1 + FLR_MAX_VARINT_BYTES + FLR_TOTAL_NAME_BYTES)
#define FLR_MOST_PERIOD_BYTES ((7 + FLR_TOTAL_BUCKETS) * (size_t)FLR_MAX_VARINT_BYTES)

struct flr_series {
    enum flr_total_kind kind;
    bool is_others; /* the sum of the sources that had no room of their own */
    bool is_brief;  /* its periods are packed tighter, and may lack histograms */
    uint64_t lock;
    struct flr_text name;
    uint64_t end_second; /* of the last period that was put or read */
};

/* Values that are not finite are counted, and leave the range as it is. */
struct flr_plot_range {
    double least;
    double most;
    double last;
    uint64_t last_ns; /* 0 while there is no value */
};

struct flr_period {
    uint64_t second;
    uint64_t seconds;
    uint64_t count;
    bool is_partial; /* some events may be missing from it */
    bool lacks_histogram;
    uint64_t total_ns;
    uint64_t max_ns;
    struct flr_plot_range range;
    uint64_t used_buckets; /* a bit for each; the others hold garbage */
    uint64_t buckets[FLR_TOTAL_BUCKETS];
};

/* Bucket n counts the lengths from 4^n ns. */
static inline unsigned flr_total_bucket(uint64_t length_ns)
{
    return flr_rough_log2(length_ns | 1) / 2 % FLR_TOTAL_BUCKETS;
}

static inline void flr_widen_range(struct flr_plot_range *range, struct flr_plot_range by)
{
    if (range->last_ns == 0) {
        *range = by;
    } else if (by.last_ns != 0) {
        range->least = by.least < range->least ? by.least : range->least;
        range->most = by.most > range->most ? by.most : range->most;
        range->last = by.last_ns >= range->last_ns ? by.last : range->last;
        range->last_ns = by.last_ns >= range->last_ns ? by.last_ns : range->last_ns;
    }
}

/* Leaves it with no events, and its buckets as they are. */
void flr_period_reset(struct flr_period *period, uint64_t second, uint64_t seconds);

/* Adds the figures, and leaves the sum's time as it is. */
void flr_period_add(struct flr_period *sum, const struct flr_period *period);

void flr_put_series(struct flr_bytes *bytes, struct flr_series *series);

/* Only a brief series may be given one that lacks its histogram. */
void flr_put_period(struct flr_bytes *bytes, struct flr_series *series,
                    const struct flr_period *period);

void flr_get_series(struct flr_cursor *cursor, struct flr_series *series);

/* False at the end, or if it makes no sense. */
bool flr_get_period(struct flr_cursor *cursor, struct flr_series *series,
                    struct flr_period *period);

/* What a dump's TOTALS frame begins with. Each series follows with its size. */
struct flr_totals_head {
    uint64_t since_ns; /* no period reaches outside these two */
    uint64_t until_ns; /* the time of its rows, too */
    uint64_t thread;
};

void flr_put_totals_head(struct flr_bytes *bytes, struct flr_totals_head head);
struct flr_totals_head flr_get_totals_head(struct flr_cursor *cursor);

/* The members of a row's `flightrec` object. */
void flr_put_totals_row(struct flr_bytes *extra, struct flr_totals_head head,
                        const struct flr_series *series, const struct flr_period *period);

#define FLR_TOTALS_ROW_BYTES (6 * FLR_TOTAL_NAME_BYTES + 1200)

#endif
