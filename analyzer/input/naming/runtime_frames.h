/* runtime_frames.h: the one rule for which frames are the program's own. The others say how a bug
 * or a wait surfaced, and vary from host to host. A place is a record as symbols_describe gives. */
#ifndef FLR_ANALYZER_INPUT_NAMING_RUNTIME_FRAMES_H
#define FLR_ANALYZER_INPUT_NAMING_RUNTIME_FRAMES_H

#include "analyzer/support/record.h"

/* `patterns` are a shell's, divided by spaces, and each under 32 bytes. */
bool matches_any(const char *name_or_null, const char *patterns);

bool is_python_library(const char *path_or_null); /* the standard one, or an installed package */
bool is_runtime_module(const char *path_or_null);

/* Whether it is in a language's runtime or standard library, or in flightrec. It may be NULL. */
bool is_runtime_place(json_object *place);

/* The index of the innermost place of the program's own in a backtrace, or else its length. It
 * passes over the runtime, code in no module, and the helpers through which a program ends itself,
 * such as an assertion's or a logger's. */
size_t first_own_place(json_object *places);

#endif
