#include "recorder/drain/timebase.h"

#include "runtime/base/system.h"

/* Differences stay below this, so that they convert between doubles and integers safely. */
#define MAX_SPAN (UINT64_C(1) << 61)
#define EXTRAPOLATION_NS (UINT64_C(1) << 50) /* 13 days */

static bool runs_forward(struct flr_clock_pair from, struct flr_clock_pair to)
{
    return to.ticks > from.ticks && to.ns > from.ns && to.ticks - from.ticks < MAX_SPAN &&
           to.ns < MAX_SPAN;
}

static double ns_per_tick(struct flr_clock_pair from, struct flr_clock_pair to)
{
    return (double)(to.ns - from.ns) / (double)(to.ticks - from.ticks);
}

static uint64_t bounded(double span)
{
    return span < (double)MAX_SPAN ? (uint64_t)span : MAX_SPAN;
}

void flr_timebase_init(struct flr_timebase *timebase, struct flr_clock_pair origin,
                       struct flr_clock_pair latest)
{
    *timebase = (struct flr_timebase){
        .origin = origin, .current = origin, .floor_ns = origin.ns, .steady_ns_per_tick = 1};
    flr_timebase_advance(timebase, latest);
}

void flr_timebase_advance(struct flr_timebase *timebase, struct flr_clock_pair now)
{
    timebase->previous = timebase->current;
    timebase->current = now;
    if (runs_forward(timebase->previous, now)) {
        timebase->span_ticks = now.ticks - timebase->previous.ticks;
        timebase->recent_ns_per_tick = ns_per_tick(timebase->previous, now);
    } else {
        /* The counter stood still or was reset. Count back from now, at the rate known so far. */
        timebase->span_ticks = 0;
        timebase->previous = now;
    }
    if (runs_forward(timebase->origin, now)) {
        timebase->steady_ns_per_tick = ns_per_tick(timebase->origin, now);
    } else {
        timebase->origin = now;
    }
}

void flr_timebase_extrapolate(struct flr_timebase *timebase)
{
    uint64_t ticks = bounded((double)EXTRAPOLATION_NS / timebase->steady_ns_per_tick);
    flr_timebase_advance(timebase,
                         (struct flr_clock_pair){timebase->current.ticks + ticks,
                                                 timebase->current.ns + EXTRAPOLATION_NS});
}

uint64_t flr_timebase_outlier_ns(const struct flr_timebase *timebase, uint64_t ticks)
{
    if (ticks >= timebase->previous.ticks) {
        return timebase->current.ns;
    }
    uint64_t back_ns =
        bounded((double)(timebase->previous.ticks - ticks) * timebase->steady_ns_per_tick);
    return flr_max(flr_excess(timebase->previous.ns, back_ns), timebase->floor_ns);
}
