/* exporters.h: the kinds of file that `export` writes. */
#ifndef FLR_ANALYZER_COMMANDS_EXPORTERS_H
#define FLR_ANALYZER_COMMANDS_EXPORTERS_H

#include "recorder/format/event.h"
#include "recorder/format/output.h"

/* Errors are left in the output. */
struct exporter {
    const char *name;
    bool binary;
    void *(*open)(struct flr_output *output);
    void (*event)(void *state, const struct flr_event *event);
    void (*report)(void *state, const struct flr_report *report);
    void (*close)(void *state);
};

const struct exporter *exporter_named(const char *name); /* or NULL */

#endif
