/* packer_test.c: zones through the packer's quick loops, against converting each stamp alone. */
#include "recorder/drain/packer.h"
#include "runtime/tracks/record.h"
#include "tests/support/testing.h"
#include "tests/unit/zone_row.h"

enum {
    TRACK = 5,
    BLOCKS = 40,
    BLOCK_EVENTS = FLR_BLOCK_WORDS / FLR_SHORT_RECORD_WORDS - 1,
    MOST_DEPTH = 4,
    START_TICKS = 1000000
};

static struct flr_timebase timebase;
static struct flr_packer packer;
static uint64_t seed;

static struct model {
    struct zone_row rows[BLOCKS * BLOCK_EVENTS];
    size_t count;
    uint64_t ticks;
    uint64_t last_ns;
    uint32_t site;
    uint32_t depth;
    const struct zone_row *open[MOST_DEPTH];
    size_t slow_zones;
    size_t rows_read;
} model;

/* Mostly it is one brief zone over and over. One record in `calm` breaks the pattern. */
static void plant_record(uint64_t *record, uint64_t calm)
{
    uint64_t oddity = random_below(&seed, calm) == 0 ? 1 + random_below(&seed, 5) : 0;
    model.ticks += random_below(&seed, oddity == 1 ? 20000 : 82);
    model.site = oddity == 2 ? 1 + 64 * (uint32_t)random_below(&seed, 3) : model.site;
    record[1] = oddity == 3 ? model.ticks - 100 : oddity == 4 ? START_TICKS - 1 : model.ticks;
    model.last_ns = flr_max(flr_timebase_ns(&timebase, record[1]), model.last_ns);
    struct zone_row *row = &model.rows[model.count++];
    if (model.depth == 0 || (oddity == 5 && model.depth < MOST_DEPTH)) {
        *row = (struct zone_row){model.last_ns, flr_zone_id(TRACK, model.count), 0, model.site};
        record[0] = (uint64_t)model.site << FLR_TAG_BITS | FLR_TAG_BEGIN;
        model.open[model.depth++] = row;
    } else {
        const struct zone_row *begin = model.open[--model.depth];
        *row = (struct zone_row){model.last_ns, begin->id, 0, ENDS_ZONE};
        record[0] = begin->id << FLR_TAG_BITS | FLR_TAG_END;
    }
}

/* The drainer finds slow zones among the ends that the unmatched list has. */
static bool unmatched_has_end(uint64_t id)
{
    struct flr_unmatched_walk walk = {0};
    struct flr_event event;
    while (flr_unmatched_next(&packer.unmatched, &packer.chunk, &walk, &event)) {
        if (event.kind == FLR_KIND_ZONE_END && flr_event_u64(&event, FLR_FIELD_ID) == id) {
            return true;
        }
    }
    return false;
}

/* Of the chunk in a frame. It lasts until the next call. */
static struct flr_chunk_reader *reader_of(const void *frame)
{
    static struct flr_chunk_reader reader;
    struct flr_cursor cursor = flr_frame_at(frame, 0).payload;
    struct flr_chunk chunk;
    assert_true(flr_get_chunk_header(&cursor, &chunk));
    flr_chunk_reader_open(&reader, &chunk, cursor);
    return &reader;
}

static void check_chunk(void *unused, const void *frame, size_t size)
{
    (void)unused;
    (void)size;
    struct flr_chunk_reader *reader = reader_of(frame);
    struct flr_event event;
    while (flr_chunk_reader_next(reader, &event)) {
        assert_true(model.rows_read < model.count);
        const struct zone_row *expected = &model.rows[model.rows_read++];
        struct zone_row row = zone_row_of(&event);
        assert_int_equal(row.time_ns, expected->time_ns);
        assert_int_equal(row.id, expected->id);
        assert_int_equal(row.site, expected->site);
        const struct zone_row *begin = &model.rows[(row.id >> FLR_TRACK_BITS) - 1];
        if (row.time_ns - begin->time_ns > packer.slow_zone_ns) {
            assert_true(unmatched_has_end(row.id));
            model.slow_zones++;
        }
    }
}

/* A horizon cuts each block in two, as when the drainer turns to another track. */
static void feed_block(const uint64_t *block)
{
    uint64_t horizon_ticks = block[2 * random_below(&seed, BLOCK_EVENTS) + 3];
    size_t within = FLR_SHORT_RECORD_WORDS;
    while (within < FLR_BLOCK_WORDS && block[within + 1] <= horizon_ticks) {
        within += FLR_SHORT_RECORD_WORDS;
    }
    size_t taken = flr_packer_feed(&packer, block, FLR_BLOCK_WORDS, horizon_ticks, NULL);
    assert_int_equal(taken, within > FLR_SHORT_RECORD_WORDS ? within : 0);
    assert_int_equal(
        flr_packer_feed(&packer, block + taken, FLR_BLOCK_WORDS - taken, UINT64_MAX, block),
        FLR_BLOCK_WORDS - taken);
}

