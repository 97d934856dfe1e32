/* clock_test.c: clocks that misbehave. The host has the kernel trap rdtsc, and answers it as a
 * faulty processor would. The linker sends the recorder's calls of three functions here. */
#include "runtime/base/clock.h"
#include "tests/support/drain.h"
#include "tests/support/dump.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    BEGAN_NS,
    ENDED_NS
};

enum {
    TICKS_PER_NS = 3,
    ZONES = 50
};

#define SECONDS(count) ((count) * (int64_t)FLR_NS_PER_S)

static _Atomic int64_t wall_step_ns;
static _Atomic int64_t counter_step_ns;
static _Thread_local int64_t core_skew_ns;
static int hours_passed;
static bool traps;
static bool kernel_distrusts_counter;
static bool has_sound_counter;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_sigaction(int signal, const struct sigaction *action, struct sigaction *earlier);
int __real_sigaction(int signal, const struct sigaction *action, struct sigaction *earlier);
bool __wrap_flr_counter_is_trusted(void);
bool __real_flr_counter_is_trusted(void);

/* A system call, since the vDSO would use rdtsc. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += 3600 * hours_passed;
    time->tv_sec += clock == CLOCK_REALTIME ? wall_step_ns / SECONDS(1) : 0;
    return result;
}

int __wrap_sigaction(int signal, const struct sigaction *action, struct sigaction *earlier)
{
    return __real_sigaction(signal, traps && signal == SIGSEGV ? NULL : action, earlier);
}

bool __wrap_flr_counter_is_trusted(void)
{
    return traps ? !kernel_distrusts_counter : has_sound_counter && __real_flr_counter_is_trusted();
}
/* NOLINTEND(bugprone-reserved-identifier) */

#if defined(__x86_64__) && !SANITIZED
static void answer_rdtsc(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    /* mkostemps reads the vDSO's clock, with rdtscp where there is one. */
    bool is_rdtscp = ((const uint8_t *)registers[REG_RIP])[1] == 0x01;
    REQUIRE(info->si_code == SI_KERNEL && !(kernel_distrusts_counter && flr_is_recording()));
    int64_t ticks = ((int64_t)flr_monotonic_ns() + SECONDS(1000) + counter_step_ns + core_skew_ns) *
                    TICKS_PER_NS;
    registers[REG_RAX] = ticks & UINT32_MAX;
    registers[REG_RDX] = ticks >> 32;
    registers[REG_RIP] += is_rdtscp ? 3 : 2;
}

static void start_with_faulty_counter(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer_rdtsc, .sa_flags = SA_SIGINFO},
              NULL);
    traps = true;
    REQUIRE(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    shared[BEGAN_NS] = flr_monotonic_ns();
    start_recording();
}
#define NEEDS_TRAPS() ((void)0)
#else
#define start_with_faulty_counter() abort()
#define NEEDS_TRAPS()                                        \
    SKIP_IF_SANITIZED("a sanitizer handles SIGSEGV itself"); \
    SKIP("only x86-64 can trap reads of the counter")
#endif

static int64_t fault_ns;
static bool drains_before_dump;

static void record_across(void (*fault)(void))
{
    start_with_faulty_counter();
    record_zones(ZONES);
    wait_until_drained();
    flr_zone zone = FLR_ZONE_BEGIN("across");
    fault();
    record_zones(ZONES);
    flr_zone_end(zone);
    if (drains_before_dump) {
        wait_until_drained();
    }
    flr_message("newest");
    REQUIRE(flr_dump("a.jsonl") == 0);
    shared[ENDED_NS] = flr_monotonic_ns();
    _exit(0);
}

static void step_counter(void)
{
    counter_step_ns = fault_ns;
}

static void move_to_skewed_core(void)
{
    core_skew_ns = fault_ns;
}

static void record_across_a_step(void)
{
    record_across(step_counter);
}

static void record_across_cores(void)
{
    record_across(move_to_skewed_core);
}

static const struct row *assert_sane_times_and_a_jump(const char *clock)
{
    load_dump("a.jsonl");
    assert_int_equal(dump.recorded, 4 * ZONES + 3);
    assert_grade("complete");
    FOR_EACH_ROW (row) {
        assert_in_range(row->time_ns, shared[BEGAN_NS], shared[ENDED_NS]);
    }
    const struct row *jump = row_with("/flightrec/clock_jump");
    assert_string_equal(text_at(jump, "/flightrec/clock_jump/clock"), clock);
    return jump;
}

static void assert_jumped_by_about(const struct row *jump, int64_t expected_ns)
{
    int64_t by_ns = strtoll(text_at(jump, "/flightrec/clock_jump/last_by_ns"), NULL, 10);
    assert_in_range(llabs(by_ns - expected_ns), 0, llabs(expected_ns) / 2);
}

static void try_each_fault(void (*program)(void))
{
    static const int64_t faults_ns[] = {SECONDS(-900), SECONDS(-20), SECONDS(20), SECONDS(86400)};
    for (size_t index = 0; index < 2 * COUNT_OF(faults_ns); index++) {
        fault_ns = faults_ns[index / 2];
        drains_before_dump = index % 2 == 0;
        host_run(program, "");
        assert_jumped_by_about(assert_sane_times_and_a_jump("counter"), fault_ns);
    }
}

TEST(test_a_counter_that_resets_or_leaps_keeps_times_sane_and_the_jump_is_reported)
{
    NEEDS_TRAPS();
    try_each_fault(record_across_a_step);
}

