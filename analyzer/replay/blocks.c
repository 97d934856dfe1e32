#include "analyzer/replay/blocks.h"

#include "analyzer/support/containers/hash.h"

void blocks_init(struct blocks *blocks, struct arena *arena)
{
    *blocks = (struct blocks){.live = ID_MAP_IN(arena, struct block),
                              .nested = ID_MAP_IN(arena, struct block),
                              .pools = NAME_TABLE_IN(arena, "memory pools")};
}

static uint64_t nested_key(const struct block *block)
{
    const uint64_t key[] = {block->pool, block->address};
    return hash_bytes(key, sizeof key);
}

static bool allocate(struct blocks *blocks, const struct block *block)
{
    blocks->address_was_live =
        blocks->nested.count > 0 && id_map_find(&blocks->nested, nested_key(block)) != NULL;
    if (block->address == 0 || blocks->address_was_live) {
        return false;
    }
    struct block *slot = id_map_put_sized(&blocks->live, block->address, sizeof *slot);
    blocks->address_was_live = slot->address != 0;
    if (blocks->address_was_live && slot->pool == block->pool) {
        return false;
    }
    *(blocks->address_was_live ? (struct block *)id_map_put(&blocks->nested, nested_key(block))
                               : slot) = *block;
    return true;
}

static bool take(struct blocks *blocks, struct block *block, bool from_any_pool)
{
    if (blocks->nested.count > 0 && id_map_take(&blocks->nested, nested_key(block), block)) {
        return true;
    }
    struct block found;
    if (!id_map_take_sized(&blocks->live, block->address, &found, sizeof found)) {
        return false;
    }
    if (found.pool != block->pool && !from_any_pool) {
        *(struct block *)id_map_put(&blocks->live, found.address) = found;
        return false;
    }
    *block = found;
    return true;
}

void blocks_add(struct blocks *blocks, const struct capture *capture, const struct flr_event *event,
                uint32_t zone)
{
    uint32_t pool =
        name_table_intern(&blocks->pools, event_text_or(event, FLR_FIELD_NAME, "default"));
    blocks->latest = (struct block){flr_event_u64(event, FLR_FIELD_ADDRESS),
                                    flr_event_u64(event, FLR_FIELD_SIZE),
                                    event->time_ns,
                                    event->thread,
                                    pool,
                                    zone,
                                    flr_event_u64(event, FLR_FIELD_SIZE)};
    if (flr_event_has(event, FLR_FIELD_VALUE_U64) && is_flightrecs(capture)) {
        blocks->latest.weight = flr_event_u64(event, FLR_FIELD_VALUE_U64);
    }
    if (event->kind == FLR_KIND_ALLOC) {
        blocks->is_paired = allocate(blocks, &blocks->latest);
        return;
    }
    /* The format lets a free name the wrong pool. But where events are missing, it may as well be
     * of an object whose allocation is gone, and must not free the arena. */
    bool lacks_events = capture->sequence.missing > 0;
    blocks->is_paired =
        take(blocks, &blocks->latest, !lacks_events || !flr_event_has(event, FLR_FIELD_NAME));
}

const struct block *next_live_block(const struct blocks *blocks, size_t cursors[2])
{
    const struct block *block = id_map_next(&blocks->live, &cursors[0]);
    return block != NULL ? block : id_map_next(&blocks->nested, &cursors[1]);
}
