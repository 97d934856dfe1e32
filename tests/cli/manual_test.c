/* manual_test.c: the man pages, their installation, and docs/commands.md. */
#include "tests/cli/pages.h"

#include <stdlib.h>

#define MAN_PAGES "'" USAGE_DIR "'/man/man[17]/*"

TEST(test_man_pages_pass_mandoc_without_a_remark)
{
    skip_without("pod2man");
    skip_without("mandoc");
    shell(0, "mandoc -T lint -W style " MAN_PAGES);
    assert_string_equal(last.out, "");
}

TEST(test_man_pages_render_in_groff_without_a_warning_and_examples_can_be_copied)
{
    skip_without("pod2man");
    skip_without("groff");
    for (const struct page *page = pages; page->name != NULL; page++) {
        shell(0,
              "name=flightrec-%s; name=${name%%-flightrec}\n"
              "groff -man -ww -T utf8 -P -cbou '" USAGE_DIR "'/man/man?/$name.?",
              is_topic(page) ? "show" : page->name);
        assert_string_equal(last.err, "");
        for (const struct page_example *example = page->examples; example->line; example++) {
            assert_contains(last.out, example->line);
        }
        for (const struct page_option *option = page->options; option->name != NULL; option++) {
            char *term =
                format_string(" --%s%s%s", option->name, *option->value ? " " : "", option->value);
            assert_contains(last.out, term);
            free(term);
        }
    }
}

/* By the names among the libraries' constants, however the source puts them together. */
TEST(test_environment_page_has_just_the_variables_that_the_recorder_reads)
{
    skip_without("pod2man");
    if (!HAS_PRELOADS) {
        SKIP("the libraries of flightrec run, which read some of the variables, are not built");
    }
    shell(0,
          "for library in \"$1\"/../lib/libflightrec*.so; do readelf -p .rodata \"$library\"; done "
          "|\n"
          "  grep -oE 'FLIGHTREC_[A-Z_]+' | sort -u >read\n"
          "printf '%%s\\n' %s | sort | diff read -\n"
          "grep '^.IP' '" USAGE_DIR "'/man/man7/* | grep -oE 'FLIGHTREC_[A-Z_]+' |\n"
          "  sort | diff read -",
          page_titled("environment")->variables);
}

TEST(test_pages_and_completions_are_installed_where_man_and_the_shells_look)
{
    skip_without("pod2man");
    shell(0, "DESTDIR=\"$PWD/root\" '" CMAKE_COMMAND "' -DCMAKE_INSTALL_PREFIX=/prefix "
             "-DCOMPONENT=analyzer -P '" INSTALL_SCRIPT "'\n"
             "cd root/prefix/share; diff -r man '" USAGE_DIR "/man'\n"
             "ls man/man1/flightrec.1 man/man1/flightrec-run.1 man/man7/flightrec-environment.7\n"
             "ls bash-completion/completions/flightrec zsh/site-functions/_flightrec");
}

TEST(test_manual_lists_just_the_commands_topics_and_options_of_the_table)
{
    size_t commands = 0;
    for (const struct page *page = pages; page->name != NULL; page++) {
        if (is_topic(page)) {
            shell(0, "grep -q '`%s`' \"$2/docs/commands.md\"", page->name);
        } else if (is_command_or_topic(page)) {
            commands++;
            shell(0,
                  "flightrec %s --help | sed -n 's/^  \\(-., \\)\\?\\(--[a-z-]*\\).*/\\2/p' |"
                  " sort >table\n"
                  "grep '^| \\[\\?`flightrec %s[ `]' \"$2/docs/commands.md\" |"
                  " sed 's/-o /--output /' | grep -oe '--[a-z][a-z-]*' | sort -u | diff table -",
                  page->name, page->name);
        }
    }
    shell(0,
          "test $(grep -c '^| \\[\\?`flightrec [a-z]*[ `].* | .* | .* |$' "
          "\"$2/docs/commands.md\") = %zu",
          commands);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_man_pages_pass_mandoc_without_a_remark),
        cmocka_unit_test(
            test_man_pages_render_in_groff_without_a_warning_and_examples_can_be_copied),
        cmocka_unit_test(test_environment_page_has_just_the_variables_that_the_recorder_reads),
        cmocka_unit_test(test_pages_and_completions_are_installed_where_man_and_the_shells_look),
        cmocka_unit_test(test_manual_lists_just_the_commands_topics_and_options_of_the_table),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
