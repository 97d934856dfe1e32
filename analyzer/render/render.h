/* render.h: the output formats. The caller checks the stream for errors. */
#ifndef FLR_ANALYZER_RENDER_RENDER_H
#define FLR_ANALYZER_RENDER_RENDER_H

#include "analyzer/render/findings.h"

#include <stdio.h>

typedef void renderer(FILE *out, const struct findings *findings);

renderer render_text;
renderer render_jsonl;
renderer render_csv;

/* The records that programs get, in order, as a list for the caller to put. */
json_object *records_for_programs(const struct findings *findings);

#endif
