/* spinners.c: a stop that meets a call has to be undone, which keeps the thread traced for longer.
 * So a thread must have neither blocked nor read or written a byte for some looks, and must just
 * have run its own code.
 */
#include "recorder/watcher/spinners.h"

#include "recorder/os/small_file.h"
#include "recorder/os/thread_state.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <errno.h>

/* Each stop could meet the very moment at which the spin ends, so they get rarer as it lasts. */
#define FIRST_QUIET_NS (400 * FLR_NS_PER_MS)
#define LONGEST_QUIET_NS (2 * FLR_NS_PER_S)

enum {
    SPINNERS = 1021 /* two threads that share a place only keep each other from being stopped */
};

static struct spinner {
    uint32_t task;
    uint64_t activity;
    uint64_t due_ns;
    uint64_t quiet_ns;
    uint64_t user_ticks; /* as the probe began */
} spinners[SPINNERS];

static struct flr_task task_of(const struct flr_probe *probe)
{
    return flr_task_of_process(probe->task, probe->task);
}

/* A sum that grows when the thread blocks, and when a read or a write of its own moves data; or
 * FLR_NO_NUMBER. */
static uint64_t activity_of(const struct flr_task *task)
{
    char text[256];
    flr_read_small_file(task->folder, "io", text, sizeof text);
    uint64_t read_bytes = flr_number_after(text, "rchar:");
    uint64_t times_blocked = flr_times_blocked(task);
    return read_bytes != FLR_NO_NUMBER && times_blocked != FLR_NO_NUMBER
               ? read_bytes + flr_number_after(text, "wchar:") + times_blocked
               : FLR_NO_NUMBER;
}

static bool begin_if_due(struct flr_probe *probe)
{
    struct spinner *spinner = &spinners[probe->task % SPINNERS];
    struct flr_task task = task_of(probe);
    uint64_t activity = activity_of(&task);
    uint64_t now_ns = flr_monotonic_ns();
    if (spinner->task != probe->task || spinner->activity != activity ||
        activity == FLR_NO_NUMBER) {
        *spinner =
            (struct spinner){probe->task, activity, now_ns + FIRST_QUIET_NS, FIRST_QUIET_NS, 0};
    }
    if (now_ns < spinner->due_ns) {
        errno = EBUSY;
        return false;
    }
    spinner->user_ticks = flr_user_ticks(&task);
    return flr_probe_by_ptrace.begin(probe);
}

static bool stop_once_in_own_code(struct flr_probe *probe, const struct flr_unwind_source *source)
{
    struct spinner *spinner = &spinners[probe->task % SPINNERS];
    struct flr_task task = task_of(probe);
    if (spinner->task != probe->task || flr_monotonic_ns() < spinner->due_ns ||
        flr_user_ticks(&task) == spinner->user_ticks || activity_of(&task) != spinner->activity) {
        return false;
    }
    bool is_taken = flr_probe_by_ptrace.poll(probe, source);
    spinner->activity += is_taken; /* the stop counts as one time blocked */
    spinner->due_ns = flr_monotonic_ns() + spinner->quiet_ns;
    spinner->quiet_ns = flr_min(2 * spinner->quiet_ns, LONGEST_QUIET_NS);
    return is_taken;
}

static void end_probe(struct flr_probe *probe)
{
    flr_probe_by_ptrace.end(probe);
}

/* It chooses its own moment, so the sweep is to poll it as it does those that cannot interrupt. */
const struct flr_probe_method flr_probe_of_spinners = {begin_if_due, stop_once_in_own_code,
                                                       end_probe, false};
