/* languages_test.c: the first screen of programs that real C++ and Rust compilers have built. */
#include "tests/run/support.h"

static void build_checking(void)
{
    skip_without("c++");
    command(0, "c++ -g -w -pthread -fstack-protector-all -o checking " CHECKING);
}

static const char *first_screen_of(const char *way)
{
    command(0, "rm -f *.jsonl; flightrec run ./checking %s 2>&1 | cat", way);
    return command(0, "flightrec postmortem *.jsonl | sed -n 1,24p");
}

TEST(test_a_smashed_stack_is_named_with_its_function)
{
    build_checking();
    const char *screen = first_screen_of("smash");
    assert_has(screen, "Crash: glibc reports \"");
    assert_has(screen, "stack smashing detected");
    assert_has(screen, " copy_name(char const*) (checking.cpp:");
}

TEST(test_what_iostream_writes_is_kept_and_no_line_goes_to_locks_or_the_recorder)
{
    build_checking();
    const char *screen = first_screen_of("shard");
    assert_has(screen, " ago: Check failed: shard\n");
    assert_has(screen, " ago: by clog\n");
    assert_has(screen, "\nThreads\n");
    assert_null(strstr(screen, "lock."));
    assert_null(strstr(screen, "flightrec:"));
}

TEST(test_the_first_screen_has_the_programs_frame_however_deep_it_lies)
{
    build_checking();
    assert_has(first_screen_of("ledger"), " close_ledger() ");
    assert_has(
        command(0, "flightrec postmortem *.jsonl | sed -n 1,24p | grep '^  #.* close_ledger'"),
        "checking.cpp:");
}

TEST(test_two_failed_checks_are_two_groups)
{
    build_checking();
    const char *groups =
        command(0, "for way in shard index shard index; do flightrec run ./checking $way "
                   "|| true; done 2>log; flightrec triage *.jsonl");
    assert_has(groups, "4 dumps in 2 groups.");
    assert_has(groups, "Frames: load_shard() (checking.cpp:");
    assert_has(groups, "Frames: save_index() (checking.cpp:");
}

TEST(test_two_rust_panics_are_two_groups_whether_they_abort_or_unwind)
{
    static const char *const ways[] = {"abort", "unwind"};
    skip_without("rustc");
    command(0, "echo 'fn load() { panic!(\"no shard\") }\nfn save() { panic!(\"no index\") }\n"
               "fn main() { if std::env::args().count() > 1 { load() } else { save() } }' >app.rs");
    for (size_t index = 0; index < sizeof ways / sizeof *ways; index++) {
        command(0,
                "rm -f *.jsonl; rustc -g -C panic=%s app.rs; for way in a '' a ''; do "
                "RUST_BACKTRACE=0 flightrec run ./app $way || true; done 2>log",
                ways[index]);
        await_watchers();
        const char *groups = command(0, "flightrec triage *.jsonl");
        assert_has(groups, "4 dumps in 2 groups.");
        assert_has(groups, "panic \"no shard\"");
        assert_has(groups, "panic \"no index\"");
    }
}

static void build_panicking(void)
{
#ifndef __x86_64__
    SKIP("Go's prints are seen only on x86-64");
#endif
    skip_without("go");
    command(0, "GOCACHE=$PWD/cache GOPATH=$PWD/path CGO_ENABLED=1 go build -o app " PANICKING);
}

static const char *screen_after(const char *script)
{
    command(0, "rm -f *.jsonl; %s", script);
    await_watchers();
    return command(0, "flightrec postmortem *.jsonl | sed -n 1,24p");
}

TEST(test_a_go_panic_is_kept_whatever_stderr_is_and_the_program_runs_as_it_would)
{
    static const char panic[] = "status 2: panic \"shard 7 is gone\" in main.load (panicking.go:";
    build_panicking();
    assert_has(screen_after("flightrec run ./app log 2>&1 | cat"), panic);
    assert_has(screen_after("flightrec run ./app log 2>/dev/null || true"), panic);
    assert_has(screen_after("flightrec run ./app log 2>log || true"), panic);
    assert_string_equal(command(0, "grep -c 'text.:.loading' *.jsonl; grep -c 'is gone' *.jsonl"),
                        "1\n1\n");
    assert_null(strstr(screen_after("flightrec run --no-stderr ./app log 2>&1 | cat"), "shard"));

    assert_has(screen_after("GOTRACEBACK=all flightrec run ./app crowd 2>&1 | cat >/dev/null"),
               "fatal error \"sync: unlock of unlocked mutex\" in main.unlockTwice (panicking.go:");
    assert_same_when_recorded("", "$RUN ./app chatter 2>&1 | grep -E '^(at|panic)' | sort | cksum; "
                                  "$RUN ./app log 2>&1; $RUN ./app log 2>/dev/full");
    assert_same_when_recorded("", "$RUN ./app torn 2>/dev/null; echo $?; $RUN ./app torn 2>&1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_smashed_stack_is_named_with_its_function),
        HOST_TEST(test_what_iostream_writes_is_kept_and_no_line_goes_to_locks_or_the_recorder),
        HOST_TEST(test_the_first_screen_has_the_programs_frame_however_deep_it_lies),
        HOST_TEST(test_two_failed_checks_are_two_groups),
        HOST_TEST(test_two_rust_panics_are_two_groups_whether_they_abort_or_unwind),
        HOST_TEST(test_a_go_panic_is_kept_whatever_stderr_is_and_the_program_runs_as_it_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
