/* packing_test.c: the quick ways to store numbers and text, against slow and plain ones. */
#include "recorder/format/decode/expand.h"
#include "recorder/format/decode/jsonl.h"
#include "recorder/format/fields.h"
#include "recorder/text/store.h"
#include "runtime/base/system.h"
#include "runtime/base/text.h"
#include "tests/support/testing.h"

#include <stdio.h>
#include <stdlib.h>

static void assert_spells(uint64_t value, struct flr_recent_number *recent)
{
    char expected[32];
    uint8_t room[FLR_MAX_DIGITS + FLR_STORE_SLACK];
    snprintf(expected, sizeof expected, "%lu", value);
    *flr_store_decimal(room, value) = '\0';
    assert_string_equal((char *)room, expected);
    *flr_store_next_of_series(room, value, recent) = '\0';
    assert_string_equal((char *)room, expected);
}

TEST(test_numbers_of_every_length_are_spelled_as_printf_does_alone_and_in_a_series)
{
    struct flr_recent_number recent = {0};
    uint64_t seed = 1;
    for (uint64_t value = 0; value < 20100; value++) {
        assert_spells(value, &recent);
        assert_spells(value * 10001, &(struct flr_recent_number){0});
    }
    for (uint64_t power = 10, turn = 0; turn < 19; turn++, power *= 10) {
        assert_spells(power - 1, &recent);
        assert_spells(power, &recent);
    }
    assert_spells(UINT64_MAX, &recent);
    assert_spells(0, &recent);
    for (int turn = 0; turn < 50000; turn++) {
        uint64_t value = random_next(&seed) >> random_below(&seed, 64);
        assert_spells(value, &recent);
        assert_spells(value + random_below(&seed, 12000) - 6000, &recent);
    }
}

/* The text ends where its allocation does, so that a sanitizer sees any read past it. */
TEST(test_a_difference_of_any_length_is_stored_as_the_plain_varint_is)
{
    uint64_t seed = 1;
    for (unsigned turn = 0; turn < 64 * 20; turn++) {
        uint64_t power = FLR_BIT(turn % 64);
        uint64_t value = power - (turn < 64 * 3 ? turn / 64 : random_below(&seed, power));
        for (uint64_t sign = 0; sign < 2; sign++, value = 0 - value) {
            uint8_t quick[FLR_MAX_VARINT_BYTES];
            uint8_t plain[FLR_MAX_VARINT_BYTES];
            size_t size = (size_t)(flr_store_varint(plain, flr_fold_delta(value, 0)) - plain);
            assert_int_equal(flr_store_delta(quick, value, 0) - quick, size);
            assert_memory_equal(quick, plain, size);
        }
    }
}

TEST(test_text_is_plain_unless_any_byte_at_any_place_needs_an_escape)
{
    uint8_t room[32 + FLR_STORE_SLACK];
    for (uint32_t length = 1; length <= 20; length++) {
        char *text = malloc(length);
        for (uint32_t turn = 0; turn < 256 * length; turn++) {
            uint8_t byte = (uint8_t)turn;
            memset(text, turn % 3 == 0 ? ' ' : turn % 3 == 1 ? '#' : '~', length);
            text[turn / 256] = (char)byte;
            bool plain = byte >= ' ' && byte < 0x7F && byte != '"' && byte != '\\';
            assert_ptr_equal(flr_store_if_plain(room, (struct flr_text){text, length}),
                             plain ? room + length : NULL);
            assert_true(!plain || memcmp(room, text, length) == 0);
        }
        free(text);
    }
}

enum {
    TEXTS = 2000,
    LONGEST = 300
};

static char texts[TEXTS][LONGEST + 1];
static uint8_t packed[TEXTS * (LONGEST + 16)];

/* Returns the bytes for each text. */
static size_t pack_and_read_back(void)
{
    static struct flr_field_context context;
    struct flr_bytes bytes = FLR_BYTES_OVER(packed);
    struct flr_event event;
    flr_field_context_reset(&context);
    for (size_t index = 0; index < TEXTS; index++) {
        flr_event_reset(&event, FLR_KIND_MESSAGE);
        flr_event_set_text(&event, FLR_FIELD_TEXT, flr_text_of(texts[index]));
        flr_put_fields(&bytes, &context, &event, 0);
    }
    struct flr_cursor cursor = flr_cursor_over(packed, bytes.used);
    flr_field_context_reset(&context);
    for (size_t index = 0; index < TEXTS; index++) {
        flr_get_fields(&cursor, &context, &event, 0);
        assert_true(
            flr_text_equal(flr_event_text(&event, FLR_FIELD_TEXT), flr_text_of(texts[index])));
    }
    assert_false(bytes.full || cursor.bad || flr_cursor_has_more(&cursor));
    return bytes.used / TEXTS;
}

TEST(test_texts_that_share_any_part_of_a_stem_read_back_as_they_were)
{
    uint64_t seed = 1;
    for (size_t index = 1; index < TEXTS; index++) {
        const char *earlier = texts[index - 1 - random_below(&seed, flr_min(index, 3))];
        size_t stem = random_below(&seed, 4) == 0 ? strlen(earlier)
                                                  : random_below(&seed, strlen(earlier) + 1);
        size_t length = flr_min(stem + random_below(&seed, 3) * random_below(&seed, 150), LONGEST);
        memcpy(texts[index], earlier, stem);
        for (size_t at = stem; at <= length; at++) {
            texts[index][at] = (char)(at < length ? 'a' + random_below(&seed, 2) : 0);
        }
    }
    pack_and_read_back();
}

TEST(test_a_path_costs_its_own_ending_and_one_that_recurs_a_byte)
{
    for (size_t index = 0; index < TEXTS; index++) {
        snprintf(texts[index], sizeof texts[index], "/var/lib/service/objects/%04zu.db", index);
    }
    assert_int_equal(pack_and_read_back(),
                     8); /* the kind, two bytes of stem, and 1 + 4 of its own */
    for (size_t index = 0; index < TEXTS; index++) {
        snprintf(texts[index], sizeof texts[index], "GET /api/version/2/%s",
                 index % 2 ? "users" : "orders");
    }
    assert_int_equal(pack_and_read_back(), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            test_numbers_of_every_length_are_spelled_as_printf_does_alone_and_in_a_series),
        cmocka_unit_test(test_a_difference_of_any_length_is_stored_as_the_plain_varint_is),
        cmocka_unit_test(test_text_is_plain_unless_any_byte_at_any_place_needs_an_escape),
        cmocka_unit_test(test_texts_that_share_any_part_of_a_stem_read_back_as_they_were),
        cmocka_unit_test(test_a_path_costs_its_own_ending_and_one_that_recurs_a_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
