/* site_use.h: from a caller's flr_site to the event that names it.
 * A site's state is the first word of its BEGIN record, above the generation that it was copied in.
 * Context: async-signal-safe; keeps errno. Pairs: site-state. */
#ifndef FLR_RUNTIME_SITE_USE_H
#define FLR_RUNTIME_SITE_USE_H

#include "runtime/tracks/record.h"

#define FLR_SITE_WORD_SHIFT 32

/* 0 if the site has not been copied in this generation. */
static inline uint32_t flr_site_known_word(const flr_site *site, uint32_t generation)
{
    /* ORDER(site-state) acquire: whoever reads this event can read the site. */
    uint64_t state = __atomic_load_n(&site->state_, __ATOMIC_ACQUIRE);
    return (uint32_t)state == generation ? (uint32_t)(state >> FLR_SITE_WORD_SHIFT) : 0;
}

/* Returns the same word, or 0 if the table is full. */
uint32_t flr_site_copy_in(flr_site *site, const struct flr_runtime *runtime, uint32_t generation);

/* Adds SITE. If it returns false the table is full: add the site's text instead, after any ID. */
bool flr_draft_site(struct flr_draft *draft, flr_site *site, const struct flr_runtime *runtime);
void flr_draft_site_text(struct flr_draft *draft, const flr_site *site);

#endif
