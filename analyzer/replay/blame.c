/* blame.c: while a lock has waiters, a log says who held it and in which zone. All its waiters
 * share that log, so an event costs the same however many there are. */
#include "analyzer/replay/blame.h"

#include "analyzer/support/numbers.h"

#include <stdlib.h>

/* Thousands of waiters that each wait through thousands of holds would take time by the square. So
 * once the searches have used up this allowance, a long wait is judged at evenly spaced instants.
 */
#define FREE_SEGMENTS (UINT64_C(1) << 24)
#define SEGMENTS_PER_EVENT 32
#define INSTANTS 128

/* A part of one hold, spent in one zone. */
struct segment {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t holder;
    uint64_t hold_since_ns;
    struct zone_path path;
    bool shared;
};

/* In order of time, with no overlap. */
struct hold_log {
    struct segment *segments;
    size_t count;
    size_t capacity;
};

void blame_init(struct replay *replay)
{
    replay->hold_logs = ID_MAP_OF(struct hold_log);
}

void blame_release(struct replay *replay)
{
    size_t cursor = 0;
    for (struct hold_log *log; (log = id_map_next(&replay->hold_logs, &cursor)) != NULL;) {
        free(log->segments);
    }
    id_map_release(&replay->hold_logs);
}

/* With no waiter only the last segment is kept, for a wait whose row comes late in a stream. */
static void extend_log(struct replay *replay, uint64_t lock, uint64_t now_ns, bool is_awaited)
{
    const struct lock_claim *hold =
        replay_blocker(replay, &(struct lock_claim){.lock = lock, .row = UINT64_MAX});
    if (hold == NULL) {
        return;
    }
    /* A reader that wants to write waits for the others first. */
    const struct lock_claim *upgrade = awaited_by(&replay->locks, hold->actor);
    const struct lock_claim *other =
        upgrade != NULL && upgrade->lock == lock ? replay_blocker(replay, upgrade) : NULL;
    hold = other != NULL ? other : hold;

    struct hold_log *log = id_map_put(&replay->hold_logs, lock);
    uint64_t begin_ns =
        flr_max(hold->since_ns, log->count > 0 ? log->segments[log->count - 1].end_ns : 0);
    if (now_ns >= begin_ns) {
        log->count = is_awaited ? log->count : 0;
        log->segments =
            array_reserve(log->segments, &log->capacity, log->count + 1, sizeof *log->segments);
        log->segments[log->count++] =
            (struct segment){begin_ns,
                             now_ns,
                             hold->actor,
                             hold->since_ns,
                             replay_path(replay, replay_running(replay, hold->actor), 0),
                             hold->shared};
    }
}

static void extend_logs_of_holder(struct replay *replay, uint64_t actor, uint64_t now_ns)
{
    const struct claimant *holder = find_claimant(&replay->locks, actor);
    for (size_t i = 0; holder != NULL && i < holder->hold_count; i++) {
        if (lock_with_id(&replay->locks, holder->holds[i].lock)->waiters > 0) {
            extend_log(replay, holder->holds[i].lock, now_ns, true);
        }
    }
}

void blame_advance(struct replay *replay, const struct flr_event *event)
{
    uint64_t kind = FLR_BIT(event->kind);
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    if (kind & (OBTAIN_KINDS | RELEASE_KINDS | KIND(LOCK_TERMINATE))) {
        const struct lock_state *lock = lock_with_id(&replay->locks, id);
        struct hold_log log;
        if (lock != NULL && lock->has_waits) {
            extend_log(replay, id, event->time_ns, lock->waiters > 0);
            if (event->kind == FLR_KIND_LOCK_TERMINATE && lock->waiters == 0 &&
                id_map_take(&replay->hold_logs, id, &log)) {
                free(log.segments);
            }
        }
    } else if (replay->locks.waiters > 0 && !event->carried &&
               kind & (KIND(ZONE_BEGIN) | KIND(ZONE_END) | FIBER_KINDS)) {
        const struct zone *zone =
            event->kind == FLR_KIND_ZONE_END ? zone_with_id(&replay->zones, id) : NULL;
        uint64_t actor = zone != NULL ? zone->thread : event->thread;
        extend_logs_of_holder(replay, actor, event->time_ns);
        extend_logs_of_holder(replay, actor_with_id(&replay->actors, actor)->host, event->time_ns);
    }
}

