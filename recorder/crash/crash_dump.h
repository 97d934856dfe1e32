/* crash_dump.h: writes the dump of a crash, within a deadline and depending on no other thread. */
#ifndef FLR_CRASH_CRASH_DUMP_H
#define FLR_CRASH_CRASH_DUMP_H

#include "recorder/crash/fault.h"
#include "recorder/region/recording.h"

#define FLR_CRASH_DEADLINE_NS (5 * FLR_NS_PER_S)

/* What calls for a fault's dump: the fault itself, or a signal or an exit inside its handler. */
struct flr_crash_prompt {
    int signal;      /* one that reaches the crash handler, for the guard */
    bool is_final;   /* the host will not recover, so the dump will not be taken back */
    bool is_exit;    /* the host is leaving in order, and may record on the way */
    bool is_cut_off; /* a signal such as SIGTERM ends it, though its handler might have recovered */
};

struct flr_crash_files {
    bool is_whole; /* the dump in the dump folder, which is at `path` */
    char path[PATH_MAX];
    bool may_survive;         /* as the files have it: their outcome is unknown */
    uint32_t thread;          /* that had the fault */
    uint64_t taken_ns;        /* they have the lines of stderr from before this */
    uint64_t outermost_frame; /* of their backtrace, or 0 if that does not reach it */
    /* A preloaded recorder's exit dump. It waits for a final prompt if it could not be taken back,
     * as a pipe. */
    enum {
        FLR_OUTPUT_NONE,
        FLR_OUTPUT_WAITS,
        FLR_OUTPUT_WRITTEN
    } output;
};

/* Sets address space aside, which costs no memory until a crash. Returns 0 or an errno value. */
int flr_crash_dump_prepare(const struct flr_recording *recording);
void flr_crash_dump_unprepare(void);

/* The rest is for one thread at a time, and the first two with every signal blocked. */
void flr_crash_dump_write(const struct flr_recording *recording, const struct flr_fault *fault,
                          struct flr_crash_prompt prompt, struct flr_crash_files *files);

/* If the prompt is final, writes the output that waits, and tells the files of the outcome and of
 * what the host has written to stderr since. */
void flr_crash_dump_complete(const struct flr_recording *recording, const struct flr_fault *fault,
                             struct flr_crash_prompt prompt, struct flr_crash_files *files);

/* Removes every trace of a fault that the host has recovered from. Returns whether the dump in the
 * dump folder was among them. */
bool flr_crash_dump_retract(const struct flr_recording *recording,
                            const struct flr_crash_files *files);

#endif
