/* drainer.h: the one thread that moves events from the tracks into the flight buffer, and takes
 * back the tracks of threads that have ended. */
#ifndef FLR_REGION_DRAINER_H
#define FLR_REGION_DRAINER_H

#include "recorder/region/region.h"

struct flr_drainer;

/* Writes the first checkpoint, so that the region is readable from then on. NULL without memory.
 * `after_sweep` runs on the drainer whenever it has looked for ended threads. */
struct flr_drainer *flr_drainer_create(const struct flr_region *region, struct flr_runtime *runtime,
                                       void (*after_sweep)(void));
void flr_drainer_destroy(struct flr_drainer *drainer);

/* The thread's body. It returns soon after flr_drainer_quit; a snapshot gets what it left. */
void flr_drainer_run(struct flr_drainer *drainer);
void flr_drainer_quit(struct flr_drainer *drainer);

/* While held, the drainer commits at most one more chunk, so that a crash's evidence is not evicted
 * by threads that are still running. Holds nest. Async-signal-safe, and never waits. */
void flr_drainer_hold(void);
void flr_drainer_release(void);

/* In a forked child, whose parent's threads will release nothing. */
void flr_drainer_forget_holds(void);

#endif
