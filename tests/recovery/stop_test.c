/* stop_test.c: a linked program's routine stop is told from a kill, and the program cannot tell. */
#include "tests/recovery/support.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define SMALL "BUFFER=256K TRACK_MEMORY=256K "

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};

static void skip_if_handlers_cannot_be_hidden(void)
{
    SKIP_IF_SANITIZED("a sanitizer stands in front of sigaction");
}

static const char *verdict_after(void (*program)(void), int signal)
{
    shared[READY] = 0;
    start_until_ready(program, SMALL);
    kill(host.pid, signal);
    host_wait();
    assert_host_died_of(signal);
    command(0, "rm -f *.jsonl");
    /* The region is live for as long as a child that shares the host's memory outlasts it. */
    WAIT_UNTIL((command(0, "flightrec recover -o ."), count_files("*.jsonl") > 0));
    return command(0, "flightrec postmortem --format jsonl *.jsonl | head -1");
}

TEST(test_sigterm_sigint_and_sighup_read_as_stops_and_sigkill_as_a_kill)
{
    skip_if_handlers_cannot_be_hidden();
    assert_has(verdict_after(record_and_wait, SIGTERM),
               "\"verdict\":\"terminated\",\"text\":\"Stopped by SIGTERM");
    assert_has(verdict_after(record_and_wait, SIGINT), "Stopped by SIGINT");
    assert_has(verdict_after(record_and_wait, SIGHUP), "Stopped by SIGHUP");
    assert_has(verdict_after(record_and_wait, SIGKILL), "\"verdict\":\"killed\"");
}

static void record_without_the_sweep(void)
{
    setenv("FLIGHTREC_SWEEP", "off", 1);
    record_and_wait();
}

/* The kernel's frame alone is larger than this on a processor with wide registers. */
static void set_least_alternate_stack(void)
{
    static char memory[6 * 1024];
    size_t bytes = 2048;
    while (sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = bytes}, NULL) != 0) {
        REQUIRE((bytes += 1024) <= sizeof memory);
    }
}

static void set_small_stack_and_record(void)
{
    set_least_alternate_stack();
    record_and_wait();
}

static void record_and_set_small_stack(void)
{
    record_run();
    set_least_alternate_stack();
    be_ready();
}

TEST(test_where_a_stop_cannot_be_noted_it_ends_the_program_as_ever_and_is_not_called_a_kill)
{
    void (*const programs[])(void) = {record_without_the_sweep, set_small_stack_and_record,
                                      record_and_set_small_stack};
    for (size_t index = 0; index < COUNT_OF(programs); index++) {
        assert_has(verdict_after(programs[index], SIGTERM),
                   "\"verdict\":\"unknown\",\"text\":\"Ended abruptly");
        assert_has(command(0, "flightrec postmortem *.jsonl"), "may have been a routine stop");
        assert_has(command(0, "flightrec triage --format jsonl *.jsonl"), "\"cause\":\"unknown\"");
    }
}

