/* perfetto.c: a drawing as Perfetto's track events, all in one sequence of packets.
 * Its readers sort packets by time, and keep the order of those with the same. */
#include "analyzer/output/export/protobuf.h"
#include "analyzer/output/export/viewers/drawing.h"

#include <stdlib.h>

/* Messages and flows can bring a name each, which gains nothing from being interned. */
#define MOST_EVENT_NAMES 16384

/* Field numbers and values of perfetto_trace.proto, by message. */
enum {
    TRACE_PACKET = 1,

    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK_DESCRIPTOR = 60,
    SEQUENCE_STATE_CLEARED = 1,
    SEQUENCE_NEEDS_STATE = 2,

    DESCRIPTOR_UUID = 1,
    DESCRIPTOR_NAME = 2,
    DESCRIPTOR_PROCESS = 3,
    DESCRIPTOR_THREAD = 4,
    DESCRIPTOR_PARENT_UUID = 5,
    DESCRIPTOR_COUNTER = 8,

    PROCESS_PID = 1,
    PROCESS_NAME = 6,
    PROCESS_LABELS = 8,

    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,

    COUNTER_UNIT = 3,
    COUNTER_UNIT_NAME = 6,

    EVENT_CATEGORY_IIDS = 3,
    EVENT_ANNOTATIONS = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_IID = 10,
    EVENT_TRACK_UUID = 11,
    EVENT_NAME = 23,
    EVENT_COUNTER_VALUE = 30,
    EVENT_SOURCE_LOCATION_IID = 34,
    EVENT_DOUBLE_COUNTER_VALUE = 44,
    EVENT_FLOW_IDS = 47,
    EVENT_TERMINATING_FLOW_IDS = 48,
    EVENT_CALLSTACK_IID = 56,
    EVENT_CALLSTACK_WEIGHT = 57,
    TYPE_SLICE_BEGIN = 1,
    TYPE_SLICE_END = 2,
    TYPE_INSTANT = 3,
    TYPE_COUNTER = 4,

    ANNOTATION_NAME_IID = 1,
    ANNOTATION_UINT = 3,
    ANNOTATION_STRING = 6,

    INTERNED_CATEGORIES = 1,
    INTERNED_EVENT_NAMES = 2,
    INTERNED_ANNOTATION_NAMES = 3,
    INTERNED_SOURCE_LOCATIONS = 4,
    INTERNED_FUNCTION_NAMES = 5,
    INTERNED_FRAMES = 6,
    INTERNED_CALLSTACKS = 7,
    INTERNED_SOURCE_PATHS = 18,
    ENTRY_IID = 1,
    ENTRY_NAME = 2,

    SOURCE_FILE = 2,
    SOURCE_FUNCTION = 3,
    SOURCE_LINE = 4,

    FRAME_FUNCTION_NAME_IID = 2,
    FRAME_SOURCE_PATH_IID = 5,
    FRAME_LINE = 6,

    CALLSTACK_FRAME_IIDS = 2
};

struct perfetto {
    const struct timeline *timeline;
    struct flr_output *output;
    uint64_t shift_ns;
    bool has_packets;
    struct buffer trace;  /* packets that are not yet in the output */
    struct buffer packet; /* these four are protobuf messages in the making */
    struct buffer body;   /* the packet's event or descriptor */
    struct buffer interned;
    struct buffer part; /* of either of those */
    struct name_table names[INTERNED_SOURCE_PATHS + 1];
    /* The iid of each of these is its index in the timeline, plus 1. */
    bool *source_is_interned; /* by site */
    bool *frame_is_interned;  /* by site */
    bool *stack_is_interned;  /* by innermost frame */
    uint32_t *stack_sites;    /* room for those of one stack */
};

static void write_out(struct perfetto *perfetto)
{
    flr_output_write(perfetto->output, perfetto->trace.bytes, perfetto->trace.size);
    perfetto->trace.size = 0;
}

static void send_packet(struct perfetto *perfetto, unsigned body_field)
{
    struct buffer *packet = &perfetto->packet;
    put_number(packet, PACKET_SEQUENCE_ID, 1);
    if (!perfetto->has_packets || body_field == PACKET_TRACK_EVENT) {
        put_number(packet, PACKET_SEQUENCE_FLAGS,
                   perfetto->has_packets ? SEQUENCE_NEEDS_STATE : SEQUENCE_STATE_CLEARED);
    }
    if (perfetto->interned.size > 0) {
        move_into(packet, PACKET_INTERNED_DATA, &perfetto->interned);
    }
    move_into(packet, body_field, &perfetto->body);
    move_into(&perfetto->trace, TRACE_PACKET, packet);
    if (perfetto->trace.size >= FLR_OUTPUT_BYTES) {
        write_out(perfetto);
    }
    perfetto->has_packets = true;
}

static void send_event(struct perfetto *perfetto, unsigned type, const struct track *track,
                       uint64_t time_ns)
{
    put_number(&perfetto->body, EVENT_TYPE, type);
    put_number(&perfetto->body, EVENT_TRACK_UUID, track->number);
    put_number(&perfetto->packet, PACKET_TIMESTAMP,
               flr_min(flr_excess(time_ns, perfetto->shift_ns), INT64_MAX));
    send_packet(perfetto, PACKET_TRACK_EVENT);
}

