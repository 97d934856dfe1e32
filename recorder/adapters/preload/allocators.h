/* allocators.h: the ways to allocate that do not go through malloc: the operators new and delete
 * of an allocator that has its own, and the calls of jemalloc, tcmalloc and mimalloc. */
#ifndef FLR_PRELOAD_ALLOCATORS_H
#define FLR_PRELOAD_ALLOCATORS_H

/* Gets in front of those that are loaded, and has the dumps say if some cannot be seen.
 * Context: a constructor. */
void flr_allocators_redirect(void);

#endif
