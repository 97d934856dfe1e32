/* perf_probe.c: the kernel copies a running thread's registers and stack in a timer's interrupt,
 * once. The thread runs no code of ours, and gets no signal. */
#include "recorder/stacks/probe.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PERIOD_NS 100000
#define RING_BYTES (2 * (size_t)FLR_STACK_COPY_BYTES)

struct sample {
    struct perf_event_header header;
    uint64_t abi;
    uint64_t registers[FLR_REGISTER_COUNT];
    uint64_t room_bytes;
    uint8_t stack[FLR_STACK_COPY_BYTES];
    uint64_t stack_bytes;
};

static size_t mapped_bytes(void)
{
    return getauxval(AT_PAGESZ) + flr_max(RING_BYTES, getauxval(AT_PAGESZ));
}

static int open_event(uint32_t task, bool in_kernel_too)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_TASK_CLOCK,
                                         .sample_period = PERIOD_NS,
                                         .sample_type =
                                             PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                         .sample_regs_user = FLR_PERF_REGISTER_MASK,
                                         .sample_stack_user = FLR_STACK_COPY_BYTES,
                                         .disabled = 1,
                                         .exclude_kernel = !in_kernel_too,
                                         .exclude_hv = 1};
    return (int)syscall(SYS_perf_event_open, &attributes, (long)task, -1L, -1L,
                        (long)PERF_FLAG_FD_CLOEXEC);
}

static void end_event(struct flr_probe *probe)
{
    munmap(probe->memory, mapped_bytes());
}

/* The mapping keeps the event alive, so no descriptor is held that the host could close and reuse.
 */
static bool begin_event(struct flr_probe *probe)
{
    /* A thread that is busy in the kernel may not be seen in user code for a long time. */
    int event = geteuid() == 0 ? open_event(probe->task, true) : -1;
    event = event >= 0 ? event : open_event(probe->task, false);
    if (event < 0) {
        return false;
    }
    /* ThreadSanitizer sees neither the opening nor the close. If it saw this, it would report a
     * race with whoever next has the descriptor's number. */
    void *ring = (void *)syscall(SYS_mmap, NULL, mapped_bytes(), (long)(PROT_READ | PROT_WRITE),
                                 (long)MAP_SHARED, (long)event, 0L);
    bool has_begun =
        ring != MAP_FAILED && syscall(SYS_ioctl, (long)event, PERF_EVENT_IOC_REFRESH, 1L) == 0;
    syscall(SYS_close, (long)event);
    probe->memory = ring;
    if (!has_begun && ring != MAP_FAILED) {
        end_event(probe);
    }
    errno = ENOMEM;
    return has_begun;
}

/* The one sample lies at the ring's start. The kernel may shorten it, or leave out the registers,
 * as for a thread that has no user code. */
static bool poll_event(struct flr_probe *probe, const struct flr_unwind_source *source)
{
    struct perf_event_mmap_page *control = (struct perf_event_mmap_page *)probe->memory;
    const struct sample *sample = (const struct sample *)(probe->memory + getauxval(AT_PAGESZ));
    if (atomic_load((_Atomic uint64_t *)&control->data_head) < sizeof *sample ||
        sample->header.type != PERF_RECORD_SAMPLE || sample->header.size != sizeof *sample ||
        sample->abi != PERF_SAMPLE_REGS_ABI_64) {
        return false;
    }
    struct flr_registers registers;
    flr_registers_from_perf(&registers, sample->registers);
    probe->copy = (struct flr_memory_window){registers.values[FLR_SP],
                                             flr_min(sample->stack_bytes, sizeof sample->stack),
                                             sample->stack};
    flr_probe_walk_copy(probe, source, &registers);
    return true;
}

const struct flr_probe_method flr_probe_by_perf = {begin_event, poll_event, end_event, false};
