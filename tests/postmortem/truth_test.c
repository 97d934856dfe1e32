/* The post-mortem and triage claim no more than a dump shows, and give one answer. */
#include "tests/postmortem/capture.h"

#include <inttypes.h>
#include <string.h>

#define SLOW(members) \
    "'cause':'slow','cause_thread':1,'slow':{'begin_ns':2000000000,'limit_ns':5000000," members "}"

TEST(test_a_routine_signal_is_named_and_has_a_group_of_its_own)
{
    static const char *const cases[][2] = {
        {"'cause':'recovered','stop_signal':15", "term"},
        {"'cause':'exit','signal':15,'signal_name':'SIGTERM'", "term-with-a-file"},
        {"'cause':'recovered'", "unknown"},
        {"'cause':'recovered','stop_signal':1", "hup"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin_dump(cases[i][0]);
        examine(0);
        shell(0, "mkdir -p ends; cp trace ends/%s", cases[i][1]);
    }
    shell(0, "flightrec postmortem ends/hup --format jsonl");
    assert_row("/0", "verdict='terminated' text='Stopped by SIGHUP.'");
    shell(0, "flightrec summary ends/hup");
    assert_contains(last.out, "SIGHUP stopped it");
    shell(0, "flightrec triage ends --format jsonl");
    assert_column(
        "group", "summary",
        "'Stopped by SIGTERM.' 'Stopped by SIGHUP.' 'Ended abruptly, for no recorded reason.'");
    assert_row("/1", "count=2 cause='terminated' signal=15");
}

TEST(test_an_end_with_no_recorded_cause_lists_what_it_may_have_been_whatever_else_is_found)
{
    static const char *const scripts[] = {"1+A", "1+A 2?A", "1+A 2+B 1?B 2?A"};
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        begin_dump("'cause':'recovered'");
        locks(scripts[i]);
        examine(2 * SECOND);
        read_as_text();
        assert_first_screen_has("Ended abruptly");
        assert_first_screen_has(
            "may have been SIGKILL, the OOM killer, exec, _exit, or a signal with no");
    }
}

TEST(test_folded_threads_do_not_borrow_the_first_ones_certainty_or_kind_of_place)
{
    begin_dump("'cause':'attach'");
    row(1, "lock.announce", "'id':1,'name':'A'");
    row(1, "lock.announce", "'id':2,'name':'A','file':'a.c','line':7");
    row(2, "app.info", "'flightrec':{'flow':'77'}");
    row(2, "lock.mark", "'id':1,'file':'a.c','line':7");
    locks("2+A");
    row(3, "app.info", "'flightrec':{'flow':'77'}");
    lose_events(3, 1);
    locks("3+B");
    examine(SECOND);
    read_as_text();
    assert_contains(last.out, "thread 2 and 1 like it (3), flow 77 (uncertain), silent for 1.00 s\n"
                              "    holds  \"A\" (1.00 s)\n");
}

TEST(test_a_slow_zone_whose_end_may_be_lost_has_one_length)
{
    begin_dump(SLOW("'name':'job','id':1,'duration_ns':6000000,'open':true"));
    now_us = 2 * SECOND;
    begin_zone(1, 1, "job");
    now_us += SECOND;
    lose_events(1, 3);
    row(1, "message", "'text':'later'");
    examine(SECOND);
    assert_row("/1", "kind='slow' uncertain=true duration_ns=6000000");
    assert_row("/2/zones/0", "name='job' age_ns=6000000");
    shell(0, "flightrec show zones trace");
    assert_contains(last.out, "6.00 ms");
}

TEST(test_the_median_of_other_frames_skips_lost_marks_and_says_that_it_is_partial)
{
    for (uint64_t lost = 0; lost < 2; lost++) {
        begin_dump(SLOW("'name':'default','id':0,'duration_ns':9000000,'open':false"));
        for (uint64_t frame = 0; frame < 4; frame++) {
            now_us = 2 * SECOND - 3000 + 1000 * frame;
            lose_events(1, frame == 2 ? lost : 0);
            row(1, "frame", "'name':'default'");
        }
        now_us = 2 * SECOND + 9000;
        row(1, "frame", "'name':'default'");
        examine(0);
        assert_row("/1", lost ? "others=2 others_partial=true" : "others=3 others_partial=absent");
        read_as_text();
        assert_int_equal(strstr(last.out, "is 1.00 ms (some events are missing)") != NULL, lost);
    }
}

TEST(test_a_grown_pool_and_a_slowed_zone_say_when_events_are_missing)
{
    for (uint64_t lost = 0; lost < 2; lost++) {
        begin_dump("'cause':'recovered'");
        for (uint64_t step = 1; step <= 500; step++) {
            lose_events(1, step == 495 ? lost : 0);
            row(1, "alloc", "'name':'heap','address':%" PRIu64 ",'size':16384", step << 16);
            begin_zone(1, step, "query");
            now_us += step <= 490 ? 500 : 5000;
            end_zone(1, step);
            now_us += step <= 490 ? 4500 : 0;
        }
        examine(0);
        assert_row("/1", lost ? "name='heap' partial=true" : "name='heap' partial=absent");
        assert_row("/2", lost ? "name='query' partial=true" : "name='query' partial=absent");
        read_as_text();
        assert_int_equal(strstr(last.out, "live blocks (some events are missing)") != NULL, lost);
        assert_int_equal(strstr(last.out, "10 runs (some events are missing)") != NULL, lost);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_routine_signal_is_named_and_has_a_group_of_its_own),
        cmocka_unit_test(
            test_an_end_with_no_recorded_cause_lists_what_it_may_have_been_whatever_else_is_found),
        cmocka_unit_test(
            test_folded_threads_do_not_borrow_the_first_ones_certainty_or_kind_of_place),
        cmocka_unit_test(test_a_slow_zone_whose_end_may_be_lost_has_one_length),
        cmocka_unit_test(
            test_the_median_of_other_frames_skips_lost_marks_and_says_that_it_is_partial),
        cmocka_unit_test(test_a_grown_pool_and_a_slowed_zone_say_when_events_are_missing),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
