#include "tests/collectors/support.h"

#include "recorder/os/cpu_timer.h"
#include "tests/support/drain.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

void run_and_load(void (*program)(void), const char *settings)
{
    char all[256];
    snprintf(all, sizeof all, "%s" AT_EXIT, settings);
    host_start(program, all);
    host_wait();
    if (WIFEXITED(host.status) && WEXITSTATUS(host.status) == CANNOT_TEST) {
        SKIP("%s", host.errors);
    }
    assert_host_exited(0);
    load_dump("exit.jsonl");
}

void forbid_call(int number)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                &(struct sock_fprog){COUNT_OF(code), code}) != 0) {
        perror("no seccomp filters");
        _exit(CANNOT_TEST);
    }
}

int shortfall_of(enum flr_facility facility)
{
    const struct flr_runtime *runtime = flr_attached.runtime;
    return runtime->memory.shortfalls->errors[facility];
}

bool lacks_a_timer(uint32_t thread)
{
    FILE *timers = fopen("/proc/self/timers", "re");
    if (!timers) {
        return false;
    }
    char samplers[64];
    char own[64];
    snprintf(samplers, sizeof samplers, "signal: %d/%016" PRIxPTR "\n", FLR_TIMER_SIGNAL,
             (uintptr_t)flr_timer_value_of(FLR_TIMER_FOR_SAMPLES));
    snprintf(own, sizeof own, "notify: signal/tid.%u\n", thread);
    bool lacks = true;
    for (char line[128]; lacks && fgets(line, sizeof line, timers);) {
        lacks = strcmp(line, samplers) != 0 || !fgets(line, sizeof line, timers) ||
                strcmp(line, own) != 0;
    }
    fclose(timers);
    return lacks;
}

void burn_until_sampled(void)
{
    for (int burnt_ms = 0;
         shortfall_of(FLR_FACILITY_PERF_SAMPLES) != 0 && lacks_a_timer(flr_thread_id());
         burnt_ms++) {
        REQUIRE(burnt_ms < 20000);
        burn(1);
    }
}

enum {
    BURNERS = 3,
    BURN_MS = 200
};

/* Where a burner's notes are among the shared numbers, from BURNER_NOTES times its number. */
enum {
    THREAD,
    BEGAN,
    ENDED,
    CALLER,
    BURNER_NOTES,
    GO = BURNERS * BURNER_NOTES
};

static void *run_burner(void *number)
{
    _Atomic uint64_t *notes = &shared[(uintptr_t)number * BURNER_NOTES];
    WAIT_UNTIL(shared[GO]);
    burn_until_sampled();
    notes[THREAD] = flr_thread_id();
    notes[BEGAN] = flr_monotonic_ns();
    notes[CALLER] = burn(BURN_MS);
    notes[ENDED] = flr_monotonic_ns();
    return NULL;
}

void burn_on_three_threads(void)
{
    pthread_t early = start_thread(run_burner, 1);
    start_recording();
    shared[GO] = true;
    pthread_t late = start_thread(run_burner, 2);
    run_burner(NULL);
    pthread_join(early, NULL);
    pthread_join(late, NULL);
}

uint64_t weight_of(uint64_t thread)
{
    uint64_t weight = 0;
    FOR_EACH_ROW (row) {
        weight += is_kind(row, "sample") && row->thread == thread ? flr_max(row->value, 1) : 0;
    }
    return weight;
}

void check_three_burns(void)
{
    uint64_t all = 0;
    for (size_t burner = 0; burner < BURNERS; burner++) {
        const _Atomic uint64_t *notes = &shared[burner * BURNER_NOTES];
        uint64_t samples = 0;
        uint64_t with_caller = 0;
        uint64_t times = 0;
        uint64_t last_ns = 0;
        FOR_EACH_ROW (row) {
            if (row->thread != notes[THREAD] || row->ours) {
                continue;
            }
            samples += is_kind(row, "sample");
            times += row->time_ns != last_ns;
            last_ns = row->time_ns;
            if (is_kind(row, "sample.frame") && number_at(row, "/address") == notes[CALLER]) {
                assert_in_range(row->time_ns, notes[BEGAN], notes[ENDED] + 100 * FLR_NS_PER_MS);
                with_caller++;
            }
        }
        /* At 500 a second. Timers begin late, and a virtual machine's stolen time is sampled. */
        assert_in_range(weight_of(notes[THREAD]), BURN_MS / 8, 2 * BURN_MS);
        assert_true(with_caller > samples / 2);
        assert_true(times > samples / 2);
        all += samples;
    }
    assert_int_equal(count_rows("sample", NULL), all);
    assert_string_equal(text_at(last_row("sample", NULL), "/sample_kind"), "cpu");
    assert_grade("complete");
}

void put_file(const char *path, const char *text)
{
    char whole[512];
    snprintf(whole, sizeof whole, "machine%s", path);
    for (char *slash = strchr(whole, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(whole, 0700);
        *slash = '/';
    }
    FILE *file = fopen("machine/new", "w");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
    REQUIRE(rename("machine/new", whole) == 0);
}

void use_mock_machine(void)
{
    flr_machine.root = "machine";
    flr_machine.reading_period_ns = 3600 * FLR_NS_PER_S; /* so at start and at stop only */
}

void wait_for_rounds(int count)
{
    for (int round = 0; round < count; round++) {
        flr_collectors_flush();
    }
    wait_until_drained();
}

void restart_collectors(void)
{
    const struct flr_recording *recording = flr_recording_enter();
    flr_collectors_stop();
    flr_collectors_start(recording);
    flr_recording_leave();
}

bool is_collected(const struct row *row)
{
    return strstr(row->line, "\"collected\":true") != NULL;
}

const char *unavailable(const char *what)
{
    FOR_EACH_ROW (row) {
        if (row->ours && strcmp(text_at(row, "/flightrec/unavailable/what"), what) == 0) {
            return text_at(row, "/flightrec/unavailable/reason");
        }
    }
    return NULL;
}

const struct row *last_row(const char *kind, const char *name)
{
    const struct row *last = NULL;
    FOR_EACH_ROW (row) {
        last = is_kind(row, kind) && (!name || strcmp(row->name, name) == 0) ? row : last;
    }
    assert_non_null(last);
    return last;
}
