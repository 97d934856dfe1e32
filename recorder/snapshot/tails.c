#include "recorder/snapshot/tails.h"

enum {
    COPY_TRIES = 100
};

/* A ring that is given back and taken again during the copy is met twice, so the pool's size may
 * not do. A tail is then cut short, which counts as an overrun, but each keeps its newest block. */
static size_t room_bytes(const struct flr_region *region)
{
    return region->memory.pool_units * FLR_RING_UNIT_BYTES +
           region->identity.track_limit * FLR_BLOCK_BYTES;
}

size_t flr_tails_bytes(const struct flr_region *region)
{
    return sizeof(struct flr_tails) + room_bytes(region);
}

size_t flr_tails_packed_max_bytes(const struct flr_region *region)
{
    return flr_packed_max_bytes(room_bytes(region)) +
           region->identity.track_limit * flr_packed_max_bytes(0);
}

/* Newest block first: if the owner laps the copy, what is left is still one run up to the head.
 * Returns the words of `room` that it used, or SIZE_MAX if not even the newest block was left. */
static size_t copy_records(struct flr_tail *tail, const struct flr_region *region, uint64_t *room,
                           size_t room_words)
{
    const struct flr_track *track = &region->memory.tracks[tail->track];
    uint64_t head = tail->state.head;
    /* ORDER(track-drained) acquire: the buffer, which is copied later, has all before this. */
    uint64_t drained = atomic_load_explicit(&track->drained, memory_order_acquire);
    /* ORDER(ring-move) acquire: as above, for all below the floor. */
    struct flr_ring ring = flr_ring_unpack(atomic_load_explicit(&track->ring, memory_order_acquire),
                                           region->memory.pool_units);
    tail->start = head;
    if (drained >= head || ring.grade == 0) {
        return 0;
    }
    uint64_t oldest = flr_max(flr_block_start(drained), flr_ring_oldest(ring, head));
    oldest = flr_max(oldest,
                     flr_round_up(flr_excess(head, room_words * FLR_WORD_BYTES), FLR_BLOCK_BYTES));
    while (tail->start > oldest) {
        uint64_t block = flr_block_start(tail->start - 1);
        uint64_t *to = room + (block - oldest) / FLR_WORD_BYTES;
        uint64_t resume = 0;
        if (!flr_track_copy(region, tail->track, block, tail->start, to, &resume)) {
            break;
        }
        tail->start = block;
        tail->words = to;
    }
    return tail->start == head ? SIZE_MAX : (head - oldest) / FLR_WORD_BYTES;
}

void flr_tails_copy(struct flr_tails *tails, const struct flr_region *region)
{
    size_t room_words = room_bytes(region) / FLR_WORD_BYTES;
    size_t used_words = 0;
    uint32_t tracks = flr_region_tracks(region);
    tails->count = tails->missed = 0;
    for (uint32_t track = 0; track < tracks; track++) {
        struct flr_tail *tail = &tails->tails[tails->count];
        tail->track = track;
        size_t free_words = room_words - used_words - (tracks - 1 - track) * FLR_BLOCK_WORDS;
        /* Even the newest block can be lapped, if this thread is preempted. Then take a new
         * head. */
        for (int attempt = 0;
             attempt < COPY_TRIES && flr_track_read_state(region, track, &tail->state); attempt++) {
            size_t words = copy_records(tail, region, tails->words + used_words, free_words);
            flr_track_read_name(region, track, &tail->name);
            if (!flr_track_is_unchanged(region, track, &tail->state)) {
                break; /* its owner ended, and the drainer took all that it had */
            }
            if (words != SIZE_MAX) {
                used_words += words;
                tails->count++;
                break;
            }
            tails->missed += attempt == COPY_TRIES - 1;
        }
    }
}

static void add_frame(void *image, const void *frame, size_t size)
{
    flr_put(image, frame, size);
}

void flr_tails_pack(struct flr_tails *tails, const struct flr_tally *tallies,
                    const struct flr_timebase *timebase, struct flr_bytes *image)
{
    struct flr_packer *packer = &tails->packer;
    packer->timebase = timebase;
    packer->emit = add_frame;
    packer->user = image;
    for (uint32_t index = 0; index < tails->count; index++) {
        const struct flr_tail *tail = &tails->tails[index];
        const struct flr_tally *tally = &tallies[tail->track];
        if ((int32_t)((tally->tenure >> 32) - (tail->state.tenure >> 32)) > 0) {
            continue; /* the buffer has gone on to a later owner */
        }
        flr_packer_begin(packer, tail->track, tally, &tail->state, tally->last_ns);
        packer->name = tail->name;

        size_t words = (tail->state.head - tail->start) / FLR_WORD_BYTES;
        for (size_t done = 0; done < words; done += FLR_BLOCK_WORDS) {
            flr_packer_feed(packer, tail->words + done, flr_min(words - done, FLR_BLOCK_WORDS),
                            UINT64_MAX);
        }
        flr_packer_finish(packer, false);
    }
}
