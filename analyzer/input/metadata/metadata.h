/* metadata.h: the `flightrec` object of a row, as structs. docs/formats.md describes each member.
 * One that is absent or mistyped reads as 0, false or NULL. A struct's `record` is the object that
 * it was read from, with any keys that a later version adds, for output that passes those on. Texts
 * last as long as the record. */
#ifndef FLR_ANALYZER_INPUT_METADATA_METADATA_H
#define FLR_ANALYZER_INPUT_METADATA_METADATA_H

#include "analyzer/support/record.h"
#include "recorder/format/thread_rows.h"
#include "recorder/format/totals.h"

/* What ran over its limit. */
struct slow {
    json_object *record; /* NULL if nothing did */
    const char *kind;
    const char *name;
    uint64_t id;
    uint64_t begin_ns;
    uint64_t limit_ns;
    uint64_t duration_ns;
    bool open;
};

/* The other process that sent the signal. */
struct sender {
    json_object *record; /* NULL if none is known */
    uint64_t pid;        /* 0 if it is outside the host's namespace */
    uint64_t uid;
    const char *name;
};

struct start {
    json_object *record; /* NULL if the capture is not flightrec's */
    bool is_of_import;   /* the record is a `struct import`'s */
    uint64_t format;
    uint64_t pid;
    uint64_t window_ns;
    const char *host;
    const char *program;
    const char *script; /* what it runs, if it is an interpreter */
    const char *region;
    json_object *tags;
    bool has_wall_offset;
    int64_t wall_offset_ns;
    const char *cause;
    uint64_t cause_thread;
    uint64_t cause_time_ns;
    uint64_t signal;
    const char *signal_name;
    uint64_t stop_signal;
    bool may_have_exited;
    bool end_unwatched;
    bool has_exit_status;
    uint64_t exit_status;
    bool oom_kill;
    bool by_watcher;
    const char *reason;
    uint64_t repeats;
    struct slow slow;
    struct sender sender;
};

/* Takes over the reference to `record_or_null`. Putting that releases the struct. */
struct start start_of(json_object *record_or_null);

static inline struct start start_copy(const struct start *start)
{
    json_object_get(start->record);
    return *start;
}

static inline bool has_cause(const struct start *start, const char *cause)
{
    return start->cause != NULL && strcmp(start->cause, cause) == 0;
}

/* From outside, while the process goes on. */
static inline bool was_asked_for(const struct start *start)
{
    return has_cause(start, "attach") || has_cause(start, "signal");
}

/* Whether it is a look at a process from outside, with none of the process's events. */
static inline bool has_only_stacks(const struct start *start)
{
    return start->region != NULL && strcmp(start->region, "none") == 0;
}

/* Whether it was made from the region of a process that had died. */
static inline bool is_after_death(const struct start *start)
{
    return start->by_watcher || has_cause(start, "recovered");
}

/* The Unix time of one of the capture's times. False if it is not known. */
bool unix_time_of(const struct start *start, uint64_t time_ns, int64_t *unix_ns);

/* As a time: when the capture's last list of modules was read, which is after any crash. */
#define AT_THE_END UINT64_MAX

struct module {
    const char *path;     /* NULL if the row has no module, or a malformed one */
    const char *path_hex; /* its bytes, if they are not UTF-8 */
    const char *build_id;
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    uint64_t from_ns; /* between these two, its addresses are known to have been its own */
    uint64_t until_ns;
};

struct module module_of(json_object *record_or_null);

/* What lies at a fault's address. */
struct mapping {
    json_object *record;     /* NULL if that is not known */
    const char *permissions; /* NULL if nothing is mapped there */
    const char *path;
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    bool has_file_bytes;
    uint64_t file_bytes;
};

struct crash {
    json_object *record; /* NULL if there was none */
    uint64_t signal;
    bool has_code;
    int64_t code;
    bool outcome_is_unknown; /* the program may have survived the signal */
    bool has_address;
    uint64_t address;
    const char *access;
    struct mapping mapping;
    uint64_t stack_pointer; /* or 0 */
    uint64_t stack_bytes;   /* that the frames above it span */
    uint64_t largest_frame;
    uint64_t largest_frame_bytes;
    uint64_t pointer; /* that is not canonical; or 0 */
    const char *pointer_use;
    bool is_trap;
    uint64_t system_call;
    bool backtrace_is_whole;
    bool backtrace_has_end; /* it lacks only frames from its middle */
    size_t frame_count;
};

struct crash crash_of(json_object *record_or_null); /* borrows it; or a handed fault */

struct crash_frame {
    bool has_address;
    bool is_return_address;
    bool guessed;
    uint64_t left_out; /* frames that are missing just before this one */
    uint64_t address;
    const char *module; /* with the offset, or NULL */
    uint64_t offset;
};

struct crash_frame crash_frame(const struct crash *crash, size_t index);

/* A fault that went to the host's own handler. */
struct handed_fault {
    json_object *record;
    const char *signal_name;
    const char *address;
    uint64_t instruction;
    uint64_t thread;
    uint64_t time_ns;
    bool returned;
};

/* A process's last words. */
struct abort_reason {
    json_object *record;
    const char *message;
    const char *exception; /* a mangled type */
    const char *what;
};

struct failed_call {
    json_object *record;
    const char *call; /* never NULL */
    const char *subject;
    uint64_t error;
    uint64_t bytes;
    uint64_t count;
    uint64_t first_ns;
    uint64_t time_ns; /* these two are the latest's */
    uint64_t thread;
};

/* Children that ended in the same way share one. */
struct failed_child {
    json_object *record;
    uint64_t signal; /* one of these two is 0 */
    uint64_t exit_status;
    uint64_t count;
    uint64_t pid; /* these two are the latest's */
    uint64_t time_ns;
};

