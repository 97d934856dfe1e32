/* naming_test.c: records addresses in a real process, and reads the names that the commands show.
 */
#include "tests/analyzer/shell.h"

#include <stdlib.h>
#include <string.h>

#define LOCK_NAMES "flightrec show locks --sort +name --format jsonl "
#ifdef __clang__
#define LOCAL_LOCK "'local.local_lock' "
#else
#define LOCAL_LOCK "'local_lock' "
#endif
#define NAMES_OF_LOCKS                                                           \
    "'accounts_lock' 'given' " LOCAL_LOCK "'lock in transfer (nameless.c:100)' " \
    "'server+0x100000' 'table_lock'"
#define BUILD_PLUGIN                                                           \
    "c++ -g -shared -fPIC -Wl,--build-id -Dpthread_mutex_lock=flr_mutex_lock " \
    "-Dpthread_mutex_unlock=flr_mutex_unlock " FLR_SOURCE_DIR "/tests/naming/samples/guards.cc "

static int set_up(void **state)
{
    unsetenv("DEBUGINFOD_URLS");
    setenv("FLIGHTREC_REGION_DIR", "none", 1);
    int status = shell_setup(state);
    shell(0, "mkdir symbols; cp " FLR_BIN_DIR "/nameless symbols/kept; strip symbols/kept -o bare\n"
             "for scene in locks reuse deadlock samples entry functions threads long; do\n"
             "  nameless $scene $scene.jsonl; ./bare $scene bare-$scene.jsonl\n"
             "done");
    return status;
}

TEST(test_lock_is_named_by_the_program_or_its_symbol_or_its_first_caller)
{
    shell(0, LOCK_NAMES "locks.jsonl");
    assert_column("lock", "name", NAMES_OF_LOCKS);
    assert_row("/0", "symbol_notes=absent");
    shell(0, "flightrec summary locks.jsonl");
    assert_contains(last.out, "server+0x100000");
    shell(0, LOCK_NAMES "locks.jsonl --name 'lock in *'");
    assert_column("lock", "holds", "2");
}

TEST(test_lock_in_a_stripped_program_has_an_offset_until_its_symbols_are_given)
{
    shell(0, "at() { nm symbols/kept | sed -n \"s/^0*\\(.*\\) . $1$/0x\\1/p\"; }\n"
             "flightrec show locks bare-locks.jsonl > shown\n"
             "grep -F \"bare+$(at table_lock) \" shown\n"
             "grep -F \"bare+$(printf %%#x $(($(at server) + 0x100000))) \" shown; cat shown");
    assert_contains(last.out, "lock in bare+0x");
    assert_contains(last.out, "Only exported names for ");
    shell(0, LOCK_NAMES "bare-locks.jsonl --debug-dir symbols");
    assert_column("lock", "name", NAMES_OF_LOCKS);
}

TEST(test_lock_at_a_reused_address_is_named_anew)
{
    shell(0,
          "flightrec show events reuse.jsonl --name lock.obtain --format jsonl | grep -v table_");
    assert_column(NULL, "name",
                  "'given' 'lock in transfer (nameless.c:100)' 'lock in audit (nameless.c:200)' "
                  "'lock in transfer (nameless.c:100)'");
    shell(0, LOCK_NAMES "reuse.jsonl");
    assert_column("lock", "name",
                  "'given' 'lock in audit (nameless.c:200)' 'lock in transfer (nameless.c:100)' "
                  "'table_lock'");
    assert_column("lock", "holds", "1 1 2 1");
    shell(0, "flightrec summary reuse.jsonl --format jsonl");
    assert_row("/1", "name='given' holds=4");
}

TEST(test_deadlock_of_two_locks_with_one_name_tells_them_apart)
{
    shell(0, "flightrec postmortem deadlock.jsonl --format jsonl");
    char *expected = format_string("on \\\"lock in take_both (nameless.c:300)\\\"@0x%llx and "
                                   "\\\"lock in take_both (nameless.c:300)\\\"@0x%llx.",
                                   strtoull(output_at("/1/waits/0/lock"), NULL, 10),
                                   strtoull(output_at("/1/waits/1/lock"), NULL, 10));
    assert_contains(output_at("/0/text"), expected);
    free(expected);
}

