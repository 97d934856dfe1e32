/* readings_test.c: the option, the collectors that read files, and what they do to the window. */
#include "recorder/drain/drainer.h"
#include "tests/collectors/support.h"
#include "tests/support/stepped.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void start_with_option(void)
{
    flr_options options = FLR_OPTIONS_INIT;
    options.collect = " Topology , samples=250,none,system";
    REQUIRE(flr_start(&options) == 0);
}

static void start_and_count_threads(void)
{
    start_recording();
    char line[128];
    snprintf(line, sizeof line, "grep -qx flightrec-coll /proc/%d/task/*/comm", getpid());
    shared[0] = system(line) == 0; /* NOLINT(cert-env33-c) */
}

TEST(test_collectors_are_off_unless_asked_for_and_then_have_no_thread)
{
    host_run(start_and_count_threads, AT_EXIT);
    load_dump("exit.jsonl");
    assert_int_equal(dump.recorded, 0);
    assert_int_equal(shared[0], false);
    host_run(start_and_count_threads, "COLLECT=system");
    assert_int_equal(shared[0], true);
}

TEST(test_the_variable_wins_over_the_option_and_a_bad_one_is_named_and_passed_over)
{
    host_run(start_with_option, "COLLECT=none" AT_EXIT);
    load_dump("exit.jsonl");
    assert_int_equal(dump.recorded, 0);
    static const char *const bad[] = {"sytem",    "system,",      "samples=0",  "samples=10001",
                                      "samples=", "samples=99.5", "switches=9", "all=1"};
    for (size_t index = 0; index < COUNT_OF(bad); index++) {
        char settings[64];
        snprintf(settings, sizeof settings, "COLLECT=%s" AT_EXIT, bad[index]);
        host_run(start_with_option, settings);
        assert_int_equal(lines_saying("FLIGHTREC_COLLECT"), 1);
        load_dump("exit.jsonl");
        assert_int_equal(count_rows("plot.config", "process.resident"), 1);
        assert_int_equal(count_rows("cpu.topology", NULL), 0);
    }
}

enum {
    GROWTH_BYTES = 32 << 20
};

