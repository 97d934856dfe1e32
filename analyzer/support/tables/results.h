/* results.h: what analyses yield and renderers take. */
#ifndef FLR_ANALYZER_SUPPORT_TABLES_RESULTS_H
#define FLR_ANALYZER_SUPPORT_TABLES_RESULTS_H

#include "analyzer/support/record.h"
#include "analyzer/support/tables/flat_rows.h"

/* From UNIT_ID on they are numbers. From UNIT_COUNT on they are amounts, ranked largest first. */
enum unit {
    UNIT_TEXT,
    UNIT_SOURCE,   /* a file, shown with the row's `line` */
    UNIT_BRANCH,   /* text, indented by the row's `depth` */
    UNIT_THE_REST, /* every member that has no column */
    UNIT_FLAG,     /* "yes" or nothing */
    UNIT_ID,
    UNIT_ADDRESS,
    UNIT_TIME,
    UNIT_COUNT,
    UNIT_NANOSECONDS,
    UNIT_BYTES,
    UNIT_MEASURE, /* any number, in the row's `unit` */
    UNIT_PERCENT
};

struct column {
    const char *key;     /* NULL ends a list of columns; `a.b` is `b` in the object `a` */
    const char *heading; /* NULL: not shown, but rows can be sorted by it */
    enum unit unit;
};

/* Programs get every key of every row. People get the chosen columns, and the notes. */
struct table_layout {
    const char *kind; /* NULL: programs get the rows inside the head record, or not at all */
    const char *schema;
    bool beyond_summary; /* the format's summary has no such rows, so there only people get them */
    const char *title;
    const char *keys;             /* of a listing: each that a row can have, divided by spaces */
    const struct column *columns; /* NULL: people get no rows, and the notes under the title */

    /* Keys, each after + for ascending or - for descending; ties stay as added. With NULL, the
     * user can neither sort nor cut the table. */
    const char *order;
    uint64_t usual_top;   /* the cut when the user gives none; 0 for no cut */
    size_t most_shown;    /* to people; 0 for all */
    const char *idle_key; /* a summary spares people the last rows, in which this is 0 */
};

/* The user's wishes for the tables that have an order. */
struct ranking {
    char *sort; /* a column, perhaps after + or -; or NULL */
    bool has_top;
    uint64_t top;
};

enum tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_DOUBTFUL,
    TONE_BAD
};

struct table {
    const struct table_layout *layout;
    bool for_programs;
    char *order; /* the user's, then the layout's; NULL once the rows are to stay as they are */
    uint64_t top;
    json_object *rows;
    struct flat_rows listed; /* a listing's latest, which are not yet written out or among those */
    uint64_t rows_left_out;
    uint64_t least_kept; /* by the latest cut, if its first term is a whole number that descends */
    json_object *every_key; /* of a listing: a record with each key that a row can have */
    json_object *notes;     /* sentences */
    enum tone tone;         /* of the first note */
    bool joined;            /* to the table before it, with no empty line */
    bool wraps;             /* its notes, to fit a screen; but not a command, which starts with $ */
    struct table *next;
};

struct results {
    json_object *head; /* the first record for programs; people do not see it */
    bool one_topic;
    const struct ranking *ranking;
    uint64_t origin_ns; /* people see times as counted from this */
    struct table *tables;
};

void results_release(struct results *results);

/* A table that is not among the results, for the caller to release. */
struct table *table_new(const struct results *results, const struct table_layout *layout);
void table_release(struct table *table);

struct table *results_add_table(struct results *results, const struct table_layout *layout);
struct table *results_add_notes(struct results *results); /* a table that has nothing else */

void results_move_last(struct results *results, struct table *table);

/* The row is to be filled before the next is added, which may drop those that miss the cut. So a
 * table's memory follows its cut, however many rows it is offered. */
json_object *table_add_row(struct table *table);

/* Spares making a row that would be cut whatever it held; that row is then counted as left out. */
static inline bool table_admits_next_row(struct table *table)
{
    bool full = table->top != UINT64_MAX && table->order[0] == '\0' &&
                json_object_array_length(table->rows) + table->listed.count >= table->top;
    table->rows_left_out += full;
    return !full;
}

/* The same for a row that would have this number under `key`. */
static inline bool table_admits_number(struct table *table, const char *key, uint64_t number)
{
    size_t length = strlen(key);
    bool is_cut = number < table->least_kept && strncmp(table->order + 1, key, length) == 0 &&
                  table->order[1 + length] == ' ';
    table->rows_left_out += is_cut;
    return !is_cut;
}

static inline uint64_t table_total_rows(const struct table *table)
{
    return json_object_array_length(table->rows) + table->rows_left_out;
}

#endif
