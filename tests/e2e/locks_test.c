/* locks_test.c: the pthread wrappers, recursion, and fibers that move between threads. */
#include "flightrec_pthread.h"
#include "recorder/drain/drainer.h"
#include "runtime/calls/locks.h"
#include "tests/support/drain.h"
#include "tests/support/dump.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    STEP,
    HANDLE,
    FIBER,
    LOCK
};

static const char *summary(void)
{
    return command(0, "flightrec summary '%s' --format jsonl", dump.path);
}

static void assert_no_lock_anomalies(void)
{
    assert_has(
        summary(),
        "\"lock_pending_waits\":0,\"lock_pending_holds\":0,\"lock_duplicate_waits\":0,\"lock_"
        "duplicate_obtains\":0,\"lock_timestamp_regressions\":0,\"lock_unmatched_releases\":0,");
}

/* The lock rows of the dump, without their "lock." prefix. */
static const char *lock_steps(void)
{
    static char steps[4096];
    size_t used = 0;
    FOR_EACH_ROW (row) {
        if (strncmp(row->kind, "lock.", strlen("lock.")) == 0 && !row->history &&
            used < sizeof steps - 32) {
            used += (size_t)sprintf(steps + used, "%s ", row->kind + strlen("lock."));
        }
    }
    steps[used] = '\0';
    return steps;
}

static void init_mutex(pthread_mutex_t *mutex, int type)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutex_init(mutex, &attributes);
}

static void acquire_again_and_again(void)
{
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    start_recording();
    init_mutex(&mutex, PTHREAD_MUTEX_RECURSIVE);
    FLR_MUTEX_ANNOUNCE(&mutex, "recursive");
    for (int step = 0; step < 6; step++) {
        REQUIRE((step < 3 ? flr_mutex_lock(&mutex) : flr_mutex_unlock(&mutex)) == 0);
    }
    REQUIRE(flr_mutex_lock(&mutex) == 0 &&
            flr_cond_timedwait(&condition, &mutex, &(struct timespec){0}) == ETIMEDOUT);
    REQUIRE(flr_mutex_unlock(&mutex) == 0 && flr_mutex_destroy(&mutex) == 0);

    flr_lock lock = FLR_LOCK_ANNOUNCE("by hand");
    for (int depth = 0; depth < 3; depth++) {
        flr_lock_waiting(lock);
        flr_lock_obtained(lock);
    }
    for (int depth = 0; depth < 3; depth++) {
        flr_lock_released(lock);
    }

    REQUIRE(flr_rwlock_rdlock(&rwlock) == 0 && flr_rwlock_tryrdlock(&rwlock) == 0 &&
            flr_rwlock_trywrlock(&rwlock) == EBUSY);
    REQUIRE(flr_rwlock_unlock(&rwlock) == 0);
    REQUIRE(flr_rwlock_unlock(&rwlock) == 0 && flr_rwlock_wrlock(&rwlock) == 0);
    REQUIRE(flr_rwlock_unlock(&rwlock) == 0 && flr_rwlock_destroy(&rwlock) == 0);
}

TEST(test_the_inner_acquisitions_of_a_recursive_lock_are_no_anomalies)
{
    host_run(acquire_again_and_again, "EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_string_equal(
        lock_steps(), "announce obtain release obtain release obtain release terminate announce "
                      "wait obtain release shared.obtain shared.release obtain release terminate ");
    assert_no_lock_anomalies();
}

static void *lock_twice(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    flr_mutex_lock(&mutex);
    flr_mutex_lock(&mutex);
    return unused;
}

static void lock_what_is_held(void)
{
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    start_recording();
    init_mutex(&mutex, PTHREAD_MUTEX_ERRORCHECK);
    REQUIRE(flr_mutex_lock(&mutex) == 0);
    REQUIRE(flr_mutex_lock(&mutex) == EDEADLK && flr_mutex_trylock(&mutex) == EBUSY &&
            flr_mutex_unlock(&mutex) == 0);
    REQUIRE(flr_rwlock_wrlock(&rwlock) == 0 && flr_rwlock_rdlock(&rwlock) == EDEADLK &&
            flr_rwlock_unlock(&rwlock) == 0);
    start_thread(lock_twice, 0);
    do {
        REQUIRE(flr_dump("a.jsonl") == 0);
    } while (!strstr(command(0, "cat a.jsonl"), "lock.wait"));
}

TEST(test_a_call_that_fails_at_once_leaves_no_wait_and_a_thread_that_blocks_on_itself_does)
{
    SKIP_IF_SANITIZED("the sanitizers report the misuse that this test is about");
    host_run(lock_what_is_held, "");
    load_dump("a.jsonl");
    assert_string_equal(lock_steps(), "obtain release obtain release obtain wait ");
}

static void *release_for_main(void *lock)
{
    flr_lock_released((uintptr_t)lock);
    return NULL;
}

