/* sections.c: the findings behind the verdict. Each section is kept short, so that the next one and
 * the failing thread fit on the first screen too. */
#include "analyzer/analyses/postmortem/text/printer.h"
#include "analyzer/analyses/stacks/wording.h"
#include "analyzer/support/printable.h"
#include "analyzer/support/tables/cells.h"

#include <inttypes.h>

#define LEADING_FRAMES 8
#define MOST_READINGS 8
#define WIDEST_READING 40
#define MOST_ITEMS 3
#define MOST_WAITS 8

#define PARTIAL " (some events are missing)"

static void print_remainder(struct printer *out, size_t count, size_t shown, const char *noun)
{
    if (count > shown) {
        print_line(out, "And %s more %s%s, which --format jsonl lists.",
                   spell_count(count - shown).text, noun, plural(count - shown));
    }
}

/* Prints the first `most` items of an array with a function, and counts the rest. */
#define PRINT_FIRST(out, array, most, print_item, noun)            \
    do {                                                           \
        for (size_t i = 0; i < (array).count && i < (most); i++) { \
            print_item(out, &(array).items[i]);                    \
        }                                                          \
        print_remainder(out, (array).count, most, noun);           \
    } while (0)

static void print_blocker(struct printer *out, const struct lock_wait *wait)
{
    struct detail claim = claim_detail(out->target, wait->blocker);
    print(out, "  which %s", wait->holder == wait->waiter ? "it" : "");
    if (wait->holder != wait->waiter) {
        print_actor(out, wait->holder->id);
    }
    print(out, "%s%s %s ago",
          wait->blocker == &wait->holder->claims->wait ? " is queued to write, since" : " took",
          claim.site.shared ? " as a reader" : "", spell_duration(claim.age_ns).text);
    print_place(out, &claim.site.place);
    if (wait->holder->ended) {
        print(out, ", and ended without releasing");
    } else if (wait->waiters > 0) {
        print_quoted(out, ", and is now in ", current_zone(out->target, wait->holder));
    }
    end_line(out);
}

static void print_wait(struct printer *out, const struct lock_wait *wait)
{
    struct detail claim = claim_detail(out->target, &wait->waiter->claims->wait);
    print_actor(out, wait->waiter->id);
    print_quoted(out, " in ", current_zone(out->target, wait->waiter));
    print(out, " has waited %s %s ", spell_duration(claim.age_ns).text,
          claim.site.shared ? "to read" : "for");
    print_lock(out, claim.site.lock);
    print_place(out, &claim.site.place);
    end_line(out);
    if (wait->holder != NULL) {
        print_blocker(out, wait);
    }
    if (wait->waiters > 1) {
        print_line(out, "  %s more %s for it.", spell_count(wait->waiters - 1).text,
                   wait->waiters == 2 ? "waits" : "wait");
    }
}

static void print_deadlock(struct printer *out, const struct deadlock *deadlock)
{
    static const struct table_layout layout = {.title = "Deadlock"};
    begin_section(out, &layout);
    PRINT_FIRST(out, deadlock->waits, MOST_WAITS, print_wait, "wait");
    if (deadlock->stuck_behind > 0) {
        print_line(out, "%s more %s stuck behind this.", spell_count(deadlock->stuck_behind).text,
                   deadlock->stuck_behind == 1 ? "is" : "are");
    }
}

/* Returns false, and prints nothing, for less than a hundredth. */
static bool print_share(struct printer *out, uint64_t part_ns, uint64_t whole_ns)
{
    bool matters = part_ns > whole_ns / 100 && whole_ns > 0;
    if (matters) {
        print(out, "%7s %3.0f%%  ", spell_duration(part_ns).text,
              100 * (double)part_ns / (double)whole_ns);
    }
    return matters;
}

static void print_part(struct printer *out, const struct slow_span *slow,
                       const struct slow_part *part)
{
    if (part->wait.lock.id != 0) {
        print(out, "waiting for ");
        print_lock(out, part->wait.lock);
        print_place(out, &part->wait.place);
    } else if (!print_quoted(out, "in ", part->zone)) {
        print(out, "in the %s itself, outside any inner zone", slow->what);
    }
    end_line(out);
    if (part->holder != 0) {
        print(out, "%14sheld ", "");
        if (part->held_ns < part->total_ns / 10 * 9) {
            print(out, "for %s ", spell_duration(part->held_ns).text);
        }
        print(out, "by ");
        print_actor(out, part->holder);
        print_quoted(out, " in ", part->zone);
        print(out, "%s", part->held_at.source != LINE_UNSTATED ? ", taken" : "");
        print_place(out, &part->held_at);
        end_line(out);
    }
}

static void print_argument(struct printer *out, const char *before, struct flr_text text)
{
    char *word = shell_word(text);
    print(out, "%s%s", before, word);
    free(word);
}

