#include "analyzer/analyses/triage/signature.h"

#include "analyzer/analyses/engine/engine.h"
#include "analyzer/analyses/postmortem/postmortem.h"
#include "analyzer/analyses/triage/frames.h"
#include "analyzer/input/input.h"
#include "analyzer/support/failure.h"
#include "recorder/os/signals.h"

#include <errno.h>

#define INNER_ZONES 3
#define MOST_LISTED 16
#define MOST_NAME_LENGTH 200
#define STUCK_NS FLR_NS_PER_S

static const struct topic postmortem = {.name = "postmortem",
                                        .depth = DEPTH_FULL,
                                        .options = "debug-dir",
                                        .analyses = {&postmortem_analysis}};

struct reading {
    struct input input;
    struct engine engine;
    struct symbols *symbols;
    uint64_t last_actor;
    struct target *target; /* these two are the post-mortem's */
    const struct diagnosis *diagnosis;
    struct triaged_dump dump;
};

static bool take_item(void *state, const struct flr_item *item)
{
    struct reading *reading = state;
    engine_take(&reading->engine, item);
    if (item->type == FLR_ITEM_EVENT && !item->event->history &&
        FLR_BIT(item->event->kind) & ZONE_KINDS) {
        reading->last_actor = item->event->thread;
    }
    return true;
}

/* A new string with # for each number that is no part of a word: ids and amounts vary by dump. */
static json_object *without_numbers(struct flr_text text)
{
    static const char digits[] = "0123456789";
    char general[MOST_NAME_LENGTH];
    uint32_t length = 0;
    bool in_word = false;
    for (uint32_t at = 0; at < text.length && length < sizeof general;) {
        char byte = text.bytes[at++];
        if (!in_word && is_one_of(byte, digits)) {
            bool is_hex = byte == '0' && at < text.length && text.bytes[at] == 'x';
            while (at < text.length &&
                   is_one_of(text.bytes[at], is_hex ? "x0123456789abcdefABCDEF" : ".0123456789")) {
                at++;
            }
            byte = '#';
        }
        in_word = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
                  (in_word && is_one_of(byte, digits));
        general[length++] = byte;
    }
    while (!flr_is_utf8((struct flr_text){general, length})) { /* cut inside a character */
        length--;
    }
    return allocated(json_object_new_string_len(general, (int)length));
}

/* Keeps a list sorted, free of repeats and short, whatever the order of what is offered. */
static void add_to_set(json_object *set, json_object *value)
{
    list_add(set, value);
    list_make_set(set);
    if (json_object_array_length(set) > MOST_LISTED) {
        json_object_array_del_idx(set, MOST_LISTED, 1);
    }
}

/* Innermost first. A zone nested in its own name counts once. */
static void put_inner_zones(struct reading *reading, uint64_t actor)
{
    json_object *names = record_put(reading->dump.signature, "zones", list_new());
    const struct zone_tracker *zones = &reading->engine.replay.zones;
    json_object *inner = NULL;
    for (const struct zone *zone = innermost_zone(zones, actor);
         zone != NULL && json_object_array_length(names) < INNER_ZONES;
         zone = zone_around(zones, zone)) {
        json_object *name = without_numbers(zone_name(zones, zone));
        if (zone_is_certain(&reading->engine.replay, zone) && !json_object_equal(name, inner)) {
            inner = list_add(names, name);
        } else {
            json_object_put(name);
        }
    }
}

/* With no thread to blame, the zones of busy threads vary from dump to dump. So this takes only the
 * innermost zones of the thread that was active last, and of those that are stuck. */
static void put_stuck_zones(struct reading *reading)
{
    json_object *names = record_put(reading->dump.signature, "zones", list_new());
    size_t cursor = 0;
    for (const struct zone *zone;
         (zone = next_open_zone(&reading->engine.replay.zones, &cursor)) != NULL;) {
        bool is_stuck = target_age(reading->target, zone->begin_ns) >= STUCK_NS;
        if (zone->inner == 0 && zone_is_certain(&reading->engine.replay, zone) &&
            (is_stuck || zone->thread == reading->last_actor)) {
            add_to_set(names, without_numbers(zone_name(&reading->engine.replay.zones, zone)));
        }
    }
}

static void add_wait(struct reading *reading, const struct actor *waiter)
{
    json_object *signature = reading->dump.signature;
    const struct lock_claim *wait = &waiter->claims->wait;
    struct flr_text lock =
        lock_label(reading->target, claim_lock(&reading->engine.replay.locks, wait)).name;
    /* A name made from a lock's first caller in the window varies from dump to dump. */
    bool is_stable = lock.bytes != NULL && !text_starts_with(lock, flr_text_of(LOCK_IN)) &&
                     !text_is(lock, CXX_LOCK);
    add_to_set(record_get(signature, "locks", json_type_array),
               without_numbers(is_stable ? lock : flr_text_of("(unnamed)")));
    struct flr_text zone = current_zone(reading->target, waiter);
    if (wait->place.caller != 0) {
        add_to_set(
            record_get(signature, "stack", json_type_array),
            symbols_locate(reading->symbols, wait->place.caller, true, wait->place.caller_ns));
    } else if (zone.bytes != NULL) {
        add_to_set(record_get(signature, "zones", json_type_array), without_numbers(zone));
    }
}

