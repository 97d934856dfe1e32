/* support.h: what the tests of the Tracy adapter share. The programs under test are files of their
 * own, since loading the adapter starts a recording. */
#ifndef FLR_TESTS_TRACY_SUPPORT_H
#define FLR_TESTS_TRACY_SUPPORT_H

#include "tests/support/dump.h"

#define RECORDING "FLIGHTREC_REGION_DIR=regions FLIGHTREC_EXIT_DUMP=exit.jsonl "

/* Runs a command line that ends well, and loads its exit dump. */
static inline void record(const char *line)
{
    command(0, "rm -f exit.jsonl; " RECORDING "%s", line);
    load_dump("exit.jsonl");
}

static inline const char *field(const char *kind, const char *label, const char *pointer)
{
    return text_at(only_row(kind, label), pointer);
}

static inline const char *summary(void)
{
    return command(0, "flightrec summary --format jsonl exit.jsonl");
}

/* Skips the test where Tracy was not found. */
static inline void need_real_tracy(void)
{
#ifndef REAL_LIBRARY
    SKIP("Tracy 0.13.1 was not found; set FLR_TRACY_PREFIX to where it is installed");
#endif
}

#endif
