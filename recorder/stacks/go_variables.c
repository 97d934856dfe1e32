#include "recorder/stacks/go_variables.h"

#include "runtime/base/system.h"

#include <elf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_SECTIONS = 128,
    MOST_SYMBOLS = 1 << 22
};

/* Names are stored in the order of their symbols, so one read serves for many. */
struct names {
    Elf64_Shdr section;
    uint64_t start; /* of `window`, in the section */
    uint64_t end;
    char window[2048];
};

static bool read_file(int file, void *to, size_t size, uint64_t offset)
{
    return syscall(SYS_pread64, file, to, size, offset) == (long)size;
}

static bool has_name(int file, struct names *names, uint64_t offset, const char *name)
{
    size_t size = strlen(name) + 1;
    if (offset < names->start || offset + size > names->end) {
        size_t length = flr_min(flr_excess(names->section.sh_size, offset), sizeof names->window);
        bool is_read = read_file(file, names->window, length, names->section.sh_offset + offset);
        names->start = offset;
        names->end = offset + (is_read ? length : 0);
    }
    return offset + size <= names->end &&
           memcmp(names->window + (offset - names->start), name, size) == 0;
}

static bool read_section(int file, const Elf64_Ehdr *header, uint32_t index, Elf64_Shdr *section)
{
    return read_file(file, section, sizeof *section, header->e_shoff + index * sizeof *section);
}

static bool open_names(int file, const Elf64_Ehdr *header, uint32_t index, struct names *names)
{
    names->start = names->end = 0;
    return read_section(file, header, index, &names->section);
}

/* False for a program that is not Go's, whose table may be very large. */
static bool find_symbol_table(int file, Elf64_Shdr *symbols, struct names *names)
{
    Elf64_Ehdr header;
    Elf64_Shdr section;
    if (!read_file(file, &header, sizeof header, 0) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        !open_names(file, &header, header.e_shstrndx, names)) {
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
    return is_go && open_names(file, &header, symbols->sh_link, names);
}

bool flr_find_go_variables(int file, struct flr_go_variable *variables, size_t count)
{
    Elf64_Shdr table;
    struct names names;
    Elf64_Sym symbols[128];
    size_t missing = count;
    uint64_t total = find_symbol_table(file, &table, &names)
                         ? flr_min(table.sh_size / sizeof *symbols, MOST_SYMBOLS)
                         : 0;
    for (uint64_t first = 0, length; first < total && missing > 0; first += length) {
        length = flr_min(total - first, sizeof symbols / sizeof *symbols);
        if (!read_file(file, symbols, length * sizeof *symbols,
                       table.sh_offset + first * sizeof *symbols)) {
            return false;
        }
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + length; symbol++) {
            for (struct flr_go_variable *each = variables; each < variables + count; each++) {
                if (symbol->st_size == each->size && symbol->st_value != 0 && each->address == 0 &&
                    has_name(file, &names, symbol->st_name, each->name)) {
                    each->address = symbol->st_value;
                    missing--;
                }
            }
        }
    }
    return missing == 0;
}
