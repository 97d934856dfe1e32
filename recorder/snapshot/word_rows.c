#include "recorder/snapshot/word_rows.h"

#include "recorder/region/words_area.h"
#include "recorder/text/print.h"
#include "runtime/base/text.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LINE_BYTES 1024
#define ROW_BYTES (16 * FLR_KIB)
#define SEARCHED_BYTES (256 * FLR_KIB) /* of the file's end */
#define TAIL_BYTES (4 * FLR_KIB)
#define REPORT_BYTES (2 * FLR_KIB)
#define LATER_BYTES (4 * FLR_KIB)
#define OUR_PREFIX "flightrec: "

struct room {
    char row[ROW_BYTES];
    struct flr_abort_reason reason;
    struct flr_stderr_copy copy;
    char file[SEARCHED_BYTES];
};

_Static_assert(sizeof(struct room) <= FLR_MODULE_HISTORY_BYTES, "a workspace has that much");

struct line {
    const char *start;
    const char *end; /* at its newline, or at the text's end */
};

static struct line line_at(const char *start, const char *end_of_text)
{
    const char *newline = memchr(start, '\n', (size_t)(end_of_text - start));
    return (struct line){start, newline ? newline : end_of_text};
}

static struct flr_text text_of(struct line line)
{
    return (struct flr_text){line.start, (uint32_t)(line.end - line.start)};
}

static bool starts_with(struct line line, const char *prefix)
{
    return (size_t)(line.end - line.start) >= strlen(prefix) &&
           memcmp(line.start, prefix, strlen(prefix)) == 0;
}

static void put_known(struct flr_bytes *extra, const char *key, const char *text)
{
    if (text[0] != '\0') {
        flr_put_json_member(extra, key, text);
    }
}

static void finish_row(struct flr_snapshot *snapshot, const char *text, struct flr_bytes *extra)
{
    flr_put_byte(extra, '}');
    flr_snapshot_note(snapshot, flr_text_of(text), flr_bytes_text(extra));
}

static void note_abort(struct flr_snapshot *snapshot, struct room *room)
{
    struct flr_bytes extra = FLR_BYTES_OVER(room->row);
    FLR_PUT_LITERAL(&extra, "\"abort\":{\"message\":");
    flr_put_json_text(&extra, flr_text_of(room->reason.message), LINE_BYTES);
    put_known(&extra, "exception", room->reason.exception);
    put_known(&extra, "what", room->reason.what);
    finish_row(snapshot, "flightrec: the reason for the abort", &extra);
}

