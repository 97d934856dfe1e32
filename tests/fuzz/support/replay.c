/* replay.c: runs a target as an ordinary test, on its seeds and on each input that once failed. */
#include "tests/fuzz/support/target.h"
#include "tests/support/testing.h"

#include <glob.h>

static size_t seeds_checked;
static glob_t findings;

static void check_seed(struct flr_text seed)
{
    struct flr_text copy = exact_copy(seed);
    check_input(copy);
    text_free(copy);
    seeds_checked++;
}

TEST(test_every_seed_keeps_the_properties)
{
    make_seeds(check_seed);
    assert_true(seeds_checked > 0);
}

TEST(test_every_input_that_once_failed_keeps_the_properties)
{
    for (size_t index = 0; index < findings.gl_pathc; index++) {
        print_message("%s\n", findings.gl_pathv[index]);
        struct flr_text input = read_file(findings.gl_pathv[index]);
        check_input(input);
        text_free(input);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_seed_keeps_the_properties),
        cmocka_unit_test(test_every_input_that_once_failed_keeps_the_properties),
    };
    /* A target that no input has failed has only the first test. */
    if (glob(FLR_SOURCE_DIR "/tests/fuzz/findings/" TARGET_NAME "/*", 0, NULL, &findings) != 0) {
        cmocka_set_test_filter("test_every_seed_*");
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
