/* live_blocks_test.c: each pool's live and peak bytes are the truth, at any instant of draining.
 *
 * One thread plays many. It records between a pass's readings of the heads too. The drainer may be
 * killed before and after an append to the buffer. */
#include "recorder/drain/track_reader.h"
#include "recorder/format/stack_text.h"
#include "recorder/region/buffer.h"
#include "runtime/calls/samples.h"
#include "runtime/tracks/writer.h"
#include "tests/policies/killed_drainers.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_THREADS = 12,
    MOST_POOLS = 5,
    MOST_SLOTS = 40000,
    FEW_SLOTS = 20, /* of the last pool, which is never sampled */
    CALL_SITES = 3,
    OPERATIONS = 120000,
    SEEDS = 6
};

enum {
    SLOTS = FIRST_FREE_SHARED,
    CHECKS,
    ESTIMATES,
    SAVED_FRAMES,
    OLD_BLOCKS,
    MERGED_STACKS
};

static const char *const pool_names[MOST_POOLS] = {NULL, "arena", "gpu \"heap\"", "", "few"};

static struct truth {
    uint64_t live_bytes;
    uint64_t live_blocks;
    uint64_t peak_bytes;
    uint64_t allocations;
    uint64_t allocated_bytes;
} truths[MOST_POOLS], site_truths[CALL_SITES];

static uint64_t sizes[MOST_POOLS][MOST_SLOTS]; /* 0: not live */
static struct flr_writer writers[MOST_THREADS];
static uint64_t threads;
static uint64_t pools;
static uint64_t operations;

/* The pools share their addresses, as an arena and its objects do. */
static uint64_t address_of(uint64_t slot)
{
    return 4096 + slot * 48;
}

/* Some blocks have stacks, and more different ones than there is room for. The slot gives the
 * innermost frame. */
static struct truth *site_of(uint64_t pool, uint64_t slot)
{
    return pool == 0 && slot % 4 == 0 ? &site_truths[slot / 4 % CALL_SITES] : NULL;
}

static void allocate_with_stack(uint64_t slot, uint64_t size)
{
    struct truth *site = site_of(0, slot);
    char text[16 * FLR_FRAME_TEXT_BYTES];
    uint32_t length = flr_add_frame_text(text, 0, 1 + (uint64_t)(site - site_truths));
    for (uint64_t depth = below(8); depth > 0; depth--) {
        length = flr_add_frame_text(text, length, 0xabc0 + below(4));
    }
    flr_note_block(&(struct flr_block){NULL, (void *)address_of(slot), size, 0},
                   (struct flr_text){text, length});
    site->live_bytes += size;
    site->allocated_bytes += size;
}

static void allocate_or_free(void)
{
    uint64_t pool = below(20) == 0 ? MOST_POOLS - 1 : below(pools);
    uint64_t slots = pool == MOST_POOLS - 1 ? FEW_SLOTS : shared[SLOTS] / pools;
    uint64_t slot = below(below(2) == 0 ? slots : 4); /* a few change hands all the time */
    struct truth *truth = &truths[pool];
    uint64_t *size = &sizes[pool][slot];
    if (*size != 0 && (slot < 8 || slot % 16 != 0)) { /* the others grow old */
        flr_note_pool_free(pool_names[pool], (void *)address_of(slot), 0);
        if (site_of(pool, slot)) {
            site_of(pool, slot)->live_bytes -= *size;
        }
        truth->live_bytes -= *size;
        truth->live_blocks--;
        *size = 0;
    } else if (*size == 0) {
        *size = 1 + below(below(500) == 0 ? 100000 : 1000);
        if (site_of(pool, slot)) {
            allocate_with_stack(slot, *size);
        } else {
            flr_note_pool_alloc(pool_names[pool], (void *)address_of(slot), *size);
        }
        truth->live_bytes += *size;
        truth->live_blocks++;
        truth->allocations++;
        truth->allocated_bytes += *size;
        truth->peak_bytes = flr_max(truth->peak_bytes, truth->live_bytes);
    }
}

static void record(uint64_t count)
{
    for (uint64_t end = operations + count; operations < end;) {
        uint64_t thread = below(threads);
        flr_this_writer = writers[thread];
        for (uint64_t run = 1 + below(below(8) == 0 ? 200 : 2); run > 0; run--, operations++) {
            allocate_or_free();
            record_zones(below(8) == 0);
        }
        writers[thread] = flr_this_writer;
    }
}

static uint64_t distance(uint64_t left, uint64_t right)
{
    return flr_max(left, right) - flr_min(left, right);
}

static void check_pool(json_object *row)
{
    const char *name = json_object_get_string(json_object_object_get(row, "name"));
    uint64_t pool = MOST_POOLS - 1;
    while (pool > 0 && strcmp(name, pool_names[pool]) != 0) {
        pool--;
    }
    const struct truth *truth = &truths[pool];
    REQUIRE(!json_object_object_get(row, "partial"));
    REQUIRE(member(row, "allocations") == truth->allocations);
    REQUIRE(member(row, "allocated_bytes") == truth->allocated_bytes);
    if (json_object_object_get(row, "estimate")) {
        uint64_t error = member(row, "standard_error_bytes");
        REQUIRE(pool != MOST_POOLS - 1 && shared[SLOTS] > 2048);
        REQUIRE(error <= truth->live_bytes / 12);
        REQUIRE(distance(member(row, "live_bytes"), truth->live_bytes) <= 5 * error);
        REQUIRE(distance(member(row, "peak_bytes"), truth->peak_bytes) <= 6 * error);
        REQUIRE(distance(member(row, "live_blocks"), truth->live_blocks) <= truth->live_blocks);
        shared[ESTIMATES]++;
    } else {
        REQUIRE(member(row, "live_bytes") == truth->live_bytes);
        REQUIRE(member(row, "live_blocks") == truth->live_blocks);
        REQUIRE(member(row, "peak_bytes") == truth->peak_bytes);
    }
    json_object *largest = json_object_object_get(row, "largest");
    for (size_t index = 0; index < json_object_array_length(largest); index++) {
        json_object *block = json_object_array_get_idx(largest, index);
        uint64_t address =
            strtoull(json_object_get_string(json_object_object_get(block, "address")), NULL, 16);
        REQUIRE(member(block, "size") == sizes[pool][(address - address_of(0)) / 48]);
        shared[OLD_BLOCKS]++;
    }
}

