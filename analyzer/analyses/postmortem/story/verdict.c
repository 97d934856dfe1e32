/* verdict.c: the first line, and how far the capture can be trusted.
 * A crash outranks a deadlock, and a deadlock outranks whatever asked for the dump. */
#include "analyzer/analyses/postmortem/story/story.h"
#include "analyzer/support/memory.h"

#include <inttypes.h>

#define MOST_LOCKS_NAMED 3
#define MOST_LOSERS_NAMED 3
#define NOTABLE_SILENCE_NS FLR_NS_PER_S

bool story_is_of_a_crash(const struct story *story)
{
    return member_is(story->dump, "cause", "crash") || member_of(story->dump, "crash") != NULL ||
           (member_is(story->dump, "cause", "recovered") && member_of(story->dump, "signal"));
}

static json_object *first_row(const struct story *story, enum subject subject)
{
    return item_of(story->rows[subject], 0);
}

static void say_signal(struct story *story)
{
    if (!say_member(story, "", story->dump, "signal_name", WIDEST_FUNCTION)) {
        uint64_t number = number_of(story->dump, "signal");
        say(story, number != 0 ? "signal %" PRIu64 : "a signal", number);
    }
}

/* A fault inside these is nearly always their caller's. */
static bool is_system_frame(json_object *frame)
{
    static const char *const libraries[] = {"libc.so",  "libc-",     "libpthread", "libstdc++",
                                            "libc++",   "libgcc_s",  "libasan",    "libubsan",
                                            "ld-linux", "libunwind", "[vdso]"};
    const char *module = record_get_string(frame, "module");
    for (size_t i = 0; module != NULL && i < COUNT_OF(libraries); i++) {
        if (text_starts_with(flr_text_of(base_name(module)), flr_text_of(libraries[i]))) {
            return true;
        }
    }
    return module == NULL;
}

static void say_frame(struct story *story, json_object *frame)
{
    bool is_named = say_member(story, "", frame, "function", WIDEST_FUNCTION);
    say(story, "%s", is_named ? " (" : "");
    say_source(story, frame);
    say(story, "%s", is_named ? ")" : "");
}

static void say_culprit(struct story *story)
{
    json_object *frames = story->rows[SUBJECT_BACKTRACE];
    size_t own = 0;
    while (own < length_of(frames) && is_system_frame(item_of(frames, own))) {
        own++;
    }
    own = own < length_of(frames) ? own : 0;
    json_object *frame = item_of(frames, own);
    if (frame == NULL) {
        return;
    }
    say(story, own > 0 ? " in a call from " : " in ");
    say_frame(story, frame);
    static const char *const keys[] = {"function", "file", "line", "module", "offset"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (member_of(frame, keys[i]) != NULL) {
            record_put(story->findings->head, keys[i], json_object_get(member_of(frame, keys[i])));
        }
    }
}

static void say_crash(struct story *story)
{
    json_object *crash = member_of(story->dump, "crash");
    json_object *code = record_get(crash, "code", json_type_int);
    json_object *thread = first_row(story, SUBJECT_THREADS);
    say(story, "Crash: ");
    say_signal(story);
    if (code != NULL && json_object_get_int(code) == 0) {
        say(story, ", sent with kill,");
    } else {
        say_member(story, " at address ", crash, "address", WIDEST_FUNCTION);
    }
    say_culprit(story);
    if (member_is(thread, "role", "failing")) {
        say(story, ", on ");
        say_actor(story, thread);
    }
    if (first_row(story, SUBJECT_DEADLOCKS) != NULL) {
        say(story, ", during a deadlock");
    }
}

static void say_deadlock(struct story *story)
{
    json_object *deadlock = first_row(story, SUBJECT_DEADLOCKS);
    json_object *waits = member_of(deadlock, "waits");
    json_object *first = item_of(waits, 0);
    json_object *second = item_of(waits, 1);
    size_t count = length_of(waits);
    say(story, "Deadlock: ");
    if (count == 1) {
        say_actor(story, first);
        say(story, " waits for ");
        say_lock(story, first);
        say(story, member_is(deadlock, "shape", "self") ? ", which it holds itself"
                                                        : ", whose holder has ended");
        return;
    }
    json_object *name = member_of(first, "thread_name");
    if (count == 2 && !(name && json_object_equal(name, member_of(second, "thread_name")))) {
        say_actor_briefly(story, first);
        say(story, " and ");
        say_actor_briefly(story, second);
    } else {
        say(story, "%zu %s", count, flag_of(first, "is_fiber") ? "fibers" : "threads");
    }
    say(story, " block each other on ");
    for (size_t i = 0; i < count && i < MOST_LOCKS_NAMED; i++) {
        say(story, "%s", i == 0 ? "" : i + 1 == count ? " and " : ", ");
        say_lock(story, item_of(waits, i));
    }
    if (count > MOST_LOCKS_NAMED) {
        say(story, " and %zu more", count - MOST_LOCKS_NAMED);
    }
}

