#include "analyzer/analyses/postmortem/findings/last_words.h"

#include "analyzer/analyses/postmortem/state/target.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#define LEAST_REPEATS 3 /* of a failure in a process that goes on */
#define MOST_LINES_BACK 24
#define LATELY_NS (10 * FLR_NS_PER_S) /* in a process that goes on */
#define LONGEST_BURST_NS FLR_NS_PER_S
#define ONE_REPORT_NS (100 * FLR_NS_PER_MS)

/* Linux numbers these alike on every supported processor. A shortage seldom has a harmless reading,
 * while programs try what they may not be allowed, and addresses that may not answer. */
#define SHORTAGE(name)    \
    {                     \
        name, #name, true \
    }
#define REFUSAL(name)      \
    {                      \
        name, #name, false \
    }
static const struct known_error {
    uint64_t number;
    const char *name;
    bool is_shortage;
} errors[] = {
    SHORTAGE(EMFILE),       SHORTAGE(ENFILE),      SHORTAGE(ENOSPC),     SHORTAGE(EDQUOT),
    SHORTAGE(EFBIG),        SHORTAGE(ENOMEM),      SHORTAGE(ENOBUFS),    SHORTAGE(EAGAIN),
    SHORTAGE(EIO),          SHORTAGE(EADDRINUSE),  REFUSAL(EROFS),       REFUSAL(EACCES),
    REFUSAL(EPERM),         REFUSAL(ESTALE),       REFUSAL(ETIMEDOUT),   REFUSAL(ENETUNREACH),
    REFUSAL(EADDRNOTAVAIL), REFUSAL(ECONNREFUSED), REFUSAL(EHOSTUNREACH)};

static struct known_error error_numbered(uint64_t number)
{
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        if (errors[i].number == number) {
            return errors[i];
        }
    }
    return (struct known_error){number, "unknown", false};
}

const char *error_name(uint64_t error)
{
    return error_numbered(error).name;
}

const char *error_words(uint64_t error)
{
    return flr_error_text((int)flr_min(error, INT32_MAX));
}

static bool has_any(const char *line, const char *parts)
{
    for (struct flr_text part; take_listed_word(&parts, &part);) {
        for (const char *at = line; *at != '\0'; at++) {
            if ((at == line || !islower((unsigned char)at[-1]) || isupper((unsigned char)*at)) &&
                strncasecmp(at, part.bytes, part.length) == 0) {
                return true;
            }
        }
    }
    return false;
}

enum gravity {
    GRAVITY_NONE,
    GRAVITY_TROUBLE,
    GRAVITY_FATAL
};

/* An indented line, a remark in brackets and a frame of a backtrace only go with another line. */
static enum gravity gravity_of(const struct stderr_line *line)
{
    const char *text = line->text;
    if (is_one_of(text[0], " \t") ||
        (text[0] == '(' && strrchr(text, ')') == text + strlen(text) - 1) ||
        strstr(text, "+0x") != NULL || strstr(text, "[0x") != NULL) {
        return GRAVITY_NONE;
    }
    if (has_any(text, "fatal panic emerg assertion") || strcasestr(text, "out of memory") ||
        strcasestr(text, "by signal")) {
        return GRAVITY_FATAL;
    }
    if (has_any(text, "warn")) {
        return GRAVITY_NONE;
    }
    return has_any(text, "error fail cannot can't could unable invalid denied refused assert "
                         "exception abort corrupt unknown unrecognized missing died bad") ||
                   strcasestr(text, "already in use") || strcasestr(text, "no such") ||
                   strcasestr(text, "not found")
               ? GRAVITY_TROUBLE
               : GRAVITY_NONE;
}

bool tells_of_trouble(const struct stderr_line *line)
{
    return gravity_of(line) != GRAVITY_NONE;
}

/* The last of the gravest. Pages of a report may follow a fatal line, and only such a line bears on
 * a fault. A line from the file may be another process's, so it counts only as the last, after an
 * exit by a bare system call. */
