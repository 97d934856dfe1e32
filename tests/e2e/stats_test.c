/* stats_test.c: flr_stats, flr_thread_prepare, and the options that place and label a recording. */
#include "recorder/drain/drainer.h"
#include "runtime/base/clock.h"
#include "tests/support/drain.h"
#include "tests/support/dump.h"

#include <errno.h>
#include <glob.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DONE,
    EVENTS,
    EVICTED,
    OVERRUN,
    REFUSED
};

enum {
    SITES = 600,
    ROUNDS = 10
};

static flr_statistics statistics_now(void)
{
    flr_statistics statistics;
    REQUIRE(flr_stats(&statistics, NULL, 0) == 0);
    return statistics;
}

static void *say_three_things(void *unused)
{
    flr_thread_name("worker");
    record_zones(1);
    shared[DONE]++;
    wait_until_at_least(&shared[DONE], 2);
    return unused;
}

static void count_a_quiet_run(void)
{
    flr_statistics statistics = {.events = 1};
    flr_track_statistics rows[3] = {[1].thread = 7};
    REQUIRE(flr_stats(&statistics, rows, 3) == -ESRCH && statistics.events == 0);
    REQUIRE(flr_thread_prepare() == -ESRCH);
    start_recording();
    for (uint64_t events = 1; events <= 1000; events++) {
        flr_message("main");
        REQUIRE(statistics_now().events == events);
    }
    pthread_t worker = start_thread(say_three_things, 0);
    wait_until_at_least(&shared[DONE], 1);
    REQUIRE(flr_dump("a.jsonl") == 0 && flr_dump("missing/a.jsonl") == -ENOENT);
    REQUIRE(flr_stats(&statistics, rows, 1) == 0 && statistics.tracks == 2 && rows[1].thread == 7);
    REQUIRE(flr_stats(&statistics, rows, 3) == 0 && statistics.events == 1003);
    REQUIRE(rows[0].thread == (uint64_t)getpid() && rows[0].events == 1000 && !rows[0].name[0]);
    REQUIRE(rows[1].events == 3 && strcmp(rows[1].name, "worker") == 0 && !rows[1].prepared);
    REQUIRE(statistics.ring_bytes == rows[0].ring_bytes + 32 * 1024 && statistics.survives_kill);
    REQUIRE(statistics.dumps_written == 1 && statistics.dumps_failed == 1);
    REQUIRE(statistics.evicted + statistics.overrun + statistics.refused == 0);
    REQUIRE(statistics.held_ns > 0 && statistics.window_ns == 30 * FLR_NS_PER_S);
    shared[DONE]++;
    pthread_join(worker, NULL);
}

TEST(test_stats_count_every_event_at_once_and_give_a_row_for_each_track)
{
    host_run(count_a_quiet_run, "");
}

static void *record_and_end(void *unused)
{
    record_zones(100);
    return unused;
}

static void lose_events_in_every_way(void)
{
    start_recording();
    while (statistics_now().evicted == 0) {
        flood_with_text(4 * FLR_KIB);
    }
    flr_drainer_hold();
    record_zones(20000);
    pthread_join(start_thread(record_and_end, 0), NULL);
    flr_drainer_release();
    while (statistics_now().overrun == 0) {
        wait_until_drained();
    }
    wait_until_drained();
    flr_statistics statistics = statistics_now();
    REQUIRE(flr_dump("a.jsonl") == 0);
    REQUIRE(statistics.buffer_bytes == 256 * FLR_KIB);
    REQUIRE(statistics.buffer_used_bytes > 128 * FLR_KIB);
    shared[EVENTS] = statistics.events;
    shared[EVICTED] = statistics.evicted;
    shared[OVERRUN] = statistics.overrun;
    shared[REFUSED] = statistics.refused;
}

TEST(test_stats_agree_with_a_dumps_ledger_on_each_kind_of_loss)
{
    host_run(lose_events_in_every_way, "BUFFER=256K TRACK_MEMORY=32K WINDOW=1h");
    load_dump("a.jsonl");
    assert_int_equal(shared[EVENTS], dump.recorded);
    assert_int_equal(shared[OVERRUN], lost("overrun"));
    assert_int_equal(shared[REFUSED], 200);
    assert_int_equal(shared[REFUSED], lost("refused"));
    /* A dump also lets go of what other threads did before the newest evicted event. */
    assert_in_range(shared[EVICTED], 1, lost("evicted"));
}

static void *churn(void *unused)
{
    for (int round = 0; round < 300; round++) {
        pthread_join(start_thread(record_and_end, 0), NULL);
        record_zones(1000);
    }
    shared[DONE] = 1;
    return unused;
}

