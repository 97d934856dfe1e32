/* chrome.c: reads Chrome's Trace Event JSON. It tells of damage as it finds it, and gives the rows
 * once the whole file has been read. */
#include "analyzer/input/readers/chrome/document.h"
#include "analyzer/input/readers/chrome/events.h"
#include "analyzer/input/readers/chrome/rows.h"
#include "analyzer/input/readers/format.h"
#include "analyzer/support/memory.h"

#include <inttypes.h>
#include <stdlib.h>

struct chrome_reader {
    struct raw_input *input;
    struct document document;
    struct event_parser parser;
    struct trace trace;
    bool is_loaded;
    struct rows rows;
};

/* Returns what is wrong with the piece, or NULL. */
static const char *take_piece(struct chrome_reader *reader, const struct piece *piece)
{
    struct trace *trace = &reader->trace;
    switch (piece->type) {
    case PIECE_EVENT:
        return add_event(&reader->parser, trace, piece->text);
    case PIECE_OVERSIZED:
    case PIECE_SAMPLE:
        trace->events++;
        trace->skipped[piece->type == PIECE_SAMPLE ? SKIPPED_SAMPLE : SKIPPED_OVERSIZED]++;
        return NULL;
    case PIECE_MEMBER:
        add_member(trace, piece->key, piece->text);
        return NULL;
    default:
        return piece->text.bytes;
    }
}

/* Reads on to the next problem. Returns END once there is no more to read. */
static struct flr_item load(struct chrome_reader *reader)
{
    struct document *document = &reader->document;
    for (struct piece piece; (piece = document_next(document)).type != PIECE_END;) {
        uint64_t events = reader->trace.events;
        const char *fault = take_piece(reader, &piece);
        if (reader->trace.events > events) {
            stream_was_of_use(document->stream);
        }
        if (fault != NULL) {
            bool is_hopeless = !document->has_events && document->place == AT_END;
            return input_problem(reader->input, is_hopeless ? FLR_ITEM_REFUSED : FLR_ITEM_DAMAGE,
                                 "%sline %" PRIu64 ", byte %" PRIu64 ": %s",
                                 is_hopeless ? "not a capture: " : "", piece.line, piece.offset,
                                 fault);
        }
    }
    if (!document->has_events) {
        return input_problem(reader->input, FLR_ITEM_REFUSED,
                             "not a capture: a Chrome trace has a list under \"traceEvents\"");
    }
    return (struct flr_item){.type = FLR_ITEM_END};
}

static struct flr_item chrome_next(void *state)
{
    struct chrome_reader *reader = state;
    if (!reader->is_loaded) {
        struct flr_item problem = load(reader);
        if (problem.type != FLR_ITEM_END || stream_was_refused(reader->input->stream)) {
            return problem;
        }
        reader->trace.unclosed = reader->document.unclosed;
        trace_pair(&reader->trace);
        trace_lay_out(&reader->trace);
        reader->is_loaded = true;
    }
    const struct flr_event *event = rows_next(&reader->rows, &reader->trace);
    return (struct flr_item){.type = event != NULL ? FLR_ITEM_EVENT : FLR_ITEM_END, .event = event};
}

/* Of the app.info rows, only the very first has an `extra`. */
static bool chrome_look_ahead(void *state, const char *key, extra_taker *take, void *taker_state)
{
    (void)state, (void)key, (void)take, (void)taker_state;
    return true;
}

static bool chrome_recognizes(struct flr_text head)
{
    /* A file comes in larger pieces than a pipe, and the two must be judged alike. */
    bool is_whole = head.length < HEAD_BYTES;
    head.length = is_whole ? head.length : HEAD_BYTES;
    return document_is_trace(head, is_whole);
}

static void *chrome_open(struct raw_input *input)
{
    struct chrome_reader *reader = allocate_zeroed(1, sizeof *reader);
    reader->input = input;
    reader->document.stream = input->stream;
    trace_init(&reader->trace, arena_new());
    return reader;
}

static void chrome_close(void *state)
{
    struct chrome_reader *reader = state;
    json_object_put(reader->rows.about);
    arena_release(reader->trace.arena);
    event_parser_release(&reader->parser);
    free(reader->document.value.bytes);
    free(reader);
}

const struct input_format chrome_format = {chrome_recognizes, chrome_open,  chrome_next,
                                           chrome_look_ahead, chrome_close, NULL};
