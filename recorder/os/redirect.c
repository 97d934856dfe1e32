#include "recorder/os/redirect.h"

#include "recorder/os/gnu_hash.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *module, uint32_t type,
                                      uintptr_t address)
{
    for (size_t index = 0; index < module->dlpi_phnum; index++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[index];
        if (segment->p_type == type &&
            (address == 0 || address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)) {
            return segment;
        }
    }
    return NULL;
}

/* 0 if the module has no such entry. */
static uint64_t dynamic_value(const struct dl_phdr_info *module, int64_t tag)
{
    const Elf64_Phdr *segment = find_segment(module, PT_DYNAMIC, 0);
    for (const Elf64_Dyn *entry = segment ? (void *)(module->dlpi_addr + segment->p_vaddr) : NULL;
         entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) {
            return entry->d_un.d_val;
        }
    }
    return 0;
}

/* The loader has added the module's bias, unless the entries are read-only, as the vDSO's are. */
static void *dynamic_table(const struct dl_phdr_info *module, int64_t tag)
{
    uint64_t value = dynamic_value(module, tag);
    bool is_biased = value == 0 || find_segment(module, PT_LOAD, value);
    return (void *)(is_biased ? value : module->dlpi_addr + value);
}

struct symbols {
    Elf64_Sym *table;
    const char *names;
};

static struct symbols symbols_of(const struct dl_phdr_info *module)
{
    return (struct symbols){dynamic_table(module, DT_SYMTAB), dynamic_table(module, DT_STRTAB)};
}

static bool is_named(struct symbols symbols, size_t index, const char *name)
{
    return symbols.table && symbols.names &&
           strcmp(symbols.names + symbols.table[index].st_name, name) == 0;
}

/* The indices from `first` up to `end` hold every symbol that can have the name. */
struct candidates {
    uint32_t first;
    uint32_t end;
};

static struct candidates candidates_for(const struct dl_phdr_info *module, const char *name)
{
    const struct flr_gnu_hash_header *table = dynamic_table(module, DT_GNU_HASH);
    if (!table || table->buckets == 0) {
        const uint32_t *old_table = dynamic_table(module, DT_HASH);
        return (struct candidates){0, old_table ? old_table[1] : 0};
    }
    uint32_t hash = flr_gnu_hash(name);
    const uint32_t *buckets =
        (const uint32_t *)((const uint64_t *)(table + 1) + table->bloom_words);
    const uint32_t *chains = buckets + table->buckets;
    struct candidates found = {buckets[hash % table->buckets], buckets[hash % table->buckets]};
    for (bool is_last = found.first == 0; !is_last; found.end++) {
        is_last = chains[found.end - table->first_hashed] & 1;
    }
    return found;
}

struct search {
    const char *name;
    struct flr_definition found;
};

static int search_module(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    if (find_segment(module, PT_LOAD, (uintptr_t)&search_module)) {
        search->found.comes_first = false;
    }
    struct symbols symbols = symbols_of(module);
    struct candidates candidates = candidates_for(module, search->name);
    for (uint32_t index = candidates.first; index < candidates.end; index++) {
        if (is_named(symbols, index, search->name) && symbols.table[index].st_shndx != SHN_UNDEF) {
            search->found.symbol = &symbols.table[index];
            search->found.module = *module;
            return 1;
        }
    }
    return 0;
}

struct flr_definition flr_find_definition(const char *name)
{
    struct search search = {name, {.comes_first = true}};
    dl_iterate_phdr(search_module, &search);
    search.found.comes_first = search.found.comes_first && search.found.symbol;
    return search.found;
}

