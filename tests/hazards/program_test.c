/* program_test.c: a program's first and last moments, and the signals that are its own. */
#include "tests/support/dump.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DONE,
    WAITS
};

static const char *program;
static const char *task;

static void run_program(void)
{
    execl(program, program, task, NULL);
    host_fail(__FILE__, __LINE__, program);
}

TEST(test_constructors_destructors_atexit_and_detached_threads_record_to_the_end)
{
    task = "live";
    for (int round = 0; round < 10; round++) {
        program = round % 2 ? FLR_BIN_DIR "/small_host_static" : FLR_BIN_DIR "/small_host";
        host_run(run_program, "");
        assert_string_equal(host.errors, "");
        assert_int_equal(count_files("regions/*"), 0);
        load_dump("exit.jsonl");
        assert_int_equal(count_rows("message", "before the start"), 0);
        only_row("message", "constructor");
        only_row("message", "TLS destructor");
        assert_int_equal(count_rows("message", "key destructor"), 4);
        only_row("message", "atexit");
        only_row("message", "destructor");
    }
}

TEST(test_address_sanitizer_still_reports_and_a_fault_gives_a_dump_too)
{
    program = FLR_BIN_DIR "/small_host_asan";
    SKIP_IF_SANITIZED("the program brings a sanitizer of its own");
    if (!HAS_ASAN_HOST) {
        SKIP("the compiler has no AddressSanitizer");
    }
    /* Older sanitizers cannot cope with how widely newer kernels scatter mappings. */
    const char *launch = "$(setarch -R true 2>/dev/null && echo setarch -R)";
    assert_has(command(1, "ASAN_OPTIONS= %s '%s' fault", launch, program),
               "AddressSanitizer: SEGV on unknown address 0x000000000002");
    load_crash_dump(SIGSEGV);
    command(0, "rm -f ./*.jsonl regions/*");
    assert_has(command(1, "ASAN_OPTIONS= %s '%s' overflow", launch, program),
               "AddressSanitizer: heap-buffer-overflow");
    load_dump("regions/*");
    only_row("message", "constructor");
}

TEST(test_a_setuid_host_ignores_the_environment)
{
    SKIP_IF_SANITIZED("a sanitizer cannot inspect a setuid process");
    if (geteuid() != 0) {
        SKIP("giving a file away takes root");
    }
    command(0, "cp '" FLR_BIN_DIR "/small_host_static' host; chown 65534 host . regions; "
               "chmod u+s host");
    program = "./host";
    task = "tell";
    host_start(run_program, "EXIT_DUMP=chosen.jsonl STREAM=stream.jsonl WINDOW=1s BUFFER=lots");
    host_wait();
    if (WIFEXITED(host.status) && WEXITSTATUS(host.status) == 77) {
        SKIP("the scratch folder is mounted nosuid, or no_new_privs is set");
    }
    assert_host_exited(0);
    assert_string_equal(host.errors, "");
    load_dump("*.jsonl");
    assert_string_equal(dump.path, "exit.jsonl");
    assert_int_equal(number_at(&dump.rows[0], "/flightrec/window_ns"), 30000000000);
}

static const char *inheritance;

static void look_after_exec(void)
{
    char script[512];
    snprintf(
        script, sizeof script,
        "exec >%s; grep -E '^(SigBlk|SigIgn|SigPnd|ShdPnd)' /proc/self/status; ls /proc/$$/fd; "
        "ls /proc/$$/task | wc -l; grep -c flightrec- /proc/$$/maps; "
        "for file in regions/*; do test ! -e $file || flock -n $file true || exit 1; done",
        inheritance);
    execl("/bin/sh", "sh", "-c", script, NULL);
    host_fail(__FILE__, __LINE__, "a shell");
}

static void exec_in_the_middle_of_a_dump(void)
{
    start_recording();
    record_zones(50000);
    flr_trigger("now");
    while (count_files(".flightrec*") + count_files("*-trigger.jsonl") == 0) {
    }
    look_after_exec();
}

TEST(test_no_descriptor_thread_mapping_lock_or_signal_state_of_ours_survives_exec)
{
    inheritance = "without";
    host_run(look_after_exec, "");
    inheritance = "with";
    host_run(exec_in_the_middle_of_a_dump, "STREAM=stream.flight AFTER=1ms");
    assert_has(command(0, "cat with"), "SigBlk");
    command(0, "diff without with");
}

