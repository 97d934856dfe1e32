/* restart_test.c: flr_start recovers its program's dead regions, and never lets them pile up. */
#include "tests/recovery/support.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

static void wait_for_recovery(void)
{
    record_run();
    WAIT_UNTIL(count_files("regions/flightrec-restart_test-*") <= 1);
}

/* The runs whose message is in the files, in order. */
static const char *runs_in(const char *pattern)
{
    return command(0,
                   "for file in %s; do flightrec show messages $file; done |"
                   "sed -n 's/.* run //p' | sort -n | xargs",
                   pattern);
}

TEST(test_a_restart_turns_the_killed_runs_region_into_a_dump_and_says_so)
{
    leave_dead_region("");
    mkdir("dumps", 0700);
    host_run(wait_for_recovery, "DUMP_DIR=dumps FORMAT=flight");
    assert_dump_of_run("dumps/restart_test-*-recovered.flight", "recovered", 1);
    assert_int_equal(lines_saying(""), 1);
    assert_has(host.errors, dump.path);
    assert_int_equal(count_files("regions/*"), 0);
}

static void start_with_no_third_thread(void)
{
    record_run();
    REQUIRE(strstr(command(0, "cat /proc/%d/task/*/comm", getpid()), "rcvr") == NULL);
}

TEST(test_regions_that_are_live_or_another_programs_or_another_users_are_left_alone)
{
    leave_dead_region("");
    command(0, "cd regions; dead=$(ls); cp $dead flightrec-restart_test-2-7-aaaaaa.region;"
               "cp $dead flightrec-restart-7-aaaaaa.region;"
               "if [ $(id -u) = 0 ]; then chown 65534 $dead; else mv $dead dead; fi");
    start_until_ready(record_and_wait, "");
    pid_t live = host.pid;
    host_run(start_with_no_third_thread, "");
    assert_string_equal(host.errors, "");
    host.pid = live;
    assert_int_equal(count_files("regions/*"), 4);
    assert_int_equal(count_files("*.jsonl"), 0);
}

static void recover_and_be_killed(void)
{
    wait_for_recovery();
    kill(getpid(), SIGKILL);
}

TEST(test_a_crash_loop_keeps_the_first_and_the_latest_runs_and_one_region)
{
    for (int run = 1; run <= 8; run++) {
        host_run_to_signal(recover_and_be_killed, "KEEP=3", SIGKILL);
        only_file("regions/*");
    }
    host_run(wait_for_recovery, "KEEP=3");
    assert_string_equal(runs_in("*-recovered.jsonl"), "1 7 8\n");
}

static void be_killed_soon(void)
{
    uint64_t seed = shared[RUN];
    record_run();
    record_zones(2000);
    usleep((useconds_t)random_below(&seed, 6000));
    kill(getpid(), SIGKILL);
}

TEST(test_runs_that_are_killed_in_the_middle_of_recovering_lose_nothing_and_leave_no_litter)
{
    for (int run = 1; run <= 16; run++) {
        host_run_to_signal(be_killed_soon, "KEEP=all", SIGKILL);
        assert_in_range(count_files(".flightrec-*"), 0, 1);
    }
    command(0, "flightrec recover -o .");
    assert_string_equal(runs_in("*-recovered.*"), "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n");
    assert_int_equal(count_files("regions/*") + count_files(".flightrec-*"), 0);
}

static void wait_for_complaint(void)
{
    record_run();
    WAIT_UNTIL(file_has(".errors", "cannot recover"));
}

TEST(test_with_no_folder_for_dumps_a_crash_loop_keeps_the_first_and_the_latest_regions)
{
    for (int run = 1; run <= 30; run++) {
        host_run_to_signal(record_and_be_killed, "DUMP_DIR=missing", SIGKILL);
    }
    assert_int_equal(lines_saying("dead regions are piling up"), 1);
    assert_string_equal(runs_in("regions/*"),
                        "1 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30\n");
    host_run(wait_for_complaint, "DUMP_DIR=missing");
    assert_int_equal(lines_saying("which stays: cannot write to"), 1);
}

static void loop_in_a_small_folder(void)
{
    REQUIRE(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
            mount("none", "regions", "tmpfs", 0, "size=6m") == 0);
    for (int run = 1; run <= 25; run++) {
        pid_t child = fork();
        if (child == 0) {
            record_and_be_killed();
        }
        struct statvfs space;
        REQUIRE(waitpid(child, NULL, 0) == child && statvfs("regions", &space) == 0 &&
                space.f_bavail > space.f_blocks / 2);
    }
}