static void watch_stats_under_churn(void)
{
    start_recording();
    pthread_t thread = start_thread(churn, 0);
    for (flr_statistics last = {0}; !shared[DONE];) {
        flr_statistics next = statistics_now();
        REQUIRE(next.events >= last.events && next.evicted >= last.evicted);
        REQUIRE(next.overrun >= last.overrun && next.refused >= last.refused);
        last = next;
    }
    pthread_join(thread, NULL);
    REQUIRE(statistics_now().events == 300 * 2200);
}

TEST(test_counts_never_go_down_while_threads_come_and_go)
{
    host_run(watch_stats_under_churn, "BUFFER=256K");
}

static void die_at_any_system_call(void)
{
    struct sock_filter steps[] = {BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  &(struct sock_fprog){COUNT_OF(steps), steps}) == 0);
}

/* It can never end, since that takes a system call too. */
static void *record_with_no_system_call(void *unused)
{
    static flr_site sites[SITES];
    flr_message("before");
    REQUIRE(flr_thread_prepare() == 0 && flr_thread_prepare() == 0);
    die_at_any_system_call();
    flr_thread_name("prepared");
    flr_lock lock = FLR_LOCK_ANNOUNCE("lock");
    flr_fiber fiber = flr_fiber_create("fiber", 0);
    for (uint32_t index = 0; index < SITES; index++) {
        sites[index] = (flr_site){.name = "new site", .line = index};
        flr_zone_end(flr_zone_begin_at(&sites[index]));
    }
    for (int round = 0; round < ROUNDS; round++) {
        flr_fiber_enter(fiber);
        flr_lock_obtained(lock);
        FLR_LOG("round %d of %s", round, "many");
        record_zones(100000);
        flr_lock_released(lock);
        flr_fiber_leave(fiber);
        /* Only polling can drain this track. */
        for (const struct flr_track *track = &flr_attached.runtime->memory.tracks[1];
             track->drained < track->head;) {
        }
    }
    for (shared[DONE] = 1; shared[DONE];) {
    }
    return unused;
}

static void run_a_prepared_thread(void)
{
    flr_statistics statistics;
    flr_track_statistics row;
    start_recording();
    start_thread(record_with_no_system_call, 0);
    wait_until_at_least(&shared[DONE], 1);
    REQUIRE(flr_stats(&statistics, &row, 1) == 0 && row.prepared && row.ring_bytes == 8 * FLR_MIB);
    REQUIRE(flr_dump("a.flight") == 0);
    shared[EVENTS] = statistics.events;
}

TEST(test_a_prepared_thread_makes_no_system_call_and_loses_nothing)
{
    SKIP_IF_SANITIZED("a sanitizer makes system calls of its own");
    if (!flr_counter_is_trusted()) {
        SKIP("the kernel does not keep time with the counter, so a stamp may be a system call");
    }
    host_run(run_a_prepared_thread, "WINDOW=1h");
    assert_int_equal(shared[EVENTS], 4 + 2 * SITES + ROUNDS * 200005);
    assert_has(command(0, "flightrec check --require complete a.flight"), "Nothing was lost");
}

static void *prepare_and_end(void *expected_bytes)
{
    flr_statistics statistics;
    flr_track_statistics row;
    REQUIRE(flr_thread_prepare() == 0 && flr_stats(&statistics, &row, 1) == 0);
    REQUIRE(row.ring_bytes == (uintptr_t)expected_bytes && row.events == 0);
    return NULL;
}

static void prepare_with_little_memory(void)
{
    start_recording();
    pthread_join(start_thread(prepare_and_end, 512 * FLR_KIB), NULL);
    WAIT_UNTIL(statistics_now().tracks == 0);
    pthread_join(start_thread(prepare_and_end, 512 * FLR_KIB), NULL);
}

TEST(test_prepare_takes_the_largest_ring_that_fits_and_it_comes_back_when_the_thread_ends)
{
    host_run(prepare_with_little_memory, "TRACK_MEMORY=1M");
}

static void *hold_the_ring(void *unused)
{
    flr_message("holder");
    shared[DONE] = 1;
    wait_until_at_least(&shared[DONE], 2);
    record_zones(100);
    return unused;
}

static void take_over_a_used_ring(void)
{
    start_recording();
    pthread_t holder = start_thread(hold_the_ring, 0);
    wait_until_at_least(&shared[DONE], 1);
    flr_message("refused");
    shared[DONE] = 2;
    pthread_join(holder, NULL);
    WAIT_UNTIL(flr_thread_prepare() == 0);
    REQUIRE(flr_dump("a.jsonl") == 0);
}

