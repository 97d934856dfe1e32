/* tasks.h: the program's threads, as /proc lists them. Context: async-signal-safe. */
#ifndef FLR_OS_TASKS_H
#define FLR_OS_TASKS_H

#include "recorder/os/folder.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* This process's folder of threads, or NULL if the ids there are not the ones that it knows. */
const char *flr_own_tasks(void);

/* Returns 0 or an errno value. Close it as any folder. */
int flr_tasks_open(struct flr_folder *tasks);

/* 0 at the end. */
uint32_t flr_tasks_next(struct flr_folder *tasks);

/* One thread's folder. */
struct flr_task {
    char folder[64];
};

struct flr_task flr_task_in(const char *tasks, uint32_t thread);
struct flr_task flr_own_task(uint32_t thread);

/* A thread of process `pid`, or with 0 of this one. */
struct flr_task flr_task_of_process(uint32_t pid, uint32_t thread);

/* Where /proc has a thread's descriptor. `folder` is "fd" or "fdinfo". */
struct flr_descriptor_path {
    char text[sizeof(struct flr_task) + 24];
};

struct flr_descriptor_path flr_descriptor_path(const struct flr_task *task, const char *folder,
                                               int descriptor);

/* As flr_tasks_open, for process `pid`, or with 0 for this one. */
int flr_tasks_open_of(struct flr_folder *tasks, uint32_t pid);

/* A thread that shows the process's memory, which its first no longer does once it has ended. */
uint32_t flr_living_thread(uint32_t pid);

/* The scheduler's clock of a thread of this process, as the kernel numbers it. */
clockid_t flr_cpu_clock_of(uint32_t thread);

/* As flr_read_small_file, in a thread's folder. */
int flr_task_read(uint32_t thread, const char *name, char *text, size_t size);

/* A thread's name, from any process's folder of threads. Empty if it cannot be read. */
void flr_task_name(const char *tasks, uint32_t thread, char *name, size_t size);

bool flr_is_recorders_name(const char *name);
bool flr_task_is_the_recorders(uint32_t thread);

#endif
