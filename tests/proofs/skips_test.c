/* skips_test.c: the check that fails CI on a skip, on the log of a real ctest and a real CMocka. */
#include "tests/support/host.h"

#include <string.h>

#define CHECK "awk -f '" FLR_SOURCE_DIR "/tests/skips.awk' "
#define LOG " Testing/Temporary/LastTest.log"

TEST(passes)
{
}

TEST(lacks_a_tool)
{
    skip_without("no-such-tool");
}

TEST(gives_no_reason)
{
    skip();
}

TEST(is_sanitized)
{
    SKIP("in a sanitized build, since it says so");
}

static void run_samples(void)
{
    command(0, "echo 'add_test(sample " FLR_BIN_DIR "/skips_test samples)\n"
               "add_test(script sh -c \"echo Skipped: no browser; exit 77\")\n"
               "set_tests_properties(script PROPERTIES SKIP_RETURN_CODE 77)' >CTestTestfile.cmake\n"
               "'" CTEST "'");
}

TEST(test_each_skip_is_listed_once_with_its_reason)
{
    run_samples();
    assert_string_equal(command(0, CHECK LOG),
                        "Skipped sample lacks_a_tool\n    no-such-tool is not installed\n"
                        "Skipped sample gives_no_reason\n    no reason was given\n"
                        "Skipped sample is_sanitized\n    in a sanitized build, since it says so\n"
                        "Skipped script\n    no browser\n");
}

TEST(test_any_skip_that_the_list_lacks_fails_the_run)
{
    static const char *const skips[] = {"sample lacks_a_tool", "sample gives_no_reason", "script"};
    run_samples();
    command(0, "printf '%%s\\n' '%s' '%s' '%s' >all", skips[0], skips[1], skips[2]);
    assert_null(strstr(command(0, CHECK "-v expected=all" LOG), "UNEXPECTED"));
    for (size_t index = 0; index < COUNT_OF(skips); index++) {
        char complaint[64];
        snprintf(complaint, sizeof complaint, "UNEXPECTED SKIP: %s\n", skips[index]);
        assert_has(
            command(1, "grep -vx '%s' all >most;" CHECK "-v expected=most" LOG, skips[index]),
            complaint);
    }
}

int main(int count, char **arguments)
{
    const struct CMUnitTest samples[] = {cmocka_unit_test(passes), cmocka_unit_test(lacks_a_tool),
                                         cmocka_unit_test(gives_no_reason),
                                         cmocka_unit_test(is_sanitized)};
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_each_skip_is_listed_once_with_its_reason),
        HOST_TEST(test_any_skip_that_the_list_lacks_fails_the_run),
    };
    return count > 1 && strcmp(arguments[1], "samples") == 0
               ? cmocka_run_group_tests(samples, NULL, NULL)
               : cmocka_run_group_tests(tests, NULL, NULL);
}
