/* What real programs record, linked and under flightrec run, leads to the right findings. */
#include "tests/analyzer/shell.h"

#include <stdlib.h>

#define SETTINGS "export FLIGHTREC_REGION_DIR=$PWD FLIGHTREC_DUMP_DIR=$PWD; rm -f out.jsonl;"
#define LINKED "FLIGHTREC_EXIT_DUMP=out.jsonl orders_linked"
#define UNDER_RUN "flightrec run -o out.jsonl -- orders_plain"

static void assert_inversions(const char *program, const char *scenes, int count)
{
    for (struct flr_text scene; take_listed_word(&scenes, &scene);) {
        shell(0,
              SETTINGS "%s %.*s; test $(flightrec postmortem out.jsonl --format jsonl |"
                       " grep -c '\"kind\":\"inversion\"') = %d",
              program, (int)scene.length, scene.bytes, count);
    }
}

static void assert_only_true_inversions(const char *program)
{
    assert_inversions(program, "same_locks also_during", 1);
    assert_inversions(program, "new_mutex new_rwlock", 0);
    assert_inversions(program, "before_and_after grandchild in_turn", 0);
}

TEST(test_a_linked_inversion_needs_the_same_locks_and_threads_that_could_meet)
{
    assert_only_true_inversions(LINKED);
}

TEST(test_so_does_one_under_run_where_a_thread_can_meet_others_until_it_is_joined)
{
    SKIP_IF_SANITIZED("flightrec run cannot preload a sanitized library");
    assert_only_true_inversions(UNDER_RUN);
    assert_inversions(UNDER_RUN, "not_yet_joined", 1);
}

/* Each snapshot of the region would have other rows, and other zones still undrained. */
TEST(test_commands_that_read_twice_take_the_region_of_a_process_that_is_recording)
{
    shell(0, SETTINGS "mkfifo ready; ticking >ready & trap \"kill $!\" EXIT; read line <ready;"
                      "flightrec show outliers flightrec-*.region --name tick --format jsonl |"
                      " grep -c '\"rank\":0,\"label\":\"median\"';"
                      "flightrec export flightrec-*.region --last 1s --to jsonl -o slice;"
                      "grep -q zone.end slice");
    assert_string_equal(last.out, "1\n");
}

/* In a .flight file it formats only the logs that it shows. In JSONL they come formatted. */
TEST(test_a_post_mortem_shows_the_last_logs_as_every_other_command_has_them)
{
    shell(0, SETTINGS "FLIGHTREC_EXIT_DUMP=out.flight logging;"
                      "flightrec export out.flight -o out.jsonl;"
                      "for dump in out.flight out.jsonl; do flightrec postmortem $dump"
                      " --format jsonl | grep '\"kind\":\"thread\"' >$dump.shown; done;"
                      "cmp out.flight.shown out.jsonl.shown; cat out.flight.shown");
    assert_contains(last.out, "\"turn 0 of   2.5\"");
    assert_contains(last.out, "\"raw \xEF\xBF\xBD!\"");
    assert_contains(last.out, "\xC3\xA9\xC3\xA9\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_linked_inversion_needs_the_same_locks_and_threads_that_could_meet),
        cmocka_unit_test(
            test_so_does_one_under_run_where_a_thread_can_meet_others_until_it_is_joined),
        cmocka_unit_test(
            test_commands_that_read_twice_take_the_region_of_a_process_that_is_recording),
        cmocka_unit_test(test_a_post_mortem_shows_the_last_logs_as_every_other_command_has_them),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
