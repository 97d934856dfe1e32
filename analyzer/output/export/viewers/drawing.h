/* drawing.h: a timeline as the tracks, slices and counters that trace viewers know.
 * The slices of one track nest, as viewers demand. Those that would not go on further tracks. */
#ifndef FLR_ANALYZER_OUTPUT_EXPORT_VIEWERS_DRAWING_H
#define FLR_ANALYZER_OUTPUT_EXPORT_VIEWERS_DRAWING_H

#include "analyzer/timeline/timeline.h"
#include "recorder/format/output.h"

#define MOST_PROPERTIES 7

enum track_kind {
    TRACK_PROCESS,
    TRACK_THREAD,
    TRACK_ASYNC,
    TRACK_OTHER,
    TRACK_COUNTER
};

struct track {
    enum track_kind kind;
    uint64_t number; /* from 1 */
    uint64_t parent; /* a track's number; 0 for a process */
    uint32_t pid;    /* these two are the real ones where those fit and are not taken */
    uint32_t tid;
    uint64_t rank; /* for sorting within its process */
};

struct track_label {
    struct flr_text name;
    struct flr_text owner; /* the name of its thread or fiber, if its own does not tell */
    struct flr_text note;  /* of a process: its grade, host and tags. Of a counter: its unit */
};

struct property {
    const char *key;
    bool is_text;
    struct flr_text text;
    uint64_t number;
};

/* The marks with one id are joined by arrows, in the order of their times. */
struct link {
    uint64_t id; /* 0: none */
    enum link_step {
        LINK_FIRST,
        LINK_MIDDLE,
        LINK_LAST
    } step;
};

/* A slice, or an instant. */
struct mark {
    const char *category;
    struct flr_text name;
    uint64_t begin_ns;
    uint64_t end_ns;
    bool is_open;
    const struct site *site; /* or NULL */
    struct link link;
    const struct stack_frame *stack; /* the timeline's innermost frame of it, or NULL */
    uint64_t stack_weight;           /* what the stack counts for in a flame graph */
    size_t property_count;
    struct property properties[MOST_PROPERTIES];
};

/* A track is announced before its use. Its slices begin and end in the order of time, and an open
 * one never ends. */
struct viewer {
    void (*track)(void *state, const struct track *track, const struct track_label *label);
    void (*begin)(void *state, const struct track *track, const struct mark *mark);
    void (*end)(void *state, const struct track *track, const struct site *site_or_null,
                uint64_t time_ns);
    void (*instant)(void *state, const struct track *track, const struct mark *mark);
    void (*point)(void *state, const struct track *track, const struct plot *plot,
                  const struct plot_point *point);
};

void draw(const struct timeline *timeline, const struct viewer *viewer, void *state);

/* `shift_ns` is taken off every time. Perfetto has no negative times, so there only as much as
 * leaves none. Errors are left in the output. */
void write_chrome(const struct timeline *timeline, uint64_t shift_ns, struct flr_output *output);
void write_perfetto(const struct timeline *timeline, uint64_t shift_ns, struct flr_output *output);

#endif
