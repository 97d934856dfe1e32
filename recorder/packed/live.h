/* live.h: the events that are still true: names of live threads, and open zones with their latest
 * text, value, colour and name. The drainer folds every event into it and writes it out as each
 * checkpoint. The decoder reads one back, and folds on up to the start of the window.
 * Invariants: entries lie in the order that they were added; their size is capped, and whatever is
 *   left out for that reason is counted. Context: async-signal-safe; one thread. */
#ifndef FLR_PACKED_LIVE_H
#define FLR_PACKED_LIVE_H

#include "recorder/packed/chunk.h"
#include "recorder/packed/heap.h"
#include "runtime/track.h"

#define FLR_MAX_LIVE_BYTES FLR_MIB
#define FLR_MAX_LIVE_ENTRIES (FLR_MAX_LIVE_BYTES / 32)
#define FLR_LIVE_SLOTS (4 * FLR_MAX_LIVE_ENTRIES)

/* Names and open things have half the budget each, so that a leak of one cannot crowd out the
 * other. */
enum flr_live_share {
    FLR_LIVE_NAMES,
    FLR_LIVE_OPEN,
    FLR_LIVE_SHARES
};

struct flr_live {
    size_t share_bytes; /* the cap on each share */
    size_t held_bytes[FLR_LIVE_SHARES];
    size_t used_bytes; /* of `arena`, with entries that have been dropped */
    uint32_t adds_until_shed;
    uint64_t left_out;
    uint64_t unsure_until_ns; /* a zone begun up to then may have an end that is lost or left out */
    uint32_t slots[FLR_LIVE_SLOTS];          /* a hash index: 1 + an entry's offset, or 0 */
    uint32_t bytes_by_track[FLR_MAX_TRACKS]; /* these two are scratch */
    uint32_t passed_by_track[FLR_MAX_TRACKS];
    struct flr_field_history history;
    struct flr_event event;
    alignas(8) uint8_t arena[2 * FLR_MAX_LIVE_BYTES];
};

/* The cap on the entries, and so on their packed form, for a flight buffer of this size. */
size_t flr_live_budget(uint64_t buffer_bytes);

/* With `zeroed`, the caller vouches that the memory is all zero, and less of it is touched. */
void flr_live_init(struct flr_live *live, uint64_t buffer_bytes, bool zeroed);

/* Whether events of this kind can change what is true. */
bool flr_live_cares_about(enum flr_kind kind);

/* Whether events of this kind say something about an open zone. */
bool flr_annotates_zone(enum flr_kind kind);

void flr_live_apply(struct flr_live *live, uint32_t track, const struct flr_event *event);

/* Events of `track` were lost, up to `until_ns`: marks as uncertain what they may have closed. */
void flr_live_doubt(struct flr_live *live, uint32_t track, enum flr_loss cause,
                    const struct flr_tally *tally, uint64_t until_ns);

void flr_live_end_thread(struct flr_live *live, uint32_t track);

/* An end that came before its begin is remembered, so that the begin leaves no phantom. Call this
 * once every begin older than `ns` has been applied. */
void flr_live_forget_early_ends(struct flr_live *live, uint64_t ns);

void flr_put_live(struct flr_bytes *bytes, const struct flr_live *live);
void flr_get_live(struct flr_cursor *cursor, struct flr_live *live);

/* Queues the events to carry into a dump. `queue` is empty, with room for FLR_MAX_LIVE_ENTRIES. */
void flr_live_queue(const struct flr_live *live, struct flr_heap *queue);

/* The event that an item of that queue stands for. It lasts until the next call. */
struct flr_event *flr_live_event(struct flr_live *live, struct flr_heap_item item);

#endif
