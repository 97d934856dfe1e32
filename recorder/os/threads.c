#include "recorder/os/threads.h"

#include "recorder/os/idle.h"
#include "recorder/os/per_process.h"
#include "recorder/os/say.h"
#include "recorder/os/signals.h"
#include "recorder/os/valgrind.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STACK_BYTES (256 * FLR_KIB)

enum {
    AWAIT_NS = 50000,
    AWAIT_TRIES = 10000
};

static struct role {
    const char *name;
    void *(*run)(void *);
    void *argument;
    _Atomic uint32_t thread;
    _Atomic uint32_t former_thread;
    const void *volatile tls_table; /* only for Valgrind to find */
} roles[FLR_ROLES] = {[FLR_ROLE_DRAIN] = {.name = "flightrec-drain"},
                      [FLR_ROLE_REQUESTS] = {.name = "flightrec-dump"},
                      [FLR_ROLE_WRITE] = {.name = "flightrec-write"},
                      [FLR_ROLE_STREAM] = {.name = "flightrec-strm"},
                      [FLR_ROLE_RECOVER] = {.name = "flightrec-rcvr"},
                      [FLR_ROLE_MONITOR] = {.name = "flightrec-look"},
                      [FLR_ROLE_COLLECT] = {.name = "flightrec-coll"}};

static struct {
    const cpu_set_t *_Atomic cpus; /* NULL for any */
    struct flr_shortfalls *shortfalls;
} placement;

static _Thread_local bool is_own_thread __attribute__((tls_model("initial-exec")));

static FLR_PER_PROCESS _Atomic int
    starting; /* threads that have been asked for, and have not reached our code */

static _Atomic bool are_forbidden;

static pthread_key_t key;
static void (*at_end_without_proc)(void);
static bool has_key;
static _Atomic bool ended;

static void on_thread_end(void *doorbell)
{
    if (access("/proc/self/task", F_OK) != 0) {
        at_end_without_proc();
    }
    FLR_POKE(&ended, true);
    flr_doorbell_ring(doorbell);
}

void flr_last_thread_watch(flr_doorbell *doorbell, void (*without_proc)(void))
{
    at_end_without_proc = without_proc;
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

void flr_place_own_threads(const cpu_set_t *cpus, struct flr_shortfalls *shortfalls)
{
    placement.cpus = CPU_COUNT(cpus) != 0 ? cpus : NULL;
    placement.shortfalls = shortfalls;
}

static int add_tls_bytes(struct dl_phdr_info *module, size_t size, void *sum)
{
    (void)size;
    for (size_t index = 0; index < module->dlpi_phnum; index++) {
        const ElfW(Phdr) *header = &module->dlpi_phdr[index];
        *(size_t *)sum += header->p_type == PT_TLS ? header->p_memsz + header->p_align : 0;
    }
    return 0;
}

/* A stack counts against each of the host's limits, and the C library takes the thread-local
 * variables out of it. This looks only once, since a fork may leave the loader locked. */
static size_t stack_bytes(void)
{
    static _Atomic size_t known;
    if (known == 0) {
        size_t bytes = STACK_BYTES;
        dl_iterate_phdr(add_tls_bytes, &bytes);
        known = flr_round_up(bytes, 4 * FLR_KIB);
    }
    return known;
}

/* A real-time priority is inherited, and with it ours could starve the host's threads. */
static int start_placed(pthread_t *thread, void *(*run)(void *), void *argument,
                        const cpu_set_t *cpus)
{
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error != 0) {
        return error;
    }
    pthread_attr_setstacksize(&attributes, stack_bytes());
    int policy = sched_getscheduler(0);
    if (policy == SCHED_FIFO || policy == SCHED_RR) {
        pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
        pthread_attr_setschedpolicy(&attributes, SCHED_OTHER);
        pthread_attr_setschedparam(&attributes, &(struct sched_param){0});
    }
    error = cpus ? pthread_attr_setaffinity_np(&attributes, sizeof *cpus, cpus) : 0;
    error = error != 0 ? error : pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return error;
}

bool flr_is_own_thread(void)
{
    return is_own_thread;
}

/* A fault has to reach the crash handler. SIGABRT need not: abort unblocks it. Not inlined, since
 * ASan would leave its frame poisoned if the thread were cancelled. */
__attribute__((noinline)) static void unblock_faults(void)
{
    sigset_t blocked;
    flr_fill_blockable_signals(&blocked);
    sigaddset(&blocked, SIGABRT);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
}

static void *run_role(void *argument)
{
    struct role *role = argument;
    atomic_store(&role->thread, flr_thread_id());
    is_own_thread = true;
    atomic_fetch_sub(&starting, 1);
    unblock_faults();
    void *result = role->run(role->argument);
    flr_idle_forget((enum flr_role)(role - roles));
    atomic_store(&role->former_thread, atomic_exchange(&role->thread, 0));
    return result;
}

