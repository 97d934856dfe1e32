#include "recorder/format/output.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

void flr_output_init(struct flr_output *output, int descriptor)
{
    output->descriptor = descriptor;
    output->error = 0;
    output->flushed_bytes = 0;
    output->used = 0;
    memset(output->series, 0, sizeof output->series);
}

static void write_through(struct flr_output *output, const uint8_t *bytes, size_t size)
{
    while (size > 0 && output->error == 0) {
        ssize_t written = output->descriptor == FLR_OUTPUT_COUNT_ONLY
                              ? (ssize_t)size
                              : write(output->descriptor, bytes, size);
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
            output->flushed_bytes += (uint64_t)written;
        } else if (written < 0 && errno == EAGAIN) {
            /* A caller's descriptor may be non-blocking. */
            poll(&(struct pollfd){.fd = output->descriptor, .events = POLLOUT}, 1, -1);
        } else if (written == 0 || errno != EINTR) {
            output->error = written == 0 ? EIO : errno;
        }
    }
}

int flr_output_flush(struct flr_output *output)
{
    write_through(output, output->buffer, output->used);
    output->used = 0;
    return -output->error;
}

void flr_output_write(struct flr_output *output, const void *bytes, size_t size)
{
    if (size >= FLR_OUTPUT_BYTES) {
        flr_output_flush(output);
        write_through(output, bytes, size);
    } else if (size > 0) {
        memcpy(flr_output_room(output, size), bytes, size);
        output->used += size;
    }
}

void flr_output_put(struct flr_output *output, const struct flr_bytes *bytes)
{
    if (bytes->full && output->error == 0) {
        output->error = EMSGSIZE;
    }
    flr_output_write(output, bytes->data, bytes->used);
}
