#include "analyzer/input/readers/batch.h"

#include "analyzer/support/memory.h"
#include "analyzer/support/text.h"

#define ROOM_FOR_A_ROW 2048

/* A longer text is copied even if it lasts. Otherwise the batches could stand for most of a mapped
 * file, whose pages would come back into memory after the reader has let them go. */
#define MOST_BORROWED_BYTES 160

/* What follows it is an event's values, and then the rest of an item that is not plain. */
struct packed_row {
    uint64_t present;
    uint64_t seq;
    uint64_t time_ns;
    uint64_t thread;
    enum flr_kind kind;
    uint16_t bytes; /* with its values */
    bool is_plain;
};

/* A union flr_value, with its field in the padding. */
struct packed_value {
    uint64_t word;
    uint32_t length;
    uint32_t field;
};

_Static_assert(sizeof(struct packed_value) == sizeof(union flr_value) &&
                   offsetof(struct packed_value, length) == offsetof(struct flr_text, length),
               "a value is unpacked by copying it");

/* A report follows it, if it is of one. */
struct packed_rest {
    enum flr_item_type type;
    bool carried;
    bool uncertain;
    bool history;
    struct flr_gap gap;
    struct flr_text text; /* an event's `extra`, or a problem with its NUL */
};

_Static_assert(sizeof(struct packed_row) + FLR_FIELD_COUNT * sizeof(struct packed_value) +
                       sizeof(struct packed_rest) + sizeof(struct flr_report) <=
                   ROOM_FOR_A_ROW,
               "no row needs a check of its room");

static size_t free_bytes(const struct batch *batch)
{
    return BATCH_BYTES - batch->row_bytes - batch->text_bytes;
}

__attribute__((noinline)) static struct flr_text copy_of(struct batch *batch, struct flr_text text)
{
    if (free_bytes(batch) < (size_t)text.length + ROOM_FOR_A_ROW) {
        batch->overflow = batch->overflow != NULL ? batch->overflow : arena_new();
        return text_copy_in(batch->overflow, text);
    }
    batch->text_bytes += text.length;
    char *copy = batch->bytes + BATCH_BYTES - batch->text_bytes;
    copy_bytes(copy, text.bytes, text.length);
    return (struct flr_text){copy, text.length};
}

static inline struct packed_row *next_row(struct batch *batch)
{
    return (struct packed_row *)(batch->bytes + batch->row_bytes);
}

/* Leaves it to the caller to count the row's bytes as used. */
static inline struct packed_row *pack_event(struct batch *batch, const struct flr_event *event,
                                            struct lasting_bytes lasting)
{
    struct packed_row *row = next_row(batch);
    struct packed_value *value = (struct packed_value *)(row + 1);
    uint64_t texts = event->present & FLR_TEXT_FIELDS;
    for (uint64_t rest = event->present ^ texts; rest != 0; value++) {
        enum flr_field field = flr_take_field(&rest);
        value->word = event->values[field].u64;
        value->field = field;
    }
    for (; texts != 0; value++) {
        enum flr_field field = flr_take_field(&texts);
        struct flr_text text = event->values[field].text;
        value->field = field;
        value->length = text.length;
        value->word = (uintptr_t)text.bytes - lasting.start < lasting.size &&
                              text.length <= MOST_BORROWED_BYTES
                          ? (uintptr_t)text.bytes
                          : (uintptr_t)copy_of(batch, text).bytes;
    }
    row->present = event->present;
    row->seq = event->seq;
    row->time_ns = event->time_ns;
    row->thread = event->thread;
    row->kind = event->kind;
    row->bytes = (uint16_t)((char *)value - (char *)row);
    row->is_plain = true;
    return row;
}

static inline bool is_plain(const struct flr_event *event)
{
    return (event->carried | event->uncertain | event->history | event->gap.count |
            event->extra.length) == 0;
}

__attribute__((noinline)) static void pack_other(struct batch *batch, struct flr_item item,
                                                 struct lasting_bytes lasting)
{
    struct packed_row *row = next_row(batch);
    struct packed_rest rest = {.type = item.type};
    *row = (struct packed_row){.bytes = sizeof *row};
    if (item.type == FLR_ITEM_EVENT) {
        const struct flr_event *event = item.event;
        pack_event(batch, event, lasting);
        rest = (struct packed_rest){item.type,      event->carried, event->uncertain,
                                    event->history, event->gap,     copy_of(batch, event->extra)};
    } else if (item.type == FLR_ITEM_DAMAGE || item.type == FLR_ITEM_REFUSED) {
        rest.text =
            copy_of(batch, (struct flr_text){item.problem, (uint32_t)strlen(item.problem) + 1});
    }
    row->is_plain = false;
    char *end = mempcpy((char *)row + row->bytes, &rest, sizeof rest);
    if (item.type == FLR_ITEM_REPORT) {
        struct flr_report report = *item.report;
        report.damage = copy_of(batch, report.damage);
        report.extra = copy_of(batch, report.extra);
        end = mempcpy(end, &report, sizeof report);
    }
    batch->row_bytes = (size_t)(end - batch->bytes);
}

bool batch_fill(struct batch *batch, item_source *next, void *state, struct lasting_bytes lasting)
{
    batch_release(batch);
    while (free_bytes(batch) >= ROOM_FOR_A_ROW && batch->overflow == NULL) {
        struct flr_item item = next(state);
        if (item.type == FLR_ITEM_EVENT && is_plain(item.event)) {
            batch->row_bytes += pack_event(batch, item.event, lasting)->bytes;
            continue;
        }
        pack_other(batch, item, lasting);
        if (item.type == FLR_ITEM_END) {
            return false;
        }
    }
    return true;
}

void batch_release(struct batch *batch)
{
    arena_release(batch->overflow);
    batch->overflow = NULL;
    batch->row_bytes = batch->text_bytes = 0;
}

static inline struct flr_item unpack_event(const struct packed_row *row, struct flr_event *event)
{
    const char *end = (const char *)row + row->bytes;
    event->kind = row->kind;
    event->seq = row->seq;
    event->time_ns = row->time_ns;
    event->thread = row->thread;
    event->present = row->present;
    for (const struct packed_value *value = (const struct packed_value *)(row + 1);
         (const char *)value < end; value++) {
        memcpy(&event->values[value->field], value, sizeof *value);
    }
    return (struct flr_item){.type = FLR_ITEM_EVENT, .event = event};
}

__attribute__((noinline)) static struct flr_item unpack_other(struct batch_cursor *cursor,
                                                              const struct packed_row *row)
{
    const struct packed_rest *rest = (const struct packed_rest *)cursor->at;
    cursor->at += sizeof *rest;
    if (rest->type == FLR_ITEM_REPORT) {
        const struct flr_report *report = (const struct flr_report *)cursor->at;
        cursor->at += sizeof *report;
        return (struct flr_item){.type = rest->type, .report = report};
    }
    if (rest->type != FLR_ITEM_EVENT) {
        return (struct flr_item){.type = rest->type, .problem = rest->text.bytes};
    }
    struct flr_event *event = &cursor->other;
    event->carried = rest->carried;
    event->uncertain = rest->uncertain;
    event->history = rest->history;
    event->gap = rest->gap;
    event->extra = rest->text;
    return unpack_event(row, event);
}

struct flr_item batch_cursor_next(struct batch_cursor *cursor)
{
    const struct packed_row *row = (const struct packed_row *)cursor->at;
    cursor->at += row->bytes;
    return row->is_plain ? unpack_event(row, &cursor->plain) : unpack_other(cursor, row);
}
