/* thread_rows.h: what the sweep saw of each thread, and the rows that say it. All kinds are
 * app.info rows, with these structs under `flightrec`. docs/formats.md describes each member.
 * Context: async-signal-safe. */
#ifndef FLR_FORMAT_THREAD_ROWS_H
#define FLR_FORMAT_THREAD_ROWS_H

#include "recorder/text/bytes.h"

#define FLR_THREAD_STATES(X)                                                  \
    X(RUNNING, "running") /* on a CPU or waiting for one, and not for long */ \
    X(BUSY, "busy")       /* the same, for nearly all of the time */          \
    X(BLOCKED, "blocked")                                                     \
    X(STOPPED, "stopped") /* by a signal or a debugger */                     \
    X(EXITED, "exited")   /* a main thread that the others have outlived */

#define FLR_WAIT_KINDS(X)     \
    X(UNKNOWN, "")            \
    X(FILE, "file")           \
    X(PIPE, "pipe")           \
    X(SOCKET, "socket")       \
    X(POLL, "poll")           \
    X(FUTEX, "futex")         \
    X(FILE_LOCK, "file_lock") \
    X(CHILD, "child")         \
    X(THREAD, "thread")       \
    X(SLEEP, "sleep")         \
    X(SIGNAL, "signal")

/* Why the sweep has less than it should. */
#define FLR_SWEEP_LIMITS(X)                                                             \
    X(NONE, "")                                                                         \
    X(NO_PROC, "no_proc")           /* none is mounted, or it is another namespace's */ \
    X(NOT_DUMPABLE, "not_dumpable") /* as after setuid */                               \
    X(NOT_PERMITTED, "not_permitted")                                                   \
    X(YAMA, "yama")                                                                     \
    X(SECCOMP, "seccomp")                                                               \
    X(NOT_SAMPLED, "not_sampled") /* a running thread could not be asked */             \
    X(NO_TIME, "no_time")                                                               \
    X(NO_ROOM, "no_room")

#define FLR_THREAD_STATE_VALUE(name, spelling) FLR_THREAD_##name,
#define FLR_WAIT_KIND_VALUE(name, spelling) FLR_WAIT_ON_##name,
#define FLR_SWEEP_LIMIT_VALUE(name, spelling) FLR_SWEEP_LIMIT_##name,

enum flr_thread_state {
    FLR_THREAD_STATES(FLR_THREAD_STATE_VALUE) FLR_THREAD_STATE_COUNT
};

enum flr_wait_kind {
    FLR_WAIT_KINDS(FLR_WAIT_KIND_VALUE) FLR_WAIT_KIND_COUNT
};

enum flr_sweep_limit {
    FLR_SWEEP_LIMITS(FLR_SWEEP_LIMIT_VALUE) FLR_SWEEP_LIMIT_COUNT
};

extern const char *const flr_thread_state_names[FLR_THREAD_STATE_COUNT];
extern const char *const flr_wait_kind_names[FLR_WAIT_KIND_COUNT];
extern const char *const flr_sweep_limit_names[FLR_SWEEP_LIMIT_COUNT];

/* For people: what is missing, and how to allow it. */
const char *flr_sweep_limit_text(enum flr_sweep_limit limit);

#define FLR_MAX_STACK_ROW_FRAMES 256

/* `flightrec.stack` */
struct flr_stack_row {
    uint64_t id; /* not 0, below 2^53, and the same for equal stacks */
    uint32_t count;
    uint32_t guessed_from; /* `count` if none is guessed */
    uint32_t left_out;     /* frames that are missing just before the one at `left_out_at` */
    uint32_t left_out_at;
    bool whole;                                    /* it ends with the outermost frame */
    uint64_t exact[FLR_MAX_STACK_ROW_FRAMES / 64]; /* a bit for each that is no return address */
    uint64_t frames[FLR_MAX_STACK_ROW_FRAMES];     /* the innermost first */
};

static inline uint64_t flr_stack_id(uint64_t hash)
{
    return hash % (UINT64_C(1) << 48) + 1;
}

static inline bool flr_stack_row_is_exact(const struct flr_stack_row *stack, uint32_t index)
{
    return (stack->exact[index / 64] >> index % 64 & 1) != 0;
}

#define FLR_NO_DESCRIPTOR (-1)

