#include "recorder/os/hidden_handlers.h"

#include "recorder/os/signal_table.h"
#include "recorder/os/stay_loaded.h"

#include <errno.h>

static bool can_hide;

bool flr_can_hide_handlers(void)
{
    return can_hide;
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
    int result = flr_sigaction(signal, action, old);
    if (result == 0) {
        after_call(signal, action != NULL, old);
    }
    return result;
}

static sighandler_t call_setter(void *setter, int signal, sighandler_t handler)
{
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

/* A library of the program's may have a function of its own by such a name. Before glibc 2.34,
 * libpthread has a sigaction too. */
static bool is_c_librarys(struct flr_definition definition)
{
    static const char *const private_names[] = {"__sigaction", "gnu_get_libc_version"};
    bool is_its = false;
    for (size_t index = 0; !is_its && index < sizeof private_names / sizeof *private_names;
         index++) {
        struct flr_definition known = flr_find_definition(private_names[index]);
        is_its = definition.symbol && known.symbol &&
                 definition.module.dlpi_addr == known.module.dlpi_addr;
    }
    return is_its;
}

bool flr_redirect_c_library(struct flr_redirection redirection)
{
    int saved_errno = errno;
    struct flr_definition definition = flr_find_definition(redirection.name);
    bool is_done = is_c_librarys(definition) && flr_redirect(definition, redirection) == 0;
    errno = saved_errno;
    return is_done;
}

/* This is done at load, since at flr_start the loader's lock could deadlock: a constructor may wait
 * for the thread that calls it. It comes before any constructor that may start a recording. */
__attribute__((constructor(101))) static void hide_handlers(void)
{
    static const struct flr_redirection redirections[] = {
        {"sigaction", __extension__(void *) hiding_sigaction, &flr_original_sigaction},
        FLR_HANDLER_SETTERS(REDIRECTION)};
    can_hide = flr_stay_loaded();
    for (size_t index = 0; can_hide && index < sizeof redirections / sizeof *redirections;
         index++) {
        can_hide = flr_redirect_c_library(redirections[index]);
    }
}
