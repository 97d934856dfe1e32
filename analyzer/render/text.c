/* text.c: aligned tables with units, for a person at a terminal.
 * A column with nothing in it is left out, and so is a table with no rows or notes. */
#include "analyzer/render/printable.h"
#include "analyzer/render/render.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"

#include <stdlib.h>

#define WIDEST_INNER_COLUMN 60 /* the last column pushes nothing aside, so it has no limit */
#define COLUMN_SPACING 2

/* The cells of one column, with the heading first. */
struct column_cells {
    char **cells;
    size_t width;
    bool right_aligned;
};

static char *spell_text(json_object *value, json_object *line)
{
    char *text =
        printable(json_object_is_type(value, json_type_string) ? value_as_text(value)
                                                               : text_of(value_to_json(value)),
                  "");
    if (line == NULL) {
        return text;
    }
    char *with_line = format_string("%s:%s", text, value_to_json(line));
    free(text);
    return with_line;
}

static char *spell_cell(json_object *row, const struct column *column)
{
    json_object *value = json_object_object_get(row, column->key);
    uint64_t number = 0;
    if (value == NULL || column->unit == UNIT_FLAG) {
        return format_string("%s", json_object_get_boolean(value) ? "yes" : "");
    }
    if (column->unit == UNIT_COUNT && value_as_u64(value, &number)) {
        return format_string("%s", spell_count(number).text);
    }
    if (column->unit == UNIT_NANOSECONDS && value_as_u64(value, &number)) {
        return format_string("%s", spell_duration(number).text);
    }
    return spell_text(value,
                      column->unit == UNIT_SOURCE ? record_get(row, "line", json_type_int) : NULL);
}

static void free_cells(char **cells, size_t lines)
{
    for (size_t line = 0; line < lines; line++) {
        free(cells[line]);
    }
    free(cells);
}

/* Returns NULL if no row has anything for this column. */
static char **spell_column(const struct table *table, const struct column *column, size_t lines)
{
    char **cells = allocate_zeroed(lines, sizeof *cells);
    cells[0] = format_string("%s", column->heading);
    bool used = false;
    for (size_t line = 1; line < lines; line++) {
        cells[line] = spell_cell(json_object_array_get_idx(table->rows, line - 1), column);
        used |= cells[line][0] != '\0';
    }
    if (!used) {
        free_cells(cells, lines);
        return NULL;
    }
    return cells;
}

static void measure(struct column_cells *column, size_t lines, bool last)
{
    for (size_t line = 0; line < lines; line++) {
        if (!last) {
            printable_shorten(column->cells[line], WIDEST_INNER_COLUMN);
        }
        size_t width = printable_width(column->cells[line]);
        column->width = width > column->width ? width : column->width;
    }
}

static void print_line(FILE *out, const struct column_cells *columns, size_t count, size_t line)
{
    size_t owed = 0; /* spaces are written only once something follows them */
    for (size_t i = 0; i < count; i++) {
        const char *cell = columns[i].cells[line];
        size_t padding = columns[i].width - printable_width(cell);
        owed += COLUMN_SPACING + (columns[i].right_aligned ? padding : 0);
        if (cell[0] != '\0') {
            fprintf(out, "%*s%s", (int)owed, "", cell);
            owed = 0;
        }
        owed += columns[i].right_aligned ? 0 : padding;
    }
    fputc('\n', out);
}

static void print_rows(FILE *out, const struct table *table, size_t shown)
{
    size_t lines = shown + 1;
    struct column_cells *columns = NULL;
    size_t capacity = 0;
    size_t count = 0;
    bool has_headings = false;
    for (const struct column *column = table->layout->columns; column->key != NULL; column++) {
        char **cells = spell_column(table, column, lines);
        if (cells != NULL) {
            columns = array_reserve(columns, &capacity, count + 1, sizeof *columns);
            columns[count++] = (struct column_cells){cells, 0, column->unit >= UNIT_ID};
            has_headings |= column->heading[0] != '\0';
        }
    }
    for (size_t i = 0; i < count; i++) {
        measure(&columns[i], lines, i + 1 == count);
    }
    for (size_t line = has_headings ? 0 : 1; line < lines; line++) {
        print_line(out, columns, count, line);
    }
    for (size_t i = 0; i < count; i++) {
        free_cells(columns[i].cells, lines);
    }
    free(columns);
}

static void print_table(FILE *out, const struct table *table)
{
    size_t rows = json_object_array_length(table->rows);
    if (rows > 0) {
        size_t most = table->layout->most_shown;
        size_t shown = most > 0 && most < rows ? most : rows;
        uint64_t total = table->total_rows > rows ? table->total_rows : rows;
        fputs(table->layout->title, out);
        if (shown < total) {
            fprintf(out, " (%s of %s)", spell_count(shown).text, spell_count(total).text);
        }
        fputc('\n', out);
        print_rows(out, table, shown);
    }
    for (size_t i = 0; i < json_object_array_length(table->notes); i++) {
        char *note = spell_text(json_object_array_get_idx(table->notes, i), NULL);
        fprintf(out, "%s%s\n", rows > 0 ? "  " : "", note);
        free(note);
    }
}

void render_text(FILE *out, const struct findings *findings)
{
    const char *separator = "";
    for (const struct table *table = findings->tables; table != NULL; table = table->next) {
        if (json_object_array_length(table->rows) + json_object_array_length(table->notes) > 0) {
            fputs(separator, out);
            print_table(out, table);
            separator = "\n";
        }
    }
}
