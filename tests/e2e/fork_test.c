/* fork_test.c: a forked child leaves its parent's recording alone, and has one of its own. */
#include "tests/support/dump.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHILD,
    DONE,
    PARENTS_EVENTS,
    FIRST_CRASHER
};

enum {
    FORKS = SANITIZED ? 100 : 1000,
    CHILDS_THREADS = 4,
    CHILDS_ZONES = 20000
};

enum ending {
    BY_EXIT,
    BY_UNDERSCORE_EXIT,
    BY_EXEC,
    AFTER_RECORDING,
    BY_CRASH,
    ENDINGS
};

static void reap(pid_t child)
{
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void in_child(void (*program)(void))
{
    pid_t child = fork();
    if (child == 0) {
        shared[CHILD] = (uint64_t)getpid();
        program();
        exit(0);
    }
    reap(child);
}

static void load_childs_dump(const char *ending)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%s%lu%s", *ending == '-' ? "fork_test-" : "", shared[CHILD],
             ending);
    load_dump(pattern);
    assert_int_equal(number_at(&dump.rows[0], "/flightrec/pid"), shared[CHILD]);
}

static void *record_until_told(void *unused)
{
    for (; !shared[DONE]; sleep_ms(1)) {
        flr_message("parent");
        shared[PARENTS_EVENTS]++;
    }
    return unused;
}

static void *dump_until_told(void *unused)
{
    for (; !shared[DONE]; sleep_ms(2)) {
        REQUIRE(flr_dump("parent.flight") == 0);
    }
    return unused;
}

static _Noreturn void end_child(enum ending ending)
{
    alarm(50);
    if (ending == AFTER_RECORDING || ending == BY_CRASH) {
        flr_plot_int("child", getpid());
    }
    if (ending == BY_EXEC) {
        execl("/bin/true", "true", NULL);
    } else if (ending == BY_CRASH) {
        write_to_bad_address();
    } else if (ending != BY_UNDERSCORE_EXIT && !SANITIZED) {
        exit(0); /* LeakSanitizer would look for the parent's threads */
    }
    _exit(ending == BY_EXEC);
}

static void fork_many_times(void)
{
    start_recording();
    pthread_t threads[] = {start_thread(record_until_told, 0), start_thread(record_until_told, 0),
                           start_thread(dump_until_told, 0)};
    for (int index = 0; index < FORKS; index++) {
        int status = 0;
        pid_t child = fork();
        if (child == 0) {
            end_child((enum ending)(index % ENDINGS));
        }
        REQUIRE(waitpid(child, &status, 0) == child);
        REQUIRE(status == (index % ENDINGS == BY_CRASH ? SIGSEGV : 0));
        shared[FIRST_CRASHER + index / ENDINGS] = (uint64_t)child;
    }
    shared[DONE] = 1;
    for (size_t index = 0; index < COUNT_OF(threads); index++) {
        pthread_join(threads[index], NULL);
    }
    REQUIRE(count_files("regions/*") == 1);
}

TEST(test_a_thousand_forks_beside_recording_and_dumps_each_end_as_they_should)
{
    host_run(fork_many_times, "EXIT_DUMP=parent.jsonl KEEP=all WINDOW=1h");
    assert_int_equal(count_files("regions/*") + count_files(".flightrec*"), 0);
    assert_int_equal(count_files("*-crash.jsonl"), FORKS / ENDINGS);
    assert_int_equal(count_files("*"), FORKS / ENDINGS + 3);
    load_dump("parent.jsonl");
    assert_int_equal(dump.recorded, shared[PARENTS_EVENTS]);
    assert_int_equal(count_rows("message", "parent"), shared[PARENTS_EVENTS]);
    assert_int_equal(number_at(&dump.rows[0], "/flightrec/pid"), host.pid);
    for (int index = 0; index < FORKS / ENDINGS; index += 10) {
        shared[CHILD] = shared[FIRST_CRASHER + index];
        load_childs_dump("-*-crash.jsonl");
        assert_int_equal(dump.recorded, 1);
        assert_int_equal(only_row("plot", "child")->thread, shared[CHILD]);
    }
}

