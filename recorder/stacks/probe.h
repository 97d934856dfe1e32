/* probe.h: gets the stack of a thread that is running, without ever interrupting a system call.
 * Context: async-signal-safe; may change errno. */
#ifndef FLR_STACKS_PROBE_H
#define FLR_STACKS_PROBE_H

#include "recorder/format/thread_rows.h"
#include "recorder/stacks/unwind.h"

#include <stdatomic.h>

/* Copying this much holds a thread up for a few microseconds. */
#define FLR_STACK_COPY_BYTES (32 * 1024)

/* The innermost frames, as they were at one instant. */
struct flr_inner_frames {
    struct flr_call_stack stack;
    struct flr_registers last; /* those of the outermost of them */
    bool ran_out_of_work;
};

/* One request for one thread's stack. */
struct flr_probe {
    uint32_t task; /* the thread's id, as the caller's own system calls take it */
    int handle;    /* the method's, as are the next three */
    uint32_t slot;
    uint32_t tries;
    uint8_t *memory;
    struct flr_inner_frames inner;
    struct flr_memory_window copy; /* of the stack, if the method makes one */
};

struct flr_probe_method {
    /* False, with errno set, if it cannot be used on this thread. */
    bool (*begin)(struct flr_probe *probe);
    /* True once `inner` and `copy` are set. `source` reads the process's live memory. */
    bool (*poll)(struct flr_probe *probe, const struct flr_unwind_source *source);
    void (*end)(struct flr_probe *probe);
    bool can_interrupt; /* a thread that blocks just then; so it is only for one that never does */
};

extern const struct flr_probe_method flr_probe_by_perf;
extern const struct flr_probe_method flr_probe_by_ptrace; /* for another process */
extern const struct flr_probe_method flr_probe_by_timer;  /* for this one; not in the command */

void flr_walk_inner_frames(const struct flr_unwind_source *source,
                           const struct flr_registers *registers, struct flr_inner_frames *inner);

/* For a method that has set `copy`. */
void flr_probe_walk_copy(struct flr_probe *probe, const struct flr_unwind_source *source,
                         const struct flr_registers *registers);

/* The probe's whole stack. Frames beyond its copy are read from the thread as it runs on. Those
 * seldom change, but are marked as guessed. `scratch` is overwritten. */
void flr_probe_stack(const struct flr_probe *probe, const struct flr_unwind_source *source,
                     struct flr_call_stack *scratch, struct flr_stack_row *row);

void flr_stack_row_of(const struct flr_call_stack *stack, struct flr_stack_row *row);

#endif
