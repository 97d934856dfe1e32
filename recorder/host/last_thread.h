/* last_thread.h: keeps the recorder's threads from keeping the process alive. A process whose main
 * thread calls pthread_exit ends with its last thread, and ours must not count. */
#ifndef FLR_HOST_LAST_THREAD_H
#define FLR_HOST_LAST_THREAD_H

#include "runtime/system.h"

/* Rings `doorbell` when the calling thread ends. Until then the host surely has a thread. */
void flr_last_thread_watch(flr_doorbell *doorbell);
void flr_last_thread_unwatch(void);

bool flr_watched_thread_has_ended(void);

/* Whether no thread is left but the recorder's two. */
bool flr_host_threads_are_gone(void);

#endif
