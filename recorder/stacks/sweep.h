/* sweep.h: finds out where every thread of a process is, and what it waits for.
 *
 * It takes a pid, so the same code runs on a recorder's thread, in a dump and in the command. A
 * blocked thread is only read, through /proc. A running one gives a sample.
 * Context: async-signal-safe; may change errno; one thread at a time for each sweep. */
#ifndef FLR_STACKS_SWEEP_H
#define FLR_STACKS_SWEEP_H

#include "recorder/snapshot/snapshot.h"
#include "recorder/stacks/probe.h"
#include "recorder/stacks/sockets.h"
#include "recorder/stacks/thread_table.h"

#define FLR_SWEEP_PERIOD_NS (250 * FLR_NS_PER_MS)
/* How long a dump waits for running threads to get a CPU. */
#define FLR_SWEEP_PATIENCE_NS (500 * FLR_NS_PER_MS)

struct flr_sweep;

/* Most of it is never touched. The second is enough for a sweep of this process, or of none. */
size_t flr_sweep_bytes(void);
size_t flr_own_sweep_bytes(void);

/* `memory` is page-aligned, is zero or held a sweep of that process, and is all that it holds.
 * `pid` is the caller's own, or any that its /proc shows. With 0 the sweep never looks, and only
 * has what it loads. */
struct flr_sweep *flr_sweep_init(void *memory, uint32_t pid);

/* Starts from what the process's own sweep left in its region: since when each thread has been as
 * it is, and the stalls that are over. The region is untrusted. False if it has none. */
bool flr_sweep_load(struct flr_sweep *sweep, const struct flr_region *region);

/* Looks at every thread now, and gives up on the rest at `deadline_ns`. From outside, a running
 * thread that perf cannot sample is stopped by ptrace for a moment. What may not be looked at keeps
 * what was loaded. Two looks some 250 ms apart also show which threads are busy, and which stay
 * blocked. Returns what stood in the way, if anything did. */
enum flr_sweep_limit flr_sweep_look(struct flr_sweep *sweep, uint64_t deadline_ns);

/* A periodic look, within a budget of CPU time. It reads each thread's CPU clock, and takes the
 * stacks of those that have stalled, and of others that have moved. Stalls are kept for a window.
 */
void flr_sweep_round(struct flr_sweep *sweep, uint64_t window_ns);

/* After a look: reads what the process uses of its limits. A round does that itself. */
void flr_sweep_read_usage(struct flr_sweep *sweep);

/* After a look, or after a round if the first says so: finds the other processes that the threads
 * wait for, and what those wait for. It reads them with the caller's rights, so post the table only
 * to a process that has the same. */
bool flr_sweep_should_follow(const struct flr_sweep *sweep);
void flr_sweep_follow(struct flr_sweep *sweep);

/* Gives the sweep's row, and then the threads', each stack before its first use. Stalls that ended
 * before `window_start_ns` are passed over. */
void flr_sweep_rows(struct flr_sweep *sweep, uint64_t window_start_ns, flr_sweep_sink *sink,
                    void *state);

/* Adds all of those rows to a snapshot, and after a look from outside the stacks of a script, or of
 * goroutines. Harmless if `sweep` is NULL. */
void flr_sweep_note(struct flr_sweep *sweep, struct flr_snapshot *snapshot);

/* After this process's own look: adds the stacks of its script, if a module is named for Python. */
void flr_sweep_note_own_script(struct flr_sweep *sweep, const struct flr_modules *modules,
                               struct flr_snapshot *snapshot);

/* Adds a `sweep` row that says that others are missing. */
void flr_sweep_note_no_room(struct flr_snapshot *snapshot, struct flr_sweep_row row);

/* For a stream: adds the stalls that were found, or that ended, after `*after_ns`, and moves that
 * time on. */
void flr_sweep_note_news(struct flr_sweep *sweep, uint64_t *after_ns,
                         struct flr_snapshot *snapshot);

/* Stops threads where they are. */
struct flr_thread_holder {
    void (*ask)(uint32_t thread);
    void (*await)(uint64_t deadline_ns);
    bool (*registers_of)(uint32_t thread, struct flr_registers *registers); /* false if not held */
};

/* What a sweep may use. One of another process starts with perf and ptrace, and one of this process
 * with nothing but /proc. */
struct flr_sweep_means {
    bool has_cpu_clocks; /* which only a process's own threads can read */
    bool has_perf;
    enum flr_socket_access sockets;
    const struct flr_probe_method *fallback; /* each of these may be NULL */
    const struct flr_thread_holder *holder;
    const struct flr_registers *caller;
    const struct flr_region *region; /* its tracks name threads where /proc does not */
};

void flr_sweep_set_means(struct flr_sweep *sweep, const struct flr_sweep_means *means);

struct flr_thread_table *flr_sweep_table(struct flr_sweep *sweep);

#endif
