/* replay.h: what is true at each event of a capture. Analyses, the timeline, slices and the
 * post-mortem ask it, and pair no events themselves, so they all give the same answers. */
#ifndef FLR_ANALYZER_REPLAY_REPLAY_H
#define FLR_ANALYZER_REPLAY_REPLAY_H

#include "analyzer/replay/actors.h"
#include "analyzer/replay/blocks.h"
#include "analyzer/replay/format_locks.h"
#include "analyzer/replay/gpu.h"
#include "analyzer/replay/history.h"
#include "analyzer/replay/locks.h"
#include "analyzer/support/numbers.h"

/* What nobody asks about is not followed. */
enum replay_part {
    REPLAY_ZONES = 1,
    REPLAY_NESTING = 2,              /* of those zones */
    REPLAY_LOCKS = 4 | REPLAY_ZONES, /* the end of a zone ends a wait inside it */
    REPLAY_FORMAT_LOCKS = 8,
    REPLAY_ACTORS = 16,
    REPLAY_BLOCKS = 32,
    REPLAY_THREADS = REPLAY_LOCKS | REPLAY_NESTING | REPLAY_ACTORS,
    REPLAY_BLAME = 64 | REPLAY_THREADS,
    REPLAY_GPU = 128,
    REPLAY_HISTORY = 256
};

struct replay;
typedef void replay_step(struct replay *replay, const struct flr_event *event);

struct replay {
    struct arena *arena; /* of all its parts, and of what else lasts no longer */
    unsigned parts;
    uint64_t actor_kinds;               /* the events that `actors` is given */
    replay_step *steps[FLR_KIND_COUNT]; /* what the other parts do with each kind; or NULL */
    const struct capture *capture;
    const struct holes *holes; /* the capture's so far, or all of them from an earlier pass */
    struct zone_tracker zones;
    struct lock_tracker locks;
    struct format_locks format_locks;
    struct actors actors;
    struct blocks blocks;
    struct gpu_tracker gpu;
    struct history history;  /* the other parts know nothing of its events */
    struct id_map hold_logs; /* by lock; these three are blame.c's */
    struct id_map zone_logs; /* by holder */
    uint64_t pieces_searched;

    bool goes_on; /* a later dump tells what came after the end, so this one cannot */

    /* Set by replay_finish. */
    uint64_t end_ns;
    uint64_t crash_ns; /* or UINT64_MAX */
    uint64_t crashed_thread;
    bool end_is_unsure; /* the last events may be missing */
};

/* The replay must not move after this. One that is all zero can be released too. */
void replay_init(struct replay *replay, const struct capture *capture, unsigned parts);
void replay_finish(struct replay *replay);
void replay_release(struct replay *replay);

void replay_add_carried(struct replay *replay, const struct flr_event *event);
void replay_follow_actors(struct replay *replay, const struct flr_event *event);

/* After the capture has it. */
static inline void replay_add(struct replay *replay, const struct flr_event *event)
{
    replay->zones.change = ZONE_KEPT;
    replay->locks.ended.count = 0;
    if (event->carried) {
        replay_add_carried(replay, event);
        if (event->history) {
            return;
        }
    }
    replay->locks.now_ns = event->time_ns;
    if (replay->actor_kinds >> event->kind & 1) {
        replay_follow_actors(replay, event);
    }
    if (replay->steps[event->kind] != NULL) {
        replay->steps[event->kind](replay, event);
    }
}

/* The zone that the latest event ended, or NULL. */
static inline const struct zone *replay_ended_zone(const struct replay *replay)
{
    return replay->zones.change == ZONE_ENDED ? &replay->zones.closed : NULL;
}

/* The zone that the latest event is about, even if it has just ended; or NULL. */
const struct zone *replay_zone_of(const struct replay *replay, const struct flr_event *event);

/* When an actor first lacks events between two instants, or NO_HOLE. */
static inline uint64_t replay_first_loss(const struct replay *replay, uint64_t actor,
                                         uint64_t begin_ns, uint64_t end_ns)
{
    return replay->holes->all.count == 0
               ? NO_HOLE
               : first_hole(replay->holes, thread_under(replay->capture, actor), begin_ns, end_ns);
}

