/* diagnosis.h: all that a post-mortem has found. The rows for programs, the text for people and
 * triage read these structs. They are in the target's arena, and point into it. */
#ifndef FLR_ANALYZER_ANALYSES_POSTMORTEM_FINDINGS_DIAGNOSIS_H
#define FLR_ANALYZER_ANALYSES_POSTMORTEM_FINDINGS_DIAGNOSIS_H

#include "analyzer/analyses/postmortem/findings/crash.h"
#include "analyzer/analyses/postmortem/findings/last_words.h"
#include "analyzer/analyses/postmortem/state/target.h"
#include "analyzer/analyses/stacks/allocating.h"
#include "analyzer/analyses/stacks/episodes.h"
#include "analyzer/support/containers/array.h"
#include "recorder/format/stack_text.h"

/* A text that is not known has no bytes. */
#define NO_TEXT ((struct flr_text){0})

static inline struct flr_text name_or_none(const struct name_table *names, uint32_t number)
{
    return number != NO_NAME ? names->names[number] : NO_TEXT;
}

static inline bool same_known_text(struct flr_text a, struct flr_text b)
{
    return a.bytes != NULL && b.bytes != NULL && flr_text_equal(a, b);
}

static inline bool text_is(struct flr_text text, const char *string)
{
    return same_known_text(text, flr_text_of(string));
}

static inline struct flr_text text_or_none(const char *string_or_null)
{
    return string_or_null != NULL ? flr_text_of(string_or_null) : NO_TEXT;
}

static inline struct flr_text text_at(json_object *record, const char *key)
{
    return value_as_text(record_get(record, key, json_type_string));
}

/* Where in the program something happened, as far as that is known. */
struct place {
    json_object *symbol; /* the symbolizer's record, which the rest is from; or NULL */
    struct flr_text function;
    struct flr_text file;
    struct flr_text module;
    struct flr_text offset;
    struct flr_text address;
    uint64_t line;
    enum line_source { /* of a lock's place */
        LINE_UNSTATED,
        LINE_OF_CALLER,
        LINE_OF_MARK,
        LINE_OF_ZONE,
        LINE_OF_ANNOUNCEMENT
    } source;
};

static inline bool is_same_frame(struct place a, struct place b)
{
    return a.line == b.line && flr_text_equal(a.address, b.address) &&
           flr_text_equal(a.function, b.function);
}

struct lock_label {
    uint64_t id; /* or 0 */
    struct flr_text name;
    bool name_is_shared; /* with another live lock */
};

/* A lock, and where and how it was asked for. */
struct lock_site {
    struct lock_label lock;
    struct place place;
    bool shared;
};

/* Something that a thread is in, holds, awaits or has lately done. */
struct detail {
    struct flr_text name;       /* of a zone, or of what an event was about */
    struct flr_text text;       /* a zone's text, a message, or an event's kind */
    struct lock_site site;      /* zones and samples have only the place */
    const struct actor *holder; /* of the lock awaited, or NULL */
    uint64_t age_ns;
    uint64_t longest_ns; /* if it stands for several threads' details; `age_ns` is the shortest */
    bool uncertain;
};

enum detail_kind {
    DETAIL_ZONE, /* the outermost first */
    DETAIL_HOLD,
    DETAIL_WAIT,   /* one at most */
    DETAIL_SAMPLE, /* likewise */
    DETAIL_MESSAGE,
    DETAIL_EVENT,
    DETAIL_KINDS
};

struct details ARRAY_MEMBERS(struct detail);

#define PATH_FUNCTIONS 4 /* of a native stack, in the text */

struct thread_state {
    struct actor *actors[3]; /* itself, any fiber that it is in, and NULL */
    struct actor *running;   /* the last of those */
    enum role {              /* in the order shown; those up to ROLE_BLOCKING are never folded */
        ROLE_FAILING,
        ROLE_DEADLOCKED,
        ROLE_BLOCKING,
        ROLE_WAITING,
        ROLE_BUSY,
        ROLE_IDLE,
        ROLE_ENDED
    } role;
    const struct episode *episode; /* where the sweep saw it; or NULL */
    uint32_t group;                /* from 1 */
    uint32_t place_in_chain;       /* from 1, if the verdict tells of it; else 0 */
    uint64_t last_ns;              /* of its latest event, or 0 */
    uint64_t flow;                 /* or 0 */
    bool flow_uncertain;
    bool fiber_uncertain;
};