static void die_of_it(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void handle_and_raise_again(void)
{
    record_run();
    signal(SIGTERM, die_of_it);
    be_ready();
}

TEST(test_so_does_a_stop_that_the_programs_own_handler_passes_on_to_the_default)
{
    skip_if_handlers_cannot_be_hidden();
    assert_has(verdict_after(handle_and_raise_again, SIGTERM), "Stopped by SIGTERM");
}

static void count_signal(int number)
{
    (void)number;
    shared[RUN]++;
}

/* A library that is loaded later finds the calls as dlsym does. */
static void take_each_if_default(void)
{
    static const char *const setters[] = {"signal",      "bsd_signal",    "ssignal",
                                          "sysv_signal", "__sysv_signal", "sigset"};
    start_recording();
    for (size_t index = 0; index < COUNT_OF(stop_signals); index++) {
        int number = stop_signals[index];
        struct sigaction seen;
        REQUIRE(sigaction(number, NULL, &seen) == 0 && seen.sa_handler == SIG_DFL);
        for (size_t setter = 0; setter < COUNT_OF(setters); setter++) {
            __typeof__(signal) *set =
                __extension__(__typeof__(signal) *) dlsym(RTLD_DEFAULT, setters[setter]);
            REQUIRE(set(number, SIG_DFL) == SIG_DFL);
        }
        REQUIRE(signal(number, count_signal) == SIG_DFL);
        raise(number);
    }
    flr_stop();
    raise(SIGTERM);
}

TEST(test_a_library_that_takes_a_stop_signal_only_at_its_default_finds_that)
{
    host_run(take_each_if_default, SMALL);
    assert_int_equal(shared[RUN], 4);
}

static void (*displaced)(int);

static void call_displaced(int number)
{
    shared[RUN]++;
    if (displaced != SIG_DFL) {
        displaced(number);
    }
}

static void chain_to_what_the_kernel_shows(void)
{
    struct {
        void (*handler)(int);
        uint64_t rest[3];
    } raw;
    start_recording();
    REQUIRE(syscall(SYS_rt_sigaction, SIGTERM, NULL, &raw, sizeof(uint64_t)) == 0);
    displaced = raw.handler;
    signal(SIGTERM, call_displaced);
    raise(SIGTERM);
}

TEST(test_a_handler_that_chains_to_ours_as_found_by_a_bare_system_call_lives_on)
{
    host_run(chain_to_what_the_kernel_shows, SMALL);
    assert_int_equal(shared[RUN], 1);
}

static void ignore_one_and_wait_for_another(void)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGTERM);
    sigprocmask(SIG_BLOCK, &only, NULL);
    signal(SIGHUP, SIG_IGN);
    start_recording();
    raise(SIGHUP);
    kill(getpid(), SIGTERM);
    sleep_ms(600); /* for the recorder's thread to see it pending */
    int number = 0;
    REQUIRE(sigwait(&only, &number) == 0 && number == SIGTERM);
}

TEST(test_a_program_that_ignores_one_or_takes_it_by_sigwait_goes_on)
{
    host_run(ignore_one_and_wait_for_another, SMALL);
}

static int outlast_parent(void *unused)
{
    (void)unused;
    pid_t parent = getppid();
    shared[READY] = 1;
    while (getppid() == parent) {
        sleep_ms(1);
    }
    return 0;
}

static void sleep_in_the_kernel(void)
{
    static _Alignas(16) char stack[64 * 1024];
    record_run();
    clone(outlast_parent, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
}

TEST(test_a_stop_ends_a_program_that_sleeps_where_no_handler_can_run)
{
    skip_if_handlers_cannot_be_hidden();
    assert_has(verdict_after(sleep_in_the_kernel, SIGTERM), "Stopped by SIGTERM");
}

static void *unblock_and_sleep_in_the_kernel(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    sleep_in_the_kernel();
    return unused;
}

static void leave_the_signal_to_a_thread_that_sleeps_so(void)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    pthread_join(start_thread(unblock_and_sleep_in_the_kernel, 0), NULL);
}

TEST(test_also_if_that_is_not_its_first_thread)
{
    skip_if_handlers_cannot_be_hidden();
    assert_has(verdict_after(leave_the_signal_to_a_thread_that_sleeps_so, SIGTERM),
               "Stopped by SIGTERM");
}

static void *kill_and_exit(void *unused)
{
    (void)unused;
    kill(getpid(), SIGTERM);
    _exit(1);
}

static void have_a_worker_send_the_signal(void)
{
    record_run();
    pthread_join(start_thread(kill_and_exit, 0), NULL);
}

TEST(test_a_thread_that_stops_its_own_process_gets_no_further)
{
    skip_if_handlers_cannot_be_hidden();
    for (int turn = 0; turn < 10; turn++) {
        host_run_to_signal(have_a_worker_send_the_signal, SMALL "DUMP_DIR=missing", SIGTERM);
        assert_has(command(0, "flightrec postmortem regions/*; rm regions/*"),
                   "Stopped by SIGTERM");
    }
}

static void leave_at_once(void)
{
    _exit(0);
}

static void leave_in_order(void)
{
    exit(0);
}

static void leave_quickly(void)
{
    quick_exit(0);
}

static void run_another_program(void)
{
    execvp("true", (char *[]){"true", NULL});
}

static void ignore_the_signal_and_leave(void)
{
    signal(SIGTERM, SIG_IGN);
    _exit(0);
}

