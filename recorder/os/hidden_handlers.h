/* hidden_handlers.h: lets a linked program's recorder handle a signal unseen.
 * SDL, ncurses and Python take SIGTERM or SIGINT only where they find the default action. So as the
 * recorder is loaded, it gets in front of the C library's calls that show an action. They then show
 * a handler of FLR_USE_STOP as the action that it displaced. */
#ifndef FLR_OS_HIDDEN_HANDLERS_H
#define FLR_OS_HIDDEN_HANDLERS_H

#include <stdbool.h>

/* For a constructor. False in a static program, and where another library stands in front of those
 * calls, as a sanitizer or that of `flightrec run` does. */
bool flr_hide_handlers(void);

#endif
