/* journal.h: all that the history keeps, as entries in the order that they were made.
 *
 * An entry is a head and then either a series of totals, or an item: the rows of one zone, frame,
 * wait, hold or lone event. An item is its thread, and for each row how long before the item's end
 * it was, its thread XOR that one, and its fields. Context: async-signal-safe; a journal that was
 * loaded from a region is untrusted. */
#ifndef FLR_HISTORY_JOURNAL_H
#define FLR_HISTORY_JOURNAL_H

#include "recorder/format/fields.h"
#include "recorder/format/totals.h"
#include "runtime/base/system.h"

/* What a source is of. Classes share the room equally, so that a flood of names or locks leaves the
 * sites theirs. */
enum flr_class {
    FLR_CLASS_ZONE = FLR_TOTAL_ZONE, /* at a site */
    FLR_CLASS_FRAME = FLR_TOTAL_FRAME,
    FLR_CLASS_WAIT = FLR_TOTAL_WAIT,
    FLR_CLASS_HOLD = FLR_TOTAL_HOLD,
    FLR_CLASS_PLOT = FLR_TOTAL_PLOT,
    FLR_CLASS_NAMED_ZONE,
    FLR_CLASS_OTHER,
    FLR_CLASS_MESSAGE,
    FLR_CLASSES
};

/* FLR_TOTAL_KINDS if it has no totals. */
static inline enum flr_total_kind flr_total_kind_of(enum flr_class class)
{
    return class == FLR_CLASS_NAMED_ZONE ? FLR_TOTAL_ZONE
                                         : (enum flr_total_kind)flr_min(class, FLR_TOTAL_KINDS);
}

/* The bits of an entry's `flags` above its class. */
enum flr_journal_flag {
    FLR_IS_SERIES = FLR_CLASSES,
    FLR_IS_CHOSEN = 0x80, /* only while the journal is thinned */

    FLR_IS_OUTLIER = 0x10,  /* an item that is long for its source */
    FLR_IS_QUIET = 0x20,    /* an item of a source that was quiet, and has lost none since */
    FLR_IS_OF_CROWD = 0x40, /* an item of a source that is so */

    FLR_IS_CROWD_SERIES = 0x10, /* a series of such a source */
    FLR_IS_MERGED = 0x20,       /* a series that has been through a merge */
    FLR_IS_FOLDED = 0x40        /* a series that is to become part of its kind's "others" */
};

struct flr_journal_head {
    uint16_t size; /* with this head */
    uint8_t flags;
    uint8_t score;   /* of an item's length, or of a series' weight */
    uint32_t source; /* the upper half of its key */
    uint64_t end_ns; /* of an item; a series has its whole key here */
};

#define FLR_MOST_ENTRY_BYTES (12 * FLR_KIB)
#define FLR_JOURNAL_OFFSET_BITS 24

struct flr_journal {
    uint8_t *entries;
    uint8_t *scratch; /* as large as those, and then some */
    uint64_t *keys;   /* for sorting, with as many again after them */
    size_t used;
    size_t count;
    size_t capacity; /* what has memory */
    size_t limit;
    bool is_budgeted;
    bool was_rewritten; /* since the user cleared this, it has changed other than by growing */
};

/* A multiple of 64. */
size_t flr_journal_bytes(size_t limit);
void flr_journal_init(struct flr_journal *journal, void *memory, size_t limit, bool is_budgeted);

/* Doubles the capacity, up to the limit. False if it stays as it is. */
bool flr_journal_grow(struct flr_journal *journal);

/* The bytes that are taken. An entry counts as a certain size at least, which bounds their number.
 */
size_t flr_journal_load(const struct flr_journal *journal);
size_t flr_entry_load(struct flr_journal_head head);

/* False, with nothing done, if it does not fit. */
bool flr_journal_append(struct flr_journal *journal, const uint8_t *entry);

/* Takes so many bytes at `entries` as the journal. False, and it is empty, if they make no sense.
 */
bool flr_journal_adopt(struct flr_journal *journal, size_t size);

static inline struct flr_journal_head flr_head_at(const uint8_t *entry)
{
    struct flr_journal_head head;
    memcpy(&head, entry, sizeof head);
    return head;
}

static inline void flr_set_head(uint8_t *entry, struct flr_journal_head head)
{
    memcpy(entry, &head, sizeof head);
}

static inline struct flr_cursor flr_body_of(const uint8_t *entry)
{
    return flr_cursor_over(entry + sizeof(struct flr_journal_head),
                           flr_head_at(entry).size - sizeof(struct flr_journal_head));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared */
#define FLR_FOR_EACH_ENTRY(entry, journal)                                                   \
    for (uint8_t *entry = (journal)->entries, *end_ = entry + (journal)->used; entry < end_; \
         entry += flr_head_at(entry).size)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Removes the entries that lack FLR_IS_CHOSEN, and takes it off the others. */
void flr_journal_keep_chosen(struct flr_journal *journal);

/* The bits above an entry's offset say where it goes, and equal ones stay in order. */
static inline uint64_t flr_sort_key(const struct flr_journal *journal, const uint8_t *entry,
                                    uint64_t upper)
{
    return upper >> FLR_JOURNAL_OFFSET_BITS << FLR_JOURNAL_OFFSET_BITS |
           (uint64_t)(entry - journal->entries);
}

static inline uint8_t *flr_entry_of(const struct flr_journal *journal, uint64_t sort_key)
{
    return journal->entries + sort_key % FLR_BIT(FLR_JOURNAL_OFFSET_BITS);
}

/* Sorts the first `count` of `keys`. The room after them is free again afterwards. */
void flr_journal_sort(struct flr_journal *journal, size_t count);

#endif
