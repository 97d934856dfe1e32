/* threads.c: a row for each thread, and for each parked fiber that is in the middle of something.
 * A thread's row includes the fiber that it is in. Rows that are alike share a `group`. */
#include "analyzer/analyses/postmortem/findings/inquiry.h"
#include "runtime/base/hash.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define MOST_ZONES 64 /* of one actor: the innermost */

/* In the order shown. Those up to ROLE_BLOCKING are never folded. */
enum role {
    ROLE_FAILING,
    ROLE_DEADLOCKED,
    ROLE_BLOCKING,
    ROLE_WAITING,
    ROLE_BUSY,
    ROLE_IDLE,
    ROLE_ENDED
};

static const char *const role_names[] = {"failing", "deadlocked", "blocking", "waiting",
                                         "busy",    "idle",       "ended"};

struct entry {
    struct actor *actors[3]; /* itself, any fiber that it is in, and NULL */
    struct actor *running;   /* the last of those */
    enum role role;
    uint64_t last_ns;
    uint64_t likeness;
    uint32_t group;
};

static bool is_occupied(const struct situation *situation, const struct actor *actor)
{
    return actor->claims->hold_count > 0 ||
           claim_lock(&situation->replay->locks, &actor->claims->wait) != NULL ||
           innermost_zone(&situation->replay->zones, actor->id) != NULL;
}

static enum role role_of(const struct situation *situation, const struct id_map *blockers,
                         const struct actor *actor, uint64_t failing)
{
    if (actor->id == failing || actor->in_deadlock) {
        return actor->id == failing ? ROLE_FAILING : ROLE_DEADLOCKED;
    }
    if (actor->blamed || id_map_find(blockers, actor->id) != NULL) {
        return ROLE_BLOCKING;
    }
    return actor->ended                                                  ? ROLE_ENDED
           : claim_lock(&situation->replay->locks, &actor->claims->wait) ? ROLE_WAITING
           : is_occupied(situation, actor)                               ? ROLE_BUSY
                                                                         : ROLE_IDLE;
}

static uint64_t mixed(uint64_t hash, uint64_t number)
{
    return flr_hash(&number, sizeof number, hash);
}

static uint64_t mixed_with_way(uint64_t hash, const struct situation *situation,
                               const struct lock_claim *claim)
{
    return claim->lock != 0
               ? mixed(mixed(hash, claim->shared), claim_is_certain(situation->replay, claim))
               : hash;
}

/* Threads are alike if their names differ only in digits, and they are in the same zones, hold
 * locks of the same names, and await the same lock, all in the same ways. */
static uint64_t likeness_of(const struct situation *situation, const struct entry *entry)
{
    uint64_t id = entry->actors[0]->id;
    uint64_t hash = mixed(entry->role, entry->role <= ROLE_BLOCKING ? id : 0);
    const struct flr_text *name = entry->actors[0]->is_fiber
                                      ? capture_fiber_name(situation->capture, id)
                                      : capture_thread_name(situation->capture, id);
    for (uint32_t i = 0; name != NULL && i < name->length; i++) {
        uint8_t byte = (uint8_t)name->bytes[i];
        hash = isdigit(byte) ? hash : mixed(hash, byte);
    }
    for (struct actor *const *actor = entry->actors; *actor != NULL; actor++) {
        hash = mixed(mixed(hash, (*actor)->is_fiber), (*actor)->claims->wait.lock);
        hash = mixed_with_way(hash, situation, &(*actor)->claims->wait);
        for (const struct zone *zone = outermost_zone(&situation->replay->zones, (*actor)->id);
             zone != NULL; zone = zone_inside(&situation->replay->zones, zone)) {
            hash = mixed(hash, zone->name);
            hash = mixed(hash, zone_is_certain(situation->replay, zone));
        }
        for (size_t i = 0; i < (*actor)->claims->hold_count; i++) {
            const struct lock_state *lock =
                claim_lock(&situation->replay->locks, &(*actor)->claims->holds[i]);
            hash = lock != NULL ? mixed_with_way(mixed(hash, ~(uint64_t)lock->name), situation,
                                                 &(*actor)->claims->holds[i])
                                : hash;
        }
    }
    return hash;
}

