/* A process id in place of a capture, and the stacks of real hung programs. */
#include "tests/analyzer/shell.h"

/* Leaves its id in $pid once all of its threads but one are blocked, and ends it with the script.
 */
#define HANG(command)                                                                         \
    "rm -f ready; mkfifo ready; " command " >ready & pid=$!; trap 'kill -KILL $pid' EXIT\n"   \
    "read line <ready\n"                                                                      \
    "until flightrec show stacks $pid --format jsonl >seen && grep -q lock_name.:.table seen" \
    " && [ $(grep -c 'kind.:.thread_state.*state.:.blocked' seen) = 9 ]; do\n"                \
    "  [ $((tries += 1)) -lt 100 ]; done\n"

TEST(test_a_process_that_never_recorded_is_explained_and_not_disturbed)
{
    shell(0, HANG("hung") "flightrec postmortem $pid; flightrec dump $pid -o d.flight\n"
                          "grep -q '^State:.S' /proc/$pid/status");
    /* The wait for "table" is a finding if the look lasted a second, as on a busy machine. */
    assert_true(strstr(last.out, "No cause found. ") == last.out ||
                strstr(last.out, "Stuck: ") == last.out);
    assert_contains(last.out, "only a look from outside");
    assert_contains(last.out, "in futex on \"table\", held by thread ");
    assert_contains(last.out, "in futex, joining thread ");
    assert_contains(last.out, "hold_table > await_reply (hung.c:");
    assert_contains(last.out, "\"worker-1\" and 2 like it");
    shell(0, "flightrec show stacks d.flight --thread handler");
    assert_contains(last.out, "stay_in_handler");
    assert_contains(last.out, "(interrupted by a signal)");
    shell(0, "flightrec show stacks d.flight --name 'spin*' --format jsonl");
    assert_column("thread_state", "thread_name", "'spinner'");
    shell(0, "flightrec check d.flight --require complete --format jsonl");
}

TEST(test_every_command_takes_a_pid_unless_a_file_has_that_name)
{
    shell(0, HANG("hung") "flightrec summary $pid; flightrec check $pid; flightrec triage $pid\n"
                          "flightrec report $pid -o page.html; flightrec compare $pid $pid\n"
                          "flightrec export $pid -o all.jsonl; stat -c %%a page.html all.jsonl\n"
                          "grep '\"thread_state\"' all.jsonl | grep -vc '\"past\"'\n"
                          "cp lossy.jsonl $pid; flightrec summary $pid | grep -c 'Grade: lossy'");
    assert_contains(last.out, "Process: hung, pid ");
    assert_contains(last.out, "\n1 dump of hung: ");
    assert_contains(last.out, "600\n600\n10\n1\n");
}

TEST(test_what_is_no_live_process_is_refused_in_its_own_words)
{
    shell(2, "flightrec postmortem 2147483647");
    assert_one_complaint("no such process: 2147483647");
    shell(2, HANG("hung") "flightrec show stacks $(ls /proc/$pid/task | grep -vx $pid | head -1)");
    assert_one_complaint("is a thread of process");
    shell(2, "mkfifo go; sh -c 'cat go & echo $! >child; exec sleep 100' & parent=$!\n"
             "trap 'kill $parent' EXIT\n"
             "until grep -qx sleep /proc/$parent/comm; do sleep 0.01; done; : >go\n"
             "until grep -q '^State:.Z' /proc/$(cat child)/status; do sleep 0.01; done\n"
             "flightrec summary $(cat child)");
    assert_one_complaint("has ended, and its parent has not yet waited for it");
}

TEST(test_modules_in_another_mount_namespace_are_found_under_the_processs_root)
{
    shell(0, "unshare -Urm true 2>/dev/null || echo refused");
    if (last.out[0] != '\0') {
        SKIP("this machine allows no user namespace");
    }
    shell(
        0,
        "mkdir inside\n" HANG(
            "unshare -Urm sh -c 'mount -t tmpfs none inside;"
            " cp $(command -v hung) inside; exec inside/hung'") "flightrec dump $pid -o d.jsonl\n"
                                                                "for words in $pid d.jsonl "
                                                                "\"d.jsonl --debug-dir "
                                                                "/proc/$pid/root\"; do\n"
                                                                "  flightrec show stacks $words | "
                                                                "grep -c want_table || true; done");
    assert_string_equal(last.out, "1\n0\n1\n");
}

TEST(test_an_executable_that_was_removed_since_still_gives_its_names)
{
    shell(0, "cp $(command -v hung) old\n" HANG("./old") "rm old; flightrec show stacks $pid");
    assert_contains(last.out, "want_table");
}

/* Each argument is a list of languages, one of builds, and one of ways. */
static void compare_with_elfutils(const char *first, const char *second)
{
    SKIP_IF_SANITIZED("the programs are built without the sanitizer that the library needs");
    skip_without("eu-stack");
    skip_without("python3");
    shell(0,
          "compare() { " FLR_SOURCE_DIR "/tests/threads/compare_stacks " FLR_BIN_DIR
          "/flightrec " LIBRARY " \"$@\" >&2; }\n"
          "compare %s; compare %s",
          first, second);
}

TEST(test_hung_programs_have_the_frames_that_elfutils_gives)
{
    compare_with_elfutils("c O2 linked,run,recovered,pid", "cpp,py O0-fp pid");
}

TEST(test_so_have_those_in_rust)
{
    skip_without("rustc");
    compare_with_elfutils("rs O2 run", "rs O0-fp pid");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_process_that_never_recorded_is_explained_and_not_disturbed),
        cmocka_unit_test(test_every_command_takes_a_pid_unless_a_file_has_that_name),
        cmocka_unit_test(test_what_is_no_live_process_is_refused_in_its_own_words),
        cmocka_unit_test(test_modules_in_another_mount_namespace_are_found_under_the_processs_root),
        cmocka_unit_test(test_an_executable_that_was_removed_since_still_gives_its_names),
        cmocka_unit_test(test_so_have_those_in_rust),
        cmocka_unit_test(test_hung_programs_have_the_frames_that_elfutils_gives),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
