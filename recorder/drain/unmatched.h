/* unmatched.h: the records of one chunk that may change the open state, kept until the chunk is
 * committed. A zone or a lock's hold that begins and ends within the chunk has its records removed
 * again, and a flow replaces the one before, so most never reach the open state.
 *
 * Zones, locks and the rest have a list each, so that a zone that ends is mostly the last of its
 * list. An entry is the event's sequence number and thread, and then its record with ns for ticks.
 */
#ifndef FLR_DRAIN_UNMATCHED_H
#define FLR_DRAIN_UNMATCHED_H

#include "recorder/format/open_state.h"
#include "recorder/format/usual_fields.h"
#include "runtime/base/hash.h"

#define FLR_UNMATCHED_WORDS (4 * FLR_BLOCK_WORDS)
#define FLR_UNMATCHED_LOCK_BITS 5
#define FLR_UNMATCHED_LOCKS (1U << FLR_UNMATCHED_LOCK_BITS)
#define FLR_PENDING_ENTRY_WORDS 8

enum flr_unmatched_word {
    FLR_UNMATCHED_SEQ,
    FLR_UNMATCHED_THREAD,
    FLR_UNMATCHED_RECORD,
    FLR_UNMATCHED_NS
};

enum flr_unmatched_family {
    FLR_UNMATCHED_ZONES,
    FLR_UNMATCHED_LOCK_STEPS,
    FLR_UNMATCHED_RELEASES, /* apart, so that no pending step has to be listed ahead of one */
    FLR_UNMATCHED_REST,
    FLR_UNMATCHED_FAMILIES
};

/* Past the size at which it is full, it has room for a block of the shortest records, a name, and
 * the pending steps of locks.
 */
struct flr_unmatched_list {
    uint64_t *end;
    uint64_t words[FLR_UNMATCHED_WORDS + 3 * FLR_BLOCK_WORDS];
};

/* How far the thread has got with a lock. The steps since FLR_LOCK_AT_REST are pending: they are in
 * no list yet, and a release drops them. So it does not matter how the holds of several locks
 * interleave. */
enum flr_lock_progress {
    FLR_LOCK_AT_REST = 1, /* an obtain that is in the list has ended any earlier wait */
    FLR_LOCK_AWAITED = 2,
    FLR_LOCK_HELD = 4,
    FLR_LOCK_PROGRESS_MASK = 7
};

struct flr_unmatched {
    uint64_t *floor;     /* zones' entries below this stay */
    uint64_t *last_flow; /* NULL, unless it is the last of the rest */
    /* These three go by a hash of the lock. */
    uint64_t pending_places;             /* a bit for each wait and obtain in `pending` */
    uint64_t locks[FLR_UNMATCHED_LOCKS]; /* its id, whether it is shared, and its progress; or 0 */
    uint64_t pending[2 * FLR_UNMATCHED_LOCKS][FLR_PENDING_ENTRY_WORDS];
    struct flr_unmatched_list lists[FLR_UNMATCHED_FAMILIES];
};

void flr_unmatched_reset(struct flr_unmatched *unmatched);

/* While it is not, a block's records fit. */
bool flr_unmatched_is_full(const struct flr_unmatched *unmatched);

/* An event, as the packer has it in hand. */
struct flr_packed_record {
    const uint64_t *words;
    size_t size;
    uint64_t seq;
    uint64_t thread;
    uint64_t ns;
};

FLR_SPECIALIZED void flr_unmatched_write(uint64_t *entry, struct flr_packed_record record)
{
    entry[FLR_UNMATCHED_SEQ] = record.seq;
    entry[FLR_UNMATCHED_THREAD] = record.thread;
    entry[FLR_UNMATCHED_RECORD] = record.words[0];
    entry[FLR_UNMATCHED_NS] = record.ns;
    /* Records are short, and gcc would make a call of a plain copy. */
#pragma GCC unroll 3
    for (size_t word = FLR_SHORT_RECORD_WORDS; word < record.size; word++) {
        entry[FLR_UNMATCHED_RECORD + word] = ((const volatile uint64_t *)record.words)[word];
    }
}

/* Returns the entry. */
FLR_SPECIALIZED uint64_t *flr_unmatched_append(struct flr_unmatched *unmatched,
                                               enum flr_unmatched_family family,
                                               struct flr_packed_record record)
{
    uint64_t *entry = unmatched->lists[family].end;
    unmatched->lists[family].end = entry + FLR_UNMATCHED_RECORD + record.size;
    flr_unmatched_write(entry, record);
    return entry;
}