static int by_group_then_silence(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    if (a->role != b->role || a->group != b->group) {
        return a->role != b->role ? compare_u64(a->role, b->role) : compare_u64(a->group, b->group);
    }
    return a->last_ns != b->last_ns ? compare_u64(a->last_ns, b->last_ns)
                                    : compare_u64(a->actors[0]->id, b->actors[0]->id);
}

static size_t gather(const struct situation *situation, uint64_t failing, struct entry *entries)
{
    struct id_map blockers = ID_MAP_OF(char);
    size_t cursor = 0;
    for (const struct actor *actor; (actor = situation_next_actor(situation, &cursor)) != NULL;) {
        const struct actor *holder = situation_holder(situation, &actor->claims->wait);
        if (holder != NULL && claim_is_certain(situation->replay, &actor->claims->wait)) {
            id_map_put(&blockers, holder->id);
        }
    }
    size_t count = 0;
    cursor = 0;
    for (struct actor *actor; (actor = situation_next_actor(situation, &cursor)) != NULL;) {
        struct actor *partner = situation_partner(situation, actor);
        enum role role = role_of(situation, &blockers, actor, failing);
        if (actor->is_fiber && (partner != NULL || role >= ROLE_IDLE)) {
            continue;
        }
        struct entry *entry = &entries[count++];
        *entry = (struct entry){{actor, partner}, actor, role, actor->last_ns, 0, 0};
        if (partner != NULL) {
            enum role fibers = role_of(situation, &blockers, partner, failing);
            entry->running = partner;
            entry->role = fibers < role && !actor->ended ? fibers : role;
            entry->last_ns = flr_max(actor->last_ns, partner->last_ns);
        }
        entry->likeness = likeness_of(situation, entry);
    }
    id_map_release(&blockers);
    return count;
}

static void list_zones(const struct situation *situation, const struct actor *actor,
                       json_object *list)
{
    const struct zone_tracker *tracker = &situation->replay->zones;
    const struct zone *outermost = outermost_zone(tracker, actor->id);
    size_t left = 0;
    for (const struct zone *zone = outermost; zone != NULL; zone = zone_inside(tracker, zone)) {
        left++;
    }
    for (const struct zone *zone = outermost; zone != NULL; zone = zone_inside(tracker, zone)) {
        if (left-- > MOST_ZONES) {
            continue;
        }
        json_object *record = list_add(list, record_new());
        const struct zone_note *note = id_map_find(&situation->zone_notes, zone->id);
        record_put_text(record, "name", zone_name(tracker, zone));
        record_put_u64(record, "age_ns",
                       open_zone_ending(situation->replay, zone).end_ns - zone->begin_ns);
        record_put_bool(record, "uncertain", !zone_is_certain(situation->replay, zone));
        source_put(zone->source, &tracker->places, record);
        if (note != NULL) {
            record_put_string(record, "text", note->text);
        }
    }
}

static void list_recent(const struct situation *situation, const struct actor *actor,
                        json_object *row)
{
    json_object *messages = record_put(row, "messages", list_new());
    for (uint64_t i = flr_excess(actor->message_count, RECENT_MESSAGES); i < actor->message_count;
         i++) {
        const struct recent_message *message = &actor->messages[i % RECENT_MESSAGES];
        json_object *record = list_add(messages, record_new());
        record_put_string(record, "text", message->text);
        record_put_u64(record, "age_ns", situation_age(situation, message->time_ns));
    }
    json_object *events = record_put(row, "events", list_new());
    for (uint64_t i = flr_excess(actor->event_count, RECENT_EVENTS); i < actor->event_count; i++) {
        const struct recent_event *event = &actor->events[i % RECENT_EVENTS];
        const struct lock_state *lock = lock_with_id(&situation->replay->locks, event->lock);
        json_object *record = list_add(events, record_new());
        record_put_text(record, "event", flr_kind_names[event->kind]);
        record_put_u64(record, "age_ns", situation_age(situation, event->time_ns));
        if (lock != NULL) {
            put_lock(situation, record, lock);
        } else if (event->name[0] != '\0') {
            record_put_string(record, "name", event->name);
        }
    }
}

