/* item.h: the rows of one of the journal's items, laid out as journal.h says.
 * Context: async-signal-safe; what is read is untrusted. */
#ifndef FLR_HISTORY_ITEM_H
#define FLR_HISTORY_ITEM_H

#include "recorder/format/open_table.h"
#include "recorder/history/journal.h"

#define FLR_MOST_ITEM_ROWS (4 + 2 * FLR_MOST_ANNOTATIONS_OF_A_KIND)

struct flr_item_writer {
    struct flr_journal_head head;
    uint64_t thread;
    struct flr_bytes bytes;
    struct flr_field_context context;
};

/* `room` has FLR_MOST_ENTRY_BYTES. */
static inline void flr_item_begin(struct flr_item_writer *writer, uint8_t *room,
                                  struct flr_journal_head head, uint64_t thread)
{
    writer->head = head;
    writer->thread = thread;
    writer->bytes = (struct flr_bytes){.used = sizeof head, .capacity = FLR_MOST_ENTRY_BYTES};
    writer->bytes.data = room;
    flr_put_varint(&writer->bytes, thread);
    flr_field_context_reset(&writer->context);
}

/* An annotation is left out if the item is too large for it. */
void flr_item_put_row(struct flr_item_writer *writer, const struct flr_event *row);

/* Gives the entry its head. False if its rows did not fit. */
static inline bool flr_item_finish(struct flr_item_writer *writer)
{
    writer->head.size = (uint16_t)writer->bytes.used;
    flr_set_head(writer->bytes.data, writer->head);
    return !writer->bytes.full;
}

struct flr_item_reader {
    const uint8_t *item;
    size_t count; /* of the rows that have been read */
    struct flr_cursor rows;
    uint64_t end_ns;
    uint64_t thread;
    struct flr_field_context context;
};

void flr_item_open(struct flr_item_reader *reader, const uint8_t *item);

/* False at the end, or if it makes no sense. */
bool flr_item_next_row(struct flr_item_reader *reader, struct flr_event *row);

#endif
