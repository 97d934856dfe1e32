/* headlines.c: the first line of every post-mortem but a crash's. */
#include "analyzer/analyses/postmortem/text/printer.h"
#include "recorder/os/signals.h"

#include <inttypes.h>

#define MOST_LOCKS_NAMED 3

static void print_awaited(struct printer *out, const char *before, const struct lock_wait *wait)
{
    print(out, "%s", before);
    print_lock(out, claim_detail(out->target, &wait->waiter->claims->wait).site.lock);
}

const char *deadlock_headline(struct printer *out)
{
    const struct deadlock *deadlock = out->diagnosis->deadlocks.items;
    if (deadlock == NULL) {
        return NULL;
    }
    const struct lock_wait *waits = deadlock->waits.items;
    size_t count = deadlock->waits.count;
    struct actor_label first = actor_label(out->target, waits[0].waiter->id);
    print(out, "Deadlock: ");
    if (count == 1) {
        print_actor(out, waits[0].waiter->id);
        print_awaited(out, " waits for ", &waits[0]);
        print(out, deadlock->shape == DEADLOCK_SELF ? ", which it holds itself"
                                                    : ", whose holder has ended");
        return "deadlock";
    }
    if (count == 2 &&
        !same_known_text(first.name, actor_label(out->target, waits[1].waiter->id).name)) {
        print_actor_briefly(out, waits[0].waiter->id);
        print(out, " and ");
        print_actor_briefly(out, waits[1].waiter->id);
    } else {
        print(out, "%zu %s", count, first.is_fiber ? "fibers" : "threads");
    }
    for (size_t i = 0; i < count && i < MOST_LOCKS_NAMED; i++) {
        print_awaited(out,
                      i == 0           ? " block each other on "
                      : i + 1 == count ? " and "
                                       : ", ",
                      &waits[i]);
    }
    if (count > MOST_LOCKS_NAMED) {
        print(out, " and %zu more", count - MOST_LOCKS_NAMED);
    }
    return "deadlock";
}

const char *slow_headline(struct printer *out)
{
    const struct slow_span *slow = out->diagnosis->slow;
    if (slow == NULL) {
        return NULL;
    }
    const struct slow_part *largest = slow->parts.items;
    bool is_most = largest != NULL && largest->total_ns > slow->duration_ns / 2;
    bool is_hang = slow->open && !slow->uncertain;
    print(out, "%s: %s", is_hang ? "Hang" : "Slow", slow->what);
    print_quoted(out, " ", slow->name);
    print(out, " %s %s (limit %s)",
          is_hang      ? "is still open after"
          : slow->open ? "took at least"
                       : "took",
          spell_duration(slow->duration_ns).text, spell_duration(slow->limit_ns).text);
    if (is_most && largest->wait.lock.id != 0) {
        print(out, ", waiting for ");
        print_lock(out, largest->wait.lock);
        if (largest->holder != 0) {
            print(out, " held by ");
            print_actor_briefly(out, largest->holder);
        }
    } else if (is_most) {
        print_quoted(out, ", mostly in ", largest->zone);
    }
    return is_hang ? "hang" : "slow";
}

const char *print_cause(struct printer *out)
{
    static const struct {
        const char *cause;
        const char *verdict;
        const char *words;
    } causes[] = {
        {"recovered", "killed", "Ended abruptly"},
        {"unknown", "unknown", "Ended in an unknown way, since the kernel did not say how"},
        {"signal", "requested", "Dump requested by "},
        {"api", "requested", "Dump requested by flr_dump"},
        {"trigger", "requested", "Dump requested by flr_trigger"},
        {"attach", "requested", "Dump requested from outside"},
        {"slow", "slow", "Dump made because something ran over its limit"},
        {"exit", "exit", "Recording stopped normally"},
        {"stream", "exit", "Recording stopped normally"},
    };
    const struct capture *capture = out->target->capture;
    char name[FLR_SIGNAL_NAME_BYTES];
    if (has_cause(out->start, "attach") && capture->is_cut_short) {
        print(out, "A slice that stops before the end of its dump");
        return "requested";
    }
    if (was_killed_by_signal(out->start)) {
        print(out, "Killed by %s",
              out->start->oom_kill ? "the OOM killer"
                                   : flr_signal_name(stop_signal_of(out->start), name));
        print_sender(out);
        return "killed";
    }
    if (out->start->exit_status != 0 ||
        (out->start->has_exit_status && has_cause(out->start, "recovered"))) {
        print(out, "Exited with status %" PRIu64, out->start->exit_status);
        return out->start->exit_status != 0 ? "failed" : "exit";
    }
    if (stop_signal_of(out->start) != 0) {
        print(out, "%s by %s", has_cause(out->start, "exit") ? "Ended" : "Stopped",
              flr_signal_name(stop_signal_of(out->start), name));
        print_sender(out);
        return "terminated";
    }
    if (out->start->may_have_exited) {
        print(out, "Ended unseen after a fork: by _exit, an exec or a signal");
        return "unknown";
    }
    bool is_cut_stream =
        has_cause(out->start, "stream") && capture_grade(capture, NULL) == GRADE_DAMAGED;
    for (size_t i = 0; i < COUNT_OF(causes) && !is_cut_stream; i++) {
        if (has_cause(out->start, causes[i].cause)) {
            print(out, "%s", causes[i].words);
            if (has_cause(out->start, "signal")) {
                print_signal(out);
            }
            print_quoted(out, " for ", text_or_none(out->start->reason));
            return out->start->end_unwatched ? "unknown" : causes[i].verdict;
        }
    }
    return NULL;
}

