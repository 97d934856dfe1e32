#include "recorder/history/demand.h"

#include "recorder/history/journal.h"
#include "runtime/base/hash.h"

#define MARGIN 1.2

enum {
    RANKS = 1 << FLR_SKETCH_BITS,
    OLDER_PERIODS = 7, /* the hour before the window, at its coarsest, weighs as so many seconds */
    SERIES_BYTES = sizeof(struct flr_journal_head) + 2,
    LOCK_ID_BYTES = 7,
    PLOT_PERIOD_BYTES = 32
};

static void add_to(struct flr_sketch *sketch, uint64_t hash)
{
    uint8_t *rank = &sketch->ranks[hash % RANKS];
    *rank = (uint8_t)flr_max(*rank, 1U + (unsigned)__builtin_clzll(hash | RANKS));
}

/* Under some hundreds it gives too many, which does no harm here. */
static double count_of(const struct flr_sketch *sketch)
{
    uint64_t sum = 0;
    for (size_t index = 0; index < RANKS; index++) {
        sum += FLR_BIT(32) >> flr_min(sketch->ranks[index], 32);
    }
    return MARGIN * 0.72 * RANKS * RANKS * (double)FLR_BIT(32) / (double)sum;
}

void flr_meter_source(struct flr_demand_meter *meter, uint64_t key, uint64_t second)
{
    meter->first_second = meter->first_second != 0 ? meter->first_second : second + 1;
    add_to(&meter->names, flr_hash(&key, sizeof key, 0));
    add_to(&meter->periods, flr_hash(&key, sizeof key, flr_scatter(second)));
}

static uint64_t varint_bytes(uint64_t value)
{
    return flr_rough_log2(value | 1) / 7 + 1;
}

void flr_meter_sample(struct flr_demand_meter *meter, const struct flr_series *series,
                      const struct flr_period *period)
{
    meter->samples++;
    meter->name_bytes += flr_max(series->name.length, LOCK_ID_BYTES);
    meter->period_bytes += series->kind == FLR_TOTAL_PLOT ? PLOT_PERIOD_BYTES
                                                          : varint_bytes(4 * period->count) +
                                                                2 * varint_bytes(period->total_ns);
}

struct flr_demand flr_read_meter(struct flr_demand_meter *meter, uint64_t second,
                                 uint64_t window_seconds)
{
    if (meter->samples == 0 || meter->first_second == 0) {
        return meter->earlier;
    }
    uint64_t seconds = flr_excess(second + 1, meter->first_second) + 1;
    double names = count_of(&meter->names);
    double periods = count_of(&meter->periods) * (double)window_seconds /
                         (double)flr_min(seconds, window_seconds) +
                     OLDER_PERIODS * names;
    double name_bytes = names * (double)meter->name_bytes / (double)meter->samples;
    double period_bytes = periods * (double)meter->period_bytes / (double)meter->samples;
    struct flr_demand present = {(uint64_t)(names * SERIES_BYTES + name_bytes + period_bytes),
                                 (uint64_t)names, (uint64_t)name_bytes};
    struct flr_demand most = {flr_max(present.journal_bytes, meter->earlier.journal_bytes),
                              flr_max(present.names, meter->earlier.names),
                              flr_max(present.name_bytes, meter->earlier.name_bytes)};
    if (seconds > window_seconds) {
        *meter = (struct flr_demand_meter){.earlier = present};
    }
    return most;
}
