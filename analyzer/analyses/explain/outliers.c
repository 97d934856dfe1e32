/* outliers.c: counts the instances of each zone and frame, and chooses the slowest and the median.
 * Which they are is known only at the end, so one pass keeps a few bytes of each instance, and
 * another follows the chosen few. A hole can be announced after the instances that it touches, so
 * in a capture with holes the first pass is made twice. */
#include "analyzer/analyses/explain/outliers.h"

#include "analyzer/analyses/explain/following.h"
#include "analyzer/support/printable.h"

#include <stdlib.h>

#define USUAL_SLOWEST 3
#define USUAL_TAILS 20
#define MOST_COMPARED \
    100 /* names; every event costs a step for each chosen instance that is open */

struct outliers {
    struct name_table words; /* they outlast a pass */
    struct catalog groups;   /* by name */
    bool is_following;
    struct following following;
    struct buffer frames_name; /* the latest that was composed */
};

struct log_entry {
    uint64_t duration_ns;
    uint64_t begin_row;
    enum wholeness wholeness;
    bool is_frame;
    struct frame_facts frame;
};

static const struct column tail_columns[] = {
    {"name", "zone", UNIT_TEXT},
    {"count", "count", UNIT_COUNT},
    {"p50_ns", "median", UNIT_NANOSECONDS},
    {"p99_ns", "p99", UNIT_NANOSECONDS},
    {"max_ns", "slowest", UNIT_NANOSECONDS},
    {"history_max_ns", "in history", UNIT_NANOSECONDS},
    {"longest_open_ns", "open for", UNIT_NANOSECONDS},
    {"excess_ns", "over median", UNIT_NANOSECONDS},
    {"ratio", "times median", UNIT_MEASURE},
    {0},
};
static const struct table_layout worst_tails_layout = {.kind = "zone_tail",
                                                       .title = "Zones with the worst tails",
                                                       .columns = tail_columns,
                                                       .order = "",
                                                       .usual_top = USUAL_TAILS};
static const struct table_layout named_tails_layout = {
    .kind = "zone_tail", .title = "Zones", .columns = tail_columns};

static void outliers_init(void *state, const struct analysis_context *context)
{
    struct outliers *outliers = state;
    outliers->words = NAME_TABLE_IN(context->arena, "names and paths of zones");
    outliers->groups = CATALOG_IN(context->arena, struct group, "zone names");
    outliers->frames_name.arena = context->arena;
    following_init(&outliers->following, &outliers->words);
}

static bool compares(const struct analysis_context *context)
{
    return context->selection.name_pattern != NULL;
}

static struct group *group_named(struct outliers *outliers, const struct analysis_context *context,
                                 struct flr_text name)
{
    struct group *group = catalog_put(&outliers->groups, name);
    if (!group->judged) {
        group->judged = true;
        group->selected = selects_name(&context->selection, name);
    }
    return group;
}

/* The name of a set's group. It lasts until the next call. */
static struct flr_text frames_name(struct outliers *outliers, struct flr_text set)
{
    outliers->frames_name.size = 0;
    buffer_add_string(&outliers->frames_name, FRAME_PREFIX);
    buffer_add_text(&outliers->frames_name, set);
    return buffer_text(&outliers->frames_name);
}

static struct flr_text name_of_mark(struct outliers *outliers, const struct flr_event *event)
{
    return frames_name(outliers, event_text_or(event, FLR_FIELD_NAME, "default"));
}

/* NULL unless the user asked about this zone. */
static struct group *group_of(struct outliers *outliers, const struct analysis_context *context,
                              const struct zone *zone, uint64_t end_ns)
{
    struct group *group = group_named(outliers, context, zone_name(&context->replay->zones, zone));
    return group->selected && selects_zone(&context->selection, zone, end_ns) ? group : NULL;
}

