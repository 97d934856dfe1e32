#include "recorder/format/open_table.h"

#include "runtime/base/hash.h"

enum {
    MIN_GARBAGE_BYTES = 16 * 1024,
    MAX_BODY_BYTES = 2 * FLR_BLOCK_BYTES,
    ADDS_PER_SHED = 64,
    PLACE_SHIFT = 56 /* an annotation's subject is its zone's id, under its place among its kind */
};

_Static_assert(ZONE_ANNOTATION_KINDS == (FLR_BIT(FLR_ANNOTATION_KINDS) - 1) << FLR_KIND_ZONE_TEXT &&
                   FLR_ID_MASK < FLR_BIT(PLACE_SHIFT),
               "the kinds of annotations are neighbours, and no id reaches into a place");

_Static_assert(FLR_MAX_OPEN_STATE_BYTES / sizeof(struct flr_open_state_entry) <=
                   FLR_MAX_OPEN_STATE_ENTRIES,
               "the index never fills");

static enum flr_open_state_share share_of(enum flr_kind kind)
{
    /* A release here is one that is owed or that shows a hand-over, and must never push out a name.
     */
    return (OPENING_KINDS | ZONE_ANNOTATION_KINDS | FLR_BIT(FLR_KIND_LOCK_RELEASE)) & FLR_BIT(kind)
               ? FLR_OPEN_STATE_OPEN
               : FLR_OPEN_STATE_NAMES;
}

size_t flr_open_state_budget(uint64_t buffer_bytes)
{
    return flr_min(flr_max(buffer_bytes / 8, 48 * FLR_KIB), FLR_MAX_OPEN_STATE_BYTES);
}

void flr_open_state_init(struct flr_open_state *open_state, uint64_t buffer_bytes, bool zeroed)
{
    if (!zeroed) {
        memset(open_state, 0, offsetof(struct flr_open_state, bytes_by_track));
    }
    open_state->share_bytes = flr_open_state_budget(buffer_bytes) / FLR_OPEN_STATE_SHARES;
}

static struct flr_open_state_entry *entry_at(const struct flr_open_state *open_state, size_t offset)
{
    return (struct flr_open_state_entry *)&open_state->arena[offset];
}

static size_t size_of(const struct flr_open_state_entry *entry)
{
    return sizeof *entry + flr_round_up(entry->body_bytes, alignof(struct flr_open_state_entry));
}

struct flr_open_state_entry *flr_open_state_next_entry(const struct flr_open_state *open_state,
                                                       size_t *place)
{
    while (*place < open_state->used_bytes) {
        struct flr_open_state_entry *entry = entry_at(open_state, *place);
        *place += size_of(entry);
        if (!(entry->flags & FLR_ENTRY_DROPPED)) {
            return entry;
        }
    }
    return NULL;
}

static uint32_t home_slot(enum flr_kind kind, uint64_t subject)
{
    return (uint32_t)(flr_scatter(subject ^ (uint64_t)kind << 48) >> 46) % FLR_OPEN_STATE_SLOTS;
}

struct flr_open_state_entry *flr_open_state_find(const struct flr_open_state *open_state,
                                                 struct flr_open_state_key key)
{
    for (uint32_t slot = home_slot(key.kind, key.subject); open_state->slots[slot] != 0;
         slot = (slot + 1) % FLR_OPEN_STATE_SLOTS) {
        struct flr_open_state_entry *entry = entry_at(open_state, open_state->slots[slot] - 1);
        if (entry->subject == key.subject && entry->kind == key.kind &&
            !(entry->flags & FLR_ENTRY_DROPPED)) {
            return entry;
        }
    }
    return NULL;
}

/* A dropped entry keeps its slot, so that chains stay whole, until a new entry takes it over. */
static void index_entry(struct flr_open_state *open_state, size_t offset)
{
    struct flr_open_state_entry *entry = entry_at(open_state, offset);
    uint32_t slot = home_slot(entry->kind, entry->subject);
    while (open_state->slots[slot] != 0 &&
           !(entry_at(open_state, open_state->slots[slot] - 1)->flags & FLR_ENTRY_DROPPED)) {
        slot = (slot + 1) % FLR_OPEN_STATE_SLOTS;
    }
    entry->slot = slot;
    open_state->slots[slot] = (uint32_t)offset + 1;
}

