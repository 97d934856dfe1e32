/* slice.c: the second pass of a slice, which writes it and keeps its ledger.
 * Invariant: every event that the source counts is a row of the slice, in a hole of the slice, or
 * in the one gap before its window. That gap also has the rows that are later than the slice. */
#include "analyzer/output/export/row_writers.h"

#include "analyzer/input/notices.h"
#include "analyzer/output/export/slice/survey.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"
#include "analyzer/timeline/gather/input_set.h"
#include "recorder/format/decode/jsonl.h"

#include <unistd.h>

struct slicer {
    struct input_set *input_set;
    const char *operand;
    struct extent extent;
    const struct row_writer *writer;
    struct selection selection; /* by --name and --thread */
    struct buffer options;      /* those two, as given */
    struct survey survey;
    struct walk walk; /* the second */

    uint64_t left_out; /* rows of the source */
    uint64_t tail;     /* events lost after the source's last row, and inside the slice */
    uint64_t begin_ns; /* of the window */
    uint64_t end_ns;   /* no row is later */
    uint64_t skip;     /* numbers to leave free before the next row that is not carried */
    bool closed;

    uint64_t seq;
    struct capture written; /* the slice, as its readers will find it */
};

static void write_row(void *state, struct flr_event *event)
{
    struct slicer *slicer = state;
    uint64_t skip = event->gap.count;
    if (slicer->seq > 0 && !event->carried) {
        skip = saturating_add(skip, slicer->skip);
        slicer->skip = 0;
    }
    event->seq = slicer->seq = saturating_add(slicer->seq + 1, skip);
    capture_add(&slicer->written, &(struct flr_item){.type = FLR_ITEM_EVENT, .event = event});
    row_writer_event(slicer->writer, event);
}

/* Takes over `facts`. */
static void write_note(struct slicer *slicer, const char *text, json_object *facts,
                       struct flr_gap gap, uint64_t time_ns)
{
    json_object *members = record_new();
    record_put(members, "slice", facts);
    struct flr_event note;
    flr_event_reset(&note, FLR_KIND_APP_INFO);
    note.time_ns = time_ns;
    note.gap = gap;
    note.extra = as_extra(members);
    flr_event_set_text(&note, FLR_FIELD_TEXT, flr_text_of(text));
    write_row(slicer, &note);
    json_object_put(members);
}

static void write_opening(struct slicer *slicer, const struct flr_event *start_or_null)
{
    struct flr_event start;
    if (start_or_null != NULL) {
        start = *start_or_null;
        start.gap = (struct flr_gap){0};
    } else { /* so that times count from where they did */
        flr_event_reset(&start, FLR_KIND_START);
        start.time_ns = slicer->survey.walk.capture.first_ns;
    }
    json_object *origin = survey_origin(&slicer->survey);
    start.extra = origin != NULL ? as_extra(origin) : start.extra;
    write_row(slicer, &start);
    json_object_put(origin);
    open_state_visit(&slicer->survey.open_state, write_row, slicer);
}

static void write_closing(struct slicer *slicer)
{
    const struct walk *walk = &slicer->survey.walk;
    if (slicer->closed) {
        return;
    }
    slicer->closed = true;
    json_object *facts = record_new();
    record_put_nonzero(facts, "since_ns", walk->since_ns);
    record_put_nonzero(facts, "until_ns", walk->until_ns != UINT64_MAX ? walk->until_ns : 0);
    /* A slice of a slice tells of the first source. */
    const struct slice *earlier = &walk->capture.slice;
    record_put_u64(facts, "left_out", saturating_add(earlier->left_out, slicer->left_out));
    record_put_u64(facts, "left_out_after",
                   saturating_add(earlier->left_out_after, walk->rows[PLACE_AFTER]));
    const char *cause =
        earlier->source_cause != NULL ? earlier->source_cause : walk->capture.start.cause;
    if (cause != NULL) {
        record_put_string(facts, "source_cause", cause);
    }
    if (earlier->selection != NULL) {
        buffer_print(&slicer->options, " %s", earlier->selection);
    }
    if (slicer->options.size > 0) {
        record_put_string(facts, "selection", slicer->options.bytes + 1);
    }
    slicer->skip = saturating_add(slicer->skip, slicer->tail);
    write_note(slicer, "slice", facts, (struct flr_gap){0}, slicer->end_ns);
}

