#include "analyzer/analyses/stacks/episodes.h"

#define NOTABLY_STALE_NS (500 * FLR_NS_PER_MS)

struct flr_text episodes_thread_name(const struct episodes *episodes, uint64_t thread)
{
    const struct flr_text *name = capture_any_thread_name(episodes->replay->capture, thread);
    return name != NULL ? *name : flr_text_of("");
}

static const struct named_stack *stack_of(struct episodes *episodes,
                                          const struct flr_thread_row *row)
{
    const struct flr_stack_row *stack =
        swept_stack(&episodes->replay->capture->thread_states, row->stack);
    return stack != NULL ? name_stack(&episodes->stacks, stack, row->taken_ns) : NULL;
}

/* The wait that the thread's own events say it was in when it was seen, or NULL. */
static const struct lock_claim *recorded_wait(const struct replay *replay,
                                              const struct flr_thread_row *row)
{
    const struct lock_claim *wait = awaited_by(&replay->locks, replay_running(replay, row->thread));
    return wait != NULL && wait->since_ns <= row->taken_ns && claim_is_certain(replay, wait) ? wait
                                                                                             : NULL;
}

/* glibc's mutex starts with its futex, and its rwlock has them 8 and 12 bytes in. A condition
 * variable may come right after a mutex, so no other address is taken to be in one. */
static const struct lock_state *lock_around(const struct replay *replay, uint64_t futex)
{
    static const uint64_t offsets[] = {0, 8, 12};
    const struct lock_state *lock = NULL;
    for (size_t i = 0; lock == NULL && i < COUNT_OF(offsets); i++) {
        lock = lock_with_id(&replay->locks, futex - offsets[i]);
    }
    return lock;
}

/* A condition variable's futexes are 32 to 44 bytes in, by the version of glibc. */
static struct flr_text without_futex_offset(struct flr_text name)
{
    const uint32_t length = sizeof "+0x20" - 1;
    if (name.length > length &&
        memcmp(name.bytes + name.length - length, "+0x2", length - 1) == 0) {
        name.length -= length;
    }
    return name;
}

/* Returns whether the futex is known to be a lock. The replay's locks are those of the end, when
 * the heap may have another lock at the address of a stall that is over. */
static bool name_futex(struct episodes *episodes, struct episode *episode)
{
    const struct replay *replay = episodes->replay;
    const struct flr_thread_row *row = &episode->row;
    episodes->labeller.time_ns = row->taken_ns;
    uint32_t variable = label_lock_by_address(&episodes->labeller, row->wait.address);
    bool takes_lock = episode->stack != NULL && stack_takes_lock(episode->stack);
    bool still_waits = !row->past && row->ended_ns == 0;
    const struct lock_claim *wait = still_waits ? recorded_wait(replay, row) : NULL;
    const struct lock_state *lock = wait != NULL ? claim_lock(&replay->locks, wait) : NULL;
    if (lock == NULL && (still_waits || variable != NO_NAME)) {
        lock = lock_around(replay, row->wait.address);
    }
    if (lock != NULL && lock->name != NO_NAME) {
        episode->lock_name = replay->zones.places.names[lock->name];
    } else if (variable != NO_NAME) {
        episode->lock_name = episodes->labeller.words.names[variable];
        if (episode->stack != NULL && stack_awaits_condition(episode->stack)) {
            episode->lock_name = without_futex_offset(episode->lock_name);
        }
    }
    const struct lock_claim *hold = wait != NULL ? replay_blocker(replay, wait) : NULL;
    if (episode->owner == 0 && hold != NULL && !is_fiber(replay->capture, hold->actor)) {
        episode->owner = hold->actor;
    }
    return takes_lock || lock != NULL || episode->owner != 0;
}

