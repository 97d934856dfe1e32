/* analysis.c: the commands on a full buffer of each mix, and `summary` beside DuckDB on JSONL.
 * Times are by the wall clock, of whole commands, with the files in the page cache. */
#include "bench/shell.h"
#include "bench/targets/parts.h"

#include <err.h>
#include <stdio.h>

enum {
    ROUNDS = 5,
    SLOW_ROUNDS = 3,
    FILLING_EVENTS = 12000000,
    JSONL_EVENTS = 2000000,
    FLOOR_READS = 2000000
};

static void record(const char *mix, int events, const char *path)
{
    must("FLIGHTREC_EXIT_DUMP=%s flightrec_worker %s %d 8000000 2 > log 2>&1 || ! cat log >&2",
         path, mix, events);
}

/* DuckDB is told the columns, and so reads no others. Its ranks are those of our summary. A zone
 * may have lost one of its rows. */
#define QUERY                                                                                      \
    "set threads = 2; set preserve_insertion_order = false;"                                       \
    "with zones as (select any_value(name) as name, max(time_ns) - min(time_ns) as ns from "       \
    "read_ndjson('capture.jsonl', columns = {kind: 'varchar', id: 'bigint', time_ns: 'bigint', "   \
    "name: 'varchar'}) where kind in ('zone.begin', 'zone.end') group by id having count(*) = 2) " \
    "select name, count(*), sum(ns), min(ns), quantile_disc(ns, 0.5), quantile_disc(ns, 0.9), "    \
    "quantile_disc(ns, 0.99), max(ns) from zones group by name order by name"

/* Percentiles are left out, since the two may round a rank differently. */
static void check_that_duckdb_agrees(void)
{
    must(
        "flightrec show zones capture.jsonl --format jsonl > shown.jsonl; duckdb -csv -noheader -c "
        "\"select name, count, total_ns, min_ns, max_ns from read_ndjson('shown.jsonl') where kind "
        "= "
        "'zone' order by name\" > ours.csv; test -s ours.csv && cut -d, -f1-4,8 theirs.csv | cmp - "
        "ours.csv");
}

static struct usage summarise(const char *capture, double rows)
{
    struct usage usage = must("exec flightrec summary %s --format kv > summary", capture);
    must("grep -Eq '(^| )events=%.0f( |$)' summary", rows);
    return usage;
}

static void measure_jsonl(void)
{
    bool has_duckdb =
        is_installed("duckdb", "DuckDB", "micromamba install -c conda-forge duckdb-cli");
    double rate[ROUNDS];
    double peak_mib[ROUNDS];
    double faster[ROUNDS];
    double memory[ROUNDS];
    int rounds = rounds_of(ROUNDS);
    record("request", JSONL_EVENTS, "capture.jsonl");
    double rows = number_from("wc -l < capture.jsonl") - 1; /* the last is the report */
    double megabytes = number_from("stat -c %%s capture.jsonl") / 1e6;
    for (int round = 0; round < rounds; round++) {
        struct usage ours = summarise("capture.jsonl", rows);
        struct usage theirs =
            has_duckdb ? must("exec duckdb -csv -noheader -c \"" QUERY "\" > theirs.csv") : ours;
        rate[round] = megabytes / ours.wall_ms * 1e3;
        peak_mib[round] = ours.peak_mib;
        faster[round] = theirs.wall_ms / ours.wall_ms;
        memory[round] = ours.peak_mib / theirs.peak_mib;
    }
    add_figure((struct figure){"summary_jsonl", "summary of 2 million mixed events as JSONL",
                               "MB/s", NO_TARGET, 0},
               rate, (size_t)rounds);
    add_figure((struct figure){"summary_jsonl_mib", "Its peak memory", "MiB", NO_TARGET, 0},
               peak_mib, (size_t)rounds);
    if (has_duckdb) {
        check_that_duckdb_agrees();
        add_figure((struct figure){"summary_over_duckdb", "Its speed", "x DuckDB", AT_LEAST, 4},
                   faster, (size_t)rounds);
        add_figure(
            (struct figure){"summary_memory_of_duckdb", "Its memory", "x DuckDB", AT_MOST, 1},
            memory, (size_t)rounds);
    }
}

/* `proof` follows the command in one more run, and fails unless the output has the whole dump. The
 * summary's counts are in its variables, and what the command complains of is in `log`. */
