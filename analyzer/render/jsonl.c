#include "analyzer/render/render.h"

json_object *records_for_programs(const struct findings *findings)
{
    json_object *records = list_new();
    list_add(records, json_object_get(findings->head));
    for (const struct table *table = findings->tables; table != NULL; table = table->next) {
        size_t count = table->layout->kind != NULL ? json_object_array_length(table->rows) : 0;
        for (size_t i = 0; i < count; i++) {
            list_add(records, json_object_get(json_object_array_get_idx(table->rows, i)));
        }
    }
    return records;
}

void render_jsonl(FILE *out, const struct findings *findings)
{
    json_object *records = records_for_programs(findings);
    for (size_t i = 0; i < json_object_array_length(records); i++) {
        fprintf(out, "%s\n", value_to_json(json_object_array_get_idx(records, i)));
    }
    json_object_put(records);
}
