/* surroundings_test.c: files and system calls that the recorder cannot have. */
#include "tests/support/drain.h"
#include "tests/support/dump.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_close_range
#define SYS_close_range (-1) /* the recorder's crash handler does without it too */
#endif

enum {
    UNAVAILABLE,
    SHORT_WRITES
};

static void give_up_unless(bool available)
{
    if (!available) {
        shared[UNAVAILABLE] = 1;
        _exit(0);
    }
}

static bool put(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    if (!file) {
        return false;
    }
    bool written = fputs(text, file) >= 0;
    return fclose(file) == 0 && written;
}

/* It goes away with the process. */
static void mount_small_disk(const char *folder)
{
    char users[32];
    char groups[32];
    snprintf(users, sizeof users, "0 %u 1", geteuid());
    snprintf(groups, sizeof groups, "0 %u 1", getegid());
    give_up_unless(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
                   put("/proc/self/setgroups", "deny") && put("/proc/self/uid_map", users) &&
                   put("/proc/self/gid_map", groups) && mkdir(folder, 0700) == 0 &&
                   mount("none", folder, "tmpfs", 0, "size=64k") == 0);
}

static void dump_to_a_full_disk(void)
{
    int status = 0;
    mount_small_disk("disk");
    pid_t child = fork();
    if (child == 0) {
        start_recording();
        record_zones(2000);
        REQUIRE(flr_dump("disk/cut.jsonl") == -ENOSPC && flr_dump("disk/none.jsonl") == -ENOSPC);
        command(0, "mv disk/cut.jsonl .");
        flr_message("last");
        write_to_bad_address();
    }
    REQUIRE(waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
            WTERMSIG(status) == SIGSEGV);
    command(0, "cp -r disk kept");
}

static void assert_the_region_has_the_last_event(void)
{
    assert_int_equal(lines_saying(only_file("regions/*")), 1);
    load_dump("regions/*");
    assert_grade("complete");
    only_row("message", "last");
}

TEST(test_on_a_full_disk_the_host_lives_the_cut_dump_is_damaged_and_the_region_stays)
{
    host_run(dump_to_a_full_disk, "DUMP_DIR=disk");
    if (shared[UNAVAILABLE]) {
        SKIP("mounting takes a user namespace");
    }
    assert_int_equal(lines_saying("No space left on device"), 3);
    assert_string_equal(command(0, "ls -A kept | wc -l"), "1\n");
    assert_has(command(1, "flightrec check cut.jsonl"), "Grade: damaged");
    assert_has(command(1, "flightrec check kept/*-crash.jsonl"), "Grade: damaged");
    assert_has(command(0, "flightrec show zones kept/*-crash.jsonl"), "flood");
    assert_the_region_has_the_last_event();
}

static bool writes_are_short;

