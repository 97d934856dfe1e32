#include "analyzer/export/slice/standing.h"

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
    union flr_value values[];
};

/* The rows about one subject, with the newest on top. It is never empty. */
struct pile {
    struct kept_row *top;
    uint32_t height;
};

void standing_init(struct standing *standing)
{
    *standing = (struct standing){.piles = ID_MAP_OF(struct pile)};
    holes_init(&standing->past.holes);
    replay_init(&standing->replay, &standing->past, REPLAY_LOCKS | REPLAY_ACTORS);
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

static struct kept_row *keep_row(const struct flr_event *event, uint64_t number)
{
    struct flr_text extra = flr_is_collected(event) ? flr_text_of("") : event->extra;
    size_t count = (size_t)__builtin_popcountll(event->present);
    size_t bytes = sizeof(struct kept_row) + count * sizeof(union flr_value) + extra.length;
    for (uint64_t rest = event->present; rest != 0;) {
        enum flr_field field = flr_take_field(&rest);
        bytes += flr_fields[field].type == FLR_TYPE_TEXT ? event->values[field].text.length : 0;
    }
    struct kept_row *row = allocated(malloc(bytes));
    char *room = (char *)(row->values + count);
    *row = (struct kept_row){.number = number,
                             .time_ns = event->time_ns,
                             .thread = event->thread,
                             .present = event->present,
                             .extra = store_text(&room, extra),
                             .kind = event->kind,
                             .uncertain = event->uncertain};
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

static uint64_t key_of(enum flr_kind kind, uint64_t first, uint64_t second)
{
    const uint64_t subject[] = {first, second};
    return flr_hash(subject, sizeof subject, kind);
}

static uint64_t hash_of(struct flr_text text)
{
    return flr_hash(text.bytes, text.length, 0);
}

static const struct kept_row *top_of(const struct standing *standing, uint64_t key)
{
    const struct pile *pile = id_map_find(&standing->piles, key);
    return pile != NULL ? pile->top : NULL;
}

static void unlink_row(struct standing *standing, struct pile *pile, struct kept_row **link)
{
    struct kept_row *row = *link;
    *link = row->below;
    free(row);
    pile->height--;
    standing->kept--;
}

/* Past `most` rows, the oldest goes. */
static void push(struct standing *standing, uint64_t key, const struct flr_event *event,
                 uint32_t most)
{
    struct pile *pile = id_map_put(&standing->piles, key);
    struct kept_row *row = keep_row(event, standing->past.events);
    row->below = pile->top;
    pile->top = row;
    standing->kept++;
    if (++pile->height > most) {
        struct kept_row **link = &row->below;
        while ((*link)->below != NULL) {
            link = &(*link)->below;
        }
        unlink_row(standing, pile, link);
    }
}

static void set(struct standing *standing, uint64_t key, const struct flr_event *event)
{
    push(standing, key, event, 1);
}

/* Returns false if there was nothing to take off. */
static bool pop(struct standing *standing, uint64_t key)
{
    struct pile *pile = id_map_find(&standing->piles, key);
    if (pile == NULL) {
        return false;
    }
    unlink_row(standing, pile, &pile->top);
    if (pile->top == NULL) {
        struct pile empty;
        id_map_take(&standing->piles, key, &empty);
    }
    return true;
}

static void clear(struct standing *standing, uint64_t key)
{
    while (pop(standing, key)) {
    }
}

void standing_release(struct standing *standing)
{
    size_t cursor = 0;
    for (struct pile *pile; (pile = id_map_next(&standing->piles, &cursor)) != NULL;) {
        while (pile->top != NULL) {
            unlink_row(standing, pile, &pile->top);
        }
    }
    id_map_release(&standing->piles);
    replay_release(&standing->replay);
    holes_release(&standing->past.holes);
}

void standing_add_hole(struct standing *standing, uint64_t thread_or_any)
{
    holes_add(&standing->past.holes, thread_or_any, standing->past.events + 1, 0, 0);
}

static void forget_zone(struct standing *standing, uint64_t id)
{
    clear(standing, key_of(FLR_KIND_ZONE_BEGIN, id, 0));
    for (enum flr_kind kind = FLR_KIND_ZONE_TEXT; kind <= FLR_KIND_ZONE_VALUE; kind++) {
        clear(standing, key_of(kind, id, 0));
    }
}

static uint64_t claim_key(const struct lock_claim *claim)
{
    return key_of(FLR_KIND_LOCK_WAIT, claim->row, 0);
}

static void forget_what_ended(struct standing *standing)
{
    const struct replay *replay = &standing->replay;
    if (replay->zones.change != ZONE_KEPT) {
        forget_zone(standing, replay->zones.closed.id);
    }
    for (size_t at = 0; at < replay->locks.ended_count; at++) {
        clear(standing, claim_key(&replay->locks.ended[at].claim));
    }
}

/* A hold keeps a row for each level of its recursion. */
static void add_lock_row(struct standing *standing, const struct flr_event *event, uint64_t lock)
{
    uint64_t kind = FLR_BIT(event->kind);
    const struct claimant *claimant = find_claimant(&standing->replay.locks, event->thread);
    const struct lock_claim *hold = hold_of(claimant, lock);
    if (kind & WAIT_KINDS && lock != 0 && claimant->wait.row == standing->past.events) {
        set(standing, claim_key(&claimant->wait), event);
    } else if (kind & OBTAIN_KINDS && hold != NULL) {
        push(standing, claim_key(hold), event, MOST_NESTED);
    } else if (kind & RELEASE_KINDS && hold != NULL && hold->depth + 1 < MOST_NESTED) {
        pop(standing, claim_key(hold));
    } else if (kind & LOCK_LIFE_KINDS) { /* an announcement voids the name that its id had */
        clear(standing, key_of(FLR_KIND_LOCK_NAME, lock, 0));
        if (event->kind == FLR_KIND_LOCK_TERMINATE) {
            clear(standing, key_of(FLR_KIND_LOCK_ANNOUNCE, lock, 0));
        } else {
            set(standing, key_of(event->kind, lock, 0), event);
        }
    }
}

static uint64_t flow_key(uint64_t thread)
{
    return key_of(FLR_KIND_COUNT, thread, 0);
}

/* A named note replaces the last of its name. One with an id says that a fiber is gone. */
static void add_note(struct standing *standing, const struct flr_event *event, uint64_t id)
{
    if (flr_is_flow(event)) {
        clear(standing, flow_key(event->thread));
        if (flr_event_u64(event, FLR_FIELD_FLOW) != 0) {
            set(standing, flow_key(event->thread), event);
        }
    } else if (id != 0) {
        clear(standing, flow_key(id));
        clear(standing, key_of(FLR_KIND_FIBER_NAME, id, 0));
    } else {
        enum flr_field label =
            flr_event_has(event, FLR_FIELD_NAME) ? FLR_FIELD_NAME : FLR_FIELD_TEXT;
        uint64_t rest = hash_of(event->extra) + flr_event_u64(event, FLR_FIELD_PID);
        set(standing, key_of(event->kind, hash_of(flr_event_text(event, label)), rest), event);
    }
}

/* It is a plot's first style that counts. */
static void configure_plot(struct standing *standing, const struct flr_event *event)
{
    uint64_t key = key_of(event->kind, hash_of(flr_event_text(event, FLR_FIELD_NAME)), 0);
    if (top_of(standing, key) == NULL) {
        set(standing, key, event);
    }
}

void standing_add(struct standing *standing, const struct capture *source,
                  const struct flr_event *event)
{
    enum flr_kind kind = event->kind;
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    uint64_t context = flr_event_u64(event, FLR_FIELD_GPU_CONTEXT);
    standing->past.events++;
    standing->past.origin = source->origin; /* borrowed */
    standing->past.losses.before_window = source->losses.before_window;
    replay_add(&standing->replay, event);
    forget_what_ended(standing);
    switch (kind) {
    case FLR_KIND_ZONE_BEGIN:
        set(standing, key_of(kind, id, 0), event);
        break;
    case FLR_KIND_ZONE_TEXT:
    case FLR_KIND_ZONE_NAME:
    case FLR_KIND_ZONE_COLOR:
    case FLR_KIND_ZONE_VALUE:
        if (top_of(standing, key_of(FLR_KIND_ZONE_BEGIN, id, 0)) != NULL) {
            push(standing, key_of(kind, id, 0), event,
                 kind == FLR_KIND_ZONE_TEXT ? MOST_ZONE_TEXTS : 1);
        }
        break;
    case FLR_KIND_APP_INFO:
        add_note(standing, event, id);
        break;
    case FLR_KIND_PLOT_CONFIG:
        configure_plot(standing, event);
        break;
    case FLR_KIND_THREAD_NAME:
    case FLR_KIND_THREAD_CONTEXT:
    case FLR_KIND_THREAD_PID:
    case FLR_KIND_FIBER_ENTER:
        set(standing, key_of(kind, event->thread, 0), event);
        break;
    case FLR_KIND_FIBER_NAME:
        set(standing, key_of(kind, id, 0), event);
        break;
    case FLR_KIND_FIBER_LEAVE:
        if (actor_with_id(&standing->replay.actors, event->thread)->fiber.id == 0) {
            clear(standing, key_of(FLR_KIND_FIBER_ENTER, event->thread, 0));
        }
        break;
    case FLR_KIND_GPU_CONTEXT:
    case FLR_KIND_GPU_CONTEXT_NAME:
    case FLR_KIND_GPU_TIME_SYNC:
    case FLR_KIND_GPU_ANNOTATION_NAME:
        set(standing, key_of(kind, context, flr_event_u64(event, FLR_FIELD_GPU_ANNOTATION_ID)),
            event);
        break;
    case FLR_KIND_GPU_CALIBRATION:
        push(standing, key_of(kind, context, 0), event, CALIBRATIONS);
        break;
    case FLR_KIND_GPU_ZONE_BEGIN:
        push(standing, key_of(kind, context, event->thread), event, MOST_NESTED);
        break;
    case FLR_KIND_GPU_ZONE_END:
        pop(standing, key_of(FLR_KIND_GPU_ZONE_BEGIN, context, event->thread));
        break;
    case FLR_KIND_CPU_TOPOLOGY:
        set(standing, key_of(kind, flr_event_u64(event, FLR_FIELD_CPU), 0), event);
        break;
    default:
        if (kind >= FLR_KIND_LOCK_ANNOUNCE && kind <= FLR_KIND_LOCK_NAME) {
            add_lock_row(standing, event, id);
        }
    }
}

static int by_number(const void *first, const void *second)
{
    const struct kept_row *a = *(const void *const *)first;
    const struct kept_row *b = *(const void *const *)second;
    return (a->number > b->number) - (a->number < b->number);
}

static void unpack(const struct standing *standing, const struct kept_row *row,
                   struct flr_event *event)
{
    flr_event_reset(event, row->kind);
    event->carried = true;
    event->time_ns = row->time_ns;
    event->thread = row->thread;
    event->extra = row->extra;
    event->present = row->present;
    const union flr_value *value = row->values;
    for (uint64_t rest = row->present; rest != 0;) {
        event->values[flr_take_field(&rest)] = *value++;
    }
    bool can_end = FLR_BIT(row->kind) & OPENING_KINDS || flr_is_flow(event);
    event->uncertain =
        can_end && (row->uncertain || replay_doubts(&standing->replay, row->thread, row->number));
}

void standing_visit(const struct standing *standing,
                    void (*visit)(void *state, struct flr_event *event), void *state)
{
    const void **rows = (const void **)allocate_zeroed(standing->kept + 1, sizeof *rows);
    size_t count = 0;
    size_t cursor = 0;
    for (const struct pile *pile; (pile = id_map_next(&standing->piles, &cursor)) != NULL;) {
        for (const struct kept_row *row = pile->top; row != NULL; row = row->below) {
            rows[count++] = row;
        }
    }
    qsort((void *)rows, count, sizeof *rows, by_number);
    for (size_t i = 0; i < count; i++) {
        struct flr_event event;
        unpack(standing, rows[i], &event);
        visit(state, &event);
    }
    free((void *)rows);
}
