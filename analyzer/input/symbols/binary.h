/* binary.h: one ELF file, be it a program, a library or a debug file. It holds no descriptor. */
#ifndef FLR_ANALYZER_INPUT_SYMBOLS_BINARY_H
#define FLR_ANALYZER_INPUT_SYMBOLS_BINARY_H

#include "runtime/base/text.h"

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#define MOST_BUILD_ID_BYTES 64

struct build_id {
    char hex[2 * MOST_BUILD_ID_BYTES + 1]; /* empty for none */
};

struct binary {
    Elf *elf;
    struct build_id build_id;
    struct build_id go_id; /* or empty */
    bool has_dwarf;
    void *image; /* the bytes of one that is no file */
};

struct build_id build_id_of_bytes(const void *bytes, ssize_t size);

/* The path is untrusted: only a regular file is opened. Returns NULL with errno set, to ENODEV for
 * another kind of file and to ENOEXEC for one that is not ELF. */
struct binary *binary_open(const char *path);

/* Takes over `image`, which is from malloc. NULL if it is not ELF. */
struct binary *binary_of_image(void *image, size_t bytes);

/* The vDSO that the running kernel gives every process; or NULL. */
struct binary *binary_of_own_vdso(void);
void binary_close(struct binary *binary_or_null);

/* Go's linker may leave the GNU build id out of the segments of notes, where the recorder looks. A
 * dump then has Go's own id instead. */
bool binary_is_build(const struct binary *binary, struct flr_text hex);

/* The content of a section, decompressed. NULL if it is absent, empty or damaged. */
Elf_Data *binary_section(const struct binary *binary, const char *name);
Elf_Data *binary_section_data(Elf_Scn *section_or_null);

Dwarf *binary_dwarf(const struct binary *binary); /* for the caller to end; or NULL */

/* Whether its segments fill just these addresses, up to the rounding to pages. Release 0.1
 * left the bss out of them. */
bool binary_spans(const struct binary *binary, uint64_t start, uint64_t end);

/* Where its last segment ends in memory, with the bss. */
uint64_t binary_memory_end(const struct binary *binary);

#endif
