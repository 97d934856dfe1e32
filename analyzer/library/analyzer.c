/* analyzer.c: opens an analyzer, writes its findings, and closes it. */
#include "analyzer/library/handle.h"

#include <errno.h>
#include <stdlib.h>

flr_analyzer *flr_analyzer_open(const char *topic)
{
    const struct topic *chosen = topics;
    while (chosen->name != NULL && strcmp(chosen->name, topic) != 0) {
        chosen++;
    }
    if (chosen->name == NULL) {
        errno = EINVAL;
        return NULL;
    }
    flr_analyzer *analyzer = calloc(1, sizeof *analyzer);
    if (analyzer != NULL) {
        analyzer->render = render_text;
        analyzer->fold.topic = chosen;
        analyzer->period = WHOLE_PERIOD;
        analyzer->fold.context.selection.threads = ID_MAP_OF(char);
        analyzer->fold.context.options.required = GRADE_WINDOW;
        analyzer->fold.context.options.ranking =
            (struct ranking){.has_top = chosen->top > 0, .top = chosen->top};
    }
    return analyzer;
}

void flr_analyzer_close(flr_analyzer *analyzer_or_null)
{
    if (analyzer_or_null != NULL) {
        fold_release(&analyzer_or_null->fold);
        free(analyzer_or_null->fold.context.options.ranking.sort);
        free(analyzer_or_null->fold.context.options.debug_dirs);
        free(analyzer_or_null->name_pattern);
        free(analyzer_or_null->thread);
        free(analyzer_or_null);
    }
}

const char *flr_analyzer_error(const flr_analyzer *analyzer)
{
    return analyzer->failure.reason;
}

void flr_analyzer_on_damage(flr_analyzer *analyzer, flr_damage_callback *callback, void *user)
{
    analyzer->listener.on_damage = callback;
    analyzer->listener.damage_user = user;
}

void flr_analyzer_on_progress(flr_analyzer *analyzer, flr_progress_callback *callback, void *user)
{
    analyzer->listener.on_progress = callback;
    analyzer->listener.progress_user = user;
}

bool flr_analyzer_stream_to(flr_analyzer *analyzer, FILE *out)
{
    const struct ranking *ranking = &analyzer->fold.context.options.ranking;
    bool streams = fold_lists_rows(&analyzer->fold) && analyzer->stage == STAGE_OPEN &&
                   ranking->sort == NULL && (!ranking->has_top || ranking->top == UINT64_MAX);
    analyzer->page.out = streams ? out : NULL;
    return streams;
}

static void write_findings(void *state)
{
    flr_analyzer *analyzer = state;
    if (analyzer->stage != STAGE_FED) {
        give_up(EINVAL, "%s",
                analyzer->stage == STAGE_BETWEEN ? "more captures are expected"
                                                 : "no capture has been read");
    }
    analyzer->render(&analyzer->page, &analyzer->fold.findings);
    page_flush(&analyzer->page);
}

int flr_analyzer_write(flr_analyzer *analyzer, FILE *out)
{
    FILE *stream = analyzer->page.out;
    analyzer->page.out = out;
    int result = attempt(write_findings, analyzer, &analyzer->failure);
    analyzer->page.out = stream;
    return result;
}
