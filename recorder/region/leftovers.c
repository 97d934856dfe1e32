#include "recorder/region/leftovers.h"

#include "recorder/snapshot/region_file.h"
#include "recorder/text/print.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A process that drained for longer than this after the dump had recovered, and died later. */
#define DYING_NS (2 * FLR_NS_PER_S)

static bool is_dead_and_dumped(int file)
{
    struct stat status;
    struct flr_region_header header;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        flr_region_file_is_live(file) || pread(file, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.identity.magic, FLR_REGION_MAGIC, FLR_MAGIC_BYTES) != 0 ||
        header.identity.format != FLR_FORMAT_VERSION) {
        return false;
    }
    uint64_t dumped_ns = FLR_PEEK(&header.dumped_ns);
    return dumped_ns != 0 &&
           flr_region_pair(&(struct flr_region){.header = &header}).ns < dumped_ns + DYING_NS;
}

void flr_leftovers_remove_dumped(const char *folder, const char *program)
{
    char pattern[NAME_MAX];
    struct flr_bytes text = FLR_BYTES_OVER(pattern);
    flr_print(&text, FLR_REGION_PREFIX "%s-*" FLR_REGION_SUFFIX, program);
    flr_bytes_string(&text);
    DIR *listing = opendir(folder);
    if (!listing) {
        return;
    }
    for (const struct dirent *entry = NULL; (entry = readdir(listing)) != NULL;) {
        int file = fnmatch(pattern, entry->d_name, 0) == 0
                       ? openat(dirfd(listing), entry->d_name,
                                O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                       : -1;
        if (file >= 0) {
            if (is_dead_and_dumped(file)) {
                unlinkat(dirfd(listing), entry->d_name, 0);
            }
            close(file);
        }
    }
    closedir(listing);
}
