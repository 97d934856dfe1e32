#include "recorder/stacks/registers.h"

#include <string.h>

#define ALL_KNOWN (FLR_BIT(FLR_REGISTER_COUNT) - 1)

#ifdef __x86_64__

void flr_registers_from_context(struct flr_registers *registers, const void *machine_context)
{
    enum {
        PAGE_FAULT = 14
    };
    static const uint8_t places[FLR_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    const uint64_t *words = machine_context;
    for (int number = 0; number < FLR_REGISTER_COUNT; number++) {
        registers->values[number] = words[places[number]];
    }
    registers->known = ALL_KNOWN;
    registers->pc_is_not_code = words[REG_TRAPNO] == PAGE_FAULT && words[REG_CR2] == words[REG_RIP];
}

void flr_registers_from_perf(struct flr_registers *registers,
                             const uint64_t words[FLR_REGISTER_COUNT])
{
    /* The kernel's order is ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15. */
    static const uint8_t numbers[FLR_REGISTER_COUNT] = {0, 3, 2,  1,  4,  5,  6,  7, FLR_PC,
                                                        8, 9, 10, 11, 12, 13, 14, 15};
    *registers = (struct flr_registers){.known = ALL_KNOWN};
    for (int place = 0; place < FLR_REGISTER_COUNT; place++) {
        registers->values[numbers[place]] = words[place];
    }
}

#else

/* The fault's address comes first, and then the registers in DWARF's order. */
void flr_registers_from_context(struct flr_registers *registers, const void *machine_context)
{
    const uint64_t *words = machine_context;
    flr_registers_from_perf(registers, words + 1);
    registers->pc_is_not_code = words[0] == registers->values[FLR_PC];
}

void flr_registers_from_perf(struct flr_registers *registers,
                             const uint64_t words[FLR_REGISTER_COUNT])
{
    *registers = (struct flr_registers){.known = ALL_KNOWN};
    memcpy(registers->values, words, sizeof registers->values);
}

#endif
