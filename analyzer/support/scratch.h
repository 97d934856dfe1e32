/* scratch.h: files that are needed only for a while, such as the copy of a pipe. */
#ifndef FLR_ANALYZER_SUPPORT_SCRATCH_H
#define FLR_ANALYZER_SUPPORT_SCRATCH_H

#include <stdbool.h>
#include <stddef.h>

const char *temporary_folder(void); /* TMPDIR, or else /tmp */

/* A file that goes when it is closed; or -1, with errno set. */
int open_nameless_file(const char *folder);

bool write_all(int descriptor, const char *bytes, size_t size); /* or false, with errno set */

#endif
