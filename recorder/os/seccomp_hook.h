/* seccomp_hook.h: tells a linked recorder that the program is about to install a seccomp filter,
 * after which any system call of ours on that thread may kill it. */
#ifndef FLR_OS_SECCOMP_HOOK_H
#define FLR_OS_SECCOMP_HOOK_H

#include <stdbool.h>

/* Redirects prctl and syscall, which libseccomp uses too. False if it cannot. For a constructor.
 * `before_filter` must keep errno. */
bool flr_hook_seccomp(void (*before_filter)(void));

#endif
