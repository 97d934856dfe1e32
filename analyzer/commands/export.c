/* export.c: writes a capture's rows in another form.
 * Damage that shows in the rows is copied with them. What could not be read leaves no row, so the
 * export says so itself: in its closing report, or else in a closing row. */
#include "analyzer/commands/command.h"
#include "analyzer/commands/destination.h"
#include "analyzer/commands/exporters.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"

#include <stdlib.h>
#include <unistd.h>

struct export_job {
    const struct exporter *exporter;
    void *writer;
    struct flr_output output;

    /* A report waits for the next row, since the last one must tell of damage found after it. */
    bool holds_report;
    struct flr_report report; /* owns its texts */

    uint64_t last_seq;
    uint64_t last_ns;
    uint64_t problems;
    char *first_problem;
};

static void write_held_report(struct export_job *job)
{
    if (job->holds_report) {
        job->exporter->report(job->writer, &job->report);
        text_free(job->report.damage);
        text_free(job->report.extra);
        job->holds_report = false;
    }
}

static bool export_item(void *state, const struct flr_item *item)
{
    struct export_job *job = state;
    if (item->type == FLR_ITEM_DAMAGE) {
        if (job->problems++ == 0) {
            job->first_problem = format_string("%s", item->problem);
        }
        return true;
    }
    write_held_report(job);
    if (item->type == FLR_ITEM_REPORT) {
        job->report = *item->report;
        job->report.damage = text_copy(item->report->damage);
        job->report.extra = text_copy(item->report->extra);
        job->holds_report = true;
    } else {
        job->exporter->event(job->writer, item->event);
        job->last_seq = item->event->seq;
        job->last_ns = item->event->time_ns;
    }
    return job->output.error == 0;
}

static void write_damage_row(struct export_job *job, const char *damage)
{
    json_object *members = record_new();
    record_put_string(members, "damage", damage);
    struct flr_text braced = text_of(value_to_json(members));
    struct flr_event row;
    flr_event_reset(&row, FLR_KIND_APP_INFO);
    row.seq = saturating_add(job->last_seq, 1);
    row.time_ns = job->last_ns;
    row.extra = (struct flr_text){braced.bytes + 1, braced.length - 2};
    flr_event_set_text(&row, FLR_FIELD_TEXT, text_of("exported from a damaged capture"));
    job->exporter->event(job->writer, &row);
    json_object_put(members);
}

static void declare_damage(struct export_job *job)
{
    char *damage = job->problems == 1 ? format_string("%s", job->first_problem)
                                      : format_string("%s; and %s more", job->first_problem,
                                                      spell_count(job->problems - 1).text);
    if (!job->holds_report) {
        write_damage_row(job, damage);
    } else if (job->report.damage.length == 0) {
        text_free(job->report.damage);
        job->report.damage = text_copy(text_of(damage));
        job->report.has_ledger = true;
    }
    free(damage);
}

enum exit_status command_export(const struct arguments *arguments)
{
    struct destination destination;
    if (!destination_open(&destination, arguments->output, arguments->input)) {
        return EXIT_TROUBLE;
    }
    if (arguments->exporter->binary && isatty(destination.descriptor)) {
        complain("%s: will not write binary data to a terminal", destination.name);
        destination_discard(&destination);
        return EXIT_TROUBLE;
    }
    struct export_job *job = allocate_zeroed(1, sizeof *job);
    job->exporter = arguments->exporter;
    flr_output_init(&job->output, destination.descriptor);
    job->writer = job->exporter->open(&job->output);

    bool done = read_capture(arguments->input, export_item, job);
    if (!done) {
        flr_output_init(&job->output, FLR_OUTPUT_COUNT_ONLY); /* nothing more goes out */
    } else if (job->problems > 0) {
        declare_damage(job);
    }
    write_held_report(job);
    job->exporter->close(job->writer);
    if (done) {
        done = destination_commit(&destination, -flr_output_flush(&job->output));
    } else {
        destination_discard(&destination);
    }
    free(job->first_problem);
    free(job);
    return done ? EXIT_DONE : EXIT_TROUBLE;
}
