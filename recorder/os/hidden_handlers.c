#include "recorder/os/hidden_handlers.h"

#include "recorder/os/redirect.h"
#include "recorder/os/signal_table.h"
#include "recorder/os/stay_loaded.h"

#include <errno.h>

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
static bool are_c_librarys(const struct flr_redirection *redirections, size_t count)
{
    struct flr_definition libc = flr_find_definition("gnu_get_libc_version");
    struct flr_definition libpthread = flr_find_definition("__sigaction");
    bool are_its = libc.symbol && libpthread.symbol;
    for (size_t index = 0; are_its && index < count; index++) {
        struct flr_definition found = flr_find_definition(redirections[index].name);
        are_its = found.symbol && (found.module.dlpi_addr == libc.module.dlpi_addr ||
                                   found.module.dlpi_addr == libpthread.module.dlpi_addr);
    }
    return are_its;
}

bool flr_hide_handlers(void)
{
    static const struct flr_redirection setters[] = {
        {"sigaction", __extension__(void *) hiding_sigaction, &flr_original_sigaction},
        FLR_HANDLER_SETTERS(REDIRECTION)};
    size_t count = sizeof setters / sizeof *setters;
    return flr_stay_loaded() && are_c_librarys(setters, count) && flr_redirect_all(setters, count);
}
