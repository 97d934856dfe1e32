/* adapted.h: what other profilers' interfaces can say and flightrec.h cannot. libflightrec exports
 * these for the adapters. The header is not installed.
 * Context: async-signal-safe; keeps errno. */
#ifndef FLR_CALLS_ADAPTED_H
#define FLR_CALLS_ADAPTED_H

#include "flightrec.h"

/* False on a thread that flr_thread_prepare has promised no system calls. */
FLR_API bool flr_may_call_kernel_(void);

/* For a site that its caller has no room to keep. Its text travels in the event, it takes no room
 * in the region's table, and it counts as an overflow. */
FLR_API flr_zone flr_zone_begin_unlisted_(const flr_site *site);
FLR_API void flr_gpu_zone_begin_unlisted_(flr_gpu_context context, const flr_site *site,
                                          uint32_t query);

/* The format has no field for a severity, so it is the row's value. FLR_UNKNOWN leaves it out. */
FLR_API void flr_colored_message_(const char *text, uint32_t rgb, int32_t severity);

/* Names a fiber whose id the caller chose, from 2^32 up to 2^53. */
FLR_API void flr_fiber_name_(flr_fiber fiber, const char *name, int64_t group_hint);

/* `caller` is the return address into the program, where the adapter's own would be recorded. */
FLR_API void flr_lock_waiting_from_(flr_lock lock, bool shared, uintptr_t caller);
FLR_API void flr_lock_obtained_from_(flr_lock lock, bool shared, uintptr_t caller);
FLR_API void flr_lock_tried_from_(flr_lock lock, bool shared, bool obtained, uintptr_t caller);

#endif
