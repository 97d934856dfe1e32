/* drawing.c: what each part of a timeline becomes. */
#include "analyzer/output/export/viewers/drawing.h"

#include "analyzer/output/export/viewers/tracks.h"
#include "analyzer/support/containers/sort.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"

#include <math.h>
#include <stdlib.h>

/* How far what is drawn of a process reaches. */
struct extent {
    uint64_t begin_ns;
    uint64_t end_ns;
};

struct drawing {
    const struct timeline *timeline;
    struct tracks tracks;
    struct extent *extents;
    uint64_t last_link;
    struct buffer name;
};

/* An initializer would also clear the room for properties, which is most of a mark. */
static void begin_slice(struct mark *mark, const char *category, struct flr_text name,
                        uint64_t begin_ns, uint64_t end_ns)
{
    memset(mark, 0, offsetof(struct mark, properties));
    mark->category = category;
    mark->name = name;
    mark->begin_ns = begin_ns;
    mark->end_ns = end_ns;
}

static void add_text(struct mark *mark, const char *key, struct flr_text text)
{
    if (text.length > 0) {
        mark->properties[mark->property_count++] = (struct property){key, true, text, 0};
    }
}

static void add_number(struct mark *mark, const char *key, uint64_t number)
{
    mark->properties[mark->property_count++] = (struct property){.key = key, .number = number};
}

static bool runs_on(uint8_t flags)
{
    return (flags & (SPAN_OPEN | SPAN_UNCERTAIN)) == SPAN_OPEN;
}

static void add_flags(struct mark *mark, uint8_t flags)
{
    mark->is_open = runs_on(flags);
    add_text(mark, "uncertain", flr_text_of(flags & SPAN_UNCERTAIN ? "its end may be lost" : ""));
    add_text(mark, "mode", flr_text_of(flags & SPAN_SHARED ? "shared" : ""));
    add_text(mark, "outcome", flr_text_of(flags & SPAN_GAVE_UP ? "gave up" : ""));
    add_text(mark, "from", flr_text_of(flags & SPAN_HISTORY ? "the history" : ""));
}

static uint32_t put(struct drawing *drawing, uint32_t lane, enum role role,
                    const struct mark *slice)
{
    uint32_t process = drawing->timeline->lanes.items[lane].process;
    struct extent *extent = &drawing->extents[process];
    extent->begin_ns = flr_min(extent->begin_ns, slice->begin_ns);
    extent->end_ns = flr_max(extent->end_ns, slice->end_ns);
    return tracks_put(&drawing->tracks, process, lane, role, slice);
}

static void put_instant(struct drawing *drawing, const struct track *track, const struct mark *mark)
{
    drawing->tracks.viewer->instant(drawing->tracks.state, track, mark);
}

static void draw_span(struct drawing *drawing, const struct span *span)
{
    const struct timeline *timeline = drawing->timeline;
    enum lane_kind kind = timeline->lanes.items[span->lane].kind;
    const struct site *site = &timeline->sites.items[span->site];
    struct mark mark;
    begin_slice(&mark,
                kind == LANE_GPU      ? "gpu"
                : kind == LANE_FRAMES ? "frame"
                                      : "zone",
                timeline_word(timeline, site->name), span->begin_ns, span->end_ns);
    mark.site = site;
    add_text(&mark, "text", timeline_word(timeline, span->text));
    if (span->has_value) {
        add_number(&mark, "value", span->value);
    }
    add_flags(&mark, span->flags);
    put(drawing, span->lane, ROLE_ZONES, &mark);
}

/* Draws those that run on, or the others, of the spans that begin together with the one at
 * `first`. Returns the end of those. */
static size_t draw_spans_with(struct drawing *drawing, size_t first, bool running_on)
{
    const struct timeline *timeline = drawing->timeline;
    struct span leader = span_at(timeline, first);
    size_t at = first;
    for (; at < timeline->spans.count; at++) {
        struct span span = span_at(timeline, at);
        if (span.lane != leader.lane || span.begin_ns != leader.begin_ns) {
            break;
        }
        if (runs_on(span.flags) == running_on && !(span.flags & SPAN_UNSELECTED)) {
            draw_span(drawing, &span);
        }
    }
    return at;
}

/* Of the spans that begin together, the open ones are drawn first: they enclose the others. */
static void draw_spans(struct drawing *drawing)
{
    for (size_t first = 0; first < drawing->timeline->spans.count;) {
        draw_spans_with(drawing, first, true);
        first = draw_spans_with(drawing, first, false);
    }
}

/* It lasts until the next. */
static struct flr_text prefixed_name(struct drawing *drawing, const char *prefix,
                                     struct flr_text rest)
{
    drawing->name.size = 0;
    buffer_add_string(&drawing->name, prefix);
    buffer_add_text(&drawing->name, rest);
    return flr_text_of(drawing->name.bytes);
}

