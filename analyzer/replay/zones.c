#include "analyzer/replay/zones.h"

#include "analyzer/support/numbers.h"

struct zone_stack {
    uint32_t outermost;
    uint32_t innermost;
    uint64_t credited_ns;  /* it never moves back, whatever order the rows come in */
    uint64_t unclaimed_ns; /* in which the innermost zone may have ended already */
    bool overlaps;         /* a zone has ended before one that surely was open inside it */
};

void zone_tracker_init(struct zone_tracker *tracker, struct arena *arena,
                       const struct capture *capture, bool nests)
{
    *tracker =
        (struct zone_tracker){.capture = capture,
                              .zones = SLAB_IN(arena, struct zone),
                              .handles = ID_MAP_IN(arena, uint32_t),
                              .stacks = ID_MAP_IN(arena, struct zone_stack),
                              .nests = nests,
                              .names = NAME_TABLE_IN(arena, "zone names"),
                              .places = NAME_TABLE_IN(arena, "files and functions of zones")};
}

static struct zone *zone_at(const struct zone_tracker *tracker, uint32_t handle)
{
    return slab_at(&tracker->zones, handle);
}

/* From when the zone may have ended unseen, or NO_HOLE. */
static inline uint64_t doubtful_from(const struct zone_tracker *tracker, const struct zone *zone)
{
    const struct capture *capture = tracker->capture;
    return zone->uncertain ? zone->begin_ns
           : capture->holes.all.last_row > zone->begin_row
               ? first_hole(&capture->holes, thread_under(capture, zone->thread), zone->begin_ns,
                            UINT64_MAX)
               : NO_HOLE;
}

static struct zone_stack *credit_innermost(struct zone_tracker *tracker, uint64_t thread,
                                           uint64_t now_ns)
{
    struct zone_stack *stack = id_map_put(&tracker->stacks, thread);
    if (stack->innermost != 0) {
        struct zone *zone = zone_at(tracker, stack->innermost);
        uint64_t sure_ns = now_ns;
        uint64_t lost_ns = doubtful_from(tracker, zone);
        if (lost_ns < now_ns && !stack->overlaps) {
            sure_ns = flr_max(lost_ns, stack->credited_ns);
            stack->unclaimed_ns += flr_excess(now_ns, sure_ns);
        }
        zone->self_ns += flr_excess(sure_ns, stack->credited_ns);
    }
    stack->credited_ns = flr_max(stack->credited_ns, now_ns);
    return stack;
}

static void push(struct zone_tracker *tracker, uint32_t handle)
{
    struct zone *zone = zone_at(tracker, handle);
    struct zone_stack *stack = credit_innermost(tracker, zone->thread, zone->begin_ns);
    zone->unclaimed_ns = stack->unclaimed_ns;
    zone->outer = stack->innermost;
    *(zone->outer != 0 ? &zone_at(tracker, zone->outer)->inner : &stack->outermost) = handle;
    stack->innermost = handle;
}

static void unlink_zone(struct zone_tracker *tracker, struct zone *zone, uint64_t now_ns)
{
    struct zone_stack *stack = credit_innermost(tracker, zone->thread, now_ns);
    if (stack->unclaimed_ns > zone->unclaimed_ns) {
        zone->self_ns += stack->unclaimed_ns - zone->unclaimed_ns;
        stack->unclaimed_ns = zone->unclaimed_ns;
    }
    if (zone->inner != 0 && doubtful_from(tracker, zone_at(tracker, stack->innermost)) == NO_HOLE) {
        stack->overlaps = true;
    }
    *(zone->outer != 0 ? &zone_at(tracker, zone->outer)->inner : &stack->outermost) = zone->inner;
    *(zone->inner != 0 ? &zone_at(tracker, zone->inner)->outer : &stack->innermost) = zone->outer;
    if (stack->innermost == 0) {
        struct zone_stack empty;
        id_map_take_sized(&tracker->stacks, zone->thread, &empty, sizeof empty);
    }
}

