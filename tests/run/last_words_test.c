/* last_words_test.c: what real processes leave of their aborts, their stderr and their calls. */
#include "recorder/os/known_file.h"
#include "recorder/os/script.h"
#include "tests/run/support.h"

#include <sys/stat.h>
#include <unistd.h>

#define EVERY_WAY "by write|by writev|by fprintf|by putc|by syscall|"

static void load_the_dump(void)
{
    await_watchers();
    load_dump("*-*-*.jsonl");
}

/* Those of the dump last loaded, each followed by a bar. */
static const char *stderr_lines(void)
{
    static char lines[1 << 16];
    size_t used = 0;
    lines[0] = '\0';
    FOR_EACH_ROW (row) {
        const char *text = text_at(row, "/flightrec/stderr/text");
        used +=
            text[0] != '\0' ? (size_t)snprintf(lines + used, sizeof lines - used, "%s|", text) : 0;
    }
    return lines;
}

/* Also removes the dump. */
static const char *verdict(void)
{
    await_watchers();
    return command(0, "flightrec postmortem *-*-*.jsonl >text; head -n 1 text; rm *-*-*.jsonl");
}

TEST(test_an_abort_is_named_by_glibcs_message_also_with_no_stderr)
{
    command(0, "flightrec run --no-stderr speaking every_way withdraw 2>log || true");
    load_the_dump();
    assert_string_equal(stderr_lines(), "");
    assert_has(verdict(), "Crash: assertion \"balance >= 0\" failed in withdraw (speaking.c:");
    command(0, "flightrec run speaking free_twice 2>&- || true");
    assert_has(verdict(), "Crash: glibc reports \"free(): double free detected");
}

TEST(test_an_exception_is_named_in_a_linked_program_whose_own_handler_runs)
{
    static const char *const ways[][2] = {
        {"again", "Crash: uncaught shop::OutOfStock \"item 17 is gone\" in "},
        {"number", "Crash: uncaught int in "},
        {"hanging", "Crash: uncaught shop::Hanging in "},
        {"wild", "Crash: uncaught shop::Wild in "},
        {"handled", "Crash: abort while handling shop::OutOfStock \"item 17 is gone\" in "},
        {"over", "Crash: SIGABRT"}};
    skip_without("c++");
    command(0, "c++ -g -o throwing " THROWING " " WITH_FLIGHTREC);
    for (size_t index = 0; index < sizeof ways / sizeof *ways; index++) {
        assert_has(command(0, "./throwing %s 2>/dev/null || echo $?", ways[index][0]),
                   index < 4 ? "own handler\n134" : "134");
        assert_has(verdict(), ways[index][1]);
    }
}

TEST(test_every_way_to_write_is_kept_once_through_a_kill_and_stdout_only_if_it_is_the_same)
{
    command(0, "echo earlier >log; flightrec run speaking every_way die 2>>log || true");
    load_the_dump();
    assert_has(stderr_lines(), EVERY_WAY);
    assert_ptr_equal(strstr(stderr_lines(), EVERY_WAY), stderr_lines());
    assert_null(strstr(stderr_lines() + 1, "by write|"));
    const struct row *line = row_with("/flightrec/stderr");
    assert_int_equal(number_at(line, "/flightrec/stderr/thread"), dump.rows[0].thread);
    assert_in_range(number_at(line, "/flightrec/stderr/time_ns"), dump.rows[0].time_ns,
                    number_at(dump.rows, "/flightrec/cause_time_ns"));

    static const char *const cases[][2] = {{">log 2>&1", EVERY_WAY "on stdout|"},
                                           {"2>&1 | cat", EVERY_WAY "on stdout|"},
                                           {">data 2>log", EVERY_WAY},
                                           {">/dev/null 2>&1", EVERY_WAY}};
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        command(0, "flightrec run -o out.jsonl %s speaking every_way %s || true",
                index % 2 == 0 ? "--io" : "", cases[index][0]);
        load_dump("out.jsonl");
        assert_string_equal(stderr_lines(), cases[index][1]);
    }
}

TEST(test_a_file_that_takes_the_place_of_stdout_stays_out)
{
    static const char *const ways[] = {"redirect", "reopen"};
    for (size_t index = 0; index < COUNT_OF(ways); index++) {
        command(0, "flightrec run -o out.jsonl speaking %s >log 2>&1 || true", ways[index]);
        load_dump("out.jsonl");
        assert_string_equal(stderr_lines(), "shared|");
    }
}

TEST(test_a_recovered_dump_has_the_last_lines_of_many_threads_whole)
{
    command(0, "flightrec run --no-threads speaking flood die 2>/dev/null || true; "
               "flightrec recover -o .");
    load_the_dump();
    const char *line = "a line of a thread's, which is whole|";
    const char *at = stderr_lines();
    size_t count = 0;
    for (; strncmp(at, line, strlen(line)) == 0; at += strlen(line)) {
        count++;
    }
    assert_in_range(count, 400, 511);
    assert_string_equal(at, "the end, with no newline|");
}

