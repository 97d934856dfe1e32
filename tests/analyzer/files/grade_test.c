/* `flightrec check`: the grade of our own dumps and of other writers' files. */
#include "tests/analyzer/shell.h"

#include "analyzer/include/flightrec_analyzer.h"
#include "analyzer/replay/grade.h"

#include <stdlib.h>

#define FIXTURE_ROWS 12

static void test_dump_that_lost_only_its_oldest_events_is_window(void **state)
{
    (void)state;
    assert_grade("window", "cat window.jsonl");
    assert_output_at("/0/status", "'sequence_gaps'");
    assert_output_at("/0/ledger",
                     "{'recorded':1011,'kept':11,'lost_before_window':1000,'lost_inside_window':0,"
                     "'lost':{'evicted':990,'expired':6,'overrun':4,'refused':0,'corrupt':0},"
                     "'window_start_ns':20000000000,'window_end_ns':22000000000,"
                     "'buffer_bytes':262144}");
    assert_output_at("/0/holes", "[]");
    assert_output_at("/0/damage", "[]");
}

static void test_dump_that_lost_nothing_is_complete_without_a_stop_row(void **state)
{
    (void)state;
    assert_grade("complete", "row 1 start 5 1 '\"flightrec\":{\"format\":1}'; row 2 frame 6 1\n"
                             "report overwrite_oldest 2 0 0 0 | sed 's/}$/,\"flightrec\":{}}/'");
}

static void test_dump_with_a_marked_hole_is_lossy_and_says_where(void **state)
{
    (void)state;
    assert_grade("lossy", "cat lossy.jsonl");
    assert_output_at("/0/holes", "[{'count':7,'cause':'overrun','thread':101,"
                                 "'thread_name':'reader','next_seq':1015,'until_ns':20000250000,"
                                 "'since_ns':20000005000,'duration_ns':245000,"
                                 "'age_ns':1999750000}]");
    assert_output_at("/0/holes_by_thread",
                     "[{'thread':101,'thread_name':'reader','count':7,'holes':1}]");
    shell(1, "flightrec check lossy.jsonl");
    assert_contains(last.out, "Grade: lossy. The window lacks 7 events");
    assert_contains(last.out, "7  overrun     101  reader   245 us");
}

static void test_hole_on_the_first_row_of_the_window_is_told_from_the_older_loss(void **state)
{
    (void)state;
    assert_grade("lossy", "sed -e '5s/}$/,\"flightrec\":{\"gap\":{\"thread\":102,\"count\":4,"
                          "\"cause\":\"overrun\"}}}/' -e 's/_window\":1000/_window\":996/' "
                          "window.jsonl");
    assert_output_at("/0/ledger/lost_before_window", "996");
    assert_output_at("/0/ledger/lost_inside_window", "4");
}

static void test_removing_or_repeating_any_row_is_damage(void **state)
{
    (void)state;
    shell(0, "cat window.jsonl");
    assert_int_equal(count_lines(last.out), FIXTURE_ROWS);
    for (int row = 1; row <= FIXTURE_ROWS; row++) {
        for (int edit = 0; edit < 4; edit++) {
            char *script = format_string("sed %d%c %s.jsonl", row, edit & 1 ? 'd' : 'p',
                                         edit & 2 ? "window" : "lossy");
            assert_grade("damaged", script);
            free(script);
        }
    }
}

/* In this process, since it is done thousands of times. */
static enum grade grade_of_first_bytes(struct flr_text capture, size_t size)
{
    flr_analyzer *analyzer = flr_analyzer_open("check");
    if (flr_analyzer_feed_memory(analyzer, capture.bytes, size) != 0) {
        fail_msg("cut at byte %zu: %s", size, flr_analyzer_error(analyzer));
    }
    const char *name = flr_row_text(flr_analyzer_head(analyzer), "grade", NULL);
    enum grade grade = 0;
    while (grade < GRADE_COUNT && strcmp(name, grade_names[grade]) != 0) {
        grade++;
    }
    flr_analyzer_close(analyzer);
    return grade;
}

static void assert_every_cut_is_damage(const char *path, size_t first_cut, size_t spare_bytes)
{
    struct flr_text capture = read_whole_file(path);
    size_t needed = capture.length - spare_bytes;
    assert_int_equal(grade_of_first_bytes(capture, needed), GRADE_WINDOW);
    for (size_t size = first_cut; size < needed; size++) {
        if (grade_of_first_bytes(capture, size) != GRADE_DAMAGED) {
            fail_msg("%s cut at byte %zu is not graded damaged", path, size);
        }
    }
    text_free(capture);
}

