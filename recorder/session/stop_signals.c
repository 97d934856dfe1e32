#include "recorder/session/stop_signals.h"

#include "recorder/options/preload_mode.h"
#include "recorder/os/hidden_handlers.h"
#include "recorder/os/seccomp_hook.h"
#include "recorder/os/signal_table.h"
#include "recorder/os/thread_state.h"
#include "recorder/os/threads.h"
#include "recorder/region/recording.h"
#include "recorder/session/session.h"

#include <errno.h>
#include <unistd.h>

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};
#define HANDLER_PATIENCE_NS (50 * FLR_NS_PER_MS)
#define STOP_SIGNALS (sizeof stop_signals / sizeof *stop_signals)

static bool can_be_taken;
static _Atomic bool are_wanted;

static void note(int signal)
{
    /* A child of vfork runs in its parent's memory. */
    const struct flr_recording *recording =
        flr_session_is_ours() ? flr_recording_enter_if_begun() : NULL;
    if (recording) {
        FLR_POKE(&recording->backing.region.header->stop_signal, (uint16_t)signal);
        flr_recording_leave();
    }
}

static void stop_by(int signal)
{
    note(signal);
    flr_take_default_action(signal);
    if (getpid() != 1) {
        _exit(128 + signal); /* a seccomp filter has refused to send the signal */
    }
}

/* The kernel has put the default back. If it has not, the caller is a later handler that found this
 * one by a bare system call. That would not have called the default, so the process is to live. */
static void on_stop_signal(int signal, siginfo_t *info, void *context)
{
    (void)info;
    (void)context;
    int saved_errno = errno;
    struct sigaction action = {.sa_handler = SIG_DFL};
    flr_sigaction(signal, NULL, &action);
    if (action.sa_handler == SIG_DFL || action.sa_sigaction == on_stop_signal) {
        stop_by(signal);
    }
    errno = saved_errno;
}

static bool wants_stop_signal(int signal, const struct sigaction *hosts, struct sigaction *ours)
{
    (void)signal;
    ours->sa_flags = (int)(SA_RESETHAND | SA_RESTART | SA_ONSTACK);
    flr_fill_blockable_signals(&ours->sa_mask);
    return hosts->sa_handler == SIG_DFL && are_wanted && flr_session_is_ours();
}

static void *_Atomic original_kill;

/* A program that sends itself such a signal counts on being dead when the call returns. */
static int kill_at_once(pid_t pid, int signal)
{
    bool is_own = are_wanted && flr_is_routine_stop(signal) &&
                  (pid == 0 || pid == (pid > 0 ? getpid() : -getpgrp())) && flr_session_is_ours() &&
                  flr_signal_give_back(FLR_USE_STOP, signal);
    if (is_own) {
        note(signal);
    }
    int result = (__extension__(__typeof__(kill) *) original_kill)(pid, signal);
    int saved_errno = errno;
    if (is_own) { /* every thread blocks it */
        note(0);
        flr_signal_retake(FLR_USE_STOP, signal);
    }
    errno = saved_errno;
    return result;
}

static void *_Atomic original_exit;

/* The kernel puts the default back as it hands a signal to a thread, which may then lose its CPU. A
 * one-shot handler of the program's looks the same, so this is only a reason to wait a little. */
static bool may_be_stopping(void)
{
    bool is_default = false;
    for (size_t index = 0; !is_default && index < STOP_SIGNALS; index++) {
        struct sigaction action;
        is_default =
            flr_sigaction(stop_signals[index], NULL, &action) == 0 && action.sa_handler == SIG_DFL;
    }
    return is_default;
}

static void exit_unless_stopped(int status)
{
    if (are_wanted && flr_session_is_ours()) {
        flr_take_pending_signals();
        if (may_be_stopping()) {
            flr_sleep(HANDLER_PATIENCE_NS);
        }
        note(FLR_EXITED | (status & UINT8_MAX));
    }
    (__extension__(__typeof__(_exit) *) original_exit)(status);
}

static void before_filter(void)
{
    if (are_wanted && flr_session_is_ours()) {
        flr_stop_signals_give_back();
    }
}

__attribute__((constructor(102))) static void redirect_ends(void)
{
    static const struct flr_redirection ends[] = {
        {"kill", __extension__(void *) kill_at_once, &original_kill},
        {"_exit", __extension__(void *) exit_unless_stopped, &original_exit},
        {"_Exit", __extension__(void *) exit_unless_stopped, &original_exit}};
    can_be_taken = flr_can_hide_handlers() && flr_hook_seccomp(before_filter);
    for (size_t index = 0; can_be_taken && index < sizeof ends / sizeof *ends; index++) {
        can_be_taken = flr_redirect_c_library(ends[index]);
    }
}

void flr_stop_signals_take(void)
{
    static const struct flr_signal_user user = {FLR_USE_STOP, on_stop_signal, wants_stop_signal,
                                                .retakes = true};
    const struct flr_recording *recording = flr_recording_enter_if_begun();
    /* The kernel spares the first process of a namespace the signals that it does not handle. */
    are_wanted = recording && recording->backing.path[0] != '\0' &&
                 flr_region_is_swept(&recording->backing.region) && can_be_taken &&
                 !flr_is_preloaded() && getpid() != 1;
    if (recording) {
        flr_recording_leave();
    }
    for (size_t index = 0; are_wanted && index < STOP_SIGNALS; index++) {
        flr_signal_take(&user, stop_signals[index]);
    }
}

void flr_stop_signals_give_back(void)
{
    if (atomic_exchange(&are_wanted, false)) {
        flr_signals_give_back(FLR_USE_STOP);
        flr_take_pending_signals();
    }
}

static bool is_pending(int signal)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, signal) == 1;
}

/* The mask of a thread in sigwait looks open too, but such a sleep does not show as D. */
static bool waits_for_sleeping_thread(int signal)
{
    struct sigaction action;
    struct flr_folder tasks;
    if (flr_sigaction(signal, NULL, &action) != 0 || action.sa_sigaction != on_stop_signal ||
        flr_tasks_open(&tasks) != 0) {
        return false;
    }
    bool is_found = false;
    for (uint32_t thread = 0; !is_found && (thread = flr_tasks_next(&tasks)) != 0;) {
        struct flr_task task = flr_own_task(thread);
        char name[FLR_KERNEL_NAME_BYTES];
        is_found = flr_read_name_and_state(&task, name, sizeof name) == 'D' &&
                   flr_is_unblocked_in(&task, signal);
    }
    flr_folder_close(&tasks);
    return is_found && is_pending(signal);
}

void flr_stop_signals_tend(void)
{
    sigset_t pending;
    if (!are_wanted || sigpending(&pending) != 0) {
        return;
    }
    for (size_t index = 0; index < STOP_SIGNALS; index++) {
        if (sigismember(&pending, stop_signals[index]) == 1 &&
            waits_for_sleeping_thread(stop_signals[index])) {
            stop_by(stop_signals[index]);
        }
    }
}
