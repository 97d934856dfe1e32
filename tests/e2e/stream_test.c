/* stream_test.c: whole runs, and descriptors that the caller supplies. */
#include "tests/support/drain.h"
#include "tests/support/dump.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ROUNDS = 40,
    PER_ROUND = 10
};
enum {
    EMITTED,
    GO
};

static void *record_a_round(void *fiber)
{
    flr_fiber_enter((uintptr_t)fiber);
    FLR_LOG("round of fiber %lu", (uintptr_t)fiber);
    flr_fiber_leave((uintptr_t)fiber);
    shared[EMITTED] += 3;
    return NULL;
}

static off_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

/* It waits for the stream after each round, so that the buffer wraps but never overtakes it. */
static void run_for_many_buffers(void)
{
    const char *path = getenv("FLIGHTREC_STREAM");
    REQUIRE(path);
    start_recording();
    flr_fiber fiber = flr_fiber_create("named once", 0);
    shared[EMITTED]++;
    for (int round = 0; round < ROUNDS; round++) {
        off_t before = size_of(path);
        pthread_join(start_thread(record_a_round, fiber), NULL);
        shared[EMITTED] += flood_with_text(PER_ROUND * 4000);
        wait_until_drained();
        WAIT_UNTIL(size_of(path) >= before + PER_ROUND * 3000);
    }
}

TEST(test_a_stream_holds_a_run_far_longer_than_the_buffer_and_the_window)
{
    static const char *const settings[] = {"BUFFER=256K WINDOW=1ms STREAM=run.jsonl",
                                           "BUFFER=256K WINDOW=1ms FORMAT=flight STREAM=run.bin"};
    for (size_t index = 0; index < COUNT_OF(settings); index++) {
        shared[EMITTED] = 0;
        host_run(run_for_many_buffers, settings[index]);
        load_dump(strstr(settings[index], "run."));
        assert_grade("complete");
        assert_string_equal(text_at(&dump.rows[0], "/flightrec/cause"), "stream");
        assert_string_equal(dump.rows[dump.count - 1].kind, "stop");
        assert_int_equal(dump.recorded, shared[EMITTED]);
        assert_int_equal(count_rows("fiber.enter", "named once"), ROUNDS);
        assert_int_equal(count_rows("message", "round of fiber 4294967296"), ROUNDS);
    }
    assert_has(command(0, "head -c 7 run.bin"), "FLIGHT");
}

static int channel[2];

static void start_streaming_to_a_pipe(void)
{
    REQUIRE(pipe(channel) == 0 && fcntl(channel[1], F_SETFL, O_NONBLOCK) == 0);
    REQUIRE(flr_start(&(flr_options){.stream_descriptor = channel[1]}) == 0 &&
            close(channel[1]) == 0);
}

static void *copy_the_pipe(void *unused)
{
    char block[4096];
    FILE *file = fopen("run.jsonl", "w");
    for (ssize_t size = 0; (size = read(channel[0], block, sizeof block)) > 0;) {
        fwrite(block, 1, (size_t)size, file);
    }
    fclose(file);
    return unused;
}

static void *record_and_end(void *unused)
{
    record_zones(10);
    shared[EMITTED] += 20;
    return unused;
}

static void outrun_the_reader(void)
{
    start_streaming_to_a_pipe();
    shared[EMITTED] += flood_with_text(128 * FLR_KIB);
    for (int thread = 0; thread < 100; thread++) {
        pthread_join(start_thread(record_and_end, 0), NULL);
        shared[EMITTED] += flood_with_text(16 * FLR_KIB);
    }
    pthread_t reader = start_thread(copy_the_pipe, 0);
    flr_message("last");
    shared[EMITTED]++;
    flr_stop();
    pthread_join(reader, NULL);
}

TEST(test_a_stream_that_falls_behind_has_counted_gaps_and_holds_nobody_up)
{
    static const char *const settings[] = {"BUFFER=256K", "BUFFER=256K TRACK_MEMORY=32K"};
    for (size_t index = 0; index < COUNT_OF(settings); index++) {
        shared[EMITTED] = 0;
        host_run(outrun_the_reader, settings[index]);
        load_dump("run.jsonl");
        assert_grade("lossy");
        assert_int_equal(dump.recorded, shared[EMITTED]);
        assert_true(index == 0 ? lost("evicted") > 0 : lost("refused") == 2000);
        assert_int_equal(count_rows("message", "last"), 1);
    }
}

