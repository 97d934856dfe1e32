#include "recorder/snapshot/history_frames.h"

#include "recorder/format/rows.h"
#include "recorder/history/late_notes.h"
#include "recorder/history/merge.h"
#include "recorder/history/observe.h"
#include "recorder/history/store.h"
#include "recorder/history/upkeep.h"
#include "recorder/text/print.h"

#define FRAME_BYTES (16 * FLR_KIB)
#define ROOM_FOR_A_FRAME (FRAME_BYTES + 2 * FLR_MOST_ENTRY_BYTES)

enum {
    LEAST_ROW_BYTES = 4,
    SHARED_ROWS = 32,
    /* A row's place in the queue is its item's offset and then its number there. */
    ROW_BITS = 16,
    OPENS_BIT = ROW_BITS + FLR_JOURNAL_OFFSET_BITS
};

static size_t most_rows(const struct flr_region *region)
{
    return flr_history_journal_bytes(&region->identity) / LEAST_ROW_BYTES;
}

size_t flr_history_frames_bytes(const struct flr_region *region)
{
    return 2 * flr_history_journal_bytes(&region->identity) + ROOM_FOR_A_FRAME;
}

size_t flr_history_frames_workspace_bytes(const struct flr_region *region)
{
    return flr_max(sizeof(struct flr_open_state), most_rows(region) * sizeof(struct flr_heap_item));
}

struct flr_history *flr_copy_history(const struct flr_region *region, void *memory)
{
    if (flr_history_bytes(&region->identity) == 0 ||
        FLR_PEEK(&region->header->history_bytes) == 0) {
        return NULL;
    }
    struct flr_history *history = flr_history_init(memory, region, false, false);
    flr_history_load(history, &(struct flr_history_writer){0}, region);
    return history;
}

/* The last checkpoint that the history has reached, or else the first. */
static size_t replay_offset(struct flr_frame_walk walk, uint64_t packed)
{
    size_t offset = walk.offset;
    for (struct flr_frame frame; flr_frame_walk_next(&walk, &frame);) {
        struct flr_totals totals;
        if (frame.type == FLR_FRAME_CHECKPOINT) {
            flr_get_totals(&frame.payload, &totals);
            offset = totals.packed <= packed ? frame.offset : offset;
        }
    }
    return offset;
}

static void catch_up(struct flr_history *history, const struct flr_snapshot *snapshot,
                     const struct flr_history_request *request)
{
    struct flr_open_state *open_state = snapshot->workspace;
    struct flr_frame_walk walk =
        flr_frame_walk_from(snapshot->image.data, snapshot->image.used, FLR_FILE_HEADER_BYTES);
    walk.is_checked = request->are_frames_whole;
    walk.offset = replay_offset(walk, history->facts.packed);
    flr_open_state_init(open_state, request->facts->buffer_bytes, false);
    history->wanted_until_ns = request->facts->window_start_ns;
    bool has_base = false;
    uint64_t packed = 0;
    for (struct flr_frame frame; flr_frame_walk_next(&walk, &frame);) {
        struct flr_totals totals;
        struct flr_chunk chunk;
        if (frame.type == FLR_FRAME_CHECKPOINT) {
            flr_get_totals(&frame.payload, &totals);
            flr_history_pass_checkpoint(history, &totals);
            packed = totals.packed;
            if (!has_base) {
                flr_get_tallies(&frame.payload, NULL);
                flr_get_open_state(&frame.payload, open_state);
            }
            has_base = true;
        } else if (frame.type == FLR_FRAME_CHUNK && flr_get_chunk_header(&frame.payload, &chunk)) {
            flr_replay_chunk(history, open_state, FLR_ZONE_ROW_KINDS, &chunk, frame.payload,
                             packed);
            packed += chunk.events;
        }
    }
    if (!request->are_frames_whole || request->facts->missed_tracks != 0) {
        flr_history_note_loss(history, request->facts->window_start_ns, snapshot->time_ns);
    }
    flr_count_frames(history);
    flr_settle_sources(history);
    flr_join_late_notes(history);
    flr_merge_totals(history, SIZE_MAX, SIZE_MAX);
}

/* Frames of one type, each closed once it is large enough. */
struct frame_run {
    struct flr_bytes *image;
    enum flr_frame_type type;
    size_t start;
    bool is_open;
};

