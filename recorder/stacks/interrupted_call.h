/* interrupted_call.h: undoes what a ptrace stop did to a system call that it met.
 * The kernel restarts most calls by itself. Those such as epoll_wait fail with EINTR instead, and a
 * transfer that has begun returns a short count. This is for x86-64: on AArch64 the result has
 * replaced the call's first argument by the time of the stop.
 * Context: the tracer of a thread that is in the stop which it asked for; async-signal-safe. */
#ifndef FLR_STACKS_INTERRUPTED_CALL_H
#define FLR_STACKS_INTERRUPTED_CALL_H

#include "recorder/stacks/tracee.h"

/* A call that would not have returned before it had moved all of its bytes. */
struct flr_transfer {
    long call; /* one that moves a single buffer the same way */
    uint64_t flags;
    uint64_t device;
    uint64_t inode;
    uint64_t moved;
    struct iovec rest; /* of the buffer that it has got to */
    uint64_t vector;   /* the address of the thread's array of the buffers after that */
    uint64_t buffers;
};

/* Has a call that failed with EINTR begin again. Returns whether it is rather a transfer that was
 * cut short, which flr_finish_transfer must then be given. */
bool flr_resume_call(uint32_t task, const struct user_regs_struct *user,
                     struct flr_transfer *transfer);

/* Has the thread move the rest, and sets its result to the total. That takes as long as the call
 * would have, and the tracer must last. Returns the stop that the thread is then in. */
int flr_finish_transfer(uint32_t task, const struct user_regs_struct *user,
                        struct flr_transfer *transfer);

#endif
