/* word_rows.h: a process's last words, as closing rows.
 * Context: async-signal-safe; the region is untrusted. They use the snapshot's workspace. */
#ifndef FLR_SNAPSHOT_WORD_ROWS_H
#define FLR_SNAPSHOT_WORD_ROWS_H

#include "recorder/snapshot/snapshot.h"

/* Those that the region holds. */
void flr_note_last_words(struct flr_snapshot *snapshot, const struct flr_region *region);

/* The lines at the end of stderr's file, from `first_offset` on, that follow those of the region:
 * what was written by raw system calls, or by another process. */
void flr_note_stderr_file(struct flr_snapshot *snapshot, const struct flr_region *region, int file,
                          uint64_t first_offset);

/* A row with an empty list, padded so that lines can be written into the finished file. */
#define FLR_ROOM_FOR_LATER_LINES "\"later_stderr\":[ "
void flr_note_room_for_later_lines(struct flr_snapshot *snapshot);

/* What to write over that room: the first lines from after `since_ns`, as many as fit. It is empty
 * if there are none. They begin with the first of `thread`, if it has one, so that what others log
 * while the dump is written leaves room for its handler's report. `workspace` is as large as a
 * snapshot's, and holds the result. */
struct flr_text flr_later_lines(const struct flr_region *region, uint64_t since_ns, uint32_t thread,
                                void *workspace);

#endif