static void *wait_without_retry(void *use_poll)
{
    while (!shared[DONE]) {
        errno = EDOM;
        record_zones(300);
        REQUIRE(errno == EDOM);
        REQUIRE((use_poll ? poll(NULL, 0, 1)
                          : nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL)) == 0);
        shared[WAITS]++;
    }
    return NULL;
}

static void do_everything_beside_waiting_threads(void)
{
    pthread_t threads[] = {start_thread(wait_without_retry, 0),
                           start_thread(wait_without_retry, 1)};
    for (uint32_t round = 0; round < 2; round++) {
        start_recording();
        flr_trigger("now");
        for (uint32_t line = 0; line < 2000; line++) {
            flr_site_intern("grows the index", NULL, NULL, round * 2000 + line);
        }
        REQUIRE(flr_enable("*,-other") == 0 && flr_dump("a.flight") == 0);
        for (uint64_t until = shared[WAITS] + 100;
             shared[WAITS] < until || count_files("*-trigger.*") <= round;) {
            REQUIRE(poll(NULL, 0, 5) == 0);
        }
        flr_stop();
    }
    shared[DONE] = 1;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

TEST(test_poll_and_nanosleep_get_no_eintr_from_starts_dumps_triggers_or_stops)
{
    host_run(do_everything_beside_waiting_threads, "");
    assert_int_equal(count_files("*-trigger.*"), 2);
}

static void wait_for_fault_signals(void)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    start_recording();
    for (size_t turn = 0; turn < 2 * COUNT_OF(signals); turn++) {
        sigset_t set;
        siginfo_t info;
        sigemptyset(&set);
        sigaddset(&set, signals[turn / 2]);
        pthread_sigmask(SIG_BLOCK, &set, NULL);
        pid_t sender = fork();
        if (sender == 0) {
            _exit(kill(getppid(), signals[turn / 2]));
        }
        REQUIRE(waitpid(sender, NULL, 0) == sender);
        sleep_ms(10);
        /* The kernel may wake this thread for it, and let one of ours take it first. */
        while (sigwaitinfo(&set, &info) < 0) {
            REQUIRE(errno == EINTR);
        }
        REQUIRE(info.si_signo == signals[turn / 2] && info.si_pid == sender);
    }
}

TEST(test_fault_signals_sent_to_a_host_that_waits_for_them_reach_it_with_their_sender)
{
    host_run(wait_for_fault_signals, "");
    assert_int_equal(count_files("*-crash.*"), 0);
}

static sigjmp_buf escape;

static void jump_out(int signal)
{
    siglongjmp(escape, signal); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static bool can_record(void)
{
    flr_statistics before;
    flr_statistics after;
    flr_stats(&before, NULL, 0);
    flr_message("probe");
    flr_stats(&after, NULL, 0);
    return after.refused == before.refused;
}

static void time_out_in_the_middle_of_events(void)
{
    start_recording();
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = jump_out}, NULL);
    while (can_record()) {
        if (sigsetjmp(escape, 1) == 0) {
            setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 100}, NULL);
            for (;;) {
                record_zones(3);
                flr_plot_int("busy", 1);
            }
        }
    }
    record_zones(10);
}

TEST(test_a_handler_that_jumps_out_of_an_event_tears_nothing_and_later_events_are_counted)
{
    host_run(time_out_in_the_middle_of_events, "BUFFER=256K EXIT_DUMP=a.flight");
    load_dump("a.flight");
    assert_grade("lossy");
    assert_int_equal(lost("refused"), 21);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_constructors_destructors_atexit_and_detached_threads_record_to_the_end),
        HOST_TEST(test_address_sanitizer_still_reports_and_a_fault_gives_a_dump_too),
        HOST_TEST(test_a_setuid_host_ignores_the_environment),
        HOST_TEST(test_no_descriptor_thread_mapping_lock_or_signal_state_of_ours_survives_exec),
        HOST_TEST(test_poll_and_nanosleep_get_no_eintr_from_starts_dumps_triggers_or_stops),
        HOST_TEST(test_fault_signals_sent_to_a_host_that_waits_for_them_reach_it_with_their_sender),
        HOST_TEST(
            test_a_handler_that_jumps_out_of_an_event_tears_nothing_and_later_events_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
