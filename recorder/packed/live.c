#include "recorder/packed/live.h"

enum {
    MIN_GARBAGE_BYTES = 16 * 1024,
    MAX_BODY_BYTES = 2 * FLR_BLOCK_BYTES,
    ADDS_PER_SHED = 64,
    /* Each overrun leaves zones whose ends were lost. Only the outermost are likely still open. */
    UNCERTAIN_PER_TRACK = 16
};

enum entry_flag {
    UNCERTAIN = 1,
    ANNOTATED = 2, /* a zone's begin that has annotations */
    DROPPED = 4
};

struct entry {
    uint64_t subject; /* with `kind`, the key: a zone's id, or a track */
    uint64_t time_ns;
    uint32_t thread;
    uint32_t slot;
    uint16_t track;
    uint16_t body_bytes;
    uint8_t kind;
    uint8_t flags;
    alignas(8) uint8_t body[]; /* the event's packed fields */
};

_Static_assert(FLR_MAX_LIVE_BYTES / sizeof(struct entry) <= FLR_MAX_LIVE_ENTRIES,
               "the index never fills");

#define ANNOTATIONS                                                                             \
    (FLR_BIT(FLR_KIND_ZONE_TEXT) | FLR_BIT(FLR_KIND_ZONE_NAME) | FLR_BIT(FLR_KIND_ZONE_COLOR) | \
     FLR_BIT(FLR_KIND_ZONE_VALUE))

bool flr_annotates_zone(enum flr_kind kind)
{
    return (ANNOTATIONS & FLR_BIT(kind)) != 0;
}

bool flr_live_cares_about(enum flr_kind kind)
{
    return flr_annotates_zone(kind) || kind == FLR_KIND_ZONE_BEGIN || kind == FLR_KIND_ZONE_END ||
           kind == FLR_KIND_THREAD_NAME;
}

static enum flr_live_share share_of(enum flr_kind kind)
{
    return kind == FLR_KIND_THREAD_NAME ? FLR_LIVE_NAMES : FLR_LIVE_OPEN;
}

size_t flr_live_budget(uint64_t buffer_bytes)
{
    return flr_min(flr_max(buffer_bytes / 8, 32 * FLR_KIB), FLR_MAX_LIVE_BYTES);
}

void flr_live_init(struct flr_live *live, uint64_t buffer_bytes, bool zeroed)
{
    if (!zeroed) {
        memset(live, 0, offsetof(struct flr_live, bytes_by_track));
    }
    live->share_bytes = flr_live_budget(buffer_bytes) / FLR_LIVE_SHARES;
}

static struct entry *entry_at(const struct flr_live *live, size_t offset)
{
    return (struct entry *)&live->arena[offset];
}

static size_t size_of(const struct entry *entry)
{
    return sizeof *entry + flr_round_up(entry->body_bytes, alignof(struct entry));
}

static struct entry *next_entry(const struct flr_live *live, size_t *place)
{
    while (*place < live->used_bytes) {
        struct entry *entry = entry_at(live, *place);
        *place += size_of(entry);
        if (!(entry->flags & DROPPED)) {
            return entry;
        }
    }
    return NULL;
}

#define FOR_EACH_ENTRY(entry, live) \
    for (size_t place = 0; ((entry) = next_entry(live, &place)) != NULL;)

static uint32_t home_slot(enum flr_kind kind, uint64_t subject)
{
    return (uint32_t)((subject ^ (uint64_t)kind << 56) * UINT64_C(0x9E3779B97F4A7C15) >> 40) %
           FLR_LIVE_SLOTS;
}

static struct entry *find(const struct flr_live *live, enum flr_kind kind, uint64_t subject)
{
    for (uint32_t slot = home_slot(kind, subject); live->slots[slot] != 0;
         slot = (slot + 1) % FLR_LIVE_SLOTS) {
        struct entry *entry = entry_at(live, live->slots[slot] - 1);
        if (entry->subject == subject && entry->kind == kind && !(entry->flags & DROPPED)) {
            return entry;
        }
    }
    return NULL;
}

