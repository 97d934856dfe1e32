/* ptrace_test.c: without perf, a thread that spins is stopped from outside, and no other. */
#include "recorder/os/thread_state.h"
#include "recorder/stacks/interrupted_call.h"
#include "recorder/stacks/probe.h"
#include "tests/support/stepped.h"
#include "tests/sweep/support.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STAGE = FIRST_FREE,
    RESULT,
    BYTES = 64 << 20 /* so that one read of zeros outlasts the looks before a stop */
};

static void be_dumped_without_perf(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    start_stepped();
    start_blocked("sleeper", wait_for_good);
    struct named_thread spinner = start_named("spinner", spin);
    wait_until_at_least(&shared[TIMES_SPUN], 1);
    REQUIRE(filter_calls(SECCOMP_RET_ERRNO | EACCES, (const int[]){SYS_perf_event_open, -1}));
    char line[512];
    snprintf(line, sizeof line, FLR_BIN_DIR "/flightrec dump %d -o outside.jsonl", getpid());
    REQUIRE(system(line) == 0); /* NOLINT(cert-env33-c): the command is to inherit the filter */
    let_run(spinner, 1);
    _exit(0);
}

TEST(test_from_outside_without_perf_a_running_thread_is_stopped_for_a_moment)
{
    skip_without_seccomp();
    host_run(be_dumped_without_perf, "SWEEP=on");
    load_dump("outside.jsonl");
    assert_found("sleeper", "blocked");
    assert_true(has_frame(assert_found("spinner", "running"), shared[SPINNER_ADDRESS]));
}

static int ends[2];
static uint8_t bytes[BYTES];
static pid_t child;

static bool child_has(const char *name, const char *part)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", child, name);
    return file_has(path, part);
}

static uint64_t times_child_blocked(void)
{
    struct flr_task task = flr_task_of_process((uint32_t)child, (uint32_t)child);
    return flr_times_blocked(&task);
}

static void start_child(ssize_t (*work)(void))
{
    shared[STAGE] = 0;
    if ((child = fork()) == 0) {
        prctl(PR_SET_PTRACER, getppid());
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        shared[RESULT] = (uint64_t)work();
        _exit(0);
    }
}

static uint64_t result_of_child(void)
{
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    return shared[RESULT];
}

enum evidence {
    AS_IT_IS,
    /* As if the thread had spun until a moment ago, and had gone into its call only then. */
    MISLEADING
};

static bool try_to_stop_child(enum evidence evidence)
{
    static struct flr_memory_reader reader;
    static struct flr_probe probe;
    probe.task = (uint32_t)child;
    REQUIRE(flr_memory_reader_open(&reader, probe.task) == 0 && flr_probe_by_ptrace.begin(&probe));
    if (evidence == MISLEADING) {
        probe.spin.due_ns = flr_monotonic_ns();
        probe.spin.last.user--;
        probe.spin.chances = 0;
    }
    bool is_taken = false;
    WAIT_UNTIL((is_taken = flr_probe_by_ptrace.poll(
                    &probe, &(struct flr_unwind_source){.reader = &reader})) ||
               probe.spin.is_given_up);
    flr_probe_by_ptrace.end(&probe);
    flr_memory_reader_close(&reader);
    return is_taken;
}

/* Until its child has read a byte, the parent is in a wait that no stop ends. */
static ssize_t wait_in_vfork(void)
{
    close(ends[1]);
    if (syscall(SYS_clone, (long)CLONE_VFORK, 0L, 0L, 0L, 0L) == 0) {
        syscall(SYS_exit, syscall(SYS_read, (long)ends[0], &(char){0}, 1L));
    }
    return 1;
}

static void stop_a_thread_in_vfork(void)
{
    REQUIRE(pipe(ends) == 0);
    start_child(wait_in_vfork);
    WAIT_UNTIL(child_has("status", "State:\tD"));
    REQUIRE(!try_to_stop_child(MISLEADING));
    REQUIRE(child_has("status", "TracerPid:\t0\n"));
    REQUIRE(write(ends[1], "", 1) == 1 && result_of_child() == 1);
}

TEST(test_a_thread_that_does_not_stop_is_given_up_and_let_go)
{
    host_run(stop_a_thread_in_vfork, "");
}

static ssize_t send_in_a_sandbox(void)
{
    struct iovec parts[] = {{bytes, 10}, {bytes + 10, BYTES - 10}};
    REQUIRE(filter_calls(SECCOMP_RET_KILL_PROCESS, (const int[]){SYS_sendto, -1}));
    shared[STAGE] = 1;
    return sendmsg(ends[1], &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)}, 0);
}

static void look_at_a_sender(void)
{
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    start_child(send_in_a_sandbox);
    close(ends[1]);
    WAIT_UNTIL(shared[STAGE] == 1 && child_has("stat", ") S "));
    REQUIRE(!try_to_stop_child(AS_IT_IS));
    REQUIRE(recv(ends[0], bytes, BYTES, MSG_WAITALL) == BYTES && result_of_child() == BYTES);
}

