/* profile_test.c: samples and switches through perf events. */
#include "tests/collectors/support.h"
#include "tests/support/drain.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* What a host has the kernel and the drainer seem to do. */
static struct {
    bool has_counters;
    void (*after_opening)(void);
    _Atomic bool stalls; /* the collectors' thread, at its next round */
    _Atomic bool is_stalled;
    _Atomic uint32_t silent_segments;
} mock;

long __real_syscall(long number, ...);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f);
uint32_t __wrap_flr_drainer_silent_segments(void);

/* A clock stands in for the cycle counter, and the other counters are missing. */
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number != SYS_perf_event_open) {
        return __real_syscall(number, a, b, c, d, e, f);
    }
    struct perf_event_attr attributes = *(const struct perf_event_attr *)a;
    if (attributes.type == PERF_TYPE_HARDWARE) {
        if (!mock.has_counters || attributes.config != PERF_COUNT_HW_CPU_CYCLES) {
            errno = ENOENT;
            return -1;
        }
        attributes.type = PERF_TYPE_SOFTWARE;
        attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    }
    long result = __real_syscall(number, &attributes, b, c, d, e);
    if (mock.after_opening) {
        mock.after_opening();
    }
    return result;
}

uint32_t __wrap_flr_drainer_silent_segments(void)
{
    while (mock.stalls) {
        mock.is_stalled = true;
        sleep_ms(1);
    }
    return mock.silent_segments;
}

static void need_perf_events(void)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof attributes,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .read_format = 1 << 4, /* Linux 6.0 */
                                         .exclude_kernel = 1};
    long event = __real_syscall(SYS_perf_event_open, &attributes, 0L, -1L, -1L, 0L);
    if (event < 0 || syscall(SYS_close_range, event, event, 0) != 0) {
        perror("no perf events");
        _exit(CANNOT_TEST);
    }
}

static void start_with_perf(void)
{
    need_perf_events();
    start_recording();
    shared[0] = flr_thread_id();
}

static void burn_as_an_ordinary_user(void)
{
    if (geteuid() == 0 && (system("chmod -R a+rwx .") != 0 /* NOLINT(cert-env33-c) */ ||
                           setuid(65534) != 0 || prctl(PR_SET_DUMPABLE, 1) != 0)) {
        perror("cannot become an ordinary user");
        _exit(CANNOT_TEST);
    }
    need_perf_events();
    burn_on_three_threads();
}

TEST(test_an_ordinary_users_old_and_new_threads_are_sampled_each_in_its_own_time)
{
    run_and_load(burn_as_an_ordinary_user, "COLLECT=samples=500,system");
    assert_null(unavailable("perf_samples"));
    check_three_burns();
}

static void burn_falsely(void)
{
    start_with_perf();
    burn_with_a_false_frame(50);
}

TEST(test_a_stack_ends_where_its_frame_pointers_lead_out_of_code)
{
    run_and_load(burn_falsely, "COLLECT=samples=500");
    assert_true(weight_of(shared[0]) > 5);
    FOR_EACH_ROW (row) {
        assert_false(is_kind(row, "sample.frame") && number_at(row, "/address") == NO_CODE);
    }
}

static void stay_on_one_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((unsigned)sched_getcpu(), &cpus);
    REQUIRE(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

enum {
    RIVAL_MS = 100,
    NAP_MS = 60
};

/* Where a rival's notes are among the shared numbers, from the place that it is given. */
enum {
    RIVAL_THREAD,
    RIVAL_NS,
    RIVAL_HAS_BURNED,
    RIVAL_NOTES
};

static pthread_barrier_t starting_line;
static sem_t nap_is_over;

static void *compete(void *place)
{
    _Atomic uint64_t *notes = &shared[(uintptr_t)place];
    notes[RIVAL_THREAD] = flr_thread_id();
    pthread_barrier_wait(&starting_line);
    uint64_t began_ns = flr_monotonic_ns();
    burn(RIVAL_MS);
    notes[RIVAL_HAS_BURNED] = true;
    REQUIRE(sem_wait(&nap_is_over) == 0);
    notes[RIVAL_NS] = flr_monotonic_ns() - began_ns;
    return NULL;
}

/* The kernel names a thread's call there only once it has left the CPU and the run queue. */
static bool is_napping(size_t place)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%lu/syscall", shared[place + RIVAL_THREAD]);
    return shared[place + RIVAL_HAS_BURNED] && file_has(path, " 0x");
}

