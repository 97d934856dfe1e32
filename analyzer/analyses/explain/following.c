#include "analyzer/analyses/explain/following.h"

#include "analyzer/support/failure.h"

#include <errno.h>

void following_init(struct following *following, struct name_table *words)
{
    *following = (struct following){.words = words, .choices = ID_MAP_IN(words->arena, void *)};
}

void following_choose(struct following *following, struct instance *instance)
{
    *(void **)id_map_put(&following->choices, instance->begin_row) = instance;
}

void following_measure_history(struct following *following, const struct history *history)
{
    for (size_t at = 0; at < history->spans.count; at++) {
        const struct past_span *zone = &history->spans.items[at];
        void *choice = NULL;
        if (is_past_instance(zone) &&
            id_map_take(&following->choices, zone->begin_row, (void *)&choice)) {
            measure_past_instance(history, zone, following->words, choice);
        }
    }
}

static void change_flow(struct instance *instance, uint64_t flow, uint64_t now_ns)
{
    uint64_t length_ns = flr_excess(now_ns, instance->latest_flow_since_ns);
    if (instance->latest_flow != 0 && length_ns >= instance->flow_ns) {
        instance->flow = instance->latest_flow;
        instance->flow_ns = length_ns;
    }
    instance->latest_flow = flow;
    instance->latest_flow_since_ns = now_ns;
}

static void begin_instance(struct following *following, const struct replay *replay,
                           const struct flr_event *event, struct instance *instance)
{
    instance->begin_ns = event->time_ns;
    instance->split = (struct split){
        .replay = replay,
        .words = following->words,
        .actor = event->thread,
        .zone = instance->is_frame ? instance->frame.within : flr_event_u64(event, FLR_FIELD_ID),
        .first_row = replay->capture->events,
        .credited_ns = event->time_ns,
        .until_ns = saturating_add(event->time_ns, instance->duration_ns)};
    split_begin(&instance->split);
    change_flow(instance, actor_with_id(&replay->actors, event->thread)->flow.id, event->time_ns);
    *ARRAY_ADD_IN(following->words->arena, following->active) = instance;
}

static void end_instance(const struct replay *replay, struct instance *instance,
                         const struct zone *zone, uint64_t end_ns)
{
    split_credit(&instance->split, end_ns);
    change_flow(instance, 0, end_ns);
    instance->wholeness = judge_instance(replay, zone, end_ns, instance->open);
    instance->measured = flr_excess(end_ns, zone->begin_ns) == instance->duration_ns;
}

static void end_frame(const struct replay *replay, struct instance *instance, uint64_t end_ns)
{
    struct zone span = {.thread = instance->split.actor, .begin_ns = instance->begin_ns};
    end_instance(replay, instance, &span, end_ns);
}

static void annotate(struct instance *instance, const struct flr_event *event)
{
    enum {
        MOST_TEXT_BYTES = 1024
    };
    bool is_its = !instance->is_frame && flr_event_u64(event, FLR_FIELD_ID) == instance->split.zone;
    if (flr_is_flow(event) && event->thread == instance->split.actor) {
        change_flow(instance, flr_event_u64(event, FLR_FIELD_FLOW), event->time_ns);
    } else if (is_its && event->kind == FLR_KIND_ZONE_VALUE) {
        instance->has_value = flr_event_has(event, FLR_FIELD_VALUE_U64);
        instance->value = flr_event_u64(event, FLR_FIELD_VALUE_U64);
    } else if (is_its && event->kind == FLR_KIND_ZONE_TEXT &&
               instance->text.size < MOST_TEXT_BYTES) {
        struct flr_text text = flr_event_text(event, FLR_FIELD_TEXT);
        buffer_print(&instance->text, "%s%.*s", instance->has_text ? "; " : "", (int)text.length,
                     text.bytes);
        instance->has_text = true;
    }
}

void following_add(struct following *following, const struct replay *replay,
                   const struct flr_event *event, uint32_t marked_group)
{
    const struct zone *ended = replay_ended_zone(replay);
    for (size_t at = following->active.count; at-- > 0;) {
        struct instance *instance = following->active.items[at];
        if (ended != NULL && ended->begin_row == instance->begin_row) {
            end_instance(replay, instance, ended, event->time_ns);
            following->active.items[at] = following->active.items[--following->active.count];
        } else if (instance->is_frame && instance->group == marked_group &&
                   event->time_ns >= instance->begin_ns) {
            end_frame(replay, instance, event->time_ns);
            following->active.items[at] = following->active.items[--following->active.count];
        } else {
            split_follow(&instance->split, event);
            annotate(instance, event);
        }
    }
    if (event->kind == FLR_KIND_ZONE_BEGIN || event->kind == FLR_KIND_FRAME) {
        void **choice = id_map_find(&following->choices, replay->capture->events);
        if (choice != NULL) {
            begin_instance(following, replay, event, *choice);
        }
    }
}

void following_finish(struct following *following, const struct replay *replay)
{
    for (size_t at = 0; at < following->active.count; at++) {
        struct instance *instance = following->active.items[at];
        const struct zone *zone = zone_with_id(&replay->zones, instance->split.zone);
        if (instance->is_frame && instance->open) {
            end_frame(replay, instance, instance->split.until_ns);
        } else if (zone != NULL && instance->open) {
            end_instance(replay, instance, zone, instance->split.until_ns);
        }
    }
    size_t cursor = 0;
    for (struct instance **choice; (choice = id_map_next(&following->choices, &cursor));) {
        if (!(*choice)->measured) {
            give_up(EAGAIN, "it changed while it was being read");
        }
    }
}
