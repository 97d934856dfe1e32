/* The format's rules for the summary that no conformance vector reaches. */
#include "tests/analyzer/shell.h"

static void summarize(const char *lines)
{
    write_trace(lines);
    shell(0, "flightrec summary trace --format jsonl");
    assert_string_equal(last.err, "");
}

static void test_plot_takes_the_first_value_present_and_ignores_one_not_finite(void **state)
{
    (void)state;
    summarize("plot 1 1 value_f64=-2.5 value_i64=9 plot_kind='float'\n"
              "plot 2 1 value_i64=-4 value_u64=9 plot_kind='int'\n"
              "plot 3 1 value_u64=2\n"
              "plot 4 1 name='infinite' value_f64=1e999 value_i64=1\n"
              "plot 5 1 name='empty'\n"
              "plot.config 6 1 name='set'\n"
              "plot.config 7 1 name='set' plot_unit='number'\n"
              "plot.config 8 1 name='set' color=0\n");
    assert_row("/0", "plots=3 plot_configurations=3 plot_configuration_conflicts=1");
    assert_column("plot", "name", "'<plot>' 'set'");
    assert_row("/1", "plot_kind='int' unit=null min=-4 max=2 last=2 mean=-1.5");
    assert_row("/2", "plot_kind=absent unit='number' color=null count=0 min=0 mean=0");
}

static void test_plot_whose_sum_overflows_still_gives_valid_json(void **state)
{
    (void)state;
    summarize("plot 1 1 value_f64=1e308\n"
              "plot 2 1 value_f64=1e308\n");
    assert_row("/1", "max=1e+308 mean=null");
}

static void test_peak_is_kept_for_each_pool_and_for_all_together(void **state)
{
    (void)state;
    summarize("alloc 1 1 name='a' address=1 size=100\n"
              "alloc 2 1 name='b' address=2 size=30\n"
              "free 3 2 name='other' address=1\n"
              "alloc 4 1 name='b' address=1 size=80\n"
              "free 5 1\n");
    assert_row("/0", "high_water_live_bytes=130 live_bytes=110 frees=2 unmatched_frees=0");
    assert_column("memory", "name", "'b' 'a' 'default'");
    assert_column("memory", "high_water_live_bytes", "110 100 0");
    assert_column("memory", "frees", "0 1 1");
}

static void test_lock_modes_and_threads_pair_apart_and_names_follow_the_last_row(void **state)
{
    (void)state;
    summarize("lock.name 1 1 id=9\n"
              "lock.obtain 1 1\n"
              "lock.name 2 1 id=1 name='cleared'\n"
              "lock.announce 3 5 id=1\n"
              "lock.obtain 10 1 id=1\n"
              "lock.shared.obtain 20 1 id=1\n"
              "lock.release 30 2 id=1\n"
              "lock.terminate 35 6 id=1\n"
              "lock.shared.release 40 1 id=1\n"
              "lock.release 90 1 id=1\n"
              "lock.mark 50 3 id=1\n"
              "lock.wait 70 1 id=2\n"
              "lock.obtain 60 1 id=2\n");
    assert_row("/0", "locks=2 lock_holds=2 lock_waits=1 lock_wait_samples=0 lock_pending_holds=1 "
                     "lock_unmatched_releases=1 lock_timestamp_regressions=1 "
                     "capture_integrity/unbalanced_event_count=2");
    assert_column("lock", "id", "1");
    assert_row("/1", "name='<lock>' holds=2 hold_total_ns=100 threads=3 marks=1 last_event_ns=90");
}

static void test_top_cuts_lock_rows_and_can_give_more_than_twenty(void **state)
{
    (void)state;
    shell(0, "for id in $(seq 700); do\n"
             "  row 0 lock.wait 0 1 \"\\\"id\\\":$id\"\n"
             "  row 0 lock.obtain $((id * 37 %% 701)) 1 \"\\\"id\\\":$id\"\n"
             "done >many\n"
             "for top in 20 25 all; do\n"
             "  flightrec summary many --top $top --format kv | grep -c '^lock '\n"
             "done | xargs");
    assert_string_equal(last.out, "20 25 700\n");
    shell(0, "flightrec summary many --top 3 --format jsonl");
    assert_column("lock", "wait_total_ns", "700 699 698");
}

