/* `flightrec summary`: the zone rules that no vector covers, and the output formats. */
#include "tests/analyzer/shell.h"

#define SUMMARIZE "| flightrec summary - --format jsonl"

static void test_crash_dump_reads_as_a_page_for_people(void **state)
{
    (void)state;
    shell(0, "flightrec summary lossy.jsonl | diff lossy.summary.txt -");
}

static void test_capture_of_every_kind_has_every_section_in_text_and_kv(void **state)
{
    (void)state;
    shell(0, "cut -d, -f4 game.jsonl | sort -u | wc -l\n"
             "flightrec summary game.jsonl | diff game.summary.txt -\n"
             "flightrec summary game.jsonl --format kv | diff game.summary.kv -");
    assert_string_equal(last.out, "48\n");
}

static void test_rows_come_in_the_formats_order_with_its_keys(void **state)
{
    (void)state;
    shell(0, "flightrec summary game.jsonl --format jsonl --top 1 | cut -d'\"' -f4 | xargs");
    assert_string_equal(
        last.out, "summary lock zone zone_prefix zone_thread plot memory sample fiber gpu system "
                  "context\n");
    shell(0, "flightrec summary game.jsonl --format jsonl --top 1");
    assert_keys("/5", "kind name plot_kind unit configured step fill color configurations "
                      "configuration_conflicts count min max last mean");
    assert_keys("/7", "kind label count weight first_ns last_ns sample_kind file line");
    assert_keys("/10", "kind label group count system_kind thread values value_min value_max "
                       "value_mean value_last power_delta_uj first_ns last_ns");
}

static void test_kv_has_the_optional_lines_only_when_they_apply(void **state)
{
    (void)state;
    write_trace("zone.end 5 1 id=9\n"
                "fiber.leave 6 1\n");
    shell(0, "report overwrite_oldest 2 0 0 0 | cat trace - | flightrec summary - --format kv");
    assert_contains(last.out,
                    " start_sequence=none stop_sequence=none grade=complete\n"
                    "tracy flight policy=overwrite_oldest state=accepting capacity_bytes=999 ");
    assert_contains(last.out, " discarding_oversized_event=false\n"
                              "tracy capture caveat=missing_start_event "
                              "action=capture_complete_trace_lifecycle message=\"There is no start "
                              "event.\"\ntracy allocations=0 ");
    assert_contains(last.out, "\ntracy anomalies unmatched_zone_ends=1\n"
                              "tracy fiber_anomalies unmatched_leaves=1\ntracy locks=0 ");
}

static void test_kv_spells_any_f64_as_its_shortest_plain_decimal(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"19.0", "19"},
        {"0.1", "0.1"},
        {"0.30000000000000004", "0.30000000000000004"},
        {"-1.5e-7", "-0.00000015"},
        {"1.25e21", "1250000000000000000000"},
        {"1e15", "1000000000000000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        shell(0,
              "row 1 plot 1 1 '\"value_f64\":%s' | flightrec summary - --format kv |\n"
              "sed -n 's/^plot.* last=\\([^ ]*\\) .*/\\1/p' | tr -d '\\n'",
              cases[i][0]);
        assert_string_equal(last.out, cases[i][1]);
    }
}

static void test_text_explains_each_end_whose_start_is_not_in_the_capture(void **state)
{
    (void)state;
    write_trace("free 1 1 address=8\n"
                "lock.release 2 1 id=1\n"
                "fiber.leave 3 1 id=7\n"
                "gpu.zone.end 4 1 gpu_query=2\n");
    shell(0, "flightrec summary trace");
    assert_contains(last.out, "1 free had no allocation. That is expected when the allocation "
                              "predates the window.");
    assert_contains(last.out, "1 lock release had no obtain. That is expected");
    assert_contains(last.out, "1 fiber leave had no enter. That is expected");
    assert_contains(last.out, "1 GPU zone end had no begin. That is expected");
}

