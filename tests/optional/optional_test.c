/* optional_test.c: code built with FLR_OPTIONAL, in hosts with and without flightrec. */
#include "tests/support/dump.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEADERS "'" FLR_SOURCE_DIR "/runtime/include'"
#define USER " '" FLR_SOURCE_DIR "/tests/optional/user'"
#define WHOLE_API " '" FLR_SOURCE_DIR "/tests/e2e/user/whole_api.c' "
#define LIB "'" FLR_BIN_DIR "/../lib'"
#define STRICT " -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -I" HEADERS " "
#define SHARED " -L" LIB " -Wl,--as-needed,-rpath," LIB " -lflightrec "
#define STATIC " " LIB "/libflightrec.a -pthread $(pkg-config --libs liburcu-bp) "
#define PRELOAD "LD_PRELOAD=" LIB "/libflightrec.so "

static const char *const compilers[] = {"gcc -std=c11", "g++ -std=c++17 -x c++", "clang -std=c11",
                                        "clang++ -std=c++17 -x c++"};
static const char *const layouts[] = {"-fPIE -pie -O1", "-fno-pic -no-pie"};

static bool is_installed(const char *compiler)
{
    int length = (int)strcspn(compiler, " ");
    bool found = *command(0, "command -v %.*s || true", length, compiler) != '\0';
    if (!found) {
        print_message("Skipped: the part with %.*s, which is not installed\n", length, compiler);
    }
    return found;
}

TEST(test_the_whole_api_needs_no_library_and_records_once_it_is_preloaded)
{
    for (size_t index = 0; index < COUNT_OF(compilers); index++) {
        for (size_t layout = 0; layout < COUNT_OF(layouts) && is_installed(compilers[index]);
             layout++) {
            command(0, "%s %s -DFLR_OPTIONAL" STRICT WHOLE_API "-o program", compilers[index],
                    layouts[layout]);
            assert_string_equal(command(1, "rm -f *.jsonl; ./program"), "");
            assert_int_equal(count_files("*.jsonl"), 0);
            command(0, PRELOAD "./program");
            load_dump("whole.jsonl");
            assert_int_equal(count_rows("zone.begin", "scoped"), 1);
            assert_int_equal(count_rows("message", "no arguments"), 1);
            assert_int_equal(count_rows("lock.shared.obtain", NULL), 2);
        }
    }
}

/* The first test would miss a call that whole_api.c leaves out, and one that it never reaches. */
TEST(test_every_declared_call_has_an_optional_and_a_disabled_form)
{
    command(0, "cat " HEADERS "/flightrec.h " HEADERS "/flightrec_pthread.h |"
               "sed -n 's/^FLR_API [^(]*\\(flr_[a-z0-9_]*\\)(.*/\\1/p' | sort >declared");
    assert_true(strtol(command(0, "wc -l <declared"), NULL, 10) > 70);
    for (int disabled = 0; disabled < 2; disabled++) {
        assert_string_equal(
            command(0,
                    "cc -E -dM -D%s " HEADERS "/flightrec_pthread.h |"
                    "sed 's/^#define \\([a-z0-9_]*\\).*/\\1/' | sort | comm -13 - declared",
                    disabled ? "FLR_DISABLE" : "FLR_OPTIONAL"),
            "");
    }
}

TEST(test_with_no_library_results_are_those_of_not_recording_and_start_says_enosys)
{
    command(0, "cc" STRICT USER "/results.c -o program" SHARED "&& ./program >expected");
    assert_has(command(0, "cat expected"), "evaluations: 4");
    for (size_t index = 0; index < COUNT_OF(compilers); index++) {
        if (is_installed(compilers[index])) {
            command(0, "%s %s -DFLR_OPTIONAL" STRICT USER "/results.c -o program", compilers[index],
                    layouts[index % 2]);
            command(1, "./program >found");
            command(0, "diff expected found");
        }
    }
}

TEST(test_flr_disable_wins)
{
    command(0, "cc -DFLR_OPTIONAL -DFLR_DISABLE" STRICT WHOLE_API "-o program");
    assert_string_equal(command(0, PRELOAD "./program && nm program | sed -n /flr_/p"), "");
    assert_int_equal(count_files("*.jsonl"), 0);
}

