/* What was unusual before the end: planted changes are found, and healthy ones are not. */
#include "tests/postmortem/capture.h"

#include "runtime/base/hash.h"

#include <inttypes.h>
#include <stdio.h>

#define KILLED "'cause':'recovered'"
#define STEPS 1000

static uint64_t seed;
static uint64_t last_id;

static uint64_t below(uint64_t limit)
{
    seed++;
    return (flr_hash(&seed, sizeof seed, 0) >> 11) % limit;
}

static void zone(const char *name, uint64_t duration_us)
{
    begin_zone(1, ++last_id, name);
    now_us += duration_us - 1;
    end_zone(1, last_id);
}

static void plot(const char *name, uint64_t value)
{
    row(1, "plot", "'name':'%s','value_i64':%" PRIu64, name, value);
}

static void allocate(const char *pool, uint64_t address, uint64_t size)
{
    row(1, "alloc", "'name':'%s','address':%" PRIu64 ",'size':%" PRIu64, pool, address, size);
}

static void release(const char *pool, uint64_t address)
{
    row(1, "free", "'name':'%s','address':%" PRIu64, pool, address);
}

/* A Pareto tail with no mean: one in n is n times the least. */
static uint64_t heavy_tailed(uint64_t least)
{
    return least * 100000 / (1 + below(100000));
}

TEST(test_a_zone_that_slowed_and_plots_that_jumped_are_named_with_their_onset)
{
    begin_dump(KILLED);
    for (int step = 0; step < STEPS; step++) {
        bool is_late = step >= STEPS - 10;
        zone("steady", 1000);
        zone("query", is_late ? 20000 : 1000);
        zone("recovered", step > 500 && step < 600 ? 20000 : 1000);
        plot("queue", is_late ? 900 : below(10));
        plot("rate", is_late ? 5 : 60);
    }
    examine(0);
    assert_row("/0", "findings=3");
    assert_row("/1", "kind='slowed_zone' name='query' count=10 usual_ns=1000000 factor=20");
    assert_row("/2", "kind='jumped_plot' name='queue' count=10 last=900");
    assert_row("/3", "name='rate' usual=60 last=5");
    read_as_text();
    assert_first_screen_has("Zone \"query\" slowed from 1.00 ms to 20.0 ms in its last 10 runs");
    assert_first_screen_has("Plot \"rate\" jumped from about 60 to 5");
}

TEST(test_a_long_slowdown_shows_despite_earlier_bursts_that_were_as_slow)
{
    begin_dump(KILLED);
    for (int step = 0; step < 20 * STEPS; step++) {
        zone("query", step >= 18 * STEPS || step % 3000 < 10 ? 1000 : 100);
    }
    examine(0);
    assert_column("slowed_zone", "name", "'query'");
}

TEST(test_zones_that_span_a_hole_are_not_taken_for_slow)
{
    begin_dump(KILLED);
    for (uint64_t step = 0; step < 200; step++) {
        begin_zone(1, step + 1, "query");
        now_us += step < 190 ? 1000 : 50000;
        lose_events(1, step < 190 ? 0 : 2);
        end_zone(1, step + 1);
    }
    examine(0);
    assert_row("/0", "findings=0");
}

/* Ever more rarely: about a ninth of the steps in all. */
static bool warms_up_at(uint64_t step, uint64_t steps)
{
    return below(steps) < steps * steps / (steps + 30 * step);
}

/* The pools of a healthy server, at one of its steps. */
static void use_healthy_pools(uint64_t step, uint64_t steps)
{
    static uint64_t walk;
    walk = step == 0 ? 0 : walk;
    allocate("churn", 1, 1 + below(1 << 22));
    release("churn", 1);
    if (step < steps * 3 / 4) {
        allocate("filled", 100000 + step, 65536);
    }
    if (warms_up_at(step, steps)) {
        allocate("warming", 200000 + step, 65536);
    }
    release("full since before", 300000 + step);
    allocate("full since before", 400000 + step, 65536);
    allocate("collected", 500000 + step, 65536);
    for (uint64_t i = 0; step % (steps * 3 / 10) == 0 && i < steps * 3 / 10 && step > 0; i++) {
        release("collected", 500000 + step - i);
    }
    if (walk > 0 && below(2) == 0) {
        release("wandering", 600000 + walk--);
    } else {
        allocate("wandering", 600000 + ++walk, 65536);
    }
}

static void leak(uint64_t from_step, uint64_t lost_events, uint64_t silence_us)
{
    seed = 1;
    begin_dump(KILLED);
    for (uint64_t step = 0; step < STEPS; step++) {
        now_us = 2 * SECOND + step * 1000;
        use_healthy_pools(step, STEPS);
        lose_events(1, step == STEPS / 2 ? lost_events : 0);
        begin_zone(1, ++last_id, "login");
        if (step >= from_step) {
            allocate("sessions", 700000 + step, 16384);
        }
        end_zone(1, last_id);
    }
    examine(silence_us);
}

TEST(test_a_leak_is_named_among_healthy_pools_whenever_it_began)
{
    for (uint64_t from_step = 0; from_step < STEPS; from_step += 190) {
        leak(from_step, 0, 0);
        assert_column("grown_pool", "name", "'sessions'");
        assert_row("/1", from_step < STEPS / 2 ? "steady=true zone='login'" : "zone='login'");
        assert_contains(output_at("/0/text"), "sessions");
    }
}

