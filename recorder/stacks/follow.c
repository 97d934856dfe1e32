/* follow.c: follows the threads' waits into other processes: the holder of a file lock, the other
 * end of a pipe, a child, and whatever those wait for in turn. Each is only read, through /proc. */
#include "recorder/os/cached_stat.h"
#include "recorder/os/lines.h"
#include "recorder/os/small_file.h"
#include "recorder/stacks/sweep_state.h"
#include "recorder/text/print.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define LONG_WAIT_NS FLR_NS_PER_S

enum {
    PERIODIC_STEPS = 2000,
    THOROUGH_STEPS = 100000,
    MOST_THREADS_READ = 64,
    MOST_CHILDREN = 16,
    MOST_OPEN_FILES = 64,
    MOST_DESCRIPTORS_READ = 1024,
    WIDEST_PATH = 200
};

struct follower {
    struct flr_sweep *sweep;
    uint32_t count;
    uint32_t children;
    struct other_process {
        uint32_t pid;
        bool is_child;
        int32_t locked; /* a descriptor of the swept process's, or FLR_NO_DESCRIPTOR */
    } others[FLR_MAX_OTHER_PROCESSES];
};

static bool is_of_type(const struct flr_task *task, int32_t descriptor, mode_t type,
                       struct stat *status)
{
    struct flr_descriptor_path path = flr_descriptor_path(task, "fd", descriptor);
    return flr_stat_cached(path.text, status) && (status->st_mode & S_IFMT) == type;
}

/* NULL for the swept process itself, or if there is no room. */
static struct other_process *add_process(struct follower *follower, uint32_t pid)
{
    for (uint32_t index = 0; index < follower->count; index++) {
        if (follower->others[index].pid == pid) {
            return &follower->others[index];
        }
    }
    if (pid == 0 || pid == follower->sweep->pid || pid == (uint32_t)getpid() ||
        follower->count == FLR_MAX_OTHER_PROCESSES) {
        return NULL;
    }
    follower->others[follower->count] =
        (struct other_process){.pid = pid, .locked = FLR_NO_DESCRIPTOR};
    return &follower->others[follower->count++];
}

static void follow_wait(struct follower *follower, uint32_t pid, const struct flr_task *task,
                        struct flr_wait *wait)
{
    if (wait->on == FLR_WAIT_ON_FILE && wait->descriptor >= 0 &&
        is_of_type(task, wait->descriptor, S_IFIFO, &(struct stat){0})) {
        wait->on = FLR_WAIT_ON_PIPE;
    }
    if (wait->on == FLR_WAIT_ON_PIPE || wait->on == FLR_WAIT_ON_FILE_LOCK) {
        flr_find_holders(&follower->sweep->holders, pid, wait);
    }
    if (flr_waits_for_process(wait)) {
        add_process(follower, wait->owner);
    }
}

static bool is_still_waiting(const struct flr_swept_thread *thread)
{
    return thread->may_await_process && thread->latest.ended_ns == 0 &&
           flr_is_stall(&thread->latest);
}

static void follow_threads(struct follower *follower)
{
    struct flr_sweep *sweep = follower->sweep;
    struct flr_thread_table *table = &sweep->table;
    for (uint32_t index = 0, read = 0; index < table->thread_count && read < MOST_THREADS_READ;
         index++) {
        struct flr_swept_thread *thread = &table->threads[index];
        struct flr_wait wait;
        if (is_still_waiting(thread) && flr_table_get_wait(table, thread->latest.wait, &wait)) {
            struct flr_task task = flr_task_of(sweep, thread);
            follow_wait(follower, sweep->pid, &task, &wait);
            uint32_t place = flr_table_add_wait(table, &wait);
            thread->latest.wait = place != 0 ? place : thread->latest.wait;
            read++;
        }
    }
}

/* A wait for a child may be a poll, or a wait for any of several. */
static void add_children(struct follower *follower)
{
    const struct flr_thread_table *table = &follower->sweep->table;
    for (uint32_t index = 0; index < flr_min(table->thread_count, MOST_THREADS_READ); index++) {
        char text[256];
        struct flr_task task = flr_task_of(follower->sweep, &table->threads[index]);
        flr_read_small_file(task.folder, "children", text, sizeof text);
        const char *at = text;
        for (uint64_t pid; follower->children < MOST_CHILDREN &&
                           (pid = flr_take_number(&at)) != FLR_NO_NUMBER && *at == ' ';) {
            struct other_process *child = add_process(follower, (uint32_t)pid);
            if (child) {
                child->is_child = true;
                follower->children++;
            }
        }
    }
}

struct open_file {
    int32_t descriptor;
    bool is_being_written; /* the swept process has a write lock on it */
    char key[40];          /* as /proc/locks spells it */
};

