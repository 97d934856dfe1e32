/* runs.h: pairs the zones of a run, with the results that the tracker would give row by row.
 * Most zones end within their run. So a begin waits in a small table by its id, and goes to the
 * tracker only if another needs its place, or the run ends. Invariant: no id is in both. */
#ifndef FLR_ANALYZER_REPLAY_RUNS_H
#define FLR_ANALYZER_REPLAY_RUNS_H

#include "analyzer/replay/zones.h"
#include "recorder/format/zone_run.h"
#include "runtime/base/hash.h"

#define WAITING_PLACES 64 /* a bit each in a walk's masks */
#define SHORT_RUN_ROWS 16 /* few zones of such a run end within it, so none waits */

/* A site in the tracker's numbers. */
struct run_site {
    bool is_known;
    uint32_t name;
    struct source source;
};

/* All zero is empty. Its owner frees `sites`. */
struct run_pairing {
    struct run_site *sites;
    size_t site_capacity;
    const struct flr_zone_row
        *waiting[WAITING_PLACES]; /* from the first walk on: a begin, or `nobody` */
    struct zone_pair {
        const struct flr_zone_row *begin;
        const struct flr_zone_row *end;
    } pairs[FLR_MOST_RUN_ROWS];
};

static const struct flr_zone_row nobody;

struct run_walk {
    struct run_pairing *pairing;
    struct zone_tracker *tracker;
    const struct flr_zone_run *run;
    const struct flr_zone_row *next;
    uint64_t first_row; /* as `capture.events` counts it */
    uint64_t visited;   /* the places where a begin may wait */
    uint64_t tracked;   /* the places of all ids that the tracker has, and maybe others */
    const struct zone_pair *next_pair; /* up to `pairs_end`, those found and not yet given */
    const struct zone_pair *pairs_end;
    uint64_t unmatched_ends;
};

static inline unsigned place_of_id(uint64_t id)
{
    return (unsigned)(flr_scatter(id) >> 58);
}

static inline uint64_t tracked_places(const struct zone_tracker *tracker, size_t rows)
{
    if (tracker->handles.slot_count > rows || rows <= SHORT_RUN_ROWS) {
        return tracker->handles.count > 0 ? UINT64_MAX : 0; /* not worth the search */
    }
    uint64_t places = 0;
    size_t cursor = 0;
    for (const struct zone *zone; (zone = next_open_zone(tracker, &cursor)) != NULL;) {
        places |= FLR_BIT(place_of_id(zone->id));
    }
    return places;
}

static inline struct run_walk run_walk_begin(struct run_pairing *pairing,
                                             struct zone_tracker *tracker,
                                             const struct flr_zone_run *run, uint64_t last_row)
{
    for (unsigned place = 0; place < WAITING_PLACES && pairing->waiting[place] == NULL; place++) {
        pairing->waiting[place] = &nobody;
    }
    return (struct run_walk){.pairing = pairing,
                             .tracker = tracker,
                             .run = run,
                             .next = run->rows,
                             .first_row = last_row + 1 - run->count,
                             .tracked = tracked_places(tracker, run->count)};
}

__attribute__((noinline)) static void learn_site(struct run_pairing *pairing,
                                                 struct zone_tracker *tracker,
                                                 const struct flr_site_content *content,
                                                 uint32_t number)
{
    pairing->sites = array_reserve(pairing->sites, &pairing->site_capacity, (size_t)number + 1,
                                   sizeof *pairing->sites);
    uint32_t file =
        content->file.length > 0 ? name_table_intern(&tracker->places, content->file) : NO_NAME;
    pairing->sites[number] = (struct run_site){
        true, name_table_intern(&tracker->names, content->name), {file, content->line}};
}

