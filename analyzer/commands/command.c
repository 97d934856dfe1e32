#include "analyzer/commands/command.h"

#include "analyzer/render/printable.h"

#include <stdio.h>
#include <stdlib.h>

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

void refuse_option(const struct arguments *arguments, const char *name)
{
    complain("%s%s%s does not take --%s; see flightrec --help", arguments->command,
             arguments->topic != NULL ? " " : "", arguments->topic != NULL ? arguments->topic : "",
             name);
}
