/* limits_test.c: under a cgroup's memory limit, an OOM kill loses nothing, and none is our doing.
 */
#include "tests/recovery/support.h"
#include "tests/support/drain.h"

#include <limits.h>
#include <sys/mman.h>
#include <sys/mount.h>

#define MIB ((size_t)1 << 20)
#define LIMIT_BYTES (96 * MIB)

enum {
    LEAKED_MIB = FIRST_FREE_NUMBER,
    SLAB_FILLED_IT
};

static char cgroup[PATH_MAX];

/* Beneath the test's own, in either version. Without swap, so that the limit is a hard one. */
static void make_cgroup(void)
{
    SKIP_IF_SANITIZED("a sanitizer's shadow memory is beyond the recorder's sums");
    snprintf(cgroup, sizeof cgroup, "%s",
             command(0,
                     "own=$(sed -n 's|.*:memory:|/memory|p' /proc/self/cgroup);"
                     "[ -n \"$own\" ] || own=$(sed -n 's/^0:://p' /proc/self/cgroup);"
                     "printf %%s /sys/fs/cgroup$own/flightrec-test-%d",
                     getpid()));
    char script[3 * PATH_MAX];
    snprintf(script, sizeof script,
             "mkdir '%s' && cd '%s' && if [ -e memory.max ]; then echo %zu >memory.max && "
             "{ [ ! -e memory.swap.max ] || echo 0 >memory.swap.max; }; else "
             "echo %zu >memory.limit_in_bytes && echo 0 >memory.swappiness; fi",
             cgroup, cgroup, LIMIT_BYTES, LIMIT_BYTES);
    skip_unless(script, "needs to make a memory cgroup");
    /* On a disk, the kernel could write a region out to make room. */
    skip_unless("rmdir regions && ln -s \"$(mktemp -d -p /dev/shm)\" regions", "needs /dev/shm");
}

static int remove_cgroup(void **state)
{
    command(0, "[ ! -L regions ] || rm -r \"$(readlink regions)\"");
    int result = host_teardown(state);
    rmdir(cgroup);
    return result;
}

#undef HOST_TEST
#define HOST_TEST(name) cmocka_unit_test_setup_teardown(name, host_setup, remove_cgroup)

static FILE *open_in_cgroup(const char *name, const char *mode)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", cgroup, name);
    return fopen(path, mode);
}

static void enter_cgroup(void)
{
    FILE *members = open_in_cgroup("cgroup.procs", "w");
    REQUIRE(members && fputs("0", members) >= 0 && fclose(members) == 0);
}

static void leak(size_t bytes)
{
    REQUIRE(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
                 -1, 0) != MAP_FAILED);
}

static size_t usage_bytes(void)
{
    char text[32];
    FILE *usage = open_in_cgroup("memory.current", "r");
    usage = usage ? usage : open_in_cgroup("memory.usage_in_bytes", "r");
    REQUIRE(usage && fgets(text, sizeof text, usage) && fclose(usage) == 0);
    return strtoull(text, NULL, 10);
}

static void leak_until_only(size_t spare_bytes)
{
    size_t used = usage_bytes();
    REQUIRE(used + spare_bytes < LIMIT_BYTES);
    leak(LIMIT_BYTES - spare_bytes - used);
}

static void leak_to_death(void)
{
    enter_cgroup();
    record_run();
    for (size_t mib = 1; mib < 4 * LIMIT_BYTES / MIB; mib++) {
        flr_plot_int("leaked", (int64_t)mib);
        shared[LEAKED_MIB] = mib;
        leak(MIB);
    }
}

TEST(test_a_leak_that_ends_in_an_oom_kill_is_recovered_up_to_its_last_event)
{
    make_cgroup();
    host_run_to_signal(leak_to_death, "", SIGKILL);
    command(0, "flightrec recover -o out");
    assert_dump_of_run("out/*", "recovered", 1);
    assert_grade("complete");
    assert_in_range(count_rows("plot", "leaked"), shared[LEAKED_MIB], shared[LEAKED_MIB] + 1);
}

#define SETTINGS "TRACK_MEMORY=4M FORMAT=flight"

static void dump_near_the_limit(void)
{
    enter_cgroup();
    record_run();
    flood_with_text(16 * MIB);
    flr_message("last");
    REQUIRE(flr_dump("/dev/null") == 0);
    /* Right up to the last dump that is allowed, none may get the host killed. */
    leak_until_only(32 * MIB);
    while (flr_dump("/dev/null") == 0) {
        leak(MIB / 2);
    }
    leak(4 * MIB);
    REQUIRE(flr_dump(NULL) == -ENOMEM);
    shared[READY] = 1;
    wait_until_at_least(&shared[READY], 2);
    write_to_bad_address();
}

TEST(test_a_dump_that_would_pass_the_limit_is_refused_and_can_be_taken_from_outside)
{
    make_cgroup();
    start_until_ready(dump_near_the_limit, SETTINGS);
    assert_has(command(2, "echo 0 >'%s/cgroup.procs'; exec flightrec dump %d", cgroup, host.pid),
               "run it from outside the cgroup");
    command(0, "flightrec dump %d -o outside.flight", host.pid);
    shared[READY] = 2;
    host_wait();
    assert_host_died_of(SIGSEGV);
    assert_int_equal(lines_saying("run `flightrec dump "), 3);
    assert_has(command(0, "flightrec recover -o out --format flight"), "-recovered.flight");
    assert_string_equal(command(0,
                                "for file in outside.flight out/*; do "
                                "flightrec show messages --name last $file; done | grep -c last$"),
                        "2\n");
}

