/* other_locks.c: the C library's locks and threads beyond pthread's mutexes and rwlocks. */
#include "tests/run/programs/scenes.h"

#include <threads.h>
#include <time.h>

static mtx_t c11_lock;
static pthread_spinlock_t spin_lock;
static cnd_t condition;
static pthread_barrier_t all_hold;

static thrd_t start(thrd_start_t run)
{
    thrd_t thread;
    EXPECT(thrd_create(&thread, run, NULL) == thrd_success);
    return thread;
}

static void make_locks(int kind)
{
    EXPECT(mtx_init(&c11_lock, kind) == thrd_success && cnd_init(&condition) == thrd_success);
    EXPECT(pthread_spin_init(&spin_lock, PTHREAD_PROCESS_PRIVATE) == 0);
}

static int hold_the_mutex(void *unused)
{
    (void)unused;
    mtx_lock(&c11_lock);
    pthread_barrier_wait(&all_hold);
    return pthread_spin_lock(&spin_lock);
}

static int hold_the_spin_lock(void *unused)
{
    (void)unused;
    pthread_spin_lock(&spin_lock);
    pthread_barrier_wait(&all_hold);
    flockfile(stdin);
    return 0;
}

static int hold_the_stream(void *unused)
{
    (void)unused;
    flockfile(stdin);
    pthread_barrier_wait(&all_hold);
    return mtx_lock(&c11_lock);
}

static void deadlock(void)
{
    make_locks(mtx_plain);
    pthread_barrier_init(&all_hold, NULL, 3);
    start(hold_the_mutex);
    start(hold_the_spin_lock);
    start(hold_the_stream);
    say_ready();
    idle();
}

static const struct timespec past = {.tv_sec = 1};
static const struct timespec malformed = {.tv_nsec = -1};

static int fail_to_take_them(void *unused)
{
    (void)unused;
    printf("%d ", mtx_trylock(&c11_lock));
    printf("%d ", mtx_timedlock(&c11_lock, &past));
    printf("%d ", mtx_timedlock(&c11_lock, &malformed));
    printf("%d ", pthread_spin_trylock(&spin_lock));
    printf("%d ", ftrylockfile(stdin));
    return -7;
}

/* The mutex is held five times, since each of the waits takes it anew, and the others twice. */
static void results(void)
{
    make_locks(mtx_timed | mtx_recursive);
    printf("%d ", mtx_timedlock(&c11_lock, &past));
    printf("%d ", cnd_timedwait(&condition, &c11_lock, &past));
    printf("%d ", cnd_timedwait(&condition, &c11_lock, &malformed));
    printf("%d ", mtx_lock(&c11_lock));
    printf("%d ", pthread_spin_lock(&spin_lock));
    flockfile(stdin);
    int result = 0;
    printf("%d ", thrd_join(start(fail_to_take_them), &result));
    printf("%d ", result);
    funlockfile(stdin);
    printf("%d ", pthread_spin_unlock(&spin_lock));
    printf("%d ", mtx_unlock(&c11_lock));
    printf("%d ", mtx_unlock(&c11_lock));
    printf("%d ", mtx_trylock(&c11_lock));
    printf("%d ", mtx_unlock(&c11_lock));
    printf("%d ", mtx_lock(&c11_lock));
    printf("%d ", mtx_unlock(&c11_lock));
    printf("%d ", pthread_spin_trylock(&spin_lock));
    printf("%d ", pthread_spin_unlock(&spin_lock));
    printf("%d ", ftrylockfile(stdin));
    funlockfile(stdin);
    printf("%d ", pthread_spin_destroy(&spin_lock));
    mtx_destroy(&c11_lock);
}

static int wake_the_waiter(void *unused)
{
    (void)unused;
    mtx_lock(&c11_lock);
    cnd_signal(&condition);
    return mtx_unlock(&c11_lock);
}

static void wait_for_a_condition(void)
{
    make_locks(mtx_plain);
    mtx_lock(&c11_lock);
    thrd_t waker = start(wake_the_waiter);
    EXPECT(cnd_wait(&condition, &c11_lock) == thrd_success);
    mtx_unlock(&c11_lock);
    thrd_join(waker, NULL);
}

static int do_nothing(void *unused)
{
    (void)unused;
    return 0;
}

/* The program ends with the mutex held, and only a wait that follows can have that hold recorded.
 */
static thrd_t hold_after_a_flood(void)
{
    make_locks(mtx_plain);
    thrd_t thread = start(do_nothing);
    for (int i = 0; i < 100000; i++) {
        take_a_lock();
    }
    mtx_lock(&c11_lock);
    return thread;
}

static void c11_join(void)
{
    EXPECT(thrd_join(hold_after_a_flood(), NULL) == thrd_success);
}

static const struct timespec never = {.tv_sec = (time_t)1 << 33};

static void timed_join(void)
{
    EXPECT(pthread_timedjoin_np(hold_after_a_flood(), NULL, &never) == 0);
}

static void clock_join(void)
{
    EXPECT(pthread_clockjoin_np(hold_after_a_flood(), NULL, CLOCK_MONOTONIC, &never) == 0);
}

static void barrier(void)
{
    pthread_barrier_init(&all_hold, NULL, 1);
    thrd_detach(hold_after_a_flood());
    int result = pthread_barrier_wait(&all_hold);
    EXPECT(result == PTHREAD_BARRIER_SERIAL_THREAD);
}

PLAY_SCENES(SCENE(deadlock), SCENE(results), SCENE(wait_for_a_condition), SCENE(c11_join),
            SCENE(timed_join), SCENE(clock_join), SCENE(barrier))
