#include "runtime/tracks/reclaim.h"

#include "runtime/base/clock.h"

#define OFFER_TAKEN UINT64_C(1)

enum {
    IDLE_MS = 100,       /* an owner that takes this long over one block needs no large ring */
    SEARCH_PERIOD_MS = 5 /* a look at every track takes up to 0.1 ms */
};

/* The smallest ring within `ring` that holds the offered block. */
static struct flr_ring shrunk(struct flr_ring ring, uint64_t offer)
{
    uint64_t block = flr_block_start(offer) - FLR_BLOCK_BYTES;
    return (struct flr_ring){
        .grade = FLR_SMALLEST_GRADE,
        .slot = (uint32_t)(flr_ring_word(ring, block) * FLR_WORD_BYTES / FLR_SLOT_BYTES),
        .floor = block};
}

void flr_offer_ring(struct flr_track *track, uint64_t block_end)
{
    /* ORDER(ring-offer) release: the ring is published, and the owner is done with other blocks. */
    atomic_store_explicit(&track->offer, block_end, memory_order_release);
}

struct flr_ring flr_withdraw_offer(struct flr_track *track, struct flr_ring ring)
{
    /* ORDER(ring-offer) acquire: whoever took it had found the earlier blocks drained. */
    uint64_t offer = atomic_exchange_explicit(&track->offer, 0, memory_order_acquire);
    /* Any other value is a stray write's. */
    uint64_t taken = flr_round_up(FLR_PEEK(&track->head), FLR_BLOCK_BYTES) | OFFER_TAKEN;
    if (offer != taken || ring.grade == 0) {
        return ring;
    }
    ring = shrunk(ring, offer);
    /* ORDER(ring-move) release: a reader that finds the floor raised finds the chunks too. */
    atomic_store_explicit(&track->ring, flr_ring_pack(ring), memory_order_release);
    return ring;
}

bool flr_reclaim_ring(struct flr_pool *pool, struct flr_track *track, uint64_t opened_ticks)
{
    /* ORDER(ring-offer) acquire */
    uint64_t offer = atomic_load_explicit(&track->offer, memory_order_acquire);
    /* The block must have an event, by which readers tell its records from leftovers. */
    if (offer == 0 || offer != flr_round_up(FLR_PEEK(&track->head), FLR_BLOCK_BYTES)) {
        return false;
    }
    uint64_t ring_word = FLR_PEEK(&track->ring);
    struct flr_ring ring = flr_ring_unpack(ring_word, pool->slots / FLR_SLOTS_PER_UNIT);
    if (ring.grade <= FLR_SMALLEST_GRADE || !flr_pool_is_backed(pool, ring)) {
        return false;
    }
    struct flr_ring kept = shrunk(ring, offer);
    const flr_word *first_event =
        &pool->words[flr_ring_word(kept, kept.floor) + FLR_SHORT_RECORD_WORDS];
    /* ORDER(track-drained) acquire: what the small ring lacks is in the buffer. */
    if (atomic_load_explicit(&track->drained, memory_order_acquire) < kept.floor ||
        FLR_PEEK(&first_event[1]) > opened_ticks) {
        return false;
    }
    /* ORDER(ring-offer) release */
    if (!atomic_compare_exchange_strong(&track->offer, &offer, offer | OFFER_TAKEN)) {
        return false;
    }
    /* ORDER(ring-move) release. This fails if the offer has been withdrawn since. The old word
     * cannot have come back, because its slots are not yet free. */
    atomic_compare_exchange_strong(&track->ring, &ring_word, flr_ring_pack(kept));
    flr_pool_trim(pool, ring, kept);
    return true;
}

bool flr_reclaim_idle_rings(struct flr_runtime *runtime)
{
    const struct flr_runtime_memory *memory = &runtime->memory;
    uint64_t ticks = flr_ticks(runtime->counter);
    /* A pool with no reserve is too small to hold anything but rings of the usual size. */
    if (runtime->pool.reserved_slots == 0 ||
        ticks - FLR_PEEK(&runtime->reclaimed_ticks) < SEARCH_PERIOD_MS * runtime->ticks_per_ms) {
        return false;
    }
    uint64_t opened_ticks = flr_excess(ticks, IDLE_MS * runtime->ticks_per_ms);
    bool freed = false;
    for (uint32_t index = 1; index < atomic_load(&runtime->claimed_tracks); index++) {
        freed |= flr_reclaim_ring(&runtime->pool, &memory->tracks[index], opened_ticks);
    }
    FLR_POKE(&runtime->reclaimed_ticks, ticks);
    return freed;
}