static inline struct zone zone_begun_by(const struct run_walk *walk, const struct flr_zone_row *row)
{
    struct run_pairing *pairing = walk->pairing;
    if (row->site >= pairing->site_capacity || !pairing->sites[row->site].is_known) {
        learn_site(pairing, walk->tracker, &walk->run->sites[row->site], row->site);
    }
    const struct run_site *site = &pairing->sites[row->site];
    return (struct zone){.id = row->id,
                         .thread = row->thread,
                         .begin_ns = row->time_ns,
                         .begin_row = walk->first_row + (uint64_t)(row - walk->run->rows),
                         .source = site->source,
                         .function = NO_NAME,
                         .name = site->name};
}

static inline void hand_to_tracker(const struct run_walk *walk, const struct flr_zone_row *begin)
{
    struct zone zone = zone_begun_by(walk, begin);
    zone_tracker_put(walk->tracker, &zone);
}

static inline void clear_place(struct run_walk *walk, unsigned place)
{
    if (walk->pairing->waiting[place] != &nobody) {
        hand_to_tracker(walk, walk->pairing->waiting[place]);
        walk->tracked |= FLR_BIT(place);
        walk->pairing->waiting[place] = &nobody;
    }
}

/* Goes on until a row needs the tracker. Nothing predicts whether one of several threads' rows
 * begins or ends a zone, so no branch asks. */
static inline void find_pairs(struct run_walk *walk)
{
    const struct flr_zone_row **waiting = walk->pairing->waiting;
    struct zone_pair *pair = walk->pairing->pairs;
    const struct flr_zone_row *row = walk->next;
    for (const struct flr_zone_row *end = walk->run->rows + walk->run->count; row < end; row++) {
        unsigned place = place_of_id(row->id);
        uint64_t ends = row->site == FLR_ENDS_ZONE;
        const struct flr_zone_row *begin = waiting[place];
        walk->visited |= FLR_BIT(place);
        if (begin->id != (row->id & (0 - ends)) || (walk->tracked >> place & 1) > ends) {
            break;
        }
        waiting[place] = (const struct flr_zone_row *[]){row, &nobody}[ends];
        *pair = (struct zone_pair){begin, row};
        pair += ends;
    }
    walk->next = row;
    walk->next_pair = walk->pairing->pairs;
    walk->pairs_end = pair;
}

/* For a row of a short run, or the one that find_pairs stopped at. Returns whether it ended a zone.
 */
static inline bool pair_with_tracker(struct run_walk *walk, const struct flr_zone_row *row,
                                     struct zone *ended)
{
    /* A begin replaces an open zone of its id. */
    if (row->site != FLR_ENDS_ZONE && walk->run->count <= SHORT_RUN_ROWS) {
        hand_to_tracker(walk, row);
        return false;
    }
    if (row->site != FLR_ENDS_ZONE) {
        clear_place(walk, place_of_id(row->id));
        zone_tracker_take(walk->tracker, row->id, ended);
        walk->pairing->waiting[place_of_id(row->id)] = row;
        return false;
    }
    bool was_open = zone_tracker_take(walk->tracker, row->id, ended);
    walk->unmatched_ends += !was_open;
    return was_open;
}

/* Gives each zone that ends, in turn. It has to be called until it returns false. */
static inline bool run_walk_next(struct run_walk *walk, struct zone *ended, uint64_t *end_ns)
{
    while (walk->next_pair == walk->pairs_end) {
        const struct flr_zone_row *row = walk->next;
        if (row == walk->run->rows + walk->run->count) {
            for (; walk->visited != 0; walk->visited &= walk->visited - 1) {
                clear_place(walk, (unsigned)__builtin_ctzll(walk->visited));
            }
            return false;
        }
        if (walk->run->count > SHORT_RUN_ROWS) {
            find_pairs(walk);
        }
        struct zone tracked; /* no call sees `ended`, so it can stay in registers */
        if (walk->next == row && pair_with_tracker(walk, walk->next++, &tracked)) {
            walk->tracked = walk->tracker->handles.count > 0 ? walk->tracked : 0;
            *ended = tracked;
            *end_ns = row->time_ns;
            return true;
        }
    }
    *ended = zone_begun_by(walk, walk->next_pair->begin);
    *end_ns = walk->next_pair++->end->time_ns;
    return true;
}

#endif
