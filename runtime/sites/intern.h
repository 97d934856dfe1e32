/* intern.h: what the recorder asks about flr_site_intern's table. */
#ifndef FLR_RUNTIME_INTERN_H
#define FLR_RUNTIME_INTERN_H

#include <stdint.h>

/* Calls that got the shared site because the table was full. Async-signal-safe. */
uint64_t flr_intern_overflows(void);

#endif
