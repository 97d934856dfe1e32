#include "recorder/session/components.h"

#include "recorder/budget/budget.h"
#include "recorder/collectors/collectors.h"
#include "recorder/collectors/own_timers.h"
#include "recorder/crash/crash_dump.h"
#include "recorder/crash/handler.h"
#include "recorder/crash/policy.h"
#include "recorder/drain/drainer.h"
#include "recorder/options/preload_mode.h"
#include "recorder/os/altstack.h"
#include "recorder/os/own_stack.h"
#include "recorder/os/per_process.h"
#include "recorder/os/say.h"
#include "recorder/os/threads.h"
#include "recorder/output/dump/dump.h"
#include "recorder/output/recovery/recovery.h"
#include "recorder/output/stream/stream.h"
#include "recorder/region/retired.h"
#include "recorder/region/warnings.h"
#include "recorder/session/address_space.h"
#include "recorder/session/announcement.h"
#include "recorder/session/children.h"
#include "recorder/session/exit_hook.h"
#include "recorder/session/last_words.h"
#include "recorder/session/monitor.h"
#include "recorder/session/requests.h"
#include "recorder/session/watched.h"
#include "recorder/stacks/module_watch.h"
#include "recorder/stacks/own_sweep.h"
#include "runtime/calls/inheritance.h"
#include "runtime/sites/rcu.h"
#include "runtime/sites/switch.h"

#include <errno.h>
#include <stdalign.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 5000,
    INLINE_STACK_BYTES = 128 * 1024
};

static struct flr_recording recording;
static struct flr_runtime *runtime;
static struct flr_drainer *drainer;
static struct flr_warnings warnings;
static bool has_buffer;
static FLR_PER_PROCESS struct flr_stream *stream;
static pthread_t drainer_thread;

/* With no drainer thread, the host's threads make the passes, one at a time. */
enum inline_drain {
    INLINE_OFF,
    INLINE_IDLE,
    INLINE_IN_PASS
};

static FLR_PER_PROCESS _Atomic enum inline_drain inline_drain;

static bool may_drain(void)
{
    return has_buffer = has_buffer || flr_backing_reserve_buffer(&recording.backing.region);
}

static void make_inline_pass(void *unused)
{
    (void)unused;
    bool is_ready = may_drain();
    if (is_ready && !flr_is_served_by_watcher(&recording)) {
        flr_drainer_pass(drainer, flr_monotonic_ns());
    } else if (is_ready && flr_drain_lock_try(recording.watch, FLR_HELD_BY_HOST)) {
        flr_drainer_pass_in_turn(drainer, flr_monotonic_ns());
        flr_drain_unlock(recording.watch);
    }
}

/* A handler that forked, exited or jumped in the middle of a pass would leave it half done. */
static void drain_inline(void)
{
    enum inline_drain idle = INLINE_IDLE;
    if (inline_drain != idle) {
        return;
    }
    struct flr_blocked_signals blocked;
    flr_block_signals(&blocked);
    if (atomic_compare_exchange_strong(&inline_drain, &idle, INLINE_IN_PASS)) {
        /* The thread may be a coroutine with a few KiB of stack, and a pass takes more. */
        static alignas(16) char stack[INLINE_STACK_BYTES];
        flr_run_on_stack(make_inline_pass, NULL, stack, sizeof stack);
        inline_drain = INLINE_IDLE;
    }
    flr_restore_signals(&blocked);
}

/* What the watcher cannot do for the process is done here, between its passes. */
static bool call_watcher(void)
{
    static _Atomic uint32_t released_tracks;
    struct flr_watch_area *area = recording.watch;
    if (inline_drain == INLINE_OFF || !area || !flr_watched_call(area, runtime)) {
        return false;
    }
    uint32_t released = FLR_PEEK(&area->released_tracks);
    if (atomic_exchange(&released_tracks, released) != released) {
        flr_altstack_reclaim();
    }
    flr_monitor_update_budget_if_due();
    return true;
}

static void start_inline_drain(void)
{
    flr_monitor_without_thread(&recording.backing.region, &runtime->pool);
    FLR_POKE(&recording.backing.region.header->has_no_drainer, 1);
    inline_drain = INLINE_IDLE;
    runtime->drain_here = drain_inline;
}

