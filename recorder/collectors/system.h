/* system.h: the readings of load, memory and throttling. Context: the collectors' thread. */
#ifndef FLR_COLLECTORS_SYSTEM_H
#define FLR_COLLECTORS_SYSTEM_H

#include "recorder/os/cgroup.h"

/* Each is FLR_NO_NUMBER if it could not be read. */
struct flr_system_counters {
    uint64_t time_ns;
    uint64_t all_ticks;
    uint64_t idle_ticks;
    uint64_t process_ns;
    uint64_t throttled_ns;
};

struct flr_system_watch {
    uint32_t pid;
    char proc[FLR_CGROUP_FOLDER_BYTES];
    char own_thread[FLR_CGROUP_FOLDER_BYTES];
    struct flr_cgroup memory;
    struct flr_cgroup cpu;
    uint32_t configured; /* a bit for each plot */
    struct flr_system_counters last;
    uint64_t resident_bytes;
};

/* `root` stands before /proc and /sys. `pid` is 0 for this process. It takes the first reading. */
void flr_system_begin(struct flr_system_watch *watch, const char *root, uint32_t pid,
                      uint64_t time_ns);

/* Rates cover the time since the last reading. */
void flr_system_read(struct flr_system_watch *watch, uint64_t time_ns);

/* Whether resident memory has moved far enough since then to deserve a reading out of turn. */
bool flr_system_has_unposted_totals(const struct flr_system_watch *watch);

#endif
