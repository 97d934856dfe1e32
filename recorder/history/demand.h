/* demand.h: estimates the room that the window's totals would take if none went to "others".
 * Context: async-signal-safe. */
#ifndef FLR_HISTORY_DEMAND_H
#define FLR_HISTORY_DEMAND_H

#include "recorder/format/totals.h"

#define FLR_SKETCH_BITS 8

/* With a margin for the estimate's error. */
struct flr_demand {
    uint64_t journal_bytes;
    uint64_t names;
    uint64_t name_bytes;
};

/* Counts distinct keys as HyperLogLog does, to about 7%. */
struct flr_sketch {
    uint8_t ranks[1U << FLR_SKETCH_BITS];
};

/* It begins again after each window. All zero at first. */
struct flr_demand_meter {
    struct flr_demand earlier; /* of the window before */
    uint64_t first_second;     /* plus 1; or 0 while it has counted nothing */
    struct flr_sketch names;
    struct flr_sketch periods;
    uint64_t samples; /* the next two are sums over these */
    uint64_t name_bytes;
    uint64_t period_bytes;
};

/* A source had an event in this second. It may be told so any number of times. */
void flr_meter_source(struct flr_demand_meter *meter, uint64_t key, uint64_t second);

/* From these it learns how large names and periods are. */
void flr_meter_sample(struct flr_demand_meter *meter, const struct flr_series *series,
                      const struct flr_period *period);

/* The more of the last window's and this one's, were that to go on as it has. */
struct flr_demand flr_read_meter(struct flr_demand_meter *meter, uint64_t second,
                                 uint64_t window_seconds);

#endif
