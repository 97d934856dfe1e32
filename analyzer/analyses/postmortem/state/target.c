#include "analyzer/analyses/postmortem/state/target.h"

#include "recorder/text/log_text.h"
#include "recorder/text/print.h"

/* These say what something is, not what a thread did. */
#define DESCRIPTIVE_KINDS                                                              \
    (KIND(THREAD_NAME) | ZONE_ANNOTATION_KINDS | KIND(PLOT_CONFIG) | KIND(LOCK_NAME) | \
     KIND(LOCK_MARK) | KIND(LOCK_ANNOUNCE) | KIND(SAMPLE_FRAME) | KIND(APP_INFO) | KIND(MESSAGE))

void target_init(struct target *target, struct replay *replay, struct symbols *symbols)
{
    struct arena *arena = replay->arena;
    *target = (struct target){.arena = arena,
                              .capture = replay->capture,
                              .replay = replay,
                              .symbols = symbols,
                              .zone_notes = ID_MAP_IN(arena, struct zone_note),
                              .actors = ID_MAP_IN(arena, void *),
                              .locks_by_name = ID_MAP_IN(arena, uint64_t),
                              .threads_by_name = CATALOG_IN(arena, uint64_t, "names of threads")};
}

struct actor *target_find_actor(const struct target *target, uint64_t id)
{
    void **slot = id_map_find(&target->actors, id);
    return slot != NULL ? *slot : NULL;
}

__attribute__((noinline)) static struct actor *add_actor(struct target *target, uint64_t id)
{
    void **slot = id_map_put(&target->actors, id);
    struct actor *actor = *slot = arena_allocate(target->arena, 1, sizeof *actor);
    actor->id = id;
    actor->claims = tracked_claimant(&target->replay->locks, id);
    actor->is_fiber = is_flightrecs(target->capture) && id >= FLR_FIRST_FIBER;
    return actor;
}

struct actor *target_actor(struct target *target, uint64_t id)
{
    struct actor *actor = target_find_actor(target, id);
    return actor != NULL ? actor : add_actor(target, id);
}

struct actor *target_next_actor(const struct target *target, size_t *cursor)
{
    void **slot = id_map_next(&target->actors, cursor);
    return slot != NULL ? *slot : NULL;
}

struct actor *target_holder(const struct target *target, const struct lock_claim *wait)
{
    const struct lock_claim *hold = replay_blocker(target->replay, wait);
    return hold != NULL ? target_find_actor(target, hold->actor) : NULL;
}

struct actor *target_partner(const struct target *target, const struct actor *actor)
{
    const struct actors *actors = &target->replay->actors;
    const struct actor_state *state = actor_with_id(actors, actor->id);
    uint64_t partner = state->host != 0 && actor_with_id(actors, state->host)->fiber.id == actor->id
                           ? state->host
                           : state->fiber.id;
    return partner != 0 ? target_find_actor(target, partner) : NULL;
}

struct actor *target_running(const struct target *target, struct actor *actor)
{
    struct actor *running = target_find_actor(target, replay_running(target->replay, actor->id));
    return running != NULL ? running : actor;
}

static void add_ledger(struct target *target, const struct thread_ledger *ledger)
{
    struct actor *actor = target_actor(target, ledger->thread);
    actor->last_ns = flr_max(actor->last_ns, ledger->last_event_ns);
    /* An id that was used again has several ledgers. */
    actor->ended = (actor->ended || !actor->has_ledger) && ledger->ended;
    actor->has_every_row = ledger->recorded == ledger->in_window;
    actor->has_ledger = target->has_ledgers = true;
}

/* Copies as many whole characters as fit. */
static void copy_start(char *room, size_t size, struct flr_text text)
{
    size_t length = length_within(text, (uint32_t)size - 1);
    *copy_bytes(room, text.bytes, length) = '\0';
}

static void remember_event(struct actor *actor, const struct flr_event *event, struct flr_text name)
{
    struct recent_event *recent = &actor->events[actor->event_count++ % RECENT_EVENTS];
    recent->kind = event->kind;
    recent->time_ns = event->time_ns;
    recent->lock = FLR_BIT(event->kind) & LOCK_KINDS ? flr_event_u64(event, FLR_FIELD_ID) : 0;
    copy_start(recent->name, sizeof recent->name, name);
}

