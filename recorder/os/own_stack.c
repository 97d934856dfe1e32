#include "recorder/os/own_stack.h"

#include "recorder/os/memory.h"
#include "recorder/os/signals.h"

#include <signal.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEW_STACK_BYTES ((size_t)256 * 1024)
#define SET_ID_ONLY (UINT64_C(1) << (FLR_SET_ID_SIGNAL - 1))

static alignas(16) char stack[128 * 1024];

/* swapcontext would do, but the unwinder could not get back across it to the fault. This keeps the
 * old stack pointer in the frame pointer, and says so. */
/* clang-format off */
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl flr_call_on_stack\n"
        ".hidden flr_call_on_stack\n"
        ".type flr_call_on_stack, %function\n"
        "flr_call_on_stack:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "pushq %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "movq %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "movq %rdx, %rsp\n"
        "callq *%rsi\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
#else
        "stp x29, x30, [sp, #-16]!\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset x29, -16\n"
        ".cfi_offset x30, -8\n"
        "mov x29, sp\n"
        ".cfi_def_cfa_register x29\n"
        "mov sp, x2\n"
        "blr x1\n"
        "mov sp, x29\n"
        "ldp x29, x30, [sp], #16\n"
        ".cfi_def_cfa sp, 0\n"
#endif
        "ret\n"
        ".cfi_endproc\n"
        ".size flr_call_on_stack, .-flr_call_on_stack\n"
        ".popsection\n");
/* clang-format on */

struct call {
    void (*work)(void *);
    void *argument;
    stack_t own_stack;
    stack_t hosts_stack;
};

/* By a bare call, since glibc's own leave that signal out. Returns the mask from before. */
static uint64_t change_mask(int how, uint64_t set)
{
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, (long)how, &set, &before, sizeof set);
    return before;
}

/* Makes ours the alternate stack, or a second signal would start at the top of the host's, over the
 * first one's frame. The kernel allows the change only from outside the stack that is set. */
static void run_with_altstack(void *argument)
{
    struct call *call = argument;
    sigaltstack(&call->own_stack, &call->hosts_stack);
    call->work(call->argument);
    change_mask(SIG_BLOCK, SET_ID_ONLY);
}

static void switch_stacks(void (*work)(void *), void *argument, char *memory, size_t size)
{
    struct call call = {
        work, argument, {.ss_sp = memory, .ss_size = size}, {.ss_flags = SS_DISABLE}};
    uint64_t mask = change_mask(SIG_BLOCK, SET_ID_ONLY);
    flr_call_on_stack(&call, run_with_altstack, memory + size);
    sigaltstack(&call.hosts_stack, NULL);
    change_mask(SIG_UNBLOCK, SET_ID_ONLY & ~mask);
}

void flr_run_on_own_stack(void (*work)(void *), void *argument)
{
    switch_stacks(work, argument, stack, sizeof stack);
}

void flr_run_on_stack(void (*work)(void *), void *argument, char *memory, size_t size)
{
    stack_t hosts = {0};
    if (sigaltstack(NULL, &hosts) == 0 && hosts.ss_flags & SS_ONSTACK) {
        switch_stacks(work, argument, memory, size);
    } else {
        flr_call_on_stack(argument, work, memory + size);
    }
}

bool flr_run_on_new_stack(void (*work)(void *), void *argument)
{
    char *memory = flr_map_untouched(NEW_STACK_BYTES);
    if (memory) {
        flr_run_on_stack(work, argument, memory, NEW_STACK_BYTES);
        munmap(memory, NEW_STACK_BYTES);
    }
    return memory != NULL;
}
