/* usage.c: resources that are at their limits, and memory that grew fast.
 * A cache that fills grows as a leak does, so growth is a finding only beside a kill or a limit. */
#include "analyzer/analyses/postmortem/findings/findings.h"

#define NEAR_SHARE 20 /* of the limit, at most, is left */
#define NEAR_COUNT 2
#define LEAST_GROWTH_BYTES (64 * FLR_MIB)
#define SHORTEST_TAIL_NS (500 * FLR_NS_PER_MS)

/* Between points, the level is taken to move evenly. */
static double level_at(const struct flr_usage_row *usage, uint64_t time_ns)
{
    const struct flr_resident_point *later = &usage->resident[usage->resident_count - 1];
    while (later > usage->resident + 1 && later[-1].time_ns > time_ns) {
        later--;
    }
    double share = (double)flr_excess(time_ns, later[-1].time_ns) /
                   (double)(later->time_ns - later[-1].time_ns);
    return (double)later[-1].bytes + share * ((double)later->bytes - (double)later[-1].bytes);
}

/* The rise must be large for its level, above earlier peaks as a collected heap's is not, and still
 * under way. Of several, the square of the growth over the time leaves out a flat beginning. */
static bool find_fast_rise(const struct flr_usage_row *usage, bool may_have_stopped,
                           struct grown_memory *rise)
{
    double best = 0;
    uint64_t peak = 0;
    for (uint64_t i = 0; i + 1 < usage->resident_count; i++) {
        struct flr_resident_point onset = usage->resident[i];
        struct flr_resident_point last = usage->resident[usage->resident_count - 1];
        uint64_t growth = flr_excess(last.bytes, onset.bytes);
        uint64_t span_ns = last.time_ns - onset.time_ns;
        uint64_t tail_ns = flr_max(span_ns / 4, SHORTEST_TAIL_NS);
        double lately = (double)last.bytes - level_at(usage, flr_excess(last.time_ns, tail_ns));
        double steepness = (double)growth * (double)growth / (double)span_ns;
        peak = flr_max(peak, onset.bytes);
        if (growth >= flr_max(LEAST_GROWTH_BYTES, onset.bytes / 2) &&
            flr_excess(last.bytes, peak) >= growth / 2 &&
            (may_have_stopped || lately >= (double)growth / 10) && steepness > best) {
            best = steepness;
            *rise = (struct grown_memory){.name = "process.resident",
                                          .age_ns = span_ns,
                                          .growth_bytes = growth,
                                          .last_bytes = last.bytes,
                                          .is_fast = true};
        }
    }
    return best > 0;
}

/* A healthy program's heap fills, and its readings move with its load. */
static void excuse_changes(struct diagnosis *diagnosis, bool has_failed)
{
    size_t kept = 0;
    for (size_t i = 0; i < diagnosis->pools.count; i++) {
        struct grown_pool pool = diagnosis->pools.items[i];
        *(is_whole_heap(&pool) ? &diagnosis->filling_heap : &diagnosis->pools.items[kept++]) = pool;
    }
    diagnosis->pools.count = kept;
    kept = 0;
    for (size_t i = 0; i < diagnosis->memory.count; i++) {
        struct grown_memory memory = diagnosis->memory.items[i];
        *(memory.limit_bytes == 0 ? &diagnosis->rising_memory : &diagnosis->memory.items[kept++]) =
            memory;
    }
    diagnosis->memory.count = kept;
    kept = 0;
    for (size_t i = 0; i < diagnosis->plots.count; i++) {
        if (has_failed || !diagnosis->plots.items[i].is_collected) {
            diagnosis->plots.items[kept++] = diagnosis->plots.items[i];
        }
    }
    diagnosis->plots.count = kept;
}

static bool is_near(uint64_t used, uint64_t limit)
{
    return used != 0 && limit != 0 &&
           flr_excess(limit, used) <= flr_max(limit / NEAR_SHARE, NEAR_COUNT);
}

/* Returns whether one is a limit on memory. */
static bool find_limits(const struct target *target, struct diagnosis *diagnosis)
{
    const struct flr_usage_row *usage = &target->capture->thread_states.usage;
    bool lacks_memory = false;
    for (enum flr_resource resource = 0; resource < FLR_RESOURCE_COUNT; resource++) {
        struct near_limit near = {resource, usage->uses[resource], 0};
        if (!is_near(near.use.used, near.use.limit)) {
            near.use.used = near.use.peak;
            near.age_ns = flr_excess(usage->time_ns, near.use.peak_ns);
        }
        if (is_near(near.use.used, near.use.limit)) {
            *ARRAY_ADD_IN(target->arena, diagnosis->limits) = near;
            lacks_memory |= is_memory(resource);
        }
    }
    return lacks_memory;
}

void find_usage(const struct target *target, struct diagnosis *diagnosis)
{
    const struct start *start = &target->capture->start;
    bool lacks_memory = find_limits(target, diagnosis) || start->oom_kill;
    struct grown_memory rise;
    if (diagnosis->memory.count == 0 &&
        find_fast_rise(&target->capture->thread_states.usage, lacks_memory, &rise)) {
        *ARRAY_ADD_IN(target->arena, diagnosis->memory) = rise;
    }
    if (may_have_been_killed(target->capture) || lacks_memory) {
        find_memory_holder(target, diagnosis, lacks_memory);
    } else {
        excuse_changes(diagnosis, is_crash(target->capture) || diagnosis->slow != NULL ||
                                      start->exit_status != 0);
    }
}