static void compete_for_one_cpu(void)
{
    start_with_perf();
    stay_on_one_cpu();
    REQUIRE(pthread_barrier_init(&starting_line, NULL, 2) == 0 &&
            sem_init(&nap_is_over, 0, 0) == 0);
    pthread_t rivals[] = {start_thread(compete, RIVAL_NOTES),
                          start_thread(compete, 2 * RIVAL_NOTES)};
    WAIT_UNTIL(is_napping(RIVAL_NOTES) && is_napping(2 * RIVAL_NOTES));
    sleep_ms(NAP_MS);
    REQUIRE(sem_post(&nap_is_over) == 0 && sem_post(&nap_is_over) == 0);
    pthread_join(rivals[0], NULL);
    pthread_join(rivals[1], NULL);
}

static uint64_t scheduled_ms(uint64_t thread, const char *key)
{
    const char *rows = command(
        0, "flightrec show sched exit.jsonl --thread %lu --format jsonl | grep '\"context\"'",
        thread);
    return number_at(&(struct row){.line = rows}, key) / FLR_NS_PER_MS;
}

TEST(test_two_threads_on_one_cpu_have_their_running_preempted_and_sleeping_times_told_apart)
{
    run_and_load(compete_for_one_cpu, "COLLECT=switches");
    assert_grade("complete");
    uint64_t all_ready_ms = 0;
    for (size_t place = RIVAL_NOTES; place <= 2 * RIVAL_NOTES; place += RIVAL_NOTES) {
        uint64_t running_ms = scheduled_ms(shared[place + RIVAL_THREAD], "/running_ns");
        uint64_t ready_ms = scheduled_ms(shared[place + RIVAL_THREAD], "/ready_ns");
        uint64_t off_ms = scheduled_ms(shared[place + RIVAL_THREAD], "/unknown_off_cpu_ns");
        /* The thread's CPU clock also counts the switches themselves. */
        assert_true(running_ms >= RIVAL_MS - 5);
        assert_true(off_ms >= NAP_MS);
        assert_true(running_ms + ready_ms + off_ms + 4 >= shared[place + RIVAL_NS] / FLR_NS_PER_MS);
        all_ready_ms += ready_ms;
    }
    assert_true(all_ready_ms >= RIVAL_MS / 2);
    assert_has(command(0, "flightrec show sched exit.jsonl"), "Wake-ups are not collected");
}

static uint64_t switches_so_far(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw);
}

static void nap_until_switched(uint64_t times)
{
    prctl(PR_SET_TIMERSLACK, 1);
    for (uint64_t end = switches_so_far() + times; switches_so_far() < end;) {
        flr_sleep(10000);
    }
}

static uint64_t switches_between(uint64_t thread, uint64_t from_ns, uint64_t until_ns)
{
    uint64_t count = 0;
    FOR_EACH_ROW (row) {
        count += is_kind(row, "context.switch") && row->thread == thread &&
                 row->time_ns >= from_ns && row->time_ns <= until_ns;
    }
    return count;
}

static uint64_t switches_of(uint64_t thread)
{
    return switches_between(thread, 0, UINT64_MAX);
}

static uint64_t told_in(const char *name)
{
    uint64_t count = 0;
    FOR_EACH_ROW (row) {
        count += strcmp(row->name, name) == 0 ? row->value : 0;
    }
    return count;
}

static void stall_collectors(void)
{
    mock.stalls = true;
    WAIT_UNTIL(mock.is_stalled);
}

/* It then leaves that CPU if it can, so that no later record of that ring tells of the loss. */
static void overflow_a_ring(void)
{
    start_with_perf();
    shared[2] = flr_monotonic_ns();
    uint64_t before = switches_so_far();
    cpu_set_t others;
    REQUIRE(sched_getaffinity(0, sizeof others, &others) == 0);
    stay_on_one_cpu();
    stall_collectors();
    nap_until_switched(6000);
    burn(200);
    CPU_CLR((unsigned)sched_getcpu(), &others);
    sched_setaffinity(0, sizeof others, &others);
    mock.stalls = false;
    wait_for_rounds(1);
    shared[1] = switches_so_far() - before;
    shared[3] = flr_monotonic_ns();
}

