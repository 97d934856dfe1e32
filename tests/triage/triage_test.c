/* triage_test.c: groups the dumps of a program that really crashes, and of written rows. */
#include "tests/analyzer/shell.h"

#include <stdlib.h>
#include <unistd.h>

#define SCRATCH_TEST(name) cmocka_unit_test_setup_teardown(name, enter_scratch, leave_scratch)

/* run VERSION BUG [ZONE [abort]] leaves a dump in d/. */
#define RUN                                                                                       \
    "ulimit -c 0; ulimit -s 1024; export FLIGHTREC_DUMP_DIR=d FLIGHTREC_REGION_DIR=$PWD/regions " \
    "FLIGHTREC_BUFFER=256K ASAN_OPTIONS=handle_segv=0;"                                           \
    "run() { v=$1; shift; FLIGHTREC_TAGS=version=$v shop_v$v \"$@\" || true; } 2>>log;"

/* dump NAME SECONDS MEMBERS writes d/NAME, with that wall time and those members in its start. */
#define DUMP                                                                                \
    "dump() { { row 1 start 1 0 '\"flightrec\":{\"format\":1,\"cause_time_ns\":5,'\"$3\"'," \
    "\"wall_offset_ns\":'$2'000000000}'; cat ../report; } >\"d/$1\"; };"
#define API "'\"cause\":\"api\"'"

#define TRIAGE "flightrec triage --format jsonl "

static int set_up(void **state)
{
    unsetenv("DEBUGINFOD_URLS");
    int status = shell_setup(state);
    shell(0, "report overwrite_oldest 1 0 0 0 | sed 's/}$/,\"flightrec\":{\"lost\":{\"evicted\":0,"
             "\"expired\":0,\"overrun\":0,\"refused\":0},\"lost_before_window\":0,"
             "\"window_start_ns\":1,\"window_end_ns\":5,\"buffer_bytes\":999}}/' >report");
    return status;
}

static int enter_scratch(void **state)
{
    (void)state;
    shell(0, "mkdir -p scratch/d scratch/regions");
    return chdir("scratch");
}

static int leave_scratch(void **state)
{
    (void)state;
    int status = chdir("..");
    shell(0, "rm -r scratch");
    return status;
}

TEST(test_each_bug_is_one_group_across_processes_versions_and_formats)
{
    shell(0, RUN "for bug in null assert die overflow; do run 1 $bug; run 1 $bug;"
                 "FLIGHTREC_FORMAT=flight run 2 $bug; done;" TRIAGE "d");
    assert_row("/0", "kind='triage' files=12 dumps=12 groups=4 damaged=0 unreadable=0");
    assert_column("group", "count", "3 3 3 3");
    assert_column("group", "signal_name", "'SIGSEGV' 'SIGABRT' 'SIGABRT' 'SIGSEGV'");
    assert_contains(output_at("/1/summary"), "SIGSEGV, a stack overflow, in p");
    assert_contains(output_at("/2/frames"), "[\"ship (shop.c:");
    assert_contains(output_at("/3/summary"), " pay (shop.c:10");
    assert_contains(output_at("/3/frames/1"), "main (shop.c:");
    assert_contains(output_at("/4/summary"), "dereference, in parse (shop.c:10");
    assert_output_at("/4/zones", "['request']");
    assert_output_at("/0/notes", "[]");
}

TEST(test_two_bugs_in_one_function_stay_apart_and_each_spans_versions)
{
    shell(0, RUN "for bug in null assert die; do for v in 1 2; do run $v $bug;"
                 "run $v ${bug}_elsewhere; done; done;" TRIAGE "d");
    assert_column("group", "count", "2 2 2 2 2 2");
    shell(0, TRIAGE "d --by version");
    assert_column("group", "value", "'2' '1' '2' '1' '2' '1' '2' '1' '2' '1' '2' '1'");
}

TEST(test_open_zones_divide_a_crash_but_numbers_in_their_names_do_not)
{
    shell(0, RUN "run 1 null 'order 17'; run 1 null 'order 4096'; run 1 null ipv4;"
                 "run 1 null ipv6;" TRIAGE "d");
    assert_column("group", "count", "2 1 1");
    assert_output_at("/1/zones", "['order #']");
}

TEST(test_without_symbols_builds_stay_apart_until_a_debug_folder_names_them)
{
    shell(0, RUN "mkdir bin; for v in 1 2; do strip -o bin/shop_v$v $1/shop_v$v; done;"
                 "PATH=$PWD/bin:$PATH; run 1 assert; run 1 assert; run 2 assert; run 1 die;"
                 "mkdir debug; cp $1/shop_v[12] debug;" TRIAGE "d");
    assert_column("group", "count", "2 1 1");
#ifdef __clang__ /* glibc's words, with the function as the compiler spells it */
    assert_contains(output_at("/1/summary"), " failed in void pay(void) (shop.c:");
#else
    assert_contains(output_at("/1/summary"), " failed in pay (shop.c:");
#endif
    assert_contains(output_at("/1/frames"), "shop_v1+0x");
    assert_contains(output_at("/0/notes"), "no debug information was found");
    shell(0, TRIAGE "d --debug-dir debug");
    assert_column("group", "count", "3 1");
}

