/* quiet_sources_test.c: with the default buffer, a quiet source loses nothing to busy ones on its
 * own thread, however many they are and however their texts vary. */
#include "recorder/text/print.h"
#include "runtime/calls/adapted.h"
#include "tests/support/dump.h"
#include "tests/support/stepped.h"

#include <stdlib.h>

enum {
    SECONDS = 12,
    QUIET_SECONDS = 3, /* before the flood begins */
    BUSY_PER_SECOND = 50000,
    SOURCES = 10000,
    TEXT_BYTES = 160
};

enum {
    SCENE,
    WAY
};

enum way {
    AS_MESSAGE,
    AS_TRACY_MESSAGE,
    AS_ZONE
};

/* In a text, # is a counter, T the time in ms, X an id in hex, and R random letters. N is a number
 * and W a word, out of SOURCES; Z is a word of which a few are far more likely than the rest. */
static const struct scene {
    const char *busy;
    const char *each_second; /* with no text of the busy ones' */
    const char *once;        /* in the flood */
} scenes[] = {
    {"request handler served #", "request handler is alive", "request handler lost its lease"},
    {"X: done", "still alive", "disk full"},
    {"R served", "still alive", "disk full"},
    {"job X was served", "job 0 was skipped", "job 1 was killed"},
    {"T [info] user W logged in", "1 [info] user table is fine", "2 [info] user root was refused"},
    {"W said Z to Z", "still quite alive here", "disk is now full"},
    {"W W", "still alive", "the disk is full"},
    {"W", "tick", "disk full"},
    {"itemN", "item 99999 is fine", "cache7"},
    {"R", "tick", "disk full"},
    {"请求#完成", "心跳正常", "请求0失败"},
};

static uint64_t seed = 1;

static void put_word(struct flr_bytes *bytes, uint64_t number)
{
    for (int letter = 0; letter < 8; letter++, number /= 26) {
        flr_put_byte(bytes, (uint8_t)('a' + number % 26));
    }
}

static const char *fill_in(const char *form)
{
    static char text[TEXT_BYTES];
    static uint64_t counter;
    struct flr_bytes bytes = FLR_BYTES_OVER(text);
    for (; *form != '\0'; form++) {
        uint64_t any = *form >= 'A' && *form <= 'Z' ? random_below(&seed, UINT32_MAX) : 0;
        if (*form == 'R' || *form == 'W' || *form == 'Z') {
            put_word(&bytes, *form == 'R'   ? any
                             : *form == 'W' ? any % SOURCES
                                            : SOURCES / (1 + any % SOURCES));
        } else if (*form == '#' || *form == 'T' || *form == 'N') {
            flr_print(&bytes, "%lu",
                      *form == '#'   ? ++counter
                      : *form == 'T' ? flr_monotonic_ns() / MS(1)
                                     : any % SOURCES);
        } else if (*form == 'X') {
            flr_print(&bytes, "%lx", any);
        } else {
            flr_put_byte(&bytes, (uint8_t)*form);
        }
    }
    flr_put_byte(&bytes, 0);
    return text;
}

static void say(const char *text)
{
    if (shared[WAY] == AS_MESSAGE) {
        flr_message(text);
    } else if (shared[WAY] == AS_TRACY_MESSAGE) {
        flr_colored_message_(text, 0xff0000, 3);
    } else {
        flr_zone_end(flr_zone_begin_named(text));
    }
}

/* The quiet text comes in the middle of each second. */
static void flood_around(void (*be_busy)(void), const struct scene *scene)
{
    start_stepped();
    for (int second = 0; second < SECONDS; second++) {
        for (int turn = 0; turn < BUSY_PER_SECOND; turn++) {
            step_clock(FLR_NS_PER_S / BUSY_PER_SECOND);
            if (second >= QUIET_SECONDS) {
                be_busy();
            }
            if (turn == BUSY_PER_SECOND / 2) {
                say(scene->each_second);
            }
            if (turn == BUSY_PER_SECOND / 3 && second == SECONDS / 2) {
                say(scene->once);
            }
            if (turn % 2000 == 0) {
                wait_until_drained();
            }
        }
    }
}

static void say_a_busy_text(void)
{
    say(fill_in(scenes[shared[SCENE]].busy));
}

static void play_scene(void)
{
    flood_around(say_a_busy_text, &scenes[shared[SCENE]]);
    flood_with_text(16 * FLR_MIB); /* so that only the history has any of it */
}

static uint64_t count_in_history(const char *text)
{
    return strtoull(command(0, "grep -F '\"%s\"' history.jsonl | wc -l", text), NULL, 10);
}

static void assert_quiet_ones_stay(void (*play)(void), const struct scene *scene)
{
    print_message("%s\n", scene->busy);
    command(0, "rm -f a.flight");
    host_run(play, "EXIT_DUMP=a.flight");
    command(
        0,
        "flightrec export a.flight --to jsonl -o - | grep -F '\"history\":true' > history.jsonl");
    assert_int_equal(count_in_history(scene->each_second), SECONDS);
    assert_int_equal(count_in_history(scene->once), 1);
}

