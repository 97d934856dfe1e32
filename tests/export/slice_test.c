/* Slices as JSONL and .flight: what they carry, what they count, and what they must not claim. */
#include "tests/analyzer/shell.h"

#define SHOP "'" FLR_SOURCE_DIR "/tests/export/shop.jsonl'"

/* Writes the file `slice`, by way of both forms. */
static void cut(const char *arguments, const char *grade)
{
    shell(0,
          "flightrec export %s --to jsonl -o slice; flightrec export %s --to flight -o packed\n"
          "flightrec export packed --to jsonl -o - | cmp - slice\n"
          "if [ -n \"$FLR_DUMP_VALIDATOR\" ] && grep -q '\"cause\"' slice; then\n"
          "  \"$FLR_DUMP_VALIDATOR\" slice\n"
          "fi",
          arguments, arguments);
    assert_grade(grade, "cat slice");
}

static void assert_verdict(const char *verdict)
{
    shell(0, "flightrec postmortem slice --format jsonl | sed -n 1p");
    assert_column(NULL, "verdict", verdict);
}

static void test_slice_carries_names_and_open_things_and_counts_the_rest_as_expired(void **state)
{
    (void)state;
    cut(SHOP " --since 5150 --until 9500", "window");
    shell(0, "grep carried slice");
    assert_column(
        NULL, "kind",
        "'thread.name' 'thread.name' 'lock.announce' 'plot.config' 'plot.config' 'gpu.context' "
        "'fiber.name' 'zone.begin' 'zone.text' 'zone.value' 'app.info' 'lock.obtain' 'lock.wait' "
        "'gpu.zone.begin'");
    assert_row("/7", "name='serve' time_ns=2000 file='shop.c'");
    shell(0, "tail -n 1 slice");
    assert_row("/0/flightrec", "window_start_ns=5150 window_end_ns=9500 lost_before_window=18");
    assert_row("/0/flightrec/lost", "expired=13 overrun=5 evicted=0");
    shell(0, "flightrec summary slice --format jsonl");
    assert_row("/0",
               "zones=2 unmatched_zone_ends=0 lock_waits=1 lock_holds=2 gpu_completed_zones=1");
}

static void test_slice_has_the_crash_only_if_it_reaches_it(void **state)
{
    (void)state;
    cut(SHOP " --last 500ns", "window");
    assert_verdict("'crash'");
    shell(0, "grep -c '\"backtrace\"\\|\"module\":{' slice");
    assert_string_equal(last.out, "2\n");
    cut(SHOP " --since 14500 --until 19999", "window");
    assert_verdict("'requested'");
    shell(1, "grep SIGSEGV slice");
    shell(0, "grep -c '\"module\":{\\|\"source_cause\":\"crash\"' slice");
    assert_string_equal(last.out, "2\n");
}

static void test_slice_that_stops_short_does_not_say_how_the_process_ended(void **state)
{
    (void)state;
    shell(0, "sed 's/\"crash\":{/\"other\":{/; "
             "1s/\"cause\".*/\"cause\":\"recovered\",\"cause_time_ns\":9000}}/' " SHOP " >killed");
    cut("killed --until 10000", "window");
    assert_verdict("'requested'");
    shell(0, "flightrec postmortem slice");
    assert_contains(last.out, "A slice that stops before the end of its dump");
    assert_contains(last.out, "only what lies outside it is gone");
    cut("killed --since 14500", "window");
    assert_verdict("'killed'");
}

static void test_hole_counts_wherever_it_reaches_into_the_slice(void **state)
{
    (void)state;
    cut(SHOP " --until 11999", "window");
    cut(SHOP " --since 13000", "lossy");
    cut(SHOP " --since 12500 --until 13000", "lossy");
    assert_contains(last.out, "\"since_ns\":12000");
    cut(SHOP " --since 15001", "window");
    shell(0, "grep zone.begin slice");
    assert_row("/0/flightrec", "uncertain=true");
    assert_row("/1/flightrec", "carried=true uncertain=absent");
}

static void test_slow_zone_whose_end_is_cut_off_is_no_hang(void **state)
{
    (void)state;
    shell(0, "sed '/\"crash\":{/s/\"crash\":{/\"other\":{/; 1s/\"cause\".*/\"cause\":\"slow\","
             "\"cause_thread\":11,\"cause_time_ns\":5000,\"slow\":{\"kind\":\"zone\",\"name\":"
             "\"serve\",\"id\":1,\"begin_ns\":2000,\"limit_ns\":2000,\"duration_ns\":3000,"
             "\"open\":true}}}/' " SHOP " >slow");
    cut("slow --until 6000", "window");
    assert_verdict("'slow'");
    cut("slow --since 14500", "window");
    assert_verdict("'slow'");
    cut("slow --until 3000", "window");
    assert_verdict("'requested'");
}

static void test_slice_of_a_slice_or_of_a_pipe_has_the_rows_of_a_direct_one(void **state)
{
    (void)state;
    cut(SHOP " --since 3000 --until 13000", "lossy");
    shell(0,
          "rows() { sed 's/\"seq\":[0-9]*,//; /\"slice\"/d; $d'; }\n"
          "flightrec export slice --since 6500 --until 12500 --to jsonl -o - | rows >twice\n"
          "gzip <" SHOP " | flightrec export - --since 6500 --until 12500 --to jsonl -o - | rows |"
          " diff - twice");
    shell(0, "mv slice first");
    cut("first --since 6500 --until 12500", "lossy");
}

