#include "analyzer/analyses/engine/engine.h"

#include "analyzer/input/naming/naming.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/tables/ranking.h"

#include <stdlib.h>

_Static_assert(MOST_ANALYSES <= 32, "a set of analyses is a 32-bit mask");

/* Until a row has a time, the start is taken as 0. */
static void place_slice(struct engine *engine)
{
    uint64_t origin_ns = engine->results.origin_ns = engine->context.capture.first_ns;
    engine->context.selection.since_ns =
        moment_time(engine->context.options.period.since, origin_ns);
    engine->context.selection.until_ns =
        moment_time(engine->context.options.period.until, origin_ns);
}

static void begin_pass(struct engine *engine)
{
    unsigned parts = engine->topic->depth == DEPTH_FULL ? REPLAY_NESTING : 0;
    for (size_t i = 0; i < MOST_ANALYSES && engine->topic->analyses[i] != NULL; i++) {
        parts |= engine->topic->analyses[i]->replays;
    }
    capture_init(&engine->context.capture);
    replay_release(&engine->replay);
    replay_init(&engine->replay, &engine->context.capture, parts);
    engine->context.replay = &engine->replay;
}

void engine_begin(struct engine *engine)
{
    engine->context.arena = arena_new();
    engine->context.options.depth = engine->topic->depth;
    engine->context.symbols = engine->lent_symbols != NULL
                                  ? engine->lent_symbols
                                  : symbols_new(engine->context.options.debug_dirs);
    begin_pass(engine);
    engine->results.one_topic = engine->topic->depth == DEPTH_FULL;
    engine->results.ranking = &engine->context.options.ranking;
    place_slice(engine);
    engine->results.head = record_new();
    record_put_string(engine->results.head, "kind", "summary");
    for (size_t i = 0; i < MOST_ANALYSES && engine->topic->analyses[i] != NULL; i++) {
        const struct analysis *analysis = engine->topic->analyses[i];
        engine->states[i] = arena_allocate(engine->context.arena, 1, analysis->state_bytes);
        engine->count++;
        if (analysis->running_table != NULL && engine->results.one_topic) {
            engine->context.running_table =
                results_add_table(&engine->results, analysis->running_table);
        }
        if (analysis->init != NULL) {
            analysis->init(engine->states[i], &engine->context);
        }
        engine->previewers |= (uint32_t)(analysis->before != NULL) << i;
        engine->adders[i] = analysis->add;
        engine->raw_log_takers |= (uint32_t)analysis->takes_raw_logs << i;
        engine->hole_takers |= (uint32_t)analysis->takes_holes << i;
        for (size_t kind = 0; kind < FLR_KIND_COUNT; kind++) {
            engine->takers[0][kind] |= (uint32_t)(analysis->kinds >> kind & 1) << i;
            engine->takers[1][kind] |= (uint32_t)(analysis->history_kinds >> kind & 1) << i;
        }
    }
}

static inline void give_previews(struct engine *engine, uint32_t previewers,
                                 const struct flr_event *event)
{
    for (; previewers != 0; previewers &= previewers - 1) {
        int i = __builtin_ctz(previewers);
        engine->topic->analyses[i]->before(engine->states[i], &engine->context, event);
    }
}

static inline void add_event(struct engine *engine, const struct flr_event *event, uint32_t takers)
{
    give_previews(engine, engine->previewers & takers, event);
    replay_add(&engine->replay, event);
    for (; takers != 0; takers &= takers - 1) {
        size_t i = (size_t)__builtin_ctzll(takers);
        engine->adders[i](engine->states[i], &engine->context, event);
    }
}

__attribute__((noinline)) static void add_in_full(struct engine *engine,
                                                  const struct flr_item *item)
{
    struct capture *capture = &engine->context.capture;
    capture_add(capture, item);
    if (item->type == FLR_ITEM_EVENT) {
        if (engine->results.origin_ns == 0) {
            place_slice(engine);
        }
        add_event(engine, item->event,
                  engine->takers[item->event->history][item->event->kind] |
                      (capture->holes.all.last_row == capture->events ? engine->hole_takers : 0));
    }
}

/* A plain row follows no hole, and comes after one that had a time. */
bool engine_take(void *state, const struct flr_item *item)
{
    struct engine *engine = state;
    const struct flr_event *event = item->event;
    if (item->type == FLR_ITEM_EVENT && is_plain_row(&engine->context.capture, event)) {
        add_plain_row(&engine->context.capture, event->time_ns);
        add_event(engine, event, engine->takers[event->history][event->kind]);
    } else {
        add_in_full(engine, item);
    }
    return true;
}

unsigned engine_omissions(const struct engine *engine)
{
    uint32_t takers = engine->topic->depth == DEPTH_FULL ? engine->takers[0][FLR_KIND_MESSAGE] : 0;
    return takers == 0                               ? FLR_OMIT_LOG_TEXT
           : (takers & ~engine->raw_log_takers) == 0 ? FLR_OMIT_LOG_FORMATTING
                                                     : 0;
}

uint64_t engine_kinds_to_name(const struct engine *engine)
{
    uint64_t kinds = engine->replay.parts & REPLAY_ZONES ? ZONE_KINDS : 0;
    kinds |= (engine->replay.parts & REPLAY_LOCKS) == REPLAY_LOCKS ? LOCK_KINDS : 0;
    for (size_t kind = 0; kind < FLR_KIND_COUNT; kind++) {
        kinds |= engine->takers[0][kind] != 0 ? FLR_BIT(kind) : 0;
    }
    return is_listed_word(flr_text_of("debug-dir"), engine->topic->options) ? kinds : 0;
}

