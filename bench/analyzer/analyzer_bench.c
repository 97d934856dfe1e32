/* analyzer_bench.c: how the time and memory of `flightrec summary` grow with a capture.
 * Captures are piped, so nothing is left on disk. The time is the command's own CPU time, which
 * leaves out its waits for the writer. */
#include "analyzer/support/record.h"
#include "bench/analyzer/workload.h"
#include "bench/figures.h"
#include "bench/shell.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGE_BYTES UINT64_C(2000000000)
#define MOST_SLOWDOWN 1.25 /* of the time for each row, in the larger capture */
#define MOST_BYTES_PER_SAMPLE 8.0
#define MOST_MIB 256

struct run {
    struct workload workload;
    uint64_t percentile_samples;
    uint64_t peak_bytes;
    double cpu_seconds;
};

static char *command_beside_us(void)
{
    char path[PATH_MAX] = "";
    if (readlink("/proc/self/exe", path, sizeof path - 1) < 0) {
        err(2, "/proc/self/exe");
    }
    return format_string("%.*s/flightrec", (int)(strrchr(path, '/') - path), path);
}

static pid_t start_summary(int input, int output)
{
    char *arguments[] = {command_beside_us(), "summary", "-", "--format", "jsonl", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t child = 0;
    int error = posix_spawn(&child, arguments[0], &actions, NULL, arguments, environ);
    if (error != 0) {
        errx(2, "%s: %s", arguments[0], strerror(error));
    }
    posix_spawn_file_actions_destroy(&actions);
    free(arguments[0]);
    return child;
}

/* Checks that every row was read and paired, and counts the durations that had to be kept. */
static uint64_t count_percentile_samples(FILE *summary, uint64_t rows)
{
    char *line = NULL;
    size_t capacity = 0;
    rewind(summary);
    json_object *head = getline(&line, &capacity, summary) > 0 ? json_tokener_parse(line) : NULL;
    free(line);
    uint64_t events = 0;
    const char *status =
        record_get_string(json_object_object_get(head, "capture_integrity"), "status");
    if (!record_get_u64(head, "events", &events) || events != rows || status == NULL ||
        strcmp(status, "complete") != 0) {
        errx(2, "the summary does not account for the rows that were written");
    }
    const char *keys = "zone_duration_samples frames lifetime_samples lock_wait_samples "
                       "lock_hold_samples gpu_duration_samples gpu_cpu_duration_samples "
                       "context_ready_latency_samples";
    uint64_t samples = 0;
    for (struct flr_text key; take_listed_word(&keys, &key);) {
        samples += json_object_get_uint64(record_at_path(head, key));
    }
    json_object_put(head);
    return samples;
}

static struct run summarise(const char *key, const char *label, uint64_t bytes)
{
    int ends[2];
    FILE *summary = tmpfile();
    if (summary == NULL || pipe2(ends, O_CLOEXEC) != 0) {
        err(2, "cannot set up a run");
    }
    pid_t child = start_summary(ends[0], fileno(summary));
    close(ends[0]);
    struct run run = {.workload = write_workload(ends[1], bytes, 1)};
    close(ends[1]);
    int status = 0;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) != child || status != 0 || run.workload.error != 0) {
        errx(2, "flightrec summary failed");
    }
    run.percentile_samples = count_percentile_samples(summary, run.workload.rows);
    run.peak_bytes = (uint64_t)usage.ru_maxrss * 1024;
    run.cpu_seconds = cpu_ms_of(&usage) / 1e3;
    fclose(summary);
    add_figure_of(key, label, (struct figure){"rows", "its size", "M rows", NO_TARGET, 0},
                  &(double){(double)run.workload.rows / 1e6}, 1);
    add_figure_of(key, label, (struct figure){"s", "CPU time of summary", "s", NO_TARGET, 0},
                  &run.cpu_seconds, 1);
    add_figure_of(key, label, (struct figure){"mib", "peak memory", "MiB", AT_MOST, MOST_MIB},
                  &(double){(double)run.peak_bytes / 0x1p20}, 1);
    return run;
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    struct run small = summarise("piped_small", "200 MB of piped JSONL", LARGE_BYTES / 10);
    struct run large = summarise("piped_large", "2 GB of piped JSONL", LARGE_BYTES);
    add_single_figure((struct figure){"piped_slowdown", "Its time for each row", "x smaller",
                                      AT_MOST, MOST_SLOWDOWN},
                      large.cpu_seconds / small.cpu_seconds * (double)small.workload.rows /
                          (double)large.workload.rows);
    add_single_figure((struct figure){"piped_growth",
                                      "Growth of memory for each sample of percentiles", "bytes",
                                      AT_MOST, MOST_BYTES_PER_SAMPLE},
                      ((double)large.peak_bytes - (double)small.peak_bytes) /
                          (double)(large.percentile_samples - small.percentile_samples));
    return 0;
}
