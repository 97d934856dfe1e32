/* exit_statuses.h: for kernels that keep no exit status for a pidfd, as before Linux 6.15, and for
 * qemu-user, which does not pass the question on. There the watcher races a process's parent for
 * the status, and calls the end unknown if it loses. */
#ifndef FLR_TESTS_EXIT_STATUSES_H
#define FLR_TESTS_EXIT_STATUSES_H

#include "recorder/watcher/kernel.h"
#include "tests/support/testing.h"

#include <glob.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

static inline bool kernel_keeps_exit_statuses(void)
{
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    assert_true(child > 0);
    int pidfd = (int)syscall(FLR_SYS_PIDFD_OPEN, child, 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    struct flr_pidfd_info info = {.mask = FLR_PIDFD_INFO_EXIT};
    bool is_kept = ioctl(pidfd, FLR_PIDFD_GET_INFO, &info) == 0 && info.mask & FLR_PIDFD_INFO_EXIT;
    close(pidfd);
    return is_kept;
}

/* tests/skips.awk expects this reason anywhere. */
static inline void skip_without_exit_statuses(void)
{
    if (!kernel_keeps_exit_statuses()) {
        SKIP("this kernel keeps no exit status for a pidfd, as Linux 6.15 does");
    }
}

/* A test goes on as long as the watcher wins its races. */
static inline void skip_if_an_exit_status_was_missed(void)
{
    glob_t found = {0};
    bool has_unknown_end = glob("{.,dumps}/*Z-unknown.*", GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    if (has_unknown_end) {
        skip_without_exit_statuses();
    }
}

#endif