static void say_stall(struct story *story, json_object *stall, bool is_hang)
{
    json_object *part = item_of(member_of(stall, "parts"), 0);
    say(story, "%s: %s", is_hang ? "Hang" : "Slow", record_get_string(stall, "what"));
    say_quoted(story, " ", stall, "name");
    say(story, " %s %s (limit %s)",
        is_hang                  ? "is still open after"
        : flag_of(stall, "open") ? "took at least"
                                 : "took",
        duration_of(stall, "duration_ns").text, duration_of(stall, "limit_ns").text);
    if (number_of(part, "total_ns") <= number_of(stall, "duration_ns") / 2) {
        return;
    }
    if (member_is(part, "what", "lock")) {
        say(story, ", waiting for ");
        say_lock(story, part);
        if (member_of(part, "holder") != NULL) {
            say(story, " held by ");
            say_actor_briefly(story, member_of(part, "holder"));
        }
    } else {
        say_quoted(story, ", mostly in ", part, "zone");
    }
}

/* Returns the verdict, or NULL if the dump does not say why it was made. */
static const char *say_occasion(struct story *story)
{
    static const char *const occasions[][3] = {
        {"recovered", "killed", "Killed without warning"},
        {"signal", "requested", "Dump requested by "},
        {"api", "requested", "Dump requested by flr_dump"},
        {"trigger", "requested", "Dump requested by flr_trigger"},
        {"attach", "requested", "Dump requested from outside"},
        {"slow", "slow", "Dump made because something ran over its limit"},
        {"exit", "exit", "Recording stopped normally"},
        {"stream", "exit", "Recording stopped normally"},
    };
    if (member_is(story->dump, "cause", "attach") && flag_of(story->dump, "cut_short")) {
        say(story, "A slice that stops before the end of its dump");
        return "requested";
    }
    if (member_is(story->dump, "cause", "exit") && member_of(story->dump, "signal") != NULL) {
        say(story, "Ended by ");
        say_signal(story);
        return "terminated";
    }
    bool is_cut_stream = member_is(story->dump, "cause", "stream") &&
                         member_is(story->findings->head, "grade", "damaged");
    for (size_t i = 0; i < COUNT_OF(occasions) && !is_cut_stream; i++) {
        if (member_is(story->dump, "cause", occasions[i][0])) {
            say(story, "%s", occasions[i][2]);
            if (member_is(story->dump, "cause", "signal")) {
                say_signal(story);
            }
            say_quoted(story, " for ", story->dump, "reason");
            return occasions[i][1];
        }
    }
    return NULL;
}

static void say_chief_finding(struct story *story, bool was_killed)
{
    json_object *pool = first_row(story, SUBJECT_POOLS);
    json_object *memory = was_killed ? first_row(story, SUBJECT_MEMORY) : NULL;
    json_object *wait = first_row(story, SUBJECT_LONG_WAITS);
    if (pool != NULL && (was_killed || wait == NULL)) {
        say_quoted(story, flag_of(pool, "steady") ? ", with a likely leak: pool " : ": pool ", pool,
                   "name");
        say(story, " grew by %s in %s", spell_bytes(number_of(pool, "growth_bytes")).text,
            duration_of(pool, "age_ns").text);
    } else if (memory != NULL) {
        say(story, "%s memory grew by %s in %s",
            member_of(memory, "limit_bytes") != NULL ? ": the cgroup's"
                                                     : ", with a likely leak: resident",
            spell_bytes(number_of(memory, "growth_bytes")).text,
            duration_of(memory, "age_ns").text);
    } else if (wait != NULL) {
        say(story, ": ");
        say_actor_briefly(story, wait);
        say(story, " has waited %s for ", duration_of(wait, "age_ns").text);
        say_lock(story, wait);
    } else if (was_killed) {
        say(story, ": by SIGKILL, the OOM killer, _exit or a signal with no handler");
    }
}

