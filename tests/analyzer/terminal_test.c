/* What the command does only on a terminal: colour and progress. */
#include "tests/analyzer/shell.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Runs a script in which $tty names a terminal, and returns what that received. Little is sent,
 * so it all fits in the terminal's buffer. */
static const char *on_terminal(const char *script)
{
    static char screen[4096];
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    shell(0, "tty=%s; TERM=xterm; export TERM; unset NO_COLOR; exec 3>$tty; %s", ptsname(terminal),
          script);
    size_t used = 0;
    for (ssize_t size; (size = read(terminal, screen + used, sizeof screen - 1 - used)) > 0;) {
        used += (size_t)size;
    }
    screen[used] = '\0';
    close(terminal);
    return screen;
}

static void test_text_on_a_terminal_has_colour(void **state)
{
    (void)state;
    const char *screen = on_terminal("flightrec show zones lossy.jsonl >$tty");
    assert_contains(screen, "\033[1;33mGrade: lossy.");
    assert_contains(screen, "\033[1mZones\033[0m");
}

static void test_colour_is_off_when_declined_or_not_for_people(void **state)
{
    (void)state;
    static const char *const scripts[] = {
        "NO_COLOR=1 flightrec show zones lossy.jsonl >$tty",
        "TERM=dumb flightrec show zones lossy.jsonl >$tty",
        "flightrec show zones lossy.jsonl 2>$tty | cat >$tty",
        "flightrec show zones lossy.jsonl --format csv >$tty",
    };
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        const char *screen = on_terminal(scripts[i]);
        assert_contains(screen, "hash.file");
        assert_null(strchr(screen, '\033'));
    }
}

static void test_long_read_shows_progress_only_on_a_terminal_and_erases_it(void **state)
{
    (void)state;
    /* The first rows outgrow a pipe, so the command has started before the pause begins. */
    const char *screen =
        on_terminal("yes \"$(row 0 frame 1 1)\" | head -n 10000 >rows\n"
                    "slowly() { cat rows; sleep 0.6; cat rows; }\n"
                    "slowly | flightrec summary - >elsewhere &\n"
                    "slowly | flightrec summary - 2>$tty >result; wait $!; cmp result elsewhere");
    assert_contains(screen, "flightrec: read ");
    assert_string_equal(screen + strlen(screen) - strlen(" rows\r\033[K"), " rows\r\033[K");
    assert_string_equal(last.err, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_text_on_a_terminal_has_colour),
        cmocka_unit_test(test_colour_is_off_when_declined_or_not_for_people),
        cmocka_unit_test(test_long_read_shows_progress_only_on_a_terminal_and_erases_it),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