/* A dropped entry keeps its slot, so that chains stay whole, until a new entry takes it over. */
static void index_entry(struct flr_live *live, size_t offset)
{
    struct entry *entry = entry_at(live, offset);
    uint32_t slot = home_slot(entry->kind, entry->subject);
    while (live->slots[slot] != 0 && !(entry_at(live, live->slots[slot] - 1)->flags & DROPPED)) {
        slot = (slot + 1) % FLR_LIVE_SLOTS;
    }
    entry->slot = slot;
    live->slots[slot] = (uint32_t)offset + 1;
}

static bool drop_entry(struct flr_live *live, struct entry *entry)
{
    if (entry) {
        entry->flags |= DROPPED;
        live->held_bytes[share_of(entry->kind)] -= size_of(entry);
    }
    return entry != NULL;
}

/* Returns how many entries went, since a zone takes its annotations with it. */
static uint32_t drop(struct flr_live *live, struct entry *entry)
{
    uint32_t dropped = drop_entry(live, entry);
    for (uint64_t kinds = dropped && entry->flags & ANNOTATED ? ANNOTATIONS : 0; kinds != 0;
         kinds &= kinds - 1) {
        dropped +=
            drop_entry(live, find(live, (enum flr_kind)__builtin_ctzll(kinds), entry->subject));
    }
    return dropped;
}

static void note_left_out(struct flr_live *live, const struct entry *entry, uint32_t count)
{
    if (entry->kind == FLR_KIND_ZONE_END) {
        live->unsure_until_ns = flr_max(live->unsure_until_ns, entry->time_ns);
    } else {
        live->left_out += count;
    }
}

static void compact(struct flr_live *live)
{
    for (size_t offset = 0; offset < live->used_bytes; offset += size_of(entry_at(live, offset))) {
        live->slots[entry_at(live, offset)->slot] = 0;
    }
    size_t kept = 0;
    struct entry *entry = NULL;
    FOR_EACH_ENTRY (entry, live) {
        size_t size = size_of(entry);
        memmove(&live->arena[kept], entry, size);
        index_entry(live, kept);
        kept += size;
    }
    live->used_bytes = kept;
}

/* The most that each track may hold for all of them to fit in `total`. */
static size_t fair_share(const struct flr_live *live, uint32_t tracks, size_t total)
{
    size_t share = 0;
    for (size_t step = FLR_MAX_LIVE_BYTES; step != 0; step /= 2) {
        size_t sum = 0;
        for (uint32_t track = 0; track < tracks; track++) {
            sum += flr_min(live->bytes_by_track[track], share + step);
        }
        share += sum <= total ? step : 0;
    }
    return share;
}

/* Makes room at the cost of the tracks that hold the most. Each keeps its oldest entries, which are
 * its outermost zones, and its newest, which are what it is doing now. */
static void shed(struct flr_live *live)
{
    memset(live->bytes_by_track, 0, sizeof live->bytes_by_track);
    memset(live->passed_by_track, 0, sizeof live->passed_by_track);
    uint32_t tracks = 0;
    struct entry *entry = NULL;
    FOR_EACH_ENTRY (entry, live) {
        if (share_of(entry->kind) == FLR_LIVE_OPEN) {
            live->bytes_by_track[entry->track] += (uint32_t)size_of(entry);
            tracks = (uint32_t)flr_max(tracks, entry->track + 1U);
        }
    }
    size_t half = fair_share(live, tracks, live->share_bytes * 3 / 4) / 2;
    for (size_t offset = 0; offset < live->used_bytes; offset += size_of(entry)) {
        entry = entry_at(live, offset);
        if (entry->flags & DROPPED || share_of(entry->kind) != FLR_LIVE_OPEN) {
            continue;
        }
        size_t before = live->passed_by_track[entry->track];
        size_t total = live->bytes_by_track[entry->track];
        live->passed_by_track[entry->track] += (uint32_t)size_of(entry);
        if (before > half && total - before > half) {
            note_left_out(live, entry, drop(live, entry));
        }
    }
}