static void lose_the_reader(void)
{
    start_streaming_to_a_pipe();
    close(channel[0]);
    flood_with_text(512 * FLR_KIB);
}

TEST(test_a_reader_that_goes_away_is_reported_and_the_host_exits_as_usual)
{
    host_run(lose_the_reader, "EXIT_DUMP=a.flight");
    assert_int_equal(lines_saying("Broken pipe"), 1);
    host_run(start_recording, "STREAM=missing/run.jsonl EXIT_DUMP=a.flight");
    assert_int_equal(lines_saying("missing/run.jsonl: No such file or directory"), 1);
    load_dump("a.flight");
}

static void close_stderr_while_streaming(void)
{
    char byte = 0;
    REQUIRE(pipe2(channel, O_NONBLOCK) == 0 && dup2(channel[1], STDERR_FILENO) >= 0 &&
            close(channel[1]) == 0);
    start_recording();
    close(STDERR_FILENO);
    shared[GO] = read(channel[0], &byte, 1) == 0;
}

TEST(test_a_stream_does_not_keep_the_hosts_stderr_open)
{
    host_run(close_stderr_while_streaming, "STREAM=run.jsonl");
    assert_true(shared[GO]);
}

static void crash_while_streaming(void)
{
    start_recording();
    flr_message("streamed");
    char path[64];
    snprintf(path, sizeof path, "run-%d.jsonl", getpid());
    WAIT_UNTIL(file_has(path, "streamed"));
    write_to_bad_address();
}

TEST(test_a_stream_can_be_followed_and_after_a_crash_reads_as_cut_beside_the_crash_dump)
{
    host_run_to_signal(crash_while_streaming, "STREAM=run-%p.jsonl", SIGSEGV);
    load_crash_dump(SIGSEGV);
    assert_has(command(1, "flightrec check run-%d.jsonl", host.pid), "Grade: damaged");
}

static void dump_to_descriptors(void)
{
    int jsonl = open("a.jsonl", O_WRONLY | O_CREAT, 0600);
    int packed = open("a.bin", O_WRONLY | O_CREAT, 0600);
    REQUIRE(flr_dump_to(jsonl, FLR_FORMAT_AUTO) == -ESRCH);
    start_recording();
    flr_message("hello");
    REQUIRE(flr_dump_to(jsonl, FLR_FORMAT_AUTO) == 0 &&
            flr_dump_to(packed, FLR_FORMAT_FLIGHT) == 0);
    REQUIRE(close(jsonl) == 0 && close(packed) == 0);
    REQUIRE(flr_dump_to(999, FLR_FORMAT_JSONL) == -EBADF &&
            flr_dump_to(-1, FLR_FORMAT_JSONL) == -EBADF);
}

TEST(test_a_dump_to_a_descriptor_leaves_it_open_and_is_in_the_format_asked_for)
{
    host_run(dump_to_descriptors, "NAME=checkout DETAIL=v2");
    assert_int_equal(lines_saying(""), 1);
    assert_has(host.errors, "descriptor 999: Bad file descriptor");
    assert_has(command(0, "head -c 7 a.bin"), "FLIGHT");
    load_dump("a.bin");
    load_dump("a.jsonl");
    assert_int_equal(count_rows("message", "hello"), 1);
    assert_string_equal(only_row("start", "checkout")->text, "v2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_stream_holds_a_run_far_longer_than_the_buffer_and_the_window),
        HOST_TEST(test_a_stream_that_falls_behind_has_counted_gaps_and_holds_nobody_up),
        HOST_TEST(test_a_reader_that_goes_away_is_reported_and_the_host_exits_as_usual),
        HOST_TEST(test_a_stream_does_not_keep_the_hosts_stderr_open),
        HOST_TEST(
            test_a_stream_can_be_followed_and_after_a_crash_reads_as_cut_beside_the_crash_dump),
        HOST_TEST(test_a_dump_to_a_descriptor_leaves_it_open_and_is_in_the_format_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