static void print_slow_span(struct printer *out, const struct slow_span *slow)
{
    static const struct table_layout layout = {.title = "Where the time went"};
    const struct thread_state *first = out->diagnosis->threads.items;
    if (slow->open && first != NULL && first->running->deadlock != 0) {
        return; /* the deadlock's section has already explained it */
    }
    uint64_t others = slow->others->totals.samples;
    begin_section(out, &layout);
    print_quoted(out, "", slow->name);
    print(out, " %s %s on ", slow->open ? "was open for" : "took",
          spell_duration(slow->duration_ns).text);
    print_actor(out, slow->actor);
    if (others > 0) {
        print(
            out, "; the median of %s other%s is %s%s", spell_count(others).text, plural(others),
            spell_duration(samples_at_rank(&slow->others->lengths, nearest_rank(others, 50))).text,
            slow->others_partial ? PARTIAL : "");
    }
    print_line(out, ".");
    for (size_t i = 0; i < slow->parts.count && i <= MOST_ITEMS; i++) {
        if (print_share(out, slow->parts.items[i].total_ns, slow->duration_ns)) {
            print_part(out, slow, &slow->parts.items[i]);
        }
    }
    if (print_share(out, slow->unexplained_ns, slow->duration_ns)) {
        print_line(out, "unknown: %s",
                   slow->uncertain ? "events were lost meanwhile" : "the window does not cover it");
    }
    const char *path = out->path != NULL ? out->path : "FILE";
    print(out, "$ flightrec show %s", strcmp(slow->what, "zone") == 0 ? "outliers" : "frames");
    print_argument(out, path[0] == '-' ? " ./" : " ", flr_text_of(path));
    print_argument(out, " --name ", slow->name);
    end_line(out);
}

static void print_measure(struct printer *out, const char *before, double value,
                          struct flr_text unit)
{
    const char *text = spell_measure(out->target->replay->arena, value, unit.bytes);
    print(out, "%s%s%s", before, text, text_is(unit, "percent") ? "%" : "");
}

static void print_pool(struct printer *out, const struct grown_pool *pool)
{
    print_quoted(out, "Pool ", pool->name);
    print(out, " grew %sby %s in %s: %s live block%s", pool->steady ? "steadily " : "",
          spell_bytes(pool->growth_bytes).text, spell_duration(pool->age_ns).text,
          spell_count(pool->live_blocks).text, plural(pool->live_blocks));
    print_quoted(out, ", mostly from ", pool->zone);
    print_line(out, "%s.", pool->partial ? PARTIAL : "");
}

static void print_memory(struct printer *out, const struct grown_memory *memory)
{
    print(out, "%s grew %sby %s in %s, to %s",
          memory->limit_bytes > 0 ? "The cgroup's memory" : "Resident memory",
          memory->is_fast ? "" : "steadily ", spell_bytes(memory->growth_bytes).text,
          spell_duration(memory->age_ns).text, spell_bytes(memory->last_bytes).text);
    if (memory->limit_bytes > 0) {
        print(out, " of %s%s", spell_bytes(memory->limit_bytes).text,
              memory->with_cache ? " with its cache" : "");
    }
    print_line(out, ".");
}

static void print_zone(struct printer *out, const struct slowed_zone *zone)
{
    print_quoted(out, zone->is_frame ? "Frame " : "Zone ", zone->name);
    if (zone->baseline_ns != 0) {
        print_line(
            out, " has been %.*f times slower for the last %s%s: %s, against %s in the %s before.",
            zone->factor < 10, zone->factor, spell_duration(zone->age_ns).text,
            zone->partial ? PARTIAL : "", spell_duration(zone->recent_ns).text,
            spell_duration(zone->usual_ns).text, spell_duration(zone->baseline_ns).text);
        return;
    }
    print_line(out, " slowed from %s to %s in its last %s runs%s, from %s before the end.",
               spell_duration(zone->usual_ns).text, spell_duration(zone->recent_ns).text,
               spell_count(zone->count).text, zone->partial ? PARTIAL : "",
               spell_duration(zone->age_ns).text);
}

static void print_plot(struct printer *out, const struct jumped_plot *plot)
{
    print_quoted(out, "Plot ", plot->name);
    print_measure(out, " jumped from about ", plot->usual, plot->unit);
    print_measure(out, " to ", plot->last, plot->unit);
    print_line(out, ", from %s before the end.", spell_duration(plot->age_ns).text);
}

static void print_inversion(struct printer *out, const struct inversion *inversion)
{
    static const struct table_layout layout = {.title =
                                                   "Lock-order inversion (has not struck yet)"};
    begin_section(out, &layout);
    for (size_t i = 0; i < inversion->count; i++) {
        const struct lock_order *order = &inversion->orders[i];
        print_actor(out, order->actor);
        print(out, " took ");
        print_lock(out, order->held.lock);
        print_place(out, &order->held.place);
        print(out, ", then ");
        print_lock(out, order->taken.lock);
        print_place(out, &order->taken.place);
        end_line(out);
    }
    if (inversion->may_be_try) {
        print_line(out, "It is harmless if a second lock was only tried, which does not show.");
    }
}

