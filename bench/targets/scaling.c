/* scaling.c: every command and topic on made-up captures of three sizes, in which every analysis
 * has work. The largest has ten times the rows of the middle one, and ten times its threads, names,
 * locks and fibers, so whatever grows faster than its input shows. Times are CPU times. */
#include "bench/analyzer/workload.h"
#include "bench/shell.h"
#include "bench/targets/parts.h"

#include <err.h>
#include <fcntl.h>
#include <unistd.h>

#define MOST_SLOWDOWN 2

enum size {
    SMALL,
    MIDDLE,
    LARGE,
    SIZES
};

enum {
    ROUNDS = 3
};

static const struct {
    uint64_t bytes;
    uint64_t variety;
} sizes[SIZES] = {{1, 1}, {20000000, 10}, {200000000, 100}};

/* $c is the capture without its ending. Given the command's output, `proof` fails unless that
 * accounts for each of the capture's $n rounds. */
#define HAS_COUNT "grep -Eq \":$n[,}]\""
#define HAS_LINES "test $(wc -l) -ge $n"
#define HAS_BYTES "test $(wc -c) -ge $((n / 4))"
#define HAS_EVENTS "grep -Eq \":$rows[,}]\""
#define SHOW(topic, proof)                                        \
    {                                                             \
#topic, "show " #topic " $c.flight --format jsonl", proof \
    }
#define EXPORT(kind, proof)                                        \
    {                                                              \
        "to_" #kind, "export $c.flight --to " #kind " -o -", proof \
    }

static const struct command {
    const char *key;
    const char *words;
    const char *proof;
} commands[] = {
    {"summary", "summary $c.flight --format jsonl", HAS_EVENTS},
    {"jsonl", "summary $c.jsonl --format jsonl", HAS_EVENTS},
    {"gzip", "summary $c.jsonl.gz --format jsonl", HAS_EVENTS},
    {"chrome", "summary $c.json --format jsonl", HAS_COUNT},
    {"check", "check $c.flight --format jsonl", HAS_EVENTS},
    {"postmortem", "postmortem $c.flight --format jsonl", HAS_EVENTS},
    {"triage", "triage $c.flight --format jsonl", "grep -q $c.flight"},
    {"compare", "compare $c.flight $c.jsonl --format jsonl", HAS_COUNT},
    {"report", "report $c.flight -o -", "grep -q data-column=.barEdges"},
    SHOW(zones, HAS_COUNT),
    SHOW(tree, HAS_COUNT),
    SHOW(source, HAS_COUNT),
    SHOW(outliers, HAS_COUNT),
    {"named_outliers", "show outliers $c.flight --name request --format jsonl", HAS_COUNT},
    SHOW(flow, HAS_COUNT),
    SHOW(frames, HAS_COUNT),
    SHOW(locks, HAS_COUNT),
    SHOW(memory, HAS_COUNT),
    SHOW(plots, HAS_COUNT),
    SHOW(samples, HAS_COUNT),
    SHOW(fibers, HAS_COUNT),
    SHOW(gpu, HAS_COUNT),
    SHOW(sched, HAS_COUNT),
    SHOW(system, HAS_COUNT),
    SHOW(messages, HAS_LINES),
    SHOW(events, HAS_LINES),
    EXPORT(jsonl, HAS_LINES),
    EXPORT(flight, "flightrec check - --format jsonl | " HAS_EVENTS),
    {"slice", "export $c.flight --since 1us --name 'module1*' --to jsonl -o -", "grep -q module1"},
    EXPORT(perfetto, HAS_BYTES),
    EXPORT(chrome, HAS_LINES),
    EXPORT(pprof, "gunzip | grep -q module1"),
    EXPORT(folded, "grep -q 'request;module1'"),
    EXPORT(csv, HAS_LINES),
};

static struct workload write_captures(enum size size)
{
    int file = open("new.jsonl", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    struct workload workload = write_workload(file, sizes[size].bytes, sizes[size].variety);
    if (file < 0 || workload.error != 0 || close(file) != 0) {
        errx(2, "cannot write a capture");
    }
    must("c=%d; mv new.jsonl $c.jsonl && gzip -1k $c.jsonl && "
         "for ending in flight json; do flightrec export $c.jsonl -o $c.$ending || exit; done",
         size);
    return workload;
}

static double cpu_ms(const struct command *command, enum size size)
{
    return must("c=%d; exec flightrec %s > /dev/null 2>&1", size, command->words).cpu_ms;
}

static double median_cpu_ms(const struct command *command, enum size size)
{
    double ms[ROUNDS];
    for (int round = 0; round < rounds_of(ROUNDS); round++) {
        ms[round] = cpu_ms(command, size);
    }
    return spread_of(ms, (size_t)rounds_of(ROUNDS)).median;
}

static void measure_command(const struct command *command, const struct workload *workloads)
{
    double small_ms = median_cpu_ms(command, SMALL);
    double middle_ns = median_cpu_ms(command, MIDDLE) * 1e6 / (double)workloads[MIDDLE].rows;
    double large_ns = cpu_ms(command, LARGE) * 1e6 / (double)workloads[LARGE].rows;
    must("c=%d n=%lu rows=%lu; flightrec %s 2> /dev/null | { %s; }", MIDDLE,
         workloads[MIDDLE].rounds, workloads[MIDDLE].rows, command->words, command->proof);
    add_figure_of(command->key, command->key,
                  (struct figure){"small_ms", "the small capture", "ms", NO_TARGET, 0}, &small_ms,
                  1);
    add_figure_of(command->key, command->key,
                  (struct figure){"row_ns", "a row of the large one", "ns", NO_TARGET, 0},
                  &large_ns, 1);
    add_figure_of(command->key, command->key,
                  (struct figure){"slowdown", "the same", "x middle", AT_MOST, MOST_SLOWDOWN},
                  &(double){large_ns / middle_ns}, 1);
}

void measure_scaling(void)
{
    static const char *const keys[SIZES] = {"small_rows", "middle_rows", "large_rows"};
    struct workload workloads[SIZES];
    for (enum size size = 0; size < SIZES; size++) {
        workloads[size] = write_captures(size);
        add_single_figure((struct figure){keys[size], "A made-up capture", "rows", NO_TARGET, 0},
                          (double)workloads[size].rows);
    }
    for (size_t index = 0; index < sizeof commands / sizeof *commands; index++) {
        measure_command(&commands[index], workloads);
    }
}
