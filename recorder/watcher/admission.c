#include "recorder/watcher/admission.h"

#include "recorder/os/tasks.h"
#include "recorder/output/dump/names.h"
#include "recorder/region/clock_jumps.h"
#include "recorder/session/announcement.h"
#include "recorder/watcher/identity.h"
#include "recorder/watcher/stderr_files.h"
#include "runtime/base/hash.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A time namespace that is closer than this to the watcher's passes for the same. */
#define CLOCK_TOLERANCE_NS FLR_NS_PER_MS

enum {
    STATUS_BYTES = 8192,
    PROGRAMS = 4096
};

static bool have_same_line(const char *one, const char *other, const char *key)
{
    one = strstr(one, key);
    other = strstr(other, key);
    return !one || !other ? one == other : strncmp(one, other, strcspn(one + 1, "\n") + 2) == 0;
}

static bool have_same_place(const char *folder, const char *name)
{
    char paths[2][64];
    struct stat places[2];
    snprintf(paths[0], sizeof paths[0], "%s/%s", folder, name);
    snprintf(paths[1], sizeof paths[1], "/proc/self/%s", name);
    return stat(paths[0], &places[0]) == 0 && stat(paths[1], &places[1]) == 0 &&
           places[0].st_dev == places[1].st_dev && places[0].st_ino == places[1].st_ino;
}

/* As SELinux, AppArmor or Smack gives it; with none of them, both are empty. */
static bool has_our_label(const char *folder)
{
    char labels[2][1024];
    flr_read_small_file(folder, "attr/current", labels[0], sizeof labels[0]);
    flr_read_small_file("/proc/self", "attr/current", labels[1], sizeof labels[1]);
    return strcmp(labels[0], labels[1]) == 0;
}

static char ours[STATUS_BYTES];

static void read_our_status(void)
{
    flr_read_small_file("/proc/self", "status", ours, sizeof ours);
}

/* It must be alive at the end, or /proc may have shown the next holder of its pid. */
bool flr_has_our_rights(const struct flr_process *process, int pidfd)
{
    static const char *const keys[] = {
        "\nUid:",        "\nGid:",     "\nGroups:",         "\nCapEff:",
        "\nNoNewPrivs:", "\nSeccomp:", "\nSeccomp_filters:"};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_our_status);
    char theirs[STATUS_BYTES];
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%u", process->pid);
    bool is_same = process->user == geteuid() && flr_own_tasks() && ours[0] != '\0' &&
                   flr_read_small_file(folder, "status", theirs, sizeof theirs) == 0;
    for (size_t index = 0; is_same && index < sizeof keys / sizeof *keys; index++) {
        is_same = have_same_line(ours, theirs, keys[index]);
    }
    return is_same && have_same_place(folder, "root") && have_same_place(folder, "ns/user") &&
           have_same_place(folder, "ns/mnt") && has_our_label(folder) &&
           !flr_has_died(process->pid, pidfd);
}

/* As a rule. Two names may share a place, and one is then recovered by a later run. */
static bool is_new_program(const char *program)
{
    static bool is_known[PROGRAMS];
    bool *place = &is_known[flr_hash(program, strlen(program), 0) % PROGRAMS];
    bool is_new = !*place;
    *place = true;
    return is_new;
}

/* KEEP goes by the program's name, which the sender chooses. So another user's dumps get names of
 * their own, where they push out no others. */
static void give_alias(struct flr_process *process)
{
    const char *program = flr_region_of(process)->identity.program;
    snprintf(process->alias, sizeof process->alias, "%.64s+uid%u",
             flr_is_plain_program(program) ? program : "program", process->user);
}

