/* settings.h: the options in force: the defaults, then the caller's, then the environment's. */
#ifndef FLR_RECORDER_SETTINGS_H
#define FLR_RECORDER_SETTINGS_H

#include "flightrec.h"

#include <limits.h>
#include <stdbool.h>

struct flr_settings {
    uint64_t window_ns;
    uint64_t buffer_bytes;
    uint64_t track_memory_bytes;
    uint64_t after_ns;
    uint64_t cooldown_ns;
    uint64_t format;       /* an enum flr_format */
    uint64_t clock;        /* an enum flr_clock */
    int signal;            /* 0: none */
    bool signal_is_chosen; /* if not, it is left to a program that handles it */
    /* Absolute, since the host may change its folder. The last two are empty for none. */
    char dump_dir[PATH_MAX];
    char exit_dump[PATH_MAX];
    char region_dir[PATH_MAX];
};

/* A value that cannot be used is named on stderr, and passed over. Only options that this version
 * does not know fail the call, with -E2BIG. */
int flr_settings_read(struct flr_settings *settings, const flr_options *options);

#endif
