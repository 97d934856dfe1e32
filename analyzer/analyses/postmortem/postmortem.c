/* postmortem.c: what ended or stalled the process. While the events are read, the target and the
 * trackers follow them. Then the finders fill a diagnosis, which rows.c writes for programs and
 * text/ for people. A new finding is a struct in diagnosis.h, a finder called from diagnose, a
 * line in add_rows, and a section or a headline in text/. */
#include "analyzer/analyses/postmortem/postmortem.h"

#include "analyzer/analyses/postmortem/findings/findings.h"
#include "analyzer/analyses/postmortem/rows.h"
#include "analyzer/analyses/postmortem/text/printer.h"
#include "analyzer/analyses/trust/slice.h"

#include <sys/stat.h>

#define USUAL_TOP 20

struct postmortem {
    struct target target;
    struct lock_orders orders;
    struct slow_tracker slow;
    struct trends trends;
    struct pools pools;
    struct diagnosis diagnosis;
    const char *path; /* of the capture, if that is a file, which can be read again; or NULL */
};

static void postmortem_init(void *state, const struct analysis_context *context)
{
    struct postmortem *postmortem = state;
    target_init(&postmortem->target, context->replay, context->symbols);
    lock_orders_init(&postmortem->orders, postmortem->target.arena);
    trends_init(&postmortem->trends, postmortem->target.arena);
    pools_init(&postmortem->pools, postmortem->target.arena);
}

static void note_path(struct postmortem *postmortem, const char *name)
{
    struct stat status;
    if (postmortem->path == NULL && name != NULL && stat(name, &status) == 0 &&
        S_ISREG(status.st_mode)) {
        postmortem->path = text_copy_in(postmortem->target.arena, flr_text_of(name)).bytes;
    }
}

static void postmortem_before(void *state, const struct analysis_context *context,
                              const struct flr_event *event)
{
    (void)context;
    struct postmortem *postmortem = state;
    struct target *target = &postmortem->target;
    if (postmortem->slow.slow != NULL && is_application_row(event)) {
        slow_tracker_advance(&postmortem->slow, target, event);
    }
    if (FLR_BIT(event->kind) & OBTAIN_KINDS) {
        lock_orders_add(&postmortem->orders, target, event);
    } else if (event->kind == FLR_KIND_LOCK_MARK) {
        thread_order_add(&postmortem->orders.threads, event);
    }
}

static void postmortem_add(void *state, const struct analysis_context *context,
                           const struct flr_event *event)
{
    struct postmortem *postmortem = state;
    struct target *target = &postmortem->target;
    uint64_t kind = FLR_BIT(event->kind);
    const struct zone *ended = replay_ended_zone(context->replay);
    target_add(target, event);
    if (event->kind == FLR_KIND_START) {
        note_path(postmortem, context->capture_name);
        slow_tracker_begin(&postmortem->slow, target->arena, &context->capture.start);
    }
    if (postmortem->slow.slow != NULL) {
        slow_tracker_add(&postmortem->slow, target, context, event);
    }
    if (ended != NULL) {
        trends_add_zone(&postmortem->trends, target, ended, event->time_ns);
    } else if (kind & PLOT_KINDS) {
        trends_add_plot(&postmortem->trends, target, event);
    } else if (kind & MEMORY_KINDS) {
        pools_add(&postmortem->pools, target, event);
        if (event->kind == FLR_KIND_FREE) {
            lock_orders_free_block(&postmortem->orders, context->replay);
        }
    }
}

/* The thread that crashed or ran over its limit, or UINT64_MAX: a requested dump has none. */
static uint64_t failing_thread(struct target *target, const struct slow_span *slow)
{
    uint64_t thread = slow != NULL                ? slow->actor
                      : is_crash(target->capture) ? target->capture->start.cause_thread
                                                  : 0;
    return thread != 0 ? target_actor(target, thread)->id : UINT64_MAX;
}

