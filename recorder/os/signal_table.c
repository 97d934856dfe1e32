#include "recorder/os/signal_table.h"

/* Both go by signal, and the small one is apart, so that a process touches few of their pages. */
static struct entry {
    const struct flr_signal_user *_Atomic user; /* NULL if it has never asked for the signal */
    _Atomic bool is_taken; /* and not given back, though the host may have displaced it */
} table[NSIG][FLR_SIGNAL_USES];
static struct sigaction displaced[NSIG][FLR_SIGNAL_USES];

static bool is_handler_of(const struct entry *entry, const struct sigaction *action)
{
    const struct flr_signal_user *user = entry->user;
    return user && action->sa_sigaction == user->handler;
}

void flr_signal_hide(enum flr_signal_use first, int signal, struct sigaction *seen)
{
    for (enum flr_signal_use use = first; use < FLR_SIGNAL_USES && signal > 0 && signal < NSIG;
         use++) {
        if (is_handler_of(&table[signal][use], seen)) {
            *seen = displaced[signal][use];
        }
    }
}

static bool install(const struct flr_signal_user *user, int signal, bool over_handler)
{
    struct entry *entry = &table[signal][user->use];
    for (struct sigaction found; flr_sigaction(signal, NULL, &found) == 0;) {
        struct sigaction hosts = found;
        flr_signal_hide(user->use + 1, signal, &hosts);
        struct sigaction ours = {.sa_sigaction = user->handler};
        if (is_handler_of(entry, &found)) {
            entry->is_taken = true; /* the host may have put back a copy that it saved */
            return false;
        }
        if ((flr_is_handler(&hosts) && !over_handler) || !user->wants(signal, &hosts, &ours)) {
            return false;
        }
        ours.sa_flags |= SA_SIGINFO;
        displaced[signal][user->use] = hosts;
        struct sigaction replaced = found;
        if (flr_sigaction(signal, &ours, &replaced) != 0) {
            return false;
        }
        if (replaced.sa_handler == found.sa_handler) {
            entry->is_taken = true;
            return true;
        }
        /* Another thread set the action in between. Put its choice back, and decide again. */
        flr_sigaction(signal, &replaced, NULL);
    }
    return false;
}

bool flr_signal_take(const struct flr_signal_user *user, int signal)
{
    struct entry *entry = &table[signal][user->use];
    entry->user = user;
    /* A handler that displaced ours may pass the signal on to it, so going over it would loop. */
    return install(user, signal, !entry->is_taken);
}

/* That cannot loop, since a host whose calls are seen has had our handlers hidden from it. */
void flr_signal_retake(enum flr_signal_use first, int signal)
{
    for (enum flr_signal_use use = first; use < FLR_SIGNAL_USES && signal > 0 && signal < NSIG;
         use++) {
        const struct flr_signal_user *user = table[signal][use].user;
        if (user && user->retakes) {
            install(user, signal, true);
        }
    }
}

bool flr_signal_give_back(enum flr_signal_use use, int signal)
{
    struct entry *entry = &table[signal][use];
    struct sigaction found;
    bool is_ours =
        entry->user && flr_sigaction(signal, NULL, &found) == 0 && is_handler_of(entry, &found);
    if (is_ours) {
        flr_sigaction(signal, &displaced[signal][use], NULL);
        entry->is_taken = false;
    }
    return is_ours;
}

void flr_signals_give_back(enum flr_signal_use use)
{
    for (int signal = 1; signal < NSIG; signal++) {
        flr_signal_give_back(use, signal);
    }
}

struct sigaction *flr_signal_displaced(enum flr_signal_use use, int signal)
{
    return &displaced[signal][use];
}
