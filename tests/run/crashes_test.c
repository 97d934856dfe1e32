/* crashes_test.c: the first screen names each kind of crash of an unmodified program, in words. */
#include "tests/run/support.h"

#include <signal.h>

#ifdef __x86_64__
#define ON_X86_64 true
#else
#define ON_X86_64 false
#endif

/* Its first screen, with all after the headline on one line. */
static const char *story_of(const char *arguments)
{
    command(0, "rm -f *.jsonl; ulimit -s 1024; flightrec run faulty %s || true", arguments);
    await_watchers();
    return command(0, "flightrec postmortem *.jsonl >story; head -24 story | sed '2,$s/$/ /' | tr "
                      "-s ' ' | sed -z 's/ \\n */ /g'");
}

static void assert_told(const char *arguments, const char *headline, const char *evidence)
{
    const char *story = story_of(arguments);
    assert_has(story, headline);
    assert_true(strstr(story, headline) < strchr(story, '\n'));
    assert_has(story, evidence);
}

TEST(test_a_bad_address_is_told_by_what_lies_there)
{
    assert_told("read 24", "Crash: SIGSEGV, a null dereference, in read_target",
                "of address 0x18, as of a field at offset 24");
    assert_told("copy 0", "a null dereference, in a call from copy_target (faulty.c:", "");
    assert_told("write constant", "a write to read-only memory, in write_target",
                "is in the variable constant, in /");
    assert_told("read guard", "of protected memory, in read_target", "the permissions ---");
    assert_told("write 0x12345678", "of unmapped memory, in write_target",
                "Address 0x12345678 is not mapped");
    assert_told("read file", "past the end of the mapped file index.dat, in read_target",
                "/index.dat, which has 10 bytes");
    assert_has(command(0, "flightrec postmortem *.jsonl --format jsonl"),
               "\"fault\":\"past_end_of_file\"");
}

TEST(test_a_jump_astray_is_laid_at_the_caller)
{
    assert_told("call 0", "a null dereference, in call_target", "a call of address 0x0");
    assert_told("call data", "a jump to no code, in call_target", "the variable steps");
}

TEST(test_the_processor_tells_reads_from_writes_and_which_pointer_was_corrupt)
{
    if (!ON_X86_64) {
        SKIP("it needs x86-64");
    }
    assert_told("read 8", "a null dereference", "It was a read of address 0x8,");
    assert_told("write 8", "a null dereference", "It was a write of address 0x8,");
    assert_told("write 0xdeadbeefdeadbee0", "the use of a corrupt pointer, in write_target",
                "0xdeadbeefdeadbee0 can be no address");
    assert_told("copy 0xdeadbeefdeadbe00", "the use of a corrupt pointer, in a call from copy_t",
                "0xdeadbeefdeadbe00 can be no address");
    assert_told("call 0xdeadbeefdeadbee0", "a jump to no code, in call_target",
                "0xdeadbeefdeadbee0 can be no address");
    assert_told("smash", "a return to a corrupt address, in smash_return", "0xdeadbeefdeadbee0");
    assert_told("divide", "SIGFPE, a division by zero, in divide", "");
}

TEST(test_a_trap_is_told_from_an_illegal_instruction)
{
    assert_told("trap", "a trap instruction, in trap", "on purpose");
    assert_told("nonsense", "SIGILL, an illegal instruction, in run_nonsense", "");
}

TEST(test_a_stack_overflow_has_its_recursion_folded_and_its_origin_named)
{
    assert_told("descend", "SIGSEGV, a stack overflow, in descend", "It began in main (faulty.c:");
    const char *story = story_of("worker");
    assert_has(story, "a stack overflow, in p");
    assert_true(strstr(story, "of ping and pong is") || strstr(story, "of pong and ping is"));
    assert_has(story, "It began in begin_in_worker (faulty.c:");
    assert_has(story, " more of that recursion ");
    assert_has(story, " begin_in_worker ");
    assert_has(story, "Threads");
}

