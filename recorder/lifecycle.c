/* lifecycle.c: starts and stops the recording, and keeps a forked child out of it. */
#include "recorder/crash/altstack.h"
#include "recorder/crash/crash_dump.h"
#include "recorder/crash/handler.h"
#include "recorder/crash/verdict.h"
#include "recorder/drain/drainer.h"
#include "recorder/dump/dump.h"
#include "recorder/dump/requests.h"
#include "recorder/host/say.h"
#include "recorder/host/threads.h"
#include "recorder/stream/stream.h"
#include "runtime/sites/switch.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* How far the start has got. Taking down begins at the same place. */
enum progress {
    NOTHING,
    HAS_REGION,
    HAS_CRASH_MEMORY,
    HAS_DRAINER,
    DRAINING,
    RECORDING,
    ABANDONED /* stopped, with a dump still at work in it */
};

/* Guards the rest. Error-checking, so that an exit from a signal handler cannot deadlock. */
static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static enum progress progress;
static struct flr_recording recording;
static struct flr_drainer *drainer;
static pthread_t drainer_thread;
static bool locked_for_fork;

/* A child that ran no fork hooks may have inherited the mutex locked, and has nothing to stop. */
static _Atomic pid_t starter;

/* What a public call must leave as it was. Cancellation would strand a lock or half a file. */
struct caller {
    int saved_errno;
    int cancel_state;
};

static struct caller receive_caller(void)
{
    struct caller caller = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
    return caller;
}

static void release_caller(struct caller caller)
{
    pthread_setcancelstate(caller.cancel_state, NULL);
    errno = caller.saved_errno;
}

static void *run_drainer(void *argument)
{
    flr_altstack_provide();
    flr_drainer_run(argument);
    return NULL;
}

static void end_drainer_thread(void)
{
    flr_drainer_quit(drainer);
    if (!pthread_equal(drainer_thread, pthread_self())) {
        pthread_join(drainer_thread, NULL);
    }
}

/* Frees what no thread uses any more, and is as right in a forked child. */
static void free_private_memory(void)
{
    if (progress >= HAS_DRAINER) {
        flr_drainer_destroy(drainer);
    }
    if (progress >= HAS_CRASH_MEMORY) {
        flr_crash_dump_unprepare();
    }
    progress = NOTHING;
}

static void retire(void)
{
    flr_backing_retire(&recording.backing);
    free_private_memory();
}

static void before_fork(void)
{
    locked_for_fork = pthread_mutex_lock(&mutex) == 0;
}

static void after_fork_in_parent(void)
{
    if (locked_for_fork) {
        pthread_mutex_unlock(&mutex);
    }
}

/* The child has neither the region nor our threads. It records again once it calls flr_start. */
static void after_fork_in_child(void)
{
    int saved_errno = errno;
    flr_runtime_detach();
    flr_recording_forget();
    flr_drainer_forget_holds();
    flr_verdict_forget();
    flr_stream_forget();
    flr_altstack_after_fork();
    if (progress >= RECORDING) {
        flr_backing_fill_hole(&recording.backing);
        flr_handler_remove();
        flr_requests_forget();
        free_private_memory();
    }
    mutex = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    errno = saved_errno;
}

static void install_fork_hooks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static struct flr_runtime *create_runtime(const struct flr_region *region)
{
    struct flr_runtime *runtime = flr_runtime_create(&region->memory);
    if (runtime) {
        struct flr_clock_pair origin = region->identity.origin;
        struct flr_clock_pair now = flr_region_pair(region);
        runtime->pid = region->identity.pid;
        runtime->counter = region->identity.counter;
        runtime->ticks_per_ms =
            flr_excess(now.ticks, origin.ticks) * FLR_NS_PER_MS / flr_max(now.ns - origin.ns, 1);
        runtime->prepare_thread = flr_altstack_provide;
    }
    return runtime;
}

/* Returns 0 or an errno value, with `*step` saying what was being done. */
static int set_up(const char **step)
{
    const struct flr_region *region = &recording.backing.region;
    *step = "map the region";
    int error = -flr_backing_create(&recording.backing, &recording.settings);
    if (error != 0) {
        return error;
    }
    progress = HAS_REGION;
    *step = "set memory aside";
    if ((error = flr_crash_dump_prepare(&recording)) != 0) {
        return error;
    }
    progress = HAS_CRASH_MEMORY;
    struct flr_runtime *runtime = create_runtime(region);
    struct flr_drainer_hooks hooks = {flr_altstack_reclaim, flr_stream_offer};
    drainer = runtime ? flr_drainer_create(region, runtime, hooks) : NULL;
    if (!drainer) {
        return ENOMEM;
    }
    progress = HAS_DRAINER;
    flr_stream_start(&recording);
    *step = "start a thread";
    error = flr_start_own_thread(&drainer_thread, FLR_ROLE_DRAIN, run_drainer, drainer);
    if (error != 0) {
        return error;
    }
    progress = DRAINING;
    if ((error = flr_requests_start(&recording)) != 0) {
        return error;
    }
    progress = RECORDING;
    atomic_store(&starter, getpid());
    flr_recording_open(&recording);
    flr_handler_install();
    flr_altstack_provide();
    flr_runtime_attach(runtime);
    flr_switch_announce();
    return 0;
}

