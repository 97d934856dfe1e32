#include "analyzer/input/readers/reader.h"

#include "analyzer/input/metadata/metadata.h"
#include "analyzer/input/readers/format.h"
#include "analyzer/input/readers/read_ahead.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"
#include "analyzer/support/strict_json.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* A short capture, or a look at the start of one, is not worth a thread. */
#define ROWS_BEFORE_READING_AHEAD 8192
#define CACHE_LINE_BYTES 128

/* The first that recognizes the input reads it. The last recognizes anything. */
static const struct input_format *const formats[] = {&flight_format, &chrome_format, &jsonl_format};

struct reader {
    struct raw_input input;
    const struct stream *file; /* beneath that of `input` */
    const struct input_format *format;
    void *state;
    bool unreadable; /* not one byte could be read */
    bool ended;
    uint64_t rows; /* given before reading ahead */

    /* Or NULL. All that is above is then its thread's, whose stores are kept off this line. */
    char apart[CACHE_LINE_BYTES];
    struct read_ahead *ahead;
};

struct flr_item input_problem(struct raw_input *input, enum flr_item_type type, const char *format,
                              ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *cause = format_string_list(format, arguments);
    va_end(arguments);
    free(input->problem);
    input->problem = cause;
    if (input->line > 0) {
        input->problem = format_string("line %" PRIu64 ": %s", input->line, cause);
        free(cause);
    }
    return (struct flr_item){.type = type, .problem = input->problem};
}

struct reader *reader_open(int descriptor, int copy)
{
    struct reader *reader = allocate_zeroed(1, sizeof *reader);
    struct stat status;
    bool is_file = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    reader->input.descriptor = descriptor;
    reader->input.start = is_file ? lseek(descriptor, 0, SEEK_CUR) : -1;
    struct stream *file = stream_open(descriptor, copy);
    reader->file = file;
    reader->unreadable = stream_peek(file, 1).length == 0 && stream_fault(file) != NULL;
    reader->input.stream = stream_as_utf8(stream_decompressed(file));
    struct flr_text head = stream_peek(reader->input.stream, HEAD_BYTES);
    size_t chosen = 0;
    while (chosen + 1 < COUNT_OF(formats) && !formats[chosen]->recognizes(head)) {
        chosen++;
    }
    reader->format = formats[chosen];
    reader->state = reader->format->open(&reader->input);
    return reader;
}

void reader_omit(struct reader *reader, unsigned omissions)
{
    reader->input.omissions = omissions;
}

/* The rule of the format that a report breaks, or NULL. */
static const char *broken_rule(const struct flr_report *report)
{
    uint64_t not_stored = saturating_add(report->dropped_events, report->oversized_events);
    if (report->capacity_bytes == 0 || report->event_capacity_bytes == 0 ||
        report->writer_capacity_bytes == 0) {
        return "a capacity is 0";
    }
    if (report->retained_bytes > report->capacity_bytes ||
        report->partial_event_bytes > report->event_capacity_bytes) {
        return "it holds more bytes than its capacity";
    }
    if (report->discarding_oversized_event && report->partial_event_bytes > 0) {
        return "it has part of an event while discarding one";
    }
    if (report->stored_events !=
        saturating_add(report->retained_events, report->overwritten_events)) {
        return "stored_events is not retained + overwritten";
    }
    if (report->observed_events != saturating_add(report->stored_events, not_stored)) {
        return "observed_events is not stored + dropped + oversized";
    }
    if (report->stop_when_full) {
        return report->overwritten_events > 0 ? "stop_when_full cannot overwrite" : NULL;
    }
    return report->dropped_events > 0 || report->full ? "overwrite_oldest cannot drop or be full"
                                                      : NULL;
}

static uint64_t format_version(const struct flr_event *start)
{
    struct start parsed = start_of(parse_extra(start->extra));
    json_object_put(parsed.record);
    return parsed.format;
}

