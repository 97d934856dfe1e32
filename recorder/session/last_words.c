#include "recorder/session/last_words.h"

#include "recorder/os/per_process.h"
#include "recorder/region/recording.h"
#include "recorder/region/words_area.h"
#include "recorder/session/go_prints.h"
#include "recorder/stacks/sockets.h"
#include "recorder/text/print.h"
#include "runtime/base/readable.h"
#include "runtime/base/sandbox.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/stat.h>

#define SMALLEST_PAGE_BYTES (4 * FLR_KIB)
/* A stream may also be replaced by a call that nothing sees. */
#define RECHECK_NS (100 * FLR_NS_PER_MS)

enum streams {
    UNCHECKED,
    APART,
    SHARED,          /* stdout is the same file, pipe or socket as stderr */
    STDERR_IS_DEVICE /* or is closed; either may take a write without reading it */
};

static _Atomic bool keeps_stderr;
static FLR_PER_PROCESS _Atomic enum streams streams;
static FLR_PER_PROCESS _Atomic uint64_t checked_ns;

/* Also tells the region if stderr has become another file. */
static enum streams check_streams(const struct flr_region *region, bool with_stdout)
{
    struct stat error = {0};
    struct stat output = {0};
    FLR_POKE(&region->header->keeps_stderr, 1);
    bool is_device = fstat(STDERR_FILENO, &error) != 0 || S_ISCHR(error.st_mode);
    struct flr_stderr_file file = {error.st_dev, error.st_ino, (uint64_t)error.st_size};
    if (!S_ISREG(error.st_mode)) {
        flr_post_stderr_file(region, NULL);
    } else {
        flr_post_stderr_file(region, &file);
    }
    return !with_stdout ? UNCHECKED
           : is_device  ? STDERR_IS_DEVICE
           : fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == error.st_dev &&
                   output.st_ino == error.st_ino
               ? SHARED
               : APART;
}

void flr_last_words_begin(const struct flr_region *region)
{
    /* Read once, since a program may write its title over its arguments. */
    static struct flr_script script;
    static bool is_read;
    int saved_errno = errno;
    if (!is_read) {
        is_read = true;
        flr_script_of("/proc/self", region->identity.program, &script);
    }
    if (script.name[0] != '\0') {
        flr_post_script(region, &script);
    }
    if (keeps_stderr) {
        streams = check_streams(region, false);
    }
    errno = saved_errno;
}

void flr_preload_streams_changed_(void)
{
    int saved_errno = errno;
    const struct flr_recording *recording = keeps_stderr ? flr_recording_enter_if_begun() : NULL;
    if (recording) {
        streams = check_streams(&recording->backing.region, false);
        flr_recording_leave();
    }
    errno = saved_errno;
}

static bool can_read(const void *start, size_t size)
{
    bool can = (uintptr_t)start + size >= (uintptr_t)start;
    for (uintptr_t at = (uintptr_t)start; can && at < (uintptr_t)start + size;
         at = flr_round_up(at + 1, SMALLEST_PAGE_BYTES)) {
        can = flr_kernel_can_read(at);
    }
    return can;
}

/* `is_read` says that the kernel has read these bytes, so that they can be. */
static void keep_output(const struct flr_region *region, const struct iovec *parts, int count,
                        size_t size, bool is_read, uint64_t now_ns)
{
    uint32_t thread = flr_thread_id_of(pthread_self());
    for (int index = 0; index < count && size > 0; index++) {
        size_t length = flr_min(parts[index].iov_len, size);
        size_t kept = flr_min(length, FLR_STDERR_BYTES + 1);
        const char *text = (const char *)parts[index].iov_base + (length - kept);
        if (is_read || can_read(text, kept)) {
            flr_post_stderr(region, text, kept, thread, now_ns);
        }
        size -= length;
    }
}

/* A file is read only as far back as the region's last line, and has the program's log too.
 * Go installs a seccomp filter unseen, so this makes only calls that its runtime needs as well. */
static void keep_go_print(const char *text, size_t size)
{
    int saved_errno = errno;
    const struct flr_recording *recording = flr_recording_enter_if_begun();
    if (recording) {
        const struct flr_region *region = &recording->backing.region;
        /* A data race can tear a string, and the runtime goes on if it cannot print one. */
        if (!flr_read_stderr_file(region, &(struct flr_stderr_file){0}) && can_read(text, size)) {
            flr_post_stderr(region, text, size, flr_thread_id_of(pthread_self()),
                            flr_monotonic_ns());
        }
        flr_recording_leave();
    }
    errno = saved_errno;
}

void flr_preload_keep_stderr_(void)
{
    int saved_errno = errno;
    keeps_stderr = true;
    flr_preload_streams_changed_();
    flr_follow_go_prints(keep_go_print);
    errno = saved_errno;
}

