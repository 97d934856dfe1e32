/* open_state.c: how each kind of event changes the open state. */
#include "recorder/format/open_state.h"

#include "recorder/format/hand_overs.h"
#include "runtime/base/clock.h"
#include "runtime/base/hash.h"

/* How long a thread may be held up between letting a lock go and recording that. */
#define LATE_RELEASE_NS (2 * FLR_NS_PER_S)

enum {
    /* Each overrun leaves things open whose close was lost. Only the outermost likely still are. */
    UNCERTAIN_PER_TRACK = 16,
    MAX_GPU_DEPTH = 64
};

struct change {
    struct flr_open_state *open_state;
    uint32_t track;
    const struct flr_event *event;
};

static uint64_t number(struct change change, enum flr_field field)
{
    return flr_event_u64(change.event, field);
}

static uint64_t pair(uint64_t first, uint64_t second)
{
    return flr_hash(&second, sizeof second, first);
}

static uint64_t hash_of(struct change change, enum flr_field field)
{
    struct flr_text text = flr_event_text(change.event, field);
    return flr_hash(text.bytes, text.length, field);
}

static struct flr_open_state_entry *find(struct change change, enum flr_kind kind, uint64_t subject)
{
    return flr_open_state_find(change.open_state, (struct flr_open_state_key){kind, subject});
}

static void doubt_if_due(struct change change, struct flr_open_state_entry *entry)
{
    if (entry && FLR_BIT(entry->kind) & OPENING_KINDS &&
        entry->time_ns <= change.open_state->unsure_until_ns) {
        entry->flags |= FLR_ENTRY_UNCERTAIN;
    }
}

static void put(struct change change, uint64_t subject)
{
    doubt_if_due(change,
                 flr_open_state_put(change.open_state,
                                    (struct flr_open_state_key){change.event->kind, subject},
                                    change.track, change.event, false));
}

static bool is_open(const struct flr_open_state_entry *entry)
{
    return entry && !(entry->flags & FLR_ENTRY_CLOSED);
}

static bool is_newer(const struct flr_open_state_entry *entry, struct change change)
{
    return entry && entry->time_ns > change.event->time_ns;
}

/* The latest in time wins, whichever comes first. */
static void set(struct change change, uint64_t subject)
{
    if (!is_newer(find(change, change.event->kind, subject), change)) {
        put(change, subject);
    }
}

/* With `may_be_early`, what this closes may still be on its way from another track. */
static void clear(struct change change, enum flr_kind kind, uint64_t subject, bool may_be_early)
{
    struct flr_open_state_entry *entry = find(change, kind, subject);
    if (is_newer(entry, change)) {
        return;
    }
    flr_open_state_drop(change.open_state, entry);
    if (may_be_early) {
        flr_open_state_put(change.open_state, (struct flr_open_state_key){kind, subject},
                           change.track, change.event, true);
    }
}

/* A zone's id is never used again, so these two need no times. */
static void begin_zone(struct change change)
{
    uint64_t id = number(change, FLR_FIELD_ID);
    struct flr_open_state_entry *earlier = find(change, FLR_KIND_ZONE_BEGIN, id);
    if (flr_is_early_end(earlier)) {
        flr_open_state_drop(change.open_state, earlier);
    } else if (earlier && !is_open(earlier)) {
        doubt_if_due(change,
                     flr_open_state_fulfil(change.open_state, earlier, change.track, change.event));
    } else {
        put(change, id);
    }
}

static void end_zone(struct change change)
{
    uint64_t id = number(change, FLR_FIELD_ID);
    struct flr_open_state_entry *zone = find(change, FLR_KIND_ZONE_BEGIN, id);
    bool is_foreign = flr_zone_track(id) != change.track;
    if (is_foreign && zone && !is_open(zone) && !flr_is_early_end(zone)) {
        zone->flags &= (uint8_t)~FLR_ENTRY_UNCERTAIN;
        zone->time_ns = change.event->time_ns;
        zone->thread = change.event->thread;
    } else if (!flr_open_state_drop(change.open_state, zone) && is_foreign) {
        clear(change, FLR_KIND_ZONE_BEGIN, id, true);
    }
}

