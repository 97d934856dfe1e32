/* Padded and unusual compression, and input that never ends. */
#include "tests/analyzer/shell.h"

#define NO_ROW "goes on for more than 16.0 MiB with no row"

TEST(test_zeros_after_compressed_data_are_padding)
{
    static const char *const scripts[] = {
        "gzip <lossy.jsonl; head -c 1 /dev/zero",
        "gzip <lossy.jsonl | dd bs=1M conv=sync iflag=fullblock status=none",
        "zstd <lossy.jsonl; head -c 512 /dev/zero",
        "head -n 5 lossy.jsonl | gzip; head -c 9 /dev/zero; tail -n +6 lossy.jsonl | gzip",
    };
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        assert_grade("lossy", scripts[i]);
    }
    assert_grade("damaged", "gzip <lossy.jsonl; head -c 9 /dev/zero; echo more");
}

TEST(test_zstd_with_the_longest_window_is_read)
{
    assert_grade("lossy", "cat lossy.jsonl | zstd --long=31");
}

TEST(test_a_window_that_there_is_no_memory_for_is_named)
{
    SKIP_IF_SANITIZED("its shadow memory passes any limit");
    shell(2, "cat lossy.jsonl | zstd --long=31 >long; ulimit -d 500000; flightrec summary long");
    assert_one_complaint("there is no memory for zstd's window");
}

TEST(test_compression_that_is_not_read_is_named)
{
    shell(2, "printf '\\3757zXZ\\0 and so on' | flightrec summary -");
    assert_one_complaint("only gzip and zstd are decompressed; pipe it in from xz -dc");
}

/* The limit on a file's size stops a command that would copy the input without end. */
static void assert_refused(const char *command, const char *endless, const char *reason)
{
    shell(2,
          "ulimit -f 200000; { %s; } 2>/dev/null | flightrec %s - >result 2>said ||\n"
          "{ status=$?; tail -n 1 said >&2; exit $status; }",
          endless, command);
    assert_one_complaint(reason);
}

TEST(test_endless_blank_lines_are_refused_by_every_command)
{
    static const char *const commands[] = {"summary",
                                           "show events --last 1s",
                                           "report -o out",
                                           "export -o out.jsonl",
                                           "export -o out.json",
                                           "export --since 5 -o out.flight",
                                           "export -o out.csv"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_refused(commands[i], "yes ''", "not a capture: its first 256 KiB are blank");
    }
}

TEST(test_endless_input_that_gives_no_more_rows_is_refused)
{
    static const char *const scripts[] = {
        "cat game.jsonl; yes \"$(printf %200s)\"",
        "cat game.jsonl; yes \"$(printf %0200d 0)\"",
        "cat game.jsonl /dev/zero",
        "gzip <game.jsonl; cat /dev/zero",
        "printf '\\211FLIGHT\\n\\1'; cat /dev/zero",
        "printf '['; yes ''",
        "printf '{\"traceEvents\":['; yes ,",
        "printf '{\"traceEvents\":[],'; yes \"\\\"a\\\":$(printf %0200d 0),\"",
    };
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        assert_refused("summary", scripts[i], NO_ROW);
    }
    assert_refused("report -o out", "cat game.jsonl /dev/zero", NO_ROW);
    /* An address that needs a name has the reader look ahead for the modules. */
    assert_refused("show zones",
                   "row 1 start 1 1 '\"flightrec\":{\"format\":1}'\n"
                   "row 2 lock.wait 2 1 '\"id\":1,\"flightrec\":{\"caller\":\"0x1000\"}'\n"
                   "cat /dev/zero",
                   NO_ROW);
}

TEST(test_a_long_pipe_of_rows_and_a_file_with_a_long_hole_are_read)
{
    shell(0, "text=$(printf %%02000d 0)\n"
             "yes \"$(row 0 message 1 1 \"\\\"text\\\":\\\"$text\\\"\")\" | head -n 9000 |\n"
             "  flightrec summary - --format jsonl\n"
             "cp game.jsonl holed; truncate -s 20M holed; flightrec summary holed --format jsonl "
             ">result\n"
             "{ echo '['; yes \"{\\\"ph\\\":\\\"s\\\",\\\"name\\\":\\\"$text\\\"},\" | head -n "
             "9000; } |\n"
             "  flightrec summary - >result");
    assert_row("/0", "events=9000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_zeros_after_compressed_data_are_padding),
        cmocka_unit_test(test_zstd_with_the_longest_window_is_read),
        cmocka_unit_test(test_a_window_that_there_is_no_memory_for_is_named),
        cmocka_unit_test(test_compression_that_is_not_read_is_named),
        cmocka_unit_test(test_endless_blank_lines_are_refused_by_every_command),
        cmocka_unit_test(test_endless_input_that_gives_no_more_rows_is_refused),
        cmocka_unit_test(test_a_long_pipe_of_rows_and_a_file_with_a_long_hole_are_read),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
