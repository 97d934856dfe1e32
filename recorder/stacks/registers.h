/* registers.h: a thread's general registers, by their DWARF numbers. Some may be unknown.
 * Context: async-signal-safe. */
#ifndef FLR_STACKS_REGISTERS_H
#define FLR_STACKS_REGISTERS_H

#include "runtime/vocabulary.h"

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

enum {
#ifdef __x86_64__
    FLR_FP = 6,
    FLR_SP = 7,
    FLR_PC = 16,
    FLR_LINK = FLR_PC, /* the tables' column for the return address */
#else
    FLR_FP = 29,
    FLR_LINK = 30,
    FLR_SP = 31,
    FLR_PC = 32,
#endif
    FLR_REGISTER_COUNT
};

struct flr_registers {
    uint64_t known;      /* a bit for each */
    bool pc_is_not_code; /* fetching the instruction faulted, so a call went astray */
    uint64_t values[FLR_REGISTER_COUNT];
};

static inline bool flr_register_is_known(const struct flr_registers *registers, uint64_t number)
{
    return number < FLR_REGISTER_COUNT && (registers->known & FLR_BIT(number)) != 0;
}

static inline void flr_register_set(struct flr_registers *registers, unsigned number,
                                    uint64_t value)
{
    registers->values[number] = value;
    registers->known |= FLR_BIT(number);
}

/* All that /proc tells of a blocked thread. */
static inline struct flr_registers flr_registers_at(uint64_t pc, uint64_t sp)
{
    return (struct flr_registers){.known = FLR_BIT(FLR_PC) | FLR_BIT(FLR_SP),
                                  .values = {[FLR_PC] = pc, [FLR_SP] = sp}};
}

/* How much of an mcontext_t the next call reads. */
#ifdef __x86_64__
#define FLR_CONTEXT_WORDS NGREG
#else
#define FLR_CONTEXT_WORDS 34
#endif

void flr_registers_from_context(struct flr_registers *registers, const void *machine_context);

/* A perf event's sample_regs_user, and the words that a sample then has after its ABI. */
#ifdef __x86_64__
#define FLR_PERF_REGISTER_MASK UINT64_C(0xFF01FF)
#else
#define FLR_PERF_REGISTER_MASK (FLR_BIT(FLR_REGISTER_COUNT) - 1)
#endif

void flr_registers_from_perf(struct flr_registers *registers,
                             const uint64_t words[FLR_REGISTER_COUNT]);

/* Those of the calling function, which are good for as long as it runs. */
__attribute__((always_inline)) static inline void
flr_registers_here(struct flr_registers *registers)
{
    uint64_t *values = registers->values;
    registers->pc_is_not_code = false;
    registers->known = FLR_BIT(FLR_PC) | FLR_BIT(FLR_SP) | FLR_BIT(FLR_FP);
#ifdef __x86_64__
    registers->known |= FLR_BIT(3);
    __asm__ volatile("leaq 0(%%rip), %%rax; movq %%rax, 8*16(%0); movq %%rsp, 8*7(%0); "
                     "movq %%rbp, 8*6(%0); movq %%rbx, 8*3(%0)"
                     :
                     : "D"(values)
                     : "rax", "memory");
#else
    registers->known |= FLR_BIT(FLR_LINK);
    __asm__ volatile("stp x29, x30, [%0, #8*29]; mov x16, sp; adr x17, .; "
                     "stp x16, x17, [%0, #8*31]"
                     :
                     : "r"(values)
                     : "x16", "x17", "memory");
#endif
}

#endif
