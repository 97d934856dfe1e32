/* examples_test.c: runs each example of --help and the man pages, on real dumps. */
#include "tests/cli/pages.h"

#include <stdio.h>
#include <stdlib.h>

#define OWN_REGIONS "export FLIGHTREC_REGION_DIR=\"$PWD/regions\"\n"

static int make_dumps(void **state)
{
    if (shell_setup(state) != 0) {
        return -1;
    }
    shell(0, OWN_REGIONS
          "mkdir -p regions volume/regions symbols dumps base new; ln -s \"$1/cli_server\" server\n"
          "ulimit -c 0\n"
          "for format in jsonl flight; do\n"
          "  FLIGHTREC_TAGS=version=1 FLIGHTREC_FORMAT=$format FLIGHTREC_DUMP_DIR=dumps \\\n"
          "    ./server crash || cp dumps/*.$format crash.$format\n"
          "done\n"
          "gzip -k crash.jsonl; rm game.jsonl\n"
          "for dump in game.jsonl profile.jsonl front.flight back.flight; do\n"
          "  FLIGHTREC_EXIT_DUMP=$dump ./server\n"
          "done\n"
          "FLIGHTREC_BUFFER=256K FLIGHTREC_EXIT_DUMP=long-run.jsonl ./server long\n"
          "for run in 1 2 3 4 5; do\n"
          "  FLIGHTREC_EXIT_DUMP=base/$run.flight ./server\n"
          "  FLIGHTREC_EXIT_DUMP=new/$run.flight ./server slow\n"
          "done");
    return 0;
}

/* An example may find a live process, whose pid stands for 4242, and the region of a killed one. */
static void run_example(const struct page_example *example)
{
    write_whole_file("example", example->line, strlen(example->line));
    shell(example->status, OWN_REGIONS
          "rm -f regions/*\n" START_SERVER "live=$server; exec 8>&9\n" START_SERVER
          "kill -KILL $server; wait $server 2>/dev/null || true\n"
          "status=0; bash -o pipefail -c \"$(sed s/4242/$live/ example)\" || status=$?\n"
          "exec 8>&- 9>&-; wait $live; exit $status");
}

/* The system's own libraries may have no debug information, and that is said. */
static void assert_no_complaint(void)
{
    write_whole_file("said", last.err, strlen(last.err));
    shell(0, "sed -E '\\,^flightrec: Only exported names for (/usr)?/lib,d' said");
    assert_string_equal(last.out, "");
}

TEST(test_every_example_runs_without_complaint_and_exits_as_the_table_says)
{
    for (const struct page *page = pages; page->name != NULL; page++) {
        assert_non_null(page->examples[0].line);
        for (const struct page_example *example = page->examples; example->line; example++) {
            if ((SANITIZED || !HAS_PRELOADS) && strstr(example->line, "flightrec run") != NULL) {
                continue; /* a library with a sanitizer cannot be preloaded */
            }
            printf("%s\n", example->line);
            run_example(example);
            assert_null(strstr(last.err, "ignoring"));
            /* The recorder announces its dumps, and what a machine does not let it collect. */
            if (strstr(example->line, "./server") == NULL) {
                assert_no_complaint();
            }
        }
    }
}

TEST(test_filters_in_the_examples_of_topics_leave_something_to_see)
{
    for (const struct page *page = pages; page->name != NULL; page++) {
        for (const struct page_example *example = page->examples; example->line; example++) {
            if (text_starts_with(flr_text_of(example->line), flr_text_of("flightrec show"))) {
                shell(0, "%s --format jsonl | grep -v '\"kind\":\"summary\"'", example->line);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_example_runs_without_complaint_and_exits_as_the_table_says),
        cmocka_unit_test(test_filters_in_the_examples_of_topics_leave_something_to_see),
    };
    return cmocka_run_group_tests(tests, make_dumps, shell_teardown);
}
