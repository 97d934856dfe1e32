/* watcher_test.c: the watcher sees how each process of the tree ends, and the program sees nothing
 * of the watcher, alive or dead. */
#include "tests/run/support.h"

#include <signal.h>
#include <unistd.h>

#define IN_BACKGROUND(command_line) command_line " & " AWAIT("test -e ready")

static const char *verdict_of(const char *pattern)
{
    return command(0, "flightrec postmortem %s | head -1", only_file(pattern));
}

static void need_root(void)
{
    if (geteuid() != 0) {
        SKIP("only root can change its user");
    }
}

TEST(test_the_program_has_no_thread_of_ours_and_no_child_also_as_a_subreaper)
{
    command(0, "flightrec run watched have_no_thread_and_no_child");
    command(0, "SCRIPT='exec flightrec run watched be_a_subreaper_with_no_child' watched "
               "run_the_script_as_a_subreaper");
}

TEST(test_as_pid_1_it_has_no_child_either_and_its_workers_are_watched)
{
    skip_unless("unshare -pf --mount-proc true", "needs a pid namespace");
    command(0, "unshare -pf --mount-proc flightrec run watched have_no_thread_and_no_child");
    command(0, "unshare -pf --mount-proc flightrec run sh -c 'sh -c \"kill -9 \\$\\$\"; " AWAIT(
                   "ls *-killed.jsonl") "' > /dev/null 2>&1");
    assert_has(verdict_of("*.jsonl"), "Killed by SIGKILL");
    assert_has(command(0, "unshare -p flightrec run sh -c '/bin/echo forked'"), "forked\n");
}

TEST(test_a_process_in_new_namespaces_is_still_watched)
{
    skip_unless("unshare -npf true", "needs a pid namespace");
    command(
        0,
        "flightrec run sh -c 'unshare -npf sh -c \"sh -c \\\"kill -9 \\\\\\$\\\\\\$\\\"; :\"; :'");
    await_watchers();
    assert_has(verdict_of("*.jsonl"), "Killed by SIGKILL");
}

