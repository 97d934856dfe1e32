#include "recorder/os/stay_loaded.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>

#if __GLIBC_PREREQ(2, 34)

bool flr_stay_loaded(void)
{
    static const char in_this_module;
    Dl_info info;
    struct link_map *module = NULL;
    if (dladdr1(&in_this_module, &info, (void **)&module, RTLD_DL_LINKMAP) == 0 ||
        module->l_name[0] == '\0') {
        return true; /* it is in the program itself */
    }
    /* Naming dlopen would make the linker warn of every static program. */
    union {
        void *symbol;
        void *(*call)(const char *, int);
    } open_module = {dlsym(RTLD_DEFAULT, "dlopen")};
    return open_module.symbol &&
           open_module.call(module->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

#else

/* That would take libdl, so only a link with -z nodelete helps. */
bool flr_stay_loaded(void)
{
    for (const Elf64_Dyn *entry = _DYNAMIC; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODELETE) {
            return true;
        }
    }
    return false;
}

#endif