static bool drop_one(struct flr_open_state *open_state, struct flr_open_state_entry *entry)
{
    if (entry) {
        entry->flags |= FLR_ENTRY_DROPPED;
        open_state->held_bytes[share_of(entry->kind)] -= size_of(entry);
    }
    return entry != NULL;
}

static struct flr_open_state_key annotation_key(unsigned kind_index, uint64_t zone, unsigned place)
{
    return (struct flr_open_state_key){(enum flr_kind)(FLR_KIND_ZONE_TEXT + kind_index),
                                       zone | (uint64_t)place << PLACE_SHIFT};
}

static bool is_annotation(const struct flr_open_state_entry *entry)
{
    return (FLR_BIT(entry->kind) & ZONE_ANNOTATION_KINDS) != 0;
}

struct flr_open_state_entry *flr_open_state_next_annotation(const struct flr_open_state *open_state,
                                                            const struct flr_open_state_entry *zone,
                                                            struct flr_annotation_walk *walk)
{
    for (; zone->flags & FLR_ENTRY_IS_ANNOTATED && walk->kind_index < FLR_ANNOTATION_KINDS;
         walk->kind_index++, walk->place = 0) {
        while (walk->place < zone->annotations[walk->kind_index]) {
            struct flr_open_state_entry *entry = flr_open_state_find(
                open_state, annotation_key(walk->kind_index, zone->subject, walk->place++));
            if (entry) {
                return entry;
            }
        }
    }
    return NULL;
}

uint32_t flr_open_state_drop(struct flr_open_state *open_state, struct flr_open_state_entry *entry)
{
    uint32_t dropped = drop_one(open_state, entry);
    struct flr_annotation_walk walk = {0};
    while (entry &&
           drop_one(open_state, flr_open_state_next_annotation(open_state, entry, &walk))) {
        dropped++;
    }
    return dropped;
}

static void note_left_out(struct flr_open_state *open_state,
                          const struct flr_open_state_entry *entry, uint32_t count)
{
    if (!(entry->flags & FLR_ENTRY_CLOSED)) {
        open_state->left_out += count;
        flr_note_missing_holds(open_state,
                               entry->kind == FLR_KIND_LOCK_OBTAIN ? entry->time_ns : 0);
    } else if (share_of(entry->kind) == FLR_OPEN_STATE_OPEN &&
               !(entry->flags & FLR_ENTRY_UNCERTAIN)) {
        open_state->unsure_until_ns = flr_max(open_state->unsure_until_ns, entry->time_ns);
    }
}

static void compact(struct flr_open_state *open_state)
{
    for (size_t offset = 0; offset < open_state->used_bytes;
         offset += size_of(entry_at(open_state, offset))) {
        open_state->slots[entry_at(open_state, offset)->slot] = 0;
    }
    size_t kept = 0;
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, open_state) {
        size_t size = size_of(entry);
        memmove(&open_state->arena[kept], entry, size);
        index_entry(open_state, kept);
        kept += size;
    }
    open_state->used_bytes = kept;
}

/* The most that each track may hold for all of them to fit in `total`. */
static size_t fair_share(const struct flr_open_state *open_state, uint32_t tracks, size_t total)
{
    size_t share = 0;
    for (size_t step = FLR_MAX_OPEN_STATE_BYTES; step != 0; step /= 2) {
        size_t sum = 0;
        for (uint32_t track = 0; track < tracks; track++) {
            sum += flr_min(open_state->bytes_by_track[track], share + step);
        }
        share += sum <= total ? step : 0;
    }
    return share;
}

static bool may_shed(const struct flr_open_state_entry *entry, enum flr_open_state_share share)
{
    return share_of(entry->kind) == share && entry->kind != FLR_KIND_THREAD_NAME;
}

/* Makes room at the cost of the tracks that hold the most. Each keeps its oldest entries, such as
 * its outermost zones and its global locks, and its newest, which are what it is doing now. */