static void print_inversions(struct printer *out)
{
    PRINT_FIRST(out, out->diagnosis->inversions, MOST_ITEMS, print_inversion, "inversion");
}

static void print_reading(struct printer *out, const struct last_reading *reading)
{
    print_text(out, "", reading->name, WIDEST_READING);
    print_measure(out, ": ", reading->last, reading->unit);
    if (reading->first != reading->last) {
        print_measure(out, ", against ", reading->first, reading->unit);
        print(out, " %s earlier", spell_duration(reading->span_ns).text);
    }
    end_line(out);
}

static void print_findings(struct printer *out, const struct diagnosis *diagnosis)
{
    static const struct table_layout long_waits = {.title = "Long waits for locks"};
    static const struct table_layout changes = {.title = "Unusual before the end"};
    PRINT_FIRST(out, diagnosis->deadlocks, MOST_ITEMS, print_deadlock, "deadlock");
    if (diagnosis->slow != NULL) {
        print_slow_span(out, diagnosis->slow);
    }
    print_limits(out);
    print_holder(out);
    begin_section(out, &long_waits);
    PRINT_FIRST(out, diagnosis->long_waits, MOST_ITEMS, print_wait, "lock");
    begin_section(out, &changes);
    PRINT_FIRST(out, diagnosis->pools, MOST_ITEMS, print_pool, "pool");
    PRINT_FIRST(out, diagnosis->memory, MOST_ITEMS, print_memory, "reading");
    PRINT_FIRST(out, diagnosis->zones, MOST_ITEMS, print_zone, "zone");
    PRINT_FIRST(out, diagnosis->plots, MOST_ITEMS, print_plot, "plot");
}

void print_sections(struct printer *out)
{
    static const struct table_layout backtrace = {.title = "Backtrace"};
    static const struct table_layout rest = {.title = "Backtrace, continued"};
    static const struct table_layout handed = {.title =
                                                   "Backtrace of the fault that was handed on"};
    static const struct table_layout readings = {.title = "Last readings"};
    static const struct table_layout symbols = {.title = "Missing symbols"};
    const struct diagnosis *diagnosis = out->diagnosis;
    const struct capture *capture = out->target->capture;
    struct backtrace trace = {&capture->crash, &diagnosis->crash, 0};
    bool is_told = json_object_array_length(diagnosis->crash.frames) == 0;
    if (!is_told) {
        begin_section(out, &backtrace);
        is_told = print_backtrace(out, &trace, LEADING_FRAMES);
    }
    if (!is_told) {
        print_line(out, "The rest is below the threads.");
    }
    if (json_object_array_length(diagnosis->handed.frames) > 0) {
        struct crash fault = crash_of(capture->handed_fault.record);
        begin_section(out, &handed);
        print_backtrace(out, &(struct backtrace){&fault, &diagnosis->handed, 0}, SIZE_MAX);
    }
    if (last_words_matter(&diagnosis->explanation)) {
        print_last_words(out);
    }
    print_findings(out, diagnosis);
    /* An inversion is only a risk, so it must not push a failing thread off the first screen. */
    bool has_failing = failing_thread_of(diagnosis) != NULL;
    if (!has_failing) {
        print_inversions(out);
        print_other_processes(out);
        print_growth(out);
    }
    /* What is over comes first only if nothing is stalled now. */
    bool leads_with_stalls = !has_failing && diagnosis->hang.stall != NULL;
    if (leads_with_stalls) {
        print_earlier_stalls(out);
        print_past_stalls(out);
    }
    /* Idle threads say nothing of a Go program, and a thread that is stalled says more. */
    bool leads_with_goroutines = diagnosis->hang.thread != NULL &&
                                 diagnosis->hang.thread->activity > ACTIVITY_STUCK && !has_failing;
    if (leads_with_goroutines) {
        print_goroutines(out);
    }
    print_threads(out);
    if (diagnosis->explanation.has_failed) {
        add_sweep_notes(&diagnosis->episodes, out->section->notes);
    }
    if (!leads_with_goroutines) {
        print_goroutines(out);
    }
    if (!is_told) {
        begin_section(out, &rest);
        print_backtrace(out, &trace, SIZE_MAX);
    }
    if (has_failing) {
        print_inversions(out);
        print_growth(out);
    }
    if (!leads_with_stalls) {
        print_earlier_stalls(out);
        print_past_stalls(out);
    }
    if (!last_words_matter(&diagnosis->explanation)) {
        print_last_words(out);
    }
    begin_section(out, &readings);
    PRINT_FIRST(out, diagnosis->readings, MOST_READINGS, print_reading, "reading");
    json_object *notes = record_get(out->results->head, "symbol_notes", json_type_array);
    begin_section(out, &symbols);
    for (size_t i = 0; i < json_object_array_length(notes); i++) {
        list_add(out->section->notes, json_object_get(json_object_array_get_idx(notes, i)));
    }
}