static void log_instance(struct arena *arena, struct group *group, struct log_entry entry)
{
    struct flr_bytes *log = &group->log;
    log->data = arena_reserve(arena, log->data, &log->capacity,
                              log->used + 5 * (size_t)FLR_MAX_VARINT_BYTES, 1);
    flr_put_varint(log, entry.duration_ns);
    flr_put_delta(log, entry.begin_row, group->last_logged_row);
    flr_put_varint(log, (uint64_t)entry.wholeness << 1 | entry.is_frame);
    if (entry.is_frame) {
        flr_put_varint(log, entry.frame.index);
        flr_put_varint(log, entry.frame.within);
    }
    group->last_logged_row = entry.begin_row;
}

/* `entry` starts as zeros. */
static bool read_log(struct flr_cursor *cursor, struct log_entry *entry)
{
    if (cursor->at == cursor->end) {
        return false;
    }
    entry->duration_ns = flr_get_varint(cursor);
    entry->begin_row = flr_get_delta(cursor, entry->begin_row);
    uint64_t sort = flr_get_varint(cursor);
    entry->wholeness = (enum wholeness)(sort >> 1);
    entry->is_frame = sort & 1;
    entry->frame.index = entry->is_frame ? flr_get_varint(cursor) : 0;
    entry->frame.within = entry->is_frame ? flr_get_varint(cursor) : 0;
    return true;
}

static void count_ended(struct outliers *outliers, const struct analysis_context *context,
                        uint64_t end_ns)
{
    const struct zone *zone = replay_ended_zone(context->replay);
    struct group *group = group_of(outliers, context, zone, end_ns);
    if (group == NULL) {
        return;
    }
    distribution_add(&group->ended, context, zone->begin_ns, end_ns);
    if (compares(context) && end_ns >= zone->begin_ns) {
        log_instance(
            context->arena, group,
            (struct log_entry){.duration_ns = end_ns - zone->begin_ns,
                               .begin_row = zone->begin_row,
                               .wholeness = judge_instance(context->replay, zone, end_ns, false)});
    }
}

/* The frame from a set's latest mark to a time. It is of the thread that made that mark. */
static void count_frame(const struct analysis_context *context, struct group *group,
                        uint64_t end_ns, uint64_t ending_thread, bool open)
{
    const struct replay *replay = context->replay;
    struct zone span = {.thread = group->mark.thread, .begin_ns = group->mark.time_ns};
    if (group->marks == 0 || !group->selected ||
        !selects_zone(&context->selection, &span, end_ns)) {
        return;
    }
    enum wholeness wholeness = judge_instance(replay, &span, end_ns, open);
    if (wholeness == INSTANCE_HOLE ||
        replay_first_loss(replay, ending_thread, span.begin_ns, end_ns) != NO_HOLE) {
        group->holed_frames++;
        return;
    }
    if (open) {
        group->open++;
        group->longest_open_ns = end_ns - span.begin_ns;
    } else {
        distribution_add(&group->ended, context, span.begin_ns, end_ns);
    }
    if (compares(context)) {
        const struct zone *around = innermost_zone(&replay->zones, span.thread);
        while (around != NULL && around->begin_row > group->mark.row) {
            around = zone_around(&replay->zones, around);
        }
        log_instance(context->arena, group,
                     (struct log_entry){end_ns - span.begin_ns,
                                        group->mark.row,
                                        open ? INSTANCE_OPEN : wholeness,
                                        true,
                                        {group->marks, around != NULL ? around->id : 0}});
    }
}

/* As in `show frames`, a mark that is earlier than the one before it is ignored. */
static void count_mark(struct outliers *outliers, const struct analysis_context *context,
                       const struct flr_event *event)
{
    struct group *group = group_named(outliers, context, name_of_mark(outliers, event));
    if (event->time_ns >= group->mark.time_ns) {
        count_frame(context, group, event->time_ns, event->thread, false);
        group->marks++;
        group->mark.time_ns = event->time_ns;
        group->mark.row = context->capture.events;
        group->mark.thread = event->thread;
    }
}

