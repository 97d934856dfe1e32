#include "recorder/os/thread_state.h"

#include "recorder/os/small_file.h"
#include "recorder/text/print.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <signal.h>

#define NS_PER_CLOCK_TICK 10000000 /* USER_HZ is 100 on both processors */

enum {
    STATUS_BYTES = 4096,
    STAT_BYTES = 256, /* as far as the fields that are read here */
    FIELDS_FROM_STATE_TO_USER_TIME = 11
};

/* The file has "running"; or the call's number, its arguments, and the stack and instruction
 * pointers; or outside a call, -1 and those two. */
int flr_read_kernel_entry(const struct flr_task *task, struct flr_kernel_entry *entry)
{
    char text[256];
    int error = flr_read_small_file(task->folder, "syscall", text, sizeof text);
    if (error != 0 || text[0] == 'r') {
        return error != 0 ? error : EBUSY;
    }
    const char *at = text;
    uint64_t words[FLR_SYSTEM_CALL_ARGUMENTS + 2] = {0};
    size_t count = 0;
    *entry = (struct flr_kernel_entry){.number = (int64_t)flr_take_number(&at)};
    while (count < sizeof words / sizeof *words && (at = strstr(at, " 0x")) != NULL) {
        at += strlen(" 0x");
        words[count++] = flr_take_hex(&at);
    }
    if (count < 2) {
        return ENODATA;
    }
    memcpy(entry->arguments, words, (count - 2) * sizeof *words);
    entry->stack_pointer = words[count - 2];
    entry->program_counter = words[count - 1];
    return 0;
}

/* The line is "ID (NAME) STATE ...", and a name may have any bytes. Returns where the state is. */
static const char *read_stat(const struct flr_task *task, char text[STAT_BYTES])
{
    flr_read_small_file(task->folder, "stat", text, STAT_BYTES);
    const char *end = strrchr(text, ')');
    return end && end[1] == ' ' && strchr(text, '(') ? end + strlen(") ") : NULL;
}

char flr_read_name_and_state(const struct flr_task *task, char *name, size_t size)
{
    char text[STAT_BYTES];
    const char *state = read_stat(task, text);
    if (!state) {
        return 0;
    }
    const char *start = strchr(text, '(') + 1;
    memset(name, 0, size);
    memcpy(name, start, flr_min((size_t)(state - strlen(") ") - start), size - 1));
    return *state;
}

/* Returns where the user time is, which the system time follows; or NULL. */
static const char *read_times(const struct flr_task *task, char text[STAT_BYTES])
{
    const char *at = read_stat(task, text);
    for (int field = 0; at && field < FIELDS_FROM_STATE_TO_USER_TIME; field++) {
        at = strchr(at + 1, ' ');
    }
    return at;
}

uint64_t flr_user_ticks(const struct flr_task *task)
{
    char text[STAT_BYTES];
    const char *at = read_times(task, text);
    return at ? flr_take_number(&at) : FLR_NO_NUMBER;
}

/* Some kernels have no `schedstat`, or only zeros in it. */
bool flr_read_cpu_time(const struct flr_task *task, uint64_t *cpu_ns)
{
    uint64_t exact_ns = flr_read_number(task->folder, "schedstat");
    if (exact_ns != 0 && exact_ns != FLR_NO_NUMBER) {
        *cpu_ns = exact_ns;
        return true;
    }
    char text[STAT_BYTES];
    const char *at = read_times(task, text);
    if (at) {
        uint64_t user_ticks = flr_take_number(&at);
        *cpu_ns = (user_ticks + flr_take_number(&at)) * NS_PER_CLOCK_TICK;
    }
    return at != NULL;
}

uint64_t flr_times_blocked(const struct flr_task *task)
{
    char status[STATUS_BYTES];
    flr_read_small_file(task->folder, "status", status, sizeof status);
    return flr_number_after(status, "\nvoluntary_ctxt_switches:");
}

uint64_t flr_innermost_thread_id(const struct flr_task *task)
{
    char status[STATUS_BYTES];
    flr_read_small_file(task->folder, "status", status, sizeof status);
    const char *at = strstr(status, "\nNSpid:");
    uint64_t innermost = FLR_NO_NUMBER;
    at = at ? at + strlen("\nNSpid:") : "";
    for (uint64_t id; (id = flr_take_number(&at)) != FLR_NO_NUMBER;) {
        innermost = id;
    }
    return innermost;
}

uint64_t flr_filters_in_status(const char *status)
{
    uint64_t mode = flr_number_after(status, "\nSeccomp:");
    uint64_t filters = flr_number_after(status, "\nSeccomp_filters:");
    if (mode == FLR_NO_NUMBER) {
        /* A kernel without seccomp has no such line. Otherwise the text was cut. */
        return strstr(status, "\nCpus_allowed") ? 0 : FLR_NO_NUMBER;
    }
    return mode == 0 ? 0 : flr_max(filters != FLR_NO_NUMBER ? filters : 0, 1);
}

uint64_t flr_seccomp_filters_of(const struct flr_task *task)
{
    char status[STATUS_BYTES];
    flr_read_small_file(task->folder, "status", status, sizeof status);
    return flr_filters_in_status(status);
}

uint64_t flr_own_seccomp_filters(void)
{
    return flr_seccomp_filters_of(&(struct flr_task){"/proc/thread-self"});
}

uintptr_t flr_sleeping_stack_pointer(const struct flr_task *task)
{
    struct flr_kernel_entry entry;
    return flr_read_kernel_entry(task, &entry) == 0 && entry.number != FLR_NO_SYSTEM_CALL
               ? entry.stack_pointer
               : 0;
}

/* One bit for each signal. `otherwise` is for a set that is missing. */
static uint64_t signals_at(const char *status, const char *key, uint64_t otherwise)
{
    const char *set = strstr(status, key);
    if (!set) {
        return otherwise;
    }
    set += strlen(key);
    return flr_take_hex(&set);
}

uint64_t flr_blocked_signals_in_status(const char *status)
{
    return signals_at(status, "\nSigBlk:\t", FLR_NO_NUMBER);
}

static uint64_t bit_of(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

bool flr_is_unblocked_in(const struct flr_task *task, int signal)
{
    char status[STATUS_BYTES];
    flr_read_small_file(task->folder, "status", status, sizeof status);
    return !(flr_blocked_signals_in_status(status) & bit_of(signal));
}

bool flr_is_ignored_in(const struct flr_task *task, int signal)
{
    char status[STATUS_BYTES];
    flr_read_small_file(task->folder, "status", status, sizeof status);
    uint64_t by_default = bit_of(SIGCHLD) | bit_of(SIGCONT) | bit_of(SIGURG) | bit_of(SIGWINCH);
    return bit_of(signal) & (signals_at(status, "\nSigIgn:\t", 0) |
                             (by_default & ~signals_at(status, "\nSigCgt:\t", UINT64_MAX)));
}

bool flr_has_pending_signal(const struct flr_task *task)
{
    char status[STATUS_BYTES];
    flr_read_small_file(task->folder, "status", status, sizeof status);
    return (signals_at(status, "\nSigPnd:\t", 0) | signals_at(status, "\nShdPnd:\t", 0)) &
           ~flr_blocked_signals_in_status(status);
}