static void *record_many_zones(void *unused)
{
    wait_until_at_least(&shared[DONE], 1);
    record_zones(CHILDS_ZONES);
    return unused;
}

static void record_on_several_threads(void)
{
    pthread_t threads[CHILDS_THREADS];
    for (size_t index = 0; index < CHILDS_THREADS; index++) {
        threads[index] = start_thread(record_many_zones, 0);
    }
    shared[DONE] = 1;
    for (size_t index = 0; index < CHILDS_THREADS; index++) {
        pthread_join(threads[index], NULL);
    }
}

static void record_with_one_thread(void)
{
    flr_statistics statistics;
    errno = EDOM;
    REQUIRE(flr_is_recording());
    record_zones(10 * CHILDS_ZONES);
    REQUIRE(errno == EDOM && flr_thread_prepare() == -ENOTSUP);
    REQUIRE(flr_stats(&statistics, NULL, 0) == 0 && statistics.survives_kill);
    REQUIRE(statistics.ring_bytes == 32 * 1024);
    REQUIRE(count_files("/proc/self/task/*") == 1 && count_files("regions/*") == 2);
}

static void (*childs_program)(void);

static void fork_one_child(void)
{
    start_recording();
    flr_message("parent");
    FLR_ZONE("across the fork");
    in_child(childs_program);
}

static void run_child(void (*program)(void), const char *settings)
{
    childs_program = program;
    host_run(fork_one_child, settings);
    assert_int_equal(count_files("regions/*"), 0);
}

TEST(test_a_child_records_from_its_first_event_with_no_thread_and_loses_nothing)
{
    run_child(record_with_one_thread, "EXIT_DUMP=%p.flight TAGS=a=b");
    load_childs_dump(".flight");
    assert_int_equal(dump.recorded, 20 * CHILDS_ZONES);
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/region"), "file");
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/tags/a"), "b");
    assert_grade("complete");
}

TEST(test_threads_that_race_to_a_childs_first_event_are_all_recorded)
{
    run_child(record_on_several_threads, "EXIT_DUMP=%p.flight");
    load_childs_dump(".flight");
    assert_int_equal(dump.recorded, 2 * CHILDS_THREADS * CHILDS_ZONES);
    assert_int_equal(lost("refused"), 0);
}

static void ask_for_dumps(void)
{
    static char small_stack[16 * 1024];
    REQUIRE(SANITIZED || sigaltstack(&(stack_t){small_stack, 0, sizeof small_stack}, NULL) == 0);
    flr_message("child");
    raise(SIGUSR2);
    flr_trigger("why");
    flr_trigger("too soon");
    REQUIRE(flr_dump(NULL) == 0);
}

TEST(test_a_child_dumps_when_asked_and_never_writes_its_parents_exit_dump_or_stream)
{
    run_child(ask_for_dumps, "EXIT_DUMP=exit.jsonl STREAM=stream.jsonl");
    static const char *const endings[] = {"-*-signal.jsonl", "-*-trigger.jsonl", "-*-api.jsonl"};
    for (size_t index = 0; index < COUNT_OF(endings); index++) {
        load_childs_dump(endings[index]);
        assert_int_equal(count_rows("message", NULL), 1);
        assert_int_equal(count_rows("message", "child"), 1);
    }
    assert_int_equal(count_files("*.jsonl"), 5);
    load_dump("stream.jsonl");
    assert_int_equal(dump.recorded, 3);
}

static void start_anew(void)
{
    flr_message("before");
    start_recording();
    flr_message("after");
    REQUIRE(count_files("regions/*") == 2 && flr_thread_prepare() == 0);
}

TEST(test_start_in_a_child_begins_a_recording_with_a_region_file)
{
    run_child(start_anew, "EXIT_DUMP=%p.jsonl");
    load_childs_dump(".jsonl");
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/region"), "file");
    assert_int_equal(only_row("message", NULL), only_row("message", "after"));
}

