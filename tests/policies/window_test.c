/* window_test.c: what a dump keeps once the window has passed. */
#include "tests/support/dump.h"
#include "tests/support/stepped.h"

enum {
    TICKS = 200,
    TICKS_PER_WINDOW = 50
};

enum {
    WINDOW_NS,
    FIBER
};

static void tick_then_go_silent(void)
{
    start_stepped();
    flr_thread_name("main");
    for (int tick = 0; tick < TICKS; tick++) {
        FLR_ZONE("tick");
        pass_time(shared[WINDOW_NS] / TICKS_PER_WINDOW);
    }
    pass_time(2 * shared[WINDOW_NS]);
}

TEST(test_the_window_counts_back_from_the_newest_event_and_is_an_eighth_longer)
{
    static const struct {
        const char *settings;
        uint64_t window_ns;
    } cases[] = {{"EXIT_DUMP=a.jsonl", MS(30000)}, {"WINDOW=100ms EXIT_DUMP=a.jsonl", MS(100)}};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        uint64_t window_ns = cases[index].window_ns;
        shared[WINDOW_NS] = window_ns;
        host_run(tick_then_go_silent, cases[index].settings);
        load_dump("a.jsonl");
        assert_grade("window");
        assert_int_equal(dump.recorded, 2 * TICKS + 1);
        assert_int_equal(lost("expired"), number_at(&dump.report, "/overwritten_events"));
        assert_true(only_row("thread.name", "main")->carried);
        uint64_t end_ns = number_at(&dump.report, "/flightrec/window_end_ns");
        assert_int_equal((row_with("/flightrec/ledger") - 1)->time_ns, end_ns);
        assert_int_equal(end_ns - number_at(&dump.report, "/flightrec/window_start_ns"),
                         window_ns + window_ns / 8);
        assert_int_equal(count_rows("zone.end", NULL), TICKS_PER_WINDOW * 9 / 8 + 1);
    }
}

/* Runs `in_the_hole` between two floods, each of which laps a ring of 32K. */
static void lose_in_an_overrun(void (*in_the_hole)(void))
{
    wait_until_drained();
    record_zones(20000);
    in_the_hole();
    record_zones(20000);
    step_clock(1);
    flr_message("inside");
    REQUIRE(flr_dump("during.jsonl") == 0);
    pass_time(MS(500));
    flr_message("later");
}

static flr_zone open_zone;

static void name_the_thread_and_end_the_zone(void)
{
    flr_thread_name("named in the hole");
    flr_zone_end(open_zone);
}

static void lose_a_name_and_an_end(void)
{
    start_stepped();
    open_zone = FLR_ZONE_BEGIN("ends in the hole");
    lose_in_an_overrun(name_the_thread_and_end_the_zone);
}

TEST(test_an_overrun_older_than_the_window_gives_window_and_marks_what_was_open_as_uncertain)
{
    host_run(lose_a_name_and_an_end, "TRACK_MEMORY=32K WINDOW=200ms EXIT_DUMP=later.jsonl");
    load_dump("during.jsonl");
    assert_grade("lossy");
    load_dump("later.jsonl");
    assert_grade("window");
    assert_int_equal(dump.recorded, 80005);
    assert_true(lost("overrun") > 70000);
    assert_string_equal(text_at(only_row("zone.begin", "ends in the hole"), "/flightrec/uncertain"),
                        "true");
    assert_true(only_row("thread.name", "named in the hole")->carried);
}

static flr_lock held_lock;

static void release_the_lock_and_enter_the_fiber(void)
{
    flr_lock_released(held_lock);
    flr_fiber_enter(shared[FIBER]);
}

static void lose_a_release_and_a_fiber_switch(void)
{
    start_stepped();
    held_lock = FLR_LOCK_ANNOUNCE("lock");
    shared[FIBER] = flr_fiber_create("entered in the hole", 0);
    flr_lock_obtained(held_lock);
    lose_in_an_overrun(release_the_lock_and_enter_the_fiber);
}

TEST(test_after_an_overrun_events_have_the_right_fiber_and_a_hold_is_uncertain)
{
    host_run(lose_a_release_and_a_fiber_switch,
             "TRACK_MEMORY=32K WINDOW=100ms EXIT_DUMP=later.jsonl");
    load_dump("during.jsonl");
    assert_int_equal(count_rows("fiber.enter", NULL), 0);
    assert_int_equal(only_row("message", "inside")->thread, shared[FIBER]);
    load_dump("later.jsonl");
    assert_int_equal(only_row("message", "later")->thread, shared[FIBER]);
    assert_string_equal(text_at(only_row("lock.obtain", NULL), "/flightrec/uncertain"), "true");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_the_window_counts_back_from_the_newest_event_and_is_an_eighth_longer),
        HOST_TEST(
            test_an_overrun_older_than_the_window_gives_window_and_marks_what_was_open_as_uncertain),
        HOST_TEST(test_after_an_overrun_events_have_the_right_fiber_and_a_hold_is_uncertain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
