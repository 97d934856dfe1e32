#include "recorder/watcher/parents.h"

#include "recorder/region/child_ends.h"
#include "recorder/watcher/ending.h"
#include "recorder/watcher/strays.h"

#include <sys/wait.h>
#include <unistd.h>

enum {
    REPORTS = 4096
};

static struct report {
    uint64_t time_ns;
    uint32_t pid;
    int status;
    uid_t user; /* the parent's */
} reports[REPORTS];

void flr_hear_parent(const struct flr_process *parent)
{
    static uint32_t count;
    struct flr_child_ends *children = flr_child_ends_after(parent->recording.watch);
    if (!parent->has_our_ids || !parent->has_our_clock ||
        !atomic_load(&children->has_unposted_totals)) {
        return;
    }
    atomic_store(&children->has_unposted_totals, 0);
    for (struct flr_child_end *end = children->ends; end < children->ends + FLR_CHILD_ENDS; end++) {
        uint64_t both = atomic_load(&end->pid_and_status);
        uint64_t time_ns = atomic_load(&end->time_ns);
        if (both != 0 && atomic_compare_exchange_strong(&end->pid_and_status, &both, 0)) {
            if (WIFSIGNALED((int)(uint32_t)both)) {
                flr_suspect_strays();
            }
            reports[count++ % REPORTS] =
                (struct report){time_ns, (uint32_t)(both >> 32), (int)(uint32_t)both, parent->user};
        }
    }
}

/* Pids are used again, so it is the first since the recording began. Another user is not believed,
 * since it could have a kill pass for an exit. */
static const struct report *report_on(const struct flr_process *child)
{
    const struct report *first = NULL;
    for (const struct report *report = reports; report < reports + REPORTS; report++) {
        if (report->pid == child->pid &&
            report->time_ns >= flr_region_of(child)->identity.origin.ns &&
            (report->user == child->user || report->user == geteuid()) &&
            (!first || report->time_ns < first->time_ns)) {
            first = report;
        }
    }
    return first;
}

bool flr_ask_parents(uint32_t pid, struct flr_end *end)
{
    FLR_FOR_EACH_PROCESS (process) {
        flr_hear_parent(process);
    }
    bool is_awaited = false;
    FLR_FOR_EACH_PROCESS (process) {
        /* The parent of the program that was run is outside the tree. */
        if (process->pid != pid || process->stage != FLR_RUNNING || process->is_owner ||
            !process->has_our_clock) {
            continue;
        }
        const struct report *report = report_on(process);
        if (report) {
            flr_set_end(end, report->status);
        }
        is_awaited = !report && !atomic_load(&process->recording.watch->is_finished);
    }
    return is_awaited;
}
