/* `flightrec export`: what it keeps, and what it never destroys. */
#include "tests/analyzer/shell.h"

#include <stdlib.h>

static void test_dump_exported_to_flight_and_back_has_the_same_bytes_and_summary(void **state)
{
    (void)state;
    shell(0, "for dump in window.jsonl lossy.jsonl; do\n"
             "  flightrec export $dump --to flight -o twin\n"
             "  flightrec export twin --to jsonl -o back; cmp back $dump\n"
             "  for format in text jsonl csv; do\n"
             "    flightrec summary $dump --format $format >expected\n"
             "    flightrec summary twin --format $format | cmp - expected\n"
             "  done\n"
             "done");
    assert_string_equal(last.err, "");
}

static void test_export_of_a_damaged_capture_is_still_damaged(void **state)
{
    (void)state;
    static const char *const sources[] = {
        "sed '4a junk' window.jsonl",
        "cat window.jsonl; echo junk",
        "sed 7d window.jsonl",
        "head -c 900 window.jsonl",
        "head -c 30 window.jsonl",
        "gzip <window.jsonl | head -c -4",
        "flightrec export window.jsonl --to flight -o - | head -c -1",
        "cat integrity_complete.jsonl; echo junk",
        "sed '2a junk' flight_overwrite_oldest.jsonl",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        shell(0,
              "{ %s; } >source\n"
              "flightrec export source --to flight -o packed\n"
              "flightrec export source --to jsonl -o plain\n"
              "flightrec export packed --to jsonl -o - | cmp - plain",
              sources[i]);
        assert_grade("damaged", "cat packed");
        assert_grade("damaged", "cat plain");
        assert_string_equal(last.err, "");
    }
    assert_output_at("/0/damage", "['It was written from a damaged source "
                                  "(line 3: it is not a JSON object).']");
}

static void test_input_given_as_the_output_is_refused_and_unharmed(void **state)
{
    (void)state;
    static const char *const arguments[] = {"mine -o mine", "mine -o link", "- -o mine <mine",
                                            "mine -o - >>mine"};
    shell(0, "cp window.jsonl mine; ln -s mine link");
    for (size_t i = 0; i < COUNT_OF(arguments); i++) {
        shell(2, "flightrec export --to flight %s", arguments[i]);
        assert_one_complaint("this is the input");
        shell(0, "cmp mine window.jsonl");
    }
}

static void test_failed_export_leaves_the_earlier_output_and_nothing_else(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"flightrec export README.md --to jsonl -o kept/out", "not a capture"},
        {"ulimit -f 1; flightrec export window.jsonl --to jsonl -o kept/out",
         "kept/out: cannot write: File too large"},
        {"flightrec export window.jsonl --to jsonl -o kept/absent/out", "No such file"},
        {"flightrec export window.jsonl --to jsonl -o kept", "kept: cannot write: Is a directory"},
        {"flightrec export window.jsonl --to flight -o - >/dev/full", "No space left"},
    };
    shell(0, "mkdir kept; echo good >kept/out");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        shell(2, "%s", cases[i][0]);
        assert_one_complaint(cases[i][1]);
        shell(0, "ls -A kept; cat kept/out");
        assert_string_equal(last.out, "out\ngood\n");
    }
}

static void test_export_ended_by_a_signal_leaves_no_file(void **state)
{
    (void)state;
    /* Opening the pipe waits for the export to open its input, which it does after its output. */
    shell(0, "mkdir empty; mkfifo pipe; flightrec export pipe --to jsonl -o empty/out &\n"
             "exec 3>pipe; ls -A empty | wc -l; kill $!; wait $! || echo $?; ls -A empty");
    assert_string_equal(last.out, "1\n143\n");
}

static void test_replaced_output_keeps_its_link_and_mode(void **state)
{
    (void)state;
    shell(0, "echo old >target; chmod 640 target; ln -s target pointer\n"
             "flightrec export window.jsonl --to jsonl -o pointer\n"
             "cmp target window.jsonl; readlink pointer; stat -c %%a target");
    assert_string_equal(last.out, "target\n640\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_dump_exported_to_flight_and_back_has_the_same_bytes_and_summary),
        cmocka_unit_test(test_export_of_a_damaged_capture_is_still_damaged),
        cmocka_unit_test(test_input_given_as_the_output_is_refused_and_unharmed),
        cmocka_unit_test(test_failed_export_leaves_the_earlier_output_and_nothing_else),
        cmocka_unit_test(test_export_ended_by_a_signal_leaves_no_file),
        cmocka_unit_test(test_replaced_output_keeps_its_link_and_mode),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
