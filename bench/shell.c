#include "bench/shell.h"

#include "runtime/base/clock.h"

#include <err.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "/tmp/flightrec-bench-XXXXXX";
static char region_folder[] = "/dev/shm/flightrec-bench-XXXXXX";
static pid_t folders_owner;
static char script[4096]; /* the latest */

#define SPELL_SCRIPT(format)                             \
    va_list arguments;                                   \
    va_start(arguments, format);                         \
    vsnprintf(script, sizeof script, format, arguments); \
    va_end(arguments)

static void remove_scratch_folder(void)
{
    if (getpid() == folders_owner) {
        shell("rm -rf %s %s", folder, region_folder);
    }
}

void enter_scratch_folder(void)
{
    char *path = NULL;
    const char *old_path = getenv("PATH");
    if (!mkdtemp(folder) || !mkdtemp(region_folder) || chdir(folder) != 0 ||
        asprintf(&path, "%s:%s:/usr/sbin", FLR_BIN_DIR, old_path ? old_path : "/usr/bin") < 0) {
        err(2, "%s", folder);
    }
    setenv("PATH", path, 1);
    free(path);
    setenv("FLIGHTREC_REGION_DIR", region_folder, 1);
    folders_owner = getpid();
    atexit(remove_scratch_folder);
}

static pid_t start_script(int talk)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (talk >= 0) {
            prctl(PR_SET_CHILD_SUBREAPER, 1);
            dup2(talk, STDIN_FILENO);
            dup2(talk, STDOUT_FILENO);
        }
        execl("/bin/sh", "sh", "-c", script, (char *)NULL);
        _exit(127);
    }
    if (child < 0) {
        err(2, "fork");
    }
    return child;
}

double cpu_ms_of(const struct rusage *usage)
{
    return (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1e3 +
           (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1e3;
}

static struct usage run_script(void)
{
    int status = 0;
    struct rusage usage = {0};
    uint64_t start_ns = flr_monotonic_ns();
    bool ended = wait4(start_script(-1), &status, 0, &usage) > 0;
    return (struct usage){ended && status == 0, (double)(flr_monotonic_ns() - start_ns) / 1e6,
                          cpu_ms_of(&usage), (double)usage.ru_maxrss / 1024};
}

struct usage shell(const char *format, ...)
{
    SPELL_SCRIPT(format);
    return run_script();
}

struct usage must(const char *format, ...)
{
    SPELL_SCRIPT(format);
    struct usage usage = run_script();
    if (!usage.worked) {
        errx(2, "this failed: %s", script);
    }
    return usage;
}

static struct partner start_talking_script(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        err(2, "socketpair");
    }
    struct partner partner = {start_script(ends[1]), ends[0]};
    close(ends[1]);
    return partner;
}

double number_from(const char *format, ...)
{
    SPELL_SCRIPT(format);
    struct partner partner = start_talking_script();
    char answer[256] = "";
    char *end = answer;
    double number =
        recv(partner.talk, answer, sizeof answer - 1, MSG_WAITALL) > 0 ? strtod(answer, &end) : 0;
    if (!end_partner(partner, 0) || end == answer) {
        errx(2, "this gave no number: %s", script);
    }
    return number;
}

struct partner start_partner(const char *format, ...)
{
    SPELL_SCRIPT(format);
    return start_talking_script();
}

bool end_partner(struct partner partner, int signal)
{
    int status = 0;
    close(partner.talk);
    kill(partner.pid, signal);
    return waitpid(partner.pid, &status, 0) == partner.pid && status == 0;
}

bool is_installed(const char *program, const char *what, const char *remedy)
{
    bool found = shell("command -v %s > /dev/null", program).worked;
    if (!found) {
        printf("%s is skipped. To have it: %s\n", what, remedy);
    }
    return found;
}
