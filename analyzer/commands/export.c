/* export.c: writes a capture's rows in another form.
 * Damage that shows in the rows is copied with them. What could not be read leaves no row, so the
 * export says so itself: in its closing report, or else in a closing row. */
#include "analyzer/commands/command.h"
#include "analyzer/commands/destination.h"
#include "analyzer/commands/exporters.h"
#include "analyzer/commands/notices.h"
#include "analyzer/readers/reading.h"
#include "analyzer/support/failure.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"
#include "analyzer/support/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct export_job {
    const char *input;
    struct reading reading;
    int opened; /* the input, unless that is standard input; or -1 */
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

static void read_input(void *state)
{
    struct export_job *job = state;
    if (strcmp(job->input, "-") != 0) {
        job->opened = open(job->input, O_RDONLY | O_CLOEXEC);
        if (job->opened < 0) {
            give_up(errno, "cannot open: %s", strerror(errno));
        }
    }
    read_items(&job->reading, job->opened >= 0 ? job->opened : STDIN_FILENO, NO_COPY, export_item,
               job);
}

/* Returns false, having said why, if the capture is refused. */
static bool copy_rows(struct export_job *job, const char *input, bool shows_progress)
{
    struct notices notices = notices_begin(input, shows_progress);
    job->input = input;
    job->opened = -1;
    job->reading = (struct reading){notices_damage, &notices, notices_progress, &notices, NULL};
    struct failure failure;
    attempt(read_input, job, &failure);
    reading_end(&job->reading);
    job->reading = (struct reading){0};
    if (job->opened >= 0) {
        close(job->opened);
    }
    notices_end(&notices, failure.code != 0 ? failure.reason : NULL);
    return failure.code == 0;
}

/* Returns false, having said why. */
static bool take_options(const struct arguments *arguments, const struct exporter **exporter,
                         const char **output)
{
    for (size_t i = 0; i < arguments->option_count; i++) {
        const struct given_option *option = &arguments->options[i];
        bool is_kind = strcmp(option->name, "to") == 0;
        if (is_kind) {
            *exporter = exporter_named(option->value);
        } else if (strcmp(option->name, "output") == 0) {
            *output = option->value;
        } else {
            refuse_option(arguments, option->name);
            return false;
        }
        if (is_kind ? *exporter == NULL : option->value[0] == '\0') {
            complain("--%s takes %s, not '%s'", option->name,
                     is_kind ? "jsonl or flight" : "a path or -", option->value);
            return false;
        }
    }
    if (*exporter == NULL || *output == NULL) {
        complain("export needs --%s; see flightrec --help", *exporter == NULL ? "to" : "output");
        return false;
    }
    return true;
}

enum exit_status command_export(const struct arguments *arguments)
{
    const struct exporter *exporter = NULL;
    const char *output = NULL;
    if (!take_options(arguments, &exporter, &output)) {
        return EXIT_TROUBLE;
    }
    struct destination destination;
    if (!destination_open(&destination, output, arguments->input)) {
        return EXIT_TROUBLE;
    }
    if (exporter->binary && isatty(destination.descriptor)) {
        complain("%s: will not write binary data to a terminal", destination.name);
        destination_discard(&destination);
        return EXIT_TROUBLE;
    }
    struct export_job *job = allocate_zeroed(1, sizeof *job);
    job->exporter = exporter;
    flr_output_init(&job->output, destination.descriptor);
    job->writer = job->exporter->open(&job->output);

    bool done = copy_rows(job, arguments->input, !isatty(destination.descriptor));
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
