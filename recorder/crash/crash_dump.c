#include "recorder/crash/crash_dump.h"

#include "recorder/crash/abort_reason.h"
#include "recorder/crash/backtrace.h"
#include "recorder/crash/evidence.h"
#include "recorder/crash/guard.h"
#include "recorder/crash/other_threads.h"
#include "recorder/crash/outcome.h"
#include "recorder/crash/parking.h"
#include "recorder/drain/drainer.h"
#include "recorder/options/preload_mode.h"
#include "recorder/os/memory.h"
#include "recorder/os/say.h"
#include "recorder/os/signals.h"
#include "recorder/output/dump/dump.h"
#include "recorder/region/sender.h"
#include "recorder/region/words_area.h"
#include "recorder/snapshot/word_rows.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Shares of the deadline. What the dump can do without gets little, and the last is kept for
 * closing the file. */
#define OPTIONAL_STEP_NS (FLR_CRASH_DEADLINE_NS / 10)
#define CLOSING_NS (FLR_CRASH_DEADLINE_NS / 10)

static void *memory;
static size_t memory_bytes;

/* What the guarded steps share. */
static struct {
    const struct flr_fault *fault;
    int guard_signal;
    bool may_survive;
    struct flr_dump_job *job;
    struct flr_call_stack backtrace;
    struct flr_text evidence;
    struct flr_sweep *sweep; /* or NULL */
    size_t modules_offset;   /* of their rows in the snapshot */
} crash;

/* The sweep's memory follows the dump's. */
static size_t sweep_offset(const struct flr_recording *recording)
{
    return flr_round_up(flr_dump_memory_bytes(recording), 64 * FLR_KIB);
}

static size_t needed_bytes(const struct flr_recording *recording)
{
    return sweep_offset(recording) + flr_own_sweep_bytes();
}

static bool map_memory(size_t bytes)
{
    flr_crash_dump_unprepare();
    memory = flr_map_inaccessible(bytes);
    memory_bytes = bytes;
    if (memory) {
        madvise(memory, bytes, MADV_DONTDUMP);
    }
    return memory != NULL;
}

/* Otherwise one page holds a place, for a process that has all the mappings that it may have. */
int flr_crash_dump_prepare(const struct flr_recording *recording)
{
    return map_memory(recording->reserves_crash_memory ? needed_bytes(recording) : 1) ? 0 : ENOMEM;
}

static bool take_memory(const struct flr_recording *recording)
{
    size_t bytes = needed_bytes(recording);
    return ((memory && memory_bytes == bytes) || map_memory(bytes)) &&
           flr_make_accessible(memory, bytes);
}

void flr_crash_dump_unprepare(void)
{
    if (memory) {
        munmap(memory, memory_bytes);
    }
    memory = NULL;
}

static void take_snapshot(void *job)
{
    flr_dump_take_snapshot(job);
}

static void list_modules(void *job)
{
    flr_dump_list_modules(job);
}

static bool keeps_stderr(const struct flr_recording *recording)
{
    return FLR_PEEK(&recording->backing.region.header->keeps_stderr) != 0;
}

static void write_file(void *argument)
{
    struct flr_dump_job *job = argument;
    const struct flr_bytes *image = &job->snapshot.image;
    size_t note = image->used;
    flr_backtrace_note(&crash.backtrace, crash.fault, crash.evidence, crash.may_survive,
                       &job->history.modules, &job->snapshot);
    /* A frame in a module that the region does not list yet would have no name. */
    struct flr_metadata_area *metadata_area = job->recording->backing.region.metadata_area;
    bool adds_modules =
        job->history.tells_more && image->used - crash.modules_offset <= FLR_BOARD_BYTES;
    size_t from = adds_modules ? crash.modules_offset : note;
    flr_metadata_area_post(metadata_area, FLR_BOARD_CRASH, image->data + from, image->used - from);
    flr_sweep_note(crash.sweep, &job->snapshot);
    if (crash.sweep) {
        flr_sweep_note_own_script(crash.sweep, &job->history.modules, &job->snapshot);
    }
    if (crash.may_survive && keeps_stderr(job->recording)) {
        flr_note_room_for_later_lines(&job->snapshot);
    }
    flr_dump_write(job);
}

static void tell_where_events_stay(const struct flr_backing *backing)
{
    if (flr_backing_has_file(backing)) {
        flr_say("the crash's events stay in %s", backing->path);
    }
}

