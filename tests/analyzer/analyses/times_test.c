/* What each command says of a --since or --until that lies outside the capture. */
#include "tests/analyzer/shell.h"

#include <stdlib.h>

static const char *const commands[] = {
    "show zones",
    "show events --format jsonl",
    "show frames --format csv",
    "show outliers",
    "show flow",
    "report -o -",
    "export --to jsonl -o -",
    "export --to flight -o -",
    "export --to chrome -o -",
    "export --to perfetto -o -",
    "export --to folded -o -",
    "export --to csv -o -",
};

/* Each command must say it, and only once. */
static void assert_all_say(const char *arguments, const char *message)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        shell(0, "flightrec %s %s 2>said >result || test -s said; grep -e ' --' said || :",
              commands[i], arguments);
        assert_string_equal(last.out, message);
    }
}

/* From time_ns 5000000000 to 9000000000. */
static void write_capture(void)
{
    write_trace("start 5000000000 1\n"
                "zone.begin 6000000000 1 id=1 name='work'\n"
                "zone.end 8000000000 1 id=1\n"
                "stop 9000000000 1\n");
}

TEST(test_a_number_without_a_unit_is_named_as_the_cause)
{
    write_capture();
    assert_all_say("trace --since 2",
                   "flightrec: --since 2 has no unit, so it is a time_ns, and lies before the "
                   "capture, which runs from 5000000000 to 9000000000. To count from the start, "
                   "add a unit, as in --since 2s or 2ms\n");
    assert_all_say("trace --until 3",
                   "flightrec: --until 3 has no unit, so it is a time_ns, and lies before the "
                   "capture, which runs from 5000000000 to 9000000000. To count from the start, "
                   "add a unit, as in --until 3s or 3ms\n");
}

TEST(test_the_tables_say_so_too_where_nothing_was_left_out)
{
    write_capture();
    shell(0, "flightrec show zones trace --since 2");
    assert_contains(last.out, "No early event is left out: 2 has no unit");
    shell(0, "for time in '--since 2s' '--since 5000000000' '--last 1h'; do\n"
             "  flightrec show zones trace $time; done | grep -c 'left out' || :");
    assert_string_equal(last.out, "0\n");
}

TEST(test_a_time_after_the_end_is_told_with_the_end)
{
    write_capture();
    assert_all_say("trace --since 5s", "flightrec: --since 5.00 s lies after the capture, which "
                                       "ends 4.00 s after the start\n");
    assert_all_say("trace --until 9000000001",
                   "flightrec: --until 9000000001 is a time_ns, and "
                   "lies after the capture, which ends at 9000000000\n");
}

TEST(test_a_time_before_the_window_is_told_with_its_start)
{
    assert_all_say("window.jsonl --since 2s",
                   "flightrec: --since 2.00 s lies before the window, as older events were not "
                   "kept. It begins 19.0 s after the start\n");
}

TEST(test_times_of_two_sorts_in_the_wrong_order_are_told)
{
    write_capture();
    assert_all_say("trace --since 3s --until 6000000000",
                   "flightrec: --until lies before since: a time with a unit counts from the "
                   "start, which is time_ns 5000000000\n");
}

TEST(test_times_inside_get_no_message)
{
    write_capture();
    assert_all_say("trace --since 5000000000 --until 4s", "");
    assert_all_say("trace --since 0", "");
    assert_all_say("trace --last 1h", "");
}

TEST(test_a_time_need_only_be_inside_what_several_captures_cover)
{
    write_trace("start 20000000000 2\nstop 21000000000 2\n");
    shell(0, "mv trace later");
    write_capture();
    shell(0, "for command in 'show flow' 'export --to csv -o -' 'report -o -'; do\n"
             "  for time in 15.5s 17s; do flightrec $command trace later --since $time; done\n"
             "done 2>&1 >result | grep -e --since | uniq -c | tr -s ' '");
    assert_string_equal(last.out, " 3 flightrec: --since 17.0 s lies after the capture, which ends "
                                  "16.0 s after the start\n");
}

TEST(test_programs_get_the_note_as_a_key)
{
    write_capture();
    shell(0, "flightrec show zones trace --since 2 --until 1h --format jsonl");
    assert_contains(output_at("/0/since_note"), "since 2 has no unit");
    assert_contains(output_at("/0/until_note"), "lies after the capture");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_number_without_a_unit_is_named_as_the_cause),
        cmocka_unit_test(test_the_tables_say_so_too_where_nothing_was_left_out),
        cmocka_unit_test(test_a_time_after_the_end_is_told_with_the_end),
        cmocka_unit_test(test_a_time_before_the_window_is_told_with_its_start),
        cmocka_unit_test(test_times_of_two_sorts_in_the_wrong_order_are_told),
        cmocka_unit_test(test_times_inside_get_no_message),
        cmocka_unit_test(test_a_time_need_only_be_inside_what_several_captures_cover),
        cmocka_unit_test(test_programs_get_the_note_as_a_key),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
