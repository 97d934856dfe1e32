#include "analyzer/output/report/column.h"

#include "analyzer/support/memory.h"
#include "analyzer/support/text.h"

#include <endian.h>
#include <stdlib.h>
#include <zlib.h>

#define LONGEST_NUMBER 10
#define COMPRESSION_LEVEL 4 /* higher ones take much longer over noisy times, and gain little */
#define PLAIN_BYTES 32768

static void compress_plain(struct packed *column, int flush)
{
    if (column->stream == NULL) {
        column->stream = allocate_zeroed(1, sizeof *column->stream);
        if (deflateInit(column->stream, COMPRESSION_LEVEL) != Z_OK) {
            out_of_memory();
        }
    }
    z_stream *stream = column->stream;
    stream->next_in = (Bytef *)column->plain.bytes;
    stream->avail_in = (uInt)column->plain.size;
    do {
        stream->next_out = (Bytef *)buffer_room(&column->compressed, PLAIN_BYTES);
        stream->avail_out = PLAIN_BYTES;
        deflate(stream, flush); /* with room and a sound stream, it cannot fail */
        column->compressed.size += PLAIN_BYTES - stream->avail_out;
    } while (stream->avail_out == 0);
    column->plain.size = 0;
}

static inline void make_room(struct packed *column)
{
    if (column->plain.size >= PLAIN_BYTES) {
        compress_plain(column, Z_NO_FLUSH);
    }
}

void packed_add_bytes(struct packed *column, const void *bytes, size_t size)
{
    make_room(column);
    buffer_add(&column->plain, bytes, size);
}

static void add_signed(struct packed *column, bool negative, uint64_t magnitude)
{
    make_room(column);
    uint8_t *out = (uint8_t *)buffer_room(&column->plain, LONGEST_NUMBER);
    *out = (uint8_t)((magnitude & 0x3F) << 1 | negative);
    for (magnitude >>= 6; magnitude != 0; magnitude >>= 7) {
        *out++ |= 0x80;
        *out = magnitude & 0x7F;
    }
    column->plain.size = (size_t)((char *)out + 1 - column->plain.bytes);
}

void packed_add_number(struct packed *column, uint64_t number)
{
    add_signed(column, false, number);
}

void packed_add_step(struct packed *column, uint64_t number)
{
    bool down = number < column->last;
    add_signed(column, down, down ? column->last - number : number - column->last);
    column->last = number;
}

void packed_add_word(struct packed *column, uint64_t bits)
{
    bits = htole64(bits);
    packed_add_bytes(column, &bits, sizeof bits);
}

static void add_base64(struct buffer *page, const uint8_t *bytes, size_t size)
{
    static const uint8_t digits[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t *out = (uint8_t *)buffer_room(page, (size + 2) / 3 * 4);
    for (size_t at = 0; at < size; at += 3, out += 4) {
        bool has_second = at + 1 < size;
        bool has_third = at + 2 < size;
        uint32_t group = (uint32_t)(bytes[at] << 16 | (has_second ? bytes[at + 1] << 8 : 0) |
                                    (has_third ? bytes[at + 2] : 0));
        out[0] = digits[group >> 18];
        out[1] = digits[group >> 12 & 0x3F];
        out[2] = has_second ? digits[group >> 6 & 0x3F] : '=';
        out[3] = has_third ? digits[group & 0x3F] : '=';
    }
    buffer_filled_to(page, (char *)out);
}

void packed_embed(struct packed *column, const char *name, struct buffer *page)
{
    compress_plain(column, Z_FINISH);
    deflateEnd(column->stream);
    free(column->stream);
    free(column->plain.bytes);
    buffer_print(page, "<script type=\"text/plain\" data-column=\"%s\">", name);
    add_base64(page, (const uint8_t *)column->compressed.bytes, column->compressed.size);
    buffer_print(page, "</script>\n");
    free(column->compressed.bytes);
}
