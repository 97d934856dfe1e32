#include "recorder/collectors/system.h"

#include "recorder/collectors/observations.h"
#include "recorder/os/tasks.h"
#include "recorder/text/print.h"

#include <errno.h>
#include <sys/auxv.h>
#include <time.h>

/* the kernel counts load in hundredths of seconds */
#define SHORTEST_RATE_NS (100 * FLR_NS_PER_MS)
#define NEWSWORTHY_SHARE 16

enum plot {
    PROCESS_CPU,
    RESIDENT,
    RESIDENT_NO_CACHE,
    CGROUP_MEMORY,
    CGROUP_NO_CACHE,
    CGROUP_LIMIT,
    THROTTLED,
    PLOTS
};

_Static_assert(PLOTS <= 32, "each has a bit");

static const struct {
    const char *name;
    const char *unit;
} plots[PLOTS] = {[PROCESS_CPU] = {"process.cpu", "percent"},
                  [RESIDENT] = {"process.resident", "bytes"},
                  [RESIDENT_NO_CACHE] = {"process.resident_no_cache", "bytes"},
                  [CGROUP_MEMORY] = {"cgroup.memory", "bytes"},
                  [CGROUP_NO_CACHE] = {"cgroup.memory_no_cache", "bytes"},
                  [CGROUP_LIMIT] = {"cgroup.memory_limit", "bytes"},
                  [THROTTLED] = {"cgroup.throttled", "nanoseconds"}};

static void put_plot(struct flr_system_watch *watch, enum plot plot, enum flr_field field,
                     union flr_value value, uint64_t time_ns)
{
    struct flr_draft draft;
    if (!(watch->configured & 1U << plot)) {
        watch->configured |= 1U << plot;
        flr_draft_init(&draft, FLR_KIND_PLOT_CONFIG);
        flr_draft_text(&draft, FLR_FIELD_NAME, flr_text_of(plots[plot].name));
        flr_draft_text(&draft, FLR_FIELD_PLOT_UNIT, flr_text_of(plots[plot].unit));
        flr_observe(&draft, time_ns);
    }
    flr_draft_init(&draft, FLR_KIND_PLOT);
    flr_draft_text(&draft, FLR_FIELD_NAME, flr_text_of(plots[plot].name));
    flr_draft_number(&draft, field, value.u64);
    flr_observe(&draft, time_ns);
}

static void put_amount(struct flr_system_watch *watch, enum plot plot, uint64_t amount,
                       uint64_t time_ns)
{
    if (amount != FLR_NO_NUMBER) {
        put_plot(watch, plot, FLR_FIELD_VALUE_I64, (union flr_value){.u64 = amount}, time_ns);
    }
}

/* To a tenth. */
static double percent(uint64_t part, uint64_t whole)
{
    return (double)(uint64_t)(1000 * (double)part / (double)whole + 0.5) / 10;
}

/* The columns are user, nice, system, idle, iowait, irq, softirq and steal. Those of preloaded
 * recorders, which follow, are part of the first two. */
static void read_ticks(const struct flr_system_watch *watch, struct flr_system_counters *counters)
{
    char text[256] = {0};
    int error = flr_read_small_file(watch->proc, "stat", text, sizeof text);
    if (strncmp(text, "cpu ", strlen("cpu ")) != 0) {
        flr_observe_shortfall(FLR_FACILITY_CPU_LOAD, error != 0 ? error : ENODATA);
        counters->all_ticks = counters->idle_ticks = FLR_NO_NUMBER;
        return;
    }
    const char *at = text + strlen("cpu ");
    uint64_t ticks = 0;
    for (int column = 0; column < 8 && (ticks = flr_take_number(&at)) != FLR_NO_NUMBER; column++) {
        counters->all_ticks += ticks;
        counters->idle_ticks += column == 3 || column == 4 ? ticks : 0;
    }
}

static struct flr_system_counters read_counters(const struct flr_system_watch *watch)
{
    struct flr_system_counters counters = {.throttled_ns = flr_cgroup_throttled_ns(&watch->cpu),
                                           .process_ns = FLR_NO_NUMBER};
    if (counters.throttled_ns == FLR_NO_NUMBER) {
        flr_observe_shortfall(FLR_FACILITY_CGROUP_THROTTLING, ENOENT);
    }
    read_ticks(watch, &counters);
    struct timespec used;
    clockid_t clock = CLOCK_PROCESS_CPUTIME_ID;
    if ((watch->pid == 0 || clock_getcpuclockid((pid_t)watch->pid, &clock) == 0) &&
        clock_gettime(clock, &used) == 0) {
        counters.process_ns = flr_timespec_ns(used);
    }
    counters.time_ns = flr_monotonic_ns();
    return counters;
}

static uint64_t rise(uint64_t now, uint64_t before)
{
    return now == FLR_NO_NUMBER || before == FLR_NO_NUMBER ? FLR_NO_NUMBER
                                                           : flr_excess(now, before);
}