/* The block that glibc allocates for a thread's table of thread-local storage. Its own pointer is
 * to the second entry. So if the program ends with the thread running, as by _exit, Valgrind calls
 * the block possibly lost, unless there is a pointer to its start. glibc has no call that gives
 * one. The result is never followed, so another layout could only bring that report back. */
static const void *tls_table_of(pthread_t thread)
{
#ifdef __x86_64__
    uintptr_t offset = sizeof(void *);
#else
    uintptr_t offset = (uintptr_t)__builtin_thread_pointer() - pthread_self();
#endif
    return *(const char **)(thread + offset) - 2 * sizeof(void *);
}

int flr_start_own_thread(pthread_t *thread, enum flr_role role, void *(*run)(void *),
                         void *argument)
{
    if (!flr_may_start_own_threads()) {
        return EPERM;
    }
    roles[role].run = run;
    roles[role].argument = argument;
    sigset_t blocked;
    sigset_t mask;
    sigfillset(&blocked);
    pthread_sigmask(SIG_BLOCK, &blocked, &mask);
    atomic_fetch_add(&starting, 1);
    const cpu_set_t *cpus = placement.cpus;
    int error = start_placed(thread, run_role, &roles[role], cpus);
    int cpus_error = cpus ? error : 0;
    if (cpus_error != 0 && (error = start_placed(thread, run_role, &roles[role], NULL)) == 0) {
        placement.cpus = NULL;
        flr_note_shortfall(placement.shortfalls, FLR_FACILITY_CPUS, cpus_error);
        flr_say("ignoring CPUS: %s", cpus_error == EINVAL ? "this process may use none of them"
                                                          : flr_error_text(cpus_error));
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (error == 0) {
        pthread_setname_np(*thread, roles[role].name);
        roles[role].tls_table = flr_is_under_valgrind() ? tls_table_of(*thread) : NULL;
    } else {
        atomic_fetch_sub(&starting, 1);
    }
    return error;
}

void flr_join_own_thread(pthread_t thread)
{
    if (!pthread_equal(thread, pthread_self())) {
        pthread_join(thread, NULL);
    }
}

void flr_forbid_own_threads(void)
{
    FLR_POKE(&are_forbidden, true);
}

bool flr_may_start_own_threads(void)
{
    return !FLR_PEEK(&are_forbidden);
}

void flr_await_own_threads(void)
{
    for (int tries = 0; atomic_load(&starting) > 0 && tries < AWAIT_TRIES; tries++) {
        flr_sleep(AWAIT_NS);
    }
}

void flr_await_end_of_own_threads(void)
{
    for (int role = 0; role < FLR_ROLES; role++) {
        uint32_t thread = atomic_exchange(&roles[role].former_thread, 0);
        for (int tries = 0; thread != 0 && !flr_thread_is_gone(thread) && tries < AWAIT_TRIES;
             tries++) {
            flr_sleep(AWAIT_NS);
        }
    }
}

void flr_block_signals(struct flr_blocked_signals *blocked)
{
    sigset_t harmless;
    flr_fill_blockable_signals(&harmless);
    pthread_sigmask(SIG_BLOCK, &harmless, &blocked->mask);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &blocked->cancel_state);
}

void flr_take_pending_signals(void)
{
    struct flr_blocked_signals blocked;
    flr_block_signals(&blocked);
    flr_restore_signals(&blocked);
}

void flr_restore_signals(const struct flr_blocked_signals *blocked)
{
    pthread_setcancelstate(blocked->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &blocked->mask, NULL);
}

struct flr_caller_state flr_caller_save(void)
{
    struct flr_caller_state caller = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
    return caller;
}

void flr_caller_restore(struct flr_caller_state caller)
{
    pthread_setcancelstate(caller.cancel_state, NULL);
    errno = caller.saved_errno;
}

static void *exit_as_last_thread(void *unused)
{
    (void)unused;
    exit(0);
}

void flr_exit_for_host(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, exit_as_last_thread, NULL) != 0) {
        exit(0);
    }
    pthread_detach(thread);
}

bool flr_is_only_thread(void)
{
    struct stat status;
    return stat("/proc/self/task", &status) == 0 && status.st_nlink == 3;
}

static bool main_thread_has_ended(void)
{
    char line[128] = {0};
    int file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    ssize_t length = read(file, line, sizeof line - 1);
    close(file);
    const char *after_name = length > 0 ? strrchr(line, ')') : NULL;
    return after_name && strncmp(after_name, ") Z", 3) == 0;
}

/* The folder has two links, and one for each thread. A main thread that has ended still counts.
 * Ours are counted last, so that one which ends meanwhile cannot stand in for one of the host's. */
bool flr_host_threads_are_gone(void)
{
    struct stat status;
    if (!main_thread_has_ended() || stat("/proc/self/task", &status) != 0) {
        return false;
    }
    nlink_t links = 3;
    for (int role = 0; role < FLR_ROLES; role++) {
        uint32_t thread = atomic_load(&roles[role].thread);
        links += thread != 0 && !flr_thread_is_gone(thread);
    }
    return status.st_nlink == links;
}