/* Returns its track, or 0 if it is not drawn. */
static uint32_t draw_lock_span(struct drawing *drawing, const struct lock_span *span,
                               enum role role)
{
    if (span->flags & SPAN_UNSELECTED) {
        return 0;
    }
    struct flr_text lock = timeline_word(drawing->timeline, span->name);
    struct mark mark;
    begin_slice(&mark, "lock",
                prefixed_name(drawing, role == ROLE_WAITS ? "wait for " : "hold ", lock),
                span->begin_ns, span->end_ns);
    add_number(&mark, "lock", span->lock);
    if (role == ROLE_WAITS && span->holder != NO_INDEX) {
        const struct timeline *timeline = drawing->timeline;
        const struct lane *holder = &timeline->lanes.items[span->holder];
        add_number(&mark, "holder", holder->id);
        add_text(&mark, "holder_name", timeline_word(timeline, holder->name));
    }
    add_flags(&mark, span->flags);
    return put(drawing, span->lane, role, &mark);
}

/* An arrow goes from the hold to the wait, at the instant when the one begins to block the other.
 * That instant is known even of those that never end. */
static void draw_locks(struct drawing *drawing)
{
    const struct timeline *timeline = drawing->timeline;
    uint32_t *hold_tracks = allocate_zeroed(timeline->holds.count, sizeof *hold_tracks);
    for (size_t i = 0; i < timeline->holds.count; i++) {
        struct lock_span hold = lock_span_at(&timeline->holds, i);
        hold_tracks[i] = draw_lock_span(drawing, &hold, ROLE_HOLDS);
    }
    for (size_t i = 0; i < timeline->waits.count; i++) {
        struct lock_span wait = lock_span_at(&timeline->waits, i);
        uint32_t track = draw_lock_span(drawing, &wait, ROLE_WAITS);
        if (track == 0 || wait.hold == NO_INDEX || hold_tracks[wait.hold] == 0) {
            continue;
        }
        struct lock_span hold = lock_span_at(&timeline->holds, wait.hold);
        uint64_t time_ns = flr_min(flr_max(hold.begin_ns, wait.begin_ns), wait.end_ns);
        struct mark mark = {.category = "lock",
                            .name = flr_text_of("blocks"),
                            .begin_ns = flr_min(time_ns, hold.end_ns),
                            .link = {++drawing->last_link, LINK_FIRST}};
        put_instant(drawing, track_numbered(&drawing->tracks, hold_tracks[wait.hold]), &mark);
        mark.name = flr_text_of("blocked");
        mark.begin_ns = time_ns;
        mark.link.step = LINK_LAST;
        put_instant(drawing, track_numbered(&drawing->tracks, track), &mark);
    }
    free(hold_tracks);
}

static bool has_lower_flow(const void *first, const void *second, const void *stints)
{
    const struct flow_span *flows = stints;
    return flows[*(const uint32_t *)first].flow < flows[*(const uint32_t *)second].flow;
}

/* For each stint, the next of the same flow, or 0. The caller frees them. */
static uint32_t *find_next_stints(const struct flow_span *stints, uint32_t count)
{
    uint32_t *order = allocate_zeroed(count, sizeof *order);
    uint32_t *next = allocate_zeroed(count, sizeof *next);
    for (uint32_t i = 0; i < count; i++) {
        order[i] = i;
    }
    sort_stably(order, count, sizeof *order, has_lower_flow, stints);
    for (uint32_t i = 1; i < count; i++) {
        if (stints[order[i - 1]].flow == stints[order[i]].flow) {
            next[order[i - 1]] = order[i];
        }
    }
    free(order);
    return next;
}

static void draw_flows(struct drawing *drawing)
{
    const struct timeline *timeline = drawing->timeline;
    uint32_t *next = find_next_stints(timeline->flows.items, (uint32_t)timeline->flows.count);
    uint64_t *links = allocate_zeroed(timeline->flows.count, sizeof *links); /* that lead to each */
    for (size_t i = 0; i < timeline->flows.count; i++) {
        const struct flow_span *stint = &timeline->flows.items[i];
        struct spelling id = spell_whole_number(stint->flow);
        struct mark mark;
        begin_slice(&mark, "flow", prefixed_name(drawing, "flow ", flr_text_of(id.text)),
                    stint->begin_ns, stint->end_ns);
        if (links[i] != 0) {
            mark.link = (struct link){links[i], next[i] == 0 ? LINK_LAST : LINK_MIDDLE};
        } else if (next[i] != 0) {
            mark.link = (struct link){++drawing->last_link, LINK_FIRST};
        }
        if (next[i] != 0) {
            links[next[i]] = mark.link.id;
        }
        put(drawing, stint->lane, ROLE_FLOWS, &mark);
    }
    free(links);
    free(next);
}

