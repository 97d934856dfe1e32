#include "recorder/format/decode/decoder.h"

#include "recorder/format/decode/expand.h"
#include "recorder/format/decode/history_reader.h"
#include "recorder/format/decode/jsonl.h"
#include "recorder/format/decode/window.h"
#include "recorder/format/rows.h"
#include "recorder/text/print.h"

#define PROBLEM_BYTES 200

/* A file of finished rows ends in SCANNING. A snapshot is only indexed there, and goes on. */
enum stage {
    OPENING,
    SCANNING,
    STARTING,
    WINDOW,
    LEAVING_WINDOW,
    NOTES,
    REPORTING,
    DONE
};

struct flr_decoder {
    enum stage stage;
    const uint8_t *image;
    size_t image_bytes;
    void (*touched)(void *state, size_t bytes);
    void *watcher;
    struct flr_frame_walk walk;
    struct flr_frame frame; /* its payload is what is left to read */
    bool frame_is_new;      /* found, but not yet looked at */
    bool omits_window;
    bool ended;                /* the END frame was found */
    struct flr_window *window; /* NULL unless the file is a snapshot */
    struct flr_frame start;    /* its size is 0 if there is none */
    size_t notes_offset;       /* of the first NOTES or TOTALS frame, or the image's size */
    uint64_t seq;
    uint64_t rows;
    uint64_t gap; /* numbers to skip before the next note */
    uint64_t latest_ns;
    char first_problem[PROBLEM_BYTES];
    char problem[PROBLEM_BYTES];
    struct flr_row_context context;
    struct flr_event event;
    struct flr_report report;
    struct flr_totals_reader totals;

    struct flr_expander expander;
    alignas(64) uint8_t window_memory[];
};

size_t flr_decoder_workspace_bytes(size_t image_bytes)
{
    return sizeof(struct flr_decoder) + flr_window_bytes(image_bytes);
}

void *flr_decoder_window_memory(void *workspace)
{
    return ((struct flr_decoder *)workspace)->window_memory;
}

struct flr_decoder *flr_decoder_open(const void *image, size_t image_bytes, void *workspace)
{
    struct flr_decoder *decoder = workspace;
    memset(decoder, 0, offsetof(struct flr_decoder, expander));
    flr_expander_init(&decoder->expander);
    decoder->image = image;
    decoder->image_bytes = decoder->notes_offset = image_bytes;
    return decoder;
}

struct flr_decoder *flr_decoder_open_stream(const struct flr_site_table *sites, void *workspace)
{
    struct flr_decoder *decoder = flr_decoder_open(NULL, 0, workspace);
    decoder->expander.table = sites;
    decoder->window = flr_window_init(decoder->window_memory, NULL);
    return decoder;
}

static bool is_stream(const struct flr_decoder *decoder)
{
    return decoder->expander.table != NULL;
}

void flr_decoder_feed(struct flr_decoder *decoder, const void *frames, size_t size,
                      bool is_overtaken)
{
    decoder->stage = SCANNING;
    decoder->image = frames;
    decoder->image_bytes = decoder->notes_offset = size;
    decoder->walk = flr_frame_walk_from(frames, size, 0);
    decoder->frame = decoder->start = (struct flr_frame){0};
    decoder->ended = false;
    /* Each site is checked again, since a stray write may have hit it. */
    memset(decoder->expander.site_states, 0, sizeof decoder->expander.site_states);
    flr_window_continue(decoder->window, frames, is_overtaken);
}

void flr_decoder_omit(struct flr_decoder *decoder, unsigned omissions)
{
    decoder->expander.skips_log_text = omissions & FLR_OMIT_LOG_TEXT;
    decoder->expander.leaves_logs_raw = omissions & FLR_OMIT_LOG_FORMATTING;
    decoder->omits_window = omissions & FLR_OMIT_WINDOW;
}

void flr_decoder_watch(struct flr_decoder *decoder, void (*touched)(void *state, size_t bytes),
                       void *state)
{
    decoder->touched = touched;
    decoder->watcher = state;
}