TEST(test_a_core_that_is_seconds_out_of_step_gives_no_absurd_time_and_is_reported)
{
    NEEDS_TRAPS();
    try_each_fault(record_across_cores);
}

static void go_on_long_after_a_reset(void)
{
    start_with_faulty_counter();
    counter_step_ns = SECONDS(-900);
    for (int pass = 0; pass < 3; pass++) {
        record_zones(1);
        wait_until_drained();
        sleep_ms(10);
    }
    shared[BEGAN_NS] = flr_monotonic_ns();
    sleep_ms(5);
    flr_message("last");
    sleep_ms(5);
    shared[ENDED_NS] = flr_monotonic_ns();
    raise(SIGKILL);
}

TEST(test_after_a_reset_a_recovered_dump_still_has_the_true_time_of_its_last_event)
{
    NEEDS_TRAPS();
    host_run_to_signal(go_on_long_after_a_reset, "", SIGKILL);
    load_dump("regions/*");
    assert_in_range(only_row("message", "last")->time_ns, shared[BEGAN_NS], shared[ENDED_NS]);
    assert_int_equal(number_at(row_with("/flightrec/clock_jump"), "/flightrec/clock_jump/count"),
                     1);
}

static void record_with_a_distrusted_counter(void)
{
    kernel_distrusts_counter = true;
    record_across(step_counter);
}

TEST(test_a_counter_that_the_kernel_distrusts_is_never_read_and_the_dump_says_so)
{
    NEEDS_TRAPS();
    host_run(record_with_a_distrusted_counter, "");
    load_dump("a.jsonl");
    assert_int_equal(dump.recorded, 4 * ZONES + 3);
    assert_string_equal(text_at(&dump.rows[0], "/flightrec/clock"), "monotonic");
    assert_int_equal(count_rows("app.info", "flightrec: unavailable: counter"), 1);
}

static void *say_hello(void *unused)
{
    flr_message("hello");
    return unused;
}

static void dump_a_child_after_hours(void)
{
    start_recording();
    pid_t child = fork();
    if (child == 0) {
        say_hello(NULL);
        hours_passed = 2;
        pthread_join(start_thread(say_hello, 0), NULL);
        _exit(flr_dump("a.jsonl") != 0);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

TEST(test_a_forked_child_that_has_not_drained_for_hours_is_not_called_damaged)
{
    host_run(dump_a_child_after_hours, "WINDOW=24h");
    load_dump("a.jsonl");
    assert_int_equal(count_rows("message", "hello"), 2);
    assert_grade("complete");
}

static void record_text_of_many_lengths(void)
{
    static const char text[] =
        "0123456789012345678901234567890123456789012345678901234567890123456";
    has_sound_counter = true;
    start_recording();
    for (size_t index = 0; index < 20000; index++) {
        FLR_ZONE("zone");
        flr_message(text + index * 7919 % sizeof text);
        if (index % 100 == 0) {
            wait_until_drained();
        }
    }
}

TEST(test_sound_clocks_give_no_report_of_a_jump)
{
    host_run(record_text_of_many_lengths, "EXIT_DUMP=a.jsonl");
    load_dump("a.jsonl");
    assert_int_equal(dump.recorded, 60000);
    assert_int_equal(count_rows("app.info", "flightrec: the counter clock jumped"), 0);
    assert_int_equal(count_rows("app.info", "flightrec: the wall clock jumped"), 0);
}

static void record_across_a_wall_step(void)
{
    shared[BEGAN_NS] = flr_monotonic_ns();
    start_recording();
    REQUIRE(flr_dump("before.jsonl") == 0);
    record_zones(ZONES + 1);
    wall_step_ns = fault_ns;
    record_zones(ZONES);
    flr_message("newest");
    REQUIRE(flr_dump("a.jsonl") == 0);
    shared[ENDED_NS] = flr_monotonic_ns();
}

static int64_t wall_offset_ns(void)
{
    return strtoll(text_at(&dump.rows[0], "/flightrec/wall_offset_ns"), NULL, 10);
}

TEST(test_a_step_of_the_wall_clock_moves_no_event_and_is_reported)
{
    fault_ns = SECONDS(-3600);
    host_run(record_across_a_wall_step, "");
    load_dump("before.jsonl");
    assert_int_equal(count_rows("app.info", "flightrec: the wall clock jumped"), 0);
    int64_t before_ns = wall_offset_ns();
    assert_jumped_by_about(assert_sane_times_and_a_jump("wall"), fault_ns);
    assert_has(command(0, "flightrec check a.jsonl"), "Clock: the wall clock jumped back by ");
    assert_in_range(llabs(wall_offset_ns() - before_ns - fault_ns), 0, SECONDS(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_a_counter_that_resets_or_leaps_keeps_times_sane_and_the_jump_is_reported),
        HOST_TEST(test_a_core_that_is_seconds_out_of_step_gives_no_absurd_time_and_is_reported),
        HOST_TEST(test_after_a_reset_a_recovered_dump_still_has_the_true_time_of_its_last_event),
        HOST_TEST(test_a_counter_that_the_kernel_distrusts_is_never_read_and_the_dump_says_so),
        HOST_TEST(test_a_forked_child_that_has_not_drained_for_hours_is_not_called_damaged),
        HOST_TEST(test_sound_clocks_give_no_report_of_a_jump),
        HOST_TEST(test_a_step_of_the_wall_clock_moves_no_event_and_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
