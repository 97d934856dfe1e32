/* ptrace_test.c: without perf, a running thread is stopped from outside, and cannot tell. */
#include "recorder/stacks/probe.h"
#include "tests/support/stepped.h"
#include "tests/sweep/support.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STAGE = FIRST_FREE,
    RESULT,
    BYTES = 4 << 20,
    FIRST_BYTES = 1000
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

/* Until its child has read a byte, the parent is in a wait that no stop ends. */
static void stop_a_thread_in_vfork(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PTRACER, getppid());
        close(ends[1]);
        if (syscall(SYS_clone, (long)CLONE_VFORK, 0L, 0L, 0L, 0L) == 0) {
            syscall(SYS_exit, syscall(SYS_read, (long)ends[0], &(char){0}, 1L));
        }
        _exit(0);
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", child);
    WAIT_UNTIL(file_has(path, "State:\tD"));
    static struct flr_probe probe;
    probe.task = (uint32_t)child;
    REQUIRE(flr_probe_by_ptrace.begin(&probe));
    REQUIRE(!flr_probe_by_ptrace.poll(&probe, &(struct flr_unwind_source){0}));
    flr_probe_by_ptrace.end(&probe);
    REQUIRE(file_has(path, "TracerPid:\t0\n"));
    int status = -1;
    REQUIRE(write(ends[1], "", 1) == 1 && waitpid(child, &status, 0) == child);
    shared[STAGE] = status == 0;
}

TEST(test_a_thread_that_does_not_stop_is_given_up_and_let_go)
{
    host_run(stop_a_thread_in_vfork, "");
    assert_int_equal(shared[STAGE], 1);
}

static int ends[2];
static uint8_t sent[BYTES];
static uint8_t received[BYTES];
static pid_t child;
static bool shares_descriptors;

static bool child_has(const char *name, const char *part)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", child, name);
    return file_has(path, part);
}

static void start_child(ssize_t (*call)(void))
{
    uint64_t seed = 1;
    for (size_t index = 0; index < BYTES; index++) {
        sent[index] = (uint8_t)random_next(&seed);
    }
    long flags = SIGCHLD | (shares_descriptors ? CLONE_FILES : 0);
    if ((child = (pid_t)syscall(SYS_clone, flags, 0L, 0L, 0L, 0L)) == 0) {
        prctl(PR_SET_PTRACER, getppid());
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        shared[RESULT] = (uint64_t)call();
        _exit(0);
    }
}

static bool try_to_stop_child(void)
{
    static struct flr_memory_reader reader;
    static struct flr_probe probe;
    probe.task = (uint32_t)child;
    REQUIRE(flr_memory_reader_open(&reader, probe.task) == 0 && flr_probe_by_ptrace.begin(&probe));
    bool is_taken =
        flr_probe_by_ptrace.poll(&probe, &(struct flr_unwind_source){.reader = &reader});
    flr_probe_by_ptrace.end(&probe);
    return is_taken;
}

/* The sweep stops only a thread that runs. This is one that has blocked a moment before. */
static void stop_child_in(ssize_t (*call)(void))
{
    start_child(call);
    WAIT_UNTIL(child_has("stat", ") S ") && try_to_stop_child());
}

static uint64_t result_of_child(void)
{
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    return shared[RESULT];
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
    stop_child_in(wait_in_epoll);
    REQUIRE(write(ends[1], "", 1) == 1 && result_of_child() == 1);
}

TEST(test_a_call_that_a_stop_has_interrupted_is_restarted)
{
    host_run(stop_a_wait, "");
}

#define PARTS(of)                                    \
    (struct iovec[])                                 \
    {                                                \
        {of, 10}, {NULL, 0}, {(of) + 10, BYTES / 2}, \
        {                                            \
            (of) + 10 + BYTES / 2, BYTES / 2 - 10    \
        }                                            \
    }

static ssize_t by_write(void)
{
    return write(ends[1], sent, BYTES);
}

