/* dumps_test.c: the ways to ask for a dump, the options, and surroundings that go wrong. */
#include "tests/support/dump.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READY,
    DONE,
    HANDLED
};

static void record_one_message(void)
{
    start_recording();
    flr_message("hello");
}

static void wait_to_be_told(void)
{
    record_one_message();
    shared[READY] = 1;
    wait_until_at_least(&shared[DONE], 1);
}

static void signal_the_host(void (*program)(void), const char *settings, int signal)
{
    shared[READY] = shared[DONE] = 0;
    host_start(program, settings);
    wait_until_at_least(&shared[READY], 1);
    kill(host.pid, signal);
}

static void let_the_host_finish(void)
{
    shared[DONE] = 1;
    host_wait();
    assert_host_exited(0);
}

TEST(test_the_signal_gives_a_dump_each_time_and_the_host_goes_on)
{
    static const char now[] = "date -u +%Y%m%dT%H%M%S.%3NZ";
    command(0, "%s >before", now);
    signal_the_host(wait_to_be_told, "", SIGUSR2);
    wait_for_files("*-signal.jsonl", 1);
    load_dump("dumps_test-*Z-signal.jsonl");
    command(0, "(cat before; echo '%s' | sed 's/^dumps_test-%d-//; s/-signal.*//'; %s) | sort -c",
            dump.path, host.pid, now);
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/signal_name"), "SIGUSR2");
    assert_int_equal(count_rows("message", "hello"), 1);
    kill(host.pid, SIGUSR2);
    wait_for_files("*-signal.jsonl", 2);
    let_the_host_finish();
    assert_int_equal(lines_saying("-signal.jsonl"), 2);
}

static void count_signal(int signal)
{
    (void)signal;
    shared[HANDLED]++;
}

static void handle_usr2(void)
{
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = count_signal}, NULL);
    wait_to_be_told();
}

TEST(test_the_signal_can_be_chosen_or_refused_and_by_default_is_left_to_a_host_that_handles_it)
{
    signal_the_host(handle_usr2, "", SIGUSR2);
    wait_until_at_least(&shared[HANDLED], 1);
    let_the_host_finish();
    signal_the_host(wait_to_be_told, "SIGNAL=none", SIGUSR2);
    host_wait();
    assert_host_died_of(SIGUSR2);
    assert_int_equal(count_files("*.jsonl"), 0);

    signal_the_host(handle_usr2, "SIGNAL=SIGUSR2", SIGUSR2);
    wait_until_at_least(&shared[HANDLED], 2);
    let_the_host_finish();
    signal_the_host(wait_to_be_told, "SIGNAL=rtmin+2", SIGRTMIN + 2);
    wait_for_files("*-signal.jsonl", 2);
    let_the_host_finish();
}

static void trigger_many_times(void)
{
    start_recording();
    flr_trigger("queue \"a\" is full");
    flr_message("just after");
    flr_trigger("second");
    flr_trigger("third");
    flr_stop();
}

TEST(test_a_trigger_keeps_its_reason_records_on_counts_repeats_and_is_not_lost_to_a_stop)
{
    host_run(trigger_many_times, "AFTER=1h");
    load_dump("*-trigger.jsonl");
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/reason"), "queue \"a\" is full");
    assert_int_equal(number_at(&dump.rows[0], "/flightrec/repeats"), 2);
    assert_int_equal(count_rows("message", "just after"), 1);
}

static void record_at_exit(void)
{
    flr_message("from atexit");
}

static void leave_the_folder_and_exit(void)
{
    atexit(record_at_exit);
    record_one_message();
    REQUIRE(count_files("regions/flightrec-dumps_test-*.region") == 1 && chdir("/") == 0);
}

TEST(test_the_exit_dump_ends_with_stop_has_atexit_events_and_leaves_no_region)
{
    host_run(leave_the_folder_and_exit, "EXIT_DUMP=exit-%p.jsonl");
    char path[64];
    snprintf(path, sizeof path, "exit-%d.jsonl", host.pid);
    load_dump(path);
    assert_grade("complete");
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/cause"), "exit");
    assert_string_equal(dump.rows[dump.count - 1].kind, "stop");
    assert_int_equal(count_rows("message", "from atexit"), 1);
    assert_int_equal(count_files("regions/*"), 0);
    assert_string_equal(host.errors, "");
}

