/* strict_json.h: json-c, held to the JSON standard.
 * By itself json-c takes NaN, control characters and malformed UTF-8, clamps an integer that
 * overflows and keeps the last of two equal keys. Here such an integer becomes a double, and the
 * rest are faults. */
#ifndef FLR_ANALYZER_SUPPORT_STRICT_JSON_H
#define FLR_ANALYZER_SUPPORT_STRICT_JSON_H

#include "analyzer/support/record.h"

#define JSON_MOST_DEPTH 64

struct json_document {
    json_object *root; /* an object; NULL if there is a fault */
    const char *fault; /* static */
    char *minified;    /* the text without its spacing, terminated */
};

struct json_document json_document_parse(struct flr_text text);
void json_document_release(struct json_document *document);

/* json-c's strict mode, for syntax alone, with the same result in each of its versions. Newer ones
 * also refuse an integer past 64 bits and a control character in a string, and 0.18 takes every
 * byte from 0x80 up for one. Returns NULL with the error in `tokener`. */
json_object *json_parse_checking_syntax(json_tokener *tokener, struct flr_text text);

/* Given the start of a key in `minified`, finds the comma or brace after that key's value. */
const char *json_member_end(const char *key);

/* Given the start of a key in `minified`, finds the start of its value. */
const char *json_member_value(const char *key);

/* The `extra` of an event or report as an object for the caller to put, or NULL if malformed. */
json_object *parse_extra(struct flr_text extra);

#endif
