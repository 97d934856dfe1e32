/* ledger.c: how many events were recorded, kept and lost, and where the holes are. */
#include "analyzer/analyses/engine/analysis.h"
#include "analyzer/analyses/history/others.h"
#include "analyzer/support/numbers.h"
#include "recorder/options/limits.h"

#include <inttypes.h>
#include <stdlib.h>

#define MOST_HOLES_LISTED 1000 /* the totals by thread cover the rest */
#define MOST_LINES_SHOWN 20

struct hole {
    struct flr_gap gap;
    bool marked; /* else only the count and the times are known */
    uint64_t until_ns;
    uint64_t next_seq;
};

struct thread_loss {
    uint64_t thread;
    uint64_t holes;
    uint64_t count;
};

struct ledger {
    uint64_t hole_count;
    struct hole holes[MOST_HOLES_LISTED];
    struct id_map thread_losses;
};

static void ledger_init(void *state, const struct analysis_context *context)
{
    ((struct ledger *)state)->thread_losses = ID_MAP_IN(context->arena, struct thread_loss);
}

static void add_hole(struct ledger *ledger, const struct flr_event *next, struct flr_gap gap,
                     bool marked)
{
    if (ledger->hole_count < MOST_HOLES_LISTED) {
        ledger->holes[ledger->hole_count] = (struct hole){gap, marked, next->time_ns, next->seq};
    }
    ledger->hole_count++;
}

static void ledger_add(void *state, const struct analysis_context *context,
                       const struct flr_event *event)
{
    struct ledger *ledger = state;
    if (event->gap.count > 0) {
        add_hole(ledger, event, event->gap, true);
        struct thread_loss *loss = id_map_put(&ledger->thread_losses, event->gap.thread);
        loss->thread = event->gap.thread;
        loss->holes++;
        loss->count = saturating_add(loss->count, event->gap.count);
    }
    uint64_t unmarked = context->capture.losses.unmarked_at_this_row;
    if (unmarked > 0) {
        struct flr_gap gap = {.count = unmarked, .since_ns = context->capture.previous_row_ns};
        add_hole(ledger, event, gap, false);
    }
}

static json_object *ledger_record(const struct capture *capture)
{
    const struct flr_report *report = &capture->report;
    json_object *record = record_new();
    record_put_u64_if(record, "recorded", capture->reports > 0, report->observed_events);
    record_put_u64(record, "kept", capture->events);
    record_put_u64(record, "lost_before_window", capture->losses.before_window);
    record_put_u64(record, "lost_inside_window",
                   flr_excess(capture->sequence.missing, capture->losses.before_window));
    if (report->has_ledger) {
        json_object *lost = record_put(record, "lost", record_new());
        for (size_t cause = 0; cause < FLR_LOSS_COUNT; cause++) {
            record_put_u64(lost, flr_loss_names[cause], report->lost[cause]);
        }
        record_put_u64(record, "window_start_ns", report->window_start_ns);
        record_put_u64(record, "window_end_ns", report->window_end_ns);
        record_put_u64(record, "buffer_bytes", report->buffer_bytes);
    }
    return record;
}

static json_object *add_line(struct table *table, const char *label, uint64_t count)
{
    json_object *row = table_add_row(table);
    record_put_string(row, "label", label);
    record_put_u64(row, "count", count);
    return row;
}

static void add_loss(struct table *table, const char *label, uint64_t count, const char *meaning)
{
    if (count > 0) {
        record_put_string(add_line(table, label, count), "meaning", meaning);
    }
}

static void advise_on_buffer(const struct capture *capture, json_object *notes)
{
    uint64_t needed = capture->history.buffer_needed_bytes;
    struct spelling held = spell_bytes(capture->report.buffer_bytes);
    struct spelling window = spell_duration(capture->start.window_ns);
    if (needed > FLR_MAX_BUFFER_BYTES) {
        list_add_string(notes,
                        "The buffer holds %s. Every event of the %s window would take %s, which is "
                        "more than FLIGHTREC_BUFFER can be.",
                        held.text, window.text, spell_bytes(needed).text);
    } else if (needed > 0) {
        list_add_string(notes,
                        "The buffer holds %s; FLIGHTREC_BUFFER=%" PRIu64
                        "M would keep every event of the %s window.",
                        held.text, (uint64_t)((needed + FLR_MIB - 1) / FLR_MIB), window.text);
    } else if (capture->report.lost[FLR_LOSS_EVICTED] > 0 && capture->history.record == NULL) {
        list_add_string(notes, "The buffer holds %s; a larger FLIGHTREC_BUFFER keeps more.",
                        held.text);
    }
    if (needed > 0 && capture->history.has_others) {
        add_note_on_others(capture, notes);
    }
}

