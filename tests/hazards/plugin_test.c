/* plugin_test.c: plugins that come and go in a host that records. */
#include "recorder/drain/drainer.h"
#include "tests/hazards/plugins.h"
#include "tests/support/dump.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

enum {
    SAME_ADDRESS,
    EMITTED,
    SIGNALS
};

static void swap_plugins_before_the_drainer_wakes(void)
{
    start_recording();
    flr_drainer_hold();
    struct plugin one = load_plugin("one");
    const void *site = one.record();
    dlclose(one.handle);
    struct plugin two = load_plugin("two");
    shared[SAME_ADDRESS] = two.record() == site;
    dlclose(two.handle);
    REQUIRE(flr_dump("undrained.jsonl") == 0);
    flr_drainer_release();
}

TEST(test_a_plugin_unloaded_before_the_drainer_wakes_and_another_at_its_address_keep_their_names)
{
    host_run(swap_plugins_before_the_drainer_wakes, "EXIT_DUMP=drained.jsonl");
    for (int drained = 0; drained < 2; drained++) {
        load_dump(drained ? "drained.jsonl" : "undrained.jsonl");
        assert_grade("complete");
        assert_string_equal(text_at(only_row("zone.begin", "zone of one"), "/file"), "one.c");
        assert_string_equal(text_at(only_row("zone.begin", "zone of two"), "/file"), "two.c");
        only_row("zone.begin", "interned by one");
        only_row("zone.begin", "interned by two");
        only_row("message", "log of one: one");
        only_row("message", "log of two: two");
        only_row("plot", "plot of one");
        only_row("plot", "plot of two");
    }
    if (!shared[SAME_ADDRESS]) {
        SKIP_IF_SANITIZED("a sanitizer's mappings made the loader choose another address");
        SKIP("the loader chose another address");
    }
}

static void record_in_handler(int signal)
{
    (void)signal;
    /* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): the calls that record are signal-safe */
    FLR_ZONE("in the handler");
    FLR_LOG("signal %lu of %s", (uint64_t)shared[SIGNALS], "the timer");
    shared[SIGNALS]++;
    /* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */
}

static void allocate_and_load_under_a_fast_timer(void)
{
    start_recording();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = record_in_handler, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (size_t turn = 0; turn < 200 || shared[SIGNALS] < 4000; turn++) {
        struct plugin plugin = load_plugin(turn % 2 ? "one" : "two");
        plugin.record();
        void *block = malloc(1 + turn * 4099 % 300000);
        flr_note_alloc(block, 1);
        record_zones(10);
        flr_note_free(block);
        free(block);
        dlclose(plugin.handle);
        shared[EMITTED] += 28;
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
}

TEST(test_a_20_khz_handler_beside_malloc_and_dlopen_tears_nothing_and_all_is_kept_or_counted)
{
    host_run(allocate_and_load_under_a_fast_timer, "EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_int_equal(dump.recorded, shared[EMITTED] + 3 * shared[SIGNALS]);
    assert_int_equal(lost("corrupt"), 0);
    size_t from_handler = 0;
    uint64_t next = 0;
    FOR_EACH_ROW (row) {
        if (is_kind(row, "message") && strncmp(row->text, "signal ", strlen("signal ")) == 0) {
            char *rest = NULL;
            uint64_t number = strtoull(row->text + strlen("signal "), &rest, 10);
            assert_in_range(number, next, shared[SIGNALS] - 1);
            assert_string_equal(rest, " of the timer");
            next = number + 1;
            from_handler++;
        }
    }
    assert_true(from_handler > 0);
    assert_int_equal(count_rows("message", NULL), from_handler +
                                                      count_rows("message", "log of one: one") +
                                                      count_rows("message", "log of two: two"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(
            test_a_plugin_unloaded_before_the_drainer_wakes_and_another_at_its_address_keep_their_names),
        HOST_TEST(
            test_a_20_khz_handler_beside_malloc_and_dlopen_tears_nothing_and_all_is_kept_or_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
