#include "analyzer/input/naming/naming.h"

#include "analyzer/input/naming/labels.h"
#include "analyzer/support/containers/catalog.h"
#include "analyzer/support/containers/recent_map.h"
#include "analyzer/support/memory.h"
#include "recorder/format/call_stack.h"
#include "recorder/text/print.h"

#include <stdlib.h>

#define SHORTEST_CUT_STEM 64  /* a longer file name may be cut in the name of a zone */
#define MODULE_KEY "\"module" /* and modules_error */
#define MOST_PATHS_TRIED 256
#define ADDRESS_HORIZON 262144
/* a sample's frames follow it at once, but for ties with other threads */
#define SAMPLE_HORIZON 1024

struct known_label {
    uint64_t module_rows; /* that had been taken then, plus one; 0 if it is not known */
    struct validity validity;
    struct label label;
};

enum lock_naming {
    LOCK_UNNAMED,
    LOCK_PROVISIONAL, /* a later caller may say more */
    LOCK_SETTLED      /* it has its name, or can get none */
};

struct known_lock {
    enum lock_naming naming;
    uint64_t named_ns; /* these two are set if its address was asked about */
    uint64_t until_ns; /* when that may pass to another module */
    uint64_t module_rows;
};

struct namer {
    struct arena *arena; /* it is in there itself */
    struct naming naming;
    struct reader *reader;
    uint64_t kinds; /* none until the start row shows whose capture it is */
    bool has_looked_ahead;
    /* A stream's later rows correct its earlier ones, and it may grow after the look ahead. */
    uint64_t module_rows; /* taken */
    uint64_t module_rows_passed;

    struct labeller labeller;
    struct recent_map instructions;
    struct recent_map callers;
    struct recent_map exact_addresses; /* by sample; or 0 */
    struct catalog functions;          /* by the zone's name, and its path's number in `paths` */
    struct name_table paths;
    /* The live ones, to a struct known_lock. The second map is for the history's rows, since a name
     * is put on only one row, and the window must have that. */
    struct id_map locks[2];

    const struct flr_event *given; /* the row, as it stands */
    struct flr_event named;
    struct name_table saved_texts; /* of the row that the look ahead interrupted */
};

static struct flr_event *editable(struct namer *namer)
{
    if (namer->given != &namer->named) {
        namer->named = *namer->given;
        namer->given = &namer->named;
    }
    return &namer->named;
}

static void save_text(struct namer *namer, struct flr_text *text)
{
    uint32_t number = name_table_intern(&namer->saved_texts, *text);
    *text = namer->saved_texts.names[number];
}

static void take_module(void *state, struct flr_text extra)
{
    struct namer *namer = state;
    struct symbols *symbols = namer->naming.symbols;
    namer->module_rows++;
    struct metadata row = metadata_of(extra);
    symbols_add_module(symbols, &row.module);
    if (row.modules_error != NULL) {
        char *note =
            format_string("The capture's list of modules is incomplete: %s.", row.modules_error);
        symbols_add_note(symbols, note);
        free(note);
    }
    json_object_put(row.record);
}

/* Whatever pointed to the row or its text before this must be read again from `given`. */
static struct labeller *labeller_with_modules(struct namer *namer)
{
    if (!namer->has_looked_ahead) {
        namer->has_looked_ahead = true;
        struct flr_event *event = editable(namer);
        save_text(namer, &event->extra);
        for (uint64_t fields = event->present; fields != 0;) {
            enum flr_field field = flr_take_field(&fields);
            if (flr_fields[field].type == FLR_TYPE_TEXT) {
                save_text(namer, &event->values[field].text);
            }
        }
        namer->module_rows = 0;
        if (!reader_look_ahead(namer->reader, MODULE_KEY, take_module, namer)) {
            namer->module_rows = namer->module_rows_passed;
            symbols_add_note(namer->naming.symbols,
                             "Names need the modules at the end of the capture, and "
                             "TMPDIR could not take a copy of the pipe. Give a file.");
        }
    }
    namer->labeller.time_ns = namer->given->time_ns;
    return &namer->labeller;
}

static bool is_current(const struct namer *namer, const struct known_label *known)
{
    return known->module_rows == namer->module_rows + 1 &&
           is_valid_at(known->validity, namer->given->time_ns);
}

