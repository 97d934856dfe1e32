/* region_test.c: the pool, the time base and the open state, each alone. */
#include "recorder/format/open_state.h"
#include "recorder/region/timebase.h"
#include "runtime/tracks/pool.h"
#include "tests/support/testing.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    UNITS = 608,
    SLOTS = UNITS * FLR_SLOTS_PER_UNIT,
    TRACKS = 64
};

TEST(test_rings_never_overlap_growth_leaves_room_and_all_comes_back)
{
    static flr_word bitmap[2 * SLOTS / 64];
    assert_int_equal(sizeof bitmap, flr_pool_bitmap_bytes(UNITS));
    struct flr_ring held[TRACKS] = {0};
    bool taken[SLOTS] = {false};
    struct flr_pool pool;
    void *memory = mmap(NULL, UNITS * FLR_RING_UNIT_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    flr_pool_init(&pool, memory, UNITS, TRACKS, bitmap);
    uint64_t seed = 4;
    uint32_t highest_size_class = 0;
    for (size_t turn = 0; turn < 3000 + COUNT_OF(held); turn++) {
        struct flr_ring *ring =
            &held[turn < 3000 ? random_below(&seed, COUNT_OF(held)) : turn - 3000];
        uint32_t size_class = 1 + (uint32_t)random_below(&seed, FLR_RING_CLASSES);
        struct flr_ring changed = *ring;
        if (ring->size_class != 0 || turn >= 3000) {
            flr_pool_give_back(&pool, *ring);
            *ring = (struct flr_ring){0};
        } else {
            changed = *ring = flr_pool_take(&pool, size_class, 0);
            assert_true(ring->size_class == size_class ||
                        (ring->size_class == 0 && size_class > 1));
        }
        for (uint32_t slot = changed.slot; slot < changed.slot + flr_ring_slots(changed.size_class);
             slot++) {
            assert_in_range(slot, 0, SLOTS - 1);
            assert_int_not_equal(taken[slot], ring->size_class != 0);
            taken[slot] = ring->size_class != 0;
        }
        highest_size_class = (uint32_t)flr_max(highest_size_class, ring->size_class);
    }
    assert_int_equal(highest_size_class, FLR_RING_CLASSES);
    assert_int_equal(pool.used_slots + pool.grown_slots + pool.rings + pool.large_rings, 0);
    munmap(memory, UNITS * FLR_RING_UNIT_BYTES);
}

TEST(test_reserving_memory_that_cannot_be_had_fails_without_a_signal)
{
    char *past_the_end =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
    assert_ptr_not_equal(past_the_end, MAP_FAILED);
    assert_false(flr_reserve(past_the_end, 1));
}

static struct flr_timebase two_ticks_per_ns(void)
{
    struct flr_timebase timebase;
    flr_timebase_init(&timebase, (struct flr_clock_pair){10000, 1000},
                      (struct flr_clock_pair){12000, 2000});
    flr_timebase_advance(&timebase, (struct flr_clock_pair){14000, 3000});
    return timebase;
}

TEST(test_ticks_are_interpolated_and_never_land_outside_the_recording)
{
    struct flr_timebase timebase = two_ticks_per_ns();
    assert_int_equal(flr_timebase_ns(&timebase, 13000), 2500);
    assert_int_equal(flr_timebase_ns(&timebase, 11000), 1500);
    assert_int_equal(flr_timebase_ns(&timebase, 0), 1000);
    assert_int_equal(flr_timebase_ns(&timebase, UINT64_MAX), 3000);
    flr_timebase_extrapolate(&timebase);
    assert_int_equal(flr_timebase_ns(&timebase, 20000), 6000);
}

TEST(test_after_the_counter_resets_time_goes_on)
{
    struct flr_timebase timebase = two_ticks_per_ns();
    flr_timebase_advance(&timebase, (struct flr_clock_pair){500, 4000});
    assert_int_equal(flr_timebase_ns(&timebase, 100), 3800);
    flr_timebase_advance(&timebase, (struct flr_clock_pair){2500, 5000});
    assert_int_equal(flr_timebase_ns(&timebase, 1500), 4500);
}

static struct flr_open_state open_state;

static void apply_as(uint64_t thread, uint32_t track, enum flr_kind kind, uint64_t id,
                     uint64_t time_ns)
{
    struct flr_event event;
    flr_event_reset(&event, kind);
    flr_event_set_u64(&event, FLR_FIELD_ID, id);
    event.time_ns = time_ns;
    event.thread = thread;
    flr_open_state_apply(&open_state, track, &event);
}

static void apply(uint32_t track, enum flr_kind kind, uint64_t id, uint64_t time_ns)
{
    apply_as(track, track, kind, id, time_ns);
}

/* Through a checkpoint and back, as the decoder would get it. */
static size_t count_carried(bool uncertain)
{
    static uint8_t packed[FLR_MAX_OPEN_STATE_BYTES];
    static struct flr_heap_item items[FLR_MAX_OPEN_STATE_ENTRIES];
    struct flr_bytes bytes = FLR_BYTES_OVER(packed);
    flr_put_open_state(&bytes, &open_state);
    assert_true(bytes.used <= flr_open_state_budget(0));
    struct flr_cursor cursor = flr_cursor_over(packed, bytes.used);
    flr_open_state_init(&open_state, 0, false);
    flr_get_open_state(&cursor, &open_state);
    assert_false(cursor.bad);

    struct flr_heap queue = {items, 0};
    size_t count = 0;
    for (flr_open_state_queue(&open_state, &queue); queue.count > 0; flr_heap_drop_first(&queue)) {
        count += flr_open_state_event(&open_state, queue.items[0])->uncertain == uncertain;
    }
    return count;
}

TEST(test_an_end_before_its_begin_leaves_no_phantom_even_across_a_checkpoint)
{
    flr_open_state_init(&open_state, 0, false);
    apply(1, FLR_KIND_ZONE_END, flr_zone_id(2, 1), 20);
    assert_int_equal(count_carried(false), 0);
    apply(2, FLR_KIND_ZONE_BEGIN, flr_zone_id(2, 1), 10);
    apply(2, FLR_KIND_ZONE_BEGIN, flr_zone_id(2, 2), 11);
    assert_int_equal(count_carried(false), 1);
}

TEST(test_when_early_ends_overflow_no_phantom_is_called_certain)
{
    flr_open_state_init(&open_state, 0, false);
    for (uint64_t seq = 1; seq <= 2000; seq++) {
        apply(1, FLR_KIND_ZONE_END, flr_zone_id(2, seq), 2 * seq + 1);
    }
    assert_int_equal(count_carried(false), 0);
    for (uint64_t seq = 1; seq <= 2000; seq++) {
        apply(2, FLR_KIND_ZONE_BEGIN, flr_zone_id(2, seq), 2 * seq);
    }
    assert_int_equal(count_carried(false), 0);
    assert_true(count_carried(true) > 0);
}

TEST(test_a_loss_casts_doubt_on_its_own_track_and_on_others_only_if_it_ends_their_zones)
{
    flr_open_state_init(&open_state, 0, false);
    apply(1, FLR_KIND_ZONE_BEGIN, flr_zone_id(1, 1), 1);
    apply(2, FLR_KIND_ZONE_BEGIN, flr_zone_id(2, 1), 1);
    flr_open_state_note_loss(&open_state, 1, FLR_LOSS_REFUSED, &(struct flr_tally){0}, 5);
    assert_int_equal(count_carried(true), 0);
    flr_open_state_note_loss(&open_state, 1, FLR_LOSS_OVERRUN, &(struct flr_tally){0}, 5);
    assert_int_equal(count_carried(true), 1);
    flr_open_state_note_loss(&open_state, 1, FLR_LOSS_OVERRUN,
                             &(struct flr_tally){.flags = FLR_TALLY_CLOSES_FOREIGN}, 5);
    assert_int_equal(count_carried(true), 2);
    apply(3, FLR_KIND_ZONE_BEGIN, flr_zone_id(3, 1), 4);
    apply(3, FLR_KIND_ZONE_BEGIN, flr_zone_id(3, 2), 6);
    assert_int_equal(count_carried(true), 3);
}

struct lock_step {
    uint32_t track;
    enum flr_kind kind;
};

enum {
    LOCK = 7,
    LOCK_TRACKS = 3
};

/* The steps are in time order. The digits of `order` say whose next step is drained in each turn.
 * False if they ask a track for more steps than it has. */
static bool drain_in_order(const struct lock_step *steps, size_t count, size_t order,
                           bool through_checkpoints)
{
    size_t next[LOCK_TRACKS] = {0};
    flr_open_state_init(&open_state, 0, false);
    for (size_t turn = 0; turn < count; turn++, order /= LOCK_TRACKS) {
        size_t *at = &next[order % LOCK_TRACKS];
        while (*at < count && steps[*at].track != order % LOCK_TRACKS + 1) {
            ++*at;
        }
        if (*at == count) {
            return false;
        }
        apply(steps[*at].track, steps[*at].kind, LOCK, *at + 1);
        ++*at;
        if (through_checkpoints) {
            count_carried(false);
        }
    }
    return true;
}

static bool has_changed_hands(void)
{
    bool has = false;
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, &open_state) {
        has |= entry->kind == FLR_KIND_LOCK_RELEASE && !(entry->flags & FLR_ENTRY_CLOSED);
    }
    return has;
}

