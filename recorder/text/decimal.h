/* decimal.h: doubles as decimal digits, exactly. The C library's own conversion may allocate and
 * follows the host's locale, so it cannot serve a crash dump. Context: async-signal-safe. */
#ifndef FLR_TEXT_DECIMAL_H
#define FLR_TEXT_DECIMAL_H

#include "recorder/text/bytes.h"

/* A finite double as a JSON number that reads back as the same double, with few digits. */
void flr_put_f64(struct flr_bytes *bytes, double value);

/* A finite double without its sign or any "0x", as printf's %f, %e, %g or %a has it. A negative
 * precision is the default, and `alternate` is the # flag. */
void flr_put_magnitude(struct flr_bytes *bytes, double value, char style, int precision,
                       bool alternate);

#endif
