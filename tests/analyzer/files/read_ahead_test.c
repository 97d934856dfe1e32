/* Reading ahead on another thread changes nothing that a reader's caller can see. */
#include "analyzer/input/readers/read_ahead.h"
#include "analyzer/support/failure.h"
#include "tests/analyzer/shell.h"

#include <errno.h>
#include <stdatomic.h>

enum {
    ITEMS = 60000, /* several times what the batches hold */
    LONGEST_TEXT = 3 * BATCH_BYTES
};

static const char lasting_text[] = "as long as the source";

/* It writes over all that it gave before, as a reader may. */
struct source {
    _Atomic uint64_t given;
    uint64_t failing_at; /* or 0 */
    struct flr_event event;
    struct flr_report report;
    char text[LONGEST_TEXT + 1];
};

static struct flr_text text_of_item(struct source *source, uint64_t number)
{
    uint32_t length = number % 5003 == 0 ? LONGEST_TEXT : (uint32_t)(number % 90);
    memset(source->text, 'a' + (int)(number % 26), length);
    source->text[length] = '\0';
    return (struct flr_text){source->text, length};
}

static void fill_event(struct flr_event *event, uint64_t number, struct flr_text text)
{
    flr_event_reset(event, (enum flr_kind)(number % FLR_KIND_COUNT));
    event->seq = number;
    event->time_ns = 3 * number;
    event->thread = number % 7;
    event->carried = number % 11 == 0;
    event->uncertain = number % 13 == 0;
    event->history = number % 17 == 0;
    event->gap = number % 19 == 0 ? (struct flr_gap){number, 2, 5, FLR_LOSS_REFUSED} : event->gap;
    event->extra = number % 23 == 0 ? text : event->extra;
    for (enum flr_field field = 0; field < FLR_FIELD_COUNT; field++) {
        if (number % 1009 != 0 && (number + field) % 12 != 0) {
            continue;
        }
        if (flr_field_types[field] == FLR_TYPE_TEXT) {
            flr_event_set_text(event, field, field % 2 ? text : flr_text_of(lasting_text));
        } else {
            flr_event_set_u64(event, field, ~number + field);
        }
    }
}

static struct flr_item next_item(void *state)
{
    struct source *source = state;
    uint64_t number = ++source->given;
    struct flr_text text = text_of_item(source, number);
    if (number == source->failing_at) {
        give_up(E2BIG, "item %d", (int)number);
    }
    if (number > ITEMS) {
        return (struct flr_item){.type = FLR_ITEM_END};
    }
    if (number % 101 == 0) {
        return (struct flr_item){.type = FLR_ITEM_DAMAGE, .problem = text.bytes};
    }
    if (number % 103 == 0) {
        source->report = (struct flr_report){.buffer_bytes = number, .damage = text, .extra = text};
        return (struct flr_item){.type = FLR_ITEM_REPORT, .report = &source->report};
    }
    fill_event(&source->event, number, text);
    return (struct flr_item){.type = FLR_ITEM_EVENT, .event = &source->event};
}

static void assert_same_event(const struct flr_event *got, const struct flr_event *wanted)
{
    assert_true(got->kind == wanted->kind && got->seq == wanted->seq &&
                got->time_ns == wanted->time_ns && got->thread == wanted->thread);
    assert_true(got->carried == wanted->carried && got->uncertain == wanted->uncertain &&
                got->history == wanted->history);
    assert_true(got->gap.count == wanted->gap.count && got->gap.thread == wanted->gap.thread &&
                got->gap.since_ns == wanted->gap.since_ns && got->gap.cause == wanted->gap.cause);
    assert_true(flr_text_equal(got->extra, wanted->extra));
    assert_int_equal(got->present, wanted->present);
    for (uint64_t rest = got->present; rest != 0;) {
        enum flr_field field = flr_take_field(&rest);
        assert_true(flr_field_types[field] == FLR_TYPE_TEXT
                        ? flr_text_equal(got->values[field].text, wanted->values[field].text)
                        : got->values[field].u64 == wanted->values[field].u64);
    }
}

static struct source theirs;
static struct source ours;

