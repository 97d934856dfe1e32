/* thread_states.h: each thread's latest state as the sweep saw it, and the stalls before. */
#ifndef FLR_ANALYZER_REPLAY_THREAD_STATES_H
#define FLR_ANALYZER_REPLAY_THREAD_STATES_H

#include "analyzer/input/metadata/metadata.h"
#include "analyzer/support/containers/array.h"
#include "analyzer/support/containers/catalog.h"
#include "analyzer/support/containers/id_map.h"

struct goroutines_row {
    uint64_t stack; /* its id */
    uint64_t count;
    uint64_t taken_ns;
};

struct thread_states {
    bool has_sweep;
    struct flr_sweep_row sweep; /* the last */
    struct catalog rows;        /* by thread and `taken_ns` */
    struct id_map latest;       /* by a live thread, to its number in `rows` */
    struct id_map stacks;       /* by id, to pointers */
    struct id_map scripts;      /* by a live thread, to pointers to `script_stack` records */
    struct flr_usage_row usage; /* all zero if there is none */
    struct flr_process_row others[FLR_MAX_OTHER_PROCESSES];
    size_t other_count;
    ARRAY_OF(struct goroutines_row) goroutines;
    struct name_table texts;
};

void thread_states_init(struct thread_states *thread_states, struct arena *arena);
void thread_states_add(struct thread_states *thread_states, const struct metadata *row);

static inline uint32_t thread_state_count(const struct thread_states *thread_states)
{
    return catalog_count(&thread_states->rows);
}

/* Its `since_ns` is not after its `seen_ns`. */
static inline const struct flr_thread_row *
thread_state_at(const struct thread_states *thread_states, uint32_t number)
{
    return catalog_at(&thread_states->rows, number);
}

/* Each is NULL if there is none. */
const struct flr_thread_row *latest_thread_state(const struct thread_states *thread_states,
                                                 uint64_t thread);
const struct flr_stack_row *swept_stack(const struct thread_states *thread_states, uint64_t id);
json_object *script_stack_of(const struct thread_states *thread_states, uint64_t thread);

#endif
