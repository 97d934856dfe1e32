/* The goroutines of a live Go program. */
#include "tests/threads/scripting.h"

#define BUILD "GOCACHE=$PWD/cache GOPATH=$PWD/path CGO_ENABLED=0 go build -o parked "

TEST(test_goroutines_that_wait_for_locks_lead_and_those_alike_are_counted)
{
    skip_without("go");
    shell(0, BUILD PARKED "\n./parked & pid=$!\n" ENDS_WITH_SCRIPT UNTIL(
                 "flightrec dump $pid -o dump.flight && flightrec postmortem dump.flight >said && "
                 "grep -q '300 in ' said && grep -q go:39 said && grep -q ' 2 goroutines wait for "
                 "a lock' said && ! grep "
                 "-q finish said") "cat said");
    assert_contains(last.out, "No cause found. 2 goroutines wait for a lock, in main.move "
                              "(parked.go:16) > sync.(*Mutex).Lock.");
    assert_contains(last.out, " > main.work (parked.go:21) > runtime.chanrecv1\n");
    assert_contains(last.out, " 1 in main.main (parked.go:39) > time.Sleep\n");
    shell(0, "flightrec show stacks dump.flight");
    assert_contains(last.out, "300 goroutines that wait\n");
    shell(0, "flightrec postmortem dump.flight --format jsonl");
    assert_row("/0", "findings=0");
    assert_column("goroutines", "waits_for", "'lock' 'lock' 'channel' 'other'");
    shell(0, "flightrec triage dump.flight --format jsonl");
    assert_row("/1", "place='main.move'");
}

TEST(test_a_program_without_its_symbol_table_has_only_its_threads)
{
    skip_without("go");
    shell(0, BUILD "-ldflags=-s " PARKED "\n./parked & pid=$!\n" ENDS_WITH_SCRIPT
                   "flightrec dump $pid -o dump.jsonl; cat dump.jsonl");
    assert_contains(last.out, "thread_state");
    assert_null(strstr(last.out, "goroutines"));
}

TEST(test_a_stale_frame_pointer_brings_no_bytes_of_a_stack_into_the_dump)
{
    skip_without("go");
    shell(
        0,
        BUILD "\"$(dirname " PARKED ")/reading.go\"\n./parked & pid=$!\n" ENDS_WITH_SCRIPT UNTIL(
            "flightrec dump $pid -o dump.jsonl && grep -q 'call.:.read' dump.jsonl") "cat "
                                                                                     "dump.jsonl");
    assert_contains(last.out, "goroutines");
    assert_null(strstr(last.out, "5a5a5a5a"));
}

/* Newer linkers write that section themselves, and then objcopy refuses to add another. */
TEST(test_a_program_has_its_names_though_its_gnu_build_id_is_in_no_segment_of_notes)
{
    skip_without("go");
    skip_without("objcopy");
    shell(
        0, BUILD PARKED
        "\nprintf '\\4\\0\\0\\0\\10\\0\\0\\0\\3\\0\\0\\0GNU\\0an id...' >note\n"
        "objcopy --add-section .note.gnu.build-id=note parked || true\n"
        "./parked & pid=$!\n" ENDS_WITH_SCRIPT UNTIL(
            "flightrec dump $pid -o dump.flight && " HEAD_OF(
                "dump.flight") " | grep -q 'main.move'") "mkdir kept; mv parked kept; flightrec "
                                                         "postmortem dump.flight --debug-dir kept");
    assert_contains(last.out, "main.move (parked.go:16)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_goroutines_that_wait_for_locks_lead_and_those_alike_are_counted),
        cmocka_unit_test(test_a_stale_frame_pointer_brings_no_bytes_of_a_stack_into_the_dump),
        cmocka_unit_test(test_a_program_without_its_symbol_table_has_only_its_threads),
        cmocka_unit_test(
            test_a_program_has_its_names_though_its_gnu_build_id_is_in_no_segment_of_notes),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
