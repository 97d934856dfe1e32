/* heaping.c: a program whose use of the heap is known, for `run --heap`. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define MIB ((size_t)1024 * 1024)
#define APART __attribute__((noinline))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static void *volatile latest;

APART static void *xmalloc(size_t size)
{
    void *block = latest = malloc(size);
    if (!block) {
        abort();
    }
    return block;
}

APART static void keep_small(size_t bytes)
{
    for (size_t done = 0; done < bytes; done += 256) {
        latest = malloc(256);
    }
}

APART static void keep_large(size_t bytes)
{
    for (size_t done = 0; done < bytes; done += 4 * MIB) {
        latest = calloc(4, MIB);
    }
}

/* Its sizes repeat with a period that divides every stretch. */
APART static void churn(size_t bytes)
{
    for (size_t done = 0; done < bytes; done += 4096) {
        void *block = latest = malloc(1024);
        free(latest = realloc(block, 3072));
    }
}

static void *work_briefly(void *unused)
{
    free(latest = aligned_alloc(64, 49152));
    return unused;
}

static void run_threads(void *(*work)(void *), size_t count)
{
    pthread_t threads[count];
    for (size_t i = 0; i < count; i++) {
        if (pthread_create(&threads[i], NULL, work, NULL) != 0) {
            abort();
        }
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void use_known_amounts(void)
{
    for (int count = 0; count < 4096; count += 32) {
        run_threads(work_briefly, 32);
        usleep(20000); /* any faster, and the sampler would thin these to a few hundred */
    }
    keep_small(64 * MIB);
    keep_large(40 * MIB);
    churn(1024 * MIB);
}

APART static void *append(void *text, size_t size)
{
    return latest = realloc(text, size);
}

/* Two texts at once, so that each is sometimes in the other's way and moves. */
static void *grow_texts(void *unused)
{
    void *kept = NULL;
    void *dropped = NULL;
    for (size_t size = 64; size <= 16 * MIB; size += 64) {
        kept = append(kept, size);
        dropped = append(dropped, size);
    }
    free(dropped);
    return unused;
}

/* Their addresses all have the same low bits. */
APART static void keep_a_quarter_aligned(void)
{
    static void *volatile blocks[400];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = aligned_alloc(2 * MIB, 2 * MIB);
    }
    for (size_t i = COUNT_OF(blocks) / 4; i < COUNT_OF(blocks); i++) {
        free(blocks[i]);
    }
}

APART static void refresh_cache(size_t entries)
{
    static void *cache[16384];
    static size_t next;
    for (; entries > 0; entries--, next++) {
        free(cache[next % COUNT_OF(cache)]);
        cache[next % COUNT_OF(cache)] = xmalloc(4096);
    }
}

APART static void remember_request(void)
{
    latest = memset(xmalloc(4000), 1, 4000);
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The cache holds more than the leak and allocates more, but does not grow. However long the
 * start took, serving takes three times as long. */
static void serve(int leaks)
{
    double start = seconds();
    refresh_cache(16384);
    for (double warm = seconds(); seconds() - warm < 0.2 + 3 * (warm - start); usleep(1000)) {
        refresh_cache(64);
    }
    for (int request = 0; request < 12000; request++) {
        refresh_cache(4);
        if (leaks) {
            remember_request();
        }
    }
    raise(SIGKILL);
}

static void allocate_at_exit(void *block)
{
    free(block);
    churn(MIB);
}

static void *work_until_exit(void *unused)
{
    pthread_key_t key;
    if (pthread_key_create(&key, allocate_at_exit) != 0 ||
        pthread_setspecific(key, xmalloc(MIB)) != 0) {
        abort();
    }
    churn(8 * MIB);
    return unused;
}

static void *churn_always(void *unused)
{
    for (;; usleep(100)) {
        churn(MIB);
    }
    return unused;
}

static void do_nothing(int signal)
{
    (void)signal;
}

static void be_unruly(void)
{
    pthread_t other;
    pthread_create(&other, NULL, churn_always, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (int round = 0; round < 20; round++) {
        errno = EDOM;
        void *inherited = xmalloc(4 * MIB);
        printf("errno %s\n", errno == EDOM ? "kept" : "lost");
        void *library = dlopen("libm.so.6", RTLD_NOW);
        run_threads(work_until_exit, 1);
        fflush(stdout);
        pid_t child = fork();
        free(inherited);
        churn(4 * MIB);
        if (child == 0) {
            _exit(round);
        }
        int status = 0;
        waitpid(child, &status, 0);
        printf("child %d, library %d\n", status, library ? dlclose(library) : -1);
    }
}

static void churn_much(void)
{
    for (int count = 0; count < 20000; count++) {
        free(latest = malloc(4 * MIB));
    }
}

static void measure_stack(void)
{
    static char stack[64 * 1024];
    static ucontext_t coroutine;
    static ucontext_t back;
    free(latest = malloc(1)); /* binding a function at its first call takes stack too */
    memset(stack, 1, sizeof stack);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &back;
    makecontext(&coroutine, churn_much, 0);
    swapcontext(&back, &coroutine);
    printf("%zu\n", sizeof stack - strspn(stack, "\1"));
}

int main(int count, char **arguments)
{
    const char *job = count > 1 ? arguments[1] : "";
    if (strcmp(job, "known") == 0) {
        use_known_amounts();
    } else if (strcmp(job, "append") == 0) {
        run_threads(grow_texts, 1);
    } else if (strcmp(job, "aligned") == 0) {
        keep_a_quarter_aligned();
    } else if (strcmp(job, "stack") == 0) {
        measure_stack();
    } else if (strcmp(job, "unruly") == 0) {
        be_unruly();
    } else {
        serve(strcmp(job, "leak") == 0);
    }
    return 0;
}
