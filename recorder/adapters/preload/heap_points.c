#include "recorder/adapters/preload/heap_points.h"

#include "runtime/base/clock.h"
#include "runtime/base/hash.h"
#include "runtime/base/system.h"
#include "runtime/calls/adapted.h"

#include <time.h>

/* A stretch is the shortest one, doubled as often as the level says. The level rises while a round
 * of samples takes under the first of these, which bounds their cost, and falls past the second. */
#define QUICK_ROUND_NS (400 * FLR_NS_PER_MS)
#define SLOW_ROUND_NS (1600 * FLR_NS_PER_MS)

enum {
    SAMPLES_PER_ROUND = 1024,
    HIGHEST_PACED_LEVEL = 5,
    /* It also rises with the sampled blocks that are live, so that the buckets stay half empty. */
    LIVE_BLOCKS_PER_LEVEL = 8192,
    HIGHEST_LEVEL = 15,
    BUCKET_BITS = 14,
    WAYS = 16,
    /* Sizes are close if they differ by at most this part. */
    CLOSE_PART = 32
};

_Thread_local uint64_t flr_bytes_to_point __attribute__((tls_model("initial-exec")));
_Atomic uint8_t flr_sampled_counts[FLR_SAMPLED_COUNTS];

/* The one that has the next point. A thread starts with one of no bytes. */
static _Thread_local struct {
    uint64_t bytes;
    uint64_t from_point;
} stretch __attribute__((tls_model("initial-exec")));

/* Added to an address. No block begins at the second byte of another. */
#define HELD 1U

struct flr_sampled {
    _Atomic uintptr_t address;           /* or 0; plus HELD during a reallocation */
    _Atomic uint64_t size_and_exactness; /* twice the size, plus 1 if exact */
};

static struct flr_sampled sampled[1 << BUCKET_BITS][WAYS];

/* Threads race for these, which at worst moves the level a round early or late. */
static struct {
    _Atomic uint64_t draws;
    _Atomic uint64_t live_blocks;
    _Atomic uint64_t round_samples;
    _Atomic uint64_t round_start_ns;
    _Atomic uint64_t level;
} pace;

static uint64_t stretch_bytes(void)
{
    uint64_t crowd_level = FLR_PEEK(&pace.live_blocks) / LIVE_BLOCKS_PER_LEVEL;
    return FLR_SHORTEST_STRETCH << flr_min(flr_max(FLR_PEEK(&pace.level), crowd_level),
                                           HIGHEST_LEVEL);
}

/* Where the library was loaded makes one run differ from the next. */
static uint64_t random_word(void)
{
    uint64_t word = flr_scatter(FLR_COUNT(&pace.draws, 1) + (uintptr_t)&pace);
    for (int round = 0; round < 2; round++) {
        word = flr_scatter(word ^ word >> 29);
    }
    return word >> 32;
}

static void keep_pace(void)
{
    struct timespec now;
    if (!flr_may_call_kernel_() || clock_gettime(CLOCK_MONOTONIC, &now) != 0) {
        return;
    }
    uint64_t now_ns = (uint64_t)now.tv_sec * FLR_NS_PER_S + (uint64_t)now.tv_nsec;
    uint64_t round_ns = flr_excess(now_ns, FLR_PEEK(&pace.round_start_ns));
    if (FLR_COUNT(&pace.round_samples, 1) < SAMPLES_PER_ROUND && round_ns < SLOW_ROUND_NS) {
        return;
    }
    FLR_POKE(&pace.round_samples, 0);
    FLR_POKE(&pace.round_start_ns, now_ns);
    uint64_t level = FLR_PEEK(&pace.level);
    FLR_POKE(&pace.level, round_ns < QUICK_ROUND_NS ? flr_min(level + 1, HIGHEST_PACED_LEVEL)
                                                    : flr_excess(level, round_ns / SLOW_ROUND_NS));
}