/* The thread whose hold would be carried, or 0. */
static uint64_t holder(void)
{
    uint64_t thread = 0;
    struct flr_open_state_entry *entry = NULL;
    FOR_EACH_ENTRY (entry, &open_state) {
        thread = entry->flags & FLR_ENTRY_CLOSED || entry->kind == FLR_KIND_LOCK_RELEASE
                     ? thread
                     : entry->thread;
    }
    assert_int_equal(count_carried(false), thread != 0 || has_changed_hands());
    assert_int_equal(count_carried(true), thread != 0 && has_changed_hands());
    return thread;
}

static void expect_holder_in_any_order(const struct lock_step *steps, size_t count, uint64_t thread)
{
    size_t orders = 1;
    for (size_t turn = 0; turn < count; turn++) {
        orders *= LOCK_TRACKS;
    }
    size_t tried = 0;
    for (size_t order = 0; order < orders; order++) {
        if (drain_in_order(steps, count, order, true)) {
            assert_int_equal(holder(), thread);
            tried++;
        }
    }
    assert_true(tried > 1);
}

TEST(test_a_release_recorded_late_leaves_the_hold_of_whoever_has_the_lock_by_then)
{
    const struct lock_step next[] = {
        {1, FLR_KIND_LOCK_OBTAIN}, {2, FLR_KIND_LOCK_OBTAIN}, {1, FLR_KIND_LOCK_RELEASE}};
    expect_holder_in_any_order(next, COUNT_OF(next), 2);
    const struct lock_step next_but_one[] = {
        {1, FLR_KIND_LOCK_OBTAIN},  {2, FLR_KIND_LOCK_OBTAIN},  {3, FLR_KIND_LOCK_OBTAIN},
        {2, FLR_KIND_LOCK_RELEASE}, {1, FLR_KIND_LOCK_RELEASE}, {3, FLR_KIND_LOCK_RELEASE}};
    expect_holder_in_any_order(next_but_one, COUNT_OF(next_but_one) - 1, 3);
    expect_holder_in_any_order(next_but_one, COUNT_OF(next_but_one), 0);
}