TEST(test_zones_read_back_with_their_times_and_every_slow_one_is_kept)
{
    static const uint64_t calms[] = {3, 40, 3000};
    static const uint64_t slow_limits_ns[] = {FLR_FOREVER, 30, 31, 32, 1000};
    struct flr_clock_pair start = {.ticks = START_TICKS, .ns = 7000000};
    for (uint64_t turn = 0; turn < 30; turn++) {
        seed = turn + 1;
        flr_timebase_init(&timebase, start, start);
        flr_timebase_advance(&timebase, (struct flr_clock_pair){.ticks = start.ticks + 240000007,
                                                                .ns = start.ns + 100000000});
        model = (struct model){.ticks = START_TICKS, .site = 1};
        packer.timebase = &timebase;
        packer.emit = check_chunk;
        packer.slow_zone_ns = slow_limits_ns[turn % 5];
        flr_packer_begin(&packer, TRACK, &(struct flr_tally){0},
                         &(struct flr_track_state){.owner_generation = 9}, 0);
        for (int number = 0; number < BLOCKS; number++) {
            uint64_t block[FLR_BLOCK_WORDS] = {(model.count + 1) << FLR_TAG_BITS | FLR_TAG_BLOCK};
            for (size_t at = FLR_SHORT_RECORD_WORDS; at < FLR_BLOCK_WORDS;
                 at += FLR_SHORT_RECORD_WORDS) {
                plant_record(&block[at], calms[turn % 3]);
            }
            feed_block(block);
        }
        flr_packer_finish(&packer, false);
        assert_int_equal(model.rows_read, model.count);
        assert_true(packer.slow_zone_ns > 32 || model.slow_zones > 0);
    }
}

static struct flr_track_state track_state = {.owner_generation = 9};

static void drop_chunk(void *unused, const void *frame, size_t size)
{
    (void)unused;
    (void)frame;
    (void)size;
}

/* Packs a block with one event, in a pass of its own, and returns the event's time. */
static uint64_t pack_alone(struct flr_tally tally, uint64_t seq, enum flr_kind kind, uint64_t ticks)
{
    uint64_t block[] = {seq << FLR_TAG_BITS | FLR_TAG_BLOCK, 0,
                        flr_event_word(kind, FLR_EVENT_HEADER_WORDS), ticks, 0};
    flr_packer_begin(&packer, TRACK, &tally, &track_state, 0);
    assert_int_equal(flr_packer_feed(&packer, block, COUNT_OF(block), UINT64_MAX, NULL),
                     COUNT_OF(block));
    flr_packer_finish(&packer, false);
    return packer.chunk.tally.last_ns;
}

TEST(test_a_frame_takes_the_time_before_it_only_if_nothing_was_lost_between)
{
    flr_timebase_init(&timebase, (struct flr_clock_pair){.ticks = 1000, .ns = 1000},
                      (struct flr_clock_pair){.ticks = 9000, .ns = 9000});
    packer.timebase = &timebase;
    packer.emit = drop_chunk;
    assert_int_equal(pack_alone((struct flr_tally){0}, 1, FLR_KIND_SAMPLE_FRAME, 2000), 2000);
    assert_int_equal(pack_alone((struct flr_tally){0}, 1, FLR_KIND_SAMPLE, 3000), 3000);
    struct flr_tally after_sample = packer.chunk.tally;
    assert_int_equal(pack_alone(after_sample, 2, FLR_KIND_SAMPLE_FRAME, 4000), 3000);
    assert_int_equal(pack_alone(after_sample, 3, FLR_KIND_SAMPLE_FRAME, 4000), 4000);
    assert_int_equal(pack_alone(after_sample, 2, FLR_KIND_SAMPLE, 4000), 4000);

    /* A handler's event is refused, and a pass tells of that, before the next frame comes. */
    track_state.refused = after_sample.refused = 1;
    track_state.refused_ticks = 9500;
    flr_timebase_advance(&timebase, (struct flr_clock_pair){.ticks = 20000, .ns = 20000});
    timebase.earliest_ns = 9600;
    assert_int_equal(pack_alone(after_sample, 2, FLR_KIND_SAMPLE_FRAME, 3000), 9600);
    track_state.refused_ticks = 2500;
    assert_int_equal(pack_alone(after_sample, 2, FLR_KIND_SAMPLE_FRAME, 3000), 3000);
}