static const struct command {
    const char *key;
    const char *label;
    const char *words;
    const char *proof;
    int rounds;
    double most_summaries;
    double most_mb; /* or 0 */
} commands[] = {
    {"postmortem", "postmortem", "postmortem full.flight",
     "--format jsonl | grep -c \"events.:$events[,}]\"", ROUNDS, 1, 0},
    {"check", "check", "check full.flight --require lossy",
     "--format jsonl | grep -c \"event_count.:$events,\"", ROUNDS, 1, 0},
    {"report", "report", "report full.flight -o -",
     "| grep -c data-column=.barEdges && ! grep 'did not fit' log", SLOW_ROUNDS, 5, 95},
    {"perfetto", "export to Perfetto", "export full.flight --to perfetto -o -",
     "| test $(wc -c) -ge $((30 * (zones + messages)))", SLOW_ROUNDS, 5, 95},
    {"chrome", "export to Chrome", "export full.flight --to chrome -o -",
     "| test $(grep -Fc -e '\"cat\":\"zone' -e '\"cat\":\"message') -ge $((zones + messages))",
     SLOW_ROUNDS, 5, 95},
    {"csv", "export to CSV", "export full.flight --to csv -o tables",
     "&& test $(cat tables/*zones.csv tables/*messages.csv | wc -l) -ge $((zones + messages))",
     SLOW_ROUNDS, 5, 95},
    {"show_events", "show events", "show events full.flight --top all",
     "| test $(wc -l) -ge $events", SLOW_ROUNDS, 10, 0}};

#define COMMANDS (sizeof commands / sizeof *commands)

static void prove(const struct command *command)
{
    must("eval $(sed 1q summary | grep -Eo '(^| )(events|zones|messages)=[0-9]+'); exec > "
         "/dev/null; "
         "test $((zones + messages)) -gt 0 && flightrec %s 2> log %s && rm -rf tables",
         command->words, command->proof);
}

/* Returns how many rows `summary` must count. */
static double fill_buffer(const char *mix)
{
    record(mix, FILLING_EVENTS, "full.flight");
    struct recorded recorded = read_dump("full.flight");
    if (recorded.rows + recorded.dropped >= recorded.events) {
        errx(1, "the buffer of %s is not full", mix);
    }
    return (double)recorded.rows;
}

static void measure_commands(const char *mix)
{
    double over_floor[ROUNDS];
    double summary_ms[ROUNDS];
    double cpu_over_floor[ROUNDS];
    double command_ms[COMMANDS][ROUNDS];
    double over_summary[COMMANDS][ROUNDS];
    double peak_mb[COMMANDS][ROUNDS];
    int rounds = rounds_of(ROUNDS);
    double rows = fill_buffer(mix);
    for (int round = 0; round < rounds; round++) {
        struct usage summary = summarise("full.flight", rows);
        double floor_ms = rows * time_per_turn(clock_reads, FLOOR_READS) / 1e6;
        summary_ms[round] = summary.wall_ms;
        over_floor[round] = summary.wall_ms / floor_ms;
        cpu_over_floor[round] = summary.cpu_ms / floor_ms;
        for (size_t index = 0; index < COMMANDS; index++) {
            if (round < commands[index].rounds) {
                struct usage usage = must("exec flightrec %s > /dev/null", commands[index].words);
                command_ms[index][round] = usage.wall_ms;
                over_summary[index][round] = usage.wall_ms / summary_ms[round];
                peak_mb[index][round] = usage.peak_mib * 1.048576;
            }
        }
        must("rm -rf tables");
    }
    add_figure_of(mix, mix,
                  (struct figure){"full_events", "a full buffer", "M events", NO_TARGET, 0},
                  &(double){rows / 1e6}, 1);
    add_figure_of(mix, mix, (struct figure){"summary_ms", "summary of it", "ms", NO_TARGET, 0},
                  summary_ms, rounds);
    add_figure_of(mix, mix,
                  (struct figure){"summary", "the same, for each event", "x floor", AT_MOST, 3.5},
                  over_floor, rounds);
    add_figure_of(mix, mix, (struct figure){"summary_cpu", "its CPU time", "x floor", NO_TARGET, 0},
                  cpu_over_floor, rounds);
    for (size_t index = 0; index < COMMANDS; index++) {
        const struct command *command = &commands[index];
        prove(command);
        add_figure_of(mix, mix,
                      (struct figure){command->key, command->label, "x summary", AT_MOST,
                                      command->most_summaries},
                      over_summary[index], rounds_of(command->rounds));
        char key[64];
        snprintf(key, sizeof key, "%s_%s", mix, command->key);
        add_figure_of(key, mix, (struct figure){"ms", "the same", "ms", NO_TARGET, 0},
                      command_ms[index], rounds_of(command->rounds));
        if (command->most_mb > 0) {
            add_figure_of(
                key, mix,
                (struct figure){"memory", "its peak memory", "MB", AT_MOST, command->most_mb},
                peak_mb[index], rounds_of(command->rounds));
        }
    }
    must("rm full.flight");
}

void measure_analysis(void)
{
    measure_commands("request");
    measure_commands("frame");
    measure_commands("locks");
    measure_jsonl();
    must("rm capture.jsonl");
}
