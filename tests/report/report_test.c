/* report_test.c: the command that writes the page. The files beside it test the page itself. */
#include "tests/analyzer/shell.h"

#include <stdio.h>
#include <zlib.h>

/* The bytes of a column of page.html, which last until the next call. */
static struct flr_text column_of_page(const char *name)
{
    static char bytes[1 << 16];
    shell(0, "sed -n 's/.*data-column=\"%s\">\\([^<]*\\)<.*/\\1/p' page.html | base64 -d >column",
          name);
    struct flr_text packed = read_whole_file("column");
    uLongf size = sizeof bytes - 1;
    assert_int_equal(uncompress((Bytef *)bytes, &size, (const Bytef *)packed.bytes, packed.length),
                     Z_OK);
    text_free(packed);
    bytes[size] = '\0';
    return (struct flr_text){bytes, (uint32_t)size};
}

/* For a column whose numbers each fit a byte. */
static void assert_numbers(const char *name, const char *expected)
{
    char numbers[256] = "";
    struct flr_text column = column_of_page(name);
    for (size_t i = 0, used = 0; i < column.length && used < sizeof numbers; i++) {
        used += (size_t)snprintf(numbers + used, sizeof numbers - used, "%s%s%d", i > 0 ? " " : "",
                                 column.bytes[i] & 1 ? "-" : "", column.bytes[i] >> 1);
    }
    assert_string_equal(numbers, expected);
}

static void test_nested_zones_are_packed_row_by_row_as_steps(void **state)
{
    (void)state;
    write_trace("start 100 1\n"
                "zone.begin 110 1 id=1 name='outer'\n"
                "zone.begin 112 1 id=2 name='inner'\n"
                "zone.end 115 1 id=2\n"
                "zone.begin 116 1 id=3 name='inner'\n"
                "zone.end 120 1 id=3\n"
                "zone.end 130 1 id=1\n");
    shell(0, "flightrec report trace -o page.html");
    assert_contains(column_of_page("head").bytes, "\"base\":\"115\"");
    assert_numbers("rows", "0 0 1 0 0 2");
    assert_numbers("barEdges", "-5 20 -18 3 1 4");
    assert_string_equal(column_of_page("wordText").bytes, "outerinner");
}

static void test_chain_of_overlapping_zones_takes_two_rows(void **state)
{
    (void)state;
    write_trace("zone.begin 1 1 id=1 name='a'\nzone.begin 2 1 id=2 name='a'\nzone.end 3 1 id=1\n"
                "zone.begin 4 1 id=3 name='a'\nzone.end 5 1 id=2\n"
                "zone.begin 6 1 id=4 name='a'\nzone.end 7 1 id=3\nzone.end 8 1 id=4\n");
    shell(0, "flightrec report trace -o page.html");
    assert_numbers("rows", "0 0 2 0 0 2");
}

static void test_zone_begun_at_the_last_instant_lies_under_the_open_one(void **state)
{
    (void)state;
    write_trace("zone.begin 1 1 id=1 name='a'\nzone.begin 9 1 id=2 name='b'\n");
    shell(0, "flightrec report trace -o page.html");
    assert_numbers("rows", "0 0 1 0 0 1");
}

static void test_slice_keeps_its_own_texts_and_the_whole_verdict(void **state)
{
    (void)state;
    shell(0, "flightrec report lossy.jsonl --last 500ms -o page.html");
    assert_contains(column_of_page("wordText").bytes, "hash.block");
    assert_null(strstr(column_of_page("wordText").bytes, "hash.file"));
    assert_contains(column_of_page("head").bytes, "\"text\":\"Crash: SIGSEGV, a null dereference");
}

static void test_page_and_triage_have_the_postmortems_verdict(void **state)
{
    (void)state;
    write_trace("start 1 1 flightrec={'format':1,'pid':1,'cause':'exit','exit_status':3}\n"
                "app.info 2 1 flightrec={'stderr':{'text':'fatal','time_ns':2}}\n");
    shell(0, "flightrec postmortem trace --format jsonl");
    char *verdict = format_string("%s", output_at("/0/text"));
    assert_contains(verdict, " after it wrote ");
    shell(0, "flightrec triage trace --format jsonl");
    assert_contains(last.out, verdict);
    shell(0, "flightrec report trace -o page.html");
    assert_contains(column_of_page("head").bytes, verdict);
    free(verdict);
}

static void test_pipe_gives_the_same_page_as_the_file(void **state)
{
    (void)state;
    shell(0, "flightrec report game.jsonl -o page.html; "
             "gzip <game.jsonl | flightrec report - -o - | cmp - page.html");
}

static void test_any_capture_gives_a_whole_page_alone_or_merged(void **state)
{
    (void)state;
    shell(0,
          ": >empty.jsonl; head -c 1500 lossy.jsonl >cut.jsonl; "
          "for inputs in *.jsonl \"$(echo *.jsonl)\"; do "
          "flightrec report $inputs -o page.html; tail -n 1 page.html | grep -qx '</html>'; done");
}

static void test_bad_usage_is_named(void **state)
{
    (void)state;
    shell(2, "flightrec report game.jsonl");
    assert_one_complaint("report needs --output");
    shell(2, "flightrec report game.jsonl --top 3 -o page.html");
    assert_one_complaint("--top");
    shell(2, "flightrec report game.jsonl --since soon -o page.html");
    assert_one_complaint("soon");
}

static void test_failure_leaves_the_earlier_page_and_every_input(void **state)
{
    (void)state;
    shell(2, "echo earlier >page.html; flightrec report game.jsonl absent -o page.html");
    assert_one_complaint("absent");
    shell(2, "cp game.jsonl copy; flightrec report lossy.jsonl copy -o copy");
    assert_one_complaint("input");
    shell(0, "cmp copy game.jsonl; grep -qx earlier page.html");
    shell(2, "flightrec report game.jsonl -o /dev/full");
    assert_one_complaint("No space left");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_nested_zones_are_packed_row_by_row_as_steps),
        cmocka_unit_test(test_chain_of_overlapping_zones_takes_two_rows),
        cmocka_unit_test(test_zone_begun_at_the_last_instant_lies_under_the_open_one),
        cmocka_unit_test(test_slice_keeps_its_own_texts_and_the_whole_verdict),
        cmocka_unit_test(test_page_and_triage_have_the_postmortems_verdict),
        cmocka_unit_test(test_pipe_gives_the_same_page_as_the_file),
        cmocka_unit_test(test_any_capture_gives_a_whole_page_alone_or_merged),
        cmocka_unit_test(test_bad_usage_is_named),
        cmocka_unit_test(test_failure_leaves_the_earlier_page_and_every_input),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
