/* sweep_area.h: where the sweep posts its table of threads. Context: async-signal-safe. */
#ifndef FLR_REGION_SWEEP_AREA_H
#define FLR_REGION_SWEEP_AREA_H

#include "recorder/region/double_buffer.h"
#include "runtime/base/system.h"

#define FLR_MAX_SWEEP_ROOM_BYTES (2560 * FLR_KIB)

/* A recording that is to be small has a small area too. */
static inline size_t flr_sweep_area_bytes(uint64_t buffer_bytes)
{
    return 2 * flr_min(flr_round_up(buffer_bytes / 4, 64 * FLR_KIB), FLR_MAX_SWEEP_ROOM_BYTES);
}

static inline struct flr_double_buffer flr_sweep_area_at(void *memory, uint64_t buffer_bytes)
{
    return flr_double_buffer_over(memory, flr_sweep_area_bytes(buffer_bytes) / 2);
}

#endif
