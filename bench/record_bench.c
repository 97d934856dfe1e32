/* record_bench.c: what recording costs, beside the bare clock, through the shared library.
 * Loops take turns in short rounds and each round gives a ratio, so that drift in the machine's
 * speed cancels out. Exits with 1 if an event that was timed is neither in the dump nor counted. */
#include "bench/measure.h"
#include "flightrec.h"
#include "runtime/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    ROUNDS = 101,
    TURNS = 500000,
    PACED_PER_SECOND = 2000000,
    PACED_SECONDS = 3
};

static void two_clock_reads(uint64_t count)
{
    for (uint64_t turn = 0; turn < count; turn++) {
        uint64_t first = flr_counter();
        uint64_t second = flr_counter();
        __asm__ volatile("" : : "r"(first), "r"(second));
    }
}

static void empty_zones(uint64_t count)
{
    for (uint64_t turn = 0; turn < count; turn++) {
        FLR_ZONE("bench.empty");
    }
}

static void paced_zones(uint64_t count)
{
    uint64_t start_ns = flr_monotonic_ns();
    for (uint64_t turn = 0; turn < count; turn++) {
        while (flr_monotonic_ns() - start_ns < turn * (FLR_NS_PER_S / PACED_PER_SECOND)) {
        }
        FLR_ZONE("bench.paced");
    }
}

static double process_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void start(void)
{
    if (flr_start(NULL) != 0) {
        exit(2);
    }
}

/* Returns how many events were dropped. */
static uint64_t stop_and_verify(uint64_t emitted)
{
    struct recorded recorded = read_back();
    flr_stop();
    if (recorded.events != emitted) {
        fprintf(stderr, "bench: %lu events were emitted, but the dump accounts for %lu\n", emitted,
                recorded.events);
        exit(1);
    }
    return recorded.dropped;
}

static void print_row(const char *what, struct spread ns, struct spread ratio)
{
    printf("%-34s %7.1f ns %7.2fx   %.2f to %.2f\n", what, ns.median, ratio.median, ratio.low,
           ratio.high);
}

static void measure_zones(void)
{
    double floor_ns[ROUNDS];
    double zone_ns[ROUNDS];
    double cpu_ns[ROUNDS];
    double zone_ratio[ROUNDS];
    double cpu_ratio[ROUNDS];
    start();
    for (int round = 0; round < ROUNDS; round++) {
        /* The drainer's last work for a round falls into the next floor, so both are counted. */
        double cpu_before = process_cpu_ns();
        zone_ns[round] = time_per_turn(empty_zones, TURNS);
        floor_ns[round] = time_per_turn(two_clock_reads, TURNS);
        cpu_ns[round] = (process_cpu_ns() - cpu_before) / TURNS - floor_ns[round];
        zone_ratio[round] = zone_ns[round] / floor_ns[round];
        cpu_ratio[round] = cpu_ns[round] / floor_ns[round];
    }
    uint64_t dropped = stop_and_verify(UINT64_C(2) * ROUNDS * TURNS);
    printf("%-34s %10s %8s   %s\n", "per turn", "median", "ratio", "quartiles");
    printf("%-34s %7.1f ns\n", "two bare clock reads", spread_of(floor_ns, ROUNDS).median);
    print_row("empty zone, calling thread", spread_of(zone_ns, ROUNDS),
              spread_of(zone_ratio, ROUNDS));
    print_row("empty zone, CPU with the drainer", spread_of(cpu_ns, ROUNDS),
              spread_of(cpu_ratio, ROUNDS));
    for (int round = 0; round < ROUNDS; round++) {
        zone_ns[round] = time_per_turn(empty_zones, TURNS);
    }
    printf("%-34s %7.1f ns\n\n", "empty zone, not recording", spread_of(zone_ns, ROUNDS).median);
    printf("flat out: %lu of %d events dropped\n", dropped, 2 * ROUNDS * TURNS);
}

static void measure_paced(void)
{
    const uint64_t zones = (uint64_t)PACED_PER_SECOND * PACED_SECONDS;
    start();
    double ns = time_per_turn(paced_zones, zones);
    printf("%.2fM zones/s for %d s: %lu of %lu events dropped\n", 1e3 / ns, PACED_SECONDS,
           stop_and_verify(2 * zones), 2 * zones);
}

int main(void)
{
    measure_zones();
    measure_paced();
    return 0;
}
