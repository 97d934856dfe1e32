#include "recorder/stacks/thread_table.h"

#include "runtime/base/clock.h"
#include "runtime/base/hash.h"

/* A little under the sweep's period, so that what two looks in a row have seen counts. */
#define STALL_NS (200 * FLR_NS_PER_MS)
#define SMALL_POOL_BYTES (8 * FLR_KIB)

enum {
    SOURCE_BITS = 8
};

_Static_assert(sizeof(struct flr_thread_table) <= FLR_MAX_SWEEP_ROOM_BYTES,
               "it fits in the region");

/* The pool is a sequence of these. The place of one is the offset of its bytes, and so never 0. */
struct item {
    uint32_t size;
    uint32_t mark; /* for whoever walks the pool */
    uint64_t hash;
    uint8_t bytes[];
};

static struct item *item_at(struct flr_thread_table *table, uint64_t place)
{
    if (place < sizeof(struct item) || place > table->pool_bytes || place % FLR_WORD_BYTES != 0) {
        return NULL;
    }
    struct item *item = (struct item *)((uint8_t *)table->pool + place - sizeof *item);
    return item->size <= table->pool_bytes - place ? item : NULL;
}

static uint32_t footprint(uint32_t size)
{
    return (uint32_t)(sizeof(struct item) + flr_round_up(size, FLR_WORD_BYTES));
}

static void clear_marks(struct flr_thread_table *table)
{
    uint32_t place = sizeof(struct item);
    for (struct item *item; (item = item_at(table, place)) != NULL;) {
        item->mark = 0;
        place += footprint(item->size);
    }
}

/* The threads' latest come first, and then the stalls. NULL past the end. */
static struct flr_observation *observation_at(struct flr_thread_table *table, uint32_t index)
{
    if (index < table->thread_count) {
        return &table->threads[index].latest;
    }
    index -= table->thread_count;
    return index < table->stall_count ? &table->stalls[index] : NULL;
}

static void mark_used(struct item *item)
{
    if (item) {
        item->mark = 1;
    }
}

static uint32_t new_place(const struct item *item)
{
    return item ? item->mark : 0;
}

/* Drops the items that no observation has. Each of the others is marked with its new place first.
 */
static void compact(struct flr_thread_table *table)
{
    struct flr_observation *observation = NULL;
    struct item *item = NULL;
    clear_marks(table);
    for (uint32_t index = 0; (observation = observation_at(table, index)) != NULL; index++) {
        mark_used(item_at(table, observation->stack));
        mark_used(item_at(table, observation->wait));
    }
    mark_used(item_at(table, table->summary.processes));
    uint32_t used = 0;
    for (uint32_t place = sizeof *item; (item = item_at(table, place)) != NULL;
         place += footprint(item->size)) {
        if (item->mark != 0) {
            item->mark = used + (uint32_t)sizeof *item;
            used += footprint(item->size);
        }
    }
    for (uint32_t index = 0; (observation = observation_at(table, index)) != NULL; index++) {
        observation->stack = new_place(item_at(table, observation->stack));
        observation->wait = new_place(item_at(table, observation->wait));
    }
    table->summary.processes = new_place(item_at(table, table->summary.processes));
    for (uint32_t place = sizeof *item; (item = item_at(table, place)) != NULL;) {
        uint32_t bytes = footprint(item->size);
        if (item->mark != 0) {
            memmove((uint8_t *)table->pool + item->mark - sizeof *item, item, bytes);
        }
        place += bytes;
    }
    table->pool_bytes = table->live_pool_bytes = used;
}

static void drop_stall(struct flr_thread_table *table, uint32_t index)
{
    memmove(&table->stalls[index], &table->stalls[index + 1],
            (--table->stall_count - index) * sizeof *table->stalls);
}

/* Waits in one place are one source, whatever their threads. So are the samples of one thread. */
static uint32_t source_of(const struct flr_observation *stall)
{
    uint64_t key = stall->state == FLR_THREAD_BUSY ? ~(uint64_t)stall->thread : stall->stack;
    return (uint32_t)(flr_scatter(key) >> (64 - SOURCE_BITS));
}

static uint64_t length_of(const struct flr_observation *observation)
{
    return flr_excess(observation->seen_ns, observation->since_ns);
}

/* The shortest stall of the source that has the most, so that a pool of idle workers never pushes
 * out the one stall of an event loop. */
