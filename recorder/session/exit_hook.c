#include "recorder/session/exit_hook.h"

#include "recorder/crash/policy.h"
#include "recorder/options/preload_mode.h"
#include "recorder/os/per_process.h"
#include "recorder/os/signal_table.h"
#include "recorder/region/sender.h"
#include "recorder/session/preload.h"
#include "recorder/session/requests.h"
#include "recorder/session/sandbox.h"
#include "recorder/session/session.h"
#include "recorder/session/watched.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 30000
};

/* The thread that is ending the process. The first to come decides how it ends, as it would have
 * with no dump to wait for. A thread that inhibits exit holds this too, and gives it back. */
static FLR_PER_PROCESS _Atomic uint32_t exiting_thread;

static FLR_PER_PROCESS struct {
    bool is_known;
    int status;
    bool is_left_to_watcher;
} exiting;

/* False if the calling thread is already the exiting one, or on timeout. */
static bool lock_exit(void)
{
    uint32_t thread = flr_thread_id();
    for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms++) {
        uint32_t holder = 0;
        if (atomic_compare_exchange_strong(&exiting_thread, &holder, thread) || holder == thread) {
            return holder == 0;
        }
        flr_sleep(FLR_NS_PER_MS);
    }
    return false;
}

void flr_exit_inhibit_begin(struct flr_exit_inhibit *inhibit)
{
    flr_block_signals(&inhibit->blocked);
    inhibit->has_lock = lock_exit();
}

void flr_exit_inhibit_end(const struct flr_exit_inhibit *inhibit)
{
    if (inhibit->has_lock) {
        atomic_store(&exiting_thread, 0);
    }
    flr_restore_signals(&inhibit->blocked);
}

/* A request to stop and a closed pipe are ordinary ends. After any other signal the region stays as
 * after SIGKILL. Without a watcher, nothing would bound the regions of the program's helpers. */
static bool keeps_region(const struct flr_recording *recording, int signal)
{
    return signal != 0 && !flr_is_ordinary_end(signal) &&
           (recording->watch || !flr_is_descendant());
}

static void finish_recording(int signal, const siginfo_t *info_or_null)
{
    /* A forked child that has recorded nothing has nothing to write or remove. */
    const struct flr_recording *recording = flr_recording_enter_if_begun();
    if (!recording) {
        return;
    }
    /* Before Linux 6.15 the watcher may not learn it from the kernel. */
    FLR_POKE(&recording->backing.region.header->end, (uint16_t)signal);
    if (info_or_null) {
        flr_sender_note(&recording->backing.region, info_or_null);
    }
    flr_requests_end_without_thread(recording,
                                    signal != 0 ? FLR_ENDING_BY_SIGNAL : FLR_ENDING_IN_ORDER);
    bool dumped = flr_exit_hook_dump(recording, signal);
    if (!flr_crash_policy_settle(recording) && !exiting.is_left_to_watcher &&
        (dumped || !keeps_region(recording, signal))) {
        flr_backing_remove_file(&recording->backing);
    }
    flr_recording_leave();
}

bool flr_exit_is_left_to_watcher(void)
{
    return exiting.is_left_to_watcher;
}

/* Leaking descriptors is a common way to fail. Unlike a crash, an exit cannot close any to make
 * room, since the C library has yet to flush its streams. */
static bool has_no_descriptor_left(void)
{
    int probe = open("/", O_PATH | O_CLOEXEC);
    if (probe >= 0) {
        close(probe);
    }
    return probe < 0 && errno == EMFILE;
}

bool flr_exit_hook_dump(const struct flr_recording *recording, int signal)
{
    char name[FLR_SIGNAL_NAME_BYTES];
    struct flr_dump_cause cause = {.name = "exit",
                                   .thread = flr_thread_id(),
                                   .signal = signal,
                                   .signal_name = signal ? flr_signal_name(signal, name) : NULL,
                                   .has_exit_status = exiting.is_known,
                                   .exit_status = exiting.status};
    struct flr_dump_target target = {.path = recording->settings.exit_dump, .stopped = true};
    bool has_crash_dump = signal == 0 ? flr_crash_policy_attend_exit(recording)
                                      : flr_crash_policy_attend_ending_signal(recording);
    bool has_failed = exiting.status != 0 && !flr_is_descendant();
    if (has_crash_dump || (target.path[0] == '\0' && !has_failed)) {
        return false;
    }
    if (exiting.is_known && recording->watch && flr_watcher_is_alive(recording) &&
        has_no_descriptor_left()) {
        exiting.is_left_to_watcher = true;
        return false;
    }
    target.path = target.path[0] != '\0' ? target.path : NULL;
    flr_watched_flush(recording);
    return flr_dump_here(recording, &cause, target) == 0;
}

/* The lock is never released, so a thread that calls exit or exec meanwhile waits. */
static void before_exit(int signal, const siginfo_t *info_or_null, int status)
{
    if (!flr_session_is_ours()) {
        return;
    }
    flr_take_pending_signals();
    struct flr_exit_inhibit inhibit;
    flr_exit_inhibit_begin(&inhibit);
    if (inhibit.has_lock) {
        exiting.is_known = signal == 0;
        exiting.status = status & UINT8_MAX;
        finish_recording(signal, info_or_null);
    }
}

void flr_preload_before_exit_(int status)
{
    flr_sandbox_note_exit();
    before_exit(0, NULL, status);
}

/* The C library goes on to flush its streams, which a signal must be able to interrupt. */
static void stop_with_status(int status, void *unused)
{
    (void)unused;
    if (flr_session_is_ours()) {
        struct flr_exit_inhibit inhibit;
        flr_exit_inhibit_begin(&inhibit);
        exiting.is_known = true;
        exiting.status = status & UINT8_MAX;
        flr_stop();
        flr_exit_inhibit_end(&inhibit);
    }
}

bool flr_exit_has_begun(void)
{
    return exiting.is_known;
}

void flr_exit_hook_await_exit(void)
{
    on_exit(stop_with_status, NULL);
}

static void on_ending_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    before_exit(signal, info, 0);
    flr_take_default_action(signal);
    errno = saved_errno;
}

/* With a handler, other threads run a moment longer than they would have. So a signal is taken only
 * if there is a dump to write, a watcher to tell or a region file to see to. */
static bool needs_handler(int signal)
{
    const struct flr_recording *recording = flr_recording_enter_if_begun();
    if (!recording) {
        return false;
    }
    bool has_work = recording->settings.exit_dump[0] != '\0' || recording->watch ||
                    (recording->backing.path[0] != '\0' && !keeps_region(recording, signal));
    flr_recording_leave();
    return has_work;
}

static bool wants_ending_signal(int signal, const struct sigaction *hosts, struct sigaction *ours)
{
    ours->sa_flags = SA_RESTART | SA_ONSTACK;
    flr_fill_blockable_signals(&ours->sa_mask);
    /* The kernel spares the first process of a namespace the signals that it does not handle. */
    return hosts->sa_handler == SIG_DFL && needs_handler(signal) && getpid() != 1;
}

void flr_exit_hook_install(void)
{
    static const int signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1,
                                  SIGPIPE, SIGALRM, SIGTERM, SIGUSR2};
    static const struct flr_signal_user user = {FLR_USE_EXIT, on_ending_signal, wants_ending_signal,
                                                .retakes = true};
    for (size_t index = 0; index < sizeof signals / sizeof *signals; index++) {
        flr_signal_take(&user, signals[index]);
    }
}
