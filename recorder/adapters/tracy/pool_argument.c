/* pool_argument.c: a register is taken for a name only if it points at readable memory.
 * The kernel is asked, and its answer is kept for each page, so a name mostly costs one system call
 * in all. A prepared thread may not ask, and relies on Tracy's rule that a name is never NULL. */
#include "recorder/adapters/tracy/pool_argument.h"

#include "recorder/adapters/tracy/common.h"
#include "runtime/base/readable.h"

#include <dlfcn.h>

enum {
    SMALLEST_PAGE_BYTES = 4096,
    KNOWN_PAGES = 1024
};

/* What a register holds, as far as the values of the arguments tell. */
enum guess {
    NAME,
    NAME_OR_LEFTOVER, /* it follows a 0, which is 0.13's `secure` or a NULL name of 0.14's */
    FLAG
};

static _Atomic uintptr_t readable_pages[KNOWN_PAGES];

/* Takes no lock and makes no system call. */
static bool is_in_loaded_module(uintptr_t address)
{
#if __GLIBC_PREREQ(2, 35)
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0;
#else
    (void)address;
    return false;
#endif
}

static bool is_readable(uintptr_t address, enum guess guess)
{
    uintptr_t page = address / SMALLEST_PAGE_BYTES;
    if (page == 0) {
        return false;
    }
    /* A page may have been unmapped since, unless the caller is passing a name in it right now. */
    _Atomic uintptr_t *known = &readable_pages[page % KNOWN_PAGES];
    if (FLR_PEEK(known) == page && (guess == NAME || is_in_loaded_module(address))) {
        return true;
    }
    if (!flr_may_call_kernel_()) {
        return guess != FLAG;
    }
    int saved_errno = errno;
    bool readable = flr_kernel_can_read(address);
    errno = saved_errno;
    if (readable) {
        FLR_POKE(known, page);
    }
    return readable;
}

/* The text at an address, or NULL unless it is readable as far as the recorder will read it. */
static const char *text_at(uintptr_t address, enum guess guess)
{
    for (uintptr_t at = address; is_readable(at, guess);) {
        size_t in_page = SMALLEST_PAGE_BYTES - at % SMALLEST_PAGE_BYTES;
        if (strnlen((const char *)at, in_page) < in_page ||
            at + in_page - address > FLR_MAX_TEXT_BYTES) {
            return (const char *)address;
        }
        at += in_page;
    }
    return NULL;
}

struct pool_argument flr_tracy_pool_argument(uintptr_t first, uintptr_t second)
{
    /* A flag's register may have leftovers in its high half. It then points at the edge of a
     * 4 GiB block, which in a large mapping is readable and most likely empty. */
    bool may_be_flag = (uint32_t)first <= 1 || (uint32_t)first == UINT32_MAX;
    const char *name = text_at(first, may_be_flag ? FLAG : NAME);
    if (name && (*name || !may_be_flag)) {
        return (struct pool_argument){.name = name};
    }
    return (struct pool_argument){.name = text_at(second, first == 0 ? NAME_OR_LEFTOVER : NAME),
                                  .follows_secure = true};
}