TEST(test_switches_that_the_kernel_loses_are_in_the_ledger_and_add_no_time)
{
    run_and_load(overflow_a_ring, "COLLECT=switches");
    assert_grade("lossy");
    assert_true(lost("refused") > 0);
    assert_int_equal(told_in("flightrec.lost.switches"), lost("refused"));
    /* Before and after, it naps for as long as the collectors take to start and to stop. */
    assert_in_range(switches_between(shared[0], shared[2], shared[3]) + lost("refused"),
                    2 * shared[1] - 2, 2 * shared[1] + 2000);
    const struct row *loss = last_row("app.info", "flightrec.lost.switches");
    uint64_t known_ns =
        dump.rows[dump.count - 1].time_ns - dump.rows[0].time_ns - number_at(loss, "/value_i64");
    assert_true(scheduled_ms(shared[0], "/running_ns") + scheduled_ms(shared[0], "/ready_ns") +
                    scheduled_ms(shared[0], "/unknown_off_cpu_ns") <=
                known_ns / FLR_NS_PER_MS + 100);
    assert_has(command(0, "flightrec show sched exit.jsonl"), "in the switches added no time");
}

enum {
    ECHOES = 1500
};

/* Catches one of its timer's signals, and raises that again and again. */
static void overflow_the_timers_queue(void)
{
    forbid_call(SYS_perf_event_open);
    start_recording();
    shared[0] = flr_thread_id();
    /* A look that finds the thread inside the handler takes its timer away for a while. */
    do {
        mock.stalls = false;
        wait_for_rounds(1);
        mock.is_stalled = false;
        burn_until_sampled();
        stall_collectors();
    } while (lacks_a_timer(flr_thread_id()));
    sigset_t urgent;
    siginfo_t info;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    pthread_sigmask(SIG_BLOCK, &urgent, NULL);
    /* It fires only at a tick, and on a busy core the thread can miss many. */
    while (sigtimedwait(&urgent, &info, &(struct timespec){0}) != SIGURG) {
        burn(10);
    }
    pthread_sigmask(SIG_UNBLOCK, &urgent, NULL);
    for (int echo = 0; echo < ECHOES; echo++) {
        REQUIRE(syscall(SYS_rt_tgsigqueueinfo, (long)getpid(), (long)shared[0], (long)SIGURG,
                        &info) == 0);
    }
    mock.stalls = false;
}

TEST(test_samples_that_the_timers_have_no_room_for_are_in_the_ledger)
{
    /* The sweep's signal would be taken for the sampler's. */
    run_and_load(overflow_the_timers_queue, "COLLECT=samples SWEEP=off");
    assert_grade("lossy");
    assert_int_equal(told_in("flightrec.lost.samples"), lost("refused"));
    assert_in_range(count_rows("sample", NULL) + lost("refused"), ECHOES, ECHOES + 100);
}

static void *nap_when_told(void *unused)
{
    shared[2] = flr_thread_id();
    WAIT_UNTIL(shared[3]);
    nap_until_switched(200);
    return unused;
}

static _Atomic bool wants_thread;
static pthread_t newcomer;

static void ask_for_a_thread(void)
{
    static long opened;
    if (++opened == sysconf(_SC_NPROCESSORS_ONLN)) { /* the main thread's, on every CPU */
        wants_thread = true;
        wait_until_at_least(&shared[2], 1);
    }
}

static void *start_recorder(void *unused)
{
    start_recording();
    return unused;
}

static void start_a_thread_during_the_start(void)
{
    need_perf_events();
    mock.after_opening = ask_for_a_thread;
    pthread_t starter = start_thread(start_recorder, 0);
    WAIT_UNTIL(wants_thread);
    newcomer = start_thread(nap_when_told, 0);
    pthread_join(starter, NULL);
    shared[3] = true;
    pthread_join(newcomer, NULL);
}

