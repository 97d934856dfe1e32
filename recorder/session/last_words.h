/* last_words.h: takes a process's last words to its region. Most come from the preloaded library,
 * which sees the program's calls. All of these keep errno, are async-signal-safe, are no
 * cancellation points, and do nothing in a child of vfork. */
#ifndef FLR_SESSION_LAST_WORDS_H
#define FLR_SESSION_LAST_WORDS_H

#include "flightrec.h"

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/uio.h>

/* As a recording begins, in a forked child too. */
struct flr_region;
void flr_last_words_begin(const struct flr_region *region);

/* From now on, what is written to stderr is kept. This one is for a constructor alone. */
FLR_API void flr_preload_keep_stderr_(void);

/* After a write to stdout or stderr that took `taken` bytes, or -1 if it failed for good. */
FLR_API void flr_preload_after_output_(int descriptor, const struct iovec *parts, int count,
                                       long taken);

/* After stdout or stderr has been closed or replaced. */
FLR_API void flr_preload_streams_changed_(void);

/* A call that has failed. Its pointers are the program's, and may be wild. */
struct flr_call {
    const char *name;
    int error;
    int descriptor; /* or -1 */
    const char *path;
    const void *address;
    socklen_t address_size;
    bool is_about_peer; /* of its descriptor, rather than that socket's own address */
    uint64_t bytes;
};

/* Passes over routine errors. */
FLR_API void flr_preload_after_failure_(const struct flr_call *call);

#endif
