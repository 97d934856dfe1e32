/* last_words_test.c: which last words reach the verdict. The reports are in their runtimes' forms.
 */
#include "tests/postmortem/capture.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define EXIT(status) "'cause':'exit','cause_time_ns':20000000000,'exit_status':" #status
#define ABORT "'cause':'crash','cause_time_ns':20000000000,'signal':6,'signal_name':'SIGABRT'"
#define ASKED "'cause':'attach','cause_time_ns':20000000000"

static uint64_t ns_before_end(uint64_t age_ms)
{
    return (20000 - age_ms) * 1000000;
}

static void wrote(uint64_t age_ms, const char *lines)
{
    while (*lines != '\0') {
        struct buffer text = {0};
        for (; *lines != '\n'; lines++) {
            buffer_print(&text, "\\u%04x", *lines);
        }
        lines++;
        row(1, "app.info", "'flightrec':{'stderr':{'text':'%s','time_ns':%" PRIu64 "}}", text.bytes,
            ns_before_end(age_ms));
        free(text.bytes);
    }
}

static void failed_for(uint64_t span_ms, uint64_t age_ms, const char *call, int error, int count)
{
    row(1, "app.info",
        "'flightrec':{'failed_call':{'call':'%s','subject':'/s','error':%d,'count':%d,'thread':1,"
        "'first_ns':%" PRIu64 ",'time_ns':%" PRIu64 "}}",
        call, error, count, ns_before_end(age_ms + span_ms), ns_before_end(age_ms));
}

static void failed(uint64_t age_ms, const char *call, int error, int count)
{
    failed_for(100, age_ms, call, error, count);
}

static void assert_verdict(const char *expected)
{
    examine(0);
    assert_string_equal(record_get_string(json_object_array_get_idx(output_rows(), 0), "text"),
                        expected);
}

TEST(test_each_runtimes_report_is_named_with_the_programs_own_place)
{
    static const char *const cases[][3] = {
        {EXIT(101),
         "thread 'w' (7) panicked at src/db.rs:4:9:\nno shard\nnote: run with more\n"
         "thread 'main' panicked at src/main.rs:2:5:\n"
         "called `Result::unwrap()` on an `Err` value: Any { .. }\n",
         "Exited with status 101: panic \"no shard\" at db.rs:4, on thread \"w\"."},
        {ABORT, "thread 'main' panicked at 'it's gone', src/old.rs:8:1\n",
         "Crash: panic \"it's gone\" at old.rs:8, on thread \"main\"."},
        {EXIT(2) ",'by_watcher':true",
         "fatal error: all goroutines are asleep - deadlock!\ngoroutine 1 [chan receive]:\n"
         "runtime.gopark(0x0?)\n\t/go/proc.go:4 +0x1\nmain.(*Pool).take(0x1)\n\t/a/p.go:12 +0x2\n",
         "Exited with status 2: fatal error \"all goroutines are asleep - deadlock!\" in "
         "main.(*Pool).take (p.go:12)."},
        {EXIT(1),
         "Traceback (most recent call last):\n  File \"/a/app.py\", line 2, in load\n    loads(t)\n"
         "  File \"/usr/lib/python3.11/json/decoder.py\", line 9, in decode\n    raise\n"
         "ValueError: no name\n",
         "Exited with status 1 after ValueError \"no name\" in load (app.py:2)."},
        {EXIT(1),
         "/a/x.js:1\nTypeError: b is undefined\n    at run (node:internal/timers:5:1)\n"
         "    at load (/a/x.js:1:29)\nEmitted 'error' event on Socket instance at:\n"
         "    at emit (node:events:1:1)\nNode.js v18.19.0\n",
         "Exited with status 1 after TypeError \"b is undefined\" in load (x.js:1)."},
        {EXIT(1),
         "Exception in thread \"main\" java.lang.OutOfMemoryError: Java heap space\n"
         "\tat java.base/java.util.Arrays.copyOf(Arrays.java:35)\n\tat M.fill(M.java:2)\n",
         "Exited with status 1 after java.lang.OutOfMemoryError \"Java heap space\" in M.fill "
         "(M.java:2), on thread \"main\"."},
        {ABORT, "F0104 06:00:00.123456  4711 shard.cc:12] Check failed: n == 0 (2 vs. 0)\n*** at\n",
         "Crash: failed check \"n == 0 (2 vs. 0)\" at shard.cc:12."},
        {ABORT, "FATAL ERROR: JavaScript heap out of memory\n 1: 0xb7 node::Abort()\n",
         "Crash: fatal error \"JavaScript heap out of memory\"."},
        {ABORT, "pure virtual method called\nterminate called without an active exception\n",
         "Crash: fatal error \"pure virtual method called\"."},
        {EXIT(1), "Bad file format\n",
         "Exited with status 1, 5.00 ms after it wrote \"Bad file format\"."},
        {ABORT, "terminate called after throwing an instance of 'Gone'\n  what():  item 17\n",
         "Crash: uncaught Gone \"item 17\"."},
        {EXIT(1) ",'by_watcher':true",
         "SUMMARY: AddressSanitizer: heap-use-after-free /a/c.cc:14 in main\n",
         "Exited with status 1: AddressSanitizer reports \"heap-use-after-free\" in main "
         "(c.cc:14)."},
        {EXIT(1), "FATAL:  no \033[2J lock\nerror in shutdown\nLOG:  shut down\n",
         "Exited with status 1, 5.00 ms after it wrote \"FATAL:  no \\x1b[2J lock\"."}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin_dump(cases[i][0]);
        wrote(5, cases[i][1]);
        assert_verdict(cases[i][2]);
    }
}