static enum thread_activity activity_of_wait(const struct flr_wait *wait, bool is_lock)
{
    switch (wait->on) {
    case FLR_WAIT_ON_FUTEX:
        return is_lock ? ACTIVITY_STUCK : ACTIVITY_IDLE;
    case FLR_WAIT_ON_POLL: /* of one connection, it is a read or a write with a time limit */
        return wait->peer.length > 0 || is_lock ? ACTIVITY_STUCK : ACTIVITY_IDLE;
    case FLR_WAIT_ON_SOCKET:
        return text_contains(wait->call, "accept") ? ACTIVITY_IDLE : ACTIVITY_STUCK;
    case FLR_WAIT_ON_SIGNAL:
        return ACTIVITY_IDLE;
    case FLR_WAIT_ON_SLEEP:
        return ACTIVITY_SLEEPING;
    case FLR_WAIT_ON_THREAD:
        return ACTIVITY_JOINING;
    default:
        return wait->call.length > 0 ? ACTIVITY_STUCK : ACTIVITY_UNKNOWN;
    }
}

static enum thread_activity activity_of(const struct episode *episode, bool is_lock)
{
    const struct flr_thread_row *row = &episode->row;
    if (row->state == FLR_THREAD_RUNNING || row->state == FLR_THREAD_EXITED) {
        return row->state == FLR_THREAD_RUNNING ? ACTIVITY_MOVING : ACTIVITY_UNKNOWN;
    }
    enum thread_activity activity = row->state == FLR_THREAD_BUSY ? ACTIVITY_BUSY
                                    : row->state == FLR_THREAD_STOPPED
                                        ? ACTIVITY_STUCK
                                        : activity_of_wait(&row->wait, is_lock);
    bool has_moved = !row->past && row->ended_ns != 0;
    bool is_brief = row->state == FLR_THREAD_BLOCKED && episode_length(episode) < SHORTEST_STALL_NS;
    return activity < ACTIVITY_MOVING && (has_moved || is_brief) ? ACTIVITY_MOVING : activity;
}

/* A stall's samples, as they are sorted. */
struct sample {
    const struct flr_thread_row *row;
    const struct named_stack *stack;
};

/* How many samples share each of the stack's paths, added up. */
static uint64_t likeness(const struct id_map *counts, const struct named_stack *stack)
{
    uint64_t sum = 0;
    for (size_t i = 0; stack != NULL && i < stack->frames.count; i++) {
        sum += *(const uint32_t *)id_map_find(counts, stack->frames.items[i].path) - 1;
    }
    return sum + (stack != NULL);
}

/* The thread's latest sample stands for a stall that goes on, and the most typical for one that is
 * over. Returns that sample. */
static const struct sample *compare_samples(struct arena *arena, struct episode *episode,
                                            const struct sample *samples, size_t count,
                                            const struct sample *latest_or_null)
{
    struct id_map counts = ID_MAP_OF(uint32_t);
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        for (size_t i = 0; sample->stack != NULL && i < sample->stack->frames.count; i++) {
            ++*(uint32_t *)id_map_put(&counts, sample->stack->frames.items[i].path);
        }
        episode->samples += sample->stack != NULL;
    }
    const struct sample *typical = samples;
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        bool is_better = likeness(&counts, sample->stack) >= likeness(&counts, typical->stack);
        typical = is_better ? sample : typical;
    }
    size_t usual = 0;
    for (size_t i = episode->samples > 1 ? typical->stack->frames.count : 0; i-- > 0;) {
        const struct named_frame *frame = &typical->stack->frames.items[i];
        uint32_t sharing = *(const uint32_t *)id_map_find(&counts, frame->path);
        if (frame->is_own && frame->function != NULL && sharing > episode->samples / 2) {
            episode->usual_function = frame->function;
            episode->usual_samples = sharing;
            usual = i;
        }
    }
    if (episode->usual_function != NULL) {
        struct named_stack *callers = arena_allocate(arena, 1, sizeof *callers);
        *callers = *typical->stack;
        callers->frames.items += usual;
        callers->frames.count -= usual;
        episode->usual_stack = callers;
    }
    id_map_release(&counts);
    return latest_or_null != NULL ? latest_or_null : typical;
}

