/* handlers_test.c: hosts that handle the crash signals themselves. */
#include "tests/support/dump.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    READY,
    SEEN_ADDRESS,
    SEEN_CODE,
    TURN
};

static void (*fault)(void);
static void (*earlier_handler)(int, siginfo_t *, void *);
static int earlier_flags;
static char *guarded_page;
static _Thread_local sigjmp_buf recovery;

static void note_and_exit(int signal, siginfo_t *info, void *context)
{
    (void)context;
    shared[SEEN_ADDRESS] = (uintptr_t)info->si_addr;
    shared[SEEN_CODE] = (uint64_t)info->si_code;
    exit(signal);
}

static void abort_instead(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    abort();
}

static void raise_again(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    signal(number, SIG_DFL);
    raise(number);
}

static void do_nothing(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
}

static void repair_or_give_up(int signal, siginfo_t *info, void *context)
{
    if (info->si_addr == guarded_page) {
        mprotect(guarded_page, 1, PROT_WRITE);
    } else {
        raise_again(signal, info, context);
    }
}

static void jump_or_give_up(int signal, siginfo_t *info, void *context)
{
    if (info->si_addr == guarded_page) {
        siglongjmp(recovery, 1);
    }
    raise_again(signal, info, context);
}

static void install_earlier_handler(int signal)
{
    sigaction(signal,
              &(struct sigaction){.sa_sigaction = earlier_handler,
                                  .sa_flags = SA_SIGINFO | earlier_flags},
              NULL);
}

static void crash_under_an_earlier_handler(void)
{
    install_earlier_handler(fault == abort ? SIGABRT : SIGSEGV);
    start_recording();
    fault();
}

TEST(test_an_earlier_handler_sees_the_original_fault_and_decides_the_exit_status)
{
    fault = write_to_bad_address;
    earlier_handler = note_and_exit;
    earlier_flags = SA_NODEFER;
    host_start(crash_under_an_earlier_handler, "");
    host_wait();
    assert_host_exited(SIGSEGV);
    assert_int_equal(shared[SEEN_ADDRESS], BAD_ADDRESS);
    assert_int_equal(shared[SEEN_CODE], SEGV_MAPERR);
    load_crash_dump(SIGSEGV);
}

TEST(test_an_earlier_handler_that_gives_up_in_any_way_leaves_one_dump_of_the_first_signal)
{
    static const struct {
        void (*handler)(int, siginfo_t *, void *);
        void (*cause)(void);
        int flags;
        int first;
        int last;
    } ways[] = {{abort_instead, write_to_bad_address, 0, SIGSEGV, SIGABRT},
                {abort_instead, write_to_bad_address, SA_NODEFER, SIGSEGV, SIGABRT},
                {raise_again, write_to_bad_address, 0, SIGSEGV, SIGSEGV},
                {do_nothing, write_to_bad_address, (int)SA_RESETHAND, SIGSEGV, SIGSEGV},
                {do_nothing, abort, 0, SIGABRT, SIGABRT}};
    for (size_t index = 0; index < COUNT_OF(ways); index++) {
        earlier_handler = ways[index].handler;
        earlier_flags = ways[index].flags;
        fault = ways[index].cause;
        host_run_to_signal(crash_under_an_earlier_handler, "", ways[index].last);
        load_crash_dump(ways[index].first);
        unlink(dump.path);
    }
}

UNCHECKED static void fault_on_purpose(void)
{
    guarded_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (sigsetjmp(recovery, 1) == 0) {
        *(volatile char *)guarded_page = 1;
    }
    flr_message("recovered");
}

static void recover_then_go_on(void)
{
    install_earlier_handler(SIGSEGV);
    start_recording();
    for (uint64_t round = 0; round < shared[READY]; round++) {
        fault_on_purpose();
    }
    if (fault) {
        fault();
    }
}

