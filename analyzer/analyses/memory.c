/* memory.c: allocations and frees by pool, and the blocks left live.
 * A block belongs to the pool and thread that allocated it. In a slice, the level of live bytes
 * includes the blocks from before it. Blocks from before the window have no rows, so where there
 * are any, people get the recorder's levels in place of these. */
#include "analyzer/analyses/engine/figures.h"
#include "analyzer/analyses/pools.h"
#include "recorder/format/stack_text.h"

#include <stdlib.h>

struct usage {
    uint64_t live_bytes;
    uint64_t high_water_bytes;
    uint64_t live_blocks;
    uint64_t allocated_bytes;
    uint64_t freed_bytes;
    uint64_t allocations;
    uint64_t frees;
};

struct pool {
    struct usage usage;
    struct distribution lifetimes;
    uint32_t size_series; /* for a tap */
    uint32_t live_series;
};

struct memory {
    struct pool *pools; /* by the replay's number */
    size_t pool_capacity;
    struct usage all;
    uint64_t allocation_rows; /* selected or not */
    uint64_t unmatched_frees;
    uint64_t duplicates;
    uint64_t nested; /* of those, the ones in another pool, which are blocks of their own */
    uint64_t untracked;
    uint64_t size_mismatches;
};

#define POOL_COLUMNS(peak, live, blocks)                                                          \
    {                                                                                             \
        {"name", "pool", UNIT_TEXT}, {"high_water_live_bytes", peak, UNIT_BYTES},                 \
            {"live_bytes", live, UNIT_BYTES}, {"right_censored_allocations", blocks, UNIT_COUNT}, \
            {"allocated_bytes", "allocated", UNIT_BYTES}, {"freed_bytes", NULL, UNIT_BYTES},      \
            {"allocations", "allocations", UNIT_COUNT}, {"frees", "frees", UNIT_COUNT},           \
            {"lifetime_p50_ns", "life p50", UNIT_NANOSECONDS},                                    \
            {"lifetime_p99_ns", "life p99", UNIT_NANOSECONDS},                                    \
            {"lifetime_max_ns", "life max", UNIT_NANOSECONDS}, {0},                               \
    }

static const struct column pool_columns[] = POOL_COLUMNS("peak", "live", "blocks");
static const struct column columns_without_levels[] = POOL_COLUMNS(NULL, NULL, NULL);
static const struct column block_columns[] = {
    {"name", "pool", UNIT_TEXT},
    {"address", "address", UNIT_ADDRESS},
    {"size", "size", UNIT_BYTES},
    {"time_ns", "time", UNIT_TIME},
    {"thread", "thread", UNIT_ID},
    {"thread_name", "name", UNIT_TEXT},
    {0},
};
static const struct table_layout pool_layout = {.kind = "memory",
                                                .title = "Memory",
                                                .columns = pool_columns,
                                                .order = "-high_water_live_bytes +name"};
static const struct table_layout window_layout = {.kind = "memory",
                                                  .title = "Memory in the window",
                                                  .columns = columns_without_levels,
                                                  .order = "-high_water_live_bytes +name"};
static const struct table_layout block_layout = {.kind = "live_block",
                                                 .title = "Blocks still live",
                                                 .columns = block_columns,
                                                 .order = "-size +time_ns +address",
                                                 .usual_top = 20};

static void count_allocation(struct usage *usage, uint64_t size, bool in_slice, bool becomes_live)
{
    if (becomes_live) {
        usage->live_blocks++;
        usage->live_bytes = saturating_add(usage->live_bytes, size);
    }
    if (in_slice) {
        usage->allocations++;
        usage->allocated_bytes = saturating_add(usage->allocated_bytes, size);
    }
}

/* The level peaks just before a free or at the end, so those are the times to look at it. */
static uint64_t high_water(const struct usage *usage)
{
    return flr_max(usage->high_water_bytes, usage->live_bytes);
}

static void count_free(struct usage *usage, uint64_t size, bool in_slice, bool was_live)
{
    if (in_slice) {
        usage->high_water_bytes = high_water(usage);
        usage->frees++;
        usage->freed_bytes = saturating_add(usage->freed_bytes, size);
    }
    if (was_live) {
        usage->live_blocks--;
        usage->live_bytes = flr_excess(usage->live_bytes, size);
    }
}

/* NULL if the block is not selected. */
static struct pool *pool_of(struct memory *memory, const struct analysis_context *context,
                            const struct block *block)
{
    const struct selection *selection = &context->selection;
    if (block->time_ns > selection->until_ns || !selects_thread(selection, block->thread) ||
        !selects_name(selection, context->replay->blocks.pools.names[block->pool])) {
        return NULL;
    }
    memory->pools = arena_reserve(context->arena, memory->pools, &memory->pool_capacity,
                                  (size_t)block->pool + 1, sizeof *memory->pools);
    return &memory->pools[block->pool];
}

