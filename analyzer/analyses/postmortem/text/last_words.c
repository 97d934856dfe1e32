/* last_words.c: what the process said, and the calls that failed. Only a runtime's own report is
 * given as the cause. Of anything else, the text says just how long before the end it came. */
#include "analyzer/analyses/postmortem/text/printer.h"

#include "analyzer/input/naming/runtime_frames.h"
#include "analyzer/support/printable.h"
#include "recorder/os/signals.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define WIDEST_MESSAGE 160
#define WIDEST_LINE 200
#define MOST_CALLS 3
#define MOST_STAMP_WORDS 5
#define MOST_STAMP_LETTERS 3 /* in a word, as in a month's name */
#define MOST_LINES 6
#define MOST_GRIEVANCES 4
#define MOST_LINES_AS_CONTEXT 3

static void print_words(struct printer *out, const char *before, const char *words, size_t width)
{
    if (words == NULL) {
        return;
    }
    struct flr_text text = flr_text_of(words);
    text.length -= text.length > 0 && words[text.length - 1] == '\r';
    char *safe = printable(text, "\t");
    for (char *tab = safe; (tab = strchr(tab, '\t')) != NULL;) {
        *tab = ' ';
    }
    /* Cut by bytes first, since shortening would otherwise fold what stands in brackets. */
    size_t length = strlen(safe);
    size_t kept = length > width ? width - strlen("...") : length;
    while (kept > 0 && (safe[kept] & 0xC0) == 0x80) {
        kept--;
    }
    print(out, "%s%.*s%s", before, (int)kept, safe, kept < length ? "..." : "");
    free(safe);
}

static void print_quotation(struct printer *out, const char *before, const char *words)
{
    if (words != NULL && words[0] != '\0') {
        print(out, "%s", before);
        print_words(out, "\"", words, WIDEST_MESSAGE);
        print(out, "\"");
    }
}

static struct spelling age_of(const struct printer *out, uint64_t time_ns)
{
    return spell_duration(flr_excess(out->diagnosis->explanation.end_ns, time_ns));
}

/* A line is shown with its age, so the date and the time at its start only take room. */
static const char *without_stamp(const struct printer *out, const char *line)
{
    const char *rest = line;
    struct flr_text word;
    for (int i = 0; i < MOST_STAMP_WORDS && line[0] != ' ' && take_listed_word(&rest, &word); i++) {
        size_t letters = 0;
        for (uint32_t at = 0; at < word.length; at++) {
            letters +=
                isalpha((unsigned char)word.bytes[at]) || (unsigned char)word.bytes[at] >= 0x80;
        }
        if (letters > MOST_STAMP_LETTERS ||
            (i == 0 && strcspn(line, "0123456789") >= word.length)) {
            break;
        }
        if (matches_any(text_copy_in(out->target->arena, word).bytes,
                        "*[0-9]:[0-5][0-9]:[0-5][0-9]*")) {
            rest += strspn(rest, " ");
            rest += strncmp(rest, "UTC ", strlen("UTC ")) == 0 ? strlen("UTC ") : 0;
            return rest[0] != '\0' ? rest : line;
        }
    }
    return line;
}

/* As a handler's report of a fault is. */
static bool is_after_end(const struct printer *out, const struct stderr_line *line)
{
    return line->time_ns > out->diagnosis->explanation.end_ns;
}

/* "bind to 127.0.0.1:80 failed with EADDRINUSE (Address already in use)" */
static void print_call(struct printer *out, const struct failed_call *call, const char *verb)
{
    struct flr_text name = flr_text_of(call->call);
    print_words(out, "", call->call, WIDEST_FUNCTION);
    print_words(out,
                is_listed_word(name, "bind connect write writev pwrite pwritev rename") ? " to "
                : is_listed_word(name, "accept accept4 listen")                         ? " on "
                                                                                        : " of ",
                call->subject, WIDEST_MESSAGE);
    if (call->bytes != 0) {
        print(out, " of %s", spell_bytes(call->bytes).text);
    }
    print(out, " %s", verb);
    if (call->count > 1) {
        print(out, " %s times in %s", spell_count(call->count).text,
              spell_duration(flr_excess(call->time_ns, call->first_ns)).text);
    }
    print(out, " with %s (%s)", error_name(call->error), error_words(call->error));
}

static void print_message(struct printer *out, const struct fatal_message *message)
{
    print_words(out, "", message->what, WIDEST_LINE);
    print_quotation(out, " ", message->text);
}

static void print_its_place(struct printer *out, const struct fatal_message *message)
{
    bool has_both = message->function != NULL && message->place != NULL;
    print_text(out, " in ", text_or_none(message->function), WIDEST_FUNCTION);
    print_words(out, has_both ? " (" : " at ", message->place, WIDEST_FUNCTION);
    print(out, "%s", has_both ? ")" : "");
}