static void annotate_zone(struct change change)
{
    struct flr_open_state *open_state = change.open_state;
    struct flr_open_state_key key = {FLR_KIND_ZONE_BEGIN, number(change, FLR_FIELD_ID)};
    struct flr_open_state_entry *zone = flr_open_state_find(open_state, key);
    if (!zone && flr_zone_track(key.subject) != change.track &&
        flr_open_state_is_roomy(open_state) &&
        (zone = flr_open_state_put(open_state, key, change.track, change.event, true)) != NULL) {
        zone->flags |= FLR_ENTRY_EXPECTED;
    }
    if (zone) {
        flr_open_state_annotate(open_state, zone, change.track, change.event);
    }
}

static void set_for_track(struct change change)
{
    put(change, change.track);
}

static void set_for_id(struct change change)
{
    set(change, number(change, FLR_FIELD_ID));
}

/* A fiber's steps can be on different tracks. */
static bool in_fiber(struct change change)
{
    return change.event->thread >= FLR_FIRST_FIBER;
}

/* Notes share these keys, but theirs are hashes, which are unlikely to be as small as a thread id.
 */
static uint64_t flow_key(uint64_t thread)
{
    return thread;
}

static bool is_flow(const struct flr_open_state_entry *entry)
{
    return entry->kind == FLR_KIND_APP_INFO && entry->subject == flow_key(entry->thread);
}

static void note_flow(struct change change)
{
    uint64_t key = flow_key(change.event->thread);
    if (number(change, FLR_FIELD_FLOW) != 0) {
        set(change, key);
    } else {
        clear(change, FLR_KIND_APP_INFO, key, in_fiber(change));
    }
}

/* A named note replaces the last of its name. One with an id says that a fiber is gone. */
static void note_app_info(struct change change)
{
    if (flr_is_flow(change.event)) {
        note_flow(change);
    } else if (flr_event_has(change.event, FLR_FIELD_ID)) {
        uint64_t fiber = number(change, FLR_FIELD_ID);
        clear(change, FLR_KIND_APP_INFO, flow_key(fiber),
              !find(change, FLR_KIND_FIBER_NAME, fiber));
        clear(change, FLR_KIND_FIBER_NAME, fiber, !find(change, FLR_KIND_FIBER_NAME, fiber));
    } else {
        set(change, hash_of(change, flr_event_has(change.event, FLR_FIELD_NAME) ? FLR_FIELD_NAME
                                                                                : FLR_FIELD_TEXT));
    }
}

/* It is a plot's first style that counts. */
static void configure_plot(struct change change)
{
    uint64_t plot = hash_of(change, FLR_FIELD_NAME);
    struct flr_open_state_entry *entry = find(change, FLR_KIND_PLOT_CONFIG, plot);
    if (!entry || is_newer(entry, change)) {
        put(change, plot);
    }
}

static void leave_fiber(struct change change)
{
    struct flr_open_state_entry *entry = find(change, FLR_KIND_FIBER_ENTER, change.track);
    if (is_open(entry)) {
        flr_open_state_unpack(change.open_state, entry, &change.open_state->event);
        if (flr_event_u64(&change.open_state->event, FLR_FIELD_ID) ==
            number(change, FLR_FIELD_ID)) {
            flr_open_state_drop(change.open_state, entry);
        }
    }
}

/* The upper half depends only on the lock, so all of a lock's entries can be found by it. */
static uint64_t thread_key(uint64_t lock_key, uint64_t thread)
{
    return lock_key ^ (uint32_t)pair(lock_key, thread);
}

/* Only one thread can hold a lock exclusively, so that step's key is the lock's own. */
static uint64_t step_key(struct change change, enum flr_kind step)
{
    uint64_t lock = pair(0, number(change, FLR_FIELD_ID));
    return step == FLR_KIND_LOCK_OBTAIN ? lock : thread_key(lock, change.event->thread);
}

static void finish_lock_step(struct change change, enum flr_kind step)
{
    clear(change, step, step_key(change, step), in_fiber(change));
}

static void start_lock_step(struct change change)
{
    set(change, step_key(change, change.event->kind));
}

/* Tracy's C calls record a release after making it, by when the lock may be another's. So where
 * two holds meet, the earlier one's thread owes a release, which is noted as a close. A
 * fiber owes none: its steps come in any order, so there is no telling which release would pay. */
