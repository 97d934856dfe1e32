/* window_test.c: what a dump keeps once the buffer has wrapped or a track has lapped the drainer.
 */
#include "recorder/drain/drainer.h"
#include "tests/support/drain.h"
#include "tests/support/dump.h"

#include <unistd.h>

enum {
    READY,
    EMITTED,
    THREAD,
    HANDLE
};

static void *get_stuck(void *unused)
{
    (void)unused;
    shared[THREAD] = (uint64_t)gettid();
    flr_thread_name("first name");
    flr_thread_name("stuck");
    FLR_ZONE_AS(zone, "outer");
    flr_zone_text(zone, "the user");
    flr_zone_text(zone, "the query");
    flr_zone_value(zone, 7);
    flr_zone_rename(flr_zone_begin_named("inner"), "renamed");
    flr_zone_end(FLR_ZONE_BEGIN("finished"));
    shared[READY] = 1;
    sleep_forever();
}

static void *name_self_and_end(void *unused)
{
    flr_thread_name("ended");
    return unused;
}

static void wrap_hundreds_of_times(void)
{
    start_recording();
    start_thread(get_stuck, 0);
    wait_until_at_least(&shared[READY], 1);
    wait_until_drained();
    REQUIRE(flr_dump("early.jsonl") == 0);
    flr_thread_name("main");
    FLR_ZONE("whole run");
    shared[EMITTED] = 12;
    shared[EMITTED] += flood_with_text(300 * 256 * FLR_KIB);
    record_zones(5000);
    shared[EMITTED] += 10000;
    REQUIRE(flr_dump("late.jsonl") == 0 && flr_dump("late.flight") == 0);
}

TEST(test_after_hundreds_of_wraps_names_and_open_zones_are_carried_and_the_grade_is_window)
{
    host_run(wrap_hundreds_of_times, "BUFFER=256K");
    load_dump("early.jsonl");
    struct row outer = *only_row("zone.begin", "outer");
    static const char *const files[] = {"late.flight", "late.jsonl"};
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        load_dump(files[index]);
        assert_grade("window");
        assert_int_equal(dump.recorded, shared[EMITTED]);
        assert_true(lost("evicted") > 19000);
        assert_int_equal(lost("expired") + lost("overrun") + lost("refused"), 0);
        assert_true(number_at(&dump.report, "/retained_bytes") > 200 * FLR_KIB);

        const struct row *zone = only_row("zone.begin", "outer");
        assert_true(zone->carried);
        assert_int_equal(zone->id, outer.id);
        assert_int_equal(zone->time_ns, outer.time_ns);
        assert_string_equal(text_at(zone, "/function"), "get_stuck");
        assert_string_equal(text_at(zone, "/flightrec/uncertain"), "");
        assert_int_equal(only_row("thread.name", "stuck")->thread, shared[THREAD]);
        assert_int_equal(count_rows("zone.text", NULL), 2);
        assert_true(only_row("zone.text", "the user")->seq <
                    only_row("zone.text", "the query")->seq);
        assert_int_equal(only_row("zone.value", NULL)->id, zone->id);
        assert_int_equal(only_row("zone.name", "renamed")->id, only_row("zone.begin", "inner")->id);
        assert_true(only_row("thread.name", "main")->carried &&
                    only_row("zone.begin", "whole run")->carried);
        assert_int_equal(
            count_rows("thread.name", "first name") + count_rows("zone.begin", "finished"), 0);
    }
}

static void wrap_a_little(void)
{
    start_recording();
    flr_thread_name("main");
    FLR_ZONE("whole run");
    flood_with_text(400 * FLR_KIB);
    REQUIRE(flr_dump("a.jsonl") == 0 && flr_dump("a.flight") == 0);
}

TEST(test_removing_any_row_or_cutting_the_file_gives_damaged)
{
    host_run(wrap_a_little, "BUFFER=256K");
    load_dump("a.jsonl");
    assert_grade("window");
    const size_t lines[] = {1, 2, 3, 4, dump.count / 2, dump.count, dump.count + 1};
    for (size_t index = 0; index < COUNT_OF(lines); index++) {
        assert_has(command(1, "sed %zud a.jsonl | flightrec check -", lines[index]),
                   "Grade: damaged");
        assert_has(command(1, "head -n %zu a.jsonl | flightrec check -",
                           flr_min(lines[index], dump.count)),
                   "Grade: damaged");
    }
    static const int cuts[] = {-2, -16, -100000, 5000};
    for (size_t index = 0; index < COUNT_OF(cuts); index++) {
        assert_has(command(1, "head -c %d a.jsonl | flightrec check -", cuts[index]),
                   "Grade: damaged");
        assert_has(command(1, "head -c %d a.flight | flightrec check -", cuts[index]),
                   "Grade: damaged");
    }
}

static void lap_the_drainer(void)
{
    start_recording();
    shared[THREAD] = (uint64_t)gettid();
    flr_zone before = FLR_ZONE_BEGIN("ends in the hole");
    wait_until_drained();
    flr_drainer_hold();
    /* More than the one chunk that a held drainer may still take. */
    record_zones(20000);
    wait_until_held_up();
    flr_thread_name("named in the hole");
    flr_zone_end(before);
    record_zones(20000);
    REQUIRE(flr_dump("stalled.jsonl") == 0);
    flr_drainer_release();
    wait_until_drained();
    REQUIRE(flr_dump("drained.jsonl") == 0);
}

