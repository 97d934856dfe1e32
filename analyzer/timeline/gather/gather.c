#include "analyzer/timeline/gather/gather.h"

#include "analyzer/support/containers/hash.h"

#include <malloc.h>

#define LEAST_MAPPED_BYTES (1 << 20)

void builder_init(struct builder *builder, struct timeline *timeline, unsigned parts,
                  struct period period)
{
    /* Left to itself, malloc raises this as large blocks are freed. Arrays that then grow or shrink
     * are copied, and leave holes in the heap that stay in memory. */
    mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED_BYTES);
    struct arena *arena = arena_new();
    *builder = (struct builder){
        .arena = arena,
        .timeline = timeline,
        .parts = parts,
        .period = period,
        .sites = CATALOG_IN(arena, uint32_t, "names and places of zones and samples"),
        .frames = CATALOG_IN(arena, char, "stacks")};
    timeline->arena = arena_new();
    timeline->spans = INTERVALS_IN(timeline->arena, struct span);
    timeline->waits = timeline->holds = INTERVALS_IN(timeline->arena, struct lock_span);
    timeline->words = NAME_TABLE_IN(timeline->arena, "names and texts in the slice");
}

void builder_begin_process(struct builder *builder)
{
    builder->lanes = CATALOG_IN(builder->arena, uint32_t, "threads and fibers");
    builder->plots = CATALOG_IN(builder->arena, uint32_t, "plots");
    builder->claimed = ID_MAP_IN(builder->arena, uint32_t);
    builder->dumps = 0;
    builder->earliest_from_ns = builder->earliest_totals_ns = UINT64_MAX;
    builder->process = (uint32_t)builder->timeline->processes.count;
    *ADD_TO(builder->timeline, processes) = (struct process){.name = NO_NAME};
}

static void place_slice(struct loader *loader)
{
    const struct period *period = &loader->builder->period;
    loader->slice.since_ns = moment_time(period->since, loader->timeline->origin_ns);
    loader->slice.until_ns = moment_time(period->until, loader->timeline->origin_ns);
}

/* With `thread` 0 it may be any thread's. */
static void add_loss(struct loader *loader, uint64_t thread, uint64_t begin_ns, uint64_t end_ns,
                     uint64_t count, const char *cause)
{
    begin_ns = flr_min(begin_ns, end_ns);
    if (keeps(loader, (struct identity){FLR_KIND_COUNT, thread, end_ns, begin_ns}, end_ns)) {
        *ADD_TO(loader->timeline, losses) =
            (struct lost_interval){placed(loader, begin_ns),
                                   placed(loader, end_ns),
                                   count,
                                   process_of_actor(loader, thread),
                                   thread != 0 ? lane_of_actor(loader, thread) : NO_INDEX,
                                   word_of(loader, flr_text_of(cause))};
    }
}

static void follow_losses(struct loader *loader, const struct flr_event *event)
{
    const struct capture *capture = &loader->engine.context.capture;
    const struct losses *losses = &capture->losses;
    if (event->gap.count > 0) {
        add_loss(loader, event->gap.thread, event->gap.since_ns, capture->last_ns, event->gap.count,
                 flr_loss_names[event->gap.cause]);
    }
    if (losses->unmarked_at_this_row > 0 || losses->unreadable_at_this_row > 0) {
        add_loss(loader, 0,
                 losses->time_before_row_ns != 0 ? losses->time_before_row_ns : capture->last_ns,
                 capture->last_ns, losses->unmarked_at_this_row,
                 losses->unreadable_at_this_row > 0 ? "unreadable" : "missing");
    }
}

static void follow_capture(void *state, const struct analysis_context *context,
                           const struct flr_event *event)
{
    (void)state;
    struct loader *loader = context->owner;
    if (loader->timeline->origin_ns == 0) { /* a lone capture needs no survey for this */
        loader->timeline->origin_ns = context->capture.first_ns;
        place_slice(loader);
    }
    if (FLR_BIT(event->kind) &
        (KIND(START) | KIND(THREAD_PID) | KIND(THREAD_NAME) | KIND(APP_INFO))) {
        add_to_processes(loader, event);
    }
    follow_losses(loader, event);
}

static void add_turn(const struct analysis_context *context, const struct cpu_turn *turn)
{
    struct loader *loader = context->owner;
    if (turn->begin_ns < turn->end_ns &&
        keeps(loader,
              (struct identity){FLR_KIND_CONTEXT_SWITCH, turn->thread, turn->is_running,
                                turn->begin_ns},
              turn->end_ns)) {
        uint32_t lane = lane_of_actor(loader, turn->thread);
        *ADD_TO(loader->timeline, turns) =
            (struct turn){placed(loader, turn->begin_ns), placed(loader, turn->end_ns), lane,
                          turn->has_cpu ? (uint32_t)turn->cpu : NO_INDEX, turn->is_running};
    }
}

