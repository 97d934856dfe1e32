#include "analyzer/analyses/postmortem/rows.h"

#include <inttypes.h>

static void put_known(json_object *row, const char *key, struct flr_text text)
{
    if (text.bytes != NULL) {
        record_put_text(row, key, text);
    }
}

static void put_actor(const struct target *target, json_object *row, uint64_t actor)
{
    struct actor_label label = actor_label(target, actor);
    record_put_u64(row, "thread", actor);
    put_known(row, "thread_name", label.name);
    record_put_flag(row, "thread_name_is_shared", label.name_is_shared);
    record_put_flag(row, "is_fiber", label.is_fiber);
}

static void put_actor_and_zone(const struct target *target, json_object *row,
                               const struct actor *actor)
{
    put_actor(target, row, actor->id);
    put_known(row, "zone", current_zone(target, actor));
}

static void put_lock(json_object *row, struct lock_label lock)
{
    record_put_u64(row, "lock", lock.id);
    put_known(row, "lock_name", lock.name);
    record_put_flag(row, "lock_name_is_shared", lock.name_is_shared);
}

static void put_place(json_object *row, const struct place *place)
{
    static const char *const sources[] = {NULL, "caller", "mark", "zone", "announcement"};
    if (place->symbol != NULL) {
        record_merge(row, place->symbol);
        json_object_object_del(row, "inlined");
    }
    if (place->file.bytes != NULL && record_get_string(place->symbol, "file") == NULL) {
        record_put_text(row, "file", place->file);
        record_put_u64(row, "line", place->line);
    }
    if (place->source != LINE_UNSTATED) {
        record_put_string(row, "source_from", sources[place->source]);
    }
}

static void put_detail(const struct target *target, json_object *row, enum detail_kind kind,
                       struct detail detail)
{
    bool is_claim = kind == DETAIL_HOLD || kind == DETAIL_WAIT;
    if (is_claim) {
        put_lock(row, detail.site.lock);
        record_put_bool(row, "shared", detail.site.shared);
    } else if (kind == DETAIL_SAMPLE) {
        put_place(row, &detail.site.place);
    } else if (kind == DETAIL_ZONE) {
        put_known(row, "name", detail.name);
    } else {
        put_known(row, kind == DETAIL_EVENT ? "event" : "text", detail.text);
    }
    record_put_u64(row, "age_ns", detail.age_ns);
    if (is_claim || kind == DETAIL_ZONE) {
        record_put_bool(row, "uncertain", detail.uncertain);
        put_place(row, &detail.site.place);
        put_known(row, "text", detail.text);
    } else if (detail.site.lock.id != 0) {
        put_lock(row, detail.site.lock);
    } else {
        put_known(row, "name", detail.name);
    }
    if (detail.holder != NULL) {
        put_actor_and_zone(target, record_put(row, "holder", record_new()), detail.holder);
    }
}

static void put_thread(struct target *target, json_object *row, const struct thread_state *thread)
{
    static const char *const roles[] = {"failing", "deadlocked", "blocking", "waiting",
                                        "busy",    "idle",       "ended"};
    static const char *const keys[DETAIL_KINDS] = {"zones",   "holds",    "wait",
                                                   "sampled", "messages", "events"};
    const struct actor *own = thread->actors[0];
    put_actor(target, row, own->id);
    record_put_string(row, "role", roles[thread->role]);
    record_put_u64(row, "group", thread->group);
    record_put_bool(row, "ended", own->ended);
    record_put_bool(row, "deadlocked", thread->running->deadlock != 0);
    record_put_u64_if(row, "silent_ns", thread->last_ns != 0, target_age(target, thread->last_ns));
    record_put_u64(row, "lost_events", own->lost_events);
    if (thread->running != own) {
        const struct flr_text *name = capture_fiber_name(target->capture, thread->running->id);
        record_put_u64(row, "fiber", thread->running->id);
        put_known(row, "fiber_name", name != NULL ? *name : NO_TEXT);
        record_put_bool(row, "fiber_uncertain", thread->fiber_uncertain);
    }
    if (thread->flow != 0) {
        record_put_format(row, "flow", "%" PRIu64, thread->flow);
        record_put_bool(row, "flow_uncertain", thread->flow_uncertain);
    }
    struct details lists[DETAIL_KINDS] = {0};
    list_details(target, thread, lists);
    for (enum detail_kind kind = 0; kind < DETAIL_KINDS; kind++) {
        bool is_single = kind == DETAIL_WAIT || kind == DETAIL_SAMPLE;
        json_object *list = is_single ? NULL : record_put(row, keys[kind], list_new());
        for (size_t i = 0; i < lists[kind].count; i++) {
            put_detail(target,
                       is_single ? record_put(row, keys[kind], record_new())
                                 : list_add(list, record_new()),
                       kind, lists[kind].items[i]);
        }
    }
}

