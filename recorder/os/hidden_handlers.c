#include "recorder/os/hidden_handlers.h"

#include "recorder/os/pending_stop.h"
#include "recorder/os/redirect.h"
#include "recorder/os/signal_table.h"
#include "recorder/os/stay_loaded.h"

#include <errno.h>

static void before_setting(int signal)
{
    if (flr_is_routine_stop(signal)) {
        flr_yield_to_pending_stop(NULL);
    }
}

static void after_call(int signal, bool was_set, struct sigaction *old_or_null)
{
    int saved_errno = errno;
    if (old_or_null) {
        flr_signal_hide(FLR_USE_STOP, signal, old_or_null);
    }
    if (was_set) {
        flr_signal_retake(FLR_USE_STOP, signal);
    }
    errno = saved_errno;
}

static int hiding_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    if (action) {
        before_setting(signal);
    }
    int result = flr_sigaction(signal, action, old);
    if (result == 0) {
        after_call(signal, action != NULL, old);
    }
    return result;
}

static sighandler_t call_setter(void *setter, int signal, sighandler_t handler)
{
    before_setting(signal);
    struct sigaction old = {.sa_handler =
                                (__extension__(flr_handler_setter *) setter)(signal, handler)};
    if (old.sa_handler != SIG_ERR) {
        after_call(signal, true, &old);
    }
    return old.sa_handler;
}

#define DEFINE_SETTER(name)                                             \
    static void *_Atomic original_##name;                               \
    static sighandler_t hiding_##name(int number, sighandler_t handler) \
    {                                                                   \
        return call_setter(original_##name, number, handler);           \
    }

FLR_HANDLER_SETTERS(DEFINE_SETTER)

#define REDIRECTION(name) {#name, __extension__(void *) hiding_##name, &original_##name},

bool flr_hide_handlers(void)
{
    static const struct flr_redirection setters[] = {
        {"sigaction", __extension__(void *) hiding_sigaction, &flr_original_sigaction},
        FLR_HANDLER_SETTERS(REDIRECTION)};
    return flr_stay_loaded() && flr_redirect_c_library(setters, sizeof setters / sizeof *setters);
}
