/* go_variables.h: finds variables of Go's runtime in an executable's symbol table.
 * Context: async-signal-safe; may change errno. The file is untrusted, and the work is bounded. */
#ifndef FLR_STACKS_GO_VARIABLES_H
#define FLR_STACKS_GO_VARIABLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct flr_go_variable {
    const char *name;
    uint64_t size;
    uint64_t address; /* in the file; 0 until it is found */
};

/* False unless the executable is Go's, and has every one of them with that size. */
bool flr_find_go_variables(int file, struct flr_go_variable *variables, size_t count);

#endif
