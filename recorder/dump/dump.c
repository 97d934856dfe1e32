#include "recorder/dump/dump.h"

#include "recorder/format/jsonl.h"
#include "recorder/host/memory.h"
#include "recorder/host/say.h"
#include "recorder/host/signals.h"
#include "recorder/text/print.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define AUTO_JSONL_BYTES UINT64_C(128000000)
#define MIN_ROW_BYTES 80
#define JOB_BYTES flr_round_up(sizeof(struct flr_dump_job), 64 * FLR_KIB)

enum {
    NAME_TRIES = 1000
};

/* What the user was last told about the dump folder, so that the same fault is told once. */
static _Atomic int folder_error;
static _Atomic uint64_t last_name_ms;

size_t flr_dump_memory_bytes(const struct flr_recording *recording)
{
    return JOB_BYTES + flr_snapshot_memory_bytes(&recording->backing.region);
}

struct flr_dump_job *flr_dump_begin(void *memory, const struct flr_recording *recording,
                                    const struct flr_occasion *occasion,
                                    struct flr_dump_target target)
{
    struct flr_dump_job *job = memory;
    job->recording = recording;
    job->occasion = *occasion;
    job->target = target;
    job->error = 0;
    job->destination.descriptor = -1;
    job->modules.count = 0;
    return job;
}

void flr_dump_take_snapshot(struct flr_dump_job *job)
{
    if (!flr_snapshot_take(&job->snapshot, &job->recording->backing.region, &job->occasion, true,
                           (uint8_t *)job + JOB_BYTES)) {
        job->error = -EAGAIN;
    }
}

void flr_dump_list_modules(struct flr_dump_job *job)
{
    if (job->error == 0) {
        flr_modules_read(&job->modules);
        flr_modules_note(&job->modules, &job->snapshot);
    }
}

/* Stops at an error, or once it has passed `limit` bytes. */
static void write_jsonl(struct flr_dump_job *job, uint64_t limit)
{
    struct flr_output *output = &job->output;
    struct flr_decoder *decoder = flr_decoder_open(
        job->snapshot.image.data, job->snapshot.image.used, job->snapshot.workspace);
    while (output->error == 0 && output->flushed_bytes <= limit) {
        struct flr_item item = flr_decoder_next(decoder);
        if (item.type == FLR_ITEM_EVENT) {
            flr_jsonl_event(output, item.event);
        } else if (item.type == FLR_ITEM_REPORT) {
            flr_jsonl_report(output, item.report);
        } else if (item.type == FLR_ITEM_END) {
            break;
        }
    }
}

static bool wants_jsonl(struct flr_dump_job *job)
{
    enum flr_format format = job->target.format != FLR_FORMAT_AUTO
                                 ? job->target.format
                                 : flr_format_for(&job->recording->settings, job->target.path);
    if (format != FLR_FORMAT_AUTO) {
        return format == FLR_FORMAT_JSONL;
    }
    if (job->snapshot.events > AUTO_JSONL_BYTES / MIN_ROW_BYTES) {
        return false;
    }
    flr_output_init(&job->output, FLR_OUTPUT_COUNT_ONLY);
    write_jsonl(job, AUTO_JSONL_BYTES);
    return job->output.flushed_bytes + job->output.used <= AUTO_JSONL_BYTES;
}

