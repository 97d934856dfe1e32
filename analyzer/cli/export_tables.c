/* export_tables.c: reads one process at a time, so that memory is that of the largest, however
 * many. */

#include "analyzer/analyses/sample_kinds.h"
#include "analyzer/cli/common/command.h"
#include "analyzer/cli/common/destination.h"
#include "analyzer/cli/common/permissions.h"
#include "analyzer/output/export/tables/csv.h"
#include "analyzer/output/export/tables/folded.h"
#include "analyzer/output/export/tables/incidents.h"
#include "analyzer/support/memory.h"
#include "analyzer/timeline/gather/input_set.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

struct job {
    const struct arguments *arguments;
    const char *path;
    const char *table_name;  /* or NULL */
    const char *sample_kind; /* or NULL */
    bool is_csv;
    bool to_folder;
    struct input_set *input_set;
    struct timeline timeline; /* of the process being written */
    struct stacks stacks;
    struct incidents *incidents;
    const struct csv_table *tables;
    size_t count; /* of tables, and of destinations */
    struct destination *destinations[CSV_TABLE_COUNT];
};

/* A new path is a file if it ends in .csv, or if it is for one table and ends in no slash. */
static bool means_folder(const char *path, bool one_table)
{
    struct stat status;
    size_t length = strlen(path);
    if (strcmp(path, "-") == 0) {
        return false;
    }
    if (stat(path, &status) == 0) {
        return S_ISDIR(status.st_mode);
    }
    return one_table ? path[length - 1] == '/'
                     : length < 4 || strcasecmp(path + length - 4, ".csv") != 0;
}

static void choose_tables(struct job *job)
{
    const char *name = job->table_name;
    job->to_folder = job->is_csv && means_folder(job->path, name != NULL);
    job->tables = csv_tables;
    job->count = job->to_folder && name == NULL ? CSV_TABLE_COUNT : 1;
    if (name == NULL || (!job->is_csv && is_listed_word(flr_text_of(name), "zones samples"))) {
        return;
    }
    for (size_t at = 0; job->is_csv && at < CSV_TABLE_COUNT; at++) {
        if (strcmp(name, csv_tables[at].name) == 0) {
            job->tables = &csv_tables[at];
            return;
        }
    }
    die("--table takes %s, not '%s'",
        job->is_csv ? "zones, messages, plots, allocations, waits, captures, losses, totals, "
                      "frames, samples, incidents, history_zones, history_messages, history_waits "
                      "or history_frames"
                    : "zones or samples",
        name);
}

static bool outputs_work(const struct job *job)
{
    bool work = true;
    for (size_t at = 0; at < job->count; at++) {
        work &= job->destinations[at]->output.error == 0;
    }
    return work;
}

static void for_each_process(struct job *job, unsigned parts, void (*take)(struct job *job))
{
    for (size_t group = 0; group < input_set_group_count(job->input_set) && outputs_work(job);
         group++) {
        job->timeline = input_set_load_group(job->input_set, group, parts);
        take(job);
        timeline_release(&job->timeline);
    }
}

/* For an output that has no place for a grade. */
static void tell_of_losses(const struct timeline *timeline)
{
    for (size_t at = 0; at < timeline->captures.count; at++) {
        const struct capture_facts *capture = &timeline->captures.items[at];
        if (capture->grade == GRADE_LOSSY || capture->grade == GRADE_DAMAGED) {
            complain("%s: the capture is %s, so some events may be missing",
                     timeline_word(timeline, capture->path).bytes, grade_names[capture->grade]);
        }
    }
}

static void take_rows(struct job *job)
{
    bool is_only_process = input_set_group_count(job->input_set) == 1;
    if (job->count == 1 &&
        !is_listed_word(flr_text_of(job->tables->name), "captures losses incidents")) {
        tell_of_losses(&job->timeline);
    }
    for (size_t at = 0; at < job->count; at++) {
        const struct process *process = job->timeline.processes.items;
        if (job->tables[at].parts & WITH_ALLOCATIONS && process->lacks_allocations) {
            complain("%s: not every allocation could be seen",
                     timeline_word(&job->timeline, process->path).bytes);
        }
        if (job->tables[at].write != NULL) {
            csv_write_rows(&job->tables[at], &job->timeline, &job->destinations[at]->output);
            if (is_only_process) {
                destination_begin_saving(job->destinations[at]);
            }
        } else {
            timeline_release_spans(&job->timeline); /* this table is last, and reads dumps anew */
            incidents_add(job->incidents, &job->timeline, job->input_set);
        }
    }
}