static void evict_stall(struct flr_thread_table *table)
{
    uint16_t counts[1 << SOURCE_BITS] = {0};
    for (uint32_t index = 0; index < table->stall_count; index++) {
        counts[source_of(&table->stalls[index])]++;
    }
    const struct flr_observation *victim = table->stalls;
    for (const struct flr_observation *stall = victim; stall < table->stalls + table->stall_count;
         stall++) {
        int more = counts[source_of(stall)] - counts[source_of(victim)];
        victim = more > 0 || (more == 0 && length_of(stall) < length_of(victim)) ? stall : victim;
    }
    table->summary.stalls_left_out++;
    table->summary.stall_left_out_ns = flr_max(table->summary.stall_left_out_ns, victim->seen_ns);
    drop_stall(table, (uint32_t)(victim - table->stalls));
}

/* The whole pool is copied to the region at each look, so it is kept to twice what is in use. A
 * thread's present stack is worth more than stalls that are over. */
static bool make_room(struct flr_thread_table *table, uint32_t bytes)
{
    size_t limit =
        flr_min(2 * (size_t)table->live_pool_bytes + SMALL_POOL_BYTES, sizeof table->pool);
    if (table->pool_bytes + bytes > limit) {
        compact(table);
    }
    while (table->pool_bytes + bytes > sizeof table->pool && table->stall_count != 0) {
        for (uint32_t kept = table->stall_count / 2; table->stall_count > kept;) {
            evict_stall(table);
        }
        compact(table);
    }
    return table->pool_bytes + bytes <= sizeof table->pool;
}

static uint32_t add_item(struct flr_thread_table *table, const struct flr_bytes *packed)
{
    uint32_t size = (uint32_t)packed->used;
    uint64_t hash = flr_hash(packed->data, size, 0);
    struct item *item = NULL;
    for (uint32_t place = sizeof *item; (item = item_at(table, place)) != NULL;
         place += footprint(item->size)) {
        if (item->hash == hash && item->size == size) {
            return place;
        }
    }
    if (packed->full || !make_room(table, footprint(size))) {
        return 0;
    }
    uint32_t place = table->pool_bytes + (uint32_t)sizeof *item;
    item = (struct item *)((uint8_t *)table->pool + table->pool_bytes);
    *item = (struct item){.size = size, .hash = hash};
    memcpy(item->bytes, packed->data, size);
    table->pool_bytes += footprint(size);
    return place;
}

uint32_t flr_table_add_stack(struct flr_thread_table *table, const struct flr_stack_row *stack)
{
    uint8_t room[FLR_MAX_ITEM_BYTES];
    struct flr_bytes packed = FLR_BYTES_OVER(room);
    flr_put_varint(&packed, stack->count);
    flr_put_varint(&packed, stack->guessed_from);
    flr_put_varint(&packed, stack->left_out);
    flr_put_varint(&packed, stack->left_out_at);
    flr_put_byte(&packed, stack->whole);
    for (uint32_t index = 0; index < stack->count; index++) {
        if (index % 64 == 0) {
            flr_put_varint(&packed, stack->exact[index / 64]);
        }
        flr_put_delta(&packed, stack->frames[index], index != 0 ? stack->frames[index - 1] : 0);
    }
    return add_item(table, &packed);
}

static uint64_t id_of(const struct item *item)
{
    return flr_stack_id(item->hash);
}

static void unpack_stack(const struct item *item, struct flr_stack_row *stack)
{
    struct flr_cursor cursor = flr_cursor_over(item->bytes, item->size);
    stack->id = id_of(item);
    stack->count = (uint32_t)flr_get_below(&cursor, FLR_MAX_STACK_ROW_FRAMES + 1);
    stack->guessed_from = (uint32_t)flr_get_varint(&cursor);
    stack->left_out = (uint32_t)flr_get_varint(&cursor);
    stack->left_out_at = (uint32_t)flr_get_below(&cursor, stack->count + 1);
    stack->whole = flr_get_byte(&cursor) != 0;
    for (uint32_t index = 0; index < stack->count; index++) {
        if (index % 64 == 0) {
            stack->exact[index / 64] = flr_get_varint(&cursor);
        }
        stack->frames[index] = flr_get_delta(&cursor, index != 0 ? stack->frames[index - 1] : 0);
    }
}

