/* allocators_test.c: --malloc with the operators of C++, and with other allocators than glibc's. */
#include "tests/run/support.h"

#define COMPILE                                                                      \
    "c++ -std=c++17 -fsized-deallocation -w '" FLR_SOURCE_DIR "/tests/run/programs/" \
    "allocating.cpp' "
#define RUN "flightrec run --malloc -o out.jsonl "
#define JEMALLOC "libjemalloc.so.2"
#define TCMALLOC "libtcmalloc_minimal.so.4"
#define MIMALLOC "libmimalloc.so.2"

static void skip_without_allocators(void)
{
    if (strchr(command(0, "for name in " JEMALLOC " " TCMALLOC " " MIMALLOC "; do "
                          "test -e \"$(cc -print-file-name=$name)\" || echo -; done"),
               '-')) {
        SKIP("jemalloc, tcmalloc or mimalloc is not installed");
    }
}

/* The row that next has this one's address. */
static const struct row *next_at_address(const struct row *row)
{
    char address[32];
    snprintf(address, sizeof address, "%s", text_at(row, "/address"));
    while (++row < dump.rows + dump.count) {
        if (strcmp(text_at(row, "/address"), address) == 0) {
            return row;
        }
    }
    return NULL;
}

/* The program's sizes are 6464, 6528 and so on. Each is allocated once, and then freed once. */
static void assert_blocks(size_t expected)
{
    load_dump("out.jsonl");
    size_t count = 0;
    FOR_EACH_ROW (row) {
        uint64_t size = is_kind(row, "alloc") ? number_at(row, "/size") : 0;
        if (size > 6400 && size < 7400) {
            assert_int_equal(size, 6400 + 64 * ++count);
            const struct row *freed = next_at_address(row);
            assert_true(freed && is_kind(freed, "free"));
            assert_true(!next_at_address(freed) || is_kind(next_at_address(freed), "alloc"));
        }
    }
    assert_int_equal(count, expected);
    assert_int_equal(count_rows("app.info", "flightrec: unavailable: allocations"), 0);
}

TEST(test_each_form_of_new_and_delete_is_recorded_once_whatever_the_allocator)
{
    skip_without_allocators();
    static const char *const allocators[] = {"", JEMALLOC, TCMALLOC, MIMALLOC};
    command(0, COMPILE "-o lazy -Wl,-z,lazy; " COMPILE "-o bound -fno-plt -Wl,-z,now,-z,relro");
    for (size_t i = 0; i < COUNT_OF(allocators); i++) {
        command(0, "LD_PRELOAD=%s " RUN "./lazy operators", allocators[i]);
        assert_blocks(12);
        command(0, "LD_PRELOAD=%s " RUN "./bound operators", allocators[i]);
        assert_blocks(12);
    }
}

/* mimalloc is built as C, and so aborts where it should throw. */
TEST(test_a_new_handler_and_bad_alloc_work_and_their_own_blocks_are_recorded)
{
    skip_without_allocators();
    static const char *const allocators[] = {"", JEMALLOC, TCMALLOC};
    command(0, COMPILE "-o program");
    for (size_t i = 0; i < COUNT_OF(allocators); i++) {
        assert_string_equal(
            command(0, "LD_PRELOAD=%s " RUN "./program running_out 2>/dev/null", allocators[i]),
            "handled\ncaught\nrefused\n");
        assert_blocks(3);
    }
}

TEST(test_an_allocators_own_calls_are_recorded_and_are_not_there_without_it)
{
    skip_without_allocators();
    static const char *const allocators[] = {JEMALLOC, TCMALLOC, MIMALLOC};
    command(0, COMPILE "-o program -fPIE -pie");
    for (size_t i = 0; i < COUNT_OF(allocators); i++) {
        command(0, "LD_PRELOAD=%s " RUN "./program entry_points", allocators[i]);
        assert_blocks(4);
    }
    assert_string_equal(command(0, RUN "./program entry_points"), "none, and no error\n");
}

TEST(test_a_plugin_of_a_c_program_gets_the_operators_that_it_would_have_had)
{
    skip_without_allocators();
    command(0, COMPILE
            "-shared -fPIC -o plugin.so; " COMPILE "-shared -fPIC -DOWN_OPERATORS -o own.so; "
            "printf '#include <dlfcn.h>\\nint main(int c, char **v) { return ((int (*)(char *))"
            "dlsym(dlopen(v[1], RTLD_NOW), \"play\"))(\"operators\"); }' | cc -x c - -o host");
    command(0, RUN "./host ./plugin.so");
    assert_blocks(12);
    command(0, "LD_PRELOAD=" JEMALLOC " " RUN "./host ./plugin.so");
    assert_blocks(12);
    command(0, RUN "./host ./own.so; ! grep '\"size\":6464' out.jsonl");
}

TEST(test_a_plugin_that_another_thread_is_loading_at_the_start_is_not_harmed)
{
    skip_without_allocators();
    command(0, "set -- -D_GNU_SOURCE -I'" FLR_SOURCE_DIR "' '" FLR_SOURCE_DIR
               "/tests/run/programs/loading.c'; "
               "cc \"$@\" -rdynamic -o program; "
               "cc \"$@\" -DPLUGIN -shared -fPIC -fno-plt -Wl,-z,now,-z,relro -o plugin.so");
    assert_string_equal(command(0, "LD_PRELOAD=" JEMALLOC " " RUN "./program"), "loaded\n");
}

TEST(test_each_dump_says_when_the_executable_has_its_own_allocator)
{
    command(0, "echo 'void *__libc_malloc(unsigned long); "
               "void *malloc(unsigned long size) { return __libc_malloc(size); }' | cc -c -x c - "
               "-o own.o; " COMPILE
               "own.o -o program; flightrec run --malloc -o %%p.jsonl ./program forking");
    assert_string_equal(
        command(0,
                "for dump in *.jsonl; do flightrec postmortem $dump; done | tr -s ' \\n' ' ' | "
                "grep -o 'Unavailable: allocations (The allocator is in the executable' | wc -l"),
        "2\n");
    command(0, COMPILE "-DOWN_OPERATORS -o program; " RUN "./program entry_points");
    assert_has(command(0, "flightrec show memory out.jsonl"), "its own operator new");
    assert_has(
        command(0, "flightrec check out.jsonl"),
        "Grade: complete. No recorded event was lost. But not every allocation could be seen.");
}

/* Such an executable exports a stub under the function's name. */
TEST(test_an_executable_that_only_takes_the_address_of_malloc_is_not_said_to_have_its_own)
{
    command(0, "echo 'void *malloc(unsigned long); void *find(void) { return malloc; }' | "
               "cc -fno-pie -c -x c - -o find.o; " COMPILE "find.o -no-pie -o program; " RUN
               "./program operators");
    assert_blocks(12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_each_form_of_new_and_delete_is_recorded_once_whatever_the_allocator),
        HOST_TEST(test_a_new_handler_and_bad_alloc_work_and_their_own_blocks_are_recorded),
        HOST_TEST(test_an_allocators_own_calls_are_recorded_and_are_not_there_without_it),
        HOST_TEST(test_a_plugin_of_a_c_program_gets_the_operators_that_it_would_have_had),
        HOST_TEST(test_a_plugin_that_another_thread_is_loading_at_the_start_is_not_harmed),
        HOST_TEST(test_each_dump_says_when_the_executable_has_its_own_allocator),
        HOST_TEST(
            test_an_executable_that_only_takes_the_address_of_malloc_is_not_said_to_have_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
