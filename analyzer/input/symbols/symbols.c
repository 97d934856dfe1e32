#include "analyzer/input/symbols/symbols.h"

#include "analyzer/input/symbols/build.h"
#include "analyzer/input/symbols/places.h"
#include "analyzer/support/containers/array.h"
#include "analyzer/support/containers/catalog.h"
#include "analyzer/support/memory.h"
#include "recorder/text/print.h"
#include "runtime/base/system.h"

#include <inttypes.h>
#include <stdlib.h>

#define HEX_DIGITS "0123456789abcdef"
#define MOST_MODULES 32768 /* of one process: more than the recorder ever writes */

struct placed_module {
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    struct validity loaded;
    char *path;
    uint32_t build;
};

struct symbols {
    struct arena *arena;
    struct search *search;
    ARRAY_OF(struct placed_module) modules;
    struct catalog builds; /* by id, or else by extent and path; to a pointer */
    bool lacked_modules;
    struct name_table remarks;
    bool (*omits_notes)(const char *path); /* or NULL */
};

struct symbols *symbols_new(const char *debug_dirs_or_null)
{
    struct arena *arena = arena_new();
    struct symbols *symbols = arena_allocate(arena, 1, sizeof *symbols);
    *symbols = (struct symbols){.arena = arena,
                                .search = search_new(arena, debug_dirs_or_null),
                                .builds = CATALOG_IN(arena, struct build *, "builds"),
                                .remarks = NAME_TABLE_IN(arena, "notes")};
    return symbols;
}

void symbols_forget_modules(struct symbols *symbols)
{
    while (symbols->modules.count > 0) {
        free(symbols->modules.items[--symbols->modules.count].path);
    }
}

void symbols_release(struct symbols *symbols_or_null)
{
    if (symbols_or_null != NULL) {
        symbols_forget_modules(symbols_or_null);
        arena_release(symbols_or_null->arena);
    }
}

static struct build *build_at(const struct symbols *symbols, uint32_t number)
{
    return *(struct build **)catalog_at(&symbols->builds, number);
}

static void put_address(json_object *record, const char *key, uint64_t address)
{
    record_put_format(record, key, "0x%" PRIx64, address);
}

/* It becomes part of paths and URLs, so anything but whole bytes of hex counts as none. */
static struct build_id build_id_of(const char *hex)
{
    struct build_id id = {""};
    size_t length = hex == NULL ? 0 : strlen(hex);
    if (length > 0 && length < sizeof id.hex && length % 2 == 0 &&
        strspn(hex, HEX_DIGITS) == length) {
        memcpy(id.hex, hex, length);
    }
    return id;
}

static uint32_t build_of(struct symbols *symbols, struct build_id id,
                         const struct placed_module *module, const char *path)
{
    uint64_t start = module->start - module->bias;
    uint64_t end = module->end - module->bias;
    char *key = id.hex[0] != '\0' ? format_string("%s", id.hex)
                                  : format_string("%" PRIx64 "-%" PRIx64 " %s", start, end, path);
    uint32_t number = catalog_number(&symbols->builds, flr_text_of(key));
    free(key);
    struct build **build = catalog_at(&symbols->builds, number);
    if (*build == NULL) {
        *build = build_new(symbols->arena, id, start, end);
    }
    build_add_path(*build, path);
    return number;
}

static bool holds(const struct placed_module *module, uint64_t address)
{
    return address >= module->start && address < module->end;
}

static void note_doubt(struct symbols *symbols)
{
    symbols_add_note(symbols, "Some addresses have no names: it is not known which library had "
                              "them at that time.");
}

/* One module can lie in a gap of another. Of equals, the later row is the newer. */
static const struct placed_module *module_at(struct symbols *symbols, uint64_t address,
                                             uint64_t time_ns)
{
    const struct placed_module *found = NULL;
    bool is_ever_held = false;
    for (size_t i = 0; i < symbols->modules.count; i++) {
        const struct placed_module *module = &symbols->modules.items[i];
        is_ever_held |= holds(module, address);
        if (holds(module, address) && is_valid_at(module->loaded, time_ns) &&
            (found == NULL || module->start >= found->start)) {
            found = module;
        }
    }
    if (found == NULL && is_ever_held) {
        note_doubt(symbols);
    }
    return found;
}

