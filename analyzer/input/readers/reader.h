/* reader.h: yields the rows of a capture, whatever form it is stored in.
 * A row's text is valid UTF-8, `extra` is valid JSON, and a report keeps the format's rules. */
#ifndef FLR_ANALYZER_INPUT_READERS_READER_H
#define FLR_ANALYZER_INPUT_READERS_READER_H

#include "analyzer/input/readers/stream.h"
#include "recorder/format/decode/decoder.h"

struct reader;

/* The descriptors stay the caller's. All that is read also goes to `copy`, unless it is NO_COPY. */
struct reader *reader_open(int descriptor, int copy);

/* Before the first item: the work on logs that may be saved, as for flr_decoder_omit. */
void reader_omit(struct reader *reader, unsigned omissions);

/* What an item points to lasts until the next call. After REFUSED, drop whatever came before.
 * It is not called again after END. A long file is read ahead, on another thread. */
struct flr_item reader_next(struct reader *reader);

typedef void extra_taker(void *state, struct flr_text extra);

/* Offers the `extra` of each app.info row to come that has this key, and perhaps of others. It may
 * follow an event, whose text it voids, and changes nothing that reader_next will give. A pipe is
 * read to its end for this. Returns false if TMPDIR could not take that. */
bool reader_look_ahead(struct reader *reader, const char *key, extra_taker *take, void *state);

/* How much of the descriptor has been read; 0 for a form that is not read in order. */
uint64_t reader_bytes_taken(const struct reader *reader);

/* Once a row has been read from a live region: the .flight image that it came from. Else NULL. */
const void *reader_snapshot(const struct reader *reader, size_t *size);

void reader_close(struct reader *reader);

#endif