static void take_settings(struct flr_process *process, const struct flr_tree *tree, int pidfd,
                          const struct flr_settings *sent, int *stream)
{
    struct flr_settings *settings = &process->recording.settings;
    *settings = tree->settings;
    if (!process->is_owner) {
        flr_settings_inherit(settings, process->pid);
    }
    /* Most processes ask for nothing else, and are spared the check. */
    bool asks_for_more =
        *stream >= 0 || memcmp((const uint8_t *)settings, (const uint8_t *)sent, sizeof *sent) != 0;
    if (asks_for_more && flr_has_our_rights(process, pidfd)) {
        *settings = *sent;
        process->recording.readable_pid = *stream >= 0 && process->may_debug ? process->pid : 0;
        process->draining.stream_file = *stream;
        *stream = -1;
    }
}

static void describe(struct flr_process *process, const struct flr_tree *tree, struct ucred sender,
                     const struct flr_announcement *announcement)
{
    const struct flr_identity *identity = &flr_region_of(process)->identity;
    uint64_t skew_ns = (uint64_t)identity->wall_offset_ns - (uint64_t)flr_wall_offset_ns();
    process->pid = (uint32_t)sender.pid;
    process->user = sender.uid;
    process->is_owner = process->pid == tree->owner;
    process->has_threads = announcement->has_threads != 0;
    process->has_our_ids = identity->pid == process->pid;
    process->has_our_clock = flr_min(skew_ns, 0 - skew_ns) < CLOCK_TOLERANCE_NS;
    process->may_debug = tree->may_debug;
    flr_find_stderr_of(process, sender);
    if (process->user != geteuid()) {
        give_alias(process);
    }
    process->needs_recovery = process->user == geteuid() && !announcement->is_fork &&
                              !process->has_threads && is_new_program(identity->program);
}

struct flr_process *flr_admit(const struct flr_tree *tree, int connection, bool *is_fork,
                              int *pidfd)
{
    static struct flr_settings settings;
    struct flr_announcement announcement;
    union flr_announced_descriptors control = {.room = {0}};
    struct iovec parts[] = {{&announcement, sizeof announcement}, {&settings, sizeof settings}};
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = sizeof parts / sizeof *parts,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(connection, &message, MSG_DONTWAIT | MSG_TRUNC);
    if (size < 0) {
        return NULL;
    }
    int descriptors[FLR_ANNOUNCED_DESCRIPTORS] = {-1, -1};
    if (message.msg_controllen != 0 && control.header.cmsg_type == SCM_RIGHTS) {
        memcpy(descriptors, CMSG_DATA(&control.header),
               flr_min(control.header.cmsg_len - CMSG_LEN(0), sizeof descriptors));
    }
    struct ucred sender = {0};
    bool is_of_tree =
        size == sizeof announcement + sizeof settings && announcement.secret == tree->secret &&
        memcmp(announcement.version, FLR_VERSION, sizeof FLR_VERSION) == 0 &&
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &sender, &(socklen_t){sizeof sender}) ==
            0 &&
        sender.pid > 0;
    /* Unlike the sender's own writes, root's would leave a setuid bit in place. */
    struct stat file;
    bool is_plain = is_of_tree && fstat(descriptors[0], &file) == 0 &&
                    (file.st_uid == sender.uid || sender.uid == geteuid()) &&
                    !(file.st_mode & (S_ISUID | S_ISGID));
    struct flr_process *process = is_plain ? flr_process_create(descriptors[0]) : NULL;
    if (process) {
        descriptors[0] = -1;
        describe(process, tree, sender, &announcement);
        *pidfd = flr_open_pidfd(connection, process->pid);
        take_settings(process, tree, *pidfd, &settings, &descriptors[1]);
        process->recording.settings.collects[FLR_COLLECT_SAMPLES] &= !announcement.samples_itself;
        *is_fork = announcement.is_fork != 0;
        /* A confined program of the watcher's own user opened this itself, and keeps its stream. */
        if (descriptors[1] >= 0 && sender.uid == geteuid()) {
            process->draining.stream_file = descriptors[1];
            descriptors[1] = -1;
        }
    }
    for (int index = 0; index < FLR_ANNOUNCED_DESCRIPTORS; index++) {
        if (descriptors[index] >= 0) {
            close(descriptors[index]);
        }
    }
    errno = EINVAL;
    return process;
}