static void build_library(void)
{
    command(0, "cp " HEADERS "/flightrec.h" USER "/library.c . &&"
               "cc -c -O2 -fPIC -fvisibility=hidden library.c && ar rc libwork.a library.o &&"
               "cc -shared -Wl,-z,defs,-z,now library.o -o libwork.so");
}

static void assert_library_records(const char *host_options)
{
    command(0,
            "rm -f out.jsonl; cc -DRECORDS" STRICT USER "/host.c -o host %s &&"
            "FLIGHTREC_EXIT_DUMP=out.jsonl ./host ./libwork.so",
            host_options);
    load_dump("out.jsonl");
    assert_int_equal(only_row("zone.begin", "library.work")->id, only_row("zone.end", NULL)->id);
    assert_int_equal(count_rows("message", "working on 41"), 1);
    assert_int_equal(count_rows("plot", "library.number"), 1);
}

TEST(test_a_library_with_a_copy_of_the_header_runs_in_a_host_without_flightrec)
{
    static const char *const ways[] = {"./libwork.so", "libwork.a", "libwork.a -static",
                                       "-DLOADS -ldl"};
    build_library();
    assert_string_equal(command(0, "readelf -d libwork.so | sed -n /flightrec/p"), "");
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        assert_string_equal(
            command(0, "cc" USER "/host.c -o host %s && ./host ./libwork.so", ways[way]), "");
    }
}

TEST(test_a_library_comes_alive_however_it_and_flightrec_are_linked)
{
    build_library();
    assert_library_records("./libwork.so" SHARED);
    assert_library_records("libwork.a" SHARED);
    assert_library_records("-fno-pic -no-pie libwork.a" SHARED);
    assert_library_records("-DLOADS -ldl" SHARED);
    assert_library_records("./libwork.so" STATIC);
    assert_library_records("libwork.a" STATIC);
    assert_library_records("-DLOADS -ldl -rdynamic" STATIC);
}

TEST(test_a_static_host_that_only_starts_has_every_call)
{
    command(0, "cc -DRECORDS -DLOADS -rdynamic" STRICT USER "/host.c -ldl -o host" STATIC);
    assert_string_equal(
        command(
            0,
            "nm -D --defined-only host | sed 's/.* //' | sort >present;"
            "cat " HEADERS "/flightrec*.h |"
            "sed -n 's/^FLR_API [^(]*\\(flr_[a-z0-9_]*\\)(.*/\\1/p' | sort | comm -13 present -"),
        "");
}

TEST(test_an_older_flightrec_gets_the_calls_that_it_has)
{
    build_library();
    command(0, "cc -shared -fPIC" STRICT USER "/older.c -o older.so && cc" USER
               "/host.c ./libwork.so -o host");
    assert_string_equal(command(0, "LD_PRELOAD=./older.so ./host"), "flow 1\n");
}

TEST(test_a_library_comes_alive_in_a_host_that_has_loaded_flightrec_globally)
{
    build_library();
    command(0, "cc" USER "/late_host.c -ldl -o host && FLIGHTREC_EXIT_DUMP=out.jsonl ./host " LIB
               "/libflightrec.so ./libwork.so");
    load_dump("out.jsonl");
    only_row("zone.begin", "library.work");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_the_whole_api_needs_no_library_and_records_once_it_is_preloaded),
        HOST_TEST(test_every_declared_call_has_an_optional_and_a_disabled_form),
        HOST_TEST(test_with_no_library_results_are_those_of_not_recording_and_start_says_enosys),
        HOST_TEST(test_flr_disable_wins),
        HOST_TEST(test_a_library_with_a_copy_of_the_header_runs_in_a_host_without_flightrec),
        HOST_TEST(test_a_library_comes_alive_however_it_and_flightrec_are_linked),
        HOST_TEST(test_a_static_host_that_only_starts_has_every_call),
        HOST_TEST(test_an_older_flightrec_gets_the_calls_that_it_has),
        HOST_TEST(test_a_library_comes_alive_in_a_host_that_has_loaded_flightrec_globally),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
