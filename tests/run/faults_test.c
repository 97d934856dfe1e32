/* faults_test.c: a fault that the program recovers from is no crash, and one that its handler gives
 * up on is the crash, however the process then ends. */
#include "tests/run/support.h"
#include "tests/support/exit_statuses.h"

#include <signal.h>

static const char *const recoveries[] = {"repair",    "retire",   "edit",         "jump",
                                         "unblocked", "altstack", "still_blocked"};

#define REAL_CRASH "Crash: SIGSEGV, a null dereference, in really_crash"

static const char *verdict_of(const char *pattern)
{
    return command(0, "flightrec postmortem %s | head -1", only_file(pattern));
}

TEST(test_a_kill_after_any_way_of_recovering_leaves_no_crash_anywhere)
{
    for (size_t i = 0; i < COUNT_OF(recoveries); i++) {
        command(128 + SIGKILL,
                "rm -f ready *.jsonl; RECOVERY=%s flightrec run -o out.jsonl faulting "
                "recover_and_wait & " AWAIT(
                    "test -e ready && ! ls | grep -q jsonl") "kill -9 $!; wait $!",
                recoveries[i]);
        await_watchers();
        assert_int_equal(count_files("*-crash.jsonl"), 0);
        assert_has(verdict_of("*-killed.jsonl"), "Killed by SIGKILL");
        assert_has(verdict_of("out.jsonl"), "Killed by SIGKILL");
    }
}

/* The signal stays as the handler had it, so only the stack shows the jump. */
TEST(test_a_thread_that_jumps_out_loses_its_dump_whether_it_runs_on_or_sleeps)
{
    static const char *const scenes[] = {"recover_and_spin", "recover_and_wait_deep_down"};
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        command(128 + SIGTERM,
                "rm -f ready; RECOVERY=still_blocked flightrec run faulting %s & " AWAIT(
                    "test -e ready && ! ls | grep -q jsonl") "kill $!; wait $!",
                scenes[i]);
        assert_no_files_left();
    }
}

TEST(test_an_end_that_only_the_watcher_sees_settles_the_fault)
{
    skip_without_exit_statuses();
    command(0, "RECOVERY=jump flightrec run faulting recover_and_succeed_unseen");
    assert_no_files_left();
    command(128 + SIGSEGV, "RECOVERY=none GIVE_UP=blocked_fault flightrec run -o out.jsonl "
                           "faulting recover_and_crash");
    await_watchers();
    assert_has(verdict_of("*-crash.jsonl"), REAL_CRASH);
    assert_string_equal(command(0, "cat *.jsonl | grep -o '\"outcome\":\"[a-z]*' | cut -c12-"),
                        "crashed\ncrashed\n");
}

TEST(test_an_exit_after_any_way_of_recovering_leaves_no_crash_anywhere)
{
    for (size_t i = 0; i < COUNT_OF(recoveries); i++) {
        assert_string_equal(
            command(0, "RECOVERY=%s flightrec run -o out.jsonl faulting recover", recoveries[i]),
            "");
        assert_has(verdict_of("out.jsonl"), "stopped normally");
        assert_no_files_left();
    }
}

TEST(test_an_abort_after_any_way_of_recovering_is_not_put_down_to_the_fault)
{
    for (size_t i = 0; i < COUNT_OF(recoveries); i++) {
        command(128 + SIGABRT,
                "rm -f *.jsonl; RECOVERY=%s flightrec run faulting recover_and_abort",
                recoveries[i]);
        assert_has(verdict_of("*.jsonl"), "Crash: SIGABRT in a call from abort_from_deep_down");
    }
}

TEST(test_a_real_fault_after_a_recovery_keeps_its_signal_address_and_stack)
{
    static const struct {
        const char *variables;
        int status;
    } cases[] = {{"RECOVERY=none GIVE_UP=abort", 128 + SIGABRT},
                 {"RECOVERY=repair GIVE_UP=abort", 128 + SIGABRT},
                 {"RECOVERY=jump GIVE_UP=abort", 128 + SIGABRT},
                 {"RECOVERY=altstack GIVE_UP=abort", 128 + SIGABRT},
                 {"RECOVERY=retire", 128 + SIGSEGV},
                 {"RECOVERY=edit GIVE_UP=raise", 128 + SIGSEGV},
                 {"RECOVERY=repair GIVE_UP=exit", SIGSEGV},
                 {"RECOVERY=jump GIVE_UP=_exit", SIGSEGV}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        command(cases[i].status,
                "rm -f *.jsonl; %s flightrec run -o out.jsonl faulting recover_and_crash",
                cases[i].variables);
        assert_has(verdict_of("*-crash.jsonl"), REAL_CRASH);
        assert_has(verdict_of("out.jsonl"), REAL_CRASH);
        load_dump("out.jsonl");
        assert_string_equal(
            text_at(row_with("/flightrec/crash"), "/flightrec/crash/backtrace_is_whole"), "true");
        assert_int_equal(count_files("regions/*"), 0);
    }
}

