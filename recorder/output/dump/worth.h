/* worth.h: how much a dump or a dead region is worth keeping.
 * Context: async-signal-safe; may change errno. */
#ifndef FLR_OUTPUT_DUMP_WORTH_H
#define FLR_OUTPUT_DUMP_WORTH_H

#include "recorder/snapshot/preamble.h"

/* In rising order of rank. A liveness probe ends a hung program with SIGTERM, so an end also ranks
 * by what it cut short. */
enum flr_worth {
    FLR_WORTH_ROUTINE,   /* the program was asked to stop */
    FLR_WORTH_REQUESTED, /* by a call, a signal or a limit */
    FLR_WORTH_HANG,
    FLR_WORTH_SUDDEN_END,
    FLR_WORTH_KILLED_HANG, /* a sudden end of a process that hung */
    FLR_WORTH_DEADLOCK,
    FLR_WORTH_CRASH,
    FLR_WORTHS
};

/* From here on, each kind may be a failure that the program does not get over; and then, is one. */
#define FLR_WORTH_FAILURE FLR_WORTH_SUDDEN_END
#define FLR_WORTH_CERTAIN_FAILURE FLR_WORTH_KILLED_HANG

/* A dump's start row is within this many of its first bytes. */
#define FLR_DUMP_HEAD_BYTES (32 * FLR_KIB)

/* As in "a crash". */
const char *flr_worth_name(enum flr_worth worth);

/* Of a dead region. The header is untrusted. */
enum flr_worth flr_worth_of_region(const struct flr_region_header *header);

/* Of a file in `folder` that has an automatic name. It goes by the name and the start row. */
enum flr_worth flr_worth_of_dump(int folder, const char *name, char room[FLR_DUMP_HEAD_BYTES]);

#endif