static void shed_fairly(struct flr_open_state *open_state, enum flr_open_state_share share)
{
    memset(open_state->bytes_by_track, 0, sizeof open_state->bytes_by_track);
    memset(open_state->passed_by_track, 0, sizeof open_state->passed_by_track);
    uint32_t tracks = 0;
    size_t fixed_bytes = open_state->held_bytes[share];
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, open_state) {
        if (may_shed(entry, share)) {
            open_state->bytes_by_track[entry->track] += (uint32_t)size_of(entry);
            fixed_bytes -= size_of(entry);
            tracks = (uint32_t)flr_max(tracks, entry->track + 1U);
        }
    }
    size_t half =
        fair_share(open_state, tracks, flr_excess(open_state->share_bytes, fixed_bytes) * 3 / 4) /
        2;
    FOR_EACH_ENTRY (entry, open_state) {
        if (!may_shed(entry, share)) {
            continue;
        }
        size_t before = open_state->passed_by_track[entry->track];
        size_t total = open_state->bytes_by_track[entry->track];
        open_state->passed_by_track[entry->track] += (uint32_t)size_of(entry);
        if (before > half && total - before > half) {
            note_left_out(open_state, entry, flr_open_state_drop(open_state, entry));
        }
    }
}

static struct flr_open_state_entry *zone_of(const struct flr_open_state *open_state,
                                            const struct flr_open_state_entry *annotation)
{
    return flr_open_state_find(
        open_state, (struct flr_open_state_key){FLR_KIND_ZONE_BEGIN,
                                                annotation->subject % FLR_BIT(PLACE_SHIFT)});
}

/* Whether its zone has a later annotation of its kind. */
static bool is_earlier_annotation(const struct flr_open_state *open_state,
                                  const struct flr_open_state_entry *entry)
{
    const struct flr_open_state_entry *zone =
        is_annotation(entry) ? zone_of(open_state, entry) : NULL;
    return zone && (entry->subject >> PLACE_SHIFT) + 1 <
                       zone->annotations[entry->kind - FLR_KIND_ZONE_TEXT];
}

/* A zone's earlier texts and values matter less than that another zone is open. So they go first,
 * if they take much room. */
static void shed(struct flr_open_state *open_state, enum flr_open_state_share share,
                 size_t wanted_bytes)
{
    size_t earlier_bytes = 0;
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, open_state) {
        earlier_bytes += is_earlier_annotation(open_state, entry) ? size_of(entry) : 0;
    }
    if (share == FLR_OPEN_STATE_OPEN && earlier_bytes > open_state->share_bytes / 8) {
        FOR_EACH_ENTRY (entry, open_state) {
            open_state->left_out +=
                is_earlier_annotation(open_state, entry) && drop_one(open_state, entry);
        }
    }
    if (open_state->held_bytes[share] + wanted_bytes > open_state->share_bytes) {
        shed_fairly(open_state, share);
    }
}

void flr_open_state_shrink(struct flr_open_state *open_state, uint64_t buffer_bytes)
{
    open_state->share_bytes = flr_open_state_budget(buffer_bytes) / FLR_OPEN_STATE_SHARES;
    for (int share = 0; share < FLR_OPEN_STATE_SHARES; share++) {
        if (open_state->held_bytes[share] > open_state->share_bytes) {
            shed(open_state, (enum flr_open_state_share)share, 0);
        }
    }
}

static bool make_room(struct flr_open_state *open_state, enum flr_open_state_share share,
                      size_t size)
{
    open_state->adds_until_shed -= open_state->adds_until_shed != 0;
    if (open_state->held_bytes[share] + size > open_state->share_bytes &&
        open_state->adds_until_shed == 0) {
        shed(open_state, share, size);
        open_state->adds_until_shed =
            open_state->held_bytes[share] + size > open_state->share_bytes ? ADDS_PER_SHED : 0;
    }
    return open_state->held_bytes[share] + size <= open_state->share_bytes;
}

/* The place of the next entry, with room for MAX_BODY_BYTES after it. */
static struct flr_open_state_entry *stage(struct flr_open_state *open_state,
                                          struct flr_open_state_key key)
{
    flr_open_state_drop(open_state, flr_open_state_find(open_state, key));
    size_t held =
        open_state->held_bytes[FLR_OPEN_STATE_NAMES] + open_state->held_bytes[FLR_OPEN_STATE_OPEN];
    if (open_state->used_bytes - held > flr_max(held / 2, MIN_GARBAGE_BYTES)) {
        compact(open_state);
    }
    struct flr_open_state_entry *entry = entry_at(open_state, open_state->used_bytes);
    *entry = (struct flr_open_state_entry){.subject = key.subject, .kind = (uint8_t)key.kind};
    return entry;
}

