/* decimal.h: doubles as decimal digits, exactly. The C library's own conversion may allocate and
 * follows the host's locale, so it cannot serve a crash dump. Context: async-signal-safe. */
#ifndef FLR_TEXT_DECIMAL_H
#define FLR_TEXT_DECIMAL_H

#include "recorder/text/bytes.h"

/* A finite double as a JSON number that reads back as the same double, with few digits. */
void flr_put_f64(struct flr_bytes *bytes, double value);

#endif
