/* building_test.c: switching a build from Tracy, and our interface beside Tracy's own. */
#include "tests/tracy/support.h"

#define OURS "'" FLR_SOURCE_DIR "/recorder/adapters/tracy/include'"
#define USER_DIR "'" FLR_SOURCE_DIR "/tests/tracy/user'"
#define C_SOURCE " " USER_DIR "/macros.c "
#define CPLUSPLUS_SOURCE " '" FLR_SOURCE_DIR "/tests/tracy/cplusplus/classes.cpp' "
#define C_SOURCE_0_14 " " USER_DIR "/macros_0_14.c "
#define CPLUSPLUS_SOURCE_0_14 " '" FLR_SOURCE_DIR "/tests/tracy/cplusplus/classes_0_14.cpp' "
#define STRICT " -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wundef -Werror "

#ifndef REAL_LIBRARY
#define REAL_INCLUDE_DIR ""
#define REAL_PATH ""
#else
#define REAL_PATH REAL_LIBRARY
#endif
#define REAL "'" REAL_INCLUDE_DIR "'"

TEST(test_a_moved_installation_serves_the_linker_alone_pkg_config_and_cmake)
{
    command(0, "cmake --install '" FLR_BIN_DIR
               "/../scripts/packaging' --prefix elsewhere && mv elsewhere prefix");
    assert_int_equal(count_files("prefix/include/tracy"), 0);
    command(0, "cc" C_SOURCE "-o plain -DTRACY_ENABLE -Iprefix/include/flightrec-tracy "
               "-Lprefix/lib -lflightrec-tracy -Wl,-rpath,\"$PWD/prefix/lib\"");
    assert_has(command(0, "readelf -d plain"), "[libflightrec-tracy.so.0]");
    command(0, "cc" C_SOURCE "-o configured $(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config "
               "--cflags --libs flightrec-tracy)");
    command(0, "cmake -S " USER_DIR
               " -B build -DCMAKE_PREFIX_PATH=\"$PWD/prefix\" && cmake --build build");
    static const char *const lines[] = {"./plain", "LD_LIBRARY_PATH=prefix/lib ./configured",
                                        "build/program"};
    for (size_t index = 0; index < COUNT_OF(lines); index++) {
        record(lines[index]);
        only_row("zone.begin", "red");
    }
    /* Tracy's examples include "Tracy.hpp" and "TracyC.h", without their folder. */
    command(0,
            "c++" CPLUSPLUS_SOURCE_0_14 "-o bare -pthread $(PKG_CONFIG_PATH=prefix/lib/pkgconfig "
            "pkg-config --cflags --libs flightrec-tracy)");
    record("LD_LIBRARY_PATH=prefix/lib ./bare");
    only_row("zone.begin", "level 1");
}

TEST(test_the_manuals_line_switches_a_meson_project_from_its_tracy_subproject)
{
    skip_without("meson");
    command(0,
            "cmake --install '" FLR_BIN_DIR "/../scripts/packaging' --prefix prefix; cp" C_SOURCE
            ".\n"
            "{ echo \"project('game', 'c')\"\n"
            "  grep -o 'meson.override_dependency[^`]*' '" FLR_SOURCE_DIR "/docs/tracy.md'\n"
            "  echo \"tracy = dependency('tracy', fallback: ['tracy', 'tracy_dep'])\"\n"
            "  echo \"executable('game', 'macros.c', dependencies: tracy)\"; } >meson.build\n"
            "PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig meson setup build; meson compile -C build");
    record("build/game");
    only_row("zone.begin", "red");
}

static void assert_compiles_cleanly(const char *c, const char *cplusplus)
{
    for (int enabled = 0; enabled < 2; enabled++) {
        command(0,
                "flags='-fsyntax-only" STRICT
                "%s'; %s -std=c11 $flags -I" OURS C_SOURCE C_SOURCE_0_14
                "; %s -std=c++11 $flags -I" OURS CPLUSPLUS_SOURCE CPLUSPLUS_SOURCE_0_14
                "; echo '#include <tracy/TracyC.h>' | %s -std=c++17 $flags -Wold-style-cast -I" OURS
                " -include tracy/Tracy.hpp -x c++ -",
                enabled ? "-DTRACY_ENABLE" : "", c, cplusplus, cplusplus);
    }
}

