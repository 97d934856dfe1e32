#include "recorder/os/signals.h"

#include "recorder/text/print.h"

#include <time.h>

const int flr_crash_signals[FLR_CRASH_SIGNAL_COUNT] = {SIGSEGV, SIGBUS,  SIGILL, SIGFPE,
                                                       SIGABRT, SIGTRAP, SIGSYS};

const int flr_stop_signals[FLR_STOP_SIGNAL_COUNT] = {SIGTERM, SIGINT, SIGHUP};

static const int write_signals[] = {SIGPIPE, SIGXFSZ};

static bool is_among(int signal, const int *signals, int count)
{
    for (int index = 0; index < count; index++) {
        if (signals[index] == signal) {
            return true;
        }
    }
    return false;
}

bool flr_is_crash_signal(int signal)
{
    return is_among(signal, flr_crash_signals, FLR_CRASH_SIGNAL_COUNT);
}

bool flr_is_trap_signal(int signal)
{
    return signal == SIGTRAP || signal == SIGSYS;
}

bool flr_is_routine_stop(int signal)
{
    return is_among(signal, flr_stop_signals, FLR_STOP_SIGNAL_COUNT);
}

bool flr_is_ordinary_end(int signal)
{
    return flr_is_routine_stop(signal) || signal == SIGPIPE;
}

void flr_fill_blockable_signals(sigset_t *set)
{
    sigfillset(set);
    for (int index = 0; index < FLR_CRASH_SIGNAL_COUNT; index++) {
        if (!flr_is_trap_signal(flr_crash_signals[index])) {
            sigdelset(set, flr_crash_signals[index]);
        }
    }
}

const char *flr_signal_name(int signal, char name[FLR_SIGNAL_NAME_BYTES])
{
#define NAMED(word) [SIG##word] = #word
    static const char *const words[] = {
        NAMED(HUP),  NAMED(INT),    NAMED(QUIT), NAMED(ILL),    NAMED(TRAP), NAMED(ABRT),
        NAMED(BUS),  NAMED(FPE),    NAMED(KILL), NAMED(USR1),   NAMED(SEGV), NAMED(USR2),
        NAMED(PIPE), NAMED(ALRM),   NAMED(TERM), NAMED(STKFLT), NAMED(CHLD), NAMED(CONT),
        NAMED(STOP), NAMED(TSTP),   NAMED(TTIN), NAMED(TTOU),   NAMED(URG),  NAMED(XCPU),
        NAMED(XFSZ), NAMED(VTALRM), NAMED(PROF), NAMED(WINCH),  NAMED(IO),   NAMED(PWR),
        NAMED(SYS),
    };
    struct flr_bytes text = {.capacity = FLR_SIGNAL_NAME_BYTES};
    text.data = (uint8_t *)name;
    if (signal > 0 && (size_t)signal < sizeof words / sizeof words[0]) {
        flr_print(&text, "SIG%s", words[signal]);
    } else if (signal > SIGRTMIN) {
        flr_print(&text, "SIGRTMIN+%d", signal - SIGRTMIN);
    } else {
        flr_print(&text, "%s", signal == SIGRTMIN ? "SIGRTMIN" : "unknown");
    }
    return flr_bytes_string(&text);
}

void *_Atomic flr_original_sigaction;

int flr_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    __typeof__(sigaction) *original = __extension__(__typeof__(sigaction) *) flr_original_sigaction;
    return original ? original(signal, action, old) : sigaction(signal, action, old);
}

bool flr_is_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

void flr_call_handler(const struct sigaction *action, int signal, siginfo_t *info, void *context)
{
    if (context) {
        sigset_t mask = ((const ucontext_t *)context)->uc_sigmask;
        sigorset(&mask, &mask, &action->sa_mask);
        if (!(action->sa_flags & SA_NODEFER)) {
            sigaddset(&mask, signal);
        }
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
    }
    if (action->sa_flags & SA_SIGINFO) {
        action->sa_sigaction(signal, info, context);
    } else {
        action->sa_handler(signal);
    }
}

void flr_unblock_signal(int signal)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

void flr_take_default_action(int signal)
{
    flr_sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
    /* Here and now: the mask that a return restores may block it, as after sigsuspend. */
    flr_unblock_signal(signal);
}

void flr_write_signals_block(struct flr_write_signals *saved)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t index = 0; index < sizeof write_signals / sizeof write_signals[0]; index++) {
        sigaddset(&blocked, write_signals[index]);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &saved->mask);
    sigpending(&saved->pending);
}

void flr_write_signals_restore(const struct flr_write_signals *saved)
{
    for (size_t index = 0; index < sizeof write_signals / sizeof write_signals[0]; index++) {
        /* One that was pending before is the host's own. */
        if (!sigismember(&saved->pending, write_signals[index])) {
            sigset_t ours;
            sigemptyset(&ours);
            sigaddset(&ours, write_signals[index]);
            sigtimedwait(&ours, NULL, &(struct timespec){0});
        }
    }
    pthread_sigmask(SIG_SETMASK, &saved->mask, NULL);
}
