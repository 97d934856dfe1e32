#include "analyzer/support/strict_json.h"

#include "analyzer/support/memory.h"
#include "analyzer/support/text.h"

#include <json_visit.h>
#include <stdlib.h>

static const char cut_short[] = "the row is cut short";

/* One pass over the tokens, which checks their spelling and copies them. json-c judges the rest. */
struct scan {
    const char *at;
    const char *end;
    char *out;
    size_t members;
    bool string_held_nul;
};

static const char *scan_string(struct scan *scan)
{
    const char *start = scan->at++;
    scan->string_held_nul = false;
    while (scan->at < scan->end && *scan->at != '"') {
        if ((uint8_t)*scan->at < ' ') {
            return "a string holds a raw control character";
        }
        if (*scan->at == '\\' && scan->at + 1 < scan->end) {
            scan->at++;
            scan->string_held_nul |=
                text_starts_with(text_between(scan->at, scan->end), flr_text_of("u0000"));
        }
        scan->at++;
    }
    if (scan->at == scan->end) {
        return cut_short;
    }
    scan->at++;
    scan->out = mempcpy(scan->out, start, (size_t)(scan->at - start));
    return flr_is_utf8(text_between(start, scan->at)) ? NULL : "a string is not valid UTF-8";
}

static bool skip_digits(const char **at)
{
    size_t count = strspn(*at, "0123456789");
    *at += count;
    return count > 0;
}

static bool is_number(const char *word)
{
    const char *at = word + (*word == '-');
    if (*at == '0') {
        at++;
    } else if (!skip_digits(&at)) {
        return false;
    }
    if (*at == '.') {
        at++;
        if (!skip_digits(&at)) {
            return false;
        }
    }
    if (is_one_of(*at, "eE")) {
        at += is_one_of(at[1], "+-") ? 2 : 1;
        if (!skip_digits(&at)) {
            return false;
        }
    }
    return *at == '\0';
}

/* Whether json-c would change the value of this number by holding it as a 64-bit integer. */
static bool needs_double(const char *number)
{
    if (strpbrk(number, ".eE") != NULL) {
        return false;
    }
    const char *limit = *number == '-' ? "-9223372036854775808" : "18446744073709551615";
    size_t length = strlen(number);
    return length > strlen(limit) || (length == strlen(limit) && strcmp(number, limit) > 0) ||
           strcmp(number, "-0") == 0;
}

/* A number or a literal. It runs to the next mark, so that `1 2` cannot be copied as `12`. */
static const char *scan_word(struct scan *scan)
{
    const char *start = scan->at;
    while (scan->at < scan->end && !is_one_of(*scan->at, "{}[]:,\"")) {
        scan->at++;
    }
    if (scan->at == scan->end) {
        return "it is not valid JSON, or is cut short";
    }
    size_t length = (size_t)(scan->at - start);
    while (is_one_of(start[length - 1], " \t\r\n")) {
        length--;
    }
    char *word = scan->out;
    scan->out = mempcpy(word, start, length);
    *scan->out = '\0';
    bool literal = !strcmp(word, "true") || !strcmp(word, "false") || !strcmp(word, "null");
    if (strlen(word) != length || !(literal || is_number(word))) {
        return "a value is not valid JSON";
    }
    if (!literal && needs_double(word)) {
        scan->out = stpcpy(scan->out, ".0");
    }
    return NULL;
}

static const char *scan_tokens(struct scan *scan)
{
    const char *fault = NULL;
    while (fault == NULL && scan->at < scan->end) {
        if (*scan->at == '"') {
            fault = scan_string(scan);
        } else if (*scan->at == ':' && scan->string_held_nul) {
            fault = "a key holds NUL"; /* json-c would read it as a shorter key */
        } else if (is_one_of(*scan->at, "{}[]:,")) {
            scan->members += *scan->at == ':';
            *scan->out++ = *scan->at++;
        } else if (is_one_of(*scan->at, " \t\r\n")) {
            scan->at++;
        } else {
            fault = scan_word(scan);
        }
    }
    *scan->out = '\0';
    return fault;
}

/* NOLINTBEGIN(readability-non-const-parameter): json-c sets the signature. */
static int count_member(json_object *value, int flags, json_object *parent, const char *key,
                        size_t *index, void *count)
{
    (void)value, (void)parent, (void)index;
    *(size_t *)count += key != NULL && flags != JSON_C_VISIT_SECOND;
    return JSON_C_VISIT_RETURN_CONTINUE;
}
/* NOLINTEND(readability-non-const-parameter) */

