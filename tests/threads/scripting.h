/* scripting.h: parts of the shell scripts that watch a live process. */
#ifndef FLR_TESTS_THREADS_SCRIPTING_H
#define FLR_TESTS_THREADS_SCRIPTING_H

#include "tests/analyzer/shell.h"

/* For a script that has started a process as $pid. Others that it must end go in $others. */
#define ENDS_WITH_SCRIPT "trap 'kill -KILL $pid $others 2>/dev/null || :' EXIT\n"
#define UNTIL(condition) "until " condition "; do [ $((tries += 1)) -lt 600 ]; sleep 0.05; done\n"
#define HEAD_OF(capture) "flightrec postmortem " capture " | head -n 2"
#define AWAIT_HEAD(pattern) UNTIL(HEAD_OF("$pid") " >said && grep -q '" pattern "' said") "cat said"
#define LASTED \
    " \\(1[0-9]\\|[2-9]\\)[0-9.]* s[ .,]" /* 2 s or more, so well past a finding's second */

static inline void need_python(void)
{
    skip_without("python3");
    shell(0, "ln -sf \"$(python3 -c 'import sys; print(sys.executable)')\" python");
}

#define RUN_IN_OWN_FOLDERS                                         \
    "mkdir -p regions dumps; export FLIGHTREC_REGION_DIR=regions " \
    "FLIGHTREC_DUMP_DIR=dumps\n"

#endif
