/* recover_test.c: `flightrec recover` loses nothing, repeats nothing and trusts nothing. */
#include "recorder/region/region.h"
#include "runtime/base/hash.h"
#include "tests/recovery/support.h"

#include <sys/file.h>

#define RECOVERED "out/recover_test-*-recovered.*"

static void patch_region(size_t offset, const void *bytes, size_t size)
{
    int file = open(only_file("regions/*"), O_WRONLY);
    assert_int_equal(pwrite(file, bytes, size, (off_t)offset), size);
    close(file);
}

TEST(test_a_killed_process_gives_one_dump_named_by_when_it_last_ran_and_its_region_goes)
{
    command(0, "date -u +%%Y%%m%%dT%%H%%M%%S.%%3NZ >times");
    leave_dead_region("");
    command(0, "date -u +%%Y%%m%%dT%%H%%M%%S.%%3NZ >after; sleep 0.01");
    assert_has(command(0, "flightrec recover -o out"), "-recovered.jsonl\n");
    assert_dump_of_run(RECOVERED, "recovered", 1);
    assert_grade("complete");
    command(0, "ls out | sed 's/recover_test-%d-//; s/-rec.*//' | cat times - after | sort -c",
            host.pid);
    assert_string_equal(command(0, "stat -c %%a out/*; ls -A regions"), "600\n");
    assert_has(command(0, "flightrec recover -o out"), "no dead regions");

    leave_dead_region("");
    command(0, "flightrec recover -o out --format flight");
    assert_dump_of_run("out/*.flight", "recovered", 2);
}