__attribute__((format(printf, 3, 4))) static struct flr_item
problem(struct flr_decoder *decoder, enum flr_item_type type, const char *format, ...)
{
    struct flr_bytes text = FLR_BYTES_OVER(decoder->problem);
    va_list arguments;
    va_start(arguments, format);
    flr_print_list(&text, format, arguments);
    va_end(arguments);
    flr_bytes_string(&text);
    if (decoder->first_problem[0] == '\0') {
        memcpy(decoder->first_problem, decoder->problem, PROBLEM_BYTES);
    }
    return (struct flr_item){.type = type, .problem = decoder->problem};
}

static struct flr_item senseless_frame(struct flr_decoder *decoder)
{
    flr_cursor_fail(&decoder->frame.payload);
    return problem(decoder, FLR_ITEM_DAMAGE,
                   "the frame at byte %zu passes its checksum but makes no sense",
                   decoder->frame.offset);
}

static struct flr_item row_item(const struct flr_event *event)
{
    return (struct flr_item){.type = FLR_ITEM_EVENT, .event = event};
}

/* `extra` is copied into JSONL as it is, so it must at least be unable to break the line. */
static bool fits_a_line(struct flr_text json)
{
    for (uint32_t index = 0; index < json.length; index++) {
        if ((uint8_t)json.bytes[index] < ' ') {
            return false;
        }
    }
    return flr_is_utf8(json);
}

static bool read_row(struct flr_decoder *decoder)
{
    flr_get_row(&decoder->frame.payload, &decoder->context, &decoder->event);
    return !decoder->frame.payload.bad && fits_a_line(decoder->event.extra);
}

static bool read_sites(struct flr_decoder *decoder, struct flr_cursor cursor)
{
    while (flr_cursor_has_more(&cursor)) {
        struct flr_site_content site;
        uint32_t id = flr_get_site(&cursor, &site);
        if (!cursor.bad) {
            flr_expander_add_site(&decoder->expander, id, &site);
        }
    }
    return !cursor.bad;
}

static bool index_snapshot_frame(struct flr_decoder *decoder, const struct flr_frame *frame)
{
    if (!decoder->window) {
        decoder->window = flr_window_init(decoder->window_memory, decoder->image);
        flr_window_watch(decoder->window, decoder->touched, decoder->watcher);
    }
    switch (frame->type) {
    case FLR_FRAME_START:
        decoder->start = *frame;
        return true;
    case FLR_FRAME_NOTES:
    case FLR_FRAME_TOTALS:
        decoder->notes_offset = flr_min(decoder->notes_offset, frame->offset);
        return true;
    case FLR_FRAME_SITES:
        return read_sites(decoder, frame->payload);
    default:
        return flr_window_add(decoder->window, frame);
    }
}

/* Each stage gives an item, or FLR_ITEM_END to be called again. */
static const struct flr_item nothing_yet = {.type = FLR_ITEM_END};

static struct flr_item open_file(struct flr_decoder *decoder)
{
    uint64_t version = 0;
    decoder->stage = DONE;
    if (decoder->image_bytes < FLR_MAGIC_BYTES ||
        memcmp(decoder->image, FLR_FLIGHT_MAGIC, FLR_MAGIC_BYTES) != 0) {
        return problem(decoder, FLR_ITEM_REFUSED, "not a .flight file");
    }
    if (decoder->image_bytes < FLR_FILE_HEADER_BYTES) {
        return problem(decoder, FLR_ITEM_DAMAGE, "the file is cut short inside its header");
    }
    memcpy(&version, decoder->image + FLR_MAGIC_BYTES, sizeof version);
    if (version == 0) {
        return problem(decoder, FLR_ITEM_REFUSED, "its header gives no format version");
    }
    if (version > FLR_FORMAT_VERSION) {
        return problem(decoder, FLR_ITEM_REFUSED, FLR_TOO_NEW, version, FLR_FORMAT_VERSION);
    }
    decoder->walk =
        flr_frame_walk_from(decoder->image, decoder->image_bytes, FLR_FILE_HEADER_BYTES);
    decoder->stage = SCANNING;
    return nothing_yet;
}

