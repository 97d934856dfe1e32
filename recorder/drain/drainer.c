/* drainer.c: a pass reads every track's head, takes a clock pair, and packs up to those heads.
 * A long backlog is packed in rounds of equal time on all tracks, so that the buffer evicts in time
 * order and one thread's flood does not push out what others did after it. */
#include "recorder/drain/drainer.h"

#include "recorder/drain/drainer_state.h"
#include "recorder/drain/thread_names.h"
#include "recorder/history/observe.h"
#include "recorder/history/upkeep.h"
#include "recorder/os/idle.h"
#include "recorder/os/memory.h"
#include "recorder/os/per_process.h"
#include "recorder/region/clock_jumps.h"
#include "runtime/base/text.h"

#include <sys/mman.h>

#define QUIET_PERIOD_NS (100 * FLR_NS_PER_MS)
/* Events are as safe in their tracks, and a track that fills wakes the drainer. */
#define IDLE_PERIOD_NS (400 * FLR_NS_PER_MS)
/* Polling any faster for a small ring would cost more than letting its owner grow it. */
#define BUSY_PERIOD_NS (10 * FLR_NS_PER_MS)
#define WATCH_PERIOD_NS (25 * FLR_NS_PER_MS) /* the least, however short a SLOW limit is */
#define FLOOD_PERIOD_NS FLR_NS_PER_MS
#define FLOOD_RING_BYTES (2 * FLR_MIB)
#define SEGMENTS 16

static FLR_PER_PROCESS _Atomic uint32_t holds;
static FLR_PER_PROCESS _Atomic uint32_t *_Atomic shared_holds;
static _Atomic uint32_t silent_segments;

uint32_t flr_drainer_silent_segments(void)
{
    return FLR_PEEK(&silent_segments);
}

uint32_t flr_drainer_silent_segments_of(const struct flr_drainer *drainer)
{
    return drainer->silent_segments;
}

void flr_drainer_share_holds(_Atomic uint32_t *shared)
{
    atomic_store(&shared_holds, shared);
}

static void count_holds(uint32_t change)
{
    atomic_fetch_add(&holds, change);
    _Atomic uint32_t *shared = atomic_load(&shared_holds);
    if (shared) {
        atomic_fetch_add(shared, change);
    }
}

void flr_drainer_hold(void)
{
    count_holds(1);
}

void flr_drainer_release(void)
{
    count_holds(UINT32_MAX);
}

static size_t checkpoint_room(const struct flr_region *region)
{
    return flr_checkpoint_max_bytes(region->identity.track_limit, region->identity.buffer_bytes);
}

/* The drainer's mapping is its state, room for a checkpoint, the keeper's memory and the history's.
 */
static size_t keeper_offset(const struct flr_region *region)
{
    return flr_round_up(sizeof(struct flr_drainer) + checkpoint_room(region), 64);
}

static size_t history_offset(const struct flr_region *region)
{
    return flr_round_up(keeper_offset(region) + flr_keeper_bytes(region->identity.buffer_bytes),
                        64);
}

static size_t mapped_bytes(const struct flr_region *region)
{
    return history_offset(region) + flr_history_bytes(&region->identity);
}

static void open_segment(struct flr_drainer *drainer)
{
    struct flr_bytes frame = {.data = drainer->checkpoint,
                              .capacity = checkpoint_room(drainer->region)};
    flr_open_state_forget_closes(&drainer->open_state, drainer->settled_ns);
    /* Again if the buffer turns out smaller than the checkpoint was cut for. */
    for (uint64_t capacity = 0; capacity != drainer->buffer.capacity;) {
        capacity = drainer->buffer.capacity;
        frame.used = 0;
        flr_open_state_shrink(&drainer->open_state, capacity);
        flr_put_checkpoint(&frame, &drainer->totals, drainer->tallies, drainer->tracks,
                           &drainer->open_state);
        flr_buffer_reserve(&drainer->buffer, frame.used);
    }
    flr_buffer_append(&drainer->buffer, frame.data, frame.used);
    drainer->checkpoint_bytes = frame.used;
    drainer->segment_ns = drainer->timebase.current.ns;
}

/* Age alone closes a segment only once its chunks outweigh its checkpoint. Else a quiet process
 * with many threads would fill its buffer with checkpoints. */
