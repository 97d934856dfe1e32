/* actors.h: which fiber each thread is in, what is running, and the flow that each is working on.
 * An actor is a thread or a fiber. */
#ifndef FLR_ANALYZER_REPLAY_ACTORS_H
#define FLR_ANALYZER_REPLAY_ACTORS_H

#include "analyzer/replay/capture.h"

/* An id that an event set, and that a later one may have changed among lost events. */
struct actor_link {
    uint64_t id; /* or 0 */
    uint64_t row;
    uint64_t since_ns;
    bool uncertain; /* as its row said */
};

/* From an enter to what closes it, by the format's rules. */
struct fiber_run {
    uint64_t fiber; /* or 0 */
    uint64_t thread;
    uint64_t since_ns;
};

struct actor_state {
    struct actor_link flow;
    struct actor_link fiber; /* that a thread is in */
    uint64_t last_fiber;     /* the same, but even if another thread has entered it since */
    struct fiber_run run;    /* of a fiber */
    uint64_t host;           /* of a fiber: the thread that entered it last, or 0 */
    bool switched_out;       /* of a fiber */
    bool off_cpu;
};

struct actors {
    struct id_map states;
    bool has_context_switches;
    bool any_stopped; /* if not, no actor has ever been switched out or off its CPU */

    /* What the latest event did. */
    uint64_t left;   /* the fiber that was left, or 0 */
    uint64_t leaver; /* the fiber that a leave row stands for, even if that matched nothing; or 0 */
    struct fiber_run ended_runs[2];
    size_t ended_run_count;
    uint64_t gone; /* the actor that is now known to have ended, or 0 */
    uint64_t gone_ns;
    struct actor_link ended_flow; /* of that actor, or the one that a flow row replaced */
};

void actors_add(struct actors *actors, const struct capture *capture,
                const struct flr_event *event);

/* All zero if it is unknown. It lasts until the next event. */
const struct actor_state *actor_with_id(const struct actors *actors, uint64_t id);

/* The fiber whose end the row tells of, or 0. */
static inline uint64_t fiber_destroyed_by(const struct flr_event *event)
{
    return event->kind == FLR_KIND_APP_INFO && !flr_is_flow(event) && event->extra.length == 0
               ? flr_event_u64(event, FLR_FIELD_ID)
               : 0;
}

#endif
