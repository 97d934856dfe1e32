/* queue.h: puts the allocations and frees of all tracks in the order of their times.
 *
 * Tracks are packed one after another, so a free can be packed before another thread's allocation
 * of that block, and a peak depends on the order of all of them. Each chunk's events are a run in
 * time order. They wait here until every track has been packed up to their time, and the runs are
 * then merged into the table. Context: async-signal-safe; all memory comes from the caller. */
#ifndef FLR_DRAIN_MEMORY_QUEUE_H
#define FLR_DRAIN_MEMORY_QUEUE_H

#include "recorder/drain/memory/live_blocks.h"
#include "recorder/format/event.h"
#include "recorder/format/heap.h"

struct flr_allocation_run {
    uint32_t first;
    uint32_t end;
    uint64_t position; /* of its chunk, in the flight buffer */
};

/* All zero until it is placed. */
struct flr_allocation_queue {
    uint32_t count;
    uint32_t reserved; /* events that have memory */
    uint32_t limit;
    uint32_t run_count; /* the events after the last run are those of the chunk being packed */
    uint64_t until_ns;  /* what is earlier has been applied, unless it came after the last merge */
    struct flr_allocation *events;
    struct flr_allocation_run *runs;
    struct flr_heap_item *heap_items;
    void *table_memory;
    uint64_t buffer_bytes;
    bool has_table; /* false until the first event, so that no memory is touched before it */
    struct flr_live_blocks table;
};

/* With the table's. */
size_t flr_queue_bytes(uint64_t buffer_bytes);

/* Leaves the queue empty, and with no table. */
void flr_queue_place(struct flr_allocation_queue *queue, void *memory, uint64_t buffer_bytes);

/* The most bytes of rings that may be packed before the next merge. */
uint64_t flr_queue_room_bytes(const struct flr_allocation_queue *queue);

/* Sets up the table, or gets more memory, or else applies all that is waiting, out of order. */
void flr_queue_make_room(struct flr_allocation_queue *queue);

/* Adds the stack and the weight that a row has. It takes no event, which can then stay in
 * registers. */
void flr_add_stack_of(struct flr_live_blocks *table, struct flr_text stack, uint64_t weight,
                      struct flr_allocation *block);

FLR_SPECIALIZED void flr_read_allocation(struct flr_live_blocks *table,
                                         const struct flr_event *event,
                                         struct flr_allocation *block)
{
    *block = (struct flr_allocation){
        .time_ns = event->time_ns,
        .address = flr_event_u64(event, FLR_FIELD_ADDRESS),
        .size = flr_event_u64(event, FLR_FIELD_SIZE),
        .thread = event->thread,
        .pool = flr_event_has(event, FLR_FIELD_NAME)
                    ? flr_pool_number(table, flr_event_text(event, FLR_FIELD_NAME))
                    : FLR_DEFAULT_POOL,
        .is_free = event->kind == FLR_KIND_FREE};
    if (flr_event_has(event, FLR_FIELD_TEXT)) {
        flr_add_stack_of(table, flr_event_text(event, FLR_FIELD_TEXT),
                         flr_event_u64(event, FLR_FIELD_VALUE_U64), block);
    }
}

/* Room for the next event of the chunk being packed. */
static inline struct flr_allocation *flr_queue_add(struct flr_allocation_queue *queue)
{
    if (queue->count == queue->reserved) {
        flr_queue_make_room(queue);
    }
    return &queue->events[queue->count++];
}

/* Ends the run of the chunk that has been packed. */
void flr_queue_end_run(struct flr_allocation_queue *queue, uint64_t position);

/* Applies the events of all runs that are earlier than this, or than any such time before. */
void flr_queue_apply(struct flr_allocation_queue *queue, uint64_t until_ns);

#endif