static void close_frame(struct frame_run *run)
{
    if (run->is_open) {
        flr_frame_close(run->image, run->start, run->type);
    }
    run->is_open = false;
}

/* Leaves the closing rows their room. Sets `*is_new` if it has opened a frame. */
static bool make_room(struct frame_run *run, bool *is_new)
{
    struct flr_bytes *image = run->image;
    if (image->used - run->start >= FRAME_BYTES) {
        close_frame(run);
    }
    *is_new = !run->is_open;
    if (*is_new && image->capacity - image->used >= FLR_SNAPSHOT_NOTES_BYTES + ROOM_FOR_A_FRAME) {
        run->start = flr_frame_open(image);
        run->is_open = true;
    }
    return run->is_open;
}

/* An item is entered when it ends. So where rows have the same time, ends go in the order of their
 * items, and then beginnings in the reverse order. That keeps zones nested under a coarse clock. */
static void queue_item(struct flr_heap *queue, const struct flr_history_request *request,
                       const struct flr_journal *journal, const uint8_t *item)
{
    struct flr_item_reader reader;
    struct flr_event row;
    size_t count = 0;
    uint64_t begin_ns = 0;
    uint64_t offset = (uint64_t)(item - journal->entries);
    for (flr_item_open(&reader, item); flr_item_next_row(&reader, &row); count++) {
        if (row.time_ns >= request->facts->window_start_ns ||
            row.time_ns < request->region->identity.origin.ns || count == FLR_MOST_ITEM_ROWS ||
            queue->count + count == most_rows(request->region)) {
            return;
        }
        begin_ns = count == 0 ? row.time_ns : begin_ns;
        bool opens =
            row.time_ns == begin_ns && (begin_ns < reader.end_ns || row.kind == FLR_KIND_FRAME);
        uint64_t place = opens ? FLR_BIT(FLR_JOURNAL_OFFSET_BITS + 1) - 1 - offset : offset;
        queue->items[queue->count + count] =
            (struct flr_heap_item){row.time_ns, place << ROW_BITS | count};
    }
    for (; count > 0 && !reader.rows.bad; count--) {
        flr_heap_push(queue, queue->items[queue->count]);
    }
}

/* A row depends on those before it, so the reader goes on from where it is if it can. */
static void read_row(const struct flr_journal *journal, size_t place,
                     struct flr_item_reader *reader, struct flr_event *row)
{
    const uint8_t *item =
        flr_entry_of(journal, (place & FLR_BIT(OPENS_BIT) ? ~place : place) >> ROW_BITS);
    size_t number = place % FLR_BIT(ROW_BITS);
    if (reader->item != item || reader->count > number) {
        flr_item_open(reader, item);
    }
    while (flr_item_next_row(reader, row) && reader->count <= number) {
    }
}

/* An obtain may be in a wait's item and in a hold's, and a mark in two items of its frame set. */
struct shared_rows {
    uint64_t time_ns;
    size_t count;
    uint64_t keys[SHARED_ROWS];
};

static bool is_repeat(struct shared_rows *seen, const struct flr_event *row)
{
    if (!(FLR_BIT(row->kind) & (OBTAIN_KINDS | KIND(FRAME)))) {
        return false;
    }
    struct flr_text name = flr_event_text(row, FLR_FIELD_NAME);
    uint64_t key = flr_hash(name.bytes, name.length,
                            flr_key_of_pair(flr_event_u64(row, FLR_FIELD_ID), row->thread));
    seen->count = seen->time_ns == row->time_ns ? seen->count : 0;
    seen->time_ns = row->time_ns;
    for (size_t index = 0; index < flr_min(seen->count, SHARED_ROWS); index++) {
        if (seen->keys[index] == key) {
            return true;
        }
    }
    seen->keys[seen->count++ % SHARED_ROWS] = key;
    return false;
}

