#include "analyzer/analyses/postmortem/evidence/situation.h"

#include <stdlib.h>

/* These say what something is, not what a thread did. */
#define DESCRIPTIVE_KINDS                                                              \
    (KIND(THREAD_NAME) | ZONE_ANNOTATION_KINDS | KIND(PLOT_CONFIG) | KIND(LOCK_NAME) | \
     KIND(LOCK_MARK) | KIND(LOCK_ANNOUNCE) | KIND(SAMPLE_FRAME) | KIND(APP_INFO) | KIND(MESSAGE))

void situation_init(struct situation *situation)
{
    situation->zone_notes = ID_MAP_OF(struct zone_note);
    situation->actors = ID_MAP_OF(void *);
    situation->locks_by_name = ID_MAP_OF(uint64_t);
    situation->threads_by_name = ID_MAP_OF(uint64_t);
}

void situation_attach(struct situation *situation, struct replay *replay)
{
    situation->replay = replay;
    situation->capture = replay->capture;
}

static void free_actor(struct actor *actor)
{
    if (actor != NULL) {
        free(actor->messages);
        free(actor);
    }
}

void situation_release(struct situation *situation)
{
    size_t cursor = 0;
    for (void **slot; (slot = id_map_next(&situation->actors, &cursor)) != NULL;) {
        free_actor(*slot);
    }
    id_map_release(&situation->zone_notes);
    id_map_release(&situation->actors);
    id_map_release(&situation->locks_by_name);
    id_map_release(&situation->threads_by_name);
}

struct actor *situation_find_actor(const struct situation *situation, uint64_t id)
{
    void **slot = id_map_find(&situation->actors, id);
    return slot != NULL ? *slot : NULL;
}

struct actor *situation_actor(struct situation *situation, uint64_t id)
{
    struct actor *actor = situation_find_actor(situation, id);
    if (actor == NULL) {
        void **slot = id_map_put(&situation->actors, id);
        *slot = actor = allocate_zeroed(1, sizeof *actor);
        actor->id = id;
        actor->claims = tracked_claimant(&situation->replay->locks, id);
        actor->is_fiber = situation->capture->origin != NULL && id >= FLR_FIRST_FIBER;
    }
    return actor;
}

struct actor *situation_next_actor(const struct situation *situation, size_t *cursor)
{
    void **slot = id_map_next(&situation->actors, cursor);
    return slot != NULL ? *slot : NULL;
}

struct actor *situation_holder(const struct situation *situation, const struct lock_claim *wait)
{
    const struct lock_claim *hold = replay_blocker(situation->replay, wait);
    return hold != NULL ? situation_find_actor(situation, hold->actor) : NULL;
}

struct actor *situation_partner(const struct situation *situation, const struct actor *actor)
{
    const struct actors *actors = &situation->replay->actors;
    const struct actor_state *state = actor_with_id(actors, actor->id);
    uint64_t partner = state->host != 0 && actor_with_id(actors, state->host)->fiber.id == actor->id
                           ? state->host
                           : state->fiber.id;
    return partner != 0 ? situation_find_actor(situation, partner) : NULL;
}

struct actor *situation_running(const struct situation *situation, struct actor *actor)
{
    struct actor *running =
        situation_find_actor(situation, replay_running(situation->replay, actor->id));
    return running != NULL ? running : actor;
}

void situation_add_closing_row(struct situation *situation, json_object *members)
{
    json_object *recorder = record_get(members, "recorder", json_type_object);
    record_get_u64(recorder, "complete_until_ns", &situation->complete_until_ns);
    record_get_u64(recorder, "left_out_of_checkpoints", &situation->left_out);

    json_object *ledger = record_get(members, "ledger", json_type_object);
    uint64_t thread = 0;
    if (record_get_u64(ledger, "thread", &thread) && thread != 0) {
        struct actor *actor = situation_actor(situation, thread);
        uint64_t last_ns = 0;
        record_get_u64(ledger, "last_event_ns", &last_ns);
        actor->last_ns = flr_max(actor->last_ns, last_ns);
        /* An id that was used again has several ledgers. */
        actor->ended = (actor->ended || !actor->has_ledger) &&
                       json_object_get_boolean(record_get(ledger, "ended", json_type_boolean));
        actor->has_ledger = situation->has_ledgers = true;
    }
}

/* Cuts at a character. */
static void copy_start(char *room, size_t size, struct flr_text text)
{
    size_t length = length_within(text, (uint32_t)size - 1);
    memcpy(room, text.bytes, length);
    room[length] = '\0';
}

static void remember_event(struct actor *actor, const struct flr_event *event, struct flr_text name)
{
    struct recent_event *recent = &actor->events[actor->event_count++ % RECENT_EVENTS];
    recent->kind = event->kind;
    recent->time_ns = event->time_ns;
    recent->lock = FLR_BIT(event->kind) & LOCK_KINDS ? flr_event_u64(event, FLR_FIELD_ID) : 0;
    copy_start(recent->name, sizeof recent->name, name);
}

