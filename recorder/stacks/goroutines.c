#include "recorder/stacks/goroutines.h"

#include "recorder/text/print.h"
#include "runtime/base/clock.h"
#include "runtime/base/hash.h"
#include "runtime/base/text.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_SECTIONS = 128,
    MOST_SYMBOLS = 1 << 22,
    MOST_GOROUTINES = 10000,
    MOST_STACKS = 128,
    MOST_FRAMES = 64
};

/* Go's slice. */
struct slice {
    uint64_t items;
    uint64_t count;
    uint64_t capacity;
};

/* How the runtime's structure for a goroutine begins. */
struct goroutine {
    uint64_t stack_start;
    uint64_t stack_end;
    uint64_t before_registers[5];
    uint64_t stack_pointer; /* 0 while it runs */
    uint64_t program_counter;
    uint64_t other_registers[3];
    uint64_t frame_pointers[2]; /* Go 1.25 moved it from the second to the first */
};

static bool read_file(int file, void *to, size_t size, uint64_t offset)
{
    return syscall(SYS_pread64, file, to, size, offset) == (long)size;
}

static bool has_name(int file, const Elf64_Shdr *names, uint32_t offset, const char *name)
{
    char found[16];
    size_t size = strlen(name) + 1;
    return size <= sizeof found && read_file(file, found, size, names->sh_offset + offset) &&
           memcmp(found, name, size) == 0;
}

static bool read_section(int file, const Elf64_Ehdr *header, uint32_t index, Elf64_Shdr *section)
{
    return read_file(file, section, sizeof *section, header->e_shoff + index * sizeof *section);
}

/* False for a program that is not Go's, whose table may be very large. */
static bool find_symbol_table(int file, Elf64_Shdr *symbols, Elf64_Shdr *names)
{
    Elf64_Ehdr header;
    Elf64_Shdr section;
    if (!read_file(file, &header, sizeof header, 0) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        !read_section(file, &header, header.e_shstrndx, names)) {
        return false;
    }
    bool is_go = false;
    *symbols = (Elf64_Shdr){0};
    for (uint32_t index = 0; index < flr_min(header.e_shnum, MOST_SECTIONS) &&
                             read_section(file, &header, index, &section);
         index++) {
        is_go |= has_name(file, names, section.sh_name, ".go.buildinfo");
        *symbols = section.sh_type == SHT_SYMTAB ? section : *symbols;
    }
    return is_go && read_section(file, &header, symbols->sh_link, names);
}

/* Its address in the file, or 0. */
static uint64_t find_list(int file)
{
    Elf64_Shdr table;
    Elf64_Shdr names;
    Elf64_Sym symbols[128];
    uint64_t total = find_symbol_table(file, &table, &names)
                         ? flr_min(table.sh_size / sizeof *symbols, MOST_SYMBOLS)
                         : 0;
    for (uint64_t first = 0, count; first < total; first += count) {
        count = flr_min(total - first, sizeof symbols / sizeof *symbols);
        if (!read_file(file, symbols, count * sizeof *symbols,
                       table.sh_offset + first * sizeof *symbols)) {
            return 0;
        }
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++) {
            if (symbol->st_size == sizeof(struct slice) &&
                has_name(file, &names, symbol->st_name, "runtime.allgs")) {
                return symbol->st_value;
            }
        }
    }
    return 0;
}

/* Its address in the process, or 0. `room` is for the executable's path. */
static uint64_t locate_list(uint32_t thread, const struct flr_modules *modules,
                            struct flr_row_room *room)
{
    char link[32];
    struct flr_bytes text = FLR_BYTES_OVER(link);
    flr_print(&text, "/proc/%u/exe", thread);
    ssize_t length = readlink(flr_bytes_string(&text), room->extra, sizeof room->extra - 1);
    int file = length > 0 ? open(link, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) {
        return 0;
    }
    room->extra[length] = '\0';
    uint64_t address = find_list(file);
    close(file);
    for (size_t index = 0; address != 0 && index < modules->count; index++) {
        if (strcmp(modules->modules[index].path, room->extra) == 0) {
            return modules->modules[index].bias + address;
        }
    }
    return 0;
}