static uint64_t group_of(const struct held_time *time, uint64_t holder_or_0)
{
    return holder_or_0 == 0 ? time->holder : time->zone;
}

/* Adds up the times by holder, or those of one holder by zone. Returns the index of the longest
 * time in the group with the largest sum. */
static size_t find_largest(const struct held_time *times, size_t count, uint64_t holder_or_0,
                           uint64_t *sum_ns)
{
    struct id_map sums = ID_MAP_OF(uint64_t);
    size_t best = count;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t at = 0; at < count; at++) {
            if (times[at].holder == 0 || (holder_or_0 != 0 && times[at].holder != holder_or_0)) {
                continue;
            }
            uint64_t *sum = id_map_put(&sums, group_of(&times[at], holder_or_0));
            if (pass == 0) {
                *sum += times[at].length_ns;
            } else if (best == count || *sum > *sum_ns ||
                       (*sum == *sum_ns && times[at].length_ns > times[best].length_ns)) {
                best = at;
                *sum_ns = *sum;
            }
        }
    }
    id_map_release(&sums);
    return best;
}

struct most_held find_most_held(const struct held_time *times, size_t count)
{
    struct most_held most = {0};
    most.index = find_largest(times, count, 0, &most.holder_ns);
    if (most.index < count) {
        most.index = find_largest(times, count, times[most.index].holder, &most.zone_ns);
    }
    return most;
}

static struct held_time time_held(const struct replay *replay, const struct segment *segment,
                                  const struct lock_claim *wait, uint64_t end_ns)
{
    bool blocks = segment->begin_ns <= end_ns && !(segment->shared && wait->shared) &&
                  replay_first_loss(replay, segment->holder, segment->hold_since_ns,
                                    segment->end_ns) == NO_HOLE;
    return (struct held_time){
        blocks ? segment->holder : 0, innermost_name(segment->path),
        flr_excess(flr_min(segment->end_ns, end_ns), flr_max(segment->begin_ns, wait->since_ns))};
}

/* The first that ends after an instant, or the end of the log. */
static const struct segment *segment_at(const struct hold_log *log, uint64_t time_ns)
{
    size_t low = 0;
    for (size_t high = log->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (log->segments[middle].end_ns > time_ns) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return log->segments + low;
}

static const struct segment *segment_at_instant(const struct hold_log *log,
                                                const struct lock_claim *wait, uint64_t step_ns,
                                                size_t instant)
{
    const struct segment *segment =
        segment_at(log, wait->since_ns + step_ns * instant + step_ns / 2);
    return segment < log->segments + log->count ? segment : segment - 1;
}

struct blame blame_wait(struct replay *replay, const struct lock_claim *wait, uint64_t end_ns)
{
    const struct lock_claim *hold = replay_blocker(replay, wait);
    if (hold != NULL && (hold->actor != wait->actor || hold->row < wait->row)) {
        extend_log(replay, wait->lock, end_ns, true);
    }
    const struct hold_log *log = id_map_find(&replay->hold_logs, wait->lock);
    if (log == NULL || log->count == 0) {
        return (struct blame){0};
    }
    /* A wait of no length is behind the hold that ends at that instant. */
    const struct segment *first = segment_at(log, flr_min(wait->since_ns, flr_excess(end_ns, 1)));
    size_t count = (size_t)(log->segments + log->count - first);
    bool is_exact =
        count <= INSTANTS ||
        replay->segments_searched < FREE_SEGMENTS + SEGMENTS_PER_EVENT * replay->capture->events;
    uint64_t step_ns = flr_excess(end_ns, wait->since_ns) / INSTANTS;
    count = is_exact ? count : INSTANTS;
    replay->segments_searched += is_exact ? count : 0;
    struct held_time *times = allocate_zeroed(count, sizeof *times);
    for (size_t at = 0; at < count; at++) {
        times[at] =
            time_held(replay, is_exact ? &first[at] : segment_at_instant(log, wait, step_ns, at),
                      wait, end_ns);
        times[at].length_ns = is_exact ? times[at].length_ns : step_ns;
    }
    struct most_held most = find_most_held(times, count);
    free(times);
    if (most.index == count) {
        return (struct blame){0};
    }
    const struct segment *blamed =
        is_exact ? &first[most.index] : segment_at_instant(log, wait, step_ns, most.index);
    return (struct blame){blamed->holder, is_exact ? most.holder_ns : 0, blamed->hold_since_ns,
                          blamed->path};
}
