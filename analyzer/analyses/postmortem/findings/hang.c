/* hang.c: the thread that matters most, and its chain of waits.
 * A healthy thread also waits long for a peer, a child or a condition, so that alone is no finding.
 */
#include "analyzer/analyses/postmortem/findings/findings.h"

#include <unistd.h>

#define LONG_WAIT_NS FLR_NS_PER_S
#define START_UP_NS FLR_NS_PER_S
#define NOTABLE_STALL_NS (500 * FLR_NS_PER_MS)
#define LONGEST_CHAIN 64

struct chain {
    const struct target *target;
    const struct episodes *episodes;
    struct wait_link links[LONGEST_CHAIN];
    size_t count;
    size_t cycle; /* the link that the last one waits for, or NO_CYCLE */
};

static bool is_still(const struct episode *episode)
{
    return episode->row.ended_ns == 0 && episode_length(episode) >= SHORTEST_STALL_NS;
}

static bool is_timed(const struct flr_wait *wait)
{
    return wait->timeout_ns != 0 || wait->deadline_ns != 0;
}

static bool awaits_own_thread(const struct episode *episode)
{
    const struct flr_wait *wait = &episode->row.wait;
    return episode->row.state == FLR_THREAD_BLOCKED && is_still(episode) && !is_timed(wait) &&
           (wait->on == FLR_WAIT_ON_THREAD || (wait->on == FLR_WAIT_ON_FUTEX && wait->is_private));
}

/* How many threads can go on without being woken by another of this process. */
static size_t count_free_threads(const struct chain *chain)
{
    size_t count = chain->target->capture->thread_states.sweep.threads_left_out;
    for (size_t i = 0; i < chain->episodes->threads.count; i++) {
        const struct episode *episode = &chain->episodes->threads.items[i];
        count += episode->row.state != FLR_THREAD_EXITED && !awaits_own_thread(episode);
    }
    return count;
}

static struct wait_link link_of_thread(const struct episode *episode)
{
    return (struct wait_link){.row = &episode->row, .thread = episode};
}

/* What the link waits for; its `row` is NULL if that is not known. A wait for this process is one
 * for its last thread in the chain. */
static struct wait_link next_link(const struct chain *chain, const struct wait_link *link)
{
    const struct flr_wait *wait = &link->row->wait;
    const struct capture *capture = chain->target->capture;
    if (link->row->state != FLR_THREAD_BLOCKED || (link->thread && !is_still(link->thread))) {
        return (struct wait_link){0};
    }
    if (!flr_waits_for_process(wait)) {
        const struct episode *owner = link->thread != NULL && link->thread->owner != 0
                                          ? episode_of_thread(chain->episodes, link->thread->owner)
                                          : NULL;
        return owner != NULL ? link_of_thread(owner) : (struct wait_link){0};
    }
    size_t last_own = chain->count - 1;
    while (chain->links[last_own].thread == NULL) {
        last_own--;
    }
    if (wait->owner != 0 && wait->owner == capture->start.pid) {
        /* A thread's own process may be at the other end of a pipe that serves as a queue. */
        return link->thread == NULL ? chain->links[last_own] : (struct wait_link){0};
    }
    for (size_t i = 0; i < capture->thread_states.other_count; i++) {
        const struct flr_process_row *other = &capture->thread_states.others[i];
        if (other->pid == wait->owner &&
            other->thread.taken_ns >= chain->links[last_own].row->since_ns) {
            return (struct wait_link){.row = &other->thread, .process = other};
        }
    }
    return (struct wait_link){0};
}

static void follow(struct chain *chain, const struct episode *start)
{
    chain->count = 0;
    chain->cycle = NO_CYCLE;
    for (struct wait_link link = link_of_thread(start);
         link.row != NULL && chain->count < LONGEST_CHAIN; link = next_link(chain, &link)) {
        for (size_t i = 0; i < chain->count; i++) {
            if (chain->links[i].row == link.row) {
                chain->cycle = i;
                return;
            }
        }
        chain->links[chain->count++] = link;
    }
}

/* The wait that the thread recorded, if its lock is live. */
static const struct lock_claim *recorded_wait(const struct chain *chain,
                                              const struct episode *episode)
{
    struct actor *actor = target_find_actor(chain->target, episode->row.thread);
    const struct lock_claim *wait = &target_running(chain->target, actor)->claims->wait;
    return claim_lock(&chain->target->replay->locks, wait) != NULL ? wait : NULL;
}

/* Whether only `next` can end the link's wait. A mutex's owner is known only as of when it was
 * read, and anyone can open a FIFO. */
