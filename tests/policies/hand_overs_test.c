/* hand_overs_test.c: a mutex that changed hands before the window is still known for a semaphore,
 * so a wait for it is no deadlock. */
#include "tests/support/dump.h"
#include "tests/support/stepped.h"

enum {
    LOCK = 1,
    OTHER_LOCK = 3
};

enum {
    PAST,
    IS_EVICTED,
    WAITERS
};

enum past {
    HANDED_OVER,
    HANDED_OVER_AND_TAKEN_AGAIN, /* in one pass, so the release is packed after the next hold */
    HANDED_TO_AN_EARLIER_TRACK,  /* the release is packed before its hold */
    NEVER_HANDED_OVER,
    HELD_BEFORE_THE_START,
    DESTROYED_SINCE,
    PASTS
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
    enum past past = (enum past)shared[PAST];
    start_stepped();
    FLR_LOG("has the first track");
    if (past != HELD_BEFORE_THE_START) {
        (past == HANDED_TO_AN_EARLIER_TRACK ? on_another_thread : on_this_thread)(obtain, LOCK);
    }
    bool is_own_release = past >= HANDED_TO_AN_EARLIER_TRACK && past != DESTROYED_SINCE;
    (is_own_release ? on_this_thread : on_another_thread)(release, LOCK);
    if (past == DESTROYED_SINCE) {
        wait_until_drained();
        flr_lock_terminate(LOCK);
    }
    if (past != HANDED_OVER_AND_TAKEN_AGAIN) {
        let_the_window_pass();
    }
    on_this_thread(obtain, LOCK);
    shared[WAITERS] = 0;
    start_thread(wait_with_the_other_lock, 0);
    wait_until_at_least(&shared[WAITERS], 1);
    flr_lock_waiting(OTHER_LOCK);
    let_the_window_pass();
}

static bool is_called_a_deadlock(const char *path)
{
    return strstr(command(0, "flightrec postmortem %s --format jsonl || true", path),
                  "\"kind\":\"deadlock\"") != NULL;
}

TEST(test_a_cycle_is_a_deadlock_unless_a_lock_in_it_changed_hands_however_long_ago)
{
    for (unsigned turn = 0; turn < 2 * PASTS; turn++) {
        shared[PAST] = turn / 2;
        shared[IS_EVICTED] = turn % 2;
        print_message("past %u, evicted %u\n", turn / 2, turn % 2);
        command(0, "rm -f a.flight");
        host_run(wait_in_a_cycle, "BUFFER=2M SWEEP=off EXIT_DUMP=a.flight");
        load_dump("a.flight");
        assert_int_equal(is_called_a_deadlock("a.flight"), shared[PAST] >= NEVER_HANDED_OVER);
        command(0, "flightrec export a.flight --last 1s -o slice%u.jsonl", turn);
        char slice[32];
        snprintf(slice, sizeof slice, "slice%u.jsonl", turn);
        assert_int_equal(is_called_a_deadlock(slice), shared[PAST] >= NEVER_HANDED_OVER);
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