TEST(test_a_live_region_and_one_at_any_step_of_its_creation_are_left_alone)
{
    start_until_ready(record_and_wait, "");
    int file =
        open("regions/flightrec-new-2147483-aaaaaa.region", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    for (int step = 0; step < 3; step++) {
        assert_true(step != 1 || flock(file, LOCK_EX) == 0);
        assert_true(step != 2 || ftruncate(file, 1 << 20) == 0);
        assert_has(command(0, "flightrec recover -o out"), "no dead regions");
        assert_has(command(0, "flightrec ps --format csv"), "starting,new,");
        assert_int_equal(count_files("regions/*"), 2);
    }
    close(file);
    command(0, "touch -d '1 hour ago' regions/flightrec-old-999999999-aaaaaa.region");
    assert_has(command(0, "flightrec recover -o out"), "died before it recorded");
    only_file("regions/*");
    assert_int_equal(count_files("out/*"), 0);
}

TEST(test_recoverers_at_once_give_one_dump_of_each_region)
{
    for (int run = 0; run < 8; run++) {
        leave_dead_region("");
    }
    command(0, "for n in 1 2 3 4; do flightrec recover -o out$n & pids=\"$pids $!\"; done;"
               "for pid in $pids; do wait $pid; done");
    assert_int_equal(count_files("out?/*"), 8);
    assert_string_equal(command(0, "cat out?/* | grep -o 'run [0-9]' | sort -u | wc -l"), "8\n");
    assert_int_equal(count_files("regions/*"), 0);
}

TEST(test_a_region_that_another_recoverer_holds_is_left_to_it_and_still_looks_dead)
{
    leave_dead_region("");
    int file = open(only_file("regions/*"), O_RDWR | O_CLOEXEC);
    assert_int_equal(fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
    assert_has(command(0, "flightrec recover -o out"), "another process is recovering it");
    assert_has(command(0, "flightrec ps --format csv"), "dead,recover_test,");
    assert_dump_of_run("regions/*", "recovered", 1);
    close(file);
}

TEST(test_a_recovery_killed_before_the_removal_gives_no_second_dump_and_no_file_is_replaced)
{
    leave_dead_region("");
    command(0, "cp -r regions again; flightrec recover -o out; cp again/* regions;"
               "flightrec recover -o out");
    command(0, "echo precious >%s; cp again/* regions; flightrec recover -o out",
            only_file(RECOVERED));
    assert_string_equal(command(0, "cat out/* | grep -c 'precious\\|run 1'"), "2\n");
    assert_int_equal(count_files("regions/*") + count_files("out/.fl*"), 0);
}

static void leave_at_once(int signal)
{
    _exit(signal);
}

static void crash_into_own_handler(void)
{
    signal(SIGSEGV, leave_at_once);
    record_run();
    write_to_bad_address();
}

TEST(test_a_region_whose_crash_has_a_dump_is_only_removed)
{
    host_start(crash_into_own_handler, "");
    host_wait();
    assert_has(command(0, "flightrec ps --format csv"), "dumped,recover_test,");
    assert_has(command(0, "flightrec recover -o out"), "its crash has a dump already");
    assert_int_equal(count_files("regions/*") + count_files("out/*"), 0);
    assert_dump_of_run("*-crash.jsonl", "crash", 1);
}

TEST(test_what_cannot_be_read_is_reported_and_kept_and_the_rest_is_recovered)
{
    leave_dead_region("");
    command(0, "cd regions; good=$(ls); head -c 70000 $good >flightrec-cut-1-aaaaaa.region;"
               "cp $good flightrec-wiped-2-aaaaaa.region; mkfifo flightrec-pipe-3-aaaaaa.region;"
               "dd if=/dev/zero of=flightrec-wiped-2-aaaaaa.region bs=8k count=1 conv=notrunc;"
               "truncate -s -64k flightrec-wiped-2-aaaaaa.region;"
               "cp $good ../target; ln -s ../target flightrec-link-4-aaaaaa.region");
    const char *said = command(2, "flightrec recover -o out");
    assert_has(said, "cut-1-aaaaaa.region is kept: the region is cut short");
    assert_has(said, "wiped-2-aaaaaa.region is kept: not a region file");
    assert_has(said, "pipe-3-aaaaaa.region is kept: not a regular file");
    assert_has(said, "link-4-aaaaaa.region is kept: not a regular file");
    assert_int_equal(count_files("regions/*"), 4);
    assert_dump_of_run("out/*", "recovered", 1);
}

TEST(test_a_region_whose_header_was_wiped_is_not_taken_for_an_empty_one)
{
    static const struct flr_region_header zeros;
    leave_dead_region("");
    patch_region(0, &zeros, sizeof zeros);
    command(0, "flightrec recover -o out");
    assert_has(command(0, "flightrec show messages %s", only_file(RECOVERED)), "run 1");
}

TEST(test_a_header_cannot_steer_the_dump_out_of_its_folder)
{
    struct flr_identity identity;
    leave_dead_region("");
    int file = open(only_file("regions/*"), O_RDONLY);
    assert_int_equal(read(file, &identity, sizeof identity), sizeof identity);
    close(file);
    snprintf(identity.program, sizeof identity.program, "../up/\033x");
    identity.wall_offset_ns = INT64_MAX / 2;
    uint64_t checksum = flr_hash(&identity, sizeof identity, 0);
    patch_region(0, &identity, sizeof identity);
    patch_region(offsetof(struct flr_region_header, identity_checksum), &checksum, sizeof checksum);
    command(0, "mkdir up; flightrec recover -o out");
    assert_dump_of_run("out/_._up__x-*-recovered.jsonl", "recovered", 1);
}

TEST(test_the_region_stays_if_the_dump_cannot_be_written)
{
    leave_dead_region("");
    assert_has(command(2, "touch file; flightrec recover -o file"), "Not a directory");
    assert_has(command(2, "ulimit -f 1; flightrec recover -o out"), "File too large");
    assert_string_equal(command(0, "ls -A out"), "");
    assert_dump_of_run("regions/*", "recovered", 1);
}

TEST(test_the_region_stays_if_the_output_folder_is_full_or_read_only)
{
    skip_without_mounts();
    leave_dead_region("");
    assert_has(command(2, "mkdir out;" IN_MOUNT_NAMESPACE "sh -ec 'mount -t tmpfs -o ro none out;"
                          "flightrec recover -o out'"),
               "Read-only file system");
    assert_has(command(0, IN_MOUNT_NAMESPACE "sh -ec 'mount -t tmpfs -o size=64k none out;"
                                             "! cat /dev/zero >out/fill 2>/dev/null;"
                                             "flightrec recover -o out || echo status $?;"
                                             "ls -A out'"),
               "No space left on device\nstatus 2\nfill\n");
    assert_dump_of_run("regions/*", "recovered", 1);
}

TEST(test_a_region_with_holes_on_a_full_tmpfs_is_read_without_a_fault)
{
    skip_without_mounts();
    leave_dead_region("");
    /* Tracks that were never used lie in a hole. */
    patch_region(offsetof(struct flr_region_header, track_count), &(uint32_t){4000}, 4);
    command(0, "mkdir full;" IN_MOUNT_NAMESPACE "sh -ec 'mount -t tmpfs -o size=4m none full;"
               "cp --sparse=always regions/* full; ! cat /dev/zero >full/fill;"
               "flightrec summary full/*.region; flightrec recover --region-dir full -o out'");
    assert_has(command(0, "flightrec show messages %s", only_file(RECOVERED)), "run 1");
}

TEST(test_root_recovers_other_users_regions_and_they_pass_over_roots)
{
    skip_without_other_user();
    leave_dead_region("");
    assert_has(command(0, "chmod 666 regions/*;" FLIGHTREC_AS_NOBODY "recover -o regions"),
               "passed over 1 of other users' regions");
    command(0, "chown 65534 regions/*; flightrec recover -o out");
    assert_dump_of_run(RECOVERED, "recovered", 1);
}

TEST(test_recover_removes_earlier_dumps_only_when_told_how_many_to_keep)
{
    for (int run = 1; run <= 5; run++) {
        leave_dead_region("");
        command(0, "FLIGHTREC_KEEP=1 flightrec recover -o out %s", run == 5 ? "--keep 3" : "");
        assert_int_equal(count_files(RECOVERED), run == 5 ? 3 : run);
    }
    assert_string_equal(command(0, "cat out/* | grep -o 'run [0-9]' | sort"),
                        "run 1\nrun 4\nrun 5\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(
            test_a_killed_process_gives_one_dump_named_by_when_it_last_ran_and_its_region_goes),
        HOST_TEST(test_a_live_region_and_one_at_any_step_of_its_creation_are_left_alone),
        HOST_TEST(test_recoverers_at_once_give_one_dump_of_each_region),
        HOST_TEST(test_a_region_that_another_recoverer_holds_is_left_to_it_and_still_looks_dead),
        HOST_TEST(
            test_a_recovery_killed_before_the_removal_gives_no_second_dump_and_no_file_is_replaced),
        HOST_TEST(test_a_region_whose_crash_has_a_dump_is_only_removed),
        HOST_TEST(test_what_cannot_be_read_is_reported_and_kept_and_the_rest_is_recovered),
        HOST_TEST(test_a_region_whose_header_was_wiped_is_not_taken_for_an_empty_one),
        HOST_TEST(test_a_header_cannot_steer_the_dump_out_of_its_folder),
        HOST_TEST(test_the_region_stays_if_the_dump_cannot_be_written),
        HOST_TEST(test_the_region_stays_if_the_output_folder_is_full_or_read_only),
        HOST_TEST(test_a_region_with_holes_on_a_full_tmpfs_is_read_without_a_fault),
        HOST_TEST(test_root_recovers_other_users_regions_and_they_pass_over_roots),
        HOST_TEST(test_recover_removes_earlier_dumps_only_when_told_how_many_to_keep),
    };
    return cmocka_run_group_tests(tests, use_own_regions, NULL);
}