static void print_retries(struct printer *out, const struct failed_call *call)
{
    print_call(out, call, "has failed");
    print(out, ", last %s ago, on ", age_of(out, call->time_ns).text);
    print_actor(out, call->thread);
}

static void print_failed_child(struct printer *out)
{
    const struct failed_child *child = out->diagnosis->explanation.child;
    char name[FLR_SIGNAL_NAME_BYTES];
    if (child == NULL) {
        return;
    }
    print(out, ". Its child, pid %" PRIu64 ", ", child->pid);
    if (child->signal != 0) {
        print(out, "died of %s", flr_signal_name((int)child->signal, name));
    } else {
        print(out, "exited with status %" PRIu64, child->exit_status);
    }
    print(out, ", %s before the end", age_of(out, child->time_ns).text);
    if (child->count > 1) {
        print(out, ", like %s before it", spell_count(child->count - 1).text);
    }
}

void print_outlived_words(struct printer *out)
{
    const struct stderr_line *grievance = out->diagnosis->explanation.grievance;
    print_failed_child(out);
    if (grievance != NULL) {
        print(out, ". %s ago it wrote", age_of(out, grievance->time_ns).text);
        print_quotation(out, " ", without_stamp(out, grievance->text));
    }
    if (out->diagnosis->explanation.retried != NULL && was_asked_for(out->start)) {
        print(out, ". The call ");
        print_retries(out, out->diagnosis->explanation.retried);
    }
    const struct fatal_message *message = &out->diagnosis->explanation.of_thread;
    if (message->kind != FATAL_NONE) {
        const struct stderr_line *line =
            &out->target->capture->last_words.lines.items[message->line];
        print_quoted(out, ". Thread ", flr_text_of(message->thread));
        print(out, " reported %s", message->kind == FATAL_PANIC ? "a " : "an uncaught ");
        print_message(out, message);
        print_its_place(out, message);
        print(out, ", %s before the end", age_of(out, line->time_ns).text);
    }
}

/* A complaint is left out if it only repeats the call's error, or reports a fault that is known. */
void print_late_words(struct printer *out)
{
    const struct explanation *explanation = &out->diagnosis->explanation;
    const struct failed_call *call = explanation->call;
    const struct stderr_line *line = explanation->complaint;
    if (call != NULL) {
        print(out, ", %s after ", age_of(out, call->time_ns).text);
        print_call(out, call, "failed");
    }
    if (line == NULL || (call != NULL && strcasestr(line->text, error_words(call->error))) ||
        (is_after_end(out, line) && out->diagnosis->crash.kind != FAULT_UNKNOWN)) {
        return;
    }
    if (line->from_file) {
        print(out, ". Its stderr's file ends with");
    } else if (is_after_end(out, line)) {
        print(out, ". It then wrote");
    } else if (call != NULL) {
        print(out, ". It wrote");
    } else {
        print(out, ", %s after it wrote", age_of(out, line->time_ns).text);
    }
    print_quotation(out, " ", without_stamp(out, line->text));
}

/* An assertion and a panic name their own place, which needs no symbols. */
static void print_site(struct printer *out, const struct fatal_message *message)
{
    size_t before = out->line.size;
    const struct thread_state *thread = failing_thread_of(out->diagnosis);
    print_crash_site(out);
    const char *file = record_get_string(out->results->head, "file");
    uint64_t line = 0;
    record_get_u64(out->results->head, "line", &line);
    if (message->place == NULL) {
        return;
    }
    struct fatal_message site = *message;
    if (file != NULL && strcmp(format_in(out->target->arena, "%s:%" PRIu64, basename(file), line),
                               message->place) == 0) {
        site.function = record_get_string(out->results->head, "function");
    }
    out->line.bytes[out->line.size = before] = '\0';
    print_its_place(out, &site);
    if (message->thread != NULL) {
        print_quoted(out, ", on thread ", flr_text_of(message->thread));
    } else if (thread != NULL) {
        print(out, ", on ");
        print_actor(out, thread->actors[0]->id);
    }
}

const char *last_words_headline(struct printer *out)
{
    const struct explanation *explanation = &out->diagnosis->explanation;
    const struct fatal_message *message = &explanation->message;
    const struct capture *capture = out->target->capture;
    if (is_crash(capture)) {
        if (message->kind == FATAL_NONE) {
            return NULL;
        }
        print(out, "Crash: ");
        print_message(out, message);
        print_site(out, message);
        print(out, "%s", out->diagnosis->deadlocks.count > 0 ? ", during a deadlock" : "");
        print_late_words(out);
        return "crash";
    }
    if (message->kind == FATAL_NONE && explanation->complaint == NULL &&
        ((explanation->call == NULL && explanation->child == NULL) || !explanation->has_failed)) {
        return NULL;
    }
    const char *verdict = print_cause(out);
    if (message->kind != FATAL_NONE) {
        print(out, message->kind == FATAL_TRACEBACK ? " after " : ": ");
        print_message(out, message);
        print_its_place(out, message);
        print_quoted(out, ", on thread ", text_or_none(message->thread));
    }
    if (message->kind != FATAL_NONE && explanation->call != NULL) {
        print(out, ". %s before, ", age_of(out, explanation->call->time_ns).text);
        print_call(out, explanation->call, "failed");
    } else {
        print_late_words(out);
    }
    print_failed_child(out);
    return verdict != NULL ? verdict : "failed";
}

