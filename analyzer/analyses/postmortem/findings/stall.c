/* stall.c: where the time of the zone or frame that ran over went.
 * The start row says which it is. From then on, the time up to each row goes to what its thread was
 * doing: waiting for a lock that someone held inside some zone, or else its own innermost zone. */
#include "analyzer/analyses/postmortem/findings/inquiry.h"

#include "analyzer/replay/blame.h"

#include <stdlib.h>

#define MOST_SHARES 4096

struct share {
    struct activity {
        uint64_t lock;   /* 0: it was not waiting */
        uint64_t holder; /* or 0 */
        uint64_t zone;   /* the holder's in a wait, else its own: a name, or NO_NAME */
    } activity;
    uint64_t total_ns;
    uint64_t group_ns; /* of all the shares of its lock */
    struct lock_state lock;
    struct lock_place waited_at;
    struct lock_place held_at;
    uint64_t held_row;
    bool holder_is_doubtful;
};

void stall_begin(struct stall *stall, json_object *origin)
{
    json_object *slow = record_get(origin, "slow", json_type_object);
    if (stall->slow != NULL || !record_get_u64(slow, "begin_ns", &stall->begin_ns)) {
        return;
    }
    const char *name = record_get_string(slow, "name");
    uint64_t duration_ns = 0;
    bool has_ended = record_get_u64(slow, "duration_ns", &duration_ns) &&
                     !json_object_get_boolean(record_get(slow, "open", json_type_boolean));
    stall->slow = slow;
    stall->name = flr_text_of(name != NULL ? name : "");
    stall->end_ns = has_ended ? saturating_add(stall->begin_ns, duration_ns) : UINT64_MAX;
    stall->shares = CATALOG_OF(struct share, "shares of a slow zone");
    record_get_u64(slow, "id", &stall->zone);
    record_get_u64(origin, "cause_thread", &stall->actor);
}

void stall_release(struct stall *stall)
{
    catalog_release(&stall->shares);
    samples_release(&stall->others.lengths);
}

static uint32_t doing(const struct situation *situation, const struct actor *actor,
                      uint64_t since_ns)
{
    const struct zone *zone = replay_doing(situation->replay, actor->id);
    return zone != NULL && zone->begin_ns >= since_ns ? zone->name : NO_NAME;
}

static void credit(struct stall *stall, struct situation *situation, uint64_t until_ns)
{
    until_ns = flr_min(until_ns, stall->end_ns);
    if (until_ns <= stall->credited_ns) {
        return;
    }
    struct actor *actor = situation_running(situation, situation_actor(situation, stall->actor));
    const struct zone *inner = innermost_zone(&situation->replay->zones, actor->id);
    bool is_self = inner != NULL && inner->id == stall->zone;
    struct share share = {.activity.zone =
                              is_self ? NO_NAME : doing(situation, actor, stall->begin_ns)};
    if (claim_is_certain(situation->replay, &actor->claims->wait)) {
        struct actor *holder = situation_holder(situation, &actor->claims->wait);
        share.activity = (struct activity){actor->claims->wait.lock, 0, NO_NAME};
        share.lock = *claim_lock(&situation->replay->locks, &actor->claims->wait);
        share.waited_at = actor->claims->wait.place;
        if (holder != NULL) {
            const struct lock_claim *hold = hold_of(holder->claims, actor->claims->wait.lock);
            share.activity = (struct activity){hold->lock, holder->id, doing(situation, holder, 0)};
            share.held_at = hold->place;
            share.held_row = hold->row;
        }
    }
    struct flr_text key = {(const char *)&share.activity, sizeof share.activity};
    if (catalog_count(&stall->shares) < MOST_SHARES || catalog_find(&stall->shares, key) != NULL) {
        struct share *known = catalog_put(&stall->shares, key);
        *known = known->total_ns == 0 ? share : *known;
        known->total_ns += until_ns - stall->credited_ns;
    }
    stall->credited_ns = until_ns;
}

/* Holes that come later say nothing against what was seen. */
static void settle(struct stall *stall, const struct situation *situation)
{
    stall->settled = true;
    stall->has_hole = replay_doubts(situation->replay, stall->actor, stall->begin_row);
    for (uint32_t i = 0; i < catalog_count(&stall->shares); i++) {
        struct share *share = catalog_at(&stall->shares, i);
        share->holder_is_doubtful =
            replay_doubts(situation->replay, share->activity.holder, share->held_row);
    }
}