static void have_another_thread_release(void)
{
    start_recording();
    flr_lock lock = FLR_LOCK_ANNOUNCE("semaphore");
    for (int turn = 0; turn < 2; turn++) {
        flr_lock_obtained(lock);
        pthread_join(start_thread(release_for_main, lock), NULL);
    }
}

TEST(test_a_lock_released_by_another_thread_is_not_then_taken_for_recursive)
{
    host_run(have_another_thread_release, "EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_string_equal(lock_steps(), "announce obtain release obtain release ");
}

static void finish_with_locks_in_odd_ways(void)
{
    have_another_thread_release();
    flr_lock lock = FLR_LOCK_ANNOUNCE("odd");
    for (int way = 0; way < 4; way++) {
        flr_lock_waiting(lock);
        if (way == 3) {
            flr_lock_tried(lock, false);
        } else if (way != 1) {
            flr_lock_obtained(lock);
            flr_lock_released(lock);
        }
        if (way == 2) {
            lock = FLR_LOCK_ANNOUNCE("odd");
        }
    }
    lock = FLR_LOCK_AT(&lock);
    flr_lock_obtained(lock);
    flr_lock_terminate(lock);
    flr_lock_obtained(lock);
    flr_lock_released(lock);
    REQUIRE(flr_dump("all.jsonl") == 0);
    flood_with_text(FLR_MIB);
}

TEST(test_of_hand_overs_retried_or_abandoned_waits_and_terminated_holds_one_release_is_carried)
{
    host_run(finish_with_locks_in_odd_ways, "BUFFER=256K EXIT_DUMP=wrapped.jsonl");
    load_dump("all.jsonl");
    assert_has(lock_steps(),
               "wait wait obtain release announce wait mark obtain terminate obtain release ");
    load_dump("wrapped.jsonl");
    assert_string_equal(lock_steps(), "announce release announce announce ");
}

static void lock_in_handler(int signal)
{
    (void)signal;
    /* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): the calls that record are signal-safe */
    flr_lock_obtained(shared[LOCK]);
    flr_lock_released(shared[LOCK]);
    shared[STEP]++;
    /* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */
}

static void lock_under_a_fast_timer(void)
{
    start_recording();
    flr_lock lock = FLR_LOCK_ANNOUNCE("thread's");
    shared[LOCK] = FLR_LOCK_ANNOUNCE("handler's");
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = lock_in_handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (; shared[STEP] < 3000; shared[HANDLE]++) {
        flr_lock_obtained(lock);
        flr_lock_released(lock);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
}

TEST(test_lock_calls_from_a_signal_handler_are_kept_or_counted)
{
    host_run(lock_under_a_fast_timer, "BUFFER=256K WINDOW=1ms EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_int_equal(dump.recorded, 2 + 2 * (shared[STEP] + shared[HANDLE]));
}

enum {
    WORKERS = 3,
    TURNS = 1500
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static uint64_t turn;

static void *contend(void *index)
{
    for (uint64_t own = (uintptr_t)index; own < TURNS; own += WORKERS) {
        FLR_ZONE("turn");
        (own % 4 == 0 ? flr_rwlock_wrlock : flr_rwlock_rdlock)(&rwlock);
        sched_yield();
        flr_rwlock_unlock(&rwlock);
        flr_mutex_lock(&mutex);
        while (turn != own) {
            flr_cond_wait(&turn_changed, &mutex);
        }
        turn++;
        pthread_cond_broadcast(&turn_changed);
        sched_yield();
        flr_mutex_unlock(&mutex);
    }
    return NULL;
}

static void run_workers(void *(*work)(void *))
{
    pthread_t threads[WORKERS];
    for (uintptr_t index = 0; index < WORKERS; index++) {
        threads[index] = start_thread(work, index);
    }
    for (size_t index = 0; index < WORKERS; index++) {
        pthread_join(threads[index], NULL);
    }
    REQUIRE(flr_dump("all.jsonl") == 0);
    flood_with_text(1536 * FLR_KIB);
    REQUIRE(flr_dump("wrapped.jsonl") == 0);
}

static void contend_on_several_threads(void)
{
    start_recording();
    FLR_MUTEX_ANNOUNCE(&mutex, "mutex");
    FLR_RWLOCK_ANNOUNCE(&rwlock, "rwlock");
    run_workers(contend);
}

TEST(test_under_contention_holds_never_overlap_and_none_is_carried_once_released)
{
    host_run(contend_on_several_threads, "BUFFER=1M WINDOW=1h");
    load_dump("all.jsonl");
    assert_grade("complete");
    assert_no_lock_anomalies();
    assert_true(count_rows("lock.wait", NULL) > 0);
    uint64_t id = only_row("lock.announce", "mutex")->id;
    uint64_t holder = 0;
    FOR_EACH_ROW (row) {
        if (row->id == id && (is_kind(row, "lock.obtain") || is_kind(row, "lock.release"))) {
            assert_int_equal(holder, is_kind(row, "lock.obtain") ? 0 : row->thread);
            holder = holder == 0 ? row->thread : 0;
        }
    }
    load_dump("wrapped.jsonl");
    assert_string_equal(lock_steps(), "announce announce ");
}

/* Each turn ends the zone and the hold that the fiber began on another thread, and begins the
 * next. */
static void *pass_the_fiber_on(void *index)
{
    for (uint64_t own = (uintptr_t)index; own < TURNS; own += WORKERS) {
        while (shared[STEP] != own) {
            sched_yield();
        }
        flr_fiber_enter(shared[FIBER]);
        if (own > 0) {
            flr_lock_released(shared[LOCK]);
            flr_zone_end(shared[HANDLE]);
        }
        if (own + 1 < TURNS) {
            shared[HANDLE] = FLR_ZONE_BEGIN("leg");
            flr_lock_waiting(shared[LOCK]);
            flr_lock_obtained(shared[LOCK]);
        }
        flr_fiber_leave(shared[FIBER]);
        shared[STEP]++;
    }
    return NULL;
}

static void move_a_fiber_around(void)
{
    start_recording();
    shared[FIBER] = flr_fiber_create("traveller", 0);
    shared[LOCK] = FLR_LOCK_ANNOUNCE("carried along");
    run_workers(pass_the_fiber_on);
}

TEST(test_zones_and_holds_follow_a_fiber_across_threads_and_leave_no_phantoms)
{
    host_run(move_a_fiber_around, "BUFFER=1M WINDOW=1h");
    load_dump("all.jsonl");
    assert_no_lock_anomalies();
    assert_has(summary(), "\"zones\":1499,\"zone_duration_samples\":1499,");
    assert_has(summary(), "\"migrations\":1499");
    assert_int_equal(count_rows("fiber.enter", "traveller"), TURNS);
    FOR_EACH_ROW (row) {
        assert_true(strncmp(row->kind, "zone.", strlen("zone.")) != 0 ||
                    row->thread == shared[FIBER]);
    }
    load_dump("wrapped.jsonl");
    assert_string_equal(lock_steps(), "announce ");
    FOR_EACH_ROW (row) {
        assert_true(row->history || !(is_kind(row, "zone.begin") || is_kind(row, "fiber.enter")));
    }
}

static void wait_for_a_lock_that_is_held_already(void)
{
    start_recording();
    flr_lock lock = FLR_SHARED_LOCK_ANNOUNCE("table");
    flr_lock_shared_obtained(lock);
    /* As a second read lock does behind a writer who then gives up. */
    flr_lock_blocking_(lock, true, FLR_NO_CALLER);
    flr_lock_shared_tried(lock, true);
    flood_with_text(FLR_MIB);
}

TEST(test_a_wait_that_ends_in_an_inner_hold_is_not_carried_as_open)
{
    host_run(wait_for_a_lock_that_is_held_already, "BUFFER=256K EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_string_equal(lock_steps(), "announce shared.obtain ");
}

static void *end_while_holding(void *robust)
{
    REQUIRE(flr_mutex_lock(robust) == 0);
    return NULL;
}

static void abandon_a_robust_mutex(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutex_t robust;
    start_recording();
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    pthread_join(start_thread(end_while_holding, (uintptr_t)&robust), NULL);
    REQUIRE(flr_mutex_lock(&robust) == EOWNERDEAD && flr_mutex_unlock(&robust) == 0);
    REQUIRE(flr_mutex_lock(&robust) == ENOTRECOVERABLE &&
            flr_mutex_lock(&robust) == ENOTRECOVERABLE);
}

TEST(test_an_unrecoverable_mutex_is_refused_each_time_without_a_wait)
{
    host_run(abandon_a_robust_mutex, "EXIT_DUMP=exit.jsonl");
    load_dump("exit.jsonl");
    assert_int_equal(count_rows("lock.obtain", NULL), 2);
    assert_int_equal(count_rows("lock.wait", NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_the_inner_acquisitions_of_a_recursive_lock_are_no_anomalies),
        HOST_TEST(
            test_a_call_that_fails_at_once_leaves_no_wait_and_a_thread_that_blocks_on_itself_does),
        HOST_TEST(test_a_lock_released_by_another_thread_is_not_then_taken_for_recursive),
        HOST_TEST(
            test_of_hand_overs_retried_or_abandoned_waits_and_terminated_holds_one_release_is_carried),
        HOST_TEST(test_lock_calls_from_a_signal_handler_are_kept_or_counted),
        HOST_TEST(test_under_contention_holds_never_overlap_and_none_is_carried_once_released),
        HOST_TEST(test_zones_and_holds_follow_a_fiber_across_threads_and_leave_no_phantoms),
        HOST_TEST(test_a_wait_that_ends_in_an_inner_hold_is_not_carried_as_open),
        HOST_TEST(test_an_unrecoverable_mutex_is_refused_each_time_without_a_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