static void finish(void *argument)
{
    struct flr_dump_job *job = argument;
    if (flr_dump_finish(job) != 0) {
        tell_where_events_stay(&job->recording->backing);
    }
}

static void run_step(void (*step)(void *), uint64_t deadline_ns)
{
    if (crash.job->error == 0) {
        int error = flr_guard_run(step, crash.job, crash.guard_signal, deadline_ns);
        crash.job->error = error != 0 ? error : crash.job->error;
    }
}

static void complete_dump(uint64_t deadline_ns)
{
    int signal = crash.guard_signal;
    if (crash.job->error == 0) {
        crash.modules_offset = crash.job->snapshot.image.used;
        flr_guard_run(list_modules, crash.job, signal, flr_monotonic_ns() + OPTIONAL_STEP_NS);
        /* The kernel's list. The loader's own is in the heap, which the crash may have hit. */
        const struct flr_modules *modules = &crash.job->history.modules;
        modules = modules->error == 0 && modules->count > 0 ? modules : NULL;
        flr_backtrace_take(&crash.backtrace, crash.fault, modules, signal,
                           flr_monotonic_ns() + OPTIONAL_STEP_NS);
        crash.evidence = flr_gather_evidence(crash.fault, modules, signal,
                                             flr_monotonic_ns() + OPTIONAL_STEP_NS);
    }
    run_step(write_file, deadline_ns - CLOSING_NS);
    flr_guard_run(finish, crash.job, signal, flr_monotonic_ns() + CLOSING_NS);
}

static bool can_be_removed(const char *path)
{
    struct stat status;
    return lstat(path, &status) != 0 || S_ISREG(status.st_mode);
}

static void erase_fault_from_region(const struct flr_region *region)
{
    FLR_POKE(&region->header->fault.signal, 0);
    flr_sender_note(region, NULL);
    flr_post_abort_reason(region, NULL);
    flr_metadata_area_post(region->metadata_area, FLR_BOARD_CRASH, "", 0);
}

bool flr_crash_dump_retract(const struct flr_recording *recording,
                            const struct flr_crash_files *files)
{
    erase_fault_from_region(&recording->backing.region);
    if (files->output == FLR_OUTPUT_WRITTEN && can_be_removed(recording->settings.exit_dump)) {
        unlink(recording->settings.exit_dump);
    }
    return files->path[0] != '\0' && unlink(files->path) == 0;
}

/* Starts a job, and takes its snapshot. */
static void begin_dump(const struct flr_recording *recording, struct flr_dump_target target,
                       uint64_t deadline_ns)
{
    static char name[FLR_SIGNAL_NAME_BYTES];
    const struct flr_fault *fault = crash.fault;
    struct flr_dump_cause cause = {.name = "crash",
                                   .time_ns = fault->time_ns,
                                   .thread = fault->thread,
                                   .signal = fault->signal,
                                   .signal_name = flr_signal_name(fault->signal, name)};
    crash.job = flr_dump_begin(memory, recording, &cause, target);
    run_step(take_snapshot, deadline_ns - CLOSING_NS);
}

static void look_at_threads(const struct flr_recording *recording, struct flr_crash_prompt prompt)
{
    crash.sweep = flr_crash_look_at_threads((uint8_t *)memory + sweep_offset(recording),
                                            &recording->backing.region, crash.fault, prompt);
}

static void write_output(const struct flr_recording *recording, struct flr_crash_files *files,
                         uint64_t deadline_ns)
{
    begin_dump(recording, (struct flr_dump_target){.path = recording->settings.exit_dump},
               deadline_ns);
    complete_dump(deadline_ns);
    files->output = crash.job->has_file ? FLR_OUTPUT_WRITTEN : FLR_OUTPUT_NONE;
}

static bool may_survive(struct flr_crash_prompt prompt)
{
    return !prompt.is_final || prompt.is_cut_off;
}

/* What the files have yet to be told. */
struct news {
    const struct flr_recording *recording;
    const struct flr_crash_files *files;
    bool has_crashed;
};

static void tell_file(const char *path, bool has_crashed, struct flr_text later_lines)
{
    if (has_crashed) {
        flr_mark_dump_as_crashed(path);
    }
    if (later_lines.length > 0) {
        flr_amend_dump(path, FLR_ROOM_FOR_LATER_LINES, later_lines);
    }
}

