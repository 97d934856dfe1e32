/* threads.c: each thread, with the fiber that it is in, and each parked fiber that has something
 * open. Those that are alike share a `group`. */
#include "analyzer/analyses/postmortem/findings/findings.h"
#include "analyzer/analyses/stacks/wording.h"
#include "runtime/base/hash.h"

#include <ctype.h>
#include <stdlib.h>

#define MOST_ZONES 64 /* of one actor: the innermost */

static bool is_occupied(const struct target *target, const struct actor *actor)
{
    const struct zone *zone = outermost_zone(&target->replay->zones, actor->id);
    return actor->claims->hold_count > 0 ||
           claim_lock(&target->replay->locks, &actor->claims->wait) != NULL ||
           (zone != NULL &&
            !(target->capture->thread_states.has_sweep && is_waiting_call(target, zone)));
}

static enum role role_of(const struct target *target, const struct id_map *blockers,
                         const struct actor *actor, uint64_t failing)
{
    if (actor->id == failing || actor->in_deadlock) {
        return actor->id == failing ? ROLE_FAILING : ROLE_DEADLOCKED;
    }
    if (actor->blamed || id_map_find(blockers, actor->id) != NULL) {
        return ROLE_BLOCKING;
    }
    return actor->ended                                               ? ROLE_ENDED
           : claim_lock(&target->replay->locks, &actor->claims->wait) ? ROLE_WAITING
           : is_occupied(target, actor)                               ? ROLE_BUSY
                                                                      : ROLE_IDLE;
}

static uint64_t mixed(uint64_t hash, uint64_t number)
{
    return flr_hash(&number, sizeof number, hash);
}

static uint64_t mixed_with_mode(uint64_t hash, const struct target *target,
                                const struct lock_claim *claim)
{
    return claim->lock != 0
               ? mixed(mixed(hash, claim->shared), claim_is_certain(target->replay, claim))
               : hash;
}

/* Only the innermost frames are shown, so only those must agree. */
static uint64_t mixed_with_episode(uint64_t hash, const struct target *target,
                                   const struct episode *episode)
{
    if (episode->stack != NULL) {
        const char *path =
            spell_call_path(target->replay->arena, episode->stack, PATH_FUNCTIONS, true);
        hash = flr_hash(path, strlen(path), hash);
    }
    hash = mixed(hash, episode_script_key(episode));
    return mixed(mixed(hash, episode_kind(episode)), episode->activity);
}

/* Threads are alike if their names differ only in digits, and they are in the same zones, hold
 * locks of the same names, and await the same lock, in the same modes and with the same certainty.
 * The sweep must have seen them in the same call, too. */
static uint64_t group_key(const struct target *target, const struct thread_state *thread)
{
    uint64_t id = thread->actors[0]->id;
    bool stands_alone = thread->role <= ROLE_BLOCKING || thread->place_in_chain != 0;
    uint64_t hash = mixed(thread->role, stands_alone ? id : 0);
    const struct flr_text *name = thread->actors[0]->is_fiber
                                      ? capture_fiber_name(target->capture, id)
                                      : capture_any_thread_name(target->capture, id);
    hash = thread->episode != NULL ? mixed_with_episode(hash, target, thread->episode) : hash;
    if (thread->episode != NULL && thread->episode->stack != NULL &&
        thread->episode->activity == ACTIVITY_IDLE) {
        name = NULL; /* idle in one place, they are a pool whatever they are called */
    }
    for (uint32_t i = 0; name != NULL && i < name->length; i++) {
        uint8_t byte = (uint8_t)name->bytes[i];
        hash = isdigit(byte) ? hash : mixed(hash, byte);
    }
    for (struct actor *const *actor = thread->actors; *actor != NULL; actor++) {
        hash = mixed(mixed(hash, (*actor)->is_fiber), (*actor)->claims->wait.lock);
        hash = mixed_with_mode(hash, target, &(*actor)->claims->wait);
        for (const struct zone *zone = outermost_zone(&target->replay->zones, (*actor)->id);
             zone != NULL; zone = zone_inside(&target->replay->zones, zone)) {
            hash = mixed(hash, zone->name);
            hash = mixed(hash, zone_is_certain(target->replay, zone));
        }
        for (size_t i = 0; i < (*actor)->claims->hold_count; i++) {
            const struct lock_state *lock =
                claim_lock(&target->replay->locks, &(*actor)->claims->holds[i]);
            hash = lock != NULL ? mixed_with_mode(mixed(hash, ~(uint64_t)lock->name), target,
                                                  &(*actor)->claims->holds[i])
                                : hash;
        }
    }
    return hash;
}

