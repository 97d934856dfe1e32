/* log_test.c: FLR_LOG against printf, and the zone switch. */
#include "tests/support/dump.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <wchar.h>

/* Each is logged twice, since a site's first use takes another path, and then printed. */
#define BOTH(...)                                       \
    do {                                                \
        char printed[4096];                             \
        for (int use = 0; use < 2; use++) {             \
            errno = ENOENT;                             \
            FLR_LOG(__VA_ARGS__);                       \
        }                                               \
        snprintf(printed, sizeof printed, __VA_ARGS__); \
        flr_message(printed);                           \
    } while (0)

static void assert_logs_match_what_was_printed(size_t least)
{
    assert_true(dump.recorded >= 3 * least && dump.recorded % 3 == 0);
    for (const struct row *row = dump.rows + 1; !row->ours; row += 3) {
        assert_string_equal(row[0].text, row[2].text);
        assert_string_equal(row[1].text, row[2].text);
        assert_null(strstr(row[1].line, "\"cut\""));
    }
}

static void log_many_formats(void)
{
    char *page = mmap(NULL, 2 * 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *unended = memset(page + 65536 - 3, 'u', 3);
    char changing[] = "as it was";
    struct {
        int field : 3;
        bool flag;
    } bits = {-2, true};
    mprotect(page + 65536, 65536, PROT_NONE);
    start_recording();
    BOTH("no arguments, 100%%");
    BOTH("%d %i %u %x %X %o %c", -1, INT32_MIN, UINT32_MAX, 0xBEEFU, 0xBEEFU, 8U, 'c');
    BOTH("%hhd %hhu %hd %hu", (signed char)-128, (unsigned char)255, (short)-300,
         (unsigned short)65535);
    BOTH("%ld %llu %zu %zd %td %jd", INT64_MIN, ~0ULL, SIZE_MAX, (ssize_t)-1, (ptrdiff_t)-2,
         (intmax_t)3);
    BOTH("[%s] [%s] [%8s] [%-8s] [%s]", "", "12345678", "ab", "ab", "caf\u00E9 and nine");
    BOTH("[%.3s] [%.*s] [%*d] [%*d] [%.*f]", unended, 2, unended, 5, 1, -5, 2, -1, 0.5);
    BOTH("%p %p %20p", (void *)page, NULL, (void *)page);
    BOTH("%f %e %g %a %.0f %.0f %G %F", 1.5, -0.0, 1e-5, 0.1, 0.5, 1.5, (double)INFINITY,
         (double)NAN);
    BOTH("%f %.300e %Lf", DBL_MAX, DBL_TRUE_MIN, 2.25L);
    BOTH("%m, %ls, %lc, %.2ls", L"wide", (wint_t)'w', L"wide");
    BOTH("%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%g", 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5, 6,
         7, 8, 9, 0.5);
    BOTH("%d %d %g %*d %s", bits.field, bits.flag, 0.1F, 4, 2, changing);
    BOTH("%s", changing);
    changing[0] = 'X';
    write_to_bad_address();
}

TEST(test_a_crash_dump_formats_each_log_as_printf_would_have)
{
    host_run_to_signal(log_many_formats, "", SIGSEGV);
    load_crash_dump(SIGSEGV);
    assert_logs_match_what_was_printed(13);
    assert_string_equal(text_at(&dump.rows[1], "/function"), "log_many_formats");
}

enum {
    RANDOM_FORMATS = 4000
};

static void make_format(char *format, uint64_t *seed, bool real)
{
    *format++ = '%';
    for (const char *flag = "-+ #0"; *flag; flag++) {
        *format = *flag;
        format += random_below(seed, 4) == 0;
    }
    format += random_below(seed, 2) ? sprintf(format, "%lu", 1 + random_below(seed, 30)) : 0;
    format += random_below(seed, 2) ? sprintf(format, ".%lu", random_below(seed, 25)) : 0;
    sprintf(format, "%s%c", real ? "" : "l",
            real ? "fFeEgGaA"[random_below(seed, 8)] : "diouxX"[random_below(seed, 6)]);
}

static double random_real(uint64_t *seed)
{
    uint64_t bits = random_next(seed);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    /* Eighths fall on the ties of rounding. */
    double others[] = {value, (double)(bits % 2000) / 8, (double)(bits % 1000003) / 1e4, 0.0};
    return others[random_below(seed, 13) / 4];
}

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

static void log_random_formats(void)
{
    uint64_t seed = 7;
    start_recording();
    for (int turn = 0; turn < RANDOM_FORMATS; turn++) {
        char format[32];
        char printed[512];
        double real = random_real(&seed);
        uint64_t integer = random_next(&seed) >> turn % 64 >> (turn % 7 == 0 ? 8 : 0);
        make_format(format, &seed, turn % 3 != 0);
        flr_site site = {.name = format};
        for (int use = 0; use < 2; use++) {
            flr_log_(&site, &(uint64_t){turn % 3 != 0 ? flr_bits_(real) : integer}, 1);
        }
        turn % 3 != 0 ? snprintf(printed, sizeof printed, format, real)
                      : snprintf(printed, sizeof printed, format, integer);
        flr_message(printed);
    }
}

TEST(test_random_conversions_match_printf)
{
    host_run(log_random_formats, "EXIT_DUMP=a.flight");
    load_dump("a.flight");
    assert_logs_match_what_was_printed(RANDOM_FORMATS);
}

static void log_too_much(void)
{
    static char text[10000];
    const char *volatile nothing = NULL;
    int untouched = 7;
    memset(text, 'x', sizeof text - 1);
    start_recording();
    for (int use = 0; use < 2; use++) {
        FLR_LOG("%s then %d", text, 1);
        FLR_LOG("%*d", 1000000, 1);
        FLR_LOG("%s%n|%ls", nothing, &untouched, L"\u20AC");
        FLR_LOG("%2$d %1$d", 1, 2);
    }
    FLR_LOG("%d", untouched++);
    REQUIRE(untouched == 8);
}

TEST(test_a_log_that_is_too_long_is_cut_and_odd_conversions_do_no_harm)
{
    host_run(log_too_much, "EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    for (const struct row *row = dump.rows + 1; row < dump.rows + 9; row += 4) {
        assert_int_equal(strspn(row[0].text, "x"), 4000);
        assert_int_equal(strspn(row[1].text, " "), 4000);
        assert_string_equal(text_at(&row[0], "/flightrec/cut"), "true");
        assert_string_equal(text_at(&row[1], "/flightrec/cut"), "true");
        assert_string_equal(row[2].text, "(null)|\u20AC");
        assert_string_equal(row[3].text, "%2$d %1$d");
    }
}

static void use_each_zone(void)
{
    for (int use = 0; use < 2; use++) {
        FLR_ZONE_AS(zone, "net.read");
        flr_zone_value(zone, 1);
        FLR_ZONE("db.query");
        flr_zone_end(flr_zone_begin_named("net.write"));
        flr_zone_end(flr_zone_begin_at(flr_site_intern("caf\u00E9", NULL, NULL, 0)));
    }
}

static const char *const switches[][2] = {{"*,-net.*", "db.query caf\u00E9 "},
                                          {"net.*", "net.read net.write "},
                                          {" -*.* , *.w* ", "net.write caf\u00E9 "},
                                          {"caf?,*e*d", "net.read caf\u00E9 "},
                                          {"-*", ""},
                                          {"net", ""},
                                          {"*", "net.read db.query net.write caf\u00E9 "}};

static void switch_while_running(void)
{
    start_recording();
    use_each_zone();
    for (size_t index = 1; index < COUNT_OF(switches); index++) {
        REQUIRE(flr_enable(switches[index][0]) == 0 && flr_enable("a,,b") == -EINVAL);
        use_each_zone();
    }
}

TEST(test_zones_switch_by_name_while_running_and_each_change_is_in_the_dump)
{
    host_run(switch_while_running, "ENABLE=*,-net.* EXIT_DUMP=a.jsonl");
    assert_int_equal(lines_saying("flr_enable(\"a,,b\")"), COUNT_OF(switches) - 1);
    load_dump("a.jsonl");
    const struct row *row = dump.rows + 1;
    for (size_t index = 0; index < COUNT_OF(switches); index++) {
        char expected[256];
        char found[256] = "";
        assert_string_equal(row->text + strlen("zones enabled: "), switches[index][0]);
        for (row++; !is_kind(row, "app.info"); row++) {
            if (is_kind(row, "zone.begin")) {
                snprintf(found + strlen(found), sizeof found - strlen(found), "%s ", row->name);
            }
        }
        snprintf(expected, sizeof expected, "%s%s", switches[index][1], switches[index][1]);
        assert_string_equal(found, expected);
    }
    assert_int_equal(count_rows("zone.end", NULL), count_rows("zone.begin", NULL));
    assert_int_equal(count_rows("zone.value", NULL), count_rows("zone.begin", "net.read"));
}

static void *use_zones_until_told(void *unused)
{
    for (; shared[0] == 0; shared[1]++) {
        FLR_ZONE("flickers");
        FLR_ZONE("never");
        flr_zone_end(flr_zone_begin_named("never"));
        sched_yield();
    }
    return unused;
}

static void switch_under_load(void)
{
    REQUIRE(flr_enable("-never") == 0);
    start_recording();
    pthread_t thread = start_thread(use_zones_until_told, 0);
    for (uint64_t turn = 0; turn < 200; turn++) {
        flr_enable(turn % 2 ? "flickers" : "*,-flick*,-never");
        for (uint64_t seen = shared[1]; turn % 20 == 1 && shared[1] < seen + 2;) {
            sched_yield();
        }
    }
    shared[0] = 1;
    pthread_join(thread, NULL);
}

TEST(test_a_zone_that_is_open_when_switched_off_still_ends_and_no_mix_of_two_settings_is_seen)
{
    host_run(switch_under_load, "EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_true(count_rows("zone.begin", "flickers") >= 10);
    assert_int_equal(count_rows("zone.begin", "never"), 0);
    assert_int_equal(count_rows("zone.end", NULL), count_rows("zone.begin", NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_crash_dump_formats_each_log_as_printf_would_have),
        HOST_TEST(test_random_conversions_match_printf),
        HOST_TEST(test_a_log_that_is_too_long_is_cut_and_odd_conversions_do_no_harm),
        HOST_TEST(test_zones_switch_by_name_while_running_and_each_change_is_in_the_dump),
        HOST_TEST(
            test_a_zone_that_is_open_when_switched_off_still_ends_and_no_mix_of_two_settings_is_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