static void fill_and_be_killed(void)
{
    record_run();
    flood_with_text(16 * MIB);
    kill(getpid(), SIGKILL);
}

static void start_near_the_limit(void)
{
    enter_cgroup();
    leak_until_only(14 * MIB);
    record_run();
    WAIT_UNTIL(file_has(".errors", "flightrec"));
}

TEST(test_a_recovery_at_start_that_would_pass_the_limit_leaves_the_region_and_the_host)
{
    make_cgroup();
    host_run_to_signal(fill_and_be_killed, SETTINGS, SIGKILL);
    host_run(start_near_the_limit, SETTINGS);
    assert_has(host.errors, "run `flightrec recover` outside the cgroup");
    only_file("regions/*");
}

/* Each name that is looked up in vain leaves a dentry, until the kernel needs the room. */
static void fill_with_dentries(void)
{
    static size_t names;
    char name[256];
    shared[SLAB_FILLED_IT] = false;
    for (size_t count = 0; count < 500000 && !shared[SLAB_FILLED_IT]; count++) {
        snprintf(name, sizeof name, "%0240zu", names++);
        REQUIRE(access(name, F_OK) != 0);
        shared[SLAB_FILLED_IT] = count % 256 == 0 && usage_bytes() > LIMIT_BYTES - MIB * 3 / 4;
    }
}

static void crash_in_a_cgroup_full_of_dentries(void)
{
    enter_cgroup();
    leak_until_only(48 * MIB);
    fill_with_dentries();
    record_run();
    flood_with_text(FLR_MIB);
    flr_statistics statistics;
    REQUIRE(flr_stats(&statistics, NULL, 0) == 0 && statistics.evicted == 0);
    fill_with_dentries();
    REQUIRE(flr_dump("/dev/null") == 0);
    fill_with_dentries();
    write_to_bad_address();
}

TEST(test_a_cgroup_that_is_full_of_dentries_has_room_to_start_to_grow_and_to_dump)
{
    make_cgroup();
    host_run_to_signal(crash_in_a_cgroup_full_of_dentries, "", SIGSEGV);
    if (!shared[SLAB_FILLED_IT]) {
        SKIP("this file system or kernel charges no dentries to the cgroup");
    }
    assert_dump_of_run("*-crash.jsonl", "crash", 1);
}

/* As any cgroup does that writes files for long enough. */
static void reach_the_limit_once(void)
{
    void *pages =
        mmap(NULL, LIMIT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    for (char *piece = pages; piece < (char *)pages + LIMIT_BYTES; piece += MIB) {
        REQUIRE(madvise(memset(piece, 1, MIB), MIB, MADV_FREE) == 0);
    }
    munmap(pages, LIMIT_BYTES);
}

static void dump_in_a_cgroup_full_of_pipes(void)
{
    enter_cgroup();
    reach_the_limit_once();
    static char content[64 * 1024];
    for (int count = 0; count < 600; count++) {
        int ends[2];
        REQUIRE(pipe2(ends, O_NONBLOCK) == 0 && write(ends[1], content, sizeof content) > 0 &&
                close(ends[1]) == 0);
    }
    leak_until_only(4 * MIB);
    record_run();
    flood_with_text(8 * MIB);
    REQUIRE(flr_dump(NULL) == -ENOMEM);
    write_to_bad_address();
}

TEST(test_kernel_memory_that_cannot_be_reclaimed_is_neither_grown_nor_dumped_into)
{
    make_cgroup();
    host_run_to_signal(dump_in_a_cgroup_full_of_pipes, "", SIGSEGV);
    assert_int_equal(lines_saying("would pass the cgroup's memory limit"), 2);
}

static void dump_into_memory(void)
{
    enter_cgroup();
    REQUIRE(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
            mkdir("dumps", 0700) == 0 && mount("none", "dumps", "tmpfs", 0, NULL) == 0);
    record_run();
    /* Repeated text packs into next to nothing, but this is 108 MB of JSONL. */
    static char text[4001];
    memset(text, 1, sizeof text - 1);
    for (int count = 0; count < 4500; count++) {
        flr_message(text);
        wait_until_drained();
    }
    REQUIRE(flr_dump("dumps/large.jsonl") == -ENOMEM && flr_dump(NULL) == 0);
    REQUIRE(count_files("dumps/*") == 1 && count_files("dumps/*.flight") == 1);
}

TEST(test_a_dump_on_a_tmpfs_counts_towards_the_limit_and_turns_compact_to_fit)
{
    make_cgroup();
    skip_unless("unshare --mount true", "needs a mount namespace");
    host_run(dump_into_memory, "TRACK_MEMORY=4M WINDOW=1h DUMP_DIR=dumps");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_leak_that_ends_in_an_oom_kill_is_recovered_up_to_its_last_event),
        HOST_TEST(test_a_dump_that_would_pass_the_limit_is_refused_and_can_be_taken_from_outside),
        HOST_TEST(
            test_a_recovery_at_start_that_would_pass_the_limit_leaves_the_region_and_the_host),
        HOST_TEST(test_a_cgroup_that_is_full_of_dentries_has_room_to_start_to_grow_and_to_dump),
        HOST_TEST(test_kernel_memory_that_cannot_be_reclaimed_is_neither_grown_nor_dumped_into),
        HOST_TEST(test_a_dump_on_a_tmpfs_counts_towards_the_limit_and_turns_compact_to_fit),
    };
    return cmocka_run_group_tests(tests, use_own_regions, NULL);
}