/* Cuts the validity where the module comes or goes. */
static void narrow(struct validity *validity, struct validity loaded, uint64_t time_ns)
{
    if (time_ns < loaded.from_ns) {
        loaded = (struct validity){0, loaded.from_ns - 1};
    } else if (time_ns > loaded.until_ns) {
        loaded = (struct validity){loaded.until_ns + 1, AT_THE_END};
    }
    validity->from_ns = flr_max(validity->from_ns, loaded.from_ns);
    validity->until_ns = flr_min(validity->until_ns, loaded.until_ns);
}

struct validity symbols_validity_of_address(const struct symbols *symbols, uint64_t address,
                                            uint64_t time_ns)
{
    struct validity validity = {0, AT_THE_END};
    for (size_t i = 0; i < symbols->modules.count; i++) {
        if (holds(&symbols->modules.items[i], address)) {
            narrow(&validity, symbols->modules.items[i].loaded, time_ns);
        }
    }
    return validity;
}

static bool has_file_name_of(const struct placed_module *module, struct flr_text path)
{
    const char *slash = memrchr(path.bytes, '/', path.length);
    struct flr_text name = slash != NULL ? text_between(slash + 1, path.bytes + path.length) : path;
    return flr_text_equal(path_as_loaded(basename(module->path)), name) ||
           flr_text_equal(flr_text_of(basename(module->path)), name);
}

struct validity symbols_validity_of_path(const struct symbols *symbols, struct flr_text path,
                                         uint64_t time_ns)
{
    struct validity validity = {0, AT_THE_END};
    for (size_t i = 0; i < symbols->modules.count; i++) {
        if (has_file_name_of(&symbols->modules.items[i], path)) {
            narrow(&validity, symbols->modules.items[i].loaded, time_ns);
        }
    }
    return validity;
}

/* The path by which its file is opened, for the caller to free. */
static char *true_path_of(const struct module *module)
{
    const char *hex = module->path_hex != NULL ? module->path_hex : "";
    size_t length = strspn(hex, HEX_DIGITS) / 2;
    if (length == 0) {
        return allocated(strdup(module->path));
    }
    char *path = allocate_zeroed(length + 1, 1);
    for (size_t i = 0; i < length; i++) {
        const char *digits = (const char[]){hex[2 * i], hex[2 * i + 1], '\0'};
        path[i] = (char)flr_take_hex(&digits);
    }
    return path;
}

void symbols_add_module(struct symbols *symbols, const struct module *module)
{
    if (module->path == NULL) {
        return;
    }
    struct placed_module added = {.start = module->start,
                                  .end = module->end,
                                  .bias = module->bias,
                                  .loaded = {module->from_ns, module->until_ns}};
    char *path = true_path_of(module);
    added.build = build_of(symbols, build_id_of(module->build_id), &added, path);
    free(path);
    for (size_t i = 0; i < symbols->modules.count; i++) {
        struct placed_module *known = &symbols->modules.items[i];
        if (known->bias == added.bias && known->build == added.build &&
            known->loaded.from_ns == added.loaded.from_ns) {
            known->loaded = added.loaded;
            return;
        }
    }
    if (symbols->modules.count == MOST_MODULES) {
        symbols_add_note(symbols, "The capture has too many modules, and the last were left out.");
        return;
    }
    added.path = allocated(strdup(module->path));
    *ARRAY_ADD_IN(symbols->arena, symbols->modules) = added;
}