/* Of the time before the window, only what has stayed the same since then is known. */
static uint64_t known_since(const struct stall *stall, struct situation *situation,
                            uint64_t window_ns)
{
    struct actor *actor = situation_running(situation, situation_actor(situation, stall->actor));
    if (!claim_is_certain(situation->replay, &actor->claims->wait)) {
        return window_ns;
    }
    const struct actor *holder = situation_holder(situation, &actor->claims->wait);
    return flr_max(actor->claims->wait.since_ns,
                   holder != NULL ? hold_of(holder->claims, actor->claims->wait.lock)->since_ns
                                  : 0);
}

void stall_advance(struct stall *stall, struct situation *situation, const struct flr_event *event)
{
    if (stall->slow == NULL || stall->settled || event->carried ||
        event->time_ns < stall->begin_ns) {
        return;
    }
    if (stall->credited_ns == 0) {
        bool is_first_row =
            situation->first_ns == 0 && situation->capture->losses.before_window > 0;
        uint64_t since_ns = is_first_row ? known_since(stall, situation, event->time_ns) : 0;
        stall->credited_ns = flr_max(since_ns, stall->begin_ns);
        stall->begin_row = situation->capture->events;
    }
    credit(stall, situation, event->time_ns);
    /* A hole shows only at the next row of its thread, so wait for one. */
    if (event->time_ns >= stall->end_ns && event->thread == stall->actor) {
        settle(stall, situation);
    }
}

static void add_instance(struct stall *stall, const struct analysis_context *context,
                         bool is_the_slow_one, uint64_t begin_ns, uint64_t end_ns)
{
    if (is_the_slow_one) {
        stall->end_ns = flr_min(stall->end_ns, end_ns);
    } else if (begin_ns != 0) {
        distribution_add(&stall->others, context, begin_ns, end_ns);
    }
}

void stall_add(struct stall *stall, const struct situation *situation,
               const struct analysis_context *context, const struct flr_event *event,
               const struct zone *ended_or_null)
{
    const struct zone *ended = ended_or_null;
    if (stall->slow == NULL) {
        return;
    }
    if (stall->zone == 0) {
        if (event->kind == FLR_KIND_FRAME &&
            text_equal(event_text_or(event, FLR_FIELD_NAME, "default"), stall->name)) {
            add_instance(stall, context,
                         stall->last_mark_ns <= stall->begin_ns && event->time_ns > stall->begin_ns,
                         stall->last_mark_ns, event->time_ns);
            stall->last_mark_ns = event->time_ns;
        }
    } else if (event->kind == FLR_KIND_ZONE_BEGIN &&
               flr_event_u64(event, FLR_FIELD_ID) == stall->zone) {
        stall->actor = event->thread;
    } else if (ended != NULL &&
               (ended->id == stall->zone ||
                text_equal(zone_name(&situation->replay->zones, ended), stall->name))) {
        add_instance(stall, context, ended->id == stall->zone, ended->begin_ns, event->time_ns);
    }
}

/* The shares of one lock stay together, with the largest first. */
static int by_largest(const void *first, const void *second)
{
    const struct share *a = first;
    const struct share *b = second;
    if (a->group_ns != b->group_ns) {
        return compare_u64(b->group_ns, a->group_ns);
    }
    if (a->activity.lock != b->activity.lock) {
        return compare_u64(a->activity.lock, b->activity.lock);
    }
    return a->total_ns != b->total_ns ? compare_u64(b->total_ns, a->total_ns)
                                      : memcmp(&a->activity, &b->activity, sizeof a->activity);
}

static struct share *sorted_shares(const struct stall *stall)
{
    uint32_t count = catalog_count(&stall->shares);
    struct share *shares = allocate_zeroed((size_t)count + 1, sizeof *shares);
    struct id_map totals = ID_MAP_OF(uint64_t);
    for (uint32_t i = 0; i < count; i++) {
        shares[i] = *(struct share *)catalog_at(&stall->shares, i);
        *(uint64_t *)id_map_put(&totals, shares[i].activity.lock) += shares[i].total_ns;
    }
    for (struct share *share = shares; share < shares + count; share++) {
        share->group_ns = share->activity.lock != 0
                              ? *(uint64_t *)id_map_put(&totals, share->activity.lock)
                              : share->total_ns;
    }
    id_map_release(&totals);
    qsort(shares, count, sizeof *shares, by_largest);
    return shares;
}

