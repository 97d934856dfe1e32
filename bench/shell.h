/* shell.h: runs commands for a benchmark, in a scratch folder that goes when the benchmark ends. */
#ifndef FLR_BENCH_SHELL_H
#define FLR_BENCH_SHELL_H

#include <stdbool.h>
#include <sys/types.h>

#define SHELL_FORMAT __attribute__((format(printf, 1, 2)))

/* Also puts the built programs first on the PATH, and regions in a folder of their own, so that no
 * recording recovers what another program has left. */
void enter_scratch_folder(void);

struct usage {
    bool worked;
    double wall_ms;
    double cpu_ms;
    double peak_mib;
};

struct rusage;
double cpu_ms_of(const struct rusage *usage);

SHELL_FORMAT struct usage shell(const char *format, ...);

/* The same, but the benchmark gives up if it fails. */
SHELL_FORMAT struct usage must(const char *format, ...);

/* What that prints, as a number. */
SHELL_FORMAT double number_from(const char *format, ...);

/* A command that goes on meanwhile. If the benchmark ends first, it gets SIGTERM. `talk` is a
 * socket to its standard input and output. It adopts the orphans among its descendants. */
struct partner {
    pid_t pid;
    int talk;
};

SHELL_FORMAT struct partner start_partner(const char *format, ...);

/* Hangs up, sends `signal` unless that is 0, and returns whether the partner exited with 0. */
bool end_partner(struct partner partner, int signal);

/* If it is not, says that `what` is skipped, and how to get it. */
bool is_installed(const char *program, const char *what, const char *remedy);

#endif
