#include "recorder/stacks/interrupted_call.h"

#ifdef __x86_64__

#include "recorder/os/cached_stat.h"
#include "recorder/os/thread_state.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

/* The kernel's own codes, which a program never sees. */
enum {
    RESTART = 512,
    RESTART_UNLESS_HANDLED = 514
};

enum {
    MEMORY_DEVICES = 1,     /* the major number of /dev/zero, full, random and urandom */
    MOST_BYTES = 0x7FFFF000 /* that one call moves */
};

static const uint8_t system_call_instruction[] = {0x0F, 0x05};

static bool is_endless_device(const struct stat *file)
{
    unsigned number = minor(file->st_rdev);
    return S_ISCHR(file->st_mode) && major(file->st_rdev) == MEMORY_DEVICES &&
           (number == 5 || (number >= 7 && number <= 9));
}

/* For datagrams, MSG_WAITALL means nothing. */
static bool is_stream_socket(const char *path)
{
    char protocol[32] = "";
    syscall(SYS_getxattr, path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strncmp(protocol, "TCP", strlen("TCP")) == 0 || strcmp(protocol, "UNIX-STREAM") == 0;
}

/* Where a short count has another cause, such as O_NONBLOCK, the rest fails at once and no harm is
 * done. A regular file is never cut short by a stop. */
static bool moves_all(uint32_t task, int descriptor, struct flr_transfer *transfer)
{
    struct flr_task thread = flr_task_of_process(task, task);
    struct flr_descriptor_path path = flr_descriptor_path(&thread, "fd", descriptor);
    struct stat file = {0};
    flr_stat_cached(path.text, &file);
    transfer->device = file.st_dev;
    transfer->inode = file.st_ino;
    switch (transfer->call) {
    case SYS_write:
        return S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || S_ISCHR(file.st_mode);
    case SYS_read:
        return is_endless_device(&file);
    case SYS_sendto:
        return (transfer->flags & ~(uint64_t)(MSG_NOSIGNAL | MSG_MORE)) == 0;
    case SYS_recvfrom:
        return (transfer->flags & ~(uint64_t)MSG_NOSIGNAL) == MSG_WAITALL &&
               is_stream_socket(path.text);
    default:
        return true;
    }
}

/* Another thread may have closed the descriptor, which the call itself would not have noticed. */
static bool has_same_file(const struct flr_task *thread, int descriptor,
                          const struct flr_transfer *transfer)
{
    struct flr_descriptor_path path = flr_descriptor_path(thread, "fd", descriptor);
    struct stat file;
    return transfer->call == SYS_getrandom ||
           (flr_stat_cached(path.text, &file) && file.st_dev == transfer->device &&
            file.st_ino == transfer->inode);
}

static bool describe(uint32_t task, const struct user_regs_struct *user,
                     struct flr_transfer *transfer)
{
    long call = (long)user->orig_rax;
    struct msghdr message;
    *transfer = (struct flr_transfer){.call = call, .rest = {(void *)user->rsi, user->rdx}};
    switch (call) {
    case SYS_getrandom:
        transfer->rest = (struct iovec){(void *)user->rdi, user->rsi};
        return true;
    case SYS_read:
    case SYS_write:
        return true;
    case SYS_sendto:
    case SYS_recvfrom:
        transfer->flags = (uint32_t)user->r10;
        return true;
    case SYS_readv:
    case SYS_writev:
        *transfer = (struct flr_transfer){.call = call == SYS_readv ? SYS_read : SYS_write,
                                          .vector = user->rsi,
                                          .buffers = (uint32_t)user->rdx};
        return true;
    case SYS_sendmsg:
    case SYS_recvmsg:
        if (flr_read_tracee(task, &message, user->rsi, sizeof message) != sizeof message) {
            return false;
        }
        *transfer = (struct flr_transfer){.call = call == SYS_sendmsg ? SYS_sendto : SYS_recvfrom,
                                          .flags = (uint32_t)user->rdx,
                                          .vector = (uintptr_t)message.msg_iov,
                                          .buffers = message.msg_iovlen};
        /* Control data that arrives ends the call by rights. */
        return call == SYS_sendmsg || (message.msg_controllen == 0 && message.msg_flags == 0);
    default:
        return false;
    }
}

/* Counts bytes as moved, so that `rest` is the next to move. False if there are no more. */
static bool advance(uint32_t task, struct flr_transfer *transfer, uint64_t moved)
{
    struct iovec *rest = &transfer->rest;
    transfer->moved += moved;
    for (; moved >= rest->iov_len; transfer->buffers--, transfer->vector += sizeof *rest) {
        moved -= rest->iov_len;
        if (transfer->buffers == 0 ||
            flr_read_tracee(task, rest, transfer->vector, sizeof *rest) != sizeof *rest) {
            return false;
        }
    }
    *rest = (struct iovec){(void *)((uintptr_t)rest->iov_base + moved),
                           flr_min(rest->iov_len - moved, flr_excess(MOST_BYTES, transfer->moved))};
    return rest->iov_len != 0;
}

static bool follows_system_call(uint32_t task, const struct user_regs_struct *user)
{
    uint8_t code[sizeof system_call_instruction];
    return flr_read_tracee(task, code, user->rip - sizeof code, sizeof code) == sizeof code &&
           memcmp(code, system_call_instruction, sizeof code) == 0;
}

bool flr_resume_call(uint32_t task, const struct user_regs_struct *user,
                     struct flr_transfer *transfer)
{
    if ((int64_t)user->orig_rax < 0) {
        return false;
    }
    /* A close that fails so has closed the descriptor all the same. */
    if ((int64_t)user->rax == -EINTR && user->orig_rax != SYS_close) {
        struct user_regs_struct restarted = *user;
        restarted.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
        flr_trace_registers(PTRACE_SETREGSET, task, &restarted);
    }
    return (int64_t)user->rax > 0 && describe(task, user, transfer) &&
           advance(task, transfer, user->rax) && moves_all(task, (int)user->rdi, transfer) &&
           follows_system_call(task, user);
}

static struct user_regs_struct about_to_move(struct user_regs_struct user,
                                             const struct flr_transfer *transfer)
{
    struct iovec rest = transfer->rest;
    if (transfer->call == SYS_getrandom) {
        user.rdi = (uintptr_t)rest.iov_base;
        user.rsi = rest.iov_len;
    } else {
        user.rsi = (uintptr_t)rest.iov_base;
        user.rdx = rest.iov_len;
        user.r10 = transfer->flags;
        user.r8 = user.r9 = 0;
    }
    user.rax = (uint64_t)transfer->call;
    user.orig_rax = UINT64_MAX;
    user.rip -= sizeof system_call_instruction;
    return user;
}

static int run_to_stop(uint32_t task)
{
    return flr_trace(PTRACE_SYSCALL, task, 0) ? flr_await_stop(task) : 0;
}

/* A signal ends the transfer, as it would have; but not one that only a traced thread is woken for.
 */
int flr_finish_transfer(uint32_t task, const struct user_regs_struct *user,
                        struct flr_transfer *transfer)
{
    struct flr_task thread = flr_task_of_process(task, task);
    int stop = FLR_STOP_ASKED_FOR;
    int64_t failure = 0;
    for (bool has_more = true; has_more && has_same_file(&thread, (int)user->rdi, transfer);) {
        struct user_regs_struct moving = about_to_move(*user, transfer);
        if (!flr_trace_registers(PTRACE_SETREGSET, task, &moving)) {
            break;
        }
        do {
            stop = run_to_stop(task);
        } while (flr_signal_of_stop(stop) != 0 && flr_is_ignored_in(&thread, stop));
        if (stop != FLR_STOP_AT_CALL || (stop = run_to_stop(task)) != FLR_STOP_AT_CALL ||
            !flr_trace_registers(PTRACE_GETREGSET, task, &moving)) {
            break;
        }
        int64_t result = (int64_t)moving.rax;
        bool was_woken = result == -EINTR || result == -RESTART;
        bool is_whole = result == (int64_t)transfer->rest.iov_len;
        /* What else ends it early, such as a time limit or the peer, would have ended the call. */
        has_more = was_woken || (result > 0 && advance(task, transfer, moving.rax) &&
                                 (is_whole || flr_has_pending_signal(&thread)));
        /* A socket reports such an error once, and the program's next call would not get it. */
        failure = result < 0 && !was_woken && result != -EAGAIN && result != -EPIPE ? result : 0;
    }
    struct user_regs_struct finished = *user;
    finished.rax = failure != 0 ? (uint64_t)failure : transfer->moved;
    flr_trace_registers(PTRACE_SETREGSET, task, &finished);
    return stop;
}

#endif