TEST(test_each_failure_has_one_dump_with_its_true_cause_and_leaves_no_region)
{
    static const struct {
        const char *program;
        int status;
        const char *file;
        const char *verdict;
        const char *group;
    } cases[] = {
        {"sh -c 'kill -9 $$'", 128 + SIGKILL, "*-killed.jsonl", "Killed by SIGKILL.",
         "Killed by SIGKILL"},
        {"sh -c 'kill -ALRM $$'", 128 + SIGALRM, "*-killed.jsonl", "Killed by SIGALRM.",
         "Killed by SIGALRM"},
        {"sh -c 'exit 3'", 3, "*-exit.jsonl", "Exited with status 3.", "Exited with status 3"},
        {"watched fail_unseen", 5, "*-exit.jsonl", "Exited with status 5.", "Exited with status 5"},
        {"watched crash_with_signals_blocked", 128 + SIGSEGV, "*-crash.jsonl", "Crash: SIGSEGV",
         "SIGSEGV"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        command(cases[i].status, "rm -f *.jsonl; flightrec run %s", cases[i].program);
        await_watchers();
        only_file("*.jsonl");
        assert_has(verdict_of(cases[i].file), cases[i].verdict);
        assert_has(command(0, "flightrec triage *.jsonl"), cases[i].group);
        command(0, "flightrec check *.jsonl");
        assert_int_equal(count_files("regions/*"), 0);
    }
}

TEST(test_ordinary_ends_leave_nothing)
{
    command(0, "flightrec run watched succeed_unseen; flightrec run watched "
               "end_children_in_ordinary_ways");
    command(128 + SIGTERM, "flightrec run sh -c 'kill $$'");
    assert_no_files_left();
}

TEST(test_the_output_file_is_written_after_an_end_that_the_program_cannot_see)
{
    command(0, "flightrec run -o out.jsonl watched succeed_unseen");
    await_watchers();
    assert_has(verdict_of("out.jsonl"), "stopped normally");
    assert_no_files_left();
}

TEST(test_recover_waits_for_the_dump_that_the_watcher_is_writing)
{
    assert_has(command(0, "flightrec run sh -c 'kill -9 $$' || flightrec recover -o other; ls"),
               "-killed.jsonl");
    assert_int_equal(count_files("other/*"), 0);
}

/* The cgroups' files are stand-ins of both versions, in a mount namespace of the test's own. */
TEST(test_a_rise_in_the_cgroups_count_of_oom_kills_explains_one_kill)
{
    skip_unless("unshare -m mount -t tmpfs none /sys/fs/cgroup", "needs a mount namespace");
    command(0, "cat > script << 'END'\n"
               "mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/memory\n"
               "count() { printf 'oom 0\\noom_kill %%s\\n' $1 | tee /sys/fs/cgroup/memory.events > "
               "/sys/fs/cgroup/memory/memory.oom_control; }\n"
               "count 7; flightrec run sh -c 'living wait_for_a_signal; sh -c \"kill -9 \\$\\$\"; "
               ":' & " AWAIT("flightrec export --to jsonl -o - regions/*living* 2>&1 | grep -q "
                             "cpu.topology") "count 8; kill -9 $(ls regions/*living* | cut -d- "
                                             "-f3); wait\n"
                                             "END\nunshare -m sh script");
    await_watchers();
    assert_has(verdict_of("living-*.jsonl"), "Killed by the OOM killer");
    assert_has(command(0, "flightrec triage living-*.jsonl"), "Killed by the OOM killer");
    assert_has(verdict_of("sh-*.jsonl"), "Killed by SIGKILL");
}

TEST(test_dumps_and_regions_are_bounded_however_many_workers_are_killed)
{
    command(0, "FLIGHTREC_KEEP=5 flightrec run watched kill_many_workers");
    await_watchers();
    assert_int_equal(count_files("*-killed.jsonl"), 5);
    assert_int_equal(count_files("regions/*"), 0);
    command(0, "FLIGHTREC_DUMP_DIR=missing flightrec run watched kill_many_workers");
    await_watchers();
    assert_in_range(count_files("regions/*"), 1, 20);
}

TEST(test_a_burst_of_forks_that_starves_the_watcher_is_watched_all_the_same)
{
    skip_unless("chrt -f 1 true", "needs real-time priority");
    command(0,
            "taskset -c $(sed -n 's/^Cpus_allowed_list:.\\([0-9]*\\).*/\\1/p' /proc/self/status) "
            "flightrec run watched kill_a_burst_of_workers");
    await_watchers();
    assert_int_equal(count_files("regions/*"), 0);
}

TEST(test_workers_that_are_killed_before_they_are_announced_leave_no_region)
{
    command(0, "flightrec run watched kill_workers_as_they_start");
    await_watchers();
    assert_int_equal(count_files("regions/*"), 0);
}

TEST(test_a_worker_that_has_dropped_its_rights_is_listed_swept_and_dumped_with_named_frames)
{
    need_root();
    const char *listed =
        command(0, "flightrec run watched keep_a_confined_worker & " AWAIT("test -s worker")
                       AWAIT("flightrec postmortem regions/*-$(cat worker)-* 2>&1 | grep -q "
                             "serve_requests") "flightrec ps | grep -c watched; kill -9 $(cat "
                                               "worker); wait");
    assert_string_equal(listed, "2\n");
    await_watchers();
    assert_has(command(0, "flightrec postmortem %s", only_file("*-killed.jsonl")),
               "serve_requests");
    assert_int_equal(count_files("regions/*"), 0);
}

TEST(test_a_folder_that_a_lesser_process_names_is_not_written_to)
{
    need_root();
    command(
        0, "mkdir roots; flightrec run sh -c 'FLIGHTREC_DUMP_DIR=$PWD/roots setpriv --no-new-privs "
           "sh -c \"kill -USR2 \\$\\$; kill -9 \\$\\$\"; :' 2> /dev/null");
    await_watchers();
    assert_int_equal(count_files("roots/*-killed.jsonl"), 0);
    only_file("*-killed.jsonl");
}

TEST(test_a_region_that_is_truncated_harms_no_other_process)
{
    command(0, IN_BACKGROUND(
                   "flightrec run sh -c 'living wait_for_a_signal; sh -c \"kill -9 \\$\\$\"; :'")
                   AWAIT("flightrec export --to jsonl -o - regions/*living* 2>&1 | grep -q "
                         "cpu.topology") "truncate -s 0 regions/*living*; kill -9 $(ls "
                                         "regions/*living* | cut -d- -f3); wait");
    await_watchers();
    assert_has(verdict_of("sh-*.jsonl"), "Killed by SIGKILL");
    assert_int_equal(count_files("regions/*"), 0);
}

TEST(test_a_daemon_holds_no_pipe_through_the_watcher_which_ends_with_it)
{
    command(0, "said=$(flightrec run watched become_a_lasting_daemon 2>&1); test -n \"" WATCHERS
               "\"; touch cue");
    await_watchers();
    only_file("*-killed.jsonl");
}

TEST(test_the_signals_of_the_programs_group_do_not_end_the_watcher)
{
    command(0, IN_BACKGROUND("flightrec run living wait_for_a_signal") "for s in HUP INT QUIT TERM "
                                                                       "TSTP; do kill -$s " WATCHERS
                                                                       "; done; kill -9 $!");
    await_watchers();
    only_file("*-killed.jsonl");
}

/* Each event is there once or is counted, and the hold from before the window has its true start.
 */
static void assert_flood_is_whole_after(const char *disturbance)
{
    const char *count = command(
        0,
        IN_BACKGROUND(
            "rm -f ready cue; FLIGHTREC_BUFFER=256K flightrec run --locks all -o out.jsonl watched "
            "flood_until_cue") AWAIT("flightrec export --to jsonl -o - regions/* 2>&1 | grep -q "
                                     "cpu.topology") "w=" WATCHERS "; %s; touch cue; wait $!; kill "
                                                     "-CONT $w 2> /dev/null || true",
        disturbance);
    uint64_t locks = strtoull(count, NULL, 10);
    load_dump("out.jsonl");
    assert_null(strstr(command(0, "flightrec summary out.jsonl"), "damaged"));
    assert_has(command(0, "flightrec postmortem out.jsonl"), "outer_lock");
    uint64_t recorded =
        strtoull(command(0, "flightrec summary out.jsonl | sed -n 's/^ *recorded *//p' | tr -d ,"),
                 NULL, 10);
    assert_in_range(recorded, 2 * locks, 2 * locks + locks / 100);
    await_watchers();
}

TEST(test_a_watcher_that_is_killed_or_stopped_at_any_instant_leaves_the_draining_to_the_program)
{
    for (int turn = 0; turn < 3; turn++) {
        assert_flood_is_whole_after("sleep 0.0$(shuf -i 100-399 -n 1); kill -9 $w");
    }
    assert_flood_is_whole_after(
        "for turn in 1 2 3; do kill -STOP $w; sleep 0.1; kill -CONT $w; sleep 0.05; done");
}

/* kill returns before the watcher's threads have all stopped, and one may yet take on a request. */
#define WATCHER_IS_STILL "! grep -qs '^State:.[RSD]' /proc/$w/task/*/status"

TEST(test_with_the_watcher_stopped_or_dead_a_crash_and_a_request_still_get_their_dumps)
{
    static const char *const signals[] = {"STOP", "KILL"};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        /* clang-format off */
        command(0, IN_BACKGROUND("rm -f ready *.jsonl; flightrec run living wait_for_a_signal")
                   "w=" WATCHERS "; kill -%s $w; " AWAIT(WATCHER_IS_STILL)
                   "kill -USR2 $!; " AWAIT("ls *-signal.jsonl")
                   "kill -SEGV $!; wait $! || ls *-crash.jsonl; kill -CONT $w || true",
                signals[i]);
        /* clang-format on */
        await_watchers();
        assert_int_equal(count_files("*.jsonl"), 2);
        assert_int_equal(count_files("regions/*"), 0);
    }
}