static void put_deadlock(struct reading *reading, const struct deadlock *deadlock)
{
    json_object *signature = reading->dump.signature;
    record_put_string(signature, "cause", "deadlock");
    record_put(signature, "locks", list_new());
    record_put(signature, "zones", list_new());
    record_put(signature, "stack", list_new());
    for (size_t i = 0; i < deadlock->waits.count; i++) {
        add_wait(reading, deadlock->waits.items[i].waiter);
    }
}

/* A crash's place is in its frames. Texts vary, so a call or a line stands in only for no message.
 */
static void put_last_words(struct reading *reading, const struct start *start)
{
    json_object *signature = reading->dump.signature;
    const struct explanation *explanation = &reading->diagnosis->explanation;
    const struct fatal_message *message = &explanation->message;
    record_put_known(signature, "script", start->script);
    record_put_known(signature, "message", message->what);
    if (is_crash(reading->target->capture)) {
        return;
    }
    if (message->kind != FATAL_NONE) {
        record_put_known(signature, "place",
                         message->function != NULL ? message->function : message->place);
    } else if (explanation->call != NULL) {
        record_put_format(signature, "failed_call", "%s: %s", explanation->call->call,
                          error_name(explanation->call->error));
    } else if (explanation->complaint != NULL) {
        record_put(signature, "message",
                   without_numbers(flr_text_of(explanation->complaint->text)));
    }
}

/* Returns false, and adds nothing, unless a fault that the host handled is the likely cause. */
static bool put_first_fault(struct reading *reading)
{
    struct crash fault = crash_of(reading->target->capture->handed_fault.record);
    bool is_cause = is_likely_first_fault(reading->diagnosis);
    if (is_cause) {
        frames_take_backtrace(reading->dump.signature, reading->symbols,
                              &reading->diagnosis->handed, &fault);
    }
    return is_cause;
}

static void put_crash(struct reading *reading, const struct start *start)
{
    json_object *signature = reading->dump.signature;
    record_put_string(signature, "cause", "crash");
    record_put_nonzero(signature, "signal", start->signal);
    record_put_known(signature, "signal_name", start->signal_name);
    const struct crash_finding *finding = &reading->diagnosis->crash;
    bool overflowed = finding->kind == FAULT_STACK_OVERFLOW;
    record_put_flag(signature, "stack_overflow", overflowed);
    record_put_flag(signature, "sent", start->sender.record != NULL);
    if (!put_first_fault(reading)) {
        frames_take_backtrace(signature, reading->symbols, finding,
                              &reading->target->capture->crash);
    }
    if (start->cause_thread != 0 && !overflowed) {
        put_inner_zones(reading, replay_running(&reading->engine.replay, start->cause_thread));
    }
    /* Without frames, too little is known to say that two programs share a bug. */
    if (json_object_array_length(record_get(signature, "stack", json_type_array)) == 0) {
        record_put_known(signature, "program", start->program);
    }
}

/* Where a thread that moves on happened to be says nothing, nor does any stack after an exit. */
static void put_hang(struct reading *reading, const struct start *start)
{
    const struct hang *hang = &reading->diagnosis->hang;
    bool has_exited = start->has_exit_status || (has_cause(start, "exit") && start->signal == 0);
    if (hang->stack == NULL || has_exited || start->oom_kill) {
        return;
    }
    /* An interpreter's frames, and those of Go's idle threads, are alike for all hangs. */
    const struct goroutine_groups *groups = &reading->diagnosis->episodes.goroutines;
    bool moves = hang->thread->activity == ACTIVITY_MOVING;
    const struct named_stack *above = groups->count > 0 && hang->thread->activity > ACTIVITY_STUCK
                                          ? groups->items->stack
                                      : moves ? NULL
                                              : hang->thread->script;
    if (above != NULL) {
        record_put_known(reading->dump.signature, "place",
                         above->frames.items[first_own_frame(above)].function);
    } else if (!moves) {
        frames_take_stack(reading->dump.signature, reading->symbols, hang->stack, hang->thread);
    }
}

