/* python_stacks.h: the Python functions that the threads of another process are in.
 *
 * It only reads the interpreter's structures, while the process runs on. Each object's type is
 * checked, so a build with another layout, or a structure that has just been freed, gives no frame.
 * Context: async-signal-safe; may change errno. The memory is untrusted, and the work bounded. */
#ifndef FLR_STACKS_PYTHON_STACKS_H
#define FLR_STACKS_PYTHON_STACKS_H

#include "recorder/stacks/modules.h"
#include "recorder/stacks/thread_table.h"

/* Gives a `script_stack` row for each thread that has one, if a module is CPython 3.11 to 3.14. */
void flr_python_stack_rows(struct flr_memory_reader *reader, const struct flr_modules *modules,
                           struct flr_row_room *room, flr_sweep_sink *sink, void *state);

#endif
