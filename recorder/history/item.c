#include "recorder/history/item.h"

enum {
    /* The room that annotations leave for an item's last row, and texts for all other rows. */
    ITEM_END_BYTES = 512,
    AFTER_TEXT_BYTES = 3 * 1024
};

void flr_item_put_row(struct flr_item_writer *writer, const struct flr_event *row)
{
    struct flr_bytes *bytes = &writer->bytes;
    size_t spared_bytes = row->kind == FLR_KIND_ZONE_TEXT ? AFTER_TEXT_BYTES : ITEM_END_BYTES;
    if (FLR_BIT(row->kind) & ZONE_ANNOTATION_KINDS &&
        bytes->used + flr_fields_max_bytes(row) + spared_bytes > bytes->capacity) {
        return;
    }
    flr_put_varint(bytes, writer->head.end_ns - row->time_ns);
    flr_put_varint(bytes, row->thread ^ writer->thread);
    flr_put_fields(bytes, &writer->context, row, 0);
}

void flr_item_open(struct flr_item_reader *reader, const uint8_t *item)
{
    reader->item = item;
    reader->count = 0;
    reader->rows = flr_body_of(item);
    reader->end_ns = flr_head_at(item).end_ns;
    reader->thread = flr_get_varint(&reader->rows);
    flr_field_context_reset(&reader->context);
}

bool flr_item_next_row(struct flr_item_reader *reader, struct flr_event *row)
{
    if (!flr_cursor_has_more(&reader->rows)) {
        return false;
    }
    uint64_t time_ns = reader->end_ns - flr_get_varint(&reader->rows);
    uint64_t thread = reader->thread ^ flr_get_varint(&reader->rows);
    flr_get_fields(&reader->rows, &reader->context, row, 0);
    reader->count++;
    row->time_ns = time_ns;
    row->thread = thread;
    return !reader->rows.bad;
}