void loader_begin(struct loader *loader)
{
    static const struct analysis capture_gatherer = {.kinds = EVERY_KIND, .add = follow_capture};
    static const struct {
        enum timeline_part part;
        const struct analysis *gatherer;
    } optional[] = {{WITH_ALLOCATIONS, &memory_gatherer}, {WITH_SAMPLES, &sample_gatherer},
                    {WITH_STALLS, &stall_gatherer},       {WITH_TURNS, &sched_analysis},
                    {WITH_HEAP, &heap_gatherer},          {WITH_LEVELS, &level_gatherer}};
    struct topic *topic = &loader->topic;
    *topic = (struct topic){.depth = DEPTH_FULL};
    size_t count = 0;
    topic->analyses[count++] = &capture_gatherer;
    topic->analyses[count++] = &lock_gatherer;
    topic->analyses[count++] = &zone_gatherer;
    topic->analyses[count++] = &gpu_gatherer;
    topic->analyses[count++] = &mark_gatherer;
    topic->analyses[count++] = &history_gatherer;
    for (size_t i = 0; i < COUNT_OF(optional); i++) {
        if (loader->builder->parts & optional[i].part) {
            topic->analyses[count++] = optional[i].gatherer;
        }
    }
    loader->has_later_dump = loader->builder->dumps++ > 0;
    loader->first_wait = loader->timeline->waits.count;
    loader->engine = (struct engine){
        .topic = topic,
        .context = {.options.period = WHOLE_PERIOD, .owner = loader, .take_turn = add_turn}};
    place_slice(loader);
    engine_begin(&loader->engine);
    loader->actors = ID_MAP_IN(loader->engine.context.arena, struct actor_facts);
    loader->processes = ID_MAP_IN(loader->engine.context.arena, uint32_t);
    loader->engine.replay.goes_on = loader->has_later_dump;
}

static void add_closing_losses(struct loader *loader)
{
    const struct capture *capture = &loader->engine.context.capture;
    uint64_t end_ns = loader->engine.replay.end_ns;
    if (capture->unreadable > capture->losses.unreadable_placed) {
        add_loss(loader, 0, end_ns, end_ns, 0, "unreadable");
    }
    if (capture->report.dropped_events > 0) {
        add_loss(loader, 0, end_ns, end_ns, capture->report.dropped_events, "dropped");
    }
    if (loader->has_later_dump && loader->place.until_ns < loader->builder->earliest_from_ns) {
        add_loss(loader, 0, end_ns, loader->builder->earliest_from_ns, 0, "between dumps");
    }
}

void loader_finish(struct loader *loader)
{
    struct builder *builder = loader->builder;
    engine_end_pass(&loader->engine);
    add_closing_losses(loader);
    describe_processes(loader);
    builder->earliest_from_ns =
        flr_min(builder->earliest_from_ns, loader->engine.context.capture.losses.window_start_ns);
}

/* A later dump has all that began inside its window, and of the rest what it carries. */
bool claim_among_dumps(struct loader *loader, struct identity identity)
{
    struct builder *builder = loader->builder;
    if (loader->place.owns_until_ns == 0 || identity.begin_ns > builder->earliest_from_ns) {
        return false;
    }
    uint64_t hash = hash_bytes(&identity, sizeof identity);
    const uint32_t *dump = id_map_find(&builder->claimed, hash);
    if (dump != NULL) {
        return *dump == builder->dumps;
    }
    if (identity.begin_ns <= loader->place.from_ns) {
        *(uint32_t *)id_map_put(&builder->claimed, hash) = builder->dumps;
    }
    return true;
}

uint32_t word_of(struct loader *loader, struct flr_text text)
{
    return name_table_intern(&loader->timeline->words, text);
}

uint32_t word_from(struct loader *loader, const struct name_table *table, uint32_t number)
{
    return number != NO_NAME ? word_of(loader, table->names[number]) : NO_NAME;
}

uint32_t site_number(struct loader *loader, struct site site)
{
    uint32_t *number =
        catalog_put(&loader->builder->sites, (struct flr_text){(const char *)&site, sizeof site});
    if (*number == 0) {
        *ADD_TO(loader->timeline, sites) = site;
        *number = (uint32_t)loader->timeline->sites.count;
    }
    return *number - 1;
}

uint32_t frame_number(struct loader *loader, struct stack_frame frame)
{
    uint32_t number = catalog_number(&loader->builder->frames,
                                     (struct flr_text){(const char *)&frame, sizeof frame});
    if (number == loader->timeline->frames.count) {
        *ADD_TO(loader->timeline, frames) = frame;
    }
    return number;
}

uint32_t site_of_row(struct loader *loader, const struct flr_event *event, struct flr_text name)
{
    struct name_table *words = &loader->timeline->words;
    struct site site = {.name = word_of(loader, name)};
    struct source source = source_of(event, words);
    site.function = event_intern(event, FLR_FIELD_FUNCTION, words);
    site.file = source.file;
    site.line = source.line;
    site.color = color_of(event);
    return site_number(loader, site);
}
