/* text_test.c: the crash path's own formatting, against the C library's. */
#include "recorder/text/decimal.h"
#include "recorder/text/print.h"
#include "runtime/base/text.h"
#include "tests/support/testing.h"

#include <float.h>
#include <iconv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static char room[512];

static const char *spell_f64(double value)
{
    struct flr_bytes text = FLR_BYTES_OVER(room);
    flr_put_f64(&text, value);
    return flr_bytes_string(&text);
}

TEST(test_doubles_are_short_and_always_look_like_doubles)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0.0, "0.0"},
                 {-0.0, "-0.0"},
                 {0.1, "0.1"},
                 {-19, "-19.0"},
                 {1200, "1200.0"},
                 {0.00025, "0.00025"},
                 {1e-7, "1.0e-7"},
                 {1e22, "1.0e22"},
                 {DBL_MAX, "1.7976931348623157e308"},
                 {DBL_TRUE_MIN, "5.0e-324"},
                 {0.1 + 0.2, "0.30000000000000004"}};
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        assert_string_equal(spell_f64(cases[index].value), cases[index].text);
    }
}

TEST(test_any_double_reads_back_as_itself)
{
    uint64_t seed = 1;
    for (int turn = 0; turn < 20000; turn++) {
        /* Powers of two have a nearer neighbour below. */
        uint64_t bits = turn < 2047 ? (uint64_t)turn << 52 : random_next(&seed);
        double value = 0;
        memcpy(&value, &bits, sizeof value);
        if (isfinite(value)) {
            double back = strtod(spell_f64(value), NULL);
            assert_memory_equal(&back, &value, sizeof value);
        }
    }
}

TEST(test_numbers_print_as_printf_would)
{
    uint64_t seed = 2;
    for (int turn = 0; turn < 5000; turn++) {
        uint64_t value = turn == 0 ? UINT64_C(1) << 63 : random_next(&seed) >> turn % 64;
        char expected[sizeof room];
        struct flr_bytes text = FLR_BYTES_OVER(room);
#define FORMAT                                                                                    \
    "%lu %ld %lx %d %03u %.*s 100%% ", value, (int64_t)value, value, (int)value, (unsigned)value, \
        turn % 5, "abc"
        int length = snprintf(expected, sizeof expected, FORMAT);
        snprintf(expected + length, sizeof expected - (size_t)length, "%lu%ld", value,
                 (int64_t)(0 - value));
        flr_print(&text, FORMAT);
        flr_put_u64(&text, value);
        flr_put_i64(&text, (int64_t)(0 - value));
        assert_string_equal(flr_bytes_string(&text), expected);
    }
}

TEST(test_text_that_does_not_fit_is_cut_and_still_ended)
{
    char small[8];
    struct flr_bytes text = FLR_BYTES_OVER(small);
    flr_print(&text, "%s%d", "0123456789", 1);
    assert_string_equal(flr_bytes_string(&text), "0123456");
    assert_true(text.full);
}

static bool iconv_accepts(iconv_t converter, struct flr_text text)
{
    char wide[256];
    char *from = (char *)text.bytes;
    char *to = wide;
    size_t from_left = text.length;
    size_t to_left = sizeof wide;
    return iconv(converter, &from, &from_left, &to, &to_left) != (size_t)-1;
}

TEST(test_utf8_is_judged_as_iconv_judges_it_and_mending_makes_it_valid)
{
    static const uint8_t edges[] = {0,    'a',  0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0,
                                    0xC1, 0xC2, 0xDF, 0xE0, 0xE1, 0xED, 0xEF, 0xF0, 0xF4, 0xF5};
    iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
    uint64_t seed = 3;
    for (int turn = 0; turn < 100000; turn++) {
        uint8_t bytes[4];
        for (size_t index = 0; index < sizeof bytes; index++) {
            bytes[index] = edges[random_below(&seed, sizeof edges)];
        }
        struct flr_text text = {(const char *)bytes, 1 + (uint32_t)turn % 4};
        struct flr_bytes mended = FLR_BYTES_OVER(room);
        flr_put_utf8(&mended, text);
        assert_int_equal(flr_is_utf8(text), iconv_accepts(converter, text));
        assert_int_equal(flr_is_utf8(text), flr_text_equal(text, flr_bytes_text(&mended)));
        assert_true(iconv_accepts(converter, flr_bytes_text(&mended)));
    }
    iconv_close(converter);
}

TEST(test_json_text_is_cut_between_escapes_and_characters)
{
    static const char *const by_limit[] = {"", "a", "a", "a\\\"", "a\\\"", "a\\\"\u00E9"};
    for (size_t limit = 0; limit <= 11; limit++) {
        char expected[32];
        struct flr_bytes text = FLR_BYTES_OVER(room);
        snprintf(expected, sizeof expected, "\"%s%s\"", by_limit[limit < 5 ? limit : 5],
                 limit == 11 ? "\\u001b" : "");
        assert_int_equal(flr_put_json_text(&text, flr_text_of("a\"\u00E9\033"), limit),
                         limit == 11);
        assert_string_equal(flr_bytes_string(&text), expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_doubles_are_short_and_always_look_like_doubles),
        cmocka_unit_test(test_any_double_reads_back_as_itself),
        cmocka_unit_test(test_numbers_print_as_printf_would),
        cmocka_unit_test(test_text_that_does_not_fit_is_cut_and_still_ended),
        cmocka_unit_test(test_utf8_is_judged_as_iconv_judges_it_and_mending_makes_it_valid),
        cmocka_unit_test(test_json_text_is_cut_between_escapes_and_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
