/* shelf.h: picks which of a folder's files to give up, in fixed memory.
 *
 * Routine stops go first, then requests, hangs and kills. Deadlocks and crashes come last, and
 * share the room: the more numerous kind gives way. Within a kind the oldest go first, but its very
 * first file, which shows how the trouble began, goes last. The newest of each kind always stays,
 * and so does the first of each kind of failure and of the worthiest kind present.
 * Context: async-signal-safe. */
#ifndef FLR_DUMP_SHELF_H
#define FLR_DUMP_SHELF_H

#include "recorder/dump/worth.h"
#include "recorder/host/folder.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define FLR_SHELF_PLACES 128

struct flr_amount {
    uint64_t files;
    uint64_t bytes;
};

/* Times are in any one unit. */
struct flr_span {
    uint64_t since; /* a file whose span begins before its kind's first has ended stays too */
    uint64_t until; /* this gives the order */
};

struct flr_shelved {
    struct flr_span span;
    uint64_t bytes;
    char name[NAME_MAX + 1];
};

/* The files of one worth. */
struct flr_shelf_kind {
    uint64_t files; /* also those that have no place below */
    size_t listed;
    struct flr_shelved oldest[FLR_SHELF_PLACES]; /* in order */
};

struct flr_shelf {
    struct flr_folder folder;
    struct flr_amount total;
    struct flr_shelf_kind kinds[FLR_WORTHS];
};

/* Empties the shelf, and starts its open folder's listing again. */
void flr_shelf_restart(struct flr_shelf *shelf);
void flr_shelf_add(struct flr_shelf *shelf, const char *name, enum flr_worth worth,
                   struct flr_span span, uint64_t bytes);

/* Whether every file that was added has a place. */
bool flr_shelf_lists_all(const struct flr_shelf *shelf);

static inline bool flr_is_within(struct flr_amount amount, struct flr_amount limits)
{
    return amount.files <= limits.files && amount.bytes <= limits.bytes;
}

/* Removes listed files until the total is within the limits, and returns how many. Each gets a line
 * on stderr: "removed PATH/NAME, WHAT of WORTH, WHY". Restart the shelf before any other use. */
struct flr_trim {
    struct flr_amount limits;
    const char *path; /* of the folder */
    const char *what;
    const char *why;
};

size_t flr_shelf_trim(struct flr_shelf *shelf, const struct flr_trim *trim);

#endif