static json_object *parse_with(json_tokener *tokener, int flags, struct flr_text text)
{
    json_tokener_reset(tokener);
    json_tokener_set_flags(tokener, flags);
    return json_tokener_parse_ex(tokener, text.bytes, (int)text.length);
}

/* A copy with the same syntax, in printable ASCII and with no integer that overflows. */
static struct flr_text simplified(struct flr_text text)
{
    enum {
        SAFE_DIGITS = 18
    };
    char *copy = allocate_zeroed((size_t)text.length + 1, 1);
    char *out = copy;
    size_t digits = 0;
    for (uint32_t at = 0; at < text.length; at++) {
        uint8_t byte = (uint8_t)text.bytes[at];
        digits = byte >= '0' && byte <= '9' ? digits + 1 : 0;
        if (digits <= SAFE_DIGITS) {
            *out++ = (char)(byte >= 0x80 ? '?' : byte < ' ' ? ' ' : byte);
        }
    }
    return text_between(copy, out);
}

json_object *json_parse_checking_syntax(json_tokener *tokener, struct flr_text text)
{
    json_object *value = parse_with(tokener, JSON_TOKENER_STRICT, text);
    if (value != NULL) {
        return value;
    }
    struct flr_text simple = simplified(text);
    json_object *sound = parse_with(tokener, JSON_TOKENER_STRICT, simple);
    text_free(simple);
    if (sound == NULL) {
        return NULL;
    }
    json_object_put(sound);
    return parse_with(tokener, 0, text);
}

_Static_assert(JSON_MOST_DEPTH == 64, "a message below gives the number");

static const char *build_tree(struct json_document *document, size_t length, size_t members,
                              int most_depth)
{
    json_tokener *tokener = allocated(json_tokener_new_ex(most_depth));
    document->root = json_parse_checking_syntax(
        tokener, (struct flr_text){document->minified, (uint32_t)length});
    enum json_tokener_error error = json_tokener_get_error(tokener);
    json_tokener_free(tokener);
    if (document->root == NULL) {
        return error == json_tokener_continue      ? cut_short
               : error == json_tokener_error_depth ? "it is nested more than 64 levels deep"
                                                   : "it is not valid JSON";
    }
    size_t kept = 0;
    json_c_visit(document->root, 0, count_member, &kept);
    return kept == members ? NULL : "a key is repeated";
}

static struct json_document parse_to_depth(struct flr_text text, int most_depth)
{
    if (text.length == 0 || text.bytes[0] != '{') {
        return (struct json_document){.fault = "it is not a JSON object"};
    }
    /* A word at most doubles, as -0 does. */
    struct json_document document = {.minified = allocate_zeroed((size_t)text.length + 1, 2)};
    struct scan scan = {
        .at = text.bytes, .end = text.bytes + text.length, .out = document.minified};
    document.fault = scan_tokens(&scan);
    if (document.fault == NULL) {
        document.fault =
            build_tree(&document, (size_t)(scan.out - document.minified), scan.members, most_depth);
    }
    if (document.fault != NULL) {
        json_object_put(document.root);
        document.root = NULL;
    }
    return document;
}

struct json_document json_document_parse(struct flr_text text)
{
    return parse_to_depth(text, JSON_MOST_DEPTH);
}

void json_document_release(struct json_document *document)
{
    json_object_put(document->root);
    free(document->minified);
    *document = (struct json_document){0};
}

static const char *after_string(const char *quote)
{
    const char *at = quote + 1;
    while (*at != '"') {
        at += *at == '\\' ? 2 : 1;
    }
    return at + 1;
}

const char *json_member_value(const char *key)
{
    return after_string(key) + 1;
}

const char *json_member_end(const char *key)
{
    const char *at = key;
    for (int depth = 0; depth > 0 || (*at != ',' && *at != '}');) {
        depth += is_one_of(*at, "{[") - is_one_of(*at, "}]");
        at = *at == '"' ? after_string(at) : at + 1;
    }
    return at;
}

json_object *parse_extra(struct flr_text extra)
{
    char *braced = allocate_zeroed((size_t)extra.length + 2, 1);
    braced[0] = '{';
    if (extra.length > 0) {
        memcpy(braced + 1, extra.bytes, extra.length);
    }
    braced[extra.length + 1] = '}';
    /* The row around it takes a level. */
    struct json_document document =
        parse_to_depth((struct flr_text){braced, extra.length + 2}, JSON_MOST_DEPTH - 1);
    json_object *members = json_object_get(document.root);
    json_document_release(&document);
    free(braced);
    return members;
}
