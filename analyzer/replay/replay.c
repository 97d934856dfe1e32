#include "analyzer/replay/replay.h"

#include "analyzer/input/naming/named.h"
#include "analyzer/replay/blame.h"
#include "analyzer/replay/grade.h"
#include "analyzer/support/numbers.h"

#define MOST_STEPS 64 /* past uncertain zones or holds; it keeps the time for an event bounded */

static bool follows(const struct replay *replay, unsigned parts)
{
    return (replay->parts & parts) == parts;
}

static void begin_zone(struct replay *replay, const struct flr_event *event)
{
    zone_tracker_begin(&replay->zones, event);
}

static void end_zone(struct replay *replay, const struct flr_event *event)
{
    zone_tracker_end(&replay->zones, event);
    if (replay->zones.change == ZONE_ENDED && replay->locks.waiters > 0) {
        lock_tracker_end_zone(&replay->locks, event->thread, &replay->zones.closed);
    }
}

static void rename_zone(struct replay *replay, const struct flr_event *event)
{
    zone_tracker_rename(&replay->zones, event);
}

static void add_lock_row(struct replay *replay, const struct flr_event *event)
{
    if (follows(replay, REPLAY_FORMAT_LOCKS)) {
        format_locks_add(&replay->format_locks, event);
    }
    if (follows(replay, REPLAY_LOCKS)) {
        lock_tracker_add(&replay->locks, replay->capture, event);
    }
}

static void add_block_row(struct replay *replay, const struct flr_event *event)
{
    const struct zone *zone =
        replay->zones.stacks.count > 0 ? replay_doing(replay, event->thread) : NULL;
    blocks_add(&replay->blocks, replay->capture, event, zone != NULL ? zone->name : NO_NAME);
}

static void add_gpu_row(struct replay *replay, const struct flr_event *event)
{
    gpu_tracker_add(&replay->gpu, event, replay->capture->events);
}

static void add_info_row(struct replay *replay, const struct flr_event *event)
{
    if (fiber_destroyed_by(event) != 0) {
        if (!follows(replay, REPLAY_ACTORS)) {
            actors_add(&replay->actors, replay->capture, event);
        }
        lock_tracker_forget(&replay->locks, fiber_destroyed_by(event));
    }
}

static replay_step *step_for(const struct replay *replay, enum flr_kind kind)
{
    static const struct {
        uint64_t kinds;
        unsigned parts; /* that it needs */
        replay_step *step;
    } steps[] = {{KIND(ZONE_BEGIN), REPLAY_ZONES, begin_zone},
                 {KIND(ZONE_END), REPLAY_ZONES, end_zone},
                 {KIND(ZONE_NAME), REPLAY_ZONES, rename_zone},
                 {LOCK_KINDS, 0, add_lock_row},
                 {MEMORY_KINDS, REPLAY_BLOCKS, add_block_row},
                 {GPU_KINDS, REPLAY_GPU, add_gpu_row},
                 {KIND(APP_INFO), 0, add_info_row}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (steps[i].kinds & FLR_BIT(kind) && follows(replay, steps[i].parts)) {
            return steps[i].step;
        }
    }
    return NULL;
}

void replay_init(struct replay *replay, const struct capture *capture, unsigned parts)
{
    struct arena *arena = arena_new();
    *replay = (struct replay){.arena = arena,
                              .parts = parts,
                              .capture = capture,
                              .holes = &capture->holes,
                              .actors.states = ID_MAP_IN(arena, struct actor_state)};
    zone_tracker_init(&replay->zones, arena, capture, follows(replay, REPLAY_NESTING));
    lock_tracker_init(&replay->locks, arena, &replay->zones);
    format_locks_init(&replay->format_locks, arena);
    blocks_init(&replay->blocks, arena);
    gpu_tracker_init(&replay->gpu, arena);
    history_init(&replay->history, arena);
    blame_init(replay);
    /* open_ending needs the fibers. */
    replay->actor_kinds = follows(replay, REPLAY_ACTORS) ? UINT64_MAX : FIBER_KINDS;
    for (enum flr_kind kind = 0; kind < FLR_KIND_COUNT; kind++) {
        replay->steps[kind] = step_for(replay, kind);
    }
}

void replay_release(struct replay *replay)
{
    arena_release(replay->arena);
    replay->arena = NULL;
}

void replay_add_carried(struct replay *replay, const struct flr_event *event)
{
    if (follows(replay, REPLAY_HISTORY)) {
        history_add(&replay->history, replay->capture, event);
    }
}

void replay_follow_actors(struct replay *replay, const struct flr_event *event)
{
    if (follows(replay, REPLAY_BLAME)) {
        blame_advance(replay, event);
    }
    actors_add(&replay->actors, replay->capture, event);
}

void replay_finish(struct replay *replay)
{
    replay->end_ns = capture_end_ns(replay->capture);
    replay->crash_ns = capture_crash_ns(replay->capture, &replay->crashed_thread);
    replay->end_is_unsure = capture_end_is_unsure(replay->capture);
    if (follows(replay, REPLAY_HISTORY)) {
        history_finish(&replay->history, replay->capture);
    }
}