static uint32_t list_open_files(const struct flr_task *task, struct open_file *files)
{
    struct flr_folder folder;
    struct flr_descriptor_path path = flr_descriptor_path(task, "fd", 0);
    *strrchr(path.text, '/') = '\0';
    uint32_t count = 0;
    if (flr_folder_open(&folder, path.text) != 0) {
        return 0;
    }
    const char *name = NULL;
    for (int read = 0; read < MOST_DESCRIPTORS_READ && count < MOST_OPEN_FILES &&
                       (name = flr_folder_next(&folder)) != NULL;
         read++) {
        struct stat status = {0};
        int32_t descriptor = (int32_t)flr_take_number(&name);
        if (descriptor >= 0 && is_of_type(task, descriptor, S_IFREG, &status)) {
            struct flr_bytes key = FLR_BYTES_OVER(files[count].key);
            flr_print(&key, " %02x:%02x:%lu ", major(status.st_dev), minor(status.st_dev),
                      (uint64_t)status.st_ino);
            flr_bytes_string(&key);
            files[count++].descriptor = descriptor;
        }
    }
    flr_folder_close(&folder);
    return count;
}

/* `kind` is " WRITE " or " READ ". Readers are everywhere, and are in the way only of a process
 * that has begun to take write locks on the same file. */
static void add_holders_of(struct follower *follower, struct open_file *files, uint32_t count,
                           const char *kind)
{
    struct flr_sockets *sockets = &follower->sweep->waits.sockets;
    struct flr_lines lines = {.file = open("/proc/locks", O_RDONLY | O_CLOEXEC),
                              .room = sockets->lines,
                              .room_bytes = sizeof sockets->lines};
    bool writes = strcmp(kind, " WRITE ") == 0;
    for (const char *line; (line = flr_lines_next(&lines)) != NULL;) {
        uint64_t pid = strstr(line, "->") ? FLR_NO_NUMBER : flr_number_after(line, kind);
        for (struct open_file *file = files; pid != FLR_NO_NUMBER && file < files + count; file++) {
            bool counts = strstr(line, file->key) && (writes || file->is_being_written);
            file->is_being_written |= counts && pid == follower->sweep->pid;
            struct other_process *holder = counts ? add_process(follower, (uint32_t)pid) : NULL;
            if (holder) {
                holder->locked = file->descriptor;
            }
        }
    }
}

/* A program that tries a lock, sleeps and tries again is never seen to wait for it. */
static void add_lock_holders(struct follower *follower, const struct flr_task *task)
{
    struct open_file files[MOST_OPEN_FILES] = {0};
    uint32_t count = list_open_files(task, files);
    if (count != 0) {
        add_holders_of(follower, files, count, " WRITE ");
        add_holders_of(follower, files, count, " READ ");
    }
}

/* How much a thread says of why its process does not go on. */
static int weight_of(const struct flr_thread_row *row)
{
    const struct flr_wait *wait = &row->wait;
    return row->state == FLR_THREAD_EXITED     ? -1
           : wait->on == FLR_WAIT_ON_FILE_LOCK ? 3
           : wait->on == FLR_WAIT_ON_PIPE && flr_wait_writes(wait)
               ? 2
               : row->state == FLR_THREAD_RUNNING;
}

/* The wait's texts last until the next call. False if the thread is gone. */
static bool read_thread(struct flr_sweep *sweep, uint32_t pid, uint32_t id,
                        struct flr_thread_row *row)
{
    struct flr_task task = flr_task_of_process(pid, id);
    char name[FLR_THREAD_NAME_BYTES];
    char letter = flr_read_name_and_state(&task, name, sizeof name);
    *row = (struct flr_thread_row){.thread = id,
                                   .state = flr_state_of_letter(letter),
                                   .taken_ns = flr_monotonic_ns(),
                                   .wait.descriptor = FLR_NO_DESCRIPTOR};
    struct flr_kernel_entry entry;
    if (row->state == FLR_THREAD_BLOCKED && flr_read_kernel_entry(&task, &entry) == 0) {
        struct flr_wait_lookup *waits = &sweep->waits;
        waits->pid = pid;
        if (waits->memory) {
            waits->memory->process = id;
        }
        row->wait = flr_find_wait(waits, &task, &entry);
        if (row->wait.on == FLR_WAIT_ON_FUTEX || row->wait.on == FLR_WAIT_ON_THREAD ||
            flr_innermost_thread_id(&task) != id) {
            row->wait.owner = 0; /* a thread has no row, and another namespace has other pids */
        }
    }
    return letter != '\0';
}

