/* The readers, with the json-c that they were built against and with 0.18 in its place. */
#include "tests/analyzer/shell.h"

/* Has the rest of a script load json-c 0.18, and makes sure that it does. */
#define WITH_0_18                                              \
    "export LD_LIBRARY_PATH=\"$FLR_JSON_C_0_18_PREFIX/lib\"\n" \
    "ldd \"$1/flightrec\" | grep -qF \"$LD_LIBRARY_PATH/libjson-c.so.5\"\n"

static void skip_without_0_18(void)
{
    if (getenv("FLR_JSON_C_0_18_PREFIX") == NULL) {
        SKIP("json-c 0.18 was not found; set FLR_JSON_C_0_18_PREFIX to where it is installed");
    }
}

static void assert_reads_all_valid_json(const char *preamble)
{
    shell(0,
          "%s{ row 1 start 1 1\n"
          "row 2 message 2 1 '\"text\":\"café said "
          "\\\"😀\\\"\",\"flightrec\":{\"path\":\"./josé\"}'; row 3 stop 3 1; } >rows\n"
          "flightrec export rows -o rows.flight; flightrec check rows.flight --format jsonl\n"
          "flightrec show messages rows --format jsonl",
          preamble);
    assert_row("/0", "grade='complete'");
    assert_string_equal(output_at("/1/text"), "\"café said \\\"😀\\\"\"");

    shell(0,
          "%secho '[{\"ph\":\"X\",\"ts\":1,\"dur\":1,\"name\":\"naïve\tone\","
          "\"args\":{\"größe\":99999999999999999999}}]' | flightrec show zones - --format jsonl",
          preamble);
    assert_row("/0", "grade='unverified'");
    assert_string_equal(output_at("/1/name"), "\"naïve\\tone\"");

    shell(0,
          "%s{ row 1 start 1 1; row 2 message 2 1 '\"text\":\"é\",'; } |\n"
          "  flightrec check - --require damaged --format jsonl\n"
          "echo '[{\"ph\":\"i\",\"ts\":1,\"name\":\"é\",}]' |\n"
          "  flightrec check - --require damaged --format jsonl",
          preamble);
    assert_column(NULL, "grade", "'damaged' 'damaged'");
}

TEST(test_text_beyond_ascii_is_read_and_bad_syntax_is_not)
{
    assert_reads_all_valid_json("");
}

TEST(test_the_same_holds_with_0_18)
{
    skip_without_0_18();
    assert_reads_all_valid_json(WITH_0_18);
}

TEST(test_the_tests_of_the_parsers_pass_with_0_18)
{
    skip_without_0_18();
    shell(0, WITH_0_18 "analyzer_row_test; import_events_test; export_old_text_test");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_text_beyond_ascii_is_read_and_bad_syntax_is_not),
        cmocka_unit_test(test_the_same_holds_with_0_18),
        cmocka_unit_test(test_the_tests_of_the_parsers_pass_with_0_18),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
