/* schemas.c: a fixed table, whose slots are claimed once and never given back. */
#include "recorder/adapters/nvtx/schemas.h"

#include "recorder/adapters/nvtx/names.h"
#include "runtime/base/hash.h"

#include <stdatomic.h>
#include <stdlib.h>

#define SCHEMAS 4096U

struct schema {
    uint32_t domain;
    uint64_t id;
    /* Its id was also given to another layout. Read by the wrong one, a number could be followed as
     * a pointer. */
    _Atomic bool is_ambiguous;
    struct flr_nvtx_type type;
    struct flr_nvtx_entry entries[];
};

static struct schema *_Atomic schemas[SCHEMAS];

/* By NVTX's numbers. Each is aligned to its size. */
/* clang-format off */
#define IS(meaning, size) {FLR_NVTX_##meaning, size}
static const struct {
    uint8_t meaning;
    uint8_t size;
} predefined[] = {
    /* char, short, int, long and long long, each with its unsigned twin */
    [1] = IS(SIGNED, 1), IS(UNSIGNED, 1), IS(SIGNED, 2), IS(UNSIGNED, 2), IS(SIGNED, 4),
    IS(UNSIGNED, 4), IS(SIGNED, 8), IS(UNSIGNED, 8), IS(SIGNED, 8), IS(UNSIGNED, 8),
    /* int8_t to uint64_t */
    [11] = IS(SIGNED, 1), IS(UNSIGNED, 1), IS(SIGNED, 2), IS(UNSIGNED, 2), IS(SIGNED, 4),
    IS(UNSIGNED, 4), IS(SIGNED, 8), IS(UNSIGNED, 8),
    /* float, double, long double, size_t and a pointer */
    [19] = IS(REAL, 4), IS(REAL, 8), IS(OPAQUE, 16), IS(UNSIGNED, 8), IS(ADDRESS, 8),
    /* wchar_t, char8_t, char16_t and char32_t */
    [24] = IS(UNSIGNED, 4), IS(UNSIGNED, 1), IS(UNSIGNED, 2), IS(UNSIGNED, 4),
    /* a byte, and the integers of 128 bits */
    [32] = IS(UNSIGNED, 1), IS(OPAQUE, 16), IS(OPAQUE, 16),
    /* reals of 16 to 128 bits, bfloat16 and TF32 */
    [42] = IS(OPAQUE, 2), IS(REAL, 4), IS(REAL, 8), IS(OPAQUE, 16),
    [50] = IS(OPAQUE, 2), [52] = IS(OPAQUE, 4),
    /* a category, a colour, a scope, and two widths each of a pid and a thread's id */
    [68] = IS(CATEGORY, 4), IS(COLOR, 4), IS(UNSIGNED, 8), IS(UNSIGNED, 4), IS(UNSIGNED, 8),
    IS(UNSIGNED, 4), IS(UNSIGNED, 8),
    /* in the locale's encoding, UTF-8, UTF-16 and UTF-32 */
    [75] = IS(STRING, 1), IS(STRING, 1), IS(STRING, 2), IS(STRING, 4),
    [80] = IS(REGISTERED_STRING, 8),
};
/* clang-format on */

/* With `added`, puts that in a free slot if there is no such schema yet. */
static struct schema *find(uint32_t domain, uint64_t id, struct schema *added)
{
    uint64_t first = flr_scatter(id * FLR_NVTX_DOMAINS + domain) >> 32;
    for (uint64_t slot = first; slot < first + SCHEMAS; slot++) {
        struct schema *found = atomic_load(&schemas[slot % SCHEMAS]);
        if (!found &&
            (!added || atomic_compare_exchange_strong(&schemas[slot % SCHEMAS], &found, added))) {
            return added;
        }
        if (found->domain == domain && found->id == id) {
            return found;
        }
    }
    return NULL;
}

struct flr_nvtx_type flr_nvtx_type_of(nvtxDomainHandle_t domain, uint64_t id)
{
    if (id < sizeof predefined / sizeof *predefined) {
        return (struct flr_nvtx_type){.meaning = predefined[id].meaning,
                                      .size = predefined[id].size,
                                      .alignment = predefined[id].size};
    }
    const struct schema *schema = find(flr_nvtx_domain_number(domain), id, NULL);
    return schema && !atomic_load(&schema->is_ambiguous) ? schema->type : (struct flr_nvtx_type){0};
}

