/* event.h: the rows of a capture, as every reader yields them and every writer takes them.
 * Text is borrowed: it lasts until the reader that gave it is asked for the next row. */
#ifndef FLR_FORMAT_EVENT_H
#define FLR_FORMAT_EVENT_H

#include "recorder/format/usual_fields.h"

#include <stdbool.h>
#include <string.h>

#define FLR_FORMAT_VERSION 2
/* For printf, with a file's version and ours. */
#define FLR_TOO_NEW "format version %lu needs a newer flightrec; this one reads up to version %d"
#define FLR_COLLECTED_MEMBER "\"collected\":true"
#define FLR_EVENT_SCHEMA "tracy.event/v0"
#define FLR_ROW_OPENING "{\"schema\":\"" FLR_EVENT_SCHEMA "\",\"v\":0,\"seq\":"
#define FLR_REPORT_SCHEMA "tracy.flight/v0"

enum flr_loss {
    FLR_LOSS_EVICTED, /* the buffer wrapped */
    FLR_LOSS_EXPIRED, /* older than the window */
    FLR_LOSS_OVERRUN, /* a track lapped the drainer */
    FLR_LOSS_REFUSED, /* no track, or recorded from inside another event */
    FLR_LOSS_CORRUPT, /* in bytes that failed their checksum; written only when not zero */
    FLR_LOSS_COUNT
};

extern const char *const flr_loss_names[FLR_LOSS_COUNT];

/* Events of one thread that are missing just before a row: `flightrec.gap`. */
struct flr_gap {
    uint64_t count;    /* 0: no gap */
    uint64_t thread;   /* 0: threads that had no track */
    uint64_t since_ns; /* they happened between this time and the row's */
    enum flr_loss cause;
};

/* The fields that a row has under `flightrec`. */
#define FLR_OUR_FIELDS (FLR_BIT(FLR_FIELD_ID) - FLR_BIT(FLR_FIELD_CUT))

struct flr_event {
    enum flr_kind kind;
    bool carried;   /* from before the window, kept because it is still true */
    bool uncertain; /* carried, but its end may have been lost */
    bool history;   /* carried, but kept as one of the rare or slow: its neighbours are missing */
    uint64_t seq;
    uint64_t time_ns;
    uint64_t thread;
    struct flr_gap gap;
    struct flr_text extra; /* other members of the `flightrec` object: JSON, without the braces */
    uint64_t present;      /* the fields that have a value; the others hold garbage */
    union flr_value values[FLR_FIELD_COUNT];
};

/* The counters of the flight report, in written order. */
#define FLR_REPORT_COUNTERS(X) \
    X(capacity_bytes)          \
    X(retained_bytes)          \
    X(event_capacity_bytes)    \
    X(writer_capacity_bytes)   \
    X(observed_events)         \
    X(stored_events)           \
    X(retained_events)         \
    X(overwritten_events)      \
    X(dropped_events)          \
    X(oversized_events)        \
    X(partial_event_bytes)

/* The numbers in the report's `flightrec` object that stand beside `lost`. */
#define FLR_LEDGER_COUNTERS(X) \
    X(lost_before_window)      \
    X(window_start_ns)         \
    X(window_end_ns)           \
    X(buffer_bytes)

#define FLR_COUNTER_MEMBER(name) uint64_t name;

struct flr_report {
    bool stop_when_full; /* `policy`; else overwrite_oldest */
    bool full;           /* `state`; else accepting */
    bool discarding_oversized_event;
    FLR_REPORT_COUNTERS(FLR_COUNTER_MEMBER)

    bool has_ledger; /* the row has a `flightrec` object, which the rest describes */
    uint64_t lost[FLR_LOSS_COUNT];
    FLR_LEDGER_COUNTERS(FLR_COUNTER_MEMBER)
    struct flr_text damage; /* not empty: the rows came from a damaged source, and this says how */
    struct flr_text extra;  /* as in an event */
};

/* Makes `event` an event with no fields. Cheaper than zeroing it. */
static inline void flr_event_reset(struct flr_event *event, enum flr_kind kind)
{
    event->kind = kind;
    event->carried = event->uncertain = event->history = false;
    event->seq = event->time_ns = event->thread = 0;
    event->gap = (struct flr_gap){0};
    event->extra = (struct flr_text){"", 0};
    event->present = 0;
}

FLR_SPECIALIZED bool flr_event_has(const struct flr_event *event, enum flr_field field)
{
    return (event->present & FLR_BIT(field)) != 0;
}

/* Whether it is a message of FLR_LOG that has not been formatted yet. */
FLR_SPECIALIZED bool flr_is_log(const struct flr_event *event)
{
    return event->kind == FLR_KIND_MESSAGE &&
           event->present & (FLR_BIT(FLR_FIELD_SITE) | FLR_BIT(FLR_FIELD_NAME));
}

/* Whether it is a row of flr_flow. */
static inline bool flr_is_flow(const struct flr_event *event)
{
    return event->kind == FLR_KIND_APP_INFO && flr_event_has(event, FLR_FIELD_FLOW);
}

/* Whether a collector saw it, so that it is not the program's doing. Carried rows do not say. */
static inline bool flr_is_collected(const struct flr_event *event)
{
    return event->extra.length == sizeof FLR_COLLECTED_MEMBER - 1 &&
           memcmp(event->extra.bytes, FLR_COLLECTED_MEMBER, event->extra.length) == 0;
}

/* The names of the app.info rows that mark where a collector's switches are missing. Their
 * `value_i64` is for how many nanoseconds more. */
#define FLR_LOST_SWITCHES "flightrec.lost.switches"
#define FLR_SKIPPED_SWITCHES "flightrec.skipped.switches"

/* By members. A copy of the whole would keep the event in memory, and its load of the length with
 * the padding would wait for the length's store. */
FLR_SPECIALIZED struct flr_text flr_text_in(const union flr_value *value)
{
    return (struct flr_text){value->text.bytes, value->text.length};
}

/* An absent number reads as 0, and absent text as empty. */
FLR_SPECIALIZED uint64_t flr_event_u64(const struct flr_event *event, enum flr_field field)
{
    return flr_event_has(event, field) ? event->values[field].u64 : 0;
}

FLR_SPECIALIZED struct flr_text flr_event_text(const struct flr_event *event, enum flr_field field)
{
    return flr_event_has(event, field) ? flr_text_in(&event->values[field])
                                       : (struct flr_text){"", 0};
}

static inline void flr_event_set_u64(struct flr_event *event, enum flr_field field, uint64_t value)
{
    event->present |= FLR_BIT(field);
    event->values[field].u64 = value;
}

FLR_SPECIALIZED void flr_event_set_text(struct flr_event *event, enum flr_field field,
                                        struct flr_text text)
{
    event->present |= FLR_BIT(field);
    event->values[field].text = text;
}

#endif