static bool keeps(const struct survey *survey, enum place place)
{
    return place == PLACE_START || place == PLACE_INSIDE || place == PLACE_NOTE ||
           (place == PLACE_ENDING && !survey_ends_early(survey)) ||
           (place == PLACE_CRASH && survey_reaches_cause(survey));
}

static void write_recorder_note(struct slicer *slicer, struct flr_event *note)
{
    struct metadata row = metadata_of(note->extra); /* a copy to edit */
    if (row.ledger.record != NULL) {
        json_object_object_del(row.ledger.record,
                               "in_window"); /* rows do not say which track held them */
    }
    if (row.recorder.complete_until_ns > slicer->end_ns) {
        record_put_u64(row.recorder.record, "complete_until_ns", slicer->end_ns);
    }
    if (row.history_span.record != NULL) {
        uint64_t since_ns = slicer->walk.since_ns;
        struct history_span *span = &row.history_span;
        record_put_u64_if(span->record, "events_since_ns", span->events_since_ns - 1 < since_ns,
                          since_ns);
        record_put_u64_if(span->record, "totals_since_ns", span->totals_since_ns - 1 < since_ns,
                          since_ns);
    }
    note->extra = as_extra(allocated(row.record));
    write_row(slicer, note);
    json_object_put(row.record);
}

static bool write_item(void *state, const struct flr_item *item)
{
    struct slicer *slicer = state;
    if (item->type != FLR_ITEM_EVENT) {
        return true;
    }
    struct placing placing = walk_place(&slicer->walk, item);
    bool is_last = slicer->walk.capture.events == slicer->survey.walk.capture.events;
    bool is_kept = placing.place != PLACE_START && keeps(&slicer->survey, placing.place);
    struct flr_gap gap = placing.keeps_gap ? item->event->gap : (struct flr_gap){0};
    uint64_t time_ns =
        flr_min(flr_max(item->event->time_ns, flr_min(slicer->walk.since_ns, slicer->begin_ns)),
                slicer->end_ns);
    if (slicer->seq == 0) {
        write_opening(slicer, placing.place == PLACE_START ? item->event : NULL);
    }
    /* Without a row before it, this hole would pass for a part of the gap before the window. */
    if (placing.unmarked > 0 && !slicer->written.losses.window_began) {
        write_note(slicer, "the slice begins", record_new(), (struct flr_gap){0},
                   flr_min(slicer->begin_ns, time_ns));
    }
    slicer->skip = saturating_add(slicer->skip, placing.unmarked);
    if (is_kept) {
        struct flr_event event = *item->event;
        event.gap = gap;
        event.time_ns = time_ns;
        if (placing.place == PLACE_INSIDE && time_ns > item->event->time_ns) {
            /* Only a row that stands for an interval can begin before the slice. */
            event.values[FLR_FIELD_VALUE_I64].u64 -= time_ns - item->event->time_ns;
        }
        if (is_last && event.kind == FLR_KIND_STOP) {
            write_closing(slicer);
        }
        if (placing.place == PLACE_INSIDE) {
            write_row(slicer, &event);
        } else {
            write_recorder_note(slicer, &event);
        }
    } else if (gap.count > 0) {
        write_note(slicer, "events were lost", record_new(), gap, time_ns);
    }
    return !is_last &&
           slicer->writer->output->error == 0; /* a stream may have grown since the survey */
}

static void find_bounds(struct slicer *slicer)
{
    const struct walk *walk = &slicer->survey.walk;
    const struct capture *source = &walk->capture;
    uint64_t known_ns = source->report.has_ledger          ? source->report.window_start_ns
                        : source->losses.before_window > 0 ? walk->window_ns
                                                           : source->first_ns;
    bool reaches_history = capture_history_start_ns(source) - 1 < walk->until_ns;
    if (walk->until_ns < known_ns && walk->rows[PLACE_INSIDE] == 0 && !reaches_history) {
        complain("%s: the slice ends before the window, which begins %s after the start",
                 name_of_operand(slicer->operand),
                 spell_duration(flr_excess(known_ns, source->first_ns)).text);
        if (walk->until_ns < slicer->extent.first_ns) { /* the time may only lack its unit */
            input_set_tell_of_times(slicer->input_set, &slicer->extent);
        }
        die_silently();
    }
    uint64_t since_ns = flr_min(walk->since_ns, saturating_add(source->latest_ns, 1));
    slicer->begin_ns =
        flr_max(reaches_history ? flr_min(known_ns, walk->until_ns) : known_ns, since_ns);
    slicer->end_ns = flr_min(walk->until_ns, flr_max(source->latest_ns, since_ns));
}

