/* children_test.c: what a linked program's forked children inherit, and what their ends leave. */
#include "flightrec_pthread.h"
#include "tests/support/dump.h"
#include "tests/support/exit_statuses.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHILD,
    HOLDER,
    READY,
    EVENT_NS
};

static pid_t start_child(void (*program)(void))
{
    pid_t child = fork();
    if (child == 0) {
        program();
        _exit(0);
    }
    shared[CHILD] = (uint64_t)child;
    return child;
}

static void run_child(void (*program)(void))
{
    REQUIRE(waitpid(start_child(program), NULL, 0) > 0);
}

static void load_recovered(void)
{
    command(0, "FLIGHTREC_REGION_DIR=regions flightrec recover -o dumps");
    load_dump("dumps/*");
}

static void say_something(void)
{
    flr_message("child");
}

static void be_killed(void)
{
    say_something();
    raise(SIGKILL);
}

static void be_terminated(void)
{
    say_something();
    raise(SIGTERM);
}

static void become_another_program(void)
{
    say_something();
    execl("/bin/sleep", "sleep", "100", NULL);
}

static void end_children_in_every_way(void)
{
    start_recording();
    for (int round = 0; round < 40; round++) {
        run_child(round % 2 == 0 ? say_something : be_terminated);
    }
    pid_t replaced = start_child(become_another_program);
    char name[64];
    snprintf(name, sizeof name, "/proc/%d/comm", replaced);
    WAIT_UNTIL(file_has(name, "sleep"));
    run_child(be_killed);
    flr_stop();
    kill(replaced, SIGKILL);
}

TEST(test_a_killed_child_is_recovered_and_orderly_ends_leave_nothing)
{
    skip_without_exit_statuses();
    host_run(end_children_in_every_way, "");
    load_recovered();
    assert_int_equal(number_at(&dump.rows[0], "/flightrec/pid"), shared[CHILD]);
    assert_int_equal(count_rows("message", "child"), 1);
    assert_has(command(0, "flightrec postmortem dumps/*"), "Ended abruptly");
}

static void fork_many_workers(void)
{
    for (int round = 0; round < 100; round++) {
        run_child(say_something);
    }
}

/* The recording's first process ends at once, so that nobody sees how the workers end. */
static void leave_a_master_behind(void)
{
    start_recording();
    pid_t parent = getpid();
    if (fork() == 0) {
        WAIT_UNTIL(getppid() != parent);
        fork_many_workers();
        shared[READY] = 1;
        _exit(0);
    }
    syscall(SYS_exit_group, 0L); /* unseen too, as by daemon */
}

TEST(test_ends_that_nobody_saw_are_bounded_and_not_called_kills)
{
    host_run(leave_a_master_behind, "");
    wait_until_at_least(&shared[READY], 1);
    assert_in_range(count_files("regions/*"), 1, 40);
    assert_string_equal(
        command(0, "for region in regions/*; do flightrec postmortem $region | head -1; done | "
                   "cut -c1-12 | sort -u"),
        "Ended unseen\n");
}

static void kill_many_workers(void)
{
    start_recording();
    for (int round = 0; round < 60; round++) {
        run_child(be_killed);
    }
}

TEST(test_the_regions_of_killed_children_are_bounded)
{
    host_run(kill_many_workers, "");
    assert_in_range(count_files("regions/*"), 1, 40);
}

/* A trim would remove the file. */
static void end_children_beside_an_empty_region(void)
{
    start_recording();
    int file = creat("regions/flightrec-children_test-4194304-abcdef.region", 0600);
    REQUIRE(futimens(file, (struct timespec[2]){{0}}) == 0 && close(file) == 0);
    for (int round = 0; round < 17; round++) {
        run_child(say_something);
    }
}

TEST(test_children_whose_ends_are_seen_do_not_go_through_the_folder)
{
    skip_without_exit_statuses();
    host_run(end_children_beside_an_empty_region, "");
    assert_int_equal(count_files("regions/*-abcdef.region"), 1);
}

static void become_a_daemon(void)
{
    start_recording();
    flr_message("parent");
    REQUIRE(daemon(1, 1) == 0);
    be_killed();
}

TEST(test_a_killed_daemon_is_recovered_and_its_parent_is_not)
{
    host_run(become_a_daemon, "");
    WAIT_UNTIL(strstr(
        command(0,
                "FLIGHTREC_REGION_DIR=regions flightrec recover -o dumps; ls dumps 2>&1 || true"),
        "recovered."));
    load_dump("dumps/*");
    assert_int_equal(only_row("message", NULL), only_row("message", "child"));
    assert_int_equal(count_files("regions/*"), 0);
    assert_has(command(0, "flightrec postmortem dumps/*"), "Ended abruptly");
}

