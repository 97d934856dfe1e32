#include "recorder/stacks/waits.h"

#include "recorder/os/lines.h"
#include "recorder/os/small_file.h"
#include "recorder/stacks/blocking_calls.h"
#include "recorder/text/print.h"
#include "runtime/base/clock.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#define SOCKET_PREFIX "socket:["
#define PIPE_PREFIX "pipe:["
#define LOCK_PI2 13 /* older headers lack it */

enum {
    LISTED_DESCRIPTORS = 4,
    LISTED_PATH_BYTES = 120,
    SEARCHED_DESCRIPTORS = 1024, /* of a poll or a select */
    PATH_STEP_BYTES = 64,        /* so that a read never runs off a page */
    CONTENDED = 2                /* a mutex's word while threads wait */
};

/* One thread's wait, while it is being found out. */
struct inquiry {
    struct flr_wait_lookup *lookup;
    const struct flr_task *task;
    const uint64_t *arguments;
    struct flr_wait wait;
    struct flr_bytes path;
    uint32_t polled; /* descriptors so far */
    int last_polled;
    uint32_t sockets; /* among those that are listed */
    int last_socket;
    bool last_socket_awaits_room;
};

static bool peek(const struct inquiry *inquiry, uint64_t address, void *to, size_t size)
{
    return address != 0 && inquiry->lookup->memory &&
           flr_memory_read(inquiry->lookup->memory, to, address, size);
}

