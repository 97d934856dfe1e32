/* Exports of stacks, scheduling and memory, as `go tool pprof` and protoc read them; and what
 * --name and --thread leave of each kind. */
#include "tests/analyzer/shell.h"

#define HERE "'" FLR_SOURCE_DIR "/tests/export'"
#define SHOP HERE "/shop.jsonl"
#define FARM HERE "/farm.jsonl"

/* Each stack on one line, after its value. */
static void read_with_pprof(const char *arguments, const char *options)
{
    skip_without("go");
    shell(0,
          "flightrec export " FARM " %s -o out.pprof 2>/dev/null\n"
          "HOME=$PWD go tool pprof -traces %s out.pprof 2>&1 >traces | diff /dev/null -\n"
          "sed '1,/^---/d; /:  /d' traces | tr -s '\\n ' ' ' | sed 's/ *-[-+]*- */\\n/g; s/^ //' | "
          "sort",
          arguments, options);
}

static void test_pprof_reads_cpu_time_by_stack_and_thread(void **state)
{
    (void)state;
    read_with_pprof("--profile cpu", "-unit ms");
    assert_string_equal(last.out, "10ms plan main\n"
                                  "30ms dig work\n");
    read_with_pprof("--profile cpu", "-unit ms -tagfocus thread=boss");
    assert_string_equal(last.out, "10ms plan main\n");
    read_with_pprof("--name 'wor?'", "-sample_index samples");
    assert_string_equal(last.out, "3 dig work\n");
}

static void test_pprof_reads_blocked_time_and_a_wait_that_is_a_stall_counts_once(void **state)
{
    (void)state;
    read_with_pprof("--profile blocked", "-unit ms");
    assert_string_equal(last.out, "100ms barn\n"
                                  "300ms 0x5000 0x5100\n");
}

static void test_pprof_reads_live_and_allocated_bytes(void **state)
{
    (void)state;
    read_with_pprof("--profile heap", "-unit B");
    assert_contains(last.out, "65536B 0x6000 0x5100\n");
    read_with_pprof("--profile heap", "-unit B -alloc_space -tagfocus pool=sampled");
    assert_contains(last.out, "131072B 0x6000 0x5100\n");
}

static void test_an_empty_profile_says_how_to_record_one(void **state)
{
    (void)state;
    shell(0, "flightrec export " SHOP " --profile heap -o out.pprof 2>&1");
    assert_contains(last.out, "flightrec run --heap records them");
    shell(0, "flightrec export " FARM " --name nothing -o out.pprof 2>&1");
    assert_contains(last.out, "either the options select nothing, or there are no CPU samples");
    shell(2, "flightrec export " SHOP " --profile heap -o out.csv 2>&1");
    assert_contains(last.out, "--profile is for pprof");
}

static void view_in_perfetto(const char *arguments)
{
    skip_without("protoc");
    shell(0,
          "flightrec export %s -o out.pftrace 2>/dev/null\n"
          "protoc --decode=perfetto.protos.Trace -I" HERE " subset.proto <out.pftrace | "
          "awk -f " HERE "/perfetto.awk | sort | tee view",
          arguments);
}

static void test_perfetto_trace_has_samples_scheduling_stalls_and_memory(void **state)
{
    (void)state;
    view_in_perfetto(FARM);
    shell(0, "diff " HERE "/farm.perfetto.txt view");
}

static void test_a_name_or_a_thread_narrows_the_viewers_and_the_tables(void **state)
{
    (void)state;
    view_in_perfetto(SHOP " --thread worker --name queue");
    assert_contains(last.out,
                    "lock waits|wait for queue|5000|7010|lock=1|holder=11|holder_name=main\n");
    assert_null(strstr(last.out, "main:11"));
    assert_null(strstr(last.out, "fatal"));
    shell(0, "flightrec export " SHOP " --to chrome --name 'pars*' -o - | grep -c '\"zone\"'");
    assert_string_equal(last.out, "1\n");
    /* A zone's self time still leaves out the zones inside it. */
    shell(0,
          "flightrec export " SHOP " --to csv --table zones -o - 2>/dev/null | grep ,serve, >all\n"
          "flightrec export " SHOP " --to csv --table zones --name serve -o - 2>/dev/null | "
          "sed 1d | diff all -; wc -l <all");
    assert_string_equal(last.out, "1\n");
    shell(0, "flightrec export " SHOP " --to folded --thread 11 --name parse -o - 2>/dev/null");
    assert_string_equal(last.out, "main;serve;parse 1001\n");
}

static void test_a_narrowed_dump_keeps_its_ledger_and_says_what_it_lacks(void **state)
{
    (void)state;
    shell(0,
          "flightrec export " FARM " --thread hand -o hand.flight\n"
          "flightrec check hand.flight --require window >/dev/null\n"
          "flightrec show samples hand.flight; flightrec postmortem hand.flight | grep -q lacks");
    assert_contains(last.out, "exported with --thread hand");
    assert_contains(last.out, "dig");
    assert_null(strstr(last.out, "plan"));
    shell(0,
          "flightrec export " SHOP " --name parse --to jsonl -o - | grep -o '\"zone\\.[a-z]*\"'");
    assert_string_equal(last.out, "\"zone.begin\"\n\"zone.end\"\n");
}

static void test_a_thread_that_is_in_no_capture_is_reported(void **state)
{
    (void)state;
    shell(0, "flightrec export " SHOP " --thread nobody -o out.json 2>&1");
    assert_contains(last.out, "no thread or fiber is named 'nobody'");
    shell(2, "flightrec export " SHOP " --thread nobody -o out.jsonl 2>&1");
    assert_contains(last.out, "no thread or fiber is named 'nobody'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pprof_reads_cpu_time_by_stack_and_thread),
        cmocka_unit_test(test_pprof_reads_blocked_time_and_a_wait_that_is_a_stall_counts_once),
        cmocka_unit_test(test_pprof_reads_live_and_allocated_bytes),
        cmocka_unit_test(test_an_empty_profile_says_how_to_record_one),
        cmocka_unit_test(test_perfetto_trace_has_samples_scheduling_stalls_and_memory),
        cmocka_unit_test(test_a_name_or_a_thread_narrows_the_viewers_and_the_tables),
        cmocka_unit_test(test_a_narrowed_dump_keeps_its_ledger_and_says_what_it_lacks),
        cmocka_unit_test(test_a_thread_that_is_in_no_capture_is_reported),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