TEST(test_a_late_release_is_still_known_after_a_checkpoint_but_is_not_awaited_for_ever)
{
    flr_open_state_init(&open_state, 0, false);
    apply(1, FLR_KIND_LOCK_OBTAIN, LOCK, 1);
    apply(2, FLR_KIND_LOCK_OBTAIN, LOCK, 2);
    flr_open_state_forget_closes(&open_state, 100 * FLR_NS_PER_MS);
    apply(1, FLR_KIND_LOCK_RELEASE, LOCK, 100 * FLR_NS_PER_MS);
    assert_int_equal(holder(), 2);
    apply(3, FLR_KIND_LOCK_OBTAIN, LOCK, FLR_NS_PER_S);
    assert_int_equal(open_state.held_bytes[FLR_OPEN_STATE_NAMES], 0);
    flr_open_state_forget_closes(&open_state, 60 * FLR_NS_PER_S);
    apply(3, FLR_KIND_LOCK_RELEASE, LOCK, 60 * FLR_NS_PER_S);
    assert_int_equal(open_state.held_bytes[FLR_OPEN_STATE_OPEN], 0);
}

TEST(test_a_migrating_fiber_and_a_hand_over_owe_no_release)
{
    const uint64_t migrant = FLR_FIRST_FIBER;
    flr_open_state_init(&open_state, 0, false);
    apply_as(migrant, 1, FLR_KIND_LOCK_OBTAIN, LOCK, 1);
    apply_as(migrant + 1, 2, FLR_KIND_LOCK_OBTAIN, LOCK, 3);
    apply_as(migrant + 1, 2, FLR_KIND_LOCK_RELEASE, LOCK, 4);
    apply_as(migrant, 2, FLR_KIND_LOCK_RELEASE, LOCK, 6);
    apply_as(migrant, 1, FLR_KIND_LOCK_RELEASE, LOCK, 2);
    apply_as(migrant, 1, FLR_KIND_LOCK_OBTAIN, LOCK, 5);
    assert_int_equal(holder(), 0);

    flr_open_state_init(&open_state, 0, false);
    apply(1, FLR_KIND_LOCK_OBTAIN, LOCK, 1);
    apply(2, FLR_KIND_LOCK_OBTAIN, LOCK, 3);
    apply(3, FLR_KIND_LOCK_RELEASE, LOCK, 2);
    assert_int_equal(holder(), 2);
    apply(1, FLR_KIND_LOCK_RELEASE, LOCK, 4);
    assert_int_equal(holder(), 0);
}