TEST(test_binary_that_only_a_later_dump_leads_to_serves_the_earlier_ones)
{
    shell(0, RUN "cp $1/shop_v1 gone; ./gone null 2>log || rm gone; run 1 null;" TRIAGE "d");
    assert_column("group", "count", "2");
    assert_contains(output_at("/1/summary"), "in parse");
}

TEST(test_deadlock_is_one_cause_whatever_asked_for_the_dump)
{
    shell(0, RUN "run 1 deadlock a & run 2 deadlock b & run 1 deadlock c abort & wait;"
                 "run 1 none; rmdir regions;" TRIAGE "d");
    assert_column("group", "cause", "'deadlock' 'api'");
    assert_row("/1", "count=3 locks=['cart','stock']");
    assert_contains(output_at("/1/frames"), "[\"cross_locks (shop.c:");
}

TEST(test_killed_processes_are_grouped_by_what_they_were_in)
{
    shell(0, RUN "for zone in load load save; do run 1 kill $zone;"
                 "flightrec recover -o d >>log 2>&1; done;" TRIAGE "d");
    /* Under a sanitizer, a routine stop would have looked the same. */
    assert_column("group", "cause", SANITIZED ? "'unknown' 'unknown'" : "'killed' 'killed'");
    assert_column("group", "count", "2 1");
    assert_output_at("/1/zones", "['load']");
}

TEST(test_crash_in_a_fiber_takes_the_fibers_zones_but_none_that_is_uncertain)
{
    shell(0, "{ row 1 start 1 0 '\"flightrec\":{\"format\":1,\"cause\":\"crash\",\"signal\":7,"
             "\"signal_name\":\"SIGBUS\",\"cause_thread\":7}';"
             "row 2 zone.begin 2 4294967296 '\"id\":1,\"name\":\"stale\","
             "\"flightrec\":{\"carried\":true,\"uncertain\":true}';"
             "row 3 zone.begin 3 7 '\"id\":2,\"name\":\"scheduler\"';"
             "row 4 fiber.enter 4 7 '\"id\":4294967296';"
             "for n in 5 6 7 8; do row $n zone.begin 5 4294967296 "
             "'\"id\":'$n',\"name\":\"z'$n'\"'; done;"
             "sed 's/_events\":1,/_events\":8,/g' ../report; } >d/deep;"
             "sed '/\"z[678]\"/s/zone.begin/message/' d/deep >d/shallow;" TRIAGE "d");
    assert_row("/1", "summary='Crash: SIGBUS, on thread 7.' damaged=0 zones=['z8','z7','z6']");
    assert_row("/2", "damaged=0 zones=['z5']");
}

TEST(test_slow_dumps_are_grouped_by_zone_and_triggers_by_reason)
{
    shell(0, DUMP
          "slow() { dump $1 $1 '\"cause\":\"slow\",\"slow\":{\"kind\":\"'$2'\",\"name\":\"'$3"
          "'\",\"duration_ns\":'$1'}'; }; slow 9 zone db; slow 8 zone db; slow 7 frame db;"
          "slow 6 zone io; why() { dump $1 $1 '\"cause\":\"trigger\",\"reason\":\"'\"$2\"'\"'; };"
          "why 5 'late by 1.5ms'; why 4 'late by 20ms'; why 3 full;" TRIAGE "d");
    assert_column("group", "count", "2 2 1 1 1");
    assert_column("group", "name", "'db' absent 'db' 'io' absent");
    assert_column("group", "slow_kind", "'zone' absent 'frame' 'zone' absent");
    assert_column("group", "reason", "absent 'late by #ms' absent absent 'full'");
}

TEST(test_group_has_its_first_and_last_time_and_the_newest_whole_sample)
{
    shell(0, DUMP "mkdir d/deep d/.hidden; dump a 86400 " API "; dump deep/b 90000 " API ";"
                  "dump c 60 " API "; dump .hidden/e 1 " API "; dump cut 90001 " API ";"
                  "echo junk >>d/cut; gzip d/a;" TRIAGE "d d/c - <d/c");
    assert_row("/1",
               "count=5 damaged=1 first_time='1970-01-01T00:01:00Z' "
               "last_time='1970-01-02T01:00:01Z' first_unix_ns=60000000005 sample='d/deep/b'");
    assert_row("/2", "kind='bad_file' path='d/cut' grouped=true");
}

TEST(test_by_splits_on_a_tag_or_the_host_and_top_counts_groups)
{
    shell(0, DUMP "on() { dump $1 $1 '\"cause\":\"'$2'\",\"host\":\"'$3'\"'$4; }; on 1 api x;"
                  "on 2 api y ',\"tags\":{\"rack\":\"r\"}'; on 3 api y; on 4 exit x;" TRIAGE
                  "d --by host --top 1");
    assert_row("/0", "groups=2");
    assert_column("group", "value", "'y' 'x'");
    assert_column("group", "count", "2 1");
    shell(0, TRIAGE "d --by rack");
    assert_column("group", "value", "absent 'r' absent");
    shell(0, "flightrec triage d --by rak --top 1");
    assert_contains(last.err, "no dump has the tag 'rak'");
    assert_contains(last.out, "3 dumps: Dump requested by flr_dump");
    assert_contains(last.out, "Showing the largest 1");
}

