/* registers.c: declares Tracy's calls with whole registers for arguments. So it chooses what lies
 * in those that a caller leaves unset, and in the high half of a 32-bit argument. */
#include "flightrec.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef uint64_t word;

struct zone {
    word handle;
    word connection;
};

struct zone ___tracy_emit_zone_begin(const void *location, int32_t active);
void ___tracy_emit_zone_end(word handle);
void ___tracy_emit_zone_text(word handle, word second, word third, word fourth);
void ___tracy_emit_zone_text_fmt(word handle, word second, ...);
void ___tracy_emit_zone_color(word handle, word second, word third);
void ___tracy_emit_zone_value(word handle, word second, word third);
void ___tracy_emit_memory_alloc_named(word block, word size, word third, word fourth);
void ___tracy_emit_memory_alloc_callstack_named(word block, word size, word depth, word fourth,
                                                word fifth);
void ___tracy_emit_memory_free_named(word block, word second, word third);
void ___tracy_emit_memory_free_callstack_named(word block, word depth, word third, word fourth);
void ___tracy_emit_memory_discard_callstack(const char *pool, word second, word third);
void ___tracy_emit_messageL(const char *text, int32_t depth);

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define FOUR_GIB (UINT64_C(1) << 32)
#define DIRTY UINT64_C(0xDEADBEEF00000000)

/* A writable page whose address has 32 low bits of 0, followed by one that cannot be read. */
static char *aligned_page(void)
{
    size_t page = (size_t)getpagesize();
    char *room = mmap(NULL, FOUR_GIB + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *aligned = room + -(word)room % FOUR_GIB;
    if (room == MAP_FAILED || mprotect(aligned, page, PROT_READ | PROT_WRITE) != 0) {
        abort();
    }
    return aligned;
}

/* Two allocations and two frees, with these two words where the pool's name goes. */
static void use_pool(word first, word second)
{
    errno = EDOM;
    ___tracy_emit_memory_alloc_named(16, 1, first, second);
    ___tracy_emit_memory_alloc_callstack_named(32, 1, DIRTY, first, second);
    ___tracy_emit_memory_free_named(16, first, second);
    ___tracy_emit_memory_free_callstack_named(32, DIRTY, first, second);
    if (errno != EDOM) {
        abort();
    }
}

static void pools(void)
{
    char *page = aligned_page();
    char *end = page + getpagesize();
    memset(end - 4, 'x', 4); /* a text that runs into the unreadable page */

    const word leftovers[] = {0, 24, UINT64_MAX, (word)end, (word)(end - 4), (word) "stale"};
    for (size_t index = 0; index < COUNT_OF(leftovers); index++) {
        use_pool((word) "0.14", leftovers[index]);
    }
    /* NULL is no name to Tracy. With a readable text left over, it would be a call of 0.13. */
    for (size_t index = 0; index < COUNT_OF(leftovers) - 1; index++) {
        use_pool(0, leftovers[index]);
    }
    const word flags[] = {0,     1,         2,          UINT32_MAX,    UINT64_MAX,
                          DIRTY, DIRTY | 1, (word)page, (word)page | 1};
    for (size_t index = 0; index < COUNT_OF(flags); index++) {
        use_pool(flags[index], (word) "0.13");
    }
    memcpy(page, "aligned", sizeof "aligned");
    use_pool((word)page, (word) "stale");
    use_pool((word)page + 1, (word) "stale");
    memcpy(end - 4, "end", 4);
    use_pool((word)(end - 4), 24);
}

/* A text is a pool's name, goes away, and is then left in a register. */
static void unmapped(void)
{
    char *page = aligned_page();
    memcpy(page, "gone", sizeof "gone");
    use_pool((word)page, 0);
    use_pool(0, (word)page);
    munmap(page, (size_t)getpagesize());
    use_pool(0, (word)page);
    use_pool((word)page, (word) "0.13");
}

/* It ends by the bare system call, since the C library's way makes others. */
static void *use_pools_with_no_system_call(void *name_on_heap)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    if (flr_thread_prepare() != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
        abort();
    }
    const word names[] = {(word) "constant", (word)name_on_heap};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        use_pool(names[index], UINT64_MAX);
        const word flags[] = {0, 1, 2, UINT32_MAX, UINT64_MAX, DIRTY, DIRTY | 1};
        for (size_t flag = 0; flag < COUNT_OF(flags); flag++) {
            use_pool(flags[flag], names[index]);
        }
    }
    syscall(SYS_exit, 0);
    return NULL;
}

static void prepared(void)
{
    pthread_t thread;
    char *name = strdup("heap");
    if (pthread_create(&thread, NULL, use_pools_with_no_system_call, name) != 0) {
        abort();
    }
    pthread_join(thread, NULL);
    free(name);
}

static void discard(const char *label, const char *pool, word second, word third)
{
    ___tracy_emit_messageL(label, 0);
    ___tracy_emit_memory_discard_callstack(pool, second, third);
}

static void discards(void)
{
    use_pool(0, (word) "0.13");
    use_pool((word) "0.14", 0);
    discard("0.13, none", "0.13", 1, 0);
    discard("0.13, two", "0.13", 0, 2);
    discard("0.14, none", "0.14", 0, 24);
    discard("0.14, one", "0.14", 1, 24);
    discard("0.14, two", "0.13", 2, 24);
    discard("0.14, unused pool", "unused", 0, 24);
    ___tracy_emit_messageL("done", 0);
}

static void zones(void)
{
    struct zone other = ___tracy_emit_zone_begin(NULL, 1);
    struct zone zone = ___tracy_emit_zone_begin(NULL, 1);
    ___tracy_emit_zone_text(zone.handle, (word) "narrow", 6, (word) "stale");
    ___tracy_emit_zone_text(zone.handle, 1, 0, (word) "stale"); /* an empty string of Rust's */
    /* A wide context that was rebuilt without its second word, and calls without a format. */
    ___tracy_emit_zone_text(zone.handle, 0, (word) "hello", 5);
    ___tracy_emit_zone_text_fmt(zone.handle, 0, "hello");
    ___tracy_emit_zone_text_fmt(zone.handle, zone.connection, NULL);
    ___tracy_emit_zone_color(zone.handle, (zone.connection & ~(word)UINT32_MAX) | 255, 24);
    /* The row says 0 if this value is taken for the second word of the context. */
    ___tracy_emit_zone_value(zone.handle, other.connection, 0);
    ___tracy_emit_zone_end(zone.handle);
    ___tracy_emit_zone_end(other.handle);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {{"pools", pools},
                 {"unmapped", unmapped},
                 {"prepared", prepared},
                 {"discards", discards},
                 {"zones", zones}};
    for (size_t index = 0; index < COUNT_OF(parts) && count > 1; index++) {
        if (strcmp(arguments[1], parts[index].name) == 0) {
            parts[index].run();
            return 0;
        }
    }
    return 1;
}
