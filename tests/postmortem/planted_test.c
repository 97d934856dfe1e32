/* Runs the programs of docs/examples/faults, and checks that the planted cause is the one named. */
#include "tests/postmortem/capture.h"

#include <stdlib.h>

#define SETTINGS                                                      \
    "ulimit -c 0; export FLIGHTREC_REGION_DIR=$PWD DEBUGINFOD_URLS= " \
    "ASAN_OPTIONS=handle_segv=0:detect_leaks=0 UBSAN_OPTIONS=handle_segv=0; "

static void run(const char *script, const char *program)
{
    shell(0, SETTINGS "%s; mv %s-*.jsonl trace", script, program);
    shell(0, "flightrec postmortem trace --format jsonl");
}

/* Checks that a place in the output is the line of the example that has `words`. */
static void assert_place(const char *pointer, const char *example, const char *words)
{
    char *path = format_string(FLR_SOURCE_DIR "/docs/examples/faults/%s", example);
    struct flr_text source = read_whole_file(path);
    const char *found = strstr(source.bytes, words);
    assert_non_null(found);
    size_t line = 1;
    for (const char *at = source.bytes; at < found; at++) {
        line += *at == '\n';
    }
    char *members = format_string("line=%zu", line);
    char *file = format_string("%s/file", pointer);
    assert_row(pointer, members);
    assert_contains(output_at(file), example);
    free(file);
    free(members);
    text_free(source);
    free(path);
}

TEST(test_the_crash_is_laid_at_its_function_line_and_order)
{
    SKIP_IF_SANITIZED("the sanitizer stops the program before it can fault");
    run("planted_crash || true", "planted_crash");
    assert_row("/0", "verdict='crash' function='discounted' findings=0");
    assert_place("/0", "crash.c", "planted: it may be NULL");
    read_as_text();
    assert_first_screen_has("Crash: SIGSEGV, a null dereference, in discounted (crash.c:");
    assert_first_screen_has("\"checkout\", crashed, flow 501");
    assert_first_screen_has("order 501 is for customer 500");
}

static void assert_the_deadlock_is_named(void)
{
    assert_row("/0", "verdict='deadlock'");
    bool teller_is_first = strcmp(output_at("/1/waits/0/thread_name"), "\"teller\"") == 0;
    const char *teller = teller_is_first ? "/1/waits/0" : "/1/waits/1";
    const char *auditor = teller_is_first ? "/1/waits/1" : "/1/waits/0";
    assert_row(teller, "lock_name='journal' source_from='caller' holder/thread_name='auditor'");
    assert_row(auditor, "lock_name='accounts' holder/thread_name='teller'");
    assert_place(teller, "deadlock.c", "planted: accounts, then journal");
    assert_place(auditor, "deadlock.c", "planted: journal, then accounts");
    read_as_text();
    assert_first_screen_has("block each other on");
}

TEST(test_the_deadlock_is_named_from_the_watchdogs_dump)
{
    run("planted_deadlock", "planted_deadlock");
    assert_the_deadlock_is_named();
}

TEST(test_the_deadlock_is_named_from_outside_and_after_sigkill)
{
    run("planted_deadlock stay & pid=$!; for try in $(seq 5000); do sleep 0.02;"
        "  flightrec dump $pid -o attached.jsonl || continue;"
        "  if flightrec postmortem attached.jsonl | grep '^Deadlock:'; then break; fi;"
        "done; kill -KILL $pid; wait $pid || true; flightrec recover -o .",
        "planted_deadlock");
    assert_row("/0/dump", "cause='recovered'");
    assert_the_deadlock_is_named();
    shell(0, "flightrec postmortem attached.jsonl --format jsonl");
    assert_row("/0", "verdict='deadlock' dump/cause='attach'");
}

TEST(test_the_hang_is_laid_at_the_zone_that_waits_for_a_reply)
{
    run("planted_hang", "planted_hang");
    assert_row("/0", "verdict='hang'");
    assert_row("/1", "name='request' thread_name='client' parts/0/zone='inventory.reply'");
    read_as_text();
    assert_first_screen_has("asking the inventory service for item 41");
}

TEST(test_the_leak_is_named_after_sigkill_and_the_cache_and_buffers_are_not)
{
    run("planted_leak || true; flightrec recover -o .", "planted_leak");
    /* Under a sanitizer, a routine stop would have looked the same. */
    assert_row("/0", SANITIZED ? "verdict='unknown'" : "verdict='killed'");
    assert_column("grown_pool", "name", "'sessions'");
    assert_column("grown_pool", "zone", "'login'");
    read_as_text();
    assert_first_screen_has("Ended abruptly, with a likely leak: pool \"sessions\"");
}

TEST(test_the_rare_stall_is_laid_at_the_lock_its_holder_and_what_that_was_doing)
{
    run("planted_stall", "planted_stall");
    assert_row("/1", "kind='slow' name='lookup' parts/0/lock_name='table'");
    assert_row("/1/parts/0/holder", "thread_name='saver' zone='snapshot.write'");
    assert_place("/1/parts/0/holder", "stall.c", "planted: it is held");
    read_as_text();
    assert_first_screen_has("waiting for \"table\" held by \"saver\".");
    assert_first_screen_has("$ flightrec show outliers trace --name lookup");
}

TEST(test_opposite_orders_are_an_inversion_unless_the_second_lock_is_only_tried)
{
    static const char *const ways[] = {"lock", "wrlock", "rdlock"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        char *blocking = format_string("two_orders %s", ways[i]);
        char *trying = format_string("two_orders try%s", ways[i]);
        run(blocking, "two_orders");
        assert_column("inversion", "may_be_try", "false");
        assert_row("/1/orders/1/taken", "source_from='caller'");
        run(trying, "two_orders");
        assert_row("/0", "grade='complete' findings=0");
        free(blocking);
        free(trying);
    }
}

TEST(test_healthy_servers_that_crowd_each_other_yield_no_findings)
{
    shell(0, SETTINGS "export FLIGHTREC_FORMAT=flight; for i in 1 2 3; do healthy_server & done;"
                      "wait; for dump in healthy_server-*.flight; do"
                      "  flightrec postmortem $dump --format jsonl | sed -n 1p; done");
    assert_column(NULL, "verdict", "'requested' 'requested' 'requested'");
    assert_column(NULL, "findings", "0 0 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_crash_is_laid_at_its_function_line_and_order),
        cmocka_unit_test(test_the_deadlock_is_named_from_the_watchdogs_dump),
        cmocka_unit_test(test_the_deadlock_is_named_from_outside_and_after_sigkill),
        cmocka_unit_test(test_the_hang_is_laid_at_the_zone_that_waits_for_a_reply),
        cmocka_unit_test(test_the_leak_is_named_after_sigkill_and_the_cache_and_buffers_are_not),
        cmocka_unit_test(
            test_the_rare_stall_is_laid_at_the_lock_its_holder_and_what_that_was_doing),
        cmocka_unit_test(
            test_opposite_orders_are_an_inversion_unless_the_second_lock_is_only_tried),
        cmocka_unit_test(test_healthy_servers_that_crowd_each_other_yield_no_findings),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
