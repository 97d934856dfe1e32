/* process.h: one recording of one process, as the watcher has it, and the list of them.
 *
 * Four threads share the list. The first admits processes and sees them end; one drains; one looks
 * at /proc; one writes dumps. Each has its own part of a process, and the stage hands it on.
 * The region is the process's to change at any time, so all work in it runs under the guard. */
#ifndef FLR_WATCHER_PROCESS_H
#define FLR_WATCHER_PROCESS_H

#include "recorder/collectors/rounds.h"
#include "recorder/drain/thread_names.h"
#include "recorder/region/recording.h"
#include "recorder/stacks/module_history.h"
#include "recorder/stacks/sweep.h"
#include "runtime/tracks/writer.h"

#include <sys/queue.h>

/* A process that is gone by this age has cost the watcher only its admission. */
#define FLR_FIRST_WORK_NS (100 * FLR_NS_PER_MS)

enum flr_stage {
    FLR_RUNNING,
    FLR_CONCLUDING, /* a thread is filling in `end` */
    FLR_ENDED,      /* it awaits its last pass */
    FLR_DRAINED     /* it awaits its dump */
};

/* How it ended. With neither a signal nor a status, that is unknown. */
struct flr_end {
    uint64_t time_ns;
    int signal;
    bool has_status;
    int status;
    bool is_oom_kill;
};

struct flr_process {
    TAILQ_ENTRY(flr_process) entry; /* these three are under the list's lock */
    uint32_t users;
    bool is_removed;

    /* Fixed at its admission. */
    uint32_t pid; /* in the watcher's namespace */
    uid_t user;
    char
        alias[sizeof((struct flr_identity *)0)->program]; /* names another user's dumps; or empty */
    bool is_owner;                                        /* it is the program that was run */
    bool has_threads; /* so that only its end is the watcher's concern */
    bool has_our_ids; /* it is in the watcher's pid namespace */
    bool has_our_clock;
    bool may_debug; /* the watcher survives perf, ptrace and their like */
    int file;
    uint64_t admitted_ns;
    struct flr_recording recording;

    _Atomic enum flr_stage stage;
    struct flr_end end;
    _Atomic bool needs_dump;
    _Atomic bool needs_recovery; /* of its program's earlier runs */
    _Atomic bool is_given_up;    /* work in its region faulted, or did not end */
    _Atomic bool wants_modules;
    _Atomic bool has_been_looked_at; /* so `readable_pid` is set if it can be */
    _Atomic uint64_t oom_mark;
    struct flr_named_file stderr_file; /* see stderr_files.h */

    /* From the draining thread to the dumping one. */
    struct flr_stream *_Atomic closing_stream;
    _Atomic uint32_t last_flush;
    _Atomic enum flr_ending ending;

    struct {
        uint64_t due_ns;
        uint32_t flushes;
        uint64_t named_head; /* the buffer's, when it last asked for the modules */
        uint64_t named_ns;
        struct flr_runtime *runtime;
        struct flr_drainer *drainer;
        int stream_file; /* or -1 */
        struct flr_stream *stream;
        struct flr_writer writer; /* of the collectors' track */
        bool collects;
        uint64_t round_due_ns;
        struct flr_rounds rounds;
    } draining;

    struct {
        uint64_t due_ns;
        uint64_t image; /* a hash of the auxiliary vector that goes with the region; or 0 */
        uint64_t finished_ns;
        uint32_t looks;
        uint32_t thread; /* one that is alive */
        struct flr_module_history *modules;
        struct flr_sweep *sweep;
        struct flr_double_writer sweep_writer;
        char tasks[32];
        struct flr_file_id stderr_id; /* of whatever it was last seen to be */
        struct flr_name_watch names;
    } looking;
};

/* Maps a region, and takes over its descriptor. NULL, with that still open, if it is not a region
 * that this version makes. */
struct flr_process *flr_process_create(int file);
void flr_process_destroy(struct flr_process *process);

void flr_process_add(struct flr_process *process);

/* The first has it destroyed once no thread is at it, unless the second was called. */
void flr_process_remove(struct flr_process *process);
void flr_process_keep_for_good(struct flr_process *process);

/* The process after this one, or with NULL the first. The caller is at it until the next call, so
 * go on until that gives NULL. */
struct flr_process *flr_process_next(struct flr_process *process_or_null);

#define FLR_FOR_EACH_PROCESS(process)                                        \
    for (struct flr_process * (process) = flr_process_next(NULL); (process); \
         (process) = flr_process_next(process))

bool flr_has_processes(void);

/* Removes the region's file, if it still has its name. */
void flr_process_unlink(const struct flr_process *process);

static inline const struct flr_region *flr_region_of(const struct flr_process *process)
{
    return &process->recording.backing.region;
}

#endif
