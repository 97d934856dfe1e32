/* extras_test.c: --malloc, --io and --functions, and what `run` says when it cannot record. */
#include "tests/run/support.h"

#include <unistd.h>

static size_t count_allocations(uint64_t size)
{
    size_t count = 0;
    FOR_EACH_ROW (row) {
        count += is_kind(row, "alloc") && number_at(row, "/size") == size;
    }
    return count;
}

TEST(test_each_way_to_allocate_is_recorded_once_and_only_on_request)
{
    command(0, "flightrec run --malloc -o out.jsonl working allocate");
    load_dump("out.jsonl");
    for (uint64_t size = 1001; size <= 1008; size++) {
        assert_int_equal(count_allocations(size), 1);
    }
    assert_int_equal(count_allocations(1024), 1);
    assert_int_equal(count_rows("alloc", NULL) - count_rows("free", NULL), 1);
    command(0, "flightrec run -o out.jsonl working allocate");
    load_dump("out.jsonl");
    assert_int_equal(count_rows("alloc", NULL) + count_rows("zone.begin", NULL), 0);
}

TEST(test_blocking_calls_are_zones_that_end_even_when_cancelled)
{
    assert_string_equal(
        command(0, "flightrec run --io -o out.jsonl working block; stat -c %%a notes.txt"),
        "600\n");
    load_dump("out.jsonl");
    only_row("zone.begin", "fsync");
    only_row("zone.begin", "poll");
    only_row("zone.begin", "thrd_sleep");
    only_row("zone.begin", "read");
    only_row("zone.text", "notes.txt");
    assert_int_equal((only_row("zone.begin", "write") + 1)->value, 42);
    assert_int_equal(count_rows("zone.begin", NULL), count_rows("zone.end", NULL));
}

TEST(test_the_recorders_own_work_is_not_recorded)
{
    command(0, "FLIGHTREC_STREAM=stream.jsonl flightrec run --io --collect all -o out.jsonl "
               "working ask_for_a_dump");
    load_dump("out.jsonl");
    assert_int_equal(count_rows("zone.begin", NULL) + count_rows("lock.obtain", NULL), 0);
}

TEST(test_functions_are_zones_with_their_names_despite_long_jumps_and_depth)
{
    command(0, "flightrec run --functions -o out.jsonl working call");
    load_dump("out.jsonl");
    assert_int_equal(count_rows("zone.begin", NULL), count_rows("zone.end", NULL));
    const char *zones = command(0, "flightrec show zones out.jsonl --format csv | cut -d, -f1-3");
    assert_has(zones, "leaf,1");
    assert_has(zones, "jump_from,2");
    assert_has(zones, "descend,1026"); /* 3 + 4, and twice as deep as is recorded */
    assert_has(command(0, "cat out.jsonl"), "more than 512 calls deep");
}

TEST(test_a_thread_with_a_small_stack_keeps_it_and_its_functions_end_with_it)
{
    command(0, "flightrec run --functions -o out.jsonl working use_a_small_stack");
    load_dump("out.jsonl");
    assert_int_equal(count_rows("zone.begin", NULL), count_rows("zone.end", NULL));
}

TEST(test_a_plugin_at_the_address_of_another_has_its_own_names)
{
    command(0, "cp " PLUGIN " one.so; cp one.so two.so; FIRST=./one.so SECOND=./two.so "
               "flightrec run --functions -o out.jsonl working swap_plugins");
    assert_string_equal(command(0, "grep -o '\"name\":\"...\\.so+0x' out.jsonl"),
                        "\"name\":\"one.so+0x\n\"name\":\"two.so+0x\n");
}

TEST(test_a_static_program_runs_and_is_said_to_be_unrecorded)
{
    command(0, "echo 'int main(void) { return 5; }' | cc -static -x c - -o alone; echo '#! ./alone "
               "-x' > script; chmod +x script");
    assert_string_equal(command(5, "PATH=$PATH:. flightrec run alone"),
                        "flightrec: alone runs unrecorded, since it is linked statically\n");
    assert_string_equal(command(5, "flightrec run ./script"),
                        "flightrec: ./script runs unrecorded, since its interpreter ./alone is "
                        "linked statically\n");
}

