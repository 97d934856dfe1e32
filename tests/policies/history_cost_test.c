/* history_cost_test.c: a thread that records does none of the history's work. All of that work is
 * in the drainer's memory and the region's buffer, so the thread records with both out of reach. */
#include "recorder/drain/drainer_state.h"
#include "recorder/history/upkeep.h"
#include "tests/support/dump.h"
#include "tests/support/stepped.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define SETTINGS "BUFFER=2M SWEEP=off EXIT_DUMP=a.flight"

enum {
    PASSES = 400,
    REQUESTS_PER_PASS = 200
};

enum {
    TOUCHES_HISTORY
};

static struct flr_drainer *drainer;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(flr_drainer_create) __real_flr_drainer_create, __wrap_flr_drainer_create;

struct flr_drainer *__wrap_flr_drainer_create(const struct flr_region *region,
                                              struct flr_runtime *runtime,
                                              struct flr_drainer_hooks hooks)
{
    return drainer = __real_flr_drainer_create(region, runtime, hooks);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void protect(const volatile void *start, size_t bytes, int protection)
{
    size_t before = (uintptr_t)start % (size_t)getpagesize();
    REQUIRE(mprotect((void *)((uintptr_t)start - before), before + bytes, protection) == 0);
}

static void protect_history(int protection)
{
    const struct flr_region *region = drainer->region;
    protect(drainer->packer.history, flr_history_bytes(&region->identity), protection);
    protect(region->buffer, region->identity.buffer_bytes, protection);
}

/* It has every class of source, and now and then a slow zone. */
static void serve(uint64_t number)
{
    char text[32];
    snprintf(text, sizeof text, "step %lu", number % 50);
    FLR_ZONE_AS(request, "request");
    flr_zone_text(request, text);
    flr_zone_end(flr_zone_begin_named(text));
    flr_lock_waiting(1);
    flr_lock_obtained(1);
    step_clock(number % 1000 == 0 ? MS(50) : 1000);
    flr_lock_released(1);
    FLR_LOG("served %lu", number);
    flr_message(text);
    flr_plot_int("queue", (int64_t)number);
    flr_frame_mark(NULL);
    flr_note_alloc(text, sizeof text);
    flr_note_free(text);
}

static void record_out_of_reach(void)
{
    start_stepped();
    for (uint64_t pass = 0; pass < PASSES; pass++) {
        wait_until_drained();
        protect_history(PROT_NONE);
        for (uint64_t request = 0; request < REQUESTS_PER_PASS; request++) {
            serve(pass * REQUESTS_PER_PASS + request);
        }
        if (shared[TOUCHES_HISTORY]) {
            signal(SIGSEGV, SIG_DFL); /* in place of a sanitizer's handler */
            shared[TOUCHES_HISTORY] = drainer->packer.history->slow_ns;
        }
        protect_history(PROT_READ | PROT_WRITE);
    }
}

TEST(test_a_thread_records_without_touching_the_history)
{
    host_run(record_out_of_reach, SETTINGS);
    assert_has(
        command(0, "flightrec show zones a.flight --name request --format jsonl | grep _totals"),
        "\"count\":80000,");
}

TEST(test_one_that_touched_it_would_die)
{
    shared[TOUCHES_HISTORY] = true;
    host_run_to_signal(record_out_of_reach, SETTINGS, SIGSEGV);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_thread_records_without_touching_the_history),
        HOST_TEST(test_one_that_touched_it_would_die),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