static void record_plugin(const char *flags)
{
    skip_without("c++");
    shell(0, BUILD_PLUGIN "%s -o guards.so; nameless none guards.jsonl ./guards.so", flags);
    shell(0, LOCK_NAMES "guards.jsonl");
}

TEST(test_cxx_lock_is_named_by_its_first_caller_outside_the_standard_library)
{
    record_plugin("-O2");
    assert_column("lock", "name", "'bank::ledger' 'lock in bank::Account::pay (guards.cc:100)'");
}

TEST(test_cxx_lock_without_inlining_says_why_its_caller_is_unknown)
{
    record_plugin("-O0");
    assert_column("lock", "name", "'C++ mutex' 'bank::ledger'");
    assert_contains(output_at("/0/symbol_notes"), "not inlined");
}

TEST(test_samples_go_together_by_function_at_its_most_sampled_line)
{
    shell(0, "flightrec show samples samples.jsonl --format jsonl");
    assert_row("/1", "kind='sample' label='leaf' function='leaf' count=4 line=402");
    assert_contains(output_at("/1/file"), "/nameless.c");
    assert_column("stack_function", "label", "'leaf' 'trunk'");
    assert_column("stack_function", "count", "4 4");
    shell(0, "flightrec show events samples.jsonl --name hw.sample --format jsonl");
    assert_row("/0", "function='trunk' line=502");
    shell(0, "flightrec show system samples.jsonl --format jsonl");
    assert_column("hw_address", "function", "'trunk'");
}

TEST(test_only_the_innermost_frame_of_a_timed_sample_is_exact)
{
    shell(0, "flightrec show events entry.jsonl --name 'sample*' --format jsonl");
    assert_row("/0", "function='trunk'");
    assert_row("/1", "function='trunk'");
    assert_string_not_equal(output_at("/2/function"), "\"trunk\"");
    assert_string_not_equal(output_at("/3/function"), "\"trunk\"");
    assert_row("/4", "function='given' line=absent");
}

TEST(test_samples_without_symbols_go_together_by_module)
{
    shell(0, "flightrec show samples bare-samples.jsonl --format jsonl");
    assert_row("/1", "label='[bare]' count=4 line=absent");
    assert_contains(output_at("/1/file"), "\"bare+0x");
}

TEST(test_zone_of_an_offset_gets_its_function_in_every_command)
{
    shell(0, "flightrec show zones functions.jsonl --sort +name --format jsonl");
    assert_column("zone", "name", "'base+0x10' 'leaf' 'trunk'");
    assert_row("/1", "line=7");
    assert_row("/2", "line=400");
    assert_row("/3", "count=0 range_count=1");
    assert_column("open_zone", "name", "'trunk'");
    static const char *const commands[] = {"summary",
                                           "postmortem",
                                           "triage",
                                           "show tree",
                                           "show outliers --name leaf",
                                           "compare --format jsonl functions.jsonl"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        shell(0, "flightrec %s bare-functions.jsonl --debug-dir symbols", commands[i]);
        assert_true(strstr(last.out, "trunk") != NULL || strstr(last.out, "leaf") != NULL);
        assert_null(strstr(last.out, "bare+"));
    }
}

TEST(test_file_of_another_build_names_nothing_and_a_note_says_so)
{
    shell(0,
          "sed 's/\"build_id\":\"/&00/' functions.jsonl | flightrec show zones - --format jsonl");
    assert_contains(last.out, "\"name\":\"nameless+0x");
    assert_null(strstr(last.out, "leaf"));
    assert_contains(output_at("/0/symbol_notes"), "is another build");
}

TEST(test_compare_names_a_lock_without_its_line)
{
    shell(0, "flightrec compare locks.jsonl bare-locks.jsonl --debug-dir symbols --format jsonl");
    assert_contains(last.out, "\"lock in transfer\"");
    assert_null(strstr(last.out, "nameless.c"));
}