static void plan(struct slicer *slicer)
{
    const struct survey *survey = &slicer->survey;
    const struct capture *source = &survey->walk.capture;
    for (enum place place = 0; place < PLACE_COUNT; place++) {
        slicer->left_out += keeps(survey, place) ? 0 : survey->walk.rows[place];
    }
    slicer->left_out -= survey->open_state.kept;
    find_bounds(slicer);

    /* Another writer's newest events leave no gap when they are dropped. */
    const struct flr_report *report = &source->report;
    uint64_t lost = flr_max(source->sequence.missing,
                            flr_excess(report->observed_events, report->retained_events));
    if (!survey_ends_early(survey) && !is_flightrecs(source)) {
        slicer->tail = lost - source->sequence.missing;
    }
    slicer->skip = saturating_add(slicer->left_out,
                                  flr_excess(lost - slicer->tail, survey->walk.holes_inside));
}

/* The causes are the source's as far as it gives them. */
static void split_by_cause(const struct slicer *slicer, bool is_damaged, struct flr_report *report)
{
    const struct flr_report *source = &slicer->survey.walk.capture.report;
    memcpy(report->lost, slicer->written.losses.marked, sizeof report->lost);
    uint64_t rest =
        flr_excess(report->overwritten_events,
                   saturating_add(capture_marked_losses(&slicer->written), slicer->left_out));
    for (size_t cause = 0; cause < FLR_LOSS_COUNT; cause++) {
        uint64_t more = flr_min(rest, flr_excess(source->lost[cause], report->lost[cause]));
        report->lost[cause] += more;
        rest -= more;
    }
    report->lost[FLR_LOSS_EXPIRED] += slicer->left_out;
    report->lost[is_damaged ? FLR_LOSS_CORRUPT : FLR_LOSS_EVICTED] += rest;
}

static uint64_t or_else(uint64_t number, uint64_t fallback)
{
    return number != 0 ? number : fallback;
}

static void write_report(struct slicer *slicer, const char *damage_or_null)
{
    const struct flr_report *source = &slicer->survey.walk.capture.report;
    const struct capture *written = &slicer->written;
    struct flr_report report = {
        .capacity_bytes = or_else(source->capacity_bytes, FLR_OUTPUT_BYTES),
        .retained_bytes = source->retained_bytes,
        .event_capacity_bytes = FLR_JSONL_MAX_ROW_BYTES - 1,
        .writer_capacity_bytes = FLR_OUTPUT_BYTES,
        .observed_events = slicer->seq,
        .stored_events = slicer->seq,
        .retained_events = written->events,
        .overwritten_events = flr_excess(slicer->seq, written->events),
        /* Our ledger has no place for another writer's holes, which name no thread. */
        .has_ledger = damage_or_null != NULL || written->losses.unmarked == 0,
        .lost_before_window = written->losses.before_window,
        .window_start_ns = slicer->begin_ns,
        .buffer_bytes = source->buffer_bytes,
        .damage = flr_text_of(damage_or_null != NULL ? damage_or_null : ""),
        .extra = flr_text_of(""),
    };
    report.window_end_ns =
        flr_max(report.window_start_ns,
                flr_min(or_else(source->window_end_ns, UINT64_MAX), slicer->end_ns));
    split_by_cause(slicer, damage_or_null != NULL, &report);
    row_writer_report(slicer->writer, &report);
}

/* A report would vouch for the rows, so a slice of what cannot be verified has none, unless a row
 * says that it was imported. */
static void write_verdict(struct slicer *slicer)
{
    const struct capture *source = &slicer->survey.walk.capture;
    json_object *reasons = list_new();
    enum grade grade = capture_grade(source, reasons);
    if (grade == GRADE_DAMAGED) {
        const char *reason = json_object_get_string(json_object_array_get_idx(reasons, 0));
        const char *cause =
            source->first_unreadable != NULL ? source->first_unreadable : source->inherited_damage;
        write_report(slicer, cause != NULL ? cause : reason);
    } else if (grade != GRADE_UNVERIFIED || source->import.record != NULL) {
        write_report(slicer, NULL);
    }
    json_object_put(reasons);
}

