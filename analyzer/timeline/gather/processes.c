/* processes.c: a capture's processes and lanes, and what it says of itself. */
#include "analyzer/support/strict_json.h"
#include "analyzer/timeline/gather/gather.h"

#include <stdio.h>
#include <stdlib.h>

uint32_t lane_number(struct gathering *gathering, enum lane_kind kind, uint64_t id)
{
    uint32_t *number = catalog_put(&gathering->draft->lanes, PAIR_KEY(kind, id));
    if (*number == 0) {
        LIST_ADD(gathering->timeline->lanes) =
            (struct lane){gathering->draft->process, kind, id, NO_NAME};
        *number = (uint32_t)gathering->timeline->lanes.count;
    }
    return *number - 1;
}

/* Its kind, name and process are settled at the end, since the rows may give them late. */
uint32_t lane_of_actor(struct gathering *gathering, uint64_t actor)
{
    struct actor_facts *facts = id_map_put(&gathering->actors, actor);
    if (facts->lane == 0) {
        facts->lane = lane_number(gathering, LANE_THREAD, actor) + 1;
    }
    return facts->lane - 1;
}

uint32_t process_of_actor(const struct gathering *gathering, uint64_t actor)
{
    const struct actor_facts *facts =
        gathering->processes.count > 1 ? id_map_find(&gathering->actors, actor) : NULL;
    return facts != NULL && facts->process != 0 ? facts->process - 1 : gathering->draft->process;
}

/* The first pid to be named is that of the capture's own process. */
static uint32_t process_with_pid(struct gathering *gathering, uint64_t pid)
{
    struct timeline *timeline = gathering->timeline;
    uint32_t *number = id_map_put(&gathering->processes, pid);
    if (*number == 0) {
        if (gathering->processes.count > 1) {
            LIST_ADD(timeline->processes) = (struct process){.name = NO_NAME};
        }
        *number = (uint32_t)timeline->processes.count;
        timeline->processes.items[*number - 1].pid = pid;
    }
    return *number - 1;
}

static bool says_async(const struct flr_event *event)
{
    json_object *members = event->extra.length > 0 ? parse_extra(event->extra) : NULL;
    bool is_async = json_object_get_boolean(record_get(members, "async", json_type_boolean));
    json_object_put(members);
    return is_async;
}

void add_to_processes(struct gathering *gathering, const struct flr_event *event)
{
    uint64_t pid = 0;
    if (gathering->has_sequel ||
        record_get_u64(gathering->fold.context.capture.origin, "pid", &pid)) {
        return; /* a dump is of one process, whatever its collectors saw of others */
    }
    pid = flr_event_u64(event, FLR_FIELD_PID);
    struct name_table *words = &gathering->timeline->words;
    if (event->kind == FLR_KIND_START) {
        gathering->timeline->processes.items[gathering->draft->process].name =
            event_intern(event, FLR_FIELD_NAME, words);
    } else if (event->kind == FLR_KIND_THREAD_PID) {
        uint32_t process = process_with_pid(gathering, pid);
        ((struct actor_facts *)id_map_put(&gathering->actors, event->thread))->process =
            process + 1;
    } else if (event->kind == FLR_KIND_THREAD_NAME) {
        if (says_async(event)) {
            ((struct actor_facts *)id_map_put(&gathering->actors, event->thread))->is_async = true;
        }
    } else if (text_equal(flr_event_text(event, FLR_FIELD_NAME), flr_text_of("process"))) {
        uint32_t process = process_with_pid(gathering, pid);
        gathering->timeline->processes.items[process].name =
            event_intern(event, FLR_FIELD_TEXT, words);
    }
}

static void describe_lanes(struct gathering *gathering)
{
    const struct capture *capture = &gathering->fold.context.capture;
    const struct catalog *lanes = &gathering->draft->lanes;
    for (uint32_t at = 0; at < catalog_count(lanes); at++) {
        struct lane *lane =
            &gathering->timeline->lanes.items[*(uint32_t *)catalog_at(lanes, at) - 1];
        if (catalog_id(lanes, at, 0) != LANE_THREAD || lane->name != NO_NAME) {
            continue;
        }
        const struct actor_facts *facts = id_map_find(&gathering->actors, lane->id);
        const struct flr_text *name = capture_fiber_name(capture, lane->id);
        /* Only in a dump do large ids mean fibers. */
        bool of_fiber = name != NULL || (capture->origin != NULL && lane->id >= FLR_FIRST_FIBER &&
                                         gathering->processes.count == 0);
        name = name != NULL ? name : capture_thread_name(capture, lane->id);
        lane->name = name != NULL ? word_of(gathering, *name) : NO_NAME;
        lane->kind = facts != NULL && facts->is_async ? LANE_ASYNC
                     : of_fiber                       ? LANE_FIBER
                                                      : LANE_THREAD;
        if (!gathering->has_sequel) {
            lane->process = process_of_actor(gathering, lane->id);
        }
    }
}