struct lock_wait {
    const struct actor *waiter;
    const struct actor *holder;       /* or NULL */
    const struct lock_claim *blocker; /* its hold, or its wait to write that a reader is behind */
    uint64_t waiters;                 /* for that lock; 0 in a deadlock */
};

struct deadlock {
    enum deadlock_shape {
        DEADLOCK_CYCLE,
        DEADLOCK_SELF,
        DEADLOCK_ABANDONED
    } shape;
    uint64_t age_ns;
    uint64_t stuck_behind;
    bool unless_handed_over; /* it looks just as the first hand-over of a mutex does */
    ARRAY_OF(struct lock_wait) waits;
};

#define LONGEST_CYCLE 4

struct inversion {
    struct lock_order {
        uint64_t actor;
        uint64_t age_ns;
        struct lock_site held;
        struct lock_site taken;
    } orders[LONGEST_CYCLE];
    size_t count;
    bool may_be_try;
};

/* Time in a wait for a lock; else in an inner zone; else in the slow span itself. */
struct slow_part {
    uint64_t total_ns;
    struct lock_site wait;
    struct flr_text zone; /* in a wait, the holder's */
    uint64_t holder;      /* or 0 */
    uint64_t held_ns;
    struct place held_at;
};

/* The zone or frame that ran over its limit. */
struct slow_span {
    const char *what; /* "zone" or "frame" */
    struct flr_text name;
    uint64_t actor;
    uint64_t begin_ns;
    uint64_t duration_ns;
    uint64_t limit_ns;
    uint64_t unexplained_ns;
    const struct distribution *others; /* of the same name */
    ARRAY_OF(struct slow_part) parts;  /* the largest first */
    bool open;
    bool uncertain;
    bool others_partial;
};

/* In these, `age_ns` is that of the onset, and `partial` says that a figure misses some events. */
struct grown_pool {
    struct flr_text name;
    struct flr_text zone; /* that allocated most of it */
    uint64_t age_ns;
    uint64_t growth_bytes;
    uint64_t live_blocks;
    bool steady;
    bool partial;
};

static inline bool is_whole_heap(const struct grown_pool *pool)
{
    return text_is(pool->name, "default") || text_is(pool->name, FLR_SAMPLED_POOL);
}

struct memory_holder {
    struct allocating_stack function; /* all its stacks together */
    uint64_t age_ns;                  /* of its growth; 0 if it only holds much */
    bool is_leak;
    bool is_estimate;
};

struct grown_memory {
    const char *name;
    uint64_t age_ns;
    uint64_t growth_bytes;
    uint64_t last_bytes;
    uint64_t limit_bytes; /* of a cgroup; 0 for the process */
    bool with_cache;
    bool is_fast; /* by the sweep's readings, which need not show a steady rise */
};

struct slowed_zone {
    struct flr_text name;
    uint64_t age_ns;
    uint64_t count;
    uint64_t usual_ns;
    uint64_t recent_ns;
    uint64_t baseline_ns; /* if it was found in the history's totals: for how long it was usual */
    double factor;
    bool is_frame;
    bool partial;
};

/* A zone or a frame of the history that was far slower than is usual for its name. */
struct past_stall {
    const struct past_span *span;
    struct flr_text name;
    const struct past_span *part; /* the zone or the wait that took most of it, or NULL */
    uint64_t age_ns;
    uint64_t others;
    uint64_t usual_ns;
};

/* That much time in a wait or a zone of the history. */
struct slow_part past_part(const struct history *history, const struct past_span *span,
                           uint64_t length_ns);

struct jumped_plot {
    struct flr_text name;
    struct flr_text unit;
    uint64_t age_ns;
    uint64_t count;
    double usual;
    double last;
    bool is_collected;
};

/* Of a plot that a collector made. */
struct last_reading {
    struct flr_text name;
    struct flr_text unit;
    double first;
    double last;
    uint64_t age_ns;
    uint64_t span_ns;
};

struct near_limit {
    enum flr_resource resource;
    struct flr_use use;
    uint64_t age_ns; /* of `use.used`, if that is a peak and the use has since fallen; else 0 */
};

