#include "analyzer/input/symbols/build.h"

#include "analyzer/input/symbols/places.h"
#include "analyzer/input/symbols/symbol_table.h"
#include "analyzer/support/containers/id_map.h"
#include "analyzer/support/containers/name_table.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdlib.h>

#define DELETED_MARK " (deleted)"
#define MOST_ANSWERS 4096

struct debug_file {
    struct binary *binary;
    Dwarf *dwarf;
};

struct build {
    struct arena *arena;
    struct build_id id;
    uint64_t start;
    uint64_t end;
    struct name_table paths;
    uint32_t paths_tried;
    uint32_t paths_measured;
    uint64_t memory_end; /* or 0 */
    bool was_asked;      /* for a name */

    struct binary *names; /* the one with the best symbol table; it may be `debug.binary` */
    struct symbol_table symbols;
    struct debug_file debug;
    struct debug_file supplement; /* what dwz moved out of several debug files */
    struct split_dwarf *split;
    struct places *places;
    struct id_map answers; /* by address */

    char *refusal;            /* why the first file that looked right was not used */
    const char *vouched_path; /* the file that was used without a build id */
};

static void forget_answers(struct build *build)
{
    size_t cursor = 0;
    for (json_object **answer; (answer = id_map_next(&build->answers, &cursor)) != NULL;) {
        json_object_put(*answer);
    }
    id_map_clear(&build->answers);
}

static void close_debug_file(struct debug_file *file)
{
    dwarf_end(file->dwarf);
    binary_close(file->binary);
}

static void close_build(void *state)
{
    struct build *build = state;
    forget_answers(build);
    symbol_table_release(&build->symbols);
    if (build->names != build->debug.binary) {
        binary_close(build->names);
    }
    close_debug_file(&build->debug);
    close_debug_file(&build->supplement);
    free(build->refusal);
}

struct build *build_new(struct arena *arena, struct build_id id, uint64_t start, uint64_t end)
{
    struct build *build = arena_allocate(arena, 1, sizeof *build);
    *build = (struct build){.arena = arena,
                            .id = id,
                            .start = start,
                            .end = end,
                            .paths = NAME_TABLE_IN(arena, "paths of one module"),
                            .answers = ID_MAP_IN(arena, json_object *)};
    return arena_adopt(arena, build, close_build);
}

struct flr_text path_as_loaded(const char *path)
{
    struct flr_text text = flr_text_of(path);
    size_t mark_length = strlen(DELETED_MARK);
    if (text.length > mark_length && strcmp(path + text.length - mark_length, DELETED_MARK) == 0) {
        text.length -= (uint32_t)mark_length;
    }
    return text;
}

/* The file may have been replaced, but the same build may have been put back since. */
void build_add_path(struct build *build, const char *path)
{
    name_table_intern(&build->paths, path_as_loaded(path));
}

const char *build_path(const struct build *build)
{
    return build->paths.names[0].bytes;
}

static void refuse(struct build *build, const char *format, ...) PRINTF_LIKE(2);

static void refuse(struct build *build, const char *format, ...)
{
    if (build->refusal == NULL) {
        va_list arguments;
        va_start(arguments, format);
        build->refusal = format_string_list(format, arguments);
        va_end(arguments);
    }
}

struct hunt {
    struct build *build;
    struct search *search;
    struct build_id supplement_id;
};

static bool take_supplement(void *state, const char *path)
{
    const struct hunt *hunt = state;
    struct debug_file file = {.binary = binary_open(path)};
    if (file.binary != NULL && strcmp(file.binary->build_id.hex, hunt->supplement_id.hex) == 0) {
        file.dwarf = binary_dwarf(file.binary);
    }
    if (file.dwarf == NULL) {
        close_debug_file(&file);
        return false;
    }
    hunt->build->supplement = file;
    return true;
}

/* Left to itself, libdw would open the supplement's path without checking what is there. */
static bool attach_supplement(struct hunt *hunt, Dwarf *dwarf, const char *path)
{
    const char *link = NULL;
    const void *id = NULL;
    ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &id);
    if (id_bytes <= 0) {
        return true;
    }
    hunt->supplement_id = build_id_of_bytes(id, id_bytes);
    const char *hex = hunt->supplement_id.hex;
    bool found = hex[0] != '\0' &&
                 ((link[0] == '/' ? take_supplement(hunt, link)
                                  : search_debug_link(path, link, take_supplement, hunt)) ||
                  search_folders(hunt->search, hex, take_supplement, hunt) ||
                  search_servers(hunt->search, hex, take_supplement, hunt));
    if (found) {
        dwarf_setalt(dwarf, hunt->build->supplement.dwarf);
    } else {
        refuse(hunt->build, "%s needs %s, with build id %s", path, link, hex);
    }
    return found;
}