static bool have_one_layout(struct flr_nvtx_type one, struct flr_nvtx_type other)
{
    bool is_same = one.meaning == other.meaning && one.size == other.size &&
                   one.packing == other.packing && one.entry_count == other.entry_count;
    for (size_t index = 0; is_same && index < one.entry_count; index++) {
        const struct flr_nvtx_entry *left = &one.entries[index];
        const struct flr_nvtx_entry *right = &other.entries[index];
        is_same = left->flags == right->flags && left->type == right->type &&
                  left->length == right->length && left->offset == right->offset;
    }
    return is_same;
}

/* `id` is 0 if the program has chosen none. */
static uint64_t add(nvtxDomainHandle_t domain, uint64_t id, struct flr_nvtx_type type)
{
    static _Atomic uint64_t next_id = FLR_NVTX_FIRST_GIVEN_ID;
    struct schema *schema = malloc(sizeof *schema + type.entry_count * sizeof *type.entries);
    if (!schema) {
        return 0;
    }
    bool is_chosen = id >= FLR_NVTX_FIRST_CHOSEN_ID && id < FLR_NVTX_FIRST_GIVEN_ID;
    id = is_chosen ? id : atomic_fetch_add(&next_id, 1);
    schema->domain = flr_nvtx_domain_number(domain);
    schema->id = id;
    atomic_init(&schema->is_ambiguous, false);
    schema->type = type;
    schema->type.entries = schema->entries;
    for (size_t index = 0; index < type.entry_count; index++) {
        const char *name = type.entries[index].name;
        schema->entries[index] = type.entries[index];
        schema->entries[index].name = name ? flr_nvtx_keep(name) : NULL;
    }
    struct schema *kept = find(schema->domain, id, schema);
    if (kept && !have_one_layout(kept->type, type)) {
        atomic_store(&kept->is_ambiguous, true);
    }
    if (kept != schema) {
        free(schema);
    }
    return kept ? id : 0;
}

uint64_t flr_nvtx_register_schema(nvtxDomainHandle_t domain,
                                  const struct flr_nvtx_schema_attributes *attributes)
{
    if (!attributes || !attributes->entries) {
        return 0;
    }
    uint64_t given = attributes->given;
    bool is_static = attributes->kind == FLR_NVTX_STATIC_SCHEMA;
    bool is_struct = is_static || attributes->kind == FLR_NVTX_DYNAMIC_SCHEMA;
    struct flr_nvtx_type type = {
        .meaning = is_struct ? FLR_NVTX_STRUCT : FLR_NVTX_OPAQUE,
        .size = is_static && (given & FLR_NVTX_SCHEMA_HAS_SIZE) ? attributes->size : 0,
        .alignment = 1,
        .packing = given & FLR_NVTX_SCHEMA_HAS_PACKING ? attributes->packing : 0,
        .entry_count = flr_min(attributes->entry_count, FLR_NVTX_MAX_ENTRIES),
        .entries = attributes->entries};
    for (size_t index = 0; index < attributes->entry_count; index++) {
        const struct flr_nvtx_entry *entry = &attributes->entries[index];
        struct flr_nvtx_type member = flr_nvtx_type_of(domain, entry->type);
        type.alignment = flr_max(
            type.alignment, flr_nvtx_is_pointer(entry, member) ? sizeof(void *) : member.alignment);
    }
    type.alignment = type.packing != 0 ? flr_min(type.alignment, type.packing) : type.alignment;
    return add(domain, given & FLR_NVTX_SCHEMA_HAS_ID ? attributes->id : 0, type);
}

uint64_t flr_nvtx_register_enum(nvtxDomainHandle_t domain,
                                const struct flr_nvtx_enum_attributes *attributes)
{
    if (!attributes) {
        return 0;
    }
    size_t size = attributes->given & FLR_NVTX_ENUM_HAS_SIZE ? attributes->size : 0;
    return add(domain, attributes->given & FLR_NVTX_ENUM_HAS_ID ? attributes->id : 0,
               (struct flr_nvtx_type){.meaning = size <= sizeof(uint64_t) ? FLR_NVTX_UNSIGNED
                                                                          : FLR_NVTX_OPAQUE,
                                      .size = size,
                                      .alignment = size});
}
