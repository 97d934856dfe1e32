/* extension.c: what NVTX's extensions load. Each call of the payload extension is a core call whose
 * attributes have only payloads. The other extensions' calls stay as NVTX's own, which do nothing.
 */
#include "flightrec.h"
#include "recorder/adapters/nvtx/ranges.h"
#include "recorder/adapters/nvtx/schemas.h"

#define FIRST_VERSION 0x0103
#define LAST_VERSION 0x0104

#define WITH(payloads, count)                                           \
    (&(nvtxEventAttributes_t){.payloadType = FLR_NVTX_EXTENDED_PAYLOAD, \
                              .reserved0 = (int32_t)(count),            \
                              .payload.ullValue = (uintptr_t)(payloads)})

static void mark(nvtxDomainHandle_t domain, const struct flr_nvtx_payload *payloads, size_t count)
{
    flr_nvtx_mark(domain, WITH(payloads, count));
}

static int push(nvtxDomainHandle_t domain, const struct flr_nvtx_payload *payloads, size_t count)
{
    return flr_nvtx_push(domain, WITH(payloads, count));
}

static int pop(nvtxDomainHandle_t domain, const struct flr_nvtx_payload *payloads, size_t count)
{
    flr_nvtx_amend(domain, flr_nvtx_innermost(domain), WITH(payloads, count));
    return flr_nvtx_pop(domain);
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, const struct flr_nvtx_payload *payloads,
                           size_t count)
{
    return flr_nvtx_start(domain, WITH(payloads, count));
}

static void end(nvtxDomainHandle_t domain, nvtxRangeId_t range,
                const struct flr_nvtx_payload *payloads, size_t count)
{
    flr_nvtx_amend(domain, range, WITH(payloads, count));
    flr_zone_end(range);
}

FLR_API int InitializeInjectionNvtxExtension(const struct flr_nvtx_extension *extension);

/* A later version's ranges still have to be paired. Its schemas may be laid out otherwise, so they
 * are not taken, and its ranges go without the names that are in them. */
int InitializeInjectionNvtxExtension(const struct flr_nvtx_extension *extension)
{
    if (extension->module != FLR_NVTX_PAYLOAD_MODULE || extension->version < FIRST_VERSION ||
        extension->segment_count == 0 || extension->segments->slot_count < FLR_NVTX_SLOT_COUNT) {
        return 1;
    }
    intptr_t *slots = extension->segments->slots;
    if (extension->version <= LAST_VERSION) {
        slots[FLR_NVTX_SLOT_REGISTER_SCHEMA] = (intptr_t)flr_nvtx_register_schema;
        slots[FLR_NVTX_SLOT_REGISTER_ENUM] = (intptr_t)flr_nvtx_register_enum;
    }
    slots[FLR_NVTX_SLOT_MARK] = (intptr_t)mark;
    slots[FLR_NVTX_SLOT_PUSH] = (intptr_t)push;
    slots[FLR_NVTX_SLOT_POP] = (intptr_t)pop;
    slots[FLR_NVTX_SLOT_START] = (intptr_t)start;
    slots[FLR_NVTX_SLOT_END] = (intptr_t)end;
    return 1;
}