bool topic_takes_several(const struct topic *topic)
{
    bool takes = false;
    for (size_t i = 0; i < MOST_ANALYSES && topic->analyses[i] != NULL; i++) {
        takes |= topic->analyses[i]->end_capture != NULL;
    }
    return takes;
}

static bool may_reread(const struct engine *engine, const struct analysis *analysis)
{
    return analysis->may_reread != NULL && analysis->may_reread(&engine->context);
}

bool engine_lists_rows(const struct engine *engine)
{
    bool lists = false;
    for (size_t i = 0; i < MOST_ANALYSES && engine->topic->analyses[i] != NULL; i++) {
        lists |= engine->topic->analyses[i]->lists_rows;
    }
    return lists;
}

bool engine_may_reread(const struct engine *engine)
{
    bool may = false;
    for (size_t i = 0; i < MOST_ANALYSES && engine->topic->analyses[i] != NULL; i++) {
        may |= may_reread(engine, engine->topic->analyses[i]);
    }
    return may;
}

bool engine_end_pass(struct engine *engine)
{
    const struct analysis *const *analyses = engine->topic->analyses;
    replay_finish(&engine->replay);
    for (size_t i = 0; i < engine->count; i++) {
        if (may_reread(engine, analyses[i]) &&
            analyses[i]->reread(engine->states[i], &engine->context)) {
            capture_release(&engine->last_pass);
            engine->last_pass = engine->context.capture;
            begin_pass(engine);
            engine->replay.holes = &engine->last_pass.holes;
            return true;
        }
    }
    for (size_t i = 0; i < engine->count; i++) {
        if (analyses[i]->end_capture != NULL) {
            analyses[i]->end_capture(engine->states[i], &engine->context);
        }
    }
    return false;
}

void engine_next_capture(struct engine *engine)
{
    struct analysis_context *context = &engine->context;
    context->earlier = arena_reserve(context->arena, context->earlier, &engine->earlier_capacity,
                                     context->earlier_count + 1, sizeof *context->earlier);
    context->earlier[context->earlier_count++] = context->capture;
    begin_pass(engine);
}

static void order_head(struct results *results, const char *keys)
{
    json_object *ordered = record_of_keys(keys);
    record_merge(ordered, results->head);
    json_object_put(results->head);
    results->head = ordered;
}

static void remark_if_empty(struct engine *engine)
{
    for (const struct table *table = engine->results.tables; table != NULL; table = table->next) {
        if (table_total_rows(table) > 0) {
            return;
        }
    }
    const struct selection *selection = &engine->context.selection;
    bool filtered = selection->name_pattern != NULL || !selects_every_row(selection);
    const char *advice = engine->topic->if_empty;
    if (filtered || advice == NULL) {
        list_add_string(results_add_notes(&engine->results)->notes, "Nothing to show for %s%s.",
                        engine->topic->name, filtered ? " with these filters" : "");
    } else if (advice[0] != '\0') {
        list_add_string(results_add_notes(&engine->results)->notes, "%s", advice);
    }
}

void engine_finish(struct engine *engine, bool listed_some)
{
    struct capture *capture = &engine->context.capture;
    const struct analysis *const *analyses = engine->topic->analyses;
    if (engine->context.running_table != NULL) {
        table_take_listed(engine->context.running_table);
    }
    for (size_t i = 0; i < engine->count && engine->topic->depth != DEPTH_FULL; i++) {
        if (analyses[i]->unbalanced != NULL) {
            capture->unbalanced = saturating_add(
                capture->unbalanced, analyses[i]->unbalanced(engine->states[i], &engine->replay));
        }
    }
    for (size_t i = 0; i < engine->count; i++) {
        /* A verdict wants nothing but that count from the analyses that have one. */
        bool only_counts = engine->topic->depth == DEPTH_VERDICT && analyses[i]->unbalanced != NULL;
        bool fits = engine->context.earlier_count == 0 || analyses[i]->end_capture != NULL;
        if (analyses[i]->tabulate != NULL && !only_counts && fits) {
            analyses[i]->tabulate(engine->states[i], &engine->context, &engine->results);
        }
    }
    for (struct table *table = engine->results.tables; table != NULL; table = table->next) {
        table_rank(table);
    }
    if (!listed_some) {
        /* The grade and the slice are known last, but lead a listing that is still all here. */
        if (engine_lists_rows(engine)) {
            results_move_last(&engine->results, engine->context.running_table);
        }
        remark_if_empty(engine);
    }
    add_symbol_notes(&engine->results, engine->context.symbols);
    if (engine->topic->key_order != NULL) {
        order_head(&engine->results, engine->topic->key_order);
    }
}

void engine_release(struct engine *engine)
{
    for (size_t i = 0; i < engine->count; i++) {
        if (engine->topic->analyses[i]->release != NULL) {
            engine->topic->analyses[i]->release(engine->states[i]);
        }
    }
    replay_release(&engine->replay);
    capture_release(&engine->last_pass);
    symbols_release(engine->lent_symbols != NULL ? NULL : engine->context.symbols);
    results_release(&engine->results);
    capture_release(&engine->context.capture);
    for (size_t i = 0; i < engine->context.earlier_count; i++) {
        capture_release(&engine->context.earlier[i]);
    }
    arena_release(engine->context.arena);
    id_map_release(&engine->context.selection.threads);
}
