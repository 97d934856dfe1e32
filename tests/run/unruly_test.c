/* unruly_test.c: a process gains nothing from its watcher and cannot hold it up, and an awkward
 * death gets one dump with a true cause. */
#include "tests/run/support.h"

#include <signal.h>

#define WATCHER_PID "$(echo $FLIGHTREC_WATCHER | cut -d: -f5)"

static const char *verdict_of(const char *pattern)
{
    return command(0, "flightrec postmortem %s | head -1", only_file(pattern));
}

static void need_root(void)
{
    skip_unless("test $(id -u) = 0", "only root can change its user");
}

TEST(test_another_users_worker_pushes_out_no_dump_by_its_name_and_its_own_are_bounded)
{
    need_root();
    command(0, "ln -s $(command -v unruly) victim; for turn in 1 2 3 4; do "
               "touch victim-$turn-2020010${turn}T000000.000Z-killed.jsonl; done");
    for (int turn = 0; turn < 4; turn++) {
        command(0, "FLIGHTREC_KEEP=3 flightrec run ./victim lose_a_worker_of_another_user");
        await_watchers();
    }
    assert_int_equal(count_files("victim-?-2020*"), 4);
    assert_int_equal(count_files("victim+uid65534-*-killed.jsonl"), 3);
}

TEST(test_another_user_gets_only_so_many_names)
{
    need_root();
    command(0, "for turn in $(seq 40); do ln -s $(command -v unruly) name$turn; done; "
               "FLIGHTREC_KEEP=3 flightrec run sh -c 'for name in name*; do "
               "./$name lose_a_worker_of_another_user; done'");
    await_watchers();
    assert_int_equal(count_files("*.jsonl"), 32 + 3);
}

TEST(test_a_socket_that_lingers_does_not_hold_up_the_watcher)
{
    command(128 + SIGTERM, "flightrec run unruly send_a_lingering_socket & " AWAIT(
                               "ls *-killed.jsonl") "kill $!; wait $!");
}

TEST(test_another_users_silent_connections_are_bounded)
{
    need_root();
    command(0, "flightrec run unruly keep_silent_as_another_user");
}

TEST(test_a_request_that_a_dead_watcher_left_does_not_block_all_later_ones)
{
    command(128 + SIGTERM, "flightrec run unruly keep_asking_a_dead_watcher & " AWAIT(
                               "ls *-trigger.jsonl") "kill $!; wait $!");
}

TEST(test_an_end_that_the_kernel_does_not_tell_is_called_unknown)
{
    command(0, "SCRIPT='flightrec run unruly reap_a_worker_behind_the_watchers_back' unruly "
               "run_the_script_without_ioctl");
    await_watchers();
    only_file("*.jsonl");
    assert_has(verdict_of("*-unknown.jsonl"), "unknown");
    command(0, "flightrec check *.jsonl");
    assert_int_equal(count_files("regions/*"), 0);
}

TEST(test_an_unknown_end_pushes_out_no_dump_of_a_kill)
{
    command(0, "for turn in 1 2 3 4; do touch unruly-$turn-2020010${turn}T000000.000Z-killed.jsonl "
               "unruly-$turn-2021010${turn}T000000.000Z-unknown.jsonl; done; "
               "FLIGHTREC_KEEP=6 flightrec run unruly lose_a_worker_by_sigkill");
    await_watchers();
    assert_int_equal(count_files("*-killed.jsonl"), 5);
    assert_int_equal(count_files("*-unknown.jsonl"), 1);
}

TEST(test_an_end_that_the_kernel_does_not_tell_is_learnt_from_the_parent)
{
    command(0, "SCRIPT='flightrec run unruly reap_workers_in_every_way' unruly "
               "run_the_script_without_ioctl");
    await_watchers();
    assert_int_equal(count_files("*-killed.jsonl"), 5);
    assert_int_equal(count_files("*.jsonl"), 5);
    assert_int_equal(count_files("regions/*"), 0);
}

