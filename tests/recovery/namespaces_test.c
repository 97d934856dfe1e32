/* namespaces_test.c: output written into another mount namespace, as from a debug container. */
#include "tests/recovery/support.h"

#include <sched.h>
#include <sys/mount.h>

enum {
    HELD_DESCRIPTOR = FIRST_FREE_NUMBER
};

static void record_with_a_volume_of_its_own(void)
{
    REQUIRE(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
            mount("none", "dumps", "tmpfs", 0, NULL) == 0);
    shared[HELD_DESCRIPTOR] = (uint64_t)open("dumps/held.jsonl", O_WRONLY | O_CREAT, 0600);
    record_and_wait();
}

/* Outside, a folder of the same name has files of the same names, which must stay as they are. */
static void start_container(void)
{
    skip_unless("unshare --mount true", "needs a mount namespace");
    command(0, "mkdir dumps && echo ours | tee dumps/hang.jsonl dumps/held.jsonl");
    start_until_ready(record_with_a_volume_of_its_own, "");
    command(0, "ln -s /proc/%d/root$PWD/dumps volume", host.pid);
}

static void assert_written_inside_only(const char *path)
{
    assert_dump_of_run(path, "attach", 1);
    assert_string_equal(command(0, "ls -A dumps; cat dumps/*"),
                        "hang.jsonl\nheld.jsonl\nours\nours\n");
}

TEST(test_a_dump_through_a_processs_root_or_folder_replaces_the_file_in_its_namespace)
{
    start_container();
    const char *const ways[] = {"root$PWD", "root$PWD", "cwd"};
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        command(0, "flightrec dump %d -o /proc/%d/%s/dumps/hang.jsonl", host.pid, host.pid,
                ways[way]);
        assert_written_inside_only("volume/hang.jsonl");
        command(0, "echo stale >volume/hang.jsonl");
    }
    kill_host();
}

TEST(test_a_link_in_that_namespace_stays_and_the_file_behind_it_is_replaced)
{
    start_container();
    command(0, "echo stale >volume/hang.jsonl && ln -s hang.jsonl volume/last.jsonl");
    command(0, "flightrec dump %d -o volume/last.jsonl && test -L volume/last.jsonl", host.pid);
    assert_written_inside_only("volume/hang.jsonl");
    kill_host();
}

TEST(test_a_file_that_is_reached_only_through_a_descriptor_is_written_in_place)
{
    start_container();
    command(0, "flightrec dump %d --format jsonl -o /proc/%d/fd/%lu", host.pid, host.pid,
            shared[HELD_DESCRIPTOR]);
    assert_written_inside_only("volume/held.jsonl");
    kill_host();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_dump_through_a_processs_root_or_folder_replaces_the_file_in_its_namespace),
        HOST_TEST(test_a_link_in_that_namespace_stays_and_the_file_behind_it_is_replaced),
        HOST_TEST(test_a_file_that_is_reached_only_through_a_descriptor_is_written_in_place),
    };
    return cmocka_run_group_tests(tests, use_own_regions, NULL);
}
