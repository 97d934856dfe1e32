/* speaking.c: takes the steps that its arguments name, and so has last words of every kind. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static void put(int descriptor, const char *text)
{
    ssize_t written = write(descriptor, text, strlen(text));
    (void)written;
}

static void every_way(void)
{
    put(STDERR_FILENO, "by write\n");
    struct iovec parts[] = {{"by ", 3}, {"writev\n", 7}};
    ssize_t written = writev(STDERR_FILENO, parts, 2);
    assert(written > 0);
    fprintf(stderr, "by %s\n", "fprintf");
    for (const char *letter = "by putc\n"; *letter != '\0'; letter++) {
        putc(*letter, stderr);
    }
    syscall(SYS_write, STDERR_FILENO, "by syscall\n", strlen("by syscall\n"));
    puts("on stdout");
}

/* A copy of the descriptor is not followed, so this is as unseen as a bare system call. */
static void unseen(void)
{
    int copy = dup(STDERR_FILENO);
    put(copy,
        "panic: shard 7 is gone\n\ngoroutine 1 [running]:\nmain.load(0x7)\n\t/a/g.go:5 +0x1\n");
    for (int index = 0; index < 400; index++) {
        dprintf(copy, "\ngoroutine %d [sleep]:\ntime.Sleep(0x1)\n\t/go/time.go:9 +0x2\n",
                index + 2);
    }
}

static void *chatter(void *unused)
{
    for (int index = 0; index < 2000; index++) {
        put(STDERR_FILENO, "a line of a thread's, which is whole\n");
    }
    return unused;
}

static void flood(void)
{
    pthread_t threads[3];
    for (size_t index = 0; index < 3; index++) {
        pthread_create(&threads[index], NULL, chatter, NULL);
    }
    for (size_t index = 0; index < 3; index++) {
        pthread_join(threads[index], NULL);
    }
    put(STDERR_FILENO, "the end, with no newline");
}

static void wild(void)
{
    const char *volatile nowhere = (const char *)16;
    errno = EDOM;
    long written = write(STDERR_FILENO, nowhere, 100);
    printf("%ld %d\n", written, errno);
    written = writev(STDERR_FILENO, (const struct iovec *)nowhere, 2);
    printf("%ld %d\n", written, errno);
    errno = EDOM;
    fputs("text\n", stderr);
    printf("%d %d %d\n", errno, fileno(stderr), isatty(STDERR_FILENO));
}

static void *write_for_ever(void *stream)
{
    while (fputs("more\n", stream) >= 0) {
    }
    return NULL;
}

static void cancel(void)
{
    int ends[2];
    pthread_t thread;
    void *result = NULL;
    assert(pipe(ends) == 0);
    pthread_create(&thread, NULL, write_for_ever, fdopen(ends[1], "w"));
    pthread_cancel(thread);
    pthread_join(thread, &result);
    put(STDOUT_FILENO, result == PTHREAD_CANCELED ? "cancelled\n" : "");
    _exit(0);
}

static void redirect(void)
{
    put(STDOUT_FILENO, "shared\n");
    dup2(open("data", O_WRONLY | O_CREAT, 0600), STDOUT_FILENO);
    put(STDOUT_FILENO, "private\n");
}

/* The C library closes and opens these descriptors inside itself. */
static void reopen(void)
{
    put(STDOUT_FILENO, "shared\n");
    fclose(stdout);
    FILE *data = fopen("data", "w");
    fputs("private\n", data);
    fclose(data);
}

/* As a Go program keeps its panics: the recorder sees none of it. */
static void to_log(void)
{
    syscall(SYS_dup3, open("log", O_WRONLY | O_APPEND), STDERR_FILENO, 0);
    close(open("gate", O_RDONLY));
}