static struct flr_item take_frame(struct flr_decoder *decoder)
{
    struct flr_frame *frame = &decoder->frame;
    decoder->frame_is_new = false;
    if (decoder->ended) {
        decoder->walk.offset = decoder->image_bytes;
        frame->type = FLR_FRAME_END;
        return problem(decoder, FLR_ITEM_DAMAGE, "the file goes on after its end, from byte %zu",
                       frame->offset);
    }
    switch (frame->type) {
    case FLR_FRAME_END:
        decoder->ended = true;
        return nothing_yet;
    case FLR_FRAME_BLOCKS:
        return nothing_yet;
    case FLR_FRAME_ROWS:
        flr_row_context_reset(&decoder->context);
        return nothing_yet;
    case FLR_FRAME_REPORT:
        flr_get_report(&frame->payload, &decoder->report);
        if (frame->payload.bad || !fits_a_line(decoder->report.extra) ||
            !flr_is_utf8(decoder->report.damage)) {
            return senseless_frame(decoder);
        }
        return (struct flr_item){.type = FLR_ITEM_REPORT, .report = &decoder->report};
    case FLR_FRAME_CHECKPOINT:
    case FLR_FRAME_CHUNK:
    case FLR_FRAME_FACTS:
    case FLR_FRAME_START:
    case FLR_FRAME_SITES:
    case FLR_FRAME_NOTES:
    case FLR_FRAME_HISTORY:
    case FLR_FRAME_TOTALS:
        return index_snapshot_frame(decoder, frame) ? nothing_yet : senseless_frame(decoder);
    default:
        return senseless_frame(decoder);
    }
}

static struct flr_item scan(struct flr_decoder *decoder)
{
    struct flr_frame *frame = &decoder->frame;
    if (decoder->frame_is_new) {
        return take_frame(decoder);
    }
    if (frame->type == FLR_FRAME_ROWS && flr_cursor_has_more(&frame->payload)) {
        if (!read_row(decoder) || flr_event_has(&decoder->event, FLR_FIELD_SITE)) {
            return senseless_frame(decoder);
        }
        flr_repair_text(&decoder->expander, &decoder->event, decoder->event.present);
        return row_item(&decoder->event);
    }
    size_t from = decoder->walk.offset;
    decoder->frame_is_new = flr_frame_walk_next(&decoder->walk, frame);
    if (decoder->touched) {
        decoder->touched(decoder->watcher, decoder->walk.offset - from);
    }
    if (!decoder->frame_is_new) {
        decoder->stage = decoder->window ? STARTING : DONE;
        if (!decoder->ended && !is_stream(decoder)) {
            return problem(decoder, FLR_ITEM_DAMAGE,
                           "the file is cut short: nothing whole follows byte %zu", from);
        }
    }
    if (decoder->walk.skipped != 0) {
        return problem(decoder, FLR_ITEM_DAMAGE,
                       "%zu bytes from byte %zu fail their checksum, and were skipped",
                       decoder->walk.skipped, from);
    }
    return nothing_yet;
}

/* A snapshot's rows are numbered here. Until then, `seq` is how many numbers to skip. */
static inline struct flr_item numbered_row(struct flr_decoder *decoder, struct flr_event *event)
{
    decoder->seq += event->seq + 1;
    decoder->rows++;
    decoder->latest_ns = flr_max(decoder->latest_ns, event->time_ns);
    event->seq = decoder->seq;
    flr_expand_event(&decoder->expander, event);
    return row_item(event);
}

static struct flr_item outer_row(struct flr_decoder *decoder)
{
    decoder->event.seq = decoder->gap;
    decoder->gap = 0;
    decoder->event.time_ns = flr_max(decoder->event.time_ns, decoder->latest_ns);
    return numbered_row(decoder, &decoder->event);
}

static struct flr_item stored_row(struct flr_decoder *decoder)
{
    flr_row_context_reset(&decoder->context);
    return read_row(decoder) ? outer_row(decoder) : senseless_frame(decoder);
}

