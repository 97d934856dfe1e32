#include "recorder/drain/memory/queue.h"

#include "runtime/base/budget.h"
#include "runtime/tracks/track.h"

/* A free with only an address. */
#define LEAST_RECORD_BYTES ((FLR_EVENT_HEADER_WORDS + 1) * FLR_WORD_BYTES)

enum {
    /* A chunk holds fewer. The first step is taken even when the budget is spent. */
    EVENTS_PER_STEP = 4096,
    MOST_RUNS = 2 * FLR_MAX_TRACKS
};

static uint64_t round_bytes(uint64_t buffer_bytes)
{
    return flr_min(flr_max(buffer_bytes / 8, 256 * FLR_KIB), 2 * FLR_MIB);
}

/* A round's, and a step for those that came while the pass before was reading the heads. */
static uint32_t event_limit(uint64_t buffer_bytes)
{
    return (uint32_t)flr_round_up(round_bytes(buffer_bytes) / LEAST_RECORD_BYTES, EVENTS_PER_STEP) +
           EVENTS_PER_STEP;
}

size_t flr_queue_bytes(uint64_t buffer_bytes)
{
    return flr_live_blocks_bytes(buffer_bytes) +
           MOST_RUNS * (sizeof(struct flr_allocation_run) + sizeof(struct flr_heap_item)) +
           event_limit(buffer_bytes) * sizeof(struct flr_allocation);
}

void flr_queue_place(struct flr_allocation_queue *queue, void *memory, uint64_t buffer_bytes)
{
    *queue = (struct flr_allocation_queue){
        .limit = event_limit(buffer_bytes), .table_memory = memory, .buffer_bytes = buffer_bytes};
    queue->runs = (void *)((uint8_t *)memory + flr_live_blocks_bytes(buffer_bytes));
    queue->heap_items = (void *)(queue->runs + MOST_RUNS);
    queue->events = (void *)(queue->heap_items + MOST_RUNS);
}

uint64_t flr_queue_room_bytes(const struct flr_allocation_queue *queue)
{
    uint64_t bytes = round_bytes(queue->buffer_bytes);
    return flr_max(flr_excess(bytes, queue->count * LEAST_RECORD_BYTES), bytes / 16);
}

void flr_add_stack_of(struct flr_live_blocks *table, struct flr_text stack, uint64_t weight,
                      struct flr_allocation *block)
{
    if (weight != 0 && weight != block->size) {
        block->own_size = (uint32_t)flr_min(block->size, UINT32_MAX);
        block->size = weight;
    }
    block->stack = flr_stack_number(&table->stacks, block->pool, stack);
}

/* Applies a run's events up to the first that is later than `last_ns`. */
static void apply_run(struct flr_allocation_queue *queue, struct flr_allocation_run *run,
                      uint64_t last_ns)
{
    const struct flr_allocation *events = queue->events;
    uint32_t end = events[run->end - 1].time_ns <= last_ns ? run->end : run->first + 1;
    while (end < run->end && events[end].time_ns <= last_ns) {
        end++;
    }
    flr_live_blocks_apply(&queue->table, &events[run->first], end - run->first);
    run->first = end;
}

/* On a tie the earlier run comes first, which keeps each track's order. */
static void merge_runs(struct flr_allocation_queue *queue)
{
    struct flr_heap heap = {.items = queue->heap_items};
    for (uint32_t index = 0; index < queue->run_count; index++) {
        flr_heap_push(
            &heap, (struct flr_heap_item){queue->events[queue->runs[index].first].time_ns, index});
    }
    while (heap.count > 0 && heap.items[0].time_ns < queue->until_ns) {
        size_t index = heap.items[0].index;
        struct flr_allocation_run *run = &queue->runs[index];
        uint64_t next_ns = queue->until_ns;
        for (size_t child = 1; child <= 2 && child < heap.count; child++) {
            next_ns = flr_min(next_ns, heap.items[child].time_ns);
        }
        apply_run(queue, run, flr_excess(next_ns, 1));
        if (run->first == run->end) {
            flr_heap_drop_first(&heap);
        } else {
            flr_heap_replace_first(
                &heap, (struct flr_heap_item){queue->events[run->first].time_ns, index});
        }
    }
}

static void move_rest_to_front(struct flr_allocation_queue *queue)
{
    uint32_t runs = 0;
    queue->count = 0;
    for (uint32_t index = 0; index < queue->run_count; index++) {
        struct flr_allocation_run run = queue->runs[index];
        uint32_t length = run.end - run.first;
        if (length != 0) {
            memmove(&queue->events[queue->count], &queue->events[run.first],
                    length * sizeof *queue->events);
            queue->runs[runs++] =
                (struct flr_allocation_run){queue->count, queue->count + length, run.position};
            queue->count += length;
        }
    }
    queue->run_count = runs;
}

void flr_queue_apply(struct flr_allocation_queue *queue, uint64_t until_ns)
{
    queue->until_ns = flr_max(queue->until_ns, until_ns);
    if (queue->run_count != 0) {
        merge_runs(queue);
        move_rest_to_front(queue);
    }
}

static void add_run(struct flr_allocation_queue *queue, uint64_t position)
{
    uint32_t first = queue->run_count > 0 ? queue->runs[queue->run_count - 1].end : 0;
    if (first < queue->count) {
        queue->runs[queue->run_count++] =
            (struct flr_allocation_run){first, queue->count, position};
    }
}

/* Another track may still have earlier events, so the figures are no longer sure. */
static void apply_all(struct flr_allocation_queue *queue)
{
    uint64_t latest_ns = 0;
    for (uint32_t index = 0; index < queue->run_count; index++) {
        latest_ns = flr_max(latest_ns, queue->events[queue->runs[index].end - 1].time_ns);
    }
    queue->table.has_lost_events = true;
    flr_queue_apply(queue, latest_ns + 1);
    queue->count = queue->run_count = 0; /* whatever times a hostile region gave them */
}

void flr_queue_end_run(struct flr_allocation_queue *queue, uint64_t position)
{
    add_run(queue, position);
    if (queue->run_count == MOST_RUNS) {
        apply_all(queue);
    }
}

void flr_queue_make_room(struct flr_allocation_queue *queue)
{
    if (!queue->has_table) {
        flr_live_blocks_init(&queue->table, queue->table_memory, queue->buffer_bytes, true);
        queue->has_table = true;
        queue->reserved = EVENTS_PER_STEP;
    } else if (queue->reserved < queue->limit &&
               flr_may_touch(&queue->events[queue->reserved],
                             EVENTS_PER_STEP * sizeof *queue->events)) {
        queue->reserved += EVENTS_PER_STEP;
    } else {
        add_run(queue, 0);
        apply_all(queue);
    }
}
