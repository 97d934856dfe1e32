/* verdict.c: the first line, and how far the capture can be trusted. */
#include "analyzer/analyses/postmortem/text/printer.h"
#include "analyzer/analyses/stacks/wording.h"

#include <inttypes.h>

#define MOST_LOSERS_NAMED 3
#define NOTABLE_SILENCE_NS FLR_NS_PER_S

/* Each prints a sentence without its full stop and returns the verdict, or returns NULL if it does
 * not apply. The first that applies is taken, and the last always does. */
static const char *(*const headlines[])(struct printer *) = {
    last_words_headline,   crash_headline,       deadlock_headline, slow_headline,
    failing_call_headline, whereabouts_headline, cause_headline};

static void print_losses(struct printer *out)
{
    size_t count = 0;
    for (size_t i = 0; i < out->diagnosis->threads.count; i++) {
        const struct actor *actor = out->diagnosis->threads.items[i].actors[0];
        if (actor->lost_events > 0 && count++ < MOST_LOSERS_NAMED) {
            print(out, count == 1 ? "Events were lost on " : ", ");
            print_actor(out, actor->id);
        }
    }
    if (count > MOST_LOSERS_NAMED) {
        print(out, " and %s more", spell_count(count - MOST_LOSERS_NAMED).text);
    }
    if (count > 0) {
        print_line(out, ". Nothing marked uncertain is blamed.");
    }
}

/* The host may have recovered from it, so it does not make the verdict a crash. */
static void print_handed_fault(struct printer *out)
{
    const struct handed_fault *fault = &out->target->capture->handed_fault;
    json_object *frame = record_at_path(out->results->head, flr_text_of("dump.handed_fault.place"));
    if (frame != NULL) {
        print(out, "Shortly before the end, the program's own handler was given");
        print_text(out, " ", text_or_none(fault->signal_name), WIDEST_FUNCTION);
        print_text(out, " at address ", text_or_none(fault->address), WIDEST_FUNCTION);
        print_frame(out, " in ", place_of(frame));
        print_line(out, ", on thread %" PRIu64 ", and %s.", fault->thread,
                   fault->returned ? "returned" : "did not return");
    }
}

static void print_circumstances(struct printer *out, const char *verdict)
{
    const struct target *target = out->target;
    const char *cause = verdict;
    bool omits_cause = strcmp(verdict, "deadlock") == 0 ||
                       (leads_with_threads(out) && !has_only_stacks(out->start));
    if (omits_cause && (cause = print_cause(out)) != NULL) {
        print_line(out, ".");
    }
    if (out->start->end_unwatched && !out->start->may_have_exited) {
        print_line(out,
                   "It may have been a routine stop, as by SIGTERM, an exit or exec, or a kill.");
    } else if (cause != NULL && strcmp(cause, "killed") == 0 && !has_cause(out->start, "killed")) {
        print_line(out,
                   "It may have been SIGKILL, the OOM killer, exec, _exit, or a signal with no "
                   "handler.");
    }
    if (strcmp(verdict, "deadlock") == 0 && out->diagnosis->deadlocks.count > 0 &&
        out->diagnosis->deadlocks.items[0].unless_handed_over) {
        print_line(out, "That holds unless another thread is to release the lock, as where a mutex "
                        "serves as a semaphore. None has in this capture.");
    }
    if (strcmp(verdict, "crash") == 0 && has_cause(out->start, "recovered")) {
        print_line(out, "The crash left no whole dump, so this was recovered from its region.");
    }
    if (target->capture->crash.outcome_is_unknown) {
        print_line(out, "The dump was written as the signal arrived, and the outcome was not seen. "
                        "If the program has a handler for it, that has most likely called _exit.");
    }
    if (strcmp(verdict, "crash") == 0 && out->start->by_watcher && out->start->cause_thread == 0) {
        print_line(out,
                   "No handler ran, as when the signal is blocked, so the thread is not known.");
    }
    if (out->start->exit_status != 0 && out->start->by_watcher &&
        target->capture->last_words.lines.count == 0) {
        print_line(out, "Not seen: what it wrote to a pipe or a terminal by bare system calls, as "
                        "Go does. Send stderr to a file.");
    }
    print_handed_fault(out);
    if (out->start->repeats > 0) {
        print_line(out, "Requests for a dump that the cooldown passed over: %s.",
                   spell_count(out->start->repeats).text);
    }
    uint64_t silent_ns = target_age(target, target->active_until_ns);
    if (target->active_until_ns != 0 && silent_ns >= NOTABLE_SILENCE_NS &&
        out->diagnosis->hang.stack == NULL) { /* a stack says why */
        print_line(out, "No thread recorded anything in the last %s.",
                   spell_duration(silent_ns).text);
    }
    print_losses(out);
    if (!out->diagnosis->explanation.has_failed) { /* else the threads are told of further down */
        print_unseen(out);
        add_sweep_notes(&out->diagnosis->episodes, out->section->notes);
    }
    for (size_t i = 0; i < out->diagnosis->caveats.count; i++) {
        print_line(out, "%s", out->diagnosis->caveats.items[i]);
    }
}

void print_verdict(struct printer *out)
{
    static const struct table_layout untitled = {0};
    struct results *results = out->results;
    struct table *circumstances = results_add_table(results, &untitled);
    for (struct table *table = results->tables; table != NULL; table = table->next) {
        table->joined = table->wraps = true;
    }
    out->section = table_new(results, &untitled);
    out->section->next = results->tables;
    results->tables = out->section;
    const char *verdict = NULL;
    for (size_t i = 0; verdict == NULL; i++) {
        verdict = headlines[i](out);
    }
    print_first_fault(out);
    print(out, ".");
    record_put_string(results->head, "verdict", verdict);
    record_put_string(results->head, "text", out->line.bytes);
    end_line(out);
    if (is_listed_word(flr_text_of(verdict), "requested killed terminated unknown") &&
        out->diagnosis->episodes.threads.count > 0 && !leads_with_threads(out)) {
        print_whereabouts(out);
        print(out, ".");
        record_put_string(results->head, "whereabouts", out->line.bytes);
        end_line(out);
    }
    out->section->tone = !is_listed_word(flr_text_of(verdict), "requested exit unknown") ? TONE_BAD
                         : out->finding_count > 0 ? TONE_DOUBTFUL
                                                  : TONE_PLAIN;

    if (strcmp(verdict, "crash") == 0) {
        struct table *headline = out->section; /* which alone stays on one line */
        out->section = table_new(results, &untitled);
        out->section->joined = out->section->wraps = true;
        out->section->next = headline->next;
        headline->next = out->section;
        print_crash_evidence(out);
        record_put_known(results->head, "evidence", out->line.bytes);
        end_line(out);
    }
    out->section = circumstances;
    print_circumstances(out, verdict);
}
