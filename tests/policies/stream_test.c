/* stream_test.c: how soon a stream has an event, and how long a stop waits for its reader. */
#include "tests/support/dump.h"
#include "tests/support/stepped.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum {
    READS,
    WAITED_NS
};

static void follow_the_stream(void)
{
    start_stepped();
    for (int pause_ms = 0; pause_ms < 3000; pause_ms += 777) {
        pass_time(MS((uint64_t)pause_ms));
        char text[64];
        snprintf(text, sizeof text, "after a pause of %d ms", pause_ms);
        flr_message(text);
        pass_time(MS(100));
        REQUIRE(file_has("run.jsonl", text));
    }
}

TEST(test_an_event_is_in_the_streams_file_within_100_ms_however_quiet_the_program_was)
{
    host_run(follow_the_stream, "STREAM=run.jsonl");
}

static void run_for_many_buffers(void)
{
    ns_per_reading = 1;
    start_stepped();
    flr_fiber fiber = flr_fiber_create("named once", 0);
    for (int round = 0; round < 40; round++) {
        flr_fiber_enter(fiber);
        flr_fiber_leave(fiber);
        flood_with_text(10 * FLR_MAX_TEXT_BYTES);
        pass_time(MS(100));
    }
}

TEST(test_a_stream_that_keeps_up_loses_nothing_to_the_window_or_the_wraps_of_the_buffer)
{
    host_run(run_for_many_buffers, "BUFFER=256K WINDOW=1ms STREAM=run.jsonl EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_true(lost("evicted") + lost("expired") > 400);
    load_dump("run.jsonl");
    assert_grade("complete");
    assert_int_equal(dump.recorded, 1 + 40 * 12);
    assert_int_equal(count_rows("fiber.enter", "named once"), 40);
}

static int channel[2];
static _Atomic uint64_t times_blocked;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(poll) __real_poll, __wrap_poll;

int __wrap_poll(struct pollfd *descriptors, nfds_t count, int timeout_ms)
{
    times_blocked += timeout_ms < 0;
    return __real_poll(descriptors, count, timeout_ms);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* A reader takes more than the stream buffers, so the stream gets on by some rows. */
static void let_the_timeout_run_out(uint64_t timeout_ns)
{
    static char block[1 << 20];
    for (size_t taken = 0; shared[READS] && taken < 512 * FLR_KIB;) {
        uint64_t before = times_blocked;
        taken += (size_t)read(channel[0], block, sizeof block);
        WAIT_UNTIL(times_blocked > before);
    }
    step_clock(timeout_ns);
    shared[WAITED_NS] += timeout_ns;
}

static void stop_with_much_unread(void)
{
    REQUIRE(pipe(channel) == 0 && fcntl(channel[1], F_SETFL, O_NONBLOCK) == 0);
    ns_per_reading = 1;
    start_stepped_with(&(flr_options){.stream_descriptor = channel[1]});
    flood_with_text(8 * FLR_MIB);
    begin_step(FLR_ROLE_STREAM);
    WAIT_UNTIL(times_blocked > 0);
    on_timed_wait = let_the_timeout_run_out;
}

TEST(test_a_stop_waits_3_s_for_a_reader_that_takes_nothing_and_15_s_for_a_slow_one)
{
    for (shared[READS] = 0; shared[READS] < 2; shared[READS]++) {
        shared[WAITED_NS] = 0;
        host_run(stop_with_much_unread, "EXIT_DUMP=a.flight");
        assert_int_equal(shared[WAITED_NS], shared[READS] ? MS(15000) : MS(3000));
        assert_int_equal(lines_saying("cannot write the stream to descriptor"), 1);
        command(0, "flightrec check --require complete a.flight && rm a.flight");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_an_event_is_in_the_streams_file_within_100_ms_however_quiet_the_program_was),
        HOST_TEST(
            test_a_stream_that_keeps_up_loses_nothing_to_the_window_or_the_wraps_of_the_buffer),
        HOST_TEST(test_a_stop_waits_3_s_for_a_reader_that_takes_nothing_and_15_s_for_a_slow_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
