/* hidden_handlers.h: lets a linked program's recorder handle a signal unseen.
 * SDL, ncurses and Python take SIGTERM or SIGINT only where they find the default action. So as the
 * recorder is loaded, it gets in front of the C library's calls that show an action. They then show
 * a handler of FLR_USE_STOP as the action that it displaced. */
#ifndef FLR_OS_HIDDEN_HANDLERS_H
#define FLR_OS_HIDDEN_HANDLERS_H

#include "recorder/os/redirect.h"

/* False in a static program, and where another library stands in front of those calls, as a
 * sanitizer or that of `flightrec run` does. Async-signal-safe. */
bool flr_can_hide_handlers(void);

/* False if the name's first definition is not the C library's, or cannot be changed. For a
 * constructor. */
bool flr_redirect_c_library(struct flr_redirection redirection);

#endif