/* Growing memory is the likeliest reason for a kill, and a long wait for any other dump. */
static void print_chief_finding(struct printer *out, bool was_killed)
{
    const struct diagnosis *diagnosis = out->diagnosis;
    const struct grown_pool *pool = diagnosis->pools.count > 0 ? diagnosis->pools.items : NULL;
    const struct grown_memory *memory =
        was_killed && diagnosis->memory.count > 0 ? diagnosis->memory.items : NULL;
    const struct lock_wait *wait = diagnosis->long_waits.items;
    if (diagnosis->holders.count > 0 && (was_killed || wait == NULL)) {
        print(out,
              was_killed && diagnosis->holders.items->is_leak ? ", with a likely leak: " : ": ");
        print_holding(out, diagnosis->holders.items);
    } else if (pool != NULL && (was_killed || wait == NULL)) {
        bool is_leak = was_killed && pool->steady && !is_whole_heap(pool);
        print_quoted(out, is_leak ? ", with a likely leak: pool " : ": pool ", pool->name);
        print(out, " grew by %s%s in %s", pool->partial ? "about " : "",
              spell_bytes(pool->growth_bytes).text, spell_duration(pool->age_ns).text);
    } else if (memory != NULL) {
        print(out, ": %s memory grew by %s in %s",
              memory->limit_bytes > 0 ? "the cgroup's" : "resident",
              spell_bytes(memory->growth_bytes).text, spell_duration(memory->age_ns).text);
    } else if (diagnosis->limits.count > 0) {
        print(out, ", with ");
        print_near_limit(out, diagnosis->limits.items);
    } else if (wait != NULL && diagnosis->hang.shape == HANG_UNPROVEN) {
        print(out, ": ");
        print_actor_briefly(out, wait->waiter->id);
        print(out, " has waited %s",
              spell_duration(claim_detail(out->target, &wait->waiter->claims->wait).age_ns).text);
        print_awaited(out, " for ", wait);
    } else if (was_killed && has_cause(out->start, "recovered") && out->finding_count == 0) {
        print(out, ", for no recorded reason");
    }
}

/* Someone who asks from outside wants to know what is wrong, and knows that they asked. */
bool leads_with_threads(const struct printer *out)
{
    const struct diagnosis *diagnosis = out->diagnosis;
    return diagnosis->hang.shape == HANG_DEADLOCK ||
           (was_asked_for(out->start) && diagnosis->hang.thread != NULL &&
            !out->target->capture->is_cut_short &&
            (out->finding_count == 0 || diagnosis->limits.count > 0 ||
             diagnosis->hang.shape != HANG_UNPROVEN));
}

const char *whereabouts_headline(struct printer *out)
{
    const struct diagnosis *diagnosis = out->diagnosis;
    if (!leads_with_threads(out)) {
        return NULL;
    }
    if (diagnosis->hang.shape != HANG_UNPROVEN) {
        print_whereabouts(out);
        return is_sweep_deadlock(&diagnosis->hang) ? "deadlock" : "hang";
    }
    if (diagnosis->limits.count > 0) {
        struct flr_use use = diagnosis->limits.items->use;
        print(out, "%s a limit: ", use.used >= use.limit ? "At" : "Near");
        print_near_limit(out, diagnosis->limits.items);
    } else {
        print(out, "No cause found");
    }
    print(out, ". ");
    print_whereabouts(out);
    return "requested";
}

const char *cause_headline(struct printer *out)
{
    const char *verdict = print_cause(out);
    if (verdict == NULL) {
        verdict = "unknown";
        print(out, "No verdict: the capture %s",
              out->target->capture->events == 0 ? "has no events" : "does not say why it ends");
    }
    print_chief_finding(out, may_have_been_killed(out->target->capture));
    return verdict;
}
