#include "analyzer/input/readers/read_ahead.h"

#include "analyzer/support/failure.h"
#include "analyzer/support/memory.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#define BATCHES 16

/* A wake-up costs as much as hundreds of rows, so whichever side has had to wait is left asleep
 * until it has this many batches to work on. */
#define BATCHES_PER_WAKING (BATCHES / 2)

struct read_ahead {
    struct batch_cursor cursor; /* the caller's alone, like `is_inside` */
    bool is_inside;             /* of the oldest batch */
    item_source *next;
    void *state;
    struct lasting_bytes lasting;
    pthread_t thread;
    struct failure failure; /* the thread's, until it has ended */

    pthread_mutex_t
        mutex; /* over the rest; a batch is the thread's until it is counted as filled */
    pthread_cond_t changed;
    uint64_t filled;
    uint64_t emptied;
    bool is_filling;
    bool is_paused;
    bool is_stopped;
    bool has_ended;
    struct batch batches[BATCHES];
};

static uint64_t ready_batches(const struct read_ahead *ahead)
{
    return ahead->filled - ahead->emptied;
}

/* Returns whether to fill another. */
static bool await_room(struct read_ahead *ahead)
{
    pthread_mutex_lock(&ahead->mutex);
    while (!ahead->is_stopped && (ahead->is_paused || ready_batches(ahead) == BATCHES)) {
        pthread_cond_wait(&ahead->changed, &ahead->mutex);
    }
    bool goes_on = ahead->is_filling = !ahead->is_stopped;
    pthread_mutex_unlock(&ahead->mutex);
    return goes_on;
}

static void hand_over(struct read_ahead *ahead, bool is_last)
{
    pthread_mutex_lock(&ahead->mutex);
    ahead->filled++;
    ahead->is_filling = false;
    ahead->has_ended = is_last;
    bool wakes = is_last || ahead->is_paused || ready_batches(ahead) >= BATCHES_PER_WAKING;
    pthread_mutex_unlock(&ahead->mutex);
    if (wakes) {
        pthread_cond_broadcast(&ahead->changed);
    }
}

static void fill_batches(void *state)
{
    struct read_ahead *ahead = state;
    for (bool has_more = true; has_more && await_room(ahead);) {
        has_more = batch_fill(&ahead->batches[ahead->filled % BATCHES], ahead->next, ahead->state,
                              ahead->lasting);
        hand_over(ahead, !has_more);
    }
}

static void *run_thread(void *state)
{
    struct read_ahead *ahead = state;
    if (attempt(fill_batches, ahead, &ahead->failure) != 0) {
        hand_over(ahead, true);
    }
    return NULL;
}

/* The program's signals are not for this thread, but its own faults are. */
static bool start_thread(struct read_ahead *ahead)
{
    static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        sigdelset(&blocked, faults[i]);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool started = pthread_create(&ahead->thread, NULL, run_thread, ahead) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static void release(struct read_ahead *ahead)
{
    for (size_t i = 0; i < BATCHES; i++) {
        batch_release(&ahead->batches[i]);
    }
    pthread_cond_destroy(&ahead->changed);
    pthread_mutex_destroy(&ahead->mutex);
    free(ahead);
}

struct read_ahead *read_ahead_start(item_source *next, void *state, struct lasting_bytes lasting)
{
    struct read_ahead *ahead = calloc(1, sizeof *ahead);
    if (ahead == NULL) {
        return NULL;
    }
    batch_cursor_init(&ahead->cursor);
    ahead->next = next;
    ahead->state = state;
    ahead->lasting = lasting;
    pthread_mutex_init(&ahead->mutex, NULL);
    pthread_cond_init(&ahead->changed, NULL);
    if (!start_thread(ahead)) {
        release(ahead);
        return NULL;
    }
    return ahead;
}

static void enter_next_batch(struct read_ahead *ahead)
{
    pthread_mutex_lock(&ahead->mutex);
    ahead->emptied += ahead->is_inside;
    ahead->is_paused = false;
    if (ready_batches(ahead) <= BATCHES - BATCHES_PER_WAKING) {
        pthread_cond_broadcast(&ahead->changed);
    }
    while (ready_batches(ahead) == 0 && !ahead->has_ended) {
        pthread_cond_wait(&ahead->changed, &ahead->mutex);
    }
    ahead->is_inside = ready_batches(ahead) > 0;
    pthread_mutex_unlock(&ahead->mutex);
    if (!ahead->is_inside) { /* it ended with no END */
        give_up(-ahead->failure.code, "%s", ahead->failure.reason);
    }
    batch_cursor_enter(&ahead->cursor, &ahead->batches[ahead->emptied % BATCHES]);
}

__attribute__((noinline)) static struct flr_item first_of_next_batch(struct read_ahead *ahead)
{
    while (ahead->cursor.at == ahead->cursor.end) {
        enter_next_batch(ahead);
    }
    return batch_cursor_next(&ahead->cursor);
}

struct flr_item read_ahead_next(struct read_ahead *ahead)
{
    return ahead->cursor.at != ahead->cursor.end ? batch_cursor_next(&ahead->cursor)
                                                 : first_of_next_batch(ahead);
}

void read_ahead_pause(struct read_ahead *ahead)
{
    if (ahead != NULL) {
        pthread_mutex_lock(&ahead->mutex);
        ahead->is_paused = true;
        while (ahead->is_filling) {
            pthread_cond_wait(&ahead->changed, &ahead->mutex);
        }
        pthread_mutex_unlock(&ahead->mutex);
    }
}

void read_ahead_stop(struct read_ahead *ahead)
{
    if (ahead != NULL) {
        pthread_mutex_lock(&ahead->mutex);
        ahead->is_stopped = true;
        pthread_cond_broadcast(&ahead->changed);
        pthread_mutex_unlock(&ahead->mutex);
        pthread_join(ahead->thread, NULL);
        release(ahead);
    }
}
