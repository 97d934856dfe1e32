/* producers_test.c: traces as real programs write them. */
#include "tests/import/support.h"

#include <stdio.h>
#include <stdlib.h>

/* Counts without the reader. */
static uint64_t count_phases(const char *letters)
{
    shell(0, "grep -oE '\"ph\" ?: ?\"[%s]\"' trace | wc -l", letters);
    return strtoull(last.out, NULL, 10);
}

static void assert_every_zone_is_read(void)
{
    uint64_t begins = count_phases("Bb");
    uint64_t ends = count_phases("Ee");
    uint64_t complete = count_phases("X");
    assert_true(complete + ends > 0);
    assert_zone_counts("trace", complete + ends, begins - ends, 0);
    assert_output_at("/0/capture_integrity/grade", "'unverified'");
    assert_string_equal(last.err, "");
}

static void trace_clang(const char *level, const char *path)
{
    shell(0,
          "printf '#include <stdio.h>\\nint main(void) { return puts(\"hi\"); }\\n' >main.c\n"
          "clang -ftime-trace -ftime-trace-granularity=0 %s -c main.c -o main.o; mv main.json %s",
          level, path);
}

static void test_trace_of_clang_is_read_whole_and_nests_under_the_compiler(void **state)
{
    (void)state;
    skip_without("clang");
    trace_clang("-O2", "trace");
    assert_every_zone_is_read();
    shell(0, "flightrec show tree trace");
    assert_contains(last.out, "\n  ExecuteCompiler ");
    assert_contains(last.out, "\n    Frontend ");
    assert_contains(last.out, "\n    Backend ");
}

static void test_traces_of_clang_compare_singly_and_by_folder(void **state)
{
    (void)state;
    skip_without("clang");
    shell(0, "mkdir base new");
    trace_clang("-O0", "base/1.json");
    trace_clang("-O0", "base/2.json");
    trace_clang("-O2", "new/1.json");
    shell(0, "flightrec compare base/1.json new/1.json --format jsonl");
    assert_column("run", "grade", "'unverified' 'unverified'");
    assert_contains(last.out, "\"name\":\"Frontend\"");
    shell(0, "flightrec compare base new --format jsonl");
    assert_row("/0", "base_runs=2 new_runs=1 noise='between_runs'");
}

static void test_trace_of_cmake_is_read_whole(void **state)
{
    (void)state;
    skip_without("cmake");
    shell(0, "mkdir project; cat >project/CMakeLists.txt <<END\n"
             "cmake_minimum_required(VERSION 3.18)\nproject(traced NONE)\nEND\n"
             "cmake -S project -B built --profiling-format=google-trace --profiling-output=trace");
    assert_every_zone_is_read();
    assert_contains(last.out, "\"name\":\"cmake_minimum_required\"");
}

static void test_trace_of_node_is_read_whole(void **state)
{
    (void)state;
    skip_without("node");
    shell(0, "node --trace-event-categories v8,node.console,node.async_hooks "
             "--trace-event-file-pattern trace -e 'console.time(\"nap\"); console.count(\"calls\");"
             "setTimeout(() => console.timeEnd(\"nap\"), 1)'");
    assert_every_zone_is_read();
    assert_contains(last.out, "\"name\":\"time::nap\"");
    assert_contains(last.out, "\"name\":\"count::calls");
    assert_contains(last.out, "\"name\":\"JavaScriptMainThread\"");
}

/* SOURCES.md has a table with rows of a file, its zones, its open zones and its unmatched ends. */
static void test_each_example_in_a_folder_gives_the_counts_listed_there(void **state)
{
    (void)state;
    if (getenv("FLR_CHROME_EXAMPLES") == NULL) {
        SKIP("FLR_CHROME_EXAMPLES names no folder");
    }
    shell(0,
          "cd \"$FLR_CHROME_EXAMPLES\"; for file in *.json; do\n"
          "counts=$(grep -F \"| $file |\" SOURCES.md | grep -E '^\\|[^|]+(\\| [0-9]+ ){3}\\|$')\n"
          "echo \"$counts\" | tr -d '|'; done");
    char *listing = format_string("%s", last.out);
    assert_true(count_lines(listing) > 0);
    for (char *at = listing + 1; *at != '\0'; at += strspn(at, " \n")) {
        char *path = format_string("\"$FLR_CHROME_EXAMPLES\"/'%s'", strsep(&at, " "));
        uint64_t zones = strtoull(at, &at, 10);
        uint64_t open = strtoull(at, &at, 10);
        print_message("%s\n", path);
        assert_zone_counts(path, zones, open, strtoull(at, &at, 10));
        assert_output_at("/0/capture_integrity/grade", "'unverified'");
        free(path);
    }
    free(listing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_trace_of_clang_is_read_whole_and_nests_under_the_compiler),
        cmocka_unit_test(test_traces_of_clang_compare_singly_and_by_folder),
        cmocka_unit_test(test_trace_of_cmake_is_read_whole),
        cmocka_unit_test(test_trace_of_node_is_read_whole),
        cmocka_unit_test(test_each_example_in_a_folder_gives_the_counts_listed_there),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
