/* thread_state.h: what /proc shows of a thread, without disturbing it.
 * Context: async-signal-safe; may change errno. */
#ifndef FLR_OS_THREAD_STATE_H
#define FLR_OS_THREAD_STATE_H

#include "recorder/os/tasks.h"

#define FLR_SYSTEM_CALL_ARGUMENTS 6
#define FLR_NO_SYSTEM_CALL (-1)

/* Where a thread that is not running entered the kernel. */
struct flr_kernel_entry {
    int64_t number; /* of the system call, or FLR_NO_SYSTEM_CALL for a fault or an interrupt */
    uint64_t arguments[FLR_SYSTEM_CALL_ARGUMENTS];
    uint64_t stack_pointer;
    uint64_t program_counter;
};

/* Returns 0, EBUSY if the thread is running, or another errno value. */
int flr_read_kernel_entry(const struct flr_task *task, struct flr_kernel_entry *entry);

/* Returns the letter that ps shows, or 0 if it is unknown. `name` is then left as it is. */
char flr_read_name_and_state(const struct flr_task *task, char *name, size_t size);

/* False, with errno set, if it is unknown. That of a thread which is running lags by up to a tick.
 */
bool flr_read_cpu_time(const struct flr_task *task, uint64_t *cpu_ns);

/* The time that it has spent in its own code, in hundredths of a second; or FLR_NO_NUMBER. */
uint64_t flr_user_ticks(const struct flr_task *task);

/* How often it has given up its CPU of its own accord, or FLR_NO_NUMBER. */
uint64_t flr_times_blocked(const struct flr_task *task);

/* The id that the thread's own pid namespace has for it, or FLR_NO_NUMBER. */
uint64_t flr_innermost_thread_id(const struct flr_task *task);

/* How many seccomp filters a thread has, by the text of its file `status`. Before Linux 5.9 that
 * only tells none from some. */
uint64_t flr_filters_in_status(const char *status);

/* The same for a thread, and for the calling one; or FLR_NO_NUMBER. */
uint64_t flr_seccomp_filters_of(const struct flr_task *task);
uint64_t flr_own_seccomp_filters(void);

/* The stack pointer of a thread that sleeps in a system call. Otherwise, or if unknown, 0. */
uintptr_t flr_sleeping_stack_pointer(const struct flr_task *task);

/* One bit for each signal, by the text of a thread's file `status`. FLR_NO_NUMBER, which no thread
 * can block, if that does not say. */
uint64_t flr_blocked_signals_in_status(const char *status);

/* False also if it is unknown. */
bool flr_is_unblocked_in(const struct flr_task *task, int signal);
bool flr_is_ignored_in(const struct flr_task *task, int signal);
bool flr_has_pending_signal(const struct flr_task *task); /* that it does not block */

#endif
