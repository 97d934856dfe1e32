#include "recorder/region/region.h"

#include "recorder/region/child_ends.h"
#include "recorder/region/format.h"
#include "recorder/region/words_area.h"
#include "recorder/text/print.h"
#include "runtime/base/hash.h"
#include "runtime/base/readable.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

/* The largest page size, so that the layout is the same on every machine. */
#define PART_ALIGNMENT (64 * FLR_KIB)
#define BUFFER_BYTES_PER_TRACK 512
#define LEAST_BUFFER_WITH_HISTORY FLR_MIB
#define MOST_HISTORY_BYTES (24 * FLR_MIB)
#define SMALLEST_PAGE_BYTES (4 * FLR_KIB)
#define MAX_SILENT_WALL_DRIFT_NS (60 * FLR_NS_PER_S)

enum {
    PAIR_TRIES = 100,
    FIRST_FORMAT_WITH_STACKS = 2
};

struct layout {
    size_t tracks;
    size_t sites;
    size_t epochs;
    size_t metadata_area;
    size_t module_area;
    size_t pool;
    size_t buffer;
    size_t sweep_area; /* these three are 0 in format 1 */
    size_t watch_area;
    size_t words_area;
    size_t end;
};

/* What a thread touches inside an event lies before the metadata area or in a ring; see retired.h.
 */
static struct layout layout_of(const struct flr_identity *identity)
{
    struct layout layout = {
        .tracks = flr_round_up(sizeof(struct flr_region_header), sizeof(struct flr_track))};
    layout.sites = flr_round_up(layout.tracks + identity->track_limit * sizeof(struct flr_track),
                                PART_ALIGNMENT);
    layout.epochs = flr_round_up(layout.sites + sizeof(struct flr_site_table), sizeof(flr_word));
    layout.metadata_area = flr_round_up(
        layout.epochs +
            (identity->format >= FIRST_FORMAT_WITH_STACKS ? FLR_KEPT_EPOCHS * sizeof(flr_word) : 0),
        PART_ALIGNMENT);
    layout.module_area =
        flr_round_up(layout.metadata_area + sizeof(struct flr_metadata_area), PART_ALIGNMENT);
    layout.pool = flr_round_up(layout.module_area + (identity->format >= FIRST_FORMAT_WITH_STACKS
                                                         ? sizeof(struct flr_module_area)
                                                         : 0),
                               PART_ALIGNMENT);
    layout.buffer =
        flr_round_up(layout.pool + identity->pool_units * FLR_RING_UNIT_BYTES, PART_ALIGNMENT);
    size_t used = layout.buffer + identity->buffer_bytes;
    if (identity->format >= FIRST_FORMAT_WITH_STACKS) {
        layout.sweep_area = flr_round_up(used, PART_ALIGNMENT);
        layout.watch_area = flr_round_up(
            layout.sweep_area + flr_sweep_area_bytes(identity->buffer_bytes), SMALLEST_PAGE_BYTES);
        used = layout.watch_area + sizeof(struct flr_watch_area) + sizeof(struct flr_child_ends);
        layout.words_area = flr_round_up(used, SMALLEST_PAGE_BYTES);
        used = layout.words_area + sizeof(struct flr_words_area);
    }
    layout.end = flr_round_up(used + sizeof(struct flr_region_spare), PART_ALIGNMENT);
    return layout;
}

uint32_t flr_region_track_limit(uint64_t buffer_bytes)
{
    return (uint32_t)flr_min(buffer_bytes / BUFFER_BYTES_PER_TRACK, FLR_MAX_TRACKS);
}

uint64_t flr_history_area_bytes(const struct flr_identity *identity)
{
    if (identity->format < FIRST_FORMAT_WITH_STACKS ||
        identity->buffer_bytes < LEAST_BUFFER_WITH_HISTORY) {
        return 0;
    }
    return flr_min(identity->buffer_bytes / (16 * PART_ALIGNMENT) * 3 * PART_ALIGNMENT,
                   MOST_HISTORY_BYTES);
}

uint64_t flr_history_journal_bytes(const struct flr_identity *identity)
{
    return flr_history_area_bytes(identity) / 24 * 11;
}

uint64_t flr_flight_buffer_bytes(const struct flr_identity *identity)
{
    return identity->buffer_bytes - flr_history_area_bytes(identity);
}

size_t flr_region_bytes(const struct flr_identity *identity)
{
    return layout_of(identity).end;
}