static void put_wait(struct target *target, json_object *row, const struct lock_wait *wait)
{
    put_actor_and_zone(target, row, wait->waiter);
    put_detail(target, row, DETAIL_WAIT, claim_detail(target, &wait->waiter->claims->wait));
    if (wait->holder != NULL) {
        json_object *holder = record_put(row, "holder", record_new());
        put_actor_and_zone(target, holder, wait->holder);
        put_detail(target, holder, DETAIL_HOLD, claim_detail(target, wait->blocker));
        record_put_bool(holder, "ended", wait->holder->ended);
        record_put_bool(holder, "queued", wait->blocker == &wait->holder->claims->wait);
    }
    record_put_nonzero(row, "waiters", wait->waiters);
}

static void put_deadlock(struct target *target, json_object *row, const struct deadlock *deadlock)
{
    static const char *const shapes[] = {"cycle", "self", "abandoned"};
    record_put_string(row, "shape", shapes[deadlock->shape]);
    record_put_u64(row, "age_ns", deadlock->age_ns);
    record_put_u64(row, "stuck_behind", deadlock->stuck_behind);
    record_put_bool(row, "unless_handed_over", deadlock->unless_handed_over);
    json_object *waits = record_put(row, "waits", list_new());
    for (size_t i = 0; i < deadlock->waits.count; i++) {
        put_wait(target, list_add(waits, record_new()), &deadlock->waits.items[i]);
    }
}

static void put_site(json_object *row, const struct lock_site *site)
{
    put_lock(row, site->lock);
    record_put_bool(row, "shared", site->shared);
    put_place(row, &site->place);
}

static void put_inversion(const struct target *target, json_object *row,
                          const struct inversion *inversion)
{
    json_object *orders = record_put(row, "orders", list_new());
    for (size_t i = 0; i < inversion->count; i++) {
        json_object *order = list_add(orders, record_new());
        put_actor(target, order, inversion->orders[i].actor);
        record_put_u64(order, "age_ns", inversion->orders[i].age_ns);
        put_site(record_put(order, "held", record_new()), &inversion->orders[i].held);
        put_site(record_put(order, "taken", record_new()), &inversion->orders[i].taken);
    }
    record_put_bool(row, "may_be_try", inversion->may_be_try);
}

static void put_part(const struct target *target, json_object *row, const struct slow_part *part)
{
    bool is_wait = part->wait.lock.id != 0;
    record_put_string(row, "what", is_wait ? "lock" : part->zone.bytes != NULL ? "zone" : "self");
    record_put_u64(row, "total_ns", part->total_ns);
    if (!is_wait) {
        put_known(row, "zone", part->zone);
        return;
    }
    put_lock(row, part->wait.lock);
    put_place(row, &part->wait.place);
    if (part->holder != 0) {
        json_object *holder = record_put(row, "holder", record_new());
        put_actor(target, holder, part->holder);
        put_known(holder, "zone", part->zone);
        record_put_u64(holder, "total_ns", part->held_ns);
        put_place(holder, &part->held_at);
    }
}