static const struct stderr_line *find_complaint(const struct capture *capture, uint64_t since_ns)
{
    const struct last_words *words = &capture->last_words;
    bool writes_unseen = capture->start.by_watcher && capture->start.exit_status != 0;
    const struct stderr_line *found = NULL;
    enum gravity least =
        is_crash(capture) && capture->start.signal != SIGABRT ? GRAVITY_FATAL : GRAVITY_TROUBLE;
    for (size_t i = 0; i < words->lines.count; i++) {
        const struct stderr_line *line = &words->lines.items[i];
        size_t back = words->lines.count - i;
        enum gravity gravity = gravity_of(line);
        if (line->time_ns >= since_ns && gravity >= least &&
            (gravity == GRAVITY_FATAL || back <= MOST_LINES_BACK) &&
            (!line->from_file || (writes_unseen && found == NULL && back == 1))) {
            found = line;
            least = gravity;
        }
    }
    return found;
}

/* Whether the program wrote of something ordinary after the call, and well before its last words.
 */
static bool went_on_after(const struct explanation *explanation, const struct last_words *words,
                          const struct failed_call *call)
{
    size_t count = flr_min(explanation->message.line, words->lines.count);
    uint64_t until_ns = explanation->complaint != NULL ? explanation->complaint->time_ns
                        : count < words->lines.count   ? words->lines.items[count].time_ns
                                                       : explanation->end_ns;
    for (size_t i = 0; i < count; i++) {
        const struct stderr_line *line = &words->lines.items[i];
        if (line->time_ns > call->time_ns && flr_excess(until_ns, line->time_ns) > ONE_REPORT_NS &&
            !line->from_file) {
            return gravity_of(line) == GRAVITY_NONE;
        }
    }
    return false;
}

static bool tells_of(const struct stderr_line *line, const struct failed_call *call)
{
    return line->time_ns >= call->first_ns && (strcasestr(line->text, error_words(call->error)) ||
                                               strstr(line->text, error_name(call->error)));
}

static bool is_mentioned(const struct last_words *words, const struct failed_call *call)
{
    for (size_t i = 0; i < words->lines.count; i++) {
        if (tells_of(&words->lines.items[i], call)) {
            return true;
        }
    }
    return false;
}

/* A call that fails for one path after another has an entry for each. */
static uint64_t count_alike(const struct last_words *words, const struct failed_call *call)
{
    uint64_t count = 0;
    for (size_t i = 0; i < words->calls.count; i++) {
        const struct failed_call *each = &words->calls.items[i];
        if (each->error == call->error && strcmp(each->call, call->call) == 0 &&
            flr_excess(call->time_ns, each->time_ns) <= LATELY_NS) {
            count += flr_min(each->count, LEAST_REPEATS);
        }
    }
    return count;
}

/* A program that finds a port taken may go on to the next. */
static bool is_lasting_shortage(const struct failed_call *call)
{
    return error_numbered(call->error).is_shortage && call->error != EADDRINUSE;
}

/* The program's own words come first: a call that they do not bear out counts only if it met a
 * shortage, or if there are none, and only if the program did not get over it. A process that goes
 * on has to keep meeting a shortage. */
static bool fits(const struct capture *capture, const struct explanation *explanation,
                 const struct failed_call *call)
{
    bool is_shortage = error_numbered(call->error).is_shortage;
    if (!explanation->has_failed || capture->start.sender.record != NULL) {
        return is_lasting_shortage(call) &&
               count_alike(&capture->last_words, call) >= LEAST_REPEATS;
    }
    bool is_silent = explanation->message.kind == FATAL_NONE && explanation->complaint == NULL;
    return is_mentioned(&capture->last_words, call) ||
           ((is_shortage || (is_silent && !is_crash(capture))) &&
            !went_on_after(explanation, &capture->last_words, call));
}

/* Children exit with a status other than 0 to say no, so that counts only if it is recent and there
 * are no better words. A process that goes on may wait for ever for one that was killed. */
