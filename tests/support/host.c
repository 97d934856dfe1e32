#include "tests/support/host.h"

#include "tests/support/exit_statuses.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    HOST_FAILED = 99
};

_Atomic uint64_t *shared;
struct host host;

static char folder[PATH_MAX];

/* Keeps CMocka's own memory reachable for LeakSanitizer in a host whose main thread has ended. */
static void *volatile test_state;

int host_setup(void **state)
{
    test_state = state;
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/flightrec-test-XXXXXX", parent ? parent : "/tmp");
    shared = mmap(NULL, SHARED_COUNT * sizeof *shared, PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return shared != MAP_FAILED && mkdtemp(folder) && chdir(folder) == 0 &&
                   mkdir("regions", 0700) == 0
               ? 0
               : -1;
}

static bool may_have_watchers;
static bool is_tearing_down; /* when it is too late to skip */

static void await_watchers_for(int tries, int status)
{
    command(0,
            "tries=0; while test -n \"" WATCHERS
            "\"; do test $((tries += 1)) -lt %d || exit %d; sleep 0.03; done",
            tries, status);
    may_have_watchers = false;
}

void await_watchers(void)
{
    await_watchers_for(PATIENCE_S * 10, 1);
}

int host_teardown(void **state)
{
    (void)state;
    is_tearing_down = true;
    /* A test that failed may have left its host running. */
    if (host.pid != 0 && waitpid(host.pid, NULL, WNOHANG) == 0) {
        kill(host.pid, SIGKILL);
        waitpid(host.pid, NULL, 0);
    }
    munmap((void *)shared, SHARED_COUNT * sizeof *shared);
    if (may_have_watchers) {
        await_watchers_for(100, 0); /* a test that failed may have left its program running */
    }
    command(0, "rm -r '%s'", folder);
    is_tearing_down = false;
    return chdir("/");
}

static void apply_settings(const char *settings)
{
    for (char **variable = environ; *variable;) {
        char name[128];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*variable, "="), *variable);
        if (strncmp(name, "FLIGHTREC_", strlen("FLIGHTREC_")) == 0) {
            unsetenv(name);
            variable = environ;
        } else {
            variable++;
        }
    }
    setenv("FLIGHTREC_REGION_DIR", "regions", 1);
    char copy[1024];
    snprintf(copy, sizeof copy, "%s", settings);
    for (char *rest = copy, *setting = NULL; (setting = strtok_r(rest, " ", &rest)) != NULL;) {
        char name[128];
        snprintf(name, sizeof name, "FLIGHTREC_%s", strsep(&setting, "="));
        setenv(name, setting, 1);
    }
}

