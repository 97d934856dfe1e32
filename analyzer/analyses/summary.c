#include "analyzer/analyses/summary.h"

#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"

#include <stdlib.h>

#define ANALYSIS_ADDRESS(name) &name##_analysis,
static const struct analysis *const analyses[] = {ANALYSES(ANALYSIS_ADDRESS)};

#define ANALYSIS_ENUMERATOR(name) ANALYSIS_##name,
enum {
    ANALYSES(ANALYSIS_ENUMERATOR) ANALYSIS_COUNT
};

/* The format's order for the keys of the summary row, which interleaves the analyses.
 * A key that no analysis gives is left out. */
static const char key_order[] =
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
    "memory_timestamp_regressions untracked_allocations size_mismatches unmatched_zone_ends locks "
    "lock_waits lock_holds lock_wait_samples lock_hold_samples lock_pending_waits "
    "lock_pending_holds lock_duplicate_waits lock_duplicate_obtains lock_timestamp_regressions "
    "lock_unmatched_releases lock_duration_evidence memory_lifetime_population "
    "memory_lifetime_evidence capture_integrity";

struct summary {
    struct analysis_context context;
    void *states[ANALYSIS_COUNT];
};

struct summary *summary_open(struct analysis_options options)
{
    struct summary *summary = allocate_zeroed(1, sizeof *summary);
    summary->context.options = options;
    capture_init(&summary->context.capture);
    for (size_t i = 0; i < ANALYSIS_COUNT; i++) {
        summary->states[i] = allocate_zeroed(1, analyses[i]->state_bytes);
        if (analyses[i]->init != NULL) {
            analyses[i]->init(summary->states[i]);
        }
    }
    return summary;
}

void summary_add(struct summary *summary, const struct flr_item *item)
{
    capture_add(&summary->context.capture, item);
    if (item->type != FLR_ITEM_EVENT) {
        return;
    }
    for (size_t i = 0; i < ANALYSIS_COUNT; i++) {
        if ((analyses[i]->kinds & FLR_BIT(item->event->kind)) != 0) {
            analyses[i]->add(summary->states[i], &summary->context, item->event);
        }
    }
}

/* Replaces `head` with a record that has the format's keys first, and then ours. */
static json_object *in_format_order(json_object *head)
{
    json_object *ordered = record_new();
    char *keys = format_string("%s", key_order);
    char *rest = keys;
    for (const char *key; (key = strsep(&rest, " ")) != NULL;) {
        if (json_object_object_get_ex(head, key, NULL)) {
            record_put(ordered, key, NULL);
        }
    }
    free(keys);
    record_merge(ordered, head);
    json_object_put(head);
    return ordered;
}

struct findings summary_findings(struct summary *summary)
{
    struct analysis_context *context = &summary->context;
    context->capture.unbalanced = 0;
    for (size_t i = 0; i < ANALYSIS_COUNT; i++) {
        if (analyses[i]->unbalanced != NULL) {
            context->capture.unbalanced = saturating_add(
                context->capture.unbalanced, analyses[i]->unbalanced(summary->states[i]));
        }
    }
    struct findings findings = findings_new("summary");
    for (size_t i = 0; i < ANALYSIS_COUNT; i++) {
        if (analyses[i]->explains_verdict || !context->options.verdict_only) {
            analyses[i]->tabulate(summary->states[i], context, &findings);
        }
    }
    findings.head = in_format_order(findings.head);
    return findings;
}

enum grade summary_grade(const struct summary *summary)
{
    return capture_grade(&summary->context.capture, NULL);
}

void summary_close(struct summary *summary)
{
    for (size_t i = 0; i < ANALYSIS_COUNT; i++) {
        if (analyses[i]->release != NULL) {
            analyses[i]->release(summary->states[i]);
        }
        free(summary->states[i]);
    }
    capture_release(&summary->context.capture);
    free(summary);
}
