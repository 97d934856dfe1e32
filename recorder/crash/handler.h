/* handler.h: catches the crash signals, has the dump written, and hands each signal on, so that
 * earlier handlers, the exit status and the core file are what they would have been. */
#ifndef FLR_CRASH_HANDLER_H
#define FLR_CRASH_HANDLER_H

#include <stdbool.h>

void flr_handler_install(void);

/* Gives back the signals that are still ours. */
void flr_handler_remove(void);

/* At stop: removes the dump of a fault that the host has recovered from. Returns whether the region
 * is the only record of a crash, and so must stay. */
bool flr_handler_settle(void);

/* In a forked child, for which no fault has happened. */
void flr_handler_forget(void);

#endif
