#include "analyzer/support/failure.h"

#include <errno.h>
#include <locale.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

struct landing {
    jmp_buf place;
    struct failure *failure;
};

static _Thread_local struct landing *innermost;

static void run_until_given_up(void (*work)(void *), void *state, struct landing *landing)
{
    if (setjmp(landing->place) == 0) {
        work(state);
    }
}

int attempt(void (*work)(void *state), void *state, struct failure *failure)
{
    /* Numbers need a decimal point, and the widths of characters need UTF-8. */
    locale_t ours = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (ours == (locale_t)0) {
        ours = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    }
    locale_t theirs = uselocale(ours);

    struct landing *outer = innermost;
    struct landing landing = {.failure = failure};
    failure->code = 0;
    failure->reason[0] = '\0';
    innermost = &landing;
    run_until_given_up(work, state, &landing);
    innermost = outer;

    uselocale(theirs);
    if (ours != (locale_t)0) {
        freelocale(ours);
    }
    return failure->code;
}

void give_up(int error, const char *format, ...)
{
    if (innermost == NULL) {
        abort(); /* a bug: every entry point makes an attempt */
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(innermost->failure->reason, sizeof innermost->failure->reason, format, arguments);
    va_end(arguments);
    innermost->failure->code = -error;
    longjmp(innermost->place, 1);
}

void check_call(bool succeeded, const char *what)
{
    if (!succeeded) {
        give_up(errno, "%s: %s", what, strerror(errno));
    }
}
