/* loading.c: a program that has another thread in the middle of a dlopen while the allocator's
 * symbols are changed; and with -DPLUGIN, the module that it loads. */
#include "tests/run/programs/scenes.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>

void pause_relocation(void);

#ifdef PLUGIN

void *operator_new(size_t size) __asm__("_Znwm");

static void do_nothing(void)
{
}

/* The loader calls this after it has bound the other two names, and then stores the result. */
static void (*resolve(void))(void)
{
    pause_relocation();
    return do_nothing;
}

static void resolved(void) __attribute__((ifunc("resolve")));

void *use_both(void)
{
    resolved();
    return operator_new(1);
}

#else

static sem_t is_relocating;
static pthread_t loader;

/* Only so that a wrong write has time to do harm. The right result does not depend on it. */
void pause_relocation(void)
{
    sem_post(&is_relocating);
    usleep(50000);
}

static void *load(void *unused)
{
    EXPECT(dlopen("./plugin.so", RTLD_NOW) != NULL);
    puts("loaded");
    return unused;
}

int mprotect(void *address, size_t size, int protection)
{
    static bool has_begun;
    Dl_info module;
    if (!has_begun && dladdr(address, &module) && strstr(module.dli_fname, "jemalloc")) {
        has_begun = true;
        sem_init(&is_relocating, 0, 0);
        loader = spawn(load, NULL);
        sem_wait(&is_relocating);
    }
    return (int)syscall(SYS_mprotect, address, size, protection);
}

int main(void)
{
    return pthread_join(loader, NULL);
}

#endif