static void test_empty_file_shows_no_empty_sections(void **state)
{
    (void)state;
    shell(0, "flightrec summary integrity_no_events.jsonl");
    assert_string_equal(last.out, "Grade: unverified. No report says what may be missing. "
                                  "There are no events.\n\nLedger of events\n  kept  0\n");
}

static void test_summary_keys_are_in_the_formats_order_and_ours_follow(void **state)
{
    (void)state;
    shell(0, "flightrec summary window.jsonl --format jsonl");
    assert_keys(
        "/0",
        "kind events zones zone_duration_samples zone_timestamp_regressions zone_duration_evidence "
        "zone_prefixes zone_threads active_zones messages frames plots plot_configurations "
        "plot_configuration_conflicts samples sample_frames fiber_enters fiber_leaves fiber_names "
        "fiber_running_ns fiber_unmatched_leaves gpu_contexts gpu_zones gpu_completed_zones "
        "gpu_duration_samples gpu_cpu_duration_samples gpu_times gpu_annotations gpu_ns gpu_cpu_ns "
        "gpu_unmatched_ends gpu_unmatched_times gpu_duplicate_queries gpu_duplicate_times "
        "gpu_timestamp_regressions gpu_cpu_timestamp_regressions gpu_duration_population "
        "gpu_duration_evidence system_thread_contexts system_thread_pid_maps system_cpu_topology "
        "system_sys_time system_sys_power system_computed_power system_hw_samples context_switches "
        "thread_wakeups context_running_ns context_blocked_ns context_ready_ns "
        "context_unknown_off_cpu_ns context_ready_latency_samples context_redundant_wakeups "
        "context_ready_time_regressions context_pending_ready_intervals "
        "context_ready_latency_evidence duration_ns allocations frees live_bytes "
        "high_water_live_bytes allocated_bytes freed_bytes completed_lifetimes lifetime_samples "
        "right_censored_allocations unmatched_frees duplicate_allocations "
        "memory_timestamp_regressions untracked_allocations size_mismatches unmatched_zone_ends "
        "locks lock_waits lock_holds lock_wait_samples lock_hold_samples lock_pending_waits "
        "lock_pending_holds lock_duplicate_waits lock_duplicate_obtains lock_timestamp_regressions "
        "lock_unmatched_releases lock_duration_evidence memory_lifetime_population "
        "memory_lifetime_evidence capture_integrity dump open_zones");
    /* Each of those keys was given a value: the first null is inside capture_integrity. */
    assert_true(strstr(last.out, "null") > strstr(last.out, "capture_integrity"));
    assert_row("/0",
               "events=11 zones=1 zone_duration_samples=1 zone_timestamp_regressions=0 "
               "zone_duration_evidence='partial' zone_prefixes=1 zone_threads=2 active_zones=2 "
               "messages=1 frames=0 duration_ns=21000000000 unmatched_zone_ends=1");
    assert_output_at("/0/dump/crash/address", "'0x10'");
    assert_output_at("/1", "{'kind':'zone','name':'hash.file','count':1,'duration_samples':1,"
                           "'total_ns':1500000,'mean_ns':1500000,'min_ns':1500000,"
                           "'p50_ns':1500000,'p90_ns':1500000,'p99_ns':1500000,'max_ns':1500000,"
                           "'file':'hash.c','line':40}");
    assert_output_at("/4", "{'kind':'zone_thread','thread':101,'name':'reader','count':0,"
                           "'duration_samples':0,'total_ns':0,'mean_ns':0,'min_ns':0,'max_ns':0}");
}