static void find_caveats(const struct postmortem *postmortem, struct diagnosis *diagnosis)
{
    struct arena *arena = postmortem->target.arena;
    const char *narrowing = spell_narrowing(arena, postmortem->target.capture);
    if (narrowing != NULL) {
        *ARRAY_ADD_IN(arena, diagnosis->caveats) = narrowing;
    }
    if (postmortem->target.replay->end_is_unsure) {
        *ARRAY_ADD_IN(arena, diagnosis->caveats) =
            "Last rows may be missing, so no lock or pool is blamed.";
    }
    if (postmortem->target.capture->recorder.left_out_of_checkpoints > 0) {
        *ARRAY_ADD_IN(arena, diagnosis->caveats) =
            "Some older names, zones or locks did not fit the checkpoints.";
    }
    if (postmortem->trends.overflowed || postmortem->pools.overflowed) {
        *ARRAY_ADD_IN(arena, diagnosis->caveats) =
            "There are too many names to look for changes in them all.";
    }
}

/* A server may retry something that it can do without, and hang for another reason. */
static bool is_otherwise_well(const struct diagnosis *diagnosis)
{
    const struct hang *hang = &diagnosis->hang;
    return hang->shape == HANG_UNPROVEN && hang->thread != NULL && hang->thread != hang->stall &&
           hang->thread->activity > ACTIVITY_STUCK &&
           diagnosis->deadlocks.count + diagnosis->long_waits.count + diagnosis->limits.count == 0;
}

static void diagnose(struct postmortem *postmortem)
{
    struct target *target = &postmortem->target;
    struct diagnosis *diagnosis = &postmortem->diagnosis;
    episodes_find(&diagnosis->episodes, target->replay, target->symbols);
    for (size_t i = 0; i < diagnosis->episodes.threads.count; i++) {
        target_actor(target, diagnosis->episodes.threads.items[i].row.thread)->in_window = true;
    }
    target_finish(target);
    const struct capture *capture = target->capture;
    struct crash handed = crash_of(capture->handed_fault.record);
    diagnosis->crash =
        examine_crash(target->arena, target->symbols, &capture->start, &capture->crash);
    diagnosis->handed = examine_crash(target->arena, target->symbols, &(struct start){0}, &handed);
    explain_end(capture, diagnosis->crash.frames, target->arena, &diagnosis->explanation);
    find_deadlocks(target, diagnosis);
    find_slow_span(target, &postmortem->slow, diagnosis);
    find_long_waits(target, diagnosis);
    find_hang(target, diagnosis);
    find_grown_pools(target, &postmortem->pools, diagnosis);
    find_trends(target, &postmortem->trends, diagnosis);
    weigh_against_history(target, diagnosis);
    find_usage(target, diagnosis);
    if (was_asked_for(&capture->start) && is_otherwise_well(diagnosis)) {
        blame_retried_call(&diagnosis->explanation);
    }
    find_inversions(target, &postmortem->orders, diagnosis);
    find_threads(target, failing_thread(target, diagnosis->slow), diagnosis);
    find_caveats(postmortem, diagnosis);
}

static void postmortem_tabulate(void *state, const struct analysis_context *context,
                                struct results *results)
{
    struct postmortem *postmortem = state;
    const struct ranking *ranking = &context->options.ranking;
    struct printer out = {.target = &postmortem->target,
                          .diagnosis = &postmortem->diagnosis,
                          .results = results,
                          .start = &context->capture.start,
                          .path = postmortem->path,
                          .top = ranking->has_top ? ranking->top : USUAL_TOP};
    diagnose(postmortem);
    out.finding_count = add_rows(out.target, out.diagnosis, results);
    print_verdict(&out);
    print_sections(&out);
}

struct target *postmortem_target(void *state)
{
    return &((struct postmortem *)state)->target;
}

const struct diagnosis *postmortem_diagnosis(const void *state)
{
    return &((const struct postmortem *)state)->diagnosis;
}

const struct analysis postmortem_analysis = {
    .kinds = EVERY_KIND,
    .takes_raw_logs = true,
    .history_kinds = KIND(MESSAGE),
    .replays = REPLAY_THREADS | REPLAY_BLOCKS | REPLAY_HISTORY,
    .state_bytes = sizeof(struct postmortem),
    .init = postmortem_init,
    .before = postmortem_before,
    .add = postmortem_add,
    .tabulate = postmortem_tabulate,
};