/* The loader makes read-only those pages of the RELRO segment that end within it. */
static int protection_at(const struct dl_phdr_info *module, uintptr_t address, uintptr_t page_bytes)
{
    const Elf64_Phdr *relro = find_segment(module, PT_GNU_RELRO, 0);
    uintptr_t begin = relro ? module->dlpi_addr + relro->p_vaddr : 0;
    if (relro && address >= (begin & -page_bytes) &&
        address < ((begin + relro->p_memsz) & -page_bytes)) {
        return PROT_READ;
    }
    const Elf64_Phdr *segment = find_segment(module, PT_LOAD, address);
    uint32_t flags = segment ? segment->p_flags : 0;
    return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

/* One store for each, since a library's constructor may have started threads. Neighbours in the
 * list that share a page share its opening too. */
static int overwrite_all(const struct dl_phdr_info *module, const struct flr_change *changes,
                         size_t count)
{
    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    for (const struct flr_change *change = changes; change < changes + count;) {
        uintptr_t page = (uintptr_t)change->word & -page_bytes;
        int protection = protection_at(module, (uintptr_t)change->word, page_bytes);
        bool is_writable = protection & PROT_WRITE;
        if (!is_writable && mprotect((void *)page, page_bytes, protection | PROT_WRITE) != 0) {
            return errno;
        }
        for (; change < changes + count && (uintptr_t)change->word - page < page_bytes; change++) {
            __atomic_store_n((uint64_t *)change->word, change->value, __ATOMIC_SEQ_CST);
        }
        if (!is_writable && mprotect((void *)page, page_bytes, protection) != 0) {
            return errno;
        }
    }
    return 0;
}

static int overwrite(const struct dl_phdr_info *module, void *word, uint64_t value)
{
    return overwrite_all(module, &(struct flr_change){word, value}, 1);
}

struct edit {
    const struct flr_change *changes;
    size_t count;
    int error;
};

static int edit_module(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct edit *edit = argument;
    bool has_words = find_segment(module, PT_LOAD, (uintptr_t)edit->changes[0].word) != NULL;
    edit->error = has_words ? overwrite_all(module, edit->changes, edit->count) : ENOENT;
    return has_words;
}

int flr_overwrite(const struct flr_change *changes, size_t count)
{
    struct edit edit = {changes, count, 0};
    if (count != 0) {
        dl_iterate_phdr(edit_module, &edit);
    }
    return edit.error;
}

static int rebind_table(const struct dl_phdr_info *module, int64_t table_tag, int64_t size_tag,
                        const struct flr_redirection *redirection)
{
    const Elf64_Rela *relocations = dynamic_table(module, table_tag);
    size_t count = relocations ? dynamic_value(module, size_tag) / sizeof *relocations : 0;
    /* Relative relocations come first, and name no symbol. */
    size_t first = table_tag == DT_RELA ? dynamic_value(module, DT_RELACOUNT) : 0;
    struct symbols symbols = symbols_of(module);
    void *original = *redirection->original;
    int error = 0;
    for (size_t index = first; index < count && error == 0; index++) {
        void **word = (void **)(module->dlpi_addr + relocations[index].r_offset);
        size_t symbol = ELF64_R_SYM(relocations[index].r_info);
        if (symbol != 0 && (uintptr_t)word % sizeof *word == 0 && *word == original &&
            is_named(symbols, symbol, redirection->name)) {
            error = overwrite(module, word, (uintptr_t)redirection->replacement);
        }
    }
    return error;
}

static int rebind_module(struct dl_phdr_info *module, size_t size, void *redirection)
{
    (void)size;
    int error = rebind_table(module, DT_RELA, DT_RELASZ, redirection);
    return error != 0 ? error : rebind_table(module, DT_JMPREL, DT_PLTRELSZ, redirection);
}

/* A module is listed while another thread's dlopen is still relocating it, and making its RELRO
 * read-only then would crash the loader. dladdr takes the lock that dlopen holds throughout.
 * Before glibc 2.34 it is in libdl, without which there is no dlopen either. */
#if !__GLIBC_PREREQ(2, 34)
#pragma weak dladdr
#endif

static void await_loader(void)
{
    Dl_info unused;
    __typeof__(dladdr) *find = dladdr;
    if (find) {
        find(&unused, &unused);
    }
}

int flr_redirect(struct flr_definition definition, struct flr_redirection redirection)
{
    /* A symbol of another type stands for a resolver, which picks the function. */
    if (ELF64_ST_TYPE(definition.symbol->st_info) != STT_FUNC) {
        return ENOTSUP;
    }
    *redirection.original = flr_address_of(definition);
    int error = overwrite(&definition.module, &definition.symbol->st_value,
                          (uintptr_t)redirection.replacement - definition.module.dlpi_addr);
    if (error != 0) {
        return error;
    }
    /* A module that loads after this binds to the replacement, and so is never written to. */
    await_loader();
    return dl_iterate_phdr(rebind_module, &redirection);
}

bool flr_redirect_all(const struct flr_redirection *redirections, size_t count)
{
    int saved_errno = errno;
    bool is_done = true;
    for (size_t index = 0; is_done && index < count; index++) {
        struct flr_definition definition = flr_find_definition(redirections[index].name);
        is_done = definition.symbol && flr_redirect(definition, redirections[index]) == 0;
    }
    errno = saved_errno;
    return is_done;
}

/* Before glibc 2.34, libpthread has some of its functions too. */
bool flr_redirect_c_library(const struct flr_redirection *redirections, size_t count)
{
    struct flr_definition libc = flr_find_definition("gnu_get_libc_version");
    struct flr_definition libpthread = flr_find_definition("__sigaction");
    bool are_its = libc.symbol && libpthread.symbol;
    for (size_t index = 0; are_its && index < count; index++) {
        struct flr_definition found = flr_find_definition(redirections[index].name);
        are_its = found.symbol && (found.module.dlpi_addr == libc.module.dlpi_addr ||
                                   found.module.dlpi_addr == libpthread.module.dlpi_addr);
    }
    return are_its && flr_redirect_all(redirections, count);
}
