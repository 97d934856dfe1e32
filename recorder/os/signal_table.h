/* signal_table.h: every signal handler that the recorder installs, with the action that it
 * displaced. Context: async-signal-safe; may change errno. */
#ifndef FLR_OS_SIGNAL_TABLE_H
#define FLR_OS_SIGNAL_TABLE_H

#include "recorder/os/signals.h"

/* Where two want one signal, the earlier gets it. */
enum flr_signal_use {
    FLR_USE_DUMP,
    FLR_USE_CRASH,
    FLR_USE_SANDBOXED_CRASH,
    FLR_USE_EXIT,
    FLR_USE_SAMPLES,
    FLR_USE_STOP, /* last, since it alone is hidden from a linked program */
    FLR_SIGNAL_USES
};

struct flr_signal_user {
    enum flr_signal_use use;
    void (*handler)(int signal, siginfo_t *info, void *context);
    /* Whether to displace the host's action. If so, it sets the flags and the mask of `ours`. */
    bool (*wants)(int signal, const struct sigaction *hosts, struct sigaction *ours);
    bool retakes; /* flr_signal_retake asks it again */
};

/* Installs the user's handler, if it wants the signal. Returns whether this call did. `user` must
 * be static. */
bool flr_signal_take(const struct flr_signal_user *user, int signal);

/* After the host has set the signal's action: puts the handler of that use, or of a later one, in
 * front again. */
void flr_signal_retake(enum flr_signal_use first, int signal);

/* Restores the displaced action if the handler is still that use's, and returns whether it was. The
 * second does so for each signal. */
bool flr_signal_give_back(enum flr_signal_use use, int signal);
void flr_signals_give_back(enum flr_signal_use use);

/* What the signal would do without that use. It stays valid after the signal is given back, since
 * a handler of the host's may still pass the signal on to ours. */
struct sigaction *flr_signal_displaced(enum flr_signal_use use, int signal);

/* If `seen` is the handler of that use or of a later one, replaces it with the action that it
 * displaced. */
void flr_signal_hide(enum flr_signal_use first, int signal, struct sigaction *seen);

#endif
