/* options.c: what each option of `flightrec run` costs a program that starts and ends, one that
 * serves for a moment, and one that serves for ten times as long. Times are by the wall clock. */
#include "bench/shell.h"
#include "bench/targets/parts.h"

#include <stdio.h>

enum {
    START_ROUNDS = 15,
    ROUNDS = 5,
    REQUESTS = 10000
};

/* `proof` fails unless the dump of one more run shows the option's effect. `rows PATTERN` counts
 * its rows that match, and $n is the number of requests. */
static const struct option {
    const char *key;
    const char *words;
    const char *proof;
} options[] = {
    {"default", "",
     "test $(rows lock.obtain) -gt 0 -a $(rows '\"stderr\":') -gt 0 -a $(rows thread_state) -gt 0 "
     "-a $(rows cpu.topology) -gt 0"},
    {"flight", "-o end.flight", "flightrec check end.flight > /dev/null"},
    {"jsonl", "-o end.jsonl", "flightrec check end.jsonl > /dev/null"},
    {"locks_all", "--locks all", "test $(rows lock.obtain) = $n"},
    {"locks_none", "--locks none", "test $(rows lock.obtain) = 0"},
    {"collect_none", "--collect none", "test $(rows '\"collected\"') = 0"},
    {"samples", "--collect samples", "test $(rows '\"kind\":\"sample\"') -gt 0"},
    {"collect_all", "--collect all",
     "test $(rows '\"kind\":\"sample\"') -gt 0 -a $(rows cpu.topology) -gt 0"},
    {"no_threads", "--no-threads", "test $(rows cpu.topology) = 0 -a $(rows lock.obtain) -gt 0"},
    {"no_sweep", "--no-sweep", "test $(rows thread_state) = 0"},
    {"no_stderr", "--no-stderr", "test $(rows '\"stderr\":') = 0"},
    {"heap", "--heap", "test $(rows '\"alloc\".*sampled heap') -ge $((n / 100))"},
    {"malloc", "--malloc", "test $(rows '\"kind\":\"alloc\"') -ge $n"},
    {"io", "--io", "test $(rows 'zone.begin.*\"write\"') -ge $n"},
    {"functions", "--functions", "test $(rows 'zone.begin.*plain_worker+0x') -ge $((3 * n))"},
#ifdef HAS_NVTX
    {"nvtx", "--nvtx", "test $(rows 'zone.begin.*\"request\"') = $n"},
#endif
};

static double wall_ms(const struct option *option_or_null, int requests)
{
    return must("exec %s %s %s plain_worker %d 2> /dev/null", option_or_null ? "flightrec run" : "",
                option_or_null ? option_or_null->words : "", option_or_null ? "--" : "", requests)
        .wall_ms;
}

/* The time of starting is taken off, since it has a figure of its own. */
static void measure_serving(const struct option *option, const char *label, struct figure figure,
                            int requests, int rounds, double start_ms)
{
    double ratios[ROUNDS];
    for (int round = 0; round < rounds; round++) {
        double ms[2];
        for (int turn = round; turn < round + 2; turn++) {
            ms[turn % 2] = wall_ms(turn % 2 ? option : NULL, requests);
        }
        ratios[round] = (ms[1] - start_ms) / ms[0];
    }
    add_figure_of(option->key, label, figure, ratios, rounds);
}

static void measure_option(const struct option *option)
{
    char label[64];
    double added_ms[START_ROUNDS];
    int rounds = rounds_of(START_ROUNDS);
    snprintf(label, sizeof label, "run %s", option->words);
    for (int round = 0; round < rounds; round++) {
        added_ms[round] = wall_ms(option, 0) - wall_ms(NULL, 0);
    }
    add_figure_of(option->key, label,
                  (struct figure){"start_ms", "added to a start and an end", "ms", NO_TARGET, 0},
                  added_ms, rounds);
    double start_ms = spread_of(added_ms, (size_t)rounds).median;
    measure_serving(option, label,
                    (struct figure){"serving", "10,000 requests", "x plain", NO_TARGET, 0},
                    REQUESTS, rounds_of(ROUNDS), start_ms);
    must("n=%d; rows() { grep -c \"$1\" dump.jsonl; }; rm -f dump.jsonl; flightrec run -o "
         "dump.jsonl "
         "%s -- plain_worker $n 2> /dev/null && %s",
         REQUESTS, option->words, option->proof);
    measure_serving(option, label,
                    (struct figure){"tenfold", "100,000 requests", "x plain", NO_TARGET, 0},
                    10 * REQUESTS, 1, start_ms);
}

void measure_options(void)
{
    add_single_figure(
        (struct figure){"plain_request_us", "A request of the plain worker", "us", NO_TARGET, 0},
        wall_ms(NULL, 10 * REQUESTS) * 1e3 / (10 * REQUESTS));
    for (size_t index = 0; index < sizeof options / sizeof *options; index++) {
        measure_option(&options[index]);
    }
#ifndef HAS_NVTX
    puts("--nvtx is skipped. To have it, build with NVTX's headers.");
#endif
}
