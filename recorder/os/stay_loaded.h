/* stay_loaded.h: linked into a plugin, the recorder must outlast dlclose as the shared library
 * does. The host's handlers and calls may lead to it, and liburcu runs a destructor when a thread
 * ends. Context: a constructor. By the time of a destructor it would be too late to ask. */
#ifndef FLR_OS_STAY_LOADED_H
#define FLR_OS_STAY_LOADED_H

#include <stdbool.h>

/* Returns whether this code is sure never to be unmapped. */
bool flr_stay_loaded(void);

#endif