static void note_owed_release(struct change change, uint64_t key,
                              const struct flr_open_state_entry *hold)
{
    uint64_t thread = is_newer(hold, change) ? change.event->thread : hold->thread;
    if (thread >= FLR_FIRST_FIBER) {
        return;
    }
    uint64_t ousted_ns = flr_max(hold->time_ns, change.event->time_ns);
    struct flr_open_state_entry *owed = flr_open_state_put(
        change.open_state,
        (struct flr_open_state_key){FLR_KIND_LOCK_RELEASE, thread_key(key, thread)}, change.track,
        change.event, true);
    if (owed) {
        owed->time_ns = ousted_ns + LATE_RELEASE_NS;
    }
}

/* Returns whether the event's thread owed one. */
static bool settle_owed_release(struct change change, uint64_t key)
{
    return flr_open_state_drop(change.open_state, find(change, FLR_KIND_LOCK_RELEASE,
                                                       thread_key(key, change.event->thread))) != 0;
}

/* For an id that comes to mean another lock. */
static void forget_hand_over(struct change change)
{
    flr_forget_hand_over(change.open_state, step_key(change, FLR_KIND_LOCK_OBTAIN),
                         change.event->time_ns);
}

static void obtain_lock(struct change change)
{
    finish_lock_step(change, FLR_KIND_LOCK_WAIT);
    uint64_t key = step_key(change, FLR_KIND_LOCK_OBTAIN);
    settle_owed_release(change, key);
    const struct flr_open_state_entry *hold = find(change, FLR_KIND_LOCK_OBTAIN, key);
    if (is_open(hold) && hold->thread != change.event->thread) {
        note_owed_release(change, key, hold);
    }
    set(change, key);
    flr_sight_obtain(change.open_state, key, change.event);
}

static void obtain_shared_lock(struct change change)
{
    finish_lock_step(change, FLR_KIND_LOCK_SHARED_WAIT);
    start_lock_step(change);
}

static void forgive_owed_releases(struct change change, uint64_t key)
{
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, change.open_state) {
        if (entry->kind == FLR_KIND_LOCK_RELEASE && !is_open(entry) &&
            entry->subject >> 32 == key >> 32) {
            flr_open_state_drop(change.open_state, entry);
        }
    }
}

/* One thread may release what another obtained. If that comes in after the next hold, it shows
 * that the earlier one had ended, and nothing is owed for it. */
static void release_lock(struct change change)
{
    uint64_t key = step_key(change, FLR_KIND_LOCK_OBTAIN);
    const struct flr_open_state_entry *hold = find(change, FLR_KIND_LOCK_OBTAIN, key);
    bool is_own = is_open(hold) && hold->thread == change.event->thread;
    if (!is_own && settle_owed_release(change, key)) {
        return;
    }
    if (!is_own && !in_fiber(change) && is_open(hold) && is_newer(hold, change)) {
        forgive_owed_releases(change, key);
    }
    if (in_fiber(change)) {
        /* It may end, or cancel, the hold of a thread whose release has yet to come. */
        flr_note_missing_holds(change.open_state, change.event->time_ns);
    } else if (is_own) {
        flr_sight_own_release(change.open_state, key, change.event);
    } else {
        flr_sight_stray_release(change.open_state, key, change.track, change.event);
    }
    clear(change, FLR_KIND_LOCK_OBTAIN, key, in_fiber(change) || !is_own);
}

/* If it was not the caller's own hold, there is no telling whose it was. */
static void release_shared_lock(struct change change)
{
    uint64_t key = step_key(change, FLR_KIND_LOCK_SHARED_OBTAIN);
    if (in_fiber(change) || find(change, FLR_KIND_LOCK_SHARED_OBTAIN, key)) {
        finish_lock_step(change, FLR_KIND_LOCK_SHARED_OBTAIN);
        return;
    }
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, change.open_state) {
        if (entry->kind == FLR_KIND_LOCK_SHARED_OBTAIN && entry->subject >> 32 == key >> 32) {
            entry->flags |= FLR_ENTRY_UNCERTAIN;
        }
    }
}

static void give_up_waiting(struct change change)
{
    finish_lock_step(change, FLR_KIND_LOCK_WAIT);
    finish_lock_step(change, FLR_KIND_LOCK_SHARED_WAIT);
}

static void mark_lock(struct change change)
{
    if (change.event->present == FLR_BIT(FLR_FIELD_ID)) {
        give_up_waiting(change);
    }
}

static void announce_lock(struct change change)
{
    forget_hand_over(change);
    clear(change, FLR_KIND_LOCK_NAME, number(change, FLR_FIELD_ID), false);
    set_for_id(change);
}

