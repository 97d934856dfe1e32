/* ptrace_probe.c: the last resort from outside. It stops a thread for as long as it takes to copy
 * its registers and stack. A stop ends a call that is about to block, and nothing shows from
 * outside whether a running thread is in one. So only a thread that spins is stopped: one that has
 * neither blocked nor moved a byte for a while, and has just run its own code.
 *
 * The tracer is a child process that lives for one stop. A thread in an uninterruptible sleep or a
 * vfork does not stop, and the kernel lets go of such a one only when its tracer ends. The child
 * also finishes its work if the caller is stopped meanwhile. */
#include "recorder/os/small_file.h"
#include "recorder/os/thread_state.h"
#include "recorder/stacks/interrupted_call.h"
#include "recorder/stacks/probe.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define QUIET_NS (100 * FLR_NS_PER_MS)
#define OWN_CODE_PATIENCE_NS (400 * FLR_NS_PER_MS)
#define TRACER_LIFE_NS (250 * FLR_NS_PER_MS)
#define NAP_NS (FLR_NS_PER_MS / 5)

enum {
    USER_TICKS_PER_SYSTEM_TICK = 8,
    CHANCES = 2 /* a stop by the periodic sweep looks like a moment's block */
};

/* In memory that the tracer shares with the caller. */
struct findings {
    _Atomic bool are_whole;
    struct flr_registers registers;
    size_t stack_bytes;
    uint8_t stack[FLR_STACK_COPY_BYTES];
};

/* A sum that grows when the thread blocks, and when a read or a write of its own moves data; or
 * FLR_NO_NUMBER. */
static uint64_t activity_of(const struct flr_task *task)
{
    char text[256];
    flr_read_small_file(task->folder, "io", text, sizeof text);
    uint64_t read_bytes = flr_number_after(text, "rchar:");
    uint64_t times_blocked = flr_times_blocked(task); /* last, so that it is the most recent */
    return read_bytes != FLR_NO_NUMBER && times_blocked != FLR_NO_NUMBER
               ? read_bytes + flr_number_after(text, "wchar:") + times_blocked
               : FLR_NO_NUMBER;
}

static bool trace(long request, uint32_t task, uintptr_t data)
{
    return syscall(SYS_ptrace, request, (long)task, 0L, data) == 0;
}

/* Returns the signal that the thread has stopped for, or 0. With WNOWAIT, that signal outlives a
 * tracer that is killed. */
static int await_stop(uint32_t task)
{
    siginfo_t stop = {0};
    syscall(SYS_waitid, (long)P_PID, (long)task, &stop,
            (long)(WSTOPPED | WEXITED | WNOWAIT | __WALL), NULL);
    return stop.si_code == CLD_TRAPPED && stop.si_status < NSIG ? stop.si_status : 0;
}

/* `request` is PTRACE_GETREGSET or PTRACE_SETREGSET. False for a thread in 32-bit code. */
static bool pass_registers(long request, uint32_t task, struct user_regs_struct *user)
{
    struct iovec all = {user, sizeof *user};
    return syscall(SYS_ptrace, request, (long)task, (long)NT_PRSTATUS, &all) == 0 &&
           all.iov_len == sizeof *user;
}

static void copy_thread(uint32_t task, const struct user_regs_struct *user,
                        struct findings *findings)
{
    flr_registers_from_ptrace(&findings->registers, user);
    struct iovec here = {findings->stack, sizeof findings->stack};
    struct iovec there = {(void *)findings->registers.values[FLR_SP], sizeof findings->stack};
    long copied = syscall(SYS_process_vm_readv, (long)task, &here, 1L, &there, 1L, 0L);
    findings->stack_bytes = copied > 0 ? (size_t)copied : 0;
    atomic_store(&findings->are_whole, true);
}

static void stop_and_copy(uint32_t task, struct findings *findings)
{
    if (!trace(PTRACE_SEIZE, task, 0) || !trace(PTRACE_INTERRUPT, task, 0)) {
        return;
    }
    int signal = await_stop(task);
    struct user_regs_struct user = {0};
    if (pass_registers(PTRACE_GETREGSET, task, &user)) {
        struct user_regs_struct restarted = user;
        if (flr_restart_call(task, &restarted)) {
            pass_registers(PTRACE_SETREGSET, task, &restarted);
        }
        copy_thread(task, &user, findings);
    }
    trace(PTRACE_DETACH, task, (uintptr_t)signal);
}

/* SIGKILL ends a tracer that waits, and also one that has been stopped. */
static bool limit_own_life(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec life = {.it_value.tv_nsec = TRACER_LIFE_NS};
    int timer = 0;
    return syscall(SYS_timer_create, (long)CLOCK_MONOTONIC, &event, &timer) == 0 &&
           syscall(SYS_timer_settime, (long)timer, 0L, &life, NULL) == 0;
}