static void grow(void)
{
    char *memory =
        mmap(NULL, GROWTH_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    memset(memory, 1, GROWTH_BYTES);
}

static void grow_and_wait(void)
{
    start_recording();
    wait_for_rounds(1);
    grow();
    sleep_ms(150); /* rates are given only over 100 ms or more of the kernel's own time */
}

TEST(test_on_this_machine_load_memory_and_cpus_are_recorded_as_nobodys_activity)
{
    host_run(grow_and_wait, "COLLECT=system,topology" AT_EXIT);
    load_dump("exit.jsonl");
    assert_grade("complete");
    uint64_t first_bytes = 0;
    FOR_EACH_ROW (row) {
        assert_true(row->ours || (is_collected(row) && row->thread == 0));
        if (first_bytes == 0 && is_kind(row, "plot") && !strcmp(row->name, "process.resident")) {
            first_bytes = number_at(row, "/value_i64");
        }
    }
    assert_in_range(number_at(last_row("plot", "process.resident"), "/value_i64") - first_bytes,
                    GROWTH_BYTES / 2, 8 * GROWTH_BYTES);
    assert_string_equal(text_at(only_row("plot.config", "process.cpu"), "/plot_unit"), "percent");
    assert_in_range(number_at(last_row("sys.time", NULL), "/value_f64"), 0, 100);
    assert_true(count_rows("cpu.topology", NULL) > 0 || unavailable("topology"));
    assert_has(command(0, "flightrec show plots exit.jsonl"), " MiB");
    assert_int_equal(row_with("/flightrec/ledger/collectors")->thread, 0);
}

static void read_twice(const char *throttling_path, const char *before, const char *after)
{
    use_mock_machine();
    put_file("/proc/stat", "cpu  100 0 100 1000 100 0 0 0 50 0\ncpu0 1 2 3\n");
    put_file("/proc/thread-self/statm", "9000 300 20 1 0 1 0\n");
    put_file("/proc/thread-self/status", "Name:\ta\nRssAnon:\t 70 kB\nRssFile:\t 900 kB\n"
                                         "RssShmem:\t 30 kB\n");
    put_file(throttling_path, before);
    start_stepped();
    wait_for_rounds(1);
    put_file("/proc/stat", "cpu  150 5 110 1100 125 4 3 3 99 0\n");
    put_file(throttling_path, after);
    step_clock(MS(110));
}

static void read_version_1(void)
{
    put_file("/proc/self/cgroup", "5:cpuset:/other\n4:memory:/a/b\n3:cpu,cpuacct:/a/b\n0::/\n");
    put_file("/sys/fs/cgroup/memory/a/b/memory.limit_in_bytes", "9223372036854771712\n");
    put_file("/sys/fs/cgroup/memory/a/b/memory.usage_in_bytes", "1\n");
    put_file("/sys/fs/cgroup/memory/a/memory.limit_in_bytes", "8000\n");
    put_file("/sys/fs/cgroup/memory/a/memory.usage_in_bytes", "5000\n");
    put_file("/sys/fs/cgroup/memory/a/memory.stat",
             "cache 3900\ntotal_inactive_file 2000\ntotal_active_file 1000\n");
    put_file("/sys/fs/cgroup/memory/a/memory.kmem.usage_in_bytes", "500\n");
    put_file("/sys/fs/cgroup/cpu/a/b/cpu.cfs_quota_us", "-1\n");
    put_file("/sys/fs/cgroup/cpu/a/b/cpu.stat", "nr_periods 0\nthrottled_time 0\n");
    put_file("/sys/fs/cgroup/cpu/a/cpu.cfs_quota_us", "50000\n");
    read_twice("/sys/fs/cgroup/cpu/a/cpu.stat", "nr_periods 9\nthrottled_time 1000\n",
               "nr_periods 19\nthrottled_time 8000\n");
}

/* As in a container, which has its own cgroup mounted as the root. */
static void read_version_2(void)
{
    put_file("/proc/self/cgroup", "0::/pods/one\n");
    put_file("/sys/fs/cgroup/memory.max", "8000\n");
    put_file("/sys/fs/cgroup/memory.current", "5000\n");
    put_file("/sys/fs/cgroup/memory.stat",
             "file 3900\ninactive_file 2000\nactive_file 1000\nslab_reclaimable 500\n");
    put_file("/sys/fs/cgroup/cpu.max", "max 100000\n");
    read_twice("/sys/fs/cgroup/cpu.stat", "usage_usec 4\nthrottled_usec 1\n",
               "usage_usec 5\nthrottled_usec 8\n");
}

static void check_readings(void (*program)(void))
{
    host_run(program, "COLLECT=system" AT_EXIT);
    load_dump("exit.jsonl");
    assert_float_equal(strtod(text_at(only_row("sys.time", NULL), "/value_f64"), NULL), 37.5, 0);
    assert_int_equal(number_at(last_row("plot", "process.resident"), "/value_i64"),
                     300 * getpagesize());
    assert_int_equal(number_at(last_row("plot", "cgroup.memory"), "/value_i64"), 5000);
    assert_int_equal(number_at(last_row("plot", "cgroup.memory_no_cache"), "/value_i64"), 1500);
    assert_int_equal(number_at(last_row("plot", "process.resident_no_cache"), "/value_i64"),
                     100 * FLR_KIB);
    assert_int_equal(number_at(last_row("plot", "cgroup.memory_limit"), "/value_i64"), 8000);
    assert_int_equal(number_at(only_row("plot", "cgroup.throttled"), "/value_i64"), 7000);
    assert_string_equal(text_at(only_row("plot.config", "cgroup.throttled"), "/plot_unit"),
                        "nanoseconds");
    assert_null(unavailable("cgroup_memory"));
    assert_null(unavailable("cgroup_throttling"));
}

TEST(test_under_cgroups_v1_the_group_with_the_limit_is_the_one_that_is_read)
{
    check_readings(read_version_1);
}

TEST(test_under_cgroups_v2_in_a_container_the_mounted_group_is_read)
{
    check_readings(read_version_2);
}

#define RAPL "/sys/class/powercap/intel-rapl"
#define CPUS "/sys/devices/system/cpu"

static void read_hardware(void)
{
    use_mock_machine();
    put_file(RAPL "/enabled", "1\n");
    put_file(RAPL ":1/name", "package-1\n");
    put_file(RAPL ":1/energy_uj", "1000\n");
    put_file(RAPL ":1:0/name", "dram\n");
    put_file(RAPL ":1:0/energy_uj", "9900\n");
    put_file(RAPL ":1:0/max_energy_range_uj", "10000\n");
    put_file(CPUS "/cpu12/topology/core_id", "3\n");
    put_file(CPUS "/cpu12/topology/die_id", "-1\n");
    put_file(CPUS "/cpu12/topology/physical_package_id", "1\n");
    put_file(CPUS "/cpu13/online", "0\n");
    put_file(CPUS "/cpufreq/topology/core_id", "3\n");
    start_recording();
    wait_for_rounds(1);
    restart_collectors();
    wait_for_rounds(1);
    put_file(RAPL ":1/energy_uj", "4500\n");
    put_file(RAPL ":1:0/energy_uj", "25\n");
}

TEST(test_energy_is_counted_across_a_wrap_and_topology_is_given_once_despite_a_restart)
{
    host_run(read_hardware, "COLLECT=power,topology" AT_EXIT);
    load_dump("exit.jsonl");
    assert_int_equal(number_at(last_row("sys.power", "package-1"), "/power_delta_uj"), 3500);
    assert_int_equal(number_at(last_row("sys.power", "package-1:dram"), "/power_delta_uj"), 125);
    assert_has(only_row("cpu.topology", NULL)->line,
               "\"cpu\":12,\"cpu_package\":1,\"cpu_die\":0,\"cpu_core\":3");
    assert_null(unavailable("power"));
    assert_has(command(0, "flightrec show system exit.jsonl"), "watts");
}

static void read_nothing(void)
{
    use_mock_machine();
    put_file("/proc/stat", "nonsense");
    start_recording();
}

TEST(test_on_a_machine_that_tells_nothing_each_lack_is_listed_with_its_reason)
{
    host_run(read_nothing, "COLLECT=system,power,topology" AT_EXIT);
    load_dump("exit.jsonl");
    assert_string_equal(unavailable("cpu_load"), "No data available");
    assert_string_equal(unavailable("resident_memory"), "No such file or directory");
    assert_non_null(unavailable("cgroup_memory"));
    assert_non_null(unavailable("cgroup_throttling"));
    assert_non_null(unavailable("topology"));
    assert_has(command(0, "flightrec summary exit.jsonl"), "Unavailable: power (No such device)");
    assert_int_equal(count_rows("plot", "process.resident") + count_rows("sys.time", NULL), 0);
}

#define WINDOW_NS (40 * FLR_NS_PER_MS)

static void name_a_thread_and_wait(void)
{
    flr_machine.reading_period_ns = FLR_NS_PER_MS;
    start_stepped();
    flr_thread_name("main");
    record_zones(shared[0] ? 3 : 0);
    pass_time(MS(300));
}

TEST(test_a_program_gone_silent_keeps_its_last_activity_and_all_readings_since)
{
    shared[0] = true;
    host_run(name_a_thread_and_wait, "COLLECT=system WINDOW=40ms" AT_EXIT);
    load_dump("exit.jsonl");
    assert_int_equal(count_rows("zone.end", NULL), 3);
    assert_true(last_row("plot", NULL)->time_ns >
                last_row("zone.end", NULL)->time_ns + 4 * WINDOW_NS);
    assert_int_equal(dump.gaps, 0);
    assert_string_equal(
        command(0,
                "flightrec postmortem exit.jsonl --format jsonl | grep -c '\"kind\":\"thread\"'"),
        "1\n");
}

TEST(test_a_program_that_only_names_its_threads_gets_one_window_of_readings_with_their_units)
{
    host_run(name_a_thread_and_wait, "COLLECT=system WINDOW=40ms" AT_EXIT);
    load_dump("exit.jsonl");
    assert_grade("window");
    assert_in_range(last_row("plot", NULL)->time_ns -
                        number_at(&dump.report, "/flightrec/window_start_ns"),
                    WINDOW_NS, WINDOW_NS + WINDOW_NS / 4);
    assert_true(only_row("thread.name", "main")->carried);
    assert_true(only_row("plot.config", "process.resident")->carried);
}

static void read_in_silence(void)
{
    put_file("/proc/thread-self/statm", "9000 300 20 1 0 1 0\n");
    use_mock_machine();
    flr_machine.reading_period_ns = 1;
    start_recording();
    flr_message("last words");
    while (flr_drainer_silent_segments() < 6) {
        wait_for_rounds(1);
    }
    REQUIRE(flr_dump("before.jsonl") == 0);
    put_file("/proc/thread-self/statm", "9000 400 20 1 0 1 0\n");
    wait_for_rounds(2);
    REQUIRE(flr_dump("after.jsonl") == 0);
    flr_collectors_stop(); /* or they would begin the next silence at once */
    wait_until_drained();
    flr_message("awake");
    wait_until_drained();
    REQUIRE(flr_drainer_silent_segments() == 0);
}

TEST(test_in_a_long_silence_readings_thin_out_but_a_change_in_memory_is_recorded)
{
    host_run(read_in_silence, "COLLECT=system BUFFER=256K WINDOW=40ms");
    load_dump("before.jsonl");
    only_row("message", "last words");
    load_dump("after.jsonl");
    assert_int_equal(number_at(last_row("plot", "process.resident"), "/value_i64"),
                     400 * getpagesize());
}

static void fork_and_restart(void)
{
    start_recording();
    pid_t child = fork();
    if (child == 0) {
        flr_message("child");
        exit(flr_dump("child.jsonl") != 0);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    flr_stop();
    start_recording();
}

TEST(test_a_forked_child_collects_nothing_and_a_second_recording_collects_afresh)
{
    host_run(fork_and_restart, "COLLECT=system" AT_EXIT);
    load_dump("child.jsonl");
    assert_int_equal(dump.recorded, 1);
    assert_non_null(unavailable("collectors"));
    load_dump("exit.jsonl");
    assert_null(unavailable("collectors"));
    only_row("plot.config", "process.resident");
}

static void *work_last(void *unused)
{
    flr_message("last");
    return unused;
}

static void end_main_thread_first(void)
{
    start_recording();
    pthread_detach(start_thread(work_last, 0));
    pthread_exit(NULL);
}

TEST(test_the_collectors_do_not_keep_a_process_alive_whose_threads_have_ended)
{
    SKIP_IF_SANITIZED("a sanitizer may have a thread of its own, which outlives the host's");
    run_and_load(end_main_thread_first, "COLLECT=all");
    assert_true(number_at(last_row("plot", "process.resident"), "/value_i64") > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_collectors_are_off_unless_asked_for_and_then_have_no_thread),
        HOST_TEST(test_the_variable_wins_over_the_option_and_a_bad_one_is_named_and_passed_over),
        HOST_TEST(test_on_this_machine_load_memory_and_cpus_are_recorded_as_nobodys_activity),
        HOST_TEST(test_under_cgroups_v1_the_group_with_the_limit_is_the_one_that_is_read),
        HOST_TEST(test_under_cgroups_v2_in_a_container_the_mounted_group_is_read),
        HOST_TEST(
            test_energy_is_counted_across_a_wrap_and_topology_is_given_once_despite_a_restart),
        HOST_TEST(test_on_a_machine_that_tells_nothing_each_lack_is_listed_with_its_reason),
        HOST_TEST(test_a_program_gone_silent_keeps_its_last_activity_and_all_readings_since),
        HOST_TEST(
            test_a_program_that_only_names_its_threads_gets_one_window_of_readings_with_their_units),
        HOST_TEST(test_in_a_long_silence_readings_thin_out_but_a_change_in_memory_is_recorded),
        HOST_TEST(test_a_forked_child_collects_nothing_and_a_second_recording_collects_afresh),
        HOST_TEST(test_the_collectors_do_not_keep_a_process_alive_whose_threads_have_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
