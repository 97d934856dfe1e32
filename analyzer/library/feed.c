/* feed.c: takes an analyzer through a capture.
 * The end of a capture and the names of its threads are known only once it has been read, so a
 * selection that depends on either takes a survey first. An analysis too may ask for more
 * than one pass. A pipe is then copied to a file during the first. */
#include "analyzer/library/handle.h"

#include "analyzer/library/relay.h"
#include "analyzer/library/scratch.h"
#include "analyzer/naming/naming.h"

#include <errno.h>
#include <fcntl.h>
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
    off_t start;
    size_t passes;
    uint64_t items; /* of this pass over the fold */
    uint64_t most_items;
    struct capture survey;
    struct relay *relay;
    struct naming naming; /* of nothing, during the survey */
};

static void open_input(struct feeding *feeding)
{
    static const char no_copy[] = "cannot copy the capture";
    if (feeding->path != NULL) {
        feeding->descriptor = feeding->opened = open(feeding->path, O_RDONLY | O_CLOEXEC);
        check_call(feeding->opened >= 0, "cannot open");
    } else if (feeding->bytes != NULL) {
        feeding->descriptor = feeding->opened = memfd_create("capture", MFD_CLOEXEC);
        check_call(feeding->opened >= 0, no_copy);
        check_call(write_all(feeding->opened, feeding->bytes, feeding->size), no_copy);
        check_call(lseek(feeding->opened, 0, SEEK_SET) == 0, no_copy);
    }
}

static bool add_to_survey(void *survey, const struct flr_item *item)
{
    capture_add(survey, item);
    return true;
}

static bool is_a_file(const struct feeding *feeding)
{
    struct stat status;
    check_call(fstat(feeding->descriptor, &status) == 0, "cannot read");
    return S_ISREG(status.st_mode);
}

static void prepare_to_reread(struct feeding *feeding)
{
    if (is_a_file(feeding)) {
        feeding->start = lseek(feeding->descriptor, 0, SEEK_CUR);
    } else {
        feeding->copy = open_nameless_file();
    }
}

static void read_pass(struct feeding *feeding, item_sink *sink, void *state, bool tells_of_damage)
{
    struct reading *reading = &feeding->analyzer->reading;
    bool first = feeding->passes++ == 0;
    if (!first) {
        feeding->descriptor = feeding->copy != NO_COPY ? feeding->copy : feeding->descriptor;
        check_call(lseek(feeding->descriptor, feeding->start, SEEK_SET) >= 0,
                   "cannot read it again");
    }
    flr_damage_callback *on_damage = reading->on_damage;
    reading->on_damage = tells_of_damage ? on_damage : NULL;
    read_named_items(&feeding->naming, reading, feeding->descriptor,
                     first ? feeding->copy : NO_COPY, sink, state);
    reading->on_damage = on_damage;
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
    /* A dump may name its threads after their rows. A pipe is listed as it comes, all the same. */
    bool surveys = by_name || analyzer->period.last_ns > 0 ||
                   (fold_lists_rows(&analyzer->fold) && is_a_file(feeding));
    if (surveys || fold_may_reread(&analyzer->fold)) {
        prepare_to_reread(feeding);
    }
    if (surveys) {
        capture_init(&feeding->survey);
        read_pass(feeding, add_to_survey, &feeding->survey, false);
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
    period_count_back(&analyzer->period, survey->first_ns, survey->latest_activity_ns);
    analyzer->fold.context.options.period = analyzer->period;
}

static bool add_to_fold(void *state, const struct flr_item *item)
{
    struct feeding *feeding = state;
    flr_analyzer *analyzer = feeding->analyzer;
    if (feeding->items == feeding->most_items) {
        return false;
    }
    feeding->items++;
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

static void read_into_fold(struct feeding *feeding)
{
    struct fold *fold = &feeding->analyzer->fold;
    bool is_standard_input = feeding->opened < 0 && feeding->descriptor == STDIN_FILENO;
    fold->context.capture_name = is_standard_input ? "standard input" : feeding->path;
    feeding->naming.symbols = fold->context.symbols;
    feeding->naming.kinds = fold_kinds_to_name(fold);
    feeding->most_items = UINT64_MAX;
    if (fold_takes_runs(fold)) {
        feeding->analyzer->reading.zones_state = feeding->relay = relay_new(fold);
        feeding->analyzer->reading.take_zones = relay_take_zones;
    }
    read_pass(feeding, add_to_fold, feeding, true);
    feeding->most_items = feeding->items; /* a stream may have grown meanwhile */
    while (fold_end_pass(fold)) {
        feeding->items = 0;
        read_pass(feeding, add_to_fold, feeding, false);
    }
    fold->context.capture_name = NULL;
}

static void analyse(void *state)
{
    struct feeding *feeding = state;
    flr_analyzer *analyzer = feeding->analyzer;
    bool is_first = analyzer->stage == STAGE_OPEN;
    if (!is_first && analyzer->stage != STAGE_BETWEEN) {
        give_up(EBUSY, "the analyzer expects no more captures");
    }
    open_input(feeding);
    analyzer->stage = STAGE_FEEDING;
    if (is_first) {
        settle_selection(feeding);
        fold_begin(&analyzer->fold);
        if (feeding->survey.origin != NULL && fold_lists_rows(&analyzer->fold)) {
            capture_adopt_thread_names(&analyzer->fold.context.capture, &feeding->survey);
        }
    } else {
        fold_next_capture(&analyzer->fold);
    }
    read_into_fold(feeding);
    if (analyzer->captures_to_come > 0) {
        analyzer->captures_to_come--;
        analyzer->stage = STAGE_BETWEEN;
        return;
    }
    fold_finish(&analyzer->fold, analyzer->page.continues);
    analyzer->stage = STAGE_FED;
}

struct expectation {
    flr_analyzer *analyzer;
    size_t count;
};

static void expect_captures(void *state)
{
    const struct expectation *expectation = state;
    flr_analyzer *analyzer = expectation->analyzer;
    if (analyzer->stage != STAGE_OPEN) {
        give_up(EBUSY, "the number of captures comes before the first of them");
    }
    if (expectation->count == 0) {
        give_up(EINVAL, "an analyzer needs at least one capture");
    }
    if (expectation->count > 1 && !topic_takes_several(analyzer->fold.topic)) {
        give_up(ENOTSUP, "%s takes one capture", analyzer->fold.topic->name);
    }
    analyzer->captures_to_come = expectation->count - 1;
}

int flr_analyzer_expect_captures(flr_analyzer *analyzer, size_t count)
{
    return attempt(expect_captures, &(struct expectation){analyzer, count}, &analyzer->failure);
}

static int feed(struct feeding *feeding)
{
    feeding->opened = -1;
    feeding->copy = NO_COPY;
    int result = attempt(analyse, feeding, &feeding->analyzer->failure);
    relay_release(feeding->relay);
    reading_end(&feeding->analyzer->reading);
    feeding->analyzer->reading.take_zones = NULL;
    naming_end(&feeding->naming);
    capture_release(&feeding->survey);
    if (feeding->opened >= 0) {
        close(feeding->opened);
    }
    if (feeding->copy != NO_COPY) {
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