static void format_message(struct recent_message *message, struct flr_text format,
                           struct flr_text arguments)
{
    uint8_t formatted_room[sizeof message->text + sizeof(uint32_t)]; /* a character may be cut */
    uint8_t repaired_room[3 * sizeof formatted_room];
    struct flr_bytes formatted = FLR_BYTES_OVER(formatted_room);
    struct flr_bytes repaired = FLR_BYTES_OVER(repaired_room);
    flr_put_log_text(&formatted, format, arguments);
    flr_put_utf8(&repaired, flr_bytes_text(&formatted));
    copy_start(message->text, sizeof message->text, flr_bytes_text(&repaired));
    message->is_raw = false;
}

static void format_raw_messages(struct actor *actor)
{
    for (size_t i = 0; actor->messages != NULL && i < RECENT_MESSAGES; i++) {
        struct recent_message *message = &actor->messages[i];
        if (message->is_raw) {
            format_message(message, (struct flr_text){message->text, message->format_length},
                           (struct flr_text){message->text + message->format_length,
                                             message->arguments_length});
        }
    }
}

static void remember_message(struct target *target, struct actor *actor,
                             const struct flr_event *event)
{
    if (actor->messages == NULL) {
        actor->messages = arena_allocate(target->arena, RECENT_MESSAGES, sizeof *actor->messages);
    }
    struct recent_message *recent = &actor->messages[actor->message_count++ % RECENT_MESSAGES];
    struct flr_text format = flr_event_text(event, FLR_FIELD_NAME);
    struct flr_text text = flr_event_text(event, FLR_FIELD_TEXT);
    recent->time_ns = event->time_ns;
    recent->is_raw = flr_event_has(event, FLR_FIELD_SITE);
    if (!recent->is_raw) {
        copy_start(recent->text, sizeof recent->text, text);
    } else if ((size_t)format.length + text.length > sizeof recent->text) {
        format_message(recent, format, text);
    } else {
        recent->format_length = (uint8_t)format.length;
        recent->arguments_length = (uint8_t)text.length;
        copy_bytes(copy_bytes(recent->text, format.bytes, format.length), text.bytes, text.length);
    }
}

static void see_fiber(struct target *target, uint64_t id, uint64_t time_ns)
{
    struct actor *fiber = target_actor(target, id);
    fiber->is_fiber = true;
    fiber->last_ns = flr_max(fiber->last_ns, time_ns);
}

/* Fibers can come and go by the million, so an ended one is kept only if it holds a lock. */
static void end_fiber(struct target *target, uint64_t id)
{
    struct actor *fiber = target_find_actor(target, id);
    if (fiber == NULL) {
        return;
    }
    fiber->ended = true;
    if (find_claimant(&target->replay->locks, id) == NULL) {
        void *taken = NULL;
        id_map_take(&target->actors, id, (void *)&taken);
        arena_free(target->arena, fiber->messages);
        arena_free(target->arena, fiber);
    }
}

static void note_zone(struct target *target, const struct flr_event *event)
{
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    if (zone_with_id(&target->replay->zones, id) != NULL) {
        struct zone_note *note = id_map_put(&target->zone_notes, id);
        copy_start(note->text, sizeof note->text, flr_event_text(event, FLR_FIELD_TEXT));
    }
}

static void follow_time(struct target *target, struct actor *actor, const struct flr_event *event)
{
    actor->first_ns = actor->first_ns != 0 ? actor->first_ns : event->time_ns;
    actor->last_ns = flr_max(actor->last_ns, event->time_ns);
    if (!event->carried) {
        actor->in_window = true;
        target->first_ns = target->first_ns != 0 ? target->first_ns : event->time_ns;
        target->active_until_ns = flr_max(target->active_until_ns, event->time_ns);
    }
}