TEST(test_the_headers_compile_cleanly_with_the_systems_compiler)
{
    assert_compiles_cleanly("cc", "c++");
}

TEST(test_the_headers_compile_cleanly_with_clang)
{
    skip_without("clang++");
    assert_compiles_cleanly("clang", "clang++");
}

TEST(test_without_tracy_enable_a_program_needs_no_library)
{
    assert_string_equal(
        command(0, "cc -I" OURS C_SOURCE "-o c; c++ -pthread -I" OURS CPLUSPLUS_SOURCE
                   "-o cplusplus; ./c; ./cplusplus; nm c cplusplus | sed -n '/_tracy_/p'"),
        "");
}

TEST(test_a_zone_name_that_could_dangle_does_not_compile)
{
    assert_has(command(1,
                       "echo 'void f(const char *name) { ZoneScopedN(name); }' | c++ "
                       "-fsyntax-only -DTRACY_ENABLE -I" OURS " -include tracy/Tracy.hpp -x c++ -"),
               "use ZoneTransientN");
}

/* `lister` prints names for the thing in $it. Returns those that only Tracy's has. */
static const char *missing(const char *lister, const char *real, const char *ours)
{
    return command(0,
                   "list() { it=$1; %s | sort -u; }; list %s >real; list %s >ours; test \"$(wc -l "
                   "<real)\" -gt 50; comm -23 real ours",
                   lister, real, ours);
}

TEST(test_every_function_that_tracy_exports_or_declares_is_exported)
{
    need_real_tracy();
    const char *library = "'" FLR_BIN_DIR "/../lib/libflightrec-tracy.so'";
    assert_string_equal(
        missing("nm -D --defined-only \"$it\" | sed -n 's/.* T \\(___tracy_\\)/\\1/p'",
                "'" REAL_PATH "'", library),
        "");
    /* The header has those too that this build of the library leaves out. */
    assert_string_equal(command(0,
                                "sed -n 's/^TRACY_API[^(]*\\(___tracy_[A-Za-z_]*\\)(.*/\\1/p' " REAL
                                "/tracy/TracyC.h | sort -u >declared; grep -q fiber_enter "
                                "declared; comm -23 declared ours"),
                        "");
    assert_string_equal(
        command(0,
                "nm -D --defined-only %s | sed '/ ___tracy_[^@]*$/d; / flr_tracy_.*@@/d; / A /d'",
                library),
        "");
}

TEST(test_every_macro_and_colour_of_tracys_headers_is_in_ours)
{
    need_real_tracy();
    assert_string_equal(
        missing("cat \"$it\"/tracy/TracyC.h \"$it\"/tracy/Tracy.hpp \"$it\"/*.h "
                "\"$it\"/common/flightrec_*.h 2>/dev/null | sed "
                "-nE 's/^# *define ((Tracy|Zone|Frame|Lock|Shared)[A-Za-z]*).*/\\1/p'",
                REAL, OURS),
        "TracyCLockCtx\n"); /* a type, in both */
    assert_string_equal(
        missing("grep -oE '\\w+ = 0x\\w+' \"$it\"/common/TracyColor.hpp | tr A-F a-f", REAL, OURS),
        "");
}

TEST(test_cplusplus_compiled_against_tracys_own_header_fails_to_link)
{
    need_real_tracy();
    assert_has(command(1, "echo 'int main() { ZoneScoped; }' | c++ -DTRACY_ENABLE -I" REAL
                          " -include tracy/Tracy.hpp -x c++ - -L'" FLR_BIN_DIR
                          "/../lib' -lflightrec-tracy"),
               "undefined reference to `tracy::");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_moved_installation_serves_the_linker_alone_pkg_config_and_cmake),
        HOST_TEST(test_the_manuals_line_switches_a_meson_project_from_its_tracy_subproject),
        HOST_TEST(test_the_headers_compile_cleanly_with_the_systems_compiler),
        HOST_TEST(test_the_headers_compile_cleanly_with_clang),
        HOST_TEST(test_without_tracy_enable_a_program_needs_no_library),
        HOST_TEST(test_a_zone_name_that_could_dangle_does_not_compile),
        HOST_TEST(test_every_function_that_tracy_exports_or_declares_is_exported),
        HOST_TEST(test_every_macro_and_colour_of_tracys_headers_is_in_ours),
        HOST_TEST(test_cplusplus_compiled_against_tracys_own_header_fails_to_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
