#include "recorder/crash/outcome.h"

#include "recorder/format/decode/jsonl.h"
#include "recorder/format/frame.h"
#include "runtime/base/system.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const char before[] = FLR_CRASH_ROW_START FLR_OUTCOME_UNKNOWN;
static const char after[] = FLR_CRASH_ROW_START FLR_OUTCOME_CRASHED;

_Static_assert(sizeof before == sizeof after, "nothing moves");

struct change {
    const char *mark;
    struct flr_text text;
};

/* The offset, or `size`. The row is near the end, so the rest of a large dump is not read. */
static size_t find_last(const uint8_t *bytes, size_t size, struct change change)
{
    size_t length = strlen(change.mark);
    size_t room = flr_max(length, change.text.length);
    for (size_t end = size; end >= room; end--) {
        if (bytes[end - room] == (uint8_t)change.mark[0] &&
            memcmp(bytes + end - room, change.mark, length) == 0) {
            return end - room;
        }
    }
    return size;
}

static bool write_at(int file, size_t offset, const void *bytes, size_t size)
{
    return lseek(file, (off_t)offset, SEEK_SET) >= 0 && write(file, bytes, size) == (ssize_t)size;
}

/* The text and the frame's checksum change in one write. */
static void amend_flight(int file, const uint8_t *image, size_t size, struct change change)
{
    static uint8_t room[FLR_JSONL_MAX_ROW_BYTES];
    struct flr_frame_walk walk = flr_frame_walk_from(image, size, FLR_FILE_HEADER_BYTES);
    walk.is_checked = true;
    for (struct flr_frame frame; flr_frame_walk_next(&walk, &frame);) {
        const uint8_t *payload = frame.payload.at;
        size_t length = (size_t)(frame.payload.end - payload);
        size_t at = frame.type == FLR_FRAME_NOTES ? find_last(payload, length, change) : length;
        if (at != length && frame.size <= sizeof room) {
            struct flr_bytes amended = FLR_BYTES_OVER(room);
            size_t start = flr_frame_open(&amended);
            flr_put(&amended, payload, length);
            memcpy(room + FLR_FRAME_HEADER_BYTES + at, change.text.bytes, change.text.length);
            flr_frame_close(&amended, start, frame.type);
            write_at(file, frame.offset, room, amended.used);
        }
    }
}

static void amend_image(int file, const uint8_t *image, size_t size, struct change change)
{
    if (memcmp(image, FLR_FLIGHT_MAGIC, FLR_MAGIC_BYTES) == 0) {
        amend_flight(file, image, size, change);
        return;
    }
    size_t at = find_last(image, size, change);
    if (at != size) {
        write_at(file, at, change.text.bytes, change.text.length);
    }
}

static void amend(int file, struct change change)
{
    struct stat status;
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *image = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    if (image != MAP_FAILED) {
        amend_image(file, image, size, change);
        munmap(image, size);
    }
}

void flr_amend_dump(const char *path, const char *mark, struct flr_text text)
{
    struct stat status;
    int file = lstat(path, &status) == 0 && S_ISREG(status.st_mode)
                   ? open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                   : -1;
    if (file >= 0) {
        amend(file, (struct change){mark, text});
        close(file);
    }
}

void flr_mark_open_dump_as_crashed(int file)
{
    amend(file, (struct change){before, flr_text_of(after)});
}

void flr_mark_dump_as_crashed(const char *path)
{
    flr_amend_dump(path, before, flr_text_of(after));
}