static void describe_unit(struct buffer *counter, struct flr_text unit)
{
    static const char *const known[] = {"number", "nanoseconds", "count", "bytes"};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (flr_text_equal(unit, flr_text_of(known[i]))) {
            put_number(counter, COUNTER_UNIT, i); /* they are in the order of its Unit */
            return;
        }
    }
    if (unit.length > 0) {
        put_text(counter, COUNTER_UNIT_NAME, unit);
    }
}

static void perfetto_track(void *state, const struct track *track, const struct track_label *label)
{
    struct perfetto *perfetto = state;
    struct buffer *body = &perfetto->body;
    struct buffer *part = &perfetto->part;
    put_number(body, DESCRIPTOR_UUID, track->number);
    if (track->kind == TRACK_PROCESS) {
        put_number(part, PROCESS_PID, track->pid);
        put_text(part, PROCESS_NAME, label->name);
        put_text(part, PROCESS_LABELS, label->note);
        move_into(body, DESCRIPTOR_PROCESS, part);
    } else if (track->kind == TRACK_THREAD) {
        put_number(part, THREAD_PID, track->pid);
        put_number(part, THREAD_TID, track->tid);
        put_text(part, THREAD_NAME, label->name);
        move_into(body, DESCRIPTOR_THREAD, part);
    } else {
        put_number(body, DESCRIPTOR_PARENT_UUID, track->parent);
        put_text(body, DESCRIPTOR_NAME, label->name);
    }
    if (track->kind == TRACK_COUNTER) {
        describe_unit(part, label->note);
        move_into(body, DESCRIPTOR_COUNTER, part);
    }
    send_packet(perfetto, PACKET_TRACK_DESCRIPTOR);
}

/* Returns the iid of a name, which goes out with this packet if it is new. */
static uint64_t intern(struct perfetto *perfetto, unsigned field, struct flr_text name)
{
    struct name_table *table = &perfetto->names[field];
    uint32_t known = table->count;
    uint64_t iid = (uint64_t)name_table_intern(table, name) + 1;
    if (table->count > known) {
        put_number(&perfetto->part, ENTRY_IID, iid);
        put_text(&perfetto->part, ENTRY_NAME, name);
        move_into(&perfetto->interned, field, &perfetto->part);
    }
    return iid;
}

static void put_source(struct perfetto *perfetto, const struct site *site)
{
    const struct timeline *timeline = perfetto->timeline;
    size_t index = (size_t)(site - timeline->sites.items);
    if (!perfetto->source_is_interned[index]) {
        perfetto->source_is_interned[index] = true;
        put_number(&perfetto->part, ENTRY_IID, index + 1);
        put_text(&perfetto->part, SOURCE_FILE, timeline_word(timeline, site->file));
        put_text(&perfetto->part, SOURCE_FUNCTION, timeline_word(timeline, site->function));
        put_number(&perfetto->part, SOURCE_LINE, site->line);
        move_into(&perfetto->interned, INTERNED_SOURCE_LOCATIONS, &perfetto->part);
    }
    put_number(&perfetto->body, EVENT_SOURCE_LOCATION_IID, index + 1);
}

/* It names no mapping, so Perfetto takes the function and the line as they are given. */
static void intern_frame(struct perfetto *perfetto, uint32_t index)
{
    const struct timeline *timeline = perfetto->timeline;
    const struct site *site = &timeline->sites.items[index];
    if (perfetto->frame_is_interned[index]) {
        return;
    }
    perfetto->frame_is_interned[index] = true;
    uint64_t name = intern(perfetto, INTERNED_FUNCTION_NAMES, timeline_word(timeline, site->name));
    if (site->file != NO_NAME && site->line != 0) {
        uint64_t path =
            intern(perfetto, INTERNED_SOURCE_PATHS, timeline_word(timeline, site->file));
        put_number(&perfetto->part, FRAME_SOURCE_PATH_IID, path);
        put_number(&perfetto->part, FRAME_LINE, site->line);
    }
    put_number(&perfetto->part, ENTRY_IID, (uint64_t)index + 1);
    put_number(&perfetto->part, FRAME_FUNCTION_NAME_IID, name);
    move_into(&perfetto->interned, INTERNED_FRAMES, &perfetto->part);
}

/* A callstack lists its outermost frame first. */
static void intern_stack(struct perfetto *perfetto, uint32_t innermost)
{
    const struct stack_frame *frames = perfetto->timeline->frames.items;
    if (perfetto->stack_is_interned[innermost]) {
        return;
    }
    perfetto->stack_is_interned[innermost] = true;
    size_t depth = 0;
    for (uint32_t frame = innermost; frame != NO_INDEX; frame = frames[frame].caller) {
        perfetto->stack_sites[depth++] = frames[frame].site;
        intern_frame(perfetto, frames[frame].site);
    }
    put_number(&perfetto->part, ENTRY_IID, (uint64_t)innermost + 1);
    while (depth > 0) {
        put_number(&perfetto->part, CALLSTACK_FRAME_IIDS,
                   (uint64_t)perfetto->stack_sites[--depth] + 1);
    }
    move_into(&perfetto->interned, INTERNED_CALLSTACKS, &perfetto->part);
}

