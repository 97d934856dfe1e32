#include "analyzer/replay/locks.h"

#include "analyzer/input/naming/named.h"
#include "analyzer/support/numbers.h"

#define MOST_HOLDS 1024 /* of one actor; it keeps the time for a row bounded */

/* A row that is being added, with all that it concerns. */
struct step {
    struct lock_tracker *tracker;
    const struct capture *capture;
    const struct flr_event *event;
    struct claimant *claimant;
    struct lock_state *lock;
};

void lock_tracker_init(struct lock_tracker *tracker, struct arena *arena,
                       struct zone_tracker *zones)
{
    *tracker = (struct lock_tracker){.arena = arena,
                                     .zones = zones,
                                     .claimants = ID_MAP_IN(arena, void *),
                                     .states = ID_MAP_IN(arena, struct lock_state),
                                     .handing_callers = ID_MAP_IN(arena, char),
                                     .timed_callers = ID_MAP_IN(arena, char),
                                     .blind_until = ID_MAP_IN(arena, uint64_t)};
}

struct claimant *find_claimant(const struct lock_tracker *tracker, uint64_t actor)
{
    void **slot = id_map_find(&tracker->claimants, actor);
    return slot != NULL ? *slot : NULL;
}

struct claimant *tracked_claimant(struct lock_tracker *tracker, uint64_t actor)
{
    void **slot = id_map_put(&tracker->claimants, actor);
    if (*slot == NULL) {
        *slot = arena_allocate(tracker->arena, 1, sizeof(struct claimant));
    }
    return *slot;
}

static void note_end(struct lock_tracker *tracker, const struct lock_claim *claim, uint32_t name,
                     bool is_hold, bool is_inferred)
{
    struct ended_claim *ended = ARRAY_ADD_UNSET_IN(tracker->arena, tracker->ended);
    ended->claim = *claim;
    ended->name = name;
    ended->is_hold = is_hold;
    ended->is_inferred = is_inferred;
    ended->end_ns = tracker->now_ns;
    if (is_cut_hold(ended)) {
        *ARRAY_ADD_IN(tracker->arena, tracker->cut_holds) = *ended;
    }
}

static void end_wait(struct lock_tracker *tracker, struct claimant *claimant, bool is_inferred)
{
    struct lock_claim *wait = &claimant->wait;
    if (wait->lock == 0) {
        return;
    }
    struct lock_state *lock =
        claim_lock(tracker, wait) ? id_map_find(&tracker->states, wait->lock) : NULL;
    note_end(tracker, wait, lock ? lock->name : NO_NAME, false, is_inferred);
    if (lock != NULL) {
        lock->waiters--;
    }
    tracker->waiters--;
    wait->lock = 0;
}

void lock_tracker_forget(struct lock_tracker *tracker, uint64_t actor)
{
    struct claimant *claimant = find_claimant(tracker, actor);
    if (claimant != NULL) {
        end_wait(tracker, claimant, true);
    }
    if (claimant != NULL && claimant->hold_count == 0) {
        id_map_take(&tracker->claimants, actor, (void *)&claimant);
        arena_free(tracker->arena, claimant->holds);
        arena_free(tracker->arena, claimant);
    }
}

struct lock_state *tracked_lock(struct lock_tracker *tracker, uint64_t id, uint64_t row)
{
    struct lock_state *lock = id_map_put(&tracker->states, id);
    if (lock->id == 0) {
        *lock = (struct lock_state){.id = id,
                                    .first_row = row,
                                    .serial = ++tracker->last_serial,
                                    .name = NO_NAME,
                                    .announced.file = NO_NAME};
    }
    return lock;
}

void lock_tracker_renew(struct lock_tracker *tracker, uint64_t id)
{
    struct lock_state *lock = id_map_find(&tracker->states, id);
    if (lock != NULL) {
        lock->serial = ++tracker->last_serial;
    }
}

const struct lock_state *lock_with_id(const struct lock_tracker *tracker, uint64_t id)
{
    return id_map_find(&tracker->states, id);
}

const struct lock_state *claim_lock(const struct lock_tracker *tracker,
                                    const struct lock_claim *claim)
{
    const struct lock_state *lock = lock_with_id(tracker, claim->lock);
    return lock != NULL && lock->first_row <= claim->row ? lock : NULL;
}

static bool is_among(const struct id_map *callers, const struct lock_claim *claim)
{
    return claim->place.caller != 0 && id_map_find(callers, claim->place.caller) != NULL;
}

