/* sizes.c: the commands on a recording of the `request` mix that has just begun, on a full default
 * buffer, and on a full buffer ten times that size. Times are by the wall clock, of one run each.
 */
#include "bench/shell.h"
#include "bench/targets/parts.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>

enum {
    EVENTS_PER_S = 8000000
};

static const struct size {
    const char *key;
    const char *buffer;
    int events; /* to wait for */
    bool is_full;
} sizes[] = {{"short", "16M", 0, false},
             {"usual", "16M", 6000000, true},
             {"tenfold", "160M", 54000000, true}};

/* $pid is the worker, which has been stopped. Each fails unless it did its work. The first three
 * are in the order of an incident, and the others read what `dump` wrote. */
static const struct command {
    const char *key;
    const char *script;
} commands[] = {
    {"ps", "flightrec ps | grep -q $pid"},
    {"dump", "exec flightrec dump $pid -o full.flight"},
    {"recover", "flightrec recover --format flight -o recovered | grep -q '[.]flight$'"},
    {"summary", "flightrec summary full.flight --format jsonl | grep -q \"events.:$rows,\""},
    {"postmortem",
     "flightrec postmortem full.flight --format jsonl | grep -q \"events.:$rows[,}]\""},
    {"stacks", "flightrec show stacks full.flight | grep -q main"},
    {"report", "flightrec report full.flight -o - 2> /dev/null | grep -c data-column=.barEdges"},
    {"perfetto",
     "test $(flightrec export full.flight --to perfetto -o - | wc -c) -ge $((4 * rows))"},
};

enum {
    RECOVER = 2
};

static struct partner start_worker(const struct size *size)
{
    struct partner worker =
        start_partner("FLIGHTREC_BUFFER=%s exec flightrec_worker request 4000000000 %d 2 2> log",
                      size->buffer, size->is_full ? EVENTS_PER_S : EVENTS_PER_S / 100);
    must("sleep %f", 0.1 + (double)size->events / EVENTS_PER_S);
    kill(worker.pid, SIGSTOP);
    return worker;
}

static double rows_of_dump(const struct size *size)
{
    struct recorded recorded = read_dump("full.flight");
    if (size->is_full && recorded.rows + recorded.dropped >= recorded.events) {
        errx(1, "the buffer of %s is not full", size->buffer);
    }
    add_figure_of(size->key, size->key,
                  (struct figure){"events", "a dump", "M events", NO_TARGET, 0},
                  &(double){(double)recorded.rows / 1e6}, 1);
    return (double)recorded.rows;
}

static void measure_size(const struct size *size)
{
    struct partner worker = start_worker(size);
    double rows = 0;
    for (size_t index = 0; index < sizeof commands / sizeof *commands; index++) {
        const struct command *command = &commands[index];
        if (index == RECOVER) {
            end_partner(worker, SIGKILL);
            rows = rows_of_dump(size);
        }
        struct usage usage =
            must("pid=%d rows=%.0f; exec > /dev/null; %s", worker.pid, rows, command->script);
        char key[64];
        snprintf(key, sizeof key, "%s_%s", size->key, command->key);
        add_figure_of(key, key, (struct figure){"ms", "its time", "ms", NO_TARGET, 0},
                      &usage.wall_ms, 1);
        add_figure_of(key, key, (struct figure){"mb", "its peak memory", "MB", NO_TARGET, 0},
                      &(double){usage.peak_mib * 1.048576}, 1);
    }
    must("rm -r full.flight recovered");
}

void measure_sizes(void)
{
    for (size_t index = 0; index < sizeof sizes / sizeof *sizes; index++) {
        measure_size(&sizes[index]);
    }
}