enum {
    WAIT_IS_PRIVATE = 1,
    WAIT_IS_FOR_WRITING = 2
};

static void pack_wait(struct flr_bytes *packed, const struct flr_wait *wait)
{
    flr_put_varint(packed, wait->on);
    flr_put_varint(packed, (uint32_t)wait->descriptor + 1U);
    flr_put_varint(packed, wait->owner);
    flr_put_varint(packed, wait->holders);
    flr_put_byte(packed, (wait->is_private ? WAIT_IS_PRIVATE : 0) |
                             (wait->is_for_writing ? WAIT_IS_FOR_WRITING : 0));
    flr_put_varint(packed, wait->address);
    flr_put_varint(packed, wait->timeout_ns);
    flr_put_varint(packed, wait->deadline_ns);
    flr_put_sized(packed, wait->call);
    flr_put_sized(packed, wait->path);
    flr_put_sized(packed, wait->protocol);
    flr_put_sized(packed, wait->local);
    flr_put_sized(packed, wait->peer);
}

static void unpack_wait(struct flr_cursor *cursor, struct flr_wait *wait)
{
    wait->on = (enum flr_wait_kind)flr_get_below(cursor, FLR_WAIT_KIND_COUNT);
    wait->descriptor = (int32_t)((uint32_t)flr_get_varint(cursor) - 1U);
    wait->owner = (uint32_t)flr_get_varint(cursor);
    wait->holders = (uint32_t)flr_get_varint(cursor);
    uint8_t flags = flr_get_byte(cursor);
    wait->is_private = (flags & WAIT_IS_PRIVATE) != 0;
    wait->is_for_writing = (flags & WAIT_IS_FOR_WRITING) != 0;
    wait->address = flr_get_varint(cursor);
    wait->timeout_ns = flr_get_varint(cursor);
    wait->deadline_ns = flr_get_varint(cursor);
    wait->call = flr_get_sized(cursor);
    wait->path = flr_get_sized(cursor);
    wait->protocol = flr_get_sized(cursor);
    wait->local = flr_get_sized(cursor);
    wait->peer = flr_get_sized(cursor);
}

uint32_t flr_table_add_wait(struct flr_thread_table *table, const struct flr_wait *wait)
{
    uint8_t room[FLR_MAX_ITEM_BYTES];
    struct flr_bytes packed = FLR_BYTES_OVER(room);
    pack_wait(&packed, wait);
    return add_item(table, &packed);
}

bool flr_table_get_wait(struct flr_thread_table *table, uint32_t place, struct flr_wait *wait)
{
    const struct item *item = item_at(table, place);
    if (item) {
        struct flr_cursor cursor = flr_cursor_over(item->bytes, item->size);
        unpack_wait(&cursor, wait);
    }
    return item != NULL;
}

void flr_pack_process(struct flr_bytes *packed, const struct flr_process_row *row)
{
    size_t used = packed->used;
    flr_put_varint(packed, row->pid);
    flr_put_varint(packed, row->threads);
    flr_put_byte(packed, row->is_child);
    flr_put_sized(packed, row->locked);
    flr_put_varint(packed, row->thread.thread);
    flr_put_varint(packed, row->thread.state);
    flr_put_varint(packed, row->thread.taken_ns);
    flr_put_sized(packed, row->thread.name);
    pack_wait(packed, &row->thread.wait);
    packed->used = packed->full ? used : packed->used;
}

static bool unpack_process(struct flr_cursor *cursor, struct flr_process_row *row)
{
    *row = (struct flr_process_row){.pid = (uint32_t)flr_get_varint(cursor)};
    row->threads = (uint32_t)flr_get_varint(cursor);
    row->is_child = flr_get_byte(cursor) != 0;
    row->locked = flr_get_sized(cursor);
    row->thread.thread = (uint32_t)flr_get_varint(cursor);
    row->thread.state = (enum flr_thread_state)flr_get_below(cursor, FLR_THREAD_STATE_COUNT);
    row->thread.taken_ns = flr_get_varint(cursor);
    row->thread.name = flr_get_sized(cursor);
    unpack_wait(cursor, &row->thread.wait);
    return !cursor->bad;
}

void flr_table_set_processes(struct flr_thread_table *table, const struct flr_bytes *packed)
{
    struct flr_bytes whole = {.data = packed->data, .used = packed->used};
    table->summary.processes = packed->used != 0 ? add_item(table, &whole) : 0;
}

