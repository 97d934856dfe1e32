#include "recorder/adapters/preload/interpose.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

static _Thread_local bool is_looking __attribute__((tls_model("initial-exec")));

static bool is_versioned(const char *name)
{
#ifdef __x86_64__
    return strcmp(name, "pthread_cond_wait") == 0 || strcmp(name, "pthread_cond_timedwait") == 0;
#else
    return (void)name, false;
#endif
}

void *flr_find_next(void *_Atomic *next, const char *name)
{
    if (is_looking && strcmp(name, "free") == 0) {
        return NULL;
    }
    int saved_errno = errno;
    bool was_looking = is_looking;
    is_looking = true;
    atomic_signal_fence(memory_order_seq_cst);
    /* Before glibc 2.36, dlsym gives a symbol's oldest version. See versions.map. But dlvsym passes
     * over another interposer that has no versions, as ThreadSanitizer's are. */
    void *found = dlsym(RTLD_NEXT, name);
    if (is_versioned(name) && found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5")) {
        found = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    }
    atomic_signal_fence(memory_order_seq_cst);
    is_looking = was_looking;
    atomic_store_explicit(next, found, memory_order_relaxed);
    errno = saved_errno;
    return found;
}
