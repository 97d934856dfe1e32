/* protobuf.h: writes the fields of a protobuf message into a buffer. */
#ifndef FLR_ANALYZER_OUTPUT_EXPORT_PROTOBUF_H
#define FLR_ANALYZER_OUTPUT_EXPORT_PROTOBUF_H

#include "analyzer/support/memory.h"
#include "analyzer/support/text.h"
#include "recorder/text/bytes.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_SIZED = 2
};

/* With room for `more` bytes after the value. The tag is nearly always a constant. */
__attribute__((always_inline)) static inline uint8_t *
begin_field(struct buffer *proto, unsigned field, enum wire_type type, size_t more)
{
    uint8_t *room = (uint8_t *)buffer_room(proto, 2 * (size_t)FLR_MAX_VARINT_BYTES + more);
    return flr_store_varint(room, field << 3 | type);
}

static inline void end_field(struct buffer *proto, const void *end)
{
    proto->size = (size_t)((const char *)end - proto->bytes);
}

__attribute__((always_inline)) static inline void put_number(struct buffer *proto, unsigned field,
                                                             uint64_t value)
{
    end_field(proto, flr_store_varint(begin_field(proto, field, WIRE_VARINT, 0), value));
}

/* Every machine that flightrec runs on is little-endian, as the wire is. */
static inline void put_fixed64(struct buffer *proto, unsigned field, const void *value)
{
    end_field(proto, mempcpy(begin_field(proto, field, WIRE_FIXED64, 0), value, sizeof(uint64_t)));
}

__attribute__((always_inline)) static inline void put_text(struct buffer *proto, unsigned field,
                                                           struct flr_text text)
{
    uint8_t *at = flr_store_varint(begin_field(proto, field, WIRE_SIZED, text.length), text.length);
    end_field(proto, copy_bytes((char *)at, text.bytes, text.length));
}

/* Leaves `inner` empty, for the next message. */
__attribute__((always_inline)) static inline void move_into(struct buffer *proto, unsigned field,
                                                            struct buffer *inner)
{
    put_text(proto, field, buffer_text(inner));
    inner->size = 0;
}

#endif
