/* following.h: follows chosen instances of zones and frames through a pass, to find where their
 * time went. */
#ifndef FLR_ANALYZER_ANALYSES_EXPLAIN_FOLLOWING_H
#define FLR_ANALYZER_ANALYSES_EXPLAIN_FOLLOWING_H

#include "analyzer/analyses/explain/outliers.h"
#include "analyzer/support/containers/array.h"

struct following {
    struct name_table *words; /* they outlast a pass */
    struct id_map choices;    /* by the row of the begin, to pointers to instances */
    ARRAY_OF(void *) active;  /* those that have begun and not ended */
};

void following_init(struct following *following, struct name_table *words);

/* The instance must stay where it is. */
void following_choose(struct following *following, struct instance *instance);

/* Measures the chosen instances that are in the history, which then need no pass. */
void following_measure_history(struct following *following, const struct history *history);

/* `marked_group` is the number of the group whose frame the event ends, or NO_NAME. */
void following_add(struct following *following, const struct replay *replay,
                   const struct flr_event *event, uint32_t marked_group);

/* Gives up unless the pass has met every instance as it was chosen. */
void following_finish(struct following *following, const struct replay *replay);

#endif
