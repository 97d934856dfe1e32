#include "recorder/session/stop_calls.h"

#include "recorder/os/hidden_handlers.h"
#include "recorder/os/redirect.h"
#include "recorder/os/seccomp_hook.h"
#include "recorder/os/signal_table.h"
#include "recorder/os/threads.h"
#include "recorder/region/region.h"
#include "recorder/session/stop_signals.h"

#include <errno.h>
#include <unistd.h>

#define HANDLER_PATIENCE_NS (50 * FLR_NS_PER_MS)
/* The kernel's signal frame, with the widest registers that it accepts a small stack for, and the
 * handler's own frames, with the loader's lazy binding. */
#define HANDLER_STACK_BYTES (8 * FLR_KIB)

static _Atomic bool allows_handler;
static void *_Atomic original_kill;
static void *_Atomic original_exit;
static void *_Atomic original_sigaltstack;

/* A program that sends itself such a signal counts on being dead when the call returns. */
static int kill_at_once(pid_t pid, int signal)
{
    bool is_own = flr_is_routine_stop(signal) && flr_stop_signals_are_taken() &&
                  (pid == 0 || pid == (pid > 0 ? getpid() : -getpgrp())) &&
                  flr_signal_give_back(FLR_USE_STOP, signal);
    if (is_own) {
        flr_note_end((uint16_t)signal);
    }
    int result = (__extension__(__typeof__(kill) *) original_kill)(pid, signal);
    int saved_errno = errno;
    if (is_own) { /* every thread blocks it */
        flr_note_end(0);
        flr_signal_retake(FLR_USE_STOP, signal);
    }
    errno = saved_errno;
    return result;
}

/* The kernel puts the default back as it hands a signal to a thread, which may then lose its CPU. A
 * one-shot handler of the program's looks the same, so this is only a reason to wait a little. */
static bool may_be_stopping(void)
{
    bool is_default = false;
    for (int index = 0; !is_default && index < FLR_STOP_SIGNAL_COUNT; index++) {
        struct sigaction action;
        is_default = flr_sigaction(flr_stop_signals[index], NULL, &action) == 0 &&
                     action.sa_handler == SIG_DFL;
    }
    return is_default;
}

static void exit_unless_stopped(int status)
{
    if (flr_stop_signals_are_taken()) {
        flr_take_pending_signals();
        if (may_be_stopping()) {
            flr_sleep(HANDLER_PATIENCE_NS);
        }
        flr_note_end((uint16_t)(FLR_END_EXITED | (status & UINT8_MAX)));
    }
    (__extension__(__typeof__(_exit) *) original_exit)(status);
}

static void rule_out_handler(void)
{
    int saved_errno = errno;
    allows_handler = false;
    if (flr_stop_signals_are_taken()) {
        flr_stop_signals_give_back();
    }
    errno = saved_errno;
}

/* The kernel answers a signal whose frame does not fit with SIGSEGV. */
static int inspect_sigaltstack(const stack_t *stack, stack_t *old)
{
    int result = (__extension__(__typeof__(sigaltstack) *) original_sigaltstack)(stack, old);
    if (result == 0 && stack && !(stack->ss_flags & SS_DISABLE) &&
        stack->ss_size < HANDLER_STACK_BYTES) {
        rule_out_handler();
    }
    return result;
}

/* This is done at load, since at flr_start the loader's lock could deadlock: a constructor may wait
 * for the thread that calls it. It comes before any constructor that may start a recording. */
__attribute__((constructor(101))) static void redirect_calls(void)
{
    static const struct flr_redirection calls[] = {
        {"kill", __extension__(void *) kill_at_once, &original_kill},
        {"_exit", __extension__(void *) exit_unless_stopped, &original_exit},
        {"_Exit", __extension__(void *) exit_unless_stopped, &original_exit},
        {"sigaltstack", __extension__(void *) inspect_sigaltstack, &original_sigaltstack}};
    allows_handler = flr_hide_handlers() && flr_hook_seccomp(rule_out_handler) &&
                     flr_redirect_all(calls, sizeof calls / sizeof *calls);
}

bool flr_stop_calls_allow_handler(void)
{
    return allows_handler;
}