/* Adds records that each start with the members of `common`, and returns the last. */
static json_object *describe(struct symbols *symbols, json_object *list, json_object *common,
                             uint64_t address, bool is_return_address, uint64_t time_ns)
{
    put_address(common, "address", address);
    /* A return address is past its call, which may be the very end of a line or function. */
    uint64_t instruction = address - is_return_address;
    const struct placed_module *module = module_at(symbols, instruction, time_ns);
    json_object *record = NULL;
    if (module == NULL) {
        symbols->lacked_modules |= symbols->modules.count == 0;
        record = list_add(list, record_new());
        record_merge(record, common);
        return record;
    }
    record_put_string(common, "module", module->path);
    put_address(common, "offset", address - module->bias);
    json_object *places =
        build_places(build_at(symbols, module->build), symbols->search, instruction - module->bias);
    for (size_t i = 0; i < json_object_array_length(places); i++) {
        record = list_add(list, record_new());
        record_merge(record, common);
        record_merge(record, json_object_array_get_idx(places, i));
        if (record_get(common, "frame", json_type_int) != NULL) { /* of a backtrace */
            record_put_flag(record, "no_return",
                            json_object_get_boolean(
                                record_at_path(record, flr_text_of("definition.no_return"))));
        }
        json_object_object_del(record, "definition");
    }
    return record;
}

json_object *symbols_describe(struct symbols *symbols, uint64_t address, bool is_return_address,
                              uint64_t time_ns)
{
    json_object *list = list_new();
    json_object *common = record_new();
    describe(symbols, list, common, address, is_return_address, time_ns);
    json_object_put(common);
    return list;
}

json_object *symbols_backtrace(struct symbols *symbols, const struct crash *crash)
{
    json_object *list = list_new();
    uint64_t left_out = 0;
    for (size_t i = 0; i < crash->frame_count; i++) {
        struct crash_frame frame = crash_frame(crash, i);
        left_out += frame.left_out;
        if (!frame.has_address) {
            continue;
        }
        json_object *common = record_new();
        record_put_u64(common, "frame", i + left_out);
        if (frame.guessed) {
            record_put_bool(common, "guessed", true);
        }
        size_t first = json_object_array_length(list);
        json_object *record =
            describe(symbols, list, common, frame.address, frame.is_return_address, AT_THE_END);
        json_object_put(common);
        if (frame.left_out != 0) {
            record_put_u64(json_object_array_get_idx(list, first), "left_out", frame.left_out);
        }

        /* The frame names its module itself, which serves when the module's row is lost. */
        if (record_get_string(record, "module") == NULL && frame.module != NULL) {
            record_put_string(record, "module", frame.module);
            put_address(record, "offset", frame.offset);
            symbols->lacked_modules = true;
        }
    }
    return list;
}

/* In a dump of release 0.1, a module's bss lies past its end. */
static const struct placed_module *module_below(const struct symbols *symbols, uint64_t address,
                                                uint64_t time_ns)
{
    const struct placed_module *below = NULL;
    for (size_t i = 0; i < symbols->modules.count; i++) {
        const struct placed_module *module = &symbols->modules.items[i];
        if (module->start <= address && is_valid_at(module->loaded, time_ns) &&
            (below == NULL || module->start >= below->start)) {
            below = module;
        }
    }
    return below;
}

json_object *symbols_variable(struct symbols *symbols, uint64_t address, uint64_t time_ns)
{
    const struct placed_module *below = module_at(symbols, address, time_ns);
    below = below != NULL ? below : module_below(symbols, address, time_ns);
    if (below == NULL ||
        !build_holds(build_at(symbols, below->build), symbols->search, address - below->bias)) {
        return NULL;
    }
    json_object *record = record_new();
    record_put_string(record, "module", below->path);
    put_address(record, "offset", address - below->bias);
    uint64_t depth = 0;
    const char *symbol = build_variable_at(build_at(symbols, below->build), symbols->search,
                                           address - below->bias, &depth);
    if (symbol != NULL && symbol[0] != '\0') {
        record_put(record, "variable", readable_symbol(symbol));
        record_put_u64(record, "depth", depth);
    }
    return record;
}

static bool has_path(const struct placed_module *module, struct flr_text path)
{
    return flr_text_equal(path_as_loaded(module->path), path) ||
           flr_text_equal(flr_text_of(module->path), path);
}

