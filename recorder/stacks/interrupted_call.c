#include "recorder/stacks/interrupted_call.h"

#ifdef __x86_64__

#include "recorder/os/cached_stat.h"
#include "recorder/os/tasks.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

/* The kernel's own codes, which a program never sees. */
enum {
    RESTART_ALWAYS = 513,
    RESTART_UNLESS_HANDLED = 514
};

enum {
    MEMORY_DEVICES = 1 /* the major number of /dev/zero, full, random and urandom */
};

static bool is_endless_device(uint32_t task, int descriptor)
{
    struct flr_task thread = flr_task_of_process(task, task);
    struct flr_descriptor_path path = flr_descriptor_path(&thread, "fd", descriptor);
    struct stat file = {0};
    flr_stat_cached(path.text, &file);
    unsigned number = minor(file.st_rdev);
    return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES &&
           (number == 5 || (number >= 7 && number <= 9));
}

/* A stop cuts these short though they never block, and nothing is lost if they are made twice. */
static bool reads_endless_source(uint32_t task, const struct user_regs_struct *user)
{
    uint64_t call = user->orig_rax;
    return call == SYS_getrandom ||
           ((call == SYS_read || call == SYS_readv || call == SYS_pread64 || call == SYS_preadv) &&
            is_endless_device(task, (int)user->rdi));
}

bool flr_restart_call(uint32_t task, struct user_regs_struct *user)
{
    int64_t result = (int64_t)user->rax;
    /* A close that fails with EINTR has closed the descriptor all the same. */
    if (result == -EINTR && (int64_t)user->orig_rax >= 0 && user->orig_rax != SYS_close) {
        user->rax = (uint64_t)-RESTART_UNLESS_HANDLED;
    } else if (result > 0 && reads_endless_source(task, user)) {
        user->rax = (uint64_t)-RESTART_ALWAYS;
    }
    return (int64_t)user->rax != result;
}

#else

bool flr_restart_call(uint32_t task, struct user_regs_struct *user)
{
    (void)task;
    (void)user;
    return false;
}

#endif
