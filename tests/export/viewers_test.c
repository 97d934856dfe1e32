/* `export --to perfetto` and `--to chrome`, as other people's programs read them. */
#include "tests/analyzer/shell.h"

#include <stdio.h>
#include <stdlib.h>

#define HERE "'" FLR_SOURCE_DIR "/tests/export'"
#define SHOP HERE "/shop.jsonl"
#define DECODE "protoc --decode=perfetto.protos.Trace"
#define DECODE_SUBSET DECODE " -I" HERE " subset.proto"

static void need(const char *check, const char *what)
{
    shell(0, "if { %s; } >/dev/null; then echo found; fi", check);
    if (last.out[0] == '\0') {
        SKIP("needs %s", what);
    }
}

static void view_in_perfetto(const char *arguments)
{
    skip_without("protoc");
    shell(0,
          "flightrec export %s -o out.pftrace; " DECODE_SUBSET " <out.pftrace >decoded\n"
          "awk -f " HERE "/perfetto.awk decoded >unsorted; sort unsorted",
          arguments);
}

static void test_perfetto_trace_has_every_part_of_a_dump_on_its_track(void **state)
{
    (void)state;
    view_in_perfetto(SHOP);
    shell(0, "sort unsorted | diff " HERE "/shop.perfetto.txt -");
}

static void test_perfetto_trace_reads_the_same_by_the_published_schema(void **state)
{
    (void)state;
    need("test -f \"$FLR_PERFETTO_PROTO\"", "FLR_PERFETTO_PROTO to name perfetto_trace.proto");
    view_in_perfetto(SHOP " " HERE "/farm.jsonl game.jsonl lossy.jsonl");
    shell(0, DECODE " -I\"$(dirname \"$FLR_PERFETTO_PROTO\")\" \"$FLR_PERFETTO_PROTO\" <out.pftrace"
                    " | diff - decoded");
}

static void test_dumps_of_two_hosts_merge_by_wall_time_with_a_flow_between_them(void **state)
{
    (void)state;
    shell(0, "sed 's/alpha/beta/; s/1700000000000000000/1700000000000100000/' " SHOP " >beta");
    view_in_perfetto(SHOP " beta");
    assert_contains(last.out, "shop:11/main:11|parse|2000|3001\n");
    assert_contains(last.out, "shop (process 11):5000001/main (thread 11):");
    assert_contains(last.out, "|parse|102000|103001\n");
    assert_contains(last.out, "shop:11/missing events|after the capture|20000|120000\n");
    shell(0, "grep 'flow 77' unsorted | sort -t'|' -k3n | cut -d'|' -f3,5");
    assert_string_equal(last.out, "2100|from 3\n7200|from 3\n102100|from 3\n107200|to 3\n");
    shell(0,
          "flightrec export " SHOP " beta -o both.json; sed -n 's/,$//; /\"parse\"/p' both.json");
    assert_column(NULL, "ts", "2 102");
}

static void test_slice_shows_its_enclosing_zones_and_marks_the_time_outside_it(void **state)
{
    (void)state;
    view_in_perfetto(SHOP " --since 4500 --until 6500");
    assert_contains(last.out, "main:11|serve|2000|8000|");
    assert_contains(last.out, "missing events|before the slice|2000|4500\n");
    assert_contains(last.out, "missing events|after the slice|6500|9000\n");
    assert_null(strstr(last.out, "parse"));
    assert_null(strstr(last.out, "crash"));
    shell(0, "sed 's/\"gap\":{\"thread\":11/\"gap\":{\"thread\":0/; s/:12000}/:1500}/' " SHOP
             " >early");
    view_in_perfetto("early --since 13000");
    assert_contains(last.out, "shop:11/missing events|5 events lost: overrun|1500|14000\n");
    view_in_perfetto("window.jsonl");
    assert_contains(last.out, "|before the window|");
}