/* What a thread is blocked in. Zero and empty stand for unknown, except in `descriptor`. */
struct flr_wait {
    enum flr_wait_kind on;
    int32_t descriptor;
    /* A mutex's thread, or the thread being joined; or the pid of the child, of a file lock's
     * holder, or of the process at a pipe's other end. */
    uint32_t owner;
    uint32_t holders; /* how many processes have that end, or 1 if the owner still has the lock */
    bool is_private;  /* a futex that no other process can wake */
    /* It opens a file only to write to it; or it polls one socket alone, for room to write. */
    bool is_for_writing;
    uint64_t address; /* of a futex */
    uint64_t timeout_ns;
    uint64_t deadline_ns;
    struct flr_text call;
    struct flr_text path; /* for a poll, a short list of what it waits on */
    struct flr_text protocol;
    struct flr_text local;
    struct flr_text peer;
};

static inline bool flr_waits_for_process(const struct flr_wait *wait)
{
    return wait->on == FLR_WAIT_ON_PIPE || wait->on == FLR_WAIT_ON_FILE_LOCK ||
           wait->on == FLR_WAIT_ON_CHILD;
}

/* Whether it puts data into the descriptor, or waits to be able to. */
bool flr_wait_writes(const struct flr_wait *wait);

/* `flightrec.thread_state`. The state began between `earliest_ns` and `since_ns`, and ended between
 * `seen_ns` and `ended_ns`. The outer two are 0 if unknown, or if it has not ended. */
struct flr_thread_row {
    uint32_t thread;
    enum flr_thread_state state;
    enum flr_sweep_limit missing; /* why it has no stack */
    bool past;                    /* a stall from before the thread's latest row, or its end */
    struct flr_text name;
    uint64_t earliest_ns;
    uint64_t since_ns;
    uint64_t taken_ns; /* when the stack and the wait were read */
    uint64_t seen_ns;
    uint64_t ended_ns;
    uint64_t stack; /* the id of a stack row, or 0 */
    struct flr_wait wait;
};

/* `flightrec.sweep` */
struct flr_sweep_row {
    uint64_t time_ns; /* of the latest look */
    uint32_t threads;
    uint32_t threads_left_out;
    uint32_t stalls_left_out;
    enum flr_sweep_limit missing;
};

#define FLR_MAX_OTHER_PROCESSES 32

/* `flightrec.other_process`: one that the swept process may be waiting for, at one instant. */
struct flr_process_row {
    uint32_t pid;
    uint32_t threads;
    bool is_child;
    struct flr_text locked; /* a file that the swept process has open, and this one has locked */
    struct flr_thread_row thread; /* the one that says most, with the program's name and no stack */
};

/* Those that an rlimit bounds come first. */
#define FLR_RESOURCES(X)              \
    X(DESCRIPTORS, "descriptors")     \
    X(THREADS, "threads")             \
    X(ADDRESS_SPACE, "address_space") \
    X(CGROUP_TASKS, "cgroup_tasks")   \
    X(CGROUP_MEMORY, "cgroup_memory")

#define FLR_RESOURCE_VALUE(name, spelling) FLR_RESOURCE_##name,

enum flr_resource {
    FLR_RESOURCES(FLR_RESOURCE_VALUE) FLR_RESOURCE_COUNT
};

extern const char *const flr_resource_names[FLR_RESOURCE_COUNT];

#define FLR_RESIDENT_POINTS 32

/* `flightrec.usage`. It is all words, since the region has it too. Memory is without file cache. */
struct flr_usage_row {
    uint64_t time_ns;
    struct flr_use {
        uint64_t used;  /* or 0 if unknown */
        uint64_t limit; /* or 0 if there is none */
        uint64_t peak;  /* the most of the last seconds, and when that was */
        uint64_t peak_ns;
    } uses[FLR_RESOURCE_COUNT];
    uint64_t resident_count;
    struct flr_resident_point {
        uint64_t time_ns;
        uint64_t bytes;
    } resident[FLR_RESIDENT_POINTS];
};

/* Enough for any of these. */
#define FLR_THREAD_ROWS_BYTES (16 * 1024)

/* Each prints one member of a row's `flightrec` object, and returns the row's `text`. */
struct flr_text flr_put_stack_row(struct flr_bytes *extra, const struct flr_stack_row *row);
struct flr_text flr_put_thread_row(struct flr_bytes *extra, const struct flr_thread_row *row);
struct flr_text flr_put_sweep_row(struct flr_bytes *extra, const struct flr_sweep_row *row);
struct flr_text flr_put_process_row(struct flr_bytes *extra, const struct flr_process_row *row);
struct flr_text flr_put_usage_row(struct flr_bytes *extra, const struct flr_usage_row *row);

#endif