/* What follows a set's last mark is no frame, unless the recorder saw it run over a limit. */
static void count_open_frame(struct outliers *outliers, const struct analysis_context *context)
{
    const struct slow *slow = &context->capture.start.slow;
    if (slow->kind == NULL || strcmp(slow->kind, "frame") != 0 || !slow->open) {
        return;
    }
    struct flr_text set = flr_text_of(slow->name != NULL ? slow->name : "default");
    struct group *group = group_named(outliers, context, frames_name(outliers, set));
    uint64_t end_ns = context->replay->end_ns;
    if (group->mark.time_ns <= flr_min(end_ns, saturating_add(slow->begin_ns, slow->limit_ns))) {
        count_frame(context, group, end_ns, group->mark.thread, true);
    }
}

static void count_open(struct outliers *outliers, const struct analysis_context *context)
{
    const struct replay *replay = context->replay;
    count_open_frame(outliers, context);
    size_t cursor = 0;
    for (const struct zone *zone; (zone = next_open_zone(&context->replay->zones, &cursor));) {
        struct group *group = group_of(outliers, context, zone, replay->end_ns);
        if (group == NULL) {
            continue;
        }
        if (judge_instance(replay, zone, UINT64_MAX, true) == INSTANCE_HOLE) {
            group->unsure++;
            continue;
        }
        uint64_t age_ns = open_zone_ending(replay, zone).end_ns - zone->begin_ns;
        group->open++;
        group->longest_open_ns = flr_max(group->longest_open_ns, age_ns);
        if (compares(context)) {
            log_instance(context->arena, group,
                         (struct log_entry){.duration_ns = age_ns,
                                            .begin_row = zone->begin_row,
                                            .wholeness = INSTANCE_OPEN});
        }
    }
}

static void count_history(struct outliers *outliers, const struct analysis_context *context)
{
    const struct history *history = &context->replay->history;
    for (size_t at = 0; at < history->spans.count; at++) {
        const struct past_span *zone = &history->spans.items[at];
        if (!is_past_instance(zone)) {
            continue;
        }
        struct flr_text name = past_name(history, zone);
        struct group *group = group_named(
            outliers, context, zone->kind == PAST_FRAME ? frames_name(outliers, name) : name);
        if (group->selected && selects_thread(&context->selection, zone->actor) &&
            selects_interval(&context->selection, zone->begin_ns, zone->end_ns)) {
            group->in_history++;
            group->history_max_ns = flr_max(group->history_max_ns, past_length_ns(zone));
            if (compares(context)) {
                log_instance(context->arena, group,
                             (struct log_entry){.duration_ns = past_length_ns(zone),
                                                .begin_row = zone->begin_row,
                                                .wholeness = INSTANCE_HISTORY,
                                                .is_frame = zone->kind == PAST_FRAME});
            }
        }
    }
}

/* At the same index as in `show zones`. */
static uint64_t percentile_of(const struct group *group, uint64_t percent)
{
    uint64_t count = group->ended.totals.samples;
    return count > 0 ? samples_at_rank(&group->ended.lengths, (count - 1) * percent / 100) : 0;
}

/* The whole instance that is nearest to the median, or one with no row. */
static struct log_entry find_median(const struct group *group)
{
    uint64_t median_ns = group->median_ns;
    struct log_entry best = {0};
    uint64_t least_distance = UINT64_MAX;
    struct flr_cursor cursor = flr_cursor_over(group->log.data, group->log.used);
    for (struct log_entry entry = {0}; read_log(&cursor, &entry);) {
        uint64_t distance =
            flr_max(entry.duration_ns, median_ns) - flr_min(entry.duration_ns, median_ns);
        if (entry.wholeness == INSTANCE_WHOLE && distance < least_distance) {
            best = entry;
            least_distance = distance;
        }
    }
    return best;
}

static int slowest_first(const void *first, const void *second)
{
    const struct log_entry *a = first;
    const struct log_entry *b = second;
    return a->duration_ns != b->duration_ns ? compare_u64(b->duration_ns, a->duration_ns)
                                            : compare_u64(a->begin_row, b->begin_row);
}

