/* heap_test.c: `run --heap`, and what `show memory` and the post-mortem make of stacks. */
#include "tests/run/support.h"

#include <stdio.h>

#define MIB (UINT64_C(1) << 20)

static void list_stacks(const char *options)
{
    command(0,
            "flightrec show memory out.flight --format jsonl --top all %s | grep allocating_stack "
            ">stacks",
            options);
}

/* Over the listed stacks that have that function. */
static uint64_t sum_of(const char *function, const char *key)
{
    char *rows = strdup(command(0, "grep '\"stack\":\"[^\"]*%s' stacks", function));
    uint64_t sum = 0;
    for (char *line = strtok(rows, "\n"); line; line = strtok(NULL, "\n")) {
        json_object *row = json_tokener_parse(line);
        sum += json_object_get_uint64(json_object_object_get(row, key));
        json_object_put(row);
    }
    free(rows);
    return sum;
}

static void assert_within_a_tenth(const char *function, const char *key, uint64_t truth)
{
    assert_in_range(sum_of(function, key), truth - truth / 10, truth + truth / 10);
}

/* A tenth is over five standard errors of each of these. */
static void assert_known_amounts(void)
{
    list_stacks("");
    assert_within_a_tenth("keep_small", "live_bytes", 64 * MIB);
    assert_within_a_tenth("keep_small", "live_blocks", 64 * MIB / 256);
    assert_within_a_tenth("work_briefly", "allocated_bytes", 192 * MIB);
    assert_within_a_tenth("churn", "allocated_bytes", 1024 * MIB);
    assert_int_equal(sum_of("keep_large", "live_bytes"), 40 * MIB);
    assert_int_equal(sum_of("keep_large", "allocations"), 10);
    assert_int_equal(sum_of("churn", "live_bytes") + sum_of("work_briefly", "live_bytes"), 0);
}

TEST(test_estimates_are_within_a_tenth_though_the_buffer_has_wrapped)
{
    command(0, "FLIGHTREC_BUFFER=2M FLIGHTREC_WINDOW=1ms "
               "flightrec run --heap -o out.flight heaping known");
    assert_known_amounts();
    const char *text = command(0, "flightrec show memory out.flight --top 1");
    assert_has(text, "Stacks by live bytes");
    assert_has(text, "keep_small (heaping.c:");
    assert_has(text, "churn (heaping.c:");
    load_dump("out.flight");
    assert_true(lost("evicted") + lost("expired") > 0);
}

/* As a sample each, the steps past 2 MiB alone would be 458,752. */
static void assert_appending_is_cheap_and_counted(const char *allocator)
{
    command(0, "LD_PRELOAD=%s flightrec run --heap -o out.flight heaping append", allocator);
    list_stacks("");
    assert_within_a_tenth("append", "live_bytes", 16 * MIB);
    load_dump("out.flight");
    assert_in_range(dump.recorded, 1, 100000);
}

TEST(test_a_buffer_that_grows_in_small_steps_is_not_a_sample_at_each)
{
    assert_appending_is_cheap_and_counted("$LD_PRELOAD");
}

TEST(test_hundreds_of_blocks_with_one_alignment_are_each_followed_to_their_free)
{
    command(0, "flightrec run --heap -o out.flight heaping aligned");
    list_stacks("");
    assert_int_equal(sum_of("keep_a_quarter_aligned", "live_bytes"), 200 * MIB);
}

TEST(test_other_allocators_give_the_same_estimates)
{
    static const char *const names[] = {"libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                        "libmimalloc.so.2"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strchr(command(0, "test -e \"$(cc -print-file-name=%s)\" || echo -", names[i]), '-')) {
            SKIP("jemalloc, tcmalloc or mimalloc is not installed");
        }
        command(0, "LD_PRELOAD=%s flightrec run --heap -o out.flight heaping known", names[i]);
        assert_known_amounts();
    }
    assert_appending_is_cheap_and_counted(names[0]);
}

static const char *verdict_after(const char *job)
{
    command(0, "FLIGHTREC_BUFFER=1M flightrec run --heap heaping %s || true", job);
    await_watchers();
    return command(0, "flightrec postmortem heaping-*-*.* --format jsonl | head -1");
}