static bool segment_is_full(const struct flr_drainer *drainer)
{
    const struct flr_identity *identity = &drainer->region->identity;
    uint64_t chunk_bytes =
        drainer->buffer.head - drainer->buffer.segment_start - drainer->checkpoint_bytes;
    /* Until the buffer has all of its memory, it may have to wrap at what it has. */
    uint64_t early_bytes =
        flr_max(2 * drainer->buffer.reserved / SEGMENTS, 2 * drainer->checkpoint_bytes);
    return chunk_bytes >= flr_min(drainer->buffer.capacity / SEGMENTS, early_bytes) ||
           (drainer->timebase.current.ns - drainer->segment_ns >= identity->window_ns / SEGMENTS &&
            chunk_bytes >= drainer->checkpoint_bytes);
}

static bool watches_for_slow(const struct flr_drainer *drainer)
{
    return drainer->slow.rules->count != 0;
}

static void apply_unmatched(struct flr_drainer *drainer)
{
    const struct flr_chunk *chunk = &drainer->packer.chunk;
    struct flr_history *history =
        chunk->tally.flags & FLR_TALLY_COLLECTS ? NULL : drainer->packer.history;
    struct flr_unmatched_walk walk = {0};
    struct flr_event event;
    while (flr_unmatched_next(&drainer->packer.unmatched, chunk, &walk, &event)) {
        if (watches_for_slow(drainer)) {
            flr_slow_observe(&drainer->slow, chunk->track, &event);
        }
        if (history) {
            flr_observe_zone(history, &drainer->open_state, chunk->track, &event);
        }
        flr_open_state_apply(&drainer->open_state, chunk->track, &event);
    }
    if (history) {
        flr_apply_early_ends(history, &drainer->open_state);
    }
}

static void follow_silence(struct flr_drainer *drainer, const struct flr_chunk *chunk)
{
    const struct flr_buffer_writer *buffer = &drainer->buffer;
    if (!(chunk->tally.flags & FLR_TALLY_COLLECTS)) {
        drainer->program_ns = flr_max(drainer->program_ns, flr_chunk_newest_ns(chunk));
    }
    if (chunk->tally.flags & FLR_TALLY_ACTED && chunk->events != 0) {
        drainer->activity_head = buffer->head;
    }
    uint64_t bytes =
        drainer->activity_head > buffer->tail ? buffer->head - drainer->activity_head : 0;
    drainer->silent_segments = bytes != 0 ? (uint32_t)(bytes * SEGMENTS / buffer->capacity) : 0;
    FLR_POKE(&silent_segments, drainer->silent_segments);
}

void flr_drainer_count_chunk(struct flr_drainer *drainer, const struct flr_chunk *chunk)
{
    struct flr_tally before =
        flr_tally_for(&drainer->tallies[chunk->track], chunk->tally.owner_generation);
    drainer->tallies[chunk->track] = chunk->tally;
    drainer->totals.packed += chunk->events;
    drainer->totals.overrun += chunk->tally.overrun - before.overrun;
    drainer->totals.refused += chunk->tally.refused - before.refused;
    drainer->totals.newest_ns = flr_max(drainer->totals.newest_ns, flr_chunk_newest_ns(chunk));
    follow_silence(drainer, chunk);
    if (chunk->gap_until_ns != 0) {
        enum flr_loss cause =
            chunk->tally.overrun != before.overrun ? FLR_LOSS_OVERRUN : FLR_LOSS_REFUSED;
        flr_open_state_note_loss(&drainer->open_state, chunk->track, cause, &chunk->tally,
                                 chunk->gap_until_ns);
        flr_slow_note_loss(&drainer->slow, chunk->track, chunk->tally.recorded == 0);
    }
}

