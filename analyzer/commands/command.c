#include "analyzer/commands/command.h"

#include "analyzer/readers/reader.h"
#include "analyzer/render/printable.h"
#include "analyzer/support/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_WARNINGS 10

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = format_string_list(format, arguments);
    va_end(arguments);
    char *safe = printable(text_of(message), "");
    fprintf(stderr, "flightrec: %s\n", safe);
    free(safe);
    free(message);
}

static bool feed(struct reader *reader, const char *name, item_sink *sink, void *state)
{
    uint64_t problems = 0;
    for (;;) {
        struct flr_item item = reader_next(reader);
        if (item.type == FLR_ITEM_REFUSED) {
            complain("%s: %s", name, item.problem);
            return false;
        }
        if (item.type == FLR_ITEM_DAMAGE && ++problems <= MOST_WARNINGS) {
            complain("%s: %s", name, item.problem);
        }
        if (item.type == FLR_ITEM_END || !sink(state, &item)) {
            break;
        }
    }
    if (problems > MOST_WARNINGS) {
        uint64_t more = problems - MOST_WARNINGS;
        complain("%s: and %s more problem%s", name, spell_count(more).text, plural(more));
    }
    return true;
}

bool read_capture(const char *path, item_sink *sink, void *state)
{
    bool standard_input = strcmp(path, "-") == 0;
    int descriptor = standard_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        complain("%s: cannot open: %s", path, strerror(errno));
        return false;
    }
    struct reader *reader = reader_open(descriptor);
    bool accepted = feed(reader, standard_input ? "standard input" : path, sink, state);
    reader_close(reader);
    if (!standard_input) {
        close(descriptor);
    }
    return accepted;
}

static bool add_to_summary(void *summary, const struct flr_item *item)
{
    summary_add(summary, item);
    return true;
}

struct summary *summarize_capture(const char *path, struct analysis_options options)
{
    struct summary *summary = summary_open(options);
    if (!read_capture(path, add_to_summary, summary)) {
        summary_close(summary);
        return NULL;
    }
    return summary;
}
