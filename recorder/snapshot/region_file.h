/* region_file.h: reads another process's region, live or dead, as the bytes of a .flight file. */
#ifndef FLR_SNAPSHOT_REGION_FILE_H
#define FLR_SNAPSHOT_REGION_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FLR_REGION_MAGIC "\211FLREGN\n"
#define FLR_REGION_PREFIX "flightrec-"
#define FLR_REGION_SUFFIX ".region"
#define FLR_REGION_PROBLEM_BYTES 128

/* How a recording's threads stand with their locks at its end. */
enum flr_stall {
    FLR_STALL_NONE,
    FLR_STALL_HANG, /* one has waited long */
    FLR_STALL_DEADLOCK
};

struct flr_region_image {
    const void *bytes;
    size_t size;
    uint64_t events; /* these three are as in a snapshot */
    enum flr_stall stall;
    void *workspace;
    void *mapping;
    size_t mapping_bytes;
    char problem[FLR_REGION_PROBLEM_BYTES];
};

/* Whether the process that made the region file open as `descriptor` still has it mapped. */
bool flr_region_file_is_live(int descriptor);

/* The same, for one who must be sure: 0 if dead, -EWOULDBLOCK if live, or another -errno. */
int flr_region_file_probe(int descriptor);

/* Moves `*start` to the next stretch below `size` that is no hole. False if there is none. */
bool flr_region_file_next_data(int descriptor, uint64_t size, uint64_t *start, uint64_t *end);

/* Reads a dead region into memory that is zero. Through a mapping, a hole on a full tmpfs or a
 * truncation would raise SIGBUS. Returns 0 or -errno: -ENODATA if the file is shorter. */
int flr_region_file_copy(int descriptor, void *to, size_t size);

/* `mapping` is the whole file, untrusted and page-aligned; map it shared if it is live.
 * Returns NULL, or a sentence that says why there is no image, which may lie in `image`. */
const char *flr_region_image_take(struct flr_region_image *image, const void *mapping, size_t size,
                                  bool live);

/* The same for a live process, whose threads are named as in its folder `tasks` of /proc, or NULL.
 */
const char *flr_region_image_attach(struct flr_region_image *image, const void *mapping,
                                    size_t size, const char *tasks);

/* The same for a dead region that is to become a dump, whose start row tells KEEP of a stall. */
const char *flr_region_image_take_ranked(struct flr_region_image *image, const void *mapping,
                                         size_t size);
void flr_region_image_release(struct flr_region_image *image);

#endif
