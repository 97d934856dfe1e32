/* sample_kinds.h: each kind of sample has a weight of its own unit, so kinds are never added up. */
#ifndef FLR_ANALYZER_ANALYSES_SAMPLE_KINDS_H
#define FLR_ANALYZER_ANALYSES_SAMPLE_KINDS_H

#include "analyzer/support/text.h"

#define DEFAULT_SAMPLE_KIND "manual"

/* Kinds are shown in this order, with those that measure time first. Unknown ones tie for last.
 * The page has the same list, in data/statistics.js. */
static inline uint32_t sample_kind_rank(struct flr_text kind)
{
    const char *kinds = "cpu wall hardware context-switch manual";
    uint32_t rank = 0;
    for (struct flr_text known; take_listed_word(&kinds, &known) && !text_equal(known, kind);) {
        rank++;
    }
    return rank;
}

#endif