static void test_dump_saved_with_another_key_order_gives_the_same_summary(void **state)
{
    (void)state;
    shell(0, "sed -e 's/\\(\"format\":1\\),\\(\"pid\":100\\)/\\2,\\1/' "
             "-e 's/\\(\"code\":1\\),\\(\"address\":\"0x10\"\\)/\\2,\\1/' window.jsonl >reordered\n"
             "flightrec summary window.jsonl --format jsonl >expected\n"
             "flightrec summary reordered --format jsonl | cmp - expected\n"
             "diff window.jsonl reordered | grep -c '^>'");
    assert_string_equal(last.out, "2\n");
}

static void test_open_zone_is_uncertain_only_if_its_end_could_be_lost(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        /* the capture, then the crashed thread's zone, then the other thread's */
        {"cat window.jsonl", "false", "false"},
        {"cat lossy.jsonl", "false", "true"},
        {"sed '4s/\"carried\":true/&,\"uncertain\":true/' window.jsonl", "false", "true"},
        {"sed '$d' window.jsonl", "true", "true"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        shell(0, "%s" SUMMARIZE, cases[i][0]);
        assert_output_at("/0/open_zones/0/name", "'hash.block'");
        assert_output_at("/0/open_zones/0/uncertain", cases[i][1]);
        assert_output_at("/0/open_zones/1/age_ns", "20000000000");
        assert_output_at("/0/open_zones/1/uncertain", cases[i][2]);
    }
}

static void test_zones_pair_by_id_whatever_their_thread_name_or_nesting(void **state)
{
    (void)state;
    shell(0, "{ row 1 zone.begin 10 1 '\"id\":1,\"name\":\"replaced\"'\n"
             "  row 2 zone.begin 20 2 '\"id\":1,\"name\":\"old\",\"file\":\"a.c\"'\n"
             "  row 3 zone.begin 30 2 '\"id\":2'; row 4 zone.begin 31 2 '\"name\":\"no id\"'\n"
             "  row 5 zone.name 40 2 '\"id\":1,\"name\":\"new\"'; row 6 zone.name 41 2 '\"id\":1'\n"
             "  row 7 zone.end 120 3 '\"id\":1'; row 8 zone.end 125 2 '\"id\":2'\n"
             "  row 9 zone.end 130 2; }" SUMMARIZE);
    assert_output_at("/0/zones", "2");
    assert_output_at("/0/active_zones", "0");
    assert_output_at("/0/unmatched_zone_ends", "1");
    assert_output_at("/1/name", "'new'");
    assert_output_at("/1/total_ns", "100");
    assert_output_at("/1/line", "0");
    assert_output_at("/2/name", "'<zone>'");
    assert_output_at("/2/line", "absent");
    assert_output_at("/3/thread", "2");
    assert_output_at("/3/total_ns", "195");
    assert_output_at("/4", "absent");
}

static void test_top_cuts_each_table_but_not_the_counts(void **state)
{
    (void)state;
    shell(0, "for name in a.b.c a. .a.b z; do\n"
             "  row 0 zone.begin 10 1 \"\\\"id\\\":1,\\\"name\\\":\\\"$name\\\"\"\n"
             "  row 0 zone.end 15 1 '\"id\":1'\n"
             "done >dotted; flightrec summary dotted --top 2 --format jsonl");
    assert_output_at("/0/zone_prefixes", "3");
    assert_output_at("/1/name", "'.a.b'");
    assert_output_at("/2/name", "'a.'");
    assert_output_at("/3", "{'kind':'zone_prefix','name':'a','count':2,'duration_samples':2,"
                           "'total_ns':10,'mean_ns':5,'min_ns':5,'max_ns':5}");
    assert_output_at("/4/name", "'.a'");
    assert_output_at("/5/kind", "'zone_thread'");
    shell(0, "flightrec summary dotted --top 2");
    assert_contains(last.out, "Zones (2 of 4)\n");
}

static void test_totals_saturate_rather_than_wrap(void **state)
{
    (void)state;
    shell(0, "for i in 1 2; do row 0 zone.begin 0 1 '\"id\":1'\n"
             "row 0 zone.end 18446744073709551610 1 '\"id\":1'; done" SUMMARIZE);
    assert_output_at("/1/total_ns", "18446744073709551615");
    assert_output_at("/1/p50_ns", "18446744073709551610");
}

