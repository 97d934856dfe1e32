/* The options that all topics of `flightrec show` share. */
#include "tests/analyzer/shell.h"

static void show_game(const char *topic, const char *options)
{
    shell(0, "flightrec show %s game.jsonl %s --format jsonl", topic, options);
    assert_string_equal(last.err, "");
}

static void test_no_slice_or_thread_of_a_sound_capture_shows_an_anomaly(void **state)
{
    (void)state;
    shell(
        0,
        "for topic in zones locks memory fibers gpu sched; do\n"
        "  for filter in --since=3.5ms --since=10ms --since=25ms --until=3.5ms --until=10ms \\\n"
        "      --until=20ms --last=32ms --thread=1 --thread=worker --thread=loader; do\n"
        "    flightrec show $topic game.jsonl $filter --format jsonl\n"
        "  done\n"
        "done >all\n"
        "grep -oE "
        "'\"[a-z_]*(unmatched|duplicate|regress|pending|active|redundant)[a-z_]*\":[^,}]*' all |\n"
        "cut -d: -f2 | sort -u");
    assert_string_equal(last.out, "0\n");
}

static void test_filters_that_leave_everything_in_change_no_row(void **state)
{
    (void)state;
    shell(0, "for topic in " TOPICS_WITH_TOTALS " messages events; do\n"
             "  flightrec show $topic game.jsonl --format csv >plain\n"
             "  flightrec show $topic game.jsonl --format csv --name '*' --thread '*' --last 1h |\n"
             "    diff plain -\n"
             "done");
}

static void test_name_selects_rows_in_every_topic(void **state)
{
    (void)state;
    static const char *const cases[][5] = {
        /* topic, options, kind, key, values */
        {"zones", "--name 'game.*'", "zone", "self_ns", "43000000 4000000"},
        {"zones", "--name load.level", "zone_thread", "fiber_name", "'loader'"},
        {"tree", "--name '*.draw'", "tree", "count", "absent 1"},
        {"source", "--name draw", "source", "line", "30"},
        {"frames", "--name other", "set", "name", ""},
        {"locks", "--name jobs", "lock", "waits", "2"},
        {"locks", "--name queue", "lock", "waits", ""},
        {"memory", "--name default", "memory", "name", ""},
        {"plots", "--name 'l*'", "plot", "name", "'load'"},
        {"samples", "--name draw", "sample", "label", "'game.c:33'"},
        {"fibers", "--name other", "fiber", "fiber", ""},
        {"gpu", "--name other", "gpu", "label", ""},
        {"sched", "--name main", "context", "thread", ""},
        {"system", "--name 'cache*'", "system", "label", "'cache-miss'"},
        {"messages", "--name '*large*'", "message", "line", "9"},
        {"events", "--name queue", "lock.release", "name", "'queue'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        show_game(cases[i][0], cases[i][1]);
        assert_column(cases[i][2], cases[i][3], cases[i][4]);
    }
}

static void test_name_with_brackets_can_be_given_as_it_is(void **state)
{
    (void)state;
    write_trace("plot 1 1 name='queue[0]' value_i64=1\n");
    shell(0, "flightrec show plots trace --name 'queue[0]' --format jsonl");
    assert_column("plot", "name", "'queue[0]'");
}

static void test_thread_is_found_by_id_or_by_a_name_given_only_later(void **state)
{
    (void)state;
    static const char *const ways[] = {"--thread 2", "--thread worker", "--thread 'w*'"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        show_game("locks", ways[i]);
        assert_row("/1", "waits=1 wait_total_ns=5000000 hold_total_ns=1000000 threads=1");
    }
    show_game("zones", "--thread loader");
    assert_column("zone", "name", "'load.level'");
    show_game("memory", "--thread main");
    assert_row("/1", "allocations=1 frees=1 live_bytes=0");
    show_game("fibers", "--thread worker");
    assert_row("/1", "running_ns=6000000 enters=1");
    show_game("sched", "--thread worker");
    assert_row("/0", "context_switches=4 thread_wakeups=1");
}

static void test_slice_keeps_whole_intervals_and_the_names_given_before_it(void **state)
{
    (void)state;
    show_game("zones", "--since 25ms --until 26ms");
    assert_row("/0", "since_ns=1025000000 until_ns=1026000000");
    assert_column("zone", "name", "'game.tick' 'load.level'");
    assert_column("zone", "total_ns", "33000000 12000000");
    assert_column("zone_thread", "name", "'main' absent");
    show_game("plots", "--since 1019000000 --until 1021000000");
    assert_column("plot", "unit", "'bytes'");
    assert_column("plot", "count", "1");
    show_game("frames", "--since 20ms");
    assert_column("slow_frame", "index", "2");
    show_game("gpu", "--since 3ms --until 3ms");
    assert_row("/1", "gpu_ns=4000000 annotations=1");
    show_game("system", "--last 10ms --name package");
    assert_row("/1", "count=1 value_last=15");
}

static void test_slice_clips_running_times(void **state)
{
    (void)state;
    show_game("fibers", "--since 20ms --until 27ms");
    assert_row("/1", "label='fiber 4294967297 loader' running_ns=5000000");
    show_game("sched", "--since 15ms --until 16ms");
    assert_row("/1", "running_ns=1000000 count=0");
}

static void test_memory_in_a_slice_has_the_level_and_live_blocks_of_that_time(void **state)
{
    (void)state;
    show_game("memory", "--since 5ms --until 10ms");
    assert_row("/1", "allocations=0 frees=0 live_bytes=2048 high_water_live_bytes=2048");
    assert_column("live_block", "address", "4096");
    show_game("memory", "--since 45ms");
    assert_row("/1", "frees=0 live_bytes=1048576 high_water_live_bytes=1048576");
}

static void test_last_gives_the_same_from_a_file_a_pipe_and_a_compressed_pipe(void **state)
{
    (void)state;
    shell(0, "flightrec show events game.jsonl --since 55ms --thread 2 >expected\n"
             "last='flightrec show events - --last 5ms --thread worker'\n"
             "$last <game.jsonl | diff expected -; cat game.jsonl | $last | diff expected -\n"
             "mkdir spare; gzip <game.jsonl | TMPDIR=spare $last | diff expected -; rmdir spare\n"
             "flightrec export game.jsonl --to flight -o packed; $last <packed | diff expected -\n"
             "cat packed | $last | diff expected -");
    show_game("messages", "--until 23ms --last 2ms");
    assert_column(NULL, "text", "'level 2 is large'");
    shell(2, "cat game.jsonl | TMPDIR=absent flightrec show zones - --last 1s");
    assert_one_complaint("cannot keep a copy in TMPDIR");
    shell(2, "cat game.jsonl | (ulimit -f 1; flightrec show zones - --last 1s)");
    assert_one_complaint("cannot keep a copy in TMPDIR, to read it twice: File too large");
    shell(2, "ulimit -f 4000; yes 2>/dev/null | flightrec show zones - --last 1s");
    assert_one_complaint("not a capture");
}

static void test_last_counts_back_from_the_programs_last_event_and_warns_once(void **state)
{
    (void)state;
    shell(0,
          "{ cat window.jsonl; echo junk; } | flightrec show events - --last 1ms --format jsonl");
    assert_column(NULL, "seq", "1010 1011");
    assert_int_equal(count_lines(last.err), 1);
}

static void test_sort_takes_a_heading_or_a_key_in_either_direction_before_the_cut(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"--sort name", "'game.draw' 'game.tick' 'load.level'"},
        {"--sort -name --top 1", "'load.level'"},
        {"--sort +p99.9", "'game.draw' 'load.level' 'game.tick'"},
        {"--sort +self_ns --top 2", "'game.draw' 'load.level'"},
        {"--sort source", "'game.tick' 'game.draw' 'load.level'"},
        {"--top 0", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        show_game("zones", cases[i][0]);
        assert_column("zone", "name", cases[i][1]);
    }
    show_game("messages", "--sort -time --top 2");
    assert_column(NULL, "text", "'done' 'level 2 is large'");
    show_game("frames", "--budget 1ms --sort +overrun");
    assert_column("slow_frame", "index", "1 2");
}

