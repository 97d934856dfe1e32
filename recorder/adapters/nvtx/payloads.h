/* payloads.h: reads an event's extended payloads by their schemas. Context: any thread. */
#ifndef FLR_ADAPTERS_NVTX_PAYLOADS_H
#define FLR_ADAPTERS_NVTX_PAYLOADS_H

#include "recorder/text/bytes.h"

#include <nvtx3/nvToolsExt.h>

/* Returns the attributes with the message, colour and category that the payloads have. A message
 * may be copied to `message`. The other entries go to `entries`, each as ", name = value". */
nvtxEventAttributes_t flr_nvtx_read_payloads(nvtxDomainHandle_t domain,
                                             const nvtxEventAttributes_t *attributes,
                                             struct flr_bytes *message, struct flr_bytes *entries);

/* Also one that is not finite. */
void flr_nvtx_put_real(struct flr_bytes *text, double value);

#endif
