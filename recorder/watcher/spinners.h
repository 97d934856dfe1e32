/* spinners.h: how the periodic sweep gets the stack of a spinning thread where perf events are
 * forbidden. Context: the watcher's thread that looks. */
#ifndef FLR_WATCHER_SPINNERS_H
#define FLR_WATCHER_SPINNERS_H

#include "recorder/stacks/probe.h"

/* A ptrace stop, but seldom, and only of a thread that shows no sign of a call to cut short. */
extern const struct flr_probe_method flr_probe_of_spinners;

#endif
