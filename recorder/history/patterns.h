/* patterns.h: tells which texts that were made at run time are of one kind, as a site would.
 *
 * A text's pattern has each word that is common after the same words before it, and a blank for
 * each other word and each number. So "sent 12 to ann" and "sent 7 to bob" have one pattern while
 * they are frequent, and "sent 7 too late" or "disk full" among them has another. A word or a
 * pattern is common if it comes more than four times a second.
 * Context: async-signal-safe; the texts are untrusted. */
#ifndef FLR_HISTORY_PATTERNS_H
#define FLR_HISTORY_PATTERNS_H

#include "recorder/history/table.h"
#include "runtime/vocabulary.h"

#define FLR_MOST_PATTERN_WORDS 48 /* any later ones make no difference */

/* A word in its place, a whole pattern, or a text that was unusual. */
struct flr_pattern_entry {
    uint64_t key;
    uint64_t due_ns; /* as in rate.h */
};

#define FLR_TEMPLATES 8

/* A text of a flood, as the runs of bytes between its numbers that vary, each after its length. The
 * next few that match it are of its kind, and are spared the counting of their words. */
struct flr_template {
    uint64_t key;
    uint64_t until_ns;
    uint8_t uses_left;
    uint8_t length;
    uint8_t bytes[174];
};

/* All zero at first, but for the table. */
struct flr_patterns {
    struct flr_table table;
    uint64_t swept_ns;
    uint64_t random;
    /* Of all rare texts that are new, and of those that are known, by their common words. */
    uint64_t rare_due_ns[2][FLR_MOST_PATTERN_WORDS + 1];
    struct flr_template templates[FLR_TEMPLATES];
    unsigned newest_template;
};

/* Texts of one key are of one kind. */
struct flr_pattern {
    uint64_t key;
    bool is_unusual; /* it is known to be no part of a flood, and the key is of its very words */
    bool is_apart;   /* it is unusual, and such texts with just as many common words are few */
};

/* Counts the text too. */
struct flr_pattern flr_pattern_of(struct flr_patterns *patterns, struct flr_text text,
                                  uint64_t time_ns);

#endif