static ssize_t by_writev(void)
{
    return writev(ends[1], PARTS(sent), 4);
}

static ssize_t by_send(void)
{
    return send(ends[1], sent, BYTES, MSG_NOSIGNAL);
}

static ssize_t by_sendmsg(void)
{
    return sendmsg(ends[1], &(struct msghdr){.msg_iov = PARTS(sent), .msg_iovlen = 4}, 0);
}

static void take_all_that_is_sent(void)
{
    close(ends[1]);
    size_t total = 0;
    for (ssize_t got = 0; (got = read(ends[0], received + total, BYTES - total)) > 0;) {
        total += (size_t)got;
    }
    REQUIRE(result_of_child() == total && memcmp(sent, received, total) == 0);
    close(ends[0]);
}

static void stop_each_way_of_sending(void)
{
    static ssize_t (*const ways[])(void) = {by_write, by_writev, by_send, by_sendmsg};
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        REQUIRE((way < 2 ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) == 0);
        stop_child_in(ways[way]);
        kill(child, SIGCHLD); /* ignored, and so no reason to end */
        take_all_that_is_sent();
        REQUIRE(shared[RESULT] == BYTES);
    }
}

TEST(test_a_write_that_a_stop_has_cut_short_still_writes_every_byte_once)
{
    host_run(stop_each_way_of_sending, "");
}

static void note_signal(int number)
{
    shared[STAGE] = (uint64_t)number;
}

static ssize_t by_write_with_a_handler(void)
{
    signal(SIGUSR1, note_signal);
    return by_write();
}

static void stop_and_signal_a_writer(void)
{
    REQUIRE(pipe(ends) == 0);
    stop_child_in(by_write_with_a_handler);
    kill(child, SIGUSR1);
    wait_until_at_least(&shared[RESULT], 1);
    take_all_that_is_sent();
    REQUIRE(shared[RESULT] < BYTES && shared[STAGE] == SIGUSR1);
}

TEST(test_a_signal_with_a_handler_still_ends_such_a_write_with_its_true_count)
{
    host_run(stop_and_signal_a_writer, "");
}

static ssize_t if_intact(ssize_t count)
{
    return count > 0 && memcmp(sent, received, (size_t)count) == 0 ? count : 0;
}

static ssize_t by_recv(void)
{
    return if_intact(recv(ends[0], received, BYTES, MSG_WAITALL));
}

static ssize_t by_recvmsg(void)
{
    return if_intact(recvmsg(ends[0], &(struct msghdr){.msg_iov = PARTS(received), .msg_iovlen = 4},
                             MSG_WAITALL));
}

static void stop_each_way_of_receiving(void)
{
    static ssize_t (*const ways[])(void) = {by_recv, by_recvmsg};
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
        start_child(ways[way]);
        REQUIRE(write(ends[1], sent, FIRST_BYTES) == FIRST_BYTES);
        WAIT_UNTIL(recv(ends[0], received, 1, MSG_PEEK | MSG_DONTWAIT) < 0 &&
                   child_has("stat", ") S ") && try_to_stop_child());
        close(ends[0]);
        REQUIRE(write(ends[1], sent + FIRST_BYTES, BYTES - FIRST_BYTES) > 0);
        REQUIRE(result_of_child() == BYTES);
        close(ends[1]);
    }
}

TEST(test_so_does_a_receive_that_waits_for_all_get_every_byte)
{
    host_run(stop_each_way_of_receiving, "");
}

static void give_the_descriptor_another_file(void)
{
    REQUIRE(pipe(ends) == 0);
    shares_descriptors = true;
    stop_child_in(by_writev);
    REQUIRE(read(ends[0], received, 1) == 1);
    WAIT_UNTIL(child_has("stat", ") S "));
    int other = open("other", O_WRONLY | O_CREAT, 0600);
    REQUIRE(dup2(other, ends[1]) == ends[1]);
    size_t total = 1;
    for (ssize_t got = 0; (got = read(ends[0], received, BYTES)) > 0;) {
        total += (size_t)got;
    }
    REQUIRE(result_of_child() == total && lseek(other, 0, SEEK_END) == 0);
}

