/* checkers_test.c: the sanitizers and Valgrind find in a recorded program what they find without
 * the recorder, and no more. */
#include "tests/run/support.h"

/* The sanitizers' fixed addresses can collide with random ones. */
#define RUN "timeout -s KILL 40 setarch -R flightrec run "
#define EVERY_EXTRA "--malloc --io --functions --locks all --collect all -o out.jsonl "
/* Memcheck's time goes with the memory that is mapped. */
#define MEMCHECK                                                          \
    "FLIGHTREC_BUFFER=256K FLIGHTREC_TRACK_MEMORY=1M timeout -s KILL 40 " \
    "valgrind -q --read-inline-info=no --leak-check=full --error-exitcode=9 "

static void assert_passes_with_each_option(const char *compiler, const char *sanitizer)
{
    skip_without(compiler);
    command(0,
            "%s -g -D_GNU_SOURCE -fsanitize=%s -I'" FLR_SOURCE_DIR "' '" FLR_SOURCE_DIR
            "/tests/run/programs/checked.c' -o checked",
            compiler, sanitizer);
    static const char *const options[] = {"", EVERY_EXTRA};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        assert_string_equal(command(0, RUN "%s ./checked correct", options[i]),
                            "total 2, child 0\n");
    }
}

static void assert_finds_only_real_leaks(const char *compiler)
{
    static const struct {
        const char *sanitizer;
        int status;
    } cases[] = {{"address", 1}, {"leak", 23}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_passes_with_each_option(compiler, cases[i].sanitizer);
        const char *report = command(cases[i].status, RUN EVERY_EXTRA "./checked leak");
        assert_has(report, "4321 byte(s) leaked in 1 allocation(s)");
        assert_has(report, "lose_a_block");
    }
}

static void assert_finds_only_real_faults_of_threads(const char *compiler)
{
    assert_passes_with_each_option(compiler, "thread");
    assert_has(command(66, RUN EVERY_EXTRA "./checked race"), "data race");
    assert_has(command(66, RUN "./checked wrong_order"), "lock-order-inversion");
}

/* gcc's sanitizers are libraries, behind the preloaded ones. clang's are in the executable. */
TEST(test_gccs_leak_checks_find_only_real_leaks)
{
    assert_finds_only_real_leaks("gcc");
}

TEST(test_clangs_leak_checks_find_only_real_leaks)
{
    assert_finds_only_real_leaks("clang");
}

TEST(test_gccs_thread_sanitizer_finds_only_real_faults)
{
    assert_finds_only_real_faults_of_threads("gcc");
}

TEST(test_clangs_thread_sanitizer_finds_only_real_faults)
{
    assert_finds_only_real_faults_of_threads("clang");
}

TEST(test_memcheck_finds_nothing_through_start_dump_stream_fork_and_exit)
{
    skip_without("valgrind");
    assert_string_equal(command(0, MEMCHECK "--log-fd=1 whole_life correct 2>/dev/null"), "");
    load_dump("dump.jsonl");
    only_row("zone.begin", "work");
    load_dump("child.jsonl");
    only_row("zone.begin", "work");
}

TEST(test_memcheck_finds_only_a_real_leak)
{
    skip_without("valgrind");
    command(9, MEMCHECK "--log-file=report whole_life leak");
    /* Only the first line of each finding has a single space before it. */
    assert_string_equal(
        command(0, "sed -n 's/ in loss record.*//; s/^==[0-9]*== \\([^ ]\\)/\\1/p' report"),
        "4,321 bytes in 1 blocks are definitely lost\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_gccs_leak_checks_find_only_real_leaks),
        HOST_TEST(test_clangs_leak_checks_find_only_real_leaks),
        HOST_TEST(test_gccs_thread_sanitizer_finds_only_real_faults),
        HOST_TEST(test_clangs_thread_sanitizer_finds_only_real_faults),
        HOST_TEST(test_memcheck_finds_nothing_through_start_dump_stream_fork_and_exit),
        HOST_TEST(test_memcheck_finds_only_a_real_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