static const struct failed_child *find_child(const struct capture *capture,
                                             const struct explanation *explanation)
{
    bool has_words = explanation->message.kind != FATAL_NONE || explanation->call != NULL ||
                     explanation->complaint != NULL || is_crash(capture);
    const struct failed_child *found = NULL;
    for (size_t i = 0; i < capture->last_words.children.count; i++) {
        const struct failed_child *child = &capture->last_words.children.items[i];
        bool was_killed = child->signal != 0;
        uint64_t oldest_ns = explanation->has_failed ? JUST_BEFORE_NS
                             : was_killed            ? UINT64_MAX
                                                     : LATELY_NS;
        if (flr_excess(explanation->end_ns, child->time_ns) <= oldest_ns &&
            (was_killed || !has_words) &&
            (found == NULL ||
             (was_killed != (found->signal != 0) ? was_killed : child->time_ns > found->time_ns))) {
            found = child;
        }
    }
    return found;
}

static int latest_first(const void *one, const void *other)
{
    uint64_t one_ns = ((const struct failed_call *)one)->time_ns;
    uint64_t other_ns = ((const struct failed_call *)other)->time_ns;
    return (one_ns < other_ns) - (one_ns > other_ns);
}

void explain_end(const struct capture *capture, json_object *backtrace, struct arena *arena,
                 struct explanation *explanation)
{
    const struct last_words *words = &capture->last_words;
    const struct start *start = &capture->start;
    *explanation = (struct explanation){
        .end_ns = start->cause_time_ns != 0
                      ? start->cause_time_ns
                      : flr_max(capture->latest_ns, capture_last_look_ns(capture)),
        .has_failed = is_crash(capture) || start->exit_status != 0,
        .message.line = SIZE_MAX};
    if (capture->is_cut_short) {
        return;
    }
    uint64_t since_ns = flr_excess(explanation->end_ns, JUST_BEFORE_NS);
    if (is_crash(capture) && start->signal == SIGABRT) {
        explanation->message = message_of_abort(capture, backtrace, arena);
    }
    /* A signal from outside has nothing to do with what the program said. */
    bool ended_itself = explanation->has_failed && start->sender.record == NULL;
    if (ended_itself && explanation->message.kind == FATAL_NONE) {
        explanation->message = message_on_stderr(capture, since_ns, arena);
    }
    if (ended_itself && explanation->message.kind == FATAL_NONE) {
        explanation->complaint = find_complaint(capture, since_ns);
    }
    if (!explanation->has_failed) {
        explanation->of_thread = message_of_thread(capture, arena);
    }
    if (!explanation->has_failed && was_asked_for(start) &&
        explanation->of_thread.kind == FATAL_NONE) {
        explanation->grievance =
            find_complaint(capture, flr_excess(explanation->end_ns, LATELY_NS));
    }
    for (size_t i = 0; i < words->calls.count; i++) {
        *ARRAY_ADD_IN(arena, explanation->calls) = words->calls.items[i];
    }
    ARRAY_SORT(explanation->calls, latest_first);
    /* Of those with one error the earliest is taken, since reporting it may have met it again. */
    for (size_t i = 0; i < explanation->calls.count; i++) {
        const struct failed_call *call = &explanation->calls.items[i];
        if (call->time_ns >= since_ns && fits(capture, explanation, call) &&
            (explanation->call == NULL || (explanation->call->error == call->error &&
                                           call->first_ns < explanation->call->first_ns))) {
            explanation->call = call;
        }
        if (!explanation->has_failed && explanation->retried == NULL &&
            flr_excess(explanation->end_ns, call->time_ns) <= LATELY_NS &&
            (call->count >= LEAST_REPEATS || error_numbered(call->error).is_shortage)) {
            explanation->retried = call;
        }
    }
    explanation->child = find_child(capture, explanation);
}