bool flr_is_stall(const struct flr_observation *observation)
{
    return length_of(observation) >= STALL_NS;
}

void flr_table_keep_stall(struct flr_thread_table *table, const struct flr_observation *observation)
{
    if (flr_is_stall(observation)) {
        if (table->stall_count == FLR_MAX_STALLS) {
            evict_stall(table);
        }
        table->stalls[table->stall_count++] = *observation;
    }
}

static uint64_t last_time_of(const struct flr_observation *observation)
{
    return flr_max(observation->seen_ns, observation->ended_ns);
}

void flr_table_expire_stalls(struct flr_thread_table *table, uint64_t before_ns)
{
    uint32_t kept = 0;
    for (uint32_t index = 0; index < table->stall_count; index++) {
        if (last_time_of(&table->stalls[index]) >= before_ns) {
            table->stalls[kept++] = table->stalls[index];
        }
    }
    table->stall_count = kept;
    if (table->summary.stall_left_out_ns < before_ns) {
        table->summary.stalls_left_out = 0;
    }
}

/* As many of `count` items as there is room for. */
static struct flr_posted_part part_within(size_t *room_bytes, void *items, size_t count,
                                          size_t size)
{
    struct flr_posted_part part = {items, flr_min(count, *room_bytes / size) * size};
    *room_bytes -= part.size;
    return part;
}

/* In a small area the stalls give way first, and then the newest threads. */
bool flr_table_post(struct flr_thread_table *table, const struct flr_double_buffer *area,
                    struct flr_double_writer *writer)
{
    struct flr_table_summary summary = table->summary;
    size_t room = area->room_bytes - sizeof summary;
    size_t pool_words = flr_min(table->pool_bytes, room / 4 * 3) / FLR_WORD_BYTES;
    struct flr_posted_part parts[FLR_POSTED_PARTS] = {{&summary, sizeof summary}};
    parts[3] = part_within(&room, table->pool, pool_words, FLR_WORD_BYTES);
    parts[1] = part_within(&room, table->threads, table->thread_count, sizeof *table->threads);
    parts[2] = part_within(&room, table->stalls, table->stall_count, sizeof *table->stalls);
    size_t stalls_left_out = table->stall_count - parts[2].size / sizeof *table->stalls;
    parts[2].words = &table->stalls[stalls_left_out]; /* the oldest */
    summary.stalls_left_out += stalls_left_out;
    summary.threads_left_out +=
        table->thread_count - (uint32_t)(parts[1].size / sizeof *table->threads);
    if (parts[3].size < table->pool_bytes) {
        summary.missing = FLR_SWEEP_LIMIT_NO_ROOM;
    }
    return flr_double_buffer_post(area, writer, parts);
}

static void make_sound(struct flr_observation *observation)
{
    observation->name[sizeof observation->name - 1] = '\0';
    observation->state %= FLR_THREAD_STATE_COUNT;
    observation->missing %= FLR_SWEEP_LIMIT_COUNT;
}

bool flr_table_load(struct flr_thread_table *table, const struct flr_double_buffer *area)
{
    struct flr_posted_part parts[FLR_POSTED_PARTS] = {{&table->summary, sizeof table->summary},
                                                      {table->threads, sizeof table->threads},
                                                      {table->stalls, sizeof table->stalls},
                                                      {table->pool, sizeof table->pool}};
    if (!flr_double_buffer_read(area, parts)) {
        memset(table, 0, offsetof(struct flr_thread_table, threads));
        return false;
    }
    table->summary.missing %= FLR_SWEEP_LIMIT_COUNT;
    table->summary.usage.resident_count %= FLR_RESIDENT_POINTS + 1;
    table->thread_count = (uint32_t)(parts[1].size / sizeof *table->threads);
    table->stall_count = (uint32_t)(parts[2].size / sizeof *table->stalls);
    table->pool_bytes = table->live_pool_bytes = (uint32_t)parts[3].size;
    struct flr_observation *observation = NULL;
    for (uint32_t index = 0; (observation = observation_at(table, index)) != NULL; index++) {
        make_sound(observation);
    }
    return true;
}

struct printer {
    struct flr_thread_table *table;
    struct flr_row_room *room;
    flr_sweep_sink *sink;
    void *state;
};

static void give(const struct printer *printer, struct flr_text text, const struct flr_bytes *extra)
{
    if (!extra->full) {
        printer->sink(printer->state, text, flr_bytes_text(extra));
    }
}