static void test_zones_that_end_in_any_order_keep_their_times_in_both_forms(void **state)
{
    (void)state;
    uint64_t seed = 7;
    FILE *rows = fopen("rows", "w");
    FILE *expected = fopen("expected", "w");
    assert_true(rows != NULL && expected != NULL);
    for (unsigned id = 1; id <= 400; id++) {
        unsigned begin = 1 + (unsigned)(random_next(&seed) % 300);
        unsigned end = begin + (unsigned)(random_next(&seed) % (id % 2 == 0 ? 3 : 300));
        fprintf(rows, "zone.begin %u 1 \"id\":%u,\"name\":\"z%u\"\n", begin, id, id);
        if (id % 50 == 0) {
            fprintf(expected, "z%u|%u|open\n", id, begin);
        } else {
            fprintf(rows, "zone.end %u 1 \"id\":%u\n", end, id);
            fprintf(expected, "z%u|%u|%u\n", id, begin, end);
        }
    }
    fclose(rows);
    fclose(expected);
    shell(0, "sort -s -k2,2n rows | while read -r kind time thread rest; do\n"
             "  row 0 $kind $time $thread $rest\n"
             "done >tangle; flightrec export tangle -o tangle.json; sort -o expected expected");
    for (int form = 0; form < 2; form++) {
        view_in_perfetto(form == 0 ? "tangle" : "tangle.json");
        shell(0, "cut -d'|' -f2- unsorted | sort | diff expected -");
    }
}

static void test_chrome_trace_has_exact_times_and_the_longer_zone_first(void **state)
{
    (void)state;
    shell(0, "flightrec export " SHOP " -o out.json; sed -n 's/,$//; /^{\"ph/p' out.json >events\n"
             "grep '\"tid\":11,.*\"zone\"' events");
    assert_column(NULL, "name", "'serve' 'parse' 'doubtful'");
    assert_row("/1", "ph='X' ts=2 dur=1.001");
    assert_row("/0/args", "text='GET /' value=42 function='serve_one' file='shop.c' line=7");
    shell(0, "grep '\"ph\":\"[stf]\"' events");
    assert_column(NULL, "ph", "'s' 'f' 's' 'f'");
    assert_column(NULL, "id", "1 1 2 2");
    shell(0, "grep '\"ph\":\"[BCi]\"' events");
    assert_row("/0", "ph='B' name='fatal' ts=15");
    assert_contains(last.out, "\"name\":\"</script>\\\"\\u001b[2J\\u0000é\"");
    assert_output_at("/2/args", "{'bytes':-4096}");
    assert_row("/4", "name='crash: SIGSEGV' tid=12 ts=20");
}

static void test_devtools_finds_the_zones_of_a_chrome_trace_inside_each_other(void **state)
{
    (void)state;
    need("command -v node && test -d " HERE "/node_modules", "node, and npm ci in tests/export");
    shell(0, "flightrec export " SHOP " -o out.json; node " HERE "/devtools.mjs out.json");
    assert_contains(last.out, "main|serve|2000|6000\nmain|serve>parse|2000|1001\n");
    assert_contains(last.out, "main: overlapping zones|straddle|6000|3000\n");
    assert_contains(last.out, "worker: lock waits|wait for queue|5000|2010\n");
    assert_contains(last.out, "main: missing events|5 events lost: overrun|12000|2000\n");
    assert_contains(last.out, "task (fiber 4294967297)|resume|10100|800\n");
    assert_contains(last.out, "worker|fatal|15000|");
}

static void test_fresh_trace_of_clang_comes_back_with_the_same_zones(void **state)
{
    (void)state;
    skip_without("clang");
    skip_without("node");
    shell(0, "printf '#include <stdio.h>\\nint main(void) { return puts(\"\"); }\\n' >unit.c\n"
             "clang -O1 -c -ftime-trace -ftime-trace-granularity=0 unit.c\n"
             "flightrec export unit.json --to chrome -o back.json\n"
             "node " HERE "/zones.mjs unit.json >before; node " HERE "/zones.mjs back.json >after\n"
             "diff before after; cat after");
    assert_contains(last.out, "\"Source\"");
    assert_contains(last.out, "\"Total Frontend\"");
}