TEST(test_a_thread_that_is_inside_a_call_is_not_stopped)
{
    skip_without_seccomp();
    host_run(look_at_a_sender, "");
}

static ssize_t spin_until_told(void)
{
    spin_until(&shared[STAGE]);
    return 0;
}

static ssize_t spin_and_write(void)
{
    int sink = open("/dev/null", O_WRONLY);
    while (shared[STAGE] == 0) {
        shared[RESULT] = (uint64_t)write(sink, "", 1);
        for (volatile int turn = 0; turn < 1000; turn++) {
        }
    }
    return 0;
}

static ssize_t spin_and_sleep(void)
{
    while (shared[STAGE] == 0) {
        shared[RESULT] = nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL) == 0;
        for (volatile int turn = 0; turn < 100000; turn++) {
        }
    }
    return 0;
}

static void look_at_each_kind_of_runner(void)
{
    static ssize_t (*const callers[])(void) = {spin_and_write, spin_and_sleep};
    for (size_t index = 0; index < COUNT_OF(callers); index++) {
        shared[RESULT] = 0;
        start_child(callers[index]);
        wait_until_at_least(&shared[RESULT], 1);
        for (int turn = 0; turn < 5; turn++) {
            REQUIRE(!try_to_stop_child(AS_IT_IS));
        }
        shared[STAGE] = 1;
        result_of_child();
    }
    start_child(spin_until_told);
    wait_until_at_least(&shared[TIMES_SPUN], 1);
    uint64_t times_blocked = times_child_blocked();
    WAIT_UNTIL(try_to_stop_child(AS_IT_IS));
    REQUIRE(times_child_blocked() > times_blocked && child_has("status", "TracerPid:\t0\n"));
    shared[STAGE] = 1;
    result_of_child();
}

TEST(test_nor_is_one_that_moves_data_or_blocks_now_and_then_but_one_that_only_spins_is)
{
    host_run(look_at_each_kind_of_runner, "");
}

static void skip_without_restarts(void)
{
    if (!FLR_CAN_RESTART_CALLS) {
        SKIP("only on x86-64 can a tracer restart a call");
    }
}

static ssize_t wait_in_epoll(void)
{
    int set = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event);
    return epoll_wait(set, &event, 1, -1);
}

static void stop_a_wait(void)
{
    REQUIRE(pipe(ends) == 0);
    start_child(wait_in_epoll);
    WAIT_UNTIL(child_has("stat", ") S ") && try_to_stop_child(MISLEADING));
    REQUIRE(write(ends[1], "", 1) == 1 && result_of_child() == 1);
}

TEST(test_a_wait_that_begins_just_before_a_stop_is_restarted)
{
    skip_without_restarts();
    host_run(stop_a_wait, "");
}

static bool reads_zeros;

/* Returns how many calls were short. They never block, and take nearly all of its time. */
static ssize_t read_an_endless_source(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    ssize_t short_calls = 0;
    while (shared[STAGE] == 0) {
        short_calls +=
            (reads_zeros ? read(zeros, bytes, BYTES) : getrandom(bytes, BYTES, 0)) != BYTES;
    }
    return short_calls;
}

static void stop_readers_often(void)
{
    for (int source = 0; source < 2; source++) {
        reads_zeros = source != 0;
        start_child(read_an_endless_source);
        for (int turn = 0; turn < 10; turn++) {
            WAIT_UNTIL(try_to_stop_child(MISLEADING));
            sleep_ms(1);
        }
        shared[STAGE] = 1;
        REQUIRE(result_of_child() == 0);
    }
}

TEST(test_so_is_a_long_read_of_zeros_or_random_bytes)
{
    skip_without_restarts();
    host_run(stop_readers_often, "");
}

static void look_at_a_reader_of_random_bytes(void)
{
    start_child(read_an_endless_source);
    for (int turn = 0; turn < 2; turn++) {
        try_to_stop_child(AS_IT_IS);
    }
    shared[STAGE] = 1;
    REQUIRE(result_of_child() == 0);
}

TEST(test_on_either_processor_a_thread_that_lives_in_such_reads_gets_every_byte)
{
    host_run(look_at_a_reader_of_random_bytes, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_from_outside_without_perf_a_running_thread_is_stopped_for_a_moment),
        HOST_TEST(test_a_thread_that_does_not_stop_is_given_up_and_let_go),
        HOST_TEST(test_a_thread_that_is_inside_a_call_is_not_stopped),
        HOST_TEST(
            test_nor_is_one_that_moves_data_or_blocks_now_and_then_but_one_that_only_spins_is),
        HOST_TEST(test_a_wait_that_begins_just_before_a_stop_is_restarted),
        HOST_TEST(test_so_is_a_long_read_of_zeros_or_random_bytes),
        HOST_TEST(test_on_either_processor_a_thread_that_lives_in_such_reads_gets_every_byte)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
