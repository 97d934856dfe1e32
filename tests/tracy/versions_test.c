/* versions_test.c: Tracy 0.14's calls beside 0.13's, which have the same names and other arguments.
 */
#include "tests/tracy/support.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

static size_t count_labelled(const char *kind, const char *abi, const char *rest)
{
    char label[100];
    snprintf(label, sizeof label, "%s%s", abi, rest);
    return count_rows(kind, label);
}

static size_t count_with(const char *kind, const char *pointer, const char *value)
{
    size_t count = 0;
    FOR_EACH_ROW (row) {
        count += is_kind(row, kind) && strcmp(text_at(row, pointer), value) == 0;
    }
    return count;
}

static const char *const abis_of_0_14[] = {"plain", "on_demand"};

TEST(test_zones_of_three_abis_in_one_process_each_keep_their_notes)
{
    record("tracy_mixed");
    assert_grade("complete");
    for (size_t index = 0; index < COUNT_OF(abis_of_0_14); index++) {
        const char *abi = abis_of_0_14[index];
        assert_int_equal(count_rows("zone.begin", abi), 4);
        assert_int_equal(count_labelled("zone.text", abi, " hello"), 4);
        assert_int_equal(count_labelled("zone.text", abi, " 1 2.5 3 4 5 6 7 8 nine"), 4);
        assert_int_equal(count_labelled("zone.name", abi, " renamed"), 4);
        assert_int_equal(count_labelled("zone.name", abi, " job 7"), 4);
    }
    assert_int_equal(count_rows("zone.text", "0.13 hello"), 2);
    assert_int_equal(count_rows("zone.text", NULL), 18);
    assert_int_equal(count_rows("zone.end", NULL), 10);
    assert_int_equal(count_with("zone.color", "/color", "1193046"), 10);
    assert_int_equal(count_with("zone.value", "/flightrec/exact/value_u64", "18446744073709551614"),
                     10);
}

TEST(test_allocations_of_both_versions_in_one_process_each_keep_their_pool)
{
    record("tracy_mixed");
    static const char *const pools[] = {"plain", "on_demand", "0.13"};
    for (size_t index = 0; index < COUNT_OF(pools); index++) {
        assert_int_equal(count_rows("alloc", pools[index]), 4);
        assert_int_equal(count_rows("free", pools[index]), 4);
    }
    assert_int_equal(count_rows("alloc", NULL), 16);
    assert_int_equal(count_rows("sample", NULL), 0);
    assert_has(summary(), "\"live_bytes\":0,");
}

TEST(test_a_pool_is_found_whatever_is_left_in_the_registers)
{
    record("tracy_registers pools");
    static const struct {
        const char *pool;
        size_t uses;
    } expected[] = {{"0.14", 6}, {"", 5}, {"0.13", 9}, {"aligned", 1}, {"ligned", 1}, {"end", 1}};
    for (size_t index = 0; index < COUNT_OF(expected); index++) {
        assert_int_equal(count_with("alloc", "/name", expected[index].pool),
                         2 * expected[index].uses);
        assert_int_equal(count_with("free", "/name", expected[index].pool),
                         2 * expected[index].uses);
    }
    assert_int_equal(count_rows("sample", NULL), 0);
}

TEST(test_a_name_that_was_unmapped_is_not_read_again)
{
    record("tracy_registers unmapped");
    assert_int_equal(count_with("alloc", "/name", "gone"), 4);
    assert_int_equal(count_with("alloc", "/name", ""), 2);
    assert_int_equal(count_with("alloc", "/name", "0.13"), 2);
}

TEST(test_a_prepared_thread_finds_its_pools_with_no_system_call)
{
    SKIP_IF_SANITIZED("a sanitizer makes system calls of its own");
    if (prctl(PR_GET_SECCOMP) < 0) {
        SKIP("there is no seccomp");
    }
    record("tracy_registers prepared");
    assert_int_equal(count_rows("alloc", "constant"), 16);
    assert_int_equal(count_rows("alloc", "heap"), 16);
    assert_int_equal(count_rows("free", NULL), 32);
}

static size_t frames_after(const char *message)
{
    size_t frames = 0;
    for (const struct row *row = only_row("message", message) + 1; !is_kind(row, "message");
         row++) {
        frames += is_kind(row, "sample.frame");
    }
    return frames;
}

TEST(test_a_discard_takes_the_stack_that_either_version_asks_for)
{
    record("tracy_registers discards");
    assert_int_equal(frames_after("0.13, none"), 0);
    assert_int_equal(frames_after("0.13, two"), 2);
    assert_int_equal(frames_after("0.14, none"), 0);
    assert_int_equal(frames_after("0.14, one"), 1);
    assert_int_equal(frames_after("0.14, two"), 2);
    assert_int_equal(frames_after("0.14, unused pool"), 0);
}

TEST(test_a_narrow_zone_context_is_never_taken_for_a_wide_one)
{
    record("tracy_registers zones");
    only_row("zone.text", "narrow");
    assert_int_equal(count_with("zone.text", "/text", ""), 1);
    assert_int_equal(count_rows("zone.text", NULL), 2);
    assert_string_equal(field("zone.color", NULL, "/color"), "255");
    assert_string_not_equal(field("zone.value", NULL, "/value_u64"), "0");
}

static uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