bool is_handed_over(const struct lock_tracker *tracker, const struct lock_claim *claim)
{
    const struct lock_state *lock = claim_lock(tracker, claim);
    return (lock != NULL && lock->changes_hands) || is_among(&tracker->handing_callers, claim);
}

struct flr_text lock_name(const struct lock_tracker *tracker, uint64_t lock)
{
    const struct lock_state *state = lock_with_id(tracker, lock);
    return state != NULL && state->name != NO_NAME ? tracker->zones->places.names[state->name]
                                                   : flr_text_of("<lock>");
}

const struct lock_claim *awaited_by(const struct lock_tracker *tracker, uint64_t actor)
{
    const struct claimant *claimant = find_claimant(tracker, actor);
    return claimant != NULL && claimant->wait.lock != 0 ? &claimant->wait : NULL;
}

struct lock_claim *hold_of(const struct claimant *claimant_or_null, uint64_t lock)
{
    for (size_t i = claimant_or_null != NULL ? claimant_or_null->hold_count : 0; i-- > 0;) {
        if (claimant_or_null->holds[i].lock == lock) {
            return &claimant_or_null->holds[i];
        }
    }
    return NULL;
}

const struct lock_claim *first_hold(const struct lock_tracker *tracker, uint64_t lock)
{
    const struct lock_state *state = lock_with_id(tracker, lock);
    return state != NULL ? hold_of(state->first_holder, lock) : NULL;
}

const struct lock_claim *next_hold(const struct lock_claim *hold)
{
    return hold_of(hold->later, hold->lock);
}

struct lock_place place_of_request(const struct lock_tracker *tracker,
                                   const struct claimant *claimant, const struct flr_event *event)
{
    uint64_t lock = flr_event_u64(event, FLR_FIELD_ID);
    struct lock_place place = {.source.file = NO_NAME};
    const struct zone *zone = innermost_zone(tracker->zones, event->thread);
    if (claimant->marked_lock == lock) {
        place = (struct lock_place){.source = claimant->mark, .marked = true};
    } else if (claimant->wait.lock == lock) {
        place = claimant->wait.place;
    } else if (zone != NULL && zone->begin_ns <= event->time_ns) {
        place.source = zone->source;
    }
    if (flr_event_has(event, FLR_FIELD_CALLER)) {
        place.caller = flr_event_u64(event, FLR_FIELD_CALLER);
        place.caller_ns = event->time_ns;
    }
    return place;
}

__attribute__((always_inline, flatten)) static inline struct lock_claim
claim_of(const struct step *step)
{
    const struct flr_event *event = step->event;
    struct lock_claim claim = {.lock = step->lock->id,
                               .actor = event->thread,
                               .row = step->capture->events,
                               .since_ns = event->time_ns,
                               .place = place_of_request(step->tracker, step->claimant, event),
                               .shared = FLR_BIT(event->kind) &
                                         (KIND(LOCK_SHARED_WAIT) | KIND(LOCK_SHARED_OBTAIN)),
                               .is_timed = flr_event_u64(event, FLR_FIELD_TRIED) != 0,
                               .uncertain = event->uncertain};
    step->claimant->marked_lock = 0;
    return claim;
}

static void add_hold(const struct step *step, struct lock_claim hold)
{
    struct lock_state *lock = step->lock;
    struct claimant *holder = step->claimant;
    holder->holds = arena_reserve(step->tracker->arena, holder->holds, &holder->hold_capacity,
                                  holder->hold_count + 1, sizeof *holder->holds);
    struct lock_claim *earlier = hold_of(lock->last_holder, lock->id);
    *(earlier != NULL ? &earlier->later : &lock->first_holder) = holder;
    hold.earlier = lock->last_holder;
    lock->last_holder = holder;
    holder->holds[holder->hold_count++] = hold;
}

static void drop_hold(struct lock_tracker *tracker, struct lock_state *lock,
                      struct claimant *holder, struct lock_claim *hold, bool is_inferred)
{
    note_end(tracker, hold, lock->name, true, is_inferred);
    struct lock_claim *earlier = hold_of(hold->earlier, lock->id);
    struct lock_claim *later = hold_of(hold->later, lock->id);
    *(earlier != NULL ? &earlier->later : &lock->first_holder) = hold->later;
    *(later != NULL ? &later->earlier : &lock->last_holder) = hold->earlier;
    holder->hold_count--;
    for (; hold < holder->holds + holder->hold_count; hold++) {
        hold[0] = hold[1];
    }
}

