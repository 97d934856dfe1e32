/* system.c: what common/TracySystem.hpp tells a program about its threads and its user.
 * Context: a user's names come from the C library's user database, which may lock and allocate. */
#include "recorder/adapters/tracy/common.h"

#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

enum {
    KERNEL_NAME_BYTES = 16, /* with its newline */
    USER_ENTRY_BYTES = 4096
};

uint32_t flr_tracy_thread_id_(void)
{
    return (uint32_t)gettid();
}

const char *flr_tracy_thread_name_(uint32_t id)
{
    static _Thread_local char name[KERNEL_NAME_BYTES] __attribute__((tls_model("initial-exec")));
    char path[sizeof "/proc/self/task/4294967295/comm"];
    snprintf(path, sizeof path, "/proc/self/task/%u/comm", id);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, name, sizeof name);
    if (file >= 0) {
        close(file);
    }
    if (length > 0) {
        name[length - 1] = '\0';
    } else {
        snprintf(name, sizeof name, "%u", id);
    }
    return name;
}

const char *flr_tracy_user_name_(int32_t full)
{
    static char texts[USER_ENTRY_BYTES];
    struct passwd entry;
    struct passwd *user = NULL;
    getpwuid_r(getuid(), &entry, texts, sizeof texts, &user);
    if (!full) {
        return user ? user->pw_name : "";
    }
    return user && user->pw_gecos && *user->pw_gecos ? user->pw_gecos : NULL;
}
