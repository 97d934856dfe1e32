/* analyzer_bench.c: how the time and memory of `flightrec summary` grow with a capture.
 * Captures are piped, so nothing is left on disk. The time is the command's own CPU time, which
 * leaves out its waits for the writer. Exits with 1 if a target is missed. */
#include "analyzer/support/numbers.h"
#include "analyzer/support/record.h"
#include "bench/analyzer/workload.h"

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
#define MOST_MEMORY_BYTES (UINT64_C(256) << 20)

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

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static struct run summarise(uint64_t bytes)
{
    int ends[2];
    FILE *summary = tmpfile();
    if (summary == NULL || pipe2(ends, O_CLOEXEC) != 0) {
        err(2, "cannot set up a run");
    }
    pid_t child = start_summary(ends[0], fileno(summary));
    close(ends[0]);
    struct run run = {.workload = write_workload(ends[1], bytes)};
    close(ends[1]);
    int status = 0;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) != child || status != 0 || run.workload.error != 0) {
        errx(2, "flightrec summary failed");
    }
    run.percentile_samples = count_percentile_samples(summary, run.workload.rows);
    run.peak_bytes = (uint64_t)usage.ru_maxrss * 1024;
    run.cpu_seconds = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    fclose(summary);
    printf("%7.0f MB  %11s  %18s  %6.2f s  %7.1f M  %11s\n", (double)run.workload.bytes / 1e6,
           spell_count(run.workload.rows).text, spell_count(run.percentile_samples).text,
           run.cpu_seconds, (double)run.workload.rows / run.cpu_seconds / 1e6,
           spell_bytes(run.peak_bytes).text);
    fflush(stdout);
    return run;
}

static bool verdict(bool met)
{
    puts(met ? "met" : "MISSED");
    return met;
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    puts("flightrec summary of piped JSONL with mixed kinds\n"
         "   capture         rows  percentile samples  CPU time     rows/s  peak memory");
    struct run small = summarise(LARGE_BYTES / 10);
    struct run large = summarise(LARGE_BYTES);

    double rows_ratio = (double)large.workload.rows / (double)small.workload.rows;
    double time_ratio = large.cpu_seconds / small.cpu_seconds;
    printf("\n%.1f times the rows takes %.1f times as long (at most %.1f): ", rows_ratio,
           time_ratio, rows_ratio * MOST_SLOWDOWN);
    bool met = verdict(time_ratio <= rows_ratio * MOST_SLOWDOWN);

    double growth = ((double)large.peak_bytes - (double)small.peak_bytes) /
                    (double)(large.percentile_samples - small.percentile_samples);
    printf("Peak memory grows by %.1f bytes a percentile sample (at most %.0f): ", growth,
           MOST_BYTES_PER_SAMPLE);
    met &= verdict(growth <= MOST_BYTES_PER_SAMPLE);

    printf("A 2 GB capture is summarised in %s (under %s): ", spell_bytes(large.peak_bytes).text,
           spell_bytes(MOST_MEMORY_BYTES).text);
    met &= verdict(large.peak_bytes < MOST_MEMORY_BYTES);
    return met ? 0 : 1;
}
