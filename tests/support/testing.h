/* testing.h: CMocka with the headers that it needs, the ways to skip, and seeded randomness. */
#ifndef FLR_TESTS_TESTING_H
#define FLR_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A test function. Its name states the situation and the promised result. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* For something that this machine lacks. The arguments, as for printf, give the reason, which
 * tests/skips.awk reads. CI fails on a skip that tests/expected_skips.txt does not list. */
#define SKIP(...)                   \
    do {                            \
        print_message("Skipped: "); \
        print_message(__VA_ARGS__); \
        print_message("\n");        \
        skip();                     \
    } while (0)

/* Always expected, since the plain build runs the test. */
#define SKIP_IF_SANITIZED(reason)                        \
    do {                                                 \
        if (SANITIZED) {                                 \
            SKIP("in a sanitized build, since " reason); \
        }                                                \
    } while (0)

/* `name` is a program on the PATH, or the path of a file. */
static inline void skip_without(const char *name)
{
    char line[512];
    snprintf(line, sizeof line, "command -v '%s' >/dev/null || test -e '%s'", name, name);
    if (system(line) != 0) { /* NOLINT(cert-env33-c): the shell knows how to search the PATH */
        SKIP("%s is not installed", name);
    }
}

/* SplitMix64. */
static inline uint64_t random_next(uint64_t *seed)
{
    uint64_t mixed = *seed += UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94D049BB133111EB);
    return mixed ^ mixed >> 31;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return random_next(seed) % limit;
}

#endif