TEST(test_a_forced_overrun_gives_lossy_says_where_and_keeps_the_thread_name)
{
    host_run(lap_the_drainer, "TRACK_MEMORY=32K");
    static const char *const files[] = {"stalled.jsonl", "drained.jsonl"};
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        load_dump(files[index]);
        assert_grade("lossy");
        assert_int_equal(dump.recorded, 80003);
        assert_int_equal(dump.gaps, lost("overrun"));
        assert_true(dump.gaps > 70000);
        const struct row *gap = row_with("/flightrec/gap");
        assert_string_equal(gap->gap_cause, "overrun");
        assert_int_equal(number_at(gap, "/flightrec/gap/thread"), shared[THREAD]);
        assert_int_equal(number_at(gap, "/flightrec/gap/since_ns"), gap[-1].time_ns);
        assert_int_equal(count_rows("thread.name", "named in the hole"), 1);
    }
    assert_has(command(1, "flightrec check stalled.jsonl"), "named in the hole");
}

static void record_while_stalled(void)
{
    start_recording();
    flr_drainer_hold();
    record_zones(200000);
}

TEST(test_a_busy_track_grows_rather_than_lose_events_to_a_stalled_drainer)
{
    host_run(record_while_stalled, "EXIT_DUMP=a.flight");
    const char *output = command(0, "flightrec summary a.flight --format jsonl");
    assert_has(output, "\"grade\":\"complete\"");
    assert_has(output, "\"zones\":200000,");
}

enum {
    HANDOVERS = 3000
};

static void *begin_zones_for_main(void *unused)
{
    for (int turn = 0; turn < HANDOVERS; turn++) {
        flr_zone zone = FLR_ZONE_BEGIN("handed over");
        while (shared[HANDLE] != 0) {
            sched_yield();
        }
        shared[HANDLE] = zone;
    }
    return unused;
}

/* Main has the lower track, so the drainer meets each end before its begin. */
static void end_zones_of_another_thread(void)
{
    start_recording();
    flr_thread_name("main");
    pthread_join(start_thread(name_self_and_end, 0), NULL);
    pthread_t thread = start_thread(begin_zones_for_main, 0);
    for (int turn = 0; turn < HANDOVERS; turn++) {
        while (shared[HANDLE] == 0) {
            sched_yield();
        }
        flr_zone_end(atomic_exchange(&shared[HANDLE], 0));
    }
    pthread_join(thread, NULL);
    REQUIRE(flr_dump("all.jsonl") == 0);
    WAIT_UNTIL(tracks_after_reaping() == 1);
    flood_with_text(600 * FLR_KIB);
}

TEST(test_zones_ended_on_another_thread_pair_up_and_leave_no_phantoms)
{
    host_run(end_zones_of_another_thread, "BUFFER=256K WINDOW=1h EXIT_DUMP=wrapped.jsonl");
    const char *output = command(0, "flightrec summary all.jsonl --format jsonl");
    assert_has(output, "\"zones\":3000,\"zone_duration_samples\":3000,");
    load_dump("wrapped.jsonl");
    assert_grade("window");
    assert_int_equal(count_rows("zone.begin", NULL), 0);
    assert_string_equal(only_row("thread.name", NULL)->name, "main");
}

static void leak_zones(void)
{
    start_recording();
    start_thread(get_stuck, 0);
    wait_until_at_least(&shared[READY], 1);
    FLR_ZONE("outermost");
    for (int leak = 0; leak < 50000; leak++) {
        (void)FLR_ZONE_BEGIN("leaked");
    }
    FLR_ZONE("innermost");
    flood_with_text(600 * FLR_KIB);
    REQUIRE(flr_dump("a.jsonl") == 0);
}

TEST(test_zones_that_never_end_are_capped_and_counted_and_spare_other_threads)
{
    host_run(leak_zones, "BUFFER=256K");
    load_dump("a.jsonl");
    size_t carried = count_rows("zone.begin", "leaked");
    assert_in_range(carried, 1, 500);
    assert_int_equal(
        number_at(row_with("/flightrec/recorder"), "/flightrec/recorder/left_out_of_checkpoints"),
        50000 - carried);
    assert_int_equal(count_rows("zone.begin", "outermost") + count_rows("zone.begin", "innermost"),
                     2);
    assert_int_equal(count_rows("zone.begin", "outer") + count_rows("zone.text", "the query"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(
            test_after_hundreds_of_wraps_names_and_open_zones_are_carried_and_the_grade_is_window),
        HOST_TEST(test_removing_any_row_or_cutting_the_file_gives_damaged),
        HOST_TEST(test_a_forced_overrun_gives_lossy_says_where_and_keeps_the_thread_name),
        HOST_TEST(test_a_busy_track_grows_rather_than_lose_events_to_a_stalled_drainer),
        HOST_TEST(test_zones_ended_on_another_thread_pair_up_and_leave_no_phantoms),
        HOST_TEST(test_zones_that_never_end_are_capped_and_counted_and_spare_other_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
