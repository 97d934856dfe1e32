/* log_format.h: reads a printf format. The call that stores the arguments and the decoder that
 * formats them both use it, so they agree on what was stored. Context: async-signal-safe.
 *
 * A message from FLR_LOG has its format as its site's name, and its arguments as its TEXT: a word
 * for each number or `*`, and for a string its length and then its bytes, padded to a word. */
#ifndef FLR_RUNTIME_LOG_FORMAT_H
#define FLR_RUNTIME_LOG_FORMAT_H

#include "runtime/vocabulary.h"

#include <stdbool.h>

enum flr_argument {
    FLR_ARGUMENT_NONE,
    FLR_ARGUMENT_INTEGER, /* or a pointer */
    FLR_ARGUMENT_REAL,
    FLR_ARGUMENT_STRING,
    FLR_ARGUMENT_WIDE_STRING, /* stored as UTF-8 */
    FLR_ARGUMENT_ERRNO        /* %m: takes no argument, and stores errno */
};

#define FLR_NOT_GIVEN (-1)
#define FLR_FROM_ARGUMENT (-2)
#define FLR_NULL_STRING UINT32_MAX /* in place of a string's length */

struct flr_conversion {
    struct flr_text before; /* the plain text that comes first */
    char letter;
    enum flr_argument argument;
    int bits; /* of an integer: 8, 16, 32 or 64 */
    int width;
    int precision;
    bool left;
    bool zeros;
    bool alternate;
    char sign; /* '+', ' ' or 0 */
};

/* Moves `format` past its next conversion. Returns false at the end, or at a conversion that is not
 * supported; `before` is then all the rest. */
bool flr_next_conversion(struct flr_text *format, struct flr_conversion *conversion);

/* Writes up to four bytes, and returns how many. */
uint32_t flr_utf8_encode(char *to, uint32_t character);

#endif