static void dump_by_several_names(void)
{
    record_one_message();
    REQUIRE(flr_dump(NULL) == 0 && flr_dump(NULL) == 0 && flr_dump("a.jsonl") == 0 &&
            flr_dump("no-ending") == 0);
}

TEST(test_a_paths_ending_wins_over_the_format_and_names_never_collide)
{
    mkdir("dumps", 0700);
    host_run(dump_by_several_names, "FORMAT=flight DUMP_DIR=dumps/");
    assert_int_equal(count_files("dumps/dumps_test-*-api.flight"), 2);
    assert_has(command(0, "head -c 10 a.jsonl"), "{\"schema\"");
    assert_has(command(0, "head -c 7 no-ending"), "FLIGHT");
    assert_string_equal(command(0, "stat -c %%a a.jsonl"), "600\n");
}

/* The shared library hides the drainer. */
static uint64_t backlog_bytes(void)
{
    flr_statistics statistics;
    flr_track_statistics own;
    REQUIRE(flr_stats(&statistics, &own, 1) == 0);
    return own.backlog_bytes;
}

static void record_much_text(void)
{
    static char text[4001];
    memset(text, 1, sizeof text - 1);
    start_recording();
    for (int count = 0; count < 5400; count++) {
        flr_message(text);
        if (count % 200 == 0) {
            WAIT_UNTIL(backlog_bytes() == 0);
        }
    }
    REQUIRE(flr_dump(NULL) == 0);
}

TEST(test_auto_turns_to_the_compact_form_when_jsonl_would_pass_128_mb)
{
    host_run(record_much_text, "");
    assert_int_equal(count_files("*-api.flight"), 1);
}

static void start_with_options(void)
{
    flr_options options = FLR_OPTIONS_INIT;
    options.buffer_bytes = 512 * 1024;
    options.window_ns = 7000000000;
    options.exit_dump = "a.jsonl";
    REQUIRE(flr_start(&options) == 0);
    REQUIRE(flr_start(&options) == -EALREADY);
}

TEST(test_the_environment_overrides_the_options_and_a_bad_value_falls_back_to_them)
{
    host_run(start_with_options, "WINDOW=1.5m BUFFER=lots");
    load_dump("a.jsonl");
    assert_int_equal(number_at(&dump.rows[0], "/flightrec/window_ns"), 90000000000);
    assert_int_equal(number_at(&dump.report, "/flightrec/buffer_bytes"), 512 * 1024);
    assert_int_equal(lines_saying("already recording"), 1);
}

static void start_with_other_versions_options(void)
{
    struct {
        flr_options known;
        uint64_t newer;
    } options = {{.size = sizeof options}, 1};
    REQUIRE(flr_start(&options.known) == -E2BIG);
    options.newer = 0;
    REQUIRE(flr_start(&options.known) == 0);
    flr_stop();
    options.known.size = offsetof(flr_options, exit_dump);
    options.known.exit_dump = "beyond-the-size.jsonl";
    options.known.buffer_bytes = 1;
    REQUIRE(flr_start(&options.known) == 0);
}

TEST(test_options_of_another_version_are_read_by_their_size)
{
    host_run(start_with_other_versions_options, "");
    assert_int_equal(lines_saying("flr_options.size"), 1);
    assert_int_equal(lines_saying("flr_options.buffer_bytes = 1"), 1);
    assert_int_equal(count_files("*.jsonl"), 0);
}

TEST(test_a_bad_option_gets_one_line_that_names_it_and_the_default_is_used)
{
    static const char *const bad[] = {
        "WINDOW=soon",    "WINDOW=-3s",    "WINDOW=0",    "WINDOW=99999999999999999999s",
        "WINDOW=1.s",     "BUFFER=1K",     "BUFFER=16Q",  "BUFFER=99999999999G",
        "TRACK_MEMORY=0", "FORMAT=xml",    "SIGNAL=KILL", "SIGNAL=SEGV",
        "SIGNAL=999",     "CLOCK=sundial", "AFTER=x",     "COOLDOWN=1y"};
    for (size_t index = 0; index < COUNT_OF(bad); index++) {
        char settings[128];
        snprintf(settings, sizeof settings, "%s EXIT_DUMP=a.jsonl", bad[index]);
        host_run(record_one_message, settings);
        assert_int_equal(lines_saying(""), 1);
        assert_has(host.errors, bad[index]);
        load_dump("a.jsonl");
        assert_int_equal(number_at(&dump.rows[0], "/flightrec/window_ns"), 30000000000);
        assert_int_equal(number_at(&dump.report, "/flightrec/buffer_bytes"), 16 * 1024 * 1024);
    }
    host_run(record_one_message, "FORMAT=\033[2J\nx");
    assert_int_equal(lines_saying(""), 1);
    assert_has(host.errors, "FORMAT=?[2J?x");
}

