#include "analyzer/replay/actors.h"

#include "analyzer/replay/zones.h"

const struct actor_state *actor_with_id(const struct actors *actors, uint64_t id)
{
    static const struct actor_state unknown;
    const struct actor_state *actor = id_map_find(&actors->states, id);
    return actor != NULL ? actor : &unknown;
}

static struct actor_state *put_actor(struct actors *actors, uint64_t id)
{
    return id_map_put(&actors->states, id);
}

static struct actor_link link_of(const struct capture *capture, const struct flr_event *event,
                                 enum flr_field field)
{
    return (struct actor_link){flr_event_u64(event, field), capture->events, event->time_ns,
                               event->uncertain};
}

static void leave_host(struct actors *actors, uint64_t thread, uint64_t fiber)
{
    struct actor_state *host = id_map_find(&actors->states, thread);
    if (host != NULL && host->fiber.id == fiber) {
        host->fiber.id = 0;
    }
}

static void end_run(struct actors *actors, uint64_t id)
{
    struct actor_state *fiber = id_map_find(&actors->states, id);
    if (fiber != NULL && fiber->run.fiber != 0) {
        actors->ended_runs[actors->ended_run_count++] = fiber->run;
        fiber->run.fiber = 0;
    }
}

static void switch_out(struct actors *actors, uint64_t thread, uint64_t fiber)
{
    leave_host(actors, thread, fiber);
    uint64_t latest_host = actor_with_id(actors, fiber)->host;
    if (fiber != 0 && fiber != thread && (latest_host == thread || latest_host == 0)) {
        put_actor(actors, fiber)->switched_out = true;
        actors->left = fiber;
    }
}

/* With `fiber` 0, leaves the one that the thread is in. */
static void leave_fiber(struct actors *actors, const struct flr_event *event, uint64_t fiber)
{
    struct actor_state *host = put_actor(actors, event->thread);
    actors->leaver = fiber = fiber != 0 ? fiber : host->last_fiber;
    host->last_fiber = host->last_fiber == fiber ? 0 : host->last_fiber;
    const struct fiber_run *run = &actor_with_id(actors, fiber)->run;
    if (run->thread == event->thread && run->since_ns <= event->time_ns) {
        end_run(actors, fiber);
    }
    switch_out(actors, event->thread, fiber);
}

static void enter_fiber(struct actors *actors, uint64_t thread, struct actor_link link)
{
    uint64_t previous = actor_with_id(actors, thread)->last_fiber;
    end_run(actors, previous);
    end_run(actors, link.id);
    switch_out(actors, thread, previous);
    leave_host(actors, actor_with_id(actors, link.id)->host, link.id);
    struct actor_state *host = put_actor(actors, thread);
    host->fiber = link.id != thread ? link : (struct actor_link){0}; /* others' ids can clash */
    host->last_fiber = link.id;
    host->off_cpu = false;
    struct actor_state *fiber = put_actor(actors, link.id);
    fiber->run = (struct fiber_run){link.id, thread, link.since_ns};
    fiber->host = link.id != thread ? thread : 0;
    fiber->switched_out = false;
}

static void set_off_cpu(struct actors *actors, uint64_t thread, bool off_cpu)
{
    if (thread != 0) {
        put_actor(actors, thread)->off_cpu = off_cpu;
    }
}

/* An actor that records is running, even if the rows that would say so are missing. */
static void see_running(struct actors *actors, uint64_t id)
{
    struct actor_state *actor = id_map_find(&actors->states, id);
    if (actor != NULL) {
        actor->switched_out = actor->off_cpu = false;
        set_off_cpu(actors, actor->host, false);
    }
}

static void take_flow(struct actors *actors, const struct capture *capture,
                      const struct flr_event *event)
{
    struct actor_state *actor = put_actor(actors, event->thread);
    actors->ended_flow = actor->flow;
    actor->flow = link_of(capture, event, FLR_FIELD_FLOW);
    /* Were it running as the window starts, its enter would be carried too. */
    actor->switched_out |= event->carried && actor->host == 0 && is_fiber(capture, event->thread);
}

static void end_actor(struct actors *actors, const struct thread_ledger *ledger,
                      const struct flr_event *event)
{
    actors->gone = ledger->ended ? ledger->thread : fiber_destroyed_by(event);
    actors->gone_ns = ledger->ended ? ledger->last_event_ns : event->time_ns;
    struct actor_state gone;
    if (actors->gone != 0 && id_map_take(&actors->states, actors->gone, &gone)) {
        leave_host(actors, gone.host, actors->gone);
        actors->ended_flow = gone.flow;
        if (gone.run.fiber != 0 || gone.last_fiber != 0) { /* the format knows of no such end */
            *put_actor(actors, actors->gone) =
                (struct actor_state){.last_fiber = gone.last_fiber, .run = gone.run};
        }
    }
}

__attribute__((noinline)) static void
add_change(struct actors *actors, const struct capture *capture, const struct flr_event *event)
{
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    if (event->kind == FLR_KIND_FIBER_ENTER && id != 0) {
        enter_fiber(actors, event->thread, link_of(capture, event, FLR_FIELD_ID));
    } else if (event->kind == FLR_KIND_FIBER_LEAVE) {
        leave_fiber(actors, event, id);
    } else if (event->kind == FLR_KIND_CONTEXT_SWITCH) {
        actors->has_context_switches = true;
        set_off_cpu(actors, flr_event_u64(event, FLR_FIELD_PREV_THREAD), true);
        set_off_cpu(actors, flr_event_u64(event, FLR_FIELD_NEXT_THREAD), false);
    } else if (flr_is_flow(event)) {
        take_flow(actors, capture, event);
    } else if (event->kind == FLR_KIND_APP_INFO) {
        end_actor(actors, &capture->row.ledger, event);
    }
}

void actors_add(struct actors *actors, const struct capture *capture, const struct flr_event *event)
{
    uint64_t kind = FLR_BIT(event->kind);
    actors->left = actors->gone = actors->ended_flow.id = actors->ended_run_count = 0;
    if (actors->any_stopped && !event->carried &&
        (kind & (ZONE_KINDS | LOCK_KINDS) || flr_is_flow(event))) {
        see_running(actors, event->thread);
    }
    if (kind & (KIND(FIBER_ENTER) | KIND(FIBER_LEAVE) | KIND(CONTEXT_SWITCH) | KIND(APP_INFO))) {
        actors->any_stopped |=
            kind != KIND(APP_INFO) || (event->carried && is_fiber(capture, event->thread));
        add_change(actors, capture, event);
    }
}