static void play_all_scenes(enum way way)
{
    shared[WAY] = way;
    for (; shared[SCENE] < sizeof scenes / sizeof *scenes; shared[SCENE]++) {
        const struct scene *scene = &scenes[shared[SCENE]];
        assert_quiet_ones_stay(play_scene, scene);
        if (way == AS_ZONE) {
            char count[32];
            snprintf(count, sizeof count, "\"count\":%d,", SECONDS);
            assert_has(
                command(0,
                        "flightrec show zones a.flight --name '%s' --format jsonl | grep _totals",
                        scene->each_second),
                count);
        }
    }
}

TEST(test_a_quiet_plain_message_stays_among_busy_ones_that_vary_in_any_way)
{
    play_all_scenes(AS_MESSAGE);
}

TEST(test_so_does_a_zone_with_a_name_made_at_run_time_and_its_totals)
{
    play_all_scenes(AS_ZONE);
}

TEST(test_so_does_a_message_with_a_colour_and_a_severity_as_tracy_has)
{
    shared[WAY] = AS_TRACY_MESSAGE;
    assert_quiet_ones_stay(play_scene, &scenes[0]);
}

static void *say_like_the_flood(void *by_site)
{
    const char *text = fill_in(by_site ? "siteR" : "threadR");
    if (by_site) {
        FLR_LOG("%s", text);
    } else {
        flr_message(text);
    }
    return NULL;
}

/* Each of the two quiet texts is new, and is one more word in a flood of random words. */
static void say_random_words(void)
{
    static uint64_t turn;
    const char *word = fill_in("R");
    if (++turn % 2 == 0) {
        FLR_LOG("%s", word);
    } else {
        flr_message(word);
    }
    if (turn % BUSY_PER_SECOND == BUSY_PER_SECOND / 2) {
        say_like_the_flood(&turn);
        pthread_join(start_thread(say_like_the_flood, 0), NULL);
    }
}

static void play_random_words(void)
{
    flood_around(say_random_words, &scenes[0]);
    flood_with_text(16 * FLR_MIB);
}

static uint64_t count_beginning_with(const char *start)
{
    return strtoull(command(0, "grep -E '\"%s[a-z]{8}\"' history.jsonl | wc -l", start), NULL, 10);
}

TEST(test_a_text_just_like_a_floods_stays_if_it_has_a_site_or_a_thread_of_its_own)
{
    assert_quiet_ones_stay(play_random_words, &scenes[0]);
    assert_int_equal(count_beginning_with("site"), SECONDS - QUIET_SECONDS);
    assert_int_equal(count_beginning_with("thread"), SECONDS - QUIET_SECONDS);
}

static void say_one_of_two(void)
{
    flr_message(fill_in(random_below(&seed, 10) == 0 ? "worker X sent #" : "worker X read #"));
}

static void play_two_busy_ones(void)
{
    flood_around(say_one_of_two, &scenes[0]);
    flood_with_text(16 * FLR_MIB);
}

TEST(test_two_busy_kinds_of_plain_message_get_equal_shares)
{
    host_run(play_two_busy_ones, "EXIT_DUMP=a.flight");
    load_dump("a.flight");
    uint64_t counts[2] = {0};
    FOR_EACH_ROW (row) {
        counts[false] += row->history && strstr(row->text, " sent ");
        counts[true] += row->history && strstr(row->text, " read ");
    }
    assert_true(counts[false] > 2000);
    assert_in_range(counts[true], counts[false] * 3 / 4, counts[false] * 4 / 3);
}

static void say_each_of_many_once(void)
{
    static uint64_t turn;
    char text[TEXT_BYTES];
    if (++turn % 40 == 0 && turn / 40 <= SOURCES) {
        snprintf(text, sizeof text, "source%lu up", 100 + turn / 40);
    } else {
        snprintf(text, sizeof text, "source%lu up%*s", turn % 7, (int)(turn % 131), "");
    }
    flr_message(text);
}

static void play_many_quiet_ones(void)
{
    flood_around(say_each_of_many_once, &scenes[0]);
}

TEST(test_ten_thousand_plain_messages_that_come_once_all_stay_among_busy_ones_like_them)
{
    host_run(play_many_quiet_ones, "EXIT_DUMP=a.flight");
    load_dump("a.flight");
    uint64_t count = 0;
    FOR_EACH_ROW (row) {
        count += strncmp(row->text, "source", 6) == 0 && strtoul(row->text + 6, NULL, 10) > 100;
    }
    assert_int_equal(count, SOURCES);
    assert_true(only_row("message", "source3000 up")->history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_quiet_plain_message_stays_among_busy_ones_that_vary_in_any_way),
        HOST_TEST(test_so_does_a_zone_with_a_name_made_at_run_time_and_its_totals),
        HOST_TEST(test_so_does_a_message_with_a_colour_and_a_severity_as_tracy_has),
        HOST_TEST(test_a_text_just_like_a_floods_stays_if_it_has_a_site_or_a_thread_of_its_own),
        HOST_TEST(test_two_busy_kinds_of_plain_message_get_equal_shares),
        HOST_TEST(
            test_ten_thousand_plain_messages_that_come_once_all_stay_among_busy_ones_like_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