static void put_stack(struct perfetto *perfetto, const struct mark *mark)
{
    uint32_t innermost = (uint32_t)(mark->stack - perfetto->timeline->frames.items);
    intern_stack(perfetto, innermost);
    put_number(&perfetto->body, EVENT_CALLSTACK_IID, (uint64_t)innermost + 1);
    put_fixed64(&perfetto->body, EVENT_CALLSTACK_WEIGHT, &(double){(double)mark->stack_weight});
}

static void put_mark(struct perfetto *perfetto, const struct mark *mark)
{
    struct buffer *body = &perfetto->body;
    const struct name_table *names = &perfetto->names[INTERNED_EVENT_NAMES];
    put_number(body, EVENT_CATEGORY_IIDS,
               intern(perfetto, INTERNED_CATEGORIES, flr_text_of(mark->category)));
    if ((names->count < MOST_EVENT_NAMES && names->name_bytes < MOST_NAME_BYTES / 2) ||
        name_table_find(names, mark->name) != NO_NAME) {
        put_number(body, EVENT_NAME_IID, intern(perfetto, INTERNED_EVENT_NAMES, mark->name));
    } else {
        put_text(body, EVENT_NAME, mark->name);
    }
    if (mark->site != NULL && (mark->site->file != NO_NAME || mark->site->function != NO_NAME)) {
        put_source(perfetto, mark->site);
    }
    if (mark->stack != NULL) {
        put_stack(perfetto, mark);
    }
    for (size_t i = 0; i < mark->property_count; i++) {
        const struct property *property = &mark->properties[i];
        uint64_t key = intern(perfetto, INTERNED_ANNOTATION_NAMES, flr_text_of(property->key));
        put_number(&perfetto->part, ANNOTATION_NAME_IID, key);
        if (property->is_text) {
            put_text(&perfetto->part, ANNOTATION_STRING, property->text);
        } else {
            put_number(&perfetto->part, ANNOTATION_UINT, property->number);
        }
        move_into(body, EVENT_ANNOTATIONS, &perfetto->part);
    }
    if (mark->link.id != 0) {
        put_fixed64(body,
                    mark->link.step == LINK_LAST ? EVENT_TERMINATING_FLOW_IDS : EVENT_FLOW_IDS,
                    &mark->link.id);
    }
}

static void perfetto_begin(void *state, const struct track *track, const struct mark *mark)
{
    put_mark(state, mark);
    send_event(state, TYPE_SLICE_BEGIN, track, mark->begin_ns);
}

static void perfetto_end(void *state, const struct track *track, const struct site *site_or_null,
                         uint64_t time_ns)
{
    (void)site_or_null;
    send_event(state, TYPE_SLICE_END, track, time_ns);
}

static void perfetto_instant(void *state, const struct track *track, const struct mark *mark)
{
    put_mark(state, mark);
    send_event(state, TYPE_INSTANT, track, mark->begin_ns);
}

static void perfetto_point(void *state, const struct track *track, const struct plot *plot,
                           const struct plot_point *point)
{
    (void)plot;
    struct perfetto *perfetto = state;
    if (point->is_integer) {
        put_number(&perfetto->body, EVENT_COUNTER_VALUE, (uint64_t)point->integer);
    } else {
        put_fixed64(&perfetto->body, EVENT_DOUBLE_COUNTER_VALUE, &point->real);
    }
    send_event(perfetto, TYPE_COUNTER, track, point->time_ns);
}

void write_perfetto(const struct timeline *timeline, uint64_t shift_ns, struct flr_output *output)
{
    static const struct viewer viewer = {perfetto_track, perfetto_begin, perfetto_end,
                                         perfetto_instant, perfetto_point};
    struct perfetto perfetto = {
        .timeline = timeline,
        .output = output,
        .shift_ns = flr_min(shift_ns, timeline->origin_ns),
        .source_is_interned = allocate_zeroed(timeline->sites.count + 1, sizeof(bool)),
        .frame_is_interned = allocate_zeroed(timeline->sites.count + 1, sizeof(bool)),
        .stack_is_interned = allocate_zeroed(timeline->frames.count + 1, sizeof(bool)),
        .stack_sites = allocate_zeroed(timeline->frames.count + 1, sizeof(uint32_t))};
    draw(timeline, &viewer, &perfetto);
    write_out(&perfetto);
    free(perfetto.trace.bytes);
    for (size_t i = 0; i < COUNT_OF(perfetto.names); i++) {
        name_table_release(&perfetto.names[i]);
    }
    free(perfetto.packet.bytes);
    free(perfetto.body.bytes);
    free(perfetto.interned.bytes);
    free(perfetto.part.bytes);
    free(perfetto.source_is_interned);
    free(perfetto.frame_is_interned);
    free(perfetto.stack_is_interned);
    free(perfetto.stack_sites);
}
