/* The table of threads, and its copies in the region. */
#include "recorder/stacks/sockets.h"
#include "recorder/stacks/thread_table.h"
#include "runtime/base/clock.h"
#include "tests/support/testing.h"

#include <arpa/inet.h>

static struct flr_thread_table table;
static struct flr_thread_table loaded;
static struct flr_double_buffer area;
static uint64_t area_memory[16 * FLR_KIB];
static struct flr_double_writer writer;
static char rows[4 << 20];

static int start_empty(void **state)
{
    (void)state;
    assert_true(flr_sweep_area_bytes(256 * FLR_KIB) <= sizeof area_memory);
    area = flr_sweep_area_at(area_memory, 256 * FLR_KIB);
    memset(&table, 0, offsetof(struct flr_thread_table, threads));
    return 0;
}

static void append_row(void *end, struct flr_text text, struct flr_text extra)
{
    (void)text;
    char **at = end;
    assert_true(extra.length + 2 < (size_t)(rows + sizeof rows - *at));
    *at += sprintf(*at, "%.*s\n", (int)extra.length, extra.bytes);
}

static const char *rows_of(struct flr_thread_table *printed)
{
    static struct flr_row_room room;
    char *end = rows;
    flr_table_rows(printed, (struct flr_row_choice){0}, &room, append_row, (void *)&end);
    return rows;
}

static uint32_t add_stack(uint64_t leaf, uint32_t depth)
{
    struct flr_stack_row stack = {.count = depth, .guessed_from = depth, .exact = {1}};
    for (uint32_t index = 0; index < depth; index++) {
        stack.frames[index] = leaf + index % 2 * (UINT64_C(1) << 40);
    }
    return flr_table_add_stack(&table, &stack);
}

static struct flr_observation stall_of(uint32_t thread, uint64_t leaf, uint64_t length_ms)
{
    return (struct flr_observation){.thread = thread,
                                    .state = FLR_THREAD_BLOCKED,
                                    .since_ns = 1,
                                    .taken_ns = 1,
                                    .seen_ns = 1 + length_ms * FLR_NS_PER_MS,
                                    .stack = add_stack(leaf, 2)};
}

static void add_thread(uint32_t thread, uint64_t leaf)
{
    struct flr_observation latest = stall_of(thread, leaf, 0);
    table.threads[table.thread_count++] = (struct flr_swept_thread){.latest = latest};
}

TEST(test_many_longer_waits_in_one_place_never_push_out_the_one_stall_in_another)
{
    struct flr_observation rare = stall_of(1, 0xabc, 300);
    flr_table_keep_stall(&table, &rare);
    for (uint32_t thread = 2; thread < 3 * FLR_MAX_STALLS + 1; thread++) {
        struct flr_observation idle = stall_of(thread, 0x111, 5000);
        flr_table_keep_stall(&table, &idle);
    }
    assert_non_null(strstr(rows_of(&table), "[\"0xabc\""));
    assert_non_null(strstr(rows, "\"stalls_left_out\":2048"));
}

TEST(test_stacks_that_no_thread_has_any_more_make_way_and_the_others_stay_right)
{
    add_thread(1, 0x1000);
    add_thread(2, 0x2000);
    for (uint64_t leaf = 1; leaf <= 20000; leaf++) {
        table.threads[0].latest.stack = add_stack(leaf << 16, 40);
        table.threads[1].latest.stack =
            leaf == 10 ? add_stack(0x3000, 2) : table.threads[1].latest.stack;
    }
    assert_true(table.pool_bytes < 16 * FLR_KIB);
    assert_non_null(strstr(rows_of(&table), "[\"0x4e200000\",\"0x1004e200000\","));
    assert_non_null(strstr(rows, "[\"0x3000\",\"0x10000003000\"]"));
}

TEST(test_a_full_pool_gives_up_its_stalls_and_then_refuses)
{
    struct flr_observation stall = stall_of(1, 0xabc, 300);
    flr_table_keep_stall(&table, &stall);
    uint32_t place = 0;
    do {
        add_thread(table.thread_count + 1, 1);
        place = add_stack((uint64_t)table.thread_count << 16, FLR_MAX_STACK_ROW_FRAMES);
        table.threads[table.thread_count - 1].latest.stack = place;
    } while (place != 0);
    assert_true(table.pool_bytes > FLR_THREAD_POOL_BYTES - 4 * FLR_KIB);
    assert_int_equal(table.stall_count, 0);
    assert_int_equal(table.summary.stalls_left_out, 1);
}

