/* names.h: NVTX's domains, registered strings and categories, which all modules share.
 * Their text is kept as interned sites, so it is bounded, and lasts as long as the process.
 * Context: any thread. Registering may allocate and lock; looking up does neither. */
#ifndef FLR_ADAPTERS_NVTX_NAMES_H
#define FLR_ADAPTERS_NVTX_NAMES_H

#include "flightrec.h"
#include "recorder/text/bytes.h"
#include "runtime/tracks/track.h"

#include <nvtx3/nvToolsExt.h>

#define FLR_NVTX_DOMAINS 256U /* with the default one, and one for all that find no room */

/* Enough past what an event keeps for the recorder to see that a text is cut. */
#define FLR_NVTX_TEXT_BYTES (FLR_MAX_TEXT_BYTES + 8)

/* A copy that lasts. Equal texts give the same pointer. */
const char *flr_nvtx_keep(const char *text);

/* The same name gives the same domain. */
nvtxDomainHandle_t flr_nvtx_create_domain(const char *name);

/* Below FLR_NVTX_DOMAINS. The default domain is 0, as is a handle that is not ours. */
static inline uint32_t flr_nvtx_domain_number(nvtxDomainHandle_t domain)
{
    return (uintptr_t)domain < FLR_NVTX_DOMAINS ? (uint32_t)(uintptr_t)domain : 0;
}

/* Returns `text` itself in the default domain, and otherwise "DOMAIN.text" in `room`. */
const char *flr_nvtx_qualify(nvtxDomainHandle_t domain, const char *text, struct flr_bytes *room);

/* The handle is a site with the qualified name. */
nvtxStringHandle_t flr_nvtx_register(nvtxDomainHandle_t domain, const char *text);
const char *flr_nvtx_registered_text(nvtxDomainHandle_t domain, nvtxStringHandle_t string);

void flr_nvtx_name_category(nvtxDomainHandle_t domain, uint32_t category, const char *name);

/* NULL if it has no name. */
const char *flr_nvtx_category_name(nvtxDomainHandle_t domain, uint32_t category);

/* As UTF-8 in `room`, whatever the locale. NULL stays NULL. */
const char *flr_nvtx_narrow(const wchar_t *text, struct flr_bytes *room);

/* The most that the two calls above put in their rooms. */
size_t flr_nvtx_qualified_length(nvtxDomainHandle_t domain, const char *text);
size_t flr_nvtx_narrowed_length(const wchar_t *text);

/* Room for a text of up to `length` bytes, until the end of the enclosing block. It is not cleared.
 * It takes no more stack than that, since the host's may be a fiber's few KiB. */
#define FLR_NVTX_ROOM(name, length)                                    \
    uint8_t name##_memory[flr_min((length) + 1, FLR_NVTX_TEXT_BYTES)]; \
    struct flr_bytes name = FLR_BYTES_OVER(name##_memory)

#endif