TEST(test_a_crash_loop_leaves_most_of_a_small_region_folder_free)
{
    skip_unless("unshare --mount true", "needs a mount namespace");
    host_run(loop_in_a_small_folder, "DUMP_DIR=missing BUFFER=256K");
    assert_int_equal(lines_saying("private memory"), 0);
}

TEST(test_workers_that_were_killed_together_are_all_recovered_however_many)
{
    leave_dead_region("BUFFER=256K TRACK_MEMORY=256K");
    command(0, "cd regions; dead=$(ls); for n in $(seq 100 239); do "
               "cp $dead flightrec-restart_test-$n-aaaaaa.region; done");
    host_run(wait_for_recovery, "KEEP=all FORMAT=flight");
    assert_int_equal(lines_saying("piling up"), 0);
    assert_int_equal(count_files("regions/*"), 0);
    /* They are copies, and so have one dump between them. */
    assert_dump_of_run("*-recovered.flight", "recovered", 1);
}

static void wait_until_only_the_damaged_is_left(void)
{
    record_run();
    WAIT_UNTIL(count_files("regions/*") <= 2);
}

TEST(test_an_old_damaged_region_does_not_make_them_look_like_a_crash_loop)
{
    command(0, "cd regions; echo 'not a region' > flightrec-restart_test-7-aaaaaa.region;"
               "chmod 600 *; touch -d '1 day ago' *");
    leave_dead_region("BUFFER=256K TRACK_MEMORY=256K");
    command(0, "cd regions; dead=$(ls -t | head -1); for n in $(seq 100 129); do "
               "cp $dead flightrec-restart_test-$n-aaaaaa.region; done");
    host_run(wait_until_only_the_damaged_is_left, "KEEP=all FORMAT=flight");
    assert_int_equal(lines_saying("piling up"), 0);
    assert_int_equal(lines_saying("cannot read the region"), 1);
    assert_has(only_file("regions/*"), "-7-aaaaaa");
}

static void start_on_an_overlay(void)
{
    REQUIRE(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
            mount("none", "regions", "overlay", 0, "lowerdir=low,upperdir=up,workdir=work") == 0);
    record_run();
    /* Either the lock holds there, or there is no file to be taken for a dead process's.
     * Other tests' live processes are listed too, and may have any name. */
    REQUIRE(!strstr(command(0, "flightrec ps --region-dir regions --format csv"),
                    "\nregion,dead,restart_test,"));
}

TEST(test_a_live_region_on_overlayfs_is_never_taken_for_dead)
{
    skip_unless("mkdir low up work && unshare --mount mount -t overlay none regions "
                "-o lowerdir=low,upperdir=up,workdir=work",
                "needs overlayfs and a mount namespace");
    host_run(start_on_an_overlay, "");
    assert_int_equal(count_files("*-recovered.*"), 0);
}

static void flood_and_be_killed(void)
{
    record_run();
    record_zones(SANITIZED ? 100000 : 1000000);
    kill(getpid(), SIGKILL);
}

static void fork_and_stop(void)
{
    record_run();
    pid_t child = fork();
    if (child == 0) {
        flr_stop();
        _exit(0);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

TEST(test_a_program_that_forks_and_exits_at_once_leaves_a_whole_dump_or_the_region)
{
    host_run_to_signal(flood_and_be_killed, "", SIGKILL);
    host_run(fork_and_stop, "");
    command(0, "flightrec recover -o . --format flight");
    assert_int_equal(count_files(".flightrec-*"), 0);
    assert_in_range(count_files("*-recovered.*"), 1, 2);
    command(0, "for file in ./*-recovered.*; do flightrec check --require lossy $file; done");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_restart_turns_the_killed_runs_region_into_a_dump_and_says_so),
        HOST_TEST(test_regions_that_are_live_or_another_programs_or_another_users_are_left_alone),
        HOST_TEST(test_a_crash_loop_keeps_the_first_and_the_latest_runs_and_one_region),
        HOST_TEST(
            test_runs_that_are_killed_in_the_middle_of_recovering_lose_nothing_and_leave_no_litter),
        HOST_TEST(
            test_with_no_folder_for_dumps_a_crash_loop_keeps_the_first_and_the_latest_regions),
        HOST_TEST(test_a_crash_loop_leaves_most_of_a_small_region_folder_free),
        HOST_TEST(test_workers_that_were_killed_together_are_all_recovered_however_many),
        HOST_TEST(test_an_old_damaged_region_does_not_make_them_look_like_a_crash_loop),
        HOST_TEST(test_a_live_region_on_overlayfs_is_never_taken_for_dead),
        HOST_TEST(test_a_program_that_forks_and_exits_at_once_leaves_a_whole_dump_or_the_region),
    };
    return cmocka_run_group_tests(tests, use_own_regions, NULL);
}