static void add_allocation(struct memory *memory, const struct analysis_context *context,
                           const struct flr_event *event)
{
    const struct selection *selection = &context->selection;
    const struct blocks *blocks = &context->replay->blocks;
    const struct block *block = &blocks->latest;
    bool becomes_live = blocks->is_paired;
    memory->allocation_rows++;
    struct pool *pool = pool_of(memory, context, block);
    if (pool != NULL) {
        bool in_slice = selects_time(selection, event->time_ns);
        count_allocation(&pool->usage, block->weight, in_slice, becomes_live);
        count_allocation(&memory->all, block->weight, in_slice, becomes_live);
        tap_value(context->tap, &pool->size_series, (double)block->size);
        tap_value(context->tap, &pool->live_series, (double)pool->usage.live_bytes);
        memory->untracked += in_slice && block->address == 0;
        memory->duplicates += in_slice && blocks->address_was_live;
        memory->nested += in_slice && blocks->address_was_live && becomes_live;
    }
}

static void list_block(const struct analysis_context *context, struct flr_text pool,
                       const struct block *block)
{
    if (!table_admits_number(context->running_table, "size", block->size)) {
        return;
    }
    json_object *row = table_add_row(context->running_table);
    record_put_text(row, "name", pool);
    record_put_u64(row, "address", block->address);
    record_put_u64(row, "size", block->size);
    record_put_u64(row, "time_ns", block->time_ns);
    capture_put_thread(&context->capture, row, block->thread);
}

static void list_live_block(const struct analysis_context *context, const struct block *block)
{
    list_block(context, context->replay->blocks.pools.names[block->pool], block);
}

static void add_free(struct memory *memory, const struct analysis_context *context,
                     const struct flr_event *event)
{
    const struct selection *selection = &context->selection;
    const struct block *block = &context->replay->blocks.latest;
    bool was_live = context->replay->blocks.is_paired;
    struct pool *pool = pool_of(memory, context, block);
    if (pool == NULL) {
        return;
    }
    if (event->time_ns > selection->until_ns) {
        list_live_block(context, block);
        return;
    }
    bool in_slice = selects_time(selection, event->time_ns);
    count_free(&pool->usage, block->weight, in_slice, was_live);
    count_free(&memory->all, block->weight, in_slice, was_live);
    if (in_slice && was_live) {
        uint64_t size = flr_event_u64(event, FLR_FIELD_SIZE);
        memory->size_mismatches += size != 0 && size != block->size;
        if (!tap_value(context->tap, &pool->live_series, (double)pool->usage.live_bytes)) {
            distribution_add(&pool->lifetimes, context, block->time_ns, event->time_ns);
        }
    } else if (in_slice) {
        memory->unmatched_frees += block->address != 0 || block->size != 0;
    }
}

static void memory_add(void *state, const struct analysis_context *context,
                       const struct flr_event *event)
{
    if (event->kind == FLR_KIND_ALLOC) {
        add_allocation(state, context, event);
    } else {
        add_free(state, context, event);
    }
}

static uint64_t memory_unbalanced(const void *state, const struct replay *replay)
{
    (void)replay;
    return ((const struct memory *)state)->unmatched_frees;
}

/* Whether the levels at the recording's end, over all threads, are what was asked for. */
static bool selects_last_level(const struct selection *selection)
{
    return selection->threads.count == 0 && selection->until_ns == UINT64_MAX;
}

static void put_usage(const struct usage *usage, const struct durations *lifetimes,
                      json_object *row)
{
    record_put_u64(row, "live_bytes", usage->live_bytes);
    record_put_u64(row, "high_water_live_bytes", high_water(usage));
    record_put_u64(row, "allocated_bytes", usage->allocated_bytes);
    record_put_u64(row, "freed_bytes", usage->freed_bytes);
    record_put_u64(row, "allocations", usage->allocations);
    record_put_u64(row, "frees", usage->frees);
    record_put_u64(row, "right_censored_allocations", usage->live_blocks);
    record_put_u64(row, "completed_lifetimes", lifetimes->count);
    record_put_u64(row, "lifetime_samples", lifetimes->samples);
}

