/* failure.h: the way out of work that cannot go on, for lack of memory or past a limit.
 * Invariant: whatever is reachable from a handle can be released at any point where `give_up` may
 * be called. Only running out of memory may leak what a function held in its own variables. */
#ifndef FLR_ANALYZER_SUPPORT_FAILURE_H
#define FLR_ANALYZER_SUPPORT_FAILURE_H

#include "analyzer/support/text.h"

struct failure {
    int code; /* a negative errno value, or 0 */
    char reason[1024];
};

/* Runs `work` in the C.UTF-8 locale, whatever the program's own. Returns 0 or failure->code. */
int attempt(void (*work)(void *state), void *state, struct failure *failure);

/* Returns from this thread's innermost `attempt`. `error` is an errno value. */
_Noreturn void give_up(int error, const char *format, ...) PRINTF_LIKE(2);

/* Unless the call succeeded, gives up with `what` and the reason in errno. */
void check_call(bool succeeded, const char *what);

#endif
