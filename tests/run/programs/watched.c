/* watched.c: trees of processes, and the ways in which they end. */
#include "tests/run/programs/scenes.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    NOBODY = 65534,
    ROUNDS = 20000
};

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0) {
        usleep(1000);
    }
}

static void have_no_thread_and_no_child(void)
{
    struct stat tasks;
    EXPECT(stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3);
    EXPECT(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
    EXPECT(getenv("FLIGHTREC_WATCHER") != NULL);
}

static void run_the_script_as_a_subreaper(void)
{
    EXPECT(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    execl("/bin/sh", "sh", "-c", getenv("SCRIPT"), (char *)NULL);
}

static void be_a_subreaper_with_no_child(void)
{
    int is_subreaper = 0;
    EXPECT(prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper);
    have_no_thread_and_no_child();
}

/* The system call, behind the C library's back, as Go makes it. */
static _Noreturn void exit_unseen(long status)
{
#ifdef __x86_64__
    __asm__ volatile("syscall" ::"a"(231L), "D"(status) : "rcx", "r11");
#else
    register long number __asm__("x8") = 94;
    register long first __asm__("x0") = status;
    __asm__ volatile("svc 0" ::"r"(number), "r"(first));
#endif
    abort();
}

static void fail_unseen(void)
{
    exit_unseen(5);
}

static void succeed_unseen(void)
{
    exit_unseen(0);
}

static void crash_with_signals_blocked(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    static volatile uintptr_t nowhere = 0x10;
    *(volatile int *)nowhere = 1;
}

static void end_children_in_ordinary_ways(void)
{
    for (int way = 0; way < 3; way++) {
        pid_t child = fork();
        if (child == 0) {
            way == 0 ? exit(4) : way == 1 ? exit_unseen(4) : idle();
        }
        EXPECT(way < 2 || kill(child, SIGTERM) == 0);
        EXPECT(wait(NULL) == child);
    }
}

static void kill_many_workers(void)
{
    for (int count = 0; count < 200; count++) {
        if (fork() == 0) {
            raise(SIGKILL);
        }
        wait(NULL);
    }
}

/* Making a region takes some hundreds of microseconds. */
static void kill_workers_as_they_start(void)
{
    for (unsigned count = 0; count < 300; count++) {
        pid_t worker = fork();
        if (worker == 0) {
            idle();
        }
        usleep(count * 3);
        kill(worker, SIGKILL);
        wait(NULL);
    }
}

__attribute__((noinline)) static void serve_requests(void)
{
    idle();
}

/* It takes no lock, and can write neither a dump nor the folder of its region. */
static void keep_a_confined_worker(void)
{
    pid_t worker = fork();
    if (worker == 0) {
        EXPECT(chroot(".") == 0 && setuid(NOBODY) == 0);
        serve_requests();
    }
    FILE *file = fopen("worker", "w");
    EXPECT(file && fprintf(file, "%d\n", worker) > 0 && fclose(file) == 0);
    wait(NULL);
}

static void *lock_once(void *unused)
{
    take_a_lock();
    return unused;
}

/* Holds one lock throughout, and takes another as often as the file `count` then says. */
static void flood_until_cue(void)
{
    static pthread_mutex_t outer_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&outer_lock);
    long count = 0;
    say_ready();
    for (int after_cue = 0; after_cue < 10; after_cue += access("cue", F_OK) == 0) {
        pthread_join(spawn(lock_once, NULL), NULL);
        for (int round = 0; round < ROUNDS; round++) {
            take_a_lock();
        }
        count += ROUNDS + 1;
        usleep(10000);
    }
    printf("%ld\n", count);
}

static void start_many_threads(void)
{
    for (int count = 0; count < 3000; count++) {
        pthread_join(spawn(lock_once, NULL), NULL);
    }
}

static void become_a_lasting_daemon(void)
{
    EXPECT(daemon(1, 0) == 0);
    await_file("cue");
    raise(SIGKILL);
}

/* At real-time priority on the watcher's only CPU, so that it runs only while all of these sleep.
 */
static void kill_a_burst_of_workers(void)
{
    static pid_t workers[400];
    int ready[2];
    EXPECT(pipe(ready) == 0 && sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) == 0);
    for (size_t index = 0; index < sizeof workers / sizeof *workers; index++) {
        EXPECT((workers[index] = fork()) >= 0);
        if (workers[index] == 0) {
            close(ready[1]);
            pause();
        }
    }
    close(ready[1]);
    EXPECT(read(ready[0], &(char){0}, 1) == 0);
    for (size_t index = 0; index < sizeof workers / sizeof *workers; index++) {
        EXPECT(kill(workers[index], SIGKILL) == 0 && waitpid(workers[index], NULL, 0) > 0);
    }
}

PLAY_SCENES(SCENE(kill_a_burst_of_workers), SCENE(have_no_thread_and_no_child),
            SCENE(run_the_script_as_a_subreaper), SCENE(be_a_subreaper_with_no_child),
            SCENE(fail_unseen), SCENE(succeed_unseen), SCENE(crash_with_signals_blocked),
            SCENE(end_children_in_ordinary_ways), SCENE(kill_many_workers),
            SCENE(kill_workers_as_they_start), SCENE(keep_a_confined_worker),
            SCENE(flood_until_cue), SCENE(start_many_threads), SCENE(become_a_lasting_daemon))