/* Returns false at the end. */
static bool check_next(struct read_ahead *ahead)
{
    struct flr_item got = read_ahead_next(ahead);
    struct flr_item wanted = next_item(&ours);
    assert_int_equal(got.type, wanted.type);
    if (got.type == FLR_ITEM_EVENT) {
        assert_same_event(got.event, wanted.event);
    } else if (got.type == FLR_ITEM_DAMAGE) {
        assert_string_equal(got.problem, wanted.problem);
    } else if (got.type == FLR_ITEM_REPORT) {
        assert_int_equal(got.report->buffer_bytes, wanted.report->buffer_bytes);
        assert_true(flr_text_equal(got.report->damage, wanted.report->damage) &&
                    flr_text_equal(got.report->extra, wanted.report->extra));
    }
    return got.type != FLR_ITEM_END;
}

static void check_the_rest(void *ahead)
{
    while (check_next(ahead)) {
    }
}

static struct read_ahead *start(uint64_t failing_at)
{
    theirs.given = ours.given = 0;
    theirs.failing_at = failing_at;
    struct read_ahead *ahead = read_ahead_start(
        next_item, &theirs, (struct lasting_bytes){(uintptr_t)lasting_text, sizeof lasting_text});
    assert_non_null(ahead);
    return ahead;
}

TEST(test_every_sort_of_item_comes_whole_and_in_order)
{
    struct read_ahead *ahead = start(0);
    check_the_rest(ahead);
    read_ahead_stop(ahead);
    assert_int_equal(theirs.given, ITEMS + 1);
}

TEST(test_the_caller_gives_up_just_where_the_source_did)
{
    static const uint64_t places[] = {1, 2, 5004, ITEMS};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct read_ahead *ahead = start(places[i]);
        struct failure failure;
        assert_int_equal(attempt(check_the_rest, ahead, &failure), -E2BIG);
        read_ahead_stop(ahead);
        assert_int_equal(ours.given, places[i] - 1);
        assert_int_equal(strtoull(failure.reason + strlen("item "), NULL, 10), places[i]);
    }
}

TEST(test_a_paused_source_is_the_callers_and_may_be_stopped_at_any_point)
{
    struct read_ahead *ahead = start(0);
    while (ours.given < ITEMS / 2 && check_next(ahead)) {
        if (ours.given % 997 == 0) {
            read_ahead_pause(ahead);
            uint64_t given = theirs.given;
            memset(theirs.text, '!', sizeof theirs.text);
            assert_int_equal(theirs.given, given);
        }
    }
    read_ahead_stop(ahead);
    assert_true(theirs.given < ITEMS);
    read_ahead_stop(start(0));
}

/* A pipe is never read ahead. The samples need the module, which only a look ahead finds. */
TEST(test_a_long_file_gives_what_a_pipe_does)
{
    shell(0, "{ row 1 start 1 1 '\"flightrec\":{\"format\":1}'\n"
             "  seq 20000 | sed \"s/.*/$(row 0 message '&' 1 '\"text\":\"turn &\"' |"
             "                              sed 's,/,\\\\/,')/\"\n"
             "  echo torn; row 0 sample 20001 1 '\"address\":4200'\n"
             "  seq 20002 40000 | sed \"s/.*/$(row 0 frame '&' 1 | sed 's,/,\\\\/,')/\"\n"
             "  row 0 app.info 40000 0 '\"flightrec\":{\"module\":{\"path\":\"/absent/shop\",'"
             "'\"start\":\"0x1000\",\"end\":\"0x2000\",\"bias\":\"0x1000\"}}'; } >long\n"
             "gzip -k long\n"
             "for command in summary 'show events --top all --format jsonl'; do\n"
             "  cat long | flightrec $command - >piped 2>said; grep -q 'line 20002' said\n"
             "  for file in long long.gz; do\n"
             "    flightrec $command - <$file 2>said | cmp - piped; grep -q 'line 20002' said\n"
             "  done\n"
             "done\n"
             "flightrec show samples long --format jsonl");
    assert_column("sample", "label", "'[shop]'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_sort_of_item_comes_whole_and_in_order),
        cmocka_unit_test(test_the_caller_gives_up_just_where_the_source_did),
        cmocka_unit_test(test_a_paused_source_is_the_callers_and_may_be_stopped_at_any_point),
        cmocka_unit_test(test_a_long_file_gives_what_a_pipe_does),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