/* They were live all through the window, and so in any slice of it. */
static void list_old_blocks(const struct analysis_context *context)
{
    const struct selection *selection = &context->selection;
    uint64_t live_blocks = 0;
    for (size_t i = 0; i < capture_pool_count(&context->capture); i++) {
        const struct whole_pool *pool = &context->capture.pools.items[i];
        if (!selects_name(selection, pool->name)) {
            continue;
        }
        live_blocks = saturating_add(live_blocks, pool->live_blocks);
        for (size_t index = 0; index < pool->old_block_count; index++) {
            struct old_block old = old_block(pool, index);
            if (old.time_ns <= selection->until_ns && selects_thread(selection, old.thread)) {
                list_block(context, pool->name,
                           &(struct block){.address = old.address,
                                           .size = old.size,
                                           .time_ns = old.time_ns,
                                           .thread = old.thread});
            }
        }
    }
    if (selects_last_level(selection)) {
        context->running_table->rows_left_out +=
            flr_excess(live_blocks, table_total_rows(context->running_table));
    }
}

static void tabulate_live_blocks(struct memory *memory, const struct analysis_context *context,
                                 struct results *results)
{
    size_t cursors[2] = {0};
    for (const struct block *block;
         (block = next_live_block(&context->replay->blocks, cursors)) != NULL;) {
        if (pool_of(memory, context, block) != NULL) {
            list_live_block(context, block);
        }
    }
    if (pools_outlast_rows(&context->capture, memory->allocation_rows)) {
        list_old_blocks(context);
    }
    results_move_last(results, context->running_table);
}

static void memory_tabulate(void *state, const struct analysis_context *context,
                            struct results *results)
{
    struct memory *memory = state;
    bool lacks_blocks = pools_outlast_rows(&context->capture, memory->allocation_rows);
    bool has_true_levels = lacks_blocks && selects_last_level(&context->selection);
    tabulate_whole_pools(context, results, lacks_blocks);
    struct table *table = results_add_table(results, &pool_layout);
    /* Only now, so that the rows are still ranked by a level, if the user names one. */
    table->layout = has_true_levels ? &window_layout : &pool_layout;
    struct durations lifetimes = {0};
    for (size_t number = 0; number < memory->pool_capacity; number++) {
        const struct pool *pool = &memory->pools[number];
        if (pool->usage.allocations + pool->usage.frees + pool->usage.live_blocks > 0) {
            json_object *row = table_add_row(table);
            record_put_text(row, "name", context->replay->blocks.pools.names[number]);
            put_usage(&pool->usage, &pool->lifetimes.totals, row);
            distribution_put(&pool->lifetimes, context->tap, row, "lifetime_");
            tap_name(context->tap, pool->size_series, row, "allocated_");
            tap_name(context->tap, pool->live_series, row, "live_");
            durations_merge(&lifetimes, &pool->lifetimes.totals);
        }
    }
    uint64_t backwards = durations_backwards(&lifetimes);
    if (lacks_blocks && !has_true_levels && table_total_rows(table) > 0) {
        list_add_string(table->notes, "These levels leave out the blocks from before the window.");
    }
    if (capture_pool(&context->capture, flr_text_of(FLR_SAMPLED_POOL)) != NULL &&
        table_total_rows(table) > 0) {
        list_add_string(table->notes, "Of the sampled heap, this table counts only the samples.");
    }
    note_unmatched(table, memory->unmatched_frees, "free", "allocation");
    note_count(table, memory->duplicates - memory->nested, "allocation",
               "had an address that was already live");
    note_count(table, memory->untracked, "allocation", "had no address");
    note_count(table, memory->size_mismatches, "free", "gave a size other than the block's");
    note_count(table, backwards, "free", "had an earlier time than the allocation");
    if (context->running_table != NULL) {
        tabulate_live_blocks(memory, context, results);
    }

    json_object *head = results->head;
    put_usage(&memory->all, &lifetimes, head);
    record_put_u64(head, "unmatched_frees", memory->unmatched_frees);
    record_put_u64(head, "duplicate_allocations", memory->duplicates);
    record_put_u64(head, "memory_timestamp_regressions", backwards);
    record_put_u64(head, "untracked_allocations", memory->untracked);
    record_put_u64(head, "size_mismatches", memory->size_mismatches);
    record_put_string(head, "memory_lifetime_population", "completed");
    put_evidence(context, head, "memory_lifetime_evidence", 0,
                 backwards + memory->duplicates + memory->unmatched_frees + memory->untracked +
                     memory->size_mismatches + memory->all.live_blocks);
}

const struct analysis memory_analysis = {
    .kinds = MEMORY_KINDS,
    .replays = REPLAY_BLOCKS,
    .state_bytes = sizeof(struct memory),
    .sortable = {&pool_layout, &block_layout, &whole_pool_layout},
    .running_table = &block_layout,
    .add = memory_add,
    .unbalanced = memory_unbalanced,
    .tabulate = memory_tabulate,
};