static void test_sample_is_labelled_by_its_deepest_frame_whenever_that_comes(void **state)
{
    (void)state;
    summarize("sample.frame 1 1 id=1 function='early' depth=2 address=5\n"
              "sample 2 1 id=1 name='replaced' value_u64=50\n"
              "sample.frame 2 1 id=1 function='lower address' depth=2 address=4\n"
              "sample 3 1 id=2 name='own name' sample_kind='wall'\n"
              "sample 4 1 id=1 value_u64=0\n"
              "sample.frame 4 1 id=1 function='later on a tie' depth=2 address=5\n"
              "sample.frame 4 1 id=2 address=255\n"
              "sample 1 1 name='own name' sample_kind='cpu'\n"
              "sample 5 1 address=255\n"
              "sample 6 1\n"
              "sample.frame 7 1 id=77 function='no sample'\n"
              "sample.frame 7 1 function='no id'\n");
    assert_row("/0", "samples=6 sample_frames=5");
    assert_column("sample", "label", "'own name' '0xff' '<sample>' 'later on a tie'");
    assert_column("sample", "weight", "2 1 1 0");
    assert_row("/1", "sample_kind='wall' first_ns=1 last_ns=3");
}

static void test_every_sample_counts_once_in_a_capture_longer_than_the_horizon(void **state)
{
    (void)state;
    shell(0, "seq 40000 | sed 's/.*/{\"schema\":\"tracy.event\\/v0\",\"v\":0,\"seq\":0,"
             "\"kind\":\"sample\",\"time_ns\":&,\"thread\":1,\"id\":&}/' >many\n"
             "row 0 sample.frame 1 1 '\"id\":23700,\"function\":\"late\"' |\n"
             "cat many - | flightrec summary - --format jsonl");
    assert_column("sample", "label", "'<sample>' 'late'");
    assert_column("sample", "count", "39999 1");
    assert_row("/1", "first_ns=1 last_ns=40000");
}

static void test_fiber_leave_matches_only_on_its_thread_and_after_its_enter(void **state)
{
    (void)state;
    summarize("fiber.name 1 1 id=7 name='job' group_hint=-3\n"
              "fiber.name 2 1 id=7\n"
              "fiber.enter 10 1 id=7\n"
              "fiber.leave 12 2 id=7\n"
              "fiber.leave 5 1 id=7\n"
              "fiber.leave 13 1\n"
              "fiber.enter 20 2 id=7\n"
              "fiber.enter 21 2\n"
              "thread.name 25 3\n"
              "message 99 1\n");
    assert_row("/0", "fiber_names=2 fiber_enters=2 fiber_leaves=3 fiber_unmatched_leaves=3 "
                     "capture_integrity/unbalanced_event_count=4");
    assert_row("/1", "label='fiber 7 job' running_ns=15 leaves=2 unmatched_leaves=2 migrations=1 "
                     "thread=2 group_hint=absent active=true");
}

static void test_gpu_query_is_bound_again_only_once_its_zone_has_completed(void **state)
{
    (void)state;
    summarize("gpu.zone.begin 1 1 name='first' gpu_query=1\n"
              "gpu.zone.end 2 1 gpu_query=2\n"
              "gpu.time 3 1 gpu_query=1 gpu_time=-10\n"
              "gpu.zone.begin 4 1 name='too soon' gpu_query=1\n"
              "gpu.zone.end 5 1\n"
              "gpu.time 6 1 gpu_query=2 gpu_time=30\n"
              "gpu.time 7 1 gpu_query=2 gpu_time=99\n"
              "gpu.annotation 8 1 gpu_query=1 gpu_annotation_id=0 value_f64=1\n"
              "gpu.zone.begin 9 1 name='again' gpu_query=2\n"
              "gpu.zone.end 10 1 gpu_query=1\n"
              "gpu.time 11 1 gpu_query=2 gpu_time=50\n"
              "gpu.time 12 1 gpu_query=1 gpu_time=55\n");
    assert_row("/0", "gpu_zones=3 gpu_completed_zones=2 gpu_duplicate_queries=1 "
                     "gpu_duplicate_times=1 gpu_unmatched_times=0");
    assert_column("gpu", "label", "'first' 'again' 'too soon'");
    assert_column("gpu", "gpu_ns", "40 5 0");
    assert_column("gpu", "annotations", "1 absent absent");
}

static void test_gpu_rows_that_are_ignored_or_unmatched_make_no_context(void **state)
{
    (void)state;
    summarize("gpu.zone.end 1 1 gpu_context=1 gpu_query=1\n"
              "gpu.time 2 1 gpu_context=2 gpu_query=1\n"
              "gpu.time_sync 2 1 gpu_context=3\n"
              "gpu.annotation 2 1 gpu_context=4 value_f64=1\n"
              "gpu.time 3 1 gpu_context=5 gpu_time=0\n"
              "gpu.context 4 1 gpu_period=1e300\n"
              "gpu.zone.begin 20 1 gpu_query=1\n"
              "gpu.zone.end 10 2 gpu_query=3\n"
              "gpu.zone.end 10 1 gpu_query=2\n"
              "gpu.time 30 1 gpu_query=1 gpu_time=-1\n"
              "gpu.time 30 1 gpu_query=2 gpu_time=1\n");
    assert_row("/0", "gpu_contexts=2 gpu_times=3 gpu_annotations=0 gpu_unmatched_ends=2 "
                     "gpu_unmatched_times=1 gpu_cpu_timestamp_regressions=1 "
                     "gpu_timestamp_regressions=0 capture_integrity/unbalanced_event_count=3");
    assert_row("/1", "label='<gpu>' gpu_ns=18446744073709551611 cpu_duration_samples=0");
}

