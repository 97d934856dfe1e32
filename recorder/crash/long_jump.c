#include "recorder/crash/long_jump.h"

#include "recorder/os/signals.h"
#include "recorder/os/small_file.h"
#include "recorder/os/thread_state.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#define PATIENCE_NS (20 * FLR_NS_PER_MS) /* two ticks of the slowest clock, for a timer */
#define NAP_NS (FLR_NS_PER_MS / 4)

struct look {
    uint32_t process;                /* to read */
    struct flr_memory_reader reader; /* open only for moments: its descriptors are the host's */
    struct flr_unwind_source source;
    struct flr_call_stack scratch;
    struct flr_stack_row stack;
};

static bool look_at_sleeper(struct look *look, const struct flr_task *task)
{
    struct flr_kernel_entry entry;
    struct flr_kernel_entry later;
    uint64_t times_blocked = flr_times_blocked(task);
    if (flr_read_kernel_entry(task, &entry) != 0) {
        return false;
    }
    struct flr_registers registers = flr_registers_at(entry.program_counter, entry.stack_pointer);
    flr_memory_reader_open(&look->reader, look->process);
    flr_unwind(&look->source, &registers, FLR_MAX_STACK_FRAMES, &look->scratch);
    flr_memory_reader_close(&look->reader);
    flr_stack_row_of(&look->scratch, &look->stack);
    return flr_read_kernel_entry(task, &later) == 0 && flr_times_blocked(task) == times_blocked;
}

static bool look_at_runner(struct look *look, uint32_t thread, bool has_perf,
                           const struct flr_probe_method *fallback)
{
    struct flr_probe probe = {.task = thread};
    const struct flr_probe_method *method = &flr_probe_by_perf;
    if (!has_perf || !method->begin(&probe)) {
        method = fallback;
        if (!method || !method->begin(&probe)) {
            return false;
        }
    }
    bool is_taken = false;
    for (uint64_t until_ns = flr_monotonic_ns() + PATIENCE_NS;
         !is_taken && flr_monotonic_ns() < until_ns;) {
        flr_sleep(NAP_NS);
        flr_memory_reader_open(&look->reader, look->process);
        is_taken = method->poll(&probe, &look->source);
        if (is_taken) {
            flr_probe_stack(&probe, &look->source, &look->scratch, &look->stack);
        }
        flr_memory_reader_close(&look->reader);
    }
    method->end(&probe);
    return is_taken;
}

/* Past the first frame, only a signal's return and what it interrupted are exact. */
static bool has_signal_frame(const struct flr_stack_row *stack)
{
    for (uint32_t index = 1; index < stack->count; index++) {
        if (flr_stack_row_is_exact(stack, index)) {
            return true;
        }
    }
    return false;
}

bool flr_has_left_handler(const struct flr_open_fault *fault, const struct flr_jump_means *means)
{
    uint32_t thread = FLR_PEEK(&fault->thread);
    int signal = (int)FLR_PEEK(&fault->signal);
    uint64_t outermost_frame = FLR_PEEK(&fault->outermost_frame);
    struct flr_task task = flr_task_of_process(means->pid, thread);
    /* Its folder also shows that the thread is one of that process's. */
    if (FLR_PEEK(&fault->returned_ns) != 0 || outermost_frame == 0 ||
        !flr_is_crash_signal(signal) ||
        (means->pid != 0 && flr_times_blocked(&task) == FLR_NO_NUMBER)) {
        return false;
    }
    struct look look = {.process = means->pid != 0 ? thread : FLR_THIS_PROCESS,
                        .source = {.reader = &look.reader, .modules = means->modules}};
    const struct flr_stack_row *stack = &look.stack;
    /* Weak evidence by itself, since some handlers unblock their signal while they report. */
    bool mask_agrees = FLR_PEEK(&fault->is_blocked) && flr_is_unblocked_in(&task, signal);
    const struct flr_probe_method *fallback =
        mask_agrees || !means->fallback_may_overflow ? means->fallback : NULL;
    return (look_at_sleeper(&look, &task) ||
            look_at_runner(&look, thread, means->has_perf, fallback)) &&
           stack->whole && stack->left_out == 0 &&
           stack->frames[stack->count - 1] == outermost_frame && !has_signal_frame(stack) &&
           (stack->guessed_from == stack->count || mask_agrees);
}
