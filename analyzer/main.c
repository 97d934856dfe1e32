/* main.c: the command line of `flightrec`. */
#include "analyzer/commands/command.h"
#include "analyzer/commands/exporters.h"
#include "analyzer/support/memory.h"
#include "analyzer/support/numbers.h"

#include <errno.h>
#include <getopt.h>
#include <locale.h>
#include <signal.h>

#define DEFAULT_TOP 20

static const char help[] =
    "Usage: flightrec COMMAND FILE [OPTIONS]\n"
    "\n"
    "Commands:\n"
    "  summary FILE   The grade, why the dump was made, open zones, and where the time went\n"
    "  check FILE     The grade and the ledger; fails if the grade is too low\n"
    "  export FILE    Write the capture in another form\n"
    "\n"
    "FILE is JSONL, a .flight file or a region file: plain, gzip or zstd; - is standard input.\n"
    "\n"
    "Options:\n"
    "  --format FORMAT    summary, check: text (default), jsonl or csv\n"
    "  --top N            summary: most rows of each table (default 20), or all\n"
    "  --require GRADE    check: complete, window (default), lossy, damaged or unverified\n"
    "  --to KIND          export: jsonl or flight\n"
    "  -o, --output OUT   export: where to write; - is standard output\n"
    "  -h, --help         Show this help\n"
    "  --version          Show the version\n"
    "\n"
    "Exit status: 0 done, 1 the check failed, 2 bad usage, or nothing could be read or written.\n";

/* What getopt returns for each. OPTION_WORD is its code for an argument that is no option. */
enum option_code {
    OPTION_WORD = 1,
    OPTION_HELP = 'h',
    OPTION_OUTPUT = 'o',
    OPTION_FORMAT = 'F',
    OPTION_TOP = 'N',
    OPTION_REQUIRE = 'R',
    OPTION_TO = 'T',
    OPTION_VERSION = 'V'
};

static const struct option options[] = {
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"top", required_argument, NULL, OPTION_TOP},
    {"require", required_argument, NULL, OPTION_REQUIRE},
    {"to", required_argument, NULL, OPTION_TO},
    {"output", required_argument, NULL, OPTION_OUTPUT},
    {"help", no_argument, NULL, OPTION_HELP},
    {"version", no_argument, NULL, OPTION_VERSION},
    {0},
};

struct command {
    const char *name;
    enum exit_status (*run)(const struct arguments *arguments);
    char optional[8]; /* option codes */
    char required[8];
};

static const struct command commands[] = {
    {"summary", command_summary, {OPTION_FORMAT, OPTION_TOP}, {0}},
    {"check", command_check, {OPTION_FORMAT, OPTION_REQUIRE}, {0}},
    {"export", command_export, {0}, {OPTION_TO, OPTION_OUTPUT}},
};

struct command_line {
    const struct command *command;
    struct arguments arguments;
    bool given[128]; /* by option code */
};

static renderer *renderer_named(const char *name)
{
    return !strcmp(name, "text")    ? render_text
           : !strcmp(name, "jsonl") ? render_jsonl
           : !strcmp(name, "csv")   ? render_csv
                                    : NULL;
}

static enum grade grade_named(const char *name)
{
    enum grade grade = 0;
    while (grade < GRADE_COUNT && strcmp(name, grade_names[grade]) != 0) {
        grade++;
    }
    return grade;
}

static bool expect(bool valid, const char *option, const char *expected, const char *value)
{
    if (!valid) {
        complain("%s takes %s, not '%s'", option, expected, value);
    }
    return valid;
}

static bool take_value(struct arguments *arguments, int code, const char *value)
{
    switch (code) {
    case OPTION_FORMAT:
        arguments->render = renderer_named(value);
        return expect(arguments->render != NULL, "--format", "text, jsonl or csv", value);
    case OPTION_TOP:
        arguments->top = UINT64_MAX;
        return expect(!strcmp(value, "all") || parse_u64(value, &arguments->top), "--top",
                      "a number of rows or all", value);
    case OPTION_REQUIRE:
        arguments->required = grade_named(value);
        return expect(arguments->required != GRADE_COUNT, "--require",
                      "complete, window, lossy, damaged or unverified", value);
    case OPTION_TO:
        arguments->exporter = exporter_named(value);
        return expect(arguments->exporter != NULL, "--to", "jsonl or flight", value);
    case OPTION_OUTPUT:
        arguments->output = value;
        return expect(value[0] != '\0', "--output", "a path or -", value);
    default:
        return true;
    }
}

static bool take_word(struct command_line *line, const char *word)
{
    if (line->command != NULL) {
        if (line->arguments.input != NULL) {
            complain("%s takes one file, but '%s' is a second", line->command->name, word);
            return false;
        }
        line->arguments.input = word;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(word, commands[i].name) == 0) {
            line->command = &commands[i];
            return true;
        }
    }
    if (strcmp(word, "help") == 0) {
        line->given[OPTION_HELP] = true;
        return true;
    }
    complain("unknown command '%s'; see flightrec --help", word);
    return false;
}

static bool parse(struct command_line *line, int argc, char **argv)
{
    for (;;) {
        const char *argument = argv[optind];
        /* The dash keeps the arguments in order; the colon leaves the messages to us. */
        int code = getopt_long(argc, argv, "-:ho:", options, NULL);
        if (code == -1) {
            break;
        }
        if (code == '?' || code == ':') {
            complain("%s '%s'; see flightrec --help",
                     code == '?' ? "unknown option" : "a value must follow", argument);
            return false;
        }
        line->given[code] = true;
        if (!(code == OPTION_WORD ? take_word(line, optarg)
                                  : take_value(&line->arguments, code, optarg))) {
            return false;
        }
    }
    while (optind < argc) { /* after -- */
        if (!take_word(line, argv[optind++])) {
            return false;
        }
    }
    return true;
}

static bool is_complete(const struct command_line *line)
{
    const struct command *command = line->command;
    if (line->arguments.input == NULL) {
        complain("%s needs a file, or - for standard input", command->name);
        return false;
    }
    for (const struct option *option = options; option->name != NULL; option++) {
        bool given = line->given[option->val];
        bool required = strchr(command->required, option->val) != NULL;
        if (given != required && strchr(command->optional, option->val) == NULL) {
            complain("%s %s --%s; see flightrec --help", command->name,
                     required ? "needs" : "does not take", option->name);
            return false;
        }
    }
    return true;
}

static enum exit_status run(int argc, char **argv)
{
    struct command_line line = {
        .arguments = {.render = render_text, .top = DEFAULT_TOP, .required = GRADE_WINDOW}};
    if (!parse(&line, argc, argv)) {
        return EXIT_TROUBLE;
    }
    if (line.given[OPTION_HELP] || line.given[OPTION_VERSION]) {
        fputs(line.given[OPTION_HELP] ? help : "flightrec " FLR_VERSION "\n", stdout);
        return EXIT_DONE;
    }
    if (line.command == NULL) {
        fputs(help, stderr);
        return EXIT_TROUBLE;
    }
    return is_complete(&line) ? line.command->run(&line.arguments) : EXIT_TROUBLE;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the widths of characters; output is always UTF-8 */
    signal(SIGXFSZ, SIG_IGN);       /* a file size limit is then a write error like any other */
    enum exit_status status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("standard output: cannot write: %s", strerror(errno));
        return EXIT_TROUBLE;
    }
    return (int)status;
}