static void put_fiber_and_flow(const struct situation *situation, const struct entry *entry,
                               json_object *row)
{
    const struct actor *running = entry->running;
    if (running != entry->actors[0]) {
        const struct flr_text *name = capture_fiber_name(situation->capture, running->id);
        record_put_u64(row, "fiber", running->id);
        if (name != NULL) {
            record_put_text(row, "fiber_name", *name);
        }
        record_put_bool(row, "fiber_uncertain",
                        situation_running(situation, entry->actors[0]) != running);
    }
    const struct actor_link *flow = &actor_with_id(&situation->replay->actors, running->id)->flow;
    if (flow->id != 0) {
        char *digits = format_string("%" PRIu64, flow->id);
        record_put_string(row, "flow", digits);
        free(digits);
        record_put_bool(row, "flow_uncertain",
                        flow->uncertain ||
                            replay_doubts(situation->replay, running->id, flow->row));
    }
}

static void put_locks(struct inquiry *inquiry, const struct entry *entry, json_object *row)
{
    const struct situation *situation = &inquiry->situation;
    json_object *holds = record_put(row, "holds", list_new());
    for (struct actor *const *each = entry->actors; *each != NULL; each++) {
        const struct actor *actor = *each;
        for (size_t i = 0; i < actor->claims->hold_count; i++) {
            if (claim_lock(&situation->replay->locks, &actor->claims->holds[i]) != NULL) {
                put_claim(inquiry, list_add(holds, record_new()), &actor->claims->holds[i]);
            }
        }
        if (claim_lock(&situation->replay->locks, &actor->claims->wait) != NULL && !actor->ended) {
            json_object *wait = record_put(row, "wait", record_new());
            struct actor *holder = situation_holder(situation, &actor->claims->wait);
            put_claim(inquiry, wait, &actor->claims->wait);
            if (holder != NULL && claim_is_certain(situation->replay, &actor->claims->wait)) {
                json_object *record = record_put(wait, "holder", record_new());
                put_actor(situation, record, holder->id);
                put_doing(situation, record, holder);
            }
        }
    }
}

static void put_entry(struct inquiry *inquiry, const struct entry *entry, json_object *row)
{
    const struct situation *situation = &inquiry->situation;
    const struct actor *first = entry->actors[0];
    put_actor(situation, row, first->id);
    record_put_string(row, "role", role_names[entry->role]);
    record_put_u64(row, "group", entry->group);
    record_put_bool(row, "ended", first->ended);
    record_put_bool(row, "deadlocked", entry->running->deadlock != 0);
    if (entry->last_ns != 0) {
        record_put_u64(row, "silent_ns", situation_age(situation, entry->last_ns));
    }
    record_put_u64(row, "lost_events", first->lost_events);
    put_fiber_and_flow(situation, entry, row);
    json_object *zones = record_put(row, "zones", list_new());
    for (struct actor *const *actor = entry->actors; *actor != NULL; actor++) {
        list_zones(situation, *actor, zones);
    }
    put_locks(inquiry, entry, row);
    put_sampled(inquiry, row, first);
    list_recent(situation, entry->running, row);
}

void tabulate_threads(struct inquiry *inquiry, uint64_t failing, struct table *table)
{
    struct entry *entries = allocate_zeroed(inquiry->situation.actors.count + 1, sizeof *entries);
    size_t count = gather(&inquiry->situation, failing, entries);
    qsort(entries, count, sizeof *entries, by_group_then_silence);
    struct id_map groups = ID_MAP_OF(uint32_t);
    for (size_t i = 0; i < count; i++) {
        uint32_t *group = id_map_put(&groups, entries[i].likeness);
        *group = *group != 0 ? *group : (uint32_t)groups.count;
        entries[i].group = *group;
    }
    id_map_release(&groups);
    qsort(entries, count, sizeof *entries, by_group_then_silence);
    for (size_t i = 0; i < count; i++) {
        put_entry(inquiry, &entries[i], table_add_row(table));
    }
    free(entries);
}