TEST(test_the_tracks_of_ended_threads_are_used_again)
{
    command(0, "FLIGHTREC_BUFFER=512K flightrec run -o out.jsonl watched start_many_threads");
    assert_has(command(0, "tail -1 out.jsonl"), "\"refused\":0");
}

TEST(test_the_watcher_writes_the_stream_and_the_dumps_of_slow_calls)
{
    command(0, "FLIGHTREC_STREAM=stream.jsonl flightrec run living take_a_lock");
    load_dump("stream.jsonl");
    assert_grade("complete");
    only_row("lock.obtain", NULL);
    command(128 + SIGTERM, "FLIGHTREC_SLOW='*=10ms' flightrec run --io sleep 100 & " AWAIT(
                               "ls *-slow.jsonl") "kill $!; wait $!");
}

TEST(test_a_program_that_is_confined_on_its_way_keeps_its_stream)
{
    command(
        0, "FLIGHTREC_STREAM=stream.jsonl flightrec run setpriv --no-new-privs living take_a_lock");
    load_dump("stream.jsonl");
    assert_grade("complete");
    only_row("lock.obtain", NULL);
}

TEST(test_a_signal_in_the_first_moments_gives_a_dump_of_where_the_thread_was)
{
    command(128 + SIGTERM, "mkfifo ready; flightrec run living wait_for_a_signal & : < ready; "
                           "kill -USR2 $!; " AWAIT("ls *-signal.jsonl") "kill $!; wait $!");
    const char *stacks = command(0, "flightrec show stacks *-signal.jsonl | sed '/^Stalls/,$d'");
    assert_has(stacks, "wait_for_a_signal");
    assert_null(strstr(stacks, "on_dump_signal"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_the_program_has_no_thread_of_ours_and_no_child_also_as_a_subreaper),
        HOST_TEST(test_as_pid_1_it_has_no_child_either_and_its_workers_are_watched),
        HOST_TEST(test_a_process_in_new_namespaces_is_still_watched),
        HOST_TEST(test_each_failure_has_one_dump_with_its_true_cause_and_leaves_no_region),
        HOST_TEST(test_ordinary_ends_leave_nothing),
        HOST_TEST(test_the_output_file_is_written_after_an_end_that_the_program_cannot_see),
        HOST_TEST(test_recover_waits_for_the_dump_that_the_watcher_is_writing),
        HOST_TEST(test_a_rise_in_the_cgroups_count_of_oom_kills_explains_one_kill),
        HOST_TEST(test_a_burst_of_forks_that_starves_the_watcher_is_watched_all_the_same),
        HOST_TEST(test_workers_that_are_killed_before_they_are_announced_leave_no_region),
        HOST_TEST(test_dumps_and_regions_are_bounded_however_many_workers_are_killed),
        HOST_TEST(
            test_a_worker_that_has_dropped_its_rights_is_listed_swept_and_dumped_with_named_frames),
        HOST_TEST(test_a_folder_that_a_lesser_process_names_is_not_written_to),
        HOST_TEST(test_a_region_that_is_truncated_harms_no_other_process),
        HOST_TEST(test_a_daemon_holds_no_pipe_through_the_watcher_which_ends_with_it),
        HOST_TEST(test_the_signals_of_the_programs_group_do_not_end_the_watcher),
        HOST_TEST(
            test_a_watcher_that_is_killed_or_stopped_at_any_instant_leaves_the_draining_to_the_program),
        HOST_TEST(
            test_with_the_watcher_stopped_or_dead_a_crash_and_a_request_still_get_their_dumps),
        HOST_TEST(test_the_tracks_of_ended_threads_are_used_again),
        HOST_TEST(test_the_watcher_writes_the_stream_and_the_dumps_of_slow_calls),
        HOST_TEST(test_a_program_that_is_confined_on_its_way_keeps_its_stream),
        HOST_TEST(test_a_signal_in_the_first_moments_gives_a_dump_of_where_the_thread_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