static void tell_files(void *argument)
{
    const struct news *news = argument;
    struct flr_text lines = {0};
    if (keeps_stderr(news->recording) && take_memory(news->recording)) {
        lines = flr_later_lines(&news->recording->backing.region, news->files->taken_ns,
                                news->files->thread, memory);
    }
    tell_file(news->files->path, news->has_crashed, lines);
    if (news->files->output == FLR_OUTPUT_WRITTEN) {
        tell_file(news->recording->settings.exit_dump, news->has_crashed, lines);
    }
}

void flr_crash_dump_complete(const struct flr_recording *recording, const struct flr_fault *fault,
                             struct flr_crash_prompt prompt, struct flr_crash_files *files)
{
    if (files->may_survive && prompt.is_final) {
        files->may_survive = may_survive(prompt);
        flr_guard_run(tell_files, &(struct news){recording, files, !files->may_survive},
                      prompt.signal, flr_monotonic_ns() + 2 * OPTIONAL_STEP_NS);
    }
    if (prompt.is_final && files->output == FLR_OUTPUT_WAITS && take_memory(recording)) {
        crash.fault = fault;
        crash.may_survive = files->may_survive;
        crash.guard_signal = prompt.signal;
        look_at_threads(recording, prompt);
        flr_parking_release();
        write_output(recording, files, flr_monotonic_ns() + FLR_CRASH_DEADLINE_NS);
    }
}

void flr_crash_dump_write(const struct flr_recording *recording, const struct flr_fault *fault,
                          struct flr_crash_prompt prompt, struct flr_crash_files *files)
{
    files->is_whole = false;
    files->path[0] = '\0';
    files->output = FLR_OUTPUT_NONE;
    files->outermost_frame = 0;
    files->thread = fault->thread;
    files->may_survive = crash.may_survive = may_survive(prompt);
    /* Threads that are still running must not push the evidence out, of the buffer or, if the dump
     * fails, of the region. So when the process is sure to die, the hold is never released. */
    flr_drainer_hold();
    /* If the dump fails, the region must not look like that of a process killed without warning. */
    struct flr_last_fault *last = &recording->backing.region.header->fault;
    FLR_POKE(&last->thread, fault->thread);
    FLR_POKE(&last->time_ns, fault->time_ns);
    FLR_POKE(&last->signal, (uint32_t)fault->signal);
    flr_sender_note(&recording->backing.region, fault->info);
    flr_abort_reason_post(&recording->backing.region, fault, prompt.signal,
                          flr_monotonic_ns() + OPTIONAL_STEP_NS);
    if (!take_memory(recording)) {
        flr_say("cannot write the crash dump: %s", flr_error_text(errno));
        flr_backtrace_post(fault, crash.may_survive, &recording->backing.region);
        tell_where_events_stay(&recording->backing);
        flr_drainer_release();
        return;
    }
    uint64_t deadline_ns = flr_monotonic_ns() + FLR_CRASH_DEADLINE_NS;
    crash.fault = fault;
    crash.guard_signal = prompt.signal;
    begin_dump(recording, (struct flr_dump_target){.provisional = !prompt.is_final}, deadline_ns);
    files->taken_ns = flr_monotonic_ns();
    if (!prompt.is_final || prompt.is_exit) {
        flr_drainer_release();
    }
    look_at_threads(recording, prompt);
    complete_dump(deadline_ns);
    flr_parking_release();
    files->is_whole = crash.job->is_stored;
    if (crash.job->has_file) {
        memcpy(files->path, crash.job->destination.path, PATH_MAX);
    }
    if (crash.backtrace.is_whole) {
        files->outermost_frame = crash.backtrace.addresses[crash.backtrace.count - 1];
    }
    /* Who runs a program with an output file looks there, however it ends. */
    const char *output = recording->settings.exit_dump;
    if (flr_is_preloaded() && output[0] != '\0' &&
        flr_monotonic_ns() + FLR_CRASH_DEADLINE_NS / 2 < deadline_ns) {
        /* A handler of SIGABRT seldom recovers, and when it returns, abort kills at once. */
        if (prompt.is_final || prompt.signal == SIGABRT || can_be_removed(output)) {
            write_output(recording, files, deadline_ns);
        } else {
            files->output = FLR_OUTPUT_WAITS;
        }
    }
    if (!prompt.is_final) {
        if (files->is_whole) {
            erase_fault_from_region(&recording->backing.region);
        }
        flr_crash_dump_prepare(recording);
    }
}