TEST(test_after_a_kill_the_verdict_names_the_function_that_leaked_and_not_a_larger_cache)
{
    assert_has(verdict_after("leak"), "with a likely leak: remember_request (heaping.c:");
    assert_has(command(0, "flightrec postmortem heaping-*-*.*"), "remember_request > xmalloc");
    /* As before Linux 6.15, when the parent takes the status first. */
    assert_has(
        command(0,
                "sed -E '1s/\"cause\":\"killed\"/\"cause\":\"unknown\"/; 1s/,\"stop_signal\":9//' "
                "heaping-*-*.* | flightrec postmortem - | sed -n 1p"),
        "did not say how, with a likely leak: remember_request");
}

TEST(test_a_leak_in_a_library_is_named_though_the_last_look_at_the_libraries_came_before_its_end)
{
    static const char *const members[] = {
        "\"module\":{\"start\":\"0x1000\",\"end\":\"0x2000\",\"bias\":\"0x1000\","
        "\"path\":\"/gone/plugin.so\",\"from_ns\":100,\"until_ns\":800}",
        "\"pool\":{\"name\":\"heap\",\"live_bytes\":64,\"live_blocks\":2,\"allocations\":2}",
        "\"pool_stack\":{\"id\":1,\"frames\":[\"0x1234\"],\"pool\":\"heap\",\"live_bytes\":64,"
        "\"allocations\":2,\"last_ns\":900,\"earlier_ns\":500,\"earlier_bytes\":32}"};
    FILE *file = fopen("a.jsonl", "w");
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        fprintf(file,
                "{\"schema\":\"tracy.event/v0\",\"v\":0,\"seq\":%zu,\"kind\":\"app.info\","
                "\"time_ns\":1000,\"thread\":1,\"flightrec\":{%s}}\n",
                i + 1, members[i]);
    }
    fclose(file);
    assert_has(command(0, "flightrec show memory a.jsonl --format jsonl | grep allocating_stack"),
               "plugin.so+0x234");
}

TEST(test_a_full_cache_is_not_blamed_for_a_kill)
{
    const char *verdict = verdict_after("steady");
    assert_has(verdict, "Killed by SIGKILL");
    assert_null(strstr(verdict, "leak"));
    assert_null(strstr(verdict, "refresh_cache (heaping.c"));
}

TEST(test_forks_signals_libraries_and_ending_threads_behave_as_without_it)
{
    assert_same_when_recorded("--heap", "$RUN heaping unruly");
    assert_no_files_left();
}

/* With no watcher, the program's own thread drains. */
TEST(test_a_coroutine_with_a_small_stack_has_room_for_samples_and_for_draining)
{
    const char *bytes = command(0, "flightrec run --heap --no-threads heaping stack");
    assert_in_range(strtoul(bytes, NULL, 10), 1024, 7 * 1024);
}

TEST(test_heap_and_malloc_together_are_refused)
{
    assert_has(command(2, "flightrec run --heap --malloc heaping stack 2>&1"), "give only one");
}

TEST(test_tracys_allocations_are_ranked_by_their_stacks_exactly)
{
    command(0, "FLIGHTREC_BUFFER=1M FLIGHTREC_EXIT_DUMP=out.flight heaping_with_tracy");
    list_stacks("");
    assert_int_equal(sum_of("load_texture", "live_bytes"), 100 * 5000);
    assert_int_equal(sum_of("draw", "live_bytes"), 0);
    assert_int_equal(sum_of("draw", "allocated_bytes"), 40000 * 48);
    assert_int_equal(sum_of("main", "allocations"), 40100);
    list_stacks("--name load_texture");
    assert_int_equal(sum_of("main", "allocations"), 100);
    load_dump("out.flight");
    assert_true(lost("evicted") > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_estimates_are_within_a_tenth_though_the_buffer_has_wrapped),
        HOST_TEST(test_a_buffer_that_grows_in_small_steps_is_not_a_sample_at_each),
        HOST_TEST(test_hundreds_of_blocks_with_one_alignment_are_each_followed_to_their_free),
        HOST_TEST(test_other_allocators_give_the_same_estimates),
        HOST_TEST(
            test_after_a_kill_the_verdict_names_the_function_that_leaked_and_not_a_larger_cache),
        HOST_TEST(
            test_a_leak_in_a_library_is_named_though_the_last_look_at_the_libraries_came_before_its_end),
        HOST_TEST(test_a_full_cache_is_not_blamed_for_a_kill),
        HOST_TEST(test_forks_signals_libraries_and_ending_threads_behave_as_without_it),
        HOST_TEST(test_a_coroutine_with_a_small_stack_has_room_for_samples_and_for_draining),
        HOST_TEST(test_heap_and_malloc_together_are_refused),
        HOST_TEST(test_tracys_allocations_are_ranked_by_their_stacks_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