static void put_slow(const struct target *target, json_object *row, const struct slow_span *slow)
{
    record_put_string(row, "what", slow->what);
    record_put_text(row, "name", slow->name);
    put_actor(target, row, slow->actor);
    record_put_u64(row, "begin_ns", slow->begin_ns);
    record_put_u64(row, "duration_ns", slow->duration_ns);
    record_put_u64(row, "limit_ns", slow->limit_ns);
    record_put_bool(row, "open", slow->open);
    record_put_bool(row, "uncertain", slow->uncertain);
    record_put_u64(row, "others", slow->others->totals.samples);
    distribution_put(slow->others, NULL, row, "others_");
    record_put_flag(row, "others_partial", slow->others_partial);
    json_object *parts = record_put(row, "parts", list_new());
    for (size_t i = 0; i < slow->parts.count; i++) {
        put_part(target, list_add(parts, record_new()), &slow->parts.items[i]);
    }
    record_put_u64(row, "unexplained_ns", slow->unexplained_ns);
}

static void put_pool(json_object *row, const struct grown_pool *pool)
{
    record_put_text(row, "name", pool->name);
    record_put_u64(row, "age_ns", pool->age_ns);
    record_put_u64(row, "growth_bytes", pool->growth_bytes);
    record_put_u64(row, "live_blocks", pool->live_blocks);
    record_put_bool(row, "steady", pool->steady);
    put_known(row, "zone", pool->zone);
    record_put_flag(row, "partial", pool->partial);
}

static void put_holder(json_object *row, const struct memory_holder *holder)
{
    put_allocating_stack(row, &holder->function);
    record_put_bool(row, "leak", holder->is_leak);
    record_put_bool(row, "estimate", holder->is_estimate);
}

static void put_memory(json_object *row, const struct grown_memory *memory)
{
    record_put_string(row, "name", memory->name);
    record_put_u64(row, "age_ns", memory->age_ns);
    record_put_u64(row, "growth_bytes", memory->growth_bytes);
    record_put_u64(row, "last_bytes", memory->last_bytes);
    record_put_flag(row, "fast", memory->is_fast);
    record_put_bool(row, "with_cache", memory->with_cache);
    record_put_nonzero(row, "limit_bytes", memory->limit_bytes);
}

static void put_limit(json_object *row, const struct near_limit *near)
{
    record_put_string(row, "resource", flr_resource_names[near->resource]);
    record_put_u64(row, "used", near->use.used);
    record_put_nonzero(row, "limit", near->use.limit);
    record_put_nonzero(row, "age_ns", near->age_ns);
}

static void put_process(const struct episodes *episodes, json_object *row,
                        const struct flr_process_row *process)
{
    record_put_u64(row, "pid", process->pid);
    record_put_text(row, "program", process->thread.name);
    record_put_u64(row, "threads", process->threads);
    record_put_bool(row, "is_child", process->is_child);
    put_known(row, "locked", process->locked.length > 0 ? process->locked : NO_TEXT);
    record_put_string(row, "state", flr_thread_state_names[process->thread.state]);
    record_put_u64(row, "taken_ns", process->thread.taken_ns);
    put_episode_wait(
        episodes, row,
        &(struct episode){.row = process->thread, .owner = process->thread.wait.owner});
}

static void put_hang(const struct diagnosis *diagnosis, json_object *row)
{
    static const char *const shapes[] = {NULL, "obstructed", "all_wait", "deadlock"};
    const struct hang *hang = &diagnosis->hang;
    record_put_string(row, "shape", shapes[hang->shape]);
    record_put_u64(row, "thread", hang->thread->row.thread);
    record_put_u64_if(row, "cycle", hang->cycle != NO_CYCLE, hang->cycle);
    json_object *chain = record_put(row, "chain", list_new());
    for (const struct wait_link *link = hang->chain.items;
         link < hang->chain.items + hang->chain.count; link++) {
        if (link->thread != NULL) {
            put_episode(&diagnosis->episodes, list_add(chain, record_new()), link->thread);
        } else {
            put_process(&diagnosis->episodes, list_add(chain, record_new()), link->process);
        }
    }
}

