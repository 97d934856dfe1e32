#include "recorder/os/tasks.h"

#include "recorder/os/small_file.h"
#include "recorder/text/print.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define TASKS "/proc/self/task"
#define OWN_PREFIX "flightrec-"

/* The /proc of an outer pid namespace has ids that here are nobody's, or another process's. */
static bool has_foreign_ids(void)
{
    char room[48];
    struct flr_bytes own = FLR_BYTES_OVER(room);
    flr_print(&own, "%u/task/%u", (uint32_t)getpid(), flr_thread_id());
    char listed[sizeof room] = {0};
    return readlink("/proc/thread-self", listed, sizeof listed - 1) > 0 &&
           strcmp(listed, flr_bytes_string(&own)) != 0;
}

const char *flr_own_tasks(void)
{
    return has_foreign_ids() ? NULL : TASKS;
}

int flr_tasks_open(struct flr_folder *tasks)
{
    return has_foreign_ids() ? ESRCH : -flr_folder_open(tasks, TASKS);
}

uint32_t flr_tasks_next(struct flr_folder *tasks)
{
    for (const char *entry; (entry = flr_folder_next(tasks)) != NULL;) {
        uint64_t thread = flr_take_number(&entry);
        if (thread != FLR_NO_NUMBER) {
            return (uint32_t)thread;
        }
    }
    return 0;
}

struct flr_task flr_task_in(const char *tasks, uint32_t thread)
{
    struct flr_task task = {0};
    struct flr_bytes folder = FLR_BYTES_OVER(task.folder);
    flr_print(&folder, "%s/%u", tasks, thread);
    flr_bytes_string(&folder);
    return task;
}

struct flr_task flr_own_task(uint32_t thread)
{
    return flr_task_in(TASKS, thread);
}

static struct flr_task tasks_of(uint32_t pid)
{
    struct flr_task tasks = {0};
    flr_print(&FLR_BYTES_OVER(tasks.folder), "/proc/%u/task", pid);
    return tasks;
}

struct flr_task flr_task_of_process(uint32_t pid, uint32_t thread)
{
    struct flr_task tasks = tasks_of(pid);
    return flr_task_in(pid != 0 ? tasks.folder : TASKS, thread);
}

int flr_tasks_open_of(struct flr_folder *tasks, uint32_t pid)
{
    struct flr_task path = tasks_of(pid);
    return pid != 0 ? -flr_folder_open(tasks, path.folder) : flr_tasks_open(tasks);
}

static bool has_memory(uint32_t pid, uint32_t thread)
{
    struct flr_task task = flr_task_of_process(pid, thread);
    return flr_read_number(task.folder, "statm") != 0;
}

uint32_t flr_living_thread(uint32_t pid)
{
    struct flr_folder tasks;
    if (has_memory(pid, pid) || flr_tasks_open_of(&tasks, pid) != 0) {
        return pid;
    }
    uint32_t thread = 0;
    while ((thread = flr_tasks_next(&tasks)) != 0 && !has_memory(pid, thread)) {
    }
    flr_folder_close(&tasks);
    return thread != 0 ? thread : pid;
}

clockid_t flr_cpu_clock_of(uint32_t thread)
{
    return (clockid_t)(~thread << 3 | 6);
}

int flr_task_read(uint32_t thread, const char *name, char *text, size_t size)
{
    struct flr_task task = flr_own_task(thread);
    return flr_read_small_file(task.folder, name, text, size);
}

void flr_task_name(const char *tasks, uint32_t thread, char *name, size_t size)
{
    char line[32];
    struct flr_task task = flr_task_in(tasks, thread);
    flr_read_small_file(task.folder, "comm", line, sizeof line);
    size_t length = flr_min(flr_excess(strlen(line), strlen("\n")), size - 1);
    memcpy(name, line, length);
    name[length] = '\0';
}

bool flr_is_recorders_name(const char *name)
{
    return strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)) == 0;
}

/* The program's threads inherit its name, which may start as ours do. */
bool flr_task_is_the_recorders(uint32_t thread)
{
    char name[32] = {0};
    char program[32] = {0};
    flr_task_read(thread, "comm", name, sizeof name);
    return thread == flr_thread_id() ||
           (flr_is_recorders_name(name) &&
            flr_task_read((uint32_t)getpid(), "comm", program, sizeof program) == 0 &&
            strcmp(name, program) != 0);
}

struct flr_descriptor_path flr_descriptor_path(const struct flr_task *task, const char *folder,
                                               int descriptor)
{
    struct flr_descriptor_path path;
    struct flr_bytes text = FLR_BYTES_OVER(path.text);
    if (descriptor == AT_FDCWD) {
        flr_print(&text, "%s/cwd", task->folder);
    } else {
        flr_print(&text, "%s/%s/%d", task->folder, folder, descriptor);
    }
    flr_bytes_string(&text);
    return path;
}
