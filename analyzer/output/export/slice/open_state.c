#include "analyzer/output/export/slice/open_state.h"

#include "analyzer/support/memory.h"
#include "analyzer/support/text.h"
#include "runtime/base/hash.h"

#include <stdlib.h>

enum {
    MOST_ZONE_TEXTS = 16,
    MOST_NESTED = 1024,
    CALIBRATIONS = 2 /* one gives a rate only against the one before it */
};

/* An event with only the values that it has, and then their texts. */
struct kept_row {
    struct kept_row *below;
    uint64_t number;
    uint64_t time_ns;
    uint64_t thread;
    uint64_t present;
    struct flr_text extra;
    enum flr_kind kind;
    bool uncertain;
    bool history;
    union flr_value values[];
};

/* The rows about one subject, with the newest on top. It is never empty. */
struct pile {
    struct kept_row *top;
    uint32_t height;
};

void open_state_init(struct open_state *open_state)
{
    *open_state = (struct open_state){0};
    replay_init(&open_state->replay, &open_state->past,
                REPLAY_LOCKS | REPLAY_ACTORS | REPLAY_GPU | REPLAY_HISTORY);
    holes_init(&open_state->past.holes, open_state->replay.arena);
    open_state->piles = ID_MAP_IN(open_state->replay.arena, struct pile);
}

static struct flr_text store_text(char **room, struct flr_text text)
{
    struct flr_text stored = {*room, text.length};
    if (text.length > 0) {
        memcpy(*room, text.bytes, text.length);
    }
    *room += text.length;
    return stored;
}

static struct kept_row *keep_row(struct arena *arena, const struct flr_event *event,
                                 uint64_t number)
{
    struct flr_text extra = flr_is_collected(event) ? flr_text_of("") : event->extra;
    size_t count = (size_t)__builtin_popcountll(event->present);
    size_t bytes = sizeof(struct kept_row) + count * sizeof(union flr_value) + extra.length;
    for (uint64_t rest = event->present; rest != 0;) {
        enum flr_field field = flr_take_field(&rest);
        bytes += flr_fields[field].type == FLR_TYPE_TEXT ? event->values[field].text.length : 0;
    }
    struct kept_row *row = arena_resize(arena, NULL, 1, bytes);
    char *room = (char *)(row->values + count);
    *row = (struct kept_row){.number = number,
                             .time_ns = event->time_ns,
                             .thread = event->thread,
                             .present = event->present,
                             .extra = store_text(&room, extra),
                             .kind = event->kind,
                             .uncertain = event->uncertain,
                             .history = event->history};
    union flr_value *value = row->values;
    for (uint64_t rest = event->present; rest != 0; value++) {
        enum flr_field field = flr_take_field(&rest);
        *value = event->values[field];
        if (flr_fields[field].type == FLR_TYPE_TEXT) {
            value->text = store_text(&room, value->text);
        }
    }
    return row;
}

/* The kind is not the seed, since a seed and small ids can cancel each other out. */
static uint64_t key_of(enum flr_kind kind, uint64_t first, uint64_t second)
{
    const uint64_t subject[] = {kind, first, second};
    return flr_hash(subject, sizeof subject, 0);
}

static uint64_t hash_of(struct flr_text text)
{
    return flr_hash(text.bytes, text.length, 0);
}

static const struct kept_row *top_of(const struct open_state *open_state, uint64_t key)
{
    const struct pile *pile = id_map_find(&open_state->piles, key);
    return pile != NULL ? pile->top : NULL;
}

static void unlink_row(struct open_state *open_state, struct pile *pile, struct kept_row **link)
{
    struct kept_row *row = *link;
    *link = row->below;
    arena_free(open_state->replay.arena, row);
    pile->height--;
    open_state->kept--;
}

/* Past `most` rows, the oldest goes. */
static void push(struct open_state *open_state, uint64_t key, const struct flr_event *event,
                 uint32_t most)
{
    struct pile *pile = id_map_put_sized(&open_state->piles, key, sizeof *pile);
    struct kept_row *row = keep_row(open_state->replay.arena, event, open_state->past.events);
    row->below = pile->top;
    pile->top = row;
    open_state->kept++;
    if (++pile->height > most) {
        struct kept_row **link = &row->below;
        while ((*link)->below != NULL) {
            link = &(*link)->below;
        }
        unlink_row(open_state, pile, link);
    }
}

