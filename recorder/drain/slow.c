#include "recorder/drain/slow.h"

#include "runtime/base/hash.h"
#include "runtime/base/text.h"

static size_t rule_for(struct flr_slow_watch *watch, struct flr_text name, bool is_frame)
{
    size_t length = flr_min(name.length, sizeof watch->name - 1);
    memcpy(watch->name, name.bytes, length);
    watch->name[length] = '\0';
    return flr_slow_rule_for(watch->rules, watch->name, is_frame);
}

static struct flr_text zone_name(const struct flr_slow_watch *watch, const struct flr_event *begin)
{
    struct flr_site_content site;
    uint64_t id = flr_event_u64(begin, FLR_FIELD_SITE);
    return id != 0 && id < FLR_MAX_SITES && flr_sites_read(watch->sites, (uint32_t)id, &site)
               ? site.name
               : flr_event_text(begin, FLR_FIELD_NAME);
}

static uint64_t zone_limit_ns(struct flr_slow_watch *watch, const struct flr_event *begin)
{
    uint64_t site = flr_event_u64(begin, FLR_FIELD_SITE) % FLR_MAX_SITES;
    /* Slot 0 serves every name that was made at run time, so its rule is looked up each time. */
    if (site == 0 || watch->site_rules[site] == 0) {
        watch->site_rules[site] = (uint8_t)(1 + rule_for(watch, zone_name(watch, begin), false));
    }
    return flr_slow_limit_ns(watch->rules, watch->site_rules[site] - 1U);
}

static void set_name(struct flr_slow *slow, struct flr_text name)
{
    uint32_t length = name.length < sizeof slow->name
                          ? name.length
                          : flr_text_cut(name.bytes, sizeof slow->name - 1);
    memcpy(slow->name, name.bytes, length);
    slow->name[length] = '\0';
}

/* Whether it ran over by `end_ns`, and has not had a dump for that while it was open. */
static bool is_newly_overdue(const struct flr_slow_watch *watch, uint64_t begin_ns,
                             uint64_t limit_ns, uint64_t end_ns)
{
    return flr_excess(end_ns, begin_ns) > limit_ns &&
           begin_ns + limit_ns >= watch->reported_until_ns;
}

static bool judge_zone(struct flr_slow_watch *watch, const struct flr_event *begin, uint64_t end_ns,
                       struct flr_slow *slow)
{
    uint64_t limit_ns = zone_limit_ns(watch, begin);
    if (!is_newly_overdue(watch, begin->time_ns, limit_ns, end_ns)) {
        return false;
    }
    *slow = (struct flr_slow){.id = flr_event_u64(begin, FLR_FIELD_ID),
                              .thread = begin->thread,
                              .begin_ns = begin->time_ns,
                              .duration_ns = end_ns - begin->time_ns,
                              .limit_ns = limit_ns};
    set_name(slow, zone_name(watch, begin));
    return true;
}

static const struct flr_event *begin_of(struct flr_slow_watch *watch,
                                        const struct flr_open_state_entry *entry)
{
    flr_open_state_unpack(watch->open_state, entry, &watch->event);
    watch->event.time_ns = entry->time_ns;
    watch->event.thread = entry->thread;
    return &watch->event;
}

/* An end from another track may have come first, and is then what the open state holds. */
static void observe_zone(struct flr_slow_watch *watch, const struct flr_event *event)
{
    struct flr_open_state_key key = {FLR_KIND_ZONE_BEGIN, flr_event_u64(event, FLR_FIELD_ID)};
    const struct flr_open_state_entry *other = flr_open_state_find(watch->open_state, key);
    bool begins = event->kind == FLR_KIND_ZONE_BEGIN;
    struct flr_slow slow;
    if ((begins ? flr_is_early_end(other) : other && !(other->flags & FLR_ENTRY_CLOSED)) &&
        (begins ? judge_zone(watch, event, other->time_ns, &slow)
                : judge_zone(watch, begin_of(watch, other), event->time_ns, &slow))) {
        watch->handler(watch->user, &slow, 1, watch->now_ns);
    }
}

/* NULL if the set has no limit, or there is no room to watch it. */
static struct flr_frame_set *frame_set_of(struct flr_slow_watch *watch, struct flr_text name)
{
    uint64_t name_hash = flr_hash(name.bytes, name.length, 0);
    struct flr_frame_set *set = watch->frame_sets;
    for (; set < watch->frame_sets + watch->frame_set_count; set++) {
        if (set->name_hash == name_hash) {
            return set;
        }
    }
    uint64_t limit_ns = flr_slow_limit_ns(watch->rules, rule_for(watch, name, true));
    if (limit_ns == FLR_FOREVER || watch->frame_set_count == FLR_MAX_WATCHED_FRAME_SETS) {
        return NULL;
    }
    watch->frame_set_count++;
    set->name_hash = name_hash;
    set->open = (struct flr_slow){.is_frame = true, .limit_ns = limit_ns};
    set_name(&set->open, name);
    return set;
}

