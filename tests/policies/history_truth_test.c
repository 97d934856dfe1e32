/* history_truth_test.c: over random mixes, the totals are the truth and the shares are fair, at any
 * instant of draining.
 *
 * One thread plays many, each but the first in a fiber of its own. The drainer may be killed around
 * each write to the region. */
#include "recorder/region/buffer.h"
#include "runtime/tracks/writer.h"
#include "tests/policies/killed_drainers.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_THREADS = 6,
    MOST_DEPTH = 4,
    MOST_NAMES = 10000,
    SITES = 2, /* the first two zone names */
    LOCKS = 3,
    SECONDS = 80,
    WINDOW_SECONDS = 30,
    MOST_TICKS = 1000,
    BUSY_LOGS = 2
};

enum {
    NAMES = FIRST_FREE_SHARED,
    OPERATIONS,
    FILLER_BYTES,
    KILL_ODDS,
    EXACT_ROWS,
    COARSE_ROWS,
    OTHERS_ROWS,
    FAIR_SHARES,
    PAST_TICKS,
    PAST_LONGEST
};

enum kind {
    ZONE,
    FRAME,
    WAIT,
    HOLD,
    PLOT,
    KINDS
};

static const char *const kind_names[KINDS] = {"zone", "frame", "wait", "hold", "plot"};

/* Of a plot, `total` is the least value and `most` the greatest. */
struct sum {
    uint64_t count;
    uint64_t total;
    uint64_t most;
    uint64_t last;
};

static struct sum zone_truths[MOST_NAMES][SECONDS + 2];
static struct sum other_truths[KINDS][LOCKS][SECONDS + 2];

static struct played_thread {
    struct flr_writer writer;
    bool has_begun;
    size_t depth;
    struct {
        flr_zone zone;
        uint64_t name;
        uint64_t since_ns;
    } open[MOST_DEPTH];
    uint64_t wait_ns;
    uint64_t hold_ns;
    uint64_t lock;
} played[MOST_THREADS];

static uint64_t threads;
static uint64_t first_second;
static uint64_t mark_ns[LOCKS];
static uint64_t tick_ns[MOST_TICKS];
static uint64_t ticks;
static struct {
    uint64_t since_ns;
    uint64_t length_ns;
} longest[SECONDS + 2]; /* of the zones that ended in each second */
static uint64_t events;

static uint64_t second_of(uint64_t time_ns)
{
    return time_ns / FLR_NS_PER_S - first_second;
}

static struct sum *truths_of(enum kind kind, uint64_t number)
{
    return kind == ZONE ? zone_truths[number] : other_truths[kind][number];
}

static void add(enum kind kind, struct sum *sum, struct sum more)
{
    if (more.count != 0) {
        sum->total = kind != PLOT      ? sum->total + more.total
                     : sum->count == 0 ? more.total
                                       : flr_min(sum->total, more.total);
        sum->count += more.count;
        sum->most = flr_max(sum->most, more.most);
        sum->last = more.last;
    }
}

static void count(enum kind kind, uint64_t number, uint64_t value)
{
    add(kind, &truths_of(kind, number)[second_of(flr_monotonic_ns())],
        (struct sum){1, value, value, value});
}

static const char *name_of(uint64_t number)
{
    static char name[24];
    snprintf(name, sizeof name, "n%lu", number);
    return name;
}

static void step_zone(struct played_thread *thread, uint64_t now_ns)
{
    if (thread->depth == 0 || (thread->depth < MOST_DEPTH && below(2) == 0)) {
        uint64_t name = below(below(2) == 0 ? SITES : shared[NAMES]);
        thread->open[thread->depth].zone = name == 0   ? FLR_ZONE_BEGIN("n0")
                                           : name == 1 ? FLR_ZONE_BEGIN("n1")
                                                       : flr_zone_begin_named(name_of(name));
        thread->open[thread->depth].name = name;
        thread->open[thread->depth++].since_ns = now_ns;
        return;
    }
    /* Now and then it is an outer zone that ends, or another thread's. */
    struct played_thread *owner = below(50) == 0 ? &played[below(threads)] : thread;
    owner = owner->depth > 0 ? owner : thread;
    size_t index = below(20) == 0 ? 0 : owner->depth - 1;
    uint64_t length_ns = now_ns - owner->open[index].since_ns;
    flr_zone_end(owner->open[index].zone);
    count(ZONE, owner->open[index].name, length_ns);
    if (length_ns > longest[second_of(now_ns)].length_ns) {
        longest[second_of(now_ns)].length_ns = length_ns;
        longest[second_of(now_ns)].since_ns = now_ns - length_ns;
    }
    owner->open[index] = owner->open[--owner->depth];
}

