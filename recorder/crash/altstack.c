#include "recorder/crash/altstack.h"

#include "runtime/track.h"

#include <signal.h>
#include <sys/mman.h>

/* Only touched pages cost memory. The host's earlier handlers run here too, so it is roomy. */
#define STACK_BYTES (256 * FLR_KIB)
#define GUARD_BYTES (64 * FLR_KIB)
#define MAX_STACKS (2 * FLR_MAX_TRACKS)

struct stack {
    _Atomic uint32_t thread; /* 0: free */
    uint8_t *_Atomic base;
};

static struct stack stacks[MAX_STACKS];
static _Thread_local struct stack *own_stack __attribute__((tls_model("initial-exec")));

static struct stack *claim(void)
{
    uint32_t thread = flr_thread_id();
    for (size_t index = 0; index < MAX_STACKS; index++) {
        uint32_t nobody = 0;
        if (FLR_PEEK(&stacks[index].thread) == 0 &&
            atomic_compare_exchange_strong(&stacks[index].thread, &nobody, thread)) {
            return &stacks[index];
        }
    }
    return NULL;
}

static uint8_t *map_stack(void)
{
    uint8_t *mapping = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED) {
        return NULL;
    }
    if (mprotect(mapping + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) != 0) {
        munmap(mapping, GUARD_BYTES + STACK_BYTES);
        return NULL;
    }
    return mapping + GUARD_BYTES;
}

void flr_altstack_provide(void)
{
    stack_t current;
    if (sigaltstack(NULL, &current) != 0 || !(current.ss_flags & SS_DISABLE)) {
        return;
    }
    if (!own_stack) {
        own_stack = claim();
    }
    if (own_stack && !FLR_PEEK(&own_stack->base)) {
        FLR_POKE(&own_stack->base, map_stack());
    }
    if (own_stack && FLR_PEEK(&own_stack->base)) {
        sigaltstack(&(stack_t){.ss_sp = FLR_PEEK(&own_stack->base), .ss_size = STACK_BYTES}, NULL);
    }
}

void flr_altstack_reclaim(void)
{
    /* Stacks are claimed from the front, so the first that was never used ends the search. */
    for (struct stack *stack = stacks;
         stack < stacks + MAX_STACKS && (FLR_PEEK(&stack->thread) != 0 || FLR_PEEK(&stack->base));
         stack++) {
        uint32_t thread = FLR_PEEK(&stack->thread);
        if (thread != 0 && flr_thread_is_gone(thread)) {
            atomic_store(&stack->thread, 0);
        }
    }
}

void flr_altstack_after_fork(void)
{
    if (own_stack) {
        FLR_POKE(&own_stack->thread, flr_thread_id());
    }
}