static uint64_t pass_points(size_t size, uint64_t next_bytes)
{
    uint64_t weight = 0;
    uint64_t to_point = flr_bytes_to_point;
    while (to_point < size) {
        uint64_t offset = random_word() & (next_bytes - 1);
        weight += stretch.bytes;
        to_point += stretch.from_point + offset;
        stretch.bytes = next_bytes;
        stretch.from_point = next_bytes - offset;
    }
    flr_bytes_to_point = to_point - size;
    return weight;
}

/* A block as large as a stretch stands for itself, and is in none. */
uint64_t flr_heap_weight(size_t size)
{
    uint64_t bytes = stretch_bytes();
    uint64_t weight = size >= bytes ? size : pass_points(size, bytes);
    if (weight != 0) {
        keep_pace();
    }
    return weight;
}

/* Relaxed is enough to find a block: whoever frees or resizes it was handed it after its
 * allocation, and whoever gets its address next does so through the allocator. */
static struct flr_sampled *find(const void *block, uintptr_t address)
{
    struct flr_sampled *bucket = sampled[flr_scatter((uintptr_t)block) >> (64 - BUCKET_BITS)];
    for (size_t way = 0; way < WAYS; way++) {
        if (FLR_PEEK(&bucket[way].address) == address) {
            return &bucket[way];
        }
    }
    return NULL;
}

/* A free entry is the only kind that two threads can want. */
static struct flr_sampled *claim(const void *block)
{
    struct flr_sampled *entry = NULL;
    while ((entry = find(block, 0)) &&
           !atomic_compare_exchange_strong(&entry->address, &(uintptr_t){0}, (uintptr_t)block)) {
    }
    return entry;
}

static void count_live(const void *block, int change)
{
    _Atomic uint8_t *count = flr_sampled_count(block);
    uint8_t seen = FLR_PEEK(count);
    while (seen != UINT8_MAX &&
           !atomic_compare_exchange_weak(count, &seen, (uint8_t)(seen + change))) {
    }
    FLR_COUNT(&pace.live_blocks, (uint64_t)change);
}

bool flr_remember_sampled(const void *block, size_t size, bool is_exact)
{
    /* The address is still there if its last block was freed in a way that is not seen. */
    flr_forget_sampled(block);
    struct flr_sampled *entry = find(block, (uintptr_t)block + HELD) ? NULL : claim(block);
    if (!entry) {
        return false;
    }
    FLR_POKE(&entry->size_and_exactness, 2 * (uint64_t)size + is_exact);
    count_live(block, 1);
    return true;
}

static struct flr_sampled *entry_of(const void *block)
{
    return block && flr_may_be_sampled(block) ? find(block, (uintptr_t)block) : NULL;
}

bool flr_forget_sampled(const void *block)
{
    struct flr_sampled *entry = entry_of(block);
    if (entry) {
        flr_forget_held(entry, block);
    }
    return entry != NULL;
}

struct flr_sampled *flr_hold_sampled(const void *block, size_t size)
{
    struct flr_sampled *entry = size >= FLR_SHORTEST_STRETCH ? entry_of(block) : NULL;
    if (!entry) {
        return NULL;
    }
    uint64_t known = FLR_PEEK(&entry->size_and_exactness) / 2;
    if (flr_max(size, known) - flr_min(size, known) > known / CLOSE_PART) {
        return NULL;
    }
    FLR_POKE(&entry->address, (uintptr_t)block + HELD);
    return entry;
}

bool flr_sampled_is_exact(const struct flr_sampled *held)
{
    return FLR_PEEK(&held->size_and_exactness) % 2 != 0;
}

void flr_keep_held(struct flr_sampled *held, const void *block)
{
    FLR_POKE(&held->address, (uintptr_t)block);
}

void flr_forget_held(struct flr_sampled *held, const void *block)
{
    count_live(block, -1);
    /* Last, and in order: the entry, and a late free's address, are then another thread's. */
    atomic_store(&held->address, 0);
}
