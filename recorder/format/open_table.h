/* open_table.h: the table behind the open state: events by key, in the order that they were added.
 * Its size is capped, and whatever is left out for that reason is counted.
 * Context: async-signal-safe; one thread. */
#ifndef FLR_FORMAT_OPEN_TABLE_H
#define FLR_FORMAT_OPEN_TABLE_H

#include "recorder/format/chunk.h"
#include "recorder/format/heap.h"
#include "runtime/tracks/track.h"

#define FLR_MAX_OPEN_STATE_BYTES FLR_MIB
#define FLR_MAX_OPEN_STATE_ENTRIES (FLR_MAX_OPEN_STATE_BYTES / 32)
#define FLR_OPEN_STATE_SLOTS (4 * FLR_MAX_OPEN_STATE_ENTRIES)

#define FLR_ANNOTATION_KINDS 4 /* from FLR_KIND_ZONE_TEXT on */
#define FLR_MOST_ANNOTATIONS_OF_A_KIND 64

/* How many of them a zone keeps: the last, and before it the first ones. A name or a colour
 * replaces the one before. */
static inline unsigned flr_most_annotations(enum flr_kind kind)
{
    return kind == FLR_KIND_ZONE_TEXT || kind == FLR_KIND_ZONE_VALUE
               ? FLR_MOST_ANNOTATIONS_OF_A_KIND
               : 1;
}

/* Each has half the budget, so that a leak of one cannot crowd out the other. */
enum flr_open_state_share {
    FLR_OPEN_STATE_NAMES,
    FLR_OPEN_STATE_OPEN,
    FLR_OPEN_STATE_SHARES
};

enum flr_entry_flag {
    FLR_ENTRY_UNCERTAIN = 1,
    FLR_ENTRY_IS_ANNOTATED = 2, /* a zone, whose annotations go when it does */
    /* It has no event: it marks a close that came first, and cancels the opening when that comes.
     */
    FLR_ENTRY_CLOSED = 4,
    FLR_ENTRY_DROPPED = 8
};

struct flr_open_state_key {
    enum flr_kind kind;
    uint64_t subject;
};

struct flr_open_state_entry {
    uint64_t subject;
    uint64_t time_ns;
    uint64_t thread;
    uint32_t slot;
    uint16_t track;
    uint16_t body_bytes;
    uint8_t kind;
    uint8_t flags;
    uint8_t annotations[FLR_ANNOTATION_KINDS]; /* of a zone: the places that each kind has used */
    alignas(8) uint8_t body[];                 /* the event's packed fields */
};

/* A zone's entry with both of these stands for a begin that is still on its way from another track.
 * It holds the annotations that came first, and cancels nothing. */
#define FLR_ENTRY_EXPECTED (FLR_ENTRY_CLOSED | FLR_ENTRY_UNCERTAIN)

static inline bool flr_is_early_end(const struct flr_open_state_entry *zone)
{
    return zone && (zone->flags & FLR_ENTRY_EXPECTED) == FLR_ENTRY_CLOSED;
}

#define FLR_LOCK_SIGHTINGS 256

/* What has been seen of one lock, for hand_overs.h. A time is 0 if there was no such event. */
struct flr_lock_sighting {
    uint64_t key;
    uint64_t renewed_ns; /* earlier events were of another lock with this key */
    uint64_t first_obtain_ns;
    uint64_t freed_ns;      /* by its holder, if no obtain has been seen since */
    uint64_t last_stray_ns; /* of a release by a thread that had no hold */
    uint32_t freeing_thread;
    uint32_t stray_thread;
    uint32_t stray_track;
};

struct flr_open_state {
    size_t share_bytes; /* the cap on each share */
    size_t held_bytes[FLR_OPEN_STATE_SHARES];
    size_t used_bytes; /* of `arena`, with entries that have been dropped */
    uint32_t adds_until_shed;
    uint64_t left_out;
    uint64_t unsure_until_ns; /* what opened up to then may have a close that is lost or left out */

    /* These three are not in a checkpoint. */
    uint64_t holds_missing_ns; /* up to then, a hold may have gone unnoticed */
    uint32_t hand_overs;       /* that have been noted */
    struct flr_lock_sighting sightings[FLR_LOCK_SIGHTINGS];

