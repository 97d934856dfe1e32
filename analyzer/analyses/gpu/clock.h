/* clock.h: turns the ticks of one GPU context into the capture's nanoseconds. */
#ifndef FLR_ANALYZER_ANALYSES_GPU_CLOCK_H
#define FLR_ANALYZER_ANALYSES_GPU_CLOCK_H

#include "recorder/format/event.h"

struct gpu_clock {
    double period; /* nanoseconds a tick */
    int64_t offset_ns;
    bool calibrated;      /* then the rest takes the place of the offset */
    double anchor_gpu_ns; /* the two clocks at one instant */
    double anchor_cpu_ns;
    double rate;
};

#define GPU_CLOCK_UNSET ((struct gpu_clock){.period = 1, .rate = 1})

/* Takes a gpu.context, gpu.time_sync or gpu.calibration. */
void gpu_clock_adjust(struct gpu_clock *clock, const struct flr_event *event);

/* Converts the event's `gpu_time`. */
int64_t gpu_clock_read(const struct gpu_clock *clock, const struct flr_event *event);

#endif
