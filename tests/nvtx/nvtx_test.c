/* nvtx_test.c: the injection library, under a program of two modules that was built without us. */
#include "tests/support/dump.h"

#include <signal.h>
#include <string.h>

#define INJECT "NVTX_INJECTION64_PATH='" FLR_BIN_DIR "/../lib/libflightrec-nvtx.so' "

static void record(const char *settings, const char *scene)
{
    command(0, INJECT "FLIGHTREC_EXIT_DUMP=out.jsonl %s nvtx_annotated %s", settings, scene);
    load_dump("out.jsonl");
    assert_grade("complete");
}

/* NULL if the zone has no such row. */
static const struct row *row_of(const char *zone, const char *kind)
{
    uint64_t id = only_row("zone.begin", zone)->id;
    FOR_EACH_ROW (row) {
        if (is_kind(row, kind) && row->id == id) {
            return row;
        }
    }
    return NULL;
}

static void assert_nesting(void)
{
    assert_int_equal(count_rows("zone.end", NULL), 3);
    assert_non_null(row_of("inner", "zone.end"));
    assert_true(row_of("inner", "zone.end") < row_of("outer", "zone.end"));
    assert_true(row_of("outer", "zone.end") < row_of("net.send", "zone.end"));
}

TEST(test_ranges_nest_by_domain_and_pop_in_another_module)
{
    record("", "nesting");
    assert_nesting();
}

TEST(test_a_range_that_is_switched_off_keeps_its_level_and_pops_no_other)
{
    record("FLIGHTREC_ENABLE='-inner,-net.*'", "nesting");
    assert_int_equal(only_row("zone.begin", NULL)->id, only_row("zone.end", NULL)->id);
    record("FLIGHTREC_ENABLE='net.*,aten::mm'", "forms");
    assert_int_equal(count_rows("zone.begin", NULL), 3);
}

TEST(test_every_form_is_a_zone_with_its_colour_category_and_payload)
{
    static const char *const plain[] = {"mark", "gr\u00FC\u00DF \U0001F600", "wide start",
                                        "wide push", "load, then store"};
    static const char *const texts[][2] = {{"colour", "category = io"},
                                           {"negative", "category = gpu, payload = -3"},
                                           {"real", "category = 9, payload = 0.5"},
                                           {"net.ack", "category = tcp, payload = -inf"},
                                           {"net.recv", "category = udp"},
                                           {"aten::mm", "seq = 3, op_id = 7, sizes = [[2, 3]]"}};
    record("", "forms");
    for (size_t index = 0; index < COUNT_OF(plain); index++) {
        assert_null(row_of(plain[index], "zone.text"));
    }
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        assert_string_equal(text_at(row_of(texts[index][0], "zone.text"), "/text"),
                            texts[index][1]);
    }
    assert_int_equal(count_rows("zone.end", NULL), COUNT_OF(plain) + COUNT_OF(texts));
    assert_int_equal(number_at(row_of("colour", "zone.color"), "/color"), 0x123456);
    assert_int_equal(number_at(row_of("colour", "zone.value"), "/value_u64"), 1ULL << 40);
    assert_int_equal(number_at(row_of("net.recv", "zone.value"), "/value_u64"), 7);
}

TEST(test_every_form_fits_on_a_stack_of_8_kib)
{
    SKIP_IF_SANITIZED("a sanitizer takes more stack");
    record("", "small");
    assert_int_equal(count_rows("zone.text", "category = gpu, payload = -3"), 2);
}

TEST(test_missing_names_long_names_and_full_tables_still_give_zones)
{
    record("", "odd");
    assert_int_equal(count_rows("zone.begin", "(unnamed)"), 5);
    assert_int_equal(count_rows("zone.end", NULL), 9);
    only_row("zone.begin", "(too many domains).mark");
    only_row("zone.text", "category = 2000");
    size_t cut = 0;
    FOR_EACH_ROW (row) {
        cut += strlen(row->name) >= 3999 && strcmp(text_at(row, "/flightrec/cut"), "true") == 0;
    }
    assert_int_equal(cut, 2);
}

TEST(test_ranges_past_the_deepest_are_counted_and_the_rest_still_pair)
{
    record("", "deep");
    assert_int_equal(count_rows("zone.begin", "deep"), 511);
    assert_int_equal(count_rows("zone.end", NULL), 511 + 1);
    assert_null(row_of("net.kept", "zone.end"));
    only_row("message", "nvtx: 90 ranges were too deep to be recorded");
    only_row("message", "nvtx: 512 ranges are pushed, so deeper ones are not recorded: 64 so far");
}

TEST(test_a_started_range_ends_on_another_thread_and_threads_get_names)
{
    record("", "threads");
    uint64_t main_thread = only_row("zone.begin", "handed over")->thread;
    assert_int_equal(row_of("handed over", "zone.end")->thread,
                     only_row("thread.name", "ender")->thread);
    assert_int_not_equal(only_row("thread.name", "ender")->thread, main_thread);
    assert_int_equal(only_row("thread.context", "main")->thread, main_thread);
    assert_null(row_of("main's own", "zone.end"));
    only_row("thread.name", "poller");
}