static void put_usage(const struct target *target, const struct diagnosis *diagnosis,
                      json_object *head)
{
    const struct flr_usage_row *usage = &target->capture->thread_states.usage;
    json_object *list = usage->time_ns != 0 ? record_put(head, "usage", list_new()) : NULL;
    for (enum flr_resource resource = 0; list != NULL && resource < FLR_RESOURCE_COUNT;
         resource++) {
        if (usage->uses[resource].used != 0) {
            put_limit(list_add(list, record_new()),
                      &(struct near_limit){resource, usage->uses[resource], 0});
        }
    }
    if (diagnosis->rising_memory.growth_bytes > 0) {
        put_memory(record_put(head, "rising_memory", record_new()), &diagnosis->rising_memory);
    }
    if (diagnosis->filling_heap.growth_bytes > 0) {
        put_pool(record_put(head, "filling_heap", record_new()), &diagnosis->filling_heap);
    }
}

static void put_zone(json_object *row, const struct slowed_zone *zone)
{
    record_put_text(row, "name", zone->name);
    record_put_u64(row, "age_ns", zone->age_ns);
    record_put_u64(row, "count", zone->count);
    record_put_u64(row, "usual_ns", zone->usual_ns);
    record_put_u64(row, "recent_ns", zone->recent_ns);
    record_put_f64(row, "factor", zone->factor);
    record_put_nonzero(row, "baseline_ns", zone->baseline_ns);
    record_put_flag(row, "is_frame", zone->is_frame);
    record_put_flag(row, "partial", zone->partial);
}

static void put_past_stall(const struct target *target, json_object *row,
                           const struct past_stall *stall)
{
    const struct history *history = &target->replay->history;
    record_put_string(row, "what", stall->span->kind == PAST_FRAME ? "frame" : "zone");
    record_put_text(row, "name", stall->name);
    put_actor(target, row, stall->span->actor);
    record_put_u64(row, "begin_ns", stall->span->begin_ns);
    record_put_u64(row, "duration_ns", past_length_ns(stall->span));
    record_put_u64(row, "age_ns", stall->age_ns);
    record_put_u64(row, "others", stall->others);
    record_put_u64_if(row, "others_mean_ns", stall->others > 0, stall->usual_ns);
    if (stall->part != NULL) {
        struct slow_part part = past_part(history, stall->part, past_length_ns(stall->part));
        put_part(target, record_put(row, "part", record_new()), &part);
    }
}

static void put_plot(json_object *row, const struct jumped_plot *plot)
{
    record_put_text(row, "name", plot->name);
    record_put_u64(row, "age_ns", plot->age_ns);
    record_put_u64(row, "count", plot->count);
    record_put_f64(row, "usual", plot->usual);
    record_put_f64(row, "last", plot->last);
    put_known(row, "unit", plot->unit);
}

static void put_reading(json_object *row, const struct last_reading *reading)
{
    record_put_text(row, "name", reading->name);
    record_put_f64(row, "last", reading->last);
    record_put_u64(row, "age_ns", reading->age_ns);
    record_put_f64(row, "first", reading->first);
    record_put_u64(row, "span_ns", reading->span_ns);
    put_known(row, "unit", reading->unit);
}

static void put_frame(json_object *row, const struct crash_finding *crash, size_t index)
{
    record_merge(row, json_object_array_get_idx(crash->frames, index));
    record_put_flag(row, "blamed", index == crash->blamed);
    record_put_flag(row, "repeats", repeats_member(crash, index));
    record_put_flag(row, "began_recursion", index == crash->origin);
}

