/* target.h: the process that a post-mortem examines. Zones, locks and fibers are the replay's; this
 * adds only what the replay does not keep, such as each thread's latest events. */
#ifndef FLR_ANALYZER_ANALYSES_POSTMORTEM_STATE_TARGET_H
#define FLR_ANALYZER_ANALYSES_POSTMORTEM_STATE_TARGET_H

#include "analyzer/analyses/engine/figures.h"
#include "analyzer/input/symbols/symbols.h"
#include "recorder/os/signals.h"

#define RECENT_EVENTS 5
#define RECENT_MESSAGES 3

struct recent_event {
    enum flr_kind kind;
    uint64_t time_ns;
    uint64_t lock; /* or 0 */
    char name[48];
};

/* Few logs are ever shown, so one that fits is kept as its format and arguments until then. */
struct recent_message {
    uint64_t time_ns;
    bool is_raw;
    uint8_t format_length;
    uint8_t arguments_length;
    char text[240];
};

/* A thread or a fiber. */
struct actor {
    uint64_t id;
    bool is_fiber;
    bool has_ledger;
    bool has_every_row; /* none is older than the window */
    bool ended;
    bool in_window; /* it has a row that is not carried */
    bool allocates;
    uint64_t first_ns; /* of its rows, or 0 */
    uint64_t last_ns;
    uint64_t lost_events;
    uint64_t sampled_address; /* where a collector last saw it running; or 0 */
    uint64_t sampled_ns;

    struct claimant *claims; /* the lock tracker's */

    uint64_t event_count; /* so far; the latest are in a ring, and likewise messages */
    struct recent_event events[RECENT_EVENTS];
    uint64_t message_count;
    struct recent_message *messages;

    uint32_t deadlock; /* from 1: the one that it is part of or stuck behind */
    bool in_deadlock;
    bool blamed; /* for the time of the slow zone */
};

struct zone_note {
    char text[120];
};

struct target {
    struct arena *arena; /* the replay's; the trackers and the diagnosis are in it too */
    const struct capture *capture;
    struct replay *replay;
    struct symbols *symbols;
    struct id_map zone_notes;       /* by the id of an open zone */
    struct id_map actors;           /* to pointers */
    struct id_map locks_by_name;    /* how many live ones; set by target_finish */
    struct catalog threads_by_name; /* likewise */
    bool has_ledgers;

    uint64_t first_ns;        /* of the application's rows in the window; or 0 */
    uint64_t active_until_ns; /* likewise */
};

/* Before any row. It lasts as long as the replay. */
void target_init(struct target *target, struct replay *replay, struct symbols *symbols);

static inline bool is_closing_row(const struct flr_event *event)
{
    return event->kind == FLR_KIND_APP_INFO && event->extra.length > 0 && !flr_is_flow(event);
}

static inline bool is_application_row(const struct flr_event *event)
{
    return event->kind != FLR_KIND_START && event->kind != FLR_KIND_STOP &&
           !is_closing_row(event) && flr_kind_actors[event->kind] != FLR_ACTOR_SUBJECT;
}

static inline bool is_crash(const struct capture *capture)
{
    return has_cause(&capture->start, "crash") || capture->crash.record != NULL ||
           (has_cause(&capture->start, "recovered") && capture->start.signal != 0);
}

/* The signal, such as SIGTERM, that ended the process without a crash; or 0. */
static inline int stop_signal_of(const struct start *start)
{
    return (int)(has_cause(start, "exit") ? start->signal : start->stop_signal);
}

/* Whether that signal was no request to stop, but SIGKILL or another that the program was not
 * written for. */
static inline bool was_killed_by_signal(const struct start *start)
{
    return has_cause(start, "killed") && !flr_is_ordinary_end(stop_signal_of(start));
}

/* Also of a process that ended without a word, and whose status nobody learnt. */
static inline bool may_have_been_killed(const struct capture *capture)
{
    const struct start *start = &capture->start;
    return was_killed_by_signal(start) ||
           ((has_cause(start, "recovered") || has_cause(start, "unknown")) && !is_crash(capture) &&
            stop_signal_of(start) == 0 && !start->may_have_exited && !start->has_exit_status);
}

/* Whether a collector made the event, which is then no activity of the program's. */
bool target_is_collected(const struct target *target, const struct flr_event *event);

/* Takes every row, after the replay. */
void target_add(struct target *target, const struct flr_event *event);
void target_finish(struct target *target);

struct actor *target_actor(struct target *target, uint64_t id);
struct actor *target_find_actor(const struct target *target, uint64_t id); /* or NULL */
struct actor *target_next_actor(const struct target *target, size_t *cursor);

/* The fiber that a thread is in, or the thread that a fiber is on; or NULL. */
struct actor *target_partner(const struct target *target, const struct actor *actor);

/* The fiber that a thread is surely in, or else the actor itself. */
struct actor *target_running(const struct target *target, struct actor *actor);

static inline uint64_t target_age(const struct target *target, uint64_t time_ns)
{
    return flr_excess(target->replay->end_ns, time_ns);
}

/* Who surely holds the lock that a wait is for, or NULL. */
struct actor *target_holder(const struct target *target, const struct lock_claim *wait);

#endif