/* Whether events of the actor may be missing after a row. */
static inline bool replay_doubts(const struct replay *replay, uint64_t actor, uint64_t row)
{
    return replay->end_is_unsure || capture_has_hole_after(replay->capture, actor, row);
}

/* Nothing may be concluded from a zone or a claim that is not certain: it may have ended unseen. */
bool zone_is_certain(const struct replay *replay, const struct zone *zone);
bool claim_is_certain(const struct replay *replay, const struct lock_claim *claim);

/* The fiber that a thread is surely in, or else the actor itself. */
uint64_t replay_running(const struct replay *replay, uint64_t actor);

/* The innermost zone of what the actor is running, if it is certain; or NULL. */
const struct zone *replay_doing(const struct replay *replay, uint64_t actor);

/* The certain hold that a wait is behind, or NULL. Of several readers, the one that came first. */
const struct lock_claim *replay_blocker(const struct replay *replay, const struct lock_claim *wait);

/* How far a zone or a claim is known to have lasted. */
struct ending {
    uint64_t end_ns;
    bool is_open;
    bool is_uncertain; /* its end may be among lost events, which begin at `end_ns` */
};

/* The capture does not say when the loss was that made a carried row uncertain. */
static inline uint64_t lost_since(const struct replay *replay, uint64_t actor, uint64_t begin_ns,
                                  uint64_t end_ns, bool uncertain)
{
    return uncertain ? begin_ns : replay_first_loss(replay, actor, begin_ns, end_ns);
}

/* For what the capture leaves open. Other threads run on while a crash is dumped, but the one that
 * crashed does not. `uncertain` is as its first row said. */
struct ending open_ending(const struct replay *replay, uint64_t actor, uint64_t begin_ns,
                          bool uncertain);

/* A zone that the recorder saw run over its limit lasted that long, whatever was lost since. */
static inline struct ending open_zone_ending(const struct replay *replay, const struct zone *zone)
{
    const struct slow *slow = &replay->capture->start.slow;
    struct ending ending = open_ending(replay, zone->thread, zone->begin_ns, zone->uncertain);
    if (ending.is_uncertain && slow->record != NULL && slow->id == zone->id) {
        ending.end_ns = flr_max(ending.end_ns, saturating_add(zone->begin_ns, slow->duration_ns));
    }
    return ending;
}

static inline struct ending open_claim_ending(const struct replay *replay,
                                              const struct lock_claim *claim)
{
    return open_ending(replay, claim->actor, claim->since_ns, claim->uncertain);
}

/* Unlike a zone's rows, a claim's have no id of their own, so after a loss the row that ended it
 * may belong to a later claim. */
static inline struct ending claim_ending(const struct replay *replay,
                                         const struct ended_claim *ended)
{
    const struct lock_claim *claim = &ended->claim;
    uint64_t now_ns = ended->end_ns;
    uint64_t lost_ns = lost_since(replay, claim->actor, claim->since_ns, now_ns, claim->uncertain);
    return lost_ns != NO_HOLE ? (struct ending){lost_ns, true, true}
                              : (struct ending){.end_ns = now_ns};
}

/* Once the replay is finished. A lock's name may need REPLAY_LOCKS and REPLAY_HISTORY. */
struct flr_text total_source_name(const struct replay *replay, const struct total_source *source);

#define MOST_PATH_NAMES 4

/* An actor's innermost zones, from the inside out. */
struct zone_path {
    uint32_t names[MOST_PATH_NAMES];
    uint8_t count;
    bool is_cut; /* there are more around them */
};

static inline uint32_t innermost_name(struct zone_path path)
{
    return path.count > 0 ? path.names[0] : NO_NAME;
}

/* Of the certain zones that the actor began at `first_row` or later. */
struct zone_path replay_path(const struct replay *replay, uint64_t actor, uint64_t first_row);

#endif
