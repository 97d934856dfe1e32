#include "analyzer/analyses/history/others.h"

#include "analyzer/support/record.h"

#include <inttypes.h>

#define NOTE "Where the history had no room for a name, it counted under <others>"

void add_note_on_others(const struct capture *capture, json_object *notes)
{
    const struct history_span *history = &capture->history;
    if (history->totals_buffer_bytes != 0) {
        list_add_string(
            notes, NOTE "; FLIGHTREC_BUFFER=%" PRIu64 "M would keep the window's totals of each.",
            (uint64_t)((history->totals_buffer_bytes - 1) / FLR_MIB + 1));
    } else if (history->has_others) {
        list_add_string(notes, NOTE "; no FLIGHTREC_BUFFER is likely to hold so many names.");
    } else {
        list_add_string(notes, NOTE ".");
    }
}
