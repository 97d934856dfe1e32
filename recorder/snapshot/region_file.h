/* region_file.h: reads another process's region, live or dead, as the bytes of a .flight file. */
#ifndef FLR_SNAPSHOT_REGION_FILE_H
#define FLR_SNAPSHOT_REGION_FILE_H

#include <stdbool.h>
#include <stddef.h>

#define FLR_REGION_MAGIC "\211FLREGN\n"

struct flr_region_image {
    const void *bytes;
    size_t size;
    void *mapping;
    size_t mapping_bytes;
};

/* Whether the process that made the region file open as `descriptor` still has it mapped. */
bool flr_region_file_is_live(int descriptor);

/* `mapping` is the whole file, untrusted and page-aligned; map it shared if it is live.
 * Returns NULL, or a sentence that says why there is no image. */
const char *flr_region_image_take(struct flr_region_image *image, const void *mapping, size_t size,
                                  bool live);
void flr_region_image_release(struct flr_region_image *image);

#endif
