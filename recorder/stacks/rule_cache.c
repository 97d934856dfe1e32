#include "recorder/stacks/rule_cache.h"

#include "runtime/base/system.h"

enum {
    PAGE_BYTES = 4096, /* the smallest */
    SET_BITS = 11,
    WAYS = 4 /* the newest first; a set fills one cache line */
};

static _Alignas(PAGE_BYTES) struct entry {
    _Atomic uint64_t check;
    _Atomic uint64_t value;
} sets[1 << SET_BITS][WAYS];

static uint64_t check_of(uint64_t key, uint64_t value)
{
    return key ^ flr_scatter(value ^ value >> 32);
}

uint64_t flr_cache_get(uint64_t key)
{
    const struct entry *set = sets[key >> (64 - SET_BITS)];
    for (int way = 0; way < WAYS; way++) {
        uint64_t value = FLR_PEEK(&set[way].value);
        if (FLR_PEEK(&set[way].check) == check_of(key, value)) {
            return value;
        }
    }
    return 0;
}

void flr_cache_put(uint64_t key, uint64_t value)
{
    struct entry *set = sets[key >> (64 - SET_BITS)];
    for (int way = WAYS - 1; way > 0; way--) {
        FLR_POKE(&set[way].check, FLR_PEEK(&set[way - 1].check));
        FLR_POKE(&set[way].value, FLR_PEEK(&set[way - 1].value));
    }
    FLR_POKE(&set[0].check, check_of(key, value));
    FLR_POKE(&set[0].value, value);
}

void flr_cache_prefault(void)
{
    for (size_t set = 0; set < sizeof sets / sizeof *sets; set += PAGE_BYTES / sizeof *sets) {
        atomic_fetch_or_explicit(&sets[set][0].value, 0, memory_order_relaxed);
    }
}