const struct zone *replay_zone_of(const struct replay *replay, const struct flr_event *event)
{
    return event->kind == FLR_KIND_ZONE_END ? replay_ended_zone(replay)
           : FLR_BIT(event->kind) & (ZONE_KINDS | ZONE_DETAIL_KINDS)
               ? zone_with_id(&replay->zones, flr_event_u64(event, FLR_FIELD_ID))
               : NULL;
}

/* A hole is announced after the events that it touches, but an earlier pass has seen them all. */
static bool is_unbroken(const struct replay *replay, uint64_t actor, uint64_t row,
                        uint64_t since_ns)
{
    return !replay_doubts(replay, actor, row) &&
           (replay->holes == &replay->capture->holes ||
            replay_first_loss(replay, actor, since_ns, replay->capture->last_ns) == NO_HOLE);
}

bool zone_is_certain(const struct replay *replay, const struct zone *zone)
{
    return !zone->uncertain && is_unbroken(replay, zone->thread, zone->begin_row, zone->begin_ns);
}

bool claim_is_certain(const struct replay *replay, const struct lock_claim *claim)
{
    return !claim->uncertain && claim_lock(&replay->locks, claim) != NULL &&
           is_unbroken(replay, claim->actor, claim->row, claim->since_ns);
}

uint64_t replay_running(const struct replay *replay, uint64_t actor)
{
    const struct actor_link *fiber = &actor_with_id(&replay->actors, actor)->fiber;
    return fiber->id != 0 && !fiber->uncertain && !replay_doubts(replay, actor, fiber->row)
               ? fiber->id
               : actor;
}

const struct zone *replay_doing(const struct replay *replay, uint64_t actor)
{
    const struct zone *zone = innermost_zone(&replay->zones, replay_running(replay, actor));
    return zone != NULL && zone_is_certain(replay, zone) ? zone : NULL;
}

const struct lock_claim *replay_blocker(const struct replay *replay, const struct lock_claim *wait)
{
    const struct lock_claim *own =
        NULL; /* a reader that wants to write waits for the others first */
    const struct lock_claim *hold =
        claim_lock(&replay->locks, wait) ? first_hold(&replay->locks, wait->lock) : NULL;
    for (int steps = 0; hold != NULL && !(hold->shared && wait->shared) && steps < MOST_STEPS;
         hold = next_hold(hold), steps++) {
        if (claim_is_certain(replay, hold)) {
            if (hold->actor != wait->actor) {
                return hold;
            }
            own = hold;
        }
    }
    return own;
}

struct ending open_ending(const struct replay *replay, uint64_t actor, uint64_t begin_ns,
                          bool uncertain)
{
    uint64_t lost_ns = lost_since(replay, actor, begin_ns, UINT64_MAX, uncertain);
    bool has_crashed =
        begin_ns <= replay->crash_ns && (actor == replay->crashed_thread ||
                                         actor == replay_running(replay, replay->crashed_thread));
    uint64_t end_ns = has_crashed ? flr_min(replay->end_ns, replay->crash_ns) : replay->end_ns;
    return (struct ending){flr_max(begin_ns, flr_min(lost_ns, end_ns)), true,
                           lost_ns != NO_HOLE || replay->end_is_unsure || replay->goes_on};
}

struct zone_path replay_path(const struct replay *replay, uint64_t actor, uint64_t first_row)
{
    struct zone_path path = {0};
    const struct zone *zone = innermost_zone(&replay->zones, actor);
    for (int steps = 0;
         zone != NULL && zone->begin_row >= first_row && !path.is_cut && steps < MOST_STEPS;
         steps++) {
        if (zone_is_certain(replay, zone)) {
            path.is_cut = path.count == MOST_PATH_NAMES;
            if (!path.is_cut) {
                path.names[path.count++] = zone->name;
            }
        }
        zone = zone_around(&replay->zones, zone);
    }
    return path;
}

struct flr_text total_source_name(const struct replay *replay, const struct total_source *source)
{
    if (source->is_others) {
        return flr_text_of("<others>");
    }
    if (source->of == FLR_TOTAL_WAIT || source->of == FLR_TOTAL_HOLD) {
        const struct lock_state *lock = lock_with_id(&replay->locks, source->id);
        const struct flr_text *name = past_lock_name(&replay->history, source->id);
        return source->name.length > 0                 ? source->name
               : lock != NULL && lock->name != NO_NAME ? lock_name(&replay->locks, source->id)
               : name != NULL                          ? *name
                                                       : flr_text_of(UNNAMED_LOCK);
    }
    return source->name.length > 0 ? source->name
                                   : flr_text_of(source->of == FLR_TOTAL_FRAME  ? "default"
                                                 : source->of == FLR_TOTAL_ZONE ? "<zone>"
                                                                                : "");
}