TEST(test_modules_that_begin_on_many_threads_at_once_share_one_recording)
{
    record("", "race");
    assert_int_equal(count_rows("zone.begin", "racer"), 8);
    assert_int_equal(count_rows("zone.begin", "net.racer"), 8);
    assert_int_equal(count_rows("zone.end", NULL), 16);
}

TEST(test_a_forked_child_keeps_its_levels_and_records_only_its_own_ranges)
{
    command(0, INJECT "FLIGHTREC_EXIT_DUMP=%%p.jsonl nvtx_annotated forks &&"
                      "mv $(grep -l '\"name\":\"child\"' *.jsonl) child.jsonl");
    load_dump("child.jsonl");
    assert_int_equal(only_row("zone.begin", NULL)->id, only_row("zone.end", NULL)->id);
    load_dump("[0-9]*.jsonl");
    assert_int_equal(only_row("zone.begin", "parent")->id, only_row("zone.end", NULL)->id);
}

TEST(test_a_crash_dump_shows_the_range_that_was_open)
{
    command(128 + SIGABRT, "ulimit -c 0; " INJECT "nvtx_annotated crash; exit $?");
    load_crash_dump(SIGABRT);
    assert_null(row_of("doomed", "zone.end"));
}

TEST(test_a_range_pushed_while_a_plugin_loads_outlasts_the_plugin)
{
    record("", "plugin");
    assert_non_null(row_of("loaded", "zone.end"));
}

TEST(test_flightrec_run_records_ranges_only_when_asked)
{
    SKIP_IF_SANITIZED("a sanitized library cannot be preloaded");
    if (!CAN_PRELOAD) {
        SKIP("the libraries of flightrec run are not built");
    }
    command(0, "flightrec run --nvtx -o out.jsonl -- nvtx_annotated nesting");
    load_dump("out.jsonl");
    assert_nesting();
    command(0, "flightrec run -o plain.jsonl -- nvtx_annotated forms");
    load_dump("plain.jsonl");
    assert_int_equal(count_rows("zone.begin", NULL), 0);
}

static void record_payloads(const char *scene)
{
    skip_without(FLR_BIN_DIR "/nvtx_payloads");
    command(0, INJECT "FLIGHTREC_EXIT_DUMP=out.jsonl nvtx_payloads %s", scene);
    load_dump("out.jsonl");
}

TEST(test_the_payload_calls_pair_with_the_core_calls)
{
    static const char *const inner[] = {"inner", "plain", "(unnamed)", "started", "ended", "mark"};
    record_payloads("pairing");
    assert_int_equal(count_rows("zone.end", NULL), COUNT_OF(inner) + 1);
    for (size_t index = 0; index < COUNT_OF(inner); index++) {
        const struct row *end = row_of(inner[index], "zone.end");
        assert_non_null(end);
        assert_true(end < (index + 1 < COUNT_OF(inner) ? only_row("zone.begin", inner[index + 1])
                                                       : row_of("outer", "zone.end")));
    }
    assert_int_equal(only_row("zone.name", "renamed")->id, only_row("zone.begin", "(unnamed)")->id);
}

TEST(test_a_payload_is_read_by_its_schema_and_never_past_its_size)
{
    static const char *const texts[][2] = {
        {"net.send", "category = 9, small = -3, ratio = 0.5, mode = 2, fixed = abc, bytes = 4096"},
        {"net.packed", "load = 2.5"},
        {"net.x\U0001F600", "peer = db, port = 5432"},
        {"net.cut", "peer = db"}};
    record_payloads("schemas");
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        assert_string_equal(row_of(texts[index][0], "zone.text")->text, texts[index][1]);
    }
    assert_int_equal(number_at(row_of("net.send", "zone.color"), "/color"), 0x102030);
    only_row("zone.begin", "net.registered twice");
    assert_null(row_of("net.(unnamed)", "zone.text"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_ranges_nest_by_domain_and_pop_in_another_module),
        HOST_TEST(test_a_range_that_is_switched_off_keeps_its_level_and_pops_no_other),
        HOST_TEST(test_every_form_is_a_zone_with_its_colour_category_and_payload),
        HOST_TEST(test_every_form_fits_on_a_stack_of_8_kib),
        HOST_TEST(test_missing_names_long_names_and_full_tables_still_give_zones),
        HOST_TEST(test_ranges_past_the_deepest_are_counted_and_the_rest_still_pair),
        HOST_TEST(test_a_started_range_ends_on_another_thread_and_threads_get_names),
        HOST_TEST(test_modules_that_begin_on_many_threads_at_once_share_one_recording),
        HOST_TEST(test_a_forked_child_keeps_its_levels_and_records_only_its_own_ranges),
        HOST_TEST(test_a_crash_dump_shows_the_range_that_was_open),
        HOST_TEST(test_a_range_pushed_while_a_plugin_loads_outlasts_the_plugin),
        HOST_TEST(test_flightrec_run_records_ranges_only_when_asked),
        HOST_TEST(test_the_payload_calls_pair_with_the_core_calls),
        HOST_TEST(test_a_payload_is_read_by_its_schema_and_never_past_its_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