/* False if a pass is stuck. */
static bool stop_inline_drain(void)
{
    for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms++) {
        enum inline_drain seen = INLINE_IDLE;
        if (atomic_compare_exchange_strong(&inline_drain, &seen, INLINE_OFF) ||
            seen == INLINE_OFF) {
            return true;
        }
        flr_sleep(FLR_NS_PER_MS);
    }
    return false;
}

static void *run_drainer(void *unused)
{
    flr_altstack_provide();
    flr_drainer_run(drainer, flr_has_stream(&recording.settings));
    return unused;
}

static bool on_slow(void *own, const struct flr_slow *slow, uint64_t count, uint64_t now_ns)
{
    return flr_request_slow_dump(own, slow, count, now_ns);
}

static void after_pass(uint64_t buffer_head, uint64_t now_ns)
{
    flr_warn_after_pass(&warnings, &recording.backing, now_ns);
    if (recording.threadless) {
        flr_monitor_update_if_due(buffer_head, now_ns);
    } else {
        flr_stream_offer(stream, buffer_head);
        flr_monitor_wake_if_due(buffer_head, now_ns);
    }
}

/* Starts the three threads that a recording always has, or none. Returns 0 or an errno value. */
static int start_core_threads(void)
{
    int error = may_drain() ? flr_requests_start(&recording) : ENOSPC;
    if (error != 0) {
        return error;
    }
    recording.threadless = false;
    error = flr_monitor_start(&recording.backing.region, &runtime->pool);
    if (error == 0) {
        error = flr_start_own_thread(&drainer_thread, FLR_ROLE_DRAIN, run_drainer, NULL);
    }
    if (error != 0) {
        recording.threadless = true;
        flr_requests_stop();
        flr_monitor_stop();
    }
    return error;
}

/* The drainer goes first, since its last pass may ask for a dump of something slow. */
static void stop_core_threads(bool recording_goes_on)
{
    flr_drainer_quit(drainer);
    flr_join_own_thread(drainer_thread);
    recording.threadless = recording_goes_on;
    flr_requests_stop();
    flr_monitor_stop();
}

/* What a recording has beside its region. False without memory. */
static bool create_private_memory(void)
{
    const struct flr_region *region = &recording.backing.region;
    struct flr_drainer_hooks hooks = {.after_reaping = flr_altstack_reclaim,
                                      .after_pass = after_pass,
                                      .on_slow = on_slow,
                                      .user = &recording,
                                      .slow_rules = &recording.settings.slow};
    struct flr_runtime_memory memory = region->memory;
    memory.pool_units -= recording.backing.is_for_watcher ? FLR_WATCHER_POOL_UNITS : 0;
    runtime = flr_crash_dump_prepare(&recording) == 0 ? flr_runtime_create(&memory) : NULL;
    drainer = runtime ? flr_drainer_create(region, runtime, hooks) : NULL;
    if (!drainer) {
        return false;
    }
    warnings = (struct flr_warnings){0};
    has_buffer = !recording.backing.is_for_watcher;
    runtime->pid = region->identity.pid;
    flr_region_set_clock_of(region, runtime);
    runtime->set_up_thread = flr_altstack_provide;
    return true;
}

/* The runtime stays, since a thread may be inside an event. */
static void free_private_memory(void)
{
    if (drainer) {
        flr_drainer_destroy(drainer);
    }
    drainer = NULL;
    flr_crash_dump_unprepare();
}

/* No event has been recorded, so nobody holds an address in the region. */
static void undo_creation(void)
{
    flr_backing_remove_file(&recording.backing);
    munmap(recording.backing.region.header, recording.backing.region.bytes);
    if (recording.backing.descriptor >= 0) {
        close(recording.backing.descriptor);
    }
    free_private_memory();
}

/* The last step before a recording takes events, since the watcher may begin to drain at once. */
static void announce(bool is_fork)
{
    flr_watched_begin(&recording, is_fork);
    if (flr_is_served_by_watcher(&recording)) {
        runtime->released_tracks = &recording.watch->released_tracks;
        runtime->call_watcher = call_watcher;
    } else if (recording.threadless) {
        flr_collectors_do_without(&recording);
    }
}

