/* worth_test.c: crashes, deadlocks and kills outlast requested dumps and routine restarts. */
#include "recorder/output/dump/retention.h"
#include "recorder/region/recording.h"
#include "tests/recovery/support.h"

#include <sched.h>

#define SMALL "BUFFER=256K TRACK_MEMORY=256K "

static int ending_signal;
static bool is_deadlocked;
static bool has_deadline;

/* Records what two threads would, with no need for either to block. */
static void *take_two_locks(void *first)
{
    static flr_lock locks[2];
    uintptr_t own = (uintptr_t)first;
    locks[own] = FLR_LOCK_ANNOUNCE("lock");
    flr_lock_obtained(locks[own]);
    shared[READY]++;
    wait_until_at_least(&shared[READY], 2);
    (has_deadline ? flr_lock_timed_waiting : flr_lock_waiting)(locks[!own]);
    shared[READY]++;
    sleep_forever();
}

static void record_and_maybe_deadlock(void)
{
    record_run();
    if (is_deadlocked) {
        shared[READY] = 0;
        start_thread(take_two_locks, 0);
        start_thread(take_two_locks, 1);
        wait_until_at_least(&shared[READY], 4);
    }
}

static void record_and_end(void)
{
    record_and_maybe_deadlock();
    raise(ending_signal);
}

/* Leaves a dead region, and touches no other. */
static void die(int signal, bool deadlocked)
{
    SKIP_IF_SANITIZED("a sanitizer stands in front of sigaction, so SIGTERM is not noted");
    ending_signal = signal;
    is_deadlocked = deadlocked;
    mkdir("apart", 0700);
    host_run_to_signal(record_and_end, SMALL "REGION_DIR=apart DUMP_DIR=missing", signal);
    command(0, "mv apart/* regions");
}

/* Runs 1 to 8. None of those that matter is the first or the newest of all. */
static void die_in_each_way(void (*after_each)(void))
{
    static const struct {
        int signal;
        bool deadlocked;
    } ways[] = {{SIGTERM, false}, {SIGTERM, false}, {SIGKILL, false}, {SIGKILL, false},
                {SIGKILL, false}, {SIGTERM, true},  {SIGABRT, false}, {SIGTERM, false}};
    for (size_t index = 0; index < COUNT_OF(ways); index++) {
        die(ways[index].signal, ways[index].deadlocked);
        after_each();
    }
}

static const char *runs_in(const char *pattern)
{
    return command(0, "grep -aho 'run [0-9]*' %s | cut -c5- | sort -nu | xargs", pattern);
}

static void recover_in_turns_of_format(void)
{
    command(0, "flightrec recover -o . --keep 7 --format %s 2>>said",
            shared[RUN] % 2 ? "flight" : "jsonl");
}

static void show_messages(const char *pattern)
{
    command(0, "mkdir -p text; for f in %s; do flightrec show messages $f > text/${f##*/}; done",
            pattern);
}

TEST(test_recovered_kills_deadlocks_and_crashes_outlast_routine_stops_and_each_removal_is_said)
{
    die_in_each_way(recover_in_turns_of_format);
    for (int restart = 0; restart < 3; restart++) {
        die(SIGTERM, false);
        recover_in_turns_of_format();
    }
    show_messages("*-recovered.*");
    assert_string_equal(runs_in("text/*"), "1 3 4 5 6 7 11\n");
    assert_string_equal(
        command(0,
                "grep -c '^flightrec: removed ./worth_test-.*, the dump of a routine stop' said"),
        "4\n");
}

static void fail_to_recover(void)
{
    command(2, "flightrec recover -o /dev/null/missing");
}

static void start_and_stop(void)
{
    start_recording();
}

TEST(test_so_do_their_regions_while_no_dump_can_be_written)
{
    die_in_each_way(fail_to_recover);
    for (int restart = 0; restart < 16; restart++) {
        die(SIGTERM, false);
    }
    host_run(start_and_stop, SMALL "DUMP_DIR=missing");
    assert_int_equal(lines_saying("the region of a routine stop, which has no dump"), 4);
    show_messages("regions/*");
    assert_string_equal(runs_in("text/*"),
                        "1 3 4 5 6 7 11 12 13 14 15 16 17 18 19 20 21 22 23 24\n");
}

static void dump_on_request(void)
{
    record_and_maybe_deadlock();
    REQUIRE(flr_dump(NULL) == 0);
}

TEST(test_a_cycle_of_waits_with_deadlines_is_not_kept_as_a_deadlock)
{
    is_deadlocked = true;
    host_run(dump_on_request, SMALL);
    has_deadline = true;
    host_run(dump_on_request, SMALL);
    is_deadlocked = has_deadline = false;
    assert_string_equal(
        command(0, "ls *.jsonl | wc -l; grep -l '\"keep_as\":\"deadlock' *.jsonl | wc -l"),
        "2\n1\n");
}

TEST(test_a_requested_dump_that_shows_a_deadlock_outlasts_other_requests)
{
    for (int run = 1; run <= 6; run++) {
        is_deadlocked = run == 2;
        host_run(dump_on_request, SMALL "KEEP=2");
    }
    assert_int_equal(lines_saying("the dump of a request, to stay within KEEP"), 1);
    assert_string_equal(runs_in("*.jsonl"), "2 6\n");
}

static void *record_until_buffer_wraps(void *unused)
{
    const struct flr_region_header *header = flr_recording_enter()->backing.region.header;
    flr_recording_leave();
    while (header->buffer_tail == 0) {
        for (int count = 0; count < 100; count++) {
            FLR_ZONE("filler");
        }
        sched_yield();
    }
    return unused;
}

