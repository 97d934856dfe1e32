#include "analyzer/output/export/slice/survey.h"

#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"

void walk_init(struct walk *walk, uint64_t since_ns, uint64_t until_ns,
               const struct selection *selection_or_null)
{
    *walk = (struct walk){.since_ns = since_ns, .until_ns = until_ns};
    row_filter_init(&walk->filter, selection_or_null);
    capture_init(&walk->capture);
}

void walk_release(struct walk *walk)
{
    row_filter_release(&walk->filter);
    capture_release(&walk->capture);
}

/* The sweep's rows come last, whatever time they tell of, and hold paths and peers' addresses. */
static bool is_state_of_another_time(const struct walk *walk, const struct metadata *row)
{
    struct flr_thread_row state;
    json_object *of_the_end = row->usage != NULL          ? row->usage
                              : row->script_stack != NULL ? row->script_stack
                              : row->goroutines != NULL   ? row->goroutines
                                                          : row->other_process;
    uint64_t time_ns = 0;
    if (record_get_u64(of_the_end, row->usage != NULL ? "time_ns" : "taken_ns", &time_ns)) {
        return time_ns > walk->until_ns;
    }
    return row->thread_state != NULL && thread_row_of(row->thread_state, &state) &&
           (state.since_ns > walk->until_ns || (state.past && state.seen_ns < walk->since_ns));
}

static enum place place_of_note(const struct walk *walk, const struct metadata *row)
{
    struct totals_row totals;
    if (totals_row_of(row->totals, &totals)) {
        return period_overlaps(&totals.period, walk->since_ns, walk->until_ns) ? PLACE_NOTE
                                                                               : PLACE_DROPPED;
    }
    return row->slice.record != NULL || is_state_of_another_time(walk, row) ? PLACE_DROPPED
           : row->crash.record != NULL                                      ? PLACE_CRASH
           : row->ledger.record != NULL || row->closing                     ? PLACE_ENDING
                                                                            : PLACE_NOTE;
}

/* A row that marks missing switches stands for an interval. */
static uint64_t reach_of(const struct flr_event *event)
{
    struct flr_text name = flr_event_text(event, FLR_FIELD_NAME);
    bool is_interval = event->kind == FLR_KIND_APP_INFO &&
                       (flr_text_equal(name, flr_text_of(FLR_LOST_SWITCHES)) ||
                        flr_text_equal(name, flr_text_of(FLR_SKIPPED_SWITCHES)));
    return saturating_add(event->time_ns,
                          is_interval ? flr_event_u64(event, FLR_FIELD_VALUE_I64) : 0);
}

static enum place place_of(const struct walk *walk, const struct flr_event *event)
{
    if (walk->capture.events == 1 && event->kind == FLR_KIND_START) {
        return PLACE_START;
    }
    if (event->history) {
        return PLACE_HISTORY;
    }
    bool is_before = event->carried || reach_of(event) < walk->since_ns;
    if (walk->capture.row.record != NULL && !flr_is_flow(event)) {
        enum place place = place_of_note(walk, &walk->capture.row);
        return place == PLACE_NOTE && is_before && walk->capture.row.totals == NULL &&
                       event->time_ns <= walk->until_ns
                   ? PLACE_BEFORE
                   : place;
    }
    return event->time_ns > walk->until_ns ? PLACE_AFTER : is_before ? PLACE_BEFORE : PLACE_INSIDE;
}

struct placing walk_place(struct walk *walk, const struct flr_item *event_item)
{
    const struct flr_event *event = event_item->event;
    capture_add(&walk->capture, event_item);
    struct placing placing = {.place = place_of(walk, event)};
    if (placing.place != PLACE_AFTER && !row_filter_keeps(&walk->filter, event)) {
        placing.place = PLACE_DROPPED;
    }
    if (event->time_ns >= walk->since_ns) {
        placing.keeps_gap = event->gap.count > 0 && event->gap.since_ns <= walk->until_ns;
        if (walk->capture.previous_row_ns <= walk->until_ns || placing.place == PLACE_INSIDE) {
            placing.unmarked = walk->capture.losses.unmarked_at_this_row;
        }
    }
    if (walk->window_ns == 0 && walk->capture.losses.window_began) {
        walk->window_ns = event->time_ns;
    }
    walk->holes_inside =
        saturating_add(walk->holes_inside,
                       saturating_add(placing.keeps_gap ? event->gap.count : 0, placing.unmarked));
    walk->rows[placing.place]++;
    return placing;
}

