/* record.h: records are json-c objects, which keep their keys in order. These build and read them.
 * Text must be valid UTF-8, as all text from a reader is. */
#ifndef FLR_ANALYZER_SUPPORT_RECORD_H
#define FLR_ANALYZER_SUPPORT_RECORD_H

#include "analyzer/support/text.h"

#include <json.h>

json_object *record_new(void);

/* Takes over the reference to `value`, and returns it. NULL is JSON's null. */
json_object *record_put(json_object *record, const char *key, json_object *value);
void record_put_u64(json_object *record, const char *key, uint64_t value);
void record_put_i64(json_object *record, const char *key, int64_t value);
void record_put_f64(json_object *record, const char *key, double value); /* null unless finite */
void record_put_nonzero(json_object *record, const char *key, uint64_t value);
void record_put_bool(json_object *record, const char *key, bool value);
void record_put_text(json_object *record, const char *key, struct flr_text value);
void record_put_string(json_object *record, const char *key, const char *value_or_null);

/* Shares the members of `from` with `record`. A key that both have keeps its place. */
void record_merge(json_object *record, json_object *from);

/* Puts the keys of `record`, and of every object inside it, in bytewise order. */
void record_sort_keys(json_object *record);

/* NULL, or false, unless `record` is an object with a member of that key and type. */
json_object *record_get(json_object *record, const char *key, json_type type);
const char *record_get_string(json_object *record, const char *key);
bool record_get_u64(json_object *record, const char *key, uint64_t *value);

/* The value that keys joined by dots lead to, or NULL. It allocates nothing. */
json_object *record_at_path(json_object *record, struct flr_text path);

bool value_as_u64(json_object *value, uint64_t *number);
struct flr_text value_as_text(json_object *string);

json_object *list_new(void);
json_object *list_add(json_object *list, json_object *value); /* as record_put */
void list_add_string(json_object *list, const char *format, ...) PRINTF_LIKE(2);

/* Minified JSON, which lasts as long as `value` is left alone. */
const char *value_to_json(json_object *value);

#endif
