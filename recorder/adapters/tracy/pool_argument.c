/* pool_argument.c: a register is taken for a name only once the kernel has said that it points at
 * readable memory. The answer is kept for each page, so a name costs one system call in all. */
#include "recorder/adapters/tracy/pool_argument.h"

#include "recorder/adapters/tracy/common.h"
#include "runtime/base/readable.h"

enum {
    SMALLEST_PAGE_BYTES = 4096,
    KNOWN_PAGES = 1024
};

static _Atomic uintptr_t readable_pages[KNOWN_PAGES];

static bool is_readable(uintptr_t address)
{
    uintptr_t page = address / SMALLEST_PAGE_BYTES;
    if (page == 0) {
        return false;
    }
    _Atomic uintptr_t *known = &readable_pages[page % KNOWN_PAGES];
    if (FLR_PEEK(known) == page) {
        return true;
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
static const char *text_at(uintptr_t address)
{
    for (uintptr_t at = address; is_readable(at);) {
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
    const char *name = text_at(first);
    /* A flag's register may have leftovers in its high half. It then points at the start of a
     * 4 GiB block, which in a large mapping is readable and most likely empty. */
    bool may_be_flag = (uint32_t)first <= 1;
    if (name && (*name || !may_be_flag)) {
        return (struct pool_argument){.name = name};
    }
    return (struct pool_argument){.name = text_at(second), .follows_secure = true};
}
