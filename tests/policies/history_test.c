/* history_test.c: what each kind of dump keeps of a window that the buffer cannot hold. */
#include "tests/support/dump.h"
#include "tests/support/stepped.h"

#include <signal.h>
#include <stdlib.h>

#define SETTINGS "BUFFER=2M SWEEP=off"

enum {
    SECONDS = 32,
    STALL_SECOND = 6,
    REQUESTS_PER_SECOND = 4000
};

enum {
    ENDING,
    ANNOTATIONS,
    COURSE,
    HANDLE
};

enum course {
    IN_ONE_CHUNK,
    ACROSS_CHECKPOINTS,
    STILL_OPEN
};

enum ending {
    BY_EXIT,
    BY_CRASH,
    BY_KILL
};

static flr_lock table;

static void serve(uint64_t number, uint64_t work_ns)
{
    FLR_ZONE("request");
    flr_flow(number + 1);
    step_clock(work_ns);
    flr_lock_waiting(table);
    flr_lock_obtained(table);
    FLR_LOG("served %lu", number);
    flr_plot_int("queue", (int64_t)(number % 50));
    step_clock(work_ns / 10);
    flr_lock_released(table);
}

static void serve_for_a_second(void)
{
    static uint64_t served;
    for (int request = 0; request < REQUESTS_PER_SECOND; request++) {
        serve(served++, 10000);
        step_clock(FLR_NS_PER_S / REQUESTS_PER_SECOND - 11000);
        if (request % 200 == 0) {
            flood_with_text(50 * FLR_KIB);
        }
    }
}

/* A request waits 150 ms for a lock that a fiber holds while it compacts. */
static void stall(void)
{
    flr_fiber holder = flr_fiber_create("compactor", 0);
    flr_fiber_enter(holder);
    flr_zone compaction = FLR_ZONE_BEGIN("compact");
    flr_lock_obtained(table);
    flr_fiber_leave(holder);
    FLR_ZONE_AS(request, "request");
    flr_zone_text(request, "GET /slow");
    step_clock(MS(50));
    FLR_ZONE("lookup");
    flr_lock_waiting(table);
    pass_time(MS(150));
    flr_fiber_enter(holder);
    flr_lock_released(table);
    flr_zone_end(compaction);
    flr_fiber_leave(holder);
    flr_lock_obtained(table);
    flr_lock_released(table);
}

static void serve_and_end(void)
{
    start_stepped();
    table = FLR_LOCK_ANNOUNCE("table");
    for (int second = 0; second < SECONDS; second++) {
        FLR_LOG("heartbeat %d", second);
        flr_frame_mark("epoch");
        if (second == STALL_SECOND) {
            stall();
        }
        serve_for_a_second();
    }
    if (shared[ENDING] != BY_EXIT) {
        raise(shared[ENDING] == BY_CRASH ? SIGABRT : SIGKILL);
    }
}

static uint64_t totals_count(const char *kind, const char *name)
{
    uint64_t count = 0;
    FOR_EACH_ROW (row) {
        if (row->ours && strcmp(text_at(row, "/flightrec/totals/of"), kind) == 0 &&
            strcmp(text_at(row, "/flightrec/totals/name"), name) == 0) {
            assert_string_equal(text_at(row, "/flightrec/totals/partial"), "");
            count += number_at(row, "/flightrec/totals/count");
        }
    }
    return count;
}

static void assert_has_the_whole_window(const char *pattern)
{
    load_dump(pattern);
    assert_grade("window");
    for (int second = 0; second < SECONDS; second++) {
        char text[32];
        snprintf(text, sizeof text, "heartbeat %d", second);
        assert_int_equal(count_rows("message", text), 1);
    }
    assert_int_equal(count_rows("frame", "epoch"), SECONDS);
    assert_string_equal(text_at(only_row("zone.text", "GET /slow"), "/flightrec/history"), "true");
    assert_int_equal(totals_count("zone", "request"), SECONDS * REQUESTS_PER_SECOND + 1);
    assert_int_equal(totals_count("wait", ""), SECONDS * REQUESTS_PER_SECOND + 1);
    assert_int_equal(totals_count("hold", ""), SECONDS * REQUESTS_PER_SECOND + 2);
    assert_int_equal(totals_count("plot", "queue"), SECONDS * REQUESTS_PER_SECOND);
    assert_int_equal(totals_count("frame", "epoch"), SECONDS - 1);
    assert_has(command(0, "flightrec show locks %s --format jsonl | grep history_wait", pattern),
               "\"holder_zone\":\"compact\"");
    assert_has(command(0, "flightrec show outliers %s --name request", pattern), "200 ms");
}