TEST(test_a_report_that_is_cut_anywhere_is_still_read)
{
    static const char *const stubs[] = {"thread '\n",
                                        "thread ' panicked at '\n",
                                        "panic: \ngoroutine \n",
                                        "  File \"\", line \nE\n",
                                        "E\n at \n",
                                        "Exception in thread \"\n",
                                        "F0104:::] \n",
                                        "SUMMARY: Sanitizer: \n"};
    for (size_t i = 0; i < COUNT_OF(stubs); i++) {
        begin_dump(ABORT ",'exit_status':101");
        wrote(5, stubs[i]);
        examine(0);
        assert_row("/0", "verdict='crash'");
    }
}

TEST(test_old_or_unrelated_words_are_context_and_never_the_cause)
{
    begin_dump(EXIT(1));
    failed(9000, "write", ENOSPC, 1);
    wrote(9000, "  File \"a.py\", line 1, in f\nOSError: fatal\n");
    wrote(5, "goodbye\n");
    assert_verdict("Exited with status 1.");
    assert_column("stderr", "age_ns", "9000000000 9000000000 5000000");
    read_as_text();
    assert_first_screen_has("9.00 s ago: write to /s failed with ENOSPC");
    assert_first_screen_has("5.00 ms ago: goodbye");

    begin_dump(EXIT(3));
    failed(5, "open", EACCES, 1);
    wrote(6, "thread 'w' panicked at a.rs:1:1:\ncaught\n");
    wrote(5, "fatal: no such user\n");
    assert_verdict("Exited with status 3, 5.00 ms after it wrote \"fatal: no such user\".");

    begin_dump("'cause':'killed','stop_signal':9,'cause_time_ns':20000000000");
    wrote(5, "FATAL ERROR: survived\n");
    assert_verdict("Killed by SIGKILL.");
}

TEST(test_a_refusal_is_named_if_the_program_is_silent_or_names_it)
{
    begin_dump(EXIT(1));
    failed(5, "open", EACCES, 1);
    assert_verdict(
        "Exited with status 1, 5.00 ms after open of /s failed with EACCES (Permission denied).");
    begin_dump(EXIT(1));
    failed(5, "open", EACCES, 1);
    wrote(4, "cannot start: Permission denied\n");
    assert_verdict(
        "Exited with status 1, 5.00 ms after open of /s failed with EACCES (Permission denied).");
}