/* The linker sends the recorder's writes here. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
ssize_t __real_write(int descriptor, const void *bytes, size_t size);
ssize_t __wrap_write(int descriptor, const void *bytes, size_t size);

ssize_t __wrap_write(int descriptor, const void *bytes, size_t size)
{
    if (!writes_are_short || descriptor == STDERR_FILENO) {
        return __real_write(descriptor, bytes, size);
    }
    uint64_t turn = shared[SHORT_WRITES]++;
    if (turn % 4 == 0) {
        errno = turn % 8 == 0 ? EINTR : EAGAIN;
        return -1;
    }
    return __real_write(descriptor, bytes, flr_min(size, 1 + turn % 301));
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void dump_through_short_writes(void)
{
    writes_are_short = true;
    start_recording();
    record_zones(500);
    REQUIRE(flr_dump("a.flight") == 0);
    flr_stop();
    unsetenv("FLIGHTREC_STREAM");
    start_recording();
    record_zones(500);
    write_to_bad_address();
}

TEST(test_short_and_interrupted_writes_still_give_whole_dumps_and_streams)
{
    host_run_to_signal(dump_through_short_writes, "STREAM=stream.jsonl", SIGSEGV);
    assert_true(shared[SHORT_WRITES] > 1000);
    static const char *const files[] = {"a.flight", "stream.jsonl", "*-crash.jsonl"};
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        load_dump(files[index]);
        assert_grade("complete");
        assert_int_equal(dump.recorded, 1000);
    }
}

static void use_up_descriptors(void)
{
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = 32;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    while (open("hosts-own-file", O_WRONLY | O_CREAT, 0600) >= 0) {
    }
}

static void start_with_no_descriptors(void)
{
    use_up_descriptors();
    start_recording();
    flr_message("last");
    REQUIRE(flr_dump("a.jsonl") == -EMFILE);
    close(31);
    REQUIRE(flr_dump("a.jsonl") == 0);
}

TEST(test_with_no_descriptors_left_recording_starts_and_a_dump_says_why_it_fails)
{
    host_run(start_with_no_descriptors, "");
    assert_int_equal(lines_saying("Too many open files; recording in private memory"), 1);
    assert_int_equal(lines_saying("a.jsonl: Too many open files"), 1);
    load_dump("a.jsonl");
    only_row("message", "last");
}

static void leak_descriptors_and_crash(void)
{
    start_recording();
    use_up_descriptors();
    flr_message("last");
    write_to_bad_address();
}

TEST(test_a_host_that_crashes_with_no_descriptors_left_gets_its_dump)
{
    host_run_to_signal(leak_descriptors_and_crash, "", SIGSEGV);
    if (syscall(SYS_close_range, 100000, 100000, 0) != 0) {
        assert_the_region_has_the_last_event(); /* Linux before 5.9 */
        return;
    }
    load_crash_dump(SIGSEGV);
    only_row("message", "last");
    command(0, "! test -s hosts-own-file");
}