static void dump_after_a_wrap(void)
{
    record_and_maybe_deadlock();
    pthread_join(start_thread(record_until_buffer_wraps, 0), NULL);
    REQUIRE(flr_dump(NULL) == 0);
}

TEST(test_a_deadlock_counts_when_only_a_checkpoint_still_tells_of_it)
{
    is_deadlocked = true;
    host_run(dump_after_a_wrap, SMALL "FORMAT=jsonl");
    assert_has(command(0, "head -1 *.jsonl"), "\"keep_as\":\"deadlock\"");
}

TEST(test_under_run_a_stop_by_sigterm_or_sighup_is_routine_and_one_by_sigalrm_is_not)
{
    SKIP_IF_SANITIZED("a sanitized library cannot be preloaded");
    skip_unless("flightrec run true", "needs flightrec run");
    command(0, "for s in TERM HUP ALRM; do flightrec run sh -c \"kill -$s \\$\\$\" || true; done");
    await_watchers();
    assert_has(command(0, "head -1 %s", only_file("*.jsonl")), "\"stop_signal\":14");
}

/* `kinds` has a letter for each dump, oldest first. Returns those that stay, with dots between. */
static const char *keep_of(const char *kinds, uint64_t most)
{
    static const char *const files[][3] = {{"s", "recovered", "{\"stop_signal\":15}"},
                                           {"r", "signal", "{\"signal\":12}"},
                                           {"h", "slow", "{\"slow\":{\"open\":true}}"},
                                           {"k", "recovered", "{\"tags\":{\"signal\":\"1\"}}"},
                                           {"K", "recovered", "{\"keep_as\":\"hang\"}"},
                                           {"d", "api", "{\"keep_as\":\"deadlock\"}"},
                                           {"c", "crash", ""}};
    static struct flr_keep_room room;
    static char names[400][64];
    static char kept[COUNT_OF(names) + 1];
    size_t count = strlen(kinds);
    for (size_t index = 0; index < count; index++) {
        size_t kind = 0;
        while (files[kind][0][0] != kinds[index]) {
            kind++;
        }
        snprintf(names[index], sizeof names[index], "p-1-20200101T000000.%03zuZ-%s.jsonl", index,
                 files[kind][1]);
        FILE *file = fopen(names[index], "w");
        fprintf(file, "%s\n{\"signal\":11,\"keep_as\":\"deadlock\"}\n", files[kind][2]);
        fclose(file);
    }
    flr_keep_dumps(&room,
                   &(struct flr_keep){".", "p", {most, UINT64_MAX}, names[count - 1], false});
    for (size_t index = 0; index < count; index++) {
        kept[index] = (char)(unlink(names[index]) == 0 ? kinds[index] : '.');
    }
    kept[count] = '\0';
    return kept;
}

TEST(test_lesser_kinds_go_first_failures_share_the_room_and_each_kind_keeps_its_newest)
{
    assert_string_equal(keep_of("cccrrrsss", 8), "cccrrrs.s");
    assert_string_equal(keep_of("cccrrrsss", 6), "cccr.r..s");
    assert_string_equal(keep_of("hhhrrrccc", 6), "h.h..rccc");
    assert_string_equal(keep_of("cccccccr", 4), "c....ccr");
    assert_string_equal(keep_of("kkkdddcccccccc", 9), "k.kdddc....ccc");
    assert_string_equal(keep_of("cccccckkkkkkkk", 8), "cccccck......k");
    assert_string_equal(keep_of("ccckkkkkkkk", 6), "ccck.....kk");
    assert_string_equal(keep_of("ssrrhhkkkdddccc", 1), ".s.r.hk.kd.dc.c");
    assert_string_equal(keep_of("ssrrr", 1), ".sr.r");
}

TEST(test_restarts_that_look_like_kills_cost_no_hang_and_no_kill_of_a_process_that_hung)
{
    assert_string_equal(keep_of("kkKKKkkkkkkkkk", 6), "k.KKK.......kk");
    assert_string_equal(keep_of("hhhkkkkkkkkkk", 7), "hhhk......kkk");
    assert_string_equal(keep_of("kkkKKKhhhhhhhh", 9), "kkkKKKh.....hh");
}

TEST(test_a_backlog_too_long_to_list_at_once_costs_no_crash)
{
    char kinds[305] = "cccc";
    memset(kinds + 4, 'r', 300);
    const char *kept = keep_of(kinds, 6);
    assert_int_equal(strncmp(kept, "ccccr", 5), 0);
    assert_int_equal(strspn(kept + 5, "."), 298);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(
            test_recovered_kills_deadlocks_and_crashes_outlast_routine_stops_and_each_removal_is_said),
        HOST_TEST(test_so_do_their_regions_while_no_dump_can_be_written),
        HOST_TEST(test_a_cycle_of_waits_with_deadlines_is_not_kept_as_a_deadlock),
        HOST_TEST(test_a_requested_dump_that_shows_a_deadlock_outlasts_other_requests),
        HOST_TEST(test_a_deadlock_counts_when_only_a_checkpoint_still_tells_of_it),
        HOST_TEST(test_under_run_a_stop_by_sigterm_or_sighup_is_routine_and_one_by_sigalrm_is_not),
        HOST_TEST(
            test_lesser_kinds_go_first_failures_share_the_room_and_each_kind_keeps_its_newest),
        HOST_TEST(
            test_restarts_that_look_like_kills_cost_no_hang_and_no_kill_of_a_process_that_hung),
        HOST_TEST(test_a_backlog_too_long_to_list_at_once_costs_no_crash),
    };
    return cmocka_run_group_tests(tests, use_own_regions, NULL);
}
