/* expand.h: turns an event as it was recorded into a row as the format has it.
 * Context: async-signal-safe. */
#ifndef FLR_FORMAT_DECODE_EXPAND_H
#define FLR_FORMAT_DECODE_EXPAND_H

#include "recorder/format/decode/flight_writer.h"
#include "runtime/tracks/site_table.h"

struct flr_expander {
    const struct flr_site_table *table; /* NULL, or where to find a site that was not given */
    bool lacks_sites;                   /* an event named a site that was not given */
    bool skips_log_text;                /* logs get an empty text */
    bool leaves_logs_raw;               /* see FLR_OMIT_LOG_FORMATTING */
    uint8_t site_states[FLR_MAX_SITES];

    struct flr_site_content sites[FLR_MAX_SITES];
    uint8_t log_text[FLR_MAX_TEXT_BYTES + 1];
    uint8_t repaired_text[3 * FLR_ROW_TEXT_BYTES];
};

void flr_expander_init(struct flr_expander *expander);

/* The site's text must outlive the expander. */
void flr_expander_add_site(struct flr_expander *expander, uint32_t id,
                           const struct flr_site_content *site);

void flr_expand_in_full(struct flr_expander *expander, struct flr_event *event);

/* Fills in the site, formats a log message, adds what a kind implies, and repairs the text. Text
 * that it makes lasts until the next call. */
static inline void flr_expand_event(struct flr_expander *expander, struct flr_event *event)
{
    uint64_t implying_kinds = KIND(PLOT) | KIND(THREAD_CONTEXT) | KIND(THREAD_PID);
    if (event->present & (FLR_TEXT_FIELDS | FLR_BIT(FLR_FIELD_SITE) | FLR_BIT(FLR_FIELD_FLOW)) ||
        FLR_BIT(event->kind) & implying_kinds) {
        flr_expand_in_full(expander, event);
    }
}

/* Makes the text of `fields` valid UTF-8, so that every format shows the same names. */
void flr_repair_text(struct flr_expander *expander, struct flr_event *event, uint64_t fields);

#endif
