/* analysis.h: an analysis is a fold over events that yields tables.
 * To add one, define a `struct analysis` in a file of its own and name it in ANALYSES. */
#ifndef FLR_ANALYZER_ANALYSES_ANALYSIS_H
#define FLR_ANALYZER_ANALYSES_ANALYSIS_H

#include "analyzer/analyses/capture.h"
#include "analyzer/render/findings.h"

/* In the order of their tables. Each may read what earlier ones put in the head record. */
#define ANALYSES(X) \
    X(integrity)    \
    X(origin)       \
    X(ledger)       \
    X(counts)       \
    X(zones)

#define EVERY_KIND UINT64_MAX

struct analysis_options {
    bool verdict_only; /* only the grade and what explains it are wanted */
    uint64_t top;      /* most rows of a ranked table */
};

struct analysis_context {
    struct analysis_options options;
    struct capture capture;
};

/* Only `tabulate` is required. The state starts as `state_bytes` of zeros. */
struct analysis {
    bool explains_verdict;
    uint64_t kinds; /* the events that `add` is given */
    size_t state_bytes;
    void (*init)(void *state);
    void (*add)(void *state, const struct analysis_context *context, const struct flr_event *event);
    uint64_t (*unbalanced)(const void *state); /* its share of `unbalanced_event_count` */
    void (*tabulate)(void *state, const struct analysis_context *context,
                     struct findings *findings);
    void (*release)(void *state);
};

#define DECLARE_ANALYSIS(name) extern const struct analysis name##_analysis;
ANALYSES(DECLARE_ANALYSIS)

#endif