static struct validity validity_of(struct namer *namer, uint64_t address)
{
    const struct labeller *labeller = labeller_with_modules(namer);
    return symbols_validity_of_address(labeller->symbols, address, labeller->time_ns);
}

static void put_word(struct namer *namer, enum flr_field field, uint32_t word)
{
    if (word != NO_NAME) {
        flr_event_set_text(editable(namer), field, namer->labeller.words.names[word]);
        flr_event_set_u64(editable(namer), FLR_FIELD_SITE, 0);
    }
}

static void put_label(struct namer *namer, struct label label)
{
    if (label.name != NO_NAME) {
        put_word(namer, FLR_FIELD_FUNCTION, label.name);
        put_word(namer, FLR_FIELD_FILE, label.file);
        if (label.line != 0) {
            flr_event_set_u64(editable(namer), FLR_FIELD_LINE, label.line);
        }
    }
}

/* A sample repeats its innermost frame, which is exact if an interrupt took it. So is a frame that
 * a signal interrupted, which says so itself. */
static bool is_exact(struct namer *namer, uint64_t address)
{
    const struct flr_event *event = namer->given;
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    if (event->kind == FLR_KIND_SAMPLE) {
        bool exact =
            is_listed_word(flr_event_text(event, FLR_FIELD_SAMPLE_KIND), "cpu wall hardware");
        *(uint64_t *)recent_map_put(&namer->exact_addresses, id, NULL, NULL) = exact ? address : 0;
        return exact;
    }
    const uint64_t *innermost = recent_map_find(&namer->exact_addresses, id);
    return event->kind == FLR_KIND_HW_SAMPLE || (innermost != NULL && *innermost == address) ||
           (flr_event_u64(event, FLR_FIELD_VALUE_U64) & FLR_FRAME_EXACT) != 0;
}

static void name_sampled_place(struct namer *namer)
{
    const struct flr_event *event = namer->given;
    uint64_t address = flr_event_u64(event, FLR_FIELD_ADDRESS);
    uint64_t says_where = FLR_BIT(FLR_FIELD_FUNCTION) | FLR_BIT(FLR_FIELD_FILE) |
                          (event->kind == FLR_KIND_SAMPLE_FRAME ? FLR_BIT(FLR_FIELD_NAME) : 0);
    if (address == 0 || (event->present & says_where) != 0) {
        return;
    }
    address -= !is_exact(namer, address); /* a return address is past its call */
    struct known_label *known = recent_map_put(&namer->instructions, address, NULL, NULL);
    if (!is_current(namer, known)) {
        known->validity = validity_of(namer, address);
        known->label = label_instruction(labeller_with_modules(namer), address);
        known->module_rows = namer->module_rows + 1;
    }
    put_label(namer, known->label);
}

/* Whether the name is the file name of the path, +0x, and hex digits. */
static bool parse_function_zone(struct flr_text name, struct flr_text path, uint64_t *offset)
{
    const char *plus = memrchr(name.bytes, '+', name.length);
    if (plus == NULL) {
        return false;
    }
    const char *slash = memrchr(path.bytes, '/', path.length);
    struct flr_text number = text_between(plus + 1, name.bytes + name.length);
    char digits[2 * sizeof *offset + 1] = "";
    struct flr_text stem = text_between(name.bytes, plus);
    struct flr_text file =
        text_between(slash != NULL ? slash + 1 : path.bytes, path.bytes + path.length);
    if (!text_starts_with(file, stem) || stem.length < flr_min(file.length, SHORTEST_CUT_STEM) ||
        !text_starts_with(number, flr_text_of("0x")) || number.length - 2 >= sizeof digits) {
        return false;
    }
    memcpy(digits, number.bytes + 2, number.length - 2);
    const char *end = digits;
    *offset = flr_take_hex(&end);
    return end > digits && end == digits + number.length - 2;
}

static struct label label_of_function(struct namer *namer, uint32_t path_number, uint64_t offset)
{
    struct known_label *known = catalog_put(&namer->functions, PAIR_KEY(path_number, offset));
    if (!is_current(namer, known)) {
        struct labeller *labeller = labeller_with_modules(namer);
        struct flr_text path = namer->paths.names[path_number];
        *known = (struct known_label){
            namer->module_rows + 1,
            symbols_validity_of_path(labeller->symbols, path, labeller->time_ns),
            label_function(labeller, path, offset)};
    }
    return known->label;
}

