/* rows.c: episodes and their stacks, for programs. */
#include "analyzer/analyses/stacks/wording.h"

#include <inttypes.h>

static void put_known(json_object *row, const char *key, struct flr_text text)
{
    if (text.length > 0) {
        record_put_text(row, key, text);
    }
}

void put_episode_wait(const struct episodes *episodes, json_object *row,
                      const struct episode *episode)
{
    const struct flr_wait *wait = &episode->row.wait;
    put_known(row, "call", wait->call);
    put_known(row, "on", flr_text_of(flr_wait_kind_names[wait->on]));
    if (wait->descriptor != FLR_NO_DESCRIPTOR) {
        record_put_i64(row, "descriptor", wait->descriptor);
    }
    put_known(row, "path", wait->path);
    put_known(row, "protocol", wait->protocol);
    put_known(row, "local", wait->local);
    put_known(row, "peer", wait->peer);
    if (wait->address != 0) {
        record_put_format(row, "address", "0x%" PRIx64, wait->address);
    }
    put_known(row, "lock_name", episode->lock_name);
    record_put_nonzero(row, "owner", episode->owner);
    if (episode->owner != 0 && (wait->on == FLR_WAIT_ON_FUTEX || wait->on == FLR_WAIT_ON_THREAD)) {
        put_known(row, "owner_name", episodes_thread_name(episodes, episode->owner));
    }
    record_put_flag(row, "is_for_writing", wait->is_for_writing);
    record_put_nonzero(row, "holders", wait->holders);
    record_put_nonzero(row, "timeout_ns", wait->timeout_ns);
    record_put_nonzero(row, "deadline_ns", wait->deadline_ns);
}

void put_episode(const struct episodes *episodes, json_object *row, const struct episode *episode)
{
    record_put_u64(row, "thread", episode->row.thread);
    put_known(row, "thread_name", episode->name);
    record_put_string(row, "state", flr_thread_state_names[episode->row.state]);
    record_put_bool(row, "idle", episode->activity == ACTIVITY_IDLE);
    record_put_u64(row, "duration_ns", episode_length(episode));
    record_put_nonzero(row, "earliest_ns", episode->row.earliest_ns);
    record_put_u64(row, "since_ns", episode->row.since_ns);
    record_put_u64(row, "taken_ns", episode->row.taken_ns);
    record_put_u64(row, "seen_ns", episode->row.seen_ns);
    record_put_nonzero(row, "ended_ns", episode->row.ended_ns);
    put_episode_wait(episodes, row, episode);
    if (episode->stack != NULL) {
        record_put_u64(row, "stack", episode->stack->number);
        record_put_bool(row, "stack_is_whole", episode->stack->is_whole);
        record_put_string(row, "where",
                          spell_call_path(episodes->replay->arena, episode->stack, 3, false));
    }
    if (episode->script != NULL) {
        json_object *frames = record_put(row, "script_frames", list_new());
        for (size_t i = 0; i < episode->script->frames.count; i++) {
            list_add(frames, json_object_get(episode->script->frames.items[i].place));
        }
        record_put_string(row, "where",
                          spell_call_path(episodes->replay->arena, episode->script, 3, true));
    }
    put_known(row, "missing", flr_text_of(flr_sweep_limit_names[episode->row.missing]));
    if (episode->usual_function != NULL) {
        record_put_u64(row, "samples", episode->samples);
        record_put_string(row, "usual_function", episode->usual_function);
        record_put_u64(row, "usual_samples", episode->usual_samples);
    }
    record_put_string(row, "text", spell_episode(episodes, episode));
}

/* Each stack is listed once. */
static void add_frames(struct table *table, struct id_map *listed, const struct named_stack *stack)
{
    if (stack == NULL || id_map_find(listed, stack->number) != NULL) {
        return;
    }
    id_map_put(listed, stack->number);
    for (size_t i = 0; i < stack->frames.count; i++) {
        const struct named_frame *frame = &stack->frames.items[i];
        json_object *row = table_add_row(table);
        record_put_u64(row, "stack", stack->number);
        record_put_u64(row, "frame", frame->index);
        record_merge(row, frame->place);
        record_put_bool(row, "exact", frame->is_exact);
        record_put_bool(row, "guessed", frame->is_guessed);
        record_put_bool(row, "own", frame->is_own);
        record_put_nonzero(row, "left_out", frame->left_out);
    }
}

void add_episode_rows(const struct episodes *episodes, const struct episode_list *threads,
                      const struct episode_list *stalls, struct results *results)
{
    static const struct table_layout layouts[] = {{.kind = "thread_state"},
                                                  {.kind = "stall"},
                                                  {.kind = "stack_frame"},
                                                  {.kind = "goroutines"}};
    if (threads->count + stalls->count == 0) {
        return;
    }
    const struct episode_list *lists[] = {threads, stalls};
    struct table *tables[COUNT_OF(layouts)];
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        tables[i] = results_add_table(results, &layouts[i]);
    }
    struct id_map listed = ID_MAP_IN(episodes->replay->arena, bool);
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            const struct episode *episode = &lists[list]->items[i];
            put_episode(episodes, table_add_row(tables[list]), episode);
            add_frames(tables[COUNT_OF(lists)], &listed, episode->stack);
        }
    }
    for (size_t i = 0; i < episodes->goroutines.count; i++) {
        static const char *const waits[] = {"lock", "goroutines", "channel", "other"};
        const struct goroutine_group *group = &episodes->goroutines.items[i];
        json_object *row = table_add_row(tables[COUNT_OF(lists) + 1]);
        record_put_u64(row, "count", group->count);
        record_put_string(row, "waits_for", waits[group->wait]);
        record_put_u64(row, "stack", group->stack->number);
        record_put_string(row, "where",
                          spell_call_path(episodes->replay->arena, group->stack, 3, false));
        add_frames(tables[COUNT_OF(lists)], &listed, group->stack);
    }
}
