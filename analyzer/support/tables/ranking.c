#include "analyzer/support/tables/ranking.h"

#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"

#include <stdlib.h>

#define MOST_TERMS 6

struct ranked_row {
    json_object *row;
    size_t position;
    struct member values[MOST_TERMS];
};

struct terms {
    size_t count;
    struct flr_text paths[MOST_TERMS];
    bool descending[MOST_TERMS];
};

static bool has_sign(const char *choice)
{
    return choice[0] == '+' || choice[0] == '-';
}

static bool answers_to(const struct column *column, const char *word)
{
    size_t length = strlen(word);
    return (column->heading != NULL && strcmp(column->heading, word) == 0) ||
           (strncmp(column->key, word, length) == 0 &&
            (column->key[length] == '\0' || strcmp(column->key + length, "_ns") == 0));
}

const struct column *column_chosen(const struct table_layout *layout, const char *choice)
{
    for (const struct column *column = layout->columns; column->key != NULL; column++) {
        if (column->unit != UNIT_THE_REST && answers_to(column, choice + has_sign(choice))) {
            return column;
        }
    }
    return NULL;
}

char *order_with_choice(const struct table_layout *layout, const char *choice_or_null)
{
    const struct column *column =
        choice_or_null != NULL ? column_chosen(layout, choice_or_null) : NULL;
    if (column == NULL) {
        return format_string("%s", layout->order);
    }
    bool descending = has_sign(choice_or_null)
                          ? choice_or_null[0] == '-'
                          : column->unit >= UNIT_COUNT || column->unit == UNIT_FLAG;
    const char *sign = descending ? "-" : "+";
    return column->unit == UNIT_SOURCE
               ? format_string("%s%s %sline %s", sign, column->key, sign, layout->order)
               : format_string("%s%s %s", sign, column->key, layout->order);
}

static int compare_values(const struct member *a, const struct member *b)
{
    if (a->type == MEMBER_WHOLE && b->type == MEMBER_WHOLE) {
        return compare_u64(a->whole, b->whole);
    }
    if (a->type == MEMBER_TEXT && b->type == MEMBER_TEXT) {
        return text_compare(a->text, b->text);
    }
    double real_a = member_as_real(a);
    double real_b = member_as_real(b);
    return (real_a > real_b) - (real_a < real_b);
}

static int compare_rows(const void *first, const void *second, void *state)
{
    const struct ranked_row *a = first;
    const struct ranked_row *b = second;
    const struct terms *terms = state;
    for (size_t i = 0; i < terms->count; i++) {
        const struct member *ours = &a->values[i];
        const struct member *theirs = &b->values[i];
        int order = member_is_null(ours) - member_is_null(theirs);
        if (!member_is_null(ours) && !member_is_null(theirs)) {
            order =
                terms->descending[i] ? compare_values(theirs, ours) : compare_values(ours, theirs);
        }
        if (order != 0) {
            return order;
        }
    }
    return compare_u64(a->position, b->position);
}

static struct terms terms_of(const char *order)
{
    struct terms terms = {0};
    for (struct flr_text term; terms.count < MOST_TERMS && take_listed_word(&order, &term);) {
        terms.paths[terms.count] = (struct flr_text){term.bytes + 1, term.length - 1};
        terms.descending[terms.count++] = term.bytes[0] == '-';
    }
    return terms;
}

/* It has a reference to the row. */
static struct ranked_row ranked_row_at(const struct table *table, const struct terms *terms,
                                       size_t position)
{
    struct ranked_row ranked = {
        .row = json_object_get(json_object_array_get_idx(table->rows, position)),
        .position = position};
    for (size_t i = 0; i < terms->count; i++) {
        ranked.values[i] = member_of_value(record_at_path(ranked.row, terms->paths[i]));
    }
    return ranked;
}

void table_rank(struct table *table)
{
    if (table->order == NULL) {
        return;
    }
    size_t count = json_object_array_length(table->rows);
    struct ranked_row *ranked = allocate_zeroed(count, sizeof *ranked);
    struct terms terms = terms_of(table->order);
    for (size_t i = 0; i < count; i++) {
        ranked[i] = ranked_row_at(table, &terms, i);
    }
    qsort_r(ranked, count, sizeof *ranked, compare_rows, &terms);

    /* In place, since the head record may share the list. Nothing here allocates. */
    for (size_t i = 0; i < count; i++) {
        json_object_array_put_idx(table->rows, i, ranked[i].row);
    }
    if (count > table->top) {
        const struct member *last = table->top > 0 ? ranked[table->top - 1].values : NULL;
        bool sets_a_bar = last != NULL && terms.descending[0] && last->type == MEMBER_WHOLE;
        table->least_kept = sets_a_bar ? last->whole : 0;
        json_object_array_del_idx(table->rows, table->top, count - table->top);
        table->rows_left_out += count - table->top;
    }
    free(ranked);
}

static bool ranks_before(const struct member *row, const struct ranked_row *other,
                         struct terms *terms)
{
    struct ranked_row ranked = {.position = SIZE_MAX};
    for (size_t i = 0; i < terms->count; i++) {
        const struct member *value = member_at_path(row, terms->paths[i]);
        ranked.values[i] = value != NULL ? *value : member_of_value(NULL);
    }
    return compare_rows(&ranked, other, terms) < 0;
}

/* Once there has been a cut, a row that does not beat the last to make it needs no record. */
void table_take_listed(struct table *table)
{
    if (table->listed.count == 0) {
        return;
    }
    struct terms terms = terms_of(table->order);
    bool was_cut = terms.count > 0 && table->rows_left_out > 0 && table->top > 0;
    struct ranked_row last =
        was_cut ? ranked_row_at(table, &terms, table->top - 1) : (struct ranked_row){0};
    const struct member *row = table->listed.members.items;
    for (size_t i = 0; i < table->listed.count; i++, row = member_after(row)) {
        if (!was_cut || ranks_before(row, &last, &terms)) {
            member_merge_into(table_add_row(table), row);
        } else {
            table->rows_left_out++;
        }
    }
    json_object_put(last.row);
    flat_rows_clear(&table->listed);
}
