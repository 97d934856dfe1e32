#include "recorder/session/monitor.h"

#include "recorder/budget/budget.h"
#include "recorder/drain/thread_names.h"
#include "recorder/os/altstack.h"
#include "recorder/os/descriptors.h"
#include "recorder/os/idle.h"
#include "recorder/os/memory.h"
#include "recorder/os/per_process.h"
#include "recorder/os/thread_state.h"
#include "recorder/os/threads.h"
#include "recorder/session/children.h"
#include "recorder/session/stop_signals.h"
#include "recorder/stacks/module_watch.h"
#include "recorder/stacks/own_sweep.h"

#include <errno.h>

#define PERIOD_NS (250 * FLR_NS_PER_MS)
#define IDLE_PERIOD_NS FLR_NS_PER_S

static FLR_PER_PROCESS struct {
    const struct flr_region *region;
    const struct flr_pool *pool;
    bool runs;
    pthread_t thread;
    flr_doorbell *doorbell;
    bool has_own_descriptors;
    _Atomic bool quit;
    _Atomic bool is_wanted; /* for more than the sweep */
    uint64_t seen_head;     /* these three are the drainer's */
    uint64_t due_ns;
    uint64_t modules_due_ns;
} monitor;

/* The sweep is due more often than the rest, which an idle process is not to pay for. */
static void sweep_while_waiting(struct flr_periodic_sweep *sweep, uint64_t timeout_ns)
{
    for (bool is_over = false; !is_over && !atomic_load(&monitor.quit);) {
        uint64_t was_due_ns = sweep->due_ns;
        uint64_t wait_ns = flr_min(flr_periodic_sweep_tend(sweep), timeout_ns);
        /* A round has just made sure that no new seccomp filter could kill for this. */
        if (sweep->due_ns != was_due_ns && sweep->due_ns != FLR_FOREVER) {
            flr_stop_signals_rescue();
        }
        if (monitor.has_own_descriptors) {
            wait_ns = flr_min(flr_children_tend(), wait_ns);
        }
        flr_idle_wait(FLR_ROLE_MONITOR, monitor.doorbell, wait_ns);
        is_over = atomic_exchange(&monitor.is_wanted, false) || wait_ns == timeout_ns;
        timeout_ns -= timeout_ns != FLR_FOREVER ? wait_ns : 0;
    }
}

static void *run_monitor(void *unused)
{
    const struct flr_region *region = monitor.region;
    struct flr_name_watch names = {0};
    flr_altstack_provide();
    monitor.has_own_descriptors = flr_unshare_descriptors(-1);
    if (!monitor.has_own_descriptors) {
        flr_note_shortfall(region->memory.shortfalls, FLR_FACILITY_OWN_DESCRIPTORS, errno);
    }
    struct flr_periodic_sweep sweep;
    flr_periodic_sweep_begin(&sweep, region, monitor.has_own_descriptors);
    while (!atomic_load(&monitor.quit)) {
        flr_module_watch_update();
        bool awaits_names = flr_watch_thread_names(&names, region);
        sweep_while_waiting(&sweep, flr_budget_is_limited() || flr_module_watch_needs_polling() ||
                                            awaits_names
                                        ? IDLE_PERIOD_NS
                                        : FLR_FOREVER);
        flr_budget_update(monitor.region, monitor.pool);
    }
    flr_children_finish();
    flr_periodic_sweep_end(&sweep);
    return unused;
}

static void attach(const struct flr_region *region, const struct flr_pool *pool)
{
    monitor.region = region;
    monitor.pool = pool;
    monitor.seen_head = monitor.due_ns = monitor.modules_due_ns = 0;
    flr_module_watch_begin(region);
}

static bool modules_are_due(uint64_t now_ns)
{
    if (flr_module_watch_confirm() || now_ns < monitor.modules_due_ns) {
        return false;
    }
    monitor.modules_due_ns = now_ns + PERIOD_NS;
    return true;
}

/* Only a region with a file or a watcher is ever read without a look at the process. This may be
 * inside an event, which is no cancellation point. */
static void update_modules_on_host_thread(uint64_t now_ns)
{
    if (modules_are_due(now_ns) &&
        (monitor.region->identity.in_file || monitor.region->is_watched)) {
        int cancel_state = 0;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        flr_module_watch_update();
        pthread_setcancelstate(cancel_state, NULL);
    }
}

void flr_monitor_without_thread(const struct flr_region *region, const struct flr_pool *pool)
{
    attach(region, pool);
    if (flr_budget_is_limited()) {
        flr_budget_update(region, pool);
    }
    update_modules_on_host_thread(0);
}

int flr_monitor_start(const struct flr_region *region, const struct flr_pool *pool)
{
    static flr_doorbell private_doorbell;
    monitor.doorbell = flr_children_doorbell() ? flr_children_doorbell() : &private_doorbell;
    attach(region, pool);
    if (flr_address_space_limit() != UINT64_MAX) {
        flr_module_watch_update(); /* the host may use up its addresses before the thread runs */
    }
    atomic_store(&monitor.quit, false);
    flr_own_sweep_trust_filters(flr_own_seccomp_filters());
    int error = flr_start_own_thread(&monitor.thread, FLR_ROLE_MONITOR, run_monitor, NULL);
    monitor.runs = error == 0;
    return error;
}

static bool is_due(uint64_t buffer_head, uint64_t now_ns)
{
    if (buffer_head == monitor.seen_head || now_ns < monitor.due_ns) {
        return false;
    }
    monitor.seen_head = buffer_head;
    monitor.due_ns = now_ns + PERIOD_NS;
    return true;
}

void flr_monitor_wake_if_due(uint64_t buffer_head, uint64_t now_ns)
{
    if (modules_are_due(now_ns) || is_due(buffer_head, now_ns)) {
        atomic_store(&monitor.is_wanted, true);
        flr_doorbell_ring(monitor.doorbell);
    }
}

void flr_monitor_update_if_due(uint64_t buffer_head, uint64_t now_ns)
{
    update_modules_on_host_thread(now_ns);
    if (flr_budget_is_limited() && is_due(buffer_head, now_ns)) {
        flr_budget_update(monitor.region, monitor.pool);
    }
}

void flr_monitor_update_budget_if_due(void)
{
    static FLR_PER_PROCESS flr_word due_ns;
    uint64_t now_ns = flr_monotonic_ns();
    uint64_t seen_ns = FLR_PEEK(&due_ns);
    if (flr_budget_is_limited() && now_ns >= seen_ns &&
        atomic_compare_exchange_strong(&due_ns, &seen_ns, now_ns + PERIOD_NS)) {
        flr_budget_update(monitor.region, monitor.pool);
    }
}

void flr_monitor_stop(void)
{
    if (monitor.runs) {
        atomic_store(&monitor.quit, true);
        flr_doorbell_ring(monitor.doorbell);
        pthread_join(monitor.thread, NULL);
    }
    monitor.runs = false;
}
