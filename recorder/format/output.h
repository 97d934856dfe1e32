/* output.h: buffered writing to a descriptor.
 * Context: async-signal-safe. The first error sticks, and later writes do nothing. */
#ifndef FLR_FORMAT_OUTPUT_H
#define FLR_FORMAT_OUTPUT_H

#include "recorder/text/bytes.h"
#include "recorder/text/store.h"

#define FLR_OUTPUT_BYTES (256 * 1024)
#define FLR_OUTPUT_COUNT_ONLY (-1)

struct flr_output {
    int descriptor; /* or FLR_OUTPUT_COUNT_ONLY */
    int error;      /* an errno value, or 0 */
    uint64_t flushed_bytes;
    size_t used;
    /* for a writer whose rows begin with numbers that change slowly */
    struct flr_recent_number series[3];
    uint8_t buffer[FLR_OUTPUT_BYTES];
};

void flr_output_init(struct flr_output *output, int descriptor);
void flr_output_write(struct flr_output *output, const void *bytes, size_t size);

/* Likewise. If something did not fit in `bytes`, the error is EMSGSIZE. */
void flr_output_put(struct flr_output *output, const struct flr_bytes *bytes);

/* Returns 0, or the first error as -errno. */
int flr_output_flush(struct flr_output *output);

/* Room for `size` bytes, at most FLR_OUTPUT_BYTES. Add what was filled to `used`. */
static inline uint8_t *flr_output_room(struct flr_output *output, size_t size)
{
    if (size > FLR_OUTPUT_BYTES - output->used) {
        flr_output_flush(output);
    }
    return output->buffer + output->used;
}

#endif
