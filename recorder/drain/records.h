/* records.h: reads the records of a track, as laid out in track.h. They are untrusted. */
#ifndef FLR_DRAIN_RECORDS_H
#define FLR_DRAIN_RECORDS_H

#include "recorder/format/event.h"

#include <stddef.h>

/* The words of the record at `words`, or 0 if no writer would have stored it. */
size_t flr_record_words(const uint64_t *words, size_t count);

/* Sets an event's kind and fields. `size` is from flr_record_words. False if it holds no event. */
bool flr_record_read(const uint64_t *record, size_t size, struct flr_event *event);

#endif
