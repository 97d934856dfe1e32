/* schemas.h: the types of NVTX's payloads: its own, and those that the program registers.
 * Context: any thread. Registering allocates; looking up does not, and takes no lock. */
#ifndef FLR_ADAPTERS_NVTX_SCHEMAS_H
#define FLR_ADAPTERS_NVTX_SCHEMAS_H

#include "recorder/adapters/nvtx/payload_abi.h"

#include <nvtx3/nvToolsExt.h>
#include <stdbool.h>

#define FLR_NVTX_MAX_ENTRIES 64U

enum flr_nvtx_meaning {
    FLR_NVTX_OPAQUE,
    FLR_NVTX_SIGNED,
    FLR_NVTX_UNSIGNED,
    FLR_NVTX_REAL,
    FLR_NVTX_ADDRESS,
    FLR_NVTX_CATEGORY,
    FLR_NVTX_COLOR,
    FLR_NVTX_REGISTERED_STRING,
    FLR_NVTX_STRING, /* the size is that of one character */
    FLR_NVTX_STRUCT
};

struct flr_nvtx_type {
    enum flr_nvtx_meaning meaning;
    size_t size; /* 0 if it is not known, or varies */
    size_t alignment;
    size_t packing; /* the most that an entry is aligned to; 0 for no limit */
    size_t entry_count;
    const struct flr_nvtx_entry *entries;
};

/* Both return the id, or 0 if there is no room. An id with two layouts is no longer known. */
uint64_t flr_nvtx_register_schema(nvtxDomainHandle_t domain,
                                  const struct flr_nvtx_schema_attributes *attributes);
uint64_t flr_nvtx_register_enum(nvtxDomainHandle_t domain,
                                const struct flr_nvtx_enum_attributes *attributes);

/* One that is not known is opaque, and has no size. */
struct flr_nvtx_type flr_nvtx_type_of(nvtxDomainHandle_t domain, uint64_t id);

/* Whether the payload holds only the address of the entry's value. */
static inline bool flr_nvtx_is_pointer(const struct flr_nvtx_entry *entry,
                                       struct flr_nvtx_type type)
{
    return (entry->flags & FLR_NVTX_POINTER) ||
           (type.meaning == FLR_NVTX_STRING && !(entry->flags & FLR_NVTX_ARRAY_KINDS) &&
            entry->length == 0);
}

#endif
