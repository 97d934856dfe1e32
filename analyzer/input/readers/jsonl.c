/* jsonl.c: splits text into lines, and decides whether they are a capture at all. */
#include "analyzer/input/readers/format.h"
#include "analyzer/input/readers/row.h"
#include "analyzer/support/memory.h"

#include <stdlib.h>
#include <unistd.h>

#define LONGEST_ROW_BYTES (64 * 1024)

/* A line is cut off at this length, and a capture must show a row within it. */
#define LOOK_AHEAD_BYTES (STREAM_BYTES / 2)

struct jsonl_reader {
    struct raw_input *input;
    struct row_parser parser;
    bool recognized;
    bool inside_long_line;
    uint64_t further_lines;   /* of the latest row, after its first */
    struct raw_input scouted; /* a second reading of the same text, while it looks ahead */
};

static bool is_spacing(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

/* Any line may have a byte-order mark, since files get joined. */
static struct flr_text trimmed(struct flr_text line)
{
    const char *start = line.bytes + (text_starts_with(line, flr_text_of("\xEF\xBB\xBF")) ? 3 : 0);
    const char *end = line.bytes + line.length;
    while (start < end && is_spacing(*start)) {
        start++;
    }
    while (start < end && is_spacing(end[-1])) {
        end--;
    }
    return text_between(start, end);
}

static struct flr_text first_line(struct flr_text text)
{
    const char *end = memchr(text.bytes, '\n', text.length);
    return end != NULL ? text_between(text.bytes, end) : text;
}

static bool opens_indented_row(struct flr_text line)
{
    return line.length < 8 && flr_text_equal(trimmed(line), flr_text_of("{"));
}

/* As jq and Python indent a row: a lone brace, indented lines, and a line that starts with the
 * closing brace. Any other line ends it too, so a row that is cut short costs no other. */
__attribute__((noinline)) static struct flr_text first_row(struct flr_text text,
                                                           uint64_t *further_lines)
{
    struct flr_text row = first_line(text);
    bool goes_on = opens_indented_row(row);
    while (goes_on && row.length + 1 < text.length) {
        struct flr_text next =
            first_line(text_between(row.bytes + row.length + 1, text.bytes + text.length));
        goes_on = next.bytes[0] == ' ' || next.bytes[0] == '\t';
        if (goes_on || next.bytes[0] == '}') {
            row.length += 1 + next.length;
            ++*further_lines;
        }
    }
    return row;
}

/* Takes the next line or indented row, which lasts until the next call. False at the end. */
static bool take_line(struct jsonl_reader *reader, struct flr_text *line)
{
    struct stream *stream = reader->input->stream;
    bool skipping = false;
    do {
        reader->input->line += reader->further_lines;
        reader->further_lines = 0;
        struct flr_text ahead = stream_peek(stream, 1);
        if (ahead.length == 0) {
            return false;
        }
        *line = first_line(ahead);
        if (line->length == ahead.length || opens_indented_row(*line)) {
            ahead = stream_peek(stream, LOOK_AHEAD_BYTES);
            *line = first_row(ahead, &reader->further_lines);
        }
        bool has_end = line->length < ahead.length;
        stream_skip(stream, (size_t)line->length + has_end);
        skipping = reader->inside_long_line;
        reader->inside_long_line = !has_end;
    } while (skipping);
    reader->input->line++;
    return true;
}

/* Looks ahead for a row, so that another kind of file gets one refusal and not a warning a line.
 * Returns that refusal, or END. */
__attribute__((noinline)) static struct flr_item recognize(struct jsonl_reader *reader)
{
    struct raw_input *input = reader->input;
    struct flr_text ahead = stream_peek(input->stream, LOOK_AHEAD_BYTES);
    struct flr_item verdict = {.type = FLR_ITEM_END};
    if (text_starts_with(flr_text_of("{\"schema\":\"tracy."), ahead)) {
        return verdict; /* empty, or cut within its first bytes */
    }
    bool opens_array = false;
    const char *end = ahead.bytes + ahead.length;
    for (const char *at = ahead.bytes; at < end;) {
        uint64_t further_lines = 0;
        struct flr_text line = first_row(text_between(at, end), &further_lines);
        at += line.length + (at + line.length < end);
        line = trimmed(line);
        if (line.length == 0) {
            continue;
        }
        enum row_type type = row_parse(&reader->parser, line);
        if (type == ROW_NEWER) {
            return input_problem(input, FLR_ITEM_REFUSED, "%s; a newer flightrec may read it",
                                 reader->parser.fault);
        }
        if (type == ROW_BAD && opens_array) {
            return verdict; /* the comma after it spoils each row but the last */
        }
        if (type != ROW_FOREIGN) {
            return (struct flr_item){.type = FLR_ITEM_END};
        }
        if (verdict.type == FLR_ITEM_END) {
            opens_array = flr_text_equal(line, flr_text_of("["));
            bool spread_out = line.bytes[0] == '[' || flr_text_equal(line, flr_text_of("{"));
            verdict = input_problem(
                input, FLR_ITEM_REFUSED, "%s",
                spread_out
                    ? "not a capture: JSONL has one object on each line, as `jq -c` writes it"
                    : NOT_A_CAPTURE);
        }
    }
    if (verdict.type == FLR_ITEM_END && ahead.length >= LOOK_AHEAD_BYTES) {
        return input_problem(input, FLR_ITEM_REFUSED, "not a capture: its first 256 KiB are blank");
    }
    return verdict;
}

__attribute__((flatten)) static struct flr_item jsonl_next(void *state)
{
    struct jsonl_reader *reader = state;
    struct row_parser *parser = &reader->parser;
    if (!reader->recognized) {
        reader->recognized = true;
        struct flr_item verdict = recognize(reader);
        if (verdict.type == FLR_ITEM_REFUSED) {
            return verdict;
        }
    }
    struct flr_text line;
    while (take_line(reader, &line)) {
        struct flr_text row = trimmed(line);
        if (row.length > LONGEST_ROW_BYTES || line.length >= LOOK_AHEAD_BYTES) {
            return input_problem(reader->input, FLR_ITEM_DAMAGE, "the line is longer than 64 KiB");
        }
        if (row.length == 0) {
            continue;
        }
        switch (row_parse_fast(parser, row) ? ROW_EVENT : row_parse(parser, row)) {
        case ROW_EVENT:
            stream_was_of_use(reader->input->stream);
            return (struct flr_item){.type = FLR_ITEM_EVENT, .event = &parser->event};
        case ROW_REPORT:
            stream_was_of_use(reader->input->stream);
            return (struct flr_item){.type = FLR_ITEM_REPORT, .report = &parser->report};
        default:
            return input_problem(reader->input, FLR_ITEM_DAMAGE, "%s", parser->fault);
        }
    }
    return (struct flr_item){.type = FLR_ITEM_END};
}

static void end_scouting(struct jsonl_reader *reader)
{
    stream_close(reader->scouted.stream);
    reader->scouted.stream = NULL;
}

/* Only a line that has the key is parsed, so this takes a small part of the time of a pass. */
static bool jsonl_look_ahead(void *state, const char *key, extra_taker *take, void *taker_state)
{
    struct jsonl_reader *reader = state;
    struct raw_input *input = reader->input;
    int file = input->descriptor;
    if (input->start < 0) {
        input->stream = stream_set_aside(input->stream, &file);
    }
    off_t resumed = lseek(file, 0, SEEK_CUR);
    if (resumed < 0 || lseek(file, input->start < 0 ? 0 : input->start, SEEK_SET) < 0) {
        return false;
    }
    reader->scouted.stream = stream_open(file, NO_COPY);
    if (input->start >= 0) {
        reader->scouted.stream = stream_as_utf8(stream_decompressed(reader->scouted.stream));
    }
    struct jsonl_reader scout = {.input = &reader->scouted};
    const struct flr_event *event = &reader->parser.event;
    for (struct flr_text line; take_line(&scout, &line);) {
        if (line.length <= LONGEST_ROW_BYTES && text_contains(line, key) &&
            row_parse(&reader->parser, trimmed(line)) == ROW_EVENT &&
            event->kind == FLR_KIND_APP_INFO) {
            take(taker_state, event->extra);
        }
    }
    end_scouting(reader);
    lseek(file, resumed, SEEK_SET);
    return true;
}

static bool jsonl_recognizes(struct flr_text head)
{
    (void)head;
    return true; /* it has no magic, so it comes last and looks further once open */
}

static void *jsonl_open(struct raw_input *input)
{
    struct jsonl_reader *reader = allocate_zeroed(1, sizeof *reader);
    reader->input = input;
    row_parser_init(&reader->parser);
    return reader;
}

static void jsonl_close(void *state)
{
    struct jsonl_reader *reader = state;
    end_scouting(reader);
    row_parser_release(&reader->parser);
    free(reader);
}

const struct input_format jsonl_format = {jsonl_recognizes, jsonl_open,  jsonl_next,
                                          jsonl_look_ahead, jsonl_close, NULL};
