/* stderr_reports.c: reads the reports with which runtimes end a program. Each is known by its form,
 * and is believed only if the process then ended as that runtime ends one: a script's stderr also
 * has the reports of its children, and a server's those that it survived. */
#include "analyzer/analyses/postmortem/findings/fatal_message.h"
#include "analyzer/input/naming/runtime_frames.h"

#include <ctype.h>
#include <signal.h>

#define RUST_PANIC_STATUS 101
#define GO_PANIC_STATUS 2
#define LEAST_ENDLESS_FRAMES 200
#define MOST_LINES_AFTER_TRACEBACK 16

struct reading {
    const struct stderr_line *lines;
    size_t count;
    const struct start *start;
    struct arena *arena;
    bool is_of_thread; /* so the process need not have ended */
};

/* Empty past either end. */
static const char *line_at(const struct reading *in, size_t index)
{
    return index < in->count ? in->lines[index].text : "";
}

/* What follows the prefix, or NULL. */
static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static const char *after_part(const char *text, const char *part)
{
    const char *found = strstr(text, part);
    return found != NULL ? found + strlen(part) : NULL;
}

static const char *copy_until(const struct reading *in, const char *start, const char *end_or_null)
{
    return end_or_null != NULL ? text_copy_in(in->arena, text_between(start, end_or_null)).bytes
                               : start;
}

static const char *unindented(const char *text)
{
    return text + strspn(text, " \t");
}

static bool is_indented(const char *text)
{
    return is_one_of(text[0], " \t");
}

/* "app.rs:2" from "src/app.rs:2:40" and what follows that; or NULL. */
static const char *place_in(const struct reading *in, const char *text)
{
    const char *file = text;
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == ':' && isdigit((unsigned char)at[1])) {
            return copy_until(in, file, at + 1 + strspn(at + 1, "0123456789"));
        }
        file = is_one_of(*at, "/( \t") ? at + 1 : file;
    }
    return NULL;
}

static bool has_aborted(const struct reading *in)
{
    return in->start->signal == SIGABRT;
}

/* "thread 'main' panicked at src/app.rs:2:40:" and the text below; before Rust 1.73,
 * "thread 'main' panicked at 'TEXT', src/app.rs:2:40". */
static bool read_rust_panic(const struct reading *in, size_t index, struct fatal_message *found)
{
    const char *name = after_prefix(line_at(in, index), "thread '");
    const char *rest = name != NULL ? after_part(name, " panicked at ") : NULL;
    if (rest == NULL || in->lines[index].from_file ||
        (!in->is_of_thread && !has_aborted(in) && in->start->exit_status != RUST_PANIC_STATUS)) {
        return false;
    }
    const char *quote = rest[0] == '\'' ? strrchr(rest + 1, '\'') : NULL;
    *found = (struct fatal_message){FATAL_PANIC, "panic",
                                    rest[0] == '\'' ? copy_until(in, rest + 1, quote)
                                                    : line_at(in, index + 1),
                                    .place = place_in(in, quote != NULL ? quote : rest),
                                    .thread = copy_until(in, name, strchr(name, '\''))};
    return true;
}

/* Such a panic only passes an earlier one on. */
static bool is_consequence(const struct fatal_message *message)
{
    return message->kind == FATAL_PANIC &&
           matches_any(message->text,
                       "*Any?{?..?}* *PoisonError* *JoinError::Panic* *that?cannot?unwind* "
                       "panic?in?a?destructor* a?scoped?thread?panicked*");
}

/* "panic: TEXT", and soon "goroutine 1 [running]:" with two lines for each frame. Go exits by a
 * bare system call, which tells it from a script that passes the status on. */
static bool read_go_panic(const struct reading *in, size_t index, struct fatal_message *found)
{
    const char *panic = after_prefix(line_at(in, index), "panic: ");
    const char *error = after_prefix(line_at(in, index), "fatal error: ");
    bool ends_so = in->start->signal != 0 ||
                   (in->start->exit_status == GO_PANIC_STATUS && in->start->by_watcher);
    size_t frame = index;
    while (frame < in->count && after_prefix(line_at(in, frame), "goroutine ") == NULL) {
        frame++;
    }
    if ((panic == NULL && error == NULL) || !ends_so || frame == in->count) {
        return false;
    }
    *found = (struct fatal_message){panic != NULL ? FATAL_PANIC : FATAL_ERROR,
                                    panic != NULL ? "panic" : "fatal error",
                                    .text = panic != NULL ? panic : error};
    for (frame++; line_at(in, frame + 1)[0] == '\t' && found->place == NULL; frame += 2) {
        const char *call = line_at(in, frame);
        if (!matches_any(call, "runtime[./]* panic(* internal/* sync.* created?by*")) {
            found->function = copy_until(in, call, strrchr(call, '('));
            found->place = place_in(in, line_at(in, frame + 1));
        }
    }
    return true;
}

/* Splits "ValueError: TEXT". */
static struct fatal_message traceback_of(const struct reading *in, const char *line)
{
    const char *colon = strstr(line, ": ");
    return (struct fatal_message){FATAL_TRACEBACK, copy_until(in, line, colon),
                                  .text = colon != NULL ? colon + 2 : NULL};
}