void flr_preload_after_output_(int descriptor, const struct iovec *parts, int count, long taken)
{
    enum streams known = streams;
    if (!keeps_stderr || (descriptor == STDOUT_FILENO && known != UNCHECKED && known != SHARED)) {
        return;
    }
    int saved_errno = errno;
    const struct flr_recording *recording = flr_recording_enter_if_begun();
    if (recording) {
        const struct flr_region *region = &recording->backing.region;
        uint64_t now_ns = flr_monotonic_ns();
        if (known == UNCHECKED || now_ns - checked_ns > RECHECK_NS) {
            checked_ns = now_ns;
            streams = known = check_streams(region, true);
        }
        if ((descriptor == STDERR_FILENO || known == SHARED) &&
            (taken >= 0 ||
             (count >= 0 && count <= IOV_MAX && can_read(parts, (size_t)count * sizeof *parts)))) {
            keep_output(region, parts, count, (size_t)taken,
                        taken >= 0 && known != STDERR_IS_DEVICE, now_ns);
        }
        flr_recording_leave();
    }
    errno = saved_errno;
}

/* EAGAIN is routine for a descriptor, and otherwise means that a limit was reached. */
static bool is_worth_knowing(const struct flr_call *call)
{
    static const int errors[] = {EMFILE,       ENFILE,       ENOSPC,     EDQUOT,    EFBIG,
                                 ENOMEM,       ENOBUFS,      EIO,        EROFS,     EACCES,
                                 EPERM,        ESTALE,       EADDRINUSE, ETIMEDOUT, EADDRNOTAVAIL,
                                 ECONNREFUSED, EHOSTUNREACH, ENETUNREACH};
    bool is_listed = call->error == EAGAIN && call->descriptor < 0 && !call->path;
    for (size_t index = 0; index < sizeof errors / sizeof *errors; index++) {
        is_listed |= call->error == errors[index];
    }
    return is_listed;
}

static void copy_path(char *to, size_t size, const char *path)
{
    size_t length = 0;
    while (length < PATH_MAX &&
           ((length > 0 && (uintptr_t)(path + length) % SMALLEST_PAGE_BYTES != 0) ||
            can_read(path + length, 1)) &&
           path[length] != '\0') {
        length++;
    }
    size_t cut = flr_excess(length, size - 1);
    memcpy(to, path + cut, length - cut);
    memset(to, '.', cut > 0 ? strlen("...") : 0);
}

/* Unlike getpeername, SO_PEERNAME answers after a failed connect, but only for the exact size. */
static socklen_t ask_address(const struct flr_call *call, struct sockaddr_storage *address)
{
    socklen_t size = sizeof *address;
    bool is_known = getsockname(call->descriptor, (struct sockaddr *)address, &size) == 0 &&
                    (!call->is_about_peer ||
                     getsockopt(call->descriptor, SOL_SOCKET, SO_PEERNAME, address, &size) == 0);
    return is_known ? size : 0;
}

static void describe_subject(const struct flr_call *call, char *to, size_t size)
{
    struct sockaddr_storage address = {0};
    socklen_t address_size = 0;
    if (call->path) {
        copy_path(to, size, call->path);
    } else if (call->address) {
        address_size = (socklen_t)flr_min(call->address_size, sizeof address);
        address_size = can_read(call->address, address_size) ? address_size : 0;
        memcpy(&address, call->address, address_size);
    } else if (call->descriptor >= 0 && (address_size = ask_address(call, &address)) == 0) {
        char room[48];
        struct flr_bytes link = FLR_BYTES_OVER(room);
        flr_print(&link, "/proc/thread-self/fd/%d", call->descriptor);
        syscall(SYS_readlinkat, AT_FDCWD, flr_bytes_string(&link), to, size - 1);
    }
    if (address_size != 0) {
        flr_spell_socket_address(to, &address, address_size);
    }
}

void flr_preload_after_failure_(const struct flr_call *call)
{
    int saved_errno = errno;
    const struct flr_recording *recording =
        is_worth_knowing(call) ? flr_recording_enter_if_begun() : NULL;
    if (recording) {
        /* Without the descriptor of a socket, each new try to connect is the same failure. */
        bool is_of_socket = call->address || call->is_about_peer;
        struct flr_failed_call failed = {.error = call->error,
                                         .descriptor = is_of_socket ? -1 : call->descriptor,
                                         .bytes = call->bytes};
        _Static_assert(sizeof failed.subject >= FLR_SOCKET_ADDRESS_BYTES, "it may be an address");
        memcpy(failed.name, call->name, strnlen(call->name, sizeof failed.name - 1));
        describe_subject(call, failed.subject, sizeof failed.subject);
        flr_post_failure(&recording->backing.region, &failed, flr_thread_id_of(pthread_self()),
                         flr_monotonic_ns());
        flr_recording_leave();
    }
    errno = saved_errno;
}