static struct flr_item give_start(struct flr_decoder *decoder)
{
    decoder->stage = decoder->omits_window ? LEAVING_WINDOW : WINDOW;
    if (decoder->start.size == 0) {
        return is_stream(decoder) ? nothing_yet
                                  : problem(decoder, FLR_ITEM_DAMAGE, "the start row is missing");
    }
    decoder->frame = decoder->start;
    return stored_row(decoder);
}

static struct flr_item leave_window(struct flr_decoder *decoder)
{
    decoder->stage = NOTES;
    decoder->gap = flr_window_unreported_gap(decoder->window);
    decoder->walk =
        flr_frame_walk_from(decoder->image, decoder->image_bytes, decoder->notes_offset);
    return nothing_yet;
}

static struct flr_item give_window_row(struct flr_decoder *decoder)
{
    struct flr_event *event = flr_window_next(decoder->window);
    return event ? numbered_row(decoder, event) : leave_window(decoder);
}

static struct flr_item give_note(struct flr_decoder *decoder)
{
    if (flr_totals_reader_next(&decoder->totals, &decoder->event)) {
        return outer_row(decoder);
    }
    if (decoder->totals.frame.bad) {
        decoder->totals.frame.bad = decoder->totals.periods.bad = false;
        return senseless_frame(decoder);
    }
    if (flr_frame_walk_next(&decoder->walk, &decoder->frame) &&
        decoder->frame.type != FLR_FRAME_END) {
        if (decoder->frame.type == FLR_FRAME_TOTALS && !decoder->omits_window) {
            flr_totals_reader_open(&decoder->totals, decoder->frame.payload);
        }
        return decoder->frame.type == FLR_FRAME_NOTES ? stored_row(decoder) : nothing_yet;
    }
    decoder->stage = REPORTING;
    const char *fault = decoder->expander.lacks_sites ? "the names of some sites are missing"
                                                      : flr_window_fault(decoder->window);
    return fault ? problem(decoder, FLR_ITEM_DAMAGE, "%s", fault) : nothing_yet;
}

static struct flr_item give_report(struct flr_decoder *decoder)
{
    struct flr_report *report = &decoder->report;
    *report = (struct flr_report){
        .event_capacity_bytes = FLR_JSONL_MAX_ROW_BYTES - 1,
        .writer_capacity_bytes = FLR_OUTPUT_BYTES,
        .retained_events = decoder->rows,
        .damage = {decoder->first_problem, (uint32_t)strlen(decoder->first_problem)},
        .extra = FLR_TEXT("")};
    flr_window_report(decoder->window, report);
    if (is_stream(decoder)) {
        report->window_end_ns = decoder->latest_ns;
    }
    /* From the counters, not from `seq`, so that a reader can check the one against the other. */
    report->stored_events = report->observed_events =
        report->retained_events + report->overwritten_events;
    decoder->stage = DONE;
    return (struct flr_item){.type = FLR_ITEM_REPORT, .report = report};
}

__attribute__((noinline)) static struct flr_item next_by_stage(struct flr_decoder *decoder)
{
    static struct flr_item (*const stages[DONE])(struct flr_decoder *) = {
        [OPENING] = open_file,           [SCANNING] = scan,
        [STARTING] = give_start,         [WINDOW] = give_window_row,
        [LEAVING_WINDOW] = leave_window, [NOTES] = give_note,
        [REPORTING] = give_report,
    };
    struct flr_item item = nothing_yet;
    while (item.type == FLR_ITEM_END && decoder->stage != DONE) {
        item = stages[decoder->stage](decoder);
    }
    return item;
}

struct flr_item flr_decoder_next(struct flr_decoder *decoder)
{
    if (decoder->stage == WINDOW) {
        struct flr_event *event = flr_window_next(decoder->window);
        if (event) {
            return numbered_row(decoder, event);
        }
        decoder->stage = LEAVING_WINDOW;
    }
    return next_by_stage(decoder);
}