static bool is_leap_year(uint64_t year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* ISO 8601 in UTC, which sorts by name. gmtime_r takes a lock. */
static void put_time(struct flr_bytes *text, uint64_t unix_ms)
{
    static const uint8_t month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    uint64_t seconds = unix_ms / 1000;
    uint64_t day = seconds / 86400;
    uint64_t year = 1970;
    size_t month = 0;
    for (uint64_t days = 31; day >= days;
         days = month_days[month] + (uint64_t)(month == 1 && is_leap_year(year))) {
        day -= days;
        month = (month + 1) % 12;
        year += month == 0;
    }
    flr_print(text, "%lu%02zu%02luT%02lu%02lu%02lu.%03luZ", year, month + 1, day + 1,
              seconds / 3600 % 24, seconds / 60 % 60, seconds % 60, unix_ms % 1000);
}

/* Never the same twice, so that two dumps at once get two names. */
static uint64_t next_name_ms(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / FLR_NS_PER_MS;
    uint64_t last_ms = FLR_PEEK(&last_name_ms);
    uint64_t ms = 0;
    do {
        bool clock_stepped_back = last_ms > now_ms + NAME_TRIES;
        ms = clock_stepped_back ? now_ms : flr_max(now_ms, last_ms + 1);
    } while (!atomic_compare_exchange_weak(&last_name_ms, &last_ms, ms));
    return ms;
}

static int open_destination(struct flr_dump_job *job, bool jsonl)
{
    const struct flr_identity *identity = &job->recording->backing.region.identity;
    int error = -EEXIST;
    for (int attempt = 0; attempt < (job->target.path ? 1 : NAME_TRIES) && error == -EEXIST;
         attempt++) {
        struct flr_bytes path = FLR_BYTES_OVER(job->destination.path);
        if (job->target.path) {
            flr_print(&path, "%s", job->target.path);
        } else {
            const char *folder = job->recording->settings.dump_dir;
            flr_print(&path, "%s%s%s-%u-", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                      identity->program, identity->pid);
            put_time(&path, next_name_ms());
            flr_print(&path, "-%s.%s", job->occasion.cause, jsonl ? "jsonl" : "flight");
        }
        flr_bytes_string(&path);
        error = path.full ? -ENAMETOOLONG
                          : flr_destination_open(&job->destination, job->target.path != NULL);
    }
    return error;
}

void flr_dump_write(struct flr_dump_job *job)
{
    if (job->error != 0) {
        return;
    }
    flr_snapshot_close(&job->snapshot, job->target.stopped);
    bool jsonl = wants_jsonl(job);
    job->error = job->target.to_descriptor ? 0 : open_destination(job, jsonl);
    if (job->error != 0) {
        return;
    }
    struct flr_write_shield shield;
    flr_write_shield_raise(&shield);
    flr_output_init(&job->output, job->target.to_descriptor ? job->target.descriptor
                                                            : job->destination.descriptor);
    if (jsonl) {
        write_jsonl(job, UINT64_MAX);
    } else {
        flr_output_write(&job->output, job->snapshot.image.data, job->snapshot.image.used);
    }
    job->error = flr_output_flush(&job->output);
    flr_write_shield_lower(&shield);
}

static void tell_of_failure(const struct flr_recording *recording, struct flr_dump_target target,
                            int error)
{
    if (target.to_descriptor) {
        flr_say("cannot write the dump to descriptor %d: %s", target.descriptor,
                flr_error_text(-error));
    } else if (target.path) {
        flr_say("cannot write the dump %s: %s", target.path, flr_error_text(-error));
    } else if (atomic_exchange(&folder_error, error) != error) {
        flr_say("cannot write dumps to %s: %s", recording->settings.dump_dir,
                flr_error_text(-error));
    }
}

int flr_dump_finish(struct flr_dump_job *job)
{
    bool opened = job->destination.descriptor >= 0;
    int closed = opened ? flr_destination_close(&job->destination, job->error == 0) : 0;
    int error = job->error != 0 ? job->error : closed;
    if (error != 0 && opened && closed == 0) {
        flr_say("the dump %s is cut short: %s", job->destination.path, flr_error_text(-error));
    } else if (error != 0) {
        tell_of_failure(job->recording, job->target, error);
    } else if (!job->target.path && !job->target.to_descriptor) {
        FLR_POKE(&folder_error, 0);
        flr_say("wrote %s", job->destination.path);
    }
    return error;
}

int flr_dump_now(const struct flr_recording *recording, const struct flr_occasion *occasion,
                 struct flr_dump_target target)
{
    size_t bytes = flr_dump_memory_bytes(recording);
    void *memory = flr_map_untouched(bytes);
    if (!memory) {
        tell_of_failure(recording, target, -ENOMEM);
        return -ENOMEM;
    }
    madvise(memory, bytes, MADV_DONTFORK);
    struct flr_dump_job *job = flr_dump_begin(memory, recording, occasion, target);

    flr_dump_take_snapshot(job);
    flr_dump_list_modules(job);
    flr_dump_write(job);
    int error = flr_dump_finish(job);
    munmap(memory, bytes);
    return error;
}

void flr_dump_check_folder(const struct flr_recording *recording)
{
    FLR_POKE(&folder_error, 0);
    int folder = open(recording->settings.dump_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 ||
        faccessat(AT_FDCWD, recording->settings.dump_dir, W_OK | X_OK, AT_EACCESS) != 0) {
        tell_of_failure(recording, FLR_TO_DUMP_FOLDER, -errno);
    }
    if (folder >= 0) {
        close(folder);
    }
}
