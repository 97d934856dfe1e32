/* go_prints.h: sees what Go's runtime prints on stderr, such as a panic.
 *
 * The runtime writes and exits by bare system calls, and keeps no copy of a panic's text. But it
 * makes each write through `runtime.overrideWrite`, if that variable has a function. Ours makes the
 * same system call, and returns the same result. */
#ifndef FLR_SESSION_GO_PRINTS_H
#define FLR_SESSION_GO_PRINTS_H

#include <stddef.h>

/* It may be called in a signal handler, and with text that cannot be read. */
typedef void flr_go_print_sink(const char *text, size_t size);

/* Does nothing unless the executable is of a known release of Go for x86-64, uses cgo, and has its
 * symbol table. Context: a library's constructor, so before the runtime starts; may change errno.
 */
void flr_follow_go_prints(flr_go_print_sink *sink);

#endif
