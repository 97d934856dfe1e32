/* late_notes_test.c: a slow zone in the history has each of its notes once, whichever threads
 * begin, annotate and end it, and in whatever order the drainer meets them.
 *
 * One thread plays three. The drainer takes their tracks in order, but for one that ends another's
 * zones, which goes last. */
#include "runtime/tracks/writer.h"
#include "tests/support/dump.h"
#include "tests/support/stepped.h"

#include <signal.h>

#define SETTINGS "BUFFER=2M SWEEP=off"

enum {
    THREADS = 3,
    CASTS = THREADS * THREADS * THREADS
};

enum {
    DRAINS_BEGIN,
    FLOOD_BYTES,
    IS_KILLED
};

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's name */
/* The played threads have one id, so all but the latest would be taken to have ended. */
bool __wrap_flr_reap_if_due(void);
bool __wrap_flr_reap_if_due(void)
{
    return false;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void become(unsigned thread)
{
    static struct flr_writer writers[THREADS];
    static unsigned present;
    writers[present] = flr_this_writer;
    flr_this_writer = writers[present = thread];
}

static void play_cast(unsigned cast)
{
    char text[32];
    snprintf(text, sizeof text, "cast %u", cast);
    become(cast % THREADS);
    flr_zone zone = FLR_ZONE_BEGIN("slow");
    if (shared[DRAINS_BEGIN]) {
        wait_until_drained();
    }
    step_clock(MS(5));
    become(cast / THREADS % THREADS);
    flr_zone_text(zone, text);
    flr_zone_value(zone, cast);
    flr_zone_rename(zone, text);
    step_clock(cast % 2 * MS(5));
    become(cast / THREADS / THREADS);
    flr_zone_end(zone);
    step_clock(MS(1));
    flr_zone_text(zone, "after its end");
    wait_until_drained();
}

static void play_all_casts(void)
{
    start_stepped();
    for (unsigned thread = 0; thread < THREADS; thread++) {
        become(thread);
        FLR_LOG("has a track");
    }
    for (unsigned cast = 0; cast < CASTS; cast++) {
        play_cast(cast);
    }
    step_clock(MS(1));
    flood_with_text(shared[FLOOD_BYTES]);
    if (shared[IS_KILLED]) {
        raise(SIGKILL);
    }
}

static void assert_has_every_note(const char *pattern)
{
    load_dump(pattern);
    assert_int_equal(count_rows("zone.text", NULL), CASTS);
    assert_int_equal(count_rows("zone.value", NULL), CASTS);
    assert_int_equal(count_rows("zone.name", NULL), CASTS);
    uint64_t open_id = 0;
    FOR_EACH_ROW (row) {
        if (strncmp(row->kind, "zone.", strlen("zone.")) == 0) {
            open_id = is_kind(row, "zone.begin") ? row->id : open_id;
            assert_true(row->history);
            assert_int_equal(row->id, open_id);
            open_id = is_kind(row, "zone.end") ? 0 : open_id;
        }
    }
}

TEST(test_a_slow_zone_has_its_notes_whichever_threads_begin_annotate_and_end_it)
{
    shared[FLOOD_BYTES] = 3 * FLR_MIB;
    for (; shared[DRAINS_BEGIN] < 2; shared[DRAINS_BEGIN]++) {
        command(0, "rm -f a.flight");
        host_run(play_all_casts, SETTINGS " EXIT_DUMP=a.flight");
        assert_has_every_note("a.flight");
    }
}

TEST(test_so_has_it_after_a_kill)
{
    shared[FLOOD_BYTES] = 3 * FLR_MIB;
    shared[IS_KILLED] = true;
    host_run_to_signal(play_all_casts, SETTINGS, SIGKILL);
    command(0, "FLIGHTREC_REGION_DIR=regions flightrec recover -o .");
    assert_has_every_note("*-recovered.*");
}

/* Each note is late, and few of the zones can stay. */
static void annotate_a_flood(void)
{
    start_stepped();
    for (uint64_t turn = 0; turn < 100000; turn++) {
        become(0);
        flr_zone zone = FLR_ZONE_BEGIN("request");
        step_clock(turn == 1000 ? MS(200) : 1000);
        become(1);
        flr_zone_text(zone, turn == 1000 ? "the slow one" : "as usual");
        become(0);
        flr_zone_end(zone);
        if (turn % 100 == 0) {
            wait_until_drained();
        }
    }
    step_clock(MS(1));
    flood_with_text(3 * FLR_MIB);
}

TEST(test_in_a_flood_of_late_notes_those_stay_whose_zones_do)
{
    host_run(annotate_a_flood, SETTINGS " EXIT_DUMP=a.flight");
    load_dump("a.flight");
    assert_true(only_row("zone.text", "the slow one")->history);
    assert_in_range(count_rows("zone.begin", NULL), 100, 10000);
    assert_int_equal(count_rows("zone.text", NULL), count_rows("zone.begin", NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_slow_zone_has_its_notes_whichever_threads_begin_annotate_and_end_it),
        HOST_TEST(test_so_has_it_after_a_kill),
        HOST_TEST(test_in_a_flood_of_late_notes_those_stay_whose_zones_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