static void note_failure(struct flr_snapshot *snapshot, struct room *room,
                         const struct flr_failure *failure)
{
    const struct flr_failed_call *call = &failure->call;
    struct flr_bytes extra = FLR_BYTES_OVER(room->row);
    int status = flr_status_of_child(failure);
    if (status != 0) {
        flr_print(&extra, "\"failed_child\":{\"%s\":%d",
                  WIFEXITED(status) ? "exit_status" : "signal",
                  WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
        flr_put_json_nonzero(&extra, "pid", failure->thread);
        flr_put_json_nonzero(&extra, "count", failure->count);
        flr_put_json_nonzero(&extra, "time_ns", failure->last_ns);
        finish_row(snapshot, "flightrec: a child that failed", &extra);
        return;
    }
    flr_print(&extra, "\"failed_call\":{\"error\":%d", call->error);
    put_known(&extra, "call", call->name);
    put_known(&extra, "subject", call->subject);
    if (call->descriptor >= 0) {
        flr_print(&extra, ",\"descriptor\":%d", call->descriptor);
    }
    flr_put_json_nonzero(&extra, "bytes", call->bytes);
    flr_put_json_nonzero(&extra, "count", failure->count);
    flr_put_json_nonzero(&extra, "first_ns", failure->first_ns);
    flr_put_json_nonzero(&extra, "time_ns", failure->last_ns);
    flr_put_json_nonzero(&extra, "thread", failure->thread);
    finish_row(snapshot, "flightrec: a call that failed", &extra);
}

/* `flags` are further members of the row. */
static void note_line(struct flr_snapshot *snapshot, struct room *room, struct line line,
                      struct flr_stderr_mark mark, const char *flags)
{
    if (starts_with(line, OUR_PREFIX)) {
        return;
    }
    struct flr_bytes extra = FLR_BYTES_OVER(room->row);
    FLR_PUT_LITERAL(&extra, "\"stderr\":{\"text\":");
    if (!flr_put_json_text(&extra, text_of(line), LINE_BYTES)) {
        FLR_PUT_LITERAL(&extra, ",\"cut\":true");
    }
    flr_put_json_nonzero(&extra, "time_ns", mark.time_ns);
    flr_put_json_nonzero(&extra, "thread", mark.thread);
    flr_print(&extra, "%s", flags);
    finish_row(snapshot, "flightrec: a line on stderr", &extra);
}

/* That of the write which held the byte at this place. */
static struct flr_stderr_mark mark_of(const struct flr_stderr_copy *copy, size_t place)
{
    struct flr_stderr_mark found = {.end = SIZE_MAX};
    for (size_t index = 0; index < copy->mark_count; index++) {
        if (copy->marks[index].end > place && copy->marks[index].end < found.end) {
            found = copy->marks[index];
        }
    }
    return found;
}

/* A line that has lost its start is left out, unless there is no other. */
static const char *first_line_in(const char *start, const char *end, bool starts_a_line)
{
    const char *next = line_at(start, end).end + 1;
    return starts_a_line || next >= end ? start : next;
}

/* Returns where the first begins. */
static const char *read_lines(const struct flr_region *region, struct flr_stderr_copy *copy)
{
    flr_read_stderr(region, copy);
    return first_line_in(copy->text, copy->text + copy->size, copy->starts_a_line);
}

/* Passes over empty ones. */
static bool next_line(const struct flr_stderr_copy *copy, const char **at, struct line *line,
                      struct flr_stderr_mark *mark)
{
    for (const char *end = copy->text + copy->size; *at < end;) {
        *line = line_at(*at, end);
        *at = line->end + 1;
        if (line->end > line->start) {
            *mark = mark_of(copy, flr_min((size_t)(line->end - copy->text), copy->size - 1));
            return true;
        }
    }
    return false;
}

void flr_note_last_words(struct flr_snapshot *snapshot, const struct flr_region *region)
{
    struct room *room = snapshot->workspace;
    struct flr_stderr_copy *copy = &room->copy;
    if (flr_read_abort_reason(region, &room->reason)) {
        note_abort(snapshot, room);
    }
    for (size_t index = 0; index < FLR_FAILED_CALLS; index++) {
        struct flr_failure failure = {.count = 0};
        if (flr_read_failure(region, index, &failure)) {
            note_failure(snapshot, room, &failure);
        }
    }
    const char *at = read_lines(region, copy);
    struct flr_stderr_mark mark;
    for (struct line line; next_line(copy, &at, &line, &mark);) {
        note_line(snapshot, room, line, mark, "");
    }
}

void flr_note_room_for_later_lines(struct flr_snapshot *snapshot)
{
    struct room *room = snapshot->workspace;
    memset(room->row, ' ', LATER_BYTES);
    memcpy(room->row, FLR_ROOM_FOR_LATER_LINES, strlen(FLR_ROOM_FOR_LATER_LINES));
    room->row[LATER_BYTES] = ']';
    flr_snapshot_note(snapshot, flr_text_of("flightrec: lines on stderr after the dump"),
                      (struct flr_text){room->row, LATER_BYTES + 1});
}

static bool is_later(struct line line, struct flr_stderr_mark mark, uint64_t since_ns)
{
    return mark.time_ns > since_ns && !starts_with(line, OUR_PREFIX);
}

/* Or `first`, if that thread has written none since. */
static const char *first_line_by(uint32_t thread, uint64_t since_ns,
                                 const struct flr_stderr_copy *copy, const char *first)
{
    const char *at = first;
    struct flr_stderr_mark mark;
    for (struct line line; next_line(copy, &at, &line, &mark);) {
        if (mark.thread == thread && is_later(line, mark, since_ns)) {
            return line.start;
        }
    }
    return first;
}

struct flr_text flr_later_lines(const struct flr_region *region, uint64_t since_ns, uint32_t thread,
                                void *workspace)
{
    struct room *room = workspace;
    struct flr_bytes list = FLR_BYTES_OVER(room->row);
    size_t fitting = 0;
    /* Without the space, it is no longer taken for room. */
    flr_put(&list, FLR_ROOM_FOR_LATER_LINES, strlen(FLR_ROOM_FOR_LATER_LINES) - 1);
    const char *at = first_line_by(thread, since_ns, &room->copy, read_lines(region, &room->copy));
    struct flr_stderr_mark mark;
    for (struct line line; list.used <= LATER_BYTES && next_line(&room->copy, &at, &line, &mark);) {
        if (is_later(line, mark, since_ns)) {
            flr_print(&list, "%s", fitting > 0 ? "," : "");
            flr_put_json_text(&list, text_of(line), LINE_BYTES);
            fitting = list.used <= LATER_BYTES ? list.used : fitting;
        }
    }
    return (struct flr_text){room->row, (uint32_t)fitting};
}

static bool has_line(const struct flr_stderr_copy *copy, struct line line)
{
    const char *end = copy->text + copy->size;
    size_t length = (size_t)(line.end - line.start);
    for (const char *at = copy->text;
         length > 0 && (at = memmem(at, (size_t)(end - at), line.start, length)) != NULL; at++) {
        if ((at == copy->text || at[-1] == '\n') && (at + length == end || at[length] == '\n')) {
            return true;
        }
    }
    return false;
}

/* Go and the sanitizers say what is wrong first, and may then list stacks for pages. */
static bool opens_a_report(struct line line)
{
    return starts_with(line, "panic: ") || starts_with(line, "fatal error: ") ||
           (starts_with(line, "==") &&
            memmem(line.start, (size_t)(line.end - line.start), "==ERROR: ", strlen("==ERROR: ")));
}

static void note_file_lines(struct flr_snapshot *snapshot, struct room *room, const char *at,
                            const char *until, const char *end, uint64_t time_ns)
{
    for (struct line line; at < until; at = line.end + 1) {
        line = line_at(at, end);
        if (line.end > line.start) {
            note_line(snapshot, room, line, (struct flr_stderr_mark){.time_ns = time_ns},
                      ",\"from_file\":true");
        }
    }
}

void flr_note_stderr_file(struct flr_snapshot *snapshot, const struct flr_region *region, int file,
                          uint64_t first_offset)
{
    struct room *room = snapshot->workspace;
    struct stat status;
    if (fstat(file, &status) != 0) {
        return;
    }
    uint64_t size = (uint64_t)status.st_size;
    first_offset = first_offset <= size ? first_offset : 0; /* it has been truncated */
    uint64_t offset = flr_max(first_offset, flr_excess(size, SEARCHED_BYTES));
    long length = syscall(SYS_pread64, file, room->file, size - offset, offset);
    if (length <= 0) {
        return;
    }
    flr_read_stderr(region, &room->copy);
    const char *end = room->file + length;
    const char *start = first_line_in(room->file, end, offset == first_offset);
    const char *report = NULL;
    struct line line = {end + 1, end};
    while (line.start > start) {
        const char *newline = memrchr(start, '\n', (size_t)(line.start - 1 - start));
        line = (struct line){newline ? newline + 1 : start, line.start - 1};
        if (has_line(&room->copy, line)) {
            start = line.end < end ? line.end + 1 : end;
        } else if (!report && opens_a_report(line)) {
            report = line.start;
        }
    }
    uint64_t changed_ns = (uint64_t)status.st_mtim.tv_sec * FLR_NS_PER_S +
                          (uint64_t)status.st_mtim.tv_nsec -
                          (uint64_t)flr_region_wall_offset_ns(region);
    changed_ns = flr_max(flr_min(changed_ns, INT64_MAX), region->identity.origin.ns);
    const char *tail =
        (size_t)(end - start) > TAIL_BYTES ? first_line_in(end - TAIL_BYTES, end, false) : start;
    if (report && report < tail) {
        const char *until = report + flr_min(REPORT_BYTES, (size_t)(tail - report));
        note_file_lines(snapshot, room, report, until, end, changed_ns);
    }
    note_file_lines(snapshot, room, tail, end, end, changed_ns);
}
