#include "recorder/session/announcement.h"

#include "recorder/options/syntax.h"
#include "recorder/os/small_file.h"
#include "recorder/os/thread_state.h"
#include "recorder/text/print.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_NAP_NS FLR_NS_PER_MS
#define LONGEST_NAP_NS FLR_NS_PER_S /* so it waits about that long in all */

static bool is_named;
static uint64_t facts[FLR_WATCHER_FACTS];
static _Atomic uint32_t watcher_pid; /* 0 if it is outside this pid namespace */

socklen_t flr_watcher_address(struct sockaddr_un *address, uint64_t name)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    struct flr_bytes path = FLR_BYTES_OVER(address->sun_path);
    flr_put_byte(&path, '\0');
    flr_print(&path, "flightrec-watcher-%lx", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + path.used);
}

bool flr_watcher_is_named(void)
{
    const char *at = flr_variable(FLR_WATCHER_VARIABLE);
    for (int fact = 0; at && fact < FLR_WATCHER_FACTS; fact++) {
        facts[fact] = flr_take_number(&at);
        at = facts[fact] != FLR_NO_NUMBER ? at + (*at == ':') : NULL;
    }
    return is_named = at != NULL;
}

/* A filter that came after the watcher was not written for these calls, and may kill for them. */
bool flr_may_announce(void)
{
    return is_named && (syscall(SYS_prctl, PR_GET_SECCOMP, 0L, 0L, 0L, 0L) <= 0 ||
                        flr_own_seccomp_filters() <= facts[FLR_WATCHER_FILTERS]);
}

uint64_t flr_watcher_filters(void)
{
    return is_named ? facts[FLR_WATCHER_FILTERS] : 0;
}

uint64_t flr_own_namespaces(void)
{
    struct stat pids = {0};
    struct stat times = {0};
    stat("/proc/self/ns/pid", &pids);
    stat("/proc/self/ns/time", &times);
    return (uint64_t)pids.st_ino << 28 ^ times.st_ino;
}

/* Without /proc, as after chroot, the namespaces are taken to be the same. */
bool flr_watcher_can_stream(void)
{
    uint64_t namespaces = flr_own_namespaces();
    return facts[FLR_WATCHER_USER] == geteuid() &&
           (namespaces == facts[FLR_WATCHER_NAMESPACES] || namespaces == 0);
}

static bool is_at_work(uint32_t pid)
{
    struct flr_folder tasks;
    if (pid == 0 || !flr_may_announce() || !flr_own_tasks() ||
        flr_tasks_open_of(&tasks, pid) != 0) {
        return false;
    }
    bool is_busy = false;
    for (uint32_t thread = 0; !is_busy && (thread = flr_tasks_next(&tasks)) != 0;) {
        char name[32] = "";
        struct flr_task task = flr_task_of_process(pid, thread);
        char state = flr_read_name_and_state(&task, name, sizeof name);
        is_busy = (state == 'R' || state == 'D') && flr_is_recorders_name(name);
    }
    flr_folder_close(&tasks);
    return is_busy;
}

/* A burst of forks can fill the queue of a watcher that is short of CPU, and a nap gives it some.
 * One that is stopped is not waited for, but it may just have emptied the queue and gone to sleep.
 */
static bool connect_in_turn(int channel, const struct sockaddr_un *address, socklen_t length)
{
    bool may_wait = true;
    for (uint64_t nap_ns = FIRST_NAP_NS; syscall(SYS_connect, channel, address, length) != 0;
         nap_ns *= 2) {
        if (errno != EAGAIN || !may_wait || nap_ns > LONGEST_NAP_NS) {
            return false;
        }
        may_wait = is_at_work((uint32_t)facts[FLR_WATCHER_PID]);
        flr_sleep(may_wait ? nap_ns : 0);
    }
    return true;
}

/* The calls are raw ones, which are no cancellation points. */
static bool reach_watcher(int channel)
{
    struct sockaddr_un address;
    socklen_t length = flr_watcher_address(&address, facts[FLR_WATCHER_NAME]);
    if (!connect_in_turn(channel, &address, length)) {
        struct flr_bytes path = FLR_BYTES_OVER(address.sun_path);
        flr_print(&path, "/proc/%lu/fd/%lu", facts[FLR_WATCHER_PID], facts[FLR_WATCHER_DESCRIPTOR]);
        flr_bytes_string(&path);
        if (errno != ECONNREFUSED || !connect_in_turn(channel, &address, sizeof address)) {
            return false;
        }
    }
    struct ucred watcher = {0};
    length = sizeof watcher;
    if (getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &watcher, &length) != 0 ||
        (watcher.uid != facts[FLR_WATCHER_USER] && watcher.uid != geteuid())) {
        errno = EPERM;
        return false;
    }
    FLR_POKE(&watcher_pid, (uint32_t)watcher.pid);
    /* Under Yama, only an ancestor may otherwise read the stacks. */
    if (watcher.pid > 0) {
        syscall(SYS_prctl, PR_SET_PTRACER, (long)watcher.pid, 0L, 0L, 0L);
    }
    return true;
}

int flr_announce(struct flr_announcement announcement, const struct flr_settings *settings,
                 int region, int stream)
{
    int channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (channel < 0) {
        return errno;
    }
    memcpy(announcement.version, FLR_VERSION, sizeof FLR_VERSION);
    announcement.secret = facts[FLR_WATCHER_SECRET];
    int descriptors[FLR_ANNOUNCED_DESCRIPTORS] = {region, stream};
    size_t bytes = (stream >= 0 ? 2 : 1) * sizeof *descriptors;
    union flr_announced_descriptors control = {.room = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), descriptors, bytes);
    struct iovec parts[] = {{&announcement, sizeof announcement},
                            {(void *)settings, sizeof *settings}};
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = sizeof parts / sizeof *parts,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(bytes)};
    bool is_sent =
        reach_watcher(channel) && syscall(SYS_sendmsg, channel, &message, MSG_NOSIGNAL) > 0;
    int error = is_sent ? 0 : errno;
    syscall(SYS_close, channel);
    return error;
}

bool flr_watcher_is_at_work(void)
{
    return is_at_work(FLR_PEEK(&watcher_pid));
}
