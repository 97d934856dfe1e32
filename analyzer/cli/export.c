/* export.c: `flightrec export`. It chooses the kind, and sees the output into its place. */
#include "analyzer/cli/common/command.h"

#include "analyzer/cli/common/destination.h"
#include "analyzer/output/export/pprof.h"
#include "analyzer/output/export/row_writers.h"
#include "analyzer/output/export/viewers/drawing.h"
#include "analyzer/support/memory.h"
#include "analyzer/timeline/gather/input_set.h"
#include "recorder/os/say.h"
#include "recorder/output/dump/writer.h"

#include <unistd.h>

#define PERFETTO_PARTS (WITH_SAMPLES | WITH_STALLS | WITH_TURNS | WITH_HEAP | WITH_LEVELS)
#define KIND_NAMES "jsonl, flight, perfetto, chrome, pprof, folded or csv"

static const struct kind {
    const char *name;
    const char *endings; /* of an output that needs no --to */
    enum form {
        FORM_ROWS,
        FORM_DRAWING,
        FORM_PROFILE,
        FORM_TABLES
    } form;
    bool is_binary;
} kinds[] = {
    {"jsonl", ".jsonl", FORM_ROWS, false},
    {"flight", ".flight", FORM_ROWS, true},
    {"perfetto", ".pftrace .perfetto-trace .perfetto", FORM_DRAWING, true},
    {"chrome", ".json", FORM_DRAWING, false},
    {"pprof", ".pprof", FORM_PROFILE, true},
    {"folded", ".folded", FORM_TABLES, false},
    {"csv", ".csv", FORM_TABLES, false},
};

static const struct kind *choose_kind(const char *name, const char *output)
{
    const char *ending = output != NULL ? strrchr(output, '.') : NULL;
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (name != NULL ? strcmp(name, kind->name) == 0
                         : ending != NULL && is_listed_word(flr_text_of(ending), kind->endings)) {
            return kind;
        }
    }
    if (output != NULL) {
        die("export needs --to, with " KIND_NAMES ", since '%s' has no ending that tells", output);
    }
    die("export needs --output, as in -o trace.pftrace; see flightrec export --help");
}

static void check_options(const struct kind *kind, const struct arguments *arguments,
                          const char *output)
{
    const char *table = option_value(arguments, "table");
    if (option_value(arguments, "samples") != NULL &&
        (strcmp(kind->name, "folded") != 0 || (table != NULL && strcmp(table, "samples") != 0))) {
        die("--samples is for folded stacks of samples");
    } else if (option_choice(arguments, "profile") != NULL && kind->form != FORM_PROFILE) {
        die("--profile is for pprof, not for %s", kind->name);
    } else if (table != NULL && kind->form != FORM_TABLES) {
        die("--table is for csv and folded, not for %s", kind->name);
    } else if (output == NULL || (output[0] == '\0' && kind->form == FORM_TABLES)) {
        die("export needs --output (-o) with a path, or - for standard output");
    } else if (output[0] == '\0') {
        die("--output takes a path or -, not ''");
    } else if (kind->form == FORM_ROWS && arguments->input_count > 1) {
        die("%s holds one capture, but '%s' is a second; the other kinds "
            "merge several",
            kind->name, arguments->inputs[1]);
    }
}

static void export_drawing(const struct arguments *arguments, bool is_binary,
                           struct flr_output *output)
{
    struct input_set *input_set = input_set_open(arguments);
    struct timeline timeline = input_set_load(input_set, is_binary ? PERFETTO_PARTS : 0);
    /* A lone import gets its own times back. */
    uint64_t shift_ns = timeline.captures.count == 1 ? timeline.captures.items->import_shift_ns : 0;
    (is_binary ? write_perfetto : write_chrome)(&timeline, shift_ns, output);
    timeline_release(&timeline);
    input_set_close(input_set);
}

static bool is_narrowed(const struct arguments *arguments)
{
    return option_value(arguments, "since") != NULL || option_value(arguments, "until") != NULL ||
           option_value(arguments, "last") != NULL || option_value(arguments, "name") != NULL ||
           option_value(arguments, "thread") != NULL;
}

/* With no --profile it is the first kind that has anything. */
static void export_profile(const struct arguments *arguments, struct flr_output *output)
{
    const char *name = option_choice(arguments, "profile");
    const struct profile_kind *kind = profile_kinds;
    const struct profile_kind *last = &profile_kinds[PROFILE_KIND_COUNT - 1];
    while (name != NULL && kind < last && strcmp(kind->name, name) != 0) {
        kind++;
    }
    unsigned parts = kind->parts;
    for (size_t i = 0; name == NULL && i < PROFILE_KIND_COUNT; i++) {
        parts |= profile_kinds[i].parts;
    }
    struct input_set *input_set = input_set_open(arguments);
    struct timeline timeline = input_set_load(input_set, parts);
    while (name == NULL && kind < last && write_pprof(&timeline, kind, NULL) == 0) {
        kind++;
    }
    if (write_pprof(&timeline, kind, output) == 0) {
        complain("the profile is empty: %s%s",
                 is_narrowed(arguments) ? "either the options select nothing, or " : "",
                 (name != NULL ? kind : profile_kinds)->remedy);
    } else if (name == NULL) {
        complain("this is the %s profile; --profile gives another", kind->name);
    }
    timeline_release(&timeline);
    input_set_close(input_set);
}

static void export_rows(const struct arguments *arguments, bool is_binary,
                        struct flr_output *output)
{
    struct row_writer writer = row_writer_open(output, is_binary);
    if (is_narrowed(arguments)) {
        write_slice(arguments, &writer);
    } else {
        copy_rows(arguments->input, &writer);
    }
    row_writer_close(&writer);
}

enum exit_status command_export(const struct arguments *arguments)
{
    const char *path = option_value(arguments, "output");
    const struct kind *kind = choose_kind(option_choice(arguments, "to"), path);
    check_options(kind, arguments, path);
    if (kind->form == FORM_TABLES) {
        export_tables(arguments, path, strcmp(kind->name, "csv") == 0);
        return EXIT_DONE;
    }
    struct destination *destination = destination_open(path, arguments);
    if (kind->is_binary && isatty(destination->output.descriptor)) {
        die("%s: will not write binary data to a terminal", destination->name);
    }
    if (kind->form == FORM_PROFILE) {
        export_profile(arguments, &destination->output);
    } else {
        (kind->form == FORM_ROWS ? export_rows : export_drawing)(arguments, kind->is_binary,
                                                                 &destination->output);
    }
    const char *shown = destination->name;
    bool is_jsonl = kind->form == FORM_ROWS && !kind->is_binary;
    uint64_t large_bytes = is_jsonl && flr_output_flush(&destination->output) == 0
                               ? flr_large_jsonl_bytes(&destination->output)
                               : 0;
    destination_commit(destination, 0);
    flr_say_init();
    flr_say_if_large(shown, large_bytes);
    return EXIT_DONE;
}
