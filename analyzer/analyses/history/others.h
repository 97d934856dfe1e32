/* others.h: says that the history's totals had no room for some names, and what would give it. */
#ifndef FLR_ANALYZER_ANALYSES_HISTORY_OTHERS_H
#define FLR_ANALYZER_ANALYSES_HISTORY_OTHERS_H

#include "analyzer/replay/capture.h"

void add_note_on_others(const struct capture *capture, json_object *notes);

#endif
