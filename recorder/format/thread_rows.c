#include "recorder/format/thread_rows.h"

#include "recorder/text/print.h"
#include "runtime/base/system.h"

#define MAX_TEXT_BYTES 2048
#define SPELLING(name, spelling) spelling,

const char *const flr_thread_state_names[FLR_THREAD_STATE_COUNT] = {FLR_THREAD_STATES(SPELLING)};
const char *const flr_wait_kind_names[FLR_WAIT_KIND_COUNT] = {FLR_WAIT_KINDS(SPELLING)};
const char *const flr_sweep_limit_names[FLR_SWEEP_LIMIT_COUNT] = {FLR_SWEEP_LIMITS(SPELLING)};
const char *const flr_resource_names[FLR_RESOURCE_COUNT] = {FLR_RESOURCES(SPELLING)};

bool flr_wait_writes(const struct flr_wait *wait)
{
    return wait->is_for_writing ||
           (wait->call.length != 0 && (memmem(wait->call.bytes, wait->call.length, "write", 5) ||
                                       memmem(wait->call.bytes, wait->call.length, "send", 4)));
}

const char *flr_sweep_limit_text(enum flr_sweep_limit limit)
{
    static const char *const texts[FLR_SWEEP_LIMIT_COUNT] = {
        [FLR_SWEEP_LIMIT_NONE] = "",
        [FLR_SWEEP_LIMIT_NO_PROC] = "/proc does not show the process's threads. Mount it in the "
                                    "process's root and pid namespace",
        [FLR_SWEEP_LIMIT_NOT_DUMPABLE] =
            "the process may not read its own blocked threads, as after setuid. Run `flightrec "
            "dump PID` as root, or have it call prctl(PR_SET_DUMPABLE, 1)",
        [FLR_SWEEP_LIMIT_NOT_PERMITTED] = "this user may not look into the process. Run as root, "
                                          "or with CAP_SYS_PTRACE",
        [FLR_SWEEP_LIMIT_YAMA] = "kernel.yama.ptrace_scope forbids a look into the process. Run "
                                 "with CAP_SYS_PTRACE, or set it to 0",
        [FLR_SWEEP_LIMIT_SECCOMP] =
            "the process installed a seccomp filter while it was recorded, "
            "so it no longer looks at its threads. `flightrec dump PID` can",
        [FLR_SWEEP_LIMIT_NOT_SAMPLED] =
            "a running thread could not be sampled. Allow perf events (kernel.perf_event_paranoid "
            "at most 2, and no seccomp filter), or on x86-64 use `flightrec dump PID`. "
            "A linked program can also leave SIGURG unused and unblocked",
        [FLR_SWEEP_LIMIT_NO_TIME] = "the thread did not hold still, or got no CPU, in the time "
                                    "that the look had",
        [FLR_SWEEP_LIMIT_NO_ROOM] = "there was no memory, or no free descriptor, for more stacks"};
    return texts[limit];
}

static void put_flag(struct flr_bytes *extra, const char *key, bool value)
{
    if (value) {
        flr_print(extra, ",\"%s\":true", key);
    }
}

static void put_text(struct flr_bytes *extra, const char *key, struct flr_text text)
{
    if (text.length != 0) {
        flr_print(extra, ",\"%s\":", key);
        flr_put_json_text(extra, text, MAX_TEXT_BYTES);
    }
}

static void put_word(struct flr_bytes *extra, const char *key, const char *word)
{
    if (*word != '\0') {
        flr_put_json_member(extra, key, word);
    }
}

struct flr_text flr_put_stack_row(struct flr_bytes *extra, const struct flr_stack_row *row)
{
    flr_print(extra, "\"stack\":{\"id\":%lu,\"frames\":[", row->id);
    for (uint32_t index = 0; index < row->count; index++) {
        flr_print(extra, "%s\"0x%lx\"", index != 0 ? "," : "", row->frames[index]);
    }
    FLR_PUT_LITERAL(extra, "],\"exact\":[");
    const char *comma = "";
    for (uint32_t index = 0; index < row->count; index++) {
        if (flr_stack_row_is_exact(row, index)) {
            flr_print(extra, "%s%u", comma, index);
            comma = ",";
        }
    }
    flr_put_byte(extra, ']');
    if (row->guessed_from < row->count) {
        flr_print(extra, ",\"guessed_from\":%u", row->guessed_from);
    }
    if (row->left_out != 0) {
        flr_print(extra, ",\"left_out\":%u,\"left_out_at\":%u", row->left_out, row->left_out_at);
    }
    flr_print(extra, ",\"whole\":%s}", row->whole ? "true" : "false");
    return (struct flr_text)FLR_TEXT("flightrec: a stack");
}

