#include "recorder/watcher/ending.h"

#include "recorder/os/signals.h"
#include "recorder/os/tasks.h"
#include "recorder/output/recovery/region_info.h"
#include "recorder/watcher/draining.h"
#include "recorder/watcher/faults.h"
#include "recorder/watcher/guard.h"
#include "recorder/watcher/kernel.h"
#include "recorder/watcher/oom.h"
#include "recorder/watcher/strays.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WAIT_CHANNEL_FIELD = 35,
    EXIT_CODE_FIELD = 52,
    SETTLING_SECONDS = 5,
    /* Of dead processes whose dumps are still to be written: */
    MOST_ALIKE = 32, /* unless KEEP is more */
    MOST_WAITING = 1024
};

static bool read_reaped(int pidfd, int *status)
{
    struct flr_pidfd_info info = {.mask = FLR_PIDFD_INFO_EXIT};
    bool is_known = ioctl(pidfd, FLR_PIDFD_GET_INFO, &info) == 0 && info.mask & FLR_PIDFD_INFO_EXIT;
    *status = info.status;
    return is_known;
}

/* To one who may not trace the process, both fields read 0. */
static bool read_zombie(uint32_t pid, int pidfd, int *status)
{
    char folder[32];
    char text[2048];
    snprintf(folder, sizeof folder, "/proc/%u", pid);
    flr_read_small_file(folder, "stat", text, sizeof text);
    const char *at = strrchr(text, ')');
    if (!at || strncmp(at, ") Z", 3) != 0 || !flr_own_tasks()) {
        return false;
    }
    bool is_shown = false;
    uint64_t number = FLR_NO_NUMBER;
    for (int field = 3; field <= EXIT_CODE_FIELD; field++) {
        if (!(at = strchr(at, ' '))) {
            return false;
        }
        at++;
        number = flr_take_number(&(const char *){at});
        is_shown |= (field == WAIT_CHANNEL_FIELD || field == EXIT_CODE_FIELD) && number != 0;
    }
    *status = (int)number;
    /* Once it is reaped, the pid may be another's. */
    return is_shown &&
           (syscall(FLR_SYS_PIDFD_SEND_SIGNAL, pidfd, 0, NULL, 0) == 0 || errno != ESRCH);
}

void flr_set_end(struct flr_end *end, int status)
{
    end->signal = WIFSIGNALED(status) && WTERMSIG(status) < NSIG ? WTERMSIG(status) : 0;
    end->has_status = WIFEXITED(status);
    end->status = end->has_status ? WEXITSTATUS(status) : 0;
}

bool flr_read_end(uint32_t pid, int pidfd, struct flr_end *end)
{
    int status = 0;
    bool is_known = read_reaped(pidfd, &status) || read_zombie(pid, pidfd, &status) ||
                    read_reaped(pidfd, &status);
    if (is_known) {
        flr_set_end(end, status);
    }
    return is_known;
}

static int fault_of(const struct flr_process *process)
{
    int signal = (int)FLR_PEEK(&flr_region_of(process)->header->fault.signal);
    return flr_is_crash_signal(signal) ? signal : 0;
}

bool flr_end_is_failure(const struct flr_process *process)
{
    const struct flr_end *end = &process->end;
    if (fault_of(process) != 0) {
        return true;
    }
    if (end->has_status) {
        return end->status != 0 && process->is_owner &&
               process->recording.settings.exit_dump[0] == '\0';
    }
    return !flr_is_ordinary_end(end->signal);
}

static bool is_unknown(const struct flr_process *process)
{
    return process->end.signal == 0 && !process->end.has_status;
}

/* A handler of the program's may report a fault, which has its dump, and then end the process in a
 * way of its own. A process in a sandbox marks its region in the same way when it exits. */
static bool has_left_evidence(const struct flr_process *process)
{
    bool has_crash_dump =
        process->has_threads || FLR_PEEK(&process->recording.watch->fault.dump_inode) != 0;
    return atomic_load(&process->recording.watch->is_finished) ||
           (FLR_PEEK(&flr_region_of(process)->header->dumped_ns) != 0 &&
            (process->end.signal != SIGKILL || flr_region_ends_with_dump(flr_region_of(process))) &&
            (has_crash_dump || is_unknown(process)));
}