static bool make_room(struct flr_live *live, enum flr_live_share share, size_t size)
{
    live->adds_until_shed -= live->adds_until_shed != 0;
    if (live->held_bytes[share] + size > live->share_bytes && share == FLR_LIVE_OPEN &&
        live->adds_until_shed == 0) {
        shed(live);
        live->adds_until_shed =
            live->held_bytes[share] + size > live->share_bytes ? ADDS_PER_SHED : 0;
    }
    return live->held_bytes[share] + size <= live->share_bytes;
}

static struct entry *add(struct flr_live *live, uint32_t track, uint64_t subject,
                         const struct flr_event *event)
{
    size_t held = live->held_bytes[FLR_LIVE_NAMES] + live->held_bytes[FLR_LIVE_OPEN];
    if (live->used_bytes - held > flr_max(held / 2, MIN_GARBAGE_BYTES)) {
        compact(live);
    }
    struct entry *entry = entry_at(live, live->used_bytes);
    struct flr_bytes body = {.data = entry->body, .capacity = MAX_BODY_BYTES};
    flr_field_history_reset(&live->history);
    flr_put_fields(&body, &live->history, event, 0);
    *entry = (struct entry){.subject = subject,
                            .time_ns = event->time_ns,
                            .thread = (uint32_t)event->thread,
                            .track = (uint16_t)track,
                            .body_bytes = (uint16_t)body.used,
                            .kind = (uint8_t)event->kind,
                            .flags = event->uncertain ? UNCERTAIN : 0};
    if (body.full || !make_room(live, share_of(event->kind), size_of(entry))) {
        note_left_out(live, entry, 1);
        return NULL;
    }
    index_entry(live, live->used_bytes);
    live->used_bytes += size_of(entry);
    live->held_bytes[share_of(event->kind)] += size_of(entry);
    return entry;
}

static struct entry *replace(struct flr_live *live, uint32_t track, uint64_t subject,
                             const struct flr_event *event)
{
    drop(live, find(live, event->kind, subject));
    return add(live, track, subject, event);
}

static void annotate(struct flr_live *live, uint32_t track, uint64_t id,
                     const struct flr_event *event)
{
    if (!find(live, FLR_KIND_ZONE_BEGIN, id)) {
        return;
    }
    struct entry *annotation = replace(live, track, id, event);
    /* Found again, since making room may have moved the zone or shed it. */
    struct entry *zone = find(live, FLR_KIND_ZONE_BEGIN, id);
    if (zone) {
        zone->flags |= ANNOTATED;
    } else {
        live->left_out += drop(live, annotation);
    }
}

void flr_live_apply(struct flr_live *live, uint32_t track, const struct flr_event *event)
{
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    if (event->kind == FLR_KIND_ZONE_BEGIN) {
        struct entry *zone =
            drop(live, find(live, FLR_KIND_ZONE_END, id)) ? NULL : replace(live, track, id, event);
        if (zone && zone->time_ns <= live->unsure_until_ns) {
            zone->flags |= UNCERTAIN;
        }
    } else if (event->kind == FLR_KIND_ZONE_END) {
        if (!drop(live, find(live, FLR_KIND_ZONE_BEGIN, id)) && flr_zone_track(id) != track) {
            replace(live, track, id, event);
        }
    } else if (flr_annotates_zone(event->kind)) {
        annotate(live, track, id, event);
    } else if (event->kind == FLR_KIND_THREAD_NAME) {
        replace(live, track, track, event);
    }
}