static bool ends_what_was_slow(const struct slow *slow, const struct flr_event *event)
{
    if (slow->id != 0) {
        return event->kind == FLR_KIND_ZONE_END && flr_event_u64(event, FLR_FIELD_ID) == slow->id;
    }
    struct flr_text set = event_text_or(event, FLR_FIELD_NAME, "default");
    return event->kind == FLR_KIND_FRAME && slow->name != NULL &&
           flr_text_equal(set, flr_text_of(slow->name)) && event->time_ns > slow->begin_ns;
}

bool survey_add(void *state, const struct flr_item *item)
{
    struct survey *survey = state;
    struct walk *walk = &survey->walk;
    if (item->type != FLR_ITEM_EVENT) {
        capture_add(&walk->capture, item);
        return true;
    }
    const struct flr_event *event = item->event;
    struct placing placing = walk_place(walk, item);
    if (event->time_ns < walk->since_ns && event->gap.count > 0) {
        open_state_add_hole(&survey->open_state, event->gap.thread);
    }
    if (walk->capture.losses.unmarked_at_this_row > 0 && event->time_ns < walk->since_ns) {
        open_state_add_hole(&survey->open_state, ANY_THREAD);
    }
    if (placing.place == PLACE_BEFORE || placing.place == PLACE_HISTORY) {
        open_state_add(&survey->open_state, &walk->capture, event);
    }
    if (survey->slow_end_ns == 0 && !(event->history && event->kind == FLR_KIND_FRAME) &&
        walk->capture.start.slow.record != NULL &&
        ends_what_was_slow(&walk->capture.start.slow, event)) {
        survey->slow_end_ns = event->time_ns;
    }
    return true;
}

bool survey_ends_early(const struct survey *survey)
{
    return survey->walk.rows[PLACE_AFTER] > 0 || !survey_reaches_cause(survey);
}

bool survey_reaches_cause(const struct survey *survey)
{
    const struct capture *capture = &survey->walk.capture;
    const char *cause = capture->start.cause;
    if (cause != NULL && is_listed_word(flr_text_of(cause), "exit stream recovered")) {
        return survey->walk.until_ns >= capture->latest_activity_ns; /* these come last of all */
    }
    uint64_t cause_ns = capture->start.cause_time_ns;
    return survey->walk.until_ns >= (cause_ns != 0 ? cause_ns : capture->latest_ns);
}

/* With its end outside the slice, what was only slow would pass for a hang. */
static void close_what_was_slow(const struct survey *survey, json_object *origin)
{
    json_object *slow = record_get(origin, "slow", json_type_object);
    uint64_t begin_ns = survey->walk.capture.start.slow.begin_ns;
    uint64_t end_ns = survey->slow_end_ns;
    if (end_ns != 0 && (end_ns < survey->walk.since_ns || end_ns > survey->walk.until_ns) &&
        slow != NULL) {
        record_put_u64(slow, "duration_ns", flr_excess(end_ns, begin_ns));
        record_put_bool(slow, "open", false);
    }
}

json_object *survey_origin(const struct survey *survey)
{
    static const char *const circumstances[] = {"cause_thread", "signal",  "signal_name",
                                                "reason",       "repeats", "slow"};
    json_object *origin = NULL;
    if (!is_flightrecs(&survey->walk.capture)) {
        return NULL;
    }
    if (json_object_deep_copy(survey->walk.capture.start.record, &origin, NULL) != 0) {
        out_of_memory();
    }
    /* What is left is what a snapshot from outside would have held at that instant. */
    if (!survey_reaches_cause(survey) && survey->walk.capture.start.cause != NULL) {
        for (size_t i = 0; i < COUNT_OF(circumstances); i++) {
            json_object_object_del(origin, circumstances[i]);
        }
        record_put_string(origin, "cause", "attach");
        record_put_u64(origin, "cause_time_ns", survey->walk.until_ns);
    }
    close_what_was_slow(survey, origin);
    return origin;
}