static bool is_crash(const struct flr_process *process)
{
    return fault_of(process) != 0 || flr_is_crash_signal(process->end.signal);
}

/* Whether KEEP could remove the one's dump for the other's. */
static bool waits_alike(const struct flr_process *one, const struct flr_process *other)
{
    return one->needs_dump && is_crash(one) == is_crash(other) &&
           is_unknown(one) == is_unknown(other) && strcmp(one->alias, other->alias) == 0 &&
           strcmp(flr_region_of(one)->identity.program, flr_region_of(other)->identity.program) ==
               0;
}

/* Workers can die faster than dumps are written, and KEEP would remove most of those again. So the
 * oldest that waits goes without, but for the very first, which shows how the trouble began. */
static void bound_backlog(const struct flr_process *newest)
{
    uint32_t waiting = 0;
    uint32_t alike = 0;
    FLR_FOR_EACH_PROCESS (process) {
        waiting += process->needs_dump;
        alike += waits_alike(process, newest);
    }
    bool has_too_many_alike = alike > flr_max(MOST_ALIKE, newest->recording.settings.keep_dumps);
    bool is_over = has_too_many_alike || waiting > MOST_WAITING;
    bool is_first = true;
    FLR_FOR_EACH_PROCESS (process) {
        if (is_over && (has_too_many_alike ? waits_alike(process, newest) : process->needs_dump)) {
            if (!is_first && !process->is_owner && atomic_exchange(&process->needs_dump, false)) {
                flr_process_unlink(process);
                is_over = false;
            }
            is_first = false;
        }
    }
}

void flr_process_conclude(struct flr_process *process, const struct flr_end *end_or_null)
{
    if (!atomic_compare_exchange_strong(&process->stage, &(enum flr_stage){FLR_RUNNING},
                                        FLR_CONCLUDING)) {
        return;
    }
    struct flr_end *end = &process->end;
    process->recording.readable_pid = 0;
    if (end_or_null) {
        *end = *end_or_null;
        if (end->signal == 0 && !end->has_status) {
            int noted = FLR_PEEK(&flr_region_of(process)->header->end);
            end->signal = noted < NSIG ? noted : 0;
        }
        if (end->signal == SIGKILL || is_unknown(process)) {
            flr_suspect_strays();
        }
        end->is_oom_kill = end->signal == SIGKILL && flr_oom_explains_kill(process->oom_mark);
        if (FLR_PEEK(&process->recording.watch->fault.written_ns) != 0) {
            flr_work_guarded(flr_settle_fault_by_end, process, SETTLING_SECONDS);
        }
        process->needs_dump =
            !has_left_evidence(process) &&
            (flr_end_is_failure(process) || process->recording.settings.exit_dump[0] != '\0');
    }
    if (process->needs_dump) {
        bound_backlog(process);
    } else {
        flr_process_unlink(process);
    }
    process->stage = FLR_ENDED;
    flr_draining_wake();
}

struct flr_dump_cause flr_cause_of_end(const struct flr_process *process, char *name)
{
    const struct flr_end *end = &process->end;
    const struct flr_last_fault *fault = &flr_region_of(process)->header->fault;
    struct flr_dump_cause cause = {.name = "unknown",
                                   .time_ns = process->has_our_clock ? end->time_ns : 0,
                                   .signal = fault_of(process),
                                   .has_died = true};
    if (cause.signal != 0) {
        cause.thread = FLR_PEEK(&fault->thread);
        cause.time_ns = flr_min(FLR_PEEK(&fault->time_ns), INT64_MAX);
    } else if (flr_is_crash_signal(end->signal)) {
        cause.signal = end->signal;
    }
    if (cause.signal != 0) {
        cause.name = "crash";
        cause.signal_name = flr_signal_name(cause.signal, name);
    } else if (end->signal != 0) {
        cause.name = "killed";
        cause.stop_signal = end->signal;
        cause.is_oom_kill = end->is_oom_kill;
    } else if (end->has_status) {
        cause.name = "exit";
        cause.has_exit_status = true;
        cause.exit_status = end->status;
    }
    return cause;
}
