/* bars.h: all that the page draws in a lane, seen as one kind of thing and laid out in rows.
 * Invariant: the bars of a row are in order of time and do not overlap, so the page finds them by
 * binary search. The numbers of kinds and flags are also in page/data/bars.js. */
#ifndef FLR_ANALYZER_OUTPUT_REPORT_BARS_H
#define FLR_ANALYZER_OUTPUT_REPORT_BARS_H

#include "analyzer/timeline/timeline.h"

/* Holds come before the waits that refer to them. */
enum bar_kind {
    BAR_ZONE,
    BAR_HOLD,
    BAR_WAIT,
    BAR_FLOW,
    BAR_MESSAGE,
    BAR_SAMPLE,
    BAR_KIND_COUNT
};

/* Beside those of enum span_flag. */
enum bar_flag {
    BAR_HAS_TEXT = 16,
    BAR_HAS_VALUE = 32,
    BAR_HAS_LINK = 64
};

struct bar {
    uint64_t begin_ns;
    uint64_t end_ns;
    bool has_value;
    uint64_t value; /* a zone's; the id of a lock or flow; a sample's weight */
    uint32_t lane;
    struct site site;
    uint32_t text; /* or NO_NAME */
    uint32_t link; /* a wait's hold or a sample's frame; or NO_INDEX */
    uint8_t flags; /* of enum span_flag */
};

size_t bar_count(const struct timeline *timeline, enum bar_kind kind);
void find_bar(const struct timeline *timeline, enum bar_kind kind, size_t index, struct bar *bar);

struct bar_row {
    uint32_t lane;
    uint32_t count;
    uint32_t first; /* the indexes of bars */
    uint32_t last;
};

struct arrangement {
    struct arena *arena;
    ARRAY_OF(struct bar_row) rows; /* a lane's are from the top down */
    uint32_t *next;                /* for each bar, the one after it in its row */
};

/* Leaves out the bars that end before `since_ns`. */
struct arrangement arrange_bars(struct arena *arena, const struct timeline *timeline,
                                enum bar_kind kind, uint64_t since_ns);

#endif
