/* log_text.h: formats a message of FLR_LOG as printf would in the C locale.
 * Context: async-signal-safe; format and arguments are untrusted. */
#ifndef FLR_TEXT_LOG_TEXT_H
#define FLR_TEXT_LOG_TEXT_H

#include "recorder/text/bytes.h"

/* Packs the words of a message's arguments, which are mostly small. Needs a quarter more room. */
void flr_put_log_arguments(struct flr_bytes *bytes, struct flr_text words);

/* Takes arguments packed so. Returns false if the text is cut, for lack of room or of arguments. */
bool flr_put_log_text(struct flr_bytes *bytes, struct flr_text format, struct flr_text arguments);

#endif