static void describe_process(struct follower *follower, struct other_process other,
                             const struct flr_task *subject, struct flr_bytes *packed)
{
    struct flr_sweep *sweep = follower->sweep;
    struct flr_process_row row = {.pid = other.pid, .is_child = other.is_child};
    struct flr_folder tasks;
    if (flr_tasks_open_of(&tasks, other.pid) != 0) {
        return;
    }
    uint32_t chosen = other.pid;
    int most = -1;
    sweep->waits.sockets.may_search = false;
    for (uint32_t id; (id = flr_tasks_next(&tasks)) != 0;) {
        char name[FLR_THREAD_NAME_BYTES] = "";
        struct flr_task task = flr_task_of_process(other.pid, id);
        bool is_read = row.threads < MOST_THREADS_READ;
        if (is_read && id != other.pid && flr_read_name_and_state(&task, name, sizeof name) &&
            flr_is_recorders_name(name)) {
            continue;
        }
        row.threads++;
        if (is_read && read_thread(sweep, other.pid, id, &row.thread) &&
            weight_of(&row.thread) > most) {
            most = weight_of(&row.thread);
            chosen = id;
        }
    }
    flr_folder_close(&tasks);
    sweep->waits.sockets.may_search = true;
    char program[FLR_THREAD_NAME_BYTES] = "";
    struct flr_task task = flr_task_of_process(other.pid, other.pid);
    flr_read_name_and_state(&task, program, sizeof program);
    if (!read_thread(sweep, other.pid, chosen, &row.thread)) {
        return;
    }
    task = flr_task_of_process(other.pid, chosen);
    follow_wait(follower, other.pid, &task, &row.thread.wait);
    char locked[WIDEST_PATH];
    struct flr_descriptor_path path = flr_descriptor_path(subject, "fd", other.locked);
    ssize_t length = other.locked >= 0 ? readlink(path.text, locked, sizeof locked) : 0;
    row.locked = (struct flr_text){locked, length > 0 ? (uint32_t)length : 0};
    row.thread.name = flr_text_of(program);
    row.thread.wait.path.length = (uint32_t)flr_min(row.thread.wait.path.length, WIDEST_PATH);
    flr_pack_process(packed, &row);
}

/* Its own reader of memory serves only this process, and its means of asking a socket too. */
static void describe_processes(struct follower *follower, const struct flr_task *subject)
{
    struct flr_sweep *sweep = follower->sweep;
    struct flr_wait_lookup *waits = &sweep->waits;
    struct flr_bytes packed = {.data = (uint8_t *)sweep->room.extra,
                               .capacity = FLR_MAX_ITEM_BYTES};
    waits->memory = sweep->is_own ? NULL : &sweep->reader;
    waits->sockets.access = FLR_SOCKETS_OUT_OF_REACH;
    waits->may_list_large_sets = false;
    if (waits->memory) {
        flr_memory_reader_open(waits->memory, sweep->pid);
    }
    for (uint32_t index = 0; index < follower->count && !packed.full; index++) {
        describe_process(follower, follower->others[index], subject, &packed);
    }
    if (waits->memory) {
        flr_memory_reader_close(waits->memory);
    }
    waits->memory = &sweep->reader;
    waits->pid = sweep->pid;
    waits->sockets.access = sweep->means.sockets;
    flr_table_set_processes(&sweep->table, &packed);
}

/* The others may begin to wait later, so they are read again each time that a wait has doubled. */
bool flr_sweep_should_follow(const struct flr_sweep *sweep)
{
    uint64_t now_ns = sweep->table.summary.time_ns;
    for (uint32_t index = 0;
         now_ns >= sweep->following.allowed_ns && index < sweep->table.thread_count; index++) {
        const struct flr_swept_thread *thread = &sweep->table.threads[index];
        uint64_t since_ns = thread->latest.since_ns;
        if (is_still_waiting(thread) &&
            flr_excess(now_ns, since_ns) >=
                flr_max(LONG_WAIT_NS, 2 * flr_excess(sweep->following.done_ns, since_ns))) {
            return true;
        }
    }
    return false;
}

void flr_sweep_follow(struct flr_sweep *sweep)
{
    const struct flr_swept_thread *thread = flr_living_swept_thread(&sweep->table);
    /* In another pid namespace, the pids in its waits are not those of this /proc. */
    if (!sweep->has_proc || !thread || thread->task != thread->latest.thread ||
        sweep->table.summary.missing != FLR_SWEEP_LIMIT_NONE) {
        return;
    }
    int64_t before_ns = flr_own_cpu_ns();
    struct flr_task task = flr_task_of(sweep, thread);
    struct follower follower = {.sweep = sweep};
    sweep->holders.subject = sweep->pid;
    sweep->holders.looker = sweep->is_own ? 0 : (uint32_t)getpid();
    sweep->holders.counts_all = sweep->is_thorough;
    sweep->holders.steps_left = sweep->is_thorough ? THOROUGH_STEPS : PERIODIC_STEPS;
    follow_threads(&follower);
    if (sweep->is_thorough) {
        add_lock_holders(&follower, &task);
        add_children(&follower);
    }
    describe_processes(&follower, &task);
    flr_pace(&sweep->following, before_ns, 0);
}