struct stderr_line {
    json_object *record;
    const char *text; /* never NULL */
    uint64_t time_ns; /* if it is from the file, when that last changed */
    uint64_t thread;
    bool from_file; /* another process may have written it */
};

/* What the recording did without. */
struct shortfall {
    json_object *record;
    const char *what;
    const char *reason;
    const char *effect;
};

struct clock_jump {
    json_object *record;
    bool is_wall;
    uint64_t count;
    uint64_t last_time_ns;
    int64_t last_by_ns;
};

struct thread_ledger {
    json_object *record;
    uint64_t thread;
    uint64_t recorded;
    uint64_t in_window;
    uint64_t last_event_ns;
    bool ended;
};

struct recorder_state {
    json_object *record;
    uint64_t complete_until_ns;
    uint64_t left_out_of_checkpoints;
};

struct slice {
    json_object *record; /* empty on a row that only marks a hole */
    uint64_t left_out;
    uint64_t left_out_after;
    const char *source_cause;
    const char *selection; /* the --name and --thread that it was exported with, or NULL */
};

/* How far back the history goes. */
struct history_span {
    json_object *record;
    uint64_t events_since_ns;
    uint64_t totals_since_ns;
    uint64_t buffer_needed_bytes; /* for all of the window; 0 if the buffer held that */
    bool has_others;              /* in the window's totals */
    uint64_t totals_buffer_bytes; /* for there to be none; 0 if no buffer would do */
};

/* The events of one source in one period. An interval counts where it ends. */
struct period_totals {
    uint64_t since_ns;
    uint64_t until_ns;
    uint64_t count;
    uint64_t total_ns;
    uint64_t max_ns;
    double least;
    double most;
    double last;
    const uint64_t *buckets; /* the first counts the lengths from 4^first_bucket ns */
    uint8_t first_bucket;
    uint8_t bucket_count;
    bool partial; /* some events may be missing */
};

struct totals_row {
    enum flr_total_kind of;
    const char *name;
    uint64_t id;
    bool others;
    struct period_totals period; /* its buckets are the next member */
    uint64_t buckets[FLR_TOTAL_BUCKETS];
};

/* False if the record, which may be NULL, is not one of totals. */
bool totals_row_of(json_object *record, struct totals_row *row);

/* Of a capture that was converted from another format. */
struct import {
    json_object *record;
    uint64_t events;
    uint64_t shift_ns;
    json_object *skipped; /* counts, by kind */
    bool unclosed;
};

/* A pool since the recording began. */
struct whole_pool {
    json_object *record;
    struct flr_text name;
    uint64_t live_bytes;
    uint64_t live_blocks;
    uint64_t peak_bytes;
    uint64_t peak_time_ns;
    uint64_t allocated_bytes;
    uint64_t allocations;
    uint64_t standard_error_bytes;
    size_t old_block_count;
    bool estimate;
    bool partial;
    bool is_sampled;
};

struct whole_pool whole_pool_of(json_object *record); /* borrows it */

/* One of its largest blocks from before the window, which was still live at the end. */
struct old_block {
    uint64_t address;
    uint64_t size;
    uint64_t time_ns;
    uint64_t thread;
};

struct old_block old_block(const struct whole_pool *pool, size_t index);

/* One call stack's share of a pool. `record` is also for stack_row_of. */
struct pool_stack {
    json_object *record;
    struct flr_text pool;
    uint64_t id;
    uint64_t live_bytes;
    uint64_t live_blocks;
    uint64_t standard_error_bytes;
    uint64_t allocated_bytes;
    uint64_t allocations;
    uint64_t last_ns;
    uint64_t earlier_ns;
    uint64_t earlier_bytes; /* that were live then */
    bool merged;
};

struct pool_stack pool_stack_of(json_object *record); /* borrows it */

static inline uint64_t pool_stack_growth(const struct pool_stack *stack)
{
    return stack->live_bytes > stack->earlier_bytes ? stack->live_bytes - stack->earlier_bytes : 0;
}

/* Of an app.info or thread.name row. A part's `record` is NULL if the row does not have it. */
struct metadata {
    json_object *record; /* it holds the others; putting it releases the struct */
    struct module module;
    const char *modules_error;
    struct crash crash;
    struct handed_fault handed_fault;
    struct abort_reason abort;
    struct failed_call failed_call;
    struct failed_child failed_child;
    struct stderr_line stderr_line;
    json_object *later_stderr; /* a list */
    struct shortfall unavailable;
    struct clock_jump clock_jump;
    struct thread_ledger ledger;
    struct recorder_state recorder;
    struct slice slice;
    struct history_span history_span;
    json_object *totals; /* for totals_row_of */
    struct import import;
    json_object *pool;
    json_object *pool_stack;
    json_object *sweep; /* these five are for the functions below */
    json_object *thread_state;
    json_object *stack;
    json_object *other_process;
    json_object *usage;
    json_object *script_stack;
    json_object *goroutines;
    struct flr_text damage;
    bool closing;
    bool async;
};

struct metadata metadata_of(struct flr_text extra);

struct flr_sweep_row sweep_row_of(json_object *record);
struct flr_usage_row usage_row_of(json_object *record); /* its points are in order of time */

/* Each is false if the record lacks what it is about. Texts are never NULL. */
bool thread_row_of(json_object *record, struct flr_thread_row *row);
bool process_row_of(json_object *record, struct flr_process_row *row);
bool stack_row_of(json_object *record, struct flr_stack_row *row);

/* Reads a member such as "0x1f". */
bool record_get_address(json_object *record, const char *key, uint64_t *address);

#endif
