/* reaping.h: passes on what a wait has told the program, to the watcher and to its last words. */
#ifndef FLR_SESSION_REAPING_H
#define FLR_SESSION_REAPING_H

#include "flightrec.h"

/* `status` is as waitpid gives it. Async-signal-safe, no cancellation point, and keeps errno. */
FLR_API void flr_preload_after_wait_(int pid, int status);

#endif