static void dump_to_the_folder_in_vain(void)
{
    record_one_message();
    REQUIRE(flr_dump(NULL) == -ENOTDIR && flr_dump(NULL) == -ENOTDIR);
}

TEST(test_an_unusable_folder_gets_one_line_that_names_it_and_the_host_lives)
{
    command(0, "touch file");
    host_run(dump_to_the_folder_in_vain, "DUMP_DIR=file");
    assert_int_equal(lines_saying(""), 1);
    assert_has(host.errors, "/file: Not a directory");

    host_run(record_one_message, "EXIT_DUMP=missing/a.jsonl");
    assert_int_equal(lines_saying(""), 1);
    assert_has(host.errors, "missing/a.jsonl: No such file or directory");

    host_run(record_one_message, "REGION_DIR=missing EXIT_DUMP=a.jsonl");
    assert_int_equal(lines_saying(""), 1);
    assert_has(host.errors, "/missing: No such file or directory; recording in private memory");
    load_dump("a.jsonl");
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/region"), "private");
}

static void dump_where_writing_fails(void)
{
    int channel[2];
    char path[32];
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){10000, 10000});
    record_one_message();
    record_zones(1000);
    REQUIRE(flr_dump("/dev/full") == -ENOSPC && flr_dump("link") == -ELOOP &&
            flr_dump("regions") == -EISDIR);
    REQUIRE(flr_dump("earlier.jsonl") == -EFBIG && flr_dump("cut.jsonl") == -EFBIG);
    REQUIRE(pipe(channel) == 0 && close(channel[0]) == 0);
    snprintf(path, sizeof path, "/dev/fd/%d", channel[1]);
    REQUIRE(flr_dump(path) < 0);
}

TEST(test_a_dump_that_cannot_be_written_fails_with_its_cause_and_destroys_nothing)
{
    command(0, "echo precious | tee victim >earlier.jsonl; ln -s victim link");
    host_run(dump_where_writing_fails, "");
    assert_int_equal(lines_saying("File too large; recording in private memory"), 1);
    assert_int_equal(lines_saying(""), 7);
    assert_string_equal(command(0, "cat victim earlier.jsonl"), "precious\nprecious\n");
    assert_has(command(1, "flightrec check cut.jsonl"), "Grade: damaged");
    assert_int_equal(count_files(".flightrec*"), 0);
}

TEST(test_the_region_of_a_live_or_killed_process_reads_as_a_capture)
{
    signal_the_host(wait_to_be_told, "", SIGSTOP);
    assert_string_equal(command(0, "stat -c %%a regions/*"), "600\n");
    load_dump("regions/*");
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/cause"), "attach");
    kill(host.pid, SIGKILL);
    host_wait();
    load_dump("regions/*");
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/cause"), "recovered");
    assert_int_equal(count_rows("message", "hello"), 1);
    assert_grade("complete");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_the_signal_gives_a_dump_each_time_and_the_host_goes_on),
        HOST_TEST(
            test_the_signal_can_be_chosen_or_refused_and_by_default_is_left_to_a_host_that_handles_it),
        HOST_TEST(
            test_a_trigger_keeps_its_reason_records_on_counts_repeats_and_is_not_lost_to_a_stop),
        HOST_TEST(test_the_exit_dump_ends_with_stop_has_atexit_events_and_leaves_no_region),
        HOST_TEST(test_a_paths_ending_wins_over_the_format_and_names_never_collide),
        HOST_TEST(test_auto_turns_to_the_compact_form_when_jsonl_would_pass_128_mb),
        HOST_TEST(test_the_environment_overrides_the_options_and_a_bad_value_falls_back_to_them),
        HOST_TEST(test_options_of_another_version_are_read_by_their_size),
        HOST_TEST(test_a_bad_option_gets_one_line_that_names_it_and_the_default_is_used),
        HOST_TEST(test_an_unusable_folder_gets_one_line_that_names_it_and_the_host_lives),
        HOST_TEST(test_a_dump_that_cannot_be_written_fails_with_its_cause_and_destroys_nothing),
        HOST_TEST(test_the_region_of_a_live_or_killed_process_reads_as_a_capture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
