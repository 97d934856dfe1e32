/* Deadlocks and lock-order inversions, and all that only looks like one. */
#include "tests/postmortem/capture.h"

#include <inttypes.h>

#define ATTACH "'cause':'attach'"
#define CYCLE "1+A 2+B 1?B 2?A"

static void play(const char *script)
{
    begin_dump(ATTACH);
    locks(script);
    examine(SECOND / 2);
}

static void assert_no_findings(const char *script)
{
    play(script);
    assert_row("/0", "verdict='requested' findings=0");
}

TEST(test_a_cycle_names_each_waiter_and_holder_and_counts_those_behind_it)
{
    play("1=A 1=B 1=C 4+D 5?D 1+A 2+B 3+C 4?B 1?B 2?C 3?A 6+E 7?E");
    assert_row("/0", "verdict='deadlock' findings=1");
    assert_row("/1", "kind='deadlock' shape='cycle' stuck_behind=2");
    assert_row("/1/waits/0", "thread=2 lock_name='C' file='init.c' source_from='announcement'");
    assert_row("/1/waits/0/holder", "thread=3");
    assert_row("/1/waits/1/holder", "thread=1 lock_name='A'");
    assert_row("/1/waits/2/holder", "thread=2 lock_name='B'");
}

TEST(test_a_deadlock_outranks_whatever_asked_for_the_dump_but_not_a_crash)
{
    static const char *const cases[][2] = {
        {"'cause':'signal'", "verdict='deadlock'"},
        {"'cause':'recovered'", "verdict='deadlock'"},
        {"'cause':'slow','slow':{'id':9,'begin_ns':5,'open':true}", "verdict='deadlock'"},
        {"'cause':'crash','signal':11", "verdict='crash'"},
        {"'cause':'recovered','signal':6", "verdict='crash'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin_dump(cases[i][0]);
        locks(CYCLE);
        examine(SECOND);
        assert_row("/0", cases[i][1]);
        assert_column("deadlock", "shape", "'cycle'");
    }
}

TEST(test_relocking_upgrading_and_readers_can_deadlock)
{
    static const char *const cases[][2] = {
        {"1+A 1?A", "'self'"},
        {"1+a 1?A", "'self'"},
        {"1+a 3+a 2+B 1?B 2?A", "'cycle'"},
        {"1+A 2+B 1?b 2?a", "'cycle'"},
        {"1+a 2?A 1?a", "'cycle'"}, /* a reader queued behind a writer that awaits it */
        {CYCLE " 3+C 3?C", "'cycle' 'self'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        play(cases[i][0]);
        assert_column("deadlock", "shape", cases[i][1]);
    }
}

TEST(test_a_release_that_is_reported_after_the_next_obtain_hides_no_deadlock)
{
    play("1+A 2+A 1-A 1+B 1?A 2?B");
    assert_row("/0", "verdict='deadlock' findings=1");
}

TEST(test_waits_that_can_still_end_are_no_deadlock)
{
    assert_no_findings("1+A 2?A");
    assert_no_findings("1+a 2+b 1?b 2?a");
    assert_no_findings(CYCLE " 1xA");
    assert_no_findings("1+A 1!A 1-A 1-A 2+B 1?B 2?A"); /* recursive, and let go */
    assert_no_findings("1+A 3-A 1+A 1?A");             /* a semaphore, which another may post */

    begin_dump(ATTACH);
    locks(CYCLE);
    row(2, "lock.mark", "'id':1"); /* it gave up */
    examine(SECOND / 2);
    assert_row("/0", "findings=0");
}

TEST(test_a_long_wait_is_laid_at_the_first_reader_that_still_holds_the_lock)
{
    static const char *const cases[][2] = {
        {"1+a 2+a 3+a 3-a 4?A", "holder/thread=1"},
        {"1+a 2+a 3+a 1-a 4?A", "holder/thread=2"},
        {"1+a 2+a 3+A 3-A 4?A", "holder=absent"}, /* the writer shows that both had let go */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin_dump(ATTACH);
        locks(cases[i][0]);
        examine(2 * SECOND);
        assert_row("/1", "kind='long_wait' thread=4");
        assert_row("/1", cases[i][1]);
    }
}

TEST(test_a_cycle_that_closes_while_threads_are_being_copied_is_no_deadlock)
{
    begin_dump(ATTACH);
    locks("1+A 2+B 1?B");
    uint64_t copied_us = now_us += 5000;
    now_us += 5000;
    locks("2?A");
    now_us += 5000;
    examine_copied_at(copied_us);
    assert_row("/0", "verdict='requested' findings=0");
}

static void carry_a_cycle(const char *doubt)
{
    begin_dump(ATTACH);
    row(1, "lock.obtain", "'id':1,'flightrec':{'carried':true%s}", doubt);
    row(2, "lock.obtain", "'id':2,'flightrec':{'carried':true}");
    row(1, "lock.wait", "'id':2,'flightrec':{'carried':true}");
    row(2, "lock.wait", "'id':1,'flightrec':{'carried':true}");
    now_us += 3600 * SECOND;
    row(3, "message", "'text':'still ticking'");
    examine(0);
}

TEST(test_a_cycle_from_long_before_the_window_counts_unless_it_is_uncertain)
{
    carry_a_cycle("");
    assert_row("/1", "shape='cycle' age_ns=3600000002000");
    carry_a_cycle(",'uncertain':true");
    assert_row("/0", "verdict='requested'");
    assert_column("deadlock", "shape", "");
    assert_column("long_wait", "thread", "1 2");
    assert_row("/2", "thread=2 holder=absent");
}

TEST(test_a_hole_on_a_member_voids_a_cycle_and_one_elsewhere_does_not)
{
    for (uint64_t loser = 2; loser <= 3; loser++) {
        begin_dump(ATTACH);
        locks(CYCLE);
        lose_events(loser, 10);
        row(loser, "message", "'text':'back'");
        examine(SECOND / 2);
        assert_row("/0", loser == 2 ? "findings=0" : "verdict='deadlock'");
    }
    shell(0, "head -n -1 trace | flightrec postmortem - --format jsonl");
    assert_row("/0", "grade='damaged' findings=0");
}

TEST(test_a_lock_whose_holder_has_ended_is_abandoned)
{
    for (int ended = 0; ended < 2; ended++) {
        begin_dump(ATTACH);
        locks("2+A 1?A");
        row(2, "app.info", "'flightrec':{'ledger':{'thread':2,'ended':%s}}",
            ended ? "true" : "false");
        examine(SECOND / 2);
        assert_column("deadlock", "shape", ended ? "'abandoned'" : "");
    }
    assert_row("/1/waits/0/holder", "thread=2 ended=true");
}

TEST(test_a_wait_that_may_be_a_first_hand_over_says_so_while_another_thread_can_run)
{
    static const char *const cases[][2] = {{"1+A 1?A 2+B", "true"},
                                           {"1+A 1?A", "false"},
                                           {"1+A 1?A 2?A", "false"},
                                           {"1+a 1?A 2+B", "false"},
                                           {CYCLE " 3+C", "false"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        play(cases[i][0]);
        assert_column("deadlock", "unless_handed_over", cases[i][1]);
        read_as_text();
        assert_int_equal(strstr(last.out, "as a semaphore") != NULL, i == 0);
    }
}

TEST(test_a_thread_is_stuck_with_the_fiber_that_it_is_in)
{
    for (int leaves = 0; leaves < 2; leaves++) {
        begin_dump(ATTACH);
        locks("1+A 2+B 2?A");
        row(1, "fiber.enter", "'id':%" PRIu64 ",'name':'job'", FIBER);
        row(FIBER, "lock.wait", "'id':2");
        if (leaves) {
            row(1, "fiber.leave", "'id':%" PRIu64, FIBER);
        }
        examine(SECOND / 2);
        assert_column("deadlock", "shape", leaves ? "" : "'cycle'");
    }
    assert_column("thread", "is_fiber", "absent absent true");
}

TEST(test_a_place_is_the_mark_or_else_the_innermost_zone)
{
    begin_dump(ATTACH);
    locks("1=A 1+A");
    row(1, "lock.mark", "'id':1,'file':'marked.c','line':5");
    row(1, "zone.begin", "'id':1,'name':'inner','file':'zone.c','line':7");
    locks("1?A");
    examine(SECOND);
    assert_row("/1/waits/0", "file='zone.c' line=7 source_from='zone' zone='inner'");
    assert_row("/1/waits/0/holder", "file='marked.c' line=5 source_from='mark'");
}

#define A_THEN_B(thread) " " thread "!A " thread "!B " thread "-B " thread "-A"
#define B_THEN_A(thread) " " thread "!B " thread "!A " thread "-A " thread "-B"

TEST(test_opposite_orders_on_two_or_three_threads_are_an_inversion)
{
    play("1=A 1=B" A_THEN_B("1") A_THEN_B("2") B_THEN_A("2"));
    assert_row("/0", "verdict='requested' findings=1");
    assert_row("/1", "kind='inversion' may_be_try=false");
    assert_row("/1/orders/0", "thread=1 held/lock_name='A' taken/lock_name='B'");
    assert_row("/1/orders/1", "thread=2 held/lock_name='B' taken/lock_name='A'");

    play("1=A" A_THEN_B("1") " 2!B 2!C 2-C 2-B 3!C 3!A 3-A 3-C");
    assert_row("/1/orders/2", "thread=3");

    play("1!g" A_THEN_B("1") " 1-g 2!g" B_THEN_A("2") " 2-g"); /* readers pass a gate together */
    assert_column("inversion", "may_be_try", "false");
}

TEST(test_an_obtain_with_no_wait_may_be_a_try_only_if_it_has_no_caller)
{
    play("1+A 1+B 1-B 1-A 2+B 2+A 2-A 2-B");
    assert_column("inversion", "may_be_try", "true");

    begin_dump(ATTACH);
    locks("1=A" A_THEN_B("1"));
    row(2, "lock.obtain",
        "'id':2,'flightrec':{'caller':'0x1000','tried':true}"); /* held all the same */
    row(2, "lock.obtain", "'id':1,'flightrec':{'caller':'0x1000'}");
    examine(SECOND);
    assert_column("inversion", "may_be_try", "false");
}

TEST(test_orders_that_could_not_meet_are_no_inversion)
{
    assert_no_findings("1=A" A_THEN_B("1") B_THEN_A("1"));
    assert_no_findings("1!G" A_THEN_B("1") " 1-G 2!G" B_THEN_A("2") " 2-G");
    assert_no_findings("1=A" A_THEN_B("1") " 1-G 2!G" B_THEN_A("2") " 2-G"); /* an unseen gate */
    assert_no_findings("1=A" A_THEN_B("1") " 2!B 2+A 2-A 2-B");              /* a try */
    assert_no_findings("1!a 1!b 1-b 1-a 2!b 2!a 2-a 2-b");
    assert_no_findings("1!a 1!B 1-B 1-a 2!B 2!a 2-a 2-B");
    assert_no_findings("1=A" A_THEN_B("1") " 1xA" B_THEN_A("2"));
    assert_no_findings("1=A" A_THEN_B("1") " 1=A" B_THEN_A("2"));

    begin_dump(ATTACH);
    locks("1=A" A_THEN_B("1") " 2!B");
    lose_events(2, 1); /* its release, perhaps */
    locks("2!A 2-A");
    examine(SECOND);
    assert_row("/0", "findings=0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_cycle_names_each_waiter_and_holder_and_counts_those_behind_it),
        cmocka_unit_test(test_a_deadlock_outranks_whatever_asked_for_the_dump_but_not_a_crash),
        cmocka_unit_test(test_relocking_upgrading_and_readers_can_deadlock),
        cmocka_unit_test(test_a_release_that_is_reported_after_the_next_obtain_hides_no_deadlock),
        cmocka_unit_test(test_waits_that_can_still_end_are_no_deadlock),
        cmocka_unit_test(test_a_long_wait_is_laid_at_the_first_reader_that_still_holds_the_lock),
        cmocka_unit_test(test_a_cycle_that_closes_while_threads_are_being_copied_is_no_deadlock),
        cmocka_unit_test(test_a_cycle_from_long_before_the_window_counts_unless_it_is_uncertain),
        cmocka_unit_test(test_a_hole_on_a_member_voids_a_cycle_and_one_elsewhere_does_not),
        cmocka_unit_test(test_a_lock_whose_holder_has_ended_is_abandoned),
        cmocka_unit_test(
            test_a_wait_that_may_be_a_first_hand_over_says_so_while_another_thread_can_run),
        cmocka_unit_test(test_a_thread_is_stuck_with_the_fiber_that_it_is_in),
        cmocka_unit_test(test_a_place_is_the_mark_or_else_the_innermost_zone),
        cmocka_unit_test(test_opposite_orders_on_two_or_three_threads_are_an_inversion),
        cmocka_unit_test(test_an_obtain_with_no_wait_may_be_a_try_only_if_it_has_no_caller),
        cmocka_unit_test(test_orders_that_could_not_meet_are_no_inversion),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