static void make_pass(struct slicer *slicer, struct pass pass)
{
    read_or_die(input_set_input(slicer->input_set, 0), slicer->operand, pass,
                !isatty(slicer->writer->output->descriptor));
}

static void cut(struct slicer *slicer)
{
    const struct walk *surveyed = &slicer->survey.walk;
    /* Of the window's messages, the survey keeps none, and only a name can select by their text. */
    make_pass(slicer, (struct pass){.sink = survey_add,
                                    .state = &slicer->survey,
                                    .omissions = slicer->selection.name_pattern == NULL
                                                     ? FLR_OMIT_LOG_FORMATTING
                                                     : 0});
    extent_add(&slicer->extent, &surveyed->capture, 0);
    if (surveyed->capture.events == 0 && surveyed->capture.unreadable == 0) {
        return;
    }
    open_state_cut_history(&slicer->survey.open_state, &surveyed->capture, surveyed->since_ns,
                           surveyed->until_ns);
    plan(slicer);
    make_pass(slicer, (struct pass){.sink = write_item, .state = slicer});
    if (slicer->writer->output->error == 0 &&
        (memcmp(slicer->walk.rows, surveyed->rows, sizeof surveyed->rows) != 0 ||
         slicer->walk.capture.sequence.last != surveyed->capture.sequence.last)) {
        die("%s: it changed while it was read; export it whole, and slice that",
            name_of_operand(slicer->operand));
    }
    if (slicer->seq == 0) {
        write_opening(slicer, NULL);
    }
    write_closing(slicer);
    write_verdict(slicer);
}

static bool add_to_capture(void *capture, const struct flr_item *item)
{
    capture_add(capture, item);
    return true;
}

/* A dump may name its threads after their rows. */
static void select_by_name(struct slicer *slicer, const char *thread)
{
    struct capture survey;
    capture_init(&survey);
    make_pass(slicer, (struct pass){.sink = add_to_capture,
                                    .state = &survey,
                                    .is_survey = true,
                                    .omissions = FLR_OMIT_LOG_TEXT});
    select_threads_named(&slicer->selection.threads, thread, &survey);
    capture_release(&survey);
    if (slicer->selection.threads.count == 0) {
        die("no thread or fiber is named '%s'", thread);
    }
}

/* NULL if every row is selected. */
static const struct selection *take_selection(struct slicer *slicer,
                                              const struct arguments *arguments)
{
    const char *name = option_value(arguments, "name");
    const char *thread = option_value(arguments, "thread");
    slicer->options.arena = arguments->arena;
    slicer->selection = (struct selection){name, ID_MAP_IN(arguments->arena, char), 0, UINT64_MAX};
    if (name != NULL) {
        buffer_print(&slicer->options, " --name %s", name);
    }
    if (thread != NULL) {
        buffer_print(&slicer->options, " --thread %s", thread);
        uint64_t id = 0;
        if (parse_u64(thread, &id)) {
            id_map_put(&slicer->selection.threads, id);
        } else {
            select_by_name(slicer, thread);
        }
    }
    return slicer->options.size > 0 ? &slicer->selection : NULL;
}

void write_slice(const struct arguments *arguments, const struct row_writer *writer)
{
    struct slicer slicer = {
        .input_set = input_set_open(arguments), .operand = arguments->input, .writer = writer};
    uint64_t since_ns = 0;
    uint64_t until_ns = 0;
    input_set_slice(slicer.input_set, 0, &since_ns, &until_ns);
    const struct selection *selection = take_selection(&slicer, arguments);
    walk_init(&slicer.survey.walk, since_ns, until_ns, selection);
    walk_init(&slicer.walk, since_ns, until_ns, selection);
    open_state_init(&slicer.survey.open_state);
    capture_init(&slicer.written);

    cut(&slicer);
    if (!input_set_tell_of_times(slicer.input_set, &slicer.extent) &&
        slicer.walk.rows[PLACE_INSIDE] + slicer.written.history_events == 0 &&
        writer->output->error == 0) {
        complain("%s: no event lies inside the slice", name_of_operand(slicer.operand));
    }

    walk_release(&slicer.survey.walk);
    walk_release(&slicer.walk);
    capture_release(&slicer.written);
    replay_release(&slicer.survey.open_state.replay);
    input_set_close(slicer.input_set);
}
