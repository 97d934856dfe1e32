#include "analyzer/input/symbols/binary.h"

#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"
#include "recorder/stacks/modules.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct build_id build_id_of_bytes(const void *bytes, ssize_t size)
{
    struct build_id id = {""};
    for (ssize_t i = 0; size <= MOST_BUILD_ID_BYTES && i < size; i++) {
        snprintf(&id.hex[2 * i], 3, "%02x", ((const uint8_t *)bytes)[i]);
    }
    return id;
}

/* The size also rules out the files of /proc, some of which block or lose what is read. */
static bool could_be_elf(const struct stat *status)
{
    errno = S_ISREG(status->st_mode) ? ENOEXEC : ENODEV;
    return S_ISREG(status->st_mode) && status->st_size >= (off_t)sizeof(Elf32_Ehdr);
}

static Elf *map_file(const char *path)
{
    /* Merely opening a device can act on it, so look first; and again, as the path may change. */
    struct stat status;
    if (stat(path, &status) != 0 || !could_be_elf(&status)) {
        return NULL;
    }
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) {
        return NULL;
    }
    Elf *elf = NULL;
    if (fstat(descriptor, &status) == 0 && could_be_elf(&status)) {
        elf_version(EV_CURRENT);
        elf = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
    }
    if (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0) {
        elf_end(elf);
        elf = NULL;
    }
    close(descriptor);
    errno = ENOEXEC;
    return elf;
}

/* The last of that name: gcc puts a .dwo file's type units first, in sections of their own. */
static Elf_Scn *find_section(Elf *elf, const char *wanted)
{
    size_t section_names = 0;
    elf_getshdrstrndx(elf, &section_names);
    Elf_Scn *found = NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) != NULL && header.sh_type != SHT_NOBITS) {
            const char *name = elf_strptr(elf, section_names, header.sh_name);
            found = name != NULL && strcmp(name, wanted) == 0 ? section : found;
        }
    }
    return found;
}

Elf_Data *binary_section_data(Elf_Scn *section_or_null)
{
    GElf_Shdr header;
    if (gelf_getshdr(section_or_null, &header) == NULL ||
        ((header.sh_flags & SHF_COMPRESSED) != 0 && elf_compress(section_or_null, 0, 0) < 0)) {
        return NULL;
    }
    Elf_Data *data = elf_getdata(section_or_null, NULL);
    return data != NULL && data->d_buf != NULL && data->d_size > 0 ? data : NULL;
}

Elf_Data *binary_section(const struct binary *binary, const char *name)
{
    return binary_section_data(find_section(binary->elf, name));
}

/* What was compressed is not read again, so its whole pages need not stay in memory. */
static void decompress(Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    size_t file_bytes = 0;
    uintptr_t file = (uintptr_t)elf_rawfile(elf, &file_bytes);
    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    if (elf_compress(section, 0, 0) > 0 && file != 0 && header->sh_offset <= file_bytes &&
        header->sh_size <= file_bytes - header->sh_offset) {
        uintptr_t start = flr_round_up(file + header->sh_offset, page_bytes);
        uintptr_t end = (file + header->sh_offset + header->sh_size) & ~(page_bytes - 1);
        madvise((void *)start, flr_excess(end, start), MADV_DONTNEED);
    }
}

static bool find_compressed(Elf *elf, const char *name, Elf_Scn **section, GElf_Shdr *header)
{
    *section = find_section(elf, name);
    return gelf_getshdr(*section, header) != NULL && (header->sh_flags & SHF_COMPRESSED) != 0;
}

/* libdw decompresses every section that it knows, even those that say where variables are and how
 * to unwind, which nothing here asks. The headers that hide those are private copies. */
