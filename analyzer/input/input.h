/* input.h: the one way in which a capture is read, by every command and by the library.
 * It comes from a path, a descriptor or memory, in any form that readers/ knows. A pass gives its
 * rows as typed events, with names for addresses, and tells of damage and progress on the way.
 * Each function may give up. Whatever a sink was given is then void, and input_close cleans up. */
#ifndef FLR_ANALYZER_INPUT_INPUT_H
#define FLR_ANALYZER_INPUT_INPUT_H

#include "analyzer/include/flightrec_analyzer.h"
#include "analyzer/input/naming/naming.h"
#include "analyzer/input/readers/reader.h"

#include <sys/types.h>

struct input {
    const char *path;  /* or NULL */
    const void *bytes; /* or NULL */
    size_t size;
    int descriptor;  /* the caller's if it has neither of those; else ours, or -1 */
    bool may_reread; /* set it before the first pass, which then copies a pipe or a live region */

    int copy;    /* or NO_COPY */
    off_t start; /* of the capture, in the copy or else the descriptor */
    bool was_read;
    bool told_of_damage;
    struct reader *reader; /* these two during a pass */
    struct namer *namer;
};

/* Nothing is opened yet. A path or bytes must outlast the input. */
struct input input_of_path(const char *path);
struct input input_of_argument(const char *word); /* a path, "-", or one that has a stand-in */
struct input input_of_descriptor(int descriptor);
struct input input_of_bytes(const void *bytes, size_t size);

/* A capture in memory that a word of the command line stands for, as a process id does. */
struct stand_in {
    const char *word;
    const void *bytes;
    size_t size;
};

/* For the command alone, since it holds for the whole process. The list is borrowed. */
void input_set_stand_ins(const struct stand_in *list, size_t count);
const struct stand_in *input_stand_in(const char *word); /* or NULL */

struct listener {
    flr_damage_callback *on_damage; /* either may be NULL */
    void *damage_user;
    flr_progress_callback *on_progress;
    void *progress_user;
};

struct pass {
    /* Takes an event, a report or damage. Returns false to stop the pass. */
    bool (*sink)(void *state, const struct flr_item *item);
    void *state;
    struct naming naming; /* all zero for none */

    struct listener listener; /* it hears of damage once: in the first pass that is no survey */
    bool is_survey;
    unsigned omissions; /* as for reader_omit */
};

/* Reads from the first row. If a pipe is to be read again, its first pass must not be stopped. */
void input_read(struct input *input, struct pass pass);

/* A descriptor at the start of the capture. It stays the input's. */
int input_rewind(struct input *input);

bool input_is_a_file(struct input *input); /* as opposed to a pipe or the like */

/* Closes what the next pass can open again, so that there may be thousands of inputs. */
void input_suspend(struct input *input);

void input_close(struct input *input);

#endif
