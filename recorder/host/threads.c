#include "recorder/host/threads.h"

#include "recorder/host/signals.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_PREFIX "flightrec-"

static pthread_key_t key;
static bool has_key;
static _Atomic bool ended;

static void on_thread_end(void *doorbell)
{
    FLR_POKE(&ended, true);
    flr_doorbell_ring(doorbell);
}

void flr_last_thread_watch(flr_doorbell *doorbell)
{
    FLR_POKE(&ended, false);
    has_key = pthread_key_create(&key, on_thread_end) == 0;
    if (has_key) {
        pthread_setspecific(key, (void *)doorbell);
    }
}

void flr_last_thread_unwatch(void)
{
    if (has_key) {
        pthread_key_delete(key);
    }
    has_key = false;
}

bool flr_watched_thread_has_ended(void)
{
    return FLR_PEEK(&ended);
}

int flr_start_own_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    sigset_t blocked;
    sigset_t mask;
    /* A fault has to reach the crash handler. SIGABRT need not: abort unblocks it. */
    flr_fill_harmless_signals(&blocked);
    sigaddset(&blocked, SIGABRT);
    pthread_sigmask(SIG_BLOCK, &blocked, &mask);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (error == 0) {
        char full_name[16];
        snprintf(full_name, sizeof full_name, NAME_PREFIX "%s", name);
        pthread_setname_np(*thread, full_name);
    }
    return error;
}

/* The line is "ID (NAME) STATE ...". Returns false if the thread has gone. */
static bool read_status(const char *thread, char *line, size_t size)
{
    char path[300];
    snprintf(path, sizeof path, "/proc/self/task/%s/stat", thread);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, line, size - 1);
    if (file >= 0) {
        close(file);
    }
    line[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* Returns how many threads were listed, or 0 if one of them may be the host's and alive. */
static size_t count_if_all_are_ours(void)
{
    DIR *listing = opendir("/proc/self/task");
    if (!listing) {
        return 0;
    }
    size_t count = 0;
    bool all = true;
    for (const struct dirent *entry = NULL; all && (entry = readdir(listing)) != NULL;) {
        char line[64];
        if (entry->d_name[0] != '.') {
            /* A main thread that has ended stays, as a zombie. It is listed first. */
            all = read_status(entry->d_name, line, sizeof line) &&
                  strstr(line, count == 0 ? ") Z " : " (" NAME_PREFIX);
            count++;
        }
    }
    closedir(listing);
    return all ? count : 0;
}

/* A listing can miss threads that come and go during it. The kernel's own count cannot. */
bool flr_host_threads_are_gone(void)
{
    size_t listed = count_if_all_are_ours();
    struct stat status;
    return listed != 0 && stat("/proc/self/task", &status) == 0 && status.st_nlink == listed + 2;
}