/* A row with no name says that the lock lacks its stamp. That does not cancel a hand-over: only a
 * holder's own release stamps a lock, so one that changes hands goes on lacking it. */
static void name_lock(struct change change)
{
    if (flr_event_has(change.event, FLR_FIELD_NAME)) {
        set_for_id(change);
    }
}

static void terminate_lock(struct change change)
{
    uint64_t lock = number(change, FLR_FIELD_ID);
    bool may_be_early = !find(change, FLR_KIND_LOCK_ANNOUNCE, lock);
    clear(change, FLR_KIND_LOCK_ANNOUNCE, lock, may_be_early);
    clear(change, FLR_KIND_LOCK_NAME, lock, may_be_early);
    forget_hand_over(change);
    give_up_waiting(change);
    finish_lock_step(change, FLR_KIND_LOCK_OBTAIN);
    finish_lock_step(change, FLR_KIND_LOCK_SHARED_OBTAIN);
}

static void set_for_gpu_context(struct change change)
{
    set(change,
        pair(number(change, FLR_FIELD_GPU_CONTEXT), number(change, FLR_FIELD_GPU_ANNOTATION_ID)));
}

/* Two entries can have the same time. Their addresses then give the order in which they were added.
 */
static bool came_before(const struct flr_open_state_entry *left,
                        const struct flr_open_state_entry *right)
{
    return left->time_ns != right->time_ns ? left->time_ns < right->time_ns : left < right;
}

/* A calibration gives a rate only against the one before it, so the last two are kept. */
static void calibrate_gpu(struct change change)
{
    uint64_t first = 2 * number(change, FLR_FIELD_GPU_CONTEXT);
    const struct flr_open_state_entry *one = find(change, FLR_KIND_GPU_CALIBRATION, first);
    const struct flr_open_state_entry *other = find(change, FLR_KIND_GPU_CALIBRATION, first + 1);
    set(change, first + (one && (!other || came_before(other, one))));
}

/* GPU zones nest within a context and a thread. Returns the key of the first free depth. */
static uint64_t gpu_stack_top(struct change change, uint64_t *bottom)
{
    uint64_t top = *bottom = pair(number(change, FLR_FIELD_GPU_CONTEXT), change.event->thread);
    while (top - *bottom < MAX_GPU_DEPTH && find(change, FLR_KIND_GPU_ZONE_BEGIN, top)) {
        top++;
    }
    return top;
}

static void begin_gpu_zone(struct change change)
{
    uint64_t bottom = 0;
    put(change, gpu_stack_top(change, &bottom));
}

static void end_gpu_zone(struct change change)
{
    uint64_t bottom = 0;
    uint64_t top = gpu_stack_top(change, &bottom);
    flr_open_state_drop(change.open_state,
                        top == bottom ? NULL : find(change, FLR_KIND_GPU_ZONE_BEGIN, top - 1));
}

static void set_for_described_thread(struct change change)
{
    set(change, number(change, FLR_FIELD_TARGET_THREAD));
}

static void set_for_cpu(struct change change)
{
    set(change, number(change, FLR_FIELD_CPU));
}