/* A carried reading of the machine lacks the `collected` mark, and is known by having no thread. */
bool target_is_collected(const struct target *target, const struct flr_event *event)
{
    return is_flightrecs(target->capture) && (event->thread == 0 || flr_is_collected(event));
}

static void note_sample(struct target *target, const struct flr_event *event)
{
    if (event->kind == FLR_KIND_SAMPLE && event->thread != 0) {
        struct actor *actor = target_actor(target, event->thread);
        actor->in_window = true;
        actor->sampled_address = flr_event_u64(event, FLR_FIELD_ADDRESS);
        actor->sampled_ns = event->time_ns;
    }
}

static void add_application_row(struct target *target, const struct flr_event *event)
{
    if (fiber_destroyed_by(event) != 0) { /* first, since the replay has freed its claims */
        end_fiber(target, fiber_destroyed_by(event));
    }
    if (target_is_collected(target, event)) {
        note_sample(target, event);
        return;
    }
    uint64_t kind = FLR_BIT(event->kind);
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    struct actor *actor = target_actor(target, event->thread);
    const struct zone *ended = replay_ended_zone(target->replay);
    follow_time(target, actor, event);
    if (!(kind & DESCRIPTIVE_KINDS) && !event->carried) {
        remember_event(actor, event,
                       ended != NULL ? zone_name(&target->replay->zones, ended)
                                     : flr_event_text(event, FLR_FIELD_NAME));
    }
    if (ended != NULL) {
        struct zone_note note;
        id_map_take_sized(&target->zone_notes, id, &note, sizeof note);
    } else if (kind & MEMORY_KINDS) {
        actor->allocates = true;
    } else if (event->kind == FLR_KIND_ZONE_TEXT) {
        note_zone(target, event);
    } else if (event->kind == FLR_KIND_MESSAGE) {
        remember_message(target, actor, event);
    } else if (event->kind == FLR_KIND_FIBER_ENTER && id != 0 && id != actor->id) {
        see_fiber(target, id, event->time_ns);
    }
}

void target_add(struct target *target, const struct flr_event *event)
{
    if (event->gap.count > 0 && event->gap.thread != 0) {
        struct actor *actor = target_actor(target, event->gap.thread);
        actor->lost_events = saturating_add(actor->lost_events, event->gap.count);
    }
    if (is_application_row(event)) {
        add_application_row(target, event);
    } else if (is_closing_row(event) && target->capture->row.ledger.thread != 0) {
        add_ledger(target, &target->capture->row.ledger);
    }
}

/* A program can record a wait without saying that it has a deadline, but the kernel knows. */
static void find_timed_waits(struct target *target)
{
    size_t cursor = 0;
    for (struct actor *actor; (actor = target_next_actor(target, &cursor)) != NULL;) {
        const struct flr_thread_row *seen =
            latest_thread_state(&target->capture->thread_states, actor->id);
        struct lock_claim *wait = &target_running(target, actor)->claims->wait;
        wait->is_timed |= seen != NULL && seen->taken_ns >= wait->since_ns &&
                          seen->wait.on == FLR_WAIT_ON_FUTEX &&
                          (seen->wait.timeout_ns != 0 || seen->wait.deadline_ns != 0);
    }
}

void target_finish(struct target *target)
{
    find_timed_waits(target);
    lock_tracker_await_resumptions(&target->replay->locks);
    size_t cursor = 0;
    for (struct actor *actor; (actor = target_next_actor(target, &cursor)) != NULL;) {
        format_raw_messages(actor);
        /* Every thread that is alive has a ledger. */
        actor->ended |= target->has_ledgers && !target->replay->end_is_unsure && !actor->is_fiber &&
                        !actor->has_ledger && !actor->in_window;
        const struct flr_text *name = capture_any_thread_name(target->capture, actor->id);
        if (name != NULL) {
            ++*(uint64_t *)catalog_put(&target->threads_by_name, *name);
        }
    }
    cursor = 0;
    for (const struct lock_state *lock;
         (lock = id_map_next(&target->replay->locks.states, &cursor)) != NULL;) {
        ++*(uint64_t *)id_map_put(&target->locks_by_name, lock->name);
    }
}
