#include "recorder/session/reaping.h"

#include "recorder/os/signals.h"
#include "recorder/region/child_ends.h"
#include "recorder/region/recording.h"
#include "recorder/region/words_area.h"

#include <errno.h>
#include <sys/wait.h>

void flr_preload_after_wait_(int pid, int status)
{
    const struct flr_recording *recording =
        WIFEXITED(status) || WIFSIGNALED(status) ? flr_recording_enter_if_begun() : NULL;
    if (!recording) {
        return;
    }
    int saved_errno = errno;
    struct flr_watch_area *area = recording->watch;
    if (area) {
        struct flr_child_ends *children = flr_child_ends_after(area);
        struct flr_child_end *end =
            &children->ends[atomic_fetch_add(&children->count, 1) % FLR_CHILD_ENDS];
        atomic_store(&end->pid_and_status, 0);
        atomic_store(&end->time_ns, flr_monotonic_ns());
        atomic_store(&end->pid_and_status, (uint64_t)pid << 32 | (uint32_t)status);
        atomic_store(&children->has_unposted_totals, 1);
    }
    if (WIFEXITED(status) ? WEXITSTATUS(status) != 0 : !flr_is_ordinary_end(WTERMSIG(status))) {
        flr_post_child_failure(&recording->backing.region, (uint32_t)pid, status,
                               flr_monotonic_ns());
    }
    flr_recording_leave();
    errno = saved_errno;
}
