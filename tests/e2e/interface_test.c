/* interface_test.c: what a user's compiler and linker see of the headers and the libraries. */
#include "tests/support/host.h"

#define SOURCE "'" FLR_SOURCE_DIR "'"
#define LIB "'" FLR_BIN_DIR "/../lib'"

/* Prints the names that a shared library defines, with their versions. */
#define EXPORTS "exports() { nm -D --defined-only \"$1\" | sed '/ A /d; s/.* //' | sort; }; "

static void assert_headers_compile_cleanly(const char *c, const char *cplusplus)
{
    static const char *const modes[] = {"", "-DFLR_OPTIONAL", "-DFLR_DISABLE"};
    for (size_t index = 0; index < COUNT_OF(modes); index++) {
        /* Each header alone, and then their macros in use. */
        command(0,
                "from=" SOURCE "; for header in \"$from\"/runtime/include/*.h "
                "\"$from\"/analyzer/include/*.h; do "
                "printf '#include \"%%s\"\\nint main(void) { return 0; }\\n' \"$header\" "
                ">\"$(basename \"$header\" .h).c\"; done; test -e flightrec_analyzer.c; "
                "for compiler in '%s -std=c11' '%s -std=c++17 -x c++'; do "
                "$compiler -fsyntax-only -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror %s "
                "-I\"$from/runtime/include\" -I\"$from/tests/nvtx/mock\" "
                "flightrec*.c \"$from/tests/e2e/user/whole_api.c\" || exit; done",
                c, cplusplus, modes[index]);
    }
}

TEST(test_the_headers_compile_cleanly_as_c11_and_cplusplus17_with_gcc)
{
    skip_without("g++");
    assert_headers_compile_cleanly("gcc", "g++");
}

TEST(test_the_headers_compile_cleanly_as_c11_and_cplusplus17_with_clang)
{
    skip_without("clang++");
    assert_headers_compile_cleanly("clang", "clang++");
}

#define INCLUDES "-I" SOURCE "/runtime/include -I" SOURCE "/tests/nvtx/mock "
#define NAMES_IN_C "two literals,suffix,chosen,main,array,pointer,later array,"
#define NAMES_IN_CPLUSPLUS                                                              \
    NAMES_IN_C "later pointer,table,array,constexpr,member,function,array,in_template," \
               "function,in_inline_function,plain,local,operator(),"

/* What a compiler takes for constant depends on the standard, and on whether it optimises. */
static const struct {
    const char *compiler;
    const char *names;
} dialects[] = {
    {"gcc -std=c11 -O0", NAMES_IN_C},
    {"gcc -std=c11 -O2", NAMES_IN_C},
    {"clang -ferror-limit=0 -std=c11 -O2", NAMES_IN_C},
    {"g++ -x c++ -std=c++11 -O0", NAMES_IN_CPLUSPLUS},
    {"g++ -x c++ -std=c++20 -O2", NAMES_IN_CPLUSPLUS "local,"},
    {"clang++ -ferror-limit=0 -x c++ -std=c++11 -O2", NAMES_IN_CPLUSPLUS},
    {"clang++ -ferror-limit=0 -x c++ -std=c++20 -O0", NAMES_IN_CPLUSPLUS "local,"},
};

TEST(test_every_kind_of_constant_is_taken_as_a_name)
{
    skip_without("g++");
    skip_without("clang++");
    for (size_t index = 0; index < COUNT_OF(dialects); index++) {
        assert_string_equal(
            command(0,
                    "%s -Wall -Wextra -Wpedantic -Werror -DFLR_OPTIONAL " INCLUDES SOURCE
                    "/tests/e2e/user/constant_names.c; "
                    "./a.out | tr '\\n' ,",
                    dialects[index].compiler),
            dialects[index].names);
    }
}

