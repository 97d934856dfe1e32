/* engine.h: runs the analyses of one topic over the rows of a capture, or of several in turn. */
#ifndef FLR_ANALYZER_ANALYSES_ENGINE_ENGINE_H
#define FLR_ANALYZER_ANALYSES_ENGINE_ENGINE_H

#include "analyzer/analyses/engine/topics.h"

/* Set the topic, and the context's options, name pattern and threads; then begin. */
struct engine {
    const struct topic *topic;
    struct symbols *lent_symbols; /* or NULL, and the engine has its own */
    struct analysis_context context;
    struct replay replay;
    struct capture last_pass; /* if the capture is read again, for its holes */
    struct results results;
    size_t earlier_capacity;
    size_t count; /* of the analyses that have a state */
    void *states[MOST_ANALYSES];
    analysis_adder *adders[MOST_ANALYSES];
    uint32_t hole_takers;
    uint32_t raw_log_takers;
    uint32_t previewers; /* those that have a `before` */
    /* For each kind, in the window and in the history: a bit for each analysis that is given it. */
    uint32_t takers[2][FLR_KIND_COUNT];
};

void engine_begin(struct engine *engine);

/* Takes an event, a report or damage. It is a pass's sink, with the engine as its state. */
bool engine_take(void *engine, const struct flr_item *item);

unsigned engine_omissions(const struct engine *engine); /* for `struct pass` */

/* For `struct naming`: those that it takes, if its topic shows names. */
uint64_t engine_kinds_to_name(const struct engine *engine);

bool topic_takes_several(const struct topic *topic);
/* These two can be asked before engine_begin. */
bool engine_lists_rows(const struct engine *engine);
bool engine_may_reread(const struct engine *engine);

/* Returns whether the same capture is to be added again, from its first row. */
bool engine_end_pass(struct engine *engine);
void engine_next_capture(struct engine *engine); /* after the last pass over one */

/* Completes the results. `listed_some`: rows of a listing were written and removed already. */
void engine_finish(struct engine *engine, bool listed_some);

void engine_release(struct engine *engine); /* at any stage */

#endif
