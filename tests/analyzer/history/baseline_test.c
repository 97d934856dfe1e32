/* baseline_test.c: the post-mortem measures what is unusual against the history. */
#include "tests/analyzer/history/dump.h"

#define MINUTE UINT64_C(60000)
#define HOUR (60 * MINUTE)

/* The window has the last second of an hour. */
static void begin_hour(uint64_t length_ms)
{
    begin_dump("'cause':'api'");
    for (uint64_t at_ms = HOUR - 1000; at_ms < HOUR; at_ms += 100) {
        zone(RECENT, at_ms + 100 - length_ms, at_ms + 100, 1, "query");
    }
}

static void minutes(uint64_t first, uint64_t past, uint64_t length_us)
{
    steady_totals("query", first * MINUTE, past * MINUTE, MINUTE, 600, length_us);
}

/* Of the last minute. */
static void seconds(uint64_t first, uint64_t past, uint64_t length_us)
{
    steady_totals("query", HOUR - MINUTE + first * 1000, HOUR - MINUTE + past * 1000, 1000, 10,
                  length_us);
}

static void examine(void)
{
    end_dump(HOUR - WINDOW_MS, 1 << 30);
    shell(0, "flightrec postmortem trace --format jsonl");
}

static void test_zone_that_has_been_slower_for_minutes_is_found(void **state)
{
    (void)state;
    begin_hour(10);
    minutes(0, 55, 1000);
    minutes(55, 59, 10000);
    seconds(0, 20, 10000);
    seconds(20, 21, 1000); /* one quick second does not hide the rest */
    seconds(21, 60, 10000);
    examine();
    assert_row("/0", "findings=1");
    assert_row(
        "/1",
        "kind='slowed_zone' name='query' age_ns=300000000000 factor=10 baseline_ns=3300000000000");
    shell(0, "flightrec postmortem trace");
    assert_contains(last.out,
                    "Zone \"query\" has been 10 times slower for the last 300 s: 10.0 ms");
}

static void test_one_earlier_slow_minute_does_not_hide_a_long_slowdown(void **state)
{
    (void)state;
    begin_hour(10);
    minutes(0, 20, 1000);
    minutes(20, 21, 50000);
    minutes(21, 55, 1000);
    minutes(55, 59, 10000);
    seconds(0, 60, 10000);
    examine();
    assert_column("slowed_zone", "usual_ns", "1000000");
}

static void test_steady_or_drifting_or_recovered_zone_is_no_finding(void **state)
{
    (void)state;
    begin_hour(3);
    for (uint64_t minute = 0; minute < 59; minute++) {
        minutes(minute, minute + 1, 1000 + 35 * minute);
    }
    seconds(0, 60, 3000);
    examine();
    assert_row("/0", "findings=0");

    begin_hour(1);
    minutes(0, 50, 1000);
    minutes(50, 59, 10000);
    seconds(0, 60, 1000);
    examine();
    assert_row("/0", "findings=0");

    begin_hour(1);
    minutes(0, 59, 1000);
    seconds(0, 58, 1000);
    seconds(58, 59, 30000);
    seconds(59, 60, 1000);
    examine();
    assert_row("/0", "findings=0");
}

static void test_slow_phase_that_comes_regularly_is_no_finding(void **state)
{
    (void)state;
    begin_hour(10);
    for (uint64_t minute = 0; minute < 59; minute++) {
        minutes(minute, minute + 1, minute % 10 >= 8 ? 10000 : 1000);
    }
    seconds(0, 60, 10000);
    examine();
    assert_row("/0", "findings=0");
}

static void write_burst(bool comes_each_minute, const char *histogram)
{
    begin_hour(20);
    for (uint64_t minute = 0; minute < 59 && comes_each_minute; minute++) {
        totals(minute * MINUTE, (minute + 1) * MINUTE,
               "'of':'zone','name':'query','count':600,'total_ns':1550000000,'max_ns':20000000%s",
               histogram);
    }
    minutes(0, comes_each_minute ? 0 : 59, 1000);
    seconds(0, 55, 1000);
    seconds(55, 60, 20000);
    examine();
}

static void test_burst_that_the_minutes_hide_in_their_means_is_no_finding(void **state)
{
    (void)state;
    write_burst(false, "");
    assert_column("slowed_zone", "age_ns", "5000000000");
    write_burst(true, ",'first_bucket':9,'histogram':[550,0,0,50]");
    assert_row("/0", "findings=0");
    write_burst(true, "");
    assert_row("/0", "findings=0");
}

static void write_jump(const char *earlier_range)
{
    begin_dump("'cause':'api'");
    for (uint64_t step = 0; step < 100; step++) {
        row(RECENT, HOUR - 1000 + 10 * step, 1, "plot", "'name':'queue','value_i64':%d",
            step < 95 ? 2 : 500);
    }
    for (uint64_t minute = 0; minute < 59; minute++) {
        totals(minute * MINUTE, (minute + 1) * MINUTE,
               "'of':'plot','name':'queue','count':9,%s,'last':2", earlier_range);
    }
    examine();
}

static void test_plot_that_has_often_been_as_high_has_not_jumped(void **state)
{
    (void)state;
    write_jump("'least':1,'most':3");
    assert_column("jumped_plot", "name", "'queue'");
    write_jump("'least':1,'most':480");
    assert_row("/0", "findings=0");
}

static void test_long_zone_of_the_history_is_named_only_if_that_is_rare(void **state)
{
    (void)state;
    begin_dump("'cause':'api'");
    zone(PAST, HOUR - 9000, HOUR - 8000, 1, "sleep");
    zone(PAST, HOUR - 7000, HOUR - 6800, 1, "reload");
    zone(RECENT, HOUR - 1, HOUR, 1, "query");
    steady_totals("sleep", HOUR - 20000, HOUR, 2000, 1, 1000000);
    steady_totals("reload", HOUR - 7000, HOUR - 6000, 1000, 1, 200000);
    examine();
    assert_row("/0", "findings=0");
    assert_column("past_stall", "name", "'reload'");
}

static void test_slow_zone_that_began_before_the_window_is_explained_by_the_history(void **state)
{
    (void)state;
    begin_dump("'cause':'slow','cause_thread':1,'slow':{'kind':'zone','name':'job','id':1,"
               "'begin_ns':2000000000,'limit_ns':1000000000,'duration_ns':10000000000}");
    row(CARRIED, 1000, 1, "zone.begin", "'id':1,'name':'job'");
    zone(PAST, 2000, 9000, 1, "fetch");
    zone(RECENT, 10000, 10500, 1, "fetch");
    row(RECENT, 11000, 1, "zone.end", "'id':1");
    end_dump(0, 1 << 30);
    shell(0, "flightrec postmortem trace --format jsonl");
    assert_row("/1", "kind='slow' unexplained_ns=2000000000");
    assert_row("/1/parts/0", "zone='fetch' total_ns=7500000000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_zone_that_has_been_slower_for_minutes_is_found),
        cmocka_unit_test(test_one_earlier_slow_minute_does_not_hide_a_long_slowdown),
        cmocka_unit_test(test_steady_or_drifting_or_recovered_zone_is_no_finding),
        cmocka_unit_test(test_slow_phase_that_comes_regularly_is_no_finding),
        cmocka_unit_test(test_burst_that_the_minutes_hide_in_their_means_is_no_finding),
        cmocka_unit_test(test_plot_that_has_often_been_as_high_has_not_jumped),
        cmocka_unit_test(test_long_zone_of_the_history_is_named_only_if_that_is_rare),
        cmocka_unit_test(test_slow_zone_that_began_before_the_window_is_explained_by_the_history),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