static void put_rows(struct flr_snapshot *snapshot, const struct flr_history_request *request,
                     const struct flr_journal *journal, uint64_t since_ns)
{
    struct flr_heap queue = {.items = snapshot->workspace};
    FLR_FOR_EACH_ENTRY (entry, journal) {
        if (!(flr_head_at(entry).flags & FLR_IS_SERIES) && flr_head_at(entry).end_ns >= since_ns) {
            queue_item(&queue, request, journal, entry);
        }
    }
    struct frame_run run = {.image = &snapshot->image, .type = FLR_FRAME_HISTORY};
    struct shared_rows seen = {0};
    struct flr_row_context context;
    struct flr_item_reader reader = {0};
    for (bool is_new = false; queue.count > 0 && make_room(&run, &is_new);
         flr_heap_drop_first(&queue)) {
        struct flr_event row;
        read_row(journal, queue.items[0].index, &reader, &row);
        if (is_new) {
            flr_row_context_reset(&context);
        }
        if (!is_repeat(&seen, &row)) {
            row.seq = context.seq + 1;
            flr_put_row(run.image, &context, &row);
        }
    }
    close_frame(&run);
}

static void put_totals(struct flr_snapshot *snapshot, const struct flr_history *history)
{
    struct frame_run run = {.image = &snapshot->image, .type = FLR_FRAME_TOTALS};
    struct flr_totals_head head = {flr_history_totals_since_ns(history), snapshot->time_ns,
                                   snapshot->thread};
    bool is_new = false;
    FLR_FOR_EACH_ENTRY (entry, &history->journal) {
        if (flr_head_at(entry).flags & FLR_IS_SERIES && make_room(&run, &is_new)) {
            struct flr_cursor body = flr_body_of(entry);
            if (is_new) {
                flr_put_totals_head(run.image, head);
            }
            flr_put_sized(run.image, flr_get_text(&body, (uint64_t)(body.end - body.at)));
        }
    }
    close_frame(&run);
}

/* At the rate of what the buffer holds. Eviction takes a sixteenth at a time, and the history has
 * three more; a buffer too small for a history would get one. */
static uint64_t buffer_needed_bytes(const struct flr_history_request *request)
{
    const struct flr_facts *facts = request->facts;
    double spans = (double)flr_dumped_span_ns(&request->region->identity) /
                   (double)flr_max(facts->window_end_ns - facts->window_start_ns, FLR_NS_PER_MS);
    double bytes = (double)facts->retained_bytes * spans * 16 / 12;
    return flr_round_up(bytes < (double)INT64_MAX / 2 ? (uint64_t)bytes + 1 : INT64_MAX / 2,
                        FLR_MIB);
}

void flr_add_history(struct flr_snapshot *snapshot, const struct flr_history_request *request)
{
    const struct flr_identity *identity = &request->region->identity;
    uint64_t window_start_ns = request->facts->window_start_ns;
    bool has_history = flr_history_bytes(identity) != 0;
    bool is_short = window_start_ns > flr_max(request->wanted_since_ns, identity->origin.ns);
    if (identity->format == 1 || window_start_ns <= identity->origin.ns ||
        !(has_history || is_short)) {
        return;
    }
    char room[256];
    struct flr_bytes extra = FLR_BYTES_OVER(room);
    uint64_t events_since_ns = window_start_ns;
    uint64_t totals_since_ns = window_start_ns;
    struct flr_history *history = NULL;
    if (has_history) {
        history = request->history
                      ? request->history
                      : flr_history_init(request->memory, request->region, false, false);
        catch_up(history, snapshot, request);
        events_since_ns =
            flr_min(flr_max(request->wanted_since_ns, flr_history_items_since_ns(history)),
                    window_start_ns);
        totals_since_ns = flr_history_totals_since_ns(history);
        if (events_since_ns < window_start_ns) {
            put_rows(snapshot, request, &history->journal, events_since_ns);
        }
        put_totals(snapshot, history);
    }
    flr_print(&extra, "\"history_span\":{\"events_since_ns\":%lu",
              flr_min(events_since_ns, INT64_MAX));
    flr_put_json_number(&extra, "totals_since_ns", totals_since_ns);
    if (is_short) {
        flr_put_json_number(&extra, "buffer_needed_bytes", buffer_needed_bytes(request));
    }
    if (history && flr_has_others_since(history, request->wanted_since_ns)) {
        uint64_t bytes = flr_buffer_for_totals(*identity, history->facts.demand);
        FLR_PUT_LITERAL(&extra, ",\"has_others\":true");
        if (bytes != 0) {
            flr_put_json_number(&extra, "totals_buffer_bytes", bytes);
        }
    }
    flr_put_byte(&extra, '}');
    flr_snapshot_note(snapshot,
                      (struct flr_text)FLR_TEXT("flightrec: how far back the history goes"),
                      flr_bytes_text(&extra));
}