static int report_failure(const char *step, int error)
{
    flr_say("cannot start: failed to %s: %s", step, flr_error_text(error));
    return -error;
}

int flr_components_create(const flr_options *options, bool is_programs_own)
{
    flr_say_init();
    int error = flr_settings_read(&recording.settings, options);
    if (error != 0) {
        return error;
    }
    recording.watch = NULL;
    bool is_under_run = flr_watcher_is_named() || flr_is_preloaded();
    recording.backing.is_for_watcher = flr_may_announce();
    flr_own_sweep_trust_filters(flr_watcher_filters());
    recording.threadless = !flr_may_start_own_threads() || (is_under_run && !is_programs_own);
    flr_dump_check_folder(&recording);
    if (!flr_fit_address_space(&recording)) {
        return -ENOMEM;
    }
    if (!flr_budget_start()) {
        return report_failure("find memory within the cgroup's limit", ENOMEM);
    }
    if ((error = flr_backing_create(&recording.backing, &recording.settings)) != 0) {
        return report_failure("map the region", -error);
    }
    if (!create_private_memory()) {
        undo_creation();
        return report_failure("set memory aside", ENOMEM);
    }
    flr_children_prepare(&recording);
    flr_place_own_threads(&recording.settings.cpus, runtime->memory.shortfalls);
    flr_requests_reset(&recording);
    if (!recording.threadless) {
        stream = flr_stream_start(&recording, flr_stream_open(&recording.settings));
        if ((error = start_core_threads()) != 0) {
            flr_stream_stop(&stream, true);
            undo_creation();
            return report_failure("start a thread", error);
        }
    }
    if (recording.threadless) {
        start_inline_drain();
    }
    recording.samples_itself = recording.threadless && recording.backing.is_for_watcher &&
                               flr_is_preloaded() &&
                               flr_collectors_need_timers(&recording.settings);
    announce(false);
    if (recording.threadless && !recording.watch) {
        flr_note_shortfall(runtime->memory.shortfalls, FLR_FACILITY_THREADS, EBUSY);
    }
    if (recording.threadless && flr_has_stream(&recording.settings) &&
        !(recording.watch && flr_watcher_can_stream())) {
        flr_stream_do_without(&recording.settings);
    }
    flr_requests_take_signal(&recording.settings);
    flr_crash_handler_install();
    flr_altstack_provide();
    return 0;
}

bool flr_components_have_threads(void)
{
    return !recording.threadless;
}

static void take_events(void)
{
    FLR_POKE(&recording.backing.region.header->making, 0);
    flr_last_words_begin(&recording.backing.region);
    flr_recording_open(&recording);
    flr_runtime_attach(runtime);
    flr_switch_announce();
    if (recording.samples_itself) {
        flr_own_timers_begin(recording.settings.sample_hz);
    }
}

void flr_components_begin(bool inherits_names)
{
    take_events();
    if (inherits_names) {
        struct flr_blocked_signals blocked;
        flr_block_signals(&blocked);
        flr_inheritance_record(runtime);
        flr_restore_signals(&blocked);
    }
    flr_rcu_probe();
    if (!flr_is_served_by_watcher(&recording)) {
        flr_recovery_start(&recording);
    }
    if (!recording.threadless) {
        flr_collectors_start(&recording);
    }
}

static bool create_again(void)
{
    if (flr_backing_inherit(&recording.backing, &recording.settings) != 0) {
        return false;
    }
    bool has_memory = create_private_memory();
    if (!has_memory) {
        undo_creation();
    }
    return has_memory;
}

bool flr_components_begin_again(void)
{
    bool is_fork = recording.backing.region.identity.pid != (uint32_t)getpid();
    if (is_fork) {
        flr_settings_inherit(&recording.settings, (uint32_t)getpid());
    }
    recording.settings.stream[0] = '\0'; /* opening it again would replace what it holds */
    recording.settings.stream_descriptor = 0;
    recording.watch = NULL;
    recording.backing.is_for_watcher = flr_may_announce();
    recording.samples_itself &= recording.backing.is_for_watcher;
    recording.threadless = true;
    if (!flr_fit_address_space(&recording)) {
        return false;
    }
    if (!create_again()) {
        flr_say("cannot go on recording: %s", flr_error_text(ENOMEM));
        return false;
    }
    flr_requests_reset(&recording);
    start_inline_drain();
    announce(is_fork);
    take_events();
    flr_inheritance_record(runtime);
    flr_children_announce(&recording);
    return true;
}

