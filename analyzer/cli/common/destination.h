/* destination.h: an output file that appears whole or not at all.
 * A regular file is written beside its place and renamed into it. Standard output, a pipe or a
 * device is written directly. A file is never more readable than the inputs, even as a draft. */
#ifndef FLR_ANALYZER_CLI_COMMON_DESTINATION_H
#define FLR_ANALYZER_CLI_COMMON_DESTINATION_H

#include "analyzer/cli/common/command.h"
#include "recorder/format/output.h"

struct destination {
    const char *name; /* for messages */
    char *final_path; /* these two are NULL when it is written directly */
    struct draft *draft;
    struct flr_output output;
};

/* `path` may be "-", and must be none of the command's inputs. With no `arguments`, only the owner
 * can read the file. If the command dies before the commit, any earlier file stays as it was. */
struct destination *destination_open(const char *path, const struct arguments *arguments_or_null);

/* Lets the disk take what has been written so far, while the command goes on. */
void destination_begin_saving(struct destination *destination);

/* Flushes and frees it. `write_error` is an errno value, for bytes that bypassed `output`; or 0. */
void destination_commit(struct destination *destination, int write_error);

/* The same for several. None replaces an earlier file until all are whole. */
void destinations_commit(struct destination *const *destinations, size_t count);

#endif
