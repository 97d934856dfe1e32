/* heap_points.h: which allocations `run --heap` samples, and which live blocks it has sampled.
 *
 * The bytes that a thread allocates are cut into stretches, each with one point at a random place.
 * A block with a point in it is sampled, and stands for that stretch. So the estimates have no
 * bias, whatever the pattern of sizes, and however the length of a stretch changes.
 * Context: inside the program's own calls to its allocator; takes no lock; may change errno. */
#ifndef FLR_PRELOAD_HEAP_POINTS_H
#define FLR_PRELOAD_HEAP_POINTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FLR_SHORTEST_STRETCH (UINT64_C(64) * 1024)
#define FLR_SAMPLED_COUNTS (1U << 17)

#pragma GCC visibility push(hidden)

extern _Thread_local uint64_t flr_bytes_to_point __attribute__((tls_model("initial-exec")));

/* How many sampled blocks are live, by the low bits of their address. One that has reached its
 * highest value stays there. */
extern _Atomic uint8_t flr_sampled_counts[FLR_SAMPLED_COUNTS];

static inline bool flr_small_block_passes(size_t size)
{
    uint64_t left = 0;
    if (__builtin_expect(__builtin_sub_overflow(flr_bytes_to_point, size, &left), 0)) {
        return false;
    }
    flr_bytes_to_point = left;
    return true;
}

/* The quick way for a block that is not sampled. After false, ask flr_heap_weight. */
static inline bool flr_heap_passes(size_t size)
{
    return __builtin_expect(size < FLR_SHORTEST_STRETCH, 1) && flr_small_block_passes(size);
}

/* The bytes that the thread's next block stands for; 0 if it is not sampled. */
uint64_t flr_heap_weight(size_t size);

/* Not a hash: blocks that lie together share a cache line here, which spares `free` a miss. */
static inline _Atomic uint8_t *flr_sampled_count(const void *block)
{
    return &flr_sampled_counts[(uintptr_t)block / 16 % FLR_SAMPLED_COUNTS];
}

static inline bool flr_may_be_sampled(const void *block)
{
    return atomic_load_explicit(flr_sampled_count(block), memory_order_relaxed) != 0;
}

/* False if there is no room, or the address is held. An exact sample stands for just its block. */
bool flr_remember_sampled(const void *block, size_t size, bool is_exact);
bool flr_forget_sampled(const void *block); /* false if it was not sampled */

/* Holds the address of a large sampled block whose size is close to `size`; else returns NULL.
 * A reallocation may then free it before that is noted: if another thread gets the address
 * meanwhile, it cannot remember it, and so the late free is not taken for that thread's block. */
struct flr_sampled *flr_hold_sampled(const void *block, size_t size);
bool flr_sampled_is_exact(const struct flr_sampled *held);

/* One of these ends the hold. */
void flr_keep_held(struct flr_sampled *held, const void *block);
void flr_forget_held(struct flr_sampled *held, const void *block);

#pragma GCC visibility pop

#endif