TEST(test_a_thread_that_starts_while_events_are_being_opened_is_told_of_once)
{
    run_and_load(start_a_thread_during_the_start, "COLLECT=switches");
    bool runs = false;
    size_t repeats = 0;
    FOR_EACH_ROW (row) {
        if (is_kind(row, "context.switch") && row->thread == shared[2]) {
            bool enters = strstr(row->line, "next_thread") != NULL;
            repeats += enters == runs;
            runs = enters;
        }
    }
    assert_true(switches_of(shared[2]) >= 400);
    assert_in_range(repeats, 0, 1);
}

static void work_in_silence(void)
{
    mock.silent_segments = 2;
    flr_machine.reading_period_ns = 5 * FLR_NS_PER_MS;
    start_with_perf();
    uint64_t before = switches_so_far();
    burn(200);
    for (int nap = 0; nap < 50; nap++) {
        sleep_ms(1);
    }
    shared[1] = switches_so_far() - before;
}

TEST(test_in_a_long_silence_all_thins_out_with_samples_weighted_and_skipped_switches_counted)
{
    run_and_load(work_in_silence, "COLLECT=samples=1000,switches,system");
    uint64_t span_ns = dump.rows[dump.count - 1].time_ns - dump.rows[0].time_ns;
    /* A few more come as memory grows. */
    assert_in_range(count_rows("plot", "process.resident"), 2, span_ns / (20 * FLR_NS_PER_MS) + 12);
    FOR_EACH_ROW (row) {
        assert_true(!is_kind(row, "sample") || row->value == 4);
    }
    assert_in_range(weight_of(shared[0]), 100, 500);
    uint64_t skipped = told_in("flightrec.skipped.switches");
    assert_true(skipped > 0 && switches_of(shared[0]) + skipped >= 2 * shared[1] - 2);
}

static void count_cycles(void)
{
    mock.has_counters = shared[1];
    start_with_perf();
    burn(100);
}

TEST(test_hardware_samples_come_from_the_counters_that_exist_and_the_rest_are_listed)
{
    run_and_load(count_cycles, "COLLECT=hardware");
    assert_string_equal(unavailable("hardware"), "Operation not supported");
    assert_int_equal(count_rows("hw.sample", NULL), 0);
    shared[1] = true;
    run_and_load(count_cycles, "COLLECT=hardware");
    const struct row *sample = last_row("hw.sample", NULL);
    assert_int_equal(sample->thread, shared[0]);
    assert_int_equal(sample->value, 30000001);
    assert_string_equal(text_at(sample, "/hw_sample_kind"), "cpu-cycle");
    assert_in_range(number_at(sample, "/address"), (uintptr_t)thread_cpu_ns - 4096,
                    (uintptr_t)thread_cpu_ns + 4096);
}

static void run_shell(const char *format)
{
    char line[256];
    snprintf(line, sizeof line, format, getpid());
    REQUIRE(system(line) == 0); /* NOLINT(cert-env33-c) */
}

#define HAS_NO_PERF(pid) "! ls -l /proc/" pid "/fd | grep -q perf_event"
#define MAPS_NO_PERF(pid) "! grep -q perf_event /proc/" pid "/maps"