TEST(test_a_host_that_recovers_keeps_recording_with_no_crash_dump_until_it_really_crashes)
{
    earlier_flags = 0;
    for (int way = 0; way < 4; way++) {
        earlier_handler = way % 2 ? repair_or_give_up : jump_or_give_up;
        shared[READY] = way < 2 ? 1 : 100;
        fault = NULL;
        host_run(recover_then_go_on, "EXIT_DUMP=exit.jsonl");
        load_dump("*.jsonl");
        assert_int_equal(count_rows("message", "recovered"), shared[READY]);
        assert_int_equal(lines_saying("wrote"), 1);
        unlink(dump.path);

        fault = write_to_bad_address;
        host_run_to_signal(recover_then_go_on, "", SIGSEGV);
        load_crash_dump(SIGSEGV);
        assert_int_equal(count_rows("message", "recovered"), shared[READY]);
        unlink(dump.path);
    }
}

static void repair_or_exit(int signal, siginfo_t *info, void *context)
{
    if (info->si_addr != guarded_page) {
        _exit(signal);
    }
    repair_or_give_up(signal, info, context);
}

static void wait_for_recovery(void)
{
    start_recording();
    wait_for_files("*-recovered.jsonl", 1);
}

TEST(test_a_host_that_has_recovered_and_then_exits_from_its_handler_leaves_its_region)
{
    earlier_handler = repair_or_exit;
    earlier_flags = 0;
    fault = write_to_bad_address;
    shared[READY] = 1;
    host_start(recover_then_go_on, "");
    host_wait();
    assert_host_exited(SIGSEGV);
    host_run(wait_for_recovery, "");
    load_dump("*-recovered.jsonl");
    assert_int_equal(count_rows("message", "recovered"), 1);
}

static void repair_or_exit_cleanly(int signal, siginfo_t *info, void *context)
{
    (info->si_addr == guarded_page ? repair_or_give_up : note_and_exit)(signal, info, context);
}

TEST(test_the_fault_is_dumped_when_that_handler_runs_the_exit_functions)
{
    earlier_handler = repair_or_exit_cleanly;
    fault = write_to_bad_address;
    shared[READY] = 1;
    host_start(recover_then_go_on, "");
    host_wait();
    assert_host_exited(SIGSEGV);
    load_crash_dump(SIGSEGV);
    assert_int_equal(number_at(row_with("/flightrec/crash"), "/flightrec/crash/code"), SEGV_MAPERR);
    assert_int_equal(count_files("regions/*"), 0);
}

TEST(test_the_next_start_removes_a_region_whose_crash_has_a_dump)
{
    earlier_handler = repair_or_exit;
    fault = write_to_bad_address;
    for (int round = 0; round < 3; round++) {
        host_start(recover_then_go_on, "");
        host_wait();
        assert_int_equal(count_files("regions/*"), 1);
    }
    assert_int_equal(count_files("*-crash.jsonl"), 3);
}

static void repair_once(int number, siginfo_t *info, void *context)
{
    repair_or_give_up(number, info, context);
    signal(number, SIG_DFL);
}

TEST(test_a_handler_that_repairs_and_retires_does_not_hide_the_real_crash)
{
    earlier_handler = repair_once;
    earlier_flags = 0;
    fault = abort;
    shared[READY] = 1;
    host_run_to_signal(recover_then_go_on, "", SIGABRT);
    load_crash_dump(SIGABRT);
    assert_int_equal(count_rows("message", "recovered"), 1);
}

static void *fault_in_turn(void *first)
{
    for (uint64_t turn = (uintptr_t)first; turn < 20; turn += 2) {
        wait_until_at_least(&shared[TURN], turn);
        fault_on_purpose();
        shared[TURN]++;
    }
    return NULL;
}

static void recover_on_two_threads(void)
{
    install_earlier_handler(SIGSEGV);
    start_recording();
    pthread_t thread = start_thread(fault_in_turn, 0);
    fault_in_turn((void *)1);
    pthread_join(thread, NULL);
}

