/* episodes.h: where each thread was at the end, and its stalls before that, with names for their
 * frames, locks and threads. `show stacks`, the post-mortem and the page all go by these. */
#ifndef FLR_ANALYZER_ANALYSES_STACKS_EPISODES_H
#define FLR_ANALYZER_ANALYSES_STACKS_EPISODES_H

#include "analyzer/analyses/stacks/goroutines.h"
#include "analyzer/input/naming/labels.h"
#include "analyzer/replay/replay.h"
#include "analyzer/support/tables/results.h"

#define SHORTEST_STALL_NS (200 * FLR_NS_PER_MS)

/* In the order in which they are worth a look. */
enum thread_activity {
    ACTIVITY_BUSY,
    ACTIVITY_STUCK, /* it has long waited for one thing: a lock, a file, a peer or a child */
    ACTIVITY_SLEEPING,
    ACTIVITY_JOINING,
    ACTIVITY_MOVING, /* it has not been in one place for long */
    ACTIVITY_IDLE, /* it waits as for work: in a poll, an accept, on a condition or for a signal */
    ACTIVITY_UNKNOWN
};

/* An interval that one thread spent in one state. */
struct episode {
    struct flr_thread_row row; /* of a busy thread, one sample with the times of them all */
    struct flr_text name;      /* these two are empty if they are not known */
    struct flr_text lock_name;
    uint64_t owner;                   /* as in the row, or else the lock's holder by the events */
    const struct named_stack *stack;  /* or NULL */
    const struct named_stack *script; /* its interpreter's frames at the last look; or NULL */
    enum thread_activity activity;
    uint64_t stale_ns; /* how long before the end it was last known to be there, if that matters */
    uint32_t samples;
    const char *usual_function; /* the innermost that most of several samples are in; or NULL */
    const struct named_stack *usual_stack; /* that function and its callers; or NULL */
    uint32_t usual_samples;
};

static inline uint64_t episode_length(const struct episode *episode)
{
    return episode->row.seen_ns - episode->row.since_ns;
}

/* Equal for episodes that are at the same place in their script, or have none. */
static inline uint64_t episode_script_key(const struct episode *episode)
{
    return episode->script != NULL ? episode->script->frames.items[0].path : 0;
}

struct episode_list ARRAY_MEMBERS(struct episode);

/* All zero is empty. */
struct episodes {
    const struct replay *replay;
    struct episode_list threads; /* one for each live thread, the most notable first */
    struct episode_list stalls;  /* that are over, the longest first */
    struct id_map by_thread;     /* to an index in `threads` */
    struct goroutine_groups goroutines;
    struct named_stacks stacks;
    struct labeller labeller;
};

/* After replay_finish. The replay must have followed the locks, and the episodes are in its arena.
 */
void episodes_find(struct episodes *episodes, const struct replay *replay, struct symbols *symbols);

const struct episode *episode_of_thread(const struct episodes *episodes,
                                        uint64_t thread); /* or NULL */

/* The name that the thread recorded, or else the kernel's; or an empty text. */
struct flr_text episodes_thread_name(const struct episodes *episodes, uint64_t thread);

/* The members of a row of the tables below; the second gives only those of the wait. */
void put_episode(const struct episodes *episodes, json_object *row, const struct episode *episode);
void put_episode_wait(const struct episodes *episodes, json_object *row,
                      const struct episode *episode);

/* Adds the tables `thread_state`, `stall`, `goroutines` and `stack_frame`, for programs. */
void add_episode_rows(const struct episodes *episodes, const struct episode_list *threads,
                      const struct episode_list *stalls, struct results *results);

#endif