static void name_function_zone(struct namer *namer)
{
    const struct flr_event *event = namer->given;
    struct flr_text path = flr_event_text(event, FLR_FIELD_FILE);
    uint64_t offset = 0;
    if (path.length == 0 || flr_event_has(event, FLR_FIELD_FUNCTION) ||
        !parse_function_zone(flr_event_text(event, FLR_FIELD_NAME), path, &offset)) {
        return;
    }
    struct label label = label_of_function(namer, name_table_intern(&namer->paths, path), offset);
    put_word(namer, FLR_FIELD_NAME, label.name);
    put_label(namer, label);
}

/* Totals have a function's file name but not its path, which the zones before them have shown. */
static void name_function_totals(struct namer *namer)
{
    struct metadata row = metadata_of(namer->given->extra);
    struct totals_row totals;
    bool is_of_zone =
        totals_row_of(row.totals, &totals) && totals.of == FLR_TOTAL_ZONE && totals.name != NULL;
    uint64_t offset = 0;
    for (uint32_t path = 0; is_of_zone && path < flr_min(namer->paths.count, MOST_PATHS_TRIED);
         path++) {
        if (parse_function_zone(flr_text_of(totals.name), namer->paths.names[path], &offset)) {
            put_word(namer, FLR_FIELD_NAME, label_of_function(namer, path, offset).name);
            break;
        }
    }
    json_object_put(row.record);
}

static void follow_lock(struct namer *namer)
{
    const struct flr_event *event = namer->given;
    uint64_t id = flr_event_u64(event, FLR_FIELD_ID);
    if (event->kind != FLR_KIND_LOCK_TERMINATE && flr_event_has(event, FLR_FIELD_NAME)) {
        *(struct known_lock *)id_map_put(&namer->locks[event->history], id) =
            (struct known_lock){.naming = LOCK_SETTLED};
    } else if (event->kind != FLR_KIND_LOCK_NAME) {
        id_map_take(&namer->locks[event->history], id, &(struct known_lock){0});
    }
}

static uint32_t name_after_caller(struct namer *namer, uint64_t caller)
{
    struct known_label *known = recent_map_put(&namer->callers, caller, NULL, NULL);
    if (!is_current(namer, known)) {
        known->validity = validity_of(namer, caller - 1);
        known->label.name = label_lock_by_caller(labeller_with_modules(namer), caller,
                                                 !namer->naming.without_lines);
        known->module_rows = namer->module_rows + 1;
    }
    return known->label.name;
}

static void name_lock(struct namer *namer)
{
    uint64_t id = flr_event_u64(namer->given, FLR_FIELD_ID);
    uint64_t caller = flr_event_u64(namer->given, FLR_FIELD_CALLER);
    struct known_lock *lock =
        id != 0 && caller != 0 ? id_map_put(&namer->locks[namer->given->history], id) : NULL;
    if (lock != NULL && lock->until_ns != 0 && lock->module_rows != namer->module_rows) {
        lock->until_ns =
            symbols_validity_of_address(namer->naming.symbols, id, lock->named_ns).until_ns;
        lock->module_rows = namer->module_rows;
    }
    bool is_another = lock != NULL && lock->until_ns != 0 && namer->given->time_ns > lock->until_ns;
    if (lock == NULL || (lock->naming == LOCK_SETTLED && !is_another)) {
        return;
    }
    bool is_new = lock->naming == LOCK_UNNAMED || is_another;
    uint32_t name = NO_NAME;
    if (is_new && id % 2 == 0) { /* an address, since the ids that the recorder makes up are odd */
        lock->until_ns = validity_of(namer, id).until_ns;
        lock->named_ns = namer->given->time_ns;
        lock->module_rows = namer->module_rows;
        name = label_lock_by_address(labeller_with_modules(namer), id);
    }
    name = name != NO_NAME ? name : name_after_caller(namer, caller);
    /* A lock without a name could be taken for the one that has its address before or after it. */
    if (name == NO_NAME && (is_another || (lock->until_ns != 0 && lock->until_ns != AT_THE_END))) {
        name = name_table_intern(&namer->labeller.words, flr_text_of(UNNAMED_LOCK));
    }
    bool says_little =
        name != NO_NAME && flr_text_equal(namer->labeller.words.names[name], flr_text_of(CXX_LOCK));
    if (is_new || !says_little) {
        put_word(namer, FLR_FIELD_NAME, name);
    }
    if (is_another) {
        flr_event_set_u64(editable(namer), FLR_FIELD_SITE, 1);
    }
    lock->naming = says_little ? LOCK_PROVISIONAL : LOCK_SETTLED;
}

