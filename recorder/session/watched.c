#include "recorder/session/watched.h"

#include "recorder/collectors/collectors.h"
#include "recorder/drain/drainer.h"
#include "recorder/os/per_process.h"
#include "recorder/output/stream/stream.h"
#include "recorder/session/announcement.h"

#include <sys/syscall.h>
#include <unistd.h>

/* The largest ring holds about this much of a flood. */
#define LATE_NS (50 * FLR_NS_PER_MS)
#define SIGNAL_PATIENCE_NS (250 * FLR_NS_PER_MS)
#define SILENCE_NS FLR_NS_PER_S /* a watcher shows twice as often that it is alive */
#define LONGEST_WAIT_NS (30 * FLR_NS_PER_S)
#define GLANCE_NS (FLR_NS_PER_MS / 5)

static FLR_PER_PROCESS flr_word rung_ns; /* when the doorbell was last found clear */
static FLR_PER_PROCESS _Atomic bool has_passed_signal;

static void ring(struct flr_watch_area *area)
{
    if (atomic_load(&area->doorbell) == 0) {
        FLR_POKE(&rung_ns, flr_monotonic_ns());
        flr_watch_area_ring(area);
    }
}

bool flr_watched_call(struct flr_watch_area *area, const struct flr_runtime *runtime)
{
    FLR_POKE(&area->claims, FLR_PEEK(&runtime->claims));
    FLR_POKE(&area->denials, FLR_PEEK(&runtime->pool.denials));
    ring(area);
    return FLR_PEEK(&area->is_drained) &&
           flr_excess(flr_monotonic_ns(), FLR_PEEK(&rung_ns)) < LATE_NS;
}

bool flr_watcher_is_alive(const struct flr_recording *recording)
{
    if (!flr_is_served_by_watcher(recording)) {
        return false;
    }
    uint64_t alive_ns = flr_max(FLR_PEEK(&recording->watch->alive_ns),
                                recording->backing.region.identity.origin.ns);
    ring(recording->watch);
    return flr_excess(flr_monotonic_ns(), alive_ns) < SILENCE_NS;
}

bool flr_watched_pass_signal(const struct flr_recording *recording, uint64_t time_ns)
{
    if (!flr_is_served_by_watcher(recording)) {
        return false;
    }
    flr_word *request = &recording->watch->signalled_ns;
    FLR_POKE(&recording->watch->signalled_thread, flr_thread_id());
    atomic_store(request, time_ns);
    atomic_store(&has_passed_signal, true);
    bool is_alive = flr_watcher_is_alive(recording);
    while (is_alive && atomic_load(request) != 0 &&
           flr_monotonic_ns() - time_ns < SIGNAL_PATIENCE_NS) {
        flr_sleep(GLANCE_NS);
    }
    return atomic_exchange(request, 0) == 0;
}

/* On a busy machine, a watcher may be silent for long only because it waits for a CPU or a disk. */
static bool will_answer(const struct flr_recording *recording)
{
    return flr_watcher_is_alive(recording) || flr_watcher_is_at_work() ||
           flr_watcher_is_alive(recording);
}

static void flush_within(const struct flr_recording *recording, uint64_t timeout_ns)
{
    struct flr_watch_area *area = recording->watch;
    uint32_t turn = atomic_fetch_add(&area->flushes_asked, 1) + 1;
    uint64_t deadline_ns = flr_monotonic_ns() + timeout_ns;
    for (uint64_t nap_ns = GLANCE_NS; (int32_t)(turn - atomic_load(&area->flushes_done)) > 0 &&
                                      will_answer(recording) && flr_monotonic_ns() < deadline_ns;
         nap_ns = flr_min(nap_ns + nap_ns / 4, LATE_NS)) {
        flr_sleep(nap_ns);
    }
}

void flr_watched_begin(struct flr_recording *recording, bool is_fork)
{
    struct flr_backing *backing = &recording->backing;
    recording->watch = NULL;
    if (backing->descriptor < 0) {
        return;
    }
    const struct flr_settings *settings = &recording->settings;
    int stream = recording->threadless && flr_has_stream(settings) && flr_watcher_can_stream()
                     ? flr_stream_open(settings)
                     : -1;
    struct flr_announcement announcement = {.is_fork = is_fork,
                                            .has_threads = !recording->threadless,
                                            .samples_itself = recording->samples_itself};
    if (flr_announce(announcement, settings, backing->descriptor, stream) == 0) {
        recording->watch = backing->region.watch_area;
    }
    syscall(SYS_close, backing->descriptor);
    backing->descriptor = -1;
    if (stream >= 0) {
        syscall(SYS_close, stream);
    }
    if (flr_is_served_by_watcher(recording)) {
        recording->trigger = &recording->watch->trigger;
        flr_drainer_share_holds(&recording->watch->holds);
    }
    /* These are to have the program's first moments. */
    if (stream >= 0 && recording->watch) {
        flush_within(recording, LONGEST_WAIT_NS);
    } else if (!is_fork && flr_wants_profile(settings)) {
        flr_watched_flush(recording);
    }
}

void flr_watched_flush(const struct flr_recording *recording)
{
    if (flr_is_served_by_watcher(recording)) {
        flush_within(recording, SILENCE_NS);
    }
}

void flr_watched_end(const struct flr_recording *recording, enum flr_ending ending)
{
    if (flr_is_served_by_watcher(recording) &&
        (flr_has_stream(&recording->settings) || recording->settings.slow.count != 0 ||
         atomic_load(&has_passed_signal) || recording->trigger->time_ns != 0)) {
        atomic_store(&recording->watch->is_ending, ending);
        flush_within(recording, LONGEST_WAIT_NS);
        atomic_store(&recording->watch->is_ending, FLR_NOT_ENDING);
    }
}