Dwarf *binary_dwarf(const struct binary *binary)
{
    static const char *const unused[] = {".debug_loc",     ".debug_loclists", ".debug_frame",
                                         ".debug_macinfo", ".debug_macro",    ".debug_pubnames"};
    static const char *const large[] = {".debug_info", ".debug_abbrev", ".debug_line",
                                        ".debug_str"};
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    for (size_t i = 0; i < COUNT_OF(unused); i++) {
        if (find_compressed(binary->elf, unused[i], &section, &header)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
    for (size_t i = 0; i < COUNT_OF(large); i++) {
        if (find_compressed(binary->elf, large[i], &section, &header)) {
            decompress(binary->elf, section, &header);
        }
    }
    return dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
}

/* The part of Go's note that the recorder takes for a build id, or NULL. */
static const void *go_build_id(Elf *elf)
{
    Elf_Data *data = binary_section_data(find_section(elf, ".note.go.buildid"));
    GElf_Nhdr note;
    size_t name = 0;
    size_t content = 0;
    return data != NULL && gelf_getnote(data, 0, &note, &name, &content) != 0 &&
                   note.n_descsz >= FLR_GO_BUILD_ID_BYTES
               ? (const char *)data->d_buf + content + note.n_descsz - FLR_GO_BUILD_ID_BYTES
               : NULL;
}

static struct binary *binary_new(Elf *elf, void *image_or_null)
{
    struct binary *binary = allocate_zeroed(1, sizeof *binary);
    const void *id = NULL;
    ssize_t id_bytes = dwelf_elf_gnu_build_id(elf, &id);
    const void *go_bytes = go_build_id(elf);
    struct build_id go_id =
        build_id_of_bytes(go_bytes, go_bytes != NULL ? FLR_GO_BUILD_ID_BYTES : 0);
    *binary = (struct binary){.elf = elf,
                              .build_id = id_bytes > 0 ? build_id_of_bytes(id, id_bytes) : go_id,
                              .go_id = go_id,
                              .has_dwarf = find_section(elf, ".debug_info") != NULL ||
                                           find_section(elf, ".zdebug_info") != NULL,
                              .image = image_or_null};
    return binary;
}

bool binary_is_build(const struct binary *binary, struct flr_text hex)
{
    return flr_text_equal(flr_text_of(binary->build_id.hex), hex) ||
           (hex.length > 0 && flr_text_equal(flr_text_of(binary->go_id.hex), hex));
}

struct binary *binary_open(const char *path)
{
    Elf *elf = map_file(path);
    return elf != NULL ? binary_new(elf, NULL) : NULL;
}

struct binary *binary_of_image(void *image, size_t bytes)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(image, bytes);
    if (elf_kind(elf) != ELF_K_ELF) {
        elf_end(elf);
        free(image);
        return NULL;
    }
    return binary_new(elf, image);
}

/* The kernel maps the whole file, which ends in its section headers. libelf may write to it. */
struct binary *binary_of_own_vdso(void)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
    size_t bytes =
        header == NULL ? 0 : header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return bytes == 0 ? NULL
                      : binary_of_image(memcpy(allocate_zeroed(bytes, 1), header, bytes), bytes);
}

void binary_close(struct binary *binary_or_null)
{
    if (binary_or_null != NULL) {
        elf_end(binary_or_null->elf);
        free(binary_or_null->image);
        free(binary_or_null);
    }
}

bool binary_spans(const struct binary *binary, uint64_t start, uint64_t end)
{
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    uint64_t page_bytes = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary->elf, i, &segment) != NULL; i++) {
        if (segment.p_type == PT_LOAD) {
            lowest = flr_min(lowest, segment.p_vaddr - segment.p_offset);
            highest = flr_max(highest, segment.p_vaddr + segment.p_filesz);
            page_bytes = flr_max(page_bytes, segment.p_align);
        }
    }
    uint64_t memory_end = binary_memory_end(binary);
    return lowest == start && ((end >= memory_end && end - memory_end < page_bytes) ||
                               (end >= highest && end - highest < page_bytes));
}

uint64_t binary_memory_end(const struct binary *binary)
{
    uint64_t end = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary->elf, i, &segment) != NULL; i++) {
        if (segment.p_type == PT_LOAD) {
            end = flr_max(end, segment.p_vaddr + segment.p_memsz);
        }
    }
    return end;
}