TEST(test_a_release_of_what_another_thread_obtained_ends_that_hold)
{
    const struct lock_step handed_over[] = {{1, FLR_KIND_LOCK_OBTAIN},
                                            {2, FLR_KIND_LOCK_RELEASE},
                                            {3, FLR_KIND_LOCK_OBTAIN},
                                            {2, FLR_KIND_LOCK_RELEASE}};
    expect_holder_in_any_order(handed_over, 2, 0);
    expect_holder_in_any_order(handed_over, 3, 3);
    expect_holder_in_any_order(handed_over, 4, 0);
}

/* Each hold is of a thread, or of a fiber that runs on its track. With `hands_over`, one is
 * released by the next thread. The tracks are then drained in a random order. */
static void drain_random_holds(uint64_t *seed, bool has_fibers, bool hands_over)
{
    enum {
        STEPS = 16
    };
    uint32_t tracks[STEPS];
    uint64_t threads[STEPS];
    for (size_t step = 0; step < STEPS; step += 2) {
        uint32_t track = 1 + (uint32_t)random_below(seed, LOCK_TRACKS);
        tracks[step] = tracks[step + 1] = track;
        threads[step] = threads[step + 1] =
            has_fibers && random_below(seed, 3) == 0 ? FLR_FIRST_FIBER + track : track;
    }
    if (hands_over) {
        threads[STEPS - 1] = tracks[STEPS - 1] = 1 + tracks[STEPS - 1] % LOCK_TRACKS;
    }
    size_t next[LOCK_TRACKS + 1] = {0};
    flr_open_state_init(&open_state, 0, false);
    for (size_t done = 0; done < STEPS;) {
        uint32_t track = 1 + (uint32_t)random_below(seed, LOCK_TRACKS);
        size_t step = next[track]++;
        if (step < STEPS && tracks[step] == track) {
            apply_as(threads[step], track, step % 2 ? FLR_KIND_LOCK_RELEASE : FLR_KIND_LOCK_OBTAIN,
                     LOCK, step + 1);
            done++;
        }
    }
}

TEST(test_a_lock_is_said_to_change_hands_only_if_it_did_in_whatever_order_tracks_are_drained)
{
    uint64_t seed = 1;
    unsigned noticed = 0;
    for (unsigned turn = 0; turn < 1000; turn++) {
        drain_random_holds(&seed, turn % 2, false);
        assert_false(has_changed_hands());
        drain_random_holds(&seed, false, true);
        noticed += has_changed_hands();
    }
    assert_int_equal(noticed, 1000);
}