/* Takes over a binary that is of this build. Returns whether the build now has its DWARF. */
static bool adopt(struct hunt *hunt, struct binary *binary, const char *path)
{
    struct build *build = hunt->build;
    Dwarf *dwarf = binary->has_dwarf ? binary_dwarf(binary) : NULL;
    if (dwarf != NULL && attach_supplement(hunt, dwarf, path)) {
        build->debug = (struct debug_file){binary, dwarf};
        const char *module_path =
            build->paths.names[flr_min(build->paths_tried, build->paths.count - 1)].bytes;
        build->split = split_dwarf_new(build->arena, binary, path, module_path, hunt->search);
        build->places =
            places_new(build->arena, dwarf, binary_section(binary, ".debug_line"), build->split);
    } else if (binary->has_dwarf) {
        refuse(build, "the debug information in %s is damaged, or compressed in an unknown way",
               path);
        dwarf_end(dwarf);
    }
    struct symbol_table symbols = symbol_table_read(binary);
    if (symbols.has_damaged_mini_debug_info) {
        refuse(build, "the MiniDebugInfo in %s is damaged", path);
    }
    if (build->names == NULL || symbols.source > build->symbols.source) {
        symbol_table_release(&build->symbols);
        binary_close(build->names);
        build->symbols = symbols;
        build->names = binary;
    } else {
        symbol_table_release(&symbols);
        binary_close(binary != build->debug.binary ? binary : NULL);
    }
    return build->places != NULL;
}

/* NULL unless the file is there and has the build's id, or like the build has none. */
static struct binary *open_if_same(struct build *build, const char *path)
{
    struct binary *binary = binary_open(path);
    if (binary == NULL) {
        if (errno == ENODEV || errno == ENOEXEC) {
            refuse(build, "%s is not %s file", path, errno == ENODEV ? "a regular" : "an ELF");
        } else if (errno != ENOENT && errno != ENOTDIR) {
            refuse(build, "%s cannot be read (%s)", path, strerror(errno));
        }
        return NULL;
    }
    const char *found_id = binary->build_id.hex;
    if (!binary_is_build(binary, flr_text_of(build->id.hex))) {
        refuse(build, "%s is another build (%s) and was not used", path,
               found_id[0] != '\0' ? found_id : "with no build id");
        binary_close(binary);
        return NULL;
    }
    return binary;
}

static bool take_file(void *state, const char *path)
{
    struct hunt *hunt = state;
    struct binary *binary = open_if_same(hunt->build, path);
    return binary != NULL && adopt(hunt, binary, path);
}

static bool take_file_or_its_link(void *state, const char *path)
{
    struct hunt *hunt = state;
    struct binary *binary = open_if_same(hunt->build, path);
    if (binary == NULL) {
        return false;
    }
    GElf_Word checksum = 0; /* the build id is the stronger check */
    const char *link_in_file = dwelf_elf_gnu_debuglink(binary->elf, &checksum);
    char *link = link_in_file == NULL ? NULL : allocated(strdup(link_in_file));
    bool satisfied = adopt(hunt, binary, path) ||
                     (link != NULL && search_debug_link(path, link, take_file, hunt));
    free(link);
    return satisfied;
}

static bool take_vouched_file(void *state, const char *path)
{
    struct hunt *hunt = state;
    struct build *build = hunt->build;
    struct binary *binary = open_if_same(build, path);
    if (binary == NULL) {
        return false;
    }
    if (!binary_spans(binary, build->start, build->end)) {
        refuse(build, "%s has another size and was not used", path);
        binary_close(binary);
        return false;
    }
    build->vouched_path = string_copy_in(build->arena, path);
    adopt(hunt, binary, path);
    return true;
}

/* It is no file, but any process under the same kernel has a copy. */
static bool take_own_vdso(struct hunt *hunt, const char *path)
{
    struct binary *vdso = binary_of_own_vdso();
    if (vdso == NULL || strcmp(vdso->build_id.hex, hunt->build->id.hex) != 0) {
        binary_close(vdso);
        return false;
    }
    return adopt(hunt, vdso, path);
}