static void crash_beside_a_read_only_folder(void)
{
    /* Root may write anywhere, until it gives that up. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[2] = {0};
    REQUIRE(syscall(SYS_capset, &header, none) == 0 && mkdir("locked", 0500) == 0);
    start_recording();
    REQUIRE(flr_dump(NULL) == -EACCES);
    flr_message("last");
    write_to_bad_address();
}

TEST(test_a_read_only_dump_folder_is_named_once_and_the_region_stays)
{
    host_run_to_signal(crash_beside_a_read_only_folder, "DUMP_DIR=locked", SIGSEGV);
    assert_int_equal(lines_saying("/locked: Permission denied"), 1);
    assert_the_region_has_the_last_event();
}

static struct {
    const int *calls;
    size_t count;
    bool before_start;
} forbidden;

static void forbid_calls(void)
{
    struct sock_filter code[32] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short size = 1;
    for (size_t index = 0; index < forbidden.count; index++) {
        code[size++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
                                                    (uint32_t)forbidden.calls[index], 0, 1);
        code[size++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
    }
    code[size++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    give_up_unless(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                   syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                           &(struct sock_fprog){size, code}) == 0);
}

enum {
    INTERNED = 300,
    TEXT_EVENTS = 100,
    EVENTS_PER_THREAD = 2 * INTERNED + 3
};

/* A first event, new sites, a growing index and a growing ring: all that asks the kernel. */
static void *take_every_slow_path(void *unused)
{
    errno = EDOM;
    flr_thread_name("worker");
    FLR_LOG("%d", 1);
    flr_plot_int("plot", 1);
    for (uint32_t line = 0; line < INTERNED; line++) {
        flr_zone_end(flr_zone_begin_at(flr_site_intern("interned", NULL, NULL, line)));
    }
    REQUIRE(errno == EDOM);
    return unused;
}

static void work_under_a_filter(void)
{
    if (forbidden.before_start) {
        forbid_calls();
    }
    errno = EDOM;
    start_recording();
    REQUIRE(errno == EDOM);
    if (!forbidden.before_start) {
        forbid_calls();
    }
    pthread_join(start_thread(take_every_slow_path, 0), NULL);
    errno = EDOM;
    flood_with_text(TEXT_EVENTS * FLR_MAX_TEXT_BYTES);
    flr_trigger("filtered");
    REQUIRE(flr_dump("api.jsonl") == 0 && errno == EDOM);
    wait_for_files("*-trigger.jsonl", 1);
    write_to_bad_address();
}

TEST(test_when_seccomp_forbids_calls_before_or_after_start_dumps_work_say_so_and_errno_is_kept)
{
    static const int calls[] = {SYS_perf_event_open, SYS_membarrier, SYS_memfd_create,
                                SYS_close_range,     SYS_madvise,    SYS_timer_create};
    for (size_t turn = 0; turn < 2 * (COUNT_OF(calls) + 1); turn++) {
        bool all = turn / 2 == COUNT_OF(calls);
        forbidden.calls = all ? calls : calls + turn / 2;
        forbidden.count = all ? COUNT_OF(calls) : 1;
        forbidden.before_start = turn % 2;
        host_start(work_under_a_filter, "AFTER=1ms");
        host_wait();
        if (shared[UNAVAILABLE]) {
            SKIP("the kernel has no seccomp filters");
        }
        assert_host_died_of(SIGSEGV);
        static const char *const files[] = {"api.jsonl", "*-trigger.jsonl", "*-crash.jsonl"};
        for (size_t index = 0; index < COUNT_OF(files); index++) {
            load_dump(files[index]);
            assert_int_equal(dump.recorded, EVENTS_PER_THREAD + TEXT_EVENTS);
            assert_int_equal(count_rows("zone.begin", "interned"), INTERNED);
            assert_int_equal(dump.gaps, 0);
            /* The recorder never calls perf_event_open or memfd_create, and so misses neither. */
            assert_true(!(all || *forbidden.calls == SYS_membarrier) ||
                        count_rows("app.info", "flightrec: unavailable: membarrier") == 1);
            assert_true(!(all || *forbidden.calls == SYS_close_range) || index == 0 ||
                        count_rows("app.info", "flightrec: unavailable: close_range") == 1);
            unlink(dump.path);
        }
    }
}

static void write_to_planted_paths(void)
{
    start_recording();
    flr_message("hello");
    REQUIRE(flr_dump("planted/api") < 0);
}

static void assert_planted_paths_are_left_alone(void)
{
    static const char list[] = "ls -li planted/ regions/ victims/; find victims planted regions "
                               "-type f -exec cat {} +";
    command(0, "(%s) >before", list);
    host_run(write_to_planted_paths, "EXIT_DUMP=planted/exit STREAM=planted/stream");
    assert_int_equal(lines_saying("planted/"), 3);
    command(0, "(%s) | diff before -", list);
}

#define PLANTED_PATHS \
    "planted/api planted/exit planted/stream regions/flightrec-surroundings_test-1-aaaaaa.region"

TEST(test_a_link_at_one_of_our_paths_is_never_followed)
{
    command(0, "mkdir planted victims; echo precious >victims/file");
    command(0, "for path in " PLANTED_PATHS "; do ln -s ../victims/file $path; done");
    assert_planted_paths_are_left_alone();
    command(0, "for path in " PLANTED_PATHS "; do ln -sf ../victims/absent $path; done");
    assert_planted_paths_are_left_alone();
}

TEST(test_another_users_file_link_or_pipe_at_one_of_our_paths_is_left_as_it_is)
{
    if (geteuid() != 0) {
        SKIP("giving a file away takes root");
    }
    static const char *const ways[] = {"echo theirs >", "ln -s ../victims/file", "mkfifo"};
    command(0, "mkdir planted victims; echo precious >victims/file");
    for (size_t index = 0; index < COUNT_OF(ways); index++) {
        command(0,
                "for path in " PLANTED_PATHS
                "; do rm -f $path; %s $path; chown -h 65534 $path; done",
                ways[index]);
        assert_planted_paths_are_left_alone();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_on_a_full_disk_the_host_lives_the_cut_dump_is_damaged_and_the_region_stays),
        HOST_TEST(test_short_and_interrupted_writes_still_give_whole_dumps_and_streams),
        HOST_TEST(test_with_no_descriptors_left_recording_starts_and_a_dump_says_why_it_fails),
        HOST_TEST(test_a_host_that_crashes_with_no_descriptors_left_gets_its_dump),
        HOST_TEST(test_a_read_only_dump_folder_is_named_once_and_the_region_stays),
        HOST_TEST(
            test_when_seccomp_forbids_calls_before_or_after_start_dumps_work_say_so_and_errno_is_kept),
        HOST_TEST(test_a_link_at_one_of_our_paths_is_never_followed),
        HOST_TEST(test_another_users_file_link_or_pipe_at_one_of_our_paths_is_left_as_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
