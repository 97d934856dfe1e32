/* ptrace_probe.c: the last resort from outside. It stops a running thread for as long as it takes
 * to copy its registers and stack. The thread stops only when it has a CPU, and is let go at once,
 * so this method waits for it; the others do not.
 *
 * The tracer is a child process that lives for one stop. A thread in an uninterruptible sleep or a
 * vfork does not stop, and the kernel lets go of such a one only when its tracer ends. The child
 * also finishes its work if the caller is stopped meanwhile. It outlives the probe only to see a
 * transfer through that the stop has cut short. Where that cannot be done, no thread is stopped. */
#include "recorder/os/descriptors.h"
#include "recorder/os/thread_state.h"
#include "recorder/stacks/interrupted_call.h"
#include "recorder/stacks/probe.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <sys/mman.h>

#ifdef __x86_64__

#define TRACER_LIFE_NS (250 * FLR_NS_PER_MS)
#define NAP_NS (FLR_NS_PER_MS / 5)

/* Whichever of the tracer and the caller changes it first has decided. */
enum tracer_fate {
    UNDECIDED,
    STAYS,
    IS_KILLED
};

/* In memory that the tracer shares with the caller. */
struct findings {
    _Atomic bool are_whole;
    _Atomic enum tracer_fate fate;
    struct flr_registers registers;
    size_t stack_bytes;
    uint8_t stack[FLR_STACK_COPY_BYTES];
};

static bool begin_stop(struct flr_probe *probe)
{
    /* A seccomp filter of the thread's own may forbid the call that would finish a transfer. */
    struct flr_task task = flr_task_of_process(probe->task, probe->task);
    if (flr_seccomp_filters_of(&task) > flr_own_seccomp_filters()) {
        errno = EPERM;
        return false;
    }
    /* Populated, so that the thread does not wait for pages to be found. */
    probe->memory = mmap(NULL, sizeof(struct findings), PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    probe->tries = 0;
    return probe->memory != MAP_FAILED;
}

static void end_stop(struct flr_probe *probe)
{
    munmap(probe->memory, sizeof(struct findings));
}

static void copy_thread(uint32_t task, const struct user_regs_struct *user,
                        struct findings *findings)
{
    const uint64_t by_number[FLR_REGISTER_COUNT] = {
        user->rax, user->rdx, user->rcx, user->rbx, user->rsi, user->rdi,
        user->rbp, user->rsp, user->r8,  user->r9,  user->r10, user->r11,
        user->r12, user->r13, user->r14, user->r15, user->rip};
    memcpy(findings->registers.values, by_number, sizeof by_number);
    findings->registers.known = FLR_BIT(FLR_REGISTER_COUNT) - 1;
    findings->stack_bytes =
        flr_read_tracee(task, findings->stack, user->rsp, sizeof findings->stack);
    atomic_store(&findings->are_whole, true);
}

static bool decide(struct findings *findings, enum tracer_fate fate)
{
    return atomic_compare_exchange_strong(&findings->fate, &(enum tracer_fate){UNDECIDED}, fate);
}

static void stop_and_copy(uint32_t task, struct findings *findings, int life_timer)
{
    int stop =
        flr_trace(PTRACE_SEIZE, task, PTRACE_O_TRACESYSGOOD) && flr_trace(PTRACE_INTERRUPT, task, 0)
            ? flr_await_stop(task)
            : 0;
    struct user_regs_struct user = {0};
    struct flr_transfer transfer;
    if (stop != 0 && flr_trace_registers(PTRACE_GETREGSET, task, &user)) {
        copy_thread(task, &user, findings);
        if (stop == FLR_STOP_ASKED_FOR && flr_resume_call(task, &user, &transfer) &&
            syscall(SYS_timer_delete, (long)life_timer) == 0 && decide(findings, STAYS)) {
            setsid();                    /* a signal for the caller's group must not end it now */
            flr_unshare_descriptors(-1); /* or whoever reads the caller's output would wait too */
            stop = flr_finish_transfer(task, &user, &transfer);
        }
    }
    flr_trace(PTRACE_DETACH, task, (uintptr_t)flr_signal_of_stop(stop));
}

/* SIGKILL ends a tracer that waits, and also one that has been stopped. */
static bool limit_own_life(int *timer)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec life = {.it_value.tv_nsec = TRACER_LIFE_NS};
    return syscall(SYS_timer_create, (long)CLOCK_MONOTONIC, &event, timer) == 0 &&
           syscall(SYS_timer_settime, (long)*timer, 0L, &life, NULL) == 0;
}

/* Returns its pid, or -1. The raw call runs no fork handler, and asks for no SIGCHLD. */
static pid_t start_tracer(const struct flr_probe *probe, struct findings *findings)
{
    struct flr_task task = flr_task_of_process(probe->task, probe->task);
    uint64_t times_blocked = flr_times_blocked(&task);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pid_t tracer = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (tracer == 0) {
        /* A thread that has blocked while the tracer was starting is left alone. */
        int timer = 0;
        if (limit_own_life(&timer) && flr_times_blocked(&task) == times_blocked) {
            stop_and_copy(probe->task, findings, timer);
        }
        syscall(SYS_exit_group, 0L);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return tracer;
}

/* False if it has neither ended in time nor chosen to stay. */
static bool reap_tracer(pid_t tracer, const struct findings *findings)
{
    for (uint64_t napped_ns = 0; napped_ns < 2 * TRACER_LIFE_NS; napped_ns += NAP_NS) {
        if (syscall(SYS_wait4, (long)tracer, NULL, (long)(WNOHANG | __WALL), NULL) != 0 ||
            findings->fate == STAYS) {
            return true;
        }
        flr_sleep(NAP_NS);
    }
    return false;
}

static bool poll_stop(struct flr_probe *probe, const struct flr_unwind_source *source)
{
    struct findings *findings = (struct findings *)probe->memory;
    /* Tracers that stayed. No other child of ours ends without a signal. */
    while (syscall(SYS_wait4, -1L, NULL, (long)(WNOHANG | __WCLONE), NULL) > 0) {
    }
    pid_t tracer = probe->tries++ == 0 ? start_tracer(probe, findings) : -1;
    if (tracer < 0) {
        return false;
    }
    if (!reap_tracer(tracer, findings) && decide(findings, IS_KILLED)) {
        kill(tracer, SIGKILL);
        reap_tracer(tracer, findings);
    }
    if (!atomic_load(&findings->are_whole)) {
        return false;
    }
    probe->copy = (struct flr_memory_window){findings->registers.values[FLR_SP],
                                             findings->stack_bytes, findings->stack};
    flr_probe_walk_copy(probe, source, &findings->registers);
    return true;
}

const struct flr_probe_method flr_probe_by_ptrace = {begin_stop, poll_stop, end_stop, true};

#else

static bool refuse(struct flr_probe *probe)
{
    (void)probe;
    errno = ENOTSUP;
    return false;
}

const struct flr_probe_method flr_probe_by_ptrace = {.begin = refuse, .can_interrupt = true};

#endif
