#include "analyzer/replay/thread_states.h"

#include "analyzer/support/memory.h"
#include "runtime/base/system.h"

void thread_states_init(struct thread_states *thread_states, struct arena *arena)
{
    *thread_states = (struct thread_states){
        .rows = CATALOG_IN(arena, struct flr_thread_row, "states of threads"),
        .latest = ID_MAP_IN(arena, uint32_t),
        .stacks = ID_MAP_IN(arena, void *),
        .scripts = ID_MAP_IN(arena, void *),
        .texts = NAME_TABLE_IN(arena, "names and paths of threads")};
}

static void keep_text(struct thread_states *thread_states, struct flr_text *text)
{
    uint32_t number = name_table_intern(&thread_states->texts, *text);
    *text = thread_states->texts.names[number];
}

static void keep_texts(struct thread_states *thread_states, struct flr_thread_row *row)
{
    struct flr_text *texts[] = {&row->name,          &row->wait.call,  &row->wait.path,
                                &row->wait.protocol, &row->wait.local, &row->wait.peer};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        keep_text(thread_states, texts[i]);
    }
}

static void add_process(struct thread_states *thread_states, json_object *record)
{
    struct flr_process_row row;
    if (thread_states->other_count < FLR_MAX_OTHER_PROCESSES && process_row_of(record, &row)) {
        keep_texts(thread_states, &row.thread);
        keep_text(thread_states, &row.locked);
        thread_states->others[thread_states->other_count++] = row;
    }
}

static void add_state(struct thread_states *thread_states, json_object *record)
{
    struct flr_thread_row row;
    if (!thread_row_of(record, &row)) {
        return;
    }
    keep_texts(thread_states, &row);
    row.seen_ns = flr_max(row.seen_ns, row.since_ns);
    uint32_t number = catalog_number(&thread_states->rows, PAIR_KEY(row.thread, row.taken_ns));
    *(struct flr_thread_row *)catalog_at(&thread_states->rows, number) = row;
    const uint32_t *latest = id_map_find(&thread_states->latest, row.thread);
    if (!row.past) {
        *(uint32_t *)id_map_put(&thread_states->latest, row.thread) = number;
    } else if (latest != NULL && *latest == number) {
        id_map_take(&thread_states->latest, row.thread, &(uint32_t){0});
    }
}

static void add_stack(struct thread_states *thread_states, json_object *record)
{
    struct flr_stack_row row;
    if (stack_row_of(record, &row) && swept_stack(thread_states, row.id) == NULL) {
        void **slot = id_map_put(&thread_states->stacks, row.id);
        *slot =
            memcpy(arena_allocate(thread_states->stacks.arena, 1, sizeof row), &row, sizeof row);
    }
}

void thread_states_add(struct thread_states *thread_states, const struct metadata *row)
{
    if (row->sweep != NULL) { /* every live thread follows it, so any other has ended */
        thread_states->has_sweep = true;
        thread_states->sweep = sweep_row_of(row->sweep);
        id_map_clear(&thread_states->latest);
        id_map_clear(&thread_states->scripts);
        thread_states->other_count = thread_states->goroutines.count = 0;
    }
    struct goroutines_row group = {0};
    if (record_get_u64(row->goroutines, "stack", &group.stack) &&
        record_get_u64(row->goroutines, "count", &group.count) &&
        record_get_u64(row->goroutines, "taken_ns", &group.taken_ns)) {
        *ARRAY_ADD_IN(thread_states->stacks.arena, thread_states->goroutines) = group;
    }
    uint64_t thread = 0;
    if (record_get_u64(row->script_stack, "thread", &thread) &&
        latest_thread_state(thread_states, thread) != NULL) {
        *(void **)id_map_put(&thread_states->scripts, thread) =
            value_keep(thread_states->scripts.arena, json_object_get(row->script_stack));
    }
    if (row->usage != NULL) {
        thread_states->usage = usage_row_of(row->usage);
    }
    if (row->other_process != NULL) {
        add_process(thread_states, row->other_process);
    }
    if (row->stack != NULL) {
        add_stack(thread_states, row->stack);
    }
    if (row->thread_state != NULL) {
        add_state(thread_states, row->thread_state);
    }
}

const struct flr_thread_row *latest_thread_state(const struct thread_states *thread_states,
                                                 uint64_t thread)
{
    const uint32_t *number = id_map_find(&thread_states->latest, thread);
    return number != NULL ? thread_state_at(thread_states, *number) : NULL;
}

const struct flr_stack_row *swept_stack(const struct thread_states *thread_states, uint64_t id)
{
    void **slot = id_map_find(&thread_states->stacks, id);
    return slot != NULL ? *slot : NULL;
}

json_object *script_stack_of(const struct thread_states *thread_states, uint64_t thread)
{
    void **slot = id_map_find(&thread_states->scripts, thread);
    return slot != NULL ? *slot : NULL;
}