TEST(test_a_name_that_can_change_is_an_error_at_its_line_which_names_the_call_to_use)
{
    skip_without("g++");
    skip_without("clang++");
    command(0, "cp " SOURCE "/tests/e2e/user/run_time_names.c names.c");
    for (size_t index = 0; index < COUNT_OF(dialects); index++) {
        const char *compiler = dialects[index].compiler;
        command(1, "%s -w -fsyntax-only " INCLUDES "names.c 2>errors", compiler);
        command(0,
                "%s -w -E -P -C -DFLR_DISABLE " INCLUDES "names.c | grep -c 'refused \\*/' >count; "
                "grep -n 'refused \\*/' names.c | cut -d: -f1 | head -n \"$(cat count)\" >marked; "
                "grep -E '^names.c:[0-9:]* (error|note: in expansion of macro)' errors | "
                "cut -d: -f2 | sort -nu | diff marked -; grep -q flr_zone_begin_named errors",
                compiler);
    }
}

TEST(test_each_library_that_programs_link_has_a_versioned_soname)
{
    assert_has(command(0, "readelf -d " LIB "/libflightrec.so"), "soname: [libflightrec.so.0]");
    assert_has(command(0, "readelf -d " LIB "/libflightrec-tracy.so"),
               "soname: [libflightrec-tracy.so.0]");
    assert_has(command(0, "readelf -d " LIB "/libflightrec-analyzer.so"),
               "soname: [libflightrec-analyzer.so.0]");
}

TEST(test_the_export_map_has_all_that_the_code_marks_for_export_and_no_more)
{
    command(0, EXPORTS "readelf -sW " LIB "/libflightrec.a | "
                       "awk '$5 != \"LOCAL\" && $6 == \"DEFAULT\" && $7 != \"UND\" { print $8 }' | "
                       "sort >marked; grep -qx flr_start marked; exports " LIB "/libflightrec.so | "
                       "sed 's/@@FLIGHTREC_.*//' | sort | diff marked -");
}

TEST(test_a_symbol_has_a_public_version_exactly_if_a_public_header_names_it)
{
    command(0,
            EXPORTS "exports " LIB "/libflightrec.so >all; grep -q @@FLIGHTREC_PRIVATE all; "
                    "grep -ohE 'flr_[a-z0-9_]+' " SOURCE "/runtime/include/*.h | sort -u >named; "
                    "sed -n 's/@@FLIGHTREC_[0-9.]*$//p' all | sort >public; "
                    "sed 's/@.*//' all | sort | comm -12 named - | diff public -");
}

/* Any other name could capture a symbol of the program's. */
TEST(test_the_libraries_that_are_only_loaded_export_just_their_hooks)
{
    assert_string_equal(
        command(0, EXPORTS "exports \"$(cc -print-file-name=libc.so.6)\" | sed 's/@.*//' >allowed; "
                           "printf '%%s\\n' __asan_default_options InitializeInjectionNvtx2 "
                           "InitializeInjectionNvtxExtension "
                           ">>allowed; for library in " LIB "/libflightrec-run*.so " LIB
                           "/libflightrec-nvtx.so; do if [ -e \"$library\" ]; then "
                           "exports \"$library\"; fi; done | sed 's/@@GLIBC.*//' | "
                           "grep -vxFf allowed || true"),
        "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_the_headers_compile_cleanly_as_c11_and_cplusplus17_with_gcc),
        HOST_TEST(test_the_headers_compile_cleanly_as_c11_and_cplusplus17_with_clang),
        HOST_TEST(test_every_kind_of_constant_is_taken_as_a_name),
        HOST_TEST(test_a_name_that_can_change_is_an_error_at_its_line_which_names_the_call_to_use),
        HOST_TEST(test_each_library_that_programs_link_has_a_versioned_soname),
        HOST_TEST(test_the_export_map_has_all_that_the_code_marks_for_export_and_no_more),
        HOST_TEST(test_a_symbol_has_a_public_version_exactly_if_a_public_header_names_it),
        HOST_TEST(test_the_libraries_that_are_only_loaded_export_just_their_hooks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
