/* exports.h: finds a variable that another process's module exports, in that process's memory.
 * Context: async-signal-safe; may change errno. The memory is untrusted. */
#ifndef FLR_STACKS_EXPORTS_H
#define FLR_STACKS_EXPORTS_H

#include "recorder/stacks/modules.h"

/* Its address, or 0. Only a GNU hash table is searched. */
uint64_t flr_find_export(struct flr_memory_reader *reader, const struct flr_module *module,
                         const char *name);

#endif
