/* gather.h: turns the rows of captures into the things of a timeline, which arrange.c then sorts.
 * The dumps of one process come one after another, the latest first.
 * Times are the capture's own until a thing is added to the timeline, when they are shifted. */
#ifndef FLR_ANALYZER_TIMELINE_GATHER_GATHER_H
#define FLR_ANALYZER_TIMELINE_GATHER_GATHER_H

#include "analyzer/analyses/engine/engine.h"
#include "analyzer/analyses/engine/figures.h"
#include "analyzer/analyses/engine/placement.h"
#include "analyzer/support/containers/catalog.h"
#include "analyzer/timeline/timeline.h"

/* A zone that was not known to touch the slice until it ended. */
struct early_span {
    struct span span;
    uint64_t row; /* of its begin */
};

/* Until the holds are sorted, a wait's `hold` is the number of one of these. So a wait that has a
 * holder shares its pattern with no other. */
struct blamed_hold {
    uint64_t begin_ns;
    uint32_t lane;
};

/* What lasts from one capture to the next. */
struct builder {
    struct arena *arena;
    struct timeline *timeline;
    unsigned parts;
    struct period period;
    struct catalog sites;  /* by a struct site, to its number plus 1 */
    struct catalog frames; /* by a struct stack_frame */
    ARRAY_OF(struct early_span) early_spans;
    ARRAY_OF(struct blamed_hold) blames;

    /* Of the process that is being read. */
    uint32_t process;
    uint32_t dumps;        /* so far, with the one being read */
    struct catalog lanes;  /* by kind and id, to a number plus 1 */
    struct catalog plots;  /* by process and name, likewise */
    struct id_map claimed; /* by the hash of a thing from before a window, the dump that had it */
    uint64_t earliest_from_ns; /* of the windows so far */
    uint64_t earliest_totals_ns;
};

struct actor_facts {
    uint32_t lane;    /* plus 1 */
    uint32_t process; /* plus 1 */
    bool is_async;
};

struct loader {
    struct builder *builder;
    struct timeline *timeline;
    size_t input;
    const char *path;
    struct symbols *symbols; /* they have all of the capture's modules by its end */
    struct placement place;
    bool has_later_dump; /* a later dump of the process has what is after
                            `builder->earliest_from_ns` */
    bool shares_process;
    size_t first_wait; /* in the timeline */

    struct topic topic;
    struct engine engine;   /* its selection is everything */
    struct selection slice; /* in the timeline's times */
    struct id_map actors;
    struct id_map processes; /* by pid */
};

/* These analyses add to the timeline. Their context's owner is the loader. */
extern const struct analysis lock_gatherer, zone_gatherer, gpu_gatherer, mark_gatherer,
    memory_gatherer, sample_gatherer, history_gatherer, stall_gatherer, heap_gatherer,
    level_gatherer, sched_analysis;

void builder_init(struct builder *builder, struct timeline *timeline, unsigned parts,
                  struct period period);
void builder_begin_process(struct builder *builder);
void builder_arrange(struct builder *builder); /* after the last capture; it releases the builder */

/* Set the members down to `place`, and `shares_process`; then begin. */
void loader_begin(struct loader *loader);
void loader_finish(struct loader *loader); /* and then release its engine */

/* The rest is for gatherers. */

/* Adds an item to a list of the timeline or of the builder. */
#define ADD_TO(owner, list) ARRAY_ADD_IN((owner)->arena, (owner)->list)

static inline uint64_t placed(const struct loader *loader, uint64_t time_ns)
{
    return loader->place.shift_ns == 0 ? time_ns : shifted(time_ns, loader->place.shift_ns);
}

static inline bool touches_slice(const struct loader *loader, uint64_t begin_ns, uint64_t end_ns)
{
    return selects_interval(&loader->slice, placed(loader, begin_ns), placed(loader, end_ns));
}

/* What tells a thing from the others of its process. */
struct identity {
    uint64_t kind; /* of the row that begins it */
    uint64_t actor;
    uint64_t id;
    uint64_t begin_ns;
};

bool claim_among_dumps(struct loader *loader, struct identity identity);

/* Whether it falls to this dump, of those of its process, to add a thing that touches the slice. */
static inline bool keeps(struct loader *loader, struct identity identity, uint64_t end_ns)
{
    return (!loader->shares_process || claim_among_dumps(loader, identity)) &&
           touches_slice(loader, identity.begin_ns, end_ns);
}

/* An earlier dump of the process may have all the events of a time that this one's history thins.
 */
static inline bool owns_past(const struct loader *loader, uint64_t time_ns)
{
    return !loader->shares_process || time_ns >= loader->place.owns_from_ns;
}

static inline bool keeps_row(struct loader *loader, const struct flr_event *event, uint64_t id)
{
    return (!event->history || owns_past(loader, event->time_ns)) &&
           keeps(loader, (struct identity){event->kind, event->thread, id, event->time_ns},
                 event->time_ns);
}

static inline uint8_t flags_of(struct ending ending)
{
    return (ending.is_open ? SPAN_OPEN : 0) | (ending.is_uncertain ? SPAN_UNCERTAIN : 0);
}

static inline uint32_t color_of(const struct flr_event *event)
{
    return (uint32_t)flr_event_u64(event, FLR_FIELD_COLOR) & 0xFFFFFF;
}

uint32_t word_of(struct loader *loader, struct flr_text text);
uint32_t word_from(struct loader *loader, const struct name_table *table, uint32_t number);
uint32_t site_number(struct loader *loader, struct site site);
uint32_t frame_number(struct loader *loader, struct stack_frame frame);
uint32_t site_of_row(struct loader *loader, const struct flr_event *event, struct flr_text name);

/* processes.c. A lane is made when it is first asked for. */
uint32_t lane_number(struct loader *loader, enum lane_kind kind, uint64_t id);
uint32_t lane_of_actor(struct loader *loader, uint64_t actor);
uint32_t lane_of_frames(struct loader *loader, uint32_t name);
uint32_t process_of_actor(const struct loader *loader, uint64_t actor);
void add_to_processes(struct loader *loader, const struct flr_event *event);
void describe_processes(struct loader *loader);

#endif