/* Each track looks like a mutex's, but for the second one's first release. */
TEST(test_no_hold_is_called_certain_where_threads_release_for_each_other_in_turn)
{
    const struct lock_step steps[] = {{1, FLR_KIND_LOCK_OBTAIN}, {2, FLR_KIND_LOCK_RELEASE},
                                      {2, FLR_KIND_LOCK_OBTAIN}, {1, FLR_KIND_LOCK_RELEASE},
                                      {1, FLR_KIND_LOCK_OBTAIN}, {2, FLR_KIND_LOCK_RELEASE},
                                      {2, FLR_KIND_LOCK_OBTAIN}, {1, FLR_KIND_LOCK_RELEASE}};
    unsigned tried = 0;
    for (size_t order = 0; order < 6561; order++) {
        if (drain_in_order(steps, COUNT_OF(steps), order, false)) {
            assert_true(has_changed_hands());
            assert_int_equal(count_carried(false), 1);
            tried++;
        }
    }
    assert_int_equal(tried, 70);
}

TEST(test_a_release_whose_obtain_was_lost_or_before_the_recording_is_no_hand_over)
{
    flr_open_state_init(&open_state, 0, false);
    apply(1, FLR_KIND_LOCK_OBTAIN, LOCK, 1);
    flr_open_state_note_loss(&open_state, 2, FLR_LOSS_OVERRUN, &(struct flr_tally){0}, 5);
    apply(2, FLR_KIND_LOCK_RELEASE, LOCK, 6);
    assert_false(has_changed_hands());

    flr_open_state_init(&open_state, 0, false);
    apply(1, FLR_KIND_LOCK_OBTAIN, LOCK, 2);
    apply(2, FLR_KIND_LOCK_RELEASE, LOCK, 1);
    assert_false(has_changed_hands());
}

TEST(test_the_live_state_matches_a_plain_model_through_many_compactions)
{
    bool open[100] = {false};
    size_t expected = 0;
    uint64_t seed = 5;
    flr_open_state_init(&open_state, 0, false);
    for (uint64_t turn = 1; turn <= 100000; turn++) {
        uint64_t zone = random_below(&seed, COUNT_OF(open));
        apply(1, open[zone] ? FLR_KIND_ZONE_END : FLR_KIND_ZONE_BEGIN, flr_zone_id(1, zone), turn);
        apply(1, FLR_KIND_ZONE_VALUE, flr_zone_id(1, zone), turn);
        open[zone] = !open[zone];
        expected = open[zone] ? expected + 2 : expected - 2;
        if (turn % 9973 == 0) {
            assert_int_equal(count_carried(false), expected);
        }
    }
    assert_int_equal(open_state.left_out, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rings_never_overlap_growth_leaves_room_and_all_comes_back),
        cmocka_unit_test(test_reserving_memory_that_cannot_be_had_fails_without_a_signal),
        cmocka_unit_test(test_ticks_are_interpolated_and_never_land_outside_the_recording),
        cmocka_unit_test(test_after_the_counter_resets_time_goes_on),
        cmocka_unit_test(test_an_end_before_its_begin_leaves_no_phantom_even_across_a_checkpoint),
        cmocka_unit_test(test_when_early_ends_overflow_no_phantom_is_called_certain),
        cmocka_unit_test(
            test_a_loss_casts_doubt_on_its_own_track_and_on_others_only_if_it_ends_their_zones),
        cmocka_unit_test(
            test_a_release_recorded_late_leaves_the_hold_of_whoever_has_the_lock_by_then),
        cmocka_unit_test(
            test_a_late_release_is_still_known_after_a_checkpoint_but_is_not_awaited_for_ever),
        cmocka_unit_test(
            test_a_lock_is_said_to_change_hands_only_if_it_did_in_whatever_order_tracks_are_drained),
        cmocka_unit_test(
            test_a_release_whose_obtain_was_lost_or_before_the_recording_is_no_hand_over),
        cmocka_unit_test(
            test_no_hold_is_called_certain_where_threads_release_for_each_other_in_turn),
        cmocka_unit_test(test_a_migrating_fiber_and_a_hand_over_owe_no_release),
        cmocka_unit_test(test_a_release_of_what_another_thread_obtained_ends_that_hold),
        cmocka_unit_test(test_the_live_state_matches_a_plain_model_through_many_compactions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
