/* row_fast.c: the hand-tuned parser for ordinary event rows.
 * Ordinary means the six fixed keys first and in order, then known keys with plain values: no
 * spacing, escapes, null or nesting, but for a caller or a flow.
 * It never reports a fault; it only declines. */
#include "analyzer/input/readers/row.h"

#include "analyzer/input/readers/cursor.h"

#include <stdlib.h>

static inline bool take_i64(struct cursor *cursor, int64_t *value)
{
    bool negative = TAKE(cursor, "-");
    uint64_t size = 0;
    if (!take_u64(cursor, &size) || size > INT64_MAX || (negative && size == 0)) {
        return false;
    }
    *value = negative ? -(int64_t)size : (int64_t)size;
    return true;
}

/* The line is known to end in a brace, which stops the scan. */
static inline bool take_digits(struct cursor *cursor)
{
    const char *start = cursor->at;
    while (is_digit(*cursor->at)) {
        cursor->at++;
    }
    return cursor->at > start;
}

static inline bool take_f64(struct cursor *cursor, double *value)
{
    const char *start = cursor->at;
    uint64_t whole = 0;
    TAKE(cursor, "-");
    if (!take_u64(cursor, &whole) || (TAKE(cursor, ".") && !take_digits(cursor))) {
        return false;
    }
    if ((TAKE(cursor, "e-") || TAKE(cursor, "e+") || TAKE(cursor, "e")) && !take_digits(cursor)) {
        return false;
    }
    if (*cursor->at != ',' && *cursor->at != '}') {
        return false; /* strtod might read on */
    }
    char *end = NULL;
    *value = strtod(start, &end);
    return end == cursor->at; /* not so in a locale with a decimal comma */
}

/* Stops at the first byte that is not plain, which in most text is the closing quote. */
static inline void skip_plain_bytes(struct cursor *cursor)
{
    uint64_t unplain = 0;
    while ((unplain = flr_unplain_bytes(peek_word(cursor))) == 0) {
        cursor->at += sizeof unplain;
    }
    cursor->at += __builtin_ctzll(unplain) / 8;
}

/* From after an opening quote to after the closing one, if all between is plain. */
static inline bool take_word(struct cursor *cursor, struct flr_text *word)
{
    const char *start = cursor->at;
    skip_plain_bytes(cursor);
    *word = text_between(start, cursor->at);
    return TAKE(cursor, "\"");
}

static inline bool take_text(struct cursor *cursor, struct flr_text *text)
{
    if (!TAKE(cursor, "\"")) {
        return false;
    }
    const char *start = cursor->at;
    bool is_ascii = true;
    for (skip_plain_bytes(cursor); cursor->at < cursor->end && (uint8_t)*cursor->at >= 0x7F;
         skip_plain_bytes(cursor)) {
        is_ascii = false;
        cursor->at++;
    }
    *text = text_between(start, cursor->at);
    return TAKE(cursor, "\"") && (is_ascii || flr_is_utf8(*text));
}

static inline bool take_value(struct cursor *cursor, enum flr_field_type type,
                              union flr_value *value)
{
    switch (type) {
    case FLR_TYPE_U32:
    case FLR_TYPE_U64:
        return take_u64(cursor, &value->u64) && (type == FLR_TYPE_U64 || value->u64 <= UINT32_MAX);
    case FLR_TYPE_I64:
        return take_i64(cursor, &value->i64);
    case FLR_TYPE_F64:
        return take_f64(cursor, &value->f64);
    case FLR_TYPE_BOOL:
        value->u64 = 1;
        return TAKE(cursor, "true");
    case FLR_TYPE_TEXT:
        return take_text(cursor, &value->text);
    }
    return false;
}

static inline uint32_t take_kind(struct row_parser *parser, struct cursor *cursor)
{
    struct flr_text name;
    if (TAKE(cursor, "zone.begin\"")) {
        return FLR_KIND_ZONE_BEGIN;
    }
    if (TAKE(cursor, "zone.end\"")) {
        return FLR_KIND_ZONE_END;
    }
    if (!take_word(cursor, &name)) {
        return NO_NAME;
    }
    uint32_t kind = name_table_recall(&parser->kinds, name);
    if (kind == NO_NAME && name_table_find(&parser->kinds, name) != NO_NAME) {
        kind = name_table_intern(&parser->kinds, name); /* so that it is recalled next time */
    }
    return kind;
}