static void set(struct open_state *open_state, uint64_t key, const struct flr_event *event)
{
    push(open_state, key, event, 1);
}

/* Returns false if there was nothing to take off. */
static bool pop(struct open_state *open_state, uint64_t key)
{
    struct pile *pile = id_map_find(&open_state->piles, key);
    if (pile == NULL) {
        return false;
    }
    unlink_row(open_state, pile, &pile->top);
    if (pile->top == NULL) {
        struct pile empty;
        id_map_take_sized(&open_state->piles, key, &empty, sizeof empty);
    }
    return true;
}

static void clear(struct open_state *open_state, uint64_t key)
{
    while (pop(open_state, key)) {
    }
}

void open_state_add_hole(struct open_state *open_state, uint64_t thread_or_any)
{
    holes_add(&open_state->past.holes, thread_or_any, open_state->past.events + 1, 0, 0);
}

/* A zone's tag says whether it has been annotated. */
static void forget_zone(struct open_state *open_state, const struct zone *zone)
{
    clear(open_state, key_of(FLR_KIND_ZONE_BEGIN, zone->id, 0));
    for (enum flr_kind kind = FLR_KIND_ZONE_TEXT; zone->tag != 0 && kind <= FLR_KIND_ZONE_VALUE;
         kind++) {
        clear(open_state, key_of(kind, zone->id, 0));
    }
}

static uint64_t claim_key(const struct lock_claim *claim)
{
    return key_of(FLR_KIND_LOCK_WAIT, claim->row, 0);
}

static void annotate_zone(struct open_state *open_state, const struct flr_event *event, uint64_t id)
{
    if (top_of(open_state, key_of(FLR_KIND_ZONE_BEGIN, id, 0)) != NULL) {
        struct zone *zone = zone_with_id(&open_state->replay.zones, id);
        if (zone != NULL) { /* the replay has no zone with the id 0 */
            zone->tag = 1;
        }
        push(open_state, key_of(event->kind, id, 0), event,
             event->kind == FLR_KIND_ZONE_TEXT ? MOST_ZONE_TEXTS : 1);
    }
}

static void forget_what_ended(struct open_state *open_state)
{
    const struct replay *replay = &open_state->replay;
    if (replay->zones.change != ZONE_KEPT) {
        forget_zone(open_state, &replay->zones.closed);
    }
    for (size_t at = 0; at < replay->locks.ended.count; at++) {
        clear(open_state, claim_key(&replay->locks.ended.items[at].claim));
    }
}

/* Whether a release is the first by which its lock is known to change hands. */
static bool shows_hand_over(struct open_state *open_state, uint64_t lock)
{
    const struct lock_state *state = lock_with_id(&open_state->replay.locks, lock);
    return state != NULL && state->changes_hands &&
           top_of(open_state, key_of(FLR_KIND_LOCK_RELEASE, lock, 0)) == NULL;
}

/* A hold keeps a row for each level of its recursion. */
static void add_lock_row(struct open_state *open_state, const struct flr_event *event,
                         uint64_t lock)
{
    uint64_t kind = FLR_BIT(event->kind);
    const struct claimant *claimant = find_claimant(&open_state->replay.locks, event->thread);
    const struct lock_claim *hold = hold_of(claimant, lock);
    if (kind & WAIT_KINDS && lock != 0 && claimant->wait.row == open_state->past.events) {
        set(open_state, claim_key(&claimant->wait), event);
    } else if (kind & OBTAIN_KINDS && hold != NULL) {
        push(open_state, claim_key(hold), event, MOST_NESTED);
    } else if (event->kind == FLR_KIND_LOCK_RELEASE && shows_hand_over(open_state, lock)) {
        set(open_state, key_of(FLR_KIND_LOCK_RELEASE, lock, 0), event);
    } else if (kind & RELEASE_KINDS && hold != NULL && hold->depth + 1 < MOST_NESTED) {
        pop(open_state, claim_key(hold));
    } else if (kind & LOCK_LIFE_KINDS && !is_new_lock_row(event)) {
        /* An announcement voids the name that its id had. */
        clear(open_state, key_of(FLR_KIND_LOCK_NAME, lock, 0));
        if (event->kind != FLR_KIND_LOCK_NAME) {
            clear(open_state, key_of(FLR_KIND_LOCK_RELEASE, lock, 0));
        }
        if (event->kind == FLR_KIND_LOCK_TERMINATE) {
            clear(open_state, key_of(FLR_KIND_LOCK_ANNOUNCE, lock, 0));
        } else {
            set(open_state, key_of(event->kind, lock, 0), event);
        }
    }
}