static void test_hostile_name_stays_text_in_every_format(void **state)
{
    (void)state;
    shell(0, "%s",
          "name='\"name\":\"=cmd(\\\"a,b\\\")\\u001b[2J\\u009b\\u2028\\u0000\\n\"'\n"
          "{ row 1 zone.begin 1 1 \"\\\"id\\\":1,$name\"; row 2 zone.end 2 1 '\"id\":1'\n"
          "  row 3 'x\\u001b[2J' 3 1; } >hostile; flightrec summary hostile");
    assert_contains(last.out, "  =cmd(\"a,b\")\\x1b[2J\\u009b\\u2028\\x00\\x0a  ");
    assert_contains(last.err, "unknown kind \"x\\x1b[2J\"");
    assert_null(strchr(last.out, '\033'));
    shell(0, "flightrec summary hostile --format csv");
    assert_contains(last.out, ",\"'=cmd(\"\"a,b\"\")\\x1b[2J\\u009b\\u2028\\x00\n\",");
    assert_null(strchr(last.out, '\033'));
    shell(0, "flightrec summary hostile --format kv\n"
             "for topic in zones tree source events; do\n"
             "  flightrec show $topic hostile; flightrec show $topic hostile --format csv\n"
             "done");
    assert_null(strchr(last.out, '\033'));
    assert_null(strstr(last.out, ",\"=cmd"));
    shell(0, "flightrec summary hostile --format jsonl");
    assert_output_at("/1/name", "'=cmd(\\'a,b\\')\\u001b[2J\xC2\x9B\xE2\x80\xA8\\u0000\\n'");
}

static void test_csv_is_one_rectangle_with_nested_records_as_rows(void **state)
{
    (void)state;
    shell(0, "flightrec summary lossy.jsonl --format csv >table\n"
             "awk -F, '{ print NF }' table | sort -u | wc -l; cut -d, -f1 table | xargs\n"
             "awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i }\n"
             "  NR == 2 { print $at[\"capture_integrity.ledger.lost.overrun\"] }\n"
             "  $1 == \"zone\" { print $at[\"name\"], $at[\"total_ns\"] }' table");
    assert_string_equal(
        last.out, "1\nkind summary zone zone_prefix zone_thread zone_thread context context holes "
                  "holes_by_thread backtrace open_zones open_zones\n"
                  "11\nhash.file 1500000\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_crash_dump_reads_as_a_page_for_people),
        cmocka_unit_test(test_capture_of_every_kind_has_every_section_in_text_and_kv),
        cmocka_unit_test(test_rows_come_in_the_formats_order_with_its_keys),
        cmocka_unit_test(test_kv_has_the_optional_lines_only_when_they_apply),
        cmocka_unit_test(test_kv_spells_any_f64_as_its_shortest_plain_decimal),
        cmocka_unit_test(test_text_explains_each_end_whose_start_is_not_in_the_capture),
        cmocka_unit_test(test_empty_file_shows_no_empty_sections),
        cmocka_unit_test(test_summary_keys_are_in_the_formats_order_and_ours_follow),
        cmocka_unit_test(test_dump_saved_with_another_key_order_gives_the_same_summary),
        cmocka_unit_test(test_open_zone_is_uncertain_only_if_its_end_could_be_lost),
        cmocka_unit_test(test_zones_pair_by_id_whatever_their_thread_name_or_nesting),
        cmocka_unit_test(test_top_cuts_each_table_but_not_the_counts),
        cmocka_unit_test(test_totals_saturate_rather_than_wrap),
        cmocka_unit_test(test_hostile_name_stays_text_in_every_format),
        cmocka_unit_test(test_csv_is_one_rectangle_with_nested_records_as_rows),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