void flr_region_place(struct flr_region *region, void *mapping)
{
    struct layout layout = layout_of(&region->identity);
    uint8_t *base = mapping;
    region->header = mapping;
    region->bytes = layout.end;
    region->memory = (struct flr_runtime_memory){
        .tracks = (struct flr_track *)(base + layout.tracks),
        .track_count = &region->header->track_count,
        .track_limit = region->identity.track_limit,
        .sites = (struct flr_site_table *)(base + layout.sites),
        .pool = (flr_word *)(base + layout.pool),
        .pool_units = region->identity.pool_units,
        .shortfalls = &region->header->shortfalls,
        .epochs = {&region->header->epoch_counts, (flr_word *)(base + layout.epochs)}};
    region->metadata_area = (struct flr_metadata_area *)(base + layout.metadata_area);
    region->module_area = region->identity.format >= FIRST_FORMAT_WITH_STACKS
                              ? (struct flr_module_area *)(base + layout.module_area)
                              : NULL;
    region->buffer = (flr_word *)(base + layout.buffer);
    region->sweep_area = layout.sweep_area != 0 ? flr_sweep_area_at(base + layout.sweep_area,
                                                                    region->identity.buffer_bytes)
                                                : (struct flr_double_buffer){0};
    region->watch_area =
        layout.watch_area != 0 ? (struct flr_watch_area *)(base + layout.watch_area) : NULL;
    region->words_area =
        layout.words_area != 0 ? (struct flr_words_area *)(base + layout.words_area) : NULL;
    region->spare = (struct flr_region_spare *)(base + layout.end) - 1;
}

static uint64_t checksum_of(const struct flr_identity *identity)
{
    return flr_hash(identity, sizeof *identity, 0);
}

bool flr_region_write_identity(const struct flr_region *region)
{
    if (!flr_reserve(region->header, sizeof *region->header) ||
        !flr_reserve(region->spare, sizeof *region->spare)) {
        return false;
    }
    /* The spare first, so that a reader which finds the header half written finds the spare whole
     * or the buffer empty. */
    memcpy(&region->spare->identity, &region->identity, sizeof region->identity);
    region->spare->identity_checksum = checksum_of(&region->identity);
    memcpy(&region->header->identity, &region->identity, sizeof region->identity);
    region->header->identity_checksum = region->spare->identity_checksum;
    return true;
}

bool flr_region_can_read(const void *start, size_t size)
{
    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    uintptr_t first = (uintptr_t)start & ~(page_bytes - 1);
    uintptr_t end = (uintptr_t)start + size;
    if (madvise((void *)first, end - first, MADV_POPULATE_READ) == 0) {
        return true;
    }
    /* A hole that cannot be filled, Linux before 5.14, or a seccomp filter. */
    for (uintptr_t page = first; page < end; page += page_bytes) {
        if (!flr_kernel_can_read(page)) {
            return false;
        }
    }
    return true;
}

bool flr_region_can_read_track(const struct flr_region *region, uint32_t index)
{
    const struct flr_track *track = &region->memory.tracks[index];
    return (uintptr_t)track % SMALLEST_PAGE_BYTES != 0 || flr_region_can_read(track, sizeof *track);
}

static bool take_spare_identity(struct flr_identity *identity, const uint8_t *mapping, size_t bytes)
{
    if (bytes % PART_ALIGNMENT != 0) {
        return false;
    }
    const struct flr_region_spare *spare = (const struct flr_region_spare *)(mapping + bytes) - 1;
    if (!flr_region_can_read(spare, sizeof *spare)) {
        return false;
    }
    memcpy(identity, &spare->identity, sizeof *identity);
    return checksum_of(identity) == spare->identity_checksum;
}

static const char damaged[] = "the region's header is damaged";

static const char *check_kind(struct flr_region *region, const struct flr_identity *identity)
{
    region->newer_format = 0;
    if (memcmp(identity->magic, FLR_REGION_MAGIC, FLR_MAGIC_BYTES) != 0) {
        return "not a region file";
    }
    /* A newer region is kept for good, so a stray write should not pass for one. */
    if (identity->format > UINT16_MAX) {
        return damaged;
    }
    if (identity->format > FLR_REGION_FORMAT_VERSION) {
        region->newer_format = identity->format;
        return "the region is of a newer format";
    }
    return identity->format == 0 ? damaged : NULL;
}

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

const char *flr_region_open(struct flr_region *region, const void *mapping, size_t bytes)
{
    const struct flr_region_header *header = mapping;
    struct flr_identity *identity = &region->identity;
    region->newer_format = 0;
    if (bytes < sizeof *header || !flr_region_can_read(header, sizeof *header)) {
        return "the region is cut short";
    }
    memcpy(identity, &header->identity, sizeof *identity);
    const char *problem = check_kind(region, identity);
    region->opened_by_spare = checksum_of(identity) != header->identity_checksum;
    if (region->opened_by_spare) {
        if (!take_spare_identity(identity, mapping, bytes)) {
            return problem ? problem : damaged;
        }
        problem = check_kind(region, identity);
    }
    if (problem) {
        return problem;
    }
    if (identity->buffer_bytes < FLR_MIN_BUFFER_BYTES ||
        identity->buffer_bytes > FLR_MAX_BUFFER_BYTES ||
        identity->buffer_bytes % FLR_WORD_BYTES != 0 || identity->pool_units > FLR_MAX_POOL_UNITS ||
        identity->track_limit != flr_region_track_limit(identity->buffer_bytes)) {
        return damaged;
    }
    if (flr_region_bytes(identity) > bytes) {
        return "the region is cut short";
    }
    TERMINATE(identity->clock);
    TERMINATE(identity->host);
    TERMINATE(identity->program);
    TERMINATE(identity->executable);
    TERMINATE(identity->name);
    TERMINATE(identity->detail);
    TERMINATE(identity->tags);
    flr_region_place(region, (void *)mapping);
    return NULL;
}

