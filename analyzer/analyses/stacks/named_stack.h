/* named_stack.h: a thread's native stack, with functions and lines. */
#ifndef FLR_ANALYZER_ANALYSES_STACKS_NAMED_STACK_H
#define FLR_ANALYZER_ANALYSES_STACKS_NAMED_STACK_H

#include "analyzer/input/symbols/symbols.h"
#include "analyzer/support/containers/array.h"
#include "analyzer/support/containers/catalog.h"

/* One native frame is several of these if functions are inlined in it. */
struct named_frame {
    json_object *place;   /* as symbols_describe gives it */
    const char *function; /* or NULL */
    uint32_t index;       /* counts the frames that are left out too */
    uint32_t left_out;    /* between the one before and this */
    uint64_t path;        /* a hash of the functions from the outermost to this one */
    bool is_exact;
    bool is_guessed;
    bool is_own; /* the program's, and not its language's runtime */
};

struct named_stack {
    uint32_t number; /* from 1 */
    bool is_whole;
    ARRAY_OF(struct named_frame) frames; /* the innermost first; never empty */
};

/* Stacks that come out the same are one. */
struct named_stacks {
    struct arena *arena;
    struct symbols *symbols;
    struct catalog distinct; /* pointers */
};

/* By the modules of `time_ns`. It lasts as long as the arena. */
const struct named_stack *name_stack(struct named_stacks *stacks, const struct flr_stack_row *row,
                                     uint64_t time_ns);

/* From a `script_stack` row; or NULL. It has no `number`, and only its first frame has a `path`,
 * which covers the lines too. */
const struct named_stack *name_script_stack(struct arena *arena, json_object *record_or_null);

/* The innermost frame of the program's own, or `frames.count`. */
size_t first_own_frame(const struct named_stack *stack);

/* Whether a function that is further in than the program's own fits one of the patterns. */
bool has_runtime_frame(const struct named_stack *stack, const char *patterns);

bool stack_awaits_condition(const struct named_stack *stack);
bool stack_awaits_future(const struct named_stack *stack);
bool stack_awaits_semaphore(const struct named_stack *stack);

/* Whether the innermost frames say that it waits to take a lock, and not for a condition. */
bool stack_takes_lock(const struct named_stack *stack);

/* How many of the program's frames lead out to one that takes a lock of its own making; or 0. */
size_t stack_lock_depth(const struct named_stack *stack);

bool script_is_in_callback(const struct named_stack *script); /* of asyncio's event loop */
bool script_joins(const struct named_stack *script);
bool script_has_ended(const struct named_stack *script); /* and waits for its other threads */

bool stack_has_left_main(const struct named_stack *stack);
bool stack_is_of_go_scheduler(const struct named_stack *stack);

#endif
