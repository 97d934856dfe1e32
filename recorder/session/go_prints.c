#include "recorder/session/go_prints.h"

#ifdef __x86_64__

#include "recorder/os/memory.h"
#include "recorder/stacks/go_variables.h"
#include "runtime/base/system.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STACK_BYTES (32 * FLR_KIB)
/* The stacks of all goroutines may follow a panic, and would push its text out of the region. */
#define REPORT_BYTES (6 * FLR_KIB)

/* Go's calling convention may change with any release. */
enum {
    OLDEST_RELEASE = 19,
    NEWEST_RELEASE = 26
};

struct go_string {
    const char *bytes;
    size_t length;
};

/* Only with cgo are the runtime's threads the C library's, on which our code can run. */
extern const char cgo_marker __asm__("_cgo_topofstack") __attribute__((weak));

static flr_go_print_sink *sink;
static const _Atomic uint32_t *panicking;

/* These are for flr_go_write, which lets one thread at a time in. */
__attribute__((visibility("hidden"), used)) char *flr_go_stack_top;
__attribute__((visibility("hidden"), used)) uint32_t flr_go_stack_is_taken;
__attribute__((visibility("hidden"), used)) void flr_go_has_printed(const char *text, size_t size);

void flr_go_has_printed(const char *text, size_t size)
{
    static size_t reported_bytes;
    static bool is_report_cut;
    if (is_report_cut) {
        return;
    }
    sink(text, flr_min(size, REPORT_BYTES));
    reported_bytes += *panicking != 0 ? size : 0;
    is_report_cut = size > 0 && reported_bytes >= REPORT_BYTES && text[size - 1] == '\n';
}

/* Go passes the descriptor, the bytes and their count in rax, rbx and ecx, and takes the result in
 * eax. It needs rbp and r14 kept, and xmm15 zero. A goroutine's stack may have no room at all, so
 * none of it is used. The runtime does not preempt a thread in code that it does not know. */
__attribute__((visibility("hidden"))) void flr_go_write(void);
/* clang-format off */
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl flr_go_write\n"
        ".hidden flr_go_write\n"
        ".type flr_go_write, %function\n"
        "flr_go_write:\n"
        ".cfi_startproc\n"
        "movq %rax, %rdi\n"
        "movq %rbx, %rsi\n"
        "movl %ecx, %edx\n"
        "movl $1, %eax\n" /* SYS_write */
        "syscall\n"
        "cmpq $2, %rdi\n"
        "jne 1f\n"
        "lock btsl $0, flr_go_stack_is_taken(%rip)\n"
        "jc 1f\n"
        "movq %rax, %r12\n"
        "movq %rsp, %r13\n"
        ".cfi_def_cfa_register %r13\n"
        "movq flr_go_stack_top(%rip), %rsp\n"
        "movq %rsi, %rdi\n"
        "movq %rdx, %rsi\n"
        "call flr_go_has_printed\n"
        "movq %r13, %rsp\n"
        ".cfi_def_cfa_register %rsp\n"
        "movl $0, flr_go_stack_is_taken(%rip)\n"
        "movq %r12, %rax\n"
        "pxor %xmm15, %xmm15\n"
        "1: ret\n"
        ".cfi_endproc\n"
        ".size flr_go_write, .-flr_go_write\n"
        ".popsection\n");
/* clang-format on */

/* A function in Go is the address of a word that has the address of its code. */
static void (*const go_function)(void) = flr_go_write;

/* The executable comes first. */
static int take_bias(struct dl_phdr_info *module, size_t size, void *bias)
{
    (void)size;
    *(uintptr_t *)bias = module->dlpi_addr;
    return 1;
}

/* Such as "go1.22.3". */
static bool is_known_release(const struct go_string *version)
{
    char start[sizeof "go1.100"] = {0};
    memcpy(start, version->bytes, flr_min(version->length, sizeof start - 1));
    long release = strncmp(start, "go1.", 4) == 0 ? strtol(start + 4, NULL, 10) : 0;
    return release >= OLDEST_RELEASE && release <= NEWEST_RELEASE;
}

void flr_follow_go_prints(flr_go_print_sink *wanted_sink)
{
    enum {
        HOOK,
        PANICKING,
        VERSION,
        VARIABLES
    };
    struct flr_go_variable variables[VARIABLES] = {
        [HOOK] = {"runtime.overrideWrite", sizeof(void *), 0},
        [PANICKING] = {"runtime.panicking", sizeof *panicking, 0},
        [VERSION] = {"runtime.buildVersion", sizeof(struct go_string), 0}};
    int file = &cgo_marker ? open("/proc/self/exe", O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) {
        return;
    }
    bool are_found = flr_find_go_variables(file, variables, VARIABLES);
    close(file);
    uintptr_t bias = 0;
    dl_iterate_phdr(take_bias, &bias);
    const void **hook = (const void **)(bias + variables[HOOK].address);
    char *stack =
        are_found && *hook == NULL && is_known_release((void *)(bias + variables[VERSION].address))
            ? flr_map_untouched(STACK_BYTES)
            : NULL;
    if (stack) {
        sink = wanted_sink;
        panicking = (void *)(bias + variables[PANICKING].address);
        flr_go_stack_top = stack + STACK_BYTES;
        *hook = &go_function;
    }
}

#else

void flr_follow_go_prints(flr_go_print_sink *sink)
{
    (void)sink;
}

#endif