__attribute__((noinline)) static const struct flr_event *name_row(struct namer *namer,
                                                                  const struct flr_event *event)
{
    namer->given = event;
    uint64_t kind = FLR_BIT(event->kind) & namer->kinds;
    if (kind & (KIND(ZONE_BEGIN) | KIND(ZONE_END))) {
        name_function_zone(namer);
    } else if (kind & REQUEST_KINDS) {
        name_lock(namer);
    } else if (kind & LOCK_LIFE_KINDS) {
        follow_lock(namer);
    } else if (kind & SAMPLED_KINDS) {
        name_sampled_place(namer);
    } else if (event->kind == FLR_KIND_APP_INFO && event->extra.length > 0 &&
               text_contains(event->extra, MODULE_KEY)) {
        if (namer->module_rows_passed++ >= namer->module_rows) {
            take_module(namer, event->extra);
        }
    } else if (event->kind == FLR_KIND_APP_INFO && event->extra.length > 0 &&
               namer->paths.count > 0) {
        name_function_totals(namer);
    } else if (event->kind == FLR_KIND_START && event->extra.length > 0) {
        uint64_t kinds = namer->naming.kinds;
        namer->kinds = kinds | (kinds & REQUEST_KINDS ? LOCK_LIFE_KINDS : 0);
    }
    return namer->given;
}

/* Most waits and obtains are of a lock that has its name for good. */
static bool is_of_settled_lock(const struct namer *namer, const struct flr_event *event)
{
    const struct known_lock *lock =
        id_map_find(&namer->locks[event->history], flr_event_u64(event, FLR_FIELD_ID));
    return lock != NULL && lock->naming == LOCK_SETTLED &&
           (lock->until_ns == 0 ||
            (lock->module_rows == namer->module_rows && event->time_ns <= lock->until_ns));
}

const struct flr_event *namer_name_in_full(struct namer *namer, const struct flr_event *event)
{
    return FLR_BIT(event->kind) & REQUEST_KINDS && is_of_settled_lock(namer, event)
               ? event
               : name_row(namer, event);
}

struct namer *namer_new(struct naming naming, struct reader *reader)
{
    symbols_forget_modules(naming.symbols);
    struct arena *arena = arena_new();
    struct namer *namer = arena_allocate(arena, 1, sizeof *namer);
    *namer = (struct namer){
        .arena = arena,
        .naming = naming,
        .reader = reader,
        .labeller = {.symbols = naming.symbols,
                     .words = NAME_TABLE_IN(arena, "names of functions, files and locks")},
        .instructions = RECENT_MAP_IN(arena, struct known_label, ADDRESS_HORIZON),
        .callers = RECENT_MAP_IN(arena, struct known_label, ADDRESS_HORIZON),
        .exact_addresses = RECENT_MAP_IN(arena, uint64_t, SAMPLE_HORIZON),
        .functions = CATALOG_IN(arena, struct known_label, "functions"),
        .paths = NAME_TABLE_IN(arena, "modules"),
        .locks = {ID_MAP_IN(arena, struct known_lock), ID_MAP_IN(arena, struct known_lock)},
        .saved_texts = NAME_TABLE_IN(arena, "texts of a row")};
    return namer;
}

void namer_release(struct namer *namer_or_null)
{
    arena_release(namer_or_null != NULL ? namer_or_null->arena : NULL);
}

void add_symbol_notes(struct results *results, struct symbols *symbols)
{
    json_object *notes = symbols_notes(symbols);
    size_t count = json_object_array_length(notes);
    if (count > 0 && record_get(results->head, "symbol_notes", json_type_array) == NULL) {
        record_put(results->head, "symbol_notes", json_object_get(notes));
        struct table *table = results_add_notes(results);
        table->wraps = true;
        list_add_all(table->notes, notes);
    }
    json_object_put(notes);
}