bool flr_components_note_fork(void)
{
    if (recording.watch) {
        atomic_fetch_add(&recording.watch->forks, 1);
    }
    return recording.watch != NULL;
}

bool flr_components_start_threads(void)
{
    if (recording.watch || !stop_inline_drain()) {
        return false;
    }
    flr_place_own_threads(&recording.settings.cpus, runtime->memory.shortfalls);
    if (start_core_threads() != 0) {
        start_inline_drain();
        return false;
    }
    runtime->drain_here = NULL;
    FLR_POKE(&recording.backing.region.header->has_no_drainer, 0);
    flr_collectors_start(&recording);
    return true;
}

void flr_components_stop_threads(void)
{
    flr_collectors_stop();
    stop_core_threads(true);
    flr_recovery_stop();
    flr_stream_stop(&stream, true);
    recording.watch = NULL; /* the watcher has been told to leave the draining alone */
    start_inline_drain();
    flr_note_shortfall(runtime->memory.shortfalls, FLR_FACILITY_THREADS, EBUSY);
}

void flr_components_abandon(void)
{
    flr_own_timers_end();
    drain_inline();
    stop_inline_drain();
    flr_recording_close();
}

static void free_recording(void)
{
    flr_drainer_share_holds(NULL);
    flr_region_retire(&recording.backing.region, &runtime->pool);
    flr_module_watch_end();
    free_private_memory();
}

bool flr_components_stop(bool with_exit_dump)
{
    flr_collectors_stop();
    flr_own_timers_end();
    flr_runtime_detach();
    if (!recording.threadless) {
        stop_core_threads(false);
    } else {
        if (recording.settings.slow.count != 0 || flr_has_stream(&recording.settings)) {
            drain_inline(); /* which may find something slow, or new modules */
        }
        flr_requests_end_without_thread(&recording, FLR_ENDING_IN_ORDER);
    }
    bool is_unused = stop_inline_drain();
    if (with_exit_dump && flr_is_preloaded()) {
        flr_exit_hook_dump(&recording, 0);
    } else if (!flr_crash_policy_attend_exit(&recording) && with_exit_dump &&
               recording.settings.exit_dump[0] != '\0') {
        flr_watched_flush(&recording);
        flr_dump_now(
            &recording, &(struct flr_dump_cause){.name = "exit", .thread = flr_thread_id()},
            (struct flr_dump_target){.path = recording.settings.exit_dump, .stopped = true});
    }
    flr_recovery_stop();
    is_unused &= flr_stream_stop(&stream, true);
    is_unused &= flr_recording_close();
    if (!flr_crash_policy_settle(&recording) && !flr_exit_is_left_to_watcher()) {
        flr_backing_remove_file(&recording.backing);
    }
    /* At an exit the kernel frees it all, for less. */
    is_unused &= !flr_exit_has_begun();
    if (is_unused) {
        free_recording();
    }
    return is_unused;
}

bool flr_components_free_if_unused(void)
{
    bool is_unused =
        stop_inline_drain() && flr_recording_is_unused() && flr_stream_stop(&stream, true);
    if (is_unused) {
        free_recording();
    }
    return is_unused;
}

void flr_components_free_parents(void)
{
    flr_region_fill_hole(&recording.backing.region, &runtime->pool);
    free_private_memory();
}

void flr_components_release_addresses(void)
{
    flr_module_watch_end();
    flr_await_end_of_own_threads();
    if (flr_is_only_thread()) {
        flr_unmap_retired_regions();
    }
}

/* Code built with FLR_OPTIONAL has only weak references, which take nothing out of an archive.
 * Every host that starts a recording gets this file, so it names a call from each file of calls. */
__asm__(".globl flr_fiber_create, flr_gpu_time, flr_lock_waiting, flr_log_, flr_thread_pid\n"
        ".globl flr_message, flr_mutex_lock, flr_sample, flr_plot, flr_zone_begin_at\n"
        ".globl flr_site_intern, flr_stats, flr_trigger");
