/* session.c: the one state machine for start, stop, fork and exec.
 *
 *   Event                From                              To
 *   start                STOPPED; ABANDONED once unused    THREADED, or THREADLESS under `run`
 *   stop                 any                               STOPPED, or ABANDONED if still in use
 *   fork, in the child   STOPPED, ABANDONED                STOPPED
 *                        any other                         DORMANT
 *   first event          DORMANT, by way of WAKING         THREADLESS; DORMANT on failure
 *   stop_threads         THREADED                          THREADLESS
 *   suspend              DORMANT or later                  DORMANT, or ABANDONED if still in use
 *   abandon              any                               SANDBOXED for good, in children too
 *   exec, _exit          any                               the same, since an exec can fail
 *
 * A forked child begins to record at its first event, since most children exec or exit without one.
 * That event may come from a signal handler or from inside malloc, and the child may need to stay
 * single-threaded, so waking starts no thread, allocates nothing and does not take the mutex. Every
 * other transition holds the mutex. With a watcher the child wakes at once, since it is to be swept
 * and its end seen even if it records nothing. */
#include "recorder/session/session.h"

#include "recorder/collectors/own_timers.h"
#include "recorder/crash/handover.h"
#include "recorder/options/preload_mode.h"
#include "recorder/os/altstack.h"
#include "recorder/os/per_process.h"
#include "recorder/os/say.h"
#include "recorder/os/signal_table.h"
#include "recorder/os/valgrind.h"
#include "recorder/session/adapter.h"
#include "recorder/session/children.h"
#include "recorder/session/components.h"
#include "recorder/session/exit_hook.h"
#include "recorder/session/stop_calls.h"
#include "recorder/session/stop_signals.h"
#include "runtime/calls/inheritance.h"
#include "runtime/sites/switch.h"

#include <errno.h>
#include <unistd.h>

#define WAKING_POLL_NS 50000

enum state {
    STOPPED,
    SANDBOXED,  /* nothing may make a system call, though events may go on */
    ABANDONED,  /* stopped, with a dump or a pass still at work in the recording */
    DORMANT,    /* signal handlers and settings, but no recording yet, as in a forked child */
    WAKING,     /* `waking_thread` is making that recording */
    THREADLESS, /* recording; the watcher or the host's threads drain and dump */
    THREADED
};

static _Atomic enum state state;
static FLR_PER_PROCESS _Atomic uint32_t waking_thread;

/* The program did not start this recording itself, so its own flr_start replaces it. */
static bool is_provisional;

/* Whose recording it is, or 0. A child that ran no fork hooks may find the mutex locked. */
static _Atomic pid_t owner;

/* Error-checking, so that an exit from a signal handler cannot deadlock. */
static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static bool locked_for_fork;
static bool fork_is_watched;

static bool has_components(enum state of)
{
    return of == ABANDONED || of >= THREADLESS;
}

/* Once stopped, this makes no system call: the process may have forbidden them since. */
bool flr_session_is_ours(void)
{
    pid_t pid = owner;
    return pid != 0 && pid == getpid();
}

bool flr_session_is_recording(void)
{
    return flr_is_recording() && flr_session_is_ours();
}

/* Waits while another thread is waking the recording, which takes under a millisecond. */
static enum state settled_state(void)
{
    enum state now;
    while ((now = state) == WAKING && waking_thread != flr_thread_id()) {
        flr_sleep(WAKING_POLL_NS);
    }
    return now;
}

static enum state begin_again(void)
{
    if (!flr_components_begin_again()) {
        flr_runtime_detach();
        return DORMANT;
    }
    if (flr_is_preloaded()) {
        flr_exit_hook_install();
    }
    return THREADLESS;
}

static void wake(void)
{
    /* A child of vfork runs in the dormant process's memory. */
    if (!flr_session_is_ours()) {
        return;
    }
    int saved_errno = errno;
    struct flr_blocked_signals blocked;
    flr_block_signals(&blocked);
    if (atomic_compare_exchange_strong(&state, &(enum state){DORMANT}, WAKING)) {
        waking_thread = flr_thread_id();
        enum state next = begin_again();
        waking_thread = 0;
        state = next;
    }
    settled_state(); /* or this thread's event would be lost, and not counted */
    flr_restore_signals(&blocked);
    flr_own_timer_start_();
    errno = saved_errno;
}