static void step_lock(struct played_thread *thread, uint64_t now_ns)
{
    if (thread->hold_ns != 0) {
        flr_lock_shared_released(1 + thread->lock);
        count(HOLD, thread->lock, now_ns - thread->hold_ns);
        thread->hold_ns = 0;
    } else if (thread->wait_ns != 0) {
        flr_lock_shared_obtained(1 + thread->lock);
        count(WAIT, thread->lock, now_ns - thread->wait_ns);
        thread->wait_ns = 0;
        thread->hold_ns = now_ns;
    } else {
        thread->lock = below(LOCKS);
        flr_lock_shared_waiting(1 + thread->lock);
        thread->wait_ns = now_ns;
    }
}

static void operate(struct played_thread *thread, const uint64_t *weights)
{
    step_clock(1 + below(2 * FLR_NS_PER_S * (SECONDS - 4) / shared[OPERATIONS]));
    uint64_t now_ns = flr_monotonic_ns();
    uint64_t choice = below(weights[4]);
    uint64_t number = below(2);
    events++;
    if (thread == played && ticks < MOST_TICKS &&
        now_ns > tick_ns[flr_excess(ticks, 1)] + MS(900)) {
        FLR_LOG("tick %lu", ticks);
        tick_ns[ticks++] = now_ns;
    } else if (choice < weights[0]) {
        step_zone(thread, now_ns);
    } else if (choice < weights[1]) {
        step_lock(thread, now_ns);
    } else if (choice < weights[2]) {
        uint64_t value = below(1000);
        flr_plot_int(name_of(number), (int64_t)value);
        count(PLOT, number, value);
    } else if (choice < weights[3]) {
        flr_frame_mark(name_of(number));
        if (mark_ns[number] != 0) {
            count(FRAME, number, now_ns - mark_ns[number]);
        }
        mark_ns[number] = now_ns;
    } else if (below(5) == 0) {
        FLR_LOG("busy 0 %lu", 1000 + below(1000));
    } else {
        FLR_LOG("busy 1 %lu", 1000 + below(1000));
    }
}

static void record(uint64_t operations, const uint64_t *weights)
{
    static uint64_t filled_bytes;
    static char filler[FLR_MAX_TEXT_BYTES - 100];
    for (uint64_t end = events + operations; events < end;) {
        struct played_thread *thread = &played[below(threads)];
        flr_this_writer = thread->writer;
        if (!thread->has_begun && thread != played) {
            flr_fiber_enter(flr_fiber_create("played", 0));
            events += 2;
        }
        thread->has_begun = true;
        for (uint64_t run = 1 + below(below(8) == 0 ? 100 : 4); run > 0; run--) {
            operate(thread, weights);
        }
        for (; filled_bytes < events * shared[FILLER_BYTES]; filled_bytes += sizeof filler) {
            memset(filler, (int)('a' + events % 26), sizeof filler - 1);
            FLR_LOG("%s", filler);
            events++;
        }
        thread->writer = flr_this_writer;
    }
}

/* What one reading of the region has found. */
static struct reading {
    struct sum totals[KINDS];
    bool is_partial[KINDS];
    bool has_others[KINDS];
    uint64_t tick_counts[MOST_TICKS];
    uint64_t busy_counts[BUSY_LOGS];
    uint64_t longest_since_ns;
    uint64_t longest_rows;
    uint64_t recorded_rows;
} reading;

static uint64_t busy_sums[BUSY_LOGS]; /* over all readings */

static struct sum true_sum(enum kind kind, uint64_t number, uint64_t since_ns, uint64_t until_ns)
{
    struct sum sum = {0};
    for (uint64_t second = second_of(since_ns); second <= second_of(until_ns - 1); second++) {
        add(kind, &sum, truths_of(kind, number)[second]);
    }
    return sum;
}

