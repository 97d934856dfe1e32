/* cached_stat.h: a file's status as the kernel has it cached, so that a file system which hangs is
 * not asked. Context: async-signal-safe; may change errno. */
#ifndef FLR_OS_CACHED_STAT_H
#define FLR_OS_CACHED_STAT_H

#include <stdbool.h>
#include <sys/stat.h>

/* Gives both devices, the inode, mode, owner, group and size. Where statx is missing or forbidden,
 * this is stat. */
bool flr_stat_cached(const char *path, struct stat *status);

#endif