/* Of all events, and of those that the packer leaves unmatched. */
static struct flr_open_state open_states[2];
static uint64_t unmatched_count;

static void compare_open_states(void *unused, const void *frame, size_t size)
{
    (void)unused;
    (void)size;
    struct flr_chunk_reader *reader = reader_of(frame);
    struct flr_event event;
    while (flr_chunk_reader_next(reader, &event)) {
        flr_open_state_apply(&open_states[0], TRACK, &event);
    }
    struct flr_unmatched_walk walk = {0};
    for (; flr_unmatched_next(&packer.unmatched, &packer.chunk, &walk, &event); unmatched_count++) {
        flr_open_state_apply(&open_states[1], TRACK, &event);
    }
    static uint8_t rooms[2][64 * FLR_KIB];
    struct flr_bytes packed[2] = {FLR_BYTES_OVER(rooms[0]), FLR_BYTES_OVER(rooms[1])};
    flr_put_open_state(&packed[0], &open_states[0]);
    flr_put_open_state(&packed[1], &open_states[1]);
    assert_int_equal(packed[0].used, packed[1].used);
    assert_memory_equal(rooms[0], rooms[1], packed[0].used);
}

/* Each step is of any lock, so holds overlap in every way. Returns how many there were. */
static uint64_t pack_lock_steps(uint64_t locks, bool gives_up)
{
    enum flr_lock_step next_steps[100] = {0};
    struct flr_clock_pair start = {.ticks = START_TICKS, .ns = 7000000};
    flr_timebase_init(&timebase, start, start);
    flr_timebase_advance(&timebase,
                         (struct flr_clock_pair){start.ticks + 100000000, start.ns + 100000000});
    flr_open_state_init(&open_states[0], 16 * FLR_MIB, false);
    flr_open_state_init(&open_states[1], 16 * FLR_MIB, false);
    packer.timebase = &timebase;
    packer.emit = compare_open_states;
    flr_packer_begin(&packer, TRACK, &(struct flr_tally){0},
                     &(struct flr_track_state){.owner_generation = 9}, 0);
    uint64_t count = unmatched_count = 0;
    for (int number = 0; number < 10 * BLOCKS; number++) {
        uint64_t block[FLR_BLOCK_WORDS] = {(count + 1) << FLR_TAG_BITS | FLR_TAG_BLOCK};
        for (size_t at = FLR_SHORT_RECORD_WORDS; at + 4 <= FLR_BLOCK_WORDS; at += 4) {
            uint64_t lock = random_below(&seed, locks);
            enum flr_lock_step step = next_steps[lock];
            step = step == FLR_STEP_WAIT && random_below(&seed, 4) == 0 ? FLR_STEP_OBTAIN : step;
            bool marks = gives_up && step == FLR_STEP_OBTAIN && random_below(&seed, 8) == 0;
            next_steps[lock] = marks ? FLR_STEP_WAIT : (step + 1) % FLR_LOCK_STEPS;
            unsigned kind = (lock % 3 == 0 ? FLR_KIND_LOCK_SHARED_WAIT : FLR_KIND_LOCK_WAIT) + step;
            block[at] = flr_event_word(marks ? FLR_KIND_LOCK_MARK : kind, 4);
            block[at + 1] = START_TICKS + ++count / 3;
            block[at + 2] = FLR_FIELD(ID);
            block[at + 3] = 1 + 2 * lock;
        }
        flr_packer_feed(&packer, block, FLR_BLOCK_WORDS, UINT64_MAX, NULL);
    }
    flr_packer_finish(&packer, false);
    assert_int_equal(packer.chunk.tally.recorded, count);
    return count;
}

TEST(test_the_unmatched_steps_of_locks_leave_the_open_state_as_all_of_them_would)
{
    seed = 1;
    for (uint64_t locks = 1; locks <= 100; locks += 9) {
        pack_lock_steps(locks, true);
    }
}

TEST(test_holds_that_interleave_seldom_reach_the_open_state)
{
    seed = 1;
    uint64_t count = pack_lock_steps(6, false);
    assert_in_range(unmatched_count, 1, count / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_zones_read_back_with_their_times_and_every_slow_one_is_kept),
        cmocka_unit_test(
            test_the_unmatched_steps_of_locks_leave_the_open_state_as_all_of_them_would),
        cmocka_unit_test(test_holds_that_interleave_seldom_reach_the_open_state),
        cmocka_unit_test(test_a_frame_takes_the_time_before_it_only_if_nothing_was_lost_between),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
