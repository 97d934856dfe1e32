/* tracee.h: the ptrace requests about one thread, for its tracer. Context: async-signal-safe. */
#ifndef FLR_STACKS_TRACEE_H
#define FLR_STACKS_TRACEE_H

#include <elf.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kinds of stop besides those for a signal, which are that signal's number. */
#define FLR_STOP_ASKED_FOR (PTRACE_EVENT_STOP << 8 | SIGTRAP)
#define FLR_STOP_AT_CALL (0x80 | SIGTRAP)

static inline bool flr_trace(long request, uint32_t task, uintptr_t data)
{
    return syscall(SYS_ptrace, request, (long)task, 0L, data) == 0;
}

/* Returns its kind, or 0 if the thread has ended. With WNOWAIT, a signal that the thread has
 * stopped for outlives a tracer that is killed. */
static inline int flr_await_stop(uint32_t task)
{
    siginfo_t stop = {0};
    return syscall(SYS_waitid, (long)P_PID, (long)task, &stop,
                   (long)(WSTOPPED | WEXITED | WNOWAIT | __WALL), NULL) == 0 &&
                   stop.si_code == CLD_TRAPPED
               ? stop.si_status
               : 0;
}

/* The signal that a thread in this stop is to be given as it goes on, or 0. */
static inline int flr_signal_of_stop(int stop)
{
    return stop < NSIG ? stop : 0;
}

/* `request` is PTRACE_GETREGSET or PTRACE_SETREGSET. False for a thread in 32-bit code. */
static inline bool flr_trace_registers(long request, uint32_t task, struct user_regs_struct *user)
{
    struct iovec all = {user, sizeof *user};
    return syscall(SYS_ptrace, request, (long)task, (long)NT_PRSTATUS, &all) == 0 &&
           all.iov_len == sizeof *user;
}

/* Returns how many bytes it could read. */
static inline size_t flr_read_tracee(uint32_t task, void *to, uint64_t address, size_t size)
{
    struct iovec here = {to, size};
    struct iovec there = {(void *)address, size};
    long copied = syscall(SYS_process_vm_readv, (long)task, &here, 1L, &there, 1L, 0L);
    return copied > 0 ? (size_t)copied : 0;
}

#endif