/* Whether whatever was loaded from the module's path later on is the same build. */
static bool is_unreplaced(const struct symbols *symbols, const struct placed_module *module)
{
    struct binary *file = binary_open(module->path);
    bool is_same =
        file != NULL && binary_is_build(file, catalog_name(&symbols->builds, module->build));
    binary_close(file);
    return is_same;
}

/* The module of that path at that time. Unlike an address, a path stays a library's own after it
 * was last seen, unless the file is replaced. `is_listed` is set if any module ever had it. */
static const struct placed_module *module_of_path(const struct symbols *symbols,
                                                  struct flr_text path, uint64_t time_ns,
                                                  bool *is_listed)
{
    const struct placed_module *latest = NULL;
    for (size_t i = 0; i < symbols->modules.count; i++) {
        const struct placed_module *module = &symbols->modules.items[i];
        if (!has_path(module, path)) {
            continue;
        }
        *is_listed = true;
        if (is_valid_at(module->loaded, time_ns)) {
            return module;
        }
        latest =
            latest == NULL || module->loaded.from_ns > latest->loaded.from_ns ? module : latest;
    }
    return latest != NULL && latest->loaded.from_ns <= time_ns && is_unreplaced(symbols, latest)
               ? latest
               : NULL;
}

json_object *symbols_function(struct symbols *symbols, struct flr_text path, uint64_t offset,
                              uint64_t time_ns)
{
    bool is_listed = false;
    const struct placed_module *found = module_of_path(symbols, path, time_ns, &is_listed);
    size_t namesakes = 0;
    for (size_t i = 0; !is_listed && i < symbols->modules.count; i++) {
        const struct placed_module *module = &symbols->modules.items[i];
        if (is_valid_at(module->loaded, time_ns) && has_file_name_of(module, path)) {
            found = namesakes++ == 0 ? module : NULL;
        }
    }
    if (found == NULL) {
        if (is_listed) {
            note_doubt(symbols);
        }
        symbols->lacked_modules |= !is_listed;
        return NULL;
    }
    json_object *places = build_places(build_at(symbols, found->build), symbols->search, offset);
    return json_object_array_get_idx(places, json_object_array_length(places) - 1);
}

void symbols_add_note(struct symbols *symbols, const char *sentence)
{
    name_table_intern(&symbols->remarks, flr_text_of(sentence));
}

json_object *symbols_locate(struct symbols *symbols, uint64_t address, bool is_return_address,
                            uint64_t time_ns)
{
    json_object *location = record_new();
    uint64_t instruction = address - is_return_address;
    const struct placed_module *module = module_at(symbols, instruction, time_ns);
    if (module != NULL) {
        record_put_text(location, "build", catalog_name(&symbols->builds, module->build));
        record_put_string(location, "module", basename(module->path));
        record_put_u64(location, "offset", instruction - module->bias);
    }
    return location;
}

json_object *symbols_places(struct symbols *symbols, json_object *location)
{
    json_object *key = record_get(location, "build", json_type_string);
    uint32_t build =
        key == NULL ? NO_NAME : name_table_find(&symbols->builds.keys, value_as_text(key));
    uint64_t offset = 0;
    if (build == NO_NAME || !record_get_u64(location, "offset", &offset)) {
        return NULL;
    }
    return build_places(build_at(symbols, build), symbols->search, offset);
}

void symbols_omit_notes(struct symbols *symbols, bool (*is_omitted)(const char *path))
{
    symbols->omits_notes = is_omitted;
}

json_object *symbols_notes(struct symbols *symbols)
{
    json_object *notes = list_new();
    for (uint32_t i = 0; i < catalog_count(&symbols->builds); i++) {
        const struct build *build = build_at(symbols, i);
        if (symbols->omits_notes == NULL || !symbols->omits_notes(build_path(build))) {
            build_add_note(build, notes);
        }
    }
    if (symbols->lacked_modules) {
        list_add_string(notes, "Some addresses have no symbols: the capture lacks their modules.");
    }
    for (uint32_t i = 0; i < symbols->remarks.count; i++) {
        list_add_string(notes, "%s", symbols->remarks.names[i].bytes);
    }
    list_add_all(notes, search_problems(symbols->search));
    return notes;
}