static void test_dump_cut_at_any_byte_is_damaged(void **state)
{
    (void)state;
    shell(0, "flightrec export window.jsonl --to flight -o cut.flight; gzip <window.jsonl >cut.gz");
    assert_every_cut_is_damage("window.jsonl", 1, 1); /* the last line end is optional */
    assert_every_cut_is_damage("cut.flight", 1, 0);
    assert_every_cut_is_damage("cut.gz", 2, 0); /* one byte does not say gzip */
}

static void test_each_disagreement_is_damage_with_its_reason(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"s/_window\":1000/_window\":999/", "999 events lost before the window"},
        {"s/\"evicted\":990/\"evicted\":991/", "losses by cause add up to 1,008"},
        {"s/\"count\":7/\"count\":6/", "Nothing accounts for 1 missing event"},
        {"s/\"count\":7/\"count\":8/", "more events than seq skips"},
        {"s/\"cause\":\"overrun\"/\"cause\":\"refused\"/", "0 events as refused"},
        {"s/\"expired\":6/\"expired\":5,\"corrupt\":1/", "checksum held 1 event"},
        {"s/\"buffer_bytes\"/\"damage\":\"torn\",&/", "damaged source (torn)"},
        {"s/\"seq\":1018/\"seq\":1019/", "1,018 events recorded"},
        {"s/\"seq\":1006/\"seq\":0/", "no seq"},
        {"s/\"seq\":1006/\"seq\":1005/", "out of order, first at seq 1005"},
        {"s/\"kind\":\"message\"/\"kind\":\"start\"/", "more than one start"},
        {"1s/\"kind\":\"start\"/\"kind\":\"frame\"/", "not the start row"},
        {"$s/,\"flightrec\".*/}/", "lacks its flightrec object"},
        {"11{h;d;};12G", "Rows follow the closing report"},
        {"s/\"stored_events\":1018/\"stored_events\":1017/", "invalid flight report"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *script = format_string("sed '%s' lossy.jsonl", cases[i][0]);
        assert_grade("damaged", script);
        assert_contains(output_at("/0/damage"), cases[i][1]);
        free(script);
    }
}

static void test_another_writers_file_is_graded_by_its_report_or_status(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"complete", "cat integrity_complete.jsonl"},
        {"complete", "row 1 start 1 1; row 2 zone.end 2 1; row 3 stop 3 1"},
        {"complete", "row 1 start 1 1; report overwrite_oldest 1 0 0 0"},
        {"window", "cat flight_overwrite_oldest.jsonl"},
        {"lossy", "row 1 start 1 1; row 2 frame 2 1; report stop_when_full 2 0 5 0"},
        {"lossy", "row 1 start 1 1; row 4 frame 2 1; report overwrite_oldest 2 2 0 1"},
        {"lossy",
         "row 1 start 1 1; row 2 frame 2 1; row 4 frame 3 1; report overwrite_oldest 3 0 0 1"},
        {"damaged", "row 1 start 1 1; row 9 frame 2 1; report overwrite_oldest 2 2 0 0"},
        {"damaged", "sed 3d flight_overwrite_oldest.jsonl"},
        {"damaged", "cat flight_last_report_wins_status_unchanged.jsonl"},
        {"damaged", "cat integrity_non_monotonic.jsonl"},
        {"unverified", "cat integrity_sequence_gaps.jsonl"},
        {"unverified", "cat integrity_missing_start.jsonl"},
        {"unverified", "true"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_grade(cases[i][0], cases[i][1]);
    }
}

static void test_require_passes_exactly_the_grades_that_meet_it(void **state)
{
    (void)state;
    shell(0,
          "for file in integrity_complete window lossy integrity_non_monotonic "
          "integrity_sequence_gaps; do\n"
          "  for grade in complete window lossy damaged unverified; do\n"
          "    flightrec check --require=$grade $file.jsonl >/dev/null && printf 0 || printf $?\n"
          "  done; printf ' '\n"
          "done");
    assert_string_equal(last.out, "00000 10000 11000 11101 11110 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_dump_that_lost_only_its_oldest_events_is_window),
        cmocka_unit_test(test_dump_that_lost_nothing_is_complete_without_a_stop_row),
        cmocka_unit_test(test_dump_with_a_marked_hole_is_lossy_and_says_where),
        cmocka_unit_test(test_hole_on_the_first_row_of_the_window_is_told_from_the_older_loss),
        cmocka_unit_test(test_removing_or_repeating_any_row_is_damage),
        cmocka_unit_test(test_dump_cut_at_any_byte_is_damaged),
        cmocka_unit_test(test_each_disagreement_is_damage_with_its_reason),
        cmocka_unit_test(test_another_writers_file_is_graded_by_its_report_or_status),
        cmocka_unit_test(test_require_passes_exactly_the_grades_that_meet_it),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
