/* signals.c: the program sets and sees signal actions as if the recorder had none. Rust and Python,
 * for two, install a handler only where they find the default.
 * The C library makes each change, so it means exactly what it would have. Then the recorder gets
 * back in front. */
#include "recorder/os/signals.h"
#include "recorder/adapters/preload/interpose.h"
#include "recorder/collectors/own_timers.h"
#include "recorder/os/cpu_timer.h"

#include <setjmp.h>

static void before_setting(int signal)
{
    if (signal == FLR_TIMER_SIGNAL) {
        flr_own_timers_yield_();
    }
}

INTERPOSE(sigaction);

int in_place_of_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    if (action && !RECORDER_IS_CALLING()) {
        before_setting(signal);
    }
    int result = NEXT(sigaction)(signal, action, old);
    if (result != 0 || RECORDER_IS_CALLING()) {
        return result;
    }
    if (old) {
        flr_preload_hide_handler_(signal, old);
    }
    if (action) {
        flr_preload_retake_signal_(signal);
    }
    return result;
}

static sighandler_t after_setting(int signal, sighandler_t old)
{
    if (old == SIG_ERR) {
        return old;
    }
    struct sigaction seen = {.sa_handler = old};
    flr_preload_hide_handler_(signal, &seen);
    flr_preload_retake_signal_(signal);
    return seen.sa_handler;
}

#define SETTER(name)                                                  \
    INTERPOSE_AS(flr_handler_setter, name);                           \
    sighandler_t in_place_of_##name(int number, sighandler_t handler) \
    {                                                                 \
        before_setting(number);                                       \
        return after_setting(number, NEXT(name)(number, handler));    \
    }

FLR_HANDLER_SETTERS(SETTER)

typedef int set_mask(int how, const sigset_t *set, sigset_t *old);

/* `set` and `old` may be the same. */
static inline int change_mask(set_mask *change, bool is_programs, int how, const sigset_t *set,
                              sigset_t *old)
{
    if (!is_programs || !set) {
        return change(how, set, old);
    }
    bool is_named = sigismember(set, FLR_TIMER_SIGNAL) == 1;
    if (is_named && (how == SIG_BLOCK || how == SIG_SETMASK)) {
        flr_own_timer_pause_(false);
    }
    int result = change(how, set, old);
    if (result == 0 && how == (is_named ? SIG_UNBLOCK : SIG_SETMASK)) {
        flr_own_timer_resume_();
    }
    return result;
}

#define MASKER(name)                                                           \
    INTERPOSE_AS(set_mask, name);                                              \
    int in_place_of_##name(int how, const sigset_t *set, sigset_t *old)        \
    {                                                                          \
        return change_mask(NEXT(name), !RECORDER_IS_CALLING(), how, set, old); \
    }

MASKER(sigprocmask)
MASKER(pthread_sigmask)

/* The C library restores a saved mask by a call of its own, which is not seen above. */
static void before_restoring(const sigset_t *mask)
{
    if (sigismember(mask, FLR_TIMER_SIGNAL) == 1) {
        flr_own_timer_pause_(true);
    } else {
        flr_own_timer_resume_();
    }
}

typedef void long_jump(struct __jmp_buf_tag *place, int value);

#define JUMPER(name)                                                \
    INTERPOSE_AS(long_jump, name);                                  \
    void in_place_of_##name(struct __jmp_buf_tag *place, int value) \
    {                                                               \
        if (place->__mask_was_saved && !RECORDER_IS_CALLING()) {    \
            before_restoring(&place->__saved_mask);                 \
        }                                                           \
        NEXT(name)(place, value);                                   \
    }

JUMPER(longjmp)
JUMPER(_longjmp)
JUMPER(siglongjmp)
JUMPER(__longjmp_chk)

/* Not so swapcontext: the context that it saved would lead back into a frame of ours, which is gone
 * once that context has been resumed for the first time. */
INTERPOSE(setcontext);

int in_place_of_setcontext(const ucontext_t *context)
{
    if (context) { /* as the uc_link of the last context is not; the C library then fails */
        before_restoring(&context->uc_sigmask);
    }
    return NEXT(setcontext)(context);
}