/* Since version 19, clang writes its includes so. */
static void test_async_zones_that_nest_and_overlap_come_back_as_async(void **state)
{
    (void)state;
    skip_without("node");
    shell(
        0,
        "edge() { printf '{\"ph\":\"%%s\",\"pid\":4,\"tid\":5,\"cat\":\"Source\",\"id\":%%s,"
        "\"name\":\"%%s\",\"ts\":%%s},' \"$@\"; }\n"
        "{ echo '{\"traceEvents\":['; edge b 0 a 12; edge e 0 a 15; edge b 0 a 10; edge e 0 a 30\n"
        "  edge b 1 b 20; edge e 1 b 40; edge b 0 a 30; edge e 0 a 30\n"
        "  echo '{\"ph\":\"X\",\"pid\":4,\"tid\":5,\"name\":\"x\",\"ts\":-9.5,\"dur\":50}]}'\n"
        "} >async.json; flightrec export async.json -o back.json\n"
        "node " HERE "/zones.mjs async.json >before; node " HERE "/zones.mjs back.json >after\n"
        "diff before after; grep -c async after");
    assert_string_equal(last.out, "4\n");
}

static void test_every_odd_capture_gives_traces_that_can_be_read(void **state)
{
    (void)state;
    skip_without("protoc");
    shell(0, ": >empty.jsonl; head -c 3000 " SHOP " >cut.jsonl\n"
             "for capture in *.jsonl; do\n"
             "  flightrec export $capture -o out.pftrace; " DECODE_SUBSET " <out.pftrace >decoded\n"
             "  awk -f " HERE "/perfetto.awk decoded >unsorted\n"
             "  flightrec export $capture -o out.json\n"
             "  flightrec check out.json --require unverified >checked\n"
             "done");
}

static void test_ending_of_the_output_chooses_the_kind_unless_one_is_named(void **state)
{
    (void)state;
    shell(0, "for pair in jsonl:jsonl flight:flight perfetto:perfetto-trace chrome:json csv:csv"
             " folded:folded; do\n"
             "  flightrec export " SHOP " --to ${pair%%:*} -o named.flight\n"
             "  flightrec export " SHOP " -o implied.${pair#*:}\n"
             "  cmp named.flight implied.${pair#*:}\n"
             "done");
}

static void test_bad_requests_are_refused_by_their_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"window.jsonl --to svg -o x",
         "--to takes jsonl, flight, perfetto, chrome, pprof, folded or csv"},
        {"window.jsonl lossy.jsonl -o x.flight", "flight holds one capture, but 'lossy.jsonl'"},
        {"window.jsonl --table zones -o x.json", "--table is for csv and folded"},
        {"window.jsonl --since soon -o x.jsonl", "--since"},
        {"window.jsonl lossy.jsonl --to chrome -o lossy.jsonl", "this is the input"},
        {"window.jsonl absent -o x.json", "absent: cannot open"},
        {"window.jsonl --to perfetto -o - >/dev/full", "No space left"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        shell(2, "flightrec export %s", cases[i][0]);
        assert_one_complaint(cases[i][1]);
    }
    shell(0, "find . -name x -o -name 'x.*'");
    assert_string_equal(last.out, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_perfetto_trace_has_every_part_of_a_dump_on_its_track),
        cmocka_unit_test(test_perfetto_trace_reads_the_same_by_the_published_schema),
        cmocka_unit_test(test_dumps_of_two_hosts_merge_by_wall_time_with_a_flow_between_them),
        cmocka_unit_test(test_slice_shows_its_enclosing_zones_and_marks_the_time_outside_it),
        cmocka_unit_test(test_zones_that_end_in_any_order_keep_their_times_in_both_forms),
        cmocka_unit_test(test_chrome_trace_has_exact_times_and_the_longer_zone_first),
        cmocka_unit_test(test_devtools_finds_the_zones_of_a_chrome_trace_inside_each_other),
        cmocka_unit_test(test_fresh_trace_of_clang_comes_back_with_the_same_zones),
        cmocka_unit_test(test_async_zones_that_nest_and_overlap_come_back_as_async),
        cmocka_unit_test(test_every_odd_capture_gives_traces_that_can_be_read),
        cmocka_unit_test(test_ending_of_the_output_chooses_the_kind_unless_one_is_named),
        cmocka_unit_test(test_bad_requests_are_refused_by_their_cause),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
