#include "recorder/os/cached_stat.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#ifndef AT_STATX_DONT_SYNC
#define AT_STATX_DONT_SYNC 0x4000
#endif

bool flr_stat_cached(const char *path, struct stat *status)
{
    struct statx cached = {0};
    if (syscall(SYS_statx, AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &cached) != 0) {
        return (errno == ENOSYS || errno == EPERM) && stat(path, status) == 0;
    }
    *status = (struct stat){.st_dev = makedev(cached.stx_dev_major, cached.stx_dev_minor),
                            .st_rdev = makedev(cached.stx_rdev_major, cached.stx_rdev_minor),
                            .st_ino = cached.stx_ino,
                            .st_mode = cached.stx_mode,
                            .st_uid = cached.stx_uid,
                            .st_gid = cached.stx_gid,
                            .st_size = (off_t)cached.stx_size};
    return true;
}