static struct flr_open_state_entry *admit(struct flr_open_state *open_state,
                                          struct flr_open_state_entry *entry, bool whole)
{
    enum flr_open_state_share share = share_of(entry->kind);
    if (!whole || !make_room(open_state, share, size_of(entry))) {
        note_left_out(open_state, entry, 1);
        return NULL;
    }
    index_entry(open_state, open_state->used_bytes);
    open_state->used_bytes += size_of(entry);
    open_state->held_bytes[share] += size_of(entry);
    return entry;
}

struct flr_open_state_entry *flr_open_state_put(struct flr_open_state *open_state,
                                                struct flr_open_state_key key, uint32_t track,
                                                const struct flr_event *event, bool closed)
{
    struct flr_open_state_entry *entry = stage(open_state, key);
    struct flr_bytes body = {.data = entry->body, .capacity = MAX_BODY_BYTES};
    if (closed) {
        entry->flags = FLR_ENTRY_CLOSED;
    } else {
        flr_field_context_reset(&open_state->context);
        flr_put_fields(&body, &open_state->context, event, 0);
    }
    entry->time_ns = event->time_ns;
    entry->thread = event->thread;
    entry->track = (uint16_t)track;
    entry->body_bytes = (uint16_t)body.used;
    return admit(open_state, entry, !body.full);
}

/* An annotation lasts only while its zone counts its place. Making room may have shed the zone. */
static void attach_annotation(struct flr_open_state *open_state, struct flr_open_state_entry *entry)
{
    if (!entry || !is_annotation(entry)) {
        return;
    }
    uint64_t place = entry->subject >> PLACE_SHIFT;
    struct flr_open_state_entry *zone = zone_of(open_state, entry);
    if (!zone || place >= flr_most_annotations(entry->kind)) {
        open_state->left_out += drop_one(open_state, entry);
        return;
    }
    uint8_t *places = &zone->annotations[entry->kind - FLR_KIND_ZONE_TEXT];
    *places = (uint8_t)flr_max(*places, place + 1);
    zone->flags |= FLR_ENTRY_IS_ANNOTATED;
}

bool flr_open_state_is_roomy(const struct flr_open_state *open_state)
{
    return open_state->held_bytes[FLR_OPEN_STATE_OPEN] <= open_state->share_bytes / 2;
}

struct flr_open_state_entry *flr_open_state_fulfil(struct flr_open_state *open_state,
                                                   struct flr_open_state_entry *expected,
                                                   uint32_t track, const struct flr_event *begin)
{
    struct flr_open_state_entry before = *expected;
    drop_one(open_state, expected);
    struct flr_open_state_entry *zone = flr_open_state_put(
        open_state, (struct flr_open_state_key){FLR_KIND_ZONE_BEGIN, before.subject}, track, begin,
        false);
    struct flr_annotation_walk walk = {0};
    for (struct flr_open_state_entry *entry;
         (entry = flr_open_state_next_annotation(open_state, &before, &walk)) != NULL;) {
        attach_annotation(open_state, entry);
    }
    return zone;
}

void flr_open_state_annotate(struct flr_open_state *open_state, struct flr_open_state_entry *zone,
                             uint32_t track, const struct flr_event *annotation)
{
    unsigned kind_index = annotation->kind - FLR_KIND_ZONE_TEXT;
    unsigned places = zone->annotations[kind_index];
    bool replaces = places == flr_most_annotations(annotation->kind) ||
                    (places != 0 && !flr_open_state_is_roomy(open_state));
    struct flr_open_state_key key = annotation_key(kind_index, zone->subject, places - replaces);
    const struct flr_open_state_entry *last = flr_open_state_find(open_state, key);
    if (!last || last->time_ns <= annotation->time_ns) {
        attach_annotation(open_state,
                          flr_open_state_put(open_state, key, track, annotation, false));
    }
}

