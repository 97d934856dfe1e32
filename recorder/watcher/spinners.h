/* spinners.h: how the periodic sweep gets the stack of a spinning thread where perf events are
 * forbidden. Context: the watcher's thread that looks. */
#ifndef FLR_WATCHER_SPINNERS_H
#define FLR_WATCHER_SPINNERS_H

#include "recorder/stacks/probe.h"

/* The ptrace probe, but after a longer spin, and seldom. */
extern const struct flr_probe_method flr_probe_of_spinners;

#endif