TEST(test_a_kill_at_any_word_of_a_post_leaves_the_table_before_it)
{
    enum {
        WORDS = 96 + sizeof(struct flr_usage_row) / sizeof(uint64_t)
    };
    uint64_t before[WORDS];
    add_thread(1, 0x1000);
    assert_true(flr_table_post(&table, &area, &writer) && flr_table_post(&table, &area, &writer));
    add_thread(2, 0x2000);
    flr_word *copy = &area.copies[(writer.turn + 1) % 2]->turn;
    flr_peek_words(before, copy, WORDS);
    assert_true(flr_table_post(&table, &area, &writer));
    size_t changed = 0;
    for (size_t word = 0; word < WORDS; word++) {
        uint64_t after = atomic_exchange(&copy[word], before[word]);
        assert_true(flr_table_load(&loaded, &area));
        assert_int_equal(loaded.thread_count, after != before[word] ? 1 : 2);
        changed += after != before[word];
        copy[word] = after;
    }
    assert_true(changed > 10);
}

TEST(test_a_small_area_has_the_threads_that_fit_and_counts_the_rest)
{
    for (uint32_t thread = 1; thread <= 1000; thread++) {
        add_thread(thread, 0x1000);
    }
    assert_true(flr_table_post(&table, &area, &writer) && flr_table_load(&loaded, &area));
    assert_in_range(loaded.thread_count, 300, 999);
    assert_non_null(strstr(rows_of(&loaded), "\"threads\":1000,\"threads_left_out\":"));
}

TEST(test_a_table_of_any_bytes_with_a_right_checksum_is_read_and_changed_within_its_bounds)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        start_empty(NULL);
        for (uint32_t thread = 1; thread <= 4; thread++) {
            add_thread(thread, thread);
            table.threads[thread - 1].latest.wait =
                flr_table_add_wait(&table, &(struct flr_wait){.path = FLR_TEXT("path")});
        }
        for (int hits = 0; hits < 8; hits++) {
            ((uint8_t *)table.pool)[random_below(&seed, table.pool_bytes)] ^= (uint8_t)seed;
            ((uint8_t *)table.threads)[random_below(&seed, 4 * sizeof *table.threads)] ^=
                (uint8_t)seed;
        }
        assert_true(flr_table_post(&table, &area, &writer) && flr_table_load(&table, &area));
        table.live_pool_bytes = 0;
        for (uint64_t leaf = 0; leaf < 8; leaf++) {
            assert_int_not_equal(add_stack(leaf, FLR_MAX_STACK_ROW_FRAMES), 0);
            assert_non_null(leaf % 7 != 0 ? rows : strstr(rows_of(&table), "\"sweep\""));
        }
    }
}

TEST(test_an_address_of_ipv6_is_spelled_as_the_c_library_spells_it)
{
    static const char *const addresses[] = {
        "::", "::1", "fe80::", "1:0:2::3", "1:2:3:4:5:6:0:8", "1::4:0:0:7:8"};
    for (size_t index = 0; index < COUNT_OF(addresses); index++) {
        struct sockaddr_storage storage = {0};
        struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(443)};
        assert_int_equal(inet_pton(AF_INET6, addresses[index], &six.sin6_addr), 1);
        memcpy(&storage, &six, sizeof six);
        char spelled[FLR_SOCKET_ADDRESS_BYTES];
        char wanted[FLR_SOCKET_ADDRESS_BYTES];
        flr_spell_socket_address(spelled, &storage, sizeof six);
        snprintf(wanted, sizeof wanted, "[%s]:443", addresses[index]);
        assert_string_equal(spelled, wanted);
    }
}

#define TABLE_TEST(name) cmocka_unit_test_setup(name, start_empty)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(test_many_longer_waits_in_one_place_never_push_out_the_one_stall_in_another),
        TABLE_TEST(test_stacks_that_no_thread_has_any_more_make_way_and_the_others_stay_right),
        TABLE_TEST(test_a_full_pool_gives_up_its_stalls_and_then_refuses),
        TABLE_TEST(test_a_kill_at_any_word_of_a_post_leaves_the_table_before_it),
        TABLE_TEST(
            test_a_table_of_any_bytes_with_a_right_checksum_is_read_and_changed_within_its_bounds),
        TABLE_TEST(test_a_small_area_has_the_threads_that_fit_and_counts_the_rest),
        cmocka_unit_test(test_an_address_of_ipv6_is_spelled_as_the_c_library_spells_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