TEST(test_later_thread_context_is_the_name_of_its_thread)
{
    shell(0, "flightrec show zones threads.jsonl --thread second --format jsonl");
    assert_column("zone_thread", "name", "'second'");
}

TEST(test_every_form_of_input_gives_the_same_rows)
{
    static const char *const forms[] = {
        "cat long.jsonl | $show -",
        "$show - < long.jsonl",
        "gzip -c long.jsonl > packed; $show packed",
        "cat packed | $show -",
        "iconv -t UTF-16 long.jsonl | $show -",
        "flightrec export long.jsonl --to flight -o long.flight; $show long.flight",
        "gzip -c long.flight | $show -",
        "cat long.jsonl | $show - --last 100s"};
    shell(0, "test $(wc -c < long.jsonl) -gt 524288\n"
             "flightrec show events --format jsonl long.jsonl > expected\n"
             "grep -c accounts_lock expected");
    assert_string_equal(last.out, "4000\n");
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        shell(0, "show='flightrec show events --format jsonl'; { %s; } | cmp - expected", forms[i]);
    }
}

TEST(test_pipe_that_cannot_be_set_aside_loses_names_and_no_rows)
{
    static const char *const limits[] = {"export TMPDIR=/nowhere", "ulimit -f 300"};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        shell(0, "cat long.jsonl | (%s; " LOCK_NAMES "-) | cat", limits[i]);
        assert_row("/0", "grade='complete'");
        assert_row("/1", "holds=2000");
        assert_contains(output_at("/0/symbol_notes"), "TMPDIR could not take");
    }
}

TEST(test_cut_pipe_is_still_reported_and_its_lack_of_modules_too)
{
    shell(0, "gzip -c long.jsonl | head -c 9000 | " LOCK_NAMES "-");
    assert_contains(last.err, "bad gzip data");
    assert_contains(output_at("/0/symbol_notes"), "lacks their modules");
}

TEST(test_export_and_another_writers_capture_are_left_as_they_are)
{
    shell(0, "flightrec export samples.jsonl --to jsonl -o - | cmp - samples.jsonl");
    shell(0, "sed '1s/,\"flightrec\":.*/}/' samples.jsonl | flightrec show samples -");
    assert_contains(last.out, "0x");
    assert_null(strstr(last.out, "leaf"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lock_is_named_by_the_program_or_its_symbol_or_its_first_caller),
        cmocka_unit_test(test_lock_in_a_stripped_program_has_an_offset_until_its_symbols_are_given),
        cmocka_unit_test(test_lock_at_a_reused_address_is_named_anew),
        cmocka_unit_test(test_deadlock_of_two_locks_with_one_name_tells_them_apart),
        cmocka_unit_test(test_cxx_lock_is_named_by_its_first_caller_outside_the_standard_library),
        cmocka_unit_test(test_cxx_lock_without_inlining_says_why_its_caller_is_unknown),
        cmocka_unit_test(test_samples_go_together_by_function_at_its_most_sampled_line),
        cmocka_unit_test(test_only_the_innermost_frame_of_a_timed_sample_is_exact),
        cmocka_unit_test(test_samples_without_symbols_go_together_by_module),
        cmocka_unit_test(test_zone_of_an_offset_gets_its_function_in_every_command),
        cmocka_unit_test(test_file_of_another_build_names_nothing_and_a_note_says_so),
        cmocka_unit_test(test_compare_names_a_lock_without_its_line),
        cmocka_unit_test(test_later_thread_context_is_the_name_of_its_thread),
        cmocka_unit_test(test_every_form_of_input_gives_the_same_rows),
        cmocka_unit_test(test_pipe_that_cannot_be_set_aside_loses_names_and_no_rows),
        cmocka_unit_test(test_cut_pipe_is_still_reported_and_its_lack_of_modules_too),
        cmocka_unit_test(test_export_and_another_writers_capture_are_left_as_they_are),
    };
    return cmocka_run_group_tests(tests, set_up, shell_teardown);
}