static void (*deed)(void);

static void *act_on_cue(void *unused)
{
    wait_until_at_least(&shared[RUN], 1);
    deed();
    return unused;
}

static void hold_the_signal_up_beside_a_worker(void)
{
    static _Alignas(16) char stack[64 * 1024];
    start_recording();
    start_thread(act_on_cue, 0);
    clone(outlast_parent, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
}

TEST(test_a_thread_that_exits_after_the_signal_was_sent_does_not_change_the_status)
{
    skip_if_handlers_cannot_be_hidden();
    void (*const deeds[])(void) = {leave_at_once,
                                   leave_in_order,
                                   leave_quickly,
                                   run_another_program,
                                   ignore_the_signal_and_leave,
                                   abort};
    for (size_t index = 0; index < COUNT_OF(deeds); index++) {
        deed = deeds[index];
        shared[READY] = shared[RUN] = 0;
        start_until_ready(hold_the_signal_up_beside_a_worker, SMALL);
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/stat", host.pid);
        WAIT_UNTIL(file_has(path, ") D "));
        kill(host.pid, SIGTERM);
        shared[RUN] = 1;
        host_wait();
        assert_host_died_of(SIGTERM);
        assert_int_equal(count_files("*-crash.*"), 0);
    }
}

static void record_and_act(void)
{
    record_run();
    deed();
}

static void raise_it(int number)
{
    raise(number);
}

static void be_stopped_through_a_one_shot_handler(void)
{
    sysv_signal(SIGTERM, raise_it);
    raise(SIGTERM);
}

static void be_stopped_as_a_daemon(void)
{
    REQUIRE(daemon(1, 1) == 0);
    record_zones(1);
    raise(SIGTERM);
}

TEST(test_an_orderly_end_that_leaves_the_region_is_not_called_a_kill)
{
    skip_if_handlers_cannot_be_hidden();
    void (*const deeds[])(void) = {leave_quickly, run_another_program,
                                   be_stopped_through_a_one_shot_handler, be_stopped_as_a_daemon};
    for (size_t index = 0; index < COUNT_OF(deeds); index++) {
        deed = deeds[index];
        host_start(record_and_act, SMALL);
        host_wait();
        WAIT_UNTIL((command(0, "flightrec recover -o ."), count_files("*.jsonl") > 0));
        assert_has(command(0, "flightrec postmortem --format jsonl *.jsonl; rm *.jsonl"),
                   "\"verdict\":\"unknown\"");
    }
}

static int stop_self(void *unused)
{
    (void)unused;
    return kill(getpid(), SIGTERM);
}

static void have_children_stopped(void)
{
    static _Alignas(16) char stack[64 * 1024];
    record_run();
    static const int sharing[] = {0, CLONE_VM | CLONE_VFORK};
    for (size_t index = 0; index < COUNT_OF(sharing); index++) {
        int status = 0;
        pid_t child = clone(stop_self, stack + sizeof stack, sharing[index] | SIGCHLD, NULL);
        REQUIRE(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGTERM);
    }
    be_ready();
}

TEST(test_a_childs_stop_is_not_taken_for_its_parents)
{
    skip_if_handlers_cannot_be_hidden();
    assert_has(verdict_after(have_children_stopped, SIGKILL), "\"verdict\":\"killed\"");
}

static int ending_signal;

static void record_and_end(void)
{
    record_run();
    raise(ending_signal);
}

static int way;

static int confine_and_exit_on_cue(void *unused)
{
    static struct sock_filter only_exit[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    struct sock_fprog filter = {COUNT_OF(only_exit), only_exit};
    (void)unused;
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE((way == 0   ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
             : way == 1 ? syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
                        : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter)) == 0);
    shared[READY] = 1;
    while (shared[RUN] == 0) {
    }
    _exit(0);
}

static void enter_sandbox(void)
{
    start_recording();
    confine_and_exit_on_cue(NULL);
}

static void clone_into_sandbox(void)
{
    static _Alignas(16) char stack[64 * 1024];
    int status = -1;
    start_recording();
    REQUIRE(wait4(clone(confine_and_exit_on_cue, stack + sizeof stack, SIGCHLD, NULL), &status, 0,
                  NULL) > 0 &&
            status == 0);
}

TEST(test_a_program_that_allows_itself_no_other_call_exits_and_is_stopped_as_it_would_be)
{
    skip_if_handlers_cannot_be_hidden();
    for (way = 0; way < 3; way++) {
        shared[READY] = shared[RUN] = 0;
        start_until_ready(enter_sandbox, SMALL);
        kill(host.pid, SIGTERM);
        host_wait();
        assert_host_died_of(SIGTERM);
        assert_has(command(0, "flightrec postmortem --format jsonl regions/*-%d-*", host.pid),
                   "\"verdict\":\"unknown\"");
        shared[RUN] = 1;
        host_run(enter_sandbox, SMALL);
        host_run(clone_into_sandbox, SMALL);
    }
}

static int exit_status;

static void record_and_exit_at_once(void)
{
    record_run();
    _exit(exit_status);
}

TEST(test_an_exit_that_runs_no_destructor_has_its_status_and_is_routine_if_that_is_0)
{
    skip_if_handlers_cannot_be_hidden();
    static const int statuses[] = {0, 3, 3, 0, 3, 0};
    for (size_t run = 0; run < COUNT_OF(statuses); run++) {
        exit_status = statuses[run];
        host_start(record_and_exit_at_once, SMALL);
        host_wait();
        assert_host_exited(exit_status);
        command(0, "flightrec recover -o . --keep 4");
    }
    assert_string_equal(
        command(
            0,
            "for dump in *.jsonl; do flightrec postmortem $dump --format jsonl | head -1; done | "
            "grep -o 'verdict.:[^.]*' | sort | uniq -c | tr -d '\"' | xargs"),
        "1 verdict:exit,text:Exited with status 0 3 verdict:failed,text:Exited with status 3\n");
}

TEST(test_no_number_of_restarts_by_sigterm_costs_a_kills_dump)
{
    skip_if_handlers_cannot_be_hidden();
    for (int run = 1; run <= 30; run++) {
        ending_signal = run >= 2 && run <= 5 ? SIGKILL : SIGTERM;
        host_run_to_signal(record_and_end, SMALL, ending_signal);
        command(0, "flightrec recover -o . --keep 20");
    }
    assert_int_equal(count_files("*.jsonl"), 20);
    assert_string_equal(
        command(0, "grep -L stop_signal *.jsonl | xargs grep -ho 'run [0-9]*' | sort -u | xargs"),
        "run 2 run 3 run 4 run 5\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_sigterm_sigint_and_sighup_read_as_stops_and_sigkill_as_a_kill),
        HOST_TEST(
            test_where_a_stop_cannot_be_noted_it_ends_the_program_as_ever_and_is_not_called_a_kill),
        HOST_TEST(test_so_does_a_stop_that_the_programs_own_handler_passes_on_to_the_default),
        HOST_TEST(test_a_library_that_takes_a_stop_signal_only_at_its_default_finds_that),
        HOST_TEST(test_a_handler_that_chains_to_ours_as_found_by_a_bare_system_call_lives_on),
        HOST_TEST(test_a_program_that_ignores_one_or_takes_it_by_sigwait_goes_on),
        HOST_TEST(test_a_stop_ends_a_program_that_sleeps_where_no_handler_can_run),
        HOST_TEST(test_also_if_that_is_not_its_first_thread),
        HOST_TEST(test_a_thread_that_stops_its_own_process_gets_no_further),
        HOST_TEST(test_a_thread_that_exits_after_the_signal_was_sent_does_not_change_the_status),
        HOST_TEST(test_an_orderly_end_that_leaves_the_region_is_not_called_a_kill),
        HOST_TEST(test_a_childs_stop_is_not_taken_for_its_parents),
        HOST_TEST(test_an_exit_that_runs_no_destructor_has_its_status_and_is_routine_if_that_is_0),
        HOST_TEST(
            test_a_program_that_allows_itself_no_other_call_exits_and_is_stopped_as_it_would_be),
        HOST_TEST(test_no_number_of_restarts_by_sigterm_costs_a_kills_dump),
    };
    return cmocka_run_group_tests(tests, use_own_regions, NULL);
}