#define WITHOUT_PERF(scene) \
    "SCRIPT='exec flightrec run unruly " scene "' unruly run_the_script_without_perf & "

static void skip_without_ptrace_stops(void)
{
#ifndef __x86_64__
    SKIP("only on x86-64 is a running thread stopped");
#endif
}

TEST(test_without_perf_a_kill_still_shows_where_a_thread_was_spinning)
{
    skip_without_ptrace_stops();
    static const char *const scenes[] = {"spin", "spin_and_yield"};
    skip_unless("test -r /proc/self/io", "needs a kernel that counts each thread's I/O");
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        /* clang-format off */
        command(128 + SIGKILL, "rm -f *.jsonl; " WITHOUT_PERF("%s")
                AWAIT("flightrec show stacks regions/* 2>&1 | grep -qw %s") "kill -9 $!; wait $!",
                scenes[i], scenes[i]);
        /* clang-format on */
        await_watchers();
        assert_has(command(0, "flightrec show stacks *-killed.jsonl"), scenes[i]);
    }
}

TEST(test_without_perf_samples_take_no_thread_and_leave_the_program_its_signals)
{
    command(0, "SCRIPT='exec flightrec run --collect samples -o %%p.jsonl unruly be_sampled' "
               "unruly run_the_script_without_perf");
    await_watchers();
    assert_int_equal(count_files("*.jsonl"), 2);
    command(0, "for dump in *.jsonl; do flightrec show samples $dump > text; "
               "for part in on_a_thread after_blocking after_a_handler after_a_jump "
               "in_an_earlier_context; do grep -q work_$part text; done; "
               "grep -q perf_samples $dump; flightrec check $dump; done");
}

TEST(test_threads_that_went_down_with_their_process_are_not_said_to_have_ended)
{
    static const char *const settings[] = {"", "UNREAPED=1"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        command(0, "rm -f *.jsonl; %s flightrec run unruly lose_a_worker_with_threads",
                settings[i]);
        await_watchers();
        assert_true(file_has(only_file("*-killed.jsonl"), "\"ended\":false"));
        assert_false(file_has(only_file("*-killed.jsonl"), "\"ended\":true"));
    }
}

TEST(test_without_perf_only_a_dump_that_is_asked_for_stops_a_thread_that_moves_data)
{
    skip_without_ptrace_stops();
    /* clang-format off */
    command(128 + SIGTERM, WITHOUT_PERF("spin_and_write") "sleep 1.2; "
            AWAIT("flightrec export --to jsonl -o - regions/* 2>&1 | grep -q not_sampled")
            "kill -USR2 $!; " AWAIT("ls *-signal.jsonl") "kill $!; wait $!");
    /* clang-format on */
    assert_has(command(0, "flightrec show stacks *-signal.jsonl"), "spin_and_write");
}

#define WITH_STREAM " env FLIGHTREC_STREAM=stream-%%p.jsonl "

static void assert_no_thread_and_no_stream(const char *output)
{
    assert_has(output, "Start it with `flightrec run` itself");
    assert_has(output, "\n1\n");
    await_watchers();
    assert_int_equal(count_files("stream*"), 0);
}

TEST(test_a_stream_in_another_pid_or_time_namespace_takes_no_thread_but_a_run_of_its_own)
{
    static const char *const ways[] = {"-pf --mount-proc", "-Tf --monotonic 1000"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        skip_unless("unshare -pTf --mount-proc true", "needs pid and time namespaces");
        assert_no_thread_and_no_stream(command(
            128 + SIGSEGV,
            "rm -f stream*; flightrec run unshare %s" WITH_STREAM "living show_threads", ways[i]));
        command(0, "flightrec run unshare %s" WITH_STREAM "flightrec run living take_a_lock",
                ways[i]);
        await_watchers();
        assert_has(command(0, "flightrec check $(grep -l lock.obtain stream-*)"), "complete");
    }
}

