/* zones.h: the zones that are open.
 * Zones pair by id alone. A zone belongs to the thread of its begin and the name at its end.
 * Each thread keeps its open zones in the order begun. The last is the innermost, and the thread's
 * time is that zone's self time, so zones that overlap never count their time twice.
 * Once that zone's end may have been lost, the time goes to the first of the thread's open zones to
 * end: itself, or the one around it. That tells nothing on a thread whose zones overlap. */
#ifndef FLR_ANALYZER_REPLAY_ZONES_H
#define FLR_ANALYZER_REPLAY_ZONES_H

#include "analyzer/replay/capture.h"
#include "analyzer/replay/fields.h"
#include "analyzer/support/containers/id_map.h"
#include "analyzer/support/containers/slab.h"

#define ZONE_KINDS (KIND(ZONE_BEGIN) | KIND(ZONE_END) | KIND(ZONE_NAME))

struct zone {
    uint64_t id;
    uint64_t thread;
    uint64_t begin_ns;
    uint64_t begin_row;
    uint64_t self_ns;
    uint64_t unclaimed_ns; /* its thread's, as it began */
    struct source source;  /* in `places` */
    uint32_t function;     /* in `places`, or NO_NAME; only with `nests` */
    uint32_t name;         /* in `names` */
    uint32_t outer;        /* handles of its open neighbours, or 0; only with `nests` */
    uint32_t inner;
    uint32_t tag; /* the caller's; it starts as 0 */
    bool uncertain;
};

struct zone_tracker {
    const struct capture *capture;
    struct slab zones;
    struct id_map handles; /* by zone id */
    struct id_map stacks;  /* by thread, while it has an open zone */
    struct name_table names;
    struct name_table places;
    bool nests; /* it keeps each thread's stack, and self times */

    /* What the latest event did to an open zone, of which `closed` is then a copy. */
    enum zone_change {
        ZONE_KEPT,
        ZONE_ENDED,
        ZONE_REPLACED
    } change;
    struct zone closed;
};

void zone_tracker_init(struct zone_tracker *tracker, struct arena *arena,
                       const struct capture *capture, bool nests);

/* Each takes a row of its kind. */
void zone_tracker_begin(struct zone_tracker *tracker, const struct flr_event *event);
void zone_tracker_end(struct zone_tracker *tracker, const struct flr_event *event);
void zone_tracker_rename(struct zone_tracker *tracker, const struct flr_event *event);

/* Each is NULL if there is none. The last four need `nests`. */
struct zone *zone_with_id(const struct zone_tracker *tracker, uint64_t id);
const struct zone *next_open_zone(const struct zone_tracker *tracker, size_t *cursor);
const struct zone *outermost_zone(const struct zone_tracker *tracker, uint64_t thread);
const struct zone *innermost_zone(const struct zone_tracker *tracker, uint64_t thread);
const struct zone *zone_inside(const struct zone_tracker *tracker, const struct zone *zone);
const struct zone *zone_around(const struct zone_tracker *tracker, const struct zone *zone);

static inline struct flr_text zone_name(const struct zone_tracker *tracker, const struct zone *zone)
{
    return tracker->names.names[zone->name];
}

#endif