/* The checks that are the same for every format. Of the events, only a start needs any. */
__attribute__((noinline)) static struct flr_item vetted(struct reader *reader, struct flr_item item)
{
    struct raw_input *input = &reader->input;
    if (stream_was_refused(input->stream)) {
        input->line = 0; /* no one line is at fault */
        return input_problem(input, FLR_ITEM_REFUSED, "%s", stream_fault(input->stream));
    }
    if (item.type == FLR_ITEM_EVENT) {
        uint64_t version = format_version(item.event);
        if (version > FLR_FORMAT_VERSION) {
            return input_problem(input, FLR_ITEM_REFUSED, FLR_TOO_NEW, version, FLR_FORMAT_VERSION);
        }
    } else if (item.type == FLR_ITEM_REPORT && broken_rule(item.report) != NULL) {
        return input_problem(input, FLR_ITEM_DAMAGE, "invalid flight report: %s",
                             broken_rule(item.report));
    } else if (item.type == FLR_ITEM_END && stream_fault(input->stream) != NULL) {
        return input_problem(input, reader->unreadable ? FLR_ITEM_REFUSED : FLR_ITEM_DAMAGE, "%s",
                             stream_fault(input->stream));
    }
    return item;
}

__attribute__((noinline)) static struct flr_item take_unusual(struct reader *reader,
                                                              struct flr_item given)
{
    const struct input_format *format = reader->format;
    given = format->vetted != NULL ? format->vetted(reader->state, given) : given;
    bool needs_no_check = given.type == FLR_ITEM_EVENT && given.event->kind != FLR_KIND_START;
    struct flr_item item = needs_no_check ? given : vetted(reader, given);
    reader->ended = given.type == FLR_ITEM_END || item.type == FLR_ITEM_REFUSED;
    return item;
}

static struct flr_item take_item(void *state)
{
    struct reader *reader = state;
    if (reader->ended) {
        return (struct flr_item){.type = FLR_ITEM_END};
    }
    struct flr_item given = reader->format->next(reader->state);
    bool is_usual = given.type == FLR_ITEM_EVENT && given.event->kind != FLR_KIND_START &&
                    given.event->extra.length == 0;
    return is_usual ? given : take_unusual(reader, given);
}

/* Where the address space is limited, a thread's stack and heap could take what the rows need. */
static bool can_afford_a_thread(void)
{
    cpu_set_t cpus;
    struct rlimit space;
    return (sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) > 1) &&
           getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur == RLIM_INFINITY;
}

/* A pipe is not read ahead: its rows are wanted as they come, and a read of it may never end. */
__attribute__((noinline)) static struct flr_item next_on_this_thread(struct reader *reader)
{
    if (++reader->rows == ROWS_BEFORE_READING_AHEAD && reader->input.start >= 0 &&
        can_afford_a_thread()) {
        reader->ahead = read_ahead_start(take_item, reader, reader->input.lasting);
    }
    return reader->ahead != NULL ? read_ahead_next(reader->ahead) : take_item(reader);
}

struct flr_item reader_next(struct reader *reader)
{
    return reader->ahead != NULL ? read_ahead_next(reader->ahead) : next_on_this_thread(reader);
}

bool reader_look_ahead(struct reader *reader, const char *key, extra_taker *take, void *state)
{
    read_ahead_pause(reader->ahead);
    return reader->format->look_ahead(reader->state, key, take, state);
}

uint64_t reader_bytes_taken(const struct reader *reader)
{
    return reader->format == &jsonl_format ? FLR_PEEK(&reader->file->total_bytes) : 0;
}

const void *reader_snapshot(const struct reader *reader, size_t *size)
{
    *size = reader->input.snapshot_bytes;
    return reader->input.snapshot;
}

void reader_close(struct reader *reader)
{
    read_ahead_stop(reader->ahead);
    reader->format->close(reader->state);
    stream_close(reader->input.stream);
    free(reader->input.problem);
    free(reader);
}
