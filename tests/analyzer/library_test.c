/* The analyzer library, through its public header, and its example. */
#include "tests/analyzer/shell.h"

#include "analyzer/include/flightrec_analyzer.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static flr_analyzer *fed_with(const char *topic, const char *path)
{
    flr_analyzer *analyzer = flr_analyzer_open(topic);
    assert_non_null(analyzer);
    assert_int_equal(flr_analyzer_feed_file(analyzer, path), 0);
    return analyzer;
}

static void test_tables_are_found_by_name_and_values_by_key_and_type(void **state)
{
    (void)state;
    flr_analyzer *analyzer = fed_with("summary", "game.jsonl");
    assert_string_equal(flr_analyzer_table_name(analyzer, 1), "zone");
    assert_string_equal(flr_analyzer_table_name(analyzer, 10), "context");
    assert_null(flr_analyzer_table_name(analyzer, 11));
    assert_int_equal(flr_analyzer_row_count(analyzer, "plot"), 2);
    assert_string_equal(flr_row_text(flr_analyzer_head(analyzer), "capture_integrity.grade", NULL),
                        "complete");

    const flr_row *plot = flr_analyzer_row(analyzer, "plot", 1);
    size_t length = 0;
    uint64_t count = 0;
    int64_t signed_count = 0;
    double mean = 0;
    bool configured = true;
    assert_string_equal(flr_row_key(plot, 1), "name");
    assert_string_equal(flr_row_text(plot, "name", &length), "load");
    assert_int_equal(length, 4);
    assert_true(flr_row_u64(plot, "count", &count) && count == 1);
    assert_true(flr_row_i64(plot, "count", &signed_count) && signed_count == 1);
    assert_true(flr_row_f64(plot, "mean", &mean) && mean == 0.25);
    assert_true(flr_row_bool(plot, "configured", &configured) && !configured);

    assert_false(flr_row_u64(plot, "mean", &count) || flr_row_bool(plot, "name", &configured));
    assert_null(flr_row_text(plot, "unit", NULL));
    assert_null(flr_row_text(plot, "name.inner", NULL));
    assert_null(flr_row_key(plot, 99));
    assert_null(flr_analyzer_row(analyzer, "plot", 2));
    assert_null(flr_row_text(flr_analyzer_row(analyzer, "no such table", 0), "name", NULL));
    flr_analyzer_close(analyzer);
}

static void test_capture_in_memory_is_written_as_the_command_writes_it(void **state)
{
    (void)state;
    struct flr_text capture = read_whole_file("game.jsonl");
    flr_analyzer *analyzer = flr_analyzer_open("zones");
    assert_int_equal(flr_analyzer_set(analyzer, "last", "35ms"), 0);
    assert_int_equal(flr_analyzer_set(analyzer, "format", "csv"), 0);
    assert_int_equal(flr_analyzer_feed_memory(analyzer, capture.bytes, capture.length), 0);
    text_free(capture);
    FILE *out = fopen("written", "w");
    assert_int_equal(flr_analyzer_write(analyzer, out), 0);
    fclose(out);
    flr_analyzer_close(analyzer);
    shell(0, "flightrec show zones game.jsonl --last 35ms --format csv | diff - written");
}

static void test_each_misuse_gives_a_code_and_a_reason(void **state)
{
    (void)state;
    assert_null(flr_analyzer_open("no such topic"));
    assert_int_equal(errno, EINVAL);

    flr_analyzer *analyzer = flr_analyzer_open("summary");
    assert_int_equal(flr_analyzer_set(analyzer, "budget", "1ms"), -ENOTSUP);
    assert_int_equal(flr_analyzer_set(analyzer, "top", "many"), -EINVAL);
    assert_string_equal(flr_analyzer_error(analyzer),
                        "top takes a number of rows or all, not 'many'");
    assert_int_equal(flr_analyzer_write(analyzer, stdout), -EINVAL);
    assert_int_equal(flr_analyzer_feed_file(analyzer, "absent"), -ENOENT);
    assert_int_equal(flr_analyzer_feed_file(analyzer, "README.md"), -EBADMSG);
    assert_contains(flr_analyzer_error(analyzer), "not a capture");
    assert_null(flr_analyzer_head(analyzer));
    assert_null(flr_analyzer_table_name(analyzer, 0));
    assert_int_equal(flr_analyzer_feed_file(analyzer, "game.jsonl"), -EBUSY);
    assert_int_equal(flr_analyzer_set(analyzer, "top", "1"), -EBUSY);
    flr_analyzer_close(analyzer);
}