static void choose_instances(struct outliers *outliers, uint32_t number, uint64_t top)
{
    struct group *group = catalog_at(&outliers->groups, number);
    struct log_entry median = find_median(group);
    bool has_median = median.begin_row != 0;
    ARRAY_OF(struct log_entry) chosen = {0};
    struct flr_cursor cursor = flr_cursor_over(group->log.data, group->log.used);
    uint64_t least_ns = has_median ? saturating_add(median.duration_ns, 1) : 0;
    for (struct log_entry entry = {0}; top > 0 && read_log(&cursor, &entry);) {
        if (entry.duration_ns >= least_ns) {
            *ARRAY_ADD_IN(outliers->words.arena, chosen) = entry;
        }
        if (chosen.count / 2 > top) {
            ARRAY_SORT(chosen, slowest_first);
            chosen.count = top;
            least_ns = chosen.items[top - 1].duration_ns;
        }
    }
    ARRAY_SORT(chosen, slowest_first);
    group->slow_count = chosen.count = flr_min(chosen.count, top);
    group->has_median = has_median;
    if (has_median) {
        *ARRAY_ADD_IN(outliers->words.arena, chosen) = median;
    }

    struct arena *arena = outliers->words.arena;
    group->instances = arena_allocate(arena, chosen.count, sizeof *group->instances);
    for (size_t i = 0; i < chosen.count; i++) {
        const struct log_entry *entry = &chosen.items[i];
        group->instances[i] = (struct instance){.begin_row = entry->begin_row,
                                                .duration_ns = entry->duration_ns,
                                                .open = entry->wholeness == INSTANCE_OPEN,
                                                .is_frame = entry->is_frame,
                                                .frame = entry->frame,
                                                .group = number,
                                                .text.arena = arena};
        following_choose(&outliers->following, &group->instances[i]);
    }
}

static void outliers_add(void *state, const struct analysis_context *context,
                         const struct flr_event *event)
{
    struct outliers *outliers = state;
    if (outliers->is_following) {
        following_add(&outliers->following, context->replay, event,
                      event->kind == FLR_KIND_FRAME
                          ? name_table_find(&outliers->groups.keys, name_of_mark(outliers, event))
                          : NO_NAME);
    } else if (replay_ended_zone(context->replay) != NULL) {
        count_ended(outliers, context, event->time_ns);
    } else if (event->kind == FLR_KIND_FRAME) {
        count_mark(outliers, context, event);
    }
}

/* With no zone ended there is nothing to exceed, or else every main loop would lead the list. One
 * that ended only in the history has no median, and all of it counts. */
static uint64_t excess_of(const struct group *group)
{
    return group->ended.totals.samples > 0 ? longest_of(group) - group->median_ns
                                           : group->history_max_ns;
}

static int worst_first(const void *first, const void *second, void *groups)
{
    uint32_t a = *(const uint32_t *)first;
    uint32_t b = *(const uint32_t *)second;
    int order = compare_u64(excess_of(catalog_at(groups, b)), excess_of(catalog_at(groups, a)));
    return order != 0 ? order : text_compare(catalog_name(groups, a), catalog_name(groups, b));
}

/* The numbers of the groups that have an instance. */
static uint32_t *rank_groups(struct catalog *groups, size_t *count)
{
    uint32_t *order = arena_allocate(groups->keys.arena, catalog_count(groups), sizeof *order);
    *count = 0;
    for (uint32_t number = 0; number < catalog_count(groups); number++) {
        struct group *group = catalog_at(groups, number);
        group->median_ns = percentile_of(group, 50);
        if (group->ended.totals.count + group->open + group->unsure + group->holed_frames +
                group->in_history >
            0) {
            order[(*count)++] = number;
        }
    }
    qsort_r(order, *count, sizeof *order, worst_first, groups);
    return order;
}

static bool outliers_reread(void *state, const struct analysis_context *context)
{
    struct outliers *outliers = state;
    if (outliers->is_following) {
        following_finish(&outliers->following, context->replay);
        return false;
    }
    if (context->capture.holes.all.count > 0 && context->replay->holes == &context->capture.holes) {
        outliers->groups = CATALOG_IN(context->arena, struct group, "zone names");
        return true;
    }
    count_open(outliers, context);
    count_history(outliers, context);
    const struct ranking *ranking = &context->options.ranking;
    size_t count = 0;
    uint32_t *order = rank_groups(&outliers->groups, &count);
    for (size_t i = 0; i < flr_min(count, MOST_COMPARED); i++) {
        struct group *group = catalog_at(&outliers->groups, order[i]);
        if (group->log.used > 0) {
            choose_instances(outliers, order[i], ranking->has_top ? ranking->top : USUAL_SLOWEST);
        }
    }
    following_measure_history(&outliers->following, &context->replay->history);
    outliers->is_following = outliers->following.choices.count > 0;
    return outliers->is_following;
}

