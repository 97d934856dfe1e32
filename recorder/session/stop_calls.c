#include "recorder/session/stop_calls.h"

#include "recorder/os/hidden_handlers.h"
#include "recorder/os/pending_stop.h"
#include "recorder/os/redirect.h"
#include "recorder/os/seccomp_hook.h"
#include "recorder/os/signal_table.h"
#include "recorder/region/region.h"
#include "recorder/session/stop_signals.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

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
    uint16_t earlier = is_own ? flr_note_end((uint16_t)signal) : 0;
    int result = (__extension__(__typeof__(kill) *) original_kill)(pid, signal);
    int saved_errno = errno;
    if (is_own) { /* every thread blocks it */
        flr_note_end(earlier);
        flr_signal_retake(FLR_USE_STOP, signal);
    }
    errno = saved_errno;
    return result;
}

static void exit_unless_stopped(int status)
{
    flr_yield_to_pending_stop(NULL);
    if (flr_stop_signals_are_taken()) {
        flr_note_end((uint16_t)(FLR_END_EXITED | (status & UINT8_MAX)));
    }
    (__extension__(__typeof__(_exit) *) original_exit)(status);
}

typedef int exec_call(uintptr_t, uintptr_t, uintptr_t);

static int exec_unless_stopped(void *original, uintptr_t a, uintptr_t b, uintptr_t c)
{
    flr_yield_to_pending_stop(NULL);
    bool is_noted = flr_stop_signals_are_taken();
    uint16_t earlier = is_noted ? flr_note_end(FLR_END_UNWATCHED) : 0;
    int result = (__extension__(exec_call *) original)(a, b, c);
    if (is_noted) {
        flr_note_end(earlier);
    }
    return result;
}

#define EXEC_CALLS(each) each(execve) each(execv) each(execvp) each(execvpe) each(fexecve)

#define DEFINE_EXEC(name)                                            \
    static void *_Atomic original_##name;                            \
    static int checked_##name(uintptr_t a, uintptr_t b, uintptr_t c) \
    {                                                                \
        return exec_unless_stopped(original_##name, a, b, c);        \
    }

EXEC_CALLS(DEFINE_EXEC)

#define EXEC_REDIRECTION(name) {#name, __extension__(void *) checked_##name, &original_##name},

static void rule_out_handler(void)
{
    int saved_errno = errno;
    allows_handler = false;
    flr_stop_signals_give_back();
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
    /* A preloaded library often stands in front of these. Their arguments are passed on whole. */
    static const struct flr_redirection execs[] = {EXEC_CALLS(EXEC_REDIRECTION)};
    allows_handler = flr_hide_handlers() && flr_hook_seccomp(rule_out_handler) &&
                     flr_redirect_c_library(calls, sizeof calls / sizeof *calls) &&
                     flr_redirect_all(execs, sizeof execs / sizeof *execs) &&
                     at_quick_exit(flr_stop_signals_give_back) == 0;
}

bool flr_stop_calls_allow_handler(void)
{
    return allows_handler;
}
