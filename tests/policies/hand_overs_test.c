/* hand_overs_test.c: a mutex that changed hands before the window is still known for a semaphore,
 * so a wait for it is no deadlock. */
#include "flightrec_pthread.h"
#include "tests/support/dump.h"
#include "tests/support/stepped.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

#define LOCK FLR_LOCK_AT(&mutex)
#define OTHER_LOCK 3

enum {
    PAST,
    IS_EVICTED,
    WAITERS
};

static void *obtain(void *lock)
{
    flr_lock_obtained((uintptr_t)lock);
    step_clock(1000);
    return NULL;
}

static void *release(void *lock)
{
    flr_lock_released((uintptr_t)lock);
    step_clock(1000);
    return NULL;
}

static void on_this_thread(void *(*step)(void *), flr_lock lock)
{
    step((void *)(uintptr_t)lock);
}

static void on_another_thread(void *(*step)(void *), flr_lock lock)
{
    pthread_join(start_thread(step, lock), NULL);
}

static void let_the_window_pass(void)
{
    wait_until_drained();
    pass_time(MS(40000));
    flood_with_text(shared[IS_EVICTED] ? 3 * FLR_MIB : 0);
}

/* In one pass with what follows, so the release is packed after the next hold. */
static void hand_over_just_now(void)
{
    on_this_thread(obtain, LOCK);
    on_another_thread(release, LOCK);
}

static void hand_over(void)
{
    hand_over_just_now();
    let_the_window_pass();
}

/* The release is packed before its hold. */
static void hand_to_an_earlier_track(void)
{
    on_another_thread(obtain, LOCK);
    on_this_thread(release, LOCK);
    let_the_window_pass();
}

/* Only a thread's own release stamps a mutex, so this one is reported as new in each order. */
static void hand_over_and_take_another(void)
{
    flr_mutex_lock(&mutex);
    step_clock(1000);
    on_another_thread(release, LOCK);
    wait_until_drained();
    on_this_thread(obtain, OTHER_LOCK);
    on_this_thread(release, OTHER_LOCK);
    let_the_window_pass();
}

static void never_hand_over(void)
{
    on_this_thread(obtain, LOCK);
    on_this_thread(release, LOCK);
    let_the_window_pass();
}

static void hold_before_the_start(void)
{
    on_this_thread(release, LOCK);
    let_the_window_pass();
}

/* As a mutex that checks for errors allows. */
static void release_twice(void)
{
    on_this_thread(obtain, LOCK);
    wait_until_drained();
    on_this_thread(release, LOCK);
    on_this_thread(release, LOCK);
    let_the_window_pass();
}

static void hand_over_and_destroy(void)
{
    hand_over_just_now();
    wait_until_drained();
    flr_lock_terminate(LOCK);
    let_the_window_pass();
}

/* The lock's end is packed before the hand-over. */
static void destroy_on_an_earlier_track(void)
{
    on_another_thread(obtain, LOCK);
    on_another_thread(release, LOCK);
    flr_lock_terminate(LOCK);
    let_the_window_pass();
}

static void hand_over_and_announce_another(void)
{
    hand_over();
    FLR_MUTEX_ANNOUNCE(&mutex, "another");
    step_clock(1000);
}

static const struct {
    void (*live)(void);
    bool is_deadlock;
} pasts[] = {{hand_over, false},
             {hand_over_just_now, false},
             {hand_to_an_earlier_track, false},
             {hand_over_and_take_another, false},
             {never_hand_over, true},
             {hold_before_the_start, true},
             {release_twice, true},
             {hand_over_and_destroy, true},
             {destroy_on_an_earlier_track, true},
             {hand_over_and_announce_another, true}};

static void *wait_with_the_other_lock(void *unused)
{
    (void)unused;
    flr_lock_obtained(OTHER_LOCK);
    flr_lock_waiting(LOCK);
    shared[WAITERS]++;
    sleep_forever();
}

static void wait_in_a_cycle(void)
{
    start_stepped();
    FLR_LOG("has the first track");
    pasts[shared[PAST]].live();
    on_this_thread(obtain, LOCK);
    shared[WAITERS] = 0;
    start_thread(wait_with_the_other_lock, 0);
    wait_until_at_least(&shared[WAITERS], 1);
    flr_lock_waiting(OTHER_LOCK);
}

static void wait_in_a_cycle_briefly(void)
{
    wait_in_a_cycle();
    wait_until_drained();
    pass_time(MS(5000));
}

static void wait_in_a_cycle_for_long(void)
{
    wait_in_a_cycle();
    let_the_window_pass();
}

static bool is_called_a_deadlock(const char *path)
{
    return strstr(command(0, "flightrec postmortem %s --format jsonl || true", path),
                  "\"kind\":\"deadlock\"") != NULL;
}

TEST(test_a_cycle_is_a_deadlock_unless_a_lock_in_it_changed_hands_however_long_ago)
{
    for (unsigned turn = 0; turn < 4 * sizeof pasts / sizeof *pasts; turn++) {
        shared[PAST] = turn / 4;
        shared[IS_EVICTED] = turn % 2;
        bool is_brief = turn % 4 >= 2;
        print_message("past %u, evicted %u, brief %d\n", turn / 4, turn % 2, is_brief);
        command(0, "rm -f a.flight slice.jsonl");
        host_run(is_brief ? wait_in_a_cycle_briefly : wait_in_a_cycle_for_long,
                 "BUFFER=2M SWEEP=off EXIT_DUMP=a.flight");
        load_dump("a.flight");
        assert_int_equal(is_called_a_deadlock("a.flight"), pasts[turn / 4].is_deadlock);
        command(0, "flightrec export a.flight --last 1s -o slice.jsonl");
        assert_int_equal(is_called_a_deadlock("slice.jsonl"), pasts[turn / 4].is_deadlock);
    }
}

static void hand_over_many_locks(void)
{
    start_stepped();
    flr_zone outer = FLR_ZONE_BEGIN("outer");
    for (flr_lock lock = 1; lock <= 1000; lock++) {
        on_this_thread(obtain, lock);
        on_another_thread(release, lock);
        wait_until_drained();
    }
    let_the_window_pass();
    flr_zone_end(outer);
}

TEST(test_of_many_such_locks_only_the_latest_are_carried)
{
    shared[IS_EVICTED] = true;
    host_run(hand_over_many_locks, "BUFFER=2M SWEEP=off EXIT_DUMP=a.flight");
    load_dump("a.flight");
    assert_in_range(count_rows("lock.release", NULL), 64, 128);
    FOR_EACH_ROW (row) {
        assert_true(!is_kind(row, "lock.release") || row->id > 1000 - 128);
    }
    assert_true(only_row("zone.begin", "outer")->carried);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_cycle_is_a_deadlock_unless_a_lock_in_it_changed_hands_however_long_ago),
        HOST_TEST(test_of_many_such_locks_only_the_latest_are_carried),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
