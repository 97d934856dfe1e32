/* Each command reads a capture alike, wherever it comes from and however many passes it takes. */
#include "tests/analyzer/shell.h"

static const char *const commands[] = {
    "summary",
    "show zones --last 20ms",
    "show outliers --name tick",
    "export --to jsonl -o -",
    "export --to jsonl --last 20ms -o -",
    "export --to folded --table samples --last 1s -o -",
    "compare game.jsonl --format csv",
};

TEST(test_file_standard_input_and_pipes_give_one_result_and_tell_of_damage_once)
{
    shell(0, "sed '30i not a row' game.jsonl >torn; { echo junk; cat torn; } >after_junk");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        shell(0,
              "try() {\n"
              "  flightrec %s \"$1\" 2>said | grep -v ^run, >got\n"
              "  test -s got; test $(grep -c 'line 30' said) = 1\n"
              "}\n"
              "try torn; mv got expected\n"
              "try - <torn; cmp got expected\n"
              "{ read -r _; try -; } <after_junk; cmp got expected\n"
              "cat torn | try -; cmp got expected\n"
              "gzip <torn | try /dev/stdin; cmp got expected",
              commands[i]);
    }
}

TEST(test_closed_standard_input_is_not_taken_for_an_empty_capture)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        shell(2, "flightrec %s - <&-", commands[i]);
        assert_one_complaint("standard input: cannot read: Bad file descriptor");
    }
}

TEST(test_module_names_an_address_whether_its_row_comes_before_or_after)
{
    shell(0, "row 1 start 1 1 '\"flightrec\":{\"format\":1}' >start\n"
             "row 0 sample 2 1 '\"address\":4200' >sample\n"
             "row 0 app.info 2 0 '\"flightrec\":{\"module\":{\"path\":\"/absent/shop\",'"
             "'\"start\":\"0x1000\",\"end\":\"0x2000\",\"bias\":\"0x1000\"}}' >module\n"
             "cat start sample module | flightrec show samples - --format jsonl\n"
             "cat start module sample | flightrec show samples - --format jsonl");
    assert_column("sample", "label", "'[shop]' '[shop]'");
}

TEST(test_inputs_are_open_one_at_a_time)
{
    shell(0, "for i in $(seq 30); do cp game.jsonl copy$i; done; ulimit -n 20\n"
             "flightrec report copy* --last 1s -o page");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            test_file_standard_input_and_pipes_give_one_result_and_tell_of_damage_once),
        cmocka_unit_test(test_closed_standard_input_is_not_taken_for_an_empty_capture),
        cmocka_unit_test(test_module_names_an_address_whether_its_row_comes_before_or_after),
        cmocka_unit_test(test_inputs_are_open_one_at_a_time),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
