/* The sweep in a process that has given something up: it does no harm, and says what is missing. */
#include "recorder/os/own_stack.h"
#include "tests/support/stepped.h"
#include "tests/sweep/support.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdalign.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STAGE = FIRST_FREE,
    BARE_SIGNAL_BYTES,
    SAMPLE_BYTES
};

static struct named_thread start_spinner(void (*work)(void))
{
    struct named_thread spinner = start_named("spinner", work);
    wait_until_at_least(&shared[TIMES_SPUN], 1);
    return spinner;
}

static void dump_and_leave(void)
{
    REQUIRE(flr_dump("now.jsonl") == 0);
    _exit(0);
}

static void start_without_perf(void)
{
    REQUIRE(filter_calls(SECCOMP_RET_KILL_PROCESS,
                         (const int[]){SYS_perf_event_open, SYS_process_vm_readv, -1}));
    start_stepped();
}

static void spin_without_perf(void)
{
    start_without_perf();
    start_spinner(spin);
    dump_and_leave();
}

TEST(test_without_perf_a_running_thread_walks_its_own_stack)
{
    skip_without_seccomp();
    host_run(spin_without_perf, "SWEEP=on");
    load_dump("now.jsonl");
    assert_true(has_frame(assert_found("spinner", "running"), shared[SPINNER_ADDRESS]));
}

#define PAINT 0x5a

static alignas(64) uint8_t coroutine_stack[64 * FLR_KIB];

static void spin_for_good(void *unused)
{
    (void)unused;
    spin();
}

static void spin_in_a_coroutine(void)
{
    memset(coroutine_stack, PAINT, sizeof coroutine_stack);
    flr_call_on_stack(NULL, spin_for_good, coroutine_stack + sizeof coroutine_stack);
}

static size_t used_stack_bytes(void)
{
    size_t unused = 0;
    while (coroutine_stack[unused] == PAINT) {
        unused++;
    }
    return sizeof coroutine_stack - unused;
}

static void note_signal(int signal)
{
    shared[STAGE] = (uint64_t)signal;
}

static void sample_a_coroutine(void)
{
    start_without_perf();
    struct named_thread spinner = start_spinner(spin_in_a_coroutine);
    REQUIRE(signal(SIGWINCH, note_signal) != SIG_ERR &&
            pthread_kill(spinner.handle, SIGWINCH) == 0);
    wait_until_at_least(&shared[STAGE], 1);
    shared[BARE_SIGNAL_BYTES] = used_stack_bytes();
    REQUIRE(flr_dump("now.jsonl") == 0);
    shared[SAMPLE_BYTES] = used_stack_bytes();
    _exit(0);
}

TEST(test_a_sample_takes_hardly_more_of_the_threads_stack_than_any_signal)
{
    SKIP_IF_SANITIZED("their own frames come before a handler's");
    skip_without_seccomp();
    host_run(sample_a_coroutine, "SWEEP=on");
    load_dump("now.jsonl");
    assert_true(has_frame(state_of("spinner"), shared[SPINNER_ADDRESS]));
    assert_in_range(shared[SAMPLE_BYTES] - shared[BARE_SIGNAL_BYTES], 0, FLR_KIB);
}

static void leave_badly(int signal)
{
    _exit(signal);
}

static void spin_with_a_handler(void)
{
    signal(SIGURG, leave_badly);
    spin_without_perf();
}

static void spin_with_signals_blocked(void)
{
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    pthread_sigmask(SIG_BLOCK, &urgent, NULL);
    spin_without_perf();
}

static void assert_missing(const char *name, const char *why, const char *remedy)
{
    assert_string_equal(text_at(state_of(name), STATE "missing"), why);
    assert_string_equal(text_at(state_of(name), STATE "stack"), "");
    assert_has(text_at(row_with(SWEEP "threads"), SWEEP "reason"), remedy);
}

TEST(test_a_host_that_uses_or_blocks_the_signal_is_left_alone_and_the_dump_says_so)
{
    skip_without_seccomp();
    void (*const programs[])(void) = {spin_with_a_handler, spin_with_signals_blocked};
    for (size_t index = 0; index < COUNT_OF(programs); index++) {
        shared[TIMES_SPUN] = 0;
        host_run(programs[index], "SWEEP=on");
        load_dump("now.jsonl");
        assert_missing("spinner", "not_sampled", "SIGURG");
    }
}

static void sandbox_later(void)
{
    start_stepped();
    start_blocked("sleeper", wait_for_good);
    pass_time(MS(1000));
    REQUIRE(filter_calls(
        SECCOMP_RET_KILL_PROCESS,
        (const int[]){SYS_getdents64, SYS_pipe2, SYS_timer_create, SYS_perf_event_open, -1}));
    start_named("spinner", spin);
    pass_time(MS(2000));
    raise(SIGKILL);
}