static bool depends_on(const struct chain *chain, const struct wait_link *link,
                       const struct wait_link *next, size_t free_threads)
{
    const struct flr_wait *wait = &link->row->wait;
    if (!flr_waits_for_process(wait)) {
        const struct lock_claim *claim = recorded_wait(chain, link->thread);
        return !is_timed(wait) &&
               (wait->on == FLR_WAIT_ON_THREAD || next->row->since_ns <= link->row->taken_ns) &&
               (claim == NULL ||
                !(claim->is_timed || is_handed_over(&chain->target->replay->locks, claim)));
    }
    bool is_sole_end = wait->holders == 1 && text_starts_with(wait->path, flr_text_of("pipe:"));
    return (wait->on != FLR_WAIT_ON_PIPE || is_sole_end) &&
           (next->process != NULL ? next->process->threads : free_threads) == 1;
}

/* A cycle of recorded waits is for deadlocks.c to judge, which knows more of them. */
static bool is_deadlock(const struct chain *chain, size_t free_threads)
{
    bool is_recorded = true;
    for (size_t i = chain->cycle; i < chain->count; i++) {
        const struct wait_link *link = &chain->links[i];
        if (!depends_on(chain, link, &chain->links[i + 1 < chain->count ? i + 1 : chain->cycle],
                        free_threads)) {
            return false;
        }
        is_recorded &= link->thread != NULL && recorded_wait(chain, link->thread) != NULL;
    }
    return !is_recorded;
}

/* A prompt is meant to wait. */
bool blocks_event_loop(const struct episode *episode)
{
    return episode->row.state == FLR_THREAD_BLOCKED && episode->row.ended_ns == 0 &&
           episode_length(episode) >= LONG_WAIT_NS && episode->script != NULL &&
           script_is_in_callback(episode->script) && episode->row.wait.descriptor != STDIN_FILENO;
}

/* Whether it is a wait that a healthy program does not stay in. */
static bool is_obstructed(const struct chain *chain, const struct wait_link *link)
{
    const struct flr_wait *wait = &link->row->wait;
    if (link->row->state == FLR_THREAD_STOPPED) {
        return link->thread == NULL || is_still(link->thread);
    }
    if (link->thread == NULL) { /* seen at one instant, a full pipe may be no more than slow */
        return wait->on == FLR_WAIT_ON_FILE_LOCK ||
               (chain->cycle != NO_CYCLE && flr_wait_writes(wait));
    }
    if (blocks_event_loop(link->thread)) {
        return true;
    }
    if (link->thread->activity != ACTIVITY_STUCK || episode_length(link->thread) < LONG_WAIT_NS) {
        return false;
    }
    return wait->on == FLR_WAIT_ON_FUTEX
               ? link->thread->owner != 0
               : wait->on == FLR_WAIT_ON_FILE_LOCK || flr_wait_writes(wait) ||
                     text_is(wait->call, "connect") || text_contains(wait->call, "sync");
}

static enum hang_shape shape_of(const struct chain *chain, size_t free_threads)
{
    if (chain->cycle != NO_CYCLE && is_deadlock(chain, free_threads)) {
        return HANG_DEADLOCK;
    }
    const struct flr_thread_row *first = chain->links[0].row;
    for (size_t i = 0; i < chain->count; i++) {
        if (is_obstructed(chain, &chain->links[i]) &&
            (chain->links[i].thread != NULL || chain->links[i].row->state == FLR_THREAD_STOPPED ||
             first->seen_ns - first->since_ns >= LONG_WAIT_NS)) {
            return HANG_OBSTRUCTED;
        }
    }
    return HANG_UNPROVEN;
}

static bool was_here_before(const struct episodes *episodes, const struct episode *episode)
{
    for (size_t i = 0; i < episodes->stalls.count; i++) {
        const struct episode *stall = &episodes->stalls.items[i];
        if (stall->row.thread == episode->row.thread && stall->stack == episode->stack) {
            return true;
        }
    }
    return false;
}

/* The main thread speaks for the process, unless it only waits and another is stalled. A thread
 * that sleeps in one place again and again is a timer. */
static const struct episode *most_notable(const struct chain *chain)
{
    const struct episodes *episodes = chain->episodes;
    const struct episode *notable = episodes->threads.items;
    const struct episode *main_thread =
        episode_of_thread(episodes, chain->target->capture->start.pid);
    if (main_thread == NULL || main_thread->row.state == FLR_THREAD_EXITED) {
        return notable;
    }
    const struct episode *last = notable + episodes->threads.count - 1;
    while (notable < last && notable->activity == ACTIVITY_SLEEPING &&
           (episode_length(notable) < LONG_WAIT_NS || was_here_before(episodes, notable))) {
        notable++;
    }
    return main_thread->activity <= ACTIVITY_STUCK || notable->activity > ACTIVITY_SLEEPING ||
                   main_thread->activity == notable->activity
               ? main_thread
               : notable;
}

