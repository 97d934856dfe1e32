#include "recorder/output/dump/region_image.h"

#include "recorder/os/memory.h"
#include "recorder/os/signals.h"
#include "recorder/snapshot/module_notes.h"
#include "recorder/snapshot/name_rows.h"
#include "recorder/stacks/module_history.h"
#include "recorder/stacks/sweep.h"

#include <sys/mman.h>

#define OUTSIDE_PATIENCE_NS (3 * FLR_NS_PER_S)

/* What the process's own sweep left, and with a pid a look at it now. */
static void note_threads(struct flr_snapshot *snapshot, const struct flr_region *region,
                         uint32_t pid)
{
    size_t bytes = pid != 0 ? flr_sweep_bytes() : flr_own_sweep_bytes();
    void *memory = flr_map_untouched(bytes);
    if (!memory) {
        flr_sweep_note_no_room(snapshot, (struct flr_sweep_row){0});
        return;
    }
    struct flr_sweep *sweep = flr_sweep_init(memory, pid);
    bool has_rows = flr_sweep_load(sweep, region);
    if (pid != 0) {
        flr_sweep_look(sweep, flr_monotonic_ns() + OUTSIDE_PATIENCE_NS);
        flr_sweep_read_usage(sweep);
        flr_sweep_follow(sweep);
    }
    flr_sweep_note(has_rows || pid != 0 ? sweep : NULL, snapshot);
    munmap(memory, bytes);
}

/* `fault_ns` is 0, unless the process died of a fault. */
static void note_last_modules(struct flr_snapshot *snapshot, const struct flr_module_area *area,
                              uint64_t fault_ns)
{
    uint8_t *room = snapshot->workspace;
    struct flr_module_reading reading = flr_module_area_read(area, room + FLR_MODULE_ROW_BYTES);
    if (fault_ns != 0 && reading.confirmed_ns >= fault_ns) {
        reading.confirmed_ns = FLR_STILL_LOADED;
    }
    flr_note_modules(snapshot, reading, 0, room);
}

void flr_note_from_outside(struct flr_snapshot *snapshot, const struct flr_region *region,
                           uint64_t fault_ns, const char *tasks, uint32_t pid)
{
    struct flr_module_history *history =
        pid != 0 && region->module_area ? flr_map_untouched(sizeof *history) : NULL;
    if (!history && region->module_area) {
        note_last_modules(snapshot, region->module_area, fault_ns);
    }
    /* A crash may have left a newer list of modules there. */
    for (int board = 0; board < FLR_BOARDS; board++) {
        flr_metadata_area_read(region->metadata_area, (enum flr_board)board, &snapshot->image);
    }
    flr_note_thread_names(snapshot, region, tasks, 0);
    if (flr_region_is_swept(region)) {
        note_threads(snapshot, region, pid);
    }
    if (history) {
        flr_module_history_note(history, region, pid, snapshot);
        munmap(history, sizeof *history);
    }
}

static const char *take_image(struct flr_region_image *image, const void *mapping, size_t size,
                              bool live, const char *tasks, uint32_t pid, bool is_ranked)
{
    struct flr_region region;
    *image = (struct flr_region_image){0};
    const char *problem = flr_region_open(&region, mapping, size);
    if (problem) {
        flr_region_explain(&region, problem, image->problem);
        return image->problem;
    }
    size_t bytes = flr_snapshot_memory_bytes(&region);
    void *memory = flr_map_untouched(bytes);
    if (!memory) {
        return "there is not enough memory to copy the region";
    }
    struct flr_snapshot snapshot;
    struct flr_dump_cause cause = {.name = live ? "attach" : "recovered", .is_ranked = is_ranked};
    char name[FLR_SIGNAL_NAME_BYTES];
    const struct flr_last_fault *fault = &region.header->fault;
    int signal = (int)FLR_PEEK(&fault->signal);
    if (!live && flr_is_crash_signal(signal)) {
        cause.signal = signal;
        cause.signal_name = flr_signal_name(signal, name);
        cause.thread = FLR_PEEK(&fault->thread);
        cause.time_ns = flr_min(FLR_PEEK(&fault->time_ns), INT64_MAX);
    }
    if (!live) {
        int end = FLR_PEEK(&region.header->end);
        cause.stop_signal = flr_is_routine_stop(end) ? end : 0;
        cause.has_exit_status = cause.signal == 0 && end & FLR_END_EXITED;
        cause.exit_status = cause.has_exit_status ? end & UINT8_MAX : 0;
        cause.may_have_exited = cause.signal == 0 && flr_region_may_have_exited(region.header);
        cause.end_unwatched = cause.signal == 0 && end == FLR_END_UNWATCHED;
    }
    if (!flr_snapshot_take(&snapshot, &region, &cause, false, memory)) {
        munmap(memory, bytes);
        return "the region's flight buffer holds nothing usable";
    }
    flr_note_from_outside(&snapshot, &region, cause.time_ns, tasks, pid);
    flr_snapshot_close(&snapshot, false);
    *image = (struct flr_region_image){.bytes = snapshot.image.data,
                                       .size = snapshot.image.used,
                                       .events = snapshot.events,
                                       .stall = snapshot.stall,
                                       .workspace = snapshot.workspace,
                                       .mapping = memory,
                                       .mapping_bytes = bytes};
    return NULL;
}

const char *flr_region_image_take(struct flr_region_image *image, const void *mapping, size_t size,
                                  bool live)
{
    return take_image(image, mapping, size, live, NULL, 0, false);
}

const char *flr_region_image_attach(struct flr_region_image *image, const void *mapping,
                                    size_t size, uint32_t pid, const char *tasks)
{
    return take_image(image, mapping, size, true, tasks, pid, false);
}

const char *flr_region_image_take_ranked(struct flr_region_image *image, const void *mapping,
                                         size_t size)
{
    return take_image(image, mapping, size, false, NULL, 0, true);
}

void flr_region_image_release(struct flr_region_image *image)
{
    if (image->mapping) {
        munmap(image->mapping, image->mapping_bytes);
    }
    *image = (struct flr_region_image){0};
}