const char *failing_call_headline(struct printer *out)
{
    const struct failed_call *call = out->diagnosis->explanation.call;
    if (call == NULL || !was_asked_for(out->start)) {
        return NULL;
    }
    print(out, "Failing: ");
    print_retries(out, call);
    return "failing";
}

static void print_calls(struct printer *out, const struct explanation *explanation)
{
    static const struct table_layout layout = {.title = "Calls that failed"};
    begin_section(out, &layout);
    for (size_t i = 0; i < flr_min(explanation->calls.count, MOST_CALLS); i++) {
        const struct failed_call *call = &explanation->calls.items[i];
        print(out, "%s ago: ", age_of(out, call->time_ns).text);
        print_call(out, call, "failed");
        end_line(out);
    }
    if (explanation->calls.count > MOST_CALLS) {
        print_line(out, "And %zu earlier.", explanation->calls.count - MOST_CALLS);
    }
}

/* A process that goes on says the same again and again, between lines about its ordinary work. */
static void print_grievances(struct printer *out)
{
    static const struct table_layout layout = {.title = "Last complaints on stderr"};
    const struct last_words *words = &out->target->capture->last_words;
    const struct stderr_line *shown[MOST_GRIEVANCES];
    size_t count = 0;
    for (size_t i = words->lines.count; count < MOST_GRIEVANCES && i-- > 0;) {
        const struct stderr_line *line = &words->lines.items[i];
        bool is_news = !line->from_file && tells_of_trouble(line);
        for (size_t j = 0; j < count; j++) {
            is_news &=
                strcmp(without_stamp(out, line->text), without_stamp(out, shown[j]->text)) != 0;
        }
        if (is_news) {
            shown[count++] = line;
        }
    }
    begin_section(out, &layout);
    while (count-- > 0) {
        print(out, "%s ago:", age_of(out, shown[count]->time_ns).text);
        print_words(out, " ", without_stamp(out, shown[count]->text), WIDEST_LINE);
        end_line(out);
    }
    print_line(out, "`--format jsonl` has every line.");
}

/* The last lines, or those from the one that matters on. */
static void print_lines(struct printer *out, const struct explanation *explanation)
{
    static const struct table_layout layout = {.title = "Last lines on stderr"};
    const struct last_words *words = &out->target->capture->last_words;
    size_t count = words->lines.count;
    size_t most = explanation->has_failed &&
                          (!is_crash(out->target->capture) || explanation->complaint != NULL)
                      ? MOST_LINES
                      : MOST_LINES_AS_CONTEXT;
    const struct stderr_line *chief = explanation->complaint;
    size_t first =
        flr_min(flr_excess(count, most),
                chief != NULL ? (size_t)(chief - words->lines.items) : explanation->message.line);
    begin_section(out, &layout);
    for (size_t i = first; i < flr_min(count, first + most); i++) {
        const struct stderr_line *line = &words->lines.items[i];
        if (!line->from_file && is_after_end(out, line)) {
            print(out, "afterwards:");
        } else if (!line->from_file) {
            print(out, "%s ago:", age_of(out, line->time_ns).text);
        } else if (i == first || !line[-1].from_file) {
            print_line(out, "From its file, which other processes may write to as well:");
        }
        print_words(out, line->from_file ? "  " : " ",
                    line->from_file ? line->text : without_stamp(out, line->text), WIDEST_LINE);
        end_line(out);
    }
    if (count > most) {
        print_line(out, "`--format jsonl` has all %zu lines.", count);
    }
}

/* A handler's report says what matters first. */
static void print_later_lines(struct printer *out)
{
    static const struct table_layout layout = {.title = "On stderr after the fault"};
    const struct last_words *words = &out->target->capture->last_words;
    begin_section(out, &layout);
    for (size_t i = 0; i < flr_min(words->later_lines.count, MOST_LINES); i++) {
        print_words(out, "", without_stamp(out, words->later_lines.items[i]), WIDEST_LINE);
        end_line(out);
    }
    if (words->later_lines.count > MOST_LINES) {
        print_line(out, "`--format jsonl` has %zu of them.", words->later_lines.count);
    }
}

void print_last_words(struct printer *out)
{
    const struct explanation *explanation = &out->diagnosis->explanation;
    if (out->target->capture->is_cut_short) {
        return;
    }
    print_calls(out, explanation);
    if (explanation->grievance != NULL) {
        print_grievances(out);
    } else {
        print_lines(out, explanation);
    }
    print_later_lines(out);
}
