/* faulty.c: dies or hangs in the way that its argument names. It knows nothing of flightrec. */
#undef NDEBUG
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FRAME __attribute__((noinline)) static
#define GARBAGE UINT64_C(0xdeadbeefdeadbee0)

/* NOLINTBEGIN(misc-no-recursion,clang-analyzer-*): the bugs. */
static volatile int steps; /* counted after a call, so that it does not become a jump */
static volatile int zero;
static volatile uintptr_t target;
static const int constant = 1;

FRAME void read_target(void)
{
    steps = *(int *)target;
}

FRAME void write_target(void)
{
    *(int *)target = 1;
}

FRAME void call_target(void)
{
    ((void (*)(void))target)();
    steps++;
}

FRAME void copy_target(void)
{
    steps = (int)strlen((const char *)target);
}

FRAME void descend(void)
{
    if (!zero) {
        descend();
    }
    steps++;
}

FRAME void ping(void);

/* The stack mostly runs out in the C library, which is no part of the recursion. */
FRAME void pong(void)
{
    char text[16];
    if (snprintf(text, sizeof text, "%d", zero) > 0) {
        ping();
    }
    steps++;
}

FRAME void ping(void)
{
    pong();
    steps += 2;
}

FRAME void *begin_in_worker(void *unused)
{
    ping();
    steps++;
    return unused;
}

FRAME void *take_huge_frame(void *unused)
{
    unsigned char room[(64 << 20) + zero];
    memset(room, 1, sizeof room);
    steps = room[zero];
    return unused;
}

static void in_thread(void *(*work)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
}

/* Up and off the end of the stack, which is no overflow of it. */
FRAME void *overrun_stack(void *unused)
{
    char room[16];
    for (target = (uintptr_t)room;; target += 4096) {
        read_target();
    }
    return unused;
}

FRAME void smash_return(void)
{
    ((volatile uint64_t *)__builtin_frame_address(0))[1] = GARBAGE;
}

FRAME void divide(void)
{
    steps = steps / zero;
}

FRAME void trap(void)
{
    __builtin_trap();
}

FRAME void run_nonsense(void)
{
#ifdef __x86_64__
    __asm__ volatile(".byte 0x06");
#else
    __asm__ volatile(".inst 0");
#endif
}

FRAME void write_log_entry(void)
{
    if (!zero) {
        abort();
    }
}

FRAME void serverAssertFailed(void)
{
    write_log_entry();
    steps++;
}

FRAME void check_by_helper(void)
{
    serverAssertFailed();
    steps++;
}

FRAME void check_failed(void)
{
    raise(SIGSYS);
    steps++;
}

FRAME void check_by_signal(void)
{
    check_failed();
    steps++;
}

FRAME void rotate_log(void)
{
    assert(zero);
}

FRAME void AbortTransaction(void)
{
    *(int *)target = 2;
}

FRAME void await_signal(int signal)
{
    pid_t parent = getpid();
    if (fork() == 0) {
        prctl(PR_SET_NAME, "assassin");
        kill(parent, signal);
        while (getppid() == parent) {
            usleep(1000);
        }
        _exit(0);
    }
    while (!zero) {
        pause();
    }
}

/* Two of the five are in one function. */
FRAME void await_reply(int channel)
{
    char reply = 0;
    if (target == 1) {
        steps = (int)read(channel, &reply, 1);
    }
    if (target == 2) {
        steps += (int)read(channel, &reply, 1);
    }
}

FRAME void lock_twice(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    steps = pthread_mutex_lock(&lock) + pthread_mutex_lock(&lock);
}

FRAME void hang(void)
{
    int channel[2];
    steps = pipe(channel);
    await_reply(channel[0]);
    if (target == 3) {
        lock_twice();
    } else if (target == 4) {
        steps = (int)sleep(1000);
    }
    steps = pause();
}

static void aim_at(const char *what)
{
    if (strcmp(what, "file") == 0) {
        int file = open("index.dat", O_RDWR | O_CREAT, 0600);
        steps = ftruncate(file, 1 << 18);
        target = (uintptr_t)mmap(NULL, 1 << 18, PROT_READ, MAP_SHARED, file, 0) + 200000;
        steps = ftruncate(file, 10);
    } else if (strcmp(what, "guard") == 0) {
        target = (uintptr_t)mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    } else {
        target = strcmp(what, "constant") == 0 ? (uintptr_t)&constant
                 : strcmp(what, "data") == 0   ? (uintptr_t)&steps
                                               : strtoull(what, NULL, 0);
    }
}

/* faulty BUG [TARGET] */
int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*commit)(void);
    } bugs[] = {{"read", read_target},
                {"write", write_target},
                {"call", call_target},
                {"copy", copy_target},
                {"descend", descend},
                {"smash", smash_return},
                {"divide", divide},
                {"trap", trap},
                {"nonsense", run_nonsense},
                {"assert", rotate_log},
                {"hang", hang},
                {"helper", check_by_helper},
                {"signal_helper", check_by_signal},
                {"rollback", AbortTransaction}};
    const char *bug = argv[1];
    aim_at(argc > 2 ? argv[2] : "0");
    for (size_t i = 0; i < sizeof bugs / sizeof *bugs; i++) {
        if (strcmp(bug, bugs[i].name) == 0) {
            bugs[i].commit();
        }
    }
    if (strcmp(bug, "worker") == 0) {
        in_thread(begin_in_worker);
    } else if (strcmp(bug, "huge") == 0) {
        take_huge_frame(NULL);
    } else if (strcmp(bug, "huge_in_worker") == 0) {
        in_thread(take_huge_frame);
    } else if (strcmp(bug, "overrun") == 0) {
        overrun_stack(NULL);
    } else if (strcmp(bug, "signal") == 0) {
        await_signal((int)target);
    } else if (strcmp(bug, "signal_itself") == 0) {
        kill(getpid(), (int)target);
    }
    return 0;
}
/* NOLINTEND(misc-no-recursion,clang-analyzer-*) */