/* The last of `sums` is for a row that has lost all its frames. */
static void add_stack(json_object *row, struct truth *sums)
{
    json_object *first = json_object_array_get_idx(json_object_object_get(row, "frames"), 0);
    uint64_t site = first ? strtoull(json_object_get_string(first), NULL, 16) - 1 : CALL_SITES;
    REQUIRE(site <= CALL_SITES);
    sums[site].live_bytes += member(row, "live_bytes");
    sums[site].allocated_bytes += member(row, "allocated_bytes");
    shared[MERGED_STACKS] += json_object_object_get(row, "merged") != NULL;
}

static void check_stacks(const struct truth *sums)
{
    uint64_t missing = 0;
    for (size_t site = 0; site < CALL_SITES; site++) {
        REQUIRE(sums[site].allocated_bytes <= site_truths[site].allocated_bytes);
        REQUIRE(shared[SLOTS] > 2048 || sums[site].live_bytes == site_truths[site].live_bytes);
        missing += site_truths[site].allocated_bytes - sums[site].allocated_bytes;
    }
    REQUIRE(missing == sums[CALL_SITES].allocated_bytes);
}

static void check_rows(struct flr_decoder *decoder)
{
    uint64_t rows = 0;
    struct truth sums[CALL_SITES + 1] = {0};
    for (struct flr_item item; (item = flr_decoder_next(decoder)).type != FLR_ITEM_END;) {
        REQUIRE(item.type == FLR_ITEM_EVENT || item.type == FLR_ITEM_REPORT);
        struct flr_text extra =
            item.type == FLR_ITEM_EVENT ? item.event->extra : (struct flr_text){0};
        json_object *row = parse_member(extra, "\"pool\":");
        if (row) {
            check_pool(row);
            rows++;
        } else if ((row = parse_member(extra, "\"pool_stack\":")) != NULL) {
            add_stack(row, sums);
        }
        json_object_put(row);
    }
    check_stacks(sums);
    for (uint64_t pool = 0; pool < MOST_POOLS; pool++) {
        rows -= truths[pool].allocations != 0;
    }
    REQUIRE(rows == 0);
    shared[CHECKS]++;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(flr_buffer_append) __real_flr_buffer_append, __wrap_flr_buffer_append;
__typeof__(flr_track_read_state) __real_flr_track_read_state, __wrap_flr_track_read_state;

void __wrap_flr_buffer_append(struct flr_buffer_writer *writer, const void *frame, size_t size)
{
    bool is_saving = ((const char *)frame)[3] == FLR_FRAME_BLOCKS;
    shared[SAVED_FRAMES] += is_saving;
    perhaps_die(is_saving ? 10 : 150);
    __real_flr_buffer_append(writer, frame, size);
    perhaps_die(is_saving ? 10 : 150);
}

bool __wrap_flr_track_read_state(const struct flr_region *of, uint32_t track,
                                 struct flr_track_state *found)
{
    if (is_in_pass && below(4) == 0) {
        record(20);
    }
    return __real_flr_track_read_state(of, track, found);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void play(void)
{
    ns_per_reading = 3;
    start_drainers(check_rows);
    threads = 1 + below(MOST_THREADS);
    pools = 1 + below(MOST_POOLS - 1);
    record(100);
    check_region(); /* nothing has been drained */
    while (operations < OPERATIONS) {
        record(below(below(10) == 0 ? 8000 : 800));
        drain_in_turn(10);
    }
    record(500);
    check_region();
    _exit(0);
}

static void play_and_count(const char *settings, uint64_t slots)
{
    shared[SLOTS] = slots;
    play_seeds(play, settings, SEEDS);
    assert_true(shared[KILLS] > 5 * SEEDS && shared[SAVED_FRAMES] > 3 * SEEDS);
    assert_true(shared[OLD_BLOCKS] > 0);
}

TEST(test_live_and_peak_bytes_are_exact_at_any_kill_and_change_of_hands)
{
    play_and_count("BUFFER=256K SWEEP=off", 480);
    assert_int_equal(shared[ESTIMATES], 0);
}

TEST(test_too_many_blocks_give_an_estimate_within_its_error_and_leave_a_small_pool_exact)
{
    play_and_count("BUFFER=1M SWEEP=off", MOST_SLOTS);
    assert_true(shared[ESTIMATES] > SEEDS && shared[MERGED_STACKS] > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_live_and_peak_bytes_are_exact_at_any_kill_and_change_of_hands),
        HOST_TEST(
            test_too_many_blocks_give_an_estimate_within_its_error_and_leave_a_small_pool_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
