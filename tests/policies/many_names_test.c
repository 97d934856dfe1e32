/* many_names_test.c: thousands of names that are busy in every second have exact totals as far as
 * the bytes allow. Past that, the commands say what BUFFER would do. */
#include "runtime/base/hash.h"
#include "tests/support/dump.h"
#include "tests/support/stepped.h"

#include <signal.h>
#include <stdlib.h>

enum {
    SECONDS = 36,
    RUNS = 4 /* of each name in a second */
};

enum {
    NAMES,
    FIRST_SECOND,
    IS_KILLED
};

/* From 1 to 50 µs, over three of the histogram's buckets. */
static uint64_t length_of(uint64_t name, uint64_t second, uint64_t run)
{
    return 1000 + flr_scatter((name * SECONDS + second) * RUNS + run) % (UINT64_C(6000) << run);
}

static void run_every_name_in_every_second(void)
{
    start_stepped();
    shared[FIRST_SECOND] = flr_monotonic_ns() / FLR_NS_PER_S + 1;
    for (uint64_t second = 0; second < SECONDS; second++) {
        step_clock(FLR_NS_PER_S - flr_monotonic_ns() % FLR_NS_PER_S);
        FLR_LOG("heartbeat");
        for (uint64_t turn = 0; turn < RUNS * shared[NAMES]; turn++) {
            char name[32];
            snprintf(name, sizeof name, "handler.%lu", turn % shared[NAMES]);
            flr_zone zone = flr_zone_begin_named(name);
            step_clock(length_of(turn % shared[NAMES], second, turn / shared[NAMES]));
            flr_zone_end(zone);
            if (turn % 1000 == 0) {
                wait_until_drained();
            }
        }
        flood_with_text(512 * FLR_KIB);
    }
    if (shared[IS_KILLED]) {
        raise(SIGKILL);
    }
}

static void assert_is_true(const char *row)
{
    uint64_t name = 0;
    uint64_t since_ns = 0;
    uint64_t until_ns = 0;
    uint64_t found[3] = {0};
    uint64_t truth[3] = {0};
    /* NOLINTNEXTLINE(cert-err34-c): the count of conversions is checked */
    assert_int_equal(sscanf(row,
                            "\"name\":\"handler.%lu\",\"since_ns\":%lu,\"until_ns\":%lu,"
                            "\"count\":%lu,\"total_ns\":%lu,\"max_ns\":%lu",
                            &name, &since_ns, &until_ns, &found[0], &found[1], &found[2]),
                     6);
    uint64_t last = (until_ns - 1) / FLR_NS_PER_S - shared[FIRST_SECOND];
    uint64_t first = flr_excess(since_ns / FLR_NS_PER_S, shared[FIRST_SECOND]);
    assert_true(first == last || last < SECONDS - 30);
    for (uint64_t turn = first * RUNS; turn < (last + 1) * RUNS; turn++) {
        uint64_t length_ns = length_of(name, turn / RUNS, turn % RUNS);
        truth[0]++;
        truth[1] += length_ns;
        truth[2] = flr_max(truth[2], length_ns);
    }
    if (!strstr(row, "\"partial\":true")) {
        assert_memory_equal(found, truth, sizeof truth);
    }
}

/* Checks every row of totals. Returns how many runs are in one that has a name and lacks none. */
static uint64_t count_exact_runs(const char *pattern)
{
    command(0, "flightrec export %s --to jsonl -o - | grep -F '\"totals\":{' > totals.jsonl",
            pattern);
    FILE *file = fopen("totals.jsonl", "r");
    assert_non_null(file);
    uint64_t counts[2] = {0};
    for (char row[1024]; fgets(row, sizeof row, file);) {
        const char *named = strstr(row, "\"name\":\"handler.");
        if (named) {
            assert_is_true(named);
        }
        counts[named && !strstr(row, "\"partial\":true")] +=
            strtoull(strstr(row, "\"count\":") + strlen("\"count\":"), NULL, 10);
    }
    fclose(file);
    assert_int_equal(counts[false] + counts[true], shared[NAMES] * SECONDS * RUNS);
    return counts[true];
}

/* In MiB; 0 if there is none. */
static unsigned long advice_in(const char *output)
{
    const char *advice = strstr(output, "<others>; FLIGHTREC_BUFFER=");
    return advice ? strtoul(strchr(advice, '=') + 1, NULL, 10) : 0;
}

TEST(test_the_default_buffer_has_each_second_of_three_thousand_busy_names)
{
    shared[NAMES] = 3000;
    host_run(run_every_name_in_every_second, "SWEEP=off EXIT_DUMP=a.flight");
    assert_int_equal(count_exact_runs("a.flight"), shared[NAMES] * SECONDS * RUNS);
    assert_null(strstr(command(0, "flightrec check a.flight"), "<others>"));
    assert_in_range(
        strtoul(
            command(0, "flightrec show messages a.flight --name heartbeat | grep -c ' heartbeat'"),
            NULL, 10),
        33, SECONDS);
}

TEST(test_ten_thousand_have_each_second_with_the_buffer_that_a_recovered_dump_advises)
{
    shared[NAMES] = 10000;
    shared[IS_KILLED] = true;
    host_run_to_signal(run_every_name_in_every_second, "SWEEP=off", SIGKILL);
    command(0, "FLIGHTREC_REGION_DIR=regions flightrec recover -o .");
    assert_true(count_exact_runs("*-recovered.*") > UINT64_C(2500) * SECONDS * RUNS);
    unsigned long mebibytes = advice_in(command(0, "flightrec check *-recovered.*"));
    assert_in_range(mebibytes, 40, 100);
    assert_int_equal(advice_in(command(0, "flightrec show zones *-recovered.* | tail")), mebibytes);

    char settings[128];
    snprintf(settings, sizeof settings, "BUFFER=%luM SWEEP=off EXIT_DUMP=b.flight", mebibytes);
    shared[IS_KILLED] = false;
    host_run(run_every_name_in_every_second, settings);
    assert_int_equal(count_exact_runs("b.flight"), shared[NAMES] * SECONDS * RUNS);
}

static void give_each_zone_a_new_name(void)
{
    start_stepped();
    for (uint64_t turn = 0; turn < 200000; turn++) {
        char name[32];
        snprintf(name, sizeof name, "request %lu", turn);
        flr_zone_end(flr_zone_begin_named(name));
        step_clock(50000);
        if (turn % 1000 == 0) {
            wait_until_drained();
        }
    }
}

TEST(test_no_buffer_is_advised_for_names_that_none_would_hold)
{
    host_run(give_each_zone_a_new_name, "BUFFER=1M SWEEP=off EXIT_DUMP=a.flight");
    assert_has(command(0, "flightrec check a.flight"), "<others>; no FLIGHTREC_BUFFER");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_the_default_buffer_has_each_second_of_three_thousand_busy_names),
        HOST_TEST(test_ten_thousand_have_each_second_with_the_buffer_that_a_recovered_dump_advises),
        HOST_TEST(test_no_buffer_is_advised_for_names_that_none_would_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