static void check_totals(json_object *row)
{
    enum kind kind = ZONE;
    while (strcmp(json_object_get_string(json_object_object_get(row, "of")), kind_names[kind]) !=
           0) {
        kind++;
    }
    struct sum found = {member(row, "count"), member(row, kind == PLOT ? "least" : "total_ns"),
                        member(row, kind == PLOT ? "most" : "max_ns"), member(row, "last")};
    add(kind, &reading.totals[kind], found);
    json_object *histogram = json_object_object_get(row, "histogram");
    uint64_t counted = 0;
    for (size_t index = 0; histogram && index < json_object_array_length(histogram); index++) {
        counted += (uint64_t)json_object_get_int64(json_object_array_get_idx(histogram, index));
    }
    REQUIRE(kind == PLOT || counted == found.count || (!histogram && shared[NAMES] == MOST_NAMES));
    if (json_object_object_get(row, "others")) {
        reading.has_others[kind] = true;
        shared[OTHERS_ROWS]++;
        return;
    }
    const char *name = json_object_get_string(json_object_object_get(row, "name"));
    uint64_t span_ns = member(row, "until_ns") - member(row, "since_ns");
    struct sum truth = true_sum(kind, name ? strtoull(name + 1, NULL, 10) : member(row, "id") - 1,
                                member(row, "since_ns"), member(row, "until_ns"));
    if (json_object_object_get(row, "partial")) {
        reading.is_partial[kind] = true;
        REQUIRE(found.count <= truth.count);
        return;
    }
    REQUIRE(found.count == truth.count && found.total == truth.total && found.most == truth.most);
    REQUIRE(kind != PLOT || found.last == truth.last);
    REQUIRE(span_ns <= FLR_NS_PER_S ||
            member(row, "until_ns") < flr_monotonic_ns() - WINDOW_SECONDS * FLR_NS_PER_S);
    shared[span_ns > FLR_NS_PER_S ? COARSE_ROWS : EXACT_ROWS]++;
}

static bool begins_with(struct flr_text text, const char *start)
{
    return text.length >= strlen(start) && memcmp(text.bytes, start, strlen(start)) == 0;
}

static void check_row(const struct flr_event *row)
{
    struct flr_text text = flr_event_text(row, FLR_FIELD_TEXT);
    reading.recorded_rows += row->extra.length == 0;
    json_object *totals = parse_member(row->extra, "\"totals\":");
    if (totals) {
        check_totals(totals);
        json_object_put(totals);
    } else if (begins_with(text, "tick ")) {
        uint64_t tick = 0;
        while (tick_ns[tick] != row->time_ns) {
            REQUIRE(++tick < ticks);
        }
        reading.tick_counts[tick]++;
        shared[PAST_TICKS] += row->history;
    } else if (begins_with(text, "busy ") && row->history) {
        reading.busy_counts[text.bytes[5] - '0']++;
        busy_sums[text.bytes[5] - '0']++;
    } else if (row->kind == FLR_KIND_ZONE_BEGIN && row->time_ns == reading.longest_since_ns) {
        reading.longest_rows++;
        shared[PAST_LONGEST] += row->history;
    }
}

static void check_sums(void)
{
    for (enum kind kind = ZONE; kind < KINDS; kind++) {
        struct sum truth = {0};
        for (uint64_t number = 0; number < (kind == ZONE ? shared[NAMES] : LOCKS); number++) {
            add(kind, &truth,
                true_sum(kind, number, first_second * FLR_NS_PER_S, flr_monotonic_ns() + 1));
        }
        /* A frame is missed where a checkpoint came between the tracks that marked its set. */
        if (kind != FRAME || !reading.is_partial[kind]) {
            REQUIRE(reading.totals[kind].count == truth.count);
            REQUIRE(reading.totals[kind].total == truth.total);
            REQUIRE(reading.totals[kind].most == truth.most);
        }
        REQUIRE(!reading.is_partial[kind] || reading.has_others[kind] ||
                (kind == FRAME && threads > 1));
    }
}

static void check_events(uint64_t since_ns)
{
    for (uint64_t tick = 0; tick < ticks; tick++) {
        REQUIRE(reading.tick_counts[tick] == 1 ||
                (tick_ns[tick] < since_ns && reading.tick_counts[tick] == 0));
    }
    REQUIRE(reading.longest_rows == 1);
}

/* One of the two is four times as busy as the other, and both are far over their share. Between two
 * thinnings either may have the spare room too, so they are compared over all readings. */
static void check_fairness(void)
{
    const uint64_t *counts = reading.busy_counts;
    REQUIRE(counts[0] > 50 && counts[1] > 50);
    REQUIRE(busy_sums[1] < 2 * busy_sums[0] && busy_sums[0] < 2 * busy_sums[1]);
    shared[FAIR_SHARES]++;
}