static void (*const rules[FLR_KIND_COUNT])(struct change) = {
    [FLR_KIND_ZONE_BEGIN] = begin_zone,
    [FLR_KIND_ZONE_END] = end_zone,
    [FLR_KIND_ZONE_TEXT] = annotate_zone,
    [FLR_KIND_ZONE_NAME] = annotate_zone,
    [FLR_KIND_ZONE_COLOR] = annotate_zone,
    [FLR_KIND_ZONE_VALUE] = annotate_zone,
    [FLR_KIND_APP_INFO] = note_app_info,
    [FLR_KIND_PLOT_CONFIG] = configure_plot,
    [FLR_KIND_THREAD_NAME] = set_for_track,
    [FLR_KIND_FIBER_NAME] = set_for_id,
    [FLR_KIND_FIBER_ENTER] = set_for_track,
    [FLR_KIND_FIBER_LEAVE] = leave_fiber,
    [FLR_KIND_GPU_CONTEXT] = set_for_gpu_context,
    [FLR_KIND_GPU_CONTEXT_NAME] = set_for_gpu_context,
    [FLR_KIND_GPU_ZONE_BEGIN] = begin_gpu_zone,
    [FLR_KIND_GPU_ZONE_END] = end_gpu_zone,
    [FLR_KIND_GPU_CALIBRATION] = calibrate_gpu,
    [FLR_KIND_GPU_TIME_SYNC] = set_for_gpu_context,
    [FLR_KIND_GPU_ANNOTATION_NAME] = set_for_gpu_context,
    [FLR_KIND_THREAD_CONTEXT] = set_for_described_thread,
    [FLR_KIND_THREAD_PID] = set_for_described_thread,
    [FLR_KIND_CPU_TOPOLOGY] = set_for_cpu,
    [FLR_KIND_LOCK_ANNOUNCE] = announce_lock,
    [FLR_KIND_LOCK_TERMINATE] = terminate_lock,
    [FLR_KIND_LOCK_WAIT] = start_lock_step,
    [FLR_KIND_LOCK_OBTAIN] = obtain_lock,
    [FLR_KIND_LOCK_RELEASE] = release_lock,
    [FLR_KIND_LOCK_SHARED_WAIT] = start_lock_step,
    [FLR_KIND_LOCK_SHARED_OBTAIN] = obtain_shared_lock,
    [FLR_KIND_LOCK_SHARED_RELEASE] = release_shared_lock,
    [FLR_KIND_LOCK_MARK] = mark_lock,
    [FLR_KIND_LOCK_NAME] = name_lock,
};

void flr_open_state_apply(struct flr_open_state *open_state, uint32_t track,
                          const struct flr_event *event)
{
    if (rules[event->kind]) {
        rules[event->kind]((struct change){open_state, track, event});
    }
}

void flr_open_state_note_loss(struct flr_open_state *open_state, uint32_t track,
                              enum flr_loss cause, const struct flr_tally *tally, uint64_t until_ns)
{
    flr_note_missing_holds(open_state, until_ns);
    /* Refusing an event that closes something sets this flag. Without it, no refused event did. */
    bool any_track = (tally->flags & FLR_TALLY_CLOSES_FOREIGN) != 0;
    if (cause == FLR_LOSS_REFUSED && !any_track) {
        return;
    }
    if (any_track) {
        open_state->unsure_until_ns = flr_max(open_state->unsure_until_ns, until_ns);
    }
    uint32_t uncertain_before = 0;
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, open_state) {
        bool can_end = is_flow(entry) || FLR_BIT(entry->kind) & OPENING_KINDS;
        if (!can_end || entry->flags & FLR_ENTRY_CLOSED || (entry->track != track && !any_track)) {
            continue;
        }
        if (entry->track == track && entry->flags & FLR_ENTRY_UNCERTAIN &&
            ++uncertain_before > UNCERTAIN_PER_TRACK) {
            open_state->left_out += flr_open_state_drop(open_state, entry);
        }
        entry->flags |= FLR_ENTRY_UNCERTAIN;
    }
}

void flr_open_state_end_thread(struct flr_open_state *open_state, uint32_t track, uint32_t thread)
{
    /* The id may be a new thread's already. */
    struct flr_open_state_entry *flow = flr_open_state_find(
        open_state, (struct flr_open_state_key){FLR_KIND_APP_INFO, flow_key(thread)});
    flr_open_state_drop(open_state, flow && flow->track == track ? flow : NULL);
    flr_open_state_drop(
        open_state,
        flr_open_state_find(open_state, (struct flr_open_state_key){FLR_KIND_THREAD_NAME, track}));
    flr_open_state_drop(
        open_state,
        flr_open_state_find(open_state, (struct flr_open_state_key){FLR_KIND_FIBER_ENTER, track}));
}

void flr_open_state_name_fiber(struct flr_open_state *open_state, struct flr_event *enter)
{
    struct flr_open_state_entry *entry = flr_open_state_find(
        open_state,
        (struct flr_open_state_key){FLR_KIND_FIBER_NAME, flr_event_u64(enter, FLR_FIELD_ID)});
    if (!is_open(entry)) {
        return;
    }
    struct flr_event creation;
    flr_open_state_unpack(open_state, entry, &creation);
    if (flr_event_has(&creation, FLR_FIELD_NAME)) {
        flr_event_set_text(enter, FLR_FIELD_NAME, creation.values[FLR_FIELD_NAME].text);
    }
    flr_event_set_u64(enter, FLR_FIELD_GROUP_HINT, flr_event_u64(&creation, FLR_FIELD_GROUP_HINT));
}