static void commit_chunk(void *user, const void *frame, size_t size)
{
    struct flr_drainer *drainer = user;
    while (FLR_PEEK(&holds) != 0 && !FLR_PEEK(&drainer->quit)) {
        flr_sleep(FLR_NS_PER_MS);
    }
    flr_buffer_reserve(&drainer->buffer, size);
    const struct flr_chunk *chunk = &drainer->packer.chunk;
    flr_keeper_before_chunk(&drainer->keeper, chunk);
    flr_buffer_append(&drainer->buffer, frame, size);

    uint64_t overrun_before = drainer->totals.overrun;
    flr_drainer_count_chunk(drainer, chunk);
    struct flr_track *track = &drainer->region->memory.tracks[chunk->track];
    FLR_POKE(&track->drained_seq, chunk->tally.last_seq);
    FLR_POKE(&track->overrun, chunk->tally.overrun);
    FLR_COUNT(&track->overrun_ever, drainer->totals.overrun - overrun_before);
    apply_unmatched(drainer);
    if (chunk->tally.flags & FLR_TALLY_ENDED) {
        flr_open_state_end_thread(&drainer->open_state, chunk->track,
                                  flr_tally_thread(&chunk->tally));
    }
    /* With no other track in its round, nothing earlier than this chunk is still to come. */
    flr_keeper_after_chunk(
        &drainer->keeper,
        drainer->busy_count == 1 ? flr_min(chunk->tally.last_ns + 1, drainer->heads_ns) : 0);
    /* Only between chunks has the history been through just what the buffer holds. */
    if (segment_is_full(drainer)) {
        if (drainer->packer.history) {
            flr_history_save(drainer->packer.history, &drainer->history_writer, drainer->region,
                             drainer->totals.packed);
        }
        open_segment(drainer);
    }
}

void flr_drainer_free_track(struct flr_drainer *drainer, uint32_t track)
{
    (drainer->hooks.pid != 0 ? flr_runtime_release_track : flr_runtime_free_track)(
        drainer->runtime, track, drainer->tallies[track].last_seq + 1);
}

static void publish_progress(const struct flr_drainer *drainer, uint32_t track, uint64_t position)
{
    /* ORDER(track-drained) release: the chunks up to here are committed. */
    atomic_store_explicit(&drainer->region->memory.tracks[track].drained, position,
                          memory_order_release);
}

static void feed_track(struct flr_drainer *drainer, uint32_t track, uint64_t horizon_ticks)
{
    struct flr_lane *lane = &drainer->lanes[track];
    while (lane->position < lane->state.head) {
        uint64_t start = lane->position;
        uint64_t end = flr_min(flr_block_start(start) + FLR_BLOCK_BYTES, lane->state.head);
        uint64_t resume = 0;
        if (!flr_track_copy(drainer->region, track, start, end, drainer->block, &resume)) {
            /* After a second lap, skip some blocks more, or each would be overwritten before it is
             * read. */
            uint64_t lead = flr_block_start(flr_excess(lane->state.head, resume) / 8);
            lane->position = resume == UINT64_MAX ? flr_round_up(lane->state.head, FLR_BLOCK_BYTES)
                                                  : resume + (lane->lapped ? lead : 0);
            lane->lapped = true;
            continue;
        }
        const void *upcoming = end + FLR_BLOCK_BYTES <= lane->state.head
                                   ? flr_track_address(drainer->region, track, end)
                                   : NULL;
        bool after_hole = lane->lapped;
        if (after_hole) {
            flr_track_read_name(drainer->region, track, &drainer->packer.name);
        }
        uint64_t seq_before = drainer->packer.chunk.tally.last_seq;
        lane->position += flr_packer_feed(&drainer->packer, drainer->block,
                                          (end - start) / FLR_WORD_BYTES, horizon_ticks, upcoming) *
                          FLR_WORD_BYTES;
        lane->lapped = lane->lapped && lane->position == start;
        /* Once an event from here on is committed, all before it is committed or counted. */
        if (drainer->tallies[track].last_seq > seq_before && !after_hole) {
            publish_progress(drainer, track, start);
        }
        if (lane->position != end) {
            break;
        }
    }
}

/* Packs a track up to the horizon. Returns whether this pass is done with it. */
static bool drain_track(struct flr_drainer *drainer, uint32_t track, uint64_t horizon_ticks)
{
    struct flr_lane *lane = &drainer->lanes[track];
    flr_packer_begin(&drainer->packer, track, &drainer->tallies[track], &lane->state,
                     drainer->settled_ns);
    drainer->outliers.count = 0;
    feed_track(drainer, track, horizon_ticks);
    if (flr_outliers_show_a_jump(&drainer->outliers)) {
        flr_note_jump(&drainer->region->header->counter_jumps, drainer->timebase.current.ns,
                      drainer->outliers.last_by_ns);
    }
    bool done = lane->position >= lane->state.head;
    bool *gone = &drainer->reaper.owners[track].gone;
    if (done && *gone && !lane->lapped) {
        struct flr_kernel_name name =
            flr_last_thread_name(drainer->region, track, lane->state.owner_generation);
        if (name.text[0] != '\0') {
            flr_packer_name_thread(&drainer->packer, flr_text_of(name.text), drainer->settled_ns);
        }
    }
    if (done) {
        flr_packer_finish(&drainer->packer, *gone);
    } else {
        flr_packer_flush(&drainer->packer);
    }
    /* After a lap, what was skipped is counted only once the next block has been read. */
    if (!lane->lapped) {
        publish_progress(drainer, track, lane->position);
    }
    if (done && *gone) {
        flr_drainer_free_track(drainer, track);
        lane->position = flr_round_up(lane->state.head, FLR_BLOCK_BYTES);
        *gone = lane->lapped = false;
    }
    drainer->slow.is_behind[track] = lane->lapped;
    return done;
}