TEST(test_a_huge_frame_is_an_overflow_but_running_off_the_top_of_the_stack_is_not)
{
    assert_told("huge", "a stack overflow, in take_huge_frame", "One frame of take_huge_frame");
    assert_told("huge_in_worker", "a stack overflow, in take_huge_frame", "One frame of");
    assert_told("overrun", " memory, in read_target", "overrun_stack");
}

TEST(test_the_way_to_abort_is_one_line_and_the_blame_is_its_callers)
{
    assert_told("helper", "check_by_helper (faulty.c:", " serverAssertFailed > write_log_entry > ");
    assert_has(command(0, "cat story"), "The program ended itself through serverAssertFailed.");
    assert_told("signal_helper",
                "SIGSYS in check_failed, called from check_by_signal (faulty.c:", "");
    /* In glibc 2.41 the frames before abort have no exported names. */
    assert_told("assert", "rotate_log (faulty.c:", " abort > ");
    assert_told("rollback", "in AbortTransaction (faulty.c:", "");
}

TEST(test_a_signal_from_another_process_names_its_sender)
{
    assert_told("signal 11", "Crash: SIGSEGV, sent by pid ", "No instruction faulted");
    assert_told("signal 6", " \"assassin\", while in await_signal", "");
    assert_told("signal 3", "Killed by SIGQUIT, sent by pid ", " \"assassin\"");
    command(128 + SIGTERM, "flightrec run -o out.flight faulty signal %d", SIGTERM);
    assert_has(command(0, "flightrec postmortem out.flight"), " \"assassin\"");
    command(128 + SIGSEGV, "flightrec run -o out.flight faulty signal_itself %d", SIGSEGV);
    assert_null(strstr(command(0, "flightrec postmortem out.flight"), "sent by"));
}

TEST(test_triage_gives_each_bug_a_group_with_the_words_of_the_postmortem)
{
    const char *groups =
        command(0, "ulimit -s 1024; for bug in worker descend helper assert huge; "
                   "do for again in 1 2; do flightrec run faulty $bug || true; done; "
                   "done 2>log; flightrec triage *.jsonl");
    assert_has(groups, "10 dumps in 5 groups.");
    assert_has(groups, "2 dumps: Crash: SIGSEGV, a stack overflow, in descend");
    assert_has(groups, "It began in begin_in_worker");
    assert_has(groups, "Frames: check_by_helper (faulty.c:");
}

TEST(test_triage_gives_each_hang_a_group)
{
    command(0, "for hang in 1 2 3 4 5 1 2 3 4 5; do flightrec run faulty hang $hang & "
               "pids=\"$pids $!\"; done; trap 'kill $pids' EXIT; for pid in $pids; do " AWAIT(
                   "flightrec dump $pid -o $pid.jsonl && flightrec show stacks $pid.jsonl | "
                   "grep -qE '(blocked|busy) for (at least )?([0-9.]+ s|[3-9].. ms)'") "done");
    const char *groups = command(0, "flightrec triage [0-9]*.jsonl");
    assert_has(groups, "10 dumps in 5 groups.");
    assert_has(groups, "await_reply (faulty.c:");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_bad_address_is_told_by_what_lies_there),
        HOST_TEST(test_a_jump_astray_is_laid_at_the_caller),
        HOST_TEST(test_the_processor_tells_reads_from_writes_and_which_pointer_was_corrupt),
        HOST_TEST(test_a_trap_is_told_from_an_illegal_instruction),
        HOST_TEST(test_a_stack_overflow_has_its_recursion_folded_and_its_origin_named),
        HOST_TEST(test_a_huge_frame_is_an_overflow_but_running_off_the_top_of_the_stack_is_not),
        HOST_TEST(test_the_way_to_abort_is_one_line_and_the_blame_is_its_callers),
        HOST_TEST(test_a_signal_from_another_process_names_its_sender),
        HOST_TEST(test_triage_gives_each_bug_a_group_with_the_words_of_the_postmortem),
        HOST_TEST(test_triage_gives_each_hang_a_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