static bool lost_rows_after(const struct step *step, uint64_t row)
{
    return capture_has_hole_after(step->capture, step->event->thread, row);
}

static void note_blindness(const struct step *step, uint64_t until_row)
{
    uint64_t *row = id_map_put(&step->tracker->blind_until, step->event->thread);
    *row = flr_max(*row, until_row);
}

/* Ends the holds that cannot stand beside a new one. Returns false if one of them is later. */
static bool oust_rivals(const struct step *step, const struct lock_claim *claim)
{
    struct claimant *rival = step->lock->last_holder;
    for (struct lock_claim *theirs; (theirs = hold_of(rival, claim->lock)) != NULL;) {
        struct claimant *earlier = theirs->earlier;
        if (theirs->shared && claim->shared) {
            break; /* so are the rest */
        }
        if (rival != step->claimant) {
            if (theirs->since_ns > claim->since_ns) {
                return false;
            }
            drop_hold(step->tracker, step->lock, rival, theirs, true);
            rival->ousted_from = claim->lock;
        }
        rival = earlier;
    }
    return true;
}

/* A holder's own wait may just have been refused, as by a mutex that checks for errors. */
static void note_timed_caller(const struct step *step)
{
    const struct lock_claim *wait = &step->claimant->wait;
    if (wait->lock == step->lock->id && hold_of(step->claimant, wait->lock) == NULL) {
        id_map_put(&step->tracker->timed_callers, wait->place.caller);
    }
}

static void obtain(const struct step *step)
{
    struct claimant *claimant = step->claimant;
    struct lock_claim claim = claim_of(step);
    if (claim.is_timed) {
        note_timed_caller(step);
    }
    if (!step->event->carried || claimant->wait.since_ns < claim.since_ns) {
        end_wait(step->tracker, claimant, claimant->wait.lock != claim.lock);
    }
    if (claimant->ousted_from == claim.lock) {
        claimant->ousted_from = 0;
    }
    if (!oust_rivals(step, &claim)) {
        return;
    }
    struct lock_claim *own = hold_of(claimant, claim.lock);
    if (own != NULL && !own->uncertain && !lost_rows_after(step, own->row)) {
        own->depth++;
        return;
    }
    if (own != NULL) {
        drop_hold(step->tracker, step->lock, claimant, own, true);
    } else if (claimant->hold_count == MOST_HOLDS) {
        drop_hold(step->tracker, id_map_find(&step->tracker->states, claimant->holds->lock),
                  claimant, claimant->holds, true);
        note_blindness(step, UINT64_MAX);
    }
    add_hold(step, claim);
}

static void release(const struct step *step)
{
    struct lock_state *lock = step->lock;
    if (is_carried_hand_over(step->event)) {
        lock->changes_hands = true;
        return;
    }
    struct lock_claim *own = hold_of(step->claimant, lock->id);
    if (own != NULL) {
        if (own->depth-- == 0) {
            drop_hold(step->tracker, lock, step->claimant, own, false);
        }
        return;
    }
    /* Tracy's C calls report a release after making it, by when the lock may be another's. */
    if (step->claimant->ousted_from == lock->id) {
        step->claimant->ousted_from = 0;
        return;
    }
    const struct capture *capture = step->capture;
    note_blindness(step, capture->events);
    if (lock->last_holder == NULL) {
        return;
    }
    struct lock_claim *theirs = hold_of(lock->last_holder, lock->id);
    if (theirs->since_ns >= step->event->time_ns) {
        return;
    }
    /* After a loss it may well be a reader's own hold, whose beginning is gone. */
    bool may_be_own =
        lost_rows_after(step, 0) || (!is_flightrecs(capture) && capture->losses.before_window > 0);
    if (!theirs->shared || !may_be_own) {
        if (!may_be_own) {
            lock->changes_hands = true;
            id_map_put(&step->tracker->handing_callers, theirs->place.caller);
            if (lock->last_holder->wait.lock == lock->id) {
                id_map_put(&step->tracker->handing_callers, lock->last_holder->wait.place.caller);
            }
        }
        drop_hold(step->tracker, lock, lock->last_holder, theirs, true);
    }
}

static void await(const struct step *step)
{
    struct lock_claim *wait = &step->claimant->wait;
    bool is_repeat = wait->lock == step->lock->id && wait->row >= step->lock->first_row &&
                     wait->shared == (step->event->kind == FLR_KIND_LOCK_SHARED_WAIT) &&
                     !wait->uncertain && !lost_rows_after(step, wait->row);
    step->lock->has_waits = true;
    if (wait->lock == 0 || (!is_repeat && wait->since_ns <= step->event->time_ns)) {
        struct lock_claim claim = claim_of(step);
        end_wait(step->tracker, step->claimant, true);
        *wait = claim;
        wait->is_timed |= is_among(&step->tracker->timed_callers, wait);
        step->lock->waiters++;
        step->tracker->waiters++;
    }
}