/* Tries in a burst are how programs search and probe, and those that have ceased are over. */
static bool is_still_retried(const struct failed_call *call, uint64_t end_ns)
{
    uint64_t span_ns = flr_excess(call->time_ns, call->first_ns);
    return call->count >= LEAST_REPEATS && span_ns >= LONGEST_BURST_NS &&
           flr_excess(end_ns, call->time_ns) <=
               flr_max(JUST_BEFORE_NS, span_ns / (call->count - 1) * 2);
}

void blame_retried_call(struct explanation *explanation)
{
    const struct failed_call *call = explanation->retried;
    if (call != NULL && explanation->call == NULL && explanation->of_thread.kind == FATAL_NONE &&
        (explanation->child == NULL || explanation->child->signal == 0) &&
        (is_still_retried(call, explanation->end_ns) ||
         (is_lasting_shortage(call) && explanation->grievance != NULL &&
          tells_of(explanation->grievance, call)))) {
        explanation->call = call;
    }
}

static void put_message(json_object *record, const struct fatal_message *message)
{
    static const char *const kinds[] = {NULL,    "assertion", "libc",     "exception",
                                        "panic", "error",     "traceback"};
    record_put_string(record, "kind", kinds[message->kind]);
    record_put_string(record, "what", message->what);
    record_put_known(record, "text", message->text);
    record_put_known(record, "function", message->function);
    record_put_known(record, "place", message->place);
    record_put_known(record, "thread_name", message->thread);
}

void add_last_word_rows(const struct capture *capture, const struct explanation *explanation,
                        struct results *results)
{
    static const struct table_layout calls = {.kind = "failed_call"};
    static const struct table_layout children = {.kind = "failed_child"};
    static const struct table_layout lines = {.kind = "stderr"};
    if (explanation->message.kind != FATAL_NONE) {
        put_message(record_put(results->head, "message", record_new()), &explanation->message);
    }
    if (explanation->of_thread.kind != FATAL_NONE) {
        put_message(record_put(results->head, "thread_message", record_new()),
                    &explanation->of_thread);
    }
    struct table *table = results_add_table(results, &calls);
    for (size_t i = 0; i < explanation->calls.count; i++) {
        const struct failed_call *call = &explanation->calls.items[i];
        json_object *row = table_add_row(table);
        record_put_string(row, "call", call->call);
        record_put_string(row, "error", error_name(call->error));
        record_put_known(row, "subject", call->subject);
        record_put_nonzero(row, "bytes", call->bytes);
        record_put_u64(row, "count", call->count);
        record_put_u64(row, "age_ns", flr_excess(explanation->end_ns, call->time_ns));
        record_put_u64(row, "first_age_ns", flr_excess(explanation->end_ns, call->first_ns));
        capture_put_thread(capture, row, call->thread);
    }
    table = results_add_table(results, &children);
    for (size_t i = 0; i < capture->last_words.children.count && !capture->is_cut_short; i++) {
        const struct failed_child *child = &capture->last_words.children.items[i];
        json_object *row = table_add_row(table);
        record_put_u64(row, "pid", child->pid);
        record_put_nonzero(row, "signal", child->signal);
        record_put_nonzero(row, "exit_status", child->exit_status);
        record_put_u64(row, "count", child->count);
        record_put_u64(row, "age_ns", flr_excess(explanation->end_ns, child->time_ns));
    }
    table = results_add_table(results, &lines);
    for (size_t i = 0; i < capture->last_words.lines.count && !capture->is_cut_short; i++) {
        const struct stderr_line *line = &capture->last_words.lines.items[i];
        json_object *row = table_add_row(table);
        record_put_string(row, "text", line->text);
        record_put_u64(row, "age_ns", flr_excess(explanation->end_ns, line->time_ns));
        record_put_nonzero(row, "thread", line->thread);
        record_put_flag(row, "from_file", line->from_file);
    }
    for (size_t i = 0; i < capture->last_words.later_lines.count && !capture->is_cut_short; i++) {
        json_object *row = table_add_row(table);
        record_put_string(row, "text", capture->last_words.later_lines.items[i]);
        record_put_flag(row, "later", true);
    }
}