static void put_cause(struct reading *reading, const struct start *start)
{
    json_object *signature = reading->dump.signature;
    int signal = stop_signal_of(start);
    char name[FLR_SIGNAL_NAME_BYTES];
    const char *verdict = record_get_string(reading->dump.summary, "verdict");
    /* Each of these is one cause, whatever ended it or asked for the dump. A process whose call
     * keeps failing may be anywhere. */
    if (start->slow.record == NULL &&
        is_listed_word(flr_text_of(verdict), "hang deadlock failing")) {
        record_put_string(signature, "cause", verdict);
        if (strcmp(verdict, "failing") != 0) {
            put_hang(reading, start);
        }
        record_put_known(signature, "program", start->program);
        return;
    }
    record_put_string(signature, "cause",
                      start->slow.record != NULL                       ? "slow"
                      : start->oom_kill                                ? "oom"
                      : was_killed_by_signal(start)                    ? "killed"
                      : start->exit_status != 0                        ? "failed"
                      : start->has_exit_status                         ? "exit"
                      : signal != 0                                    ? "terminated"
                      : start->end_unwatched || start->may_have_exited ? "unknown"
                      : has_cause(start, "recovered")                  ? "killed"
                      : start->cause != NULL                           ? start->cause
                                                                       : "unknown");
    if (start->slow.record != NULL) {
        record_put_known(signature, "slow_kind", start->slow.kind);
        record_put_known(signature, "name", start->slow.name);
    } else if (start->reason != NULL) {
        record_put(signature, "reason", without_numbers(flr_text_of(start->reason)));
    } else {
        record_put_nonzero(signature, "signal", (uint64_t)signal);
        record_put_nonzero(signature, "exit_status", start->exit_status);
        record_put_known(signature, "signal_name",
                         signal != 0 ? flr_signal_name(signal, name) : NULL);
        put_stuck_zones(reading);
        if (!put_first_fault(reading)) {
            put_hang(reading, start);
        }
        record_put_known(signature, "program", start->program);
    }
}

static char *damage_of(const struct capture *capture)
{
    json_object *reasons = list_new();
    const char *reason = capture_grade(capture, reasons) == GRADE_DAMAGED
                             ? json_object_get_string(json_object_array_get_idx(reasons, 0))
                             : NULL;
    char *damage = reason != NULL ? format_string("%s", reason) : NULL;
    json_object_put(reasons);
    return damage;
}

static void conclude(struct reading *reading)
{
    const struct capture *capture = reading->target->capture;
    struct triaged_dump *dump = &reading->dump;
    if (capture->events == 0) {
        give_up(EBADMSG, "%s",
                capture->first_unreadable != NULL ? capture->first_unreadable : "it has no events");
    }
    dump->problem = damage_of(capture);
    dump->start = start_copy(&capture->start);
    uint64_t end_ns =
        dump->start.cause_time_ns != 0 ? dump->start.cause_time_ns : reading->engine.replay.end_ns;
    int64_t unix_ns = 0;
    dump->unix_ns =
        unix_time_of(&dump->start, end_ns, &unix_ns) && unix_ns > 0 ? (uint64_t)unix_ns : 0;
    dump->signature = record_new();
    dump->summary = record_new();
    json_object *head = reading->engine.results.head;
    record_put_shared(dump->summary, "summary", record_get(head, "text", json_type_string));
    record_put_shared(dump->summary, "verdict", record_get(head, "verdict", json_type_string));
    record_put_shared(dump->summary, "fault", record_get(head, "fault", json_type_string));
    record_put_shared(dump->summary, "evidence", record_get(head, "evidence", json_type_string));
    if (reading->diagnosis->deadlocks.count > 0) { /* the first may have caused any others */
        put_deadlock(reading, &reading->diagnosis->deadlocks.items[0]);
    } else if (is_crash(capture)) {
        put_crash(reading, &capture->start);
    } else {
        put_cause(reading, &capture->start);
    }
    put_last_words(reading, &capture->start);
}

static void read_dump(void *state)
{
    struct reading *reading = state;
    struct engine *engine = &reading->engine;
    engine_begin(engine);
    struct naming naming = {.symbols = reading->symbols, .kinds = engine_kinds_to_name(engine)};
    input_read(&reading->input, (struct pass){.sink = take_item,
                                              .state = reading,
                                              .naming = naming,
                                              .omissions = engine_omissions(engine)});
    engine_end_pass(engine);
    engine_finish(engine, false);
    reading->target = postmortem_target(engine->states[0]);
    reading->diagnosis = postmortem_diagnosis(engine->states[0]);
    conclude(reading);
}

struct triaged_dump triage_dump(struct input input, struct symbols *symbols)
{
    struct reading reading = {.input = input,
                              .engine = {.topic = &postmortem, .lent_symbols = symbols},
                              .symbols = symbols};
    struct failure failure;
    if (attempt(read_dump, &reading, &failure) != 0) {
        triaged_dump_release(&reading.dump);
        bool was_opened = reading.input.descriptor >= 0;
        reading.dump.problem =
            format_string("%s", was_opened ? failure.reason : strerror(-failure.code));
    }
    input_close(&reading.input);
    engine_release(&reading.engine);
    return reading.dump;
}

void triaged_dump_release(struct triaged_dump *dump)
{
    json_object_put(dump->signature);
    json_object_put(dump->summary);
    json_object_put(dump->start.record);
    free(dump->problem);
    *dump = (struct triaged_dump){0};
}
