#include "recorder/host/memory_limits.h"

#include "recorder/text/print.h"
#include "runtime/base/system.h"

#define MARGIN_BYTES FLR_MIB /* for page tables, and what the kernel has yet to count */

/* The kernel memory of a thread (its stack and its task), and of an open file or socket. */
#define THREAD_KERNEL_BYTES (32 * FLR_KIB)
#define DESCRIPTOR_KERNEL_BYTES (4 * FLR_KIB)

static struct {
    char proc[FLR_CGROUP_FOLDER_BYTES];
    struct flr_cgroup cgroup;
} own;

void flr_memory_limits_find(const char *root)
{
    struct flr_bytes proc = FLR_BYTES_OVER(own.proc);
    flr_print(&proc, "%s/proc", root);
    flr_bytes_string(&proc);
    flr_cgroup_find_own(&own.cgroup, root, "memory");
}

/* A number in a file of /proc, or 0. */
static uint64_t proc_number(const char *name, const char *key)
{
    return flr_sum_in_file(own.proc, name, (const char *const[]){key, NULL});
}

/* Version 1 counts all kernel memory as one. Of that, this process's page tables, threads and
 * files are sure to stay, and no more can go than the whole machine has of reclaimable slab. Half
 * of the rest is taken to be what other processes, pipes and tmpfs files hold. */
static uint64_t estimate_reclaimable_slab(const struct flr_cgroup *cgroup)
{
    uint64_t kernel = flr_cgroup_slab_bytes(cgroup);
    if (kernel < MARGIN_BYTES) {
        return 0;
    }
    uint64_t pinned = proc_number("self/status", "\nVmPTE:") * FLR_KIB +
                      proc_number("self/status", "\nThreads:") * THREAD_KERNEL_BYTES +
                      proc_number("self/status", "\nFDSize:") * DESCRIPTOR_KERNEL_BYTES;
    return flr_min(flr_excess(kernel, pinned) / 2,
                   proc_number("meminfo", "\nSReclaimable:") * FLR_KIB);
}

/* Whether the cgroup has lived through reclaim at its limit. */
static bool has_reached_limit(const struct flr_cgroup *cgroup)
{
    uint64_t peak = flr_read_number(cgroup->folder, "memory.max_usage_in_bytes");
    return peak != FLR_NO_NUMBER && peak + MARGIN_BYTES >= flr_cgroup_limit_bytes(cgroup);
}

/* Dentries and inodes, which fill a cgroup that looks at many files just as the file cache does. */
static uint64_t reclaimable_slab(const struct flr_cgroup *cgroup, enum flr_memory_purpose purpose)
{
    if (cgroup->version == 2) {
        /* The figure includes those that are in use, so an eighth is not counted on. */
        return flr_cgroup_slab_bytes(cgroup) / 8 * 7;
    }
    /* If the estimate is wrong, the host is killed. A cgroup that dentries fill soon gets to its
     * limit, while one whose kernel memory is pinned cannot stay there. */
    return purpose == FLR_TO_START_OR_CRASH || has_reached_limit(cgroup)
               ? estimate_reclaimable_slab(cgroup)
               : 0;
}

/* What version 2's limits on swap leave, in this process's cgroup and all above it. */
static uint64_t swap_allowed(enum flr_memory_purpose purpose)
{
    uint64_t least = UINT64_MAX;
    struct flr_cgroup cgroup = own.cgroup;
    do {
        uint64_t limit = flr_read_number(cgroup.folder, "memory.swap.max");
        if (purpose == FLR_TO_GROW) {
            limit = flr_min(limit, flr_read_number(cgroup.folder, "memory.swap.high"));
        }
        if (limit != FLR_NO_NUMBER) {
            least = flr_min(
                least, flr_excess(limit, flr_read_number(cgroup.folder, "memory.swap.current")));
        }
    } while (flr_cgroup_ascend(&cgroup));
    return least;
}

/* Only the pages of the process's own cgroup count, since a sibling may forbid swap, and only half
 * of them, since the host has to run. At a cgroup's limit, a swappiness of 0 means no swap. */
static uint64_t swappable_bytes(enum flr_memory_purpose purpose)
{
    uint64_t swap = proc_number("meminfo", "\nSwapFree:") * FLR_KIB;
    if (swap == 0) {
        return 0;
    }
    struct flr_cgroup cgroup = own.cgroup;
    while (flr_cgroup_usage_bytes(&cgroup) == FLR_NO_NUMBER && flr_cgroup_ascend(&cgroup)) {
    }
    uint64_t swappiness = cgroup.version == 1 ? flr_read_number(cgroup.folder, "memory.swappiness")
                                              : flr_read_number(own.proc, "sys/vm/swappiness");
    if (swappiness == 0) {
        return 0;
    }
    swap = cgroup.version == 2 ? flr_min(swap, swap_allowed(purpose)) : swap;
    return flr_min(swap, flr_cgroup_swap_backed_bytes(&cgroup) / 2);
}

static uint64_t spare_in(const struct flr_cgroup *cgroup, enum flr_memory_purpose purpose,
                         uint64_t enough)
{
    uint64_t limit = flr_cgroup_limit_bytes(cgroup);
    if (limit == FLR_NO_NUMBER) {
        return FLR_NO_NUMBER;
    }
    if (cgroup->version == 2 && purpose == FLR_TO_GROW) {
        limit = flr_min(limit, flr_read_number(cgroup->folder, "memory.high"));
    }
    if (limit == FLR_NO_LIMIT) {
        return FLR_NO_LIMIT;
    }
    uint64_t usage = flr_cgroup_usage_bytes(cgroup);
    if (usage == FLR_NO_NUMBER) {
        return FLR_NO_NUMBER;
    }
    usage += MARGIN_BYTES;
    /* Version 1 can also limit memory and swap together, and swapping makes no room under that. */
    uint64_t joint_limit = FLR_NO_LIMIT;
    uint64_t joint_usage = 0;
    if (cgroup->version == 1) {
        joint_usage = flr_read_number(cgroup->folder, "memory.memsw.usage_in_bytes");
        joint_limit = flr_read_number(cgroup->folder, "memory.memsw.limit_in_bytes");
        joint_limit = flr_min(joint_limit, FLR_NO_LIMIT);
        joint_usage = joint_usage != FLR_NO_NUMBER ? joint_usage + MARGIN_BYTES : 0;
    }
    if (flr_min(flr_excess(limit, usage), flr_excess(joint_limit, joint_usage)) < enough) {
        uint64_t reclaimable = flr_cgroup_cache_bytes(cgroup) + reclaimable_slab(cgroup, purpose);
        usage = flr_excess(usage, reclaimable + swappable_bytes(purpose));
        joint_usage = flr_excess(joint_usage, reclaimable);
    }
    return flr_min(flr_excess(limit, usage), flr_excess(joint_limit, joint_usage));
}

uint64_t flr_memory_spare_bytes(enum flr_memory_purpose purpose, uint64_t enough)
{
    uint64_t least = FLR_NO_NUMBER;
    struct flr_cgroup cgroup = own.cgroup;
    for (bool more = cgroup.version != 0; more; more = flr_cgroup_ascend(&cgroup)) {
        least = flr_min(least, spare_in(&cgroup, purpose, enough));
    }
    return least;
}