TEST(test_a_dump_at_exit_has_the_quiet_and_the_slow_of_the_whole_window)
{
    host_run(serve_and_end, SETTINGS " EXIT_DUMP=a.flight");
    assert_has_the_whole_window("a.flight");
}

TEST(test_so_has_a_crash)
{
    shared[ENDING] = BY_CRASH;
    host_run_to_signal(serve_and_end, SETTINGS, SIGABRT);
    assert_has_the_whole_window("*-crash.*");
}

TEST(test_so_has_a_recovered_dump)
{
    shared[ENDING] = BY_KILL;
    host_run_to_signal(serve_and_end, SETTINGS, SIGKILL);
    command(0, "FLIGHTREC_REGION_DIR=regions flightrec recover -o .");
    assert_has_the_whole_window("*-recovered.*");
}

TEST(test_the_buffer_that_check_advises_holds_the_window)
{
    host_run(serve_and_end, SETTINGS " EXIT_DUMP=a.flight");
    char settings[128];
    const char *advice = strstr(command(0, "flightrec check a.flight"), "FLIGHTREC_BUFFER=");
    assert_non_null(advice);
    unsigned long mebibytes = strtoul(advice + strlen("FLIGHTREC_BUFFER="), NULL, 10);
    assert_in_range(mebibytes, 36, 60);
    snprintf(settings, sizeof settings, "BUFFER=%luM SWEEP=off EXIT_DUMP=b.flight", mebibytes);
    host_run(serve_and_end, settings);
    assert_has(command(0, "flightrec check b.flight"), "Grade: complete");
}

/* A request is eight events. */
static void serve_two_million_events_a_second(void)
{
    start_stepped();
    table = FLR_LOCK_ANNOUNCE("table");
    for (uint64_t turn = 0; turn < SECONDS * UINT64_C(250000); turn++) {
        if (turn % 250000 == 0) {
            char text[48];
            snprintf(text, sizeof text, "heartbeat %lu", turn / 250000);
            flr_message(text);
        }
        if (turn == STALL_SECOND * UINT64_C(250000)) {
            FLR_ZONE("hiccup");
            pass_time(MS(200));
        }
        serve(turn, 2000);
        step_clock(1800);
        if (turn % 1000 == 0) {
            wait_until_drained();
        }
    }
}

TEST(test_the_default_buffer_keeps_the_quiet_and_the_slow_at_two_million_events_a_second)
{
    host_run(serve_two_million_events_a_second, "EXIT_DUMP=a.flight");
    assert_int_equal(
        strtoul(command(0, "flightrec show messages a.flight | grep -c heartbeat"), NULL, 10),
        SECONDS);
    assert_has(command(0, "flightrec show outliers a.flight --name hiccup"), "200 ms");
    assert_has(
        command(
            0,
            "flightrec show zones a.flight --name request --last 1m --format jsonl | grep _totals"),
        "\"count\":8000000,");
}

static void tick_for_two_hours(void)
{
    start_stepped();
    for (int second = 0; second < 7200; second++) {
        FLR_LOG("secret %d", second);
        flr_zone zone = FLR_ZONE_BEGIN("tick");
        uint64_t length_ns = second < 7200 - 300 ? MS(1) : MS(10);
        step_clock(length_ns);
        flr_zone_end(zone);
        step_clock(FLR_NS_PER_S - length_ns);
        step_thread(FLR_ROLE_DRAIN);
    }
}