static void name_things_and_fork(void)
{
    start_recording();
    flr_thread_name("acceptor");
    flr_app_info("version 7");
    flr_app_info("version 7");
    flr_plot_configure("queue", NULL);
    flr_plot_configure("queue", &(flr_plot_style){.unit = "bytes"});
    flr_plot_configure("queue", NULL);
    flr_lock_name(FLR_LOCK_ANNOUNCE("table"), "customers");
    flr_lock_terminate(FLR_LOCK_ANNOUNCE("gone"));
    flr_fiber_create("reader", 0);
    flr_fiber_destroy(flr_fiber_create("gone", 0));
    if (fork() == 0) {
        run_child(be_killed);
        _exit(0);
    }
    wait(NULL);
}

TEST(test_a_grandchild_has_the_names_that_held_at_the_fork)
{
    host_run(name_things_and_fork, "");
    load_recovered();
    assert_int_equal(only_row("thread.name", "acceptor")->thread, shared[CHILD]);
    assert_int_equal(count_rows("app.info", "version 7"), 1);
    assert_int_equal(count_rows("plot.config", "queue"), 1);
    assert_false(file_has(only_file("dumps/*"), "\"plot_unit\":\"bytes\""));
    assert_int_equal(only_row("lock.announce", NULL), only_row("lock.announce", "table"));
    assert_int_equal(count_rows("lock.name", "customers"), 1);
    assert_int_equal(only_row("fiber.name", NULL), only_row("fiber.name", "reader"));
}

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t of_the_handlers = PTHREAD_MUTEX_INITIALIZER;

static void *hold_the_cache(void *unused)
{
    (void)unused;
    flr_mutex_lock(&cache);
    shared[HOLDER] = (uint64_t)gettid();
    sleep_forever();
}

static void lock_for_fork(void)
{
    flr_mutex_lock(&of_the_handlers);
}

static void unlock_after_fork(void)
{
    flr_mutex_unlock(&of_the_handlers);
}

static void fork_with_locks_held(void)
{
    pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
    start_recording();
    start_thread(hold_the_cache, 0);
    wait_until_at_least(&shared[HOLDER], 1);
    flr_mutex_lock(&own);
    run_child(be_killed);
    flr_stop();
    _exit(0);
}

TEST(test_a_child_has_the_locks_that_were_held_at_the_fork_each_by_its_thread)
{
    host_run(fork_with_locks_held, "");
    load_recovered();
    assert_int_equal(count_rows("lock.obtain", NULL), 2);
    FOR_EACH_ROW (row) {
        if (is_kind(row, "lock.obtain")) {
            assert_int_equal(row->thread, shared[row->id == (uintptr_t)&cache ? HOLDER : CHILD]);
        }
    }
}

static uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void say_something_and_idle(void)
{
    say_something();
    shared[READY] = 1;
    sleep_forever();
}

static void dump_a_silent_child(void)
{
    start_recording();
    pid_t child = start_child(say_something_and_idle);
    wait_until_at_least(&shared[READY], 1);
    sleep_ms(50);
    shared[EVENT_NS] = monotonic_ns();
    command(0, "FLIGHTREC_REGION_DIR=regions flightrec dump %d -o child.jsonl", child);
    kill(child, SIGKILL);
}

TEST(test_a_silent_childs_dump_has_the_time_at_which_it_was_made_and_the_modules)
{
    host_run(dump_a_silent_child, "");
    load_dump("child.jsonl");
    assert_in_range(only_row("app.info", "flightrec: the recorder's counters")->time_ns,
                    shared[EVENT_NS], monotonic_ns());
    assert_true(file_has("child.jsonl", "libc.so"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_killed_child_is_recovered_and_orderly_ends_leave_nothing),
        HOST_TEST(test_ends_that_nobody_saw_are_bounded_and_not_called_kills),
        HOST_TEST(test_the_regions_of_killed_children_are_bounded),
        HOST_TEST(test_children_whose_ends_are_seen_do_not_go_through_the_folder),
        HOST_TEST(test_a_killed_daemon_is_recovered_and_its_parent_is_not),
        HOST_TEST(test_a_grandchild_has_the_names_that_held_at_the_fork),
        HOST_TEST(test_a_child_has_the_locks_that_were_held_at_the_fork_each_by_its_thread),
        HOST_TEST(test_a_silent_childs_dump_has_the_time_at_which_it_was_made_and_the_modules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
