/* working.c: allocations, blocking calls and functions. It is built with -finstrument-functions. */
#include "tests/run/programs/scenes.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <threads.h>

static void *volatile kept;

static void allocate(void)
{
    void *aligned = NULL;
    volatile size_t too_much = SIZE_MAX / 2;
    free(kept = malloc(1001));
    free(kept = calloc(2, 501));
    kept = realloc(realloc(NULL, 1003), 1004);
    EXPECT(realloc(kept, too_much) == NULL && errno == ENOMEM);
    free(kept);
    EXPECT(posix_memalign(&aligned, 64, 1005) == 0);
    free(aligned);
    free(kept = memalign(64, 1006));
    free(kept = aligned_alloc(16, 1024));
    free(kept = valloc(1007));
    kept = reallocarray(NULL, 2, 504);
}

static void *read_for_ever(void *descriptor)
{
    char byte = 0;
    EXPECT(read(*(int *)descriptor, &byte, 1) < 0);
    return NULL;
}

static void block(void)
{
    int ends[2];
    int file = open("notes.txt", O_CREAT | O_WRONLY, 0600);
    EXPECT(dup2(file, 42) == 42 && write(42, "text", 4) == 4 && fsync(42) == 0);
    EXPECT(open((const char *)kept + 16, O_RDONLY) == -1 && errno == EFAULT);
    EXPECT(poll(NULL, 0, 1) == 0 && pipe(ends) == 0);
    EXPECT(thrd_sleep(&(struct timespec){.tv_nsec = 1}, NULL) == 0);
    pthread_t reader = spawn(read_for_ever, ends);
    pthread_cancel(reader);
    pthread_join(reader, NULL);
}

static void ask_for_a_dump(void)
{
    raise(SIGUSR2);
}

static jmp_buf way_out;

__attribute__((noinline)) static int descend(int depth, int jumps) /* NOLINT(misc-no-recursion) */
{
    if (depth == 1 && jumps) {
        longjmp(way_out, 1);
    }
    return depth == 1 ? 0 : descend(depth - 1, jumps) + 1;
}

__attribute__((noinline)) static void jump_from(int depth)
{
    if (setjmp(way_out) == 0) {
        descend(depth, 1);
    }
}

__attribute__((noinline)) static void leaf(void)
{
    kept = NULL;
}

static void call(void)
{
    descend(3, 0);
    jump_from(4);
    jump_from(1000);
    descend(1000, 0);
    leaf();
}

static void *fill_the_stack(void *unused)
{
    volatile char room[9000] = {0};
    leaf();
    pthread_exit(room[0] == 0 ? unused : NULL);
}

static void use_a_small_stack(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_join(spawn(fill_the_stack, NULL), NULL); /* which loads the unwinder */
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN + 4096);
    EXPECT(pthread_create(&thread, &attributes, fill_the_stack, NULL) == 0);
    pthread_join(thread, NULL);
}

static void *call_plugin(const char *variable)
{
    void *plugin = dlopen(getenv(variable), RTLD_NOW);
    EXPECT(plugin != NULL);
    ((void (*)(void))(uintptr_t)dlsym(plugin, "work"))();
    return plugin;
}

static void swap_plugins(void)
{
    dlclose(call_plugin("FIRST"));
    call_plugin("SECOND");
}

PLAY_SCENES(SCENE(allocate), SCENE(block), SCENE(ask_for_a_dump), SCENE(call), SCENE(swap_plugins),
            SCENE(use_a_small_stack))