static void before_fork(void)
{
    int saved_errno = errno;
    locked_for_fork = state != SANDBOXED && pthread_mutex_lock(&mutex) == 0;
    fork_is_watched = state >= THREADLESS && flr_session_is_ours() && flr_components_note_fork();
    flr_await_own_threads();
    if (state != SANDBOXED) {
        flr_inheritance_before_fork();
        flr_children_before_fork();
    }
    errno = saved_errno;
}

static void unlock_after_fork(void)
{
    if (locked_for_fork) {
        pthread_mutex_unlock(&mutex);
    }
}

/* What zeroing cannot reset: the state of the thread that forked, and what the kernel passes on. */
static void reset_in_child(void)
{
    flr_runtime_detach();
    flr_per_process_zero();
    flr_recording_after_fork();
    flr_handover_forget();
    flr_valgrind_ask(FLR_VALGRIND_MUTE_ERRORS, 1); /* it reads the stacks of ended threads */
    flr_inheritance_in_child();
    flr_valgrind_ask(FLR_VALGRIND_MUTE_ERRORS, -1);
    flr_children_in_child();
    flr_altstack_after_fork();
    flr_last_thread_unwatch();
    flr_signals_give_back(FLR_USE_SAMPLES); /* a child has no timers */
    flr_stop_signals_give_back();           /* nor a thread to rescue those */
    if (getpid() == 1) {
        flr_signals_give_back(FLR_USE_EXIT); /* by default those signals do not end it */
    }
}

static void after_fork_in_child(void)
{
    if (state == SANDBOXED) {
        flr_runtime_detach();
        flr_per_process_zero();
        return;
    }
    int saved_errno = errno;
    reset_in_child();
    /* A recording that another thread had half made is only address space, and stays. */
    if (has_components(state)) {
        flr_components_free_parents();
    }
    state = state >= DORMANT ? DORMANT : STOPPED;
    is_provisional = true;
    owner = getpid();
    if (state == DORMANT) {
        flr_runtime_attach_later(wake);
    }
    /* This fails, as the thread has a new id, but tells ThreadSanitizer that the hold is over. */
    unlock_after_fork();
    mutex = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    if (fork_is_watched) {
        wake();
    }
    errno = saved_errno;
}

static void install_fork_hooks(void)
{
    pthread_atfork(before_fork, unlock_after_fork, after_fork_in_child);
}

/* Returns 0 or -errno. Until unlock, the caller cannot be cancelled. */
static int lock(struct flr_caller_state *caller)
{
    static pthread_once_t fork_hooks_once = PTHREAD_ONCE_INIT;
    *caller = flr_caller_save();
    pthread_once(&fork_hooks_once, install_fork_hooks);
    int error = -pthread_mutex_lock(&mutex);
    if (error != 0) {
        flr_caller_restore(*caller);
    }
    return error;
}

static void unlock(struct flr_caller_state caller)
{
    pthread_mutex_unlock(&mutex);
    flr_caller_restore(caller);
}

/* False if there was nothing to end. The signal handlers stay. */
static bool end_recording(bool with_exit_dump)
{
    enum state from = settled_state();
    while (from == DORMANT && !atomic_compare_exchange_strong(&state, &from, STOPPED)) {
        from = settled_state();
    }
    if (from < DORMANT) {
        return false;
    }
    state = has_components(from) && !flr_components_stop(with_exit_dump) ? ABANDONED : STOPPED;
    flr_runtime_detach();
    return true;
}

static void stop(bool with_exit_dump)
{
    if (end_recording(with_exit_dump)) {
        flr_signals_give_back(FLR_USE_DUMP);
        flr_signals_give_back(FLR_USE_CRASH);
        flr_stop_signals_give_back();
    }
}