static uint64_t flow_key(uint64_t thread)
{
    return key_of(FLR_KIND_COUNT, thread, 0);
}

/* A named note replaces the last of its name. One with an id says that a fiber is gone. */
static void add_note(struct open_state *open_state, const struct flr_event *event, uint64_t id)
{
    if (flr_is_flow(event)) {
        clear(open_state, flow_key(event->thread));
        if (flr_event_u64(event, FLR_FIELD_FLOW) != 0) {
            set(open_state, flow_key(event->thread), event);
        }
    } else if (id != 0) {
        clear(open_state, flow_key(id));
        clear(open_state, key_of(FLR_KIND_FIBER_NAME, id, 0));
    } else {
        enum flr_field label =
            flr_event_has(event, FLR_FIELD_NAME) ? FLR_FIELD_NAME : FLR_FIELD_TEXT;
        uint64_t rest = hash_of(event->extra) + flr_event_u64(event, FLR_FIELD_PID);
        set(open_state, key_of(event->kind, hash_of(flr_event_text(event, label)), rest), event);
    }
}

/* It is a plot's first style that counts. */
static void configure_plot(struct open_state *open_state, const struct flr_event *event)
{
    uint64_t key = key_of(event->kind, hash_of(flr_event_text(event, FLR_FIELD_NAME)), 0);
    if (top_of(open_state, key) == NULL) {
        set(open_state, key, event);
    }
}

static uint64_t history_key(uint64_t row)
{
    return key_of(FLR_KIND_COUNT, 0, row);
}

void open_state_add(struct open_state *open_state, const struct capture *source,
                    const struct flr_event *event)
{
    enum flr_kind kind = event->kind;
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    uint64_t context = flr_event_u64(event, FLR_FIELD_GPU_CONTEXT);
    const struct gpu_tracker *gpu = &open_state->replay.gpu;
    open_state->past.events++;
    /* These two are borrowed, and too large to copy for each row. */
    if (open_state->past.start.record != source->start.record) {
        open_state->past.start = source->start;
    }
    if (open_state->past.row.record != NULL || source->row.record != NULL) {
        open_state->past.row = source->row;
    }
    open_state->past.losses.before_window = source->losses.before_window;
    replay_add(&open_state->replay, event);
    if (event->history) {
        set(open_state, history_key(open_state->past.events), event);
        return;
    }
    forget_what_ended(open_state);
    switch (kind) {
    case FLR_KIND_ZONE_BEGIN:
        set(open_state, key_of(kind, id, 0), event);
        break;
    case FLR_KIND_ZONE_TEXT:
    case FLR_KIND_ZONE_NAME:
    case FLR_KIND_ZONE_COLOR:
    case FLR_KIND_ZONE_VALUE:
        annotate_zone(open_state, event, id);
        break;
    case FLR_KIND_APP_INFO:
        add_note(open_state, event, id);
        break;
    case FLR_KIND_PLOT_CONFIG:
        configure_plot(open_state, event);
        break;
    case FLR_KIND_THREAD_NAME:
    case FLR_KIND_THREAD_CONTEXT:
    case FLR_KIND_THREAD_PID:
    case FLR_KIND_FIBER_ENTER:
        set(open_state, key_of(kind, event->thread, 0), event);
        break;
    case FLR_KIND_FIBER_NAME:
        set(open_state, key_of(kind, id, 0), event);
        break;
    case FLR_KIND_FIBER_LEAVE:
        if (actor_with_id(&open_state->replay.actors, event->thread)->fiber.id == 0) {
            clear(open_state, key_of(FLR_KIND_FIBER_ENTER, event->thread, 0));
        }
        break;
    case FLR_KIND_GPU_CONTEXT:
    case FLR_KIND_GPU_CONTEXT_NAME:
    case FLR_KIND_GPU_TIME_SYNC:
    case FLR_KIND_GPU_ANNOTATION_NAME:
        set(open_state, key_of(kind, context, flr_event_u64(event, FLR_FIELD_GPU_ANNOTATION_ID)),
            event);
        break;
    case FLR_KIND_GPU_CALIBRATION:
        push(open_state, key_of(kind, context, 0), event, CALIBRATIONS);
        break;
    case FLR_KIND_GPU_ZONE_BEGIN:
        set(open_state, key_of(kind, gpu->zone->begin_row, 0), event);
        break;
    case FLR_KIND_GPU_ZONE_END:
        if (gpu->outcome != GPU_UNMATCHED) {
            clear(open_state, key_of(FLR_KIND_GPU_ZONE_BEGIN, gpu->zone->begin_row, 0));
        }
        break;
    case FLR_KIND_CPU_TOPOLOGY:
        set(open_state, key_of(kind, flr_event_u64(event, FLR_FIELD_CPU), 0), event);
        break;
    default:
        if (kind >= FLR_KIND_LOCK_ANNOUNCE && kind <= FLR_KIND_LOCK_NAME) {
            add_lock_row(open_state, event, id);
        }
    }
}

