/* unruly.c: trees that give their watcher bad input, or die at awkward moments. */
#include "tests/run/programs/scenes.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <ucontext.h>

enum {
    NOBODY = 65534,
    NAME_FACT = 0,
    PID_FACT = 4
};

static unsigned long watcher_fact(int index)
{
    char *at = getenv("FLIGHTREC_WATCHER");
    EXPECT(at != NULL);
    for (; index > 0; index--) {
        at += strcspn(at, ":") + 1;
    }
    return strtoul(at, NULL, 10);
}

static bool has_stopped(pid_t process)
{
    char text[64];
    glob_t threads = {0};
    snprintf(text, sizeof text, "/proc/%d/task/*/stat", process);
    bool is_stopped = glob(text, 0, NULL, &threads) == 0;
    for (size_t index = 0; is_stopped && index < threads.gl_pathc; index++) {
        FILE *file = fopen(threads.gl_pathv[index], "r");
        is_stopped = file && fgets(text, sizeof text, file) && strstr(text, ") T ");
        EXPECT(!file || fclose(file) == 0);
    }
    globfree(&threads);
    return is_stopped;
}

/* kill returns before all the threads have stopped, and those that have not go on working. */
static void signal_watcher(int signal)
{
    pid_t watcher = (pid_t)watcher_fact(PID_FACT);
    EXPECT(watcher > 1 && kill(watcher, signal) == 0);
    for (int tries = 0; signal == SIGSTOP && !has_stopped(watcher); tries++) {
        EXPECT(tries < 30000 && usleep(1000) == 0);
    }
}

static pid_t lose_a_worker(int signal)
{
    pid_t worker = fork();
    if (worker == 0) {
        raise(signal);
    }
    EXPECT(waitpid(worker, NULL, 0) == worker);
    return worker;
}

static void lose_a_worker_by_sigkill(void)
{
    lose_a_worker(SIGKILL);
}

static void lose_a_worker_of_another_user(void)
{
    EXPECT(setuid(NOBODY) == 0);
    lose_a_worker(SIGKILL);
}

static void lose_a_hundred_workers(void)
{
    for (int count = 0; count < 100; count++) {
        lose_a_worker(SIGKILL);
    }
}

/* Its peer is in this process, and never reads what it has yet to send. */
static int make_lingering_socket(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int end = socket(AF_INET, SOCK_STREAM, 0);
    EXPECT(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
           listen(listener, 1) == 0);
    EXPECT(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    EXPECT(connect(end, (struct sockaddr *)&address, sizeof address) == 0);
    static const char bytes[1 << 16];
    while (send(end, bytes, sizeof bytes, MSG_DONTWAIT) > 0) {
    }
    EXPECT(setsockopt(end, SOL_SOCKET, SO_LINGER, &(struct linger){1, 1000},
                      sizeof(struct linger)) == 0);
    return end;
}

static int connect_to_watcher(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                          "flightrec-watcher-%lx", watcher_fact(NAME_FACT));
    int channel = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    EXPECT(connect(channel, (struct sockaddr *)&address,
                   (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)) == 0);
    return channel;
}

/* The watcher is stopped meanwhile, so that its descriptor is the last. */
static void send_a_lingering_socket(void)
{
    int end = make_lingering_socket();
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof end)];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof end),
                            .cmsg_level = SOL_SOCKET,
                            .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &end, sizeof end);
    struct msghdr message = {.msg_iov = &(struct iovec){&end, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    signal_watcher(SIGSTOP);
    EXPECT(sendmsg(connect_to_watcher(), &message, 0) == 1 && close(end) == 0);
    signal_watcher(SIGCONT);
    lose_a_worker(SIGKILL);
    idle();
}

static void keep_silent_as_another_user(void)
{
    EXPECT(setuid(NOBODY) == 0);
    for (int count = 0; count < 150; count++) {
        connect_to_watcher();
    }
    int last = connect_to_watcher();
    struct timeval patience = {.tv_sec = 4}; /* less than the watcher has with any connection */
    EXPECT(setsockopt(last, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0);
    EXPECT(read(last, &(char){0}, 1) == 0);
}

static void run_the_script_without(unsigned call)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){sizeof steps / sizeof *steps, steps}) == 0);
    execl("/bin/sh", "sh", "-c", getenv("SCRIPT"), (char *)NULL);
}

