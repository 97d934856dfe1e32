#include "analyzer/cli/common/destination.h"

#include "analyzer/cli/common/permissions.h"
#include "analyzer/support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct draft {
    struct draft *older;
    volatile sig_atomic_t exists;
    char path[PATH_MAX];
};

/* They are never freed, so that they can be removed however the process ends. */
static struct draft *volatile newest_draft;

static void remove_drafts(void)
{
    for (const struct draft *draft = newest_draft; draft != NULL; draft = draft->older) {
        if (draft->exists) {
            unlink(draft->path);
        }
    }
}

static void remove_drafts_and_die(int signal_number)
{
    remove_drafts();
    raise(signal_number);
}

static void remove_drafts_at_any_exit(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    struct sigaction action = {.sa_handler = remove_drafts_and_die, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction before;
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) {
            sigaction(signals[i], &action, NULL);
        }
    }
    at_quick_exit(remove_drafts);
}

static bool status_of(const char *path, int standard_descriptor, struct stat *status)
{
    return (strcmp(path, "-") == 0 ? fstat(standard_descriptor, status) : stat(path, status)) == 0;
}

static bool is_same_file(const struct stat *file, const char *path, int standard_descriptor)
{
    struct stat other;
    return status_of(path, standard_descriptor, &other) && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}

/* With its last slash. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? (int)(slash + 1 - path) : 0;
}

/* The name of the file that a path's last part links to, or NULL if it has none here, as may be so
 * behind /proc/PID/fd. The folders are left for the kernel to follow: realpath would read
 * /proc/PID/root as "/", and so leave that process's mounts for ours. */
static char *name_behind_links(const char *path, const struct stat *file)
{
    enum {
        MAX_LINKS = 40
    };
    char *name = format_string("%s", path);
    for (int links = 0; links < MAX_LINKS; links++) {
        char target[PATH_MAX];
        ssize_t length = readlink(name, target, sizeof target);
        if (length <= 0) {
            break;
        }
        char *next = format_string("%.*s%.*s", target[0] == '/' ? 0 : folder_length(name), name,
                                   (int)length, target);
        free(name);
        name = next;
    }
    if (!is_same_file(file, name, -1)) {
        free(name);
        return NULL;
    }
    return name;
}

/* Returns a descriptor of a file with mode 0600, or -1 with errno set. */
static int open_draft(struct destination *destination)
{
    const char *final_path = destination->final_path;
    struct draft *draft = destination->draft = allocate_zeroed(1, sizeof *draft);
    draft->older = newest_draft;
    if (draft->older == NULL) {
        remove_drafts_at_any_exit();
    }
    atomic_signal_fence(memory_order_seq_cst);
    newest_draft = draft;
    if (snprintf(draft->path, sizeof draft->path, "%.*s.flightrec-XXXXXX",
                 folder_length(final_path), final_path) >= (int)sizeof draft->path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int descriptor = mkostemp(draft->path, O_CLOEXEC);
    draft->exists = descriptor >= 0;
    return descriptor;
}

static bool is_among(const struct stat *file, const char *const *inputs, size_t count)
{
    bool found = false;
    for (size_t i = 0; i < count && !found; i++) {
        found = is_same_file(file, inputs[i], STDIN_FILENO);
    }
    return found;
}

/* Gives the draft the group of the file that it replaces, and returns the mode that goes with it.
 */
static mode_t inherit_from(const struct stat *replaced, int draft)
{
    return replaced->st_mode &
           (fchown(draft, (uid_t)-1, replaced->st_gid) == 0 ? ACCESSPERMS : S_IRWXU);
}

struct destination *destination_open(const char *path, const struct arguments *arguments_or_null)
{
    static const char *const nothing[] = {""}; /* which allows only the owner */
    const char *const *inputs = arguments_or_null != NULL ? arguments_or_null->inputs : nothing;
    size_t count = arguments_or_null != NULL ? arguments_or_null->input_count : 1;
    bool dash = strcmp(path, "-") == 0;
    struct destination *destination = allocate_zeroed(1, sizeof *destination);
    destination->name = dash ? "standard output" : path;
    int file = -1;
    struct stat existing;
    bool exists = status_of(path, STDOUT_FILENO, &existing);
    if (exists && S_ISREG(existing.st_mode) && is_among(&existing, inputs, count)) {
        die("%s: this is the input; choose another output", destination->name);
    }
    if (dash || (exists && is_same_file(&existing, "-", STDOUT_FILENO))) {
        file = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (exists && !S_ISREG(existing.st_mode)) {
        file = open(path, O_WRONLY | O_CLOEXEC);
    } else if (!exists || access(path, W_OK) == 0) {
        /* A link stays, and the file behind it is replaced. */
        destination->final_path =
            exists ? name_behind_links(path, &existing) : format_string("%s", path);
        file = destination->final_path != NULL ? open_draft(destination)
                                               : open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
        if (file >= 0) {
            permit_as_inputs_do(file,
                                exists ? inherit_from(&existing, file) : within_umask(DEFFILEMODE),
                                inputs, count);
        }
    }
    if (file < 0) {
        die("%s: cannot write: %s", destination->name, strerror(errno));
    }
    flr_output_init(&destination->output, file);
    return destination;
}

void destination_begin_saving(struct destination *destination)
{
    if (destination->draft != NULL) {
        sync_file_range(destination->output.descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
}

static void check_write(const struct destination *destination, int error)
{
    if (error != 0) {
        die("%s: cannot write: %s", destination->name, strerror(error));
    }
}

static void save(struct destination *destination)
{
    check_write(destination, -flr_output_flush(&destination->output));
    /* Some file systems report a full disk no earlier than fsync. */
    if (destination->draft != NULL && fsync(destination->output.descriptor) != 0) {
        check_write(destination, errno);
    }
}

static void put_in_place(struct destination *destination)
{
    struct draft *draft = destination->draft;
    if (draft != NULL) {
        check_write(destination, rename(draft->path, destination->final_path) == 0 ? 0 : errno);
        draft->exists = false;
    }
    close(destination->output.descriptor);
    free(destination->final_path);
    free(destination);
}

void destinations_commit(struct destination *const *destinations, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        save(destinations[at]);
    }
    for (size_t at = 0; at < count; at++) {
        put_in_place(destinations[at]);
    }
}

void destination_commit(struct destination *destination, int write_error)
{
    check_write(destination, write_error);
    destinations_commit(&destination, 1);
}
