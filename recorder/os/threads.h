/* threads.h: the recorder's own threads. They must not keep the process alive: one whose main
 * thread calls pthread_exit ends with its last thread, and ours must not count. */
#ifndef FLR_OS_THREADS_H
#define FLR_OS_THREADS_H

#include "runtime/base/shortfall.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

/* At most one thread has each role. */
enum flr_role {
    FLR_ROLE_DRAIN,
    FLR_ROLE_REQUESTS,
    FLR_ROLE_WRITE,
    FLR_ROLE_STREAM,
    FLR_ROLE_RECOVER,
    FLR_ROLE_MONITOR,
    FLR_ROLE_COLLECT,
    FLR_ROLES
};

/* Where the threads started from now on run. An empty set leaves that to the thread that starts
 * them. Both arguments outlast them. */
void flr_place_own_threads(const cpu_set_t *cpus, struct flr_shortfalls *shortfalls);

/* Starts a thread that takes none of the host's signals. Returns 0 or an errno value. */
int flr_start_own_thread(pthread_t *thread, enum flr_role role, void *(*run)(void *),
                         void *argument);

/* Waits for its end, unless it is the caller: a thread of ours may be the one that calls exit. */
void flr_join_own_thread(pthread_t thread);

/* From now on flr_start_own_thread fails, with EPERM. */
void flr_forbid_own_threads(void);
bool flr_may_start_own_threads(void);

/* Before a fork. A thread that is starting may be inside the host's allocator,
 * and not every allocator survives a fork then; ASan's does not. */
void flr_await_own_threads(void);

/* The kernel still counts a thread for a moment after it has been joined. */
void flr_await_end_of_own_threads(void);

/* Work of ours on one of the host's threads, which no signal or cancellation may cut short.
 * Async-signal-safe. */
struct flr_blocked_signals {
    sigset_t mask;
    int cancel_state;
};

/* A default action ends all threads at once, but a handler waits until the thread that the kernel
 * chose has a CPU. This has the calling thread take such a signal, so that it does not end the
 * process otherwise first. */
void flr_take_pending_signals(void);

void flr_block_signals(struct flr_blocked_signals *blocked);
void flr_restore_signals(const struct flr_blocked_signals *blocked);

/* What a public call that blocks must leave as it was. Between these, cancellation is off. */
struct flr_caller_state {
    int saved_errno;
    int cancel_state;
};

struct flr_caller_state flr_caller_save(void);
void flr_caller_restore(struct flr_caller_state caller);

/* Whether the calling thread is one of the recorder's. Async-signal-safe. */
bool flr_is_own_thread(void);

/* Rings `doorbell` when the calling thread ends. Until then the host surely has a thread. If /proc
 * is then missing, nothing can tell when its last one ends, so that thread calls `without_proc`
 * first. */
void flr_last_thread_watch(flr_doorbell *doorbell, void (*without_proc)(void));
void flr_last_thread_unwatch(void);

bool flr_watched_thread_has_ended(void);

/* Whether no thread is left but the recorder's. */
bool flr_host_threads_are_gone(void);

/* Then: calls exit as the host's last thread would have, on a new one whose stack has the usual
 * size. */
void flr_exit_for_host(void);

/* Whether the caller is known to be the process's one thread. */
bool flr_is_only_thread(void);

#endif
