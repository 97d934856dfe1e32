/* findings.h: what analyses yield and renderers take. */
#ifndef FLR_ANALYZER_RENDER_FINDINGS_H
#define FLR_ANALYZER_RENDER_FINDINGS_H

#include "analyzer/support/record.h"

enum unit {
    UNIT_TEXT,
    UNIT_SOURCE, /* a file, shown with the row's `line` */
    UNIT_FLAG,   /* "yes" or nothing */
    UNIT_ID,
    UNIT_COUNT,
    UNIT_NANOSECONDS
};

struct column {
    const char *key; /* NULL ends a list of columns */
    const char *heading;
    enum unit unit;
};

/* Programs get every key of every row. People get the chosen columns, and the notes. */
struct table_layout {
    const char *kind; /* NULL: programs get the rows inside the head record, or not at all */
    const char *title;
    const struct column *columns;
    size_t most_shown; /* to people; 0 for all */
};

struct table {
    const struct table_layout *layout;
    json_object *rows;
    uint64_t total_rows; /* if rows were left out: how many there were */
    json_object *notes;  /* sentences */
    struct table *next;
};

struct findings {
    json_object *head; /* the first record for programs; people do not see it */
    struct table *tables;
};

struct findings findings_new(const char *head_kind);
void findings_release(struct findings *findings);

struct table *findings_add_table(struct findings *findings, const struct table_layout *layout);

/* Returns the list of notes of a new table that has nothing else. */
json_object *findings_add_notes(struct findings *findings);

json_object *table_add_row(struct table *table);

#endif
