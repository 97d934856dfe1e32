/* stop_calls.h: the C library's calls by which a program could tell that its stop signals have a
 * handler, or be harmed by it. They are redirected as the recorder is loaded. */
#ifndef FLR_SESSION_STOP_CALLS_H
#define FLR_SESSION_STOP_CALLS_H

#include <stdbool.h>

/* False if they could not be redirected, or one of them has ruled a handler out. */
bool flr_stop_calls_allow_handler(void);

#endif