static uint32_t word_of_member(struct gathering *gathering, const char *key)
{
    json_object *value = record_get(gathering->fold.context.capture.origin, key, json_type_string);
    return value != NULL ? word_of(gathering, value_as_text(value)) : NO_NAME;
}

/* Of a list's items divided by spaces, or an object's members as in "key=value,...". */
static uint32_t word_of_all(struct gathering *gathering, json_object *items)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = allocated(open_memstream(&text, &length));
    if (json_object_is_type(items, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(items); i++) {
            fprintf(out, " %s", json_object_get_string(json_object_array_get_idx(items, i)));
        }
    } else if (items != NULL) {
        json_object_object_foreach(items, key, value)
        {
            fprintf(out, ",%s=%s", key, value != NULL ? json_object_get_string(value) : "");
        }
    }
    if (fclose(out) != 0) {
        out_of_memory();
    }
    uint32_t word = length > 0 ? word_of(gathering, flr_text_of(text + 1)) : NO_NAME;
    free(text);
    return word;
}

static struct capture_facts facts_of_capture(struct gathering *gathering)
{
    const struct capture *capture = &gathering->fold.context.capture;
    uint64_t begin_ns =
        flr_max(capture->first_ns, gathering->fold.context.capture.losses.window_start_ns);
    uint64_t cause_ns = 0;
    record_get_u64(capture->origin, "cause_time_ns", &cause_ns);
    struct capture_facts facts = {
        .input = (uint32_t)gathering->input,
        .process = gathering->draft->process,
        .path = word_of(gathering, flr_text_of(gathering->path)),
        .begin_ns = placed(gathering, flr_min(begin_ns, gathering->fold.replay.end_ns)),
        .end_ns = placed(gathering, gathering->fold.replay.end_ns),
        .cause_ns = cause_ns != 0 ? placed(gathering, cause_ns) : 0,
        .events = capture->events,
        .lost_before_window = capture->losses.before_window,
        .lost_in_window =
            saturating_add(flr_excess(capture->sequence.missing, capture->losses.before_window),
                           capture->report.dropped_events),
        .unreadable = capture->unreadable};
    record_get_u64(capture->import, "shift_ns", &facts.import_shift_ns);
    json_object *reasons = list_new();
    facts.grade = capture_grade(capture, reasons);
    facts.damage = word_of_all(gathering, reasons);
    json_object_put(reasons);
    return facts;
}

static void describe_process(struct gathering *gathering, const struct capture_facts *facts,
                             struct process *process)
{
    json_object *origin = gathering->fold.context.capture.origin;
    uint32_t program = word_of_member(gathering, "program");
    uint64_t cause_thread = 0;
    int64_t offset_ns = 0;
    record_get_u64(origin, "cause_thread", &cause_thread);
    record_get_u64(origin, "pid", &process->pid);
    process->capture = facts->input;
    process->path = facts->path;
    process->name = process->name != NO_NAME ? process->name : program;
    process->host = word_of_member(gathering, "host");
    process->tags = word_of_all(gathering, record_get(origin, "tags", json_type_object));
    process->grade = facts->grade;
    process->origin = json_object_get(origin);
    process->shift_ns = clamped(gathering->place.shift_ns);
    process->has_wall_time = wall_offset_of(
        origin != NULL ? origin : gathering->fold.context.capture.import, &offset_ns);
    process->wall_offset_ns = clamped(offset_ns - gathering->place.shift_ns);
    process->end_ns = facts->end_ns;
    process->cause_ns = facts->cause_ns;
    process->cause_lane = cause_thread != 0 ? lane_of_actor(gathering, cause_thread) : NO_INDEX;
}

void describe_processes(struct gathering *gathering)
{
    struct timeline *timeline = gathering->timeline;
    struct process *own = &timeline->processes.items[gathering->draft->process];
    struct capture_facts facts = facts_of_capture(gathering);
    LIST_ADD(timeline->captures) = facts;
    timeline->captures.items[timeline->captures.count - 1].origin =
        json_object_get(gathering->fold.context.capture.origin);
    if (gathering->has_sequel && gathering->place.owns_until_ns == 0) {
        return;
    }
    uint64_t from_ns = gathering->fold.context.capture.losses.window_start_ns;
    for (struct process *process = own;
         process < timeline->processes.items + timeline->processes.count; process++) {
        if (!gathering->has_sequel) {
            describe_process(gathering, &facts, process);
        } else if (facts.grade == GRADE_DAMAGED || facts.grade == GRADE_LOSSY) {
            process->grade = process->grade == GRADE_DAMAGED ? GRADE_DAMAGED : facts.grade;
        }
        process->window_start_ns = from_ns != 0 ? placed(gathering, from_ns) : 0;
    }
    describe_lanes(gathering);
}
