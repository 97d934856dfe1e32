#include "analyzer/render/findings.h"

#include "analyzer/support/memory.h"

#include <stdlib.h>

struct findings findings_new(const char *head_kind)
{
    struct findings findings = {.head = record_new()};
    record_put_string(findings.head, "kind", head_kind);
    return findings;
}

void findings_release(struct findings *findings)
{
    json_object_put(findings->head);
    while (findings->tables != NULL) {
        struct table *table = findings->tables;
        findings->tables = table->next;
        json_object_put(table->rows);
        json_object_put(table->notes);
        free(table);
    }
}

struct table *findings_add_table(struct findings *findings, const struct table_layout *layout)
{
    struct table **last = &findings->tables;
    while (*last != NULL) {
        last = &(*last)->next;
    }
    *last = allocate_zeroed(1, sizeof **last);
    **last = (struct table){.layout = layout, .rows = list_new(), .notes = list_new()};
    return *last;
}

json_object *findings_add_notes(struct findings *findings)
{
    static const struct table_layout only_notes = {0};
    return findings_add_table(findings, &only_notes)->notes;
}

json_object *table_add_row(struct table *table)
{
    json_object *row = list_add(table->rows, record_new());
    if (table->layout->kind != NULL) {
        record_put_string(row, "kind", table->layout->kind);
    }
    return row;
}
