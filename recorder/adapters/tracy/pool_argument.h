/* pool_argument.h: finds the pool's name among the arguments of a memory call.
 * Up to Tracy 0.13 such a call ends in `int32_t secure, const char *pool`, and from 0.14 in the
 * pool alone. So it is defined with two whole registers there, of which the caller may have set
 * only the first, or only the low half of that.
 * Context: async-signal-safe; keeps errno. */
#ifndef FLR_ADAPTERS_TRACY_POOL_ARGUMENT_H
#define FLR_ADAPTERS_TRACY_POOL_ARGUMENT_H

#include <stdbool.h>
#include <stdint.h>

struct pool_argument {
    const char *name; /* readable, or NULL for the default pool */
    bool follows_secure;
};

struct pool_argument flr_tracy_pool_argument(uintptr_t first, uintptr_t second);

#endif
