/* slow_test.c: SLOW with the real clock and threads. tests/policies has its rules. */
#include "tests/support/slow_dump.h"

static void hang(void)
{
    start_recording();
    FLR_ZONE("stuck");
    wait_for_files("*-slow.jsonl", 1);
}

TEST(test_a_zone_that_hangs_gets_its_dump_with_no_help_from_the_program)
{
    host_run(hang, "SLOW=stuck=20ms AFTER=1ms");
    load_slow_dump("zone", "stuck", 20);
    assert_string_equal(slow_text("open"), "true");
}

static void be_slow_for_ten_dumps(void)
{
    start_recording();
    for (flr_statistics statistics = {0}; statistics.dumps_written < 10;
         flr_stats(&statistics, NULL, 0)) {
        FLR_ZONE("slow");
        sleep_ms(1);
    }
}

TEST(test_with_no_cooldown_slow_zones_give_dump_after_dump_and_keep_bounds_them)
{
    host_run(be_slow_for_ten_dumps, "SLOW=slow=1us AFTER=0 COOLDOWN=0 KEEP=3");
    assert_int_equal(count_files("*-slow.jsonl"), 3);
}

TEST(test_limits_that_cannot_be_read_get_one_line_that_names_them)
{
    static const char *const bad[] = {"SLOW=db",    "SLOW==5ms",    "SLOW=db=",       "SLOW=db=0",
                                      "SLOW=db=5x", "SLOW=db=-1ms", "SLOW=a=1s,,b=1s"};
    for (size_t index = 0; index < COUNT_OF(bad); index++) {
        host_run(start_recording, bad[index]);
        assert_int_equal(lines_saying(""), 1);
        assert_has(host.errors, bad[index]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_zone_that_hangs_gets_its_dump_with_no_help_from_the_program),
        HOST_TEST(test_with_no_cooldown_slow_zones_give_dump_after_dump_and_keep_bounds_them),
        HOST_TEST(test_limits_that_cannot_be_read_get_one_line_that_names_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
