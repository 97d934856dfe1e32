#include "recorder/stacks/exports.h"

#include "recorder/os/gnu_hash.h"

#include <elf.h>
#include <string.h>

enum {
    MOST_SEGMENTS = 32,
    MOST_DYNAMIC_ENTRIES = 256,
    LONGEST_CHAIN = 256,
    LONGEST_NAME = 64
};

struct tables {
    uint64_t hashes;
    uint64_t symbols;
    uint64_t names;
};

#define READ_ITEM(reader, item, array, index) \
    flr_memory_read(reader, &(item), (array) + (uint64_t)(index) * sizeof(item), sizeof(item))

static uint64_t dynamic_section(struct flr_memory_reader *reader, const struct flr_module *module)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    bool is_read = READ_ITEM(reader, header, module->start, 0);
    for (uint32_t index = 0; is_read && index < flr_min(header.e_phnum, MOST_SEGMENTS); index++) {
        is_read = READ_ITEM(reader, segment, module->start + header.e_phoff, index);
        if (is_read && segment.p_type == PT_DYNAMIC) {
            return module->bias + segment.p_vaddr;
        }
    }
    return 0;
}

static struct tables tables_of(struct flr_memory_reader *reader, const struct flr_module *module)
{
    struct tables tables = {0};
    uint64_t section = dynamic_section(reader, module);
    Elf64_Dyn entry;
    for (uint32_t index = 0; section != 0 && index < MOST_DYNAMIC_ENTRIES &&
                             READ_ITEM(reader, entry, section, index) && entry.d_tag != DT_NULL;
         index++) {
        /* Some loaders add the bias to these entries, and some do not. */
        uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < module->start ? module->bias : 0);
        tables.hashes = entry.d_tag == DT_GNU_HASH ? address : tables.hashes;
        tables.symbols = entry.d_tag == DT_SYMTAB ? address : tables.symbols;
        tables.names = entry.d_tag == DT_STRTAB ? address : tables.names;
    }
    return tables;
}

uint64_t flr_find_export(struct flr_memory_reader *reader, const struct flr_module *module,
                         const char *name)
{
    struct tables tables = tables_of(reader, module);
    struct flr_gnu_hash_header header;
    char found[LONGEST_NAME];
    size_t size = strlen(name) + 1;
    if (size > sizeof found || !READ_ITEM(reader, header, tables.hashes, 0) ||
        header.buckets == 0) {
        return 0;
    }
    uint64_t buckets = tables.hashes + sizeof header + header.bloom_words * sizeof(uint64_t);
    uint64_t chains = buckets + header.buckets * sizeof(uint32_t);
    uint32_t first = 0;
    bool goes_on =
        READ_ITEM(reader, first, buckets, flr_gnu_hash(name) % header.buckets) && first != 0;
    for (uint32_t index = first; goes_on && index - first < LONGEST_CHAIN; index++) {
        Elf64_Sym symbol;
        if (READ_ITEM(reader, symbol, tables.symbols, index) && symbol.st_shndx != SHN_UNDEF &&
            flr_memory_read(reader, found, tables.names + symbol.st_name, size) &&
            memcmp(found, name, size) == 0) {
            return module->bias + symbol.st_value;
        }
        uint32_t link = 0;
        goes_on = READ_ITEM(reader, link, chains, index - header.first_hashed) && (link & 1) == 0;
    }
    return 0;
}