TEST(test_a_live_process_is_failing_while_it_keeps_meeting_a_shortage)
{
    begin_dump(ASKED);
    failed(5, "accept", EMFILE, 90);
    assert_verdict("Failing: accept on /s has failed 90 times in 100 ms with EMFILE (Too many open "
                   "files), last 5.00 ms ago, on thread 1.");
    assert_row("/0", "verdict='failing' findings=1");
    begin_dump(ASKED);
    failed(9000, "accept", EMFILE, 90);
    failed(5, "connect", ECONNREFUSED, 90);
    failed(5, "mmap", ENOMEM, 1);
    examine(0);
    assert_row("/0", "verdict='requested' findings=0");
}

TEST(test_a_shortage_that_the_program_got_over_is_not_named)
{
    begin_dump(EXIT(1));
    failed(900, "mmap", ENOMEM, 1);
    wrote(890, "ready to serve\n");
    wrote(5, "worker 7 was terminated by signal 9\nfailed worker was running a query\n");
    assert_verdict(
        "Exited with status 1, 5.00 ms after it wrote \"worker 7 was terminated by signal 9\".");

    begin_dump(EXIT(1));
    failed(900, "write", ENOSPC, 1);
    wrote(890, "cannot save\n");
    wrote(5, "goodbye\n");
    assert_verdict("Exited with status 1, 900 ms after write to /s failed with ENOSPC (No space "
                   "left on device). It wrote \"cannot save\".");
}

TEST(test_a_fatal_line_is_found_above_pages_of_a_report)
{
    begin_dump(ABORT);
    wrote(700,
          "=== ASSERTION FAILED ===\n==> db.c:5 'n > 0' is not true\r\napp(panic+0x1f)[0x55d0]\n");
    for (int i = 0; i < 300; i++) {
        wrote(600, "total_error_replies:0\n");
    }
    assert_verdict("Crash: SIGABRT, 700 ms after it wrote \"=== ASSERTION FAILED ===\".");
    read_as_text();
    assert_first_screen_has("700 ms ago: ==> db.c:5 'n > 0' is not true\n");
}