static inline void close_zone(struct zone_tracker *tracker, uint32_t handle, uint64_t now_ns,
                              enum zone_change change)
{
    struct zone *zone = zone_at(tracker, handle);
    if (tracker->nests) {
        unlink_zone(tracker, zone, now_ns);
        /* An end on another thread can come after later rows of the zone's own. */
        zone->self_ns = flr_min(zone->self_ns, flr_excess(now_ns, zone->begin_ns));
    }
    tracker->change = change;
    tracker->closed = *zone;
}

void zone_tracker_begin(struct zone_tracker *tracker, const struct flr_event *event)
{
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    if (id == 0) {
        return;
    }
    struct source source = source_of(event, &tracker->places);
    uint32_t function =
        tracker->nests ? event_intern(event, FLR_FIELD_FUNCTION, &tracker->places) : NO_NAME;
    uint32_t name =
        name_table_intern(&tracker->names, event_text_or(event, FLR_FIELD_NAME, "<zone>"));
    uint32_t *handle = id_map_put_sized(&tracker->handles, id, sizeof *handle);
    if (*handle == 0) {
        *handle = slab_take(&tracker->zones);
    } else { /* the format has it replace the open zone of that id */
        close_zone(tracker, *handle, event->time_ns, ZONE_REPLACED);
    }
    *zone_at(tracker, *handle) = (struct zone){.id = id,
                                               .thread = event->thread,
                                               .begin_ns = event->time_ns,
                                               .begin_row = tracker->capture->events,
                                               .source = source,
                                               .function = function,
                                               .name = name,
                                               .uncertain = event->uncertain};
    if (tracker->nests) {
        push(tracker, *handle);
    }
}

void zone_tracker_end(struct zone_tracker *tracker, const struct flr_event *event)
{
    uint32_t handle = 0;
    if (id_map_take_sized(&tracker->handles, flr_event_u64(event, FLR_FIELD_ID), &handle,
                          sizeof handle)) {
        close_zone(tracker, handle, event->time_ns, ZONE_ENDED);
        slab_give_back(&tracker->zones, handle);
    }
}

void zone_tracker_rename(struct zone_tracker *tracker, const struct flr_event *event)
{
    struct zone *zone = zone_with_id(tracker, flr_event_u64(event, FLR_FIELD_ID));
    if (zone != NULL && flr_event_has(event, FLR_FIELD_NAME)) {
        zone->name = event_intern(event, FLR_FIELD_NAME, &tracker->names);
    }
}

struct zone *zone_with_id(const struct zone_tracker *tracker, uint64_t id)
{
    const uint32_t *handle = id_map_find(&tracker->handles, id);
    return handle != NULL ? zone_at(tracker, *handle) : NULL;
}

const struct zone *next_open_zone(const struct zone_tracker *tracker, size_t *cursor)
{
    const uint32_t *handle = id_map_next(&tracker->handles, cursor);
    return handle != NULL ? zone_at(tracker, *handle) : NULL;
}

const struct zone *outermost_zone(const struct zone_tracker *tracker, uint64_t thread)
{
    const struct zone_stack *stack = id_map_find(&tracker->stacks, thread);
    return stack != NULL ? zone_at(tracker, stack->outermost) : NULL;
}

const struct zone *innermost_zone(const struct zone_tracker *tracker, uint64_t thread)
{
    const struct zone_stack *stack = id_map_find(&tracker->stacks, thread);
    return stack != NULL ? zone_at(tracker, stack->innermost) : NULL;
}

const struct zone *zone_inside(const struct zone_tracker *tracker, const struct zone *zone)
{
    return zone->inner != 0 ? zone_at(tracker, zone->inner) : NULL;
}

const struct zone *zone_around(const struct zone_tracker *tracker, const struct zone *zone)
{
    return zone->outer != 0 ? zone_at(tracker, zone->outer) : NULL;
}