/* The watcher is stopped until then, so that it makes no pass. The shell's allocations fill its
 * ring. */
TEST(test_a_folder_that_fills_before_the_first_pass_harms_nobody_and_the_kill_is_dumped)
{
    skip_unless("mkdir -p regions; unshare -m mount -t tmpfs none regions",
                "needs a mount namespace");
    command(0, "cat > victim << 'END'\ncat /dev/zero > regions/filler\n"
               "while test $((turn += 1)) -lt 3000; do :; done; kill -CONT " WATCHER_PID
               "; kill -9 $$\nEND\n"
               "cat > script << 'END'\nmount -t tmpfs -o size=24m none regions\n"
               "flightrec run --malloc sh -c 'kill -STOP " WATCHER_PID "; exec sh victim'\nEND\n"
               "unshare -m sh script || test $? = 137");
    await_watchers();
    assert_has(verdict_of("sh-*-killed.jsonl"), "Killed by SIGKILL");
    assert_has(command(0, "cat sh-*-killed.jsonl"), "\"buffer_memory\"");
}

TEST(test_a_stream_takes_no_thread_in_a_program_that_cannot_reach_a_watcher)
{
    assert_no_thread_and_no_stream(command(
        128 + SIGSEGV, "flightrec run env -u FLIGHTREC_WATCHER" WITH_STREAM "living show_threads"));
}

TEST(test_a_program_that_can_have_neither_watcher_nor_threads_is_still_recorded)
{
    skip_unless("unshare -p true", "needs a pid namespace");
    command(0, "FLIGHTREC_STREAM=stream.jsonl unshare -p flightrec run -o out.jsonl living "
               "take_a_lock");
    load_dump("out.jsonl");
    only_row("lock.obtain", NULL);
}

TEST(test_two_dead_workers_with_one_pid_each_have_their_own_cause)
{
    skip_unless("unshare -pf --mount-proc sh -c 'echo 9 > /proc/sys/kernel/ns_last_pid'",
                "needs a pid namespace");
    skip_unless("printf '6.16\\n%s\\n' $(uname -r) | sort -CV", "needs pidfds of reaped processes");
    command(0, "cat > script << 'END'\nflightrec run unruly lose_two_workers_with_one_pid; " AWAIT(
                   "test -z \"" WATCHERS "\"") "\nEND\nunshare -pf --mount-proc sh -e script");
    const char *groups = command(0, "flightrec triage *.jsonl");
    assert_has(groups, "Killed by SIGKILL");
    assert_has(groups, "Killed by SIGALRM");
}

TEST(test_a_crash_whose_handler_ends_it_with_sigkill_has_one_dump)
{
    command(128 + SIGKILL, "flightrec run unruly crash_into_a_handler_that_kills");
    await_watchers();
    assert_has(verdict_of("*.jsonl"), "SIGSEGV, a null dereference, in crash_into_a_handler");
    assert_int_equal(count_files("regions/*"), 0);
}

TEST(test_a_crowd_of_deaths_costs_no_dump_that_keep_has_room_for)
{
    command(0, "cat > script << 'END'\nkill -STOP " WATCHER_PID "\nunruly lose_a_hundred_workers\n"
               "kill -CONT " WATCHER_PID "\nEND\nFLIGHTREC_KEEP=100 flightrec run sh script");
    await_watchers();
    assert_int_equal(count_files("unruly-*.jsonl"), 100);
}