TEST(test_a_line_loses_its_time_stamp_and_nothing_else)
{
    static const char *const cases[][2] = {
        {"2027/01/04 10:53:13 [emerg] no key\n", "\"[emerg] no key\""},
        {"41:M 04 Jan 2027 10:52:53.649 # Failed\n", "\"# Failed\""},
        {"2027-01-04T10:53:10.467Z UTC FATAL: no\n", "\"FATAL: no\""},
        {"job 10:00:00 failed\n", "\"job 10:00:00 failed\""},
        {"3 jobs at 10:00:00 failed\n", "\"3 jobs at 10:00:00 failed\""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin_dump(EXIT(1));
        wrote(5, cases[i][0]);
        examine(0);
        assert_contains(record_get_string(json_object_array_get_idx(output_rows(), 0), "text"),
                        cases[i][1]);
    }
}

static void wrote_at(uint64_t time_ns, const char *members)
{
    row(1, "app.info", "'flightrec':{'stderr':{'time_ns':%" PRIu64 ",%s}}", time_ns, members);
}

TEST(test_a_handlers_report_is_not_said_to_have_come_before_the_crash)
{
    begin_dump(ABORT);
    wrote_at(ns_before_end(0) + 1000, "'text':'A fatal error has been detected'");
    assert_verdict("Crash: SIGABRT. It then wrote \"A fatal error has been detected\".");
    read_as_text();
    assert_first_screen_has("afterwards: A fatal error");
}

TEST(test_the_end_of_stderrs_file_counts_only_for_a_program_that_makes_its_own_system_calls)
{
    begin_dump(EXIT(1) ",'by_watcher':true");
    wrote_at(ns_before_end(5), "'text':'open a.yaml: no such file','from_file':true");
    assert_verdict(
        "Exited with status 1. Its stderr's file ends with \"open a.yaml: no such file\".");
    begin_dump(EXIT(1));
    wrote_at(ns_before_end(5), "'text':'open a.yaml: no such file','from_file':true");
    assert_verdict("Exited with status 1.");
}

TEST(test_the_format_that_the_text_suggests_has_every_line_of_stderr)
{
    begin_dump(EXIT(1));
    for (int line = 0; line < 100; line++) {
        wrote_at(ns_before_end(5), "'text':'working'");
    }
    examine(0);
    read_as_text();
    assert_contains(last.out, "`--format jsonl` has all 100 lines.");
    shell(0, "flightrec postmortem trace --format jsonl | grep -c '\"kind\":\"stderr\"'");
    assert_string_equal(last.out, "100\n");
}

static void seen_blocked(void)
{
    row(1, "app.info", "'flightrec':{'sweep':{'threads':1}}");
    row(1, "app.info",
        "'flightrec':{'thread_state':{'thread':1,'state':'blocked','since_ns':9,'taken_ns':9,'"
        "seen_ns':9}}");
}

TEST(test_a_process_that_goes_on_is_told_of_the_thread_that_died)
{
    static const char *const cases[][2] = {
        {"Exception in thread w:\nTraceback (most recent call last):\n  File \"/a/app.py\", line "
         "3, in work\nKeyError: 7\n",
         ". Thread \"w\" reported an uncaught KeyError \"7\" in work (app.py:3), 9.00 s before the "
         "end."},
        {"Exception in thread \"w\" java.lang.Error: gone\n\tat M.run(M.java:2)\n",
         ". Thread \"w\" reported an uncaught java.lang.Error \"gone\" in M.run (M.java:2), 9.00 "
         "s "},
        {"thread 'w' panicked at a.rs:1:1:\nno shard\n",
         ". Thread \"w\" reported a panic \"no shard\" at a.rs:1, 9.00 s "},
        {"Traceback (most recent call last):\n  File \"/a/app.py\", line 3, in work\nKeyError: 7\n",
         "is blocked."}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin_dump(ASKED);
        wrote(9000, cases[i][0]);
        wrote(5, "still here\n");
        seen_blocked();
        examine(0);
        assert_row("/0", "verdict='requested' findings=0");
        assert_contains(record_get_string(json_object_array_get_idx(output_rows(), 0), "text"),
                        cases[i][1]);
    }
}

TEST(test_triage_groups_a_failing_process_by_its_call_whatever_asked_for_the_dump)
{
    begin_dump(ASKED);
    failed(5, "accept", EMFILE, 90);
    examine(0);
    shell(0, "cp trace first");
    begin_dump("'cause':'signal','signal':12,'cause_time_ns':20000000000");
    failed(5, "accept", EMFILE, 40);
    examine(0);
    shell(0, "flightrec triage first trace --format jsonl");
    assert_row("/1", "count=2 cause='failing' verdict='failing'");
}

TEST(test_a_warning_or_a_remark_is_no_complaint_and_an_error_is_none_before_a_fault)
{
    begin_dump(EXIT(1));
    wrote(5, "WARNING: a save may fail\n(Use --trace to see where the exception came from)\n");
    assert_verdict("Exited with status 1.");
    begin_dump("'cause':'crash','cause_time_ns':20000000000,'signal':11,'signal_name':'SIGSEGV'");
    wrote(5, "error: bad request\n");
    assert_verdict("Crash: SIGSEGV.");
}

TEST(test_a_trace_that_has_pushed_its_exception_out_is_still_told)
{
    begin_dump(EXIT(1));
    for (int i = 0; i < 500; i++) {
        wrote(5, "\tat M.walk(M.java:2)\n");
    }
    assert_verdict("Exited with status 1 after a trace of hundreds of frames (likely a stack "
                   "overflow) in M.walk (M.java:2).");
}

TEST(test_a_silent_exit_by_a_bare_system_call_says_what_was_not_seen)
{
    begin_dump(EXIT(2) ",'by_watcher':true");
    assert_verdict("Exited with status 2.");
    read_as_text();
    assert_first_screen_has("Not seen: what it wrote to a pipe");
}

TEST(test_a_refusal_that_is_retried_in_a_burst_is_told_but_is_no_finding)
{
    begin_dump(ASKED);
    failed(5, "connect", ECONNREFUSED, 9);
    seen_blocked();
    examine(0);
    assert_row("/0", "verdict='requested' findings=0");
    assert_contains(last.out,
                    ". The call connect to /s has failed 9 times in 100 ms with ECONNREFUSED");
}

static void child_ended(uint64_t age_ms, const char *members)
{
    row(1, "app.info", "'flightrec':{'failed_child':{'time_ns':%" PRIu64 ",%s}}",
        ns_before_end(age_ms), members);
}

TEST(test_a_childs_status_is_told_if_there_are_no_better_words_and_its_death_always)
{
    begin_dump(EXIT(1));
    child_ended(5, "'pid':7,'exit_status':2,'count':1");
    child_ended(9000, "'pid':6,'signal':9,'count':1");
    assert_verdict(
        "Exited with status 1. Its child, pid 7, exited with status 2, 5.00 ms before the end.");
    begin_dump(EXIT(1));
    child_ended(5, "'pid':7,'exit_status':2,'count':1");
    wrote(4, "error: no rule\n");
    assert_verdict("Exited with status 1, 4.00 ms after it wrote \"error: no rule\".");
    begin_dump(ASKED);
    child_ended(5, "'pid':7,'exit_status':2,'count':1");
    child_ended(19000, "'pid':6,'signal':11,'count':4");
    seen_blocked();
    examine(0);
    assert_row("/0", "verdict='requested' findings=0");
    assert_contains(
        last.out, ". Its child, pid 6, died of SIGSEGV, 19.0 s before the end, like 3 before it.");
}

TEST(test_a_live_processs_recent_complaint_is_told_but_is_no_finding)
{
    for (uint64_t age_ms = 3000; age_ms <= 15000; age_ms += 12000) {
        begin_dump(ASKED);
        wrote(age_ms, "cannot save\n");
        wrote(5, "still here\n");
        seen_blocked();
        examine(0);
        assert_row("/0", "verdict='requested' findings=0");
        assert_int_equal(strstr(last.out, " s ago it wrote \\\"cannot save") != NULL,
                         age_ms == 3000);
    }
}

TEST(test_a_live_processs_complaints_are_listed_once_each)
{
    begin_dump(ASKED);
    for (int i = 0; i < 9; i++) {
        wrote(5, "error: no password\nretry after failure\nconnecting\nconnected\nsyncing\n");
    }
    seen_blocked();
    examine(0);
    read_as_text();
    assert_first_screen_has(
        "on stderr\n  5.00 ms ago: error: no password\n  5.00 ms ago: retry after failure\n  `");
}

TEST(test_a_shortage_counts_as_repeated_over_several_paths_and_is_mentioned_if_it_came_once)
{
    begin_dump(ASKED);
    for (uint64_t age_ms = 5; age_ms < 8; age_ms++) {
        failed(age_ms, "write", ENOSPC, 1);
    }
    examine(0);
    assert_row("/0", "verdict='failing'");
    begin_dump(ASKED);
    failed(4000, "write", ENOSPC, 1);
    seen_blocked();
    examine(0);
    assert_row("/0", "verdict='requested' findings=0");
    assert_contains(last.out, ". The call write to /s has failed with ENOSPC");
}

TEST(test_a_damaged_heap_is_not_laid_at_the_call_that_found_it)
{
    begin_dump(ABORT);
    row(1, "app.info", "'flightrec':{'abort':{'message':'malloc(): corrupted top size'}}");
    examine(0);
    assert_contains(output_at("/0/evidence"), "may only have found the damage");
}

static void assert_verdict_with_a_thread(const char *state, const char *expected)
{
    row(1, "app.info", "'text':'x','flightrec':{'sweep':{'threads':1}}");
    row(1, "app.info",
        "'text':'x','flightrec':{'thread_state':{'thread':1,'since_ns':15000000000,"
        "'taken_ns':20000000000,'seen_ns':20000000000,%s}}",
        state);
    examine(0);
    assert_row("/0", expected);
}

#define POLLS "'state':'blocked','call':'epoll_wait','on':'poll'"

TEST(test_a_refusal_that_goes_on_is_the_verdict_unless_a_thread_has_stalled)
{
    static const struct {
        uint64_t span_ms, age_ms;
        int count;
        const char *state, *expected;
    } cases[] = {{3000, 500, 4, POLLS, "verdict='failing' findings=1"},
                 {10000, 4000, 3, POLLS, "verdict='failing'"},
                 {3000, 4000, 30, POLLS, "verdict='requested' findings=0"},
                 {3000, 500, 2, POLLS, "verdict='requested' findings=0"},
                 {3000, 500, 4, "'state':'busy'", "verdict='requested' findings=0"},
                 {3000, 500, 4, "'state':'blocked','call':'write','on':'pipe'",
                  "verdict='hang' findings=1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin_dump(ASKED);
        failed_for(cases[i].span_ms, cases[i].age_ms, "connect", ECONNREFUSED, cases[i].count);
        assert_verdict_with_a_thread(cases[i].state, cases[i].expected);
    }
}

TEST(test_one_shortage_is_the_verdict_if_the_program_complains_of_it)
{
    static const char *const cases[][2] = {
        {"ERROR: could not write: No space left on device\n", "verdict='failing' findings=1"},
        {"warning: No space left on device, so using /tmp\n", "verdict='requested' findings=0"},
        {"ERROR: no such user\n", "verdict='requested' findings=0"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin_dump(ASKED);
        failed(4000, "write", ENOSPC, 1);
        wrote(3999, cases[i][0]);
        assert_verdict_with_a_thread(POLLS, cases[i][1]);
    }
}

TEST(test_a_go_panic_counts_however_long_its_other_goroutines_took_to_print)
{
    begin_dump(EXIT(2) ",'by_watcher':true");
    wrote(9000, "panic: no\ngoroutine 1 [running]:\nmain.load()\n\t/a/p.go:12 +0x2\n");
    assert_verdict("Exited with status 2: panic \"no\" in main.load (p.go:12).");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_runtimes_report_is_named_with_the_programs_own_place),
        cmocka_unit_test(test_a_report_that_is_cut_anywhere_is_still_read),
        cmocka_unit_test(test_old_or_unrelated_words_are_context_and_never_the_cause),
        cmocka_unit_test(test_a_refusal_is_named_if_the_program_is_silent_or_names_it),
        cmocka_unit_test(test_a_live_process_is_failing_while_it_keeps_meeting_a_shortage),
        cmocka_unit_test(test_a_shortage_that_the_program_got_over_is_not_named),
        cmocka_unit_test(test_a_fatal_line_is_found_above_pages_of_a_report),
        cmocka_unit_test(test_a_line_loses_its_time_stamp_and_nothing_else),
        cmocka_unit_test(test_a_handlers_report_is_not_said_to_have_come_before_the_crash),
        cmocka_unit_test(
            test_the_end_of_stderrs_file_counts_only_for_a_program_that_makes_its_own_system_calls),
        cmocka_unit_test(test_the_format_that_the_text_suggests_has_every_line_of_stderr),
        cmocka_unit_test(test_a_process_that_goes_on_is_told_of_the_thread_that_died),
        cmocka_unit_test(
            test_triage_groups_a_failing_process_by_its_call_whatever_asked_for_the_dump),
        cmocka_unit_test(
            test_a_warning_or_a_remark_is_no_complaint_and_an_error_is_none_before_a_fault),
        cmocka_unit_test(test_a_trace_that_has_pushed_its_exception_out_is_still_told),
        cmocka_unit_test(test_a_silent_exit_by_a_bare_system_call_says_what_was_not_seen),
        cmocka_unit_test(test_a_refusal_that_is_retried_in_a_burst_is_told_but_is_no_finding),
        cmocka_unit_test(
            test_a_childs_status_is_told_if_there_are_no_better_words_and_its_death_always),
        cmocka_unit_test(test_a_live_processs_recent_complaint_is_told_but_is_no_finding),
        cmocka_unit_test(test_a_live_processs_complaints_are_listed_once_each),
        cmocka_unit_test(
            test_a_shortage_counts_as_repeated_over_several_paths_and_is_mentioned_if_it_came_once),
        cmocka_unit_test(test_a_damaged_heap_is_not_laid_at_the_call_that_found_it),
        cmocka_unit_test(test_a_refusal_that_goes_on_is_the_verdict_unless_a_thread_has_stalled),
        cmocka_unit_test(test_one_shortage_is_the_verdict_if_the_program_complains_of_it),
        cmocka_unit_test(test_a_go_panic_counts_however_long_its_other_goroutines_took_to_print),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