static inline bool is_memory(enum flr_resource resource)
{
    return resource == FLR_RESOURCE_ADDRESS_SPACE || resource == FLR_RESOURCE_CGROUP_MEMORY;
}

/* One that waits in a chain: a thread of this process, or else another process. */
struct wait_link {
    const struct flr_thread_row *row;
    const struct episode *thread;
    const struct flr_process_row *process;
};

#define NO_CYCLE SIZE_MAX

/* The thread that matters most, by what the sweep saw. */
struct hang {
    enum hang_shape {
        HANG_UNPROVEN,   /* which is no finding */
        HANG_OBSTRUCTED, /* a link is stopped, or in a wait that a healthy program soon leaves */
        HANG_ALL_WAIT,   /* every thread waits to be woken by another */
        HANG_DEADLOCK    /* the chain is a cycle that nothing outside it can end */
    } shape;
    ARRAY_OF(struct wait_link) chain; /* each waits for the next; the first is a thread */
    size_t cycle;                     /* the link that the last one waits for, or NO_CYCLE */
    const struct episode *stall;      /* the longest that is over, if nothing is stalled now */

    /* The last of this process's threads in a chain of waits; else the one that is busy or blocked;
     * else a stall that is over; else the main thread. NULL if the sweep saw none. Its `activity`
     * and `row.wait.on` are the kind of wait. */
    const struct episode *thread;
    const struct named_stack *stack; /* its stack, or what its samples have in common; or NULL */
};

/* Each array has the most important first. All zero is empty. */
struct diagnosis {
    struct crash_finding crash;
    struct crash_finding handed;    /* the fault that went to the host's handler */
    struct slow_span *slow;         /* or NULL */
    struct explanation explanation; /* by its last words */
    struct episodes episodes;
    struct hang hang;
    ARRAY_OF(struct deadlock) deadlocks;
    ARRAY_OF(struct lock_wait) long_waits;
    ARRAY_OF(struct memory_holder) holders; /* at most one */
    ARRAY_OF(struct grown_pool) pools;
    ARRAY_OF(struct grown_memory) memory;
    ARRAY_OF(struct near_limit) limits;
    struct grown_memory rising_memory; /* these two are no findings; all zero if there is none */
    struct grown_pool filling_heap;
    ARRAY_OF(struct slowed_zone) zones;
    ARRAY_OF(struct jumped_plot) plots;
    ARRAY_OF(struct past_stall) past_stalls;
    ARRAY_OF(struct inversion) inversions;
    ARRAY_OF(struct thread_state) threads;
    ARRAY_OF(struct last_reading) readings;
    ARRAY_OF(const char *) caveats;
};

/* Whether the fault that went to the host's handler is likely to be why it failed, as in Go. A host
 * that faults on purpose does so at guard pages, or in code that it has generated. */
static inline bool is_likely_first_fault(const struct diagnosis *diagnosis)
{
    const struct crash_finding *handed = &diagnosis->handed;
    return handed->kind == FAULT_NULL_POINTER && diagnosis->crash.kind == FAULT_UNKNOWN &&
           handed->blamed < json_object_array_length(handed->frames) &&
           record_get_string(json_object_array_get_idx(handed->frames, 0), "module") != NULL;
}

bool blocks_event_loop(const struct episode *episode);

/* Whether it is how the thread idles, such as a sleep where it sleeps again. */
bool is_routine_stall(const struct episodes *episodes, const struct episode *stall);

struct place place_of(json_object *symbol); /* which may be NULL */
struct place place_at(struct target *target, uint64_t address, bool is_return_address,
                      uint64_t time_ns);
struct lock_label lock_label(const struct target *target, const struct lock_state *lock);
struct lock_site lock_site(struct target *target, const struct lock_state *lock,
                           struct lock_place place, bool shared);
struct detail claim_detail(struct target *target,
                           const struct lock_claim *claim); /* of a live lock */

struct actor_label {
    struct flr_text name;
    bool name_is_shared;
    bool is_fiber;
};

struct actor_label actor_label(const struct target *target, uint64_t actor);

/* The name of the actor's innermost zone, if that is certain. */
struct flr_text current_zone(const struct target *target, const struct actor *actor);

/* Replaces what is in the lists, which start as all zero, with a thread's details. */
void list_details(struct target *target, const struct thread_state *thread,
                  struct details lists[DETAIL_KINDS]);

#endif