static int by_number(const void *first, const void *second)
{
    const struct kept_row *a = *(const void *const *)first;
    const struct kept_row *b = *(const void *const *)second;
    return (a->number > b->number) - (a->number < b->number);
}

static void unpack(const struct open_state *open_state, const struct kept_row *row,
                   struct flr_event *event)
{
    flr_event_reset(event, row->kind);
    event->carried = true;
    event->history = row->history;
    event->time_ns = row->time_ns;
    event->thread = row->thread;
    event->extra = row->extra;
    event->present = row->present;
    const union flr_value *value = row->values;
    for (uint64_t rest = row->present; rest != 0;) {
        event->values[flr_take_field(&rest)] = *value++;
    }
    bool can_end = !row->history && (FLR_BIT(row->kind) & OPENING_KINDS || flr_is_flow(event));
    event->uncertain =
        can_end && (row->uncertain || replay_doubts(&open_state->replay, row->thread, row->number));
}

void open_state_cut_history(struct open_state *open_state, const struct capture *source,
                            uint64_t since_ns, uint64_t until_ns)
{
    struct history *history = &open_state->replay.history;
    struct id_map needed_rows = ID_MAP_IN(history->arena, char);
    struct id_map needed_zones = ID_MAP_IN(history->arena, char);
    history_finish(history, source);
    for (size_t at = 0; at < history->spans.count; at++) {
        const struct past_span *span = &history->spans.items[at];
        if (span->end_ns >= since_ns && span->begin_ns <= until_ns) {
            id_map_put(&needed_rows, span->begin_row);
            id_map_put(&needed_rows, span->end_row);
            id_map_put(&needed_zones, span->kind == PAST_ZONE ? span->id : 0);
        }
    }
    ARRAY_OF(uint64_t) unneeded = {0};
    size_t cursor = 0;
    for (const struct pile *pile; (pile = id_map_next(&open_state->piles, &cursor)) != NULL;) {
        struct flr_event event;
        unpack(open_state, pile->top, &event);
        uint64_t kind = FLR_BIT(event.kind);
        bool is_early_but_needed =
            kind & ZONE_ANNOTATION_KINDS
                ? id_map_find(&needed_zones, flr_event_u64(&event, FLR_FIELD_ID)) != NULL
                : (kind & (KIND(THREAD_NAME) | KIND(FIBER_NAME) | LOCK_LIFE_KINDS)) != 0;
        bool is_inside =
            (event.time_ns >= since_ns || is_early_but_needed) && event.time_ns <= until_ns;
        if (event.history && !is_inside && id_map_find(&needed_rows, pile->top->number) == NULL) {
            *ARRAY_ADD_IN(history->arena, unneeded) = pile->top->number;
        }
    }
    for (size_t at = 0; at < unneeded.count; at++) {
        clear(open_state, history_key(unneeded.items[at]));
    }
}

void open_state_visit(const struct open_state *open_state,
                      void (*visit)(void *state, struct flr_event *event), void *state)
{
    const void **rows = (const void **)allocate_zeroed(open_state->kept + 1, sizeof *rows);
    size_t count = 0;
    size_t cursor = 0;
    for (const struct pile *pile; (pile = id_map_next(&open_state->piles, &cursor)) != NULL;) {
        for (const struct kept_row *row = pile->top; row != NULL; row = row->below) {
            rows[count++] = row;
        }
    }
    qsort((void *)rows, count, sizeof *rows, by_number);
    for (size_t i = 0; i < count; i++) {
        struct flr_event event;
        unpack(open_state, rows[i], &event);
        visit(state, &event);
    }
    free((void *)rows);
}