static void draw_messages(struct drawing *drawing)
{
    const struct timeline *timeline = drawing->timeline;
    for (size_t i = 0; i < timeline->messages.count; i++) {
        const struct message *message = &timeline->messages.items[i];
        put_instant(drawing, &drawing->tracks.of_lane[message->lane],
                    &(struct mark){.category = "message",
                                   .name = timeline_word(timeline, message->text),
                                   .begin_ns = message->time_ns});
    }
}

static void add_stack(const struct drawing *drawing, struct mark *mark, uint32_t frame,
                      uint64_t weight)
{
    mark->stack = frame == NO_INDEX ? NULL : &drawing->timeline->frames.items[frame];
    mark->stack_weight = weight;
}

static void draw_turns(struct drawing *drawing)
{
    for (size_t i = 0; i < drawing->timeline->turns.count; i++) {
        const struct turn *turn = &drawing->timeline->turns.items[i];
        struct mark mark;
        begin_slice(&mark, "sched", flr_text_of(turn->is_running ? "running" : "ready"),
                    turn->begin_ns, turn->end_ns);
        if (turn->cpu != NO_INDEX) {
            add_number(&mark, "cpu", turn->cpu);
        }
        put(drawing, turn->lane, ROLE_TURNS, &mark);
    }
}

static void draw_samples(struct drawing *drawing)
{
    const struct timeline *timeline = drawing->timeline;
    struct track *tracks = allocate_zeroed(timeline->lanes.count, sizeof *tracks);
    for (size_t i = 0; i < timeline->samples.count; i++) {
        const struct stack_sample *sample = &timeline->samples.items[i];
        const struct site *site =
            &timeline->sites.items[timeline->frames.items[sample->frame].site];
        struct track *track = &tracks[sample->lane];
        if (track->number == 0) {
            *track =
                tracks_add_side_track(&drawing->tracks, timeline->lanes.items[sample->lane].process,
                                      sample->lane, ROLE_SAMPLES);
        }
        struct mark mark;
        begin_slice(&mark, "sample", timeline_word(timeline, site->name), sample->time_ns, 0);
        add_text(&mark, "kind", timeline_word(timeline, sample->kind));
        add_number(&mark, "weight", sample->weight);
        add_stack(drawing, &mark, sample->frame, sample->weight);
        put_instant(drawing, track, &mark);
    }
    free(tracks);
}

static void draw_stalls(struct drawing *drawing)
{
    for (size_t i = 0; i < drawing->timeline->stalls.count; i++) {
        const struct stall *stall = &drawing->timeline->stalls.items[i];
        struct mark mark;
        begin_slice(&mark, "stall", timeline_word(drawing->timeline, stall->name), stall->begin_ns,
                    stall->end_ns);
        add_stack(drawing, &mark, stall->frame, stall->end_ns - stall->begin_ns);
        put(drawing, stall->lane, ROLE_STALLS, &mark);
    }
}

/* At its process's end. One process's stacks come together. */
static void draw_heap(struct drawing *drawing)
{
    const struct timeline *timeline = drawing->timeline;
    struct track track = {0};
    for (size_t i = 0; i < timeline->heap_stacks.count; i++) {
        const struct heap_stack *stack = &timeline->heap_stacks.items[i];
        if (i == 0 || stack[-1].process != stack->process) {
            track = tracks_add_side_track(&drawing->tracks, stack->process, NO_INDEX, ROLE_HEAP);
        }
        struct mark mark;
        begin_slice(&mark, "memory", timeline_word(timeline, stack->function),
                    timeline->processes.items[stack->process].end_ns, 0);
        add_text(&mark, "pool", timeline_word(timeline, stack->pool));
        add_number(&mark, "live_bytes", stack->live_bytes);
        add_number(&mark, "allocated_bytes", stack->allocated_bytes);
        add_stack(drawing, &mark, stack->frame, stack->live_bytes);
        put_instant(drawing, &track, &mark);
    }
}

static void draw_plots(struct drawing *drawing)
{
    for (size_t i = 0; i < drawing->timeline->plots.count; i++) {
        const struct plot *plot = &drawing->timeline->plots.items[i];
        struct track track = tracks_add_counter(&drawing->tracks, plot);
        for (size_t at = 0; at < plot->points.count; at++) {
            const struct plot_point *point = &plot->points.items[at];
            if (point->is_integer || isfinite(point->real)) {
                drawing->tracks.viewer->point(drawing->tracks.state, &track, plot, point);
            }
        }
    }
}