TEST(test_threads_that_take_turns_to_jump_out_of_faults_leave_no_dump)
{
    earlier_handler = jump_or_give_up;
    earlier_flags = 0;
    host_run(recover_on_two_threads, "");
    assert_int_equal(count_files("*.jsonl"), 0);
    assert_int_equal(lines_saying("wrote"), 1);
}

UNCHECKED static void repair_with_a_large_frame(int signal, siginfo_t *info, void *context)
{
    volatile char room[1024 * 1024];
    for (size_t left = sizeof room; left > 0; left -= 512) {
        room[left - 1] = 1;
    }
    repair_or_give_up(signal, info, context);
}

static void recover_on_our_altstack(void)
{
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    recover_then_go_on();
    _exit(0);
}

TEST(test_an_earlier_handler_has_as_much_stack_as_it_would_have_had)
{
    earlier_handler = repair_with_a_large_frame;
    earlier_flags = 0;
    fault = NULL;
    shared[READY] = 1;
    host_run(recover_on_our_altstack, "");
    assert_int_equal(count_files("*.jsonl"), 0);
}

/* As much as the kernel's own frame, and 4 KiB. */
static void recover_on_a_small_altstack(void)
{
    const size_t guard = 65536;
    size_t frame = getauxval(AT_MINSIGSTKSZ); /* 0 under an emulator or an old kernel */
    size_t size = (frame != 0 ? frame : (size_t)MINSIGSTKSZ) + (SANITIZED ? guard : 4096);
    char *memory =
        mmap(NULL, guard + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack_t current;
    REQUIRE(mprotect(memory, guard, PROT_NONE) == 0 &&
            sigaltstack(&(stack_t){.ss_sp = memory + guard, .ss_size = size}, NULL) == 0);
    recover_then_go_on();
    REQUIRE(sigaltstack(NULL, &current) == 0 && current.ss_sp == memory + guard);
    abort();
}

TEST(test_the_hosts_small_alternate_stack_is_kept_and_is_enough)
{
    earlier_handler = repair_or_give_up;
    earlier_flags = SA_ONSTACK;
    fault = NULL;
    shared[READY] = 1;
    host_run_to_signal(recover_on_a_small_altstack, "", SIGABRT);
    load_crash_dump(SIGABRT);
}

static void raise_what_is_ignored(void)
{
    signal(SIGABRT, SIG_IGN);
    signal(SIGSEGV, SIG_IGN);
    start_recording();
    raise(SIGABRT);
    kill(getpid(), SIGSEGV);
    if (fault) {
        fault();
    }
}

TEST(test_a_signal_that_the_host_ignores_stays_ignored_but_a_fault_still_kills)
{
    fault = NULL;
    host_run(raise_what_is_ignored, "");
    assert_int_equal(count_files("*.jsonl"), 0);
    fault = write_to_bad_address;
    host_run_to_signal(raise_what_is_ignored, "", SIGSEGV);
    load_crash_dump(SIGSEGV);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_an_earlier_handler_sees_the_original_fault_and_decides_the_exit_status),
        HOST_TEST(
            test_an_earlier_handler_that_gives_up_in_any_way_leaves_one_dump_of_the_first_signal),
        HOST_TEST(
            test_a_host_that_recovers_keeps_recording_with_no_crash_dump_until_it_really_crashes),
        HOST_TEST(test_a_host_that_has_recovered_and_then_exits_from_its_handler_leaves_its_region),
        HOST_TEST(test_the_fault_is_dumped_when_that_handler_runs_the_exit_functions),
        HOST_TEST(test_the_next_start_removes_a_region_whose_crash_has_a_dump),
        HOST_TEST(test_a_handler_that_repairs_and_retires_does_not_hide_the_real_crash),
        HOST_TEST(test_threads_that_take_turns_to_jump_out_of_faults_leave_no_dump),
        HOST_TEST(test_an_earlier_handler_has_as_much_stack_as_it_would_have_had),
        HOST_TEST(test_the_hosts_small_alternate_stack_is_kept_and_is_enough),
        HOST_TEST(test_a_signal_that_the_host_ignores_stays_ignored_but_a_fault_still_kills),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