TEST(test_growth_is_no_leak_if_its_frees_may_be_lost_or_it_ended_long_ago)
{
    leak(0, 5, SECOND / 10);
    assert_column("grown_pool", "name", "'sessions'");
    leak(0, 900, 0);
    assert_row("/0", "findings=0");
    leak(0, 0, 5 * SECOND);
    assert_row("/0", "verdict='killed' findings=0");
}

TEST(test_a_leak_shows_after_a_larger_warm_up_and_through_a_pause)
{
    begin_dump(KILLED);
    for (uint64_t step = 0; step < STEPS; step++) {
        now_us = 2 * SECOND + step * 1000;
        allocate("heap", 1 + step, step < 50 ? 1 << 20 : 4096);
        if (step < 400 || step > 600) {
            allocate("paused", 100000 + step, 4096);
        }
    }
    examine(0);
    assert_column("grown_pool", "steady", "true true");
}

TEST(test_heavy_tailed_periodic_and_bursty_runs_yield_no_findings)
{
    for (uint64_t run = 1; run <= 40; run++) {
        seed = run * 7919;
        uint64_t steps = 100 + below(1200);
        uint64_t period = 10 + below(steps / 4);
        uint64_t phase = below(period);
        uint64_t burst_left = 0;
        begin_dump(KILLED);
        for (uint64_t step = 0; step < steps; step++) {
            bool is_peak = (step + phase) % period < period / 3 + 5;
            burst_left = below(steps) < 12 ? 10 + below(20) : burst_left - (burst_left > 0);
            zone("heavy", heavy_tailed(1000));
            zone("bimodal", below(10) < 3 ? 30000 : 100);
            zone("periodic", (is_peak ? 20000 : 1000) + below(500));
            zone("bursty", (burst_left > 0 ? 30000 : 1000) + below(1000));
            zone("warming", 1000 + 100000 / (step + 1));
            plot("heavy", heavy_tailed(10));
            plot("periodic", is_peak ? 1000 : below(10));
            plot("bursty", burst_left > 0 ? 500 + below(500) : 0);
            plot("counter", step * 100 + below(100));
            plot("flag", step + 5 > steps);
        }
        examine(0);
        assert_row("/0", "findings=0");
    }
}

TEST(test_pools_that_churn_fill_up_or_are_collected_yield_no_findings)
{
    for (uint64_t run = 1; run <= 20; run++) {
        seed = run * 104729;
        uint64_t steps = 300 + below(1000);
        begin_dump(KILLED);
        for (uint64_t step = 0; step < steps; step++) {
            now_us = 2 * SECOND + step * 1000;
            use_healthy_pools(step, steps);
        }
        examine(0);
        assert_column("grown_pool", "name", "");
    }
}

/* A few dozen blocks fall so unevenly that the tail of a warm-up can look like an even pace. */
TEST(test_of_many_small_pools_those_that_leak_are_named_and_none_that_warms_up)
{
    enum {
        POOLS = 200
    };
    for (uint64_t steps = 300; steps <= 700; steps += 200) {
        seed = steps * 104729;
        begin_dump(KILLED);
        for (uint64_t step = 0; step < steps; step++) {
            now_us = 2 * SECOND + step * 1000;
            for (uint64_t pool = 0; pool < POOLS; pool++) {
                char name[32];
                snprintf(name, sizeof name, "warming %" PRIu64, pool);
                if (warms_up_at(step, steps)) {
                    allocate(name, ++last_id, 65536);
                }
            }
            if (step % (steps / 20) == 0) {
                allocate("sessions", ++last_id, 65536);
            }
        }
        examine(0);
        assert_column("grown_pool", "name", "'sessions'");
    }
}

TEST(test_a_call_that_waits_longer_for_work_has_not_slowed)
{
    begin_dump(KILLED);
    for (int step = 0; step < STEPS; step++) {
        zone("epoll_wait", step >= STEPS - 10 ? 20000 : 1000);
        zone("fsync", step >= STEPS - 10 ? 20000 : 1000);
    }
    examine(0);
    assert_column("slowed_zone", "name", "'fsync'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_zone_that_slowed_and_plots_that_jumped_are_named_with_their_onset),
        cmocka_unit_test(test_a_long_slowdown_shows_despite_earlier_bursts_that_were_as_slow),
        cmocka_unit_test(test_zones_that_span_a_hole_are_not_taken_for_slow),
        cmocka_unit_test(test_a_leak_is_named_among_healthy_pools_whenever_it_began),
        cmocka_unit_test(test_growth_is_no_leak_if_its_frees_may_be_lost_or_it_ended_long_ago),
        cmocka_unit_test(test_a_leak_shows_after_a_larger_warm_up_and_through_a_pause),
        cmocka_unit_test(test_heavy_tailed_periodic_and_bursty_runs_yield_no_findings),
        cmocka_unit_test(test_pools_that_churn_fill_up_or_are_collected_yield_no_findings),
        cmocka_unit_test(test_of_many_small_pools_those_that_leak_are_named_and_none_that_warms_up),
        cmocka_unit_test(test_a_call_that_waits_longer_for_work_has_not_slowed),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