static const char *say_verdict(struct story *story)
{
    json_object *stall = first_row(story, SUBJECT_STALL);
    if (story_is_of_a_crash(story)) {
        say_crash(story);
        return "crash";
    }
    if (first_row(story, SUBJECT_DEADLOCKS) != NULL) {
        say_deadlock(story);
        return "deadlock";
    }
    if (stall != NULL) {
        bool is_hang = flag_of(stall, "open") && !flag_of(stall, "uncertain");
        say_stall(story, stall, is_hang);
        return is_hang ? "hang" : "slow";
    }
    const char *verdict = say_occasion(story);
    if (verdict == NULL) {
        verdict = "unknown";
        say(story, number_of(story->findings->head, "events") == 0
                       ? "No verdict: the capture has no events"
                       : "No verdict: the capture does not say why it ends");
    }
    say_chief_finding(story, strcmp(verdict, "killed") == 0);
    return verdict;
}

static void tell_losses(struct story *story)
{
    size_t count = 0;
    for (size_t i = 0; i < length_of(story->rows[SUBJECT_THREADS]); i++) {
        json_object *thread = item_of(story->rows[SUBJECT_THREADS], i);
        if (number_of(thread, "lost_events") > 0 && count++ < MOST_LOSERS_NAMED) {
            say(story, count == 1 ? "Events were lost on " : ", ");
            say_actor(story, thread);
        }
    }
    if (count > MOST_LOSERS_NAMED) {
        say(story, " and %s more", spell_count(count - MOST_LOSERS_NAMED).text);
    }
    if (count > 0) {
        say(story, ". Nothing marked uncertain is blamed.");
    }
    end_line(story);
}

/* The host may have recovered from it, so it is no part of the verdict. */
static void tell_handed_fault(struct story *story)
{
    json_object *fault = member_of(story->dump, "handed_fault");
    if (member_of(fault, "place") == NULL) {
        return;
    }
    say(story, "Shortly before the end, the program's own handler was given");
    say_member(story, " ", fault, "signal_name", WIDEST_FUNCTION);
    say_member(story, " at address ", fault, "address", WIDEST_FUNCTION);
    say(story, " in ");
    say_frame(story, member_of(fault, "place"));
    say(story, ", on thread %" PRIu64 ", and %s.", number_of(fault, "thread"),
        flag_of(fault, "returned") ? "returned" : "did not return");
    end_line(story);
}

static void tell_circumstances(struct story *story, const char *verdict)
{
    json_object *head = story->findings->head;
    json_object *caveats = member_of(head, "caveats");
    if (strcmp(verdict, "deadlock") == 0 && say_occasion(story) != NULL) {
        say(story, ".");
        end_line(story);
    }
    if (strcmp(verdict, "crash") == 0 && member_is(story->dump, "cause", "recovered")) {
        say(story, "The crash left no whole dump, so this was recovered from its region.");
        end_line(story);
    }
    tell_handed_fault(story);
    if (number_of(story->dump, "repeats") > 0) {
        say(story, "Requests for a dump that the cooldown passed over: %s.",
            spell_count(number_of(story->dump, "repeats")).text);
        end_line(story);
    }
    if (number_of(head, "silent_ns") >= NOTABLE_SILENCE_NS) {
        say(story, "No thread recorded anything in the last %s.",
            duration_of(head, "silent_ns").text);
        end_line(story);
    }
    tell_losses(story);
    for (size_t i = 0; i < length_of(caveats); i++) {
        list_add(story->section->notes, json_object_get(item_of(caveats, i)));
    }
}

void tell_verdict(struct story *story)
{
    static const struct table_layout untitled = {0};
    struct findings *findings = story->findings;
    begin_section(story, &untitled);
    for (struct table *table = findings->tables; table != NULL; table = table->next) {
        table->joined = table->wraps = true;
    }
    struct table *circumstances = story->section;

    story->section = table_new(findings, &untitled);
    story->section->next = findings->tables;
    findings->tables = story->section;
    const char *verdict = say_verdict(story);
    say(story, ".");
    record_put_string(findings->head, "verdict", verdict);
    record_put_string(findings->head, "text", story->line);
    end_line(story);
    bool is_harmless = is_listed_word(flr_text_of(verdict), "requested exit unknown");
    story->section->tone = is_harmless ? TONE_DOUBTFUL : TONE_BAD;
    if (is_harmless && number_of(findings->head, "findings") == 0) {
        story->section->tone = TONE_PLAIN;
    }

    story->section = circumstances;
    tell_circumstances(story, verdict);
}