static void check_rows(struct flr_decoder *decoder)
{
    uint64_t since_ns = flr_monotonic_ns() - WINDOW_SECONDS * FLR_NS_PER_S;
    reading = (struct reading){0};
    for (uint64_t second = second_of(flr_monotonic_ns()), most_ns = 0, left = WINDOW_SECONDS;
         second <= SECONDS && left > 0; second--, left--) {
        reading.longest_since_ns = longest[second].length_ns > most_ns ? longest[second].since_ns
                                                                       : reading.longest_since_ns;
        most_ns = flr_max(most_ns, longest[second].length_ns);
    }
    struct flr_event last = {0};
    struct flr_item item;
    for (; (item = flr_decoder_next(decoder)).type == FLR_ITEM_EVENT; last = *item.event) {
        REQUIRE(item.event->time_ns >= last.time_ns);
        check_row(item.event);
    }
    REQUIRE(item.type == FLR_ITEM_REPORT && item.report->observed_events == last.seq);
    REQUIRE(reading.recorded_rows + item.report->overwritten_events == events);
    if (item.report->overwritten_events != 0) {
        check_sums();
    }
    check_events(since_ns);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(flr_buffer_append) __real_flr_buffer_append, __wrap_flr_buffer_append;
__typeof__(flr_double_buffer_post) __real_flr_double_buffer_post, __wrap_flr_double_buffer_post;

void __wrap_flr_buffer_append(struct flr_buffer_writer *writer, const void *frame, size_t size)
{
    perhaps_die(shared[KILL_ODDS] * 20);
    __real_flr_buffer_append(writer, frame, size);
    perhaps_die(shared[KILL_ODDS] * 20);
}

bool __wrap_flr_double_buffer_post(const struct flr_double_buffer *area,
                                   struct flr_double_writer *writer,
                                   const struct flr_posted_part parts[FLR_POSTED_PARTS])
{
    perhaps_die(shared[KILL_ODDS]);
    bool is_posted = __real_flr_double_buffer_post(area, writer, parts);
    perhaps_die(shared[KILL_ODDS]);
    return is_posted;
}

/* The played threads have one id, so all but the latest would be taken to have ended. */
bool __wrap_flr_reap_if_due(void);
bool __wrap_flr_reap_if_due(void)
{
    return false;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void play(void)
{
    uint64_t weights[5];
    start_drainers(check_rows);
    threads = 1 + below(MOST_THREADS);
    weights[0] = 50 + below(100);
    for (size_t kind = 1; kind < 4; kind++) {
        weights[kind] = weights[kind - 1] + 1 + below(kind == 1 ? 60 : 10);
    }
    weights[4] = 2 * weights[3];
    first_second = flr_monotonic_ns() / FLR_NS_PER_S;
    while (second_of(flr_monotonic_ns()) < SECONDS - 2) {
        record(1 + below(shared[OPERATIONS] / 400), weights);
        drain_in_turn(200);
    }
    record(100, weights);
    check_region();
    check_fairness();
    _exit(0);
}

static void play_and_count(const char *settings, uint64_t seeds)
{
    play_seeds(play, settings, seeds);
    assert_true(shared[KILLS] > 0 && shared[EXACT_ROWS] > 0 && shared[COARSE_ROWS] > 0);
    assert_true(shared[PAST_TICKS] > 10 * seeds && shared[PAST_LONGEST] > 0);
    assert_int_equal(shared[FAIR_SHARES], seeds);
}

TEST(test_totals_are_exact_and_shares_fair_at_any_kill_and_change_of_hands)
{
    shared[NAMES] = 20;
    shared[OPERATIONS] = 150000;
    shared[FILLER_BYTES] = 60;
    shared[KILL_ODDS] = 60;
    play_and_count("BUFFER=1M SWEEP=off", 6);
    assert_int_equal(shared[OTHERS_ROWS], 0);
}

TEST(test_ten_thousand_sources_lose_no_count_and_starve_no_quiet_one)
{
    shared[NAMES] = MOST_NAMES;
    shared[OPERATIONS] = 1000000;
    shared[FILLER_BYTES] = 50;
    shared[KILL_ODDS] = 300;
    play_and_count("BUFFER=8M SWEEP=off", 1);
    assert_true(shared[OTHERS_ROWS] > 0);
}

TEST(test_with_the_default_buffer_each_of_those_has_exact_totals)
{
    shared[NAMES] = MOST_NAMES;
    shared[OPERATIONS] = 1000000;
    shared[FILLER_BYTES] = 80;
    shared[KILL_ODDS] = 300;
    play_and_count("SWEEP=off", 1);
    assert_int_equal(shared[OTHERS_ROWS], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_totals_are_exact_and_shares_fair_at_any_kill_and_change_of_hands),
        HOST_TEST(test_ten_thousand_sources_lose_no_count_and_starve_no_quiet_one),
        HOST_TEST(test_with_the_default_buffer_each_of_those_has_exact_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
