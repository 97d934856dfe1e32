/* naming.h: gives names to the rows of a capture that have only addresses.
 *   sample, sample.frame, hw.sample   get FUNCTION, and FILE and LINE where they are known
 *   a zone named MODULE+0xOFFSET      gets its function as NAME and FUNCTION, with FILE and LINE
 *   a lock's first wait or obtain     gets NAME, unless the program has named the lock
 * Invariants: no row is added, dropped or moved; only flightrec's own captures are touched; and the
 * look ahead for the modules at the end is made only once a row needs them. */
#ifndef FLR_ANALYZER_INPUT_NAMING_NAMING_H
#define FLR_ANALYZER_INPUT_NAMING_NAMING_H

#include "analyzer/input/naming/named.h"
#include "analyzer/input/readers/reader.h"
#include "analyzer/input/symbols/symbols.h"
#include "analyzer/support/tables/results.h"

#define SAMPLED_KINDS (SAMPLE_KINDS | KIND(HW_SAMPLE))
#define REQUEST_KINDS (WAIT_KINDS | OBTAIN_KINDS)

struct naming {
    struct symbols *symbols; /* borrowed */
    uint64_t kinds;          /* of the rows to name; with none, there need be no symbols */
    bool without_lines;      /* in the names of locks, so that they outlast edits to the source */
};

struct namer;

/* For one pass. The symbols forget any earlier capture's modules, and by its end have all of this
 * one's. */
struct namer *namer_new(struct naming naming, struct reader *reader);
void namer_release(struct namer *namer_or_null);

const struct flr_event *namer_name_in_full(struct namer *namer, const struct flr_event *event);

/* Takes each event that the reader gives. The result lasts until the next. */
static inline const struct flr_event *namer_name(struct namer *namer, const struct flr_event *event)
{
    uint64_t place = event->present & (FLR_BIT(FLR_FIELD_FILE) | FLR_BIT(FLR_FIELD_FUNCTION));
    bool may_need_name = FLR_BIT(event->kind) & (REQUEST_KINDS | LOCK_LIFE_KINDS | SAMPLED_KINDS) ||
                         place == FLR_BIT(FLR_FIELD_FILE) || event->extra.length > 0;
    return may_need_name ? namer_name_in_full(namer, event) : event;
}

/* Tells what went without a name, if anything did and the head has no `symbol_notes` yet. */
void add_symbol_notes(struct results *results, struct symbols *symbols);

#endif
