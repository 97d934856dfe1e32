/* origin.c: whose dump this is, and why it was made. Any member may be absent or mistyped. */
#include "analyzer/fold/analysis.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"
#include "analyzer/support/strict_json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MOST_FRAMES_SHOWN 12

struct origin {
    json_object *crash; /* `flightrec.crash` of the first row that has one */
};

static void origin_add(void *state, const struct analysis_context *context,
                       const struct flr_event *event)
{
    (void)context;
    struct origin *origin = state;
    if (origin->crash == NULL && event->extra.length > 0) {
        json_object *members = parse_extra(event->extra);
        origin->crash = json_object_get(record_get(members, "crash", json_type_object));
        json_object_put(members);
    }
}

static void write_member(FILE *out, const char *before, json_object *record, const char *key,
                         const char *after)
{
    json_object *value = json_object_object_get(record, key);
    if (value != NULL) {
        fprintf(out, "%s%s%s", before, json_object_get_string(value), after);
    }
}

static const char *describe_cause(const char *cause)
{
    static const char *const meanings[][2] = {
        {"crash", "the program crashed"},
        {"signal", "a signal asked for a dump"},
        {"api", "the program called flr_dump"},
        {"trigger", "the program called flr_trigger"},
        {"slow", "something ran over its time limit"},
        {"attach", "a snapshot was taken from outside"},
        {"recovered", "the process died without a dump, and this was recovered"},
        {"exit", "recording stopped"},
        {"stream", "the run was streamed"},
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        if (strcmp(cause, meanings[i][0]) == 0) {
            return meanings[i][1];
        }
    }
    return cause;
}

static void write_cause(FILE *out, const struct capture *capture, json_object *dump)
{
    const char *cause = record_get_string(dump, "cause");
    fprintf(out, "Cause: %s", describe_cause(cause != NULL ? cause : "not given"));
    if (record_get_string(dump, "signal_name") != NULL) {
        write_member(out, ", ", dump, "signal_name", "");
    } else {
        write_member(out, ", signal ", dump, "signal", "");
    }
    write_member(out, " at address ", json_object_object_get(dump, "crash"), "address", "");
    uint64_t thread = 0;
    if (record_get_u64(dump, "cause_thread", &thread) && thread != 0) {
        fprintf(out, ", on thread %" PRIu64, thread);
        const struct flr_text *name = capture_thread_name(capture, thread);
        if (name != NULL) {
            fprintf(out, " (%.*s)", (int)name->length, name->bytes);
        }
    }
    write_member(out, ", with the reason \"", dump, "reason", "\"");
}

static void write_process(FILE *out, const struct capture *capture, json_object *dump)
{
    const char *program = record_get_string(dump, "program");
    fprintf(out, "Process: %s", program != NULL ? program : "unnamed");
    write_member(out, ", pid ", dump, "pid", "");
    write_member(out, " on ", dump, "host", "");

    uint64_t time_ns = capture->latest_ns;
    record_get_u64(dump, "cause_time_ns", &time_ns);
    json_object *offset = record_get(dump, "wall_offset_ns", json_type_int);
    int64_t unix_ns = 0;
    if (offset != NULL &&
        !__builtin_add_overflow(time_ns, json_object_get_int64(offset), &unix_ns)) {
        time_t seconds = (time_t)(unix_ns / 1000000000);
        struct tm utc;
        char date[64];
        if (gmtime_r(&seconds, &utc) != NULL && strftime(date, sizeof date, "%F %T", &utc) > 0) {
            fprintf(out, ", at %s UTC", date);
        }
    }
    fprintf(out, ", %s after recording began",
            spell_duration(saturating_subtract(time_ns, capture->begin_ns)).text);
}

static void add_sentence(json_object *notes, const struct capture *capture, json_object *dump,
                         void (*write)(FILE *, const struct capture *, json_object *))
{
    char *sentence = NULL;
    size_t length = 0;
    FILE *out = allocated(open_memstream(&sentence, &length));
    write(out, capture, dump);
    if (fclose(out) != 0) {
        out_of_memory();
    }
    list_add_string(notes, "%s.", sentence);
    free(sentence);
}

static void tabulate_backtrace(json_object *frames, struct findings *findings)
{
    static const struct column columns[] = {{"frame", "", UNIT_ID}, {"place", "", UNIT_TEXT}, {0}};
    static const struct table_layout layout = {
        .title = "Backtrace", .columns = columns, .most_shown = MOST_FRAMES_SHOWN};
    struct table *table = findings_add_table(findings, &layout);
    for (size_t i = 0; frames != NULL && i < json_object_array_length(frames); i++) {
        json_object *frame = json_object_array_get_idx(frames, i);
        const char *module = record_get_string(frame, "module");
        const char *offset = record_get_string(frame, "offset");
        const char *address = record_get_string(frame, "address");
        char *place = module != NULL && offset != NULL
                          ? format_string("%s+%s", module, offset)
                          : format_string("%s", address != NULL ? address : "unknown");
        json_object *row = table_add_row(table);
        record_put_u64(row, "frame", i);
        record_put_string(row, "place", place);
        free(place);
    }
}

static void origin_tabulate(void *state, const struct analysis_context *context,
                            struct findings *findings)
{
    const struct origin *origin = state;
    const struct capture *capture = &context->capture;
    if (capture->origin == NULL) {
        return;
    }
    json_object *dump = record_put(findings->head, "dump", record_new());
    record_merge(dump, capture->origin);
    if (origin->crash != NULL) {
        record_put(dump, "crash", json_object_get(origin->crash));
    }
    record_sort_keys(dump); /* so that a file saved with another key order gives the same bytes */
    json_object *notes = findings_add_notes(findings)->notes;
    add_sentence(notes, capture, dump, write_cause);
    add_sentence(notes, capture, dump, write_process);
    if (context->options.depth != DEPTH_VERDICT) {
        tabulate_backtrace(record_get(origin->crash, "backtrace", json_type_array), findings);
    }
}

static void origin_release(void *state)
{
    json_object_put(((struct origin *)state)->crash);
}

const struct analysis origin_analysis = {
    .kinds = FLR_BIT(FLR_KIND_APP_INFO),
    .state_bytes = sizeof(struct origin),
    .add = origin_add,
    .tabulate = origin_tabulate,
    .release = origin_release,
};