/* The cgroups' files are stand-ins of both versions, in a mount namespace of the test's own. */
TEST(test_an_oom_kill_from_before_a_process_began_is_not_its_own)
{
    skip_unless("unshare -m mount -t tmpfs none /sys/fs/cgroup", "needs a mount namespace");
    command(0,
            "cat > count << 'END'\n"
            "printf 'oom 0\\noom_kill %%s\\n' $1 | tee /sys/fs/cgroup/memory.events > "
            "/sys/fs/cgroup/memory/memory.oom_control\n"
            "END\ncat > tree << 'END'\n" AWAIT(
                "flightrec export --to jsonl -o - regions/*-$$-* 2>&1 | "
                "grep -q cpu.topology") "sh count 8; living "
                                        "wait_for_a_signal & " AWAIT("flightrec export --to "
                                                                     "jsonl -o - "
                                                                     "regions/*living* 2>&1 | "
                                                                     "grep -q cpu.topology") "kil"
                                                                                             "l "
                                                                                             "-9 "
                                                                                             "$!;"
                                                                                             " wa"
                                                                                             "it"
                                                                                             "\nE"
                                                                                             "ND"
                                                                                             "\n"
                                                                                             "uns"
                                                                                             "har"
                                                                                             "e "
                                                                                             "-m "
                                                                                             "sh "
                                                                                             "-c "
                                                                                             "'mo"
                                                                                             "unt"
                                                                                             " -"
                                                                                             "t "
                                                                                             "tmp"
                                                                                             "fs "
                                                                                             "non"
                                                                                             "e "
                                                                                             "/sy"
                                                                                             "s/"
                                                                                             "fs/"
                                                                                             "cgr"
                                                                                             "oup"
                                                                                             "; "
                                                                                             "mkd"
                                                                                             "ir "
                                                                                             "/sy"
                                                                                             "s/"
                                                                                             "fs/"
                                                                                             "cgr"
                                                                                             "oup"
                                                                                             "/me"
                                                                                             "mor"
                                                                                             "y; "
                                                                                             "sh "
                                                                                             "cou"
                                                                                             "nt "
                                                                                             "7; "
                                                                                             "fli"
                                                                                             "ght"
                                                                                             "rec"
                                                                                             " ru"
                                                                                             "n "
                                                                                             "sh "
                                                                                             "tre"
                                                                                             "e"
                                                                                             "'");
    await_watchers();
    assert_has(verdict_of("living-*.jsonl"), "Killed by SIGKILL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_request_that_a_dead_watcher_left_does_not_block_all_later_ones),
        HOST_TEST(test_another_users_worker_pushes_out_no_dump_by_its_name_and_its_own_are_bounded),
        HOST_TEST(test_another_user_gets_only_so_many_names),
        HOST_TEST(test_a_socket_that_lingers_does_not_hold_up_the_watcher),
        HOST_TEST(test_another_users_silent_connections_are_bounded),
        HOST_TEST(test_an_end_that_the_kernel_does_not_tell_is_called_unknown),
        HOST_TEST(test_an_unknown_end_pushes_out_no_dump_of_a_kill),
        HOST_TEST(test_an_end_that_the_kernel_does_not_tell_is_learnt_from_the_parent),
        HOST_TEST(test_without_perf_a_kill_still_shows_where_a_thread_was_spinning),
        HOST_TEST(test_without_perf_samples_take_no_thread_and_leave_the_program_its_signals),
        HOST_TEST(test_threads_that_went_down_with_their_process_are_not_said_to_have_ended),
        HOST_TEST(test_without_perf_only_a_dump_that_is_asked_for_stops_a_thread_that_moves_data),
        HOST_TEST(
            test_a_stream_in_another_pid_or_time_namespace_takes_no_thread_but_a_run_of_its_own),
        HOST_TEST(
            test_a_folder_that_fills_before_the_first_pass_harms_nobody_and_the_kill_is_dumped),
        HOST_TEST(test_a_stream_takes_no_thread_in_a_program_that_cannot_reach_a_watcher),
        HOST_TEST(test_a_program_that_can_have_neither_watcher_nor_threads_is_still_recorded),
        HOST_TEST(test_two_dead_workers_with_one_pid_each_have_their_own_cause),
        HOST_TEST(test_a_crash_whose_handler_ends_it_with_sigkill_has_one_dump),
        HOST_TEST(test_a_crowd_of_deaths_costs_no_dump_that_keep_has_room_for),
        HOST_TEST(test_an_oom_kill_from_before_a_process_began_is_not_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