static void say_grandchild(void)
{
    flr_message("grandchild");
}

static void fork_again_before_and_after_recording(void)
{
    in_child(say_grandchild);
    flr_message("child");
    in_child(say_grandchild);
}

TEST(test_a_grandchild_has_a_recording_of_its_own_too)
{
    run_child(fork_again_before_and_after_recording, "EXIT_DUMP=%p.jsonl");
    assert_int_equal(count_files("*.jsonl"), 4);
    load_childs_dump(".jsonl");
    assert_int_equal(only_row("message", NULL), only_row("message", "grandchild"));
}

static void stop_at_once(void)
{
    struct sigaction action;
    flr_stop();
    flr_message("unheard");
    REQUIRE(!flr_is_recording() && flr_dump(NULL) == -ESRCH);
    REQUIRE(sigaction(SIGSEGV, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    REQUIRE(sigaction(SIGUSR2, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
}

TEST(test_stop_in_a_child_gives_the_signals_back_and_records_nothing)
{
    run_child(stop_at_once, "EXIT_DUMP=%p.jsonl");
    assert_int_equal(count_files("*.jsonl"), 1);
}

static volatile sig_atomic_t is_grandchild;

static void fork_in_a_handler(int signal)
{
    (void)signal;
    pid_t child = fork();
    is_grandchild = child == 0;
    if (child != 0) {
        reap(child);
        shared[DONE]++;
        ualarm(300, 0);
    }
}

static void record_while_a_handler_forks(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_in_a_handler}, NULL);
    record_zones(1);
    ualarm(300, 0);
    while (shared[DONE] < 200 && !is_grandchild) {
        record_zones(1);
    }
    signal(SIGALRM, SIG_IGN);
    flr_stop(); /* or before Linux 6.15 its region would stay */
    _exit(0);
}

static void flood(int number)
{
    (void)number;
    while (shared[SHARED_COUNT - 1] < 300) {
        record_zones(10000);
    }
}

static void *keep_setting_ids(void *unused)
{
    while (setgid(getgid()) == 0 && ++shared[SHARED_COUNT - 1] < 300) {
        sleep_ms(1);
    }
    return unused;
}

static void drain_on_the_alternate_stack(void)
{
    static char stack[256 * 1024];
    record_zones(1);
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = flood, .sa_flags = SA_ONSTACK}, NULL);
    pthread_t thread = start_thread(keep_setting_ids, 0);
    raise(SIGUSR1);
    pthread_join(thread, NULL);
}

TEST(test_a_handler_on_the_alternate_stack_may_drain_while_another_thread_sets_ids)
{
    run_child(drain_on_the_alternate_stack, "");
}

TEST(test_a_handler_may_fork_while_its_thread_records_or_drains)
{
    run_child(record_while_a_handler_forks, "");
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_thousand_forks_beside_recording_and_dumps_each_end_as_they_should),
        HOST_TEST(test_a_child_records_from_its_first_event_with_no_thread_and_loses_nothing),
        HOST_TEST(test_threads_that_race_to_a_childs_first_event_are_all_recorded),
        HOST_TEST(test_a_child_dumps_when_asked_and_never_writes_its_parents_exit_dump_or_stream),
        HOST_TEST(test_start_in_a_child_begins_a_recording_with_a_region_file),
        HOST_TEST(test_a_grandchild_has_a_recording_of_its_own_too),
        HOST_TEST(test_stop_in_a_child_gives_the_signals_back_and_records_nothing),
        HOST_TEST(test_a_handler_on_the_alternate_stack_may_drain_while_another_thread_sets_ids),
        HOST_TEST(test_a_handler_may_fork_while_its_thread_records_or_drains),
        HOST_TEST(test_a_child_may_record_before_our_fork_handler_has_run_or_with_none_run),
        HOST_TEST(test_a_vfork_child_does_not_claim_its_parents_track),
        HOST_TEST(test_a_child_forked_during_start_can_exit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