TEST(test_a_report_that_was_written_unseen_is_read_from_the_file_with_its_start)
{
    command(0, "flightrec run speaking every_way unseen exit_unseen 2>log || true");
    load_the_dump();
    assert_has(stderr_lines(), EVERY_WAY "panic: shard 7 is gone|");
    assert_has(stderr_lines(), "goroutine 401 [sleep]:|");
    assert_string_equal(verdict(),
                        "Exited with status 2: panic \"shard 7 is gone\" in main.load (g.go:5).\n");

    command(0, "flightrec run sh -c 'speaking unseen; exit 2' 2>log || true");
    assert_has(verdict(), "Exited with status 2. Its child, pid ");
    command(0, "flightrec run --no-stderr speaking unseen exit_unseen 2>log || true");
    load_the_dump();
    assert_string_equal(stderr_lines(), "");
}

TEST(test_a_log_that_became_stderr_after_the_start_is_read_too)
{
    static const char *const cases[][2] = {{"", "panic: shard 7 is gone|"}, {"--no-stderr", ""}};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        /* clang-format off */
        command(2, "rm -f gate *.jsonl; mkfifo gate; echo earlier >log; "
                "flightrec run %s speaking to_log unseen exit_unseen & "
                AWAIT("flightrec show stacks regions/* 2>&1 | grep -q 'blocked.* [0-9.]* s'")
                ": >gate; wait $!", cases[index][0]);
        /* clang-format on */
        load_the_dump();
        assert_int_equal(strncmp(stderr_lines(), cases[index][1], strlen(cases[0][1])), 0);
    }
}

TEST(test_a_path_that_leads_elsewhere_by_now_is_not_opened)
{
    struct stat log = {0};
    struct stat fifo = {0};
    command(0, "touch log other; mkfifo fifo; ln -s other link");
    assert_true(stat("log", &log) == 0 && stat("fifo", &fifo) == 0);
    uint64_t device = log.st_dev;
    assert_int_equal(close(flr_open_known_file("log", &device, log.st_ino)), 0);
    assert_int_equal(flr_open_known_file("log", &(uint64_t){device + 1}, log.st_ino), -1);
    assert_int_equal(flr_open_known_file("link", NULL, log.st_ino), -1);
    assert_int_equal(flr_open_known_file("fifo", NULL, fifo.st_ino), -1);
}

TEST(test_the_streams_behave_as_they_do_unrecorded)
{
    assert_same_when_recorded(
        "-o out.jsonl", "for to in /dev/null /dev/full log; do $RUN speaking wild 2>$to; done; "
                        "$RUN speaking wild 2>&-; $RUN speaking cancel; "
                        "$RUN speaking every_way 2>&1 | cat");
}

TEST(test_failed_calls_have_their_address_or_path_and_routine_ones_are_left_out)
{
    char expected[256];
    const char *port =
        command(0, "flightrec run speaking probe_huge_pages full sockets 2>log || true");
    snprintf(expected, sizeof expected,
             "bind EADDRINUSE 127.0.0.1:%s 3\nconnect ECONNREFUSED 127.0.0.1:%s 1\n"
             "write ENOSPC /dev/full 1\n",
             port, port);
    skip_without("jq");
    assert_string_equal(command(0, "flightrec postmortem --format jsonl *-*-*.jsonl | jq -r "
                                   "'select(.kind == \"failed_call\") | "
                                   "[.call, .error, .subject, .count] | join(\" \")'"),
                        expected);
    assert_has(verdict(), "after bind to 127.0.0.1:");
    assert_has(command(0, "cat text"), "  state  exiting, since main has returned\n");
}

TEST(test_an_exit_with_no_descriptor_left_has_a_dump_that_names_the_first_failure)
{
    assert_string_equal(command(0, "flightrec run speaking leak || echo $?"), "1\n");
    assert_has(verdict(), "after socket failed with EMFILE (Too many open files).");
    assert_no_files_left();
}

TEST(test_a_script_tells_an_interpreters_processes_apart_and_its_arguments_and_environment_stay_out)
{
    command(0, "echo 'flightrec ps >list; exit 3' >one.sh; echo 'exit 3' >two.sh; "
               "for name in one two two; do KEY=hunter2 flightrec run sh -e $name.sh hunter2 || "
               "true; done");
    await_watchers();
    command(0, "grep -q 'sh  *one.sh' list; ! grep -q hunter2 *-*-*.jsonl");
    assert_string_equal(command(0, "flightrec triage --format jsonl *-*-*.jsonl | "
                                   "grep -o '\"script\":\"[^\"]*\"'"),
                        "\"script\":\"two.sh\"\n\"script\":\"one.sh\"\n");
    assert_has(command(0, "flightrec postmortem $(grep -l two.sh *-*-*.jsonl | head -n 1)"),
               "Process: sh two.sh, pid ");
}