void flr_open_state_forget_early_annotations(struct flr_open_state *open_state)
{
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, open_state) {
        if (entry->flags & FLR_ENTRY_CLOSED && entry->flags & FLR_ENTRY_IS_ANNOTATED) {
            flr_open_state_drop(open_state, entry);
        }
    }
}

void flr_open_state_forget_closes(struct flr_open_state *open_state, uint64_t ns)
{
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, open_state) {
        if (entry->flags & FLR_ENTRY_CLOSED && entry->time_ns < ns) {
            flr_open_state_drop(open_state, entry);
        }
    }
}

/* A packed entry is no larger than one in the table, so the table's cap also bounds a checkpoint.
 */
void flr_put_open_state(struct flr_bytes *bytes, const struct flr_open_state *open_state)
{
    uint64_t time_ns = 0;
    struct flr_open_state_entry *entry = NULL;
    flr_put_varint(bytes, open_state->left_out);
    flr_put_varint(bytes, open_state->unsure_until_ns);
    FOR_EACH_ENTRY (entry, open_state) {
        flr_put_varint(bytes, entry->kind);
        flr_put_varint(bytes, entry->subject);
        flr_put_sized(bytes, (struct flr_text){(const char *)entry->body, entry->body_bytes});
        flr_put_varint(bytes, entry->track);
        flr_put_varint(bytes, entry->thread);
        flr_put_delta(bytes, entry->time_ns, time_ns);
        flr_put_varint(bytes, entry->flags);
        time_ns = entry->time_ns;
    }
}

static bool unpack_body(struct flr_open_state *open_state, const struct flr_open_state_entry *entry,
                        struct flr_event *event)
{
    struct flr_cursor cursor = flr_cursor_over(entry->body, entry->body_bytes);
    flr_field_context_reset(&open_state->context);
    flr_get_fields(&cursor, &open_state->context, event, 0);
    return !cursor.bad;
}

void flr_get_open_state(struct flr_cursor *cursor, struct flr_open_state *open_state)
{
    uint64_t time_ns = 0;
    open_state->left_out = flr_get_varint(cursor);
    open_state->unsure_until_ns = flr_get_varint(cursor);
    while (flr_cursor_has_more(cursor)) {
        struct flr_open_state_key key = {(enum flr_kind)flr_get_below(cursor, FLR_KIND_COUNT), 0};
        key.subject = flr_get_varint(cursor);
        struct flr_open_state_entry *entry = stage(open_state, key);
        struct flr_text body = flr_get_text(cursor, flr_get_below(cursor, MAX_BODY_BYTES + 1));
        memcpy(entry->body, body.bytes, body.length);
        entry->body_bytes = (uint16_t)body.length;
        entry->track = (uint16_t)flr_get_below(cursor, FLR_MAX_TRACKS);
        entry->thread = flr_get_varint(cursor);
        entry->time_ns = time_ns = flr_get_delta(cursor, time_ns);
        entry->flags = (uint8_t)flr_get_below(cursor, FLR_ENTRY_DROPPED);
        if (!(entry->flags & FLR_ENTRY_CLOSED) &&
            !unpack_body(open_state, entry, &open_state->event)) {
            flr_cursor_fail(cursor);
        }
        admit(open_state, entry, !cursor->bad);
    }
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, open_state) {
        attach_annotation(open_state, entry);
    }
}

void flr_open_state_unpack(struct flr_open_state *open_state,
                           const struct flr_open_state_entry *entry, struct flr_event *event)
{
    unpack_body(open_state, entry, event);
    event->time_ns = entry->time_ns;
    event->thread = entry->thread;
    event->carried = true;
    event->uncertain = (entry->flags & FLR_ENTRY_UNCERTAIN) != 0;
}

void flr_open_state_queue(const struct flr_open_state *open_state, struct flr_heap *queue)
{
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, open_state) {
        if (!(entry->flags & FLR_ENTRY_CLOSED)) {
            flr_heap_push(queue, (struct flr_heap_item){entry->time_ns, place - size_of(entry)});
        }
    }
}

struct flr_event *flr_open_state_event(struct flr_open_state *open_state, struct flr_heap_item item)
{
    flr_open_state_unpack(open_state, entry_at(open_state, item.index), &open_state->event);
    return &open_state->event;
}
