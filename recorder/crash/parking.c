#include "recorder/crash/parking.h"

#include "recorder/crash/crash_dump.h"
#include "recorder/os/context.h"
#include "recorder/os/per_process.h"
#include "recorder/os/signals.h"
#include "recorder/os/valgrind.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Many a thread that waits for signals would end the process for any other. */
#define PARKING_SIGNAL FLR_SET_ID_SIGNAL

#define LONGEST_STAY_NS (2 * FLR_CRASH_DEADLINE_NS)
/* A thread that is stopped, or stuck in the kernel, never comes. */
#define PATIENCE_NS (200 * FLR_NS_PER_MS)
#define NAP_NS (FLR_NS_PER_MS / 2)

static struct place {
    _Atomic uint32_t thread;
    const ucontext_t *_Atomic context; /* once it has come */
} places[FLR_MAX_SWEPT_THREADS];

static FLR_PER_PROCESS struct {
    _Atomic uint32_t asked;
    _Atomic uint32_t arrived;
    _Atomic uint32_t is_released;
} parking;

static struct place *place_of(uint32_t thread)
{
    for (uint32_t index = atomic_load(&parking.asked); index-- > 0;) {
        if (atomic_load(&places[index].thread) == thread) {
            return &places[index];
        }
    }
    return NULL;
}

static void on_parking_signal(int signal, siginfo_t *info, void *argument)
{
    (void)signal;
    (void)info;
    int saved_errno = errno;
    const ucontext_t *context = argument;
    struct place *place = place_of(flr_thread_id());
    if (place && !atomic_exchange(&place->context, context)) {
        atomic_fetch_add(&parking.arrived, 1);
        bool must_stay = FLR_SYSTEM_CALL_RESULT(context) == (flr_register)-EINTR;
        uint64_t until_ns = flr_monotonic_ns() + LONGEST_STAY_NS;
        for (uint32_t is_released = 0; (!is_released || must_stay) && flr_monotonic_ns() < until_ns;
             is_released = atomic_load(&parking.is_released)) {
            syscall(SYS_futex, &parking.is_released, FUTEX_WAIT_PRIVATE, is_released,
                    &(struct timespec){.tv_sec = 1});
        }
    }
    errno = saved_errno;
}

/* glibc refuses that signal to sigaction. Its own action is there once it has started a thread, and
 * has the code by which a handler returns. */
static bool take_parking_signal(void)
{
    struct {
        void (*handler)(int, siginfo_t *, void *);
        unsigned long flags;
        void (*restorer)(void);
        uint64_t mask;
    } action = {0};
    syscall(SYS_rt_sigaction, (long)PARKING_SIGNAL, NULL, &action, sizeof action.mask);
    if (!(action.flags & SA_SIGINFO)) {
        return false;
    }
    action.handler = on_parking_signal;
    action.flags |= (unsigned long)flr_onstack_unless_valgrind();
    action.mask = UINT64_MAX;
    return syscall(SYS_rt_sigaction, (long)PARKING_SIGNAL, &action, NULL, sizeof action.mask) == 0;
}

static void ask_to_park(uint32_t thread)
{
    uint32_t asked = atomic_load(&parking.asked);
    if (asked == 0 && !take_parking_signal()) {
        return;
    }
    if (asked < FLR_MAX_SWEPT_THREADS && !atomic_load(&parking.is_released)) {
        atomic_store(&places[asked].context, NULL);
        atomic_store(&places[asked].thread, thread);
        atomic_store(&parking.asked, asked + 1);
        if (syscall(SYS_tgkill, (long)getpid(), (long)thread, (long)PARKING_SIGNAL) != 0) {
            atomic_fetch_add(&parking.arrived, 1);
        }
    }
}

static void await_parked(uint64_t deadline_ns)
{
    uint32_t arrived = 0;
    for (uint64_t quiet_ns = 0; arrived < atomic_load(&parking.asked) && quiet_ns < PATIENCE_NS &&
                                flr_monotonic_ns() < deadline_ns;) {
        flr_sleep(NAP_NS);
        uint32_t before = arrived;
        arrived = atomic_load(&parking.arrived);
        quiet_ns = arrived == before ? quiet_ns + NAP_NS : 0;
    }
}

static bool registers_of_parked(uint32_t thread, struct flr_registers *registers)
{
    const struct place *place = atomic_load(&parking.is_released) ? NULL : place_of(thread);
    const ucontext_t *context = place ? atomic_load(&place->context) : NULL;
    if (context) {
        flr_registers_from_context(registers, &context->uc_mcontext);
    }
    return context != NULL;
}

const struct flr_thread_holder flr_parking = {ask_to_park, await_parked, registers_of_parked};

void flr_parking_release(void)
{
    if (atomic_load(&parking.asked) != 0) {
        atomic_store(&parking.is_released, 1);
        syscall(SYS_futex, &parking.is_released, FUTEX_WAKE_PRIVATE, INT32_MAX);
    }
}
