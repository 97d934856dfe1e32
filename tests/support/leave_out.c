/* leave_out.c: preloaded into a test program, skips those of its tests that left_out.txt names. */
#include "tests/support/testing.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Only a test program has these, and every other program that the tests start loads this too. */
#pragma weak _skip
#pragma weak print_message

static void skip_test(void **state)
{
    (void)state;
    SKIP("%s leaves it out", LIST);
}

static bool leave_out(struct CMUnitTest *tests, size_t count, const char *name)
{
    for (size_t index = 0; index < count; index++) {
        if (strcmp(tests[index].name, name) == 0) {
            tests[index] = (struct CMUnitTest){.name = tests[index].name, .test_func = skip_test};
            return true;
        }
    }
    fprintf(stderr, "%s names %s, which is no test of this program\n", LIST, name);
    return false;
}

static bool apply_list(struct CMUnitTest *tests, size_t count)
{
    FILE *list = fopen(LIST, "re");
    if (!list) {
        perror(LIST);
        return false;
    }
    bool is_sound = true;
    for (char line[512]; fgets(line, sizeof line, list);) {
        char program[256];
        char name[256];
        if (sscanf(line, "%255s %255s", program, name) == 2 &&
            strcmp(program, program_invocation_short_name) == 0) {
            is_sound = leave_out(tests, count, name) && is_sound;
        }
    }
    fclose(list);
    return is_sound;
}

int _cmocka_run_group_tests(const char *group_name, const struct CMUnitTest *const tests,
                            const size_t num_tests, CMFixtureFunction group_setup,
                            CMFixtureFunction group_teardown)
{
    union {
        void *symbol;
        __typeof__(_cmocka_run_group_tests) *call;
    } run = {dlsym(RTLD_NEXT, __func__)};
    struct CMUnitTest chosen[num_tests];
    memcpy(chosen, tests, sizeof chosen);
    return apply_list(chosen, num_tests)
               ? run.call(group_name, chosen, num_tests, group_setup, group_teardown)
               : EXIT_FAILURE;
}