/* Returns its pid, or -1. The raw call runs no fork handler, and asks for no SIGCHLD. */
static pid_t start_tracer(const struct flr_probe *probe, const struct flr_task *task)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pid_t tracer = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (tracer == 0) {
        /* Nothing else comes between the last look and the stop. */
        if (limit_own_life() && activity_of(task) == probe->spin.activity) {
            stop_and_copy(probe->task, (struct findings *)probe->memory);
        }
        syscall(SYS_exit_group, 0L);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return tracer;
}

/* False if it has not ended in time. */
static bool reap_tracer(pid_t tracer)
{
    for (uint64_t napped_ns = 0; napped_ns < 2 * TRACER_LIFE_NS; napped_ns += NAP_NS) {
        if (syscall(SYS_wait4, (long)tracer, NULL, (long)(WNOHANG | __WALL), NULL) != 0) {
            return true;
        }
        flr_sleep(NAP_NS);
    }
    return false;
}

/* The thread stops only when it has a CPU, and is let go at once, so this waits for it. */
static bool stop_once(struct flr_probe *probe, const struct flr_task *task,
                      const struct flr_unwind_source *source)
{
    /* Populated, so that the thread does not wait for pages to be found. */
    probe->memory = mmap(NULL, sizeof(struct findings), PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    pid_t tracer = probe->memory != MAP_FAILED ? start_tracer(probe, task) : -1;
    if (tracer > 0 && !reap_tracer(tracer)) {
        kill(tracer, SIGKILL);
        reap_tracer(tracer);
    }
    const struct findings *findings = (const struct findings *)probe->memory;
    if (tracer < 0 || !atomic_load(&findings->are_whole)) {
        return false;
    }
    probe->copy = (struct flr_memory_window){findings->registers.values[FLR_SP],
                                             findings->stack_bytes, findings->stack};
    flr_probe_walk_copy(probe, source, &findings->registers);
    return true;
}

static struct flr_spin spin_from_now(const struct flr_task *task, uint32_t chances)
{
    struct flr_ticks ticks = flr_ticks_of(task);
    return (struct flr_spin){.activity = activity_of(task),
                             .first = ticks,
                             .last = ticks,
                             .due_ns = flr_monotonic_ns() + QUIET_NS,
                             .chances = chances};
}

/* Where no call can be restarted, one that neither blocks nor is counted must be kept clear of too.
 * Interrupts are charged as system time, so a thread that makes no call still has some. */
static bool keeps_out_of_kernel(const struct flr_spin *spin)
{
    return FLR_CAN_RESTART_CALLS ||
           spin->last.system - spin->first.system <=
               1 + (spin->last.user - spin->first.user) / USER_TICKS_PER_SYSTEM_TICK;
}

static bool begin_watch(struct flr_probe *probe)
{
    struct flr_task task = flr_task_of_process(probe->task, probe->task);
    probe->memory = MAP_FAILED;
    probe->spin = spin_from_now(&task, CHANCES);
    errno = ENOTSUP;
    return probe->spin.activity != FLR_NO_NUMBER;
}

static bool stop_if_spinning(struct flr_probe *probe, const struct flr_unwind_source *source)
{
    struct flr_task task = flr_task_of_process(probe->task, probe->task);
    struct flr_spin *spin = &probe->spin;
    if (spin->is_given_up) {
        return false;
    }
    uint64_t now_ns = flr_monotonic_ns();
    uint64_t earlier_ticks = spin->last.user;
    bool is_due = now_ns >= spin->due_ns;
    spin->last = flr_ticks_of(&task);
    bool has_spun = activity_of(&task) == spin->activity && spin->activity != FLR_NO_NUMBER &&
                    (!is_due || keeps_out_of_kernel(spin));
    if (has_spun && is_due && spin->last.user != earlier_ticks) {
        spin->is_given_up = !stop_once(probe, &task, source);
        return !spin->is_given_up;
    }
    if (!has_spun && spin->chances != 0) {
        *spin = spin_from_now(&task, spin->chances - 1);
    } else {
        spin->is_given_up = !has_spun || now_ns >= spin->due_ns + OWN_CODE_PATIENCE_NS;
    }
    return false;
}

static void end_watch(struct flr_probe *probe)
{
    if (probe->memory != MAP_FAILED) {
        munmap(probe->memory, sizeof(struct findings));
    }
}

const struct flr_probe_method flr_probe_by_ptrace = {begin_watch, stop_if_spinning, end_watch};