TEST(test_a_setuid_program_runs_and_is_said_to_be_unrecorded)
{
    const char *program = geteuid() == 0 ? "./id" : "su";
    if (geteuid() == 0) {
        command(0, "cp /usr/bin/id .; chown 65534 id; chmod u+s id");
    }
    if (strcmp(command(0, "./id -u 2>/dev/null || true"), "0\n") == 0) {
        SKIP("the scratch folder ignores setuid");
    }
    skip_without(program);
    assert_has(command(0, "flightrec run -o out.jsonl %s --version", program),
               "runs unrecorded, since it is setuid\n");
    assert_int_equal(count_files("out.jsonl"), 0);
}

TEST(test_a_program_under_gccs_address_sanitizer_runs_and_reports)
{
    command(0,
            "echo 'void *malloc(unsigned long); int main(void) { return ((char *)malloc(1))[1]; }' "
            "| gcc -w -fsanitize=address -x c - -o checked");
    assert_has(command(1, "setarch -R flightrec run --malloc -o out.jsonl ./checked"),
               "heap-buffer-overflow");
}

TEST(test_bad_usage_is_refused_before_the_program_runs)
{
    static const char *const cases[][2] = {
        {"", "run needs a program"},
        {"-o missing/out.jsonl touch ran", "cannot write the dump in 'missing/': No such file"},
        {"-o regions touch ran", "needs the name of a file"},
        {"--dump-dir /dev/null touch ran", "Not a directory"},
        {"--locks some touch ran", "rationed, all or none"},
        {"--collect system,sample touch ran", "topology; or all or none, not 'system,sample'"},
        {"--collect samples=0 touch ran", "samples=HZ (1 to 10000)"},
        {"--top 3 touch ran", "does not take --top"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_has(command(2, "flightrec run %s", cases[i][0]), cases[i][1]);
    }
    assert_int_equal(count_files("ran"), 0);
    assert_has(command(127, "flightrec run no-such-program"),
               "cannot run no-such-program: No such file");
    assert_has(command(126, "touch plain; flightrec run ./plain"), "Permission denied");
}

TEST(test_the_command_finds_its_libraries_under_a_prefix_with_a_space)
{
    command(0,
            "mkdir -p 'my tools/bin' 'my tools/lib'; cp " FLR_BIN_DIR "/flightrec 'my tools/bin'");
    assert_has(command(2, "'my tools/bin/flightrec' run true"), "libflightrec-run.so is not in");
    command(0, "cp -a " FLR_BIN_DIR "/../lib/libflightrec*.so* 'my tools/lib'");
    assert_string_equal(command(0, "'my tools/bin/flightrec' run -o out.jsonl living take_a_lock"),
                        "");
    load_dump("out.jsonl");
    only_row("lock.obtain", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_each_way_to_allocate_is_recorded_once_and_only_on_request),
        HOST_TEST(test_blocking_calls_are_zones_that_end_even_when_cancelled),
        HOST_TEST(test_the_recorders_own_work_is_not_recorded),
        HOST_TEST(test_functions_are_zones_with_their_names_despite_long_jumps_and_depth),
        HOST_TEST(test_a_thread_with_a_small_stack_keeps_it_and_its_functions_end_with_it),
        HOST_TEST(test_a_plugin_at_the_address_of_another_has_its_own_names),
        HOST_TEST(test_a_static_program_runs_and_is_said_to_be_unrecorded),
        HOST_TEST(test_a_setuid_program_runs_and_is_said_to_be_unrecorded),
        HOST_TEST(test_a_program_under_gccs_address_sanitizer_runs_and_reports),
        HOST_TEST(test_bad_usage_is_refused_before_the_program_runs),
        HOST_TEST(test_the_command_finds_its_libraries_under_a_prefix_with_a_space),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