void flr_live_doubt(struct flr_live *live, uint32_t track, enum flr_loss cause,
                    const struct flr_tally *tally, uint64_t until_ns)
{
    /* A refused end sets the flag, so a refusal without it closed nothing. */
    bool any_track = (tally->flags & FLR_TALLY_ENDS_STRAYS) != 0;
    if (cause == FLR_LOSS_REFUSED && !any_track) {
        return;
    }
    if (any_track) {
        live->unsure_until_ns = flr_max(live->unsure_until_ns, until_ns);
    }
    uint32_t doubted_before = 0;
    struct entry *entry = NULL;
    FOR_EACH_ENTRY (entry, live) {
        if (entry->kind != FLR_KIND_ZONE_BEGIN || (entry->track != track && !any_track)) {
            continue;
        }
        if (entry->track == track && entry->flags & UNCERTAIN &&
            ++doubted_before > UNCERTAIN_PER_TRACK) {
            live->left_out += drop(live, entry);
        }
        entry->flags |= UNCERTAIN;
    }
}

void flr_live_end_thread(struct flr_live *live, uint32_t track)
{
    drop(live, find(live, FLR_KIND_THREAD_NAME, track));
}

void flr_live_forget_early_ends(struct flr_live *live, uint64_t ns)
{
    struct entry *entry = NULL;
    FOR_EACH_ENTRY (entry, live) {
        if (entry->kind == FLR_KIND_ZONE_END && entry->time_ns < ns) {
            drop(live, entry);
        }
    }
}

void flr_put_live(struct flr_bytes *bytes, const struct flr_live *live)
{
    uint64_t time_ns = 0;
    struct entry *entry = NULL;
    flr_put_varint(bytes, live->left_out);
    flr_put_varint(bytes, live->unsure_until_ns);
    FOR_EACH_ENTRY (entry, live) {
        flr_put_sized(bytes, (struct flr_text){(const char *)entry->body, entry->body_bytes});
        flr_put_varint(bytes, entry->track);
        flr_put_varint(bytes, entry->thread);
        flr_put_delta(bytes, entry->time_ns, time_ns);
        flr_put_byte(bytes, entry->flags & UNCERTAIN);
        time_ns = entry->time_ns;
    }
}

static bool unpack_body(struct flr_live *live, const void *body, size_t size)
{
    struct flr_cursor cursor = flr_cursor_over(body, size);
    flr_field_history_reset(&live->history);
    flr_get_fields(&cursor, &live->history, &live->event, 0);
    return !cursor.bad;
}

void flr_get_live(struct flr_cursor *cursor, struct flr_live *live)
{
    struct flr_event *event = &live->event;
    uint64_t time_ns = 0;
    live->left_out = flr_get_varint(cursor);
    uint64_t unsure_until_ns = flr_get_varint(cursor);
    while (flr_cursor_has_more(cursor)) {
        struct flr_text body = flr_get_sized(cursor);
        if (!unpack_body(live, body.bytes, body.length)) {
            flr_cursor_fail(cursor);
        }
        uint32_t track = (uint32_t)flr_get_below(cursor, FLR_MAX_TRACKS);
        event->thread = flr_get_varint(cursor);
        event->time_ns = time_ns = flr_get_delta(cursor, time_ns);
        event->uncertain = flr_get_byte(cursor) & UNCERTAIN;
        if (!cursor->bad) {
            flr_live_apply(live, track, event);
        }
    }
    live->unsure_until_ns = unsure_until_ns;
}

void flr_live_queue(const struct flr_live *live, struct flr_heap *queue)
{
    struct entry *entry = NULL;
    FOR_EACH_ENTRY (entry, live) {
        if (entry->kind != FLR_KIND_ZONE_END) {
            flr_heap_push(queue, (struct flr_heap_item){entry->time_ns, place - size_of(entry)});
        }
    }
}

struct flr_event *flr_live_event(struct flr_live *live, struct flr_heap_item item)
{
    const struct entry *entry = entry_at(live, item.index);
    unpack_body(live, entry->body, entry->body_bytes);
    live->event.time_ns = entry->time_ns;
    live->event.thread = entry->thread;
    live->event.carried = true;
    live->event.uncertain = (entry->flags & UNCERTAIN) != 0;
    return &live->event;
}
