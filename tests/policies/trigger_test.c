/* trigger_test.c: AFTER and COOLDOWN. */
#include "tests/support/dump.h"
#include "tests/support/stepped.h"

enum {
    AFTER_NS,
    COOLDOWN_NS
};

static size_t trigger_dumps(void)
{
    return count_files("*-trigger.jsonl");
}

static void record_on_after_a_trigger(void)
{
    start_stepped();
    flr_message("before");
    flr_trigger("now");
    pass_time(shared[AFTER_NS] - 1);
    REQUIRE(trigger_dumps() == 0);
    flr_message("just in time");
    pass_time(1);
    REQUIRE(trigger_dumps() == 1);
    flr_message("too late");
}

TEST(test_a_triggers_dump_is_written_when_after_has_passed_and_holds_all_until_then)
{
    static const struct {
        const char *settings;
        uint64_t after_ns;
    } cases[] = {{"", MS(100)}, {"AFTER=2.5s", MS(2500)}};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        shared[AFTER_NS] = cases[index].after_ns;
        host_run(record_on_after_a_trigger, cases[index].settings);
        load_dump("*-trigger.jsonl");
        assert_int_equal(number_at(&dump.rows[0], "/flightrec/cause_time_ns"),
                         only_row("message", "before")->time_ns);
        assert_int_equal(count_rows("message", "just in time"), 1);
        assert_int_equal(count_rows("message", "too late"), 0);
        command(0, "rm ./*.jsonl");
    }
}

static void trigger_around_the_end_of_the_cooldown(void)
{
    start_stepped();
    flr_trigger("first");
    pass_time(MS(100));
    REQUIRE(trigger_dumps() == 1);
    REQUIRE(remove(only_file("*-trigger.jsonl")) == 0);
    flr_trigger("at once");
    pass_time(shared[COOLDOWN_NS] - 1);
    flr_trigger("just too early");
    pass_time(1);
    REQUIRE(trigger_dumps() == 0);
    flr_trigger("second");
}

TEST(test_triggers_within_the_cooldown_give_no_dump_and_are_counted_in_the_next)
{
    static const struct {
        const char *settings;
        uint64_t cooldown_ns;
    } cases[] = {{"", MS(60000)}, {"COOLDOWN=300ms", MS(300)}};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        shared[COOLDOWN_NS] = cases[index].cooldown_ns;
        host_run(trigger_around_the_end_of_the_cooldown, cases[index].settings);
        load_dump("*-trigger.jsonl");
        assert_string_equal(text_at(&dump.rows[0], "/flightrec/reason"), "second");
        assert_int_equal(number_at(&dump.rows[0], "/flightrec/repeats"), 2);
        command(0, "rm ./*.jsonl");
    }
}

static void trigger_twice_at_one_instant(void)
{
    start_stepped();
    for (int turn = 0; turn < 2; turn++) {
        flr_trigger("again");
        pass_time(0);
    }
    REQUIRE(trigger_dumps() == 2);
}

TEST(test_with_no_after_and_no_cooldown_each_trigger_gets_its_dump_at_once)
{
    host_run(trigger_twice_at_one_instant, "AFTER=0 COOLDOWN=0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_triggers_dump_is_written_when_after_has_passed_and_holds_all_until_then),
        HOST_TEST(test_triggers_within_the_cooldown_give_no_dump_and_are_counted_in_the_next),
        HOST_TEST(test_with_no_after_and_no_cooldown_each_trigger_gets_its_dump_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
