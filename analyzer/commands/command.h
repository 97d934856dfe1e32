/* command.h: the subcommands, and what they share. */
#ifndef FLR_ANALYZER_COMMANDS_COMMAND_H
#define FLR_ANALYZER_COMMANDS_COMMAND_H

#include "analyzer/analyses/summary.h"
#include "analyzer/render/render.h"

enum exit_status {
    EXIT_DONE,
    EXIT_CHECK_FAILED,
    EXIT_TROUBLE /* bad usage, nothing readable, or output that could not be written */
};

struct arguments {
    const char *input; /* "-" is standard input */
    const char *output;
    renderer *render;
    uint64_t top;
    enum grade required;
    const struct exporter *exporter;
};

enum exit_status command_check(const struct arguments *arguments);
enum exit_status command_summary(const struct arguments *arguments);
enum exit_status command_export(const struct arguments *arguments);

/* Prints one line on standard error, safe for a terminal whatever it quotes. */
void complain(const char *format, ...) PRINTF_LIKE(1);

/* Takes an event, a report or damage. Returns false to stop the reading. */
typedef bool item_sink(void *state, const struct flr_item *item);

/* Feeds a capture to `sink`, and warns of damage. Returns false, having said why, if it is refused:
 * then whatever `sink` was given is void. */
bool read_capture(const char *path, item_sink *sink, void *state);

/* For the caller to close; or NULL, having said why. */
struct summary *summarize_capture(const char *path, struct analysis_options options);

#endif