static void sockets(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *any = (struct sockaddr *)&address;
    int first = socket(AF_INET, SOCK_STREAM, 0);
    assert(bind(first, any, sizeof address) == 0);
    getsockname(first, any, &(socklen_t){sizeof address});
    printf("%d", ntohs(address.sin_port));
    int client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert(connect(client, any, sizeof address) != 0);
    poll(&(struct pollfd){client, POLLOUT, 0}, 1, -1);
    getsockopt(client, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
    assert(open("absent", O_RDONLY) < 0);
    for (int count = 0; count < 3; count++) {
        assert(bind(socket(AF_INET, SOCK_STREAM, 0), any, sizeof address) != 0);
    }
}

static void probe_huge_pages(void)
{
    assert(mmap(NULL, (size_t)1 << 44, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1,
                0) == MAP_FAILED);
}

static void full(void)
{
    FILE *file = fopen("/dev/full", "w");
    fputs("text", file);
    assert(fclose(file) != 0 && errno == ENOSPC);
}

static void leak(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32});
    while (socket(AF_UNIX, SOCK_STREAM, 0) >= 0) {
    }
    for (char path[] = "a"; path[0] <= 'z'; path[0]++) {
        assert(open(path, O_RDONLY) < 0);
    }
}

static void withdraw(void)
{
    volatile int balance = -1;
    assert(balance >= 0);
}

static void free_twice(void)
{
    void *volatile block = malloc(32);
    free(block);
    free(block); /* NOLINT(clang-analyzer-unix.Malloc) */
}

static void die(void)
{
    raise(SIGKILL);
}

static void (*after_report)(void);
static int cue[2];
static _Atomic bool has_logged;

/* More than the dump has room for. */
static void *log_meanwhile(void *unused)
{
    char byte = 0;
    while (read(cue[0], &byte, 1) < 0 && errno == EINTR) {
    }
    for (int line = 0; line < 200; line++) {
        put(STDERR_FILENO, "another thread's routine\n");
    }
    has_logged = true;
    return unused;
}

static void report(int signal)
{
    (void)signal;
    put(cue[1], "!");
    while (!has_logged) {
        sched_yield();
    }
    put(STDERR_FILENO, "fatal: a \"report\" \xff\n");
    for (int line = 0; line < 300; line++) {
        put(STDERR_FILENO, "one of its many other lines\n");
    }
    after_report();
}

static void fault_and_report(void (*after)(void))
{
    pthread_t logger;
    if (pipe(cue) != 0 || pthread_create(&logger, NULL, log_meanwhile, NULL) != 0) {
        exit(1);
    }
    after_report = after;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = report, .sa_flags = (int)SA_RESETHAND},
              NULL);
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 0;
}

static void go_on(void)
{
}

static void give_up(void)
{
    _exit(3);
}

static void report_and_return(void)
{
    fault_and_report(go_on);
}

static void report_and_abort(void)
{
    fault_and_report(abort);
}

static void report_and_exit(void)
{
    fault_and_report(give_up);
}

static void exit_unseen(void)
{
#ifdef __x86_64__
    __asm__ volatile("syscall" ::"a"(SYS_exit_group), "D"(2));
#else
    __asm__ volatile("mov x0, 2; mov x8, %0; svc 0" ::"i"(SYS_exit_group));
#endif
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*take)(void);
    } steps[] = {{"every_way", every_way},
                 {"unseen", unseen},
                 {"flood", flood},
                 {"wild", wild},
                 {"cancel", cancel},
                 {"redirect", redirect},
                 {"reopen", reopen},
                 {"to_log", to_log},
                 {"sockets", sockets},
                 {"full", full},
                 {"probe_huge_pages", probe_huge_pages},
                 {"leak", leak},
                 {"withdraw", withdraw},
                 {"report_and_return", report_and_return},
                 {"report_and_abort", report_and_abort},
                 {"report_and_exit", report_and_exit},
                 {"die", die},
                 {"free_twice", free_twice},
                 {"exit_unseen", exit_unseen}};
    for (int word = 1; word < count; word++) {
        for (size_t index = 0; index < sizeof steps / sizeof *steps; index++) {
            if (strcmp(words[word], steps[index].name) == 0) {
                steps[index].take();
            }
        }
    }
    return 1;
}
