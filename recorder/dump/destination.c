#include "recorder/dump/destination.h"

#include "recorder/text/print.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* These are links, but to the process's own descriptors. */
static bool names_own_descriptor(const char *path)
{
    return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0 ||
           strncmp(path, "/dev/fd/", 8) == 0 || strncmp(path, "/proc/self/fd/", 14) == 0;
}

static int open_directly(struct flr_destination *destination, int flags)
{
    /* Without O_NONBLOCK, a pipe with no reader would block for good. */
    destination->descriptor =
        open(destination->path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | flags);
    if (destination->descriptor < 0) {
        return -errno;
    }
    fcntl(destination->descriptor, F_SETFL, O_APPEND);
    return 0;
}

static int open_draft(struct flr_destination *destination)
{
    const char *slash = strrchr(destination->path, '/');
    struct flr_bytes draft = FLR_BYTES_OVER(destination->draft);
    flr_print(&draft, "%.*s.flightrec-%u-%lx.part",
              slash ? (int)(slash + 1 - destination->path) : 0, destination->path, flr_thread_id(),
              flr_monotonic_ns());
    flr_bytes_string(&draft);
    if (draft.full) {
        return -ENAMETOOLONG;
    }
    destination->descriptor =
        open(destination->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return destination->descriptor < 0 ? -errno : 0;
}

int flr_destination_open(struct flr_destination *destination, bool may_replace)
{
    destination->descriptor = -1;
    destination->may_replace = may_replace;
    destination->draft[0] = '\0';
    if (names_own_descriptor(destination->path)) {
        return open_directly(destination, 0);
    }
    struct stat status;
    if (lstat(destination->path, &status) != 0) {
        return errno == ENOENT && destination->path[0] != '\0' ? open_draft(destination) : -errno;
    }
    if (!may_replace ||
        (status.st_uid != geteuid() && !S_ISCHR(status.st_mode) && !S_ISDIR(status.st_mode))) {
        return -EEXIST;
    }
    return S_ISREG(status.st_mode) ? open_draft(destination)
                                   : open_directly(destination, O_NOFOLLOW);
}

static int publish(const struct flr_destination *destination, bool may_replace)
{
    if (!may_replace && renameat2(AT_FDCWD, destination->draft, AT_FDCWD, destination->path,
                                  RENAME_NOREPLACE) == 0) {
        return 0;
    }
    /* Some file systems do not know RENAME_NOREPLACE. */
    struct stat status;
    if (!may_replace && lstat(destination->path, &status) == 0) {
        return -EEXIST;
    }
    return rename(destination->draft, destination->path) == 0 ? 0 : -errno;
}

int flr_destination_open_in_place(struct flr_destination *destination)
{
    int error = flr_destination_open(destination, true);
    if (error == 0 && destination->draft[0] != '\0' && (error = publish(destination, true)) != 0) {
        close(destination->descriptor);
        unlink(destination->draft);
    }
    return error;
}

int flr_destination_close(struct flr_destination *destination, bool whole)
{
    int descriptor = destination->descriptor;
    destination->descriptor = -1;
    bool empty = lseek(descriptor, 0, SEEK_CUR) == 0;
    int error = close(descriptor) == 0 || errno == EINTR ? 0 : -errno;
    if (destination->draft[0] == '\0') {
        return error;
    }
    int published =
        empty ? -ENODATA : publish(destination, destination->may_replace && whole && error == 0);
    if (published != 0) {
        unlink(destination->draft);
    }
    return error != 0 ? error : published;
}