/* One that the program wrote much after, or that another process may have written, was survived. */
static bool ends_with_traceback(const struct reading *in, size_t last)
{
    return !in->lines[last].from_file &&
           (in->is_of_thread ||
            (in->start->exit_status != 0 && in->count - last <= MOST_LINES_AFTER_TRACEBACK));
}

/* Frames such as `  File "app.py", line 3, in load`, the innermost last, and then the exception.
 * The place is the last outside Python's library and packages, if there is one. */
static bool read_python_traceback(const struct reading *in, size_t index,
                                  struct fatal_message *found)
{
    if (is_indented(line_at(in, index)) || !ends_with_traceback(in, index)) {
        return false;
    }
    const char *chosen = NULL;
    size_t above = index - 1;
    for (; is_indented(line_at(in, above)); above--) {
        const char *file = after_prefix(line_at(in, above), "  File \"");
        if (file != NULL && strstr(file, "\", line ") != NULL &&
            (chosen == NULL || (is_python_library(chosen) && !is_python_library(file)))) {
            chosen = file;
        }
    }
    if (chosen != NULL) {
        const char *number = after_part(chosen, "\", line ");
        *found = traceback_of(in, line_at(in, index));
        const char *thread = after_prefix(line_at(in, above - 1), "Exception in thread ");
        found->thread = thread != NULL ? copy_until(in, thread, strrchr(thread, ':')) : NULL;
        found->function = after_part(number, ", in ");
        found->place =
            format_in(in->arena, "%s:%.*s", basename(copy_until(in, chosen, strchr(chosen, '"'))),
                      (int)strspn(number, "0123456789"), number);
    }
    return chosen != NULL;
}

static const char *frame_at(const struct reading *in, size_t index)
{
    const char *line = line_at(in, index);
    return is_indented(line) ? after_prefix(unindented(line), "at ") : NULL;
}

static void take_first_own_frame(const struct reading *in, size_t index,
                                 struct fatal_message *found)
{
    for (const char *frame; found->place == NULL && (frame = frame_at(in, index++)) != NULL;) {
        const char *opening = strchr(frame, '(');
        if (!matches_any(frame, "java.* jdk.* node:* *(node:*")) {
            found->place = place_in(in, opening != NULL ? opening : frame);
            found->function = opening != NULL && opening > frame && found->place != NULL
                                  ? copy_until(in, frame, opening - (opening[-1] == ' '))
                                  : NULL;
        }
    }
}

/* The frames have pushed the exception out of what was kept. */
static bool read_endless_trace(const struct reading *in, size_t index, struct fatal_message *found)
{
    size_t count = 0;
    while (index == 0 && frame_at(in, count) != NULL) {
        count++;
    }
    if (count < LEAST_ENDLESS_FRAMES || !ends_with_traceback(in, count - 1)) {
        return false;
    }
    *found = (struct fatal_message){
        FATAL_TRACEBACK, .what = "a trace of hundreds of frames (likely a stack overflow)"};
    take_first_own_frame(in, 0, found);
    return true;
}

/* The exception, and then frames such as "  at load (app.js:3:9)", the innermost first: Node's and
 * the JVM's form. The last "Caused by" is the root cause. */
static bool read_stack_trace(const struct reading *in, size_t index, struct fatal_message *found)
{
    size_t last = index;
    while (!is_indented(line_at(in, index)) && is_indented(line_at(in, last + 1))) {
        last++;
    }
    /* The JVM's last resort, when it has no memory to print a trace with. */
    const char *unprintable = after_prefix(line_at(in, index), "Exception: ");
    const char *thrown = unprintable != NULL ? strstr(unprintable, " thrown from the ") : NULL;
    const char *name = after_prefix(line_at(in, index), "Exception in thread \"");
    if (is_indented(line_at(in, index)) || !ends_with_traceback(in, last) ||
        matches_any(line_at(in, index), "Emitted?'error'?event*") ||
        (frame_at(in, index + 1) == NULL && name == NULL && thrown == NULL)) {
        return false;
    }
    /* Node lists the modules that asked for a missing one between its message and the frames. */
    size_t first = index;
    while (first > 0 && matches_any(line_at(in, first), "-?/* Require?stack:")) {
        first--;
    }
    const char *line = name != NULL ? after_part(name, "\" ") : NULL;
    line = line != NULL ? line : after_prefix(line_at(in, first), "Caused by: ");
    *found = traceback_of(in, thrown != NULL ? copy_until(in, unprintable, thrown)
                              : line != NULL ? line
                                             : line_at(in, first));
    found->thread = name != NULL ? copy_until(in, name, strchr(name, '"')) : NULL;
    take_first_own_frame(in, index + 1, found);
    return true;
}

/* What the C++ library prints, for when it is linked statically and hides its exceptions. */
static bool read_terminate(const struct reading *in, size_t index, struct fatal_message *found)
{
    const char *type =
        after_prefix(line_at(in, index), "terminate called after throwing an instance of '");
    if (type != NULL && has_aborted(in)) {
        *found = (struct fatal_message){
            FATAL_EXCEPTION,
            format_in(in->arena, "uncaught %s", copy_until(in, type, strrchr(type, '\''))),
            .text = after_prefix(line_at(in, index + 1), "  what():  ")};
    }
    return type != NULL && has_aborted(in);
}