TEST(test_only_a_script_is_taken_from_a_command_line)
{
    static const char *const cases[][2] = {
        {"/usr/bin/python3.11 -u -W ignore app.py secret", "app.py"},
        {"python3 -Bm http.server", "http.server"},
        {"python -mpip install", "pip"},
        {"python -Xdev -uc secret app.py", ""},
        {"python - secret", ""},
        {"python-config secret", ""},
        {"bash -euo pipefail +x job secret", "job"},
        {"sh -ec secret job.sh", ""},
        {"sh -s secret", ""},
        {"perl -Mstrict -I lib -w tool secret", "tool"},
        {"perl -pi.bak -e secret file", ""},
        {"ruby -r json app.rb", "app.rb"},
        {"node --max-old-space-size=64 -r dotenv server secret", "server"},
        {"node --trace-uncaught server.js", "server.js"},
        {"node --title secret server.js", ""},
        {"node --eval=secret x.js", ""},
        {"java -Dkey=secret -cp lib -ea com.shop.Main secret", "com.shop.Main"},
        {"java -Xmx1g -jar shop.jar secret", "shop.jar"},
        {"java -p mods --module=shop/shop.Main secret", "shop/shop.Main"},
        {"java @options secret", ""},
        {"nginx secret", ""}};
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        char words[128];
        size_t size = (size_t)snprintf(words, sizeof words, "%s", cases[index][0]) + 1;
        for (size_t at = 0; at < size; at++) {
            words[at] = (char)(words[at] == ' ' ? '\0' : words[at]);
        }
        struct flr_script script;
        assert_int_equal(flr_script_in(words, size, &script), cases[index][1][0] != '\0');
        assert_string_equal(script.name, cases[index][1]);
    }
}

TEST(test_stdout_stays_out_where_both_streams_are_a_terminal)
{
    skip_without("script");
    assert_has(
        command(0,
                "script -qc 'flightrec run -o out.jsonl speaking every_way' /dev/null </dev/null"),
        "on stdout");
    load_dump("out.jsonl");
    assert_string_equal(stderr_lines(), EVERY_WAY);
}

TEST(test_what_a_handler_reports_after_the_dump_is_added_to_it_and_is_not_taken_for_the_cause)
{
    static const char *const ends[] = {"return", "abort", "exit"};
    for (size_t index = 0; index < 2 * COUNT_OF(ends); index++) {
        command(
            0,
            "rm -f *-*-* out.*; FLIGHTREC_FORMAT=%s flightrec run -o out.dump speaking every_way "
            "report_and_%s 2>&1 | cat >/dev/null",
            index % 2 ? "flight" : "jsonl", ends[index / 2]);
        await_watchers();
        command(0, "for dump in *-*-* out.dump; do flightrec check $dump; flightrec postmortem "
                   "$dump >text; "
                   "flightrec export $dump --to jsonl -o - >rows; grep -q 'a .report' text; grep "
                   "-q 'a ..report' rows; done");
        const char *text = command(0, "flightrec postmortem *-*-* >text; cat text");
        assert_has(text,
                   "\nOn stderr after the fault\n  fatal: a \"report\" \xef\xbf\xbd\n  one of its");
        assert_has(text, " ago: by syscall\n");
        assert_has(command(0, "head -n 1 text"), "Crash: SIGSEGV");
        assert_null(strstr(command(0, "head -n 1 text"), "fatal"));
        assert_in_range(
            strtol(command(0, "flightrec postmortem *-*-* --format jsonl | grep -c 'later.:true'"),
                   NULL, 10),
            100, 200);
        if (index % 2 == 0) {
            load_the_dump();
        }
    }
    command(0, "rm *-*-*; flightrec run --no-stderr speaking report_and_return 2>log || true; "
               "! grep -qE 'later_stderr|its many' *-*-*.jsonl");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_an_abort_is_named_by_glibcs_message_also_with_no_stderr),
        HOST_TEST(test_an_exception_is_named_in_a_linked_program_whose_own_handler_runs),
        HOST_TEST(
            test_every_way_to_write_is_kept_once_through_a_kill_and_stdout_only_if_it_is_the_same),
        HOST_TEST(test_a_file_that_takes_the_place_of_stdout_stays_out),
        HOST_TEST(test_a_recovered_dump_has_the_last_lines_of_many_threads_whole),
        HOST_TEST(test_a_report_that_was_written_unseen_is_read_from_the_file_with_its_start),
        HOST_TEST(test_a_log_that_became_stderr_after_the_start_is_read_too),
        HOST_TEST(test_a_path_that_leads_elsewhere_by_now_is_not_opened),
        HOST_TEST(test_the_streams_behave_as_they_do_unrecorded),
        HOST_TEST(test_failed_calls_have_their_address_or_path_and_routine_ones_are_left_out),
        HOST_TEST(test_an_exit_with_no_descriptor_left_has_a_dump_that_names_the_first_failure),
        HOST_TEST(
            test_a_script_tells_an_interpreters_processes_apart_and_its_arguments_and_environment_stay_out),
        HOST_TEST(test_only_a_script_is_taken_from_a_command_line),
        HOST_TEST(test_stdout_stays_out_where_both_streams_are_a_terminal),
        HOST_TEST(
            test_what_a_handler_reports_after_the_dump_is_added_to_it_and_is_not_taken_for_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