static void tabulate_totals(const struct capture *capture, struct results *results)
{
    static const struct column columns[] = {
        {"label", "", UNIT_TEXT}, {"count", "", UNIT_COUNT}, {"meaning", "", UNIT_TEXT}, {0}};
    static const struct table_layout layout = {.title = "Ledger of events", .columns = columns};
    static const char *const meanings[FLR_LOSS_COUNT] = {
        [FLR_LOSS_EVICTED] = "overwritten when the buffer wrapped",
        [FLR_LOSS_EXPIRED] = "older than the window",
        [FLR_LOSS_OVERRUN] = "a thread recorded faster than its events were drained",
        [FLR_LOSS_REFUSED] =
            "no track was free, recorded inside another event, or lost by the kernel",
        [FLR_LOSS_CORRUPT] = "in bytes that failed their checksum",
    };
    const struct flr_report *report = &capture->report;
    struct table *table = results_add_table(results, &layout);
    if (capture->reports == 0) {
        add_line(table, "kept", capture->events);
        add_loss(table, "missing", capture->sequence.missing, "going by sequence numbers");
        return;
    }
    add_line(table, "recorded", report->observed_events);
    json_object *kept = add_line(table, "kept", capture->events);
    if (capture->history_events > 0) {
        record_put_format(kept, "meaning", "%s of them in the history, before the window",
                          spell_count(capture->history_events).text);
    }
    uint64_t without_cause = report->overwritten_events;
    for (size_t cause = 0; cause < FLR_LOSS_COUNT; cause++) {
        add_loss(table, flr_loss_names[cause], report->lost[cause], meanings[cause]);
        without_cause = flr_excess(without_cause, report->lost[cause]);
    }
    add_loss(table, "overwritten", without_cause, "made room for newer events");
    add_loss(table, "dropped", report->dropped_events, "came after the buffer was full");
    add_loss(table, "oversized", report->oversized_events, "too long to store");
    add_loss(table, "unexplained", flr_excess(report->retained_events, capture->events),
             "counted as kept, but not here");
    if (report->lost[FLR_LOSS_OVERRUN] + report->lost[FLR_LOSS_REFUSED] > 0 &&
        capture->sequence.missing == capture->losses.before_window) {
        list_add_string(table->notes, "All of these losses are older than the window.");
    }
    advise_on_buffer(capture, table->notes);
}

static json_object *tabulate_holes(const struct ledger *ledger, const struct capture *capture,
                                   struct results *results)
{
    static const struct column columns[] = {
        {"count", "events", UNIT_COUNT},
        {"cause", "cause", UNIT_TEXT},
        {"thread", "thread", UNIT_ID},
        {"thread_name", "name", UNIT_TEXT},
        {"duration_ns", "lasting", UNIT_NANOSECONDS},
        {"age_ns", "before the end", UNIT_NANOSECONDS},
        {"next_seq", "next seq", UNIT_ID},
        {0},
    };
    static const struct table_layout layout = {
        .title = "Holes in the window", .columns = columns, .most_shown = MOST_LINES_SHOWN};
    struct table *table = results_add_table(results, &layout);
    table->rows_left_out = flr_excess(ledger->hole_count, MOST_HOLES_LISTED);
    for (size_t i = 0; i < ledger->hole_count && i < MOST_HOLES_LISTED; i++) {
        const struct hole *hole = &ledger->holes[i];
        json_object *row = table_add_row(table);
        record_put_u64(row, "count", hole->gap.count);
        record_put_string(row, "cause", hole->marked ? flr_loss_names[hole->gap.cause] : "unknown");
        if (hole->marked) {
            capture_put_thread(capture, row, hole->gap.thread);
        }
        record_put_u64(row, "next_seq", hole->next_seq);
        record_put_u64(row, "until_ns", hole->until_ns);
        if (hole->gap.since_ns != 0) {
            record_put_u64(row, "since_ns", hole->gap.since_ns);
            record_put_u64(row, "duration_ns", flr_excess(hole->until_ns, hole->gap.since_ns));
        }
        record_put_u64(row, "age_ns", flr_excess(capture->latest_ns, hole->until_ns));
    }
    if (id_map_find(&ledger->thread_losses, 0) != NULL) {
        list_add_string(table->notes,
                        "Thread 0 stands for the collectors, and for threads that had no track.");
    }
    return json_object_get(table->rows);
}

static int by_most_lost(const void *first, const void *second)
{
    const struct thread_loss *a = first;
    const struct thread_loss *b = second;
    return a->count != b->count ? compare_u64(b->count, a->count)
                                : compare_u64(a->thread, b->thread);
}

static json_object *tabulate_threads(const struct ledger *ledger, const struct capture *capture,
                                     struct results *results)
{
    static const struct column columns[] = {
        {"thread", "thread", UNIT_ID},
        {"thread_name", "name", UNIT_TEXT},
        {"count", "events", UNIT_COUNT},
        {"holes", "holes", UNIT_COUNT},
        {0},
    };
    static const struct table_layout layout = {
        .title = "Holes by thread", .columns = columns, .most_shown = MOST_LINES_SHOWN};
    json_object *rows = list_new();
    struct thread_loss *losses = id_map_sorted(&ledger->thread_losses, by_most_lost);
    for (size_t i = 0; i < ledger->thread_losses.count; i++) {
        json_object *row = list_add(rows, record_new());
        capture_put_thread(capture, row, losses[i].thread);
        record_put_u64(row, "count", losses[i].count);
        record_put_u64(row, "holes", losses[i].holes);
    }
    free(losses);
    /* People need the totals only when they are not shown every hole. */
    if (ledger->hole_count > MOST_LINES_SHOWN) {
        struct table *table = results_add_table(results, &layout);
        json_object_put(table->rows);
        table->rows = json_object_get(rows);
    }
    return rows;
}

static void ledger_tabulate(void *state, const struct analysis_context *context,
                            struct results *results)
{
    const struct ledger *ledger = state;
    const struct capture *capture = &context->capture;
    json_object *integrity = json_object_object_get(results->head, "capture_integrity");
    record_put(integrity, "ledger", ledger_record(capture));
    tabulate_totals(capture, results);
    record_put_u64(integrity, "hole_count", ledger->hole_count);
    record_put(integrity, "holes", tabulate_holes(ledger, capture, results));
    record_put(integrity, "holes_by_thread", tabulate_threads(ledger, capture, results));
}

const struct analysis ledger_analysis = {
    .takes_holes = true,
    .state_bytes = sizeof(struct ledger),
    .init = ledger_init,
    .add = ledger_add,
    .tabulate = ledger_tabulate,
};
