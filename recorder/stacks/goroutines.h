/* goroutines.h: the stacks of the goroutines that no thread of another process runs.
 *
 * Go's runtime lists every goroutine, saves the registers of one that it takes off its thread, and
 * keeps frame pointers. That list is only read, while the process runs on.
 * Context: async-signal-safe; may change errno. The file and the memory are untrusted, and the work
 * is bounded. */
#ifndef FLR_STACKS_GOROUTINES_H
#define FLR_STACKS_GOROUTINES_H

#include "recorder/stacks/modules.h"
#include "recorder/stacks/thread_table.h"

/* Gives a `stack` row and a `goroutines` row for each distinct stack, if the executable is Go's and
 * has its symbol table. */
void flr_goroutine_rows(struct flr_memory_reader *reader, const struct flr_modules *modules,
                        struct flr_row_room *room, flr_sweep_sink *sink, void *state);

#endif