/* A blocked thread's stack holds while it is seen not to have run. Any other is of one instant. */
static uint64_t staleness(const struct replay *replay, const struct flr_thread_row *row)
{
    bool is_still = row->state != FLR_THREAD_RUNNING && row->state != FLR_THREAD_BUSY;
    uint64_t known_ns = flr_max(row->taken_ns, is_still ? row->seen_ns : 0);
    uint64_t age_ns = flr_excess(replay->end_ns, known_ns);
    bool matters = age_ns >= NOTABLY_STALE_NS || is_after_death(&replay->capture->start);
    return matters ? age_ns : 0;
}

/* A slice that stops short keeps the rows of its dump, which tell of later times too. */
static uint64_t horizon_of(const struct replay *replay)
{
    return replay->capture->is_cut_short ? replay->capture->latest_ns : UINT64_MAX;
}

static void add_episode(struct episodes *episodes, struct sample *samples, size_t count)
{
    const struct replay *replay = episodes->replay;
    const struct flr_thread_row *latest_row =
        latest_thread_state(&replay->capture->thread_states, samples->row->thread);
    const struct sample *latest = NULL;
    uint64_t seen_ns = 0;
    for (struct sample *sample = samples; sample < samples + count; sample++) {
        sample->stack = stack_of(episodes, sample->row);
        latest = sample->row == latest_row ? sample : latest;
        seen_ns = flr_max(seen_ns, sample->row->seen_ns);
    }
    struct episode episode = {.lock_name = flr_text_of("")};
    const struct sample *chosen = compare_samples(replay->arena, &episode, samples, count, latest);
    struct flr_thread_row *row = &episode.row;
    *row = *chosen->row;
    row->seen_ns = flr_min(seen_ns, horizon_of(replay));
    row->ended_ns = seen_ns == row->seen_ns ? samples[count - 1].row->ended_ns : 0;
    row->past = latest == NULL && seen_ns == row->seen_ns;
    if (row->state == FLR_THREAD_BUSY && has_only_stacks(&replay->capture->start)) {
        row->earliest_ns = 0; /* it can take the first two looks to tell that a thread is busy */
    }
    const struct flr_text *recorded = capture_thread_name(replay->capture, row->thread);
    episode.name = recorded != NULL ? *recorded : row->name;
    episode.stack = chosen->stack;
    if (latest != NULL && !replay->capture->is_cut_short) {
        episode.script = name_script_stack(
            replay->arena, script_stack_of(&replay->capture->thread_states, row->thread));
    }
    /* libstdc++ waits for a future as if other processes could share it, which none can. */
    row->wait.is_private |= row->wait.on == FLR_WAIT_ON_FUTEX && episode.stack != NULL &&
                            stack_awaits_future(episode.stack);
    episode.owner = row->wait.owner;
    episode.stale_ns = row->past ? 0 : staleness(replay, row);
    bool is_lock = row->wait.on == FLR_WAIT_ON_FUTEX
                       ? name_futex(episodes, &episode)
                       : episode.stack != NULL && stack_lock_depth(episode.stack) > 0;
    episode.activity = activity_of(&episode, is_lock);
    if (row->wait.on == FLR_WAIT_ON_FUTEX && episode.script != NULL &&
        script_joins(episode.script)) {
        episode.activity = ACTIVITY_JOINING;
    }
    struct episode_list *list = row->past ? &episodes->stalls : &episodes->threads;
    *ARRAY_ADD_IN(replay->arena, *list) = episode;
}

static int compare_stalls(const struct flr_thread_row *a, const struct flr_thread_row *b)
{
    return a->thread != b->thread       ? compare_u64(a->thread, b->thread)
           : a->since_ns != b->since_ns ? compare_u64(a->since_ns, b->since_ns)
                                        : compare_u64(a->state, b->state);
}