/* For a zone's end or annotation that is not of the innermost zone, or must stay for another
 * reason. */
FLR_SPECIALIZED void flr_unmatched_pin(struct flr_unmatched *unmatched,
                                       struct flr_packed_record record)
{
    flr_unmatched_append(unmatched, FLR_UNMATCHED_ZONES, record);
    unmatched->floor = unmatched->lists[FLR_UNMATCHED_ZONES].end;
}

/* Moves the pending steps into their list. Call it before a chunk's entries are read. */
void flr_unmatched_list_pending(struct flr_unmatched *unmatched);

/* For an event of a lock that has to stay. */
FLR_SPECIALIZED void flr_unmatched_pin_lock_event(struct flr_unmatched *unmatched,
                                                  struct flr_packed_record record)
{
    flr_unmatched_list_pending(unmatched);
    flr_unmatched_append(unmatched, FLR_UNMATCHED_LOCK_STEPS, record);
}

/* A fiber's steps always stay, since its earlier ones may be on another track. */
FLR_SPECIALIZED void flr_unmatched_keep_lock_step(struct flr_unmatched *unmatched,
                                                  struct flr_packed_record record,
                                                  enum flr_kind kind, uint64_t id)
{
    unsigned steps = kind - FLR_KIND_LOCK_WAIT;
    enum flr_lock_step step = (enum flr_lock_step)(steps % FLR_LOCK_STEPS);
    unsigned place = (unsigned)(flr_scatter(id) >> (64 - FLR_UNMATCHED_LOCK_BITS));
    uint64_t *known = &unmatched->locks[place];
    uint64_t lock = (id << 1 | steps / FLR_LOCK_STEPS) * (FLR_LOCK_PROGRESS_MASK + 1);
    uint64_t progress = *known ^ lock;
    bool is_thread = record.thread < FLR_FIRST_FIBER;
    bool follows = step == FLR_STEP_RELEASE
                       ? progress == FLR_LOCK_HELD
                       : progress == FLR_LOCK_AT_REST ||
                             (step == FLR_STEP_OBTAIN && progress == FLR_LOCK_AWAITED);
    if (__builtin_expect(!follows || !is_thread ||
                             FLR_UNMATCHED_RECORD + record.size > FLR_PENDING_ENTRY_WORDS,
                         0)) {
        if (is_thread && step == FLR_STEP_RELEASE) {
            flr_unmatched_append(unmatched, FLR_UNMATCHED_RELEASES, record);
            return;
        }
        flr_unmatched_pin_lock_event(unmatched, record);
        if (is_thread) {
            *known = step == FLR_STEP_OBTAIN ? lock | FLR_LOCK_AT_REST : 0;
        }
    } else if (step == FLR_STEP_RELEASE) {
        unmatched->pending_places &= ~(UINT64_C(3) << 2 * place);
        *known = lock | FLR_LOCK_AT_REST;
    } else {
        unmatched->pending_places |= FLR_BIT(2 * place + step);
        flr_unmatched_write(unmatched->pending[2 * place + step], record);
        *known = lock | (step == FLR_STEP_WAIT ? FLR_LOCK_AWAITED : FLR_LOCK_HELD);
    }
}

FLR_SPECIALIZED void flr_unmatched_keep_other(struct flr_unmatched *unmatched,
                                              struct flr_packed_record record, bool is_flow)
{
    if (is_flow && unmatched->last_flow &&
        unmatched->last_flow[FLR_UNMATCHED_THREAD] == record.thread) {
        unmatched->lists[FLR_UNMATCHED_REST].end = unmatched->last_flow;
    }
    uint64_t *entry = flr_unmatched_append(unmatched, FLR_UNMATCHED_REST, record);
    unmatched->last_flow = is_flow ? entry : NULL;
}

/* Reads an entry of a chunk of `track`, and returns the next. */
const uint64_t *flr_unmatched_read(const uint64_t *entry, uint32_t track, struct flr_event *event);

/* All zero at first. */
struct flr_unmatched_walk {
    size_t at[FLR_UNMATCHED_FAMILIES];
};

/* Gives all entries as events, in the order that they were recorded. False at the end. */
bool flr_unmatched_next(const struct flr_unmatched *unmatched, const struct flr_chunk *chunk,
                        struct flr_unmatched_walk *walk, struct flr_event *event);

#endif