TEST(test_bad_files_are_listed_with_their_reasons_and_stop_nothing)
{
    shell(0, DUMP ": >d/empty; mkfifo d/fifo; echo hello >d/junk; ln -s nothing d/link;"
                  "row 1 start 1 0 '\"flightrec\":{\"format\":99}' >d/newer; dump whole 1 " API
                  ";" TRIAGE "d absent");
    assert_row("/0", "files=7 dumps=1 unreadable=6");
    assert_column("bad_file", "path", "'d/empty' 'd/fifo' 'd/junk' 'd/link' 'd/newer' 'absent'");
    assert_row("/2", "problem='it has no events' grouped=false");
    assert_row("/3", "problem='not a regular file'");
    assert_contains(output_at("/4/problem"), "not a capture");
    assert_contains(output_at("/6/problem"), "needs a newer flightrec");
    assert_row("/7", "problem='No such file or directory'");
}

TEST(test_nothing_readable_and_bad_usage_exit_with_2)
{
    shell(2, "flightrec triage d");
    assert_contains(last.err, "no files were found");
    shell(2, "flightrec triage absent");
    assert_contains(last.out, "No such file or directory");
    shell(2, "flightrec triage d --top few");
    assert_one_complaint("--top takes");
    shell(2, "flightrec triage d --format kv");
    assert_one_complaint("--format takes");
    shell(2, "flightrec triage d --name x");
    assert_one_complaint("--name");
}

TEST(test_hostile_names_stay_text_in_every_format)
{
    shell(0, DUMP "dump \"$(printf 'a\\033[2J\\377')\" 1 '\"cause\":\"slow\",\"host\":\"=cmd()\","
                  "\"slow\":{\"name\":\"\\u001b[2J\"}'; flightrec triage d --by host;"
                  "flightrec triage d --by host --format csv");
    assert_null(strpbrk(last.out, "\033\377"));
    assert_contains(last.out, ",'=cmd(),");
    shell(0, TRIAGE "d");
    assert_contains(output_at("/1/sample"), "\uFFFD");
}

TEST(test_other_writers_captures_are_grouped_as_having_no_cause)
{
    shell(0, TRIAGE "../mixed_every_analysis.jsonl");
    assert_row("/1", "cause='unknown' count=1 first_time=null");
}

TEST(test_large_compressed_dump_is_read_alike_with_a_full_or_absent_temporary_folder)
{
    shell(0,
          "text=$(printf %%04000d 0); row 1 start 1 0 >rows;"
          "row @ message 2 1 '\"text\":\"@'$text'\"' >one; seq 2 1600 |"
          "awk 'NR == FNR { one = $0; next } { row = one; gsub(/@/, $0, row); print row }' one - "
          ">>rows;"
          "flightrec export rows --to flight -o big.flight; test $(wc -c <big.flight) -gt 6000000;"
          "flightrec summary big.flight --format jsonl >expected; zstd -q big.flight;"
          "same() { flightrec summary big.flight.zst --format jsonl | cmp - expected; };"
          "same; (export TMPDIR=absent; same); (ulimit -f 10; same); (ulimit -f 10000; same)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_each_bug_is_one_group_across_processes_versions_and_formats),
        SCRATCH_TEST(test_two_bugs_in_one_function_stay_apart_and_each_spans_versions),
        SCRATCH_TEST(test_open_zones_divide_a_crash_but_numbers_in_their_names_do_not),
        SCRATCH_TEST(test_without_symbols_builds_stay_apart_until_a_debug_folder_names_them),
        SCRATCH_TEST(test_binary_that_only_a_later_dump_leads_to_serves_the_earlier_ones),
        SCRATCH_TEST(test_deadlock_is_one_cause_whatever_asked_for_the_dump),
        SCRATCH_TEST(test_killed_processes_are_grouped_by_what_they_were_in),
        SCRATCH_TEST(test_crash_in_a_fiber_takes_the_fibers_zones_but_none_that_is_uncertain),
        SCRATCH_TEST(test_slow_dumps_are_grouped_by_zone_and_triggers_by_reason),
        SCRATCH_TEST(test_group_has_its_first_and_last_time_and_the_newest_whole_sample),
        SCRATCH_TEST(test_by_splits_on_a_tag_or_the_host_and_top_counts_groups),
        SCRATCH_TEST(test_bad_files_are_listed_with_their_reasons_and_stop_nothing),
        SCRATCH_TEST(test_nothing_readable_and_bad_usage_exit_with_2),
        SCRATCH_TEST(test_hostile_names_stay_text_in_every_format),
        SCRATCH_TEST(test_other_writers_captures_are_grouped_as_having_no_cause),
        SCRATCH_TEST(
            test_large_compressed_dump_is_read_alike_with_a_full_or_absent_temporary_folder),
    };
    return cmocka_run_group_tests(tests, set_up, shell_teardown);
}
