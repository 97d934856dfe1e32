/* thread_table.h: what the sweep knows: each thread's latest state, and the stalls that are over.
 *
 * Stacks and waits are packed into a pool, where equal ones are stored once. The table holds no
 * pointers, and its layout is part of the region's format. A table that was loaded is untrusted.
 * Context: async-signal-safe. */
#ifndef FLR_STACKS_THREAD_TABLE_H
#define FLR_STACKS_THREAD_TABLE_H

#include "recorder/format/thread_rows.h"
#include "recorder/region/sweep_area.h"

#define FLR_MAX_SWEPT_THREADS 8192
#define FLR_MAX_STALLS 1024
#define FLR_THREAD_POOL_BYTES FLR_MIB
#define FLR_THREAD_NAME_BYTES 16
#define FLR_MAX_ITEM_BYTES (4 * FLR_KIB) /* in the pool */

/* One look at a thread. The members are those of struct flr_thread_row. */
struct flr_observation {
    uint32_t thread;
    uint16_t state;
    uint16_t missing;
    char name[FLR_THREAD_NAME_BYTES];
    uint64_t earliest_ns;
    uint64_t since_ns;
    uint64_t taken_ns;
    uint64_t seen_ns;
    uint64_t ended_ns;
    uint32_t stack; /* these two are places in the pool, or 0 */
    uint32_t wait;
};

struct flr_swept_thread {
    struct flr_observation latest;
    uint64_t cpu_ns;           /* its CPU clock, at `looked_ns` */
    uint64_t times_blocked;    /* as last read, or FLR_NO_NUMBER */
    uint64_t looked_ns;        /* 0 before the first look */
    uint64_t looked_before_ns; /* 0 before the second */
    uint64_t ran_after_ns;     /* it last ran after this time, or 0 if that is unknown */
    uint64_t still_since_ns;   /* and has not run since this one */
    uint64_t busy_earliest_ns; /* it became busy between these two */
    uint64_t busy_since_ns;    /* 0 unless it is busy */
    uint64_t longest_wait_ns;  /* of those that are over */
    uint32_t task;             /* its id in /proc, which differs from outside a pid namespace */
    /* Flags. They are bytes, since a table that was loaded may have any value in one. */
    uint8_t is_recorders;
    uint8_t has_ended;
    uint8_t is_unreadable;   /* it is blocked, and /proc will not say where */
    uint8_t lacks_details;   /* of its wait: an enum flr_details */
    uint8_t waits_for_owner; /* who may change while it stays blocked */
    uint8_t may_await_process;
};

struct flr_thread_table {
    struct flr_table_summary {
        uint64_t time_ns; /* of the latest look; 0 if there was none */
        uint32_t threads_left_out;
        uint32_t missing;
        uint64_t stalls_left_out;
        uint64_t stall_left_out_ns; /* when the latest of those was */
        uint64_t processes;         /* the place in the pool of the other processes, or 0 */
        struct flr_usage_row usage;
    } summary;
    uint32_t thread_count;
    uint32_t stall_count;
    uint32_t pool_bytes;
    uint32_t live_pool_bytes; /* after the last compaction */
    struct flr_swept_thread threads[FLR_MAX_SWEPT_THREADS];
    struct flr_observation stalls[FLR_MAX_STALLS];
    uint64_t pool[FLR_THREAD_POOL_BYTES / sizeof(uint64_t)];
};

/* These return a place in the pool, or 0 if it is full. Other places may move, so store each in a
 * observation of the table before the next call. */
uint32_t flr_table_add_stack(struct flr_thread_table *table, const struct flr_stack_row *stack);
uint32_t flr_table_add_wait(struct flr_thread_table *table, const struct flr_wait *wait);

/* False if there is none. Its texts last until the pool next changes. */
bool flr_table_get_wait(struct flr_thread_table *table, uint32_t place, struct flr_wait *wait);

/* Adds a process to those that the second stores. One that does not fit is left out whole. */
void flr_pack_process(struct flr_bytes *packed, const struct flr_process_row *row);
void flr_table_set_processes(struct flr_thread_table *table, const struct flr_bytes *packed);

bool flr_is_stall(const struct flr_observation *observation);

/* Keeps an observation that is about to be replaced, if it was a stall. */
void flr_table_keep_stall(struct flr_thread_table *table,
                          const struct flr_observation *observation);
void flr_table_expire_stalls(struct flr_thread_table *table, uint64_t before_ns);

/* Its `missing` is that of the last look as a whole, or else of the first thread that has one. */
struct flr_sweep_row flr_table_summary_row(const struct flr_thread_table *table);

bool flr_table_post(struct flr_thread_table *table, const struct flr_double_buffer *area,
                    struct flr_double_writer *writer);

/* False, and the table is empty, if the area has none. */
bool flr_table_load(struct flr_thread_table *table, const struct flr_double_buffer *area);

/* Takes one app.info row: its `text`, and the members of its `flightrec` object. */
typedef void flr_sweep_sink(void *state, struct flr_text text, struct flr_text extra);

/* Which rows to give. */
struct flr_row_choice {
    uint64_t after_ns; /* stalls that were last seen by then are passed over */
    bool news_only;    /* of live threads, only stalls that were found or ended after that time */
};

/* Too large for a signal handler's stack. */
struct flr_row_room {
    struct flr_stack_row stack;
    char extra[FLR_THREAD_ROWS_BYTES];
};

void flr_table_rows(struct flr_thread_table *table, struct flr_row_choice choice,
                    struct flr_row_room *room, flr_sweep_sink *sink, void *state);

#endif
