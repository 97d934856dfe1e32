/* drainer_test.c: when the drainer comes back, and when it looks for threads that have ended. */
#include "tests/support/dump.h"
#include "tests/support/stepped.h"

enum {
    PERIOD_NS
};

static uint64_t period_ns(void)
{
    return timeout_of(FLR_ROLE_DRAIN);
}

static uint64_t tracks_in_use(void)
{
    flr_statistics statistics;
    REQUIRE(flr_stats(&statistics, NULL, 0) == 0);
    return statistics.tracks;
}

static void go_idle(void)
{
    start_stepped();
    flr_message("only this");
    pass_time(MS(5000));
    shared[PERIOD_NS] = period_ns();
}

TEST(test_an_idle_drainer_passes_every_400_ms_or_as_often_as_a_stream_or_a_limit_needs)
{
    static const struct {
        const char *settings;
        uint64_t period_ms;
    } cases[] = {{"", 400},
                 {"STREAM=run.jsonl", 100},
                 {"SLOW=a=1h", 400},
                 {"SLOW=a=1h,b=300ms", 150},
                 {"SLOW=a=1h,frame:=80ms", 40},
                 {"SLOW=a=1us", 25}};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        host_run(go_idle, cases[index].settings);
        assert_int_equal(shared[PERIOD_NS], MS(cases[index].period_ms));
    }
}

static void record_faster_and_faster(void)
{
    go_idle();
    flr_message("a little");
    step_clock(MS(100));
    step_thread(FLR_ROLE_DRAIN);
    REQUIRE(period_ns() == MS(100));

    record_zones(200); /* under a quarter of the smallest ring */
    step_clock(MS(1));
    step_thread(FLR_ROLE_DRAIN);
    REQUIRE(period_ns() == MS(10));

    record_zones(50000);
    step_clock(MS(1));
    step_thread(FLR_ROLE_DRAIN);
    REQUIRE(period_ns() == MS(1));

    pass_time(MS(1000));
    REQUIRE(period_ns() == MS(400));
}

TEST(test_the_drainer_comes_back_sooner_the_faster_a_ring_fills_and_calms_down_again)
{
    host_run(record_faster_and_faster, "");
}

static uint64_t backlog_bytes(void)
{
    flr_statistics statistics;
    flr_track_statistics track;
    REQUIRE(flr_stats(&statistics, &track, 1) == 0);
    return track.backlog_bytes;
}

static void fill_a_quarter_of_the_ring(void)
{
    go_idle();
    while (backlog_bytes() < FLR_RING_UNIT_BYTES / 8) {
        record_zones(1);
    }
    pass_time(0);
    REQUIRE(backlog_bytes() != 0);
    while (backlog_bytes() <= FLR_RING_UNIT_BYTES / 4 + FLR_BLOCK_BYTES) {
        record_zones(1);
    }
    pass_time(0);
    REQUIRE(backlog_bytes() == 0);
}

TEST(test_a_ring_that_is_a_quarter_full_wakes_the_drainer_before_its_time)
{
    host_run(fill_a_quarter_of_the_ring, "");
}

static void *record_and_end(void *thread)
{
    flr_message("brief");
    *(uint32_t *)thread = flr_thread_id();
    return NULL;
}

static void let_a_thread_come_and_go(void)
{
    uint32_t thread = 0;
    pthread_join(start_thread(record_and_end, (uintptr_t)&thread), NULL);
    WAIT_UNTIL(flr_thread_is_gone(thread));
}

static void outlive_a_thread(void)
{
    start_stepped();
    let_a_thread_come_and_go();
    pass_time(MS(900));
    REQUIRE(tracks_in_use() == 1);
    pass_time(MS(100 + 400));
    REQUIRE(tracks_in_use() == 0);
}

TEST(test_the_track_of_a_thread_that_has_ended_is_taken_back_after_about_a_second)
{
    host_run(outlive_a_thread, "");
}

static void outlive_many_threads(void)
{
    start_stepped();
    for (uint64_t threads = 0; threads < FLR_CLAIMS_PER_WAKE; threads++) {
        REQUIRE(tracks_in_use() == threads);
        let_a_thread_come_and_go();
        pass_time(0);
    }
    REQUIRE(tracks_in_use() == 0);
}

TEST(test_when_many_threads_come_the_drainer_looks_for_ended_ones_at_once)
{
    host_run(outlive_many_threads, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(
            test_an_idle_drainer_passes_every_400_ms_or_as_often_as_a_stream_or_a_limit_needs),
        HOST_TEST(test_the_drainer_comes_back_sooner_the_faster_a_ring_fills_and_calms_down_again),
        HOST_TEST(test_a_ring_that_is_a_quarter_full_wakes_the_drainer_before_its_time),
        HOST_TEST(test_the_track_of_a_thread_that_has_ended_is_taken_back_after_about_a_second),
        HOST_TEST(test_when_many_threads_come_the_drainer_looks_for_ended_ones_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