/* As a kernel before Linux 6.15, which has no ioctl for a pidfd's status. */
static void run_the_script_without_ioctl(void)
{
    run_the_script_without(SYS_ioctl);
}

static void run_the_script_without_perf(void)
{
    run_the_script_without(SYS_perf_event_open);
}

static volatile unsigned long turns;

static void spin(void)
{
    for (;;) {
        turns++;
    }
}

static void spin_and_write(void)
{
    for (int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);; turns++) {
        EXPECT(turns % 100000 != 0 || write(sink, "", 1) == 1);
    }
}

static void spin_and_yield(void)
{
    for (;; turns++) {
        EXPECT(turns % 1000 != 0 || sched_yield() == 0);
    }
}

/* With no signal it exits as Go does. */
static pid_t start_doomed_worker(int signal)
{
    pid_t worker = fork();
    if (worker == 0) {
        raise(signal);
        syscall(SYS_exit_group, 0);
    }
    return worker;
}

static void reap_a_worker_behind_the_watchers_back(void)
{
    signal_watcher(SIGSTOP);
    EXPECT(syscall(SYS_wait4, start_doomed_worker(SIGKILL), NULL, 0, NULL) > 0);
    signal_watcher(SIGCONT);
}

/* Reading the thread's CPU clock too often would have it lose its turns between ticks. */
static void use_cpu_ms(long milliseconds)
{
    struct timespec first;
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &first);
    do {
        for (volatile int step = 0; step < 10000000; step++) {
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - first.tv_sec) * 1000 + (now.tv_nsec - first.tv_nsec) / 1000000 <
             milliseconds);
}

static void *hold_a_lock(void *unused)
{
    static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&held_lock);
    turns++;
    idle();
    return unused;
}

/* The watcher looks for ended threads once a second, so it does at its last pass. */
static void lose_a_worker_with_threads(void)
{
    pid_t worker = fork();
    if (worker == 0) {
        spawn(hold_a_lock, NULL);
        usleep(500000);
        while (turns == 0) {
        }
        signal_watcher(SIGSTOP);
        usleep(1100000);
        raise(SIGKILL);
    }
    EXPECT(waitid(P_PID, (id_t)worker, NULL, WEXITED | (getenv("UNREAPED") ? WNOWAIT : 0)) == 0);
    signal_watcher(SIGCONT);
    while (system("ls *-killed.jsonl > /dev/null 2>&1") != 0) { /* NOLINT(cert-env33-c) */
        usleep(10000);
    }
}

static void *block_all_and_spin(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    use_cpu_ms(100);
    EXPECT(sigtimedwait(&all, NULL, &(struct timespec){0}) < 0);
    pthread_sigmask(SIG_UNBLOCK, &all, NULL);
    return unused;
}

__attribute__((noinline)) static void *work_on_a_thread(void *unused)
{
    use_cpu_ms(200);
    turns++;
    return unused;
}

__attribute__((noinline)) static void work_after_blocking(void)
{
    block_all_and_spin(NULL);
    use_cpu_ms(200);
    turns++;
}

static void block_all_for_now(int signal)
{
    (void)signal;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
}

__attribute__((noinline)) static void work_after_a_handler(void)
{
    signal(SIGUSR1, block_all_for_now);
    raise(SIGUSR1);
    use_cpu_ms(100);
    turns++;
}

__attribute__((noinline)) static void work_after_a_jump(void)
{
    sigjmp_buf open;
    if (sigsetjmp(open, 1) == 0) {
        block_all_for_now(0);
        siglongjmp(open, 1);
    }
    use_cpu_ms(100);
    turns++;
}

__attribute__((noinline)) static void work_in_an_earlier_context(void)
{
    ucontext_t open;
    volatile bool is_back = false;
    getcontext(&open);
    if (!is_back) {
        is_back = true;
        block_all_for_now(0);
        setcontext(&open);
    }
    use_cpu_ms(100);
    turns++;
}

static sigjmp_buf blocked;

static void jump_back(int signal)
{
    siglongjmp(blocked, signal);
}

