/* dumps_test.c: the stacks that reach a dump, of crashes, handed faults and samples, and what the
 * command makes of them. The shapes are compiled without frame pointers. */
#include "tests/collectors/support.h"
#include "tests/unwind/shapes.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEPTH 100000
#define POSTMORTEM "flightrec postmortem *.jsonl | tr -s ' '"

enum {
    CALLER,
    BURNER
};

static void *crash_deep_down(void *unused)
{
    call_from_depth(write_to_bad_address, DEPTH);
    return unused;
}

static void crash_on_a_deep_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    start_recording();
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 32 << 20);
    pthread_create(&thread, &attributes, crash_deep_down, NULL);
    pthread_join(thread, NULL);
}

TEST(test_a_crash_deep_in_a_recursion_shows_where_that_began_and_how_much_is_left_out)
{
    host_run_to_signal(crash_on_a_deep_stack, "", SIGSEGV);
    load_crash_dump(SIGSEGV);
    const struct row *crash = row_with("/flightrec/crash");
    assert_in_range(number_at(crash, "/flightrec/crash/backtrace/96/left_out"), DEPTH - 128,
                    DEPTH - 120);
    assert_string_equal(text_at(crash, "/flightrec/crash/backtrace_is_whole"), "false");
    const char *story = command(0, POSTMORTEM);
    assert_has(story, " frames are left out");
    assert_has(story, "#100001 crash_deep_down");
    assert_null(strstr(story, "The stack goes on"));
}

static void abort_at_once(int signal)
{
    (void)signal;
    abort();
}

/* The second function faults at its first instruction, and directly follows the first. */
void fault_at_entry(void);
/* clang-format off */
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".type never_called, %function\n"
        "never_called: .cfi_startproc; ret; .cfi_endproc\n"
        ".size never_called, .-never_called\n"
        ".globl fault_at_entry\n" /* or AArch64's GOT would have the section's start */
        ".type fault_at_entry, %function\n"
        "fault_at_entry: .cfi_startproc\n"
#ifdef __x86_64__
        "ud2\n"
#else
        ".inst 0\n"
#endif
        ".cfi_endproc\n"
        ".size fault_at_entry, .-fault_at_entry\n"
        ".popsection\n");
/* clang-format on */

static void abort_in_a_later_handler(void)
{
    start_recording();
    sigaction(SIGILL, &(struct sigaction){.sa_handler = abort_at_once}, NULL);
    call_from_generated_code(fault_at_entry);
}

TEST(test_the_frame_below_a_handler_is_named_exactly_and_generated_code_does_not_end_the_stack)
{
    host_run_to_signal(abort_in_a_later_handler, "", SIGABRT);
    const char *story = command(0, POSTMORTEM);
    assert_has(story, " fault_at_entry ");
    assert_null(strstr(story, "never_called"));
    assert_has(story, " call_from_generated_code ");
    assert_has(story, " abort_in_a_later_handler ");
}

static void sample_and_leave(int signal)
{
    (void)signal;
    burn_until_sampled();
    burn(60);
    flr_stop();
    _exit(0);
}

static void sample_inside_a_handler(void)
{
    start_recording();
    sigaction(SIGILL, &(struct sigaction){.sa_handler = sample_and_leave}, NULL);
    call_plainly(fault_at_entry);
}

TEST(test_so_is_that_frame_in_a_sample)
{
    run_and_load(sample_inside_a_handler, "COLLECT=samples=500");
    const char *shown = command(0, "flightrec show samples --top 100 exit.jsonl");
    assert_has(shown, "fault_at_entry");
    assert_null(strstr(shown, "never_called"));
}

static sigjmp_buf recovery;
static bool gives_up;

static void recover_or_exit(int signal)
{
    if (gives_up) {
        syscall(SYS_exit_group, 3);
    }
    siglongjmp(recovery, signal);
}

static void fault_often_and_then_for_real(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover_or_exit}, NULL);
    start_recording();
    for (volatile int count = 0; count < 2000; count++) {
        if (sigsetjmp(recovery, 1) == 0) {
            call_plainly(write_to_bad_address);
        }
    }
    static const char lists_modules[] =
        "'" FLR_BIN_DIR "/flightrec' export --to jsonl -o - regions/* 2>&1 | grep -q build_id";
    WAIT_UNTIL(system(lists_modules) == 0); /* NOLINT(cert-env33-c) */
    gives_up = true;
    call_from_qsort(write_to_bad_address);
}