static void draw_cause(struct drawing *drawing, uint32_t index)
{
    const struct timeline *timeline = drawing->timeline;
    const struct process *process = &timeline->processes.items[index];
    const char *cause = process->start.cause;
    if (cause == NULL || process->cause_ns == 0 || process->cause_ns < timeline->begin_ns ||
        process->cause_ns > timeline->end_ns) {
        return;
    }
    const char *detail =
        process->start.signal_name != NULL ? process->start.signal_name : process->start.reason;
    char *name = format_string("%s%s%s%s", strcmp(cause, "crash") == 0 ? "" : "dump: ", cause,
                               detail != NULL ? ": " : "", detail != NULL ? detail : "");
    put_instant(drawing,
                process->cause_lane != NO_INDEX ? &drawing->tracks.of_lane[process->cause_lane]
                                                : &drawing->tracks.of_process[index],
                &(struct mark){
                    .category = "cause", .name = flr_text_of(name), .begin_ns = process->cause_ns});
    free(name);
}

static void draw_blank(struct drawing *drawing, uint32_t process, const char *name,
                       uint64_t begin_ns, uint64_t end_ns)
{
    if (begin_ns < end_ns) {
        tracks_put(&drawing->tracks, process, NO_INDEX, ROLE_LOSSES,
                   &(struct mark){.category = "missing",
                                  .name = flr_text_of(name),
                                  .begin_ns = begin_ns,
                                  .end_ns = end_ns});
    }
}

/* Marks the times for which events are missing, which a viewer would show as idle. */
static void draw_losses(struct drawing *drawing)
{
    const struct timeline *timeline = drawing->timeline;
    for (uint32_t i = 0; i < timeline->processes.count; i++) {
        uint64_t window_ns = timeline->processes.items[i].window_start_ns;
        uint64_t begin_ns = flr_min(drawing->extents[i].begin_ns, timeline->begin_ns);
        uint64_t history_ns = timeline->processes.items[i].history_start_ns;
        uint64_t known_ns = flr_max(window_ns, timeline->begin_ns);
        if (history_ns != 0 && window_ns > timeline->history_begin_ns) {
            known_ns = flr_max(history_ns, timeline->history_begin_ns);
        }
        draw_blank(drawing, i,
                   window_ns >= timeline->begin_ns ? "before the window" : "before the slice",
                   begin_ns, known_ns);
        draw_blank(drawing, i, "history: only rare and slow events", known_ns,
                   flr_min(window_ns, timeline->end_ns));
    }
    for (size_t i = 0; i < timeline->losses.count; i++) {
        const struct lost_interval *loss = &timeline->losses.items[i];
        struct flr_text cause = timeline_word(timeline, loss->cause);
        char *name = format_string("%s event%s lost: %.*s",
                                   loss->count > 0 ? spell_count(loss->count).text : "some",
                                   plural(loss->count), (int)cause.length, cause.bytes);
        tracks_put(&drawing->tracks, loss->process, loss->lane, ROLE_LOSSES,
                   &(struct mark){.category = "missing",
                                  .name = flr_text_of(name),
                                  .begin_ns = loss->begin_ns,
                                  .end_ns = loss->end_ns});
        free(name);
    }
    for (uint32_t i = 0; i < timeline->processes.count; i++) {
        uint64_t end_ns = timeline->processes.items[i].end_ns;
        if (end_ns > timeline->end_ns) {
            draw_blank(drawing, i, "after the slice", timeline->end_ns, drawing->extents[i].end_ns);
        } else if (timeline->processes.items[timeline->processes.count - 1].capture > 0) {
            draw_blank(drawing, i, "after the capture", flr_max(end_ns, timeline->begin_ns),
                       timeline->end_ns);
        }
    }
}

void draw(const struct timeline *timeline, const struct viewer *viewer, void *state)
{
    struct drawing drawing = {.timeline = timeline};
    tracks_open(&drawing.tracks, timeline, viewer, state);
    drawing.name.arena = drawing.tracks.arena;
    drawing.extents =
        arena_allocate(drawing.tracks.arena, timeline->processes.count, sizeof *drawing.extents);
    for (size_t i = 0; i < timeline->processes.count; i++) {
        drawing.extents[i].begin_ns = UINT64_MAX;
    }
    draw_spans(&drawing);
    draw_locks(&drawing);
    draw_flows(&drawing);
    draw_turns(&drawing);
    draw_stalls(&drawing);
    draw_losses(&drawing);
    draw_samples(&drawing);
    draw_heap(&drawing);
    draw_messages(&drawing);
    draw_plots(&drawing);
    for (uint32_t i = 0; i < timeline->processes.count; i++) {
        draw_cause(&drawing, i);
    }
    tracks_close(&drawing.tracks);
}
