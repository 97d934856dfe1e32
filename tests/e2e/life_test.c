/* life_test.c: things that hosts do, none of which may go differently because of the recorder. */
#include "tests/support/dump.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHILD,
    DONE,
    PEAK_KIB
};

static void reap(pid_t child)
{
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void fork_children(void)
{
    start_recording();
    flr_message("hello");
    FLR_ZONE("across the fork");
    for (int way = 0; way < 3; way++) {
        int status = 0;
        pid_t child = fork();
        if (child == 0) {
            record_zones(1000);
            if (way == 1) {
                start_recording();
                flr_message("the child's own");
                shared[CHILD] = (uint64_t)getpid();
            } else if (way == 2) {
                write_to_bad_address();
            }
            return;
        }
        REQUIRE(waitpid(child, &status, 0) == child && status == (way == 2 ? SIGSEGV : 0));
    }
    REQUIRE(count_files("regions/*") == 1);
}

TEST(test_a_forked_child_leaves_its_parents_recording_alone_and_can_start_its_own)
{
    char path[64];
    host_run(fork_children, "EXIT_DUMP=%p.jsonl");
    assert_int_equal(count_files("*.jsonl"), 2);
    assert_int_equal(count_files("regions/*"), 0);
    snprintf(path, sizeof path, "%d.jsonl", host.pid);
    load_dump(path);
    assert_int_equal(dump.recorded, 3);
    snprintf(path, sizeof path, "%lu.jsonl", shared[CHILD]);
    load_dump(path);
    assert_int_equal(dump.recorded, 1);
    assert_int_equal(only_row("message", "the child's own")->thread, shared[CHILD]);
}

static void *outlive_main(void *unused)
{
    pthread_setname_np(pthread_self(), "flightrec-host");
    sleep_ms(400);
    flr_message("last");
    return unused;
}

static void leave_by_pthread_exit(void)
{
    sigset_t set;
    int taken = 0;
    start_recording();
    sigemptyset(&set);
    sigaddset(&set, SIGABRT);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGABRT);
    sleep_ms(20);
    REQUIRE(sigwait(&set, &taken) == 0 && taken == SIGABRT);
    pthread_detach(start_thread(outlive_main, 0));
    pthread_exit(NULL);
}

TEST(test_our_threads_take_no_signals_and_do_not_keep_the_host_alive)
{
    host_run(leave_by_pthread_exit, "EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_int_equal(count_rows("message", "last"), 1);
}

static void record_a_zone(void)
{
    FLR_ZONE("in the child");
}

static void fork_in_other_ways(void)
{
    pthread_atfork(NULL, NULL, record_a_zone);
    start_recording();
    record_a_zone();
    for (int way = 0; way < 2; way++) {
        pid_t child = way == 0 ? fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        if (child == 0) {
            record_a_zone();
            flr_stop();
            _exit(0);
        }
        reap(child);
    }
}

TEST(test_a_child_may_record_before_our_fork_handler_has_run_or_with_none_run)
{
    host_run(fork_in_other_ways, "EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_int_equal(dump.recorded, 2);
}

static void record_first_in_a_vfork_child(void)
{
    start_recording();
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t child = vfork();
    if (child == 0) {
        flr_message("child");
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    reap(child);
    flr_message("parent");
}

TEST(test_a_vfork_child_does_not_claim_its_parents_track)
{
    host_run(record_first_in_a_vfork_child, "EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_int_equal(dump.recorded, 2);
    assert_int_equal(only_row("message", "parent")->thread, host.pid);
}

static void *fork_until_told(void *unused)
{
    while (!shared[DONE]) {
        pid_t child = fork();
        if (child == 0) {
            alarm(20);
            flr_stop();
            _exit(0);
        }
        shared[CHILD]++;
        reap(child);
    }
    return unused;
}

static void fork_during_start(void)
{
    pthread_t thread = start_thread(fork_until_told, 0);
    wait_until_at_least(&shared[CHILD], 1);
    start_recording();
    shared[DONE] = 1;
    pthread_join(thread, NULL);
}

TEST(test_a_child_forked_during_start_can_exit)
{
    for (int round = 0; round < 20; round++) {
        shared[CHILD] = shared[DONE] = 0;
        host_run(fork_during_start, "");
        assert_int_equal(count_files("regions/*"), 0);
    }
}

static void close_everything_during_a_dump(void)
{
    start_recording();
    record_zones(50000);
    flr_trigger("now");
    while (count_files(".flightrec*") + count_files("*.jsonl") == 0) {
    }
    for (int descriptor = 3; descriptor < 32; descriptor++) {
        dup2(open("hosts-own-file", O_WRONLY | O_CREAT, 0600), descriptor);
    }
    flr_stop();
    for (int descriptor = 3; descriptor < 32; descriptor++) {
        REQUIRE(lseek(descriptor, 0, SEEK_END) == 0);
    }
}

TEST(test_a_background_dump_survives_the_host_reusing_every_descriptor)
{
    if (syscall(SYS_close_range, 100000, 100000, 0) != 0) {
        skip(); /* Linux before 5.9 */
    }
    host_run(close_everything_during_a_dump, "");
    assert_has(command(0, "flightrec check ./*-trigger.jsonl"), "Grade: complete");
}

static void *trigger_forever(void *unused)
{
    while (!shared[DONE]) {
        flr_trigger("again");
    }
    return unused;
}

static void stop_in_a_storm_of_triggers(void)
{
    start_recording();
    for (int index = 0; index < 8; index++) {
        pthread_detach(start_thread(trigger_forever, 0));
    }
    wait_for_files("*-trigger.jsonl", 1);
    flr_stop();
    shared[DONE] = 1;
}

TEST(test_a_storm_of_triggers_gives_one_dump_and_does_not_hold_up_stop)
{
    host_run(stop_in_a_storm_of_triggers, "AFTER=1ms");
    assert_int_equal(count_files("*-trigger.jsonl"), 1);
    assert_int_equal(count_files("regions/*"), 0);
}

static long peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void dump_with_memory_locked(void)
{
    start_recording();
    long before = peak_kib();
    REQUIRE(mlockall(MCL_FUTURE) == 0 && flr_dump("a.jsonl") == 0);
    shared[PEAK_KIB] = (uint64_t)(peak_kib() - before);
}

TEST(test_a_dump_under_mlockall_touches_only_what_it_needs)
{
    if (geteuid() != 0 || SANITIZED) {
        skip(); /* locking that much takes root, and sanitizers ignore mlockall */
    }
    host_run(dump_with_memory_locked, "");
    assert_in_range(shared[PEAK_KIB], 0, 16 * 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_forked_child_leaves_its_parents_recording_alone_and_can_start_its_own),
        HOST_TEST(test_our_threads_take_no_signals_and_do_not_keep_the_host_alive),
        HOST_TEST(test_a_child_may_record_before_our_fork_handler_has_run_or_with_none_run),
        HOST_TEST(test_a_vfork_child_does_not_claim_its_parents_track),
        HOST_TEST(test_a_child_forked_during_start_can_exit),
        HOST_TEST(test_a_background_dump_survives_the_host_reusing_every_descriptor),
        HOST_TEST(test_a_storm_of_triggers_gives_one_dump_and_does_not_hold_up_stop),
        HOST_TEST(test_a_dump_under_mlockall_touches_only_what_it_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