static void put_rates(struct flr_system_watch *watch, uint64_t time_ns)
{
    struct flr_system_counters last = watch->last;
    struct flr_system_counters now = watch->last = read_counters(watch);
    uint64_t ticks = rise(now.all_ticks, last.all_ticks);
    if (ticks != FLR_NO_NUMBER && ticks != 0) {
        struct flr_draft draft;
        flr_draft_init(&draft, FLR_KIND_SYS_TIME);
        flr_draft_real(&draft, FLR_FIELD_VALUE_F64,
                       percent(flr_excess(ticks, rise(now.idle_ticks, last.idle_ticks)), ticks));
        flr_observe(&draft, time_ns);
    }
    uint64_t used_ns = rise(now.process_ns, last.process_ns);
    if (used_ns != FLR_NO_NUMBER) {
        put_plot(watch, PROCESS_CPU, FLR_FIELD_VALUE_F64,
                 (union flr_value){.f64 = percent(used_ns, now.time_ns - last.time_ns)}, time_ns);
    }
    put_amount(watch, THROTTLED, rise(now.throttled_ns, last.throttled_ns), time_ns);
}

/* A thread's, since the process's own files read 0 once its main thread has ended. */
static struct flr_task memory_folder(const struct flr_system_watch *watch)
{
    return watch->pid != 0 ? flr_task_of_process(watch->pid, flr_living_thread(watch->pid))
                           : (struct flr_task){0};
}

static uint64_t read_resident_bytes(const struct flr_system_watch *watch)
{
    char text[128] = {0};
    struct flr_task task = memory_folder(watch);
    int error = flr_read_small_file(watch->pid != 0 ? task.folder : watch->own_thread, "statm",
                                    text, sizeof text);
    uint64_t pages = flr_number_after(text, " ");
    if (pages == FLR_NO_NUMBER) {
        flr_observe_shortfall(FLR_FACILITY_RESIDENT_MEMORY, error != 0 ? error : ENODATA);
        return FLR_NO_NUMBER;
    }
    return pages != 0 ? pages * getauxval(AT_PAGESZ) : FLR_NO_NUMBER; /* 0: it is exiting */
}

/* Mapped files are resident too, but the kernel takes their pages back when it needs them. */
static uint64_t read_resident_bytes_without_cache(const struct flr_system_watch *watch)
{
    struct flr_task task = memory_folder(watch);
    uint64_t kib = flr_sum_in_file(watch->pid != 0 ? task.folder : watch->own_thread, "status",
                                   (const char *const[]){"\nRssAnon:", "\nRssShmem:", NULL});
    return kib != 0 ? kib * FLR_KIB : FLR_NO_NUMBER;
}

static void put_memory(struct flr_system_watch *watch, uint64_t time_ns)
{
    watch->resident_bytes = read_resident_bytes(watch);
    put_amount(watch, RESIDENT, watch->resident_bytes, time_ns);
    put_amount(watch, RESIDENT_NO_CACHE, read_resident_bytes_without_cache(watch), time_ns);
    uint64_t usage_bytes = flr_cgroup_usage_bytes(&watch->memory);
    if (usage_bytes == FLR_NO_NUMBER) {
        flr_observe_shortfall(FLR_FACILITY_CGROUP_MEMORY, ENOENT);
        return;
    }
    put_amount(watch, CGROUP_MEMORY, usage_bytes, time_ns);
    uint64_t cache_bytes =
        flr_cgroup_cache_bytes(&watch->memory) + flr_cgroup_slab_bytes(&watch->memory);
    put_amount(watch, CGROUP_NO_CACHE, flr_excess(usage_bytes, cache_bytes), time_ns);
    uint64_t limit_bytes = flr_cgroup_limit_bytes(&watch->memory);
    if (limit_bytes < FLR_NO_LIMIT) {
        put_amount(watch, CGROUP_LIMIT, limit_bytes, time_ns);
    }
}

void flr_system_begin(struct flr_system_watch *watch, const char *root, uint32_t pid,
                      uint64_t time_ns)
{
    watch->pid = pid;
    struct flr_bytes proc = FLR_BYTES_OVER(watch->proc);
    flr_print(&proc, "%s/proc", root);
    flr_bytes_string(&proc);
    struct flr_bytes own_thread = FLR_BYTES_OVER(watch->own_thread);
    flr_print(&own_thread, "%s/thread-self", watch->proc);
    flr_bytes_string(&own_thread);
    flr_cgroup_find_memory(&watch->memory, root, pid);
    flr_cgroup_find_cpu(&watch->cpu, root, pid);
    watch->configured = 0;
    watch->last = read_counters(watch);
    put_memory(watch, time_ns);
}

void flr_system_read(struct flr_system_watch *watch, uint64_t time_ns)
{
    if (flr_monotonic_ns() - watch->last.time_ns >= SHORTEST_RATE_NS) {
        put_rates(watch, time_ns);
    }
    put_memory(watch, time_ns);
}

bool flr_system_has_unposted_totals(const struct flr_system_watch *watch)
{
    uint64_t bytes = read_resident_bytes(watch);
    return flr_max(bytes, watch->resident_bytes) - flr_min(bytes, watch->resident_bytes) >
           watch->resident_bytes / NEWSWORTHY_SHARE;
}