void flr_region_explain(const struct flr_region *region, const char *problem,
                        char to[FLR_REGION_PROBLEM_BYTES])
{
    struct flr_bytes text = {.capacity = FLR_REGION_PROBLEM_BYTES};
    text.data = (uint8_t *)to;
    if (region->newer_format != 0) {
        flr_print(&text, FLR_TOO_NEW, region->newer_format, FLR_REGION_FORMAT_VERSION);
    } else {
        flr_print(&text, "%s", problem);
    }
    flr_bytes_string(&text);
}

uint32_t flr_region_tracks(const struct flr_region *region)
{
    /* ORDER(track-count) acquire */
    uint32_t count = atomic_load_explicit(&region->header->track_count, memory_order_acquire);
    if (count != 0 && count <= region->identity.track_limit) {
        return count;
    }
    /* It has been overwritten. Tracks are taken in order, and an owner generation never returns to
     * 0. */
    for (count = 1; count < region->identity.track_limit &&
                    flr_region_can_read_track(region, count) &&
                    FLR_PEEK(&region->memory.tracks[count].owner_generation) != 0;) {
        count++;
    }
    return count;
}

static void put_pair(struct flr_stored_pair *to, struct flr_clock_pair pair)
{
    FLR_POKE(&to->ticks, pair.ticks);
    FLR_POKE(&to->ns, pair.ns);
    FLR_POKE(&to->checksum, flr_hash(&pair, sizeof pair, 0));
}

static bool get_pair(const struct flr_stored_pair *from, struct flr_clock_pair *pair)
{
    *pair = (struct flr_clock_pair){FLR_PEEK(&from->ticks), FLR_PEEK(&from->ns)};
    return FLR_PEEK(&from->checksum) == flr_hash(pair, sizeof *pair, 0);
}

void flr_region_store_pair(const struct flr_region *region, struct flr_clock_pair pair)
{
    struct flr_region_header *header = region->header;
    uint64_t turn = FLR_PEEK(&header->clock_turn) + 1;
    /* ORDER(region-clock) release: a reader that sees these words fails its recheck. */
    atomic_thread_fence(memory_order_release);
    put_pair(&header->clock_pairs[turn % 2], pair);
    /* ORDER(region-clock) release: the pair is whole. */
    atomic_store_explicit(&header->clock_turn, turn, memory_order_release);
    if (region->spare) {
        put_pair(&region->spare->clock_pair, pair);
    }
}

struct flr_clock_pair flr_region_pair(const struct flr_region *region)
{
    const struct flr_region_header *header = region->header;
    for (int attempt = 0; attempt < PAIR_TRIES; attempt++) {
        /* ORDER(region-clock) acquire, twice */
        uint64_t turn = atomic_load_explicit(&header->clock_turn, memory_order_acquire);
        struct flr_clock_pair pair;
        bool whole = get_pair(&header->clock_pairs[turn % 2], &pair);
        atomic_thread_fence(memory_order_acquire);
        if (FLR_PEEK(&header->clock_turn) == turn &&
            (whole ||
             (region->spare && flr_region_can_read(region->spare, sizeof *region->spare) &&
              get_pair(&region->spare->clock_pair, &pair)) ||
             get_pair(&header->clock_pairs[(turn + 1) % 2], &pair))) {
            return pair;
        }
    }
    return region->identity.origin;
}

void flr_region_set_clock_of(const struct flr_region *region, struct flr_runtime *runtime)
{
    struct flr_clock_pair origin = region->identity.origin;
    struct flr_clock_pair now = flr_region_pair(region);
    runtime->counter = region->identity.counter;
    runtime->ticks_per_ms =
        flr_excess(now.ticks, origin.ticks) * FLR_NS_PER_MS / flr_max(now.ns - origin.ns, 1);
}

/* The header's offset strays far from the identity's only in a jump that was noted. */
int64_t flr_region_wall_offset_ns(const struct flr_region *region)
{
    int64_t first_ns = region->identity.wall_offset_ns;
    int64_t latest_ns = FLR_PEEK(&region->header->wall_offset_ns);
    uint64_t jumps = FLR_PEEK(&region->header->wall_jumps.count);
    bool near = (uint64_t)latest_ns - (uint64_t)first_ns + MAX_SILENT_WALL_DRIFT_NS <=
                2 * MAX_SILENT_WALL_DRIFT_NS;
    return near || (jumps != 0 && jumps <= UINT32_MAX) ? latest_ns : first_ns;
}