static void test_watts_need_a_strictly_earlier_row_of_the_same_domain(void **state)
{
    (void)state;
    summarize("sys.power 0 0 power_delta_uj=1\n"
              "sys.power 100 4 power_delta_uj=2 cpu=0\n"
              "sys.power 100 5 power_delta_uj=3 cpu=1\n"
              "sys.power 50 5 power_delta_uj=4 address=9\n"
              "sys.power 60 5\n"
              "sys.time 70 1\n"
              "hw.sample 80 1 pid=3\n");
    assert_row("/0", "system_sys_power=5 system_computed_power=2 system_sys_time=0");
    assert_row("/1", "label='<power>' thread=4 cpu=0 address=absent values=2 value_max=20 "
                     "value_last=0 power_delta_uj=10 first_ns=50 last_ns=100");
    assert_row("/2", "label='hw-sample' pid=absent values=absent");
}

static void test_switches_outrank_wakeups_and_backward_delays_add_nothing(void **state)
{
    (void)state;
    summarize("thread.name 1 4 name=''\n"
              "thread.wakeup 20 3 cpu=1\n"
              "thread.wakeup 21 9 target_thread=3\n"
              "thread.wakeup 22 9 target_thread=3\n"
              "context.switch 30 9 prev_thread=4 context_state='R+'\n"
              "context.switch 25 9 next_thread=4 cpu=2\n"
              "context.switch 40 9 prev_thread=5 cpu=0\n"
              "context.switch 47 9 next_thread=5 cpu=1\n");
    assert_row("/0", "context_redundant_wakeups=2 context_ready_time_regressions=1 "
                     "context_pending_ready_intervals=1 context_ready_ns=0");
    assert_column("context", "label", "'thread 4' 'thread 5' 'thread 3'");
    assert_column("context", "unknown_off_cpu_ns", "0 7 0");
    assert_column("context", "migrations", "absent 1 absent");
    assert_column("context", "ready_latency_max_ns", "absent absent absent");
}

static void test_check_counts_the_same_unbalanced_events_as_the_summary(void **state)
{
    (void)state;
    summarize("start 1 1\n"
              "zone.begin 2 1 id=1\n"
              "zone.end 2 1 id=2\n"
              "fiber.leave 2 1\n"
              "fiber.enter 2 1 id=1\n"
              "gpu.zone.end 2 1\n"
              "gpu.time 2 1 gpu_time=1\n"
              "gpu.zone.begin 2 1\n"
              "free 2 1 address=1\n"
              "lock.release 2 1 id=1\n"
              "lock.obtain 2 1 id=1\n"
              "lock.wait 2 2 id=1\n"
              "alloc 2 1 address=1\n"
              "thread.wakeup 2 1\n"
              "stop 3 1\n");
    assert_row("/0/capture_integrity", "status='unbalanced_events' unbalanced_event_count=11");
    shell(0, "flightrec check trace --format jsonl");
    assert_row("/0", "status='unbalanced_events' unbalanced_event_count=11");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_plot_takes_the_first_value_present_and_ignores_one_not_finite),
        cmocka_unit_test(test_plot_whose_sum_overflows_still_gives_valid_json),
        cmocka_unit_test(test_peak_is_kept_for_each_pool_and_for_all_together),
        cmocka_unit_test(test_lock_modes_and_threads_pair_apart_and_names_follow_the_last_row),
        cmocka_unit_test(test_top_cuts_lock_rows_and_can_give_more_than_twenty),
        cmocka_unit_test(test_sample_is_labelled_by_its_deepest_frame_whenever_that_comes),
        cmocka_unit_test(test_every_sample_counts_once_in_a_capture_longer_than_the_horizon),
        cmocka_unit_test(test_fiber_leave_matches_only_on_its_thread_and_after_its_enter),
        cmocka_unit_test(test_gpu_query_is_bound_again_only_once_its_zone_has_completed),
        cmocka_unit_test(test_gpu_rows_that_are_ignored_or_unmatched_make_no_context),
        cmocka_unit_test(test_watts_need_a_strictly_earlier_row_of_the_same_domain),
        cmocka_unit_test(test_switches_outrank_wakeups_and_backward_delays_add_nothing),
        cmocka_unit_test(test_check_counts_the_same_unbalanced_events_as_the_summary),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
