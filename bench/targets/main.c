/* main.c: flightrec against its targets, beside the bare clock and its peers.
 * Usage: targets_bench [--quick] PART
 * What is compared takes turns in short rounds, and each round gives a ratio, so that drift in the
 * machine's speed cancels out. It fails if what was timed was not recorded, but not for a miss. */
#include "bench/shell.h"
#include "bench/targets/parts.h"

#include <err.h>
#include <string.h>

static const struct part {
    const char *name;
    void (*measure)(void);
} parts[] = {
    {"mixes", measure_mixes},      {"sqlite", measure_sqlite},   {"analysis", measure_analysis},
    {"run", measure_run},          {"servers", measure_servers}, {"zones", measure_zones},
    {"threads", measure_threads},  {"latency", measure_latency}, {"dumps", measure_start_and_dumps},
    {"unwind", measure_unwinding}, {"scaling", measure_scaling}, {"sizes", measure_sizes},
    {"options", measure_options}};

static bool is_quick;

int rounds_of(int usual)
{
    return is_quick ? 1 : usual;
}

/* One part to a process, since a child's peak memory counts from its parent's. */
int main(int argc, char **argv)
{
    is_quick = argc == 3 && strcmp(argv[1], "--quick") == 0;
    for (size_t part = 0; argc == 2 + is_quick && part < sizeof parts / sizeof *parts; part++) {
        if (strcmp(argv[argc - 1], parts[part].name) == 0) {
            enter_scratch_folder();
            parts[part].measure();
            return 0;
        }
    }
    errx(2, "usage: [--quick] PART; scripts/bench lists the parts");
}