/* "F0104 06:00:00.000000 4711 shard.cc:12] TEXT", as glog, Abseil and their like write it. */
static bool read_fatal_log(const struct reading *in, size_t index, struct fatal_message *found)
{
    const char *line = line_at(in, index);
    const char *text = after_part(line, "] ");
    if (!matches_any(line, "F[0-9][0-9][0-9][0-9]*:*:*:*]?*") || text == NULL ||
        in->lines[index].from_file) {
        return false;
    }
    const char *file = memrchr(line, ' ', (size_t)(text - 1 - line));
    const char *check = after_prefix(text, "Check failed: ");
    *found = (struct fatal_message){FATAL_ERROR, check != NULL ? "failed check" : "fatal error",
                                    check != NULL ? check : text,
                                    .place = file != NULL ? place_in(in, file) : NULL};
    return true;
}

/* "SUMMARY: AddressSanitizer: heap-use-after-free app.c:7 in main" */
static bool read_sanitizer(const struct reading *in, size_t index, struct fatal_message *found)
{
    const char *tool = after_prefix(line_at(in, index), "SUMMARY: ");
    const char *rest = tool != NULL ? after_part(tool, "Sanitizer: ") : NULL;
    if (rest == NULL || (in->start->signal == 0 && !in->start->by_watcher)) {
        return false;
    }
    const char *place = place_in(in, rest);
    *found = (struct fatal_message){
        FATAL_ERROR, format_in(in->arena, "%s reports", copy_until(in, tool, rest - 2)),
        place != NULL ? copy_until(in, rest, strchr(rest, ' ')) : rest,
        place != NULL ? after_part(rest, " in ") : NULL, .place = place};
    return true;
}

/* One line, after which V8, CPython, Rust or the C++ library aborts. */
static bool read_fatal_line(const struct reading *in, size_t index, struct fatal_message *found)
{
    const char *line = line_at(in, index);
    bool has_prefix =
        matches_any(line, "FATAL?ERROR:?* Fatal?Python?error:?* fatal?runtime?error:?*");
    /* A call of a pure virtual function is named first, and then terminates. */
    line =
        matches_any(line_at(in, index - 1), "pure?virtual?method*") ? line_at(in, index - 1) : line;
    bool is_fatal =
        has_aborted(in) && !in->lines[index].from_file &&
        (has_prefix || matches_any(line, "memory?allocation?of*failed "
                                         "terminate?called?without* pure?virtual?method*"));
    if (is_fatal) {
        *found = (struct fatal_message){FATAL_ERROR, "fatal error",
                                        .text = has_prefix ? after_part(line, ": ") : line};
    }
    return is_fatal;
}

/* Rust's comes first, and then Go's. */
static bool (*const readers[])(const struct reading *, size_t index, struct fatal_message *) = {
    read_rust_panic, read_go_panic,  read_python_traceback, read_stack_trace,  read_terminate,
    read_fatal_log,  read_sanitizer, read_fatal_line,       read_endless_trace};

struct fatal_message message_on_stderr(const struct capture *capture, uint64_t since_ns,
                                       struct arena *arena)
{
    const struct reading in = {capture->last_words.lines.items, capture->last_words.lines.count,
                               &capture->start, arena, false};
    struct fatal_message last = {.line = SIZE_MAX};
    for (size_t index = in.count; index-- > 0;) {
        /* A panic may be of any age if it was passed on, if unwinding took long, or if the stacks
         * of many goroutines came after what was kept. */
        bool is_recent = last.kind == FATAL_NONE && in.lines[index].time_ns >= since_ns;
        bool is_unwound = last.kind == FATAL_NONE && in.start->exit_status == RUST_PANIC_STATUS;
        bool may_be_cut = last.kind == FATAL_NONE && !in.lines[index].from_file &&
                          in.start->exit_status == GO_PANIC_STATUS;
        if (!is_recent && !is_unwound && !may_be_cut && !is_consequence(&last)) {
            break;
        }
        struct fatal_message found;
        for (size_t i = 0; i < (is_recent ? COUNT_OF(readers) : may_be_cut ? 2 : 1); i++) {
            if (readers[i](&in, index, &found)) {
                last = found;
                last.line = index;
                break;
            }
        }
    }
    return last;
}

struct fatal_message message_of_thread(const struct capture *capture, struct arena *arena)
{
    const struct reading in = {capture->last_words.lines.items, capture->last_words.lines.count,
                               &capture->start, arena, true};
    for (size_t index = in.count; index-- > 0;) {
        struct fatal_message found;
        if ((read_rust_panic(&in, index, &found) || read_python_traceback(&in, index, &found) ||
             read_stack_trace(&in, index, &found)) &&
            found.thread != NULL && !is_consequence(&found)) {
            found.line = index;
            return found;
        }
    }
    return (struct fatal_message){.line = SIZE_MAX};
}