static void divide(struct flr_frame_span *frame, uint64_t mark_ns)
{
    uint64_t before_ns = mark_ns - frame->begin_ns;
    if (before_ns < frame->duration_ns) {
        uint64_t after_ns = frame->duration_ns - before_ns;
        frame->begin_ns = after_ns > before_ns ? mark_ns : frame->begin_ns;
        frame->duration_ns = flr_max(before_ns, after_ns);
    }
}

static void observe_frame(struct flr_slow_watch *watch, uint32_t track,
                          const struct flr_event *mark)
{
    struct flr_frame_set *set = frame_set_of(
        watch, flr_event_has(mark, FLR_FIELD_NAME) ? flr_event_text(mark, FLR_FIELD_NAME)
                                                   : (struct flr_text)FLR_TEXT(FLR_DEFAULT_FRAMES));
    if (!set) {
        return;
    }
    struct flr_slow *open = &set->open;
    if (mark->time_ns < open->begin_ns) {
        for (size_t index = 0; index < flr_min(set->slow_frames, FLR_FRAME_SPANS); index++) {
            divide(&set->spans[index], mark->time_ns);
        }
        return;
    }
    if (open->begin_ns != 0 &&
        is_newly_overdue(watch, open->begin_ns, open->limit_ns, mark->time_ns)) {
        if (set->slow_frames < FLR_FRAME_SPANS) {
            set->spans[set->slow_frames] = (struct flr_frame_span){
                open->begin_ns, mark->time_ns - open->begin_ns, open->thread};
        }
        set->slow_frames++;
    }
    set->track = track;
    open->begin_ns = mark->time_ns;
    open->thread = mark->thread;
}

void flr_slow_observe(struct flr_slow_watch *watch, uint32_t track, const struct flr_event *event)
{
    if (event->kind == FLR_KIND_FRAME) {
        observe_frame(watch, track, event);
    } else if (event->kind == FLR_KIND_ZONE_BEGIN || event->kind == FLR_KIND_ZONE_END) {
        observe_zone(watch, event);
    }
}

void flr_slow_note_loss(struct flr_slow_watch *watch, uint32_t track, bool has_no_ring)
{
    for (uint32_t index = 0; index < watch->frame_set_count; index++) {
        if (watch->frame_sets[index].track == track || has_no_ring) {
            watch->frame_sets[index].open.begin_ns = 0;
        }
    }
}

/* Of all that is open and overdue, the one that ran over first. The others may wait for it. */
struct overdue {
    struct flr_slow first;
    uint64_t count;
};

static void add_overdue(struct overdue *overdue, const struct flr_slow *slow)
{
    if (overdue->count++ == 0 ||
        slow->begin_ns + slow->limit_ns < overdue->first.begin_ns + overdue->first.limit_ns) {
        overdue->first = *slow;
        overdue->first.is_open = true;
    }
}

static void report_slow_frames(const struct flr_slow_watch *watch, struct flr_frame_set *set)
{
    struct flr_slow worst = set->open;
    uint64_t count = flr_excess(set->slow_frames, FLR_FRAME_SPANS);
    worst.duration_ns = 0;
    for (size_t index = 0; index < flr_min(set->slow_frames, FLR_FRAME_SPANS); index++) {
        const struct flr_frame_span *span = &set->spans[index];
        count += span->duration_ns > worst.limit_ns;
        if (span->duration_ns > worst.duration_ns) {
            worst.begin_ns = span->begin_ns;
            worst.duration_ns = span->duration_ns;
            worst.thread = span->thread;
        }
    }
    if (worst.duration_ns > worst.limit_ns) {
        watch->handler(watch->user, &worst, count, watch->now_ns);
    }
    set->slow_frames = 0;
}

static void judge_frames(struct flr_slow_watch *watch, uint64_t settled_ns, struct overdue *overdue)
{
    for (uint32_t index = 0; index < watch->frame_set_count; index++) {
        struct flr_frame_set *set = &watch->frame_sets[index];
        report_slow_frames(watch, set);
        struct flr_slow *open = &set->open;
        if (open->begin_ns != 0 && !watch->is_behind[set->track] &&
            is_newly_overdue(watch, open->begin_ns, open->limit_ns, settled_ns)) {
            open->duration_ns = settled_ns - open->begin_ns;
            add_overdue(overdue, open);
        }
    }
}

void flr_slow_judge_pass(struct flr_slow_watch *watch, uint64_t settled_ns)
{
    struct overdue overdue = {0};
    judge_frames(watch, settled_ns, &overdue);
    const struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, watch->open_state) {
        struct flr_slow slow;
        if (entry->kind == FLR_KIND_ZONE_BEGIN && !watch->is_behind[entry->track] &&
            !(entry->flags & (FLR_ENTRY_UNCERTAIN | FLR_ENTRY_CLOSED)) &&
            flr_excess(settled_ns, entry->time_ns) > watch->rules->least_zone_ns &&
            judge_zone(watch, begin_of(watch, entry), settled_ns, &slow)) {
            add_overdue(&overdue, &slow);
        }
    }
    if (overdue.count != 0 &&
        watch->handler(watch->user, &overdue.first, overdue.count, watch->now_ns)) {
        watch->reported_until_ns = settled_ns;
    }
}