static void jump_to_where_all_is_blocked(bool is_from_handler)
{
    sigset_t all;
    sigfillset(&all);
    block_all_for_now(0);
    if (sigsetjmp(blocked, 1) == 0) {
        sigprocmask(SIG_UNBLOCK, &all, NULL);
        if (is_from_handler) {
            signal(SIGUSR1, jump_back);
            raise(SIGUSR1);
        }
        jump_back(1);
    }
    use_cpu_ms(100);
    sigdelset(&all, SIGCHLD);
    EXPECT(sigtimedwait(&all, NULL, &(struct timespec){0}) < 0);
    sigprocmask(SIG_UNBLOCK, &all, NULL);
}

static void on_urgent_data(int signal)
{
    (void)signal;
    _exit(1);
}

static void be_sampled(void)
{
    struct stat tasks;
    EXPECT(stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3);
    pid_t worker = fork();
    pthread_join(spawn(work_on_a_thread, NULL), NULL);
    work_after_blocking();
    work_after_a_handler();
    work_after_a_jump();
    work_in_an_earlier_context();
    jump_to_where_all_is_blocked(false);
    jump_to_where_all_is_blocked(true);
    ucontext_t *volatile none = NULL;
    EXPECT(setcontext(none) == -1);
    signal(SIGURG, on_urgent_data);
    use_cpu_ms(100);
    int status = 0;
    EXPECT(worker == 0 || (wait(&status) == worker && status == 0));
}

static void reap_workers_in_every_way(void)
{
    signal_watcher(SIGSTOP);
    for (int signal = 0; signal <= SIGKILL; signal += SIGKILL) {
        int status = -1;
        siginfo_t info = {0};
        pid_t worker = start_doomed_worker(signal);
        errno = EDOM;
        EXPECT(wait(&status) == worker && status == signal && errno == EDOM);
        EXPECT(waitpid(start_doomed_worker(signal), NULL, 0) > 0);
        worker = start_doomed_worker(signal);
        EXPECT(wait3(NULL, 0, NULL) == worker);
        EXPECT(wait4(start_doomed_worker(signal), &status, 0, NULL) > 0 && status == signal);
        EXPECT(waitid(P_PID, (id_t)start_doomed_worker(signal), &info, WEXITED) == 0 &&
               info.si_status == signal);
    }
    EXPECT(wait(NULL) == -1 && errno == ECHILD);
    signal_watcher(SIGCONT);
}

/* In a pid namespace of the test's own. */
static void give_out_again(pid_t pid)
{
    FILE *file = fopen("/proc/sys/kernel/ns_last_pid", "w");
    EXPECT(file && fprintf(file, "%d", pid - 1) > 0 && fclose(file) == 0);
}

static void lose_two_workers_with_one_pid(void)
{
    signal_watcher(SIGSTOP);
    give_out_again(1000);
    EXPECT(lose_a_worker(SIGKILL) == 1000);
    give_out_again(1000);
    EXPECT(lose_a_worker(SIGALRM) == 1000);
    signal_watcher(SIGCONT);
}

static int *volatile nowhere;

static void kill_self(int signal)
{
    (void)signal;
    raise(SIGKILL);
}

static void crash_into_a_handler_that_kills(void)
{
    signal(SIGSEGV, kill_self);
    *nowhere = 1;
}

/* The first request is left to a watcher that still passes for alive. */
static void keep_asking_a_dead_watcher(void)
{
    void (*trigger)(const char *) = NULL;
    void *symbol = dlsym(RTLD_DEFAULT, "flr_trigger");
    EXPECT(symbol != NULL);
    memcpy(&trigger, &symbol, sizeof trigger);
    for (signal_watcher(SIGKILL);; usleep(10000)) {
        trigger("again");
    }
}

PLAY_SCENES(SCENE(lose_a_worker_with_threads), SCENE(be_sampled), SCENE(keep_asking_a_dead_watcher),
            SCENE(lose_a_worker_of_another_user), SCENE(lose_a_hundred_workers),
            SCENE(send_a_lingering_socket), SCENE(keep_silent_as_another_user),
            SCENE(run_the_script_without_ioctl), SCENE(reap_a_worker_behind_the_watchers_back),
            SCENE(lose_two_workers_with_one_pid), SCENE(crash_into_a_handler_that_kills),
            SCENE(run_the_script_without_perf), SCENE(spin), SCENE(spin_and_write),
            SCENE(spin_and_yield), SCENE(lose_a_worker_by_sigkill),
            SCENE(reap_workers_in_every_way))