static inline bool take_fixed_keys(struct row_parser *parser, struct cursor *cursor)
{
    uint64_t seq = 0;

    if (!TAKE(cursor, FLR_ROW_OPENING) || !take_u64(cursor, &seq) ||
        !TAKE(cursor, ",\"kind\":\"")) {
        return false;
    }
    uint32_t kind = take_kind(parser, cursor);
    if (kind == NO_NAME) {
        return false;
    }
    struct flr_event *event = &parser->event;
    flr_event_reset(event, (enum flr_kind)kind);
    event->seq = seq;
    return TAKE(cursor, ",\"time_ns\":") && take_u64(cursor, &event->time_ns) &&
           TAKE(cursor, ",\"thread\":") && take_u64(cursor, &event->thread);
}

/* From after the key's opening quote to its value. Rows of one kind mostly have the same keys, so
 * `guess` holds what came at this point last time, and spares a look-up. */
static inline enum flr_field take_key(const struct row_parser *parser, struct cursor *cursor,
                                      uint8_t *guess)
{
    struct flr_text key = flr_fields[*guess].key;
    if (key.length > 0 && bytes_left(cursor) >= key.length + 2 &&
        flr_text_equal((struct flr_text){cursor->at, key.length}, key) &&
        memcmp(cursor->at + key.length, "\":", 2) == 0) {
        cursor->at += key.length + 2;
        return (enum flr_field)(*guess);
    }
    if (!take_word(cursor, &key) || !TAKE(cursor, ":")) {
        return FLR_FIELD_COUNT;
    }
    enum flr_field field = row_field(parser, key);
    *guess = field != FLR_FIELD_COUNT ? (uint8_t)field : 0;
    return field;
}

bool row_wide_number(struct flr_text text, enum flr_field field, uint64_t *number)
{
    struct cursor cursor = {text.bytes, text.bytes + text.length, false};
    uint64_t base = field == FLR_FIELD_CALLER ? 16 : 10;
    bool valid = (base == 10 || TAKE(&cursor, "0x")) && cursor.at < cursor.end;
    for (*number = 0; valid && cursor.at < cursor.end; cursor.at++) {
        char byte = *cursor.at;
        uint64_t digit = (uint64_t)(is_digit(byte) ? byte - '0' : byte - 'a' + 10);
        valid = (is_digit(byte) || byte >= 'a') && digit < base &&
                !__builtin_mul_overflow(*number, base, number) &&
                !__builtin_add_overflow(*number, digit, number);
    }
    return valid;
}

/* Every lock that is obtained and every flow has one of these, so they are ordinary too. */
static inline bool take_our_object(struct cursor *cursor, struct flr_event *event)
{
    enum flr_field field = TAKE(cursor, "caller\":\"") ? FLR_FIELD_CALLER : FLR_FIELD_FLOW;
    struct flr_text text;
    event->present |= FLR_BIT(field);
    return (field == FLR_FIELD_CALLER || TAKE(cursor, "flow\":\"")) && take_word(cursor, &text) &&
           row_wide_number(text, field, &event->values[field].u64) && TAKE(cursor, "}") &&
           cursor->at + 1 == cursor->end;
}

/* As one function, so that the cursor stays in registers. */
__attribute__((flatten)) bool row_parse_fast(struct row_parser *parser, struct flr_text line)
{
    struct cursor cursor = {line.bytes, line.bytes + line.length, false};
    if (line.length == 0 || cursor.end[-1] != '}' || !take_fixed_keys(parser, &cursor)) {
        return false;
    }
    uint64_t seen = 0;
    /* No key is taken twice, so the guesses cannot run out. */
    for (uint8_t *guess = parser->key_guesses[parser->event.kind]; TAKE(&cursor, ",\""); guess++) {
        if (*cursor.at == 'f' && TAKE(&cursor, "flightrec\":{\"")) {
            return take_our_object(&cursor, &parser->event);
        }
        enum flr_field field = take_key(parser, &cursor, guess);
        if (field == FLR_FIELD_COUNT || (seen & FLR_BIT(field)) != 0 ||
            !take_value(&cursor, flr_fields[field].type, &parser->event.values[field])) {
            return false;
        }
        seen |= FLR_BIT(field);
        row_mark_present(&parser->event, field);
    }
    return cursor.at + 1 == cursor.end;
}
