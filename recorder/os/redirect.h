/* redirect.h: gets in front of a function of a loaded library, without exporting its name.
 * An export would be there also when the library is not. A program that probes for the name would
 * then be misled, and a plugin that brings a definition of its own would get ours.
 * Context: a constructor. These take the loader's lock. */
#ifndef FLR_OS_REDIRECT_H
#define FLR_OS_REDIRECT_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct flr_definition {
    Elf64_Sym *symbol; /* NULL if no module exports the name */
    struct dl_phdr_info module;
    bool comes_first; /* the loader searches its module before this library */
};

/* In the first module that exports the name. Unlike dlsym, it leaves no error for dlerror, and
 * does not take the stub of an executable that uses the function's address for the function. */
struct flr_definition flr_find_definition(const char *name);

/* NULL if there is no such function. */
static inline void *flr_address_of(struct flr_definition definition)
{
    return definition.symbol ? (void *)(definition.module.dlpi_addr + definition.symbol->st_value)
                             : NULL;
}

struct flr_redirection {
    const char *name;
    void *replacement;
    void *_Atomic *original; /* set before any call can reach the replacement */
};

/* Changes the library's symbol, for all that is bound from now on, and the references that are
 * bound already. Returns 0 or an errno value. */
int flr_redirect(struct flr_definition definition, struct flr_redirection redirection);

/* The first definition of each, which may be a preloaded library's that passes the call on. Stops
 * at the first that fails. */
bool flr_redirect_all(const struct flr_redirection *redirections, size_t count);

/* The same, but none unless each is the C library's. Another library may have a function of its own
 * by such a name, with other parameters. */
bool flr_redirect_c_library(const struct flr_redirection *redirections, size_t count);

struct flr_change {
    void *word;
    uint64_t value;
};

/* Changes words of one loaded module, also where that is read-only. Returns 0 or an errno value. */
int flr_overwrite(const struct flr_change *changes, size_t count);

#endif