static void find_files(struct build *build, struct search *search)
{
    struct hunt hunt = {.build = build, .search = search};
    bool is_first_hunt = build->paths_tried == 0;
    const char *name = basename(build->paths.names[0].bytes);
    if (build->id.hex[0] == '\0') {
        build->paths_tried = build->paths.count;
        if (is_first_hunt) {
            search_by_name(search, name, take_vouched_file, &hunt);
        }
        return;
    }
    bool satisfied = false;
    for (; !satisfied && build->paths_tried < build->paths.count; build->paths_tried++) {
        const char *path = build->paths.names[build->paths_tried].bytes;
        satisfied = path[0] != '/'
                        ? take_own_vdso(&hunt, path)
                        : search_roots(search, path, build->id.hex, take_file_or_its_link, &hunt) ||
                              take_file_or_its_link(&hunt, path);
    }
    /* The search by name finds nothing new. It lets the note name a file of the wrong build. */
    if (!satisfied && is_first_hunt &&
        !search_folders(search, build->id.hex, take_file_or_its_link, &hunt) &&
        !search_servers(search, build->id.hex, take_file, &hunt)) {
        search_by_name(search, name, take_file, &hunt);
    }
}

static void load(struct build *build, struct search *search)
{
    if (build->places == NULL && build->paths_tried < build->paths.count) {
        find_files(build, search);
        forget_answers(build);
    }
}

/* Any heap address lies above some module, so its debug files are the last resort. */
static void measure(struct build *build, struct search *search)
{
    for (; build->memory_end == 0 && build->paths_measured < build->paths.count;
         build->paths_measured++) {
        const char *path = build->paths.names[build->paths_measured].bytes;
        bool is_checkable = path[0] == '/' && build->id.hex[0] != '\0';
        struct binary *binary = is_checkable ? open_if_same(build, path) : NULL;
        if (binary == NULL && path[0] == '/') {
            load(build, search);
        }
        const struct binary *measured = binary != NULL ? binary : build->names;
        build->memory_end = measured != NULL ? binary_memory_end(measured) : 0;
        binary_close(binary);
    }
}

bool build_holds(struct build *build, struct search *search, uint64_t address)
{
    if (address >= build->end) {
        measure(build, search);
    }
    return address >= build->start && (address < build->end || address < build->memory_end);
}

const char *build_variable_at(struct build *build, struct search *search, uint64_t address,
                              uint64_t *depth)
{
    load(build, search);
    const char *symbol = symbol_table_variable_at(&build->symbols, address, depth);
    build->was_asked |= symbol == NULL || build->vouched_path != NULL; /* it needs no lines */
    return symbol;
}

json_object *build_places(struct build *build, struct search *search, uint64_t address)
{
    build->was_asked = true;
    load(build, search);
    if (build->answers.count == MOST_ANSWERS) {
        forget_answers(build);
    }
    json_object **answer = id_map_put(&build->answers, address);
    if (*answer == NULL) {
        const char *symbol = symbol_table_function_at(&build->symbols, address);
        *answer = places_at(build->places, address, symbol);
    }
    return *answer;
}

static void explain(const struct build *build, json_object *notes)
{
    const char *path = build->paths.names[0].bytes;
    if (build->vouched_path != NULL) {
        list_add_foreign(notes,
                         "%s has no build id. Its symbols are from %s, and are wrong unless "
                         "that is the very file that ran.",
                         path, build->vouched_path);
        return;
    }
    if (build->id.hex[0] == '\0') {
        list_add_foreign(notes,
                         "No symbols for %s: it has no build id to check a file against%s%s. "
                         "Link with -Wl,--build-id, or vouch for a copy with --debug-dir.",
                         path, build->refusal != NULL ? ", and " : "",
                         build->refusal != NULL ? build->refusal : "");
        return;
    }
    const char *lack = build->names == NULL                       ? "No symbols"
                       : build->symbols.source >= NAMES_FUNCTIONS ? "No source lines"
                                                                  : "Only exported names";
    const char *reason = build->refusal != NULL ? build->refusal
                         : build->names == NULL ? "no file of that build was found"
                                                : "no debug information was found";
    list_add_foreign(notes, "%s for %s (build id %s): %s.", lack, path, build->id.hex, reason);
}

void build_add_note(const struct build *build, json_object *notes)
{
    if (build->was_asked && (build->places == NULL || build->vouched_path != NULL)) {
        explain(build, notes);
    }
    char *reason = split_dwarf_explain(build->split);
    if (reason != NULL) {
        list_add_foreign(notes, "Inlined frames are missing for %s: %s.",
                         build->paths.names[0].bytes, reason);
        free(reason);
    }
}