TEST(test_the_c_header_has_formats_log_strings_the_time_and_memory_calls_without_secure)
{
    uint64_t before_ns = monotonic_ns();
    record("tracy_macros_0_14");
    assert_in_range(number_at(only_row("plot", "time"), "/value_i64"), before_ns, monotonic_ns());
    uint64_t zone = only_row("zone.begin", "formatted")->id;
    assert_int_equal(only_row("zone.text", "3 items")->id, zone);
    assert_int_equal(only_row("zone.name", "renamed")->id, zone);
    assert_int_equal(strlen(row_with("/flightrec/cut")->text), 4000);
    assert_string_equal(field("message", "failed", "/value_u64"), "4");
    assert_string_equal(field("message", "failed", "/color"), "255");
    assert_string_equal(field("message", "traced", "/value_u64"), "0");
    assert_string_equal(field("message", "plain", "/value_u64"), "");
    assert_int_equal(count_rows("alloc", "meshes"), 4);
    assert_int_equal(count_rows("free", "meshes"), 4);
    assert_int_equal(count_rows("free", NULL), 6);
    assert_int_equal(count_rows("sample.frame", NULL), 1);
}

TEST(test_a_shared_lock_of_the_c_header_tells_its_two_kinds_of_hold_apart)
{
    record("tracy_macros_0_14");
    assert_string_equal(field("lock.announce", "shared_lock", "/lock_kind"), "shared");
    uint64_t lock = only_row("lock.announce", NULL)->id;
    char steps[400] = "";
    FOR_EACH_ROW (row) {
        const char *kind = text_at(row, "/kind");
        if (strncmp(kind, "lock.", 5) == 0) {
            assert_int_equal(row->id, lock);
            snprintf(steps + strlen(steps), sizeof steps - strlen(steps), "%s ", kind + 5);
        }
    }
    assert_string_equal(steps,
                        "announce name wait obtain mark release shared.wait shared.obtain "
                        "shared.release obtain release shared.obtain shared.release terminate ");
    only_row("lock.name", "routes");
}

TEST(test_sections_overlap_end_on_any_thread_and_end_once)
{
    record("tracy_classes_0_14");
    assert_grade("complete");
    uint64_t ended[2] = {0};
    size_t ends = 0;
    assert_int_equal(count_rows("zone.end", NULL), COUNT_OF(ended));
    FOR_EACH_ROW (row) {
        if (is_kind(row, "zone.end") && ends < COUNT_OF(ended)) {
            ended[ends++] = row->id;
        }
    }
    assert_int_equal(ended[0], only_row("zone.begin", "level 1")->id);
    assert_int_equal(ended[1], only_row("zone.begin", "inventory")->id);
    assert_int_equal(only_row("zone.text", "menu screens")->id, ended[1]);
    assert_int_equal(count_with("zone.value", "/value_u64", "2"), 1);
    assert_int_equal(count_with("zone.value", "/value_u64", "65535"), 1);
}

TEST(test_a_section_outlasts_passing_ones_and_one_too_many_is_reported)
{
    /* A section that is switched off still takes an id, and cannot overrun the ring. */
    record("FLIGHTREC_ENABLE=lasting tracy_classes_0_14 many");
    const struct row *refusal = only_row("message", NULL);
    assert_string_equal(refusal->text,
                        "section piled is not recorded, because 4096 others are open");
    assert_true(is_kind(refusal + 1, "zone.end"));
    assert_int_equal(refusal[1].id, only_row("zone.begin", "lasting")->id);
}

TEST(test_the_cplusplus_header_has_log_strings_and_knows_the_thread_and_the_user)
{
    record("tracy_classes_0_14");
    assert_string_equal(field("message", "literal", "/value_u64"), "3");
    assert_string_equal(field("message", "literal", "/color"), "255");
    assert_true(is_kind(only_row("message", "sized") + 1, "sample"));
    assert_int_equal(number_at(only_row("plot", "thread"), "/value_i64"),
                     only_row("message", "game loop")->thread);
    const char *login = command(0, "printf %%s \"$(getent passwd \"$(id -u)\" | cut -d: -f1)\"");
    assert_true(count_with("app.info", "/text", login) > 0);
    assert_true(count_with("app.info", "/text", "game") > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_zones_of_three_abis_in_one_process_each_keep_their_notes),
        HOST_TEST(test_allocations_of_both_versions_in_one_process_each_keep_their_pool),
        HOST_TEST(test_a_pool_is_found_whatever_is_left_in_the_registers),
        HOST_TEST(test_a_name_that_was_unmapped_is_not_read_again),
        HOST_TEST(test_a_prepared_thread_finds_its_pools_with_no_system_call),
        HOST_TEST(test_a_discard_takes_the_stack_that_either_version_asks_for),
        HOST_TEST(test_a_narrow_zone_context_is_never_taken_for_a_wide_one),
        HOST_TEST(
            test_the_c_header_has_formats_log_strings_the_time_and_memory_calls_without_secure),
        HOST_TEST(test_a_shared_lock_of_the_c_header_tells_its_two_kinds_of_hold_apart),
        HOST_TEST(test_sections_overlap_end_on_any_thread_and_end_once),
        HOST_TEST(test_a_section_outlasts_passing_ones_and_one_too_many_is_reported),
        HOST_TEST(test_the_cplusplus_header_has_log_strings_and_knows_the_thread_and_the_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