static int start_locked(const flr_options *options, bool provisionally)
{
    bool takes_over = is_provisional && state >= DORMANT;
    if (is_provisional) {
        stop(false);
    }
    is_provisional = provisionally;
    if (state == ABANDONED && flr_components_free_if_unused()) {
        state = STOPPED;
    }
    if (state == ABANDONED) {
        flr_say("cannot start: the last recording is still being dumped or drained");
        return -EBUSY;
    }
    if (state != STOPPED) {
        flr_say("cannot start: already recording");
        return -EALREADY;
    }
    int error = flr_components_create(options, !provisionally);
    if (error == 0) {
        state = flr_components_have_threads() ? THREADED : THREADLESS;
        owner = getpid();
        flr_components_begin(takes_over);
        flr_stop_signals_take(state == THREADED && flr_stop_calls_allow_handler());
    }
    return error;
}

static int start(const flr_options *options, bool provisionally)
{
    struct flr_caller_state caller;
    int error = state != SANDBOXED ? lock(&caller) : -EPERM;
    if (error == 0) {
        error = provisionally && flr_is_recording() ? 0 : start_locked(options, provisionally);
        unlock(caller);
    }
    return error;
}

int flr_start(const flr_options *options)
{
    return start(options, false);
}

int flr_start_for_program_(const flr_options *options)
{
    return start(options, true);
}

void flr_stop(void)
{
    struct flr_caller_state caller;
    if (flr_session_is_ours() && lock(&caller) == 0) {
        stop(true);
        owner = 0;
        unlock(caller);
    }
}

/* A destructor runs after the host's atexit functions, whose events and crashes count too. A
 * preloaded recorder only stops taking events, and the rest follows when it has the exit status. */
__attribute__((destructor(101))) static void stop_at_exit(void)
{
    if (!flr_is_preloaded()) {
        flr_stop();
    } else if (flr_session_is_ours()) {
        flr_runtime_detach();
    }
}

void flr_session_stop_threads(void)
{
    struct flr_caller_state caller;
    if (state == THREADED && flr_session_is_recording() && lock(&caller) == 0) {
        if (state == THREADED) {
            flr_components_stop_threads();
            state = THREADLESS;
        }
        unlock(caller);
    }
}

void flr_session_abandon(void)
{
    struct flr_caller_state caller;
    if (lock(&caller) == 0) {
        if (settled_state() >= THREADLESS) {
            flr_components_abandon();
        } else {
            flr_runtime_detach();
        }
        flr_signals_give_back(FLR_USE_DUMP);
        flr_signals_give_back(FLR_USE_CRASH);
        state = SANDBOXED;
        owner = 0;
        unlock(caller);
    }
}

void flr_session_without_memory(void (*call)(void *), void *argument)
{
    struct flr_caller_state caller;
    if (!flr_session_is_recording() || lock(&caller) != 0) {
        call(argument);
        return;
    }
    enum state from = settled_state();
    bool is_suspended = end_recording(false) && state == STOPPED;
    if (is_suspended) {
        flr_components_release_addresses();
    }
    call(argument);
    if (is_suspended) {
        state = DORMANT;
        flr_runtime_attach_later(wake);
    }
    if (is_suspended && from != DORMANT && flr_runtime_wake()) {
        flr_message("flightrec: earlier events were discarded, to leave the program its memory");
        if (from == THREADED && settled_state() == THREADLESS) {
            state = flr_components_start_threads() ? THREADED : THREADLESS;
        }
    }
    unlock(caller);
}

int flr_enable(const char *patterns)
{
    struct flr_caller_state caller;
    int error = lock(&caller);
    if (error != 0) {
        return error;
    }
    const char *expected = flr_switch_set(patterns ? patterns : "*");
    if (expected) {
        if (!flr_is_recording()) {
            flr_say_init();
        }
        flr_say("ignoring flr_enable(\"%.*s\"): expected %s", 200, patterns, expected);
    }
    unlock(caller);
    return expected ? -EINVAL : 0;
}
