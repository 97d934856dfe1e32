/* hash.h: xxHash, compiled in, so that the crash path makes no call into another library. */
#ifndef FLR_RUNTIME_HASH_H
#define FLR_RUNTIME_HASH_H

#include <stddef.h>
#include <stdint.h>

uint64_t flr_hash(const void *bytes, size_t size, uint64_t seed);

#endif
