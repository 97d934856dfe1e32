#include "recorder/host/last_thread.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    OWN_THREADS = 2,
    FIELDS_FROM_STATE_TO_THREADS = 17 /* in /proc/PID/stat */
};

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

bool flr_host_threads_are_gone(void)
{
    char line[512] = {0};
    int file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    ssize_t length = read(file, line, sizeof line - 1);
    close(file);
    /* A main thread that has ended stays, as a zombie, and is counted. */
    const char *field = length > 0 ? strrchr(line, ')') : NULL;
    if (!field || strncmp(field, ") Z", 3) != 0) {
        return false;
    }
    for (int passed = 0; field && passed <= FIELDS_FROM_STATE_TO_THREADS; passed++) {
        field = strchr(field + 1, ' ');
    }
    return field && strtol(field, NULL, 10) == OWN_THREADS + 1;
}
