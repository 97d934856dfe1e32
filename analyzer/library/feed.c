/* feed.c: takes an analyzer through a capture.
 * The end of a capture and the names of its threads are known only once it has been read, so a
 * selection that depends on either takes a survey first. An analysis too may ask for more
 * than one pass. */
#include "analyzer/library/handle.h"
#include "analyzer/support/tables/ranking.h"

#include <errno.h>
#include <unistd.h>

#define PAGE_ROWS 2000 /* of a listing that goes out as it comes */

struct feeding {
    flr_analyzer *analyzer;
    struct input input;
    uint64_t items; /* of this pass over the engine */
    uint64_t most_items;
    struct capture survey;
};

static bool add_to_survey(void *survey, const struct flr_item *item)
{
    capture_add(survey, item);
    return true;
}

static void settle_selection(struct feeding *feeding)
{
    flr_analyzer *analyzer = feeding->analyzer;
    const struct capture *survey = &feeding->survey;
    struct id_map *threads = &analyzer->engine.context.selection.threads;
    uint64_t id = 0;
    bool by_name = analyzer->thread != NULL && !parse_u64(analyzer->thread, &id);
    /* A dump may name its threads after their rows. A pipe is listed as it comes, all the same. */
    bool surveys = by_name || analyzer->period.last_ns > 0 ||
                   (engine_lists_rows(&analyzer->engine) && input_is_a_file(&feeding->input));
    feeding->input.may_reread = surveys || engine_may_reread(&analyzer->engine);
    if (surveys) {
        capture_init(&feeding->survey);
        input_read(&feeding->input, (struct pass){.sink = add_to_survey,
                                                  .state = &feeding->survey,
                                                  .listener = analyzer->listener,
                                                  .omissions = FLR_OMIT_LOG_TEXT,
                                                  .is_survey = true});
    }
    if (by_name) {
        select_threads_named(threads, analyzer->thread, survey);
        if (threads->count == 0) {
            give_up(ESRCH, "no thread or fiber is named '%s'", analyzer->thread);
        }
    } else if (analyzer->thread != NULL) {
        id_map_put(threads, id);
    }
    period_count_back(&analyzer->period, survey->first_ns, capture_last_moment_ns(survey));
    analyzer->engine.context.options.period = analyzer->period;
}

static void turn_page(flr_analyzer *analyzer, struct table *listing)
{
    if (analyzer->page.out == NULL) {
        table_take_listed(listing);
        return;
    }
    analyzer->render(&analyzer->page, &analyzer->engine.results);
    page_flush(&analyzer->page);
    analyzer->page.continues = true;
    flat_rows_clear(&listing->listed);
}

static bool add_to_engine(void *state, const struct flr_item *item)
{
    struct feeding *feeding = state;
    flr_analyzer *analyzer = feeding->analyzer;
    if (feeding->items == feeding->most_items) {
        return false;
    }
    feeding->items++;
    engine_take(&analyzer->engine, item);
    struct table *table = analyzer->engine.context.running_table;
    if (table != NULL && table->listed.count == PAGE_ROWS) {
        turn_page(analyzer, table);
    }
    return true;
}

static void read_into_engine(struct feeding *feeding)
{
    struct engine *engine = &feeding->analyzer->engine;
    struct input *input = &feeding->input;
    bool is_standard_input =
        input->path == NULL && input->bytes == NULL && input->descriptor == STDIN_FILENO;
    engine->context.capture_name = is_standard_input ? "standard input" : input->path;
    struct pass pass = {
        .sink = add_to_engine,
        .state = feeding,
        .naming = {.symbols = engine->context.symbols, .kinds = engine_kinds_to_name(engine)},
        .listener = feeding->analyzer->listener,
        .omissions = engine_omissions(engine)};
    if (engine->context.running_table == NULL && !engine_may_reread(engine)) {
        pass.sink = engine_take;
        pass.state = engine;
    }
    feeding->most_items = UINT64_MAX;
    input_read(input, pass);
    feeding->most_items = feeding->items; /* a stream may have grown meanwhile */
    while (engine_end_pass(engine)) {
        feeding->items = 0;
        input_read(input, pass);
    }
    engine->context.capture_name = NULL;
}

static void analyse(void *state)
{
    struct feeding *feeding = state;
    flr_analyzer *analyzer = feeding->analyzer;
    bool is_first = analyzer->stage == STAGE_OPEN;
    if (!is_first && analyzer->stage != STAGE_BETWEEN) {
        give_up(EBUSY, "the analyzer expects no more captures");
    }
    input_rewind(&feeding->input); /* a file that cannot be opened leaves the stage as it is */
    analyzer->stage = STAGE_FEEDING;
    if (is_first) {
        settle_selection(feeding);
        engine_begin(&analyzer->engine);
        if (is_flightrecs(&feeding->survey) && engine_lists_rows(&analyzer->engine)) {
            capture_adopt_thread_names(&analyzer->engine.context.capture, &feeding->survey);
        }
    } else {
        engine_next_capture(&analyzer->engine);
    }
    read_into_engine(feeding);
    if (analyzer->captures_to_come > 0) {
        analyzer->captures_to_come--;
        analyzer->stage = STAGE_BETWEEN;
        return;
    }
    engine_finish(&analyzer->engine, analyzer->page.continues);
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
    if (expectation->count > 1 && !topic_takes_several(analyzer->engine.topic)) {
        give_up(ENOTSUP, "%s takes one capture", analyzer->engine.topic->name);
    }
    analyzer->captures_to_come = expectation->count - 1;
}

int flr_analyzer_expect_captures(flr_analyzer *analyzer, size_t count)
{
    return attempt(expect_captures, &(struct expectation){analyzer, count}, &analyzer->failure);
}

static int feed(flr_analyzer *analyzer, struct input input)
{
    struct feeding feeding = {.analyzer = analyzer, .input = input};
    int result = attempt(analyse, &feeding, &analyzer->failure);
    input_close(&feeding.input);
    capture_release(&feeding.survey);
    return result;
}

int flr_analyzer_feed_file(flr_analyzer *analyzer, const char *path)
{
    return feed(analyzer, input_of_path(path));
}

int flr_analyzer_feed_descriptor(flr_analyzer *analyzer, int descriptor)
{
    return feed(analyzer, input_of_descriptor(descriptor));
}

int flr_analyzer_feed_memory(flr_analyzer *analyzer, const void *bytes, size_t size)
{
    return feed(analyzer, input_of_bytes(bytes, size));
}
