/* feed.c: takes an analyzer through one capture.
 * The end of a capture and the names of its threads are known only once it has been read, so a
 * selection that depends on either takes a survey first. A pipe is copied to a file for that. */
#include "analyzer/library/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE_ROWS 2000 /* of a listing that goes out as it comes */

struct feeding {
    flr_analyzer *analyzer;
    const char *path; /* or else the bytes, or else the descriptor */
    const void *bytes;
    size_t size;
    int descriptor;
    int opened; /* ours to close, or -1 */
    int copy;
    struct capture survey;
};

static void check_call(bool succeeded, const char *what)
{
    if (!succeeded) {
        give_up(errno, "%s: %s", what, strerror(errno));
    }
}

static void write_all(int descriptor, const char *bytes, size_t size, const char *what)
{
    while (size > 0) {
        ssize_t written = write(descriptor, bytes, size);
        check_call(written >= 0 || errno == EINTR, what);
        bytes += written > 0 ? written : 0;
        size -= written > 0 ? (size_t)written : 0;
    }
}

static void open_input(struct feeding *feeding)
{
    static const char no_copy[] = "cannot copy the capture";
    if (feeding->path != NULL) {
        feeding->descriptor = feeding->opened = open(feeding->path, O_RDONLY | O_CLOEXEC);
        check_call(feeding->opened >= 0, "cannot open");
    } else if (feeding->bytes != NULL) {
        feeding->descriptor = feeding->opened = memfd_create("capture", MFD_CLOEXEC);
        check_call(feeding->opened >= 0, no_copy);
        write_all(feeding->opened, feeding->bytes, feeding->size, no_copy);
        check_call(lseek(feeding->opened, 0, SEEK_SET) == 0, no_copy);
    }
}

static int open_nameless_file(const char *what)
{
    const char *folder = secure_getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/flightrec-XXXXXX",
             folder != NULL && folder[0] != '\0' ? folder : "/tmp");
    int descriptor = mkostemp(path, O_CLOEXEC);
    check_call(descriptor >= 0, what);
    unlink(path);
    return descriptor;
}

static bool add_to_survey(void *survey, const struct flr_item *item)
{
    capture_add(survey, item);
    return true;
}

static void take_survey(struct feeding *feeding)
{
    static const char no_copy[] = "cannot keep a copy in TMPDIR, to read it twice";
    struct reading *reading = &feeding->analyzer->reading;
    struct stat status;
    check_call(fstat(feeding->descriptor, &status) == 0, "cannot read");
    off_t start = 0;
    if (S_ISREG(status.st_mode)) {
        start = lseek(feeding->descriptor, 0, SEEK_CUR);
    } else {
        feeding->copy = open_nameless_file(no_copy);
        char buffer[16384];
        for (ssize_t size; (size = read(feeding->descriptor, buffer, sizeof buffer)) != 0;) {
            check_call(size > 0 || errno == EINTR, "cannot read");
            write_all(feeding->copy, buffer, size > 0 ? (size_t)size : 0, no_copy);
        }
        feeding->descriptor = feeding->copy;
        check_call(lseek(feeding->copy, 0, SEEK_SET) == 0, no_copy);
    }
    capture_init(&feeding->survey);
    flr_damage_callback *on_damage = reading->on_damage;
    reading->on_damage = NULL; /* once is enough */
    read_items(reading, feeding->descriptor, add_to_survey, &feeding->survey);
    reading->on_damage = on_damage;
    check_call(lseek(feeding->descriptor, start, SEEK_SET) >= 0, "cannot read it again");
}

static void select_named(struct id_map *threads, const char *pattern, const struct capture *survey,
                         const struct id_map *names)
{
    size_t cursor = 0;
    for (const uint32_t *name; (name = id_map_next(names, &cursor)) != NULL;) {
        if (name_matches(pattern, survey->names.names[*name])) {
            id_map_put(threads, id_map_id_before(names, cursor));
        }
    }
}

static void settle_selection(struct feeding *feeding)
{
    flr_analyzer *analyzer = feeding->analyzer;
    const struct capture *survey = &feeding->survey;
    struct id_map *threads = &analyzer->fold.context.selection.threads;
    uint64_t id = 0;
    bool by_name = analyzer->thread != NULL && !parse_u64(analyzer->thread, &id);
    if (by_name || analyzer->has_last) {
        take_survey(feeding);
    }
    if (by_name) {
        select_named(threads, analyzer->thread, survey, &survey->thread_names);
        select_named(threads, analyzer->thread, survey, &survey->fiber_names);
        if (threads->count == 0) {
            give_up(ESRCH, "no thread or fiber is named '%s'", analyzer->thread);
        }
    } else if (analyzer->thread != NULL) {
        id_map_put(threads, id);
    }
    if (analyzer->has_last) {
        uint64_t end_ns = smaller_of(survey->latest_activity_ns,
                                     moment_time(analyzer->fold.until, survey->first_ns));
        analyzer->fold.since.ns = saturating_subtract(end_ns, analyzer->last_ns);
    }
}

static bool add_to_fold(void *state, const struct flr_item *item)
{
    flr_analyzer *analyzer = state;
    fold_add(&analyzer->fold, item);
    if (analyzer->page.out != NULL) {
        json_object *rows = analyzer->fold.findings.tables->rows;
        if (json_object_array_length(rows) == PAGE_ROWS) {
            analyzer->render(&analyzer->page, &analyzer->fold.findings);
            page_flush(&analyzer->page);
            analyzer->page.continues = true;
            json_object_array_del_idx(rows, 0, PAGE_ROWS);
        }
    }
    return true;
}

static void analyse(void *state)
{
    struct feeding *feeding = state;
    flr_analyzer *analyzer = feeding->analyzer;
    if (analyzer->stage != STAGE_OPEN) {
        give_up(EBUSY, "an analyzer takes one capture");
    }
    open_input(feeding);
    analyzer->stage = STAGE_FEEDING;
    settle_selection(feeding);
    fold_begin(&analyzer->fold);
    read_items(&analyzer->reading, feeding->descriptor, add_to_fold, analyzer);
    fold_finish(&analyzer->fold, analyzer->page.continues);
    analyzer->stage = STAGE_FED;
}

static int feed(struct feeding *feeding)
{
    feeding->opened = feeding->copy = -1;
    int result = attempt(analyse, feeding, &feeding->analyzer->failure);
    reading_end(&feeding->analyzer->reading);
    capture_release(&feeding->survey);
    if (feeding->opened >= 0) {
        close(feeding->opened);
    }
    if (feeding->copy >= 0) {
        close(feeding->copy);
    }
    return result;
}

int flr_analyzer_feed_file(flr_analyzer *analyzer, const char *path)
{
    return feed(&(struct feeding){.analyzer = analyzer, .path = path, .descriptor = -1});
}

int flr_analyzer_feed_descriptor(flr_analyzer *analyzer, int descriptor)
{
    return feed(&(struct feeding){.analyzer = analyzer, .descriptor = descriptor});
}

int flr_analyzer_feed_memory(flr_analyzer *analyzer, const void *bytes, size_t size)
{
    return feed(&(struct feeding){
        .analyzer = analyzer, .bytes = size > 0 ? bytes : "", .size = size, .descriptor = -1});
}
