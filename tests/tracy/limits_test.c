/* limits_test.c: the Tracy adapter with plugins, early constructors and full tables. */
#include "tests/tracy/support.h"

#include <stdlib.h>
#include <string.h>

#define PLUGIN(name) " '" FLR_BIN_DIR "/../lib/libtracy_plugin_" name ".so'"

TEST(test_a_plugin_that_loads_where_another_was_has_its_own_names)
{
    record("tracy_loader" PLUGIN("first") PLUGIN("other"));
    only_row("zone.begin", "first macro");
    only_row("zone.begin", "first constant");
    only_row("zone.begin", "other macro");
    only_row("zone.begin", "other constant");
    if (number_at(only_row("plot", "first address"), "/value_i64") !=
        number_at(only_row("plot", "other address"), "/value_i64")) {
        SKIP_IF_SANITIZED("a sanitizer's mappings made the loader choose another address");
        SKIP("the loader chose another address");
    }
}

TEST(test_a_zone_from_a_constructor_that_runs_before_the_adapters_is_kept)
{
    record("tracy_loader");
    assert_string_equal(field("plot", "was recording", "/value_i64"), "0");
    only_row("zone.begin", "early");
}

TEST(test_an_instrumented_malloc_records_without_recursing)
{
    SKIP_IF_SANITIZED("a sanitizer has its own malloc");
    record("tracy_allocator");
    assert_has(command(0, "grep -c '\"name\":\"heap\".*\"size\":12345' exit.jsonl"), "1\n");
    assert_true(count_rows("zone.begin", "malloc") > 0);
    assert_true(count_rows("sample", NULL) >= 2);
}

static size_t count_numbered_zones(void)
{
    size_t count = 0;
    FOR_EACH_ROW (row) {
        if (is_kind(row, "zone.begin") && strncmp(row->name, "query ", 6) == 0) {
            const char *line = strstr(row->line, "\"line\":");
            assert_non_null(line);
            assert_int_equal(strtoul(row->name + 6, NULL, 10), strtoul(line + 7, NULL, 10));
            count++;
        }
    }
    return count;
}

TEST(test_three_million_locations_keep_memory_level_and_the_newest_names_right)
{
    record("FLIGHTREC_BUFFER=256K FLIGHTREC_TRACK_MEMORY=1M tracy_limits locations");
    /* Keeping even two bytes of each would pass this. */
    assert_in_range(number_at(only_row("plot", "growth"), "/value_i64"), 0, 4096);
    assert_true(count_numbered_zones() > 100);
    assert_string_equal(field("zone.begin", "query 2999999", "/file"), "db.c");
    only_row("zone.begin", "late");
    only_row("gpu.zone.begin", "query 3000001");
    only_row("lock.announce", "query 3000002");
    only_row("zone.begin", "(too many sites)");
    const char *overflows = "/flightrec/recorder/site_overflows";
    assert_in_range(number_at(row_with(overflows), overflows), 1980000, 2000001);
}

TEST(test_threads_that_race_for_locations_each_get_their_own)
{
    record("tracy_limits race");
    assert_in_range(count_numbered_zones(), 2 * 13333 - dump.gaps, 2 * 13333);
}

TEST(test_endless_fibers_are_all_named_and_the_oldest_names_are_let_go)
{
    record("tracy_limits fibers");
    only_row("fiber.enter", "task 19999");
    assert_true(count_rows("app.info", "fiber destroyed") + dump.gaps >= 20000 - 16384);
}

TEST(test_a_discard_that_cannot_free_every_block_says_so)
{
    record("FLIGHTREC_BUFFER=256K tracy_limits blocks");
    const char *count = command(0, "sed -n 's/.*pool huge was discarded, but \\([0-9]*\\) of its "
                                   "blocks still show as live.*/\\1/p' exit.jsonl");
    /* The table has 262,144 slots, and a few buckets do not fill. */
    assert_in_range(strtoul(count, NULL, 10), 300000 - 262144, 300000 - 262000);
    only_row("free", "p255");
    only_row("message", "pool p256 was discarded, but its blocks still show as live");
}

TEST(test_a_recording_that_the_program_starts_later_has_all_the_names)
{
    record("tracy_limits restart");
    assert_int_equal(only_row("zone.begin", "zone")->thread, only_row("fiber.name", "fiber")->id);
    assert_int_equal(count_numbered_zones(), 2);
}

static void assert_lock_and_context_are_known(void)
{
    assert_string_equal(field("lock.announce", NULL, "/name"), "lasting");
    assert_int_equal(count_rows("lock.obtain", NULL), 2);
    only_row("gpu.context", "queue");
    assert_has(command(0, "flightrec summary --format jsonl '%s'", dump.path), "\"gpu_ns\":150,");
}

TEST(test_a_lock_and_a_gpu_context_from_before_flr_start_keep_their_name_and_period)
{
    record("tracy_limits started");
    assert_lock_and_context_are_known();
}

TEST(test_a_lock_and_a_gpu_context_from_before_a_fork_keep_their_name_and_period)
{
    command(0, "FLIGHTREC_REGION_DIR=regions FLIGHTREC_EXIT_DUMP=%%p.jsonl tracy_limits forked");
    load_dump("[0-9]*.jsonl");
    assert_lock_and_context_are_known();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_plugin_that_loads_where_another_was_has_its_own_names),
        HOST_TEST(test_a_zone_from_a_constructor_that_runs_before_the_adapters_is_kept),
        HOST_TEST(test_an_instrumented_malloc_records_without_recursing),
        HOST_TEST(test_three_million_locations_keep_memory_level_and_the_newest_names_right),
        HOST_TEST(test_threads_that_race_for_locations_each_get_their_own),
        HOST_TEST(test_endless_fibers_are_all_named_and_the_oldest_names_are_let_go),
        HOST_TEST(test_a_discard_that_cannot_free_every_block_says_so),
        HOST_TEST(test_a_recording_that_the_program_starts_later_has_all_the_names),
        HOST_TEST(test_a_lock_and_a_gpu_context_from_before_flr_start_keep_their_name_and_period),
        HOST_TEST(test_a_lock_and_a_gpu_context_from_before_a_fork_keep_their_name_and_period),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
