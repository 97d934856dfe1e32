/* pages.h: the table of usage, as the tests need it. Lists of words are divided by spaces, what is
 * absent is empty, and arrays end with zeros. */
#ifndef FLR_TESTS_CLI_PAGES_H
#define FLR_TESTS_CLI_PAGES_H

#include "tests/analyzer/shell.h"
#include "tests/support/testing.h"

struct page_option {
    const char *name;
    const char *value;
    const char *one_of;
    const char *list_of;
};

struct page_example {
    const char *line;
    int status;
};

struct page {
    const char *name;
    const char *title;
    const char *operand;
    const char *topics;
    const char *variables;
    const struct page_option *options;
    const struct page_example *examples;
};

extern struct page pages[];

static inline bool is_topic(const struct page *page)
{
    return strcmp(page->name, page->title) != 0;
}

static inline bool is_command_or_topic(const struct page *page)
{
    return page->options[0].name != NULL;
}

static inline const struct page *page_titled(const char *title)
{
    const struct page *page = pages;
    while (page->name != NULL && strcmp(page->title, title) != 0) {
        page++;
    }
    assert_non_null(page->name);
    return page;
}

/* For a script: starts cli_server as $server, which records until the script closes descriptor 9
 * or ends. */
#define START_SERVER                             \
    "rm -f hold ready; mkfifo hold ready\n"      \
    "cli_server wait <hold >ready & server=$!\n" \
    "exec 9>hold; read -r _ <ready\n"

#endif