static void test_slice_is_never_graded_above_what_is_known_of_its_source(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"row 1 start 10 1; row 2 frame 20 1; row 3 frame 40 1; row 4 stop 50 1", "window"},
        {"row 1 start 10 1; row 2 frame 20 1; row 3 frame 40 1", "unverified"},
        {"row 0 frame 20 1; row 0 frame 40 1", "unverified"},
        {"row 1 start 10 1; row 2 frame 20 1; row 5 frame 40 1; report overwrite_oldest 3 2 0 0",
         "lossy"},
        {"row 1 start 10 1; row 2 frame 15 1; row 5 frame 20 1; row 6 frame 40 1\n"
         "report overwrite_oldest 4 2 0 0",
         "window"},
        {"row 1 start 10 1; row 2 frame 20 1; row 3 frame 40 1; report stop_when_full 3 0 9 0",
         "lossy"},
        {"row 1 start 10 1; echo junk; row 2 frame 20 1; row 3 frame 40 1; row 4 stop 50 1",
         "damaged"},
        {"sed 7d window.jsonl", "damaged"},
        {"head -c 900 window.jsonl", "damaged"},
        {":", "unverified"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        shell(0, "{ %s; } >source", cases[i][0]);
        cut("source --since 30", cases[i][1]);
    }
}

static void test_rows_out_of_order_and_locks_taken_twice_are_carried_as_they_stood(void **state)
{
    (void)state;
    write_trace("start 1 1\n"
                "lock.obtain 10 1 id=1\nlock.obtain 11 1 id=1\nlock.release 12 1 id=1\n"
                "lock.obtain 13 2 id=2\nlock.obtain 14 3 id=2\nlock.release 15 2 id=2\n"
                "lock.wait 16 4 id=1\nlock.mark 17 4 id=1\n"
                "zone.begin 18 5 id=1 name='over'\nlock.wait 19 5 id=1\nzone.end 20 5 id=1\n"
                "frame 60 1\nzone.begin 21 5 id=1 name='late'\nstop 70 1\n");
    cut("trace --since 50", "window");
    shell(0, "grep carried slice");
    assert_column(NULL, "time_ns", "10 14 21");
}

static void test_slice_of_an_imported_trace_keeps_its_names_and_stays_unverified(void **state)
{
    (void)state;
    shell(0, "flightrec export " SHOP " -o shop.json");
    cut("shop.json --since 3500 --until 8500", "unverified");
    shell(0, "flightrec show zones slice --thread main --format jsonl | grep '\"kind\":\"zone\"'");
    assert_column(NULL, "name", "'serve'");
}

static void test_missing_switches_that_reach_into_the_slice_stay_marked(void **state)
{
    (void)state;
    write_trace(
        "start 1 1\napp.info 10 0 name='flightrec.lost.switches' value_i64=100\nstop 200 1");
    cut("trace --since 50", "complete");
    shell(0, "grep switches slice");
    assert_row("/0", "time_ns=50 value_i64=60");
}

static void test_slice_outside_the_capture_says_so(void **state)
{
    (void)state;
    shell(0, "flightrec export " SHOP " --since 1h -o slice.jsonl");
    assert_one_complaint("lies after the capture, which ends");
    assert_grade("window", "cat slice.jsonl");
    shell(2, "flightrec export window.jsonl --until 5s -o slice.jsonl");
    assert_one_complaint("the slice ends before the window, which begins 19.0 s after the start");
}

static void test_slice_of_a_long_capture_fits_in_little_memory(void **state)
{
    (void)state;
    SKIP_IF_SANITIZED("a sanitizer needs more address space than the limit");
    shell(0, "awk 'BEGIN { for (i = 1; i <= 600000; i++) printf \"{\\\"v\\\":0,\\\"kind\\\":"
             "\\\"zone.%%s\\\",\\\"time_ns\\\":%%d,\\\"thread\\\":1,\\\"id\\\":%%d}\\n\","
             " i %% 2 ? \"begin\" : \"end\", i, (i + 1) / 2 }' >long\n"
             "(ulimit -d 16000; flightrec export long --since 300000 -o half.flight)\n"
             "flightrec summary half.flight --format jsonl");
    assert_row("/0", "zones=150001 unmatched_zone_ends=0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_slice_carries_names_and_open_things_and_counts_the_rest_as_expired),
        cmocka_unit_test(test_slice_has_the_crash_only_if_it_reaches_it),
        cmocka_unit_test(test_slice_that_stops_short_does_not_say_how_the_process_ended),
        cmocka_unit_test(test_hole_counts_wherever_it_reaches_into_the_slice),
        cmocka_unit_test(test_slow_zone_whose_end_is_cut_off_is_no_hang),
        cmocka_unit_test(test_slice_of_a_slice_or_of_a_pipe_has_the_rows_of_a_direct_one),
        cmocka_unit_test(test_slice_is_never_graded_above_what_is_known_of_its_source),
        cmocka_unit_test(test_rows_out_of_order_and_locks_taken_twice_are_carried_as_they_stood),
        cmocka_unit_test(test_slice_of_an_imported_trace_keeps_its_names_and_stays_unverified),
        cmocka_unit_test(test_missing_switches_that_reach_into_the_slice_stay_marked),
        cmocka_unit_test(test_slice_outside_the_capture_says_so),
        cmocka_unit_test(test_slice_of_a_long_capture_fits_in_little_memory),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
