/* locks.h: who holds and who awaits each lock, as of the latest row.
 * An actor is a thread or a fiber, and a claim is its hold of a lock or its wait for one.
 * Invariants: an actor has one wait at most; a held lock exists; a lock that is held exclusively
 *   has no other holder. Where the rows say otherwise an end is missing, and the later claim
 *   stands. A stream's threads can be out of order, so times settle which is later. */
#ifndef FLR_ANALYZER_REPLAY_LOCKS_H
#define FLR_ANALYZER_REPLAY_LOCKS_H

#include "analyzer/replay/capture.h"
#include "analyzer/replay/zones.h"
#include "analyzer/support/containers/array.h"

/* Where in the program a lock was asked for. */
struct lock_place {
    uint64_t caller;      /* a return address, or 0 */
    uint64_t caller_ns;   /* when the call was made */
    struct source source; /* for when the caller has no line; in the zone tracker's `places` */
    bool marked;          /* the source is a mark's, else the innermost zone's */
};

/* A pointer to one lasts until the next row. */
struct lock_claim {
    uint64_t lock; /* 0: there is no claim */
    uint64_t actor;
    uint64_t row; /* as `capture.events` counted it */
    uint64_t since_ns;
    struct lock_place place;
    struct claimant *earlier; /* those next to it among the lock's holders, or NULL */
    struct claimant *later;
    uint32_t depth; /* of a recursive hold, from 0 */
    bool shared;
    bool is_timed;  /* of a wait: its row says so, or its caller has given up before */
    bool uncertain; /* as its row said; a later hole is for the user to weigh */
};

struct ended_claim {
    struct lock_claim claim;
    uint32_t name; /* of the lock, in `places`; or NO_NAME */
    bool is_hold;
    bool is_inferred; /* no obtain of that lock ended the wait, or no release of its own the hold */
    uint64_t end_ns;
};

struct ended_claims ARRAY_MEMBERS(struct ended_claim);

/* Its own release may be among lost events that have yet to be announced. */
static inline bool is_cut_hold(const struct ended_claim *ended)
{
    return ended->is_hold && ended->is_inferred;
}

/* One actor's claims. It stays where it is until it is forgotten. */
struct claimant {
    struct lock_claim wait;
    struct lock_claim resumption; /* in a condition wait: of the mutex that it has to take again */
    struct lock_claim *holds;     /* the oldest first */
    size_t hold_count;
    size_t hold_capacity;
    uint64_t ousted_from; /* the lock that another obtained before this one had released it */
    uint64_t marked_lock; /* of its latest mark, if no claim has used that yet */
    struct source mark;
};

struct lock_state {
    uint64_t id;
    uint64_t first_row; /* earlier claims were on another lock of the same id */
    uint32_t serial;    /* changes whenever the id may have come to mean another lock */
    uint32_t name;      /* in `places`, or NO_NAME */
    struct source announced;
    struct claimant *first_holder; /* or NULL; a copy of the state must not use these two */
    struct claimant *last_holder;
    uint32_t waiters;
    bool has_waits;
    bool changes_hands; /* one has released what another obtained, so it has no owner to blame */
};

struct lock_tracker {
    struct arena *arena;
    struct zone_tracker *zones; /* of the same rows */
    struct id_map claimants;    /* by actor, to pointers */
    struct id_map states;       /* by the id of a lock that is not known to be destroyed */
    struct id_map blind_until;  /* by actor: the last row before which it held locks unseen */
    uint32_t last_serial;

    uint64_t waiters;              /* for any lock */
    struct id_map handing_callers; /* those that asked for a lock which another actor released */
    struct id_map timed_callers;   /* those whose wait was given up, or ended in a try */

    uint64_t now_ns;
    struct ended_claims ended;     /* by the latest event */
    struct ended_claims cut_holds; /* by any so far; they are to be judged once the rows end */
};

/* It says that the id, which the actor holds, is another lock than any that had it before. */
static inline bool is_new_lock_row(const struct flr_event *event)
{
    return event->kind == FLR_KIND_LOCK_NAME && !flr_event_has(event, FLR_FIELD_NAME);
}

/* A release is carried only to say that its lock has changed hands. It ends no hold. */
static inline bool is_carried_hand_over(const struct flr_event *event)
{
    return event->kind == FLR_KIND_LOCK_RELEASE && event->carried && !event->history;
}

void lock_tracker_init(struct lock_tracker *tracker, struct arena *arena,
                       struct zone_tracker *zones);

/* Takes a row of LOCK_KINDS. */
void lock_tracker_add(struct lock_tracker *tracker, const struct capture *capture,
                      const struct flr_event *event);

/* An actor that leaves the zone that it waited in has given up without saying so. */
void lock_tracker_end_zone(struct lock_tracker *tracker, uint64_t actor, const struct zone *zone);

/* Once the rows have ended. An actor in a condition wait is as good as waiting for its mutex, if
 * that is held by one who waits too. Each such actor that holds other locks gets a wait. */
void lock_tracker_await_resumptions(struct lock_tracker *tracker);

/* For an actor that has ended. It is kept if it still holds a lock. */
void lock_tracker_forget(struct lock_tracker *tracker, uint64_t actor);

/* The id, if it is a lock's, will from now on mean another lock. */
void lock_tracker_renew(struct lock_tracker *tracker, uint64_t id);

/* These two make what is not there yet. A lock's id is not 0. */
struct claimant *tracked_claimant(struct lock_tracker *tracker, uint64_t actor);
struct lock_state *tracked_lock(struct lock_tracker *tracker, uint64_t id, uint64_t row);

/* Each is NULL if there is none. Of several readers, the first is the one that came first. */
struct claimant *find_claimant(const struct lock_tracker *tracker, uint64_t actor);
const struct lock_state *lock_with_id(const struct lock_tracker *tracker, uint64_t id);
const struct lock_claim *awaited_by(const struct lock_tracker *tracker, uint64_t actor);
const struct lock_claim *first_hold(const struct lock_tracker *tracker, uint64_t lock);
const struct lock_claim *next_hold(const struct lock_claim *hold);
struct lock_claim *hold_of(const struct claimant *claimant_or_null, uint64_t lock);

/* NULL if there is no claim, or its lock was destroyed. */
const struct lock_state *claim_lock(const struct lock_tracker *tracker,
                                    const struct lock_claim *claim);

/* Whether other actors are known to release this lock, or locks that the same call obtains. */
bool is_handed_over(const struct lock_tracker *tracker, const struct lock_claim *claim);

struct flr_text lock_name(const struct lock_tracker *tracker, uint64_t lock); /* its latest */

/* Of a wait or an obtain that the tracker has not yet been given. */
struct lock_place place_of_request(const struct lock_tracker *tracker,
                                   const struct claimant *claimant, const struct flr_event *event);

#endif
