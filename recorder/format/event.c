#include "recorder/format/event.h"

const char *const flr_loss_names[FLR_LOSS_COUNT] = {
    [FLR_LOSS_EVICTED] = "evicted", [FLR_LOSS_EXPIRED] = "expired", [FLR_LOSS_OVERRUN] = "overrun",
    [FLR_LOSS_REFUSED] = "refused", [FLR_LOSS_CORRUPT] = "corrupt",
};