static void write_csv(struct job *job)
{
    unsigned parts = 0;
    struct flr_output *for_incidents = NULL;
    for (size_t at = 0; at < job->count; at++) {
        csv_write_header(&job->tables[at], &job->destinations[at]->output);
        parts |= job->tables[at].parts;
        if (job->tables[at].write == NULL) {
            for_incidents = &job->destinations[at]->output;
            job->incidents =
                incidents_new(job->arguments->arena, option_value(job->arguments, "debug-dir"));
        }
    }
    for_each_process(job, parts, take_rows);
    if (for_incidents != NULL) {
        incidents_write(job->incidents, for_incidents);
    }
}

static void take_zones(struct job *job)
{
    tell_of_losses(&job->timeline);
    stacks_add_zones(&job->stacks, &job->timeline);
}

static void take_samples(struct job *job)
{
    if (job->table_name != NULL) { /* else the pass for zones has told */
        tell_of_losses(&job->timeline);
    }
    stacks_add_samples(&job->stacks, &job->timeline);
}

/* NULL if there is only one. */
static const char *choose_sample_kind(const struct job *job)
{
    const struct name_table *kinds = &job->stacks.sample_kinds;
    if (job->sample_kind != NULL || kinds->count < 2) {
        return job->sample_kind;
    }
    if (job->stacks.kinds_with_callers.count > 0) {
        kinds = &job->stacks.kinds_with_callers; /* the others make no flame graph */
    }
    struct flr_text first = kinds->names[0];
    for (uint32_t kind = 1; kind < kinds->count; kind++) {
        first = sample_kind_rank(kinds->names[kind]) < sample_kind_rank(first) ? kinds->names[kind]
                                                                               : first;
    }
    complain("only %s samples are folded; --samples KIND gives another kind", first.bytes);
    return first.bytes;
}

static void write_folded(struct job *job)
{
    const char *name = job->table_name;
    size_t lines = 0;
    stacks_init(&job->stacks, job->arguments->arena, input_set_group_count(job->input_set) > 1);
    if (name == NULL || strcmp(name, "zones") == 0) {
        for_each_process(job, 0, take_zones);
        lines = stacks_write(&job->stacks, NULL, &job->destinations[0]->output);
    }
    if (name == NULL ? lines == 0 : strcmp(name, "samples") == 0) {
        for_each_process(job, WITH_SAMPLES, take_samples);
        lines = stacks_write(&job->stacks, choose_sample_kind(job), &job->destinations[0]->output);
    }
    if (lines == 0 && job->sample_kind != NULL) {
        complain("there are no %s samples to fold", job->sample_kind);
    } else if (lines == 0) {
        complain("there are no %s to fold", name != NULL ? name : "zones or samples");
    }
}

static const char *new_folder;

static void remove_new_folder(void)
{
    rmdir(new_folder);
}

static void make_folder(const struct job *job)
{
    if (mkdir(job->path, S_IRWXU) != 0) {
        if (errno != EEXIST) {
            die("%s: cannot write: %s", job->path, strerror(errno));
        }
        return;
    }
    new_folder = job->path;
    at_quick_exit(remove_new_folder);
    int folder = open(job->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder >= 0) {
        permit_as_inputs_do(folder, within_umask(ACCESSPERMS), job->arguments->inputs,
                            job->arguments->input_count);
        close(folder);
    }
}

static void open_destinations(struct job *job)
{
    if (job->to_folder) {
        make_folder(job);
    }
    for (size_t at = 0; at < job->count; at++) {
        const char *path = job->to_folder ? format_in(job->arguments->arena, "%s/%s.csv", job->path,
                                                      job->tables[at].name)
                                          : job->path;
        job->destinations[at] = destination_open(path, job->arguments);
    }
}

void export_tables(const struct arguments *arguments, const char *path, bool is_csv)
{
    struct job job = {.arguments = arguments,
                      .path = path,
                      .sample_kind = option_value(arguments, "samples"),
                      .is_csv = is_csv};
    job.table_name = job.sample_kind != NULL ? "samples" : option_value(arguments, "table");
    choose_tables(&job);
    job.input_set = input_set_open(arguments);
    open_destinations(&job);
    (is_csv ? write_csv : write_folded)(&job);
    destinations_commit(job.destinations, job.count);
    input_set_close(job.input_set);
}