/* A thread that is stalled comes before one that only has zones open, as an idle worker may. */
static uint64_t rank_of(const struct thread_state *thread)
{
    enum thread_activity activity =
        thread->episode != NULL ? thread->episode->activity : ACTIVITY_UNKNOWN;
    return thread->role <= ROLE_WAITING   ? thread->role
           : activity <= ACTIVITY_JOINING ? ROLE_BUSY + activity
                                          : ACTIVITY_UNKNOWN + thread->role;
}

/* The threads that the verdict tells of come next after those that failed. */
static uint64_t lead_of(const struct thread_state *thread)
{
    return thread->role <= ROLE_DEADLOCKED ? 0
           : thread->place_in_chain != 0   ? thread->place_in_chain
                                           : UINT64_MAX;
}

/* A lone thread that is only idle may share a group with others. */
static uint32_t place_in_chain(const struct diagnosis *diagnosis, const struct episode *episode)
{
    const struct hang *hang = &diagnosis->hang;
    bool is_told = hang->chain.count > 1 || hang->shape != HANG_UNPROVEN;
    for (uint32_t i = 0; is_told && episode != NULL && i < hang->chain.count; i++) {
        if (hang->chain.items[i].thread == episode) {
            return i + 1;
        }
    }
    return 0;
}

static int by_group_then_silence(const void *first, const void *second)
{
    const struct thread_state *a = first;
    const struct thread_state *b = second;
    if (lead_of(a) != lead_of(b)) {
        return compare_u64(lead_of(a), lead_of(b));
    }
    if (rank_of(a) != rank_of(b)) {
        return compare_u64(rank_of(a), rank_of(b));
    }
    if (a->role != b->role || a->group != b->group) {
        return a->role != b->role ? compare_u64(a->role, b->role) : compare_u64(a->group, b->group);
    }
    return a->last_ns != b->last_ns ? compare_u64(a->last_ns, b->last_ns)
                                    : compare_u64(a->actors[0]->id, b->actors[0]->id);
}

static void gather(const struct target *target, uint64_t failing, struct diagnosis *diagnosis)
{
    struct id_map blockers = ID_MAP_IN(target->arena, char);
    size_t cursor = 0;
    for (const struct actor *actor; (actor = target_next_actor(target, &cursor)) != NULL;) {
        const struct actor *holder = target_holder(target, &actor->claims->wait);
        if (holder != NULL && claim_is_certain(target->replay, &actor->claims->wait)) {
            id_map_put(&blockers, holder->id);
        }
    }
    for (size_t i = 0; i < diagnosis->episodes.threads.count; i++) {
        const struct episode *episode = &diagnosis->episodes.threads.items[i];
        if (episode->activity == ACTIVITY_STUCK && episode->row.wait.on == FLR_WAIT_ON_FUTEX &&
            episode->owner != 0) {
            id_map_put(&blockers, episode->owner);
        }
    }
    cursor = 0;
    for (struct actor *actor; (actor = target_next_actor(target, &cursor)) != NULL;) {
        struct actor *partner = target_partner(target, actor);
        enum role role = role_of(target, &blockers, actor, failing);
        if (actor->is_fiber && (partner != NULL || role >= ROLE_IDLE)) {
            continue;
        }
        struct thread_state *thread = ARRAY_ADD_IN(target->arena, diagnosis->threads);
        *thread = (struct thread_state){
            .actors = {actor, partner}, .running = actor, .role = role, .last_ns = actor->last_ns};
        if (partner != NULL) {
            enum role fibers = role_of(target, &blockers, partner, failing);
            thread->running = partner;
            thread->role = fibers < role && !actor->ended ? fibers : role;
            thread->last_ns = flr_max(actor->last_ns, partner->last_ns);
        }
        thread->episode = episode_of_thread(&diagnosis->episodes, actor->id);
        thread->place_in_chain =
            failing == UINT64_MAX ? place_in_chain(diagnosis, thread->episode) : 0;
        if (thread->role == ROLE_IDLE && thread->episode != NULL &&
            thread->episode->activity <= ACTIVITY_STUCK) {
            thread->role = ROLE_BUSY;
        }
        const struct actor_link *flow =
            &actor_with_id(&target->replay->actors, thread->running->id)->flow;
        thread->flow = flow->id;
        thread->flow_uncertain =
            flow->uncertain || replay_doubts(target->replay, thread->running->id, flow->row);
        thread->fiber_uncertain = target_running(target, actor) != thread->running;
    }
}

