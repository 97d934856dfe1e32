/* deadlocks.c: waits that can never end, and long ones that still may.
 * A waiter needs every claim that blocks it to go, so any cycle among them is a deadlock. */
#include "analyzer/analyses/postmortem/findings/findings.h"

#define SETTLING_NS FLR_NS_PER_MS       /* far more than the stamps of two threads can disagree */
#define QUEUED_NS (100 * FLR_NS_PER_MS) /* a reader that waits this long is not being let in */
#define LONG_WAIT_NS (1000 * FLR_NS_PER_MS)

/* A hold, or the wait of a writer that readers may be queued behind. */
struct obstacle {
    uint64_t lock; /* first, to be searched by */
    struct actor *owner;
    const struct lock_claim *claim;
    size_t cleared; /* in a lock's first obstacle: how many of its obstacles cause no deadlock */
};

struct visit {
    struct actor *waiter;
    size_t next;                   /* of the obstacles */
    const struct obstacle *behind; /* the one being followed */
};

struct search {
    struct target *target;
    struct diagnosis *diagnosis;
    uint64_t settled_ns; /* claims made later may not have been true at one time */
    ARRAY_OF(struct obstacle) obstacles;
    struct visit *path;
    size_t depth;
    struct id_map depths; /* by actor: its place in the path plus 1, or FINISHED */
};

#define FINISHED SIZE_MAX

static bool is_reliable(const struct search *search, const struct lock_claim *claim)
{
    const struct target *target = search->target;
    return claim->since_ns <= search->settled_ns && claim_is_certain(target->replay, claim) &&
           !is_handed_over(&target->replay->locks, claim);
}

static bool is_blocked(const struct search *search, const struct actor *actor)
{
    return !actor->ended && !actor->claims->wait.is_timed &&
           is_reliable(search, &actor->claims->wait);
}

/* A thread cannot go on until the fiber that it is in does. */
static struct actor *running_for(const struct search *search, struct actor *owner)
{
    return owner->ended ? owner : target_running(search->target, owner);
}

static void add_obstacle(struct search *search, struct actor *owner, const struct lock_claim *claim)
{
    if (is_reliable(search, claim)) {
        *ARRAY_ADD_IN(search->target->arena, search->obstacles) =
            (struct obstacle){claim->lock, owner, claim, 0};
    }
}

static bool is_queue(const struct obstacle *obstacle)
{
    return obstacle->claim == &obstacle->owner->claims->wait;
}

static int by_lock_then_holds_first(const void *first, const void *second)
{
    const struct obstacle *a = first;
    const struct obstacle *b = second;
    if (a->lock != b->lock) {
        return compare_u64(a->lock, b->lock);
    }
    return is_queue(a) != is_queue(b) ? compare_u64(is_queue(a), is_queue(b))
                                      : compare_u64(a->claim->row, b->claim->row);
}

static void gather_obstacles(struct search *search)
{
    size_t cursor = 0;
    for (struct actor *actor; (actor = target_next_actor(search->target, &cursor));) {
        bool is_stuck = actor->ended || is_blocked(search, running_for(search, actor));
        for (size_t i = 0; is_stuck && i < actor->claims->hold_count; i++) {
            add_obstacle(search, actor, &actor->claims->holds[i]);
        }
        if (is_blocked(search, actor) && !actor->claims->wait.shared) {
            add_obstacle(search, actor, &actor->claims->wait);
        }
    }
    ARRAY_SORT(search->obstacles, by_lock_then_holds_first);
}

static const struct obstacle *next_obstacle(const struct search *search, struct visit *visit)
{
    const struct lock_claim *wait = &visit->waiter->claims->wait;
    bool may_be_queued =
        wait->shared && flr_excess(search->settled_ns, wait->since_ns) >= QUEUED_NS;
    while (visit->next < search->obstacles.count) {
        const struct obstacle *obstacle = &search->obstacles.items[visit->next++];
        if (obstacle->lock != wait->lock || (is_queue(obstacle) && !may_be_queued)) {
            break;
        }
        if (!(wait->shared && obstacle->claim->shared)) {
            return obstacle;
        }
    }
    return NULL;
}

/* Adds the deadlock of the waiters in the search path from index `first` to its end. */
static void report(struct search *search, size_t first, enum deadlock_shape shape)
{
    struct deadlock *deadlock = ARRAY_ADD_IN(search->target->arena, search->diagnosis->deadlocks);
    uint32_t number = (uint32_t)search->diagnosis->deadlocks.count;
    uint64_t formed_ns = 0;
    for (const struct visit *visit = search->path + first; visit < search->path + search->depth;
         visit++) {
        *ARRAY_ADD_IN(search->target->arena, deadlock->waits) =
            (struct lock_wait){visit->waiter, visit->behind->owner, visit->behind->claim, 0};
        formed_ns = flr_max(formed_ns, visit->waiter->claims->wait.since_ns);
        visit->waiter->deadlock = visit->behind->owner->deadlock = number;
        visit->waiter->in_deadlock = visit->behind->owner->in_deadlock = true;
    }
    deadlock->shape = shape;
    deadlock->age_ns = target_age(search->target, formed_ns);
}

/* Skips the obstacles of a lock that are known to cause no deadlock. Otherwise the search would
 * take the number of the lock's waiters times that of its readers. */
