/* spinners.c: a periodic look is too short to see that a thread spins, so this carries the evidence
 * from one look to the next. */
#include "recorder/watcher/spinners.h"

#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <errno.h>

/* Each stop could meet the very moment at which the spin ends, so they get rarer as it lasts. It is
 * measured by the thread's user time, since to wait for a CPU is no evidence of a spin. */
enum {
    FIRST_QUIET_TICKS = 40,
    LONGEST_QUIET_TICKS = 200,
    SPINNERS = 1021 /* two threads that share a place only keep each other from being stopped */
};

static struct spinner {
    uint32_t task;
    uint64_t activity;
    struct flr_ticks first; /* as the spin was first seen, or last probed */
    uint64_t quiet_ticks;
} spinners[SPINNERS];

static bool begin_if_due(struct flr_probe *probe)
{
    if (!flr_probe_by_ptrace.begin(probe)) {
        return false;
    }
    struct spinner *spinner = &spinners[probe->task % SPINNERS];
    struct flr_spin *spin = &probe->spin;
    if (spinner->task != probe->task || spinner->activity != spin->activity) {
        *spinner = (struct spinner){probe->task, spin->activity, spin->last, FIRST_QUIET_TICKS};
    }
    if (spin->last.user - spinner->first.user < spinner->quiet_ticks) {
        flr_probe_by_ptrace.end(probe);
        errno = EBUSY;
        return false;
    }
    spin->first = spinner->first;
    spin->due_ns = flr_monotonic_ns();
    spin->chances = 0;
    return true;
}

static bool poll_and_pace(struct flr_probe *probe, const struct flr_unwind_source *source)
{
    struct spinner *spinner = &spinners[probe->task % SPINNERS];
    bool is_taken = flr_probe_by_ptrace.poll(probe, source);
    if (spinner->task == probe->task && (is_taken || probe->spin.is_given_up)) {
        spinner->activity += is_taken; /* the stop counts as one time blocked */
        spinner->first = probe->spin.last;
        spinner->quiet_ticks = flr_min(2 * spinner->quiet_ticks, LONGEST_QUIET_TICKS);
    }
    return is_taken;
}

static void end_probe(struct flr_probe *probe)
{
    flr_probe_by_ptrace.end(probe);
}

const struct flr_probe_method flr_probe_of_spinners = {begin_if_due, poll_and_pace, end_probe};
