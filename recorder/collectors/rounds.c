#include "recorder/collectors/rounds.h"

#include "recorder/collectors/collectors.h"
#include "recorder/collectors/profile.h"

#define MOST_HALVINGS 6
/* The kernel stamps a record before it publishes it, so a round stays this far behind. */
#define LAG_NS FLR_NS_PER_MS

struct flr_machine flr_machine = {"", FLR_NS_PER_S};

/* On a grid, so that the watcher makes the readings of all its processes at one wake-up. */
static uint64_t next_reading_ns(uint64_t time_ns)
{
    uint64_t step_ns = flr_max(flr_machine.reading_period_ns / 2, 1);
    return (time_ns + flr_machine.reading_period_ns + step_ns / 2) / step_ns * step_ns;
}

void flr_rounds_begin(struct flr_rounds *rounds)
{
    const bool *collects = rounds->settings->collects;
    uint64_t time_ns = flr_monotonic_ns();
    if (collects[FLR_COLLECT_TOPOLOGY] && !rounds->has_topology) {
        flr_topology_read(flr_machine.root, time_ns);
    }
    if (collects[FLR_COLLECT_SYSTEM]) {
        flr_system_begin(&rounds->system, flr_machine.root, rounds->pid, time_ns);
    }
    if (collects[FLR_COLLECT_POWER]) {
        flr_power_begin(&rounds->power, flr_machine.root, time_ns);
    }
    bool reads = collects[FLR_COLLECT_SYSTEM] || collects[FLR_COLLECT_POWER];
    rounds->reading_due_ns = reads ? next_reading_ns(time_ns) : FLR_FOREVER;
    rounds->readings_passed = 0;
    rounds->profile =
        flr_wants_profile(rounds->settings)
            ? flr_profile_begin(rounds->settings, rounds->pid, rounds->descriptors_error)
            : NULL;
}

static void take_readings(struct flr_rounds *rounds, uint64_t time_ns, uint32_t thinning)
{
    const bool *collects = rounds->settings->collects;
    rounds->reading_due_ns = next_reading_ns(time_ns);
    if (++rounds->readings_passed < thinning &&
        !(collects[FLR_COLLECT_SYSTEM] && flr_system_has_unposted_totals(&rounds->system))) {
        return;
    }
    rounds->readings_passed = 0;
    if (collects[FLR_COLLECT_SYSTEM]) {
        flr_system_read(&rounds->system, time_ns);
    }
    if (collects[FLR_COLLECT_POWER]) {
        flr_power_read(&rounds->power, time_ns);
    }
}

uint64_t flr_make_round(struct flr_rounds *rounds, enum flr_round kind, uint32_t silent_segments)
{
    /* Once the program has gone silent, each sixteenth of the buffer that the collectors fill
     * halves their rate, so that they leave its last activity in there. */
    uint32_t thinning = 1U << flr_min(silent_segments, MOST_HALVINGS);
    bool settles = kind != FLR_USUAL_ROUND;
    uint64_t time_ns = flr_monotonic_ns() - (rounds->profile && !settles ? LAG_NS : 0);
    struct flr_profile_round round = {time_ns, thinning, flr_machine.reading_period_ns, settles};
    uint64_t wait_ns = rounds->profile ? flr_profile_poll(rounds->profile, round) : FLR_FOREVER;
    if (kind == FLR_LAST_ROUND || time_ns >= rounds->reading_due_ns) {
        take_readings(rounds, time_ns, kind == FLR_LAST_ROUND ? 1 : thinning);
    }
    return rounds->reading_due_ns != FLR_FOREVER
               ? flr_min(wait_ns, rounds->reading_due_ns - time_ns)
               : wait_ns;
}

void flr_rounds_end(struct flr_rounds *rounds)
{
    if (rounds->profile) {
        flr_profile_end(rounds->profile);
    }
    rounds->profile = NULL;
}