static size_t first_uncleared(struct search *search, uint64_t lock)
{
    size_t first = ARRAY_COUNT_BELOW(search->obstacles, lock);
    size_t at =
        first + (first < search->obstacles.count && search->obstacles.items[first].lock == lock
                     ? search->obstacles.items[first].cleared
                     : 0);
    for (; at < search->obstacles.count && search->obstacles.items[at].lock == lock; at++) {
        const struct actor *owner = running_for(search, search->obstacles.items[at].owner);
        const size_t *depth = id_map_find(&search->depths, owner->id);
        if (depth == NULL || *depth != FINISHED || owner->deadlock != 0) {
            break;
        }
        search->obstacles.items[first].cleared++;
    }
    return at;
}

static void descend(struct search *search, struct actor *waiter)
{
    search->path[search->depth++] =
        (struct visit){waiter, first_uncleared(search, waiter->claims->wait.lock), NULL};
    *(size_t *)id_map_put(&search->depths, waiter->id) = search->depth;
}

/* Once a waiter is known to be stuck, so is the whole path, and the search from it is over. */
static void search_from(struct search *search, struct actor *start)
{
    for (descend(search, start); search->depth > 0;) {
        struct visit *visit = &search->path[search->depth - 1];
        struct actor *waiter = visit->waiter;
        visit->behind = waiter->deadlock == 0 ? next_obstacle(search, visit) : NULL;
        if (visit->behind == NULL) {
            *(size_t *)id_map_put(&search->depths, waiter->id) = FINISHED;
            if (--search->depth > 0 && waiter->deadlock != 0) {
                search->path[search->depth - 1].waiter->deadlock = waiter->deadlock;
            }
            continue;
        }
        struct actor *next = running_for(search, visit->behind->owner);
        const size_t *depth = id_map_find(&search->depths, next->id);
        if (next->deadlock != 0) {
            waiter->deadlock = next->deadlock;
        } else if (next->ended) {
            report(search, search->depth - 1, DEADLOCK_ABANDONED);
        } else if (depth == NULL) {
            descend(search, next);
        } else if (*depth != FINISHED) {
            report(search, *depth - 1, *depth == search->depth ? DEADLOCK_SELF : DEADLOCK_CYCLE);
        }
    }
}

static int by_longest_wait(const void *first, const void *second)
{
    const struct actor *a = *(void *const *)first;
    const struct actor *b = *(void *const *)second;
    return a->claims->wait.since_ns != b->claims->wait.since_ns
               ? compare_u64(a->claims->wait.since_ns, b->claims->wait.since_ns)
               : compare_u64(a->id, b->id);
}

/* The time up to which the capture has every thread's events.
 * A live process's threads are copied one by one. */
static uint64_t settled_time(const struct target *target)
{
    uint64_t complete_ns = target->capture->recorder.complete_until_ns;
    return is_after_death(&target->capture->start) || complete_ns == 0
               ? target->replay->end_ns
               : flr_excess(complete_ns, SETTLING_NS);
}

void find_deadlocks(struct target *target, struct diagnosis *diagnosis)
{
    size_t count = target->actors.count;
    void **actors = id_map_sorted(&target->actors, by_longest_wait);
    struct search search = {.target = target,
                            .diagnosis = diagnosis,
                            .settled_ns = settled_time(target),
                            .path = arena_allocate(target->arena, count + 1, sizeof *search.path),
                            .depths = ID_MAP_IN(target->arena, size_t)};
    gather_obstacles(&search);
    for (size_t i = 0; i < count; i++) {
        struct actor *actor = actors[i];
        if (is_blocked(&search, actor) && id_map_find(&search.depths, actor->id) == NULL) {
            search_from(&search, actor);
        }
        if (actor->deadlock != 0 && !actor->in_deadlock) {
            diagnosis->deadlocks.items[actor->deadlock - 1].stuck_behind++;
        }
    }
    bool one_can_run = false;
    for (size_t i = 0; i < count; i++) {
        const struct actor *actor = actors[i];
        one_can_run |= !actor->ended && actor->deadlock == 0;
    }
    for (size_t i = 0; i < diagnosis->deadlocks.count; i++) {
        struct deadlock *deadlock = &diagnosis->deadlocks.items[i];
        deadlock->unless_handed_over = deadlock->shape != DEADLOCK_CYCLE &&
                                       !deadlock->waits.items[0].blocker->shared && one_can_run;
    }
    free((void *)actors);
}

void find_long_waits(const struct target *target, struct diagnosis *diagnosis)
{
    void **actors = id_map_sorted(&target->actors, by_longest_wait);
    struct id_map indexes = ID_MAP_IN(target->arena, size_t); /* by lock */
    for (size_t i = 0; i < target->actors.count; i++) {
        struct actor *actor = actors[i];
        const struct lock_claim *wait = &actor->claims->wait;
        if (actor->ended || actor->deadlock != 0 || !claim_is_certain(target->replay, wait)) {
            continue;
        }
        size_t *index = id_map_find(&indexes, wait->lock);
        if (index == NULL && target_age(target, wait->since_ns) >= LONG_WAIT_NS) {
            index = id_map_put(&indexes, wait->lock);
            *index = diagnosis->long_waits.count;
            *ARRAY_ADD_IN(target->arena, diagnosis->long_waits) = (struct lock_wait){
                actor, target_holder(target, wait), replay_blocker(target->replay, wait), 0};
        }
        if (index != NULL) {
            diagnosis->long_waits.items[*index].waiters++;
        }
    }
    free((void *)actors);
}
