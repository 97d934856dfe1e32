/* life_test.c: things that hosts do, none of which may go differently because of the recorder. */
#include "tests/support/dump.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DONE,
    PEAK_KIB
};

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
        SKIP("close_range needs Linux 5.9");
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
    pthread_attr_t small_stacks;
    pthread_attr_init(&small_stacks);
    pthread_attr_setstacksize(&small_stacks, 256 * 1024);
    pthread_setattr_default_np(&small_stacks);
    long before = peak_kib();
    REQUIRE(mlockall(MCL_FUTURE) == 0);
    start_recording();
    REQUIRE(flr_dump("a.jsonl") == 0);
    shared[PEAK_KIB] = (uint64_t)(peak_kib() - before);
}

TEST(test_a_start_and_a_dump_under_mlockall_touch_only_what_they_need)
{
    SKIP_IF_SANITIZED("sanitizers ignore mlockall");
    if (geteuid() != 0) {
        SKIP("locking that much memory takes root");
    }
    host_run(dump_with_memory_locked, "");
    assert_in_range(shared[PEAK_KIB], 0, 16 * 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_our_threads_take_no_signals_and_do_not_keep_the_host_alive),
        HOST_TEST(test_a_background_dump_survives_the_host_reusing_every_descriptor),
        HOST_TEST(test_a_storm_of_triggers_gives_one_dump_and_does_not_hold_up_stop),
        HOST_TEST(test_a_start_and_a_dump_under_mlockall_touch_only_what_they_need),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