TEST(test_so_does_one_whose_handler_execs_and_without_unwind_tables_it_keeps_its_function)
{
    command(128 + SIGKILL, "RECOVERY=repair GIVE_UP=exec flightrec run faulting recover_and_crash");
    assert_has(verdict_of("*-crash.jsonl"), REAL_CRASH);
    command(128 + SIGABRT,
            "rm *.jsonl; RECOVERY=repair GIVE_UP=opaque flightrec run faulting recover_and_crash");
    assert_has(verdict_of("*-crash.jsonl"), REAL_CRASH);
}

TEST(test_an_end_that_cannot_be_tied_to_the_last_fault_keeps_that_beside_its_verdict)
{
    static const struct {
        const char *variables;
        int status;
        const char *verdict;
        const char *handler;
    } cases[] = {
        {"RECOVERY=edit GIVE_UP=system_call", SIGSEGV, "Exited with status 11",
         "and did not return."},
        {"RECOVERY=jump GIVE_UP=system_call", SIGSEGV, "Exited with status 11",
         "and did not return."},
        {"RECOVERY=none GIVE_UP=panic", SIGSEGV, "Exited with status 11", "and returned."},
        {"RECOVERY=repair GIVE_UP=panic_and_abort", 128 + SIGABRT, "SIGABRT", "and returned."},
        {"RECOVERY=repair GIVE_UP=panic_and_abort IS_SLOW=1", 128 + SIGABRT, "SIGABRT",
         "and returned."}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        /* A region names functions only once it lists the modules. */
        command(
            cases[i].status,
            "rm -f *.jsonl cue; %s flightrec run faulting recover_and_crash_on_cue & " AWAIT(
                "flightrec export --to jsonl -o - regions/* 2>&1 | grep -q build_id") "touch cue; "
                                                                                      "wait $!",
            cases[i].variables);
        command(0, "flightrec recover -o .");
        assert_has(verdict_of("*.jsonl"), cases[i].verdict);
        assert_has(verdict_of("*.jsonl"), ", just after a null dereference in really_crash");
        const char *story = command(0, "flightrec postmortem *.jsonl | tr -s ' \\n' ' '");
        assert_has(story, "handler was given SIGSEGV at address 0x10 in really_crash");
        assert_has(story, cases[i].handler);
    }
}

TEST(test_a_pipe_gets_one_dump_since_none_can_be_taken_back)
{
    command(0, "RECOVERY=repair flightrec run -o /dev/stdout faulting recover | cat > out.jsonl");
    assert_string_equal(command(0, "grep -o '\"cause\":\"[a-z]*\"' out.jsonl"),
                        "\"cause\":\"exit\"\n");
    command(0, "(RECOVERY=none flightrec run -o /dev/stdout faulting recover_and_crash || true) |"
               "cat > out.jsonl");
    assert_has(verdict_of("out.jsonl"), REAL_CRASH);
}

TEST(test_a_killed_run_leaves_no_output_of_an_earlier_one_and_no_link_is_removed)
{
    command(128 + SIGKILL, "flightrec run -o out.jsonl true; test -s out.jsonl;"
                           "flightrec run --no-threads -o out.jsonl sh -c 'kill -9 $$'");
    command(128 + SIGKILL, "sh -c 'touch $$.jsonl; exec flightrec run --no-threads -o %%p.jsonl sh "
                           "-c \"kill -9 $$\"'");
    assert_int_equal(count_files("[o0-9]*.jsonl"), 0);
    command(0, "touch mine; ln -s mine link; flightrec run -o link true; test -L link -a -e mine");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_kill_after_any_way_of_recovering_leaves_no_crash_anywhere),
        HOST_TEST(test_a_thread_that_jumps_out_loses_its_dump_whether_it_runs_on_or_sleeps),
        HOST_TEST(test_an_end_that_only_the_watcher_sees_settles_the_fault),
        HOST_TEST(test_an_exit_after_any_way_of_recovering_leaves_no_crash_anywhere),
        HOST_TEST(test_an_abort_after_any_way_of_recovering_is_not_put_down_to_the_fault),
        HOST_TEST(test_a_real_fault_after_a_recovery_keeps_its_signal_address_and_stack),
        HOST_TEST(
            test_so_does_one_whose_handler_execs_and_without_unwind_tables_it_keeps_its_function),
        HOST_TEST(test_an_end_that_cannot_be_tied_to_the_last_fault_keeps_that_beside_its_verdict),
        HOST_TEST(test_a_pipe_gets_one_dump_since_none_can_be_taken_back),
        HOST_TEST(test_a_killed_run_leaves_no_output_of_an_earlier_one_and_no_link_is_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