static void close_fork_restart_and_exec(void)
{
    start_with_perf();
    run_shell(HAS_NO_PERF("%d"));
    for (int descriptor = 3; descriptor < 1024; descriptor++) {
        close(descriptor);
    }
    pid_t child = fork();
    if (child == 0) {
        burn(50);
        run_shell(MAPS_NO_PERF("%d"));
        _exit(0);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    flr_collectors_stop();
    run_shell(MAPS_NO_PERF("%d"));
    restart_collectors();
    restart_collectors();
    burn(50);
    REQUIRE(flr_dump("exit.jsonl") == 0);
    execl("/bin/sh", "sh", "-c", HAS_NO_PERF("$$") " && " MAPS_NO_PERF("$$"), NULL);
}

TEST(test_closing_forking_restarting_and_exec_leave_the_host_nothing_of_ours)
{
    run_and_load(close_fork_restart_and_exec, "COLLECT=all,samples=500");
    assert_true(weight_of(shared[0]) > 5);
    FOR_EACH_ROW (row) {
        assert_true(row->thread == shared[0] || row->thread == 0);
    }
}

enum {
    CROWD = 1000,
    CHURN = 300
};

static pthread_barrier_t barrier;

static void *wait_twice(void *unused)
{
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void run_a_crowd(void)
{
    static pthread_t crowd[CROWD];
    struct rlimit limit;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = shared[1] ? shared[1] : limit.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    pthread_barrier_init(&barrier, NULL, CROWD + 1);
    for (size_t index = 0; index < CROWD; index++) {
        crowd[index] = start_thread(wait_twice, 0);
    }
    pthread_barrier_wait(&barrier);
    start_with_perf();
    wait_for_rounds(1);
    pthread_barrier_wait(&barrier);
    for (size_t index = 0; index < CROWD; index++) {
        pthread_join(crowd[index], NULL);
    }
    for (size_t index = 0; index < CHURN; index++) {
        pthread_join(start_thread(do_nothing, 0), NULL);
    }
    burn_until_sampled();
    burn(150);
}

TEST(test_a_thousand_threads_and_churn_are_followed_to_their_exits)
{
    run_and_load(run_a_crowd, "COLLECT=samples,switches");
    if (unavailable("switches")) {
        SKIP("too many CPUs for the limit on descriptors");
    }
    uint64_t exits = 0;
    FOR_EACH_ROW (row) {
        exits += strstr(row->line, "\"context_state\":\"dead\"") != NULL;
    }
    assert_in_range(CROWD + CHURN, exits, exits + lost("refused"));
    assert_true(weight_of(shared[0]) > 0);
}

TEST(test_with_too_few_descriptors_for_its_threads_sampling_falls_back_and_says_why)
{
    shared[1] = 256;
    run_and_load(run_a_crowd, "COLLECT=samples,switches,system");
    assert_string_equal(unavailable("perf_samples"), "Too many open files");
    assert_string_equal(unavailable("switches"), "Too many open files");
    assert_null(unavailable("resident_memory"));
    assert_true(weight_of(shared[0]) > 0);
}

static void burn_and_crash(void)
{
    start_with_perf();
    burn(50);
    wait_for_rounds(1);
    write_to_bad_address();
}

TEST(test_a_crash_dump_and_a_stream_hold_the_samples)
{
    run_and_load(burn_falsely, "COLLECT=samples=500,switches STREAM=stream.jsonl");
    size_t samples = count_rows("sample", NULL);
    load_dump("stream.jsonl");
    assert_int_equal(count_rows("sample", NULL), samples);
    assert_true(is_collected(last_row("sample", NULL)));
    host_run_to_signal(burn_and_crash, "COLLECT=samples=500,switches FORMAT=flight", SIGSEGV);
    load_crash_dump(SIGSEGV);
    assert_true(weight_of(shared[0]) > 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_an_ordinary_users_old_and_new_threads_are_sampled_each_in_its_own_time),
        HOST_TEST(test_a_stack_ends_where_its_frame_pointers_lead_out_of_code),
        HOST_TEST(
            test_two_threads_on_one_cpu_have_their_running_preempted_and_sleeping_times_told_apart),
        HOST_TEST(test_switches_that_the_kernel_loses_are_in_the_ledger_and_add_no_time),
        HOST_TEST(test_samples_that_the_timers_have_no_room_for_are_in_the_ledger),
        HOST_TEST(test_a_thread_that_starts_while_events_are_being_opened_is_told_of_once),
        HOST_TEST(
            test_in_a_long_silence_all_thins_out_with_samples_weighted_and_skipped_switches_counted),
        HOST_TEST(test_hardware_samples_come_from_the_counters_that_exist_and_the_rest_are_listed),
        HOST_TEST(test_closing_forking_restarting_and_exec_leave_the_host_nothing_of_ours),
        HOST_TEST(test_a_thousand_threads_and_churn_are_followed_to_their_exits),
        HOST_TEST(test_with_too_few_descriptors_for_its_threads_sampling_falls_back_and_says_why),
        HOST_TEST(test_a_crash_dump_and_a_stream_hold_the_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