void host_start(void (*program)(void), const char *settings)
{
    fflush(NULL);
    host.pid = fork();
    assert_true(host.pid >= 0);
    if (host.pid > 0) {
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* CMocka and the sanitizers catch faults, and a host must start as any program does. */
    for (int number = 1; number <= SIGSYS; number++) {
        signal(number, SIG_DFL);
    }
    alarm(PATIENCE_S);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int errors = open(".errors", O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);
    dup2(errors, STDERR_FILENO);
    close(errors);
    apply_settings(settings);
    program();
    exit(0);
}

static void read_all(FILE *file, char *to, size_t size)
{
    assert_non_null(file);
    to[fread(to, 1, size - 1, file)] = '\0';
    while (fgetc(file) != EOF) {
    }
}

void host_wait(void)
{
    assert_int_equal(waitpid(host.pid, &host.status, 0), host.pid);
    FILE *file = fopen(".errors", "r");
    read_all(file, host.errors, sizeof host.errors);
    fclose(file);
    /* A host that dies of a signal has no exit status to carry this. */
    if (strstr(host.errors, "ThreadSanitizer") || strstr(host.errors, "runtime error")) {
        fail_msg("%s", host.errors);
    }
}

void assert_host_exited(int status)
{
    if (!WIFEXITED(host.status) || WEXITSTATUS(host.status) != status) {
        fail_msg("the host's wait status is 0x%x, not an exit with %d:\n%s", host.status, status,
                 host.errors);
    }
}

void assert_host_died_of(int signal)
{
    if (!WIFSIGNALED(host.status) || WTERMSIG(host.status) != signal) {
        fail_msg("the host's wait status is 0x%x, not a death by signal %d:\n%s", host.status,
                 signal, host.errors);
    }
}

void host_run(void (*program)(void), const char *settings)
{
    host_start(program, settings);
    host_wait();
    assert_host_exited(0);
}

void host_run_to_signal(void (*program)(void), const char *settings, int signal)
{
    host_start(program, settings);
    host_wait();
    assert_host_died_of(signal);
}

size_t lines_saying(const char *part)
{
    size_t lines = 0;
    for (const char *at = host.errors; *at && (at = strstr(at, part)) != NULL;
         at += strcspn(at, "\n"), at += *at != '\0') {
        lines++;
    }
    return lines;
}

static size_t find_files(const char *pattern, char first[PATH_MAX])
{
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    snprintf(first, PATH_MAX, "%s", count > 0 ? found.gl_pathv[0] : "");
    globfree(&found);
    return count;
}

size_t count_files(const char *pattern)
{
    char first[PATH_MAX];
    return find_files(pattern, first);
}

const char *only_file(const char *pattern)
{
    static char first[PATH_MAX];
    size_t count = find_files(pattern, first);
    if (count != 1) {
        fail_msg("%zu files match %s; the host said:\n%s", count, pattern, host.errors);
    }
    return first;
}

const char *command(int status, const char *format, ...)
{
    static char output[256 * 1024];
    char script[8192];
    size_t used = (size_t)snprintf(script, sizeof script,
                                   "set -e; PATH='" FLR_BIN_DIR "':$PATH; exec 2>&1; ");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(script + used, sizeof script - used, format, arguments);
    va_end(arguments);
    may_have_watchers |= strstr(script, "flightrec run") != NULL;
    FILE *pipe = popen(script, "r"); /* NOLINT(cert-env33-c): running a shell is the point */
    read_all(pipe, output, sizeof output);
    int ended = pclose(pipe);
    if (!is_tearing_down) {
        skip_if_an_exit_status_was_missed();
    }
    /* A sanitizer's exit status can be lost in a pipeline, or be the one expected. */
    bool has_report = SANITIZED && (strstr(output, "Sanitizer") || strstr(output, "runtime error"));
    if (!WIFEXITED(ended) || WEXITSTATUS(ended) != status || has_report) {
        fail_msg("wait status 0x%x, where a clean exit with %d was due, from: %s\n%s", ended,
                 status, script + used, output);
    }
    return output;
}

void skip_unless(const char *script, const char *reason)
{
    if (*command(0, "(%s) >/dev/null 2>&1 || echo no", script) != '\0') {
        SKIP("%s", reason);
    }
}

void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part)) {
        fail_msg("expected \"%s\" in:\n%s", part, text);
    }
}

void host_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: the host needs %s\n", file, line, condition);
    _exit(HOST_FAILED);
}

void start_recording(void)
{
    REQUIRE(flr_start(NULL) == 0);
}

pthread_t start_thread(void *(*run)(void *), uintptr_t argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, (void *)argument) == 0);
    return thread;
}

void sleep_ms(uint64_t milliseconds)
{
    struct timespec left = {(time_t)(milliseconds / 1000), (long)(milliseconds % 1000 * 1000000)};
    while (nanosleep(&left, &left) != 0) {
    }
}

void sleep_forever(void)
{
    for (;;) {
        sleep_ms(1000);
    }
}

void wait_until_at_least(_Atomic uint64_t *number, uint64_t least)
{
    WAIT_UNTIL(*number >= least);
}

void wait_for_files(const char *pattern, size_t count)
{
    WAIT_UNTIL(count_files(pattern) >= count);
}

bool file_has(const char *path, const char *part)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        return false;
    }
    bool found = false;
    char *line = NULL;
    for (size_t capacity = 0; !found && getline(&line, &capacity, file) > 0;) {
        found = strstr(line, part) != NULL;
    }
    free(line);
    fclose(file);
    return found;
}

void record_zones(uint64_t count)
{
    for (uint64_t done = 0; done < count; done++) {
        FLR_ZONE("flood");
    }
}

UNCHECKED void write_to_bad_address(void)
{
    volatile uintptr_t address = BAD_ADDRESS;
    *(volatile int *)address = 0;
}
