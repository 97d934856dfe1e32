/* ranges.h: NVTX's ranges and marks as zones. Each takes the arguments of the nvtxDomain call that
 * it stands for. Context: any thread. */
#ifndef FLR_ADAPTERS_NVTX_RANGES_H
#define FLR_ADAPTERS_NVTX_RANGES_H

#include <nvtx3/nvToolsExt.h>

/* The id is the zone's handle, so any thread can end it with no table. */
nvtxRangeId_t flr_nvtx_start(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes);

void flr_nvtx_mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes);

/* Both return the range's level in its thread and domain, from 0. With none to pop, that is -1. */
int flr_nvtx_push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes);
int flr_nvtx_pop(nvtxDomainHandle_t domain);

/* The range that a pop would end; 0 if there is none, or it has no zone. */
nvtxRangeId_t flr_nvtx_innermost(nvtxDomainHandle_t domain);

/* Gives an open range what the extended payloads in the attributes have, a new name included. */
void flr_nvtx_amend(nvtxDomainHandle_t domain, nvtxRangeId_t range,
                    const nvtxEventAttributes_t *attributes);

#endif