static bool is_on_stack(const struct goroutine *goroutine, uint64_t address)
{
    return address >= goroutine->stack_start && address < goroutine->stack_end;
}

static bool is_code(const struct flr_modules *modules, uint64_t address)
{
    const struct flr_module *module = flr_modules_find(modules, address);
    return module && address >= module->code_start && address < module->code_end;
}

/* One that is in a system call has a stale frame pointer, which may lead to any of its variables.
 * So a word that is no address of code ends the walk. False if it runs, has ended, or has moved
 * meanwhile. */
static bool walk(struct flr_memory_reader *reader, const struct flr_modules *modules,
                 uint64_t address, struct flr_stack_row *stack)
{
    struct goroutine goroutine;
    struct goroutine again;
    if (!flr_memory_read(reader, &goroutine, address, sizeof goroutine) ||
        !is_on_stack(&goroutine, goroutine.stack_pointer) ||
        !is_code(modules, goroutine.program_counter)) {
        return false;
    }
    memset(stack, 0, offsetof(struct flr_stack_row, frames));
    stack->frames[stack->count++] = goroutine.program_counter;
    struct {
        uint64_t caller;
        uint64_t return_address;
    } frame = {goroutine.frame_pointers[is_on_stack(&goroutine, goroutine.frame_pointers[1])], 0};
    while (stack->count < MOST_FRAMES && is_on_stack(&goroutine, frame.caller) &&
           flr_memory_read(reader, &frame, frame.caller, sizeof frame) &&
           is_code(modules, frame.return_address)) {
        stack->frames[stack->count++] = frame.return_address;
        stack->whole = frame.caller == 0;
    }
    stack->guessed_from = stack->count;
    stack->id = flr_stack_id(flr_hash(stack->frames, stack->count * sizeof *stack->frames, 0));
    return stack->count > 1 && flr_memory_read(reader, &again, address, sizeof again) &&
           memcmp(&goroutine, &again, sizeof again) == 0;
}

void flr_goroutine_rows(struct flr_memory_reader *reader, const struct flr_modules *modules,
                        struct flr_row_room *room, flr_sweep_sink *sink, void *state)
{
    struct slice list;
    uint64_t list_address = locate_list(reader->process, modules, room);
    if (list_address == 0 || !flr_memory_read(reader, &list, list_address, sizeof list)) {
        return;
    }
    struct group {
        uint64_t stack;
        uint64_t count;
    } groups[MOST_STACKS];
    size_t group_count = 0;
    for (uint64_t index = 0; index < flr_min(list.count, MOST_GOROUTINES); index++) {
        uint64_t address = 0;
        if (!flr_memory_read(reader, &address, list.items + index * sizeof address,
                             sizeof address) ||
            !walk(reader, modules, address, &room->stack)) {
            continue;
        }
        size_t place = 0;
        while (place < group_count && groups[place].stack != room->stack.id) {
            place++;
        }
        if (place < group_count) {
            groups[place].count++;
        } else if (group_count < MOST_STACKS) {
            groups[group_count++] = (struct group){room->stack.id, 1};
            struct flr_bytes extra = FLR_BYTES_OVER(room->extra);
            struct flr_text text = flr_put_stack_row(&extra, &room->stack);
            sink(state, text, flr_bytes_text(&extra));
        }
    }
    for (size_t place = 0; place < group_count; place++) {
        struct flr_bytes extra = FLR_BYTES_OVER(room->extra);
        flr_print(&extra, "\"goroutines\":{\"stack\":%lu,\"count\":%lu,\"taken_ns\":%lu}",
                  groups[place].stack, groups[place].count, flr_monotonic_ns());
        sink(state, flr_text_of("flightrec: where goroutines were"), flr_bytes_text(&extra));
    }
}
