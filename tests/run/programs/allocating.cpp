// allocating.cpp: the ways to allocate other than malloc. Each asks for a size of its own.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <initializer_list>
#include <new>
#include <sys/wait.h>
#include <unistd.h>

#define IF_LOADED __attribute__((weak))

extern "C" {
IF_LOADED void *mallocx(size_t size, int flags);
IF_LOADED void *rallocx(void *block, size_t size, int flags);
IF_LOADED void sdallocx(void *block, size_t size, int flags);
IF_LOADED void *tc_calloc(size_t count, size_t size);
IF_LOADED void *tc_realloc(void *block, size_t size);
IF_LOADED int tc_posix_memalign(void **block, size_t alignment, size_t size);
IF_LOADED void tc_free(void *block);
IF_LOADED void *mi_zalloc_aligned(size_t size, size_t alignment);
IF_LOADED void *mi_heap_new();
IF_LOADED void *mi_heap_calloc(void *heap, size_t count, size_t size);
IF_LOADED void mi_heap_destroy(void *heap);
IF_LOADED void mi_free(void *block);
}

static volatile size_t too_much = SIZE_MAX / 4;

// Multiples of the alignment, since libstdc++ rounds up to that.
static size_t next_size()
{
    static size_t size = 6400;
    return size += 64;
}

static void operators()
{
    const std::align_val_t aligned{64};
    size_t size = 0;
    operator delete(operator new(next_size()));
    operator delete[](operator new[](next_size()));
    operator delete(operator new(next_size(), std::nothrow), std::nothrow);
    operator delete[](operator new[](next_size(), std::nothrow), std::nothrow);
    operator delete(operator new(next_size(), aligned), aligned);
    operator delete[](operator new[](next_size(), aligned), aligned);
    operator delete(operator new(next_size(), aligned, std::nothrow), aligned, std::nothrow);
    operator delete[](operator new[](next_size(), aligned, std::nothrow), aligned, std::nothrow);
    size = next_size(), operator delete(operator new(size), size);
    size = next_size(), operator delete[](operator new[](size), size);
    size = next_size(), operator delete(operator new(size, aligned), size, aligned);
    size = next_size(), operator delete[](operator new[](size, aligned), size, aligned);
}

static char *reserve;

static void give_up_the_reserve()
{
    delete[] reserve;
    std::free(std::malloc(next_size()));
    std::set_new_handler(nullptr);
    std::puts("handled");
}

static void running_out()
{
    reserve = new char[next_size()];
    std::set_new_handler(give_up_the_reserve);
    try {
        operator delete(operator new(too_much));
    } catch (const std::bad_alloc &) {
        std::puts("caught");
    }
    std::puts(operator new(too_much, std::nothrow) ? "allocated" : "refused");
    operator delete(operator new(next_size()));
}

// Each allocator gets four blocks. The last of them is from a function that is looked up late.
static void entry_points()
{
    void *block = nullptr;
    const char *late = nullptr;
    if (mallocx) {
        block = rallocx(mallocx(next_size(), 0), 6528, 0);
        sdallocx(block, next_size(), 0);
        std::free(mallocx(next_size(), 0));
        late = "mallocx";
    } else if (tc_calloc) {
        block = tc_calloc(2, next_size() / 2);
        tc_free(tc_realloc(block, next_size()));
        tc_posix_memalign(&block, 64, next_size());
        std::free(block);
        late = "tc_malloc";
    } else if (mi_free) {
        block = mi_zalloc_aligned(next_size(), 64);
        mi_free(reallocarray(block, 2, next_size() / 2));
        void *heap = mi_heap_new();
        mi_heap_calloc(heap, 2, next_size() / 2);
        mi_heap_destroy(heap);
        late = "mi_malloc";
    } else {
        std::printf("none, and %s\n", dlerror() ? "an error" : "no error");
        return;
    }
    std::free(reinterpret_cast<void *(*)(size_t, int)>(dlsym(RTLD_DEFAULT, late))(next_size(), 0));
}

static void forking()
{
    if (fork() == 0) {
        operators();
        std::exit(0);
    }
    wait(nullptr);
}

#ifdef OWN_OPERATORS
void *operator new(size_t size)
{
    alignas(16) static char arena[1 << 20];
    static size_t used;
    used += (size + 15) / 16 * 16;
    return arena + sizeof arena - used;
}

void operator delete(void *) noexcept
{
}
#endif

extern "C" int play(const char *name)
{
    struct scene {
        const char *name;
        void (*play)();
    };
    for (scene each : {scene{"operators", operators}, scene{"running_out", running_out},
                       scene{"entry_points", entry_points}, scene{"forking", forking}}) {
        if (std::strcmp(name, each.name) == 0) {
            each.play();
            return 0;
        }
    }
    return 91;
}

int main(int argc, char **argv)
{
    return argc > 1 ? play(argv[1]) : 91;
}