static void give_observation(const struct printer *printer,
                             const struct flr_observation *observation, bool past)
{
    struct item *stack = item_at(printer->table, observation->stack);
    struct flr_bytes extra = FLR_BYTES_OVER(printer->room->extra);
    if (stack && stack->mark == 0) {
        stack->mark = 1;
        unpack_stack(stack, &printer->room->stack);
        give(printer, flr_put_stack_row(&extra, &printer->room->stack), &extra);
    }
    struct flr_thread_row row = {.thread = observation->thread,
                                 .state = (enum flr_thread_state)observation->state,
                                 .missing = (enum flr_sweep_limit)observation->missing,
                                 .past = past,
                                 .name = {observation->name, (uint32_t)strlen(observation->name)},
                                 .earliest_ns = observation->earliest_ns,
                                 .since_ns = observation->since_ns,
                                 .taken_ns = observation->taken_ns,
                                 .seen_ns = observation->seen_ns,
                                 .ended_ns = observation->ended_ns,
                                 .stack = stack ? id_of(stack) : 0,
                                 .wait.descriptor = FLR_NO_DESCRIPTOR};
    flr_table_get_wait(printer->table, observation->wait, &row.wait);
    extra = FLR_BYTES_OVER(printer->room->extra);
    give(printer, flr_put_thread_row(&extra, &row), &extra);
}

static void give_surroundings(const struct printer *printer)
{
    const struct flr_table_summary *summary = &printer->table->summary;
    struct flr_bytes extra = FLR_BYTES_OVER(printer->room->extra);
    if (summary->usage.time_ns != 0) {
        give(printer, flr_put_usage_row(&extra, &summary->usage), &extra);
    }
    const struct item *item = item_at(printer->table, summary->processes);
    if (!item) {
        return;
    }
    struct flr_cursor cursor = flr_cursor_over(item->bytes, item->size);
    struct flr_process_row row;
    for (int count = 0; count < FLR_MAX_OTHER_PROCESSES && unpack_process(&cursor, &row); count++) {
        extra = FLR_BYTES_OVER(printer->room->extra);
        give(printer, flr_put_process_row(&extra, &row), &extra);
    }
}

struct flr_sweep_row flr_table_summary_row(const struct flr_thread_table *table)
{
    struct flr_sweep_row row = {.time_ns = table->summary.time_ns,
                                .threads = table->summary.threads_left_out,
                                .threads_left_out = table->summary.threads_left_out,
                                .stalls_left_out =
                                    (uint32_t)flr_min(table->summary.stalls_left_out, UINT32_MAX),
                                .missing = (enum flr_sweep_limit)table->summary.missing};
    for (uint32_t index = 0; index < table->thread_count; index++) {
        const struct flr_swept_thread *thread = &table->threads[index];
        row.threads += !thread->is_recorders;
        if (row.missing == FLR_SWEEP_LIMIT_NONE) {
            row.missing = (enum flr_sweep_limit)thread->latest.missing;
        }
    }
    return row;
}

void flr_table_rows(struct flr_thread_table *table, struct flr_row_choice choice,
                    struct flr_row_room *room, flr_sweep_sink *sink, void *state)
{
    struct printer printer = {table, room, sink, state};
    clear_marks(table);
    if (!choice.news_only) {
        struct flr_bytes extra = FLR_BYTES_OVER(room->extra);
        struct flr_sweep_row summary = flr_table_summary_row(table);
        give(&printer, flr_put_sweep_row(&extra, &summary), &extra);
        give_surroundings(&printer);
    }
    for (uint32_t index = 0; index < table->thread_count; index++) {
        const struct flr_observation *latest = &table->threads[index].latest;
        uint64_t news_ns = flr_max(latest->taken_ns, latest->since_ns + STALL_NS);
        if (!table->threads[index].is_recorders && latest->taken_ns != 0 &&
            (!choice.news_only ||
             (flr_is_stall(latest) && flr_max(news_ns, latest->ended_ns) > choice.after_ns))) {
            give_observation(&printer, latest, false);
        }
    }
    for (uint32_t index = 0; index < table->stall_count; index++) {
        if (last_time_of(&table->stalls[index]) > choice.after_ns) {
            give_observation(&printer, &table->stalls[index], true);
        }
    }
}