TEST(test_a_filter_that_comes_later_ends_the_periodic_looks_and_not_the_host)
{
    skip_without_seccomp();
    host_run_to_signal(sandbox_later, "SWEEP=on", SIGKILL);
    command(0, "FLIGHTREC_REGION_DIR=regions flightrec recover -o dumps");
    load_dump("dumps/*");
    assert_found("sleeper", "blocked");
    assert_string_equal(text_at(row_with(SWEEP "threads"), SWEEP "missing"), "seccomp");
}

static void drop_privileges(void)
{
    REQUIRE(chmod(".", 0777) == 0);
    start_stepped();
    start_blocked("early", wait_for_good);
    pass_time(MS(1000));
    /* glibc's own call would signal every thread, and so wake them. */
    REQUIRE(geteuid() != 0 || syscall(SYS_setuid, 65534) == 0);
    REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
    start_blocked("late", wait_for_good);
    start_spinner(spin);
}

static void drop_privileges_and_dump(void)
{
    drop_privileges();
    dump_and_leave();
}

TEST(test_after_setuid_a_dump_keeps_what_is_known_and_says_what_is_missing)
{
    host_run(drop_privileges_and_dump, "SWEEP=on");
    load_dump("now.jsonl");
    assert_found("early", "blocked");
    assert_found("spinner", "running");
    assert_string_equal(text_at(state_of("late"), STATE "state"), "blocked");
    assert_missing("late", "not_dumpable", "PR_SET_DUMPABLE");
}

static void drop_privileges_and_crash(void)
{
    drop_privileges();
    write_to_bad_address();
}

/* A thread that returned from its interrupted call would end the process with a status. */
TEST(test_after_setuid_a_crash_still_has_every_stack_and_ends_as_it_would_have)
{
    host_run_to_signal(drop_privileges_and_crash, "SWEEP=on", SIGSEGV);
    load_crash_dump(SIGSEGV);
    assert_found("early", "blocked");
    assert_found("late", "blocked");
    assert_found("spinner", "running");
}

static void leave_at_any_signal(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    _exit(sigwaitinfo(&all, NULL));
}

static void crash_beside_a_signal_thread(void)
{
    drop_privileges();
    start_blocked("signals", leave_at_any_signal);
    write_to_bad_address();
}

TEST(test_a_thread_that_waits_for_any_signal_gets_none_from_a_crash_and_has_its_stack)
{
    host_run_to_signal(crash_beside_a_signal_thread, "SWEEP=on", SIGSEGV);
    load_crash_dump(SIGSEGV);
    assert_found("late", "blocked");
    assert_true(number_at(state_of("signals"), STATE "stack") != 0);
}

static void record_and_wait(void)
{
    flr_message("late");
    wait_for_good();
}

static void lose_proc(void)
{
    if (geteuid() != 0 && unshare(CLONE_NEWUSER) != 0) {
        _exit(77);
    }
    start_stepped();
    start_blocked("early", wait_for_good);
    pass_time(MS(1000));
    shared[STAGE] = start_blocked("late", record_and_wait).id;
    REQUIRE(chroot(".") == 0);
    pass_time(MS(1000));
    REQUIRE(flr_dump("/now.jsonl") == 0);
    _exit(0);
}

TEST(test_after_chroot_the_threads_that_are_known_keep_their_states)
{
    host_start(lose_proc, "SWEEP=on");
    host_wait();
    if (WIFEXITED(host.status) && WEXITSTATUS(host.status) == 77) {
        SKIP("chroot is not allowed");
    }
    assert_host_exited(0);
    load_dump("now.jsonl");
    assert_found("early", "blocked");
    assert_string_equal(text_at(row_with(SWEEP "threads"), SWEEP "missing"), "no_proc");
    size_t late = 0;
    FOR_EACH_ROW (row) {
        late += strstr(row->line, "\"state\":\"blocked\"") &&
                strstr(row->line, "\"missing\":\"no_proc\"") &&
                number_at(row, STATE "thread") == shared[STAGE];
    }
    assert_int_equal(late, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_without_perf_a_running_thread_walks_its_own_stack),
        HOST_TEST(test_a_host_that_uses_or_blocks_the_signal_is_left_alone_and_the_dump_says_so),
        HOST_TEST(test_a_filter_that_comes_later_ends_the_periodic_looks_and_not_the_host),
        HOST_TEST(test_after_setuid_a_dump_keeps_what_is_known_and_says_what_is_missing),
        HOST_TEST(test_after_setuid_a_crash_still_has_every_stack_and_ends_as_it_would_have),
        HOST_TEST(test_a_sample_takes_hardly_more_of_the_threads_stack_than_any_signal),
        HOST_TEST(test_a_thread_that_waits_for_any_signal_gets_none_from_a_crash_and_has_its_stack),
        HOST_TEST(test_after_chroot_the_threads_that_are_known_keep_their_states)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