/* Takes the first share of a lock. They end before `stop`. */
static const struct share *blamed_share(const struct share *first, const struct share *stop)
{
    struct held_time *times = allocate_zeroed((size_t)(stop - first), sizeof *times);
    size_t count = 0;
    for (const struct share *each = first;
         each < stop && each->activity.lock == first->activity.lock; each++) {
        times[count++] = (struct held_time){each->holder_is_doubtful ? 0 : each->activity.holder,
                                            each->activity.zone, each->total_ns};
    }
    size_t index = find_most_held(times, count).index;
    free(times);
    return index < count ? first + index : first;
}

static void put_part(struct inquiry *inquiry, json_object *part, const struct share *share,
                     bool is_largest)
{
    struct situation *situation = &inquiry->situation;
    const struct activity *activity = &share->activity;
    record_put_string(part, "what",
                      activity->lock != 0         ? "lock"
                      : activity->zone != NO_NAME ? "zone"
                                                  : "self");
    record_put_u64(part, "total_ns", share->group_ns);
    if (activity->lock == 0) {
        put_name(part, "zone", &situation->replay->zones.names, (uint32_t)activity->zone);
        return;
    }
    put_lock(situation, part, &share->lock);
    put_place(inquiry, part, share->waited_at, share->lock.announced);
    if (activity->holder != 0 && !share->holder_is_doubtful) {
        json_object *holder = record_put(part, "holder", record_new());
        put_actor(situation, holder, activity->holder);
        put_name(holder, "zone", &situation->replay->zones.names, (uint32_t)activity->zone);
        record_put_u64(holder, "total_ns", share->total_ns);
        put_place(inquiry, holder, share->held_at, share->lock.announced);
        situation_actor(situation, activity->holder)->blamed |= is_largest;
    }
}

void tabulate_stall(struct inquiry *inquiry, struct stall *stall, struct table *table)
{
    struct situation *situation = &inquiry->situation;
    if (stall->slow == NULL) {
        return;
    }
    if (!stall->settled) {
        if (stall->credited_ns != 0) {
            credit(stall, situation, situation->replay->end_ns);
        }
        settle(stall, situation);
    }
    bool is_uncertain = stall->has_hole || situation->replay->end_is_unsure;
    bool has_ended = stall->end_ns != UINT64_MAX;
    /* Where its end may be lost, only what the recorder saw can be said. */
    uint64_t duration_ns =
        flr_excess(has_ended ? stall->end_ns : situation->replay->end_ns, stall->begin_ns);
    if (is_uncertain && !has_ended) {
        record_get_u64(stall->slow, "duration_ns", &duration_ns);
    }
    uint64_t limit_ns = 0;
    record_get_u64(stall->slow, "limit_ns", &limit_ns);
    json_object *row = table_add_row(table);
    record_put_string(row, "what", stall->zone != 0 ? "zone" : "frame");
    record_put_text(row, "name", stall->name);
    put_actor(situation, row, stall->actor);
    record_put_u64(row, "begin_ns", stall->begin_ns);
    record_put_u64(row, "duration_ns", duration_ns);
    record_put_u64(row, "limit_ns", limit_ns);
    record_put_bool(row, "open", !has_ended);
    record_put_bool(row, "uncertain", is_uncertain);
    record_put_u64(row, "others", stall->others.totals.samples);
    distribution_put(&stall->others, NULL, row, "others_");

    json_object *parts = record_put(row, "parts", list_new());
    struct share *shares = sorted_shares(stall);
    for (uint32_t i = 0; i < catalog_count(&stall->shares) && !is_uncertain; i++) {
        uint64_t lock = shares[i].activity.lock;
        if (i == 0 || lock == 0 || lock != shares[i - 1].activity.lock) {
            put_part(inquiry, list_add(parts, record_new()),
                     lock != 0 ? blamed_share(&shares[i], shares + catalog_count(&stall->shares))
                               : &shares[i],
                     i == 0);
            duration_ns = flr_excess(duration_ns, shares[i].group_ns);
        }
    }
    record_put_u64(row, "unexplained_ns", duration_ns);
    free(shares);
}