TEST(test_totals_go_back_an_hour_and_events_only_the_window)
{
    host_run(tick_for_two_hours, "SWEEP=off EXIT_DUMP=a.flight");
    load_dump("a.flight");
    assert_in_range(totals_count("zone", "tick"), 3600, 3662);
    assert_in_range(count_rows("message", NULL), 30, 34);
    assert_in_range(count_rows("app.info", "flightrec: totals"), 90, 100);
    assert_has(command(0, "flightrec postmortem a.flight"), "\"tick\" has been 10 times slower");
}

static void lose_some(void)
{
    start_stepped();
    table = FLR_LOCK_ANNOUNCE("table");
    serve_for_a_second();
    pass_time(MS(2000));
    flr_frame_mark(NULL);
    record_zones(1000000);
    for (int second = 0; second < 6; second++) {
        serve_for_a_second();
    }
    flr_frame_mark(NULL);
}

TEST(test_totals_of_a_time_in_which_events_were_lost_are_partial_and_no_others)
{
    host_run(lose_some, SETTINGS " EXIT_DUMP=a.flight");
    load_dump("a.flight");
    uint64_t counts[2] = {0};
    FOR_EACH_ROW (row) {
        assert_string_not_equal(row->ours ? text_at(row, "/flightrec/totals/of") : "", "frame");
        if (row->ours && strcmp(text_at(row, "/flightrec/totals/name"), "request") == 0) {
            counts[*text_at(row, "/flightrec/totals/partial") != '\0']++;
        }
    }
    assert_in_range(counts[true], 1, 3);
    assert_in_range(counts[false], 5, 8);
}

static bool has_partial_totals(const char *kind, const char *name)
{
    bool has = false;
    FOR_EACH_ROW (row) {
        has |= row->ours && strcmp(text_at(row, "/flightrec/totals/of"), kind) == 0 &&
               strcmp(text_at(row, "/flightrec/totals/name"), name) == 0 &&
               *text_at(row, "/flightrec/totals/partial") != '\0';
    }
    return has;
}

static void lose_a_rare_zone(void)
{
    start_stepped();
    for (int turn = 0; turn < 3; turn++) {
        flr_zone_end(FLR_ZONE_BEGIN("rare"));
        record_zones(turn == 1 ? 1000000 : 0);
        pass_time(MS(4000));
    }
    flood_with_text(3 * FLR_MIB);
}

TEST(test_a_source_that_lost_all_of_a_second_has_partial_totals)
{
    host_run(lose_a_rare_zone, SETTINGS " EXIT_DUMP=a.flight");
    load_dump("a.flight");
    assert_true(has_partial_totals("zone", "rare"));
    assert_has(
        command(0, "flightrec show zones a.flight --name rare --format jsonl | grep _totals"),
        "\"partial\":true");
}

static void wait_for_many_locks(void)
{
    start_stepped();
    for (flr_lock lock = 1; lock <= 500; lock++) {
        flr_lock_waiting(lock);
    }
    flood_with_text(3 * FLR_MIB);
    step_clock(MS(2000));
    flr_lock_waiting(500 + 1);
    for (flr_lock lock = 1; lock <= 500 + 1; lock++) {
        flr_lock_obtained(lock);
    }
}

TEST(test_totals_are_partial_where_the_region_had_no_room_for_every_open_wait)
{
    host_run(wait_for_many_locks, SETTINGS " EXIT_DUMP=a.flight");
    load_dump("a.flight");
    assert_true(has_partial_totals("wait", ""));
}

/* Its texts and values are numbered from 0. */
static void annotate_a_slow_zone(void)
{
    start_stepped();
    flr_zone zone = FLR_ZONE_BEGIN("batch");
    for (uint64_t number = 0; number < shared[ANNOTATIONS]; number++) {
        char text[48];
        snprintf(text, sizeof text, "%lu is the step", number);
        flr_zone_text(zone, text);
        flr_zone_value(zone, number);
        flr_zone_rename(zone, number + 1 < shared[ANNOTATIONS] ? "unfinished" : "finished");
        flr_zone_color(zone, (uint32_t)number + 1);
        step_clock(MS(1));
        if (shared[COURSE] != IN_ONE_CHUNK) {
            flood_with_text(40 * FLR_KIB);
        }
    }
    if (shared[COURSE] != STILL_OPEN) {
        flr_zone_end(zone);
    }
    step_clock(MS(1));
    flood_with_text(3 * FLR_MIB);
}