static int start(const flr_options *options)
{
    if (progress == ABANDONED) {
        if (!flr_recording_is_unused() || !flr_stream_stop()) {
            flr_say("cannot start: a dump of the last recording has not finished");
            return -EBUSY;
        }
        retire();
    }
    if (progress != NOTHING) {
        flr_say("cannot start: already recording");
        return -EALREADY;
    }
    flr_say_init();
    int error = -flr_settings_read(&recording.settings, options);
    if (error != 0) {
        return -error;
    }

    flr_dump_check_folder(&recording);
    const char *step = NULL;
    error = set_up(&step);
    if (error != 0) {
        flr_say("cannot start: failed to %s: %s", step, flr_error_text(error));
        if (progress >= DRAINING) {
            end_drainer_thread();
        }
        flr_stream_stop();
        if (progress >= HAS_REGION) {
            flr_backing_remove_file(&recording.backing);
            munmap(recording.backing.region.header, recording.backing.region.bytes);
        }
        free_private_memory();
    }
    return -error;
}

/* Returns 0 or -errno. */
static int lock(void)
{
    static pthread_once_t fork_hooks_once = PTHREAD_ONCE_INIT;
    pthread_once(&fork_hooks_once, install_fork_hooks);
    return -pthread_mutex_lock(&mutex);
}

int flr_start(const flr_options *options)
{
    struct caller caller = receive_caller();
    int error = lock();
    if (error == 0) {
        error = start(options);
        pthread_mutex_unlock(&mutex);
    }
    release_caller(caller);
    return error;
}

static void stop(void)
{
    flr_runtime_detach();
    flr_requests_stop();
    end_drainer_thread();
    if (recording.settings.exit_dump[0] != '\0') {
        flr_dump_now(
            &recording, &(struct flr_occasion){.cause = "exit", .thread = flr_thread_id()},
            (struct flr_dump_target){.path = recording.settings.exit_dump, .stopped = true});
    }
    bool unused = flr_stream_stop();
    unused &= flr_recording_close();
    if (!flr_verdict_settle(&recording)) {
        flr_backing_remove_file(&recording.backing);
    }
    flr_handler_remove();
    progress = ABANDONED;
    if (unused) {
        retire();
    }
}

void flr_stop(void)
{
    struct caller caller = receive_caller();
    if (atomic_load(&starter) == getpid() && pthread_mutex_lock(&mutex) == 0) {
        if (progress == RECORDING) {
            stop();
        }
        pthread_mutex_unlock(&mutex);
    }
    release_caller(caller);
}

/* A destructor runs after the host's atexit functions, whose events and crashes count too. */
__attribute__((destructor(101))) static void stop_at_exit(void)
{
    flr_stop();
}

static int dump_for_caller(struct flr_dump_target target)
{
    struct caller caller = receive_caller();
    const struct flr_recording *current = flr_recording_enter();
    int error = -ESRCH;
    if (current) {
        error = flr_dump_now(current,
                             &(struct flr_occasion){.cause = "api",
                                                    .thread = flr_thread_id(),
                                                    .time_ns = flr_monotonic_ns()},
                             target);
        flr_recording_leave();
    }
    release_caller(caller);
    return error;
}

int flr_dump(const char *path)
{
    return dump_for_caller((struct flr_dump_target){.path = path});
}

int flr_dump_to(int descriptor, enum flr_format format)
{
    if (descriptor < 0 || format > FLR_FORMAT_FLIGHT) {
        return descriptor < 0 ? -EBADF : -EINVAL;
    }
    return dump_for_caller((struct flr_dump_target){
        .to_descriptor = true, .descriptor = descriptor, .format = format});
}

int flr_enable(const char *patterns)
{
    struct caller caller = receive_caller();
    int error = lock();
    if (error == 0) {
        const char *expected = flr_switch_set(patterns ? patterns : "*");
        if (expected && progress == NOTHING) {
            flr_say_init();
        }
        if (expected) {
            flr_say("ignoring flr_enable(\"%.*s\"): expected %s", 200, patterns, expected);
            error = -EINVAL;
        }
        pthread_mutex_unlock(&mutex);
    }
    release_caller(caller);
    return error;
}