static int by_stall_then_time(const void *first, const void *second)
{
    const struct flr_thread_row *a = ((const struct sample *)first)->row;
    const struct flr_thread_row *b = ((const struct sample *)second)->row;
    int order = compare_stalls(a, b);
    return order != 0 ? order : compare_u64(a->taken_ns, b->taken_ns);
}

/* Lengths differ by the order in which the threads were read, so the oldest thread comes first. */
static int by_activity(const void *first, const void *second)
{
    const struct episode *a = first;
    const struct episode *b = second;
    return a->activity != b->activity ? compare_u64(a->activity, b->activity)
                                      : compare_stalls(&a->row, &b->row);
}

static int by_length(const void *first, const void *second)
{
    const struct episode *a = first;
    const struct episode *b = second;
    int order = compare_u64(a->activity >= ACTIVITY_JOINING, b->activity >= ACTIVITY_JOINING);
    order = order != 0 ? order : compare_u64(episode_length(b), episode_length(a));
    return order != 0 ? order : compare_stalls(&a->row, &b->row);
}

/* A thread that waits for a lock may wake now and then, only to look at it again. So its wait
 * may be older than it seems. */
static void continue_lock_waits(struct episodes *episodes)
{
    for (size_t i = 0; i < episodes->threads.count; i++) {
        struct episode *episode = &episodes->threads.items[i];
        for (size_t j = 0;
             (episode->activity == ACTIVITY_MOVING || episode->activity == ACTIVITY_STUCK) &&
             j < episodes->stalls.count;
             j++) {
            const struct episode *stall = &episodes->stalls.items[j];
            if (stall->activity == ACTIVITY_STUCK && stall->row.thread == episode->row.thread &&
                stall->row.wait.on == FLR_WAIT_ON_FUTEX && stall->owner == 0 &&
                stall->stack == episode->stack && stall->row.ended_ns >= episode->row.earliest_ns) {
                episode->activity = ACTIVITY_STUCK;
                episode->row.earliest_ns = 0;
                break;
            }
        }
    }
}

void episodes_find(struct episodes *episodes, const struct replay *replay, struct symbols *symbols)
{
    const struct thread_states *thread_states = &replay->capture->thread_states;
    struct arena *arena = replay->arena;
    *episodes = (struct episodes){
        .replay = replay,
        .by_thread = ID_MAP_IN(arena, size_t),
        .stacks = {arena, symbols, CATALOG_IN(arena, void *, "stacks")},
        .labeller = {.symbols = symbols, .words = NAME_TABLE_IN(arena, "names of locks")}};
    ARRAY_OF(struct sample) samples = {0};
    for (uint32_t i = 0; i < thread_state_count(thread_states); i++) {
        if (thread_state_at(thread_states, i)->since_ns <= horizon_of(replay)) {
            ARRAY_ADD_IN(arena, samples)->row = thread_state_at(thread_states, i);
        }
    }
    ARRAY_SORT(samples, by_stall_then_time);
    for (size_t first = 0, end = 0; first < samples.count; first = end) {
        while (end < samples.count &&
               compare_stalls(samples.items[first].row, samples.items[end].row) == 0) {
            end++;
        }
        add_episode(episodes, &samples.items[first], end - first);
    }
    episodes->goroutines = find_goroutines(&episodes->stacks, replay->capture);
    continue_lock_waits(episodes);
    ARRAY_SORT(episodes->threads, by_activity);
    ARRAY_SORT(episodes->stalls, by_length);
    for (size_t i = 0; i < episodes->threads.count; i++) {
        *(size_t *)id_map_put(&episodes->by_thread, episodes->threads.items[i].row.thread) = i;
    }
}

const struct episode *episode_of_thread(const struct episodes *episodes, uint64_t thread)
{
    const size_t *index = id_map_find(&episodes->by_thread, thread);
    return index != NULL ? &episodes->threads.items[*index] : NULL;
}