struct heard {
    size_t problems;
    double fraction;
};

static void hear_damage(void *user, const char *problem)
{
    assert_string_equal(problem, "line 9001: it is not a JSON object");
    ((struct heard *)user)->problems++;
}

static void hear_progress(void *user, uint64_t rows, double fraction)
{
    struct heard *heard = user;
    assert_in_range(rows, 1, 9001);
    assert_true(fraction >= heard->fraction && fraction <= 1);
    heard->fraction = fraction;
}

static void test_damage_and_progress_go_to_the_callers_functions(void **state)
{
    (void)state;
    shell(0, "{ yes \"$(row 0 frame 1 1)\" | head -n 9000; echo junk; } >damaged");
    struct heard heard = {0};
    flr_analyzer *analyzer = flr_analyzer_open("check");
    flr_analyzer_on_damage(analyzer, hear_damage, &heard);
    flr_analyzer_on_progress(analyzer, hear_progress, &heard);
    assert_int_equal(flr_analyzer_feed_file(analyzer, "damaged"), 0);
    assert_int_equal(heard.problems, 1);
    assert_true(heard.fraction > 0.5);
    flr_analyzer_close(analyzer);
}

static void test_running_out_of_memory_is_an_error_that_the_caller_outlives(void **state)
{
    (void)state;
    SKIP_IF_SANITIZED("a sanitizer needs address space of its own");
    shell(0, "seq 300000 | sed 's/.*/{\"schema\":\"tracy.event\\/v0\",\"v\":0,\"seq\":&,"
             "\"kind\":\"alloc\",\"time_ns\":1,\"thread\":1,\"address\":&}/' >leak");
    pid_t child = fork();
    if (child == 0) {
        flr_analyzer *analyzer = flr_analyzer_open("summary");
        setrlimit(RLIMIT_DATA, &(struct rlimit){16 << 20, 16 << 20});
        int result = flr_analyzer_feed_file(analyzer, "leak");
        flr_analyzer_close(analyzer);
        _exit(-result);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), ENOMEM);
}

static void test_example_prints_the_zones_with_the_most_self_time(void **state)
{
    (void)state;
    shell(0, "busiest_zones game.jsonl");
    assert_string_equal(last.out, "grade: complete\n"
                                  "    43.000 ms  game.tick\n"
                                  "    12.000 ms  load.level\n"
                                  "     4.000 ms  game.draw\n");
    shell(1, "busiest_zones README.md");
    assert_one_complaint("README.md: not a capture");
}

static void test_installed_library_builds_the_example_and_exports_only_its_header(void **state)
{
    (void)state;
    SKIP_IF_SANITIZED("the example would need the same flags");
    shell(0,
          "cmake --install \"$1/../scripts/packaging\" --component analyzer --prefix prefix\n"
          "export PKG_CONFIG_PATH=prefix/lib/pkgconfig LD_LIBRARY_PATH=prefix/lib\n"
          "cc -std=c11 -Wall -Wextra -pedantic -Werror -o installed \\\n"
          "  \"$2/docs/examples/analyzer/busiest_zones.c\" \\\n"
          "  $(pkg-config --cflags --libs flightrec-analyzer)\n"
          "busiest_zones game.jsonl >expected; ./installed game.jsonl | diff expected -\n"
          "grep -oE 'flr_[a-z0-9_]+\\([a-z]' prefix/include/*.h | cut -d'(' -f1 |\n"
          "  grep -v callback | sort >declared\n"
          "nm -D --defined-only prefix/lib/*.so | sed -n 's/.* T \\(.*\\)@@FLIGHTREC_.*/\\1/p' |\n"
          "  diff declared -");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_tables_are_found_by_name_and_values_by_key_and_type),
        cmocka_unit_test(test_capture_in_memory_is_written_as_the_command_writes_it),
        cmocka_unit_test(test_each_misuse_gives_a_code_and_a_reason),
        cmocka_unit_test(test_damage_and_progress_go_to_the_callers_functions),
        cmocka_unit_test(test_running_out_of_memory_is_an_error_that_the_caller_outlives),
        cmocka_unit_test(test_example_prints_the_zones_with_the_most_self_time),
        cmocka_unit_test(test_installed_library_builds_the_example_and_exports_only_its_header),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
