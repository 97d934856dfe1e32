/* folded.h: stacks with their weights, a line each, as flame graph tools read them. */
#ifndef FLR_ANALYZER_EXPORT_TABLES_FOLDED_H
#define FLR_ANALYZER_EXPORT_TABLES_FOLDED_H

#include "analyzer/containers/catalog.h"
#include "analyzer/timeline/timeline.h"
#include "recorder/format/output.h"

/* The sum over any number of timelines. */
struct stacks {
    bool names_processes;           /* then a stack starts with its program */
    struct name_table names;        /* as they are written */
    struct catalog weights;         /* by the number of the stack below, or NO_INDEX, and a name */
    struct name_table sample_kinds; /* all that were seen */
    uint32_t sample_kind;           /* the one in `weights`, or NO_NAME */
};

void stacks_init(struct stacks *stacks, bool names_processes);
void stacks_add_zones(struct stacks *stacks, const struct timeline *timeline); /* by self time */

/* Of one kind: the one given, or else the first in rank of all the timelines so far. */
void stacks_add_samples(struct stacks *stacks, const struct timeline *timeline,
                        const char *kind_or_null);

size_t stacks_write(const struct stacks *stacks, struct flr_output *output); /* returns the lines */
void stacks_release(struct stacks *stacks);

#endif