bool is_routine_stall(const struct episodes *episodes, const struct episode *stall)
{
    const struct episode *latest = episode_of_thread(episodes, stall->row.thread);
    const struct flr_wait *wait = &stall->row.wait;
    bool awaits_input = stall->activity == ACTIVITY_STUCK && stall->owner == 0 &&
                        stall->row.state == FLR_THREAD_BLOCKED && !flr_wait_writes(wait) &&
                        wait->on != FLR_WAIT_ON_FILE_LOCK;
    bool is_pause = stall->activity == ACTIVITY_SLEEPING && episode_length(stall) < LONG_WAIT_NS &&
                    latest != NULL && latest->row.wait.on == FLR_WAIT_ON_SLEEP;
    return stall->activity >= ACTIVITY_JOINING || is_pause ||
           ((stall->activity == ACTIVITY_SLEEPING || awaits_input) && latest != NULL &&
            latest->stack == stall->stack);
}

/* Programs are busy as they start. */
static const struct episode *longest_stall(const struct chain *chain)
{
    for (size_t i = 0; i < chain->episodes->stalls.count; i++) {
        const struct episode *stall = &chain->episodes->stalls.items[i];
        bool is_start_up =
            stall->activity == ACTIVITY_BUSY &&
            flr_excess(stall->row.since_ns, chain->target->capture->begin_ns) < START_UP_NS;
        if (!is_start_up && !is_routine_stall(chain->episodes, stall)) {
            return stall;
        }
    }
    return NULL;
}

/* The chain of the most notable thread, unless another's shows more. */
static enum hang_shape choose_chain(struct chain *chain)
{
    size_t free_threads = count_free_threads(chain);
    const struct episode *best = most_notable(chain);
    follow(chain, best);
    enum hang_shape shape = shape_of(chain, free_threads);
    for (size_t i = 0; i < chain->episodes->threads.count && shape != HANG_DEADLOCK; i++) {
        follow(chain, &chain->episodes->threads.items[i]);
        enum hang_shape each = shape_of(chain, free_threads);
        best = each > shape ? chain->links[0].thread : best;
        shape = each > shape ? each : shape;
    }
    follow(chain, best);
    return shape == HANG_UNPROVEN && free_threads == 0 && awaits_own_thread(best) ? HANG_ALL_WAIT
                                                                                  : shape;
}

static uint64_t place_hash(const struct episode *episode)
{
    return episode->stack != NULL ? episode->stack->frames.items[0].path : 0;
}

/* Of a cycle, it is the same member whichever began it. */
static const struct episode *chief_thread(const struct chain *chain)
{
    const struct episode *chief = NULL;
    for (size_t i = 0; i < chain->count; i++) {
        const struct episode *each = chain->links[i].thread;
        bool is_rival = chief != NULL && chain->cycle != NO_CYCLE && i > chain->cycle;
        chief = each != NULL && (!is_rival || place_hash(each) < place_hash(chief)) ? each : chief;
    }
    return chief;
}

void find_hang(const struct target *target, struct diagnosis *diagnosis)
{
    struct chain chain = {.target = target, .episodes = &diagnosis->episodes};
    if (chain.episodes->threads.count == 0) {
        return;
    }
    struct hang *hang = &diagnosis->hang;
    hang->shape = choose_chain(&chain);
    if (diagnosis->deadlocks.count > 0 || is_crash(target->capture) ||
        target->capture->is_cut_short) {
        hang->shape = HANG_UNPROVEN;
    }
    /* A join only says that the program waits for that other thread. */
    size_t first = 0;
    while (
        first + 1 < chain.count && first != chain.cycle &&
        (chain.links[first].row->wait.on == FLR_WAIT_ON_THREAD || hang->shape == HANG_DEADLOCK)) {
        first++;
    }
    for (size_t i = first; i < chain.count; i++) {
        *ARRAY_ADD_IN(target->arena, hang->chain) = chain.links[i];
    }
    hang->cycle = chain.cycle != NO_CYCLE ? chain.cycle - first : NO_CYCLE;
    hang->thread = chief_thread(&chain);
    if (hang->shape == HANG_UNPROVEN && hang->chain.count == 1 &&
        hang->thread->activity > ACTIVITY_SLEEPING) {
        hang->stall = longest_stall(&chain);
    }
    if (hang->stall != NULL && episode_length(hang->stall) >= NOTABLE_STALL_NS) {
        hang->thread = hang->stall;
    }
    hang->stack =
        hang->thread->usual_stack != NULL ? hang->thread->usual_stack : hang->thread->stack;
}