TEST(test_the_rest_never_goes_to_a_file_that_has_taken_the_descriptors_number)
{
    host_run(give_the_descriptor_another_file, "");
}

static ssize_t sleep_in_a_sandbox(void)
{
    shared[STAGE] = filter_calls(SECCOMP_RET_KILL_PROCESS, (const int[]){SYS_sendto, -1});
    sleep_forever();
}

static void probe_a_sandboxed_child(void)
{
    static struct flr_probe probe;
    start_child(sleep_in_a_sandbox);
    wait_until_at_least(&shared[STAGE], 1);
    probe.task = (uint32_t)child;
    bool is_begun = flr_probe_by_ptrace.begin(&probe);
    REQUIRE(kill(child, SIGKILL) == 0 && !is_begun && errno == EPERM);
}

TEST(test_a_thread_whose_own_filter_may_kill_for_the_rest_of_a_transfer_is_not_stopped)
{
    skip_without_seccomp();
    host_run(probe_a_sandboxed_child, "");
}

static ssize_t error_of_receiving(void)
{
    close(ends[1]);
    ssize_t got = 0;
    while ((got = recv(ends[0], received, BYTES, MSG_WAITALL)) > 0) {
    }
    return got < 0 ? errno : 0;
}

/* To close a socket with unread data resets its peer. */
static void reset_a_stopped_receiver(void)
{
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(write(ends[0], "", 1) == 1 && write(ends[1], "", 1) == 1);
    stop_child_in(error_of_receiving);
    close(ends[1]);
    REQUIRE(result_of_child() == ECONNRESET);
}

TEST(test_a_reset_that_comes_meanwhile_reaches_the_program)
{
    host_run(reset_a_stopped_receiver, "");
}

/* Returns how many calls were short. They never block, and take nearly all of its time. */
static ssize_t read_endless_sources(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    ssize_t short_calls = 0;
    while (shared[STAGE] == 0) {
        for (int turn = 0; turn < 20; turn++) {
            short_calls += read(zeros, received, BYTES) != BYTES;
        }
        short_calls += getrandom(received, BYTES / 4, 0) != BYTES / 4;
    }
    return short_calls;
}

static void stop_a_reader_often(void)
{
    start_child(read_endless_sources);
    for (int turn = 0; turn < 30; turn++) {
        WAIT_UNTIL(try_to_stop_child());
        sleep_ms(1);
    }
    shared[STAGE] = 1;
    REQUIRE(result_of_child() == 0);
}

TEST(test_long_reads_of_zeros_and_random_bytes_are_never_short)
{
    host_run(stop_a_reader_often, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_from_outside_without_perf_a_running_thread_is_stopped_for_a_moment),
        HOST_TEST(test_a_thread_that_does_not_stop_is_given_up_and_let_go),
        HOST_TEST(test_a_call_that_a_stop_has_interrupted_is_restarted),
        HOST_TEST(test_a_write_that_a_stop_has_cut_short_still_writes_every_byte_once),
        HOST_TEST(test_a_signal_with_a_handler_still_ends_such_a_write_with_its_true_count),
        HOST_TEST(test_so_does_a_receive_that_waits_for_all_get_every_byte),
        HOST_TEST(test_the_rest_never_goes_to_a_file_that_has_taken_the_descriptors_number),
        HOST_TEST(
            test_a_thread_whose_own_filter_may_kill_for_the_rest_of_a_transfer_is_not_stopped),
        HOST_TEST(test_a_reset_that_comes_meanwhile_reaches_the_program),
        HOST_TEST(test_long_reads_of_zeros_and_random_bytes_are_never_short)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
