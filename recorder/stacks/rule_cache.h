/* rule_cache.h: what the unwinder has learnt about addresses, a word for each, shared by all walks.
 * A key includes its module's identity, so nothing needs to be forgotten when one is unloaded.
 * Invariant: an entry holds its key only as mixed with its value, so a torn entry matches no key.
 * Context: any thread, async-signal-safe, with no lock. */
#ifndef FLR_STACKS_RULE_CACHE_H
#define FLR_STACKS_RULE_CACHE_H

#include "runtime/base/hash.h"

enum flr_cached_fact {
    FLR_CACHED_RULE_AT_RETURN,
    FLR_CACHED_RULE_AT_INSTRUCTION,
    FLR_CACHED_CALLEE,
    FLR_CACHED_EH_FRAME
};

static inline uint64_t flr_cache_key(uint64_t identity, uint64_t address, enum flr_cached_fact fact)
{
    return flr_scatter(address) + identity + flr_scatter((uint64_t)fact << 56);
}

/* 0 if nothing is known. */
uint64_t flr_cache_get(uint64_t key);
void flr_cache_put(uint64_t key, uint64_t value);

/* Takes the page faults that a walk on another thread would, also those that follow a fork. */
void flr_cache_prefault(void);

#endif