/* The earliest time at which some track has a round's worth of records. */
static uint64_t next_horizon(const struct flr_drainer *drainer)
{
    uint64_t round_bytes = drainer->round_bytes;
    uint64_t horizon_ticks = UINT64_MAX;
    for (uint32_t index = 0; index < drainer->busy_count && drainer->busy_count > 1; index++) {
        uint32_t track = drainer->busy[index];
        const struct flr_lane *lane = &drainer->lanes[track];
        uint64_t record[2 * FLR_SHORT_RECORD_WORDS]; /* the block's own, and its first event's */
        uint64_t block = flr_block_start(lane->position) + round_bytes;
        uint64_t resume = 0;
        for (int tries = 0;
             tries < 2 && block + sizeof record <= lane->state.head && resume != UINT64_MAX;
             tries++) {
            if (flr_track_copy(drainer->region, track, block, block + sizeof record, record,
                               &resume)) {
                horizon_ticks = flr_min(horizon_ticks, record[FLR_SHORT_RECORD_WORDS + 1]);
                break;
            }
            block = resume + round_bytes;
        }
    }
    return horizon_ticks;
}

/* How much each track may have in a round, for all of them to have at most `total_bytes`. */
static uint64_t share_of_round(const struct flr_drainer *drainer, uint64_t total_bytes)
{
    uint64_t equal_share = total_bytes / flr_max(drainer->busy_count, 1);
    uint64_t backlogs = 0;
    uint64_t small_backlogs = 0;
    uint32_t large = 0;
    for (uint32_t index = 0; index < drainer->busy_count; index++) {
        const struct flr_lane *lane = &drainer->lanes[drainer->busy[index]];
        uint64_t backlog = flr_min(flr_excess(lane->state.head, lane->position), total_bytes);
        backlogs += backlog;
        small_backlogs += backlog <= equal_share ? backlog : 0;
        large += backlog > equal_share;
    }
    return backlogs <= total_bytes || large == 0
               ? UINT64_MAX
               : flr_max(flr_block_start((total_bytes - small_backlogs) / large), FLR_BLOCK_BYTES);
}

/* An end that is packed before its begin has to be remembered until the begin comes. So tracks that
 * end others' zones go last, and in rounds short enough for the open state to hold the difference.
 */
static void plan_rounds(struct flr_drainer *drainer)
{
    uint64_t buffer_bytes = drainer->buffer.capacity;
    uint32_t plain = 0;
    for (uint32_t index = 0; index < drainer->busy_count; index++) {
        uint16_t track = drainer->busy[index];
        if (!drainer->lanes[track].state.closes_foreign) {
            drainer->busy[index] = drainer->busy[plain];
            drainer->busy[plain++] = track;
        }
    }
    uint64_t bytes =
        (plain == drainer->busy_count ? buffer_bytes : flr_open_state_budget(buffer_bytes)) /
        SEGMENTS;
    /* A round's allocations wait for its end, and any round may hold the first. */
    drainer->round_bytes =
        flr_min(flr_round_up(bytes, FLR_BLOCK_BYTES),
                share_of_round(drainer, flr_queue_room_bytes(&drainer->keeper.queue)));
}

static void drain_busy_tracks(struct flr_drainer *drainer)
{
    plan_rounds(drainer);
    bool stuck = false; /* stamps that run backwards can keep a round from moving anything */
    while (drainer->busy_count > 0) {
        uint64_t horizon_ticks = stuck ? UINT64_MAX : next_horizon(drainer);
        uint32_t unfinished = 0;
        stuck = true;
        for (uint32_t index = 0; index < drainer->busy_count; index++) {
            uint16_t track = drainer->busy[index];
            uint64_t before = drainer->lanes[track].position;
            if (!drain_track(drainer, track, horizon_ticks)) {
                drainer->busy[unfinished++] = track;
            }
            stuck = stuck && drainer->lanes[track].position == before;
        }
        drainer->busy_count = unfinished;
        if (unfinished > 0) {
            flr_keeper_settle(&drainer->keeper,
                              flr_min(flr_timebase_past_ns(&drainer->timebase, horizon_ticks),
                                      drainer->heads_ns));
        }
    }
    flr_keeper_settle(&drainer->keeper, drainer->heads_ns);
    if (drainer->packer.history) {
        flr_count_frames(drainer->packer.history);
    }
}

