/* TracyAlloc.hpp: Tracy's allocator, which a source callback is meant to use. Here it is malloc. */
#ifndef FLIGHTREC_TRACY_ALLOC_HPP
#define FLIGHTREC_TRACY_ALLOC_HPP

#include <stdlib.h>

namespace tracy
{

inline void *tracy_malloc(size_t size)
{
    return malloc(size);
}

inline void *tracy_malloc_fast(size_t size)
{
    return malloc(size);
}

inline void *tracy_realloc(void *block, size_t size)
{
    return realloc(block, size);
}

inline void tracy_free(void *block)
{
    free(block);
}

inline void tracy_free_fast(void *block)
{
    free(block);
}

} // namespace tracy

#endif