static void assert_annotations_are_kept(uint64_t count, enum course course)
{
    shared[ANNOTATIONS] = count;
    shared[COURSE] = course;
    command(0, "rm -f a.flight");
    host_run(annotate_a_slow_zone, SETTINGS " EXIT_DUMP=a.flight");
    load_dump("a.flight");
    uint64_t kept = flr_min(count, 64);
    uint64_t places[2] = {0};
    FOR_EACH_ROW (row) {
        bool is_text = is_kind(row, "zone.text");
        if (is_text || is_kind(row, "zone.value")) {
            uint64_t place = places[is_text]++;
            assert_int_equal(is_text ? strtoull(row->text, NULL, 10) : row->value,
                             place + 1 < kept ? place : count - 1);
        }
    }
    assert_int_equal(places[false], kept);
    assert_int_equal(places[true], kept);
    assert_string_equal(only_row("zone.name", NULL)->name, "finished");
    assert_int_equal(number_at(only_row("zone.color", NULL), "/color"), count);
}

TEST(test_a_slow_zone_keeps_all_its_texts_and_values_and_its_last_name_and_colour)
{
    for (enum course course = IN_ONE_CHUNK; course <= STILL_OPEN; course++) {
        assert_annotations_are_kept(64, course);
    }
}

TEST(test_past_the_bound_it_keeps_the_first_ones_and_the_last)
{
    assert_annotations_are_kept(70, IN_ONE_CHUNK);
    assert_annotations_are_kept(70, ACROSS_CHECKPOINTS);
}

static void *begin_for_main(void *first)
{
    flr_zone_end((uintptr_t)first);
    flr_zone zone = FLR_ZONE_BEGIN("handed over");
    flr_zone_text(zone, "from the first thread");
    shared[HANDLE] = zone;
    return NULL;
}

/* Each thread ends a zone of the other's, so the drainer takes the main one's track first. */
static void finish_a_slow_zone_of_another_thread(void)
{
    start_stepped();
    flr_zone first = FLR_ZONE_BEGIN("first");
    wait_until_drained();
    pthread_join(start_thread(begin_for_main, first), NULL);
    step_clock(MS(5));
    flr_zone_text(shared[HANDLE], "from the second thread");
    step_clock(MS(5));
    if (shared[COURSE] != STILL_OPEN) {
        flr_zone_end(shared[HANDLE]);
    }
    step_clock(MS(1));
    flood_with_text(3 * FLR_MIB);
}

TEST(test_a_zone_that_changes_threads_within_a_pass_keeps_the_texts_of_both)
{
    for (; shared[COURSE] <= STILL_OPEN; shared[COURSE] += STILL_OPEN) {
        command(0, "rm -f a.flight");
        host_run(finish_a_slow_zone_of_another_thread, SETTINGS " EXIT_DUMP=a.flight");
        load_dump("a.flight");
        uint64_t id = only_row("zone.begin", "handed over")->id;
        assert_int_equal(only_row("zone.text", "from the first thread")->id, id);
        assert_int_equal(only_row("zone.text", "from the second thread")->id, id);
        assert_int_equal(totals_count("zone", "handed over"), shared[COURSE] != STILL_OPEN);
    }
}

static void leave_many_annotated_zones_open(void)
{
    start_stepped();
    for (int zones = 0; zones < 800; zones++) {
        flr_zone zone = FLR_ZONE_BEGIN("open");
        for (uint64_t value = 0; value < 40; value++) {
            flr_zone_value(zone, value);
        }
        wait_until_drained();
    }
    step_clock(MS(1));
    flood_with_text(3 * FLR_MIB);
}

