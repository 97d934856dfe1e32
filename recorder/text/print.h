/* print.h: numbers and text for people and for JSON, without stdio.
 * Context: async-signal-safe. */
#ifndef FLR_TEXT_PRINT_H
#define FLR_TEXT_PRINT_H

#include "recorder/text/bytes.h"

#include <stdarg.h>

void flr_put_u64(struct flr_bytes *bytes, uint64_t value);
void flr_put_i64(struct flr_bytes *bytes, int64_t value);

/* As printf, for %s, %.*s, %%, and %d, %u and %x with an optional 0-width and `l` or `z`. */
void flr_print(struct flr_bytes *bytes, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void flr_print_list(struct flr_bytes *bytes, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Unlike flr_put, keeps the start of what does not fit: a cut message beats none. */
void flr_put_most(struct flr_bytes *bytes, const char *text, size_t length);

/* As strerror, in English. */
const char *flr_error_text(int error);

/* Ends the text with a NUL, in place of its last byte if need be, and returns it. */
const char *flr_bytes_string(struct flr_bytes *bytes);

/* The control characters, Unicode's line and paragraph separators, and its Bidi_Control set. */
bool flr_steers_terminal(uint32_t code_point);

/* A quoted JSON string of at most `limit` bytes between the quotes. Bytes that are not UTF-8 become
 * U+FFFD, and what steers a terminal is escaped. Returns false if the text had to be cut, which is
 * done at a character. */
bool flr_put_json_text(struct flr_bytes *bytes, struct flr_text text, size_t limit);

/* Copies JSON that has no spacing but blanks, with those same two changes to its strings: up to
 * six times its length. */
void flr_put_printable_json(struct flr_bytes *bytes, struct flr_text json);

/* `,"key":"text"`, with the text cut at 8 KiB. */
void flr_put_json_member(struct flr_bytes *bytes, const char *key, const char *text);

/* `,"key":number`, which is at most INT64_MAX, as the format demands. */
void flr_put_json_number(struct flr_bytes *bytes, const char *key, uint64_t number);

/* The same, but it leaves the member out if it is 0. */
void flr_put_json_nonzero(struct flr_bytes *bytes, const char *key, uint64_t number);

/* Reads lower-case hex digits, as /proc writes them, and moves past them. */
uint64_t flr_take_hex(const char **at);

bool flr_is_utf8(struct flr_text text);

/* The length of the character that `text`, which is not empty, starts with. If that is invalid, it
 * is 0, and the code point is the first byte. */
uint32_t flr_utf8_decode(struct flr_text text, uint32_t *code_point);

/* Copies text, with U+FFFD for each byte that is not UTF-8: up to three times its length. */
void flr_put_utf8(struct flr_bytes *bytes, struct flr_text text);

#endif
