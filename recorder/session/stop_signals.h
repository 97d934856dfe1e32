/* stop_signals.h: tells a linked program's routine stop from a kill. Both leave the region behind,
 * so SIGTERM, SIGINT and SIGHUP are noted there before they take their default action, and so is
 * the status of _exit. */
#ifndef FLR_SESSION_STOP_SIGNALS_H
#define FLR_SESSION_STOP_SIGNALS_H

/* Takes those that are at their default, and each that is later set to it, if that can be hidden.
 * There must be a region file to note them in, and a sweep, whose thread tends them.
 */
void flr_stop_signals_take(void);

/* Async-signal-safe. */
void flr_stop_signals_give_back(void);

/* For a thread of the recorder's, now and then. A signal's default action ends a process whose
 * thread sleeps in the kernel, as on a dead NFS server, but its handler would have to wait.
 */
void flr_stop_signals_tend(void);

#endif