TEST(test_the_annotations_of_open_zones_push_out_no_open_zone)
{
    host_run(leave_many_annotated_zones_open, SETTINGS " EXIT_DUMP=a.flight");
    load_dump("a.flight");
    assert_int_equal(count_rows("zone.begin", "open"), 800);
}

static void serve_each_request_in_a_new_fiber(void)
{
    start_stepped();
    for (int second = 0; second < SECONDS; second++) {
        int quarter = second * 4 / SECONDS;
        for (int request = 0; request < REQUESTS_PER_SECOND; request++) {
            flr_fiber fiber = flr_fiber_create("request", 0);
            flr_fiber_enter(fiber);
            FLR_LOG("in quarter %d", quarter);
            flr_fiber_leave(fiber);
            flr_fiber_destroy(fiber);
            step_clock(FLR_NS_PER_S / REQUESTS_PER_SECOND);
            if (request % 200 == 0) {
                flood_with_text(25 * FLR_KIB);
            }
        }
    }
}

TEST(test_a_source_that_is_busy_on_short_lived_fibers_is_sampled_over_the_whole_window)
{
    host_run(serve_each_request_in_a_new_fiber, SETTINGS " EXIT_DUMP=a.flight");
    load_dump("a.flight");
    assert_true(count_rows("message", "in quarter 0") > 100);
    assert_true(count_rows("message", "in quarter 1") > 100);
    assert_true(count_rows("message", "in quarter 2") > 100);
}

static void use_more_names_than_fit_for_an_hour(void)
{
    start_stepped();
    uint64_t seed = 1;
    for (int second = 0; second < 3600; second++) {
        for (int number = second % 10; number < 650; number += 10) {
            char name[32];
            snprintf(name, sizeof name, "name_of_zone_%d", number);
            flr_zone zone = flr_zone_begin_named(name);
            step_clock(UINT64_C(100) << random_below(&seed, 8));
            flr_zone_end(zone);
        }
        step_clock(FLR_NS_PER_S);
        step_thread(FLR_ROLE_DRAIN);
    }
}

TEST(test_with_too_many_names_many_still_keep_their_totals)
{
    host_run(use_more_names_than_fit_for_an_hour, "BUFFER=1M SWEEP=off EXIT_DUMP=a.flight");
    load_dump("a.flight");
    uint64_t counts[2] = {0};
    FOR_EACH_ROW (row) {
        if (row->ours && strcmp(text_at(row, "/flightrec/totals/of"), "zone") == 0) {
            counts[*text_at(row, "/flightrec/totals/others") != '\0'] +=
                number_at(row, "/flightrec/totals/count");
        }
    }
    assert_int_equal(counts[false] + counts[true], 3600 * 65);
    assert_in_range(counts[true], 1, 2 * counts[false]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_dump_at_exit_has_the_quiet_and_the_slow_of_the_whole_window),
        HOST_TEST(test_so_has_a_crash),
        HOST_TEST(test_so_has_a_recovered_dump),
        HOST_TEST(test_the_buffer_that_check_advises_holds_the_window),
        HOST_TEST(
            test_the_default_buffer_keeps_the_quiet_and_the_slow_at_two_million_events_a_second),
        HOST_TEST(test_totals_go_back_an_hour_and_events_only_the_window),
        HOST_TEST(test_totals_of_a_time_in_which_events_were_lost_are_partial_and_no_others),
        HOST_TEST(test_a_source_that_lost_all_of_a_second_has_partial_totals),
        HOST_TEST(test_totals_are_partial_where_the_region_had_no_room_for_every_open_wait),
        HOST_TEST(test_a_slow_zone_keeps_all_its_texts_and_values_and_its_last_name_and_colour),
        HOST_TEST(test_past_the_bound_it_keeps_the_first_ones_and_the_last),
        HOST_TEST(test_a_zone_that_changes_threads_within_a_pass_keeps_the_texts_of_both),
        HOST_TEST(test_the_annotations_of_open_zones_push_out_no_open_zone),
        HOST_TEST(
            test_a_source_that_is_busy_on_short_lived_fibers_is_sampled_over_the_whole_window),
        HOST_TEST(test_with_too_many_names_many_still_keep_their_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