static void remember_message(struct actor *actor, const struct flr_event *event)
{
    if (actor->messages == NULL) {
        actor->messages = allocate_zeroed(RECENT_MESSAGES, sizeof *actor->messages);
    }
    struct recent_message *recent = &actor->messages[actor->message_count++ % RECENT_MESSAGES];
    recent->time_ns = event->time_ns;
    copy_start(recent->text, sizeof recent->text, flr_event_text(event, FLR_FIELD_TEXT));
}

static void see_fiber(struct situation *situation, uint64_t id, uint64_t time_ns)
{
    struct actor *fiber = situation_actor(situation, id);
    fiber->is_fiber = true;
    fiber->last_ns = flr_max(fiber->last_ns, time_ns);
}

/* Fibers can come and go by the million, so only one that left something behind is kept. */
static void end_fiber(struct situation *situation, uint64_t id)
{
    struct actor *fiber = situation_find_actor(situation, id);
    if (fiber == NULL) {
        return;
    }
    fiber->ended = true;
    if (find_claimant(&situation->replay->locks, id) == NULL) {
        void *taken = NULL;
        id_map_take(&situation->actors, id, (void *)&taken);
        free_actor(fiber);
    }
}

static void note_zone(struct situation *situation, const struct flr_event *event)
{
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    if (zone_with_id(&situation->replay->zones, id) != NULL) {
        struct zone_note *note = id_map_put(&situation->zone_notes, id);
        copy_start(note->text, sizeof note->text, flr_event_text(event, FLR_FIELD_TEXT));
    }
}

static void follow_time(struct situation *situation, struct actor *actor,
                        const struct flr_event *event)
{
    actor->first_ns = actor->first_ns != 0 ? actor->first_ns : event->time_ns;
    actor->last_ns = flr_max(actor->last_ns, event->time_ns);
    if (!event->carried) {
        actor->in_window = true;
        situation->first_ns = situation->first_ns != 0 ? situation->first_ns : event->time_ns;
        situation->active_until_ns = flr_max(situation->active_until_ns, event->time_ns);
    }
}

/* Those about the machine have no thread, which alone marks the ones that are carried. */
bool situation_is_observed(const struct situation *situation, const struct flr_event *event)
{
    return situation->capture->origin != NULL && (event->thread == 0 || flr_is_collected(event));
}

static void observe(struct situation *situation, const struct flr_event *event)
{
    if (event->kind == FLR_KIND_SAMPLE && event->thread != 0) {
        struct actor *actor = situation_actor(situation, event->thread);
        actor->in_window = true;
        actor->sampled_address = flr_event_u64(event, FLR_FIELD_ADDRESS);
        actor->sampled_ns = event->time_ns;
    }
}

void situation_add(struct situation *situation, const struct flr_event *event)
{
    if (fiber_destroyed_by(event) != 0) { /* first, since the replay has freed its claims */
        end_fiber(situation, fiber_destroyed_by(event));
    }
    if (situation_is_observed(situation, event)) {
        observe(situation, event);
        return;
    }
    uint64_t kind = FLR_BIT(event->kind);
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    struct actor *actor = situation_actor(situation, event->thread);
    const struct zone *ended = replay_ended_zone(situation->replay);
    follow_time(situation, actor, event);
    if (!(kind & DESCRIPTIVE_KINDS) && !event->carried) {
        remember_event(actor, event,
                       ended != NULL ? zone_name(&situation->replay->zones, ended)
                                     : flr_event_text(event, FLR_FIELD_NAME));
    }
    if (ended != NULL) {
        id_map_take(&situation->zone_notes, id, &(struct zone_note){{0}});
    } else if (kind & MEMORY_KINDS) {
        actor->allocates = true;
    } else if (event->kind == FLR_KIND_ZONE_TEXT) {
        note_zone(situation, event);
    } else if (event->kind == FLR_KIND_MESSAGE) {
        remember_message(actor, event);
    } else if (event->kind == FLR_KIND_FIBER_ENTER && id != 0 && id != actor->id) {
        see_fiber(situation, id, event->time_ns);
    }
}

void situation_finish(struct situation *situation)
{
    lock_tracker_await_resumptions(&situation->replay->locks);
    size_t cursor = 0;
    for (struct actor *actor; (actor = situation_next_actor(situation, &cursor)) != NULL;) {
        /* Every thread that is alive has a ledger. */
        actor->ended |= situation->has_ledgers && !situation->replay->end_is_unsure &&
                        !actor->is_fiber && !actor->has_ledger && !actor->in_window;
        const uint32_t *name = id_map_find(&situation->capture->thread_names, actor->id);
        if (name != NULL) {
            ++*(uint64_t *)id_map_put(&situation->threads_by_name, *name);
        }
    }
    cursor = 0;
    for (const struct lock_state *lock;
         (lock = id_map_next(&situation->replay->locks.states, &cursor)) != NULL;) {
        ++*(uint64_t *)id_map_put(&situation->locks_by_name, lock->name);
    }
}