static void put_tail(const struct group *group, struct flr_text name, json_object *row)
{
    record_put_text(row, "name", name);
    record_put_u64(row, "count", group->ended.totals.count);
    if (group->ended.totals.samples > 0) {
        record_put_u64(row, "p50_ns", group->median_ns);
        record_put_u64(row, "p99_ns", percentile_of(group, 99));
        record_put_u64(row, "max_ns", group->ended.totals.max_ns);
        record_put_u64(row, "excess_ns", excess_of(group));
    }
    if (group->median_ns > 0) {
        record_put_f64(row, "ratio", (double)longest_of(group) / (double)group->median_ns);
    }
    record_put_u64(row, "open", group->open);
    record_put_nonzero(row, "longest_open_ns", group->longest_open_ns);
    record_put_u64(row, "uncertain", group->unsure + group->holed_frames);
    record_put_nonzero(row, "in_history", group->in_history);
    record_put_nonzero(row, "history_max_ns", group->history_max_ns);
}

void suggest_outliers(struct table *table, const char *prefix, struct flr_text name)
{
    char *whole = format_string("%s%.*s", prefix, (int)name.length, name.bytes);
    char *quoted = shell_word(flr_text_of(whole));
    list_add_string(table->notes, "To see why: flightrec show outliers FILE --name %s", quoted);
    free(quoted);
    free(whole);
}

static void outliers_tabulate(void *state, const struct analysis_context *context,
                              struct results *results)
{
    struct outliers *outliers = state;
    struct catalog *groups = &outliers->groups;
    if (!compares(context)) {
        count_open(outliers, context);
        count_history(outliers, context);
    }
    size_t count = 0;
    uint32_t *order = rank_groups(groups, &count);
    bool name_is_known = false;
    for (uint32_t number = 0; number < catalog_count(groups); number++) {
        name_is_known |= ((struct group *)catalog_at(groups, number))->selected;
    }
    record_put_u64(results->head, "zone_names", count);

    struct table *tails =
        results_add_table(results, compares(context) ? &named_tails_layout : &worst_tails_layout);
    for (size_t i = 0; i < count; i++) {
        struct group *group = catalog_at(groups, order[i]);
        struct flr_text name = catalog_name(groups, order[i]);
        if (compares(context) || table_admits_next_row(tails)) {
            put_tail(group, name, table_add_row(tails));
        }
        if (compares(context) && i == MOST_COMPARED) {
            list_add_string(tails->notes, "Only the first %d names are compared below.",
                            MOST_COMPARED);
        } else if (compares(context) && i < MOST_COMPARED) {
            tabulate_comparison(group, name, &outliers->words, context->replay, results);
        } else if (i == 0) {
            suggest_outliers(tails, "", name);
        }
    }
    if (compares(context) && !name_is_known) {
        list_add_string(tails->notes, "No zone is named '%s'. Leave out --name for a list of them.",
                        context->selection.name_pattern);
        struct flr_text given = flr_text_of(context->selection.name_pattern);
        if (catalog_find(groups, frames_name(outliers, given)) != NULL) {
            list_add_string(tails->notes, "A set of frames has that name.");
            suggest_outliers(tails, FRAME_PREFIX, given);
        }
    }
}

const struct analysis outliers_analysis = {
    .kinds = EVERY_KIND,
    .takes_raw_logs = true,
    .replays = REPLAY_THREADS | REPLAY_HISTORY,
    .state_bytes = sizeof(struct outliers),
    .init = outliers_init,
    .add = outliers_add,
    .may_reread = compares,
    .reread = outliers_reread,
    .tabulate = outliers_tabulate,
};
