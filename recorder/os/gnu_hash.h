/* gnu_hash.h: ELF's DT_GNU_HASH table. The header is followed by the Bloom filter's 64-bit words,
 * the buckets, and a link for each hashed symbol, whose lowest bit ends a chain. */
#ifndef FLR_OS_GNU_HASH_H
#define FLR_OS_GNU_HASH_H

#include <stdint.h>

struct flr_gnu_hash_header {
    uint32_t buckets;
    uint32_t first_hashed;
    uint32_t bloom_words;
    uint32_t bloom_shift;
};

static inline uint32_t flr_gnu_hash(const char *name)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++) {
        hash = hash * 33 + (unsigned char)*at;
    }
    return hash;
}

#endif
