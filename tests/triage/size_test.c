/* size_test.c: triage reads a large dump in about the memory that a small one takes. */
#include "tests/support/drain.h"
#include "tests/support/host.h"

#include <sys/resource.h>

enum {
    TEXT_MIB,
    PEAK_KIB
};

static const char *file;

static void dump_in_both_formats(void)
{
    start_recording();
    flood_with_text(shared[TEXT_MIB] * FLR_MIB);
    REQUIRE(flr_dump("a.jsonl") == 0 && flr_dump("a.flight") == 0);
}

/* In a host of its own, whose only children are then these. */
static void measure_triage(void)
{
    struct rusage usage;
    REQUIRE(strstr(command(0, "flightrec triage %s", file), "1 dump") != NULL);
    REQUIRE(getrusage(RUSAGE_CHILDREN, &usage) == 0);
    shared[PEAK_KIB] = (uint64_t)usage.ru_maxrss;
}

static uint64_t peak_kib_for(const char *name)
{
    file = name;
    host_run(measure_triage, "");
    return shared[PEAK_KIB];
}

TEST(test_memory_does_not_grow_with_the_size_of_a_dump_in_either_format)
{
    SKIP_IF_SANITIZED("a sanitizer holds on to what has been freed");
    shared[TEXT_MIB] = 1;
    host_run(dump_in_both_formats, "BUFFER=128M WINDOW=1h");
    uint64_t small_jsonl_kib = peak_kib_for("a.jsonl");
    uint64_t small_flight_kib = peak_kib_for("a.flight");
    shared[TEXT_MIB] = 64;
    host_run(dump_in_both_formats, "BUFFER=128M WINDOW=1h");
    assert_string_equal(command(0, "find . -name 'a.*' -size +48M | wc -l"), "2\n");
    assert_in_range(peak_kib_for("a.jsonl"), 1, small_jsonl_kib + 12 * 1024);
    assert_in_range(peak_kib_for("a.flight"), 1, small_flight_kib + 12 * 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_memory_does_not_grow_with_the_size_of_a_dump_in_either_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