TEST(test_what_an_earlier_thread_left_in_a_ring_is_not_credited_to_the_next)
{
    host_run(take_over_a_used_ring, "TRACK_MEMORY=32K");
    load_dump("a.jsonl");
    assert_int_equal(dump.recorded, 202);
    assert_grade("lossy");
}

static void start_with_tags(void)
{
    flr_options options = FLR_OPTIONS_INIT;
    options.tags = "zone=a, note = \"x=y\" ,zone=b,empty=";
    options.cpus = "1000-1023";
    REQUIRE(flr_start(&options) == 0);
}

TEST(test_tags_go_into_each_dump_and_cpus_that_cannot_be_used_are_passed_over)
{
    host_run(start_with_tags, "EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_has(dump.rows[0].line,
               "\"tags\":{\"note\":\"\\\"x=y\\\"\",\"zone\":\"b\",\"empty\":\"\"}");
    assert_int_equal(lines_saying("ignoring CPUS"), 1);
    assert_int_equal(count_rows("app.info", "flightrec: unavailable: cpus"), 1);
    const char *text = command(0, "flightrec check a.jsonl");
    assert_has(text, "Tags: empty=, note=\"x=y\", zone=b.");
    assert_has(text, "Unavailable: cpus (Invalid argument), so the recorder's threads run on any");
    host_run(start_with_tags, "EXIT_DUMP=a.jsonl TAGS=version=7");
    load_dump("a.jsonl");
    assert_has(dump.rows[0].line, "\"tags\":{\"version\":\"7\"}");
}

TEST(test_a_list_that_cannot_be_read_gets_one_line_that_names_it)
{
    static const char *const bad[] = {"TAGS=plain", "TAGS==x",  "TAGS=a=\xff", "TAGS=a=b,,c=d",
                                      "CPUS=1-0",   "CPUS=0,",  "CPUS=1024",   "CPUS=0.5",
                                      "CPUS=one",   "KEEP=0",   "KEEP=5,",     "KEEP=5,0",
                                      "KEEP=lots",  "KEEP=1G,5"};
    for (size_t index = 0; index < COUNT_OF(bad); index++) {
        host_run(start_recording, bad[index]);
        assert_int_equal(lines_saying(""), 1);
        assert_has(host.errors, bad[index]);
    }
}

static void check_our_threads(void)
{
    cpu_set_t before;
    cpu_set_t cpus;
    char list[16];
    glob_t tasks;
    int cpu = sched_getcpu();
    snprintf(list, sizeof list, "%d-%d", cpu, cpu);
    REQUIRE(sched_getaffinity(0, sizeof before, &before) == 0);
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}); /* where that is allowed */
    REQUIRE(flr_start(&(flr_options){.cpus = list}) == 0);
    REQUIRE(glob("/proc/self/task/*", 0, NULL, &tasks) == 0 && tasks.gl_pathc > 1);
    for (size_t index = 0; index < tasks.gl_pathc; index++) {
        pid_t thread = (pid_t)strtol(strrchr(tasks.gl_pathv[index], '/') + 1, NULL, 10);
        REQUIRE(sched_getaffinity(thread, sizeof cpus, &cpus) == 0);
        REQUIRE(thread == getpid() ? CPU_EQUAL(&cpus, &before)
                                   : CPU_COUNT(&cpus) == 1 && CPU_ISSET((size_t)cpu, &cpus) &&
                                         sched_getscheduler(thread) == SCHED_OTHER);
    }
    globfree(&tasks);
}

TEST(test_our_threads_run_on_the_cpus_given_and_never_at_real_time_priority)
{
    SKIP_IF_SANITIZED("ThreadSanitizer has a thread of its own");
    host_run(check_our_threads, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_stats_count_every_event_at_once_and_give_a_row_for_each_track),
        HOST_TEST(test_stats_agree_with_a_dumps_ledger_on_each_kind_of_loss),
        HOST_TEST(test_counts_never_go_down_while_threads_come_and_go),
        HOST_TEST(test_a_prepared_thread_makes_no_system_call_and_loses_nothing),
        HOST_TEST(
            test_prepare_takes_the_largest_ring_that_fits_and_it_comes_back_when_the_thread_ends),
        HOST_TEST(test_what_an_earlier_thread_left_in_a_ring_is_not_credited_to_the_next),
        HOST_TEST(test_tags_go_into_each_dump_and_cpus_that_cannot_be_used_are_passed_over),
        HOST_TEST(test_a_list_that_cannot_be_read_gets_one_line_that_names_it),
        HOST_TEST(test_our_threads_run_on_the_cpus_given_and_never_at_real_time_priority),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