/* How soon to come back, for this track to be about an eighth full. */
static uint64_t period_for(const struct flr_drainer *drainer, uint32_t track, uint64_t backlog,
                           uint64_t elapsed_ns)
{
    uint32_t size_class = flr_ring_unpack(FLR_PEEK(&drainer->region->memory.tracks[track].ring),
                                          drainer->region->memory.pool_units)
                              .size_class;
    uint64_t period_ns =
        flr_min(elapsed_ns, QUIET_PERIOD_NS) * (flr_ring_bytes(size_class) / 8) / backlog;
    return flr_max(flr_min(period_ns, QUIET_PERIOD_NS),
                   flr_ring_bytes(size_class) >= FLOOD_RING_BYTES ? FLOOD_PERIOD_NS
                                                                  : BUSY_PERIOD_NS);
}

static void read_clocks(struct flr_drainer *drainer)
{
    const struct flr_region *region = drainer->region;
    struct flr_timebase *timebase = &drainer->timebase;
    flr_timebase_advance(timebase, flr_clock_pair_now(region->identity.counter));
    timebase->earliest_ns = drainer->settled_ns;
    drainer->slow.now_ns = timebase->current.ns;
    flr_timebase_publish(timebase, region);
    flr_watch_wall_clock(region->header);
}

/* Only the drainer ends an owner generation, so any other change is a stray write's. Left alone, it
 * would have a live thread's track freed. */
static void restore_owner_generations(const struct flr_drainer *drainer)
{
    for (uint32_t track = 1; track < drainer->tracks; track++) {
        const struct flr_tally *tally = &drainer->tallies[track];
        flr_word *owner_generation = &drainer->region->memory.tracks[track].owner_generation;
        if (tally->owner_generation != 0 && !(tally->flags & FLR_TALLY_ENDED) &&
            FLR_PEEK(owner_generation) != tally->owner_generation) {
            FLR_POKE(owner_generation, tally->owner_generation);
        }
    }
}

void flr_drainer_pass(struct flr_drainer *drainer, uint64_t pass_ns)
{
    const struct flr_region *region = drainer->region;
    restore_owner_generations(drainer);
    bool is_active = drainer->program_ns >= drainer->reaper.last_ns || drainer->has_prepared_track;
    if (flr_reap_if_due(&drainer->reaper, region, drainer->runtime, is_active, pass_ns) &&
        drainer->hooks.after_reaping) {
        drainer->hooks.after_reaping();
    }
    drainer->tracks = (uint32_t)flr_max(drainer->tracks, flr_region_tracks(region));
    drainer->period_ns = flr_min(2 * drainer->period_ns, IDLE_PERIOD_NS);
    if (flr_epochs_advance(region->memory.epochs, pass_ns)) {
        drainer->period_ns = flr_min(drainer->period_ns, BUSY_PERIOD_NS);
    }
    drainer->busy_count = 0;
    drainer->has_prepared_track = false;
    /* Later allocations wait for the next pass, so this is read as late as it can be. */
    drainer->heads_ns = (drainer->keeper.queue.has_table ? flr_monotonic_ns() : pass_ns) + 1;
    for (uint32_t track = 0; track < drainer->tracks; track++) {
        struct flr_lane *lane = &drainer->lanes[track];
        if (!flr_track_read_state(region, track, &lane->state)) {
            continue;
        }
        drainer->has_prepared_track |= FLR_PEEK(&region->memory.tracks[track].prepared) != 0;
        /* An overwritten head had moved the position too far. Start over: the packer skips the
         * events that it has already. */
        if (lane->state.head != 0 &&
            lane->position > flr_round_up(lane->state.head, FLR_BLOCK_BYTES)) {
            lane->position = 0;
            lane->lapped = false;
        }
        uint64_t backlog = flr_excess(lane->state.head, lane->position);
        if (backlog != 0) {
            drainer->period_ns =
                flr_min(drainer->period_ns,
                        period_for(drainer, track, backlog, pass_ns - drainer->settled_ns));
        }
        if (backlog != 0 || drainer->reaper.owners[track].gone ||
            lane->state.refused >
                flr_tally_for(&drainer->tallies[track], lane->state.owner_generation).refused) {
            drainer->busy[drainer->busy_count++] = (uint16_t)track;
        }
    }
    read_clocks(drainer);
    drain_busy_tracks(drainer);
    if (drainer->has_prepared_track) {
        drainer->period_ns = FLOOD_PERIOD_NS;
        flr_sites_reserve_ahead(region->memory.sites);
    }
    drainer->settled_ns = pass_ns;
    if (watches_for_slow(drainer)) {
        flr_slow_judge_pass(&drainer->slow, pass_ns);
    }
    if (drainer->hooks.after_pass) {
        drainer->hooks.after_pass(drainer->buffer.head, pass_ns);
    }
}