TEST(test_a_fault_that_the_hosts_handler_ends_unseen_keeps_its_stack)
{
    host_start(fault_often_and_then_for_real, "");
    host_wait();
    assert_host_exited(3);
    command(0, "FLIGHTREC_REGION_DIR=regions flightrec recover -o .");
    const char *story = command(0, POSTMORTEM);
    assert_has(story, "Backtrace of the fault that was handed on");
    assert_has(story, "#0 write_to_bad_address");
    assert_has(story, " call_from_qsort ");
    assert_has(story, " fault_often_and_then_for_real ");
    /* The earlier faults may show below the backtrace, as where the thread was busy. */
    const char *earlier = strstr(story, "call_plainly");
    const char *threads = strstr(story, "\nThreads\n");
    assert_true(!earlier || (threads && earlier > threads));
}

static bool uses_timers;
static void (*sampled)(void);

static void burn_a_while(void)
{
    shared[CALLER] = shape_caller;
    shared[BURNER] = burn(200);
}

static void burn_below_qsort(void)
{
    call_from_qsort(burn_a_while);
}

static void burn_deep_down(void)
{
    shape_caller = (uintptr_t)__builtin_return_address(0);
    call_from_depth(burn_a_while, 300);
}

/* With a frame pointer, as is burn, and larger than any copy of a stack. */
UNCHECKED static void burn_in_a_large_frame(void)
{
    volatile char room[100 * 1024];
    shared[CALLER] = (uintptr_t)__builtin_return_address(0);
    room[0] = (char)burn(200);
    (void)room[0];
}

static void sample(void)
{
    if (uses_timers) {
        forbid_call(SYS_perf_event_open);
    }
    start_recording();
    burn_until_sampled();
    sampled();
}

static bool is_frame_at(const struct row *row, uint64_t address)
{
    return is_kind(row, "sample.frame") && number_at(row, "/address") == address;
}

static size_t samples_with_the_caller(void (*work)(void), bool by_timers)
{
    size_t count = 0;
    sampled = work;
    uses_timers = by_timers;
    run_and_load(sample, "COLLECT=samples=250");
    FOR_EACH_ROW (row) {
        count += is_frame_at(row, shared[CALLER]);
    }
    return count;
}

TEST(test_samples_get_through_code_without_frame_pointers_and_past_a_large_frame_with_one)
{
    for (int by_timers = 0; by_timers < 2; by_timers++) {
        assert_true(samples_with_the_caller(burn_below_qsort, by_timers) >= 3);
        assert_true(samples_with_the_caller(burn_in_a_large_frame, by_timers) >= 3);
    }
}

TEST(test_a_deep_sample_keeps_both_ends_with_a_mark_between_them)
{
    for (int by_timers = 0; by_timers < 2; by_timers++) {
        samples_with_the_caller(burn_deep_down, by_timers);
        /* A sample may fall on the way down or up, where the stack is too short for a mark. */
        size_t at_the_bottom = 0;
        uint64_t most_left_out = 0;
        bool has_caller = false;
        bool has_mark = false;
        FOR_EACH_ROW (row) {
            if (is_kind(row, "sample")) {
                has_caller = has_mark = false;
            } else if (strcmp(row->name, "[frames left out]") == 0) {
                assert_true(has_caller && !has_mark);
                has_mark = true;
                most_left_out = flr_max(most_left_out, number_at(row, "/value_i64"));
            } else if (is_frame_at(row, shared[CALLER])) {
                has_caller = true;
            } else if (has_caller && is_frame_at(row, shared[BURNER])) {
                assert_true(has_mark);
                at_the_bottom++;
            }
        }
        assert_true(at_the_bottom >= 3);
        assert_in_range(most_left_out, 300 - 128, 300);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_crash_deep_in_a_recursion_shows_where_that_began_and_how_much_is_left_out),
        HOST_TEST(
            test_the_frame_below_a_handler_is_named_exactly_and_generated_code_does_not_end_the_stack),
        HOST_TEST(test_so_is_that_frame_in_a_sample),
        HOST_TEST(test_a_fault_that_the_hosts_handler_ends_unseen_keeps_its_stack),
        HOST_TEST(
            test_samples_get_through_code_without_frame_pointers_and_past_a_large_frame_with_one),
        HOST_TEST(test_a_deep_sample_keeps_both_ends_with_a_mark_between_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