static void put_head(struct target *target, const struct diagnosis *diagnosis, json_object *head,
                     uint64_t finding_count)
{
    json_object *fault = record_at_path(head, flr_text_of("dump.handed_fault"));
    if (fault != NULL && target->capture->handed_fault.instruction != 0) {
        const struct handed_fault *handed = &target->capture->handed_fault;
        json_object *frames =
            symbols_describe(target->symbols, handed->instruction, false, handed->time_ns);
        record_put(fault, "place", json_object_get(json_object_array_get_idx(frames, 0)));
        json_object_put(frames);
    }
    if (fault != NULL && json_object_array_length(diagnosis->handed.frames) > 0) {
        record_put_shared(fault, "frames", diagnosis->handed.frames);
    }
    record_put_known(head, "fault", fault_name(diagnosis->crash.kind));
    record_put_string(head, "kind", "postmortem");
    record_put_u64(head, "findings", finding_count);
    record_put_u64(head, "events", target->capture->events);
    record_put_u64(head, "end_ns", target->replay->end_ns);
    record_put_u64_if(head, "silent_ns", target->active_until_ns != 0,
                      target_age(target, target->active_until_ns));
    json_object *list =
        diagnosis->readings.count > 0 ? record_put(head, "readings", list_new()) : NULL;
    for (size_t i = 0; i < diagnosis->readings.count; i++) {
        put_reading(list_add(list, record_new()), &diagnosis->readings.items[i]);
    }
    put_usage(target, diagnosis, head);
    list = record_put(head, "caveats", list_new());
    for (size_t i = 0; i < diagnosis->caveats.count; i++) {
        list_add_string(list, "%s", diagnosis->caveats.items[i]);
    }
    record_put(head, "symbol_notes", symbols_notes(target->symbols));
}

/* Adds a table, and for each `i` below `count` a `row` that `fill` fills. */
#define ADD_TABLE(row_kind, count, fill)                                \
    do {                                                                \
        static const struct table_layout layout = {.kind = (row_kind)}; \
        struct table *table = results_add_table(results, &layout);      \
        for (size_t i = 0; i < (count); i++, rows++) {                  \
            json_object *row = table_add_row(table);                    \
            (fill);                                                     \
        }                                                               \
    } while (0)

uint64_t add_rows(struct target *target, const struct diagnosis *diagnosis, struct results *results)
{
    const struct diagnosis *all = diagnosis;
    size_t frames = json_object_array_length(all->crash.frames);
    uint64_t rows = 0;
    ADD_TABLE("frame", frames, put_frame(row, &all->crash, i));
    ADD_TABLE("deadlock", all->deadlocks.count,
              put_deadlock(target, row, &all->deadlocks.items[i]));
    ADD_TABLE("slow", (size_t)(all->slow != NULL), put_slow(target, row, all->slow));
    ADD_TABLE("long_wait", all->long_waits.count, put_wait(target, row, &all->long_waits.items[i]));
    ADD_TABLE("stuck", (size_t)(all->hang.shape != HANG_UNPROVEN), put_hang(all, row));
    ADD_TABLE("near_limit", all->limits.count, put_limit(row, &all->limits.items[i]));
    ADD_TABLE("memory_holder", all->holders.count, put_holder(row, &all->holders.items[i]));
    ADD_TABLE("grown_pool", all->pools.count, put_pool(row, &all->pools.items[i]));
    ADD_TABLE("grown_memory", all->memory.count, put_memory(row, &all->memory.items[i]));
    ADD_TABLE("slowed_zone", all->zones.count, put_zone(row, &all->zones.items[i]));
    ADD_TABLE("jumped_plot", all->plots.count, put_plot(row, &all->plots.items[i]));
    ADD_TABLE("inversion", all->inversions.count,
              put_inversion(target, row, &all->inversions.items[i]));
    uint64_t finding_count = rows - frames + (all->explanation.call != NULL);
    ADD_TABLE("past_stall", all->past_stalls.count,
              put_past_stall(target, row, &all->past_stalls.items[i]));
    ADD_TABLE("thread", all->threads.count, put_thread(target, row, &all->threads.items[i]));
    const struct thread_states *states = &target->capture->thread_states;
    ADD_TABLE("other_process", states->other_count,
              put_process(&all->episodes, row, &states->others[i]));
    add_episode_rows(&all->episodes, &all->episodes.threads, &all->episodes.stalls, results);
    add_last_word_rows(target->capture, &all->explanation, results);
    put_head(target, diagnosis, results->head, finding_count);
    return finding_count;
}
