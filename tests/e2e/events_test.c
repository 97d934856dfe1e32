/* events_test.c: what each call leaves in a dump, through the shared library. */
#include "tests/support/dump.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    ZONE_LINE,
    THREAD,
    BEFORE_NS,
    AFTER_NS
};

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void use_every_call(void)
{
    start_recording();
    shared[THREAD] = (uint64_t)gettid();
    flr_thread_name("main");
    {
        shared[ZONE_LINE] = __LINE__ + 1;
        FLR_ZONE_AS(zone, "scoped");
        FLR_ZONE("inner");
        flr_zone_text(zone, "some text");
        flr_zone_value(zone, 42);
        flr_zone_color(zone, 0x123456);
        flr_zone_rename(zone, "renamed");
    }
    char name[] = "made at run time";
    flr_zone named = flr_zone_begin_named(name);
    name[0] = 'X';
    flr_zone explicit = FLR_ZONE_BEGIN("explicit");
    REQUIRE(named != 0 && explicit != 0 && named != explicit);
    flr_zone_end(named);
    flr_zone_end(explicit);
    flr_zone_end(flr_zone_begin_at(flr_site_intern("interned", "script", "main.lua", 7)));
    flr_message("hello");
    REQUIRE(flr_dump("a.jsonl") == 0 && flr_dump("a.flight") == 0);
}

static void assert_every_call_is_there(void)
{
    static const char *const kinds[] = {"thread.name", "zone.begin", "zone.begin", "zone.text",
                                        "zone.value",  "zone.color", "zone.name",  "zone.end",
                                        "zone.end",    "zone.begin", "zone.begin", "zone.end",
                                        "zone.end",    "zone.begin", "zone.end",   "message"};
    assert_int_equal(dump.recorded, COUNT_OF(kinds));
    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        assert_string_equal(dump.rows[index + 1].kind, kinds[index]);
        assert_int_equal(dump.rows[index + 1].thread, shared[THREAD]);
    }
    const struct row *zone = only_row("zone.begin", "scoped");
    assert_string_equal(text_at(zone, "/function"), "use_every_call");
    assert_string_equal(text_at(zone, "/file"), __FILE__);
    assert_int_equal(number_at(zone, "/line"), shared[ZONE_LINE]);
    assert_int_equal(only_row("zone.text", "some text")->id, zone->id);
    assert_int_equal(only_row("zone.name", "renamed")->id, zone->id);
    assert_int_equal(only_row("zone.value", NULL)->value, 42);
    assert_int_equal(number_at(only_row("zone.color", NULL), "/color"), 0x123456);
    assert_int_equal(dump.rows[8].id, only_row("zone.begin", "inner")->id);
    assert_int_equal(dump.rows[9].id, zone->id);
    assert_int_equal(dump.rows[12].id, only_row("zone.begin", "made at run time")->id);
    assert_int_equal(dump.rows[13].id, only_row("zone.begin", "explicit")->id);
    assert_string_equal(text_at(only_row("zone.begin", "interned"), "/file"), "main.lua");
    assert_int_equal(number_at(&dump.rows[0], "/flightrec/pid"), host.pid);
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/cause"), "api");
    assert_int_equal(count_rows("stop", NULL), 0);
    assert_grade("complete");
}

TEST(test_every_call_is_in_both_formats_with_either_clock)
{
    static const char *const settings[] = {"", "CLOCK=monotonic"};
    for (size_t index = 0; index < COUNT_OF(settings); index++) {
        host_run(use_every_call, settings[index]);
        load_dump("a.jsonl");
        assert_every_call_is_there();
        load_dump("a.flight");
        assert_every_call_is_there();
    }
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/clock"), "monotonic");
}

static void record_between_clock_reads(void)
{
    start_recording();
    for (size_t round = 0; round < 20; round++) {
        sleep_ms(round);
        shared[BEFORE_NS + 2 * round] = now_ns();
        flr_message("now");
        shared[AFTER_NS + 2 * round] = now_ns();
    }
}

TEST(test_times_are_clock_monotonic)
{
    const uint64_t tolerance_ns = 20000;
    host_run(record_between_clock_reads, "EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    for (size_t round = 0; round < 20; round++) {
        assert_in_range(dump.rows[1 + round].time_ns, shared[BEFORE_NS + 2 * round] - tolerance_ns,
                        shared[AFTER_NS + 2 * round] + tolerance_ns);
    }
    int64_t wall_s = ((int64_t)dump.rows[0].time_ns +
                      strtoll(text_at(&dump.rows[0], "/flightrec/wall_offset_ns"), NULL, 10)) /
                     1000000000;
    assert_in_range(wall_s, time(NULL) - 600, time(NULL) + 1);
}

static void record_awkward_text(void)
{
    static char text[100000];
    start_recording();
    for (int byte = 1; byte < 256; byte++) {
        text[byte - 1] = (char)byte;
    }
    flr_thread_name(text);
    flr_zone zone = flr_zone_begin_named(text);
    flr_zone_value(zone, UINT64_MAX);
    flr_zone_text(zone, NULL);
    flr_zone_end(zone);
    flr_message("\"quoted\" \\ cut \xE2\x82");
    memset(text, 1, sizeof text - 1);
    flr_zone_text(zone, text);
    for (size_t at = 0; at + 3 < sizeof text; at += 3) {
        memcpy(text + at, (const char[]){'\xE2', '\x82', '\xAC'}, 3);
    }
    flr_message(text);
    REQUIRE(flr_dump("a.jsonl") == 0 && flr_dump("a.flight") == 0);
}

