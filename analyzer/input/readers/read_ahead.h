/* read_ahead.h: takes a source's items on a thread of its own, while the caller works on earlier
 * ones. The caller gets the same items in the same order, and gives up where the source did. */
#ifndef FLR_ANALYZER_INPUT_READERS_READ_AHEAD_H
#define FLR_ANALYZER_INPUT_READERS_READ_AHEAD_H

#include "analyzer/input/readers/batch.h"

struct read_ahead;

/* The source must never wait for more input, since the thread could then not be stopped.
 * NULL if there is no thread to be had. */
struct read_ahead *read_ahead_start(item_source *next, void *state, struct lasting_bytes lasting);

/* Not called again after END. */
struct flr_item read_ahead_next(struct read_ahead *ahead);

/* Lets the caller use the source's state, until it next runs out of items. Either takes NULL. */
void read_ahead_pause(struct read_ahead *ahead);
void read_ahead_stop(struct read_ahead *ahead);

#endif