/* With so many, the table is cut while it fills, and later blocks are judged against the cut. */
TEST(test_the_top_of_many_rows_is_the_start_of_them_all)
{
    shell(0, "for turn in $(seq 900); do row 0 alloc $((1000 - turn)) 1"
             " '\"address\":'$turn',\"size\":'$((turn * 7 %% 40)); done >blocks\n"
             "list() { flightrec show memory blocks --format jsonl \"$@\" | grep live_block; }\n"
             "for order in size +size address; do\n"
             "  list --sort $order --top all | sed -n 1,30p >wanted\n"
             "  list --sort $order --top 30 | cmp - wanted\n"
             "done; wc -l <wanted; flightrec show memory blocks | grep -c '20 of 900'");
    assert_string_equal(last.out, "30\n1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_slice_or_thread_of_a_sound_capture_shows_an_anomaly),
        cmocka_unit_test(test_filters_that_leave_everything_in_change_no_row),
        cmocka_unit_test(test_name_selects_rows_in_every_topic),
        cmocka_unit_test(test_name_with_brackets_can_be_given_as_it_is),
        cmocka_unit_test(test_thread_is_found_by_id_or_by_a_name_given_only_later),
        cmocka_unit_test(test_slice_keeps_whole_intervals_and_the_names_given_before_it),
        cmocka_unit_test(test_slice_clips_running_times),
        cmocka_unit_test(test_memory_in_a_slice_has_the_level_and_live_blocks_of_that_time),
        cmocka_unit_test(test_last_gives_the_same_from_a_file_a_pipe_and_a_compressed_pipe),
        cmocka_unit_test(test_last_counts_back_from_the_programs_last_event_and_warns_once),
        cmocka_unit_test(test_sort_takes_a_heading_or_a_key_in_either_direction_before_the_cut),
        cmocka_unit_test(test_the_top_of_many_rows_is_the_start_of_them_all),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
