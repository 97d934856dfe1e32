/* rows.c: reads an analyzer's tables. An flr_row is a record. Nothing here allocates. */
#include "analyzer/library/handle.h"

const flr_row *flr_analyzer_head(const flr_analyzer *analyzer)
{
    return analyzer->stage == STAGE_FED ? (const flr_row *)analyzer->fold.findings.head : NULL;
}

/* With a NULL name, goes by the index. */
static const struct table *find_table(const flr_analyzer *analyzer, const char *name, size_t index)
{
    const struct table *table =
        analyzer->stage == STAGE_FED ? analyzer->fold.findings.tables : NULL;
    for (; table != NULL; table = table->next) {
        if (table->for_programs &&
            (name != NULL ? strcmp(name, table->layout->kind) == 0 : index-- == 0)) {
            break;
        }
    }
    return table;
}

const char *flr_analyzer_table_name(const flr_analyzer *analyzer, size_t index)
{
    const struct table *table = find_table(analyzer, NULL, index);
    return table != NULL ? table->layout->kind : NULL;
}

size_t flr_analyzer_row_count(const flr_analyzer *analyzer, const char *table)
{
    const struct table *found = find_table(analyzer, table, SIZE_MAX);
    return found != NULL ? json_object_array_length(found->rows) : 0;
}

const flr_row *flr_analyzer_row(const flr_analyzer *analyzer, const char *table, size_t index)
{
    const struct table *found = find_table(analyzer, table, SIZE_MAX);
    return found != NULL ? (const flr_row *)json_object_array_get_idx(found->rows, index) : NULL;
}

static json_object *value_at(const flr_row *row, const char *key)
{
    return record_at_path((json_object *)row, text_of(key));
}

bool flr_row_u64(const flr_row *row, const char *key, uint64_t *value)
{
    return value_as_u64(value_at(row, key), value);
}

bool flr_row_i64(const flr_row *row, const char *key, int64_t *value)
{
    json_object *found = value_at(row, key);
    bool fits =
        json_object_is_type(found, json_type_int) && json_object_get_uint64(found) <= INT64_MAX;
    if (fits) {
        *value = json_object_get_int64(found);
    }
    return fits;
}

bool flr_row_f64(const flr_row *row, const char *key, double *value)
{
    json_object *found = value_at(row, key);
    bool is_number =
        json_object_is_type(found, json_type_double) || json_object_is_type(found, json_type_int);
    if (is_number) {
        *value = json_object_get_double(found);
    }
    return is_number;
}

bool flr_row_bool(const flr_row *row, const char *key, bool *value)
{
    json_object *found = value_at(row, key);
    bool is_boolean = json_object_is_type(found, json_type_boolean);
    if (is_boolean) {
        *value = json_object_get_boolean(found);
    }
    return is_boolean;
}

const char *flr_row_text(const flr_row *row, const char *key, size_t *length_or_null)
{
    json_object *found = value_at(row, key);
    if (!json_object_is_type(found, json_type_string)) {
        return NULL;
    }
    struct flr_text text = value_as_text(found);
    if (length_or_null != NULL) {
        *length_or_null = text.length;
    }
    return text.bytes;
}

const char *flr_row_key(const flr_row *row, size_t index)
{
    if (row != NULL) {
        json_object_iter member;
        json_object_object_foreachC ((json_object *)row, member) {
            if (index-- == 0) {
                return member.key;
            }
        }
    }
    return NULL;
}