__attribute__((noinline)) static void mark(const struct step *step)
{
    struct claimant *claimant = step->claimant;
    uint64_t lock = step->lock->id;
    bool is_awaited = claimant->wait.lock == lock;
    struct lock_claim *claim = is_awaited ? &claimant->wait : hold_of(claimant, lock);
    struct source source = source_of(step->event, &step->tracker->zones->places);
    if (source.file == NO_NAME) { /* it stands for a wait that was given up */
        if (is_awaited) {
            note_timed_caller(step);
            end_wait(step->tracker, claimant, true);
        }
    } else if (claim != NULL && !claim->place.marked) {
        claim->place.source = source;
        claim->place.marked = true;
    } else {
        claimant->marked_lock = lock;
        claimant->mark = source;
    }
}

__attribute__((noinline)) static void describe(const struct step *step)
{
    struct name_table *words = &step->tracker->zones->places;
    bool is_new =
        step->event->kind == FLR_KIND_LOCK_ANNOUNCE || event_names_another_lock(step->event);
    if (is_new || flr_event_has(step->event, FLR_FIELD_NAME)) {
        step->lock->name = event_intern(step->event, FLR_FIELD_NAME, words);
    }
    if (is_new) {
        step->lock->announced = source_of(step->event, words);
    }
    if (is_new || is_new_lock_row(step->event)) {
        step->lock->serial = ++step->tracker->last_serial;
    }
    step->lock->changes_hands &= step->event->kind != FLR_KIND_LOCK_ANNOUNCE;
}

__attribute__((noinline)) static void terminate(struct lock_tracker *tracker, uint64_t id)
{
    struct lock_state lock;
    if (id_map_take(&tracker->states, id, &lock)) {
        while (lock.last_holder != NULL) {
            drop_hold(tracker, &lock, lock.last_holder, hold_of(lock.last_holder, id), true);
        }
    }
}

__attribute__((flatten)) void lock_tracker_add(struct lock_tracker *tracker,
                                               const struct capture *capture,
                                               const struct flr_event *event)
{
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    if (id == 0 || event->kind == FLR_KIND_LOCK_TERMINATE) {
        terminate(tracker, id);
        return;
    }
    const struct step step = {.tracker = tracker,
                              .capture = capture,
                              .event = event,
                              .claimant = tracked_claimant(tracker, event->thread),
                              .lock = tracked_lock(tracker, id, capture->events)};
    uint64_t kind = FLR_BIT(event->kind);
    step.claimant->resumption.lock = 0;
    if (event->kind == FLR_KIND_LOCK_RELEASE && flr_event_has(event, FLR_FIELD_CALLER)) {
        step.claimant->resumption = claim_of(&step);
    }
    if (event_was_named(event)) {
        describe(&step);
    }
    if (kind & WAIT_KINDS) {
        await(&step);
    } else if (kind & OBTAIN_KINDS) {
        obtain(&step);
    } else if (kind & RELEASE_KINDS) {
        release(&step);
    } else if (event->kind == FLR_KIND_LOCK_MARK) {
        mark(&step);
    } else {
        describe(&step);
    }
}

void lock_tracker_await_resumptions(struct lock_tracker *tracker)
{
    size_t cursor = 0;
    for (struct claimant **each; (each = id_map_next(&tracker->claimants, &cursor)) != NULL;) {
        struct claimant *claimant = *each;
        const struct lock_claim *hold = first_hold(tracker, claimant->resumption.lock);
        if (hold != NULL && claimant->hold_count > 0 && claimant->wait.lock == 0 &&
            hold->actor != claimant->resumption.actor && awaited_by(tracker, hold->actor) != NULL) {
            claimant->wait = claimant->resumption;
            claimant->wait.since_ns = flr_max(claimant->wait.since_ns, hold->since_ns);
        }
    }
}

void lock_tracker_end_zone(struct lock_tracker *tracker, uint64_t actor, const struct zone *zone)
{
    struct claimant *claimant = zone->thread == actor ? find_claimant(tracker, actor) : NULL;
    if (claimant != NULL && zone->begin_row < claimant->wait.row) {
        end_wait(tracker, claimant, true);
    }
}