static void put_wait(struct flr_bytes *extra, const struct flr_wait *wait)
{
    put_flag(extra, "is_private", wait->is_private);
    put_flag(extra, "is_for_writing", wait->is_for_writing);
    put_text(extra, "call", wait->call);
    put_word(extra, "on", flr_wait_kind_names[wait->on]);
    if (wait->descriptor >= 0) {
        flr_print(extra, ",\"descriptor\":%d", wait->descriptor);
    }
    put_text(extra, "path", wait->path);
    put_text(extra, "protocol", wait->protocol);
    put_text(extra, "local", wait->local);
    put_text(extra, "peer", wait->peer);
    if (wait->address != 0) {
        flr_print(extra, ",\"address\":\"0x%lx\"", wait->address);
    }
    flr_put_json_nonzero(extra, "owner", wait->owner);
    flr_put_json_nonzero(extra, "holders", wait->holders);
    flr_put_json_nonzero(extra, "timeout_ns", wait->timeout_ns);
    flr_put_json_nonzero(extra, "deadline_ns", wait->deadline_ns);
}

static void put_thread(struct flr_bytes *extra, const struct flr_thread_row *row)
{
    flr_print(extra, "\"thread\":%u", row->thread);
    put_text(extra, "name", row->name);
    put_word(extra, "state", flr_thread_state_names[row->state]);
    put_flag(extra, "past", row->past);
    flr_put_json_nonzero(extra, "earliest_ns", row->earliest_ns);
    flr_put_json_nonzero(extra, "since_ns", row->since_ns);
    flr_put_json_nonzero(extra, "taken_ns", row->taken_ns);
    flr_put_json_nonzero(extra, "seen_ns", row->seen_ns);
    flr_put_json_nonzero(extra, "ended_ns", row->ended_ns);
    flr_put_json_nonzero(extra, "stack", row->stack);
    put_word(extra, "missing", flr_sweep_limit_names[row->missing]);
    put_wait(extra, &row->wait);
}

struct flr_text flr_put_thread_row(struct flr_bytes *extra, const struct flr_thread_row *row)
{
    FLR_PUT_LITERAL(extra, "\"thread_state\":{");
    put_thread(extra, row);
    flr_put_byte(extra, '}');
    return (struct flr_text)FLR_TEXT("flightrec: where a thread was");
}

struct flr_text flr_put_process_row(struct flr_bytes *extra, const struct flr_process_row *row)
{
    flr_print(extra, "\"other_process\":{\"pid\":%u,", row->pid);
    put_thread(extra, &row->thread);
    flr_put_json_nonzero(extra, "threads", row->threads);
    put_flag(extra, "is_child", row->is_child);
    put_text(extra, "locked", row->locked);
    flr_put_byte(extra, '}');
    return (struct flr_text)FLR_TEXT("flightrec: what another process was doing");
}

struct flr_text flr_put_usage_row(struct flr_bytes *extra, const struct flr_usage_row *row)
{
    FLR_PUT_LITERAL(extra, "\"usage\":{\"resident\":[");
    for (uint64_t index = 0; index < row->resident_count; index++) {
        flr_print(extra, "%s[%lu,%lu]", index != 0 ? "," : "",
                  flr_min(row->resident[index].time_ns, INT64_MAX),
                  flr_min(row->resident[index].bytes, INT64_MAX));
    }
    flr_put_byte(extra, ']');
    flr_put_json_nonzero(extra, "time_ns", row->time_ns);
    for (int resource = 0; resource < FLR_RESOURCE_COUNT; resource++) {
        const struct flr_use *use = &row->uses[resource];
        if (use->used != 0) {
            flr_print(extra, ",\"%s\":{\"used\":%lu", flr_resource_names[resource],
                      flr_min(use->used, INT64_MAX));
            flr_put_json_nonzero(extra, "limit", use->limit);
            flr_put_json_nonzero(extra, "peak", use->peak);
            flr_put_json_nonzero(extra, "peak_ns", use->peak_ns);
            flr_put_byte(extra, '}');
        }
    }
    flr_put_byte(extra, '}');
    return (struct flr_text)FLR_TEXT("flightrec: the use of resources");
}

struct flr_text flr_put_sweep_row(struct flr_bytes *extra, const struct flr_sweep_row *row)
{
    flr_print(extra, "\"sweep\":{\"threads\":%u", row->threads);
    flr_put_json_nonzero(extra, "time_ns", row->time_ns);
    flr_put_json_nonzero(extra, "threads_left_out", row->threads_left_out);
    flr_put_json_nonzero(extra, "stalls_left_out", row->stalls_left_out);
    put_word(extra, "missing", flr_sweep_limit_names[row->missing]);
    put_word(extra, "reason", flr_sweep_limit_text(row->missing));
    flr_put_byte(extra, '}');
    return (struct flr_text)FLR_TEXT("flightrec: the sweep of the threads");
}