/* Empty if it cannot be read. */
static const char *link_of(const struct inquiry *inquiry, int descriptor)
{
    char *link = inquiry->lookup->link;
    struct flr_descriptor_path path = flr_descriptor_path(inquiry->task, "fd", descriptor);
    ssize_t length = readlink(path.text, link, FLR_WAIT_PATH_BYTES - 1);
    link[length > 0 ? length : 0] = '\0';
    return link;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const struct flr_socket *socket_of(const struct inquiry *inquiry, int descriptor,
                                          const char *link)
{
    return starts_with(link, SOCKET_PREFIX)
               ? flr_find_socket(&inquiry->lookup->sockets, inquiry->task, descriptor,
                                 flr_number_after(link, SOCKET_PREFIX))
               : NULL;
}

static void set_addresses(struct flr_wait *wait, const struct flr_socket *socket)
{
    if (socket) {
        wait->protocol = flr_text_of(socket->protocol);
        wait->local = flr_text_of(socket->local);
        wait->peer = flr_text_of(socket->peer);
    }
}

static void describe_descriptor(struct inquiry *inquiry)
{
    struct flr_wait *wait = &inquiry->wait;
    wait->descriptor = (int32_t)inquiry->arguments[0];
    const char *link = link_of(inquiry, wait->descriptor);
    flr_put_most(&inquiry->path, link, strlen(link));
    wait->on = starts_with(link, SOCKET_PREFIX) ? FLR_WAIT_ON_SOCKET
               : starts_with(link, PIPE_PREFIX) ? FLR_WAIT_ON_PIPE
               : *link != '\0'                  ? FLR_WAIT_ON_FILE
                                                : FLR_WAIT_ON_UNKNOWN;
    set_addresses(wait, socket_of(inquiry, wait->descriptor, link));
}

/* A socket has no peer until the call is over, so that comes from the argument. */
static void describe_connect(struct inquiry *inquiry)
{
    describe_descriptor(inquiry);
    struct sockaddr_storage address = {0};
    size_t size = flr_min((uint32_t)inquiry->arguments[2], sizeof address);
    if (peek(inquiry, inquiry->arguments[1], &address, size)) {
        flr_spell_socket_address(inquiry->lookup->peer, &address, size);
        inquiry->wait.peer = flr_text_of(inquiry->lookup->peer);
    }
}

static void describe_path(struct inquiry *inquiry, int folder, uint64_t address)
{
    char step[PATH_STEP_BYTES] = {0};
    inquiry->wait.on = FLR_WAIT_ON_FILE;
    if (peek(inquiry, address, step, 1) && step[0] != '/') {
        const char *link = link_of(inquiry, folder);
        bool needs_slash = step[0] != '\0' && *link != '\0' && strcmp(link, "/") != 0;
        flr_print(&inquiry->path, "%s%s", link, needs_slash ? "/" : "");
    }
    for (size_t size = 0, length = 0; length == size && !inquiry->path.full; address += size) {
        size = sizeof step - address % sizeof step;
        length = peek(inquiry, address, step, size) ? strnlen(step, size) : 0;
        flr_put_most(&inquiry->path, step, length);
    }
}

static void list_polled(struct inquiry *inquiry, int descriptor, bool awaits_room)
{
    inquiry->last_polled = descriptor;
    if (inquiry->polled++ >= LISTED_DESCRIPTORS) {
        return;
    }
    struct flr_bytes *list = &inquiry->path;
    const char *link = link_of(inquiry, descriptor);
    const struct flr_socket *socket = socket_of(inquiry, descriptor, link);
    if (starts_with(link, SOCKET_PREFIX)) {
        inquiry->sockets++;
        inquiry->last_socket = descriptor;
        inquiry->last_socket_awaits_room = awaits_room;
    }
    flr_print(list, "%s", inquiry->polled > 1 ? ", " : "");
    if (socket && socket->protocol[0] != '\0' && (socket->local[0] | socket->peer[0]) != 0) {
        flr_print(list, "%s%s%s%s%s", socket->protocol, socket->local[0] != '\0' ? " " : "",
                  socket->local, socket->peer[0] != '\0' ? " to " : "", socket->peer);
    } else if (*link != '\0') {
        flr_print(list, "%.*s", (int)strnlen(link, LISTED_PATH_BYTES), link);
    } else {
        flr_print(list, "descriptor %d", descriptor);
    }
}

/* With a single descriptor, a poll is as a rule a read or a write with a time limit. So is one for
 * room in its only socket, whatever else may wake it. */
static void close_polled(struct inquiry *inquiry, bool has_more)
{
    struct flr_wait *wait = &inquiry->wait;
    wait->on = FLR_WAIT_ON_POLL;
    if (has_more) {
        FLR_PUT_LITERAL(&inquiry->path, " and more");
    } else if (inquiry->polled > LISTED_DESCRIPTORS) {
        flr_print(&inquiry->path, " and %u more", inquiry->polled - LISTED_DESCRIPTORS);
    } else if (inquiry->polled == 1 ||
               (inquiry->sockets == 1 && inquiry->last_socket_awaits_room)) {
        wait->is_for_writing = inquiry->last_socket_awaits_room;
        wait->descriptor = wait->is_for_writing ? inquiry->last_socket : inquiry->last_polled;
        set_addresses(wait,
                      socket_of(inquiry, wait->descriptor, link_of(inquiry, wait->descriptor)));
    }
}

static void describe_poll(struct inquiry *inquiry)
{
    uint32_t count = (uint32_t)inquiry->arguments[1];
    struct pollfd each;
    for (uint32_t index = 0;
         index < flr_min(count, SEARCHED_DESCRIPTORS) &&
         peek(inquiry, inquiry->arguments[0] + index * sizeof each, &each, sizeof each);
         index++) {
        if (each.fd >= 0) {
            list_polled(inquiry, each.fd, (each.events & POLLOUT) != 0);
        }
    }
    close_polled(inquiry, count > SEARCHED_DESCRIPTORS);
    inquiry->wait.on = count != 0 ? FLR_WAIT_ON_POLL : FLR_WAIT_ON_SLEEP;
}

static void describe_select(struct inquiry *inquiry)
{
    uint32_t count = (uint32_t)inquiry->arguments[0];
    for (uint32_t first = 0; first < flr_min(count, SEARCHED_DESCRIPTORS); first += 64) {
        uint64_t sets[3]; /* to read, to write, and for exceptions */
        for (int set = 0; set < 3; set++) {
            uint64_t word = 0;
            uint64_t address = inquiry->arguments[1 + set];
            sets[set] =
                address != 0 && peek(inquiry, address + first / 8, &word, sizeof word) ? word : 0;
        }
        uint64_t any = sets[0] | sets[1] | sets[2];
        for (; any != 0 && first + (uint32_t)__builtin_ctzll(any) < count; any &= any - 1) {
            int bit = __builtin_ctzll(any);
            list_polled(inquiry, (int)first + bit, (sets[1] >> bit & 1) != 0);
        }
    }
    close_polled(inquiry, count > SEARCHED_DESCRIPTORS);
    inquiry->wait.on = count != 0 ? FLR_WAIT_ON_POLL : FLR_WAIT_ON_SLEEP;
}

/* The kernel lists the whole set under the set's lock, however little is read. For a large set that
 * would hold up a thread that wakes just then. */
static bool has_few_descriptors(const struct inquiry *inquiry)
{
    enum {
        FEW = 256
    };
    char status[512];
    flr_read_small_file(inquiry->task->folder, "status", status, sizeof status);
    return flr_number_after(status, "\nFDSize:") <= FEW;
}

/* A line is "tfd: DESCRIPTOR events: MASK data: ...". An edge-triggered entry asks for room all the
 * time, whether or not there is anything to write. */
static bool entry_awaits_room(const char *line)
{
    const char *at = strstr(line, "events:");
    at = at ? at + strlen("events:") : "";
    at += strspn(at, " ");
    return (flr_take_hex(&at) & (EPOLLOUT | EPOLLET)) == EPOLLOUT;
}

static void describe_epoll(struct inquiry *inquiry)
{
    struct flr_sockets *sockets = &inquiry->lookup->sockets;
    int set = (int)inquiry->arguments[0];
    int descriptors[LISTED_DESCRIPTORS];
    bool await_room[LISTED_DESCRIPTORS];
    uint32_t count = 0;
    inquiry->lookup->has_left_set_out = sockets->may_search &&
                                        !inquiry->lookup->may_list_large_sets &&
                                        !has_few_descriptors(inquiry);
    if (sockets->may_search && !inquiry->lookup->has_left_set_out) {
        struct flr_descriptor_path path = flr_descriptor_path(inquiry->task, "fdinfo", set);
        struct flr_lines lines = {.file = open(path.text, O_RDONLY | O_CLOEXEC),
                                  .room = sockets->lines,
                                  .room_bytes = sizeof sockets->lines};
        for (const char *line; (line = flr_lines_next(&lines)) != NULL;) {
            if (starts_with(line, "tfd:") && count++ < LISTED_DESCRIPTORS) {
                descriptors[count - 1] = (int)flr_number_after(line, "tfd:");
                await_room[count - 1] = entry_awaits_room(line);
            }
        }
    }
    for (uint32_t index = 0; index < flr_min(count, LISTED_DESCRIPTORS); index++) {
        list_polled(inquiry, descriptors[index], await_room[index]);
    }
    inquiry->polled = count;
    inquiry->wait.descriptor = set;
    close_polled(inquiry, false);
}

static bool is_thread(const struct inquiry *inquiry, uint32_t id)
{
    const struct flr_thread_table *table = inquiry->lookup->table;
    for (uint32_t index = 0; id != 0 && index < table->thread_count; index++) {
        if (table->threads[index].latest.thread == id) {
            return true;
        }
    }
    return false;
}

/* 0 if there is none. */
static uint64_t read_time(const struct inquiry *inquiry, uint64_t address, uint64_t fraction_ns)
{
    uint64_t words[2] = {0}; /* seconds, and their fraction */
    return peek(inquiry, address, words, sizeof words) && words[0] < INT32_MAX * UINT64_C(4)
               ? words[0] * FLR_NS_PER_S + words[1] * fraction_ns
               : 0;
}

static void set_deadline(struct inquiry *inquiry, uint64_t address, bool by_wall_clock)
{
    uint64_t deadline_ns = read_time(inquiry, address, 1);
    inquiry->wait.deadline_ns =
        by_wall_clock ? flr_excess(deadline_ns, flr_clock_ns(CLOCK_REALTIME) - flr_monotonic_ns())
                      : deadline_ns;
}

/* What glibc keeps at a futex's address. A join waits for the kernel to clear the thread's id. A
 * robust or priority-inheriting mutex has its owner's id there, and any other two words on. */
static void find_futex_owner(struct inquiry *inquiry, int command)
{
    struct {
        uint32_t word;
        uint32_t count;
        uint32_t owner;
        uint32_t users;
    } mutex = {0};
    struct flr_wait *wait = &inquiry->wait;
    uint32_t expected = (uint32_t)inquiry->arguments[2];
    if (!wait->is_private && command != FUTEX_LOCK_PI && command != LOCK_PI2 &&
        expected != CONTENDED && is_thread(inquiry, expected)) {
        wait->on = FLR_WAIT_ON_THREAD;
        wait->owner = expected;
    } else if (peek(inquiry, wait->address, &mutex, sizeof mutex) && mutex.users != 0) {
        bool has_id = (mutex.word & FUTEX_WAITERS) && (mutex.word & FUTEX_TID_MASK) == mutex.owner;
        bool is_plain = expected == CONTENDED && mutex.word == CONTENDED &&
                        wait->address % sizeof(void *) == 0 && is_thread(inquiry, mutex.owner);
        wait->owner = has_id || is_plain ? mutex.owner : 0;
    }
}

static void describe_futex(struct inquiry *inquiry)
{
    const uint64_t *arguments = inquiry->arguments;
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    inquiry->wait.on = FLR_WAIT_ON_FUTEX;
    inquiry->wait.address = arguments[0];
    inquiry->wait.is_private = (arguments[1] & FUTEX_PRIVATE_FLAG) != 0;
    if (command == FUTEX_WAIT) {
        inquiry->wait.timeout_ns = read_time(inquiry, arguments[3], 1);
    } else {
        set_deadline(inquiry, arguments[3],
                     (arguments[1] & FUTEX_CLOCK_REALTIME) != 0 || command == FUTEX_LOCK_PI);
    }
    find_futex_owner(inquiry, command);
}

/* A line of /proc/locks is "1: FLOCK  ADVISORY  WRITE PID MAJOR:MINOR:INODE START END". Those who
 * wait for that lock follow it, with an arrow. A lock of an open file description has the pid -1.
 */
static uint32_t find_lock_holder(const struct inquiry *inquiry)
{
    char about[256];
    struct flr_descriptor_path path =
        flr_descriptor_path(inquiry->task, "fdinfo", inquiry->wait.descriptor);
    flr_read_small_file(path.text, "", about, sizeof about);
    uint64_t wanted = flr_number_after(about, "\nino:"); /* from Linux 5.14 on */
    struct flr_sockets *sockets = &inquiry->lookup->sockets;
    struct flr_lines lines = {.file = open("/proc/locks", O_RDONLY | O_CLOEXEC),
                              .room = sockets->lines,
                              .room_bytes = sizeof sockets->lines};
    uint64_t holder = FLR_NO_NUMBER;
    for (const char *line; (line = flr_lines_next(&lines)) != NULL;) {
        uint64_t pid = flr_number_after(line, strstr(line, " WRITE ") ? " WRITE " : " READ ");
        const char *inode = strrchr(line, ':');
        if (!strstr(line, "->")) {
            holder = pid;
        } else if (inode && (pid == inquiry->lookup->pid || pid == FLR_NO_NUMBER) &&
                   (wanted != FLR_NO_NUMBER ? flr_number_after(inode, ":") == wanted
                                            : pid != FLR_NO_NUMBER)) {
            flr_lines_close(&lines);
            return holder != FLR_NO_NUMBER ? (uint32_t)holder : 0;
        }
    }
    return 0;
}

static void describe_file_lock(struct inquiry *inquiry)
{
    describe_descriptor(inquiry);
    inquiry->wait.on = FLR_WAIT_ON_FILE_LOCK;
    inquiry->wait.owner = inquiry->lookup->sockets.may_search ? find_lock_holder(inquiry) : 0;
}

/* A wait for any child names one too, if the thread has only that one. */
static void describe_child(struct inquiry *inquiry, int32_t pid)
{
    char children[32] = {0};
    if (pid <= 0) {
        flr_read_small_file(inquiry->task->folder, "children", children, sizeof children);
        const char *at = children;
        uint64_t first = flr_take_number(&at);
        pid = first != FLR_NO_NUMBER && flr_take_number(&at) == FLR_NO_NUMBER ? (int32_t)first : 0;
    }
    inquiry->wait.on = FLR_WAIT_ON_CHILD;
    inquiry->wait.owner = (uint32_t)pid;
}

static void describe_sleep_by_clock(struct inquiry *inquiry)
{
    clockid_t clock = (clockid_t)inquiry->arguments[0];
    inquiry->wait.on = FLR_WAIT_ON_SLEEP;
    if (!(inquiry->arguments[1] & TIMER_ABSTIME)) {
        inquiry->wait.timeout_ns = read_time(inquiry, inquiry->arguments[2], 1);
    } else if (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME) {
        set_deadline(inquiry, inquiry->arguments[2], clock == CLOCK_REALTIME);
    }
}

static void describe_object(struct inquiry *inquiry, enum flr_call_object object)
{
    const uint64_t *arguments = inquiry->arguments;
    switch (object) {
    case FLR_CALL_ON_NOTHING:
        break;
    case FLR_CALL_ON_DESCRIPTOR:
        describe_descriptor(inquiry);
        break;
    case FLR_CALL_ON_PATH:
        describe_path(inquiry, AT_FDCWD, arguments[0]);
        break;
    case FLR_CALL_ON_PATH_AT:
        describe_path(inquiry, (int)arguments[0], arguments[1]);
        break;
    case FLR_CALL_CONNECTS:
        describe_connect(inquiry);
        break;
    case FLR_CALL_POLLS:
        describe_poll(inquiry);
        break;
    case FLR_CALL_SELECTS:
        describe_select(inquiry);
        break;
    case FLR_CALL_EPOLLS:
        describe_epoll(inquiry);
        break;
    case FLR_CALL_FUTEX:
        describe_futex(inquiry);
        break;
    case FLR_CALL_FLOCK:
        describe_file_lock(inquiry);
        break;
    case FLR_CALL_FCNTL:
        if ((int)arguments[1] == F_SETLKW || (int)arguments[1] == F_OFD_SETLKW) {
            describe_file_lock(inquiry);
        } else {
            describe_descriptor(inquiry);
        }
        break;
    case FLR_CALL_WAIT4:
        describe_child(inquiry, (int32_t)arguments[0]);
        break;
    case FLR_CALL_WAITID:
        describe_child(inquiry, (int)arguments[0] == P_PID ? (int32_t)arguments[1] : 0);
        break;
    case FLR_CALL_VFORKS:
        describe_child(inquiry, 0);
        break;
    case FLR_CALL_SLEEPS:
        inquiry->wait.on = FLR_WAIT_ON_SLEEP;
        break;
    case FLR_CALL_SLEEPS_BY_CLOCK:
        describe_sleep_by_clock(inquiry);
        break;
    case FLR_CALL_AWAITS_SIGNAL:
        inquiry->wait.on = FLR_WAIT_ON_SIGNAL;
        break;
    }
}

static uint64_t timeout_of(const struct inquiry *inquiry, const struct flr_blocking_call *call)
{
    uint64_t argument = inquiry->arguments[call->timeout_argument];
    if (call->timeout_form == FLR_TIMEOUT_MS) {
        return (int32_t)argument > 0 ? (uint32_t)argument * FLR_NS_PER_MS : 0;
    }
    return call->timeout_form == FLR_NO_TIMEOUT
               ? 0
               : read_time(inquiry, argument, call->timeout_form == FLR_TIMEOUT_TIMEVAL ? 1000 : 1);
}

static bool opens_to_write(const struct flr_blocking_call *call, const uint64_t *arguments)
{
    uint64_t flags = strcmp(call->name, "openat") == 0 ? arguments[2]
                     : strcmp(call->name, "open") == 0 ? arguments[1]
                                                       : O_RDONLY;
    return (flags & O_ACCMODE) == O_WRONLY || strcmp(call->name, "creat") == 0;
}

struct flr_wait flr_find_wait(struct flr_wait_lookup *lookup, const struct flr_task *task,
                              const struct flr_kernel_entry *entry)
{
    struct inquiry inquiry = {.lookup = lookup,
                              .task = task,
                              .arguments = entry->arguments,
                              .wait.descriptor = FLR_NO_DESCRIPTOR,
                              .path = FLR_BYTES_OVER(lookup->path)};
    struct flr_bytes name = FLR_BYTES_OVER(lookup->call);
    lookup->has_left_set_out = false;
    const struct flr_blocking_call *call = flr_find_blocking_call(entry->number);
    if (call) {
        flr_print(&name, "%s", call->name);
        inquiry.wait.timeout_ns = timeout_of(&inquiry, call);
        inquiry.wait.is_for_writing = opens_to_write(call, entry->arguments);
        describe_object(&inquiry, (enum flr_call_object)call->object);
    } else if (entry->number != FLR_NO_SYSTEM_CALL) {
        flr_print(&name, "system call %ld", entry->number);
    }
    inquiry.wait.call = flr_bytes_text(&name);
    inquiry.wait.path = flr_bytes_text(&inquiry.path);
    return inquiry.wait;
}