void find_threads(const struct target *target, uint64_t failing, struct diagnosis *diagnosis)
{
    gather(target, failing, diagnosis);
    ARRAY_SORT(diagnosis->threads, by_group_then_silence);
    struct id_map groups = ID_MAP_IN(target->arena, uint32_t);
    for (size_t i = 0; i < diagnosis->threads.count; i++) {
        struct thread_state *thread = &diagnosis->threads.items[i];
        uint32_t *group = id_map_put(&groups, group_key(target, thread));
        thread->group = *group = *group != 0 ? *group : (uint32_t)groups.count;
    }
    ARRAY_SORT(diagnosis->threads, by_group_then_silence);
}

static void add_zones(const struct target *target, const struct actor *actor, struct details *list)
{
    const struct zone_tracker *zones = &target->replay->zones;
    const struct zone *zone = innermost_zone(zones, actor->id);
    for (size_t i = 1; zone != NULL && i < MOST_ZONES && zone_around(zones, zone) != NULL; i++) {
        zone = zone_around(zones, zone);
    }
    for (; zone != NULL; zone = zone_inside(zones, zone)) {
        const struct zone_note *note = id_map_find(&target->zone_notes, zone->id);
        *ARRAY_ADD_IN(target->arena, *list) = (struct detail){
            .name = zone_name(zones, zone),
            .text = note != NULL ? flr_text_of(note->text) : NO_TEXT,
            .site.place = {.file = name_or_none(&zones->places, zone->source.file),
                           .line = zone->source.line},
            .age_ns = open_zone_ending(target->replay, zone).end_ns - zone->begin_ns,
            .uncertain = !zone_is_certain(target->replay, zone)};
    }
}

static void add_claims(struct target *target, const struct actor *actor, struct details *lists)
{
    const struct lock_claim *wait = &actor->claims->wait;
    for (size_t i = 0; i < actor->claims->hold_count; i++) {
        if (claim_lock(&target->replay->locks, &actor->claims->holds[i]) != NULL) {
            *ARRAY_ADD_IN(target->arena, lists[DETAIL_HOLD]) =
                claim_detail(target, &actor->claims->holds[i]);
        }
    }
    if (claim_lock(&target->replay->locks, wait) != NULL && !actor->ended) {
        lists[DETAIL_WAIT].count = 0; /* a fiber's wait replaces its thread's */
        struct detail *detail = ARRAY_ADD_IN(target->arena, lists[DETAIL_WAIT]);
        *detail = claim_detail(target, wait);
        detail->holder = detail->uncertain ? NULL : target_holder(target, wait);
    }
}

static void add_recent(const struct target *target, const struct actor *actor,
                       struct details *lists)
{
    for (uint64_t i = flr_excess(actor->message_count, RECENT_MESSAGES); i < actor->message_count;
         i++) {
        const struct recent_message *message = &actor->messages[i % RECENT_MESSAGES];
        *ARRAY_ADD_IN(target->arena, lists[DETAIL_MESSAGE]) = (struct detail){
            .text = flr_text_of(message->text), .age_ns = target_age(target, message->time_ns)};
    }
    for (uint64_t i = flr_excess(actor->event_count, RECENT_EVENTS); i < actor->event_count; i++) {
        const struct recent_event *event = &actor->events[i % RECENT_EVENTS];
        const struct lock_state *lock = lock_with_id(&target->replay->locks, event->lock);
        *ARRAY_ADD_IN(target->arena, lists[DETAIL_EVENT]) = (struct detail){
            .name = lock == NULL && event->name[0] != '\0' ? flr_text_of(event->name) : NO_TEXT,
            .text = flr_kind_names[event->kind],
            .site.lock = lock != NULL ? lock_label(target, lock) : (struct lock_label){0},
            .age_ns = target_age(target, event->time_ns)};
    }
}

void list_details(struct target *target, const struct thread_state *thread,
                  struct details lists[DETAIL_KINDS])
{
    const struct actor *own = thread->actors[0];
    for (size_t kind = 0; kind < DETAIL_KINDS; kind++) {
        lists[kind].count = 0;
    }
    for (struct actor *const *actor = thread->actors; *actor != NULL; actor++) {
        add_zones(target, *actor, &lists[DETAIL_ZONE]);
        add_claims(target, *actor, lists);
    }
    if (own->sampled_address != 0) {
        *ARRAY_ADD_IN(target->arena, lists[DETAIL_SAMPLE]) = (struct detail){
            .site.place = place_at(target, own->sampled_address, false, own->sampled_ns),
            .age_ns = target_age(target, own->sampled_ns)};
    }
    add_recent(target, thread->running, lists);
}