    uint32_t slots[FLR_OPEN_STATE_SLOTS];    /* a hash index: 1 + an entry's offset, or 0 */
    uint32_t bytes_by_track[FLR_MAX_TRACKS]; /* these two are scratch */
    uint32_t passed_by_track[FLR_MAX_TRACKS];
    struct flr_field_context context;
    struct flr_event event;
    alignas(8) uint8_t arena[2 * FLR_MAX_OPEN_STATE_BYTES];
};

static inline void flr_note_missing_holds(struct flr_open_state *open_state, uint64_t until_ns)
{
    open_state->holds_missing_ns = flr_max(open_state->holds_missing_ns, until_ns);
}

/* The cap on the entries, and so on their packed form, for a flight buffer of this size. */
size_t flr_open_state_budget(uint64_t buffer_bytes);

/* With `zeroed`, the caller vouches that the memory is all zero, and less of it is touched. */
void flr_open_state_init(struct flr_open_state *open_state, uint64_t buffer_bytes, bool zeroed);

/* Sheds what a smaller buffer has no budget for. */
void flr_open_state_shrink(struct flr_open_state *open_state, uint64_t buffer_bytes);

/* Entries move when one is added, so a pointer lasts only until then. */
struct flr_open_state_entry *flr_open_state_find(const struct flr_open_state *open_state,
                                                 struct flr_open_state_key key);
struct flr_open_state_entry *flr_open_state_next_entry(const struct flr_open_state *open_state,
                                                       size_t *place);

#define FOR_EACH_ENTRY(entry, open_state) \
    for (size_t place = 0; ((entry) = flr_open_state_next_entry(open_state, &place)) != NULL;)

/* Replaces whatever has this key. NULL if there is no room. */
struct flr_open_state_entry *flr_open_state_put(struct flr_open_state *open_state,
                                                struct flr_open_state_key key, uint32_t track,
                                                const struct flr_event *event, bool closed);

/* Whether what is open takes under half of its room, so that there is some for what matters less.
 */
bool flr_open_state_is_roomy(const struct flr_open_state *open_state);

/* Replaces an expected zone's entry with its begin. The annotations stay. */
struct flr_open_state_entry *flr_open_state_fulfil(struct flr_open_state *open_state,
                                                   struct flr_open_state_entry *expected,
                                                   uint32_t track, const struct flr_event *begin);

/* Adds one to a zone, as far as there is room. */
void flr_open_state_annotate(struct flr_open_state *open_state, struct flr_open_state_entry *zone,
                             uint32_t track, const struct flr_event *annotation);

/* All zero at first. */
struct flr_annotation_walk {
    unsigned kind_index;
    unsigned place;
};

/* Gives a zone's annotations, each kind's in order. NULL at the end. */
struct flr_open_state_entry *flr_open_state_next_annotation(const struct flr_open_state *open_state,
                                                            const struct flr_open_state_entry *zone,
                                                            struct flr_annotation_walk *walk);

/* Takes NULL too. Returns how many entries went. */
uint32_t flr_open_state_drop(struct flr_open_state *open_state, struct flr_open_state_entry *entry);

/* Drops the annotations of zones whose begins have not come, so that no dump holds them. */
void flr_open_state_forget_early_annotations(struct flr_open_state *open_state);

/* Drops the closes before `ns`. Call it once every event older than that has been applied. */
void flr_open_state_forget_closes(struct flr_open_state *open_state, uint64_t ns);

void flr_put_open_state(struct flr_bytes *bytes, const struct flr_open_state *open_state);
void flr_get_open_state(struct flr_cursor *cursor, struct flr_open_state *open_state);

void flr_open_state_unpack(struct flr_open_state *open_state,
                           const struct flr_open_state_entry *entry, struct flr_event *event);

/* Queues the events to carry into a dump. `queue` is empty, with room for
 * FLR_MAX_OPEN_STATE_ENTRIES. */
void flr_open_state_queue(const struct flr_open_state *open_state, struct flr_heap *queue);

/* The event that an item of that queue stands for. It lasts until the next call. */
struct flr_event *flr_open_state_event(struct flr_open_state *open_state,
                                       struct flr_heap_item item);

#endif