uint64_t flr_drainer_period_ns(const struct flr_drainer *drainer, bool prompt)
{
    const struct flr_slow_rules *rules = drainer->slow.rules;
    uint64_t least_limit_ns = flr_min(rules->least_zone_ns, rules->least_frame_ns);
    uint64_t longest_ns = flr_min(flr_max(least_limit_ns / 2, WATCH_PERIOD_NS),
                                  prompt ? QUIET_PERIOD_NS : IDLE_PERIOD_NS);
    return flr_min(drainer->period_ns, longest_ns);
}

void flr_drainer_run(struct flr_drainer *drainer, bool prompt)
{
    for (bool last = false; !last;) {
        flr_idle_wait(FLR_ROLE_DRAIN, &drainer->runtime->drainer_doorbell,
                      flr_drainer_period_ns(drainer, prompt));
        /* The last pass starts after the order to quit, and so sees all that came before it. */
        last = atomic_load(&drainer->quit);
        flr_drainer_pass(drainer, flr_monotonic_ns());
    }
}

void flr_drainer_quit(struct flr_drainer *drainer)
{
    atomic_store(&drainer->quit, true);
    flr_doorbell_ring(&drainer->runtime->drainer_doorbell);
}

struct flr_drainer *flr_drainer_create(const struct flr_region *region, struct flr_runtime *runtime,
                                       struct flr_drainer_hooks hooks)
{
    /* It is sized for the most threads, so most of it is never touched. */
    struct flr_drainer *drainer = flr_map_untouched(mapped_bytes(region));
    if (!drainer) {
        return NULL;
    }
    FLR_POKE(&silent_segments, 0);
    drainer->region = region;
    drainer->runtime = runtime;
    drainer->hooks = hooks;
    drainer->period_ns = BUSY_PERIOD_NS;
    drainer->reaper.last_ns = drainer->settled_ns = region->identity.origin.ns;
    drainer->packer.timebase = &drainer->timebase;
    drainer->packer.emit = commit_chunk;
    drainer->packer.user = drainer;
    drainer->packer.allocations = &drainer->keeper.queue;
    flr_keeper_init(&drainer->keeper, region, &drainer->buffer,
                    (uint8_t *)drainer + keeper_offset(region));
    if (flr_history_bytes(&region->identity) != 0) {
        drainer->packer.history =
            flr_history_init((uint8_t *)drainer + history_offset(region), region, true, true);
    }
    drainer->packer.slow_zone_ns = hooks.slow_rules->least_zone_ns;
    drainer->packer.keeps_frames = hooks.slow_rules->least_frame_ns != FLR_FOREVER;
    drainer->slow.rules = hooks.slow_rules;
    drainer->slow.sites = region->memory.sites;
    drainer->slow.open_state = &drainer->open_state;
    drainer->slow.handler = hooks.on_slow;
    drainer->slow.user = hooks.user;
    drainer->reaper.pid = hooks.pid != 0 ? hooks.pid : region->identity.pid;
    if (hooks.pid != 0) {
        drainer->passes = UINT64_MAX; /* so that its first pass takes over */
        return drainer;
    }
    flr_buffer_writer_init(&drainer->buffer, region);
    flr_timebase_init(&drainer->timebase, region->identity.origin, flr_region_pair(region));
    drainer->timebase.outliers = &drainer->outliers;
    flr_open_state_init(&drainer->open_state, region->identity.buffer_bytes, true);
    open_segment(drainer);
    return drainer;
}

void flr_drainer_destroy(struct flr_drainer *drainer)
{
    munmap(drainer, mapped_bytes(drainer->region));
}