TEST(test_any_text_gives_strict_json_and_long_text_is_cut_at_a_character)
{
    host_run(record_awkward_text, "");
    load_dump("a.jsonl");
    assert_int_equal(strlen(dump.rows[2].name), 127 + 128 * strlen("\uFFFD"));
    assert_string_equal(text_at(&dump.rows[1], "/flightrec/cut"), "true");
    assert_string_equal(text_at(&dump.rows[2], "/flightrec/cut"), "");
    assert_int_equal(dump.rows[3].value, INT64_MAX);
    assert_string_equal(text_at(&dump.rows[3], "/flightrec/exact/value_u64"),
                        "18446744073709551615");
    assert_string_equal(dump.rows[4].text, "(null)");
    assert_string_equal(dump.rows[6].text, "\"quoted\" \\ cut \uFFFD\uFFFD");
    assert_int_equal(strlen(dump.rows[7].text), 4000);
    assert_int_equal(strlen(dump.rows[8].text), 3999);
    assert_string_equal(text_at(&dump.rows[8], "/flightrec/cut"), "true");
    load_dump("a.flight");
    assert_int_equal(strlen(dump.rows[2].name), 127 + 128 * strlen("\uFFFD"));
}

static void call_everything(flr_zone zone)
{
    errno = EDOM;
    FLR_ZONE("scoped");
    flr_zone_end(flr_zone_begin_named("named"));
    flr_zone_text(zone, "stale");
    flr_zone_value(zone, 1);
    flr_zone_color(zone, 1);
    flr_zone_rename(zone, "stale");
    (flr_zone_end)(zone);
    flr_message("message");
    flr_thread_name("name");
    REQUIRE(errno == EDOM);
}

static void call_outside_a_recording(void)
{
    call_everything(0);
    flr_trigger("early");
    flr_stop();
    REQUIRE(FLR_ZONE_BEGIN("early") == 0 && flr_dump("none.jsonl") == -ESRCH && errno == EDOM);
    start_recording();
    flr_zone stale = FLR_ZONE_BEGIN("first recording");
    flr_stop();
    call_everything(stale);
    start_recording();
    call_everything(stale);
    REQUIRE(flr_dump("missing/a.jsonl") == -ENOENT && flr_dump("a.jsonl") == 0);
    flr_stop();
    REQUIRE(errno == EDOM);
}

TEST(test_calls_outside_a_recording_and_stale_handles_leave_nothing_and_keep_errno)
{
    host_run(call_outside_a_recording, "");
    load_dump("*.jsonl");
    assert_int_equal(dump.recorded, 6);
    assert_int_equal(count_rows("zone.begin", "scoped"), 1);
    assert_int_equal(count_files("regions/*"), 0);
}

enum {
    MANY_SITES = 70000
};

static void use_too_many_sites(void)
{
    static flr_site sites[MANY_SITES];
    start_recording();
    for (uint32_t index = 0; index < MANY_SITES; index++) {
        sites[index] = (flr_site){.name = "many", .line = index + 1};
        flr_zone_begin_at(&sites[index]);
        if (index == MANY_SITES - 10) {
            sleep_ms(50);
        }
    }
}

TEST(test_past_the_cap_on_sites_names_still_read_right_and_the_overflow_is_counted)
{
    host_run(use_too_many_sites, "EXIT_DUMP=a.jsonl WINDOW=10ms");
    load_dump("a.jsonl");
    assert_int_equal(dump.recorded, MANY_SITES);
    const struct row *last = row_with("/flightrec/ledger") - 1;
    assert_string_equal(last->name, "many");
    assert_int_equal(number_at(last, "/line"), MANY_SITES);
    assert_int_equal(
        number_at(row_with("/flightrec/recorder"), "/flightrec/recorder/site_overflows"),
        MANY_SITES - 65535);
}

static void reuse_a_site(void)
{
    start_recording();
    for (int load = 0; load < 100; load++) {
        char *name = strdup(load % 2 == 0 ? "first plugin" : "second plugin");
        flr_site site = {.name = name, .line = 1};
        flr_zone_end(flr_zone_begin_at(&site));
        memset(name, 'X', strlen(name));
        free(name);
    }
}

TEST(test_site_text_is_copied_and_the_same_content_takes_one_entry)
{
    host_run(reuse_a_site, "EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_int_equal(count_rows("zone.begin", "first plugin"), 50);
    assert_int_equal(count_rows("zone.begin", "second plugin"), 50);
    assert_int_equal(number_at(row_with("/flightrec/recorder"), "/flightrec/recorder/sites"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_every_call_is_in_both_formats_with_either_clock),
        HOST_TEST(test_times_are_clock_monotonic),
        HOST_TEST(test_any_text_gives_strict_json_and_long_text_is_cut_at_a_character),
        HOST_TEST(test_calls_outside_a_recording_and_stale_handles_leave_nothing_and_keep_errno),
        HOST_TEST(test_past_the_cap_on_sites_names_still_read_right_and_the_overflow_is_counted),
        HOST_TEST(test_site_text_is_copied_and_the_same_content_takes_one_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
