/* outcome.h: a dump that is written while the host may yet survive says so in its crash row. Once
 * the host is seen to die, that one word is changed in the file, and what its handler wrote goes
 * into room that was left for it. A second dump would lack whatever the handler had pushed out of
 * the window or written over. Context: async-signal-safe; one thread at a time. */
#ifndef FLR_CRASH_OUTCOME_H
#define FLR_CRASH_OUTCOME_H

#include "runtime/base/text.h"

#define FLR_CRASH_ROW_START "\"crash\":{"
#define FLR_OUTCOME_UNKNOWN "\"outcome\":\"unknown\","
#define FLR_OUTCOME_CRASHED "\"outcome\":\"crashed\","

/* For a dump in either format. If that fails, or it is no regular file, it stays as it is. */
void flr_mark_dump_as_crashed(const char *path);
void flr_mark_open_dump_as_crashed(int file);

/* Likewise: writes `text` over the last place in a closing row that begins with `mark`. */
void flr_amend_dump(const char *path, const char *mark, struct flr_text text);

#endif
