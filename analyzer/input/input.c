#include "analyzer/input/input.h"

#include "analyzer/support/failure.h"
#include "analyzer/support/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROWS_PER_REPORT 4096

struct input input_of_path(const char *path)
{
    return (struct input){.path = path, .descriptor = -1, .copy = NO_COPY};
}

static const struct stand_in *stand_ins;
static size_t stand_in_count;

void input_set_stand_ins(const struct stand_in *list, size_t count)
{
    stand_ins = list;
    stand_in_count = count;
}

const struct stand_in *input_stand_in(const char *word)
{
    for (size_t i = 0; i < stand_in_count; i++) {
        if (strcmp(stand_ins[i].word, word) == 0) {
            return &stand_ins[i];
        }
    }
    return NULL;
}

struct input input_of_argument(const char *word)
{
    const struct stand_in *stand_in = input_stand_in(word);
    return stand_in != NULL         ? input_of_bytes(stand_in->bytes, stand_in->size)
           : strcmp(word, "-") == 0 ? input_of_descriptor(STDIN_FILENO)
                                    : input_of_path(word);
}

struct input input_of_descriptor(int descriptor)
{
    return (struct input){.descriptor = descriptor, .copy = NO_COPY};
}

struct input input_of_bytes(const void *bytes, size_t size)
{
    return (struct input){
        .bytes = size > 0 ? bytes : "", .size = size, .descriptor = -1, .copy = NO_COPY};
}

/* The descriptor is set first, so that it is closed even if this gives up. */
static void copy_to_memory(int *descriptor, const void *bytes, size_t size)
{
    static const char no_copy[] = "cannot copy the capture";
    *descriptor = memfd_create("capture", MFD_CLOEXEC);
    check_call(*descriptor >= 0, no_copy);
    check_call(write_all(*descriptor, bytes, size), no_copy);
    check_call(lseek(*descriptor, 0, SEEK_SET) == 0, no_copy);
}

static int opened(struct input *input)
{
    if (input->descriptor < 0 && input->path != NULL) {
        input->descriptor = open(input->path, O_RDONLY | O_CLOEXEC);
        check_call(input->descriptor >= 0, "cannot open");
    } else if (input->descriptor < 0 && input->bytes != NULL) {
        copy_to_memory(&input->descriptor, input->bytes, input->size);
    }
    return input->descriptor;
}

/* -1 for what is not a regular file. */
static off_t file_size(int descriptor)
{
    struct stat status;
    check_call(fstat(descriptor, &status) == 0, "cannot read");
    return S_ISREG(status.st_mode) ? status.st_size : -1;
}

bool input_is_a_file(struct input *input)
{
    return input->copy == NO_COPY && file_size(opened(input)) >= 0;
}

int input_rewind(struct input *input)
{
    int descriptor = input->copy != NO_COPY ? input->copy : opened(input);
    if (input->was_read) {
        check_call(lseek(descriptor, input->start, SEEK_SET) >= 0, "cannot read it again");
    }
    return descriptor;
}

/* Returns the size of the file, or -1. A pipe is copied as it is read, and not beforehand, so that
 * one that is refused is never copied in full. */
static off_t open_reader(struct input *input)
{
    int descriptor = input_rewind(input);
    off_t size = file_size(descriptor);
    int copy = NO_COPY;
    if (!input->was_read && size >= 0) {
        input->start = lseek(descriptor, 0, SEEK_CUR);
    } else if (!input->was_read && input->may_reread) {
        copy = input->copy = open_nameless_file(temporary_folder());
        check_call(copy >= 0, CANNOT_KEEP_COPY);
    }
    input->was_read = true;
    input->reader = reader_open(descriptor, copy);
    return size;
}

static void report_progress(const struct input *input, const struct listener *listener,
                            uint64_t rows, off_t file_bytes)
{
    uint64_t taken = reader_bytes_taken(input->reader);
    double fraction = file_bytes > 0 && taken > 0 ? (double)taken / (double)file_bytes : -1;
    listener->on_progress(listener->progress_user, rows, fraction < 1 ? fraction : 1);
}

static inline bool pass_item(const struct input *input, const struct pass *pass)
{
    struct flr_item item = reader_next(input->reader);
    if (item.type == FLR_ITEM_EVENT) {
        item.event = input->namer != NULL ? namer_name(input->namer, item.event) : item.event;
        return pass->sink(pass->state, &item);
    }
    if (item.type == FLR_ITEM_REFUSED) {
        give_up(EBADMSG, "%s", item.problem);
    } else if (item.type == FLR_ITEM_DAMAGE && pass->listener.on_damage != NULL) {
        pass->listener.on_damage(pass->listener.damage_user, item.problem);
    }
    return item.type != FLR_ITEM_END && pass->sink(pass->state, &item);
}

static void end_pass(struct input *input)
{
    namer_release(input->namer);
    input->namer = NULL;
    if (input->reader != NULL) {
        reader_close(input->reader);
        input->reader = NULL;
    }
}

void input_read(struct input *input, struct pass pass)
{
    if (pass.is_survey || input->told_of_damage) {
        pass.listener.on_damage = NULL;
    }
    input->told_of_damage |= !pass.is_survey;
    off_t file_bytes = open_reader(input);
    reader_omit(input->reader, pass.omissions);
    input->namer = pass.naming.kinds != 0 ? namer_new(pass.naming, input->reader) : NULL;
    for (uint64_t rows = 1; pass_item(input, &pass); rows++) {
        if (rows % ROWS_PER_REPORT == 0 && pass.listener.on_progress != NULL) {
            report_progress(input, &pass.listener, rows, file_bytes);
        }
    }
    /* Even if its process stands still, another snapshot of a live region can have other rows. */
    size_t size = 0;
    const void *snapshot = reader_snapshot(input->reader, &size);
    if (snapshot != NULL && input->may_reread && input->copy == NO_COPY) {
        copy_to_memory(&input->copy, snapshot, size);
        input->start = 0;
    }
    end_pass(input);
}

void input_suspend(struct input *input)
{
    end_pass(input);
    if (input->descriptor >= 0 && (input->path != NULL || input->bytes != NULL)) {
        close(input->descriptor);
        input->descriptor = -1;
    }
}

void input_close(struct input *input)
{
    input_suspend(input);
    if (input->copy != NO_COPY) {
        close(input->copy);
        input->copy = NO_COPY;
    }
}
